#include "columns.h"

#include "varints.h"

/* Few enough that their payloads are still in the CPU's cache when they are decoded. */
enum { MAX_PENDING = 32 };

static bool grow_slots(Table *table) {
    size_t slot_count = table->slot_count ? 4 * table->slot_count : 256;
    Column **slots = calloc(slot_count, sizeof *slots);
    if (!slots) return false;
    for (size_t i = 0; i < VEC_COUNT(table->columns, Column *); i++) {
        Column *column = VEC_ITEMS(table->columns, Column *)[i];
        *find_slot(slots, slot_count, column->name, column->name_ends) = column;
    }
    free(table->slots);
    table->slots = slots;
    table->slot_count = slot_count;
    return true;
}

Column *table_column(Table *table, Span name) {
    /* The slots stay mostly empty, because each collision is a branch that the CPU guesses wrong. */
    bool crowded = 4 * VEC_COUNT(table->columns, Column *) >= table->slot_count;
    if (crowded && !grow_slots(table)) return NULL;
    NameEnds ends = name_ends(name);
    Column **slot = find_slot(table->slots, table->slot_count, name, ends);
    if (*slot) return *slot;

    Column *column = calloc(1, sizeof *column);
    if (!column || !vec_append(&table->columns, &column, sizeof column)) {
        free(column);
        return NULL;
    }
    column->name = name;
    column->name_ends = ends;
    column->follower = column;
    column->wanted = table->want_all;
    column->last_row = -1;
    return *slot = column;
}

void table_reserve(Table *table, size_t times) {
    for (size_t i = 0; i < VEC_COUNT(table->columns, Column *); i++) {
        Column *column = VEC_ITEMS(table->columns, Column *)[i];
        Vec *filled[] = {&column->cells, &column->ints, &column->floats, &column->strings};
        for (size_t k = 0; k < sizeof filled / sizeof *filled; k++)
            if (filled[k]->size && times > 1 && times < SIZE_MAX / filled[k]->size)
                vec_room(filled[k], filled[k]->size * (times - 1) + SPARE_VALUES * sizeof(int64_t));
    }
}

Status column_add_values(Column *column, Cell *cell, Span bytes) {
    if (cell->kind == KIND_INT64) {
        size_t before = VEC_COUNT(column->ints, int64_t);
        Status status = append_varints(&column->ints, bytes);
        cell->length += (int32_t)(VEC_COUNT(column->ints, int64_t) - before);
        return status;
    }
    if (cell->kind == KIND_FLOAT) {
        REQUIRE(span_size(bytes) % 4 == 0, MALFORMED);
        REQUIRE(vec_append(&column->floats, bytes.at, span_size(bytes)), NO_MEMORY);
        cell->length += (int32_t)(span_size(bytes) / 4);
    } else {
        REQUIRE(vec_append(&column->strings, &bytes, sizeof bytes), NO_MEMORY);
        cell->length++;
    }
    return OK;
}

/* Stores the one value that `bytes` hold at `out`, a varint still as its bytes. Returns false if
   they hold none, or several, or a varint of over 8 bytes. Loads end where the value ends, since
   the payload may end there too. */
HOT bool copy_scalar(Span bytes, Kind kind, void *out) {
    size_t size = span_size(bytes);
    if (kind == KIND_INT64) {
        if (size == 0 || size > 8) return false;
        uint64_t word = load_le64(bytes.end - 8), shift = 64 - 8 * size;
        *(uint64_t *)out = word >> shift;
        return (~word & TOP_BITS) << 8 >> 8 >> shift == 0; /* no byte but the last ends a varint */
    }
    if (kind == KIND_FLOAT) memcpy(out, bytes.end - 4, 4);
    else *(Span *)out = bytes;
    return kind == KIND_BYTES || size == 4;
}

HOT Span bytes_of_pending(Pending cell) { return (Span){cell.value, cell.value + cell.value[-1]}; }

HOT Span unused_room(const Vec *vec) { return (Span){vec->data + vec->size, vec->data + vec->capacity}; }

