#include "parse.h"

#include "wire.h"

typedef enum { OK, MALFORMED, NO_MEMORY } Status;

/* How deep each message lies. Feature lists put one more message above their Features. */
enum { DEPTH_EXAMPLE, DEPTH_MAP, DEPTH_ENTRY, DEPTH_VALUE };

/* What a record holds besides its values; it tells an empty Example from a foreign message. */
typedef struct {
    bool map, entry, unknown_field;
} Seen;

#define TRY(call)                                                                                  \
    do {                                                                                           \
        Status status_ = (call);                                                                   \
        if (status_ != OK) return status_;                                                         \
    } while (0)

#define REQUIRE(condition, failure)                                                                \
    do {                                                                                           \
        if (!(condition)) return failure;                                                          \
    } while (0)

/* Decodes a varint of up to 8 bytes with no branch on its size, which real data makes unguessable.
   Returns that size, or 0 for a longer one. */
HOT size_t decode_short_varint(uint64_t word, uint64_t *value) {
    uint64_t last_bytes = ~word & 0x8080808080808080u;
    if (!last_bytes) return 0;
    uint64_t own_bits = last_bytes ^ (last_bytes - 1);
    word &= own_bits & 0x7F7F7F7F7F7F7F7Fu;
    word = (word & 0x007F007F007F007Fu) | (word & 0x7F007F007F007F00u) >> 1;
    word = (word & 0x00003FFF00003FFFu) | (word & 0x3FFF00003FFF0000u) >> 2;
    *value = (word & 0x000000000FFFFFFFu) | (word & 0x0FFFFFFF00000000u) >> 4;
#if defined(__GNUC__)
    return (size_t)__builtin_ctzll(last_bytes) / 8 + 1;
#else
    return (size_t)((own_bits & 0x0101010101010101u) * 0x0101010101010101u >> 56);
#endif
}

HOT Status append_varints(Vec *ints, Span run, int32_t *length) {
    size_t count = 0;
    if (span_size(run) <= MAX_VARINT_SIZE) {
        for (uint64_t value; run.at < run.end; count++) {
            REQUIRE(read_varint(&run, MAX_VARINT_SIZE, &value), MALFORMED);
            REQUIRE(vec_append(ints, &value, sizeof value), NO_MEMORY);
        }
    } else {
        for (const uint8_t *at = run.at; at < run.end; at++) count += *at < 0x80;
        uint64_t *out = vec_extend(ints, count * sizeof *out);
        REQUIRE(out, NO_MEMORY);
        for (size_t i = 0; i < count; i++) {
            size_t size = span_size(run) >= 8 ? decode_short_varint(load_le64(run.at), &out[i]) : 0;
            run.at += size;
            REQUIRE(size || read_varint(&run, MAX_VARINT_SIZE, &out[i]), MALFORMED);
        }
        REQUIRE(run.at == run.end, MALFORMED);
    }
    *length += (int32_t)count;
    return OK;
}

HOT Status append_floats(Vec *floats, Span run, int32_t *length) {
    size_t size = span_size(run);
    REQUIRE(size % 4 == 0, MALFORMED);
    /* A constant size spares single values the call to memcpy. */
    REQUIRE(size == 4 ? vec_append(floats, run.at, 4) : vec_append(floats, run.at, size), NO_MEMORY);
    *length += (int32_t)(size / 4);
    return OK;
}

/* A BytesList, FloatList or Int64List. Numbers may be packed, unpacked or both. */
HOT Status parse_values(Column *column, Span list, int depth, Cell *cell) {
    for (Field field; list.at < list.end;) {
        REQUIRE(read_field(&list, depth, &field), MALFORMED);
        bool packed = field.tag == TAG(1, WIRE_BYTES);
        if (cell->kind == KIND_INT64 && (packed || field.tag == TAG(1, WIRE_VARINT))) {
            TRY(append_varints(&column->ints, field.body, &cell->length));
        } else if (cell->kind == KIND_FLOAT && (packed || field.tag == TAG(1, WIRE_FIXED32))) {
            TRY(append_floats(&column->floats, field.body, &cell->length));
        } else if (cell->kind == KIND_BYTES && packed) {
            REQUIRE(vec_append(&column->strings, &field.body, sizeof field.body), NO_MEMORY);
            cell->length++;
        }
    }
    return OK;
}

