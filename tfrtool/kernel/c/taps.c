/* The filters, and where they are centred, are Pillow's. The twin rounds in the same order. */
#include "taps.h"

bool axis_is_sound(const Axis *axis, int32_t size) {
    return 0 <= axis->low && axis->low <= axis->start && axis->start < axis->stop &&
           axis->stop <= axis->high && axis->high <= size && axis->scaled > 0 && axis->length > 0;
}

static double filter(double x, bool cubic) {
    if (x < 0) x = -x;
    if (!cubic) return x < 1 ? 1 - x : 0;
    if (x < 1) return (1.5 * x - 2.5) * x * x + 1;
    return x < 2 ? (((x - 5) * x + 8) * x - 4) * -0.5 : 0;
}

bool taps_make(Taps *taps, const Axis *axis, bool cubic, bool reverse) {
    double step = (axis->stop - axis->start) / axis->scaled;
    double spread = step > 1 ? step : 1, support = cubic ? 2 * spread : spread, density = 1 / spread;
    int32_t low = (int32_t)axis->low, high = (int32_t)axis->high + ((int32_t)axis->high < axis->high);
    size_t widest = (size_t)clamp(2 * support + 2, 1, high - low), count = (size_t)axis->length;
    *taps = (Taps){.stride = (widest + TAP_GROUP - 1) / TAP_GROUP * TAP_GROUP};
    taps->reaches = calloc(count, sizeof *taps->reaches);
    taps->weights = calloc(count, taps->stride * sizeof *taps->weights);
    double *sums = malloc(widest * sizeof *sums);
    bool fine = taps->reaches && taps->weights && sums;
    for (size_t i = 0; fine && i < count; i++) {
        int64_t position = axis->first + (int64_t)(reverse ? count - 1 - i : i);
        if (position < 0 || position >= axis->scaled) continue;
        double centre = axis->start + ((double)position + 0.5) * step, total = 0;
        int32_t first = clamp(centre - support + 0.5, low, high - 1);
        int32_t size = clamp(centre + support + 0.5, first + 1, high) - first;
        for (int32_t k = 0, pixel = first; k < size; k++, pixel++) {
            double from = pixel > axis->low ? pixel : axis->low, to = pixel + 1 < axis->high ? pixel + 1 : axis->high;
            sums[k] = total += filter(((from + to) / 2 - centre) * density, cubic) * (to - from);
        }

        /* Rounding the running sum, not each weight, makes the weights add up to exactly one. Adding
           one first keeps the sum positive, so that the cast rounds down. */
        int16_t *weights = taps->weights + i * taps->stride;
        int32_t used = 0, before = 0;
        for (int32_t k = 0; k < size; k++) {
            int32_t sum = (int32_t)((sums[k] / total + 1) * (1 << WEIGHT_BITS) + 0.5) - (1 << WEIGHT_BITS);
            if ((weights[k] = (int16_t)(sum - before))) used = k + 1;
            before = sum;
        }
        taps->reaches[i] = (Reach){first, used};
        if (used > taps->most) taps->most = used;
        if (first > taps->last) taps->last = first;
        if (first + used > taps->end) taps->end = first + used;
    }
    free(sums);
    return fine;
}

void taps_free(Taps *taps) {
    free(taps->reaches);
    free(taps->weights);
}