/* `kind` and `width` are constants, so each kind gets a tight loop of its own. */
HOT bool settle(Column *column, Kind kind, Vec *values, size_t width) {
    const Pending *next = VEC_ITEMS(column->pending, Pending);
    size_t left = VEC_COUNT(column->pending, Pending);
    Cell *cells = vec_extend(&column->cells, left * sizeof *cells);
    if (!cells) return false;
    for (size_t i = 0; i < left; i++) cells[i] = (Cell){next[i].row, kind, 1};
    while (left) {
        uint8_t *out = vec_room(values, left * width);
        if (!out) return false;
        size_t done = 0;
        while (done < left && copy_scalar(bytes_of_pending(next[done]), kind, out + done * width)) done++;
        /* In a loop of its own, the compiler does this with vectors. */
        if (kind == KIND_INT64)
            for (size_t i = 0; i < done; i++) ((uint64_t *)out)[i] = join_septets(((uint64_t *)out)[i]);
        values->size += done * width;
        if (done < left) {
            cells[done].length = 0;
            if (column_add_values(column, &cells[done], bytes_of_pending(next[done])) != OK) return false;
            done++;
        }
        next += done;
        cells += done;
        left -= done;
    }
    /* A table has more columns than the CPU can follow by itself. */
    prefetch(unused_room(&column->cells), MAX_PENDING * sizeof *cells);
    prefetch(unused_room(values), MAX_PENDING * width);
    column->pending.size = 0;
    return true;
}

bool column_settle(Column *column) {
    if (!column->pending.size) return vec_room(&column->pending, MAX_PENDING * sizeof(Pending)) != NULL;
    switch (column->expected.kind) {
    case KIND_INT64: return settle(column, KIND_INT64, &column->ints, sizeof(int64_t));
    case KIND_FLOAT: return settle(column, KIND_FLOAT, &column->floats, sizeof(float));
    default: return settle(column, KIND_BYTES, &column->strings, sizeof(Span));
    }
}

void column_drop_values(Column *column, Cell cell) {
    size_t length = (size_t)cell.length;
    if (cell.kind == KIND_INT64) column->ints.size -= length * sizeof(int64_t);
    if (cell.kind == KIND_FLOAT) column->floats.size -= length * sizeof(float);
    if (cell.kind == KIND_BYTES) column->strings.size -= length * sizeof(Span);
}

void column_drop_row(Column *column, int32_t row) {
    if (column->pending.size && VEC_LAST(column->pending, Pending).row == row)
        column->pending.size -= sizeof(Pending);
    while (column->cells.size && VEC_LAST(column->cells, Cell).row == row) {
        column_drop_values(column, VEC_LAST(column->cells, Cell));
        column->cells.size -= sizeof(Cell);
    }
    if (column->steps.size && VEC_LAST(column->steps, Steps).row == row)
        column->steps.size -= sizeof(Steps);
}

void table_drop_row(Table *table, int32_t row) {
    for (size_t i = 0; i < VEC_COUNT(table->columns, Column *); i++)
        column_drop_row(VEC_ITEMS(table->columns, Column *)[i], row);
}

void table_free(Table *table) {
    for (size_t i = 0; i < VEC_COUNT(table->columns, Column *); i++) {
        Column *column = VEC_ITEMS(table->columns, Column *)[i];
        Vec *owned[] = {&column->pending, &column->cells,   &column->steps, &column->ints,
                        &column->floats,  &column->strings, &column->text,  &column->text_bounds};
        for (size_t k = 0; k < sizeof owned / sizeof *owned; k++) vec_free(owned[k]);
        free(column);
    }
    vec_free(&table->columns);
    free(table->slots);
    *table = (Table){0};
}

static bool gather_strings(Column *column) {
    const Span *strings = VEC_ITEMS(column->strings, Span);
    size_t count = VEC_COUNT(column->strings, Span), total = 0;
    if (count == 0) return true;
    for (size_t i = 0; i < count; i++) total += span_size(strings[i]);

    uint8_t *text = vec_extend(&column->text, total);
    int64_t *bounds = vec_extend(&column->text_bounds, (count + 1) * sizeof *bounds);
    if (!text || !bounds) return false;
    bounds[0] = 0;
    for (size_t i = 0; i < count; i++) {
        memcpy(text + bounds[i], strings[i].at, span_size(strings[i]));
        bounds[i + 1] = bounds[i] + (int64_t)span_size(strings[i]);
    }
    return true;
}

bool column_finish(Column *column) {
    if (column->pending.size && !column_settle(column)) return false;
    const Cell *cells = VEC_ITEMS(column->cells, Cell);
    size_t count = VEC_COUNT(column->cells, Cell);
    int32_t kind_mask = 0, shortest = count ? INT32_MAX : 0, longest = 0;
    /* Mostly all cells are like the first, which is quicker to see than to sum them up. */
    size_t alike = count ? 1 : 0;
    while (alike < count && memcmp(&cells[alike].kind, &cells[0].kind, 2 * sizeof(int32_t)) == 0) alike++;
    for (size_t i = count ? alike - 1 : 0; i < count; i++) {
        kind_mask |= 1 << cells[i].kind;
        if (cells[i].length < shortest) shortest = cells[i].length;
        if (cells[i].length > longest) longest = cells[i].length;
    }
    column->kind_mask = kind_mask;
    column->min_length = shortest;
    column->max_length = longest;
    return gather_strings(column);
}
