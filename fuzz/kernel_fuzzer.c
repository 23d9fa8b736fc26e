/* A libFuzzer target for the kernel. The first byte of an input picks what the rest is fed to. */
#include "cells.h"
#include "cpu.h"
#include "crc32c.h"
#include "encode.h"
#include "frames.h"
#include "gather.h"
#include "jpeg.h"
#include "jpeg_render.h"
#include "parse.h"
#include "pixels.h"
#include "resample.h"

#define ASSERT(condition) ((condition) ? (void)0 : __builtin_trap())

enum { MAX_ROWS = 80, MAX_COLUMNS = 3 };

/* A copy with nothing readable after it, so that the sanitizer sees a read past its end. */
static Span isolate(const uint8_t *data, size_t size) {
    uint8_t *copy = malloc(size);
    ASSERT(copy);
    memcpy(copy, data, size);
    return (Span){copy, copy + size};
}

static void release(Span span) { free((void *)span.at); }

/* Takes a piece off the front of `input`: a 16-bit size, then that many bytes or all that is left. */
static Span take(Span *input) {
    size_t size = 0;
    if (span_size(*input) >= 2) {
        size = (size_t)input->at[0] | (size_t)input->at[1] << 8;
        input->at += 2;
    } else {
        input->at = input->end;
    }
    if (size > span_size(*input)) size = span_size(*input);
    input->at += size;
    return isolate(input->at - size, size);
}

static size_t scanned_size(Span data, size_t start, Stop *stop) {
    Vec bounds = {0};
    *stop = scan_frames(data, start, UINT64_MAX, &bounds);
    size_t end = (size_t)VEC_ITEMS(bounds, int64_t)[VEC_COUNT(bounds, int64_t) - 1];
    ASSERT(start <= end && end <= span_size(data));
    vec_free(&bounds);
    return end;
}

static void fuzz_frames(Span input) {
    Stop stop;
    for (int64_t at = 0; at >= 0;) {
        size_t end = scanned_size(input, (size_t)at, &stop);
        if (end == span_size(input)) break;
        at = find_header(input, end + 1);
    }

    /* Whatever is framed scans whole, and not with a byte changed. */
    size_t size = span_size(input) + FRAME_OVERHEAD;
    uint8_t *frame = malloc(size);
    ASSERT(frame && write_frame(frame, input) == frame + size);
    ASSERT(scanned_size((Span){frame, frame + size}, 0, &stop) == size);
    frame[masked_crc32c(input.at, span_size(input)) % size] ^= 0x10;
    ASSERT(scanned_size((Span){frame, frame + size}, 0, &stop) == 0 && stop != STOP_INCOMPLETE);
    free(frame);
}

/* The cells must account for the values exactly, since Python slices the values by them. */
static void check_table(Table *table, int32_t rows) {
    for (size_t i = 0; i < VEC_COUNT(table->columns, Column *); i++) {
        Column *column = VEC_ITEMS(table->columns, Column *)[i];
        ASSERT(column_finish(column));
        size_t counts[4] = {0};
        int32_t previous = 0;
        for (size_t k = 0; k < VEC_COUNT(column->cells, Cell); k++) {
            Cell cell = VEC_ITEMS(column->cells, Cell)[k];
            ASSERT(previous <= cell.row && cell.row < rows && cell.length >= 0);
            counts[cell.kind] += (size_t)cell.length;
            previous = cell.row;
        }
        ASSERT(counts[KIND_NONE] == 0 && counts[KIND_BYTES] == VEC_COUNT(column->strings, Span));
        ASSERT(4 * counts[KIND_FLOAT] == column->floats.size);
        ASSERT(8 * counts[KIND_INT64] == column->ints.size);
    }
}

/* The records count as pictures if each has the feature with this size. */
static void check_pixels(const Span *payloads, int32_t rows, Column *column, Span name) {
    static const float scales[8] = {1, 1, 1, 1, 1, 1, 1, 1}, offsets[8] = {0};
    if (!column->strings.size) return;
    const Span *strings = VEC_ITEMS(column->strings, Span);
    size_t size = span_size(strings[0]);
    float *out = malloc((size_t)rows * size * sizeof *out + 1);
    ASSERT(out);
    if (scale_feature(payloads, rows, name, size, scales, offsets, 8, out))
        for (size_t i = 0; i < (size_t)rows * size; i++) ASSERT(out[i] == strings[i / size].at[i % size]);
    free(out);
}

