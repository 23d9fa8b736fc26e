/* Only the blocks around the crop are transformed. All are read: nothing says where a block starts,
   and a hole in the crop shows only when the data and the blocks do not end together. */
#include "jpeg.h"

#include "cpu.h"
#include "jpeg_samples.h"

#if defined(AVX2)

enum {
    BLOCK_BYTES = 256, /* more than the longest coded block */
    LOOK_AHEAD = 16,
    ZEROS = 16, /* half of the shortest run that images/jpeg.py takes for a hole */
    FIRST_RESTART = 0xD0,
    END_MARKER = 0xD9,
};

/* The coded data up to the next marker, without the zero that follows each 0xFF in the file. */
typedef struct {
    Span file; /* what comes after that marker */
    int marker;
    uint8_t *bytes;
    const uint8_t *next, *end;
    uint64_t bits;  /* the first unread bit is the highest */
    uint32_t count; /* how many of those bits come from before `next` */
} Stream;

static inline void refill(Stream *stream) {
    const uint8_t *at = stream->next;
    uint64_t word = (uint64_t)at[0] << 56 | (uint64_t)at[1] << 48 | (uint64_t)at[2] << 40 | (uint64_t)at[3] << 32 |
                    (uint64_t)at[4] << 24 | (uint64_t)at[5] << 16 | (uint64_t)at[6] << 8 | at[7];
    stream->bits |= word >> stream->count;
    stream->next += (63 - stream->count) >> 3;
    stream->count |= 56;
}

/* False if the file ends before a marker. */
static bool open_interval(Stream *stream) {
    uint8_t *out = stream->bytes;
    for (stream->marker = 0; !stream->marker;) {
        const uint8_t *mark = memchr(stream->file.at, 0xFF, span_size(stream->file));
        if (!mark || mark + 1 == stream->file.end) return false;
        stream->marker = mark[1];
        size_t size = (size_t)(mark - stream->file.at) + !stream->marker;
        memcpy(out, stream->file.at, size);
        out += size;
        stream->file.at = mark + 2;
    }
    memset(out, 0, BLOCK_BYTES + 2 * LOOK_AHEAD);
    stream->next = stream->bytes, stream->end = out, stream->bits = 0, stream->count = 0;
    refill(stream);
    return true;
}

static int64_t bits_left(const Stream *stream) { return 8 * (int64_t)(stream->end - stream->next) + stream->count; }

static bool ends_at(const Stream *stream, int marker) { return stream->marker == marker && bits_left(stream) < 8; }

static Code long_code(const Huffman *table, uint32_t bits) {
    for (int length = QUICK_BITS + 1; length <= 16; length++)
        if (bits < table->ends[length]) return table->all[(int32_t)(bits >> (16 - length)) + table->shifts[length]];
    return 0;
}

/* Reads a code and its value. The look-up comes before the refill, so that it need not wait for it:
   a code takes at most 31 of the 56 bits, which leaves enough to look up the next. */
AVX2 static inline Code read_value(Stream *stream, const Huffman *table, int32_t *value) {
    Code code = table->quick[stream->bits >> (64 - QUICK_BITS)];
    refill(stream);
    if (!code && !(code = long_code(table, (uint32_t)(stream->bits >> 48)))) return 0;
    uint32_t mask = _bzhi_u32(~0u, code >> 8), raw = (uint32_t)(stream->bits >> (-code & 63)) & mask;
    /* The lower half stands for negative values. A branch here would be a toss of a coin. */
    uint32_t if_negative = 0u - ((raw + raw - mask) >> 31);
    *value = (int32_t)(raw - (mask & if_negative));
    stream->bits <<= code & 63;
    stream->count -= code & 63;
    return code;
}

/* Sets the coefficients that are not zero. `mean` is the first, which is coded as a difference. */
AVX2 static bool read_block(Stream *stream, const Component *component, int32_t *mean, int16_t *block) {
    Stream own = *stream; /* a copy can stay in registers */
    const Huffman *table = component->ac;
    int32_t value;
    if (!read_value(&own, component->dc, &value)) return false;
    block[0] = (int16_t)(*mean += value);
    size_t position = 0;
    do {
        Code code = read_value(&own, table, &value);
        if (!code) return false;
        position += code >> 16;
        block[jpeg_zigzag[position]] = (int16_t)value;
    } while (position < 63);
    stream->next = own.next, stream->bits = own.bits, stream->count = own.count;
    return (position == 63 || position >= END_OF_BLOCK) && bits_left(stream) >= 0 && *mean == block[0];
}

