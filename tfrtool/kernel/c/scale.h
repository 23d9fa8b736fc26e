/* Pixels to floats. */
#ifndef TFRTOOL_SCALE_H
#define TFRTOOL_SCALE_H

#include "bytes.h"

/* Sets out[i] to values[i] * scales[i % period] + offsets[i % period]. It is quickest when the
   period is a multiple of 8. */
void scale(const uint8_t *values, size_t count, const float *scales, const float *offsets,
           size_t period, float *out);

/* The same for one part of an output of `whole_count` values, such as one picture of a batch. A
   large output is quicker to write past the cache. */
void scale_part(const uint8_t *values, size_t count, const float *scales, const float *offsets,
                size_t period, float *out, size_t whole_count);

#endif
