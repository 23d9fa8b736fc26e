#include "parse.h"

#include "shortcut.h"

/* How deep each message lies. Feature lists put one more message above their Features. */
enum { DEPTH_EXAMPLE, DEPTH_MAP, DEPTH_ENTRY, DEPTH_VALUE };

/* What a record holds besides its values; it tells an empty Example from a foreign message. */
typedef struct {
    bool map, entry, unknown_field;
} Seen;

/* A BytesList, FloatList or Int64List. Numbers may be packed, unpacked or both. */
HOT Status parse_values(Column *column, Span list, int depth, Cell *cell) {
    for (Field field; list.at < list.end;) {
        REQUIRE(read_field(&list, depth, &field), MALFORMED);
        uint32_t unpacked = cell->kind == KIND_INT64   ? WIRE_VARINT
                            : cell->kind == KIND_FLOAT ? WIRE_FIXED32
                                                       : WIRE_BYTES;
        if (field.tag == TAG(1, WIRE_BYTES) || field.tag == TAG(1, unpacked))
            TRY(column_add_values(column, cell, field.body));
    }
    return OK;
}

/* Merges a Feature into `cell`: the same kind again adds values, another kind replaces them. */
HOT Status parse_feature(Column *column, Span feature, int depth, Cell *cell) {
    for (Field field; feature.at < feature.end;) {
        REQUIRE(read_field(&feature, depth, &field), MALFORMED);
        int32_t kind = (int32_t)(field.tag >> 3);
        if ((field.tag & 7) != WIRE_BYTES || kind > KIND_INT64) continue;
        if (kind != cell->kind) {
            column_drop_values(column, *cell);
            cell->kind = kind;
            cell->length = 0;
        }
        TRY(parse_values(column, field.body, depth + 1, cell));
    }
    return OK;
}

/* A cell is added before its values, so that a failure can take back both. */
HOT Cell *add_cell(Column *column, Cell cell) {
    Cell *added = vec_extend(&column->cells, sizeof cell);
    if (added) *added = cell;
    return added;
}

static Status parse_feature_list(Column *column, Span list, Steps *steps) {
    for (Field field; list.at < list.end;) {
        REQUIRE(read_field(&list, DEPTH_VALUE, &field), MALFORMED);
        if (field.tag != TAG(1, WIRE_BYTES)) continue;
        Cell *cell = add_cell(column, (Cell){steps->row, KIND_NONE, 0});
        REQUIRE(cell, NO_MEMORY);
        TRY(parse_feature(column, field.body, DEPTH_VALUE + 1, cell));
        steps->steps++;
    }
    return OK;
}

/* Records mostly list their features in one order, so the hash table is rarely asked. */
HOT Status find_column(Table *table, Span name, Column **found) {
    Column *column = table->previous ? table->previous->follower : NULL;
    if (!column || !same_name(name, name_ends(name), column->name, column->name_ends)) {
        REQUIRE(is_utf8(name), MALFORMED);
        REQUIRE(column = table_column(table, name), NO_MEMORY);
        if (table->previous) table->previous->follower = column;
    }
    *found = table->previous = column;
    return OK;
}

/* The last key counts, wherever it stands, and every one must be UTF-8. */
HOT Status find_key(Span entry, Span *key) {
    *key = (Span){entry.at, entry.at};
    for (Field field; entry.at < entry.end;) {
        REQUIRE(read_field(&entry, DEPTH_ENTRY, &field), MALFORMED);
        if (field.tag != TAG(1, WIRE_BYTES)) continue;
        REQUIRE(key->at == key->end || is_utf8(*key), MALFORMED);
        *key = field.body;
    }
    return OK;
}

