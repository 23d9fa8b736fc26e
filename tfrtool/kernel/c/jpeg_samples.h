/* From a JPEG's coefficients to pixels, rounded at each step as libjpeg rounds. It needs AVX2. */
#ifndef TFRTOOL_JPEG_SAMPLES_H
#define TFRTOOL_JPEG_SAMPLES_H

#include "bytes.h"

enum { PIXEL_GROUP = 16 }; /* the row functions work on this many pixels at once */

/* Writes a block as `side` rows of `side` samples, for a side of 8, 4, 2 or 1. False if the values
   are so large that libjpeg-turbo might overflow, which those of a real picture never are. */
bool jpeg_inverse_dct(const int16_t *block, const int32_t *steps, int32_t side, uint8_t *out, size_t pitch);

/* Doubles a row of `count` colour samples, each blended with its neighbours. `other` is the next
   nearest row, or NULL if only the width is doubled. `sums` is scratch for count + 2 values. Each
   buffer needs room for PIXEL_GROUP more samples. */
void jpeg_upsample(const uint8_t *row, const uint8_t *other, size_t count, uint16_t *sums, uint8_t *out);

/* `count` must be at least PIXEL_GROUP. */
void jpeg_to_rgb(const uint8_t *luma, const uint8_t *blue, const uint8_t *red, size_t count, uint8_t *out);

#endif
