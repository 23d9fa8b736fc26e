/* Packed varints to int64. */
#ifndef TFRTOOL_VARINTS_H
#define TFRTOOL_VARINTS_H

#include "wire.h"

/* Values are stored eight at once, so `ints` is given room for this many more than it gets. */
enum { SPARE_VALUES = 8 };

/* Fills the tables of the vector code. cpu_init calls it. */
void varints_init(void);

/* Appends the values of `run` to `ints`. A failure may leave some of them appended. */
Status append_varints(Vec *ints, Span run);

/* Joins the low seven bits of each of the word's bytes. */
HOT uint64_t join_septets(uint64_t word) {
    word = (word & 0x007F007F007F007Fu) | (word & 0x7F007F007F007F00u) >> 1;
    word = (word & 0x00003FFF00003FFFu) | (word & 0x3FFF00003FFF0000u) >> 2;
    return (word & 0x000000000FFFFFFFu) | (word & 0x0FFFFFFF00000000u) >> 4;
}

#endif
