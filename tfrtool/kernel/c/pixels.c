#include "pixels.h"

#include "parse.h"
#include "scale.h"

/* Pixels go to `scale` this many at a time: few enough to stay in the cache on their way, and
   enough for it to write the floats past the cache. */
#define STAGE_SIZE (1 << 20)

static bool has_one_string_each(Column *column, size_t count, size_t size) {
    if (!column_settle(column) || VEC_COUNT(column->cells, Cell) != count) return false;
    for (size_t i = 0; i < count; i++) {
        Cell cell = VEC_ITEMS(column->cells, Cell)[i];
        if (cell.kind != KIND_BYTES || cell.length != 1) return false;
        if (span_size(VEC_ITEMS(column->strings, Span)[i]) != size) return false;
    }
    return true;
}

static bool scale_strings(const Span *strings, size_t count, const float *scales, const float *offsets,
                          size_t period, float *out) {
    size_t capacity = (STAGE_SIZE / period + 1) * period, staged = 0;
    uint8_t *stage = malloc(capacity);
    if (!stage) return false;
    for (size_t i = 0; i < count; i++) {
        for (Span rest = strings[i]; rest.at < rest.end;) {
            size_t size = span_size(rest) < capacity - staged ? span_size(rest) : capacity - staged;
            memcpy(stage + staged, rest.at, size);
            rest.at += size;
            if ((staged += size) < capacity) continue;
            scale(stage, staged, scales, offsets, period, out);
            out += staged;
            staged = 0;
        }
    }
    scale(stage, staged, scales, offsets, period, out);
    free(stage);
    return true;
}

bool scale_feature(const Span *payloads, int32_t count, Span name, size_t size, const float *scales,
                   const float *offsets, size_t period, float *out) {
    Table features = {0}, lists = {0};
    Column *column = table_column(&features, name);
    bool fine = column != NULL;
    if (fine) column->wanted = true;
    for (int32_t row = 0; fine && row < count; row++)
        fine = parse_payload(payloads[row], row, &features, &lists) != VERDICT_NO_MEMORY;
    fine = fine && has_one_string_each(column, (size_t)count, size) &&
           scale_strings(VEC_ITEMS(column->strings, Span), (size_t)count, scales, offsets, period, out);
    table_free(&features);
    table_free(&lists);
    return fine;
}