static void drop_values(Column *column, Cell cell) {
    size_t length = (size_t)cell.length;
    if (cell.kind == KIND_INT64) column->ints.size -= length * sizeof(int64_t);
    if (cell.kind == KIND_FLOAT) column->floats.size -= length * sizeof(float);
    if (cell.kind == KIND_BYTES) column->strings.size -= length * sizeof(Span);
}

/* Merges a Feature into `cell`: the same kind again adds values, another kind replaces them. */
HOT Status parse_feature(Column *column, Span feature, int depth, Cell *cell) {
    for (Field field; feature.at < feature.end;) {
        REQUIRE(read_field(&feature, depth, &field), MALFORMED);
        int32_t kind = (int32_t)(field.tag >> 3);
        if ((field.tag & 7) != WIRE_BYTES || kind > KIND_INT64) continue;
        if (kind != cell->kind) {
            if (cell->length) drop_values(column, *cell);
            cell->kind = kind;
            cell->length = 0;
        }
        TRY(parse_values(column, field.body, depth + 1, cell));
    }
    return OK;
}

static Status parse_feature_list(Column *column, Span list, Steps *steps) {
    for (Field field; list.at < list.end;) {
        REQUIRE(read_field(&list, DEPTH_VALUE, &field), MALFORMED);
        if (field.tag != TAG(1, WIRE_BYTES)) continue;
        Cell cell = {steps->row, KIND_NONE, 0};
        TRY(parse_feature(column, field.body, DEPTH_VALUE + 1, &cell));
        REQUIRE(vec_append(&column->cells, &cell, sizeof cell), NO_MEMORY);
        steps->steps++;
    }
    return OK;
}

HOT bool same_name(Span a, Span b) {
    size_t size = span_size(a);
    if (size != span_size(b)) return false;
    if (size > 16 || size < 4) return memcmp(a.at, b.at, size) == 0;
    if (size >= 8)
        return load_le64(a.at) == load_le64(b.at) && load_le64(a.end - 8) == load_le64(b.end - 8);
    return load_le32(a.at) == load_le32(b.at) && load_le32(a.end - 4) == load_le32(b.end - 4);
}

/* Records mostly list their features in one order, so the hash table is rarely asked. */
HOT Status find_column(Table *table, Span name, Column **found) {
    Column *column = table->previous ? table->previous->follower : NULL;
    if (!column || !same_name(column->name, name)) {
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

HOT Status parse_entry(Table *table, Span entry, int32_t row, bool is_list) {
    Span key;
    Column *column;
    TRY(find_key(entry, &key));
    TRY(find_column(table, key, &column));
    if (column->last_row == row) {
        column_rewind(column, column->row_start); /* a repeated key: the last one wins */
    } else {
        column->last_row = row;
        column->row_start = column_mark(column);
    }

    Cell cell = {row, KIND_NONE, 0};
    Steps steps = {row, 0};
    for (Field field; entry.at < entry.end;) {
        REQUIRE(read_field(&entry, DEPTH_ENTRY, &field), MALFORMED);
        if (field.tag != TAG(2, WIRE_BYTES)) continue;
        TRY(is_list ? parse_feature_list(column, field.body, &steps)
                    : parse_feature(column, field.body, DEPTH_VALUE, &cell));
    }
    /* An unwanted feature is parsed all the same, because a malformed one spoils the record. */
    if (!column->wanted) column_rewind(column, column->row_start);
    else if (is_list) REQUIRE(vec_append(&column->steps, &steps, sizeof steps), NO_MEMORY);
    else REQUIRE(vec_append(&column->cells, &cell, sizeof cell), NO_MEMORY);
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
            REQUIRE(read_field(&map.body, DEPTH_MAP, &entry), MALFORMED);
            if (entry.tag == TAG(1, WIRE_BYTES)) {
                seen->entry = true;
                TRY(parse_entry(table, entry.body, row, is_list));
            } else {
                seen->unknown_field = true;
            }
        }
    }
    return OK;
}

Verdict parse_payload(Span payload, int32_t row, Table *features, Table *lists) {
    if (span_size(payload) > INT32_MAX) return VERDICT_MALFORMED; /* protobuf's own limit */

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
        return in_features.entry ? VERDICT_BAD_LISTS : VERDICT_FOREIGN;
    }
    bool empty = !in_features.entry && !in_lists.entry;
    if (empty && (in_features.unknown_field || in_lists.unknown_field)) return VERDICT_FOREIGN;
    return in_lists.map ? VERDICT_SEQUENCE : VERDICT_EXAMPLE;
}
