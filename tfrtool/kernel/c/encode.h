/* Columns to Example payloads. */
#ifndef TFRTOOL_ENCODE_H
#define TFRTOOL_ENCODE_H

#include "columns.h"

/* One feature of every row. Mirrors `OutputColumn` in types.py. */
typedef struct {
    Span name;
    Kind kind;
    Span lengths, values, text_bounds;

    /* The encoder's own notes on the current row. */
    size_t first_value, list_size, packed_size;
} OutputColumn;

/* Whether the lengths and bounds stay inside the values. encode_rows relies on it. */
bool output_column_is_sound(const OutputColumn *column, size_t rows);

/* Appends the payloads to `out` and their int64 bounds to `bounds`. False means out of memory. */
bool encode_rows(OutputColumn *columns, size_t column_count, size_t rows, Vec *out, Vec *bounds);

#endif
