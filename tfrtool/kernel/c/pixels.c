#include "pixels.h"

#include "parse.h"
#include "scale.h"

static bool has_one_string_each(Column *column, size_t count, size_t size) {
    if (!column_settle(column) || VEC_COUNT(column->cells, Cell) != count) return false;
    for (size_t i = 0; i < count; i++) {
        Cell cell = VEC_ITEMS(column->cells, Cell)[i];
        if (cell.kind != KIND_BYTES || cell.length != 1) return false;
        if (span_size(VEC_ITEMS(column->strings, Span)[i]) != size) return false;
    }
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
    fine = fine && has_one_string_each(column, (size_t)count, size);
    for (size_t row = 0; fine && row < (size_t)count; row++)
        scale_part(VEC_ITEMS(column->strings, Span)[row].at, size, scales, offsets, period,
                   out + row * size, (size_t)count * size);
    table_free(&features);
    table_free(&lists);
    return fine;
}