static void fuzz_parse(Span input, bool want_all) {
    static const uint8_t name[] = "a";
    Table features = {.want_all = want_all}, lists = {.want_all = want_all};
    table_column(&features, (Span){name, name + 1})->wanted = true;
    table_column(&lists, (Span){name, name + 1})->wanted = true;
    Span payloads[MAX_ROWS];
    int32_t rows = 0;
    for (; rows < MAX_ROWS && span_size(input); rows++) {
        payloads[rows] = take(&input);
        ASSERT(parse_payload(payloads[rows], rows, &features, &lists) != VERDICT_NO_MEMORY);
    }
    check_table(&features, rows);
    check_table(&lists, rows);
    check_pixels(payloads, rows, table_column(&features, (Span){name, name + 1}), (Span){name, name + 1});
    table_free(&features);
    table_free(&lists);
    while (rows--) release(payloads[rows]);
}

static void check_round_trip(OutputColumn *columns, size_t count, size_t rows) {
    Vec out = {0}, bounds = {0};
    Table features = {.want_all = true}, lists = {.want_all = true};
    ASSERT(encode_rows(columns, count, rows, &out, &bounds));
    for (size_t row = 0; row < rows; row++) {
        const int64_t *bound = VEC_ITEMS(bounds, int64_t) + row;
        Span payload = {out.data + bound[0], out.data + bound[1]};
        ASSERT(parse_payload(payload, (int32_t)row, &features, &lists) == VERDICT_EXAMPLE);
    }
    check_table(&features, (int32_t)rows);
    for (size_t i = 0; i < count; i++) {
        Column *parsed = table_column(&features, columns[i].name);
        Vec values = columns[i].kind == KIND_INT64 ? parsed->ints : parsed->floats;
        size_t read = columns[i].kind == KIND_BYTES   ? VEC_COUNT(parsed->strings, Span)
                      : columns[i].kind == KIND_INT64 ? values.size / 8
                                                      : values.size / 4;
        ASSERT(read == columns[i].first_value);
        ASSERT(!values.size || memcmp(values.data, columns[i].values.at, values.size) == 0);
    }
    table_free(&features);
    table_free(&lists);
    vec_free(&out);
    vec_free(&bounds);
}

static void fuzz_encode(Span input) {
    static const uint8_t names[] = "abc";
    OutputColumn columns[MAX_COLUMNS];
    size_t count = 0, rows = 0;
    bool sound = true;
    for (; count < MAX_COLUMNS && span_size(input); count++) {
        OutputColumn *column = &columns[count];
        *column = (OutputColumn){.name = {names + count, names + count + 1}};
        column->kind = (Kind)(*input.at++ & 3);
        column->lengths = take(&input);
        column->values = take(&input);
        column->text_bounds = take(&input);
        rows = span_size(columns[0].lengths) / 8;
        sound &= output_column_is_sound(column, rows);
    }
    if (sound) check_round_trip(columns, count, rows);
    while (count--) {
        release(columns[count].lengths);
        release(columns[count].values);
        release(columns[count].text_bounds);
    }
}

/* Cells lie inside their text, and a short number has the value that the C library reads. */
static void fuzz_cells(Span input) {
    static const uint8_t signs[] = "{, }\n";
    const Span marks[] = {{signs, signs + 1}, {signs + 1, signs + 3}, {signs + 3, signs + 5}};
    Vec starts = {0}, stops = {0};
    bool found = find_cells(input, marks, 3, &starts, &stops) == CELLS_FOUND;
    for (size_t i = 0; found && i < VEC_COUNT(starts, int64_t); i++) {
        int64_t start = VEC_ITEMS(starts, int64_t)[i], stop = VEC_ITEMS(stops, int64_t)[i];
        ASSERT(0 < start && start < stop && (size_t)stop < span_size(input));
        Span cell = isolate(input.at + start, (size_t)(stop - start));
        const int64_t bounds[2] = {0, stop - start};
        const uint8_t *at = (const uint8_t *)bounds;
        uint8_t form;
        double value;
        ASSERT(read_cells(cell, (Span){at, at + 8}, (Span){at + 8, at + 16}, &form, &value));
        if (form & (CELL_INTEGER | CELL_DECIMAL)) ASSERT(value == strtod((const char *)input.at + start, NULL));
        release(cell);
    }
    vec_free(&starts);
    vec_free(&stops);
}

