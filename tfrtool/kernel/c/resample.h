/* Cropping, resizing, padding and flipping a picture in one pass. kernel/twin_pictures.py specifies it. */
#ifndef TFRTOOL_RESAMPLE_H
#define TFRTOOL_RESAMPLE_H

#include "bytes.h"
#include "taps.h"

typedef struct {
    const uint8_t *pixels; /* [height][width][channels] */
    int32_t height, width, channels;
    Axis down, across;
    bool cubic, flip, channels_first;
    const float *scales, *offsets; /* one per channel, or NULL for an output of bytes */
} Resampling;

/* Whether both axes fit the picture, which must have pixels. */
bool resampling_is_sound(const Resampling *job);

/* Fills `out` with down.length * across.length * channels values. False if there was no memory. */
bool resample(const Resampling *job, void *out);

#endif
