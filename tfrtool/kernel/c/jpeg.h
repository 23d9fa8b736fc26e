/* A shortcut for the commonest JPEGs, which gives libjpeg-turbo's bytes sooner, and can crop.
   It needs AVX2. It declines whatever is unusual or damaged, and libjpeg-turbo decides. */
#ifndef TFRTOOL_JPEG_H
#define TFRTOOL_JPEG_H

#include "bytes.h"

typedef struct {
    int32_t reduction;                /* 1, 2, 4 or 8 */
    int32_t height, width, channels;  /* of `pixels`, which has room for the whole reduced picture */
    int32_t left, top, right, bottom; /* the part of it that must be set */
    uint8_t *pixels;
} JpegTarget;

/* False if the file is declined, or is not of the target's size. */
bool jpeg_decode(Span file, const JpegTarget *target);

#endif
