/* A JPEG file to the pixels of a view of it. kernel/twin_pictures.py specifies it. */
#ifndef TFRTOOL_JPEG_RENDER_H
#define TFRTOOL_JPEG_RENDER_H

#include "bytes.h"

/* One direction of a View, which images/views.py describes. */
typedef struct {
    int32_t crop_start, crop_stop, scaled, window_start, window_stop;
} Extent;

typedef struct {
    Span file;
    int32_t reduction, channels;
    Extent across, down;
    bool flip, channels_first;
    const float *scales, *offsets; /* one per channel, or NULL for an output of bytes */
    void *out;                     /* has room for the window */
} JpegJob;

/* False if the file is declined, or the view does not fit it. */
bool jpeg_render(const JpegJob *job);

#endif
