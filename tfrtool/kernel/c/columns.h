/* The parser's output: for each feature name, the values of a whole batch. */
#ifndef TFRTOOL_COLUMNS_H
#define TFRTOOL_COLUMNS_H

#include "names.h"
#include "wire.h"

/* A Feature's kind, which is also its field number. Mirrors `Kind` in types.py. */
typedef enum { KIND_NONE, KIND_BYTES, KIND_FLOAT, KIND_INT64 } Kind;

/* One Feature message: a feature of one record, or one step of its feature list. */
typedef struct {
    int32_t row, kind, length;
} Cell;

/* One FeatureList message. */
typedef struct {
    int32_t row, steps;
} Steps;

/* A cell that shortcut.c has found sound, but that is not decoded yet. */
typedef struct {
    const uint8_t *value; /* follows its size, which is the last of at least 8 bytes of the payload */
    int32_t row;
} Pending;

/* What shortcut.c expects of a column's next entry. No entry meets all zeros. */
typedef struct {
    uint64_t head_mask; /* which of the eight bytes from the key's start are the key's */
    uint64_t framing;   /* the bytes between the key and an empty value */
    uint32_t opening;   /* the bytes before the key, with 0 for the entry's size */
    uint8_t kind, key_size;
    uint8_t size_below, zero_in_size, zero_in_last_byte; /* what makes a value sound */
} Expected;

/* Until column_finish, the latest cells may be in `pending` and not in the other vectors. The cells
   of row 0 never are. */
typedef struct Column {
    Span name;
    NameEnds name_ends;
    Expected expected;
    struct Column *follower; /* the column that came next last time: the first guess */
    int32_t last_row;
    bool wanted;
    Vec pending;                             /* of Pending, all of the expected kind */
    Vec cells, steps, ints, floats, strings; /* of Cell, Steps, int64, float32, Span */

    /* Filled by column_finish. */
    Vec text, text_bounds; /* the strings end to end, and int64 offsets into them */
    int32_t kind_mask, min_length, max_length;
} Column;

/* Columns by name. All zeros is an empty table. */
typedef struct {
    bool want_all; /* whether columns that turn up unasked are kept */
    Vec columns;   /* of Column *, in order of arrival */
    Column **slots;
    size_t slot_count;
    Column *previous;
} Table;

/* The slot that holds the named column, or else the empty one where it belongs. */
HOT Column **find_slot(Column **slots, size_t slot_count, Span name, NameEnds ends) {
    for (size_t index = (size_t)((uint64_t)hash_name(name, ends) * slot_count >> 32);; index++) {
        Column **slot = &slots[index & (slot_count - 1)];
        if (!*slot || same_name(name, ends, (*slot)->name, (*slot)->name_ends)) return slot;
    }
}

/* Finds or adds a column. The name must outlive the table. NULL means out of memory. */
Column *table_column(Table *table, Span name);
/* Makes room for `times` what each column holds now, if there is memory for it. */
void table_reserve(Table *table, size_t times);
void table_drop_row(Table *table, int32_t row);
void table_free(Table *table);

/* Adds a packed run of numbers, or one string, to the latest cell, which has that kind. */
Status column_add_values(Column *column, Cell *cell, Span bytes);
/* Decodes the pending cells, and leaves room for more of them. False means out of memory. */
bool column_settle(Column *column);
/* Decodes what is pending, copies the strings out of their payloads and sums up the cells. */
bool column_finish(Column *column);

/* Takes back the values of the latest cell. */
void column_drop_values(Column *column, Cell cell);
/* Takes back all that the column has of `row`, which is the latest. */
void column_drop_row(Column *column, int32_t row);

#endif
