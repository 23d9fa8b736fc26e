/* Memory for vectors, which is kept for reuse while a dataset is in use. Fresh memory costs more than
   filling it does, because the system clears each page at its first use. */
#ifndef TFRTOOL_SPARES_H
#define TFRTOOL_SPARES_H

#include <stddef.h>

/* As realloc, of memory whose first `used` bytes matter. It may round `*wanted` up. */
void *spares_grow(void *data, size_t used, size_t capacity, size_t *wanted);
/* As free. */
void spares_give(void *data, size_t capacity);
/* Adds `change` to the number of datasets in use. At 0, all spares go back to the system. */
void spares_hold(int change);

#endif
