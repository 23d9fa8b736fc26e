/* Example and SequenceExample payloads to columns, by protobuf's rules. */
#ifndef TFRTOOL_PARSE_H
#define TFRTOOL_PARSE_H

#include "columns.h"

/* What a payload turned out to be. Mirrors `Verdict` in types.py. */
typedef enum {
    VERDICT_NO_MEMORY = -1,
    VERDICT_EXAMPLE,
    VERDICT_SEQUENCE,
    VERDICT_BAD_LISTS,
    VERDICT_FOREIGN,
    VERDICT_MALFORMED
} Verdict;

/* Each entry says where the next begins, so without this, cache misses would come one by one. It
   gains most when called for the payload after the one that is about to be parsed. */
HOT void prefetch_payload(Span payload) { prefetch(payload, 1024); }

/* Adds one payload as row `row`. The tables borrow from it until column_finish. */
Verdict parse_payload(Span payload, int32_t row, Table *features, Table *lists);

#endif