static Axis axis_from(const uint8_t *at) {
    return (Axis){at[0] / 4.0, at[1] / 4.0, at[2] / 4.0, at[3] / 4.0, at[4] * at[4], (int8_t)at[5], at[6] % 64};
}

/* The channels, the width, the flags, two axes of 7 bytes each, and then the pixels. */
static void fuzz_resample(Span input) {
    static const float factors[8] = {1, 2, 3};
    if (span_size(input) < 17) return;
    const uint8_t *at = input.at;
    Resampling job = {.channels = 1 + at[0] % 5, .width = 1 + at[1] % 64, .cubic = at[2] & 1, .flip = at[2] & 2,
                      .channels_first = at[2] & 4, .down = axis_from(at + 3), .across = axis_from(at + 10)};
    if (at[2] & 8) job.scales = job.offsets = factors;
    job.height = (int32_t)(span_size(input) - 17) / (job.width * job.channels);
    if (!resampling_is_sound(&job)) return;
    Span pixels = isolate(at + 17, (size_t)(job.height * job.width * job.channels));
    job.pixels = pixels.at;
    void *out = malloc((size_t)(job.down.length * job.across.length * job.channels) * (job.scales ? 4 : 1));
    ASSERT(out && resample(&job, out));
    free(out);
    release(pixels);
}

/* How much to cut off each end, the size in 64ths of the rest, and how much of that to cut off or pad. */
static Extent extent_from(const uint8_t *at, int32_t size, int32_t reduction) {
    int32_t scaled = (size - at[0] - at[1]) * (uint8_t)(at[2] + 64) / 64 / reduction;
    return (Extent){at[0], size - at[1], scaled, (int8_t)at[3], scaled - (int8_t)at[4]};
}

/* The reduction and flags, two extents of 5 bytes each, and then the file. */
static void fuzz_jpeg(Span input) {
    static const float factors[3] = {1, 2, 3};
    if (span_size(input) < 11) return;
    const uint8_t *at = input.at;
    JpegJob job = {.file = {at + 11, input.end}, .reduction = 1 << (at[0] & 3), .channels = at[0] & 4 ? 1 : 3,
                   .flip = at[0] & 8, .channels_first = at[0] & 16};
    if (at[0] & 32) job.scales = job.offsets = factors;
    JpegHeader *header = jpeg_open(job.file);
    if (!header) return;
    job.across = extent_from(at + 1, header->width, job.reduction);
    job.down = extent_from(at + 6, header->height, job.reduction);
    free(header);
    int64_t width = job.across.window_stop - job.across.window_start, height = job.down.window_stop - job.down.window_start;
    if (width < 1 || height < 1 || width * height > 1 << 20) return;
    ASSERT(job.out = malloc((size_t)(height * width * job.channels) * (job.scales ? 4 : 1)));
    jpeg_render(&job);
    free(job.out);
}

/* The row size, then the two arrays of indices and two columns. The result grows in spare memory. */
static void fuzz_gather(Span input) {
    if (!span_size(input)) return;
    size_t row_size = *input.at++;
    Span which = take(&input), rows = take(&input), columns[2];
    for (int i = 0; i < 2; i++) columns[i] = take(&input);
    Gather job = {columns, 2, which, rows, span_size(rows) / 8, row_size};
    size_t size = job.count * row_size;
    spares_hold(1);
    for (int round = 0; round < 2 && gather_is_sound(&job); round++) {
        Vec out = {0};
        for (int copy = 0; copy < 50; copy++) gather(&job, vec_extend(&out, size));
        ASSERT(memcmp(out.data, out.data + 49 * size, size) == 0);
        vec_free(&out);
    }
    spares_hold(-1);
    release(which), release(rows), release(columns[0]), release(columns[1]);
}

int LLVMFuzzerInitialize(int *argc, char ***argv) {
    const char *choice = getenv("TFRTOOL_KERNEL");
    bool allow_hardware = !choice || strcmp(choice, "portable") != 0;
    cpu_init(allow_hardware);
    crc32c_init(allow_hardware);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size == 0) return 0;
    Span input = {data + 1, data + size};
    switch (data[0] % 8) {
    case 0: fuzz_frames(input); break;
    case 1: fuzz_parse(input, true); break;
    case 2: fuzz_parse(input, false); break;
    case 3: fuzz_encode(input); break;
    case 4: fuzz_cells(input); break;
    case 5: fuzz_resample(input); break;
    case 6: fuzz_jpeg(input); break;
    default: fuzz_gather(input);
    }
    return 0;
}
