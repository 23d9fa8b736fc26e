#include "columns.h"

#include "varints.h"

static Column **find_slot(Column **slots, size_t slot_count, Span name) {
    uint64_t hash = 0xCBF29CE484222325u; /* FNV-1a */
    for (const uint8_t *at = name.at; at < name.end; at++) hash = (hash ^ *at) * 0x100000001B3u;
    for (size_t index = (size_t)(hash ^ hash >> 32);; index++) {
        Column **slot = &slots[index & (slot_count - 1)];
        if (!*slot || (span_size((*slot)->name) == span_size(name) &&
                       memcmp((*slot)->name.at, name.at, span_size(name)) == 0))
            return slot;
    }
}

static bool grow_slots(Table *table) {
    size_t slot_count = table->slot_count ? 4 * table->slot_count : 128;
    Column **slots = calloc(slot_count, sizeof *slots);
    if (!slots) return false;
    for (size_t i = 0; i < VEC_COUNT(table->columns, Column *); i++) {
        Column *column = VEC_ITEMS(table->columns, Column *)[i];
        *find_slot(slots, slot_count, column->name) = column;
    }
    free(table->slots);
    table->slots = slots;
    table->slot_count = slot_count;
    return true;
}

Column *table_column(Table *table, Span name) {
    bool half_full = 2 * VEC_COUNT(table->columns, Column *) >= table->slot_count;
    if (half_full && !grow_slots(table)) return NULL;
    Column **slot = find_slot(table->slots, table->slot_count, name);
    if (*slot) return *slot;

    Column *column = calloc(1, sizeof *column);
    if (!column || !vec_append(&table->columns, &column, sizeof column)) {
        free(column);
        return NULL;
    }
    column->name = name;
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

void column_drop_values(Column *column, Cell cell) {
    size_t length = (size_t)cell.length;
    if (cell.kind == KIND_INT64) column->ints.size -= length * sizeof(int64_t);
    if (cell.kind == KIND_FLOAT) column->floats.size -= length * sizeof(float);
    if (cell.kind == KIND_BYTES) column->strings.size -= length * sizeof(Span);
}

void column_drop_row(Column *column, int32_t row) {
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
        Vec *owned[] = {&column->cells,   &column->steps, &column->ints,       &column->floats,
                        &column->strings, &column->text,  &column->text_bounds};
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
    const Cell *cells = VEC_ITEMS(column->cells, Cell);
    size_t count = VEC_COUNT(column->cells, Cell);
    int32_t kind_mask = 0, shortest = count ? INT32_MAX : 0, longest = 0;
    for (size_t i = 0; i < count; i++) {
        kind_mask |= 1 << cells[i].kind;
        if (cells[i].length < shortest) shortest = cells[i].length;
        if (cells[i].length > longest) longest = cells[i].length;
    }
    column->kind_mask = kind_mask;
    column->min_length = shortest;
    column->max_length = longest;
    return gather_strings(column);
}
