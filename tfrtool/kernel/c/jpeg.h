/* A shortcut for the commonest JPEGs, which gives libjpeg-turbo's bytes sooner, and can crop.
   It needs AVX2. It declines whatever is unusual or damaged, and libjpeg-turbo decides. */
#ifndef TFRTOOL_JPEG_H
#define TFRTOOL_JPEG_H

#include "jpeg_header.h"

typedef struct {
    int32_t reduction;                /* 1, 2, 4 or 8 */
    int32_t channels;                 /* 3, or as many as the file has */
    int32_t left, top, right, bottom; /* a part of the reduced picture, at least PIXEL_GROUP wide */
    uint8_t *pixels;                  /* where the part's first pixel goes */
    size_t pitch;                     /* the bytes from one row to the next */
} JpegTarget;

static inline int32_t divide_up(int32_t a, int32_t b) { return (a + b - 1) / b; }

/* The file's header, for the caller to free, or NULL if the file is declined. */
JpegHeader *jpeg_open(Span file);

/* False if the file is declined. */
bool jpeg_decode(const JpegHeader *header, const JpegTarget *target);

#endif
