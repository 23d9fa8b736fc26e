/* Rows are resized across into a small ring, and mixed down from there as each output row needs them.
   That is Pillow's order, so a bicubic overshoot is clipped where Pillow clips it. */
#include "resample.h"

#include "cpu.h"
#include "scale.h"

enum {
    HALF = 1 << (WEIGHT_BITS - 1),
    ROW_GROUP = 4,       /* rows that are resized across together */
    VECTOR_CHANNELS = 4, /* the most that the vector code takes */
    SLACK = 32,          /* bytes after a line, which vector code may read and write */
};

static inline uint8_t to_byte(int32_t sum) {
    int32_t value = sum < 0 ? 0 : sum >> WEIGHT_BITS;
    return (uint8_t)(value > 255 ? 255 : value);
}

static inline void across_row_of(const uint8_t *restrict row, const Taps *taps, size_t width,
                                 size_t channels, uint8_t *restrict line) {
    for (size_t x = 0; x < width; x++) {
        const int16_t *weights = taps->weights + x * taps->stride;
        const uint8_t *pixels = row + (size_t)taps->reaches[x].first * channels;
        size_t count = (size_t)taps->reaches[x].count;
        for (size_t c = 0; c < channels; c += 3) { /* three sums at once keep the CPU busy */
            size_t second = c + 1 < channels ? c + 1 : c, third = c + 2 < channels ? c + 2 : c;
            int32_t sums[3] = {HALF, HALF, HALF};
            for (size_t k = 0; k < count; k++) {
                sums[0] += weights[k] * pixels[k * channels + c];
                sums[1] += weights[k] * pixels[k * channels + second];
                sums[2] += weights[k] * pixels[k * channels + third];
            }
            line[x * channels + c] = to_byte(sums[0]);
            line[x * channels + second] = to_byte(sums[1]);
            line[x * channels + third] = to_byte(sums[2]);
        }
    }
}

static void across_row(const uint8_t *row, const Taps *taps, size_t width, size_t channels, uint8_t *line) {
    /* The compiler makes a quicker copy for each constant. */
    if (channels == 3) across_row_of(row, taps, width, 3, line);
    else if (channels == 1) across_row_of(row, taps, width, 1, line);
    else across_row_of(row, taps, width, channels, line);
}

/* Compilers turn these loops into vector code, NEON included. */
static void down_row(uint8_t *const *lines, const int16_t *weights, size_t count, size_t size,
                     uint8_t *restrict out) {
    for (size_t at = 0; at < size; at += SLACK) {
        int32_t sums[SLACK];
        for (size_t i = 0; i < SLACK; i++) sums[i] = HALF;
        for (size_t k = 0; k < count; k++)
            for (size_t i = 0; i < SLACK; i++) sums[i] += weights[k] * (int16_t)lines[k][at + i];
        for (size_t i = 0; i < SLACK; i++) out[at + i] = to_byte(sums[i]);
    }
}

static inline void split_channels(const uint8_t *restrict line, size_t width, size_t channels,
                                  uint8_t *restrict planes) {
    if (channels == 3) {
        uint8_t *restrict red = planes, *restrict green = red + width, *restrict blue = green + width;
        for (size_t x = 0; x < width; x++) red[x] = line[3 * x], green[x] = line[3 * x + 1], blue[x] = line[3 * x + 2];
        return;
    }
    for (size_t c = 0; c < channels; c++)
        for (size_t x = 0; x < width; x++) planes[c * width + x] = line[x * channels + c];
}

/* `across_vectors` is across_row for ROW_GROUP rows. It reads 16 bytes at each group of taps, also
   where the weights are zero, and writes 4 bytes for each pixel. */
#if defined(AVX2)
AVX2 static inline __m256i two_weights(const int16_t *weights) {
    int32_t pair;
    memcpy(&pair, weights, sizeof pair);
    return _mm256_set1_epi32(pair);
}

AVX2 static inline __m256i two_rows(const uint8_t *low, const uint8_t *high) {
    __m256i first = _mm256_castsi128_si256(_mm_loadu_si128((const __m128i *)low));
    return _mm256_inserti128_si256(first, _mm_loadu_si128((const __m128i *)high), 1);
}

