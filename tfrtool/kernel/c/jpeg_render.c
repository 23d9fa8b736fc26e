#include "jpeg_render.h"

#include "jpeg.h"
#include "jpeg_samples.h"
#include "resample.h"

/* The decoded pixels from `start` up to `stop` along one axis. */
typedef struct {
    int32_t start, stop;
} Range;

static Axis axis_of(Extent extent, double reduction) {
    double start = extent.crop_start / reduction, stop = extent.crop_stop / reduction;
    int64_t length = (int64_t)extent.window_stop - extent.window_start;
    return (Axis){start, stop, start, stop, extent.scaled, extent.window_start,
                  0 < length && length <= INT32_MAX ? (int32_t)length : 0};
}

/* Whether the axis takes decoded pixels as they are, and adds no padding. */
static bool only_crops(const Axis *axis) {
    return axis->start == (int32_t)axis->start && axis->stop - axis->start == axis->scaled && axis->first >= 0 &&
           axis->length <= axis->scaled - axis->first;
}

static Range cropped(const Axis *axis) {
    int32_t start = (int32_t)axis->start + axis->first;
    return (Range){start, start + axis->length};
}

/* The pixels that the filter can reach from the window, and more if those are fewer than `least`. */
static Range seen(const Axis *axis, int32_t least, int32_t size) {
    double step = (axis->stop - axis->start) / axis->scaled;
    double nearest = axis->start + (axis->first - 1.0) * step - 2;
    double farthest = axis->start + (axis->first + 1.0 + axis->length) * step + 3;
    if (nearest < axis->start) nearest = axis->start;
    if (farthest > axis->stop + 1) farthest = axis->stop + 1;
    int32_t start = clamp(nearest, 0, size - least);
    return (Range){start, clamp(farthest, start + least, size)};
}

static bool decode_part(const JpegHeader *header, const JpegJob *job, Range across, Range down, uint8_t *pixels,
                        int32_t row_length) {
    JpegTarget target = {job->reduction, job->channels, across.start, down.start, across.stop, down.stop,
                         pixels, (size_t)row_length * (size_t)job->channels};
    return jpeg_decode(header, &target);
}

static bool render(const JpegHeader *header, const JpegJob *job) {
    int32_t by = job->reduction;
    Resampling view = {.height = divide_up(header->height, by), .width = divide_up(header->width, by),
                       .channels = job->channels, .down = axis_of(job->down, by), .across = axis_of(job->across, by),
                       .flip = job->flip, .channels_first = job->channels_first,
                       .scales = job->scales, .offsets = job->offsets};
    if (!resampling_is_sound(&view) || view.width < PIXEL_GROUP) return false;
    if (only_crops(&view.across) && only_crops(&view.down) && view.across.length >= PIXEL_GROUP &&
        !(view.flip || view.channels_first || view.scales))
        return decode_part(header, job, cropped(&view.across), cropped(&view.down), job->out, view.across.length);

    /* The rest of `pixels` stays unset. The filter gives it no weight. */
    Range across = seen(&view.across, PIXEL_GROUP, view.width), down = seen(&view.down, 1, view.height);
    size_t width = (size_t)view.width, channels = (size_t)view.channels;
    uint8_t *pixels = malloc((size_t)view.height * width * channels);
    if (!(view.pixels = pixels)) return false;
    uint8_t *corner = pixels + ((size_t)down.start * width + (size_t)across.start) * channels;
    bool fine = decode_part(header, job, across, down, corner, view.width) && resample(&view, job->out);
    free(pixels);
    return fine;
}

bool jpeg_render(const JpegJob *job) {
    int32_t by = job->reduction;
    if (by != 1 && by != 2 && by != 4 && by != 8) return false;
    JpegHeader *header = jpeg_open(job->file);
    bool fine = header && (job->channels == 3 || job->channels == header->count) && render(header, job);
    free(header);
    return fine;
}
