/* The parser's short path, for what tables consist of: a known key, with a small value of the kind
   it had last time, encoded as every writer does it. That is these bytes, where each letter is the
   size of all that follows it in the entry:

       0A a 0A size key 12 b kind c 0A d value                                                   */
#ifndef TFRTOOL_SHORTCUT_H
#define TFRTOOL_SHORTCUT_H

#include "columns.h"

/* Tells the shortcut which kind to expect in a column that has no pending cells. */
void shortcut_expect(Column *column, Kind kind);

/* Takes such entries from the start of `map`, and leaves the first other one to the full parser. */
Status shortcut_take(Table *table, Span *map, int32_t row);

#endif