/* The shuffle that puts each channel of pixels `first` and `first + 1` side by side, in 16 bits. */
AVX2 static __m256i pairing(size_t first, size_t channels) {
    int8_t order[16];
    memset(order, -1, sizeof order);
    for (size_t i = 0; i < 2 * channels; i++) order[2 * i] = (int8_t)((first + i % 2) * channels + i / 2);
    return _mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i *)order));
}

AVX2 static void across_vectors(const uint8_t *const *rows, const Taps *taps, size_t width,
                                size_t channels, uint8_t *const *lines) {
    const __m256i front = pairing(0, channels), back = pairing(2, channels);
    const uint8_t *row0 = rows[0], *row1 = rows[1], *row2 = rows[2], *row3 = rows[3];
    uint8_t *line0 = lines[0], *line1 = lines[1], *line2 = lines[2], *line3 = lines[3];
    const Taps own = *taps; /* a copy, since a store of bytes could change the original */
    for (size_t x = 0; x < width; x++) {
        const int16_t *weights = own.weights + x * own.stride;
        size_t at = (size_t)own.reaches[x].first * channels;
        __m256i even = _mm256_set1_epi32(HALF), odd = even;
        for (int32_t k = 0; k < own.most; k += TAP_GROUP, at += TAP_GROUP * channels) {
            __m256i first_two = two_weights(weights + k), last_two = two_weights(weights + k + 2);
            __m256i a = two_rows(row0 + at, row2 + at), b = two_rows(row1 + at, row3 + at);
            even = _mm256_add_epi32(even, _mm256_madd_epi16(_mm256_shuffle_epi8(a, front), first_two));
            even = _mm256_add_epi32(even, _mm256_madd_epi16(_mm256_shuffle_epi8(a, back), last_two));
            odd = _mm256_add_epi32(odd, _mm256_madd_epi16(_mm256_shuffle_epi8(b, front), first_two));
            odd = _mm256_add_epi32(odd, _mm256_madd_epi16(_mm256_shuffle_epi8(b, back), last_two));
        }
        __m256i words = _mm256_packs_epi32(_mm256_srai_epi32(even, WEIGHT_BITS), _mm256_srai_epi32(odd, WEIGHT_BITS));
        __m256i bytes = _mm256_packus_epi16(words, words);
        __m128i low = _mm256_castsi256_si128(bytes), high = _mm256_extracti128_si256(bytes, 1);
        int32_t pixels[] = {_mm_cvtsi128_si32(low), _mm_extract_epi32(low, 1), _mm_cvtsi128_si32(high),
                            _mm_extract_epi32(high, 1)};
        memcpy(line0 + x * channels, &pixels[0], 4);
        memcpy(line1 + x * channels, &pixels[1], 4);
        memcpy(line2 + x * channels, &pixels[2], 4);
        memcpy(line3 + x * channels, &pixels[3], 4);
    }
}

AVX2 static void down_vectors(uint8_t *const *lines, const int16_t *weights, size_t count, size_t size,
                              uint8_t *out) {
    const __m256i zero = _mm256_setzero_si256();
    for (size_t at = 0; at < size; at += 32) {
        __m256i a = _mm256_set1_epi32(HALF), b = a, c = a, d = a;
        for (size_t k = 0; k < count; k += 2) { /* after an odd count comes a weight of zero */
            __m256i upper = _mm256_loadu_si256((const __m256i *)(lines[k] + at));
            __m256i lower = _mm256_loadu_si256((const __m256i *)(lines[k + (k + 1 < count)] + at));
            __m256i left = _mm256_unpacklo_epi8(upper, lower), right = _mm256_unpackhi_epi8(upper, lower);
            __m256i pair = two_weights(weights + k);
            a = _mm256_add_epi32(a, _mm256_madd_epi16(_mm256_unpacklo_epi8(left, zero), pair));
            b = _mm256_add_epi32(b, _mm256_madd_epi16(_mm256_unpackhi_epi8(left, zero), pair));
            c = _mm256_add_epi32(c, _mm256_madd_epi16(_mm256_unpacklo_epi8(right, zero), pair));
            d = _mm256_add_epi32(d, _mm256_madd_epi16(_mm256_unpackhi_epi8(right, zero), pair));
        }
        a = _mm256_packs_epi32(_mm256_srai_epi32(a, WEIGHT_BITS), _mm256_srai_epi32(b, WEIGHT_BITS));
        c = _mm256_packs_epi32(_mm256_srai_epi32(c, WEIGHT_BITS), _mm256_srai_epi32(d, WEIGHT_BITS));
        _mm256_storeu_si256((__m256i *)(out + at), _mm256_packus_epi16(a, c));
    }
}

