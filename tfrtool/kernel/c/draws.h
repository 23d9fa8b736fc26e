/* The random choices of a shuffle, which are TensorFlow's. */
#ifndef TFRTOOL_DRAWS_H
#define TFRTOOL_DRAWS_H

#include "bytes.h"

/* Fills `out` with `count` words of the Philox4x32-10 stream, from word number `start`. */
void philox(uint64_t key, uint64_t stream, uint64_t start, size_t count, int64_t *out);

#endif
