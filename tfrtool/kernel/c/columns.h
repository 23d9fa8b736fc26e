/* The parser's output: for each feature name, the values of a whole batch. */
#ifndef TFRTOOL_COLUMNS_H
#define TFRTOOL_COLUMNS_H

#include "bytes.h"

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

typedef struct Column {
    Span name;
    bool wanted;
    struct Column *follower; /* the column that came next last time: the first guess */
    int32_t last_row;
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

/* Finds or adds a column. The name must outlive the table. NULL means out of memory. */
Column *table_column(Table *table, Span name);
/* Makes room for `times` what each column holds now, if there is memory for it. */
void table_reserve(Table *table, size_t times);
void table_drop_row(Table *table, int32_t row);
void table_free(Table *table);

/* Copies the strings out of their payloads and sums up the cells. */
bool column_finish(Column *column);

/* Takes back the values of the latest cell. */
void column_drop_values(Column *column, Cell cell);
/* Takes back all that the column has of `row`, which is the latest. */
void column_drop_row(Column *column, int32_t row);

#endif