/* The portable loop, which the compiler may now turn into AVX2. */
AVX2 static void split_vectors(const uint8_t *line, size_t width, size_t channels, uint8_t *planes) {
    split_channels(line, width, channels, planes);
}

#else
#define down_vectors down_row
#define split_vectors split_channels

#if defined(NEON)
static void across_vectors(const uint8_t *const *rows, const Taps *taps, size_t width, size_t channels,
                           uint8_t *const *lines) {
    uint8_t order[16] = {0}; /* spreads four pixels to four bytes each */
    for (size_t i = 0; i < TAP_GROUP * channels; i++) order[i / channels * 4 + i % channels] = (uint8_t)i;
    const uint8x16_t spread = vld1q_u8(order);
    const Taps own = *taps; /* a copy, since a store of bytes could change the original */
    for (size_t x = 0; x < width; x++) {
        size_t at = (size_t)own.reaches[x].first * channels;
        int32x4_t sums[ROW_GROUP];
        for (size_t r = 0; r < ROW_GROUP; r++) sums[r] = vdupq_n_s32(HALF);
        for (int32_t k = 0; k < own.most; k += TAP_GROUP, at += TAP_GROUP * channels) {
            int16x4_t weights = vld1_s16(own.weights + x * own.stride + k);
            for (size_t r = 0; r < ROW_GROUP; r++) {
                uint8x16_t pixels = vqtbl1q_u8(vld1q_u8(rows[r] + at), spread);
                int16x8_t front = vreinterpretq_s16_u16(vmovl_u8(vget_low_u8(pixels)));
                int16x8_t back = vreinterpretq_s16_u16(vmovl_high_u8(pixels));
                sums[r] = vmlal_high_lane_s16(vmlal_lane_s16(sums[r], vget_low_s16(front), weights, 0), front, weights, 1);
                sums[r] = vmlal_high_lane_s16(vmlal_lane_s16(sums[r], vget_low_s16(back), weights, 2), back, weights, 3);
            }
        }
        for (size_t r = 0; r < ROW_GROUP; r++) {
            uint16x4_t words = vqshrun_n_s32(sums[r], WEIGHT_BITS);
            uint32_t pixel = vget_lane_u32(vreinterpret_u32_u8(vqmovn_u16(vcombine_u16(words, words))), 0);
            memcpy(lines[r] + x * channels, &pixel, 4);
        }
    }
}
#else
#define across_vectors(rows, taps, width, channels, lines) ((void)(rows), (void)(lines))
#endif
#endif

/* Source rows that have been resized across. Row y is in slot y % slots. */
typedef struct {
    uint8_t *memory;
    size_t slots, pitch;
    size_t next;        /* the first row that is not resized yet */
    size_t vector_rows; /* rows before this one have enough bytes after them for across_vectors */
} Ring;

static uint8_t *slot_of(const Ring *ring, size_t y) { return ring->memory + y % ring->slots * ring->pitch; }

static size_t count_vector_rows(const Resampling *job, const Taps *across, const Taps *down) {
    size_t channels = (size_t)job->channels, row_size = (size_t)job->width * channels;
    size_t reach = ((size_t)across->last + (size_t)across->most) * channels + 16;
    size_t size = row_size * (size_t)job->height;
    if (!cpu.vectors || channels > VECTOR_CHANNELS || reach > size) return 0;
    size_t rows = (size - reach) / row_size + 1;
    return rows < (size_t)down->end ? rows : (size_t)down->end;
}