/* A component's samples for the units around the crop. */
typedef struct {
    uint8_t *samples;
    size_t pitch;
    int32_t side; /* of a block */
} Plane;

/* A unit is the blocks of all components for one patch of the picture. */
typedef struct {
    int32_t width, height;            /* of a unit, in reduced pixels */
    int32_t across, down;             /* units in the picture */
    int32_t left, top, right, bottom; /* the units that are kept */
    Plane planes[3];
} Grid;

static int32_t least(int32_t a, int32_t b) { return a < b ? a : b; }

static bool make_grid(Grid *grid, const JpegHeader *header, const JpegTarget *target) {
    const Component *luma = &header->components[0];
    int32_t side = 8 / target->reduction;
    grid->width = luma->across * side, grid->height = luma->down * side;
    grid->across = divide_up(header->width, 8 * luma->across);
    grid->down = divide_up(header->height, 8 * luma->down);
    /* A pixel's colour is blended with that of its neighbours, which may be in the next unit. */
    grid->left = (target->left - least(target->left, 1)) / grid->width;
    grid->top = (target->top - least(target->top, 1)) / grid->height;
    grid->right = least(target->right / grid->width + 1, grid->across);
    grid->bottom = least(target->bottom / grid->height + 1, grid->down);
    bool fine = true;
    for (int i = 0; i < header->count; i++) {
        Plane *plane = &grid->planes[i];
        /* In a reduced 4:2:0 picture, larger blocks of colour take the place of upsampling. */
        plane->side = i > 0 && luma->down == 2 && side < 8 ? 2 * side : side;
        plane->pitch = (size_t)((grid->right - grid->left) * header->components[i].across * plane->side);
        size_t rows = (size_t)((grid->bottom - grid->top) * header->components[i].down * plane->side);
        fine &= (plane->samples = malloc(rows * plane->pitch + PIXEL_GROUP)) != NULL;
    }
    return fine;
}

static bool read_unit(Stream *stream, const JpegHeader *header, const Grid *grid, int32_t x, int32_t y, int32_t *means) {
    bool is_kept = y >= grid->top && y < grid->bottom && x >= grid->left && x < grid->right;
    int16_t blocks[6][64 + 16]; /* each with its spare place */
    if (is_kept) memset(blocks, 0, sizeof blocks);
    for (int i = 0, n = 0; i < header->count; i++)
        for (int left = header->components[i].across * header->components[i].down; left > 0; left--)
            if (!read_block(stream, &header->components[i], &means[i], blocks[n++])) return false;
    bool fine = true;
    for (int i = 0, n = 0; is_kept && i < header->count; i++) {
        const Component *component = &header->components[i];
        const Plane *plane = &grid->planes[i];
        for (int32_t down = 0; down < component->down; down++)
            for (int32_t across = 0; across < component->across; across++) {
                size_t row = (size_t)((y - grid->top) * component->down + down);
                size_t column = (size_t)((x - grid->left) * component->across + across);
                uint8_t *out = plane->samples + (row * plane->pitch + column) * (size_t)plane->side;
                fine &= jpeg_inverse_dct(blocks[n++], component->steps, plane->side, out, plane->pitch);
            }
    }
    return fine;
}

static bool read_scan(const JpegHeader *header, const Grid *grid) {
    Stream stream = {.file = header->scan, .bytes = malloc(span_size(header->scan) + BLOCK_BYTES + 2 * LOOK_AHEAD)};
    bool fine = stream.bytes && open_interval(&stream);
    int32_t means[3] = {0}, in_interval = 0, restarts = 0;
    for (int32_t y = 0; fine && y < grid->down; y++)
        for (int32_t x = 0; fine && x < grid->across; x++, in_interval++) {
            if (header->restart_interval && in_interval == header->restart_interval) {
                fine = ends_at(&stream, FIRST_RESTART + restarts++ % 8) && open_interval(&stream);
                means[0] = means[1] = means[2] = in_interval = 0;
            }
            fine = fine && read_unit(&stream, header, grid, x, y, means);
        }
    fine = fine && ends_at(&stream, END_MARKER);
    free(stream.bytes);
    return fine;
}