static Status parse_entry(Table *table, Span entry, int32_t row, bool is_list, Seen *seen) {
    Span key;
    Column *column;
    TRY(find_key(entry, &key));
    TRY(find_column(table, key, &column));
    REQUIRE(!column->pending.size || column_settle(column), NO_MEMORY);
    if (column->last_row == row) column_drop_row(column, row); /* the last of equal keys wins */
    column->last_row = row;

    Cell *cell = is_list ? NULL : add_cell(column, (Cell){row, KIND_NONE, 0});
    REQUIRE(is_list || cell, NO_MEMORY);
    Steps steps = {row, 0};
    bool is_odd = false;
    for (Field field; entry.at < entry.end;) {
        REQUIRE(read_field(&entry, DEPTH_ENTRY, &field), MALFORMED);
        if (field.tag != TAG(2, WIRE_BYTES)) {
            is_odd |= field.tag != TAG(1, WIRE_BYTES);
            continue;
        }
        is_odd |= key.at == key.end && field.body.at != field.body.end;
        TRY(is_list ? parse_feature_list(column, field.body, &steps)
                    : parse_feature(column, field.body, DEPTH_VALUE, cell));
    }
    if (!is_list && cell->kind != column->expected.kind) shortcut_expect(column, (Kind)cell->kind);
    /* An entry with unknown fields in place of values is no sign of an Example. */
    if (is_odd && (is_list ? !steps.steps : cell->kind == KIND_NONE)) seen->unknown_field = true;
    else seen->entry = true;
    REQUIRE(!is_list || vec_append(&column->steps, &steps, sizeof steps), NO_MEMORY);
    /* An unwanted feature is parsed all the same, because a malformed one spoils the record. */
    if (!column->wanted) column_drop_row(column, row);
    return OK;
}

/* Parses every occurrence of the payload's features (field 1) or feature lists (field 2). */
HOT Status parse_maps(Table *table, Span payload, int32_t row, bool is_list, Seen *seen) {
    for (Field map; payload.at < payload.end;) {
        REQUIRE(read_field(&payload, DEPTH_EXAMPLE, &map), MALFORMED);
        if (map.tag != TAG(is_list ? 2 : 1, WIRE_BYTES)) {
            seen->unknown_field |= map.tag != TAG(is_list ? 1 : 2, WIRE_BYTES);
            continue;
        }
        seen->map = true;
        for (Field entry; map.body.at < map.body.end;) {
            const uint8_t *before = map.body.at;
            if (!is_list) TRY(shortcut_take(table, &map.body, row));
            seen->entry |= map.body.at != before;
            if (map.body.at == map.body.end) break;
            REQUIRE(read_field(&map.body, DEPTH_MAP, &entry), MALFORMED);
            if (entry.tag == TAG(1, WIRE_BYTES)) {
                TRY(parse_entry(table, entry.body, row, is_list, seen));
            } else {
                seen->unknown_field = true;
            }
        }
    }
    return OK;
}

static Verdict drop_as_foreign(int32_t row, Table *features, Table *lists) {
    table_drop_row(features, row);
    table_drop_row(lists, row);
    return VERDICT_FOREIGN;
}

Verdict parse_payload(Span payload, int32_t row, Table *features, Table *lists) {
    if (span_size(payload) > INT32_MAX) return VERDICT_MALFORMED; /* protobuf's own limit */

    prefetch_payload(payload);
    Seen in_features = {0}, in_lists = {0};
    Status status = parse_maps(features, payload, row, false, &in_features);
    if (status != OK) {
        table_drop_row(features, row);
        return status == NO_MEMORY ? VERDICT_NO_MEMORY : VERDICT_MALFORMED;
    }
    status = parse_maps(lists, payload, row, true, &in_lists);
    if (status != OK) {
        table_drop_row(lists, row);
        if (status == NO_MEMORY) return VERDICT_NO_MEMORY;
        return in_features.entry ? VERDICT_BAD_LISTS : drop_as_foreign(row, features, lists);
    }
    bool empty = !in_features.entry && !in_lists.entry;
    if (empty && (in_features.unknown_field || in_lists.unknown_field))
        return drop_as_foreign(row, features, lists);
    return in_lists.map ? VERDICT_SEQUENCE : VERDICT_EXAMPLE;
}
