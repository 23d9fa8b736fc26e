/* Copying chosen rows of several columns into one. */
#ifndef TFRTOOL_GATHER_H
#define TFRTOOL_GATHER_H

#include "bytes.h"

/* Row i of the result is row `rows[i]` of column `which[i]`. Both are int64 arrays. */
typedef struct {
    const Span *columns;
    size_t column_count;
    Span which, rows;
    size_t count, row_size;
} Gather;

/* Whether every row that the job names exists. */
bool gather_is_sound(const Gather *job);
/* Does a sound job. */
void gather(const Gather *job, uint8_t *out);

#endif