static const uint8_t *row_of(const Plane *plane, int32_t y) { return plane->samples + (size_t)y * plane->pitch; }

static bool write_colour(const JpegHeader *header, const Grid *grid, const JpegTarget *target) {
    /* The picture's part of the kept units. At an edge of that, a sample is its own neighbour. */
    int32_t left = grid->left * grid->width, top = grid->top * grid->height;
    size_t width = (size_t)(least(grid->right * grid->width, divide_up(header->width, target->reduction)) - left);
    int32_t last_row = (least(grid->bottom * grid->height, divide_up(header->height, target->reduction)) - top - 1) / 2;
    size_t room = width + 4 * PIXEL_GROUP, skipped = (size_t)(target->left - left);
    uint16_t *sums = malloc(4 * room);
    if (!sums) return false;
    int32_t side = grid->planes[1].side;
    for (int32_t y = target->top - top; y < target->bottom - top; y++) {
        const uint8_t *colours[2];
        for (size_t i = 0; i < 2; i++) {
            const Plane *plane = &grid->planes[i + 1];
            uint8_t *doubled = (uint8_t *)(sums + room) + i * room;
            colours[i] = doubled;
            if (grid->height > side) {
                int32_t other = y % 2 ? least(y / 2 + 1, last_row) : y / 2 - (y > 0);
                jpeg_upsample(row_of(plane, y / 2), row_of(plane, other), (width + 1) / 2, sums, doubled);
            } else if (grid->width == side) {
                colours[i] = row_of(plane, y);
            } else if (side > 1) {
                jpeg_upsample(row_of(plane, y), NULL, (width + 1) / 2, sums, doubled);
            } else { /* libjpeg does not blend at an eighth of the size */
                for (size_t x = 0; x < width; x++) doubled[x] = row_of(plane, y)[x / 2];
            }
        }
        uint8_t *out = target->pixels + (size_t)(top + y - target->top) * target->pitch;
        jpeg_to_rgb(row_of(&grid->planes[0], y) + skipped, colours[0] + skipped, colours[1] + skipped,
                    (size_t)(target->right - target->left), out);
    }
    free(sums);
    return true;
}

AVX2 static void write_grey(const Grid *grid, const JpegTarget *target) {
    size_t count = (size_t)(target->right - target->left), channels = (size_t)target->channels;
    for (int32_t y = target->top; y < target->bottom; y++) {
        const uint8_t *restrict row = row_of(&grid->planes[0], y - grid->top * grid->height) + (target->left - grid->left * grid->width);
        uint8_t *restrict out = target->pixels + (size_t)(y - target->top) * target->pitch;
        if (channels == 1) memcpy(out, row, count);
        else for (size_t x = 0; x < count; x++) out[3 * x] = out[3 * x + 1] = out[3 * x + 2] = row[x];
    }
}

/* A hole that is filled with zeros can pass for coded blocks. */
static bool may_have_hole(const JpegHeader *header) {
    static const uint8_t zeros[ZEROS];
    for (Span rest = header->scan; header->zeros_are_detail && span_size(rest) >= ZEROS; rest.at += ZEROS)
        if (memcmp(rest.at, zeros, ZEROS) == 0) return true;
    return false;
}

JpegHeader *jpeg_open(Span file) {
    JpegHeader *header = cpu.vectors ? calloc(1, sizeof *header) : NULL;
    if (header && jpeg_read_header(file, header)) return header;
    free(header);
    return NULL;
}

bool jpeg_decode(const JpegHeader *header, const JpegTarget *target) {
    Grid grid = {0};
    bool fine = !may_have_hole(header) && make_grid(&grid, header, target) && read_scan(header, &grid);
    if (fine && header->count == 1) write_grey(&grid, target);
    else if (fine) fine = write_colour(header, &grid, target);
    for (int i = 0; i < 3; i++) free(grid.planes[i].samples);
    return fine;
}

#else
JpegHeader *jpeg_open(Span file) {
    (void)file;
    return NULL;
}

bool jpeg_decode(const JpegHeader *header, const JpegTarget *target) {
    (void)header, (void)target;
    return false;
}
#endif
