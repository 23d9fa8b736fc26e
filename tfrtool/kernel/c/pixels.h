/* One feature of many records, from their payloads to floats. */
#ifndef TFRTOOL_PIXELS_H
#define TFRTOOL_PIXELS_H

#include "bytes.h"

/* As `scale`, on the named feature of each payload in turn. False means that memory ran out, or
   that some payload does not have the feature as one bytes value of `size` bytes. */
bool scale_feature(const Span *payloads, int32_t count, Span name, size_t size, const float *scales,
                   const float *offsets, size_t period, float *out);

#endif