/* Makes the ring hold the rows of `reach`, and points `lines` at them. */
static void fill_ring(Ring *ring, const Resampling *job, const Taps *across, Reach reach, uint8_t **lines) {
    size_t width = (size_t)job->across.length, channels = (size_t)job->channels;
    size_t row_size = (size_t)job->width * channels, first = (size_t)reach.first, count = (size_t)reach.count;
    if (ring->next < first) ring->next = first;
    while (ring->next < first + count) {
        if (ring->next < ring->vector_rows) {
            const uint8_t *rows[ROW_GROUP];
            uint8_t *slots[ROW_GROUP];
            for (size_t r = 0; r < ROW_GROUP; r++) { /* a short group repeats its last row */
                if (ring->next < ring->vector_rows) ring->next++;
                rows[r] = job->pixels + (ring->next - 1) * row_size;
                slots[r] = slot_of(ring, ring->next - 1);
            }
            across_vectors(rows, across, width, channels, slots);
        } else {
            across_row(job->pixels + ring->next * row_size, across, width, channels, slot_of(ring, ring->next));
            ring->next++;
        }
    }
    for (size_t k = 0; k < count; k++) lines[k] = slot_of(ring, first + k);
}

/* A scale for each value of an output row, in the order of writing, and then an offset for each. */
static float *spread_factors(const Resampling *job, size_t size) {
    float *factors = malloc(2 * size * sizeof *factors);
    size_t width = (size_t)job->across.length, channels = (size_t)job->channels;
    for (size_t c = 0; factors && c < channels; c++)
        for (size_t x = 0; x < width; x++) {
            size_t i = job->channels_first ? c * width + x : x * channels + c;
            factors[i] = job->scales[c];
            factors[size + i] = job->offsets[c];
        }
    return factors;
}

static void write_row(const Resampling *job, const uint8_t *line, uint8_t *planes, const float *factors,
                      size_t y, void *out) {
    size_t width = (size_t)job->across.length, channels = (size_t)job->channels, size = width * channels;
    if (job->channels_first) {
        if (cpu.vectors) split_vectors(line, width, channels, planes);
        else split_channels(line, width, channels, planes);
        line = planes;
    }
    size_t part = job->channels_first ? width : size;
    for (size_t from = 0; from < size; from += part) {
        size_t to = from * (size_t)job->down.length + y * part;
        if (factors) scale(line + from, part, factors + from, factors + size + from, part, (float *)out + to);
        else memcpy((uint8_t *)out + to, line + from, part);
    }
}

bool resampling_is_sound(const Resampling *job) {
    return job->channels > 0 && axis_is_sound(&job->down, job->height) && axis_is_sound(&job->across, job->width);
}

bool resample(const Resampling *job, void *out) {
    Taps down, across;
    bool fine = taps_make(&down, &job->down, job->cubic, false);
    fine &= taps_make(&across, &job->across, job->cubic, job->flip);
    size_t size = (size_t)job->across.length * (size_t)job->channels;
    Ring ring = {.slots = (size_t)down.most + ROW_GROUP, .pitch = size + SLACK,
                 .vector_rows = count_vector_rows(job, &across, &down)};
    ring.memory = calloc(ring.slots + 2, ring.pitch); /* with two lines for the row being written */
    uint8_t **lines = malloc(ring.slots * sizeof *lines);
    float *factors = job->scales ? spread_factors(job, size) : NULL;
    fine = fine && ring.memory && lines && (factors || !job->scales);
    for (size_t y = 0; fine && y < (size_t)job->down.length; y++) {
        uint8_t *line = ring.memory + ring.slots * ring.pitch;
        Reach reach = down.reaches[y];
        fill_ring(&ring, job, &across, reach, lines);
        (cpu.vectors ? down_vectors : down_row)(lines, down.weights + y * down.stride, (size_t)reach.count, size, line);
        write_row(job, line, line + ring.pitch, factors, y, out);
    }
    free(factors);
    free(lines);
    free(ring.memory);
    taps_free(&across);
    taps_free(&down);
    return fine;
}
