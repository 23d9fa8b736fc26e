/* Which source pixels make each output pixel along one axis, and with what weights. */
#ifndef TFRTOOL_TAPS_H
#define TFRTOOL_TAPS_H

#include "bytes.h"

/* Weights are fixed-point numbers with this many bits after the point. */
enum { WEIGHT_BITS = 14, TAP_GROUP = 4 };

/* kernel/types.py describes the fields. */
typedef struct {
    double start, stop, low, high;
    int32_t scaled, first, length;
} Axis;

typedef struct {
    int32_t first, count; /* source pixels; padding has none */
} Reach;

typedef struct {
    Reach *reaches;   /* one per output pixel */
    int16_t *weights; /* `stride` per output pixel, filled up with zeros */
    size_t stride;    /* a multiple of TAP_GROUP */
    int32_t most;     /* the greatest count */
    int32_t last;     /* the greatest first pixel */
    int32_t end;      /* one past the last source pixel that is used */
} Taps;

static inline int32_t clamp(double value, int32_t low, int32_t high) {
    return value < low ? low : value > high ? high : (int32_t)value;
}

bool axis_is_sound(const Axis *axis, int32_t size);

/* False if there was no memory. Call taps_free either way. */
bool taps_make(Taps *taps, const Axis *axis, bool cubic, bool reverse);
void taps_free(Taps *taps);

#endif
