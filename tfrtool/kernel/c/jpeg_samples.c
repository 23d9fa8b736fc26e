#include "jpeg_samples.h"

#include "cpu.h"

#if defined(AVX2)

#define ADD _mm256_add_epi32
#define SUB _mm256_sub_epi32
#define TIMES(value, factor) _mm256_mullo_epi32(value, _mm256_set1_epi32(factor))
#define LOAD(at) _mm256_loadu_si256((const __m256i *)(at))
#define LOAD_WIDENED(at) _mm256_cvtepu8_epi16(_mm_loadu_si128((const __m128i *)(at)))
#define WORDS _mm256_set1_epi16

/* The transforms below work on eight columns at once. Their factors have 13 bits after the point,
   and their results are rounded by `shift` bits. */

/* Loeffler, Ligtenberg and Moschytz's transform. */
AVX2 static inline void eight_from_eight(__m256i *v, int shift) {
    __m256i half = _mm256_set1_epi32(1 << (shift - 1)), shared = TIMES(ADD(v[2], v[6]), 4433);
    __m256i wide = ADD(shared, TIMES(v[2], 6270)), narrow = ADD(shared, TIMES(v[6], -15137));
    __m256i sum = ADD(_mm256_slli_epi32(ADD(v[0], v[4]), 13), half);
    __m256i difference = ADD(_mm256_slli_epi32(SUB(v[0], v[4]), 13), half);
    __m256i even[] = {ADD(sum, wide), ADD(difference, narrow), SUB(difference, narrow), SUB(sum, wide)};

    __m256i v73 = ADD(v[7], v[3]), v51 = ADD(v[5], v[1]), all = TIMES(ADD(v73, v51), 9633);
    __m256i v71 = TIMES(ADD(v[7], v[1]), -7373), v53 = TIMES(ADD(v[5], v[3]), -20995);
    v73 = ADD(TIMES(v73, -16069), all);
    v51 = ADD(TIMES(v51, -3196), all);
    __m256i odd[] = {ADD(TIMES(v[1], 12299), ADD(v71, v51)), ADD(TIMES(v[3], 25172), ADD(v53, v73)),
                     ADD(TIMES(v[5], 16819), ADD(v53, v51)), ADD(TIMES(v[7], 2446), ADD(v71, v73))};
    for (int i = 0; i < 4; i++) {
        v[i] = _mm256_srai_epi32(ADD(even[i], odd[i]), shift);
        v[7 - i] = _mm256_srai_epi32(SUB(even[i], odd[i]), shift);
    }
}

AVX2 static inline __m256i odd_part(const __m256i *v, int first, int third, int fifth, int seventh) {
    return ADD(ADD(TIMES(v[1], first), TIMES(v[3], third)), ADD(TIMES(v[5], fifth), TIMES(v[7], seventh)));
}

AVX2 static inline void four_from_eight(__m256i *v, int shift) {
    __m256i mean = ADD(_mm256_slli_epi32(v[0], 14), _mm256_set1_epi32(1 << shift));
    __m256i bend = ADD(TIMES(v[2], 15137), TIMES(v[6], -6270)), even[] = {ADD(mean, bend), SUB(mean, bend)};
    __m256i odd[] = {odd_part(v, 20995, 7373, -4926, -4176), odd_part(v, 8697, -17799, 11893, -1730)};
    for (int i = 0; i < 2; i++) {
        v[i] = _mm256_srai_epi32(ADD(even[i], odd[i]), shift + 1);
        v[3 - i] = _mm256_srai_epi32(SUB(even[i], odd[i]), shift + 1);
    }
    v[4] = v[5] = v[6] = v[7] = _mm256_setzero_si256();
}

AVX2 static inline void two_from_eight(__m256i *v, int shift) {
    __m256i mean = ADD(_mm256_slli_epi32(v[0], 15), _mm256_set1_epi32(2 << shift));
    __m256i odd = odd_part(v, 29692, -10426, 6967, -5906);
    v[0] = _mm256_srai_epi32(ADD(mean, odd), shift + 2);
    v[1] = _mm256_srai_epi32(SUB(mean, odd), shift + 2);
    v[2] = v[3] = v[4] = v[5] = v[6] = v[7] = _mm256_setzero_si256();
}

AVX2 static inline void transpose(__m256i *v) {
    __m256i pairs[8], fours[8];
    for (int i = 0; i < 8; i += 2) {
        pairs[i] = _mm256_unpacklo_epi32(v[i], v[i + 1]);
        pairs[i + 1] = _mm256_unpackhi_epi32(v[i], v[i + 1]);
    }
    for (int i = 0; i < 4; i++) {
        int from = i / 2 * 4 + i % 2;
        fours[2 * i] = _mm256_unpacklo_epi64(pairs[from], pairs[from + 2]);
        fours[2 * i + 1] = _mm256_unpackhi_epi64(pairs[from], pairs[from + 2]);
    }
    for (int i = 0; i < 4; i++) {
        v[i] = _mm256_permute2x128_si256(fours[i], fours[i + 4], 0x20);
        v[i + 4] = _mm256_permute2x128_si256(fours[i], fours[i + 4], 0x31);
    }
}

/* Four columns as bytes, row by row. */
AVX2 static inline __m256i rows_of(const __m256i *columns) {
    __m256i front = _mm256_packs_epi32(columns[0], columns[1]), back = _mm256_packs_epi32(columns[2], columns[3]);
    __m128i by_rows = _mm_setr_epi8(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);
    __m256i bytes = _mm256_xor_si256(_mm256_packs_epi16(front, back), _mm256_set1_epi8(-128));
    return _mm256_shuffle_epi8(bytes, _mm256_broadcastsi128_si256(by_rows));
}

enum { FIRST_SHIFT = 11, SECOND_SHIFT = 18, MOST_BETWEEN = 8191 };

/* A macro, so that each size gets code of its own from every compiler. */
#define INVERSE_DCT(name, transform, side)                                                                    \
    AVX2 static bool name(const int16_t *block, const int32_t *steps, uint8_t *out, size_t pitch) {           \
        __m256i v[8], seen = _mm256_setzero_si256();                                                          \
        for (int i = 0; i < 8; i++) {                                                                         \
            __m256i row = _mm256_cvtepi16_epi32(_mm_loadu_si128((const __m128i *)(block + 8 * i)));           \
            v[i] = _mm256_madd_epi16(row, LOAD(steps + 8 * i)); /* a step's upper half is zero */             \
        }                                                                                                     \
        transform(v, FIRST_SHIFT);                                                                            \
        for (int i = 0; i < side; i++) seen = _mm256_or_si256(seen, _mm256_abs_epi32(v[i]));                  \
        transpose(v);                                                                                         \
        transform(v, SECOND_SHIFT);                                                                           \
        __m256i left = rows_of(v), right = rows_of(v + 4);                                                    \
        uint64_t rows[8]; /* in the order 0, 1, 4, 5, 2, 3, 6, 7 */                                           \
        _mm256_storeu_si256((__m256i *)rows, _mm256_unpacklo_epi32(left, right));                             \
        _mm256_storeu_si256((__m256i *)rows + 1, _mm256_unpackhi_epi32(left, right));                         \
        for (size_t y = 0; y < side; y++) memcpy(out + y * pitch, rows + (y & 1) + (y & 2) * 2 + y / 4 * 2, side); \
        return _mm256_testz_si256(seen, _mm256_set1_epi32(~MOST_BETWEEN));                                    \
    }

INVERSE_DCT(full_block, eight_from_eight, 8)
INVERSE_DCT(half_block, four_from_eight, 4)
INVERSE_DCT(quarter_block, two_from_eight, 2)

bool jpeg_inverse_dct(const int16_t *block, const int32_t *steps, int32_t side, uint8_t *out, size_t pitch) {
    if (side > 1) return (side == 8 ? full_block : side == 4 ? half_block : quarter_block)(block, steps, out, pitch);
    int32_t mean = block[0] * steps[0], value = (mean + 4 + 128 * 8) / 8;
    *out = (uint8_t)(value < 0 ? 0 : value > 255 ? 255 : value);
    return abs(mean) <= MOST_BETWEEN / 4;
}

AVX2 void jpeg_upsample(const uint8_t *row, const uint8_t *other, size_t count, uint16_t *sums, uint8_t *out) {
    const __m256i three = WORDS(3), left_half = WORDS(other ? 8 : 4), right_half = WORDS(other ? 7 : 8);
    for (size_t x = 0; x < count; x += PIXEL_GROUP) {
        __m256i nearest = _mm256_mullo_epi16(LOAD_WIDENED(row + x), three);
        __m256i sum = _mm256_add_epi16(nearest, LOAD_WIDENED((other ? other : row) + x));
        _mm256_storeu_si256((__m256i *)(sums + 1 + x), sum);
    }
    sums[0] = sums[1];
    sums[count + 1] = sums[count];
    for (size_t x = 0; x < count; x += PIXEL_GROUP) {
        __m256i own = _mm256_mullo_epi16(LOAD(sums + x + 1), three);
        __m256i left = _mm256_add_epi16(_mm256_add_epi16(own, left_half), LOAD(sums + x));
        __m256i right = _mm256_add_epi16(_mm256_add_epi16(own, right_half), LOAD(sums + x + 2));
        __m256i both = _mm256_or_si256(_mm256_srli_epi16(left, 4), _mm256_slli_epi16(_mm256_srli_epi16(right, 4), 8));
        _mm256_storeu_si256((__m256i *)(out + 2 * x), both);
    }
}

/* value * factor / 65536, rounded. */
AVX2 static inline __m256i fraction_of(__m256i value, short factor) {
    __m256i doubled = _mm256_mulhi_epi16(_mm256_add_epi16(value, value), WORDS(factor));
    return _mm256_srai_epi16(_mm256_add_epi16(doubled, WORDS(1)), 1);
}

AVX2 static inline __m256i green_part(__m256i pairs) {
    __m256i factors = _mm256_unpacklo_epi16(WORDS(-22554), WORDS(65536 - 46802));
    return _mm256_srai_epi32(ADD(_mm256_madd_epi16(pairs, factors), _mm256_set1_epi32(1 << 15)), 16);
}

/* Bytes of `pairs`, which has 8 reds and 8 greens in each half, and of `blues`, in these orders. */
AVX2 static inline __m256i weave(__m256i pairs, __m128i pair_order, __m256i blues, __m128i blue_order) {
    return _mm256_or_si256(_mm256_shuffle_epi8(pairs, _mm256_broadcastsi128_si256(pair_order)),
                           _mm256_shuffle_epi8(blues, _mm256_broadcastsi128_si256(blue_order)));
}

/* JFIF's factors, less the whole numbers that keep them from fitting 16 bits. */
AVX2 void jpeg_to_rgb(const uint8_t *luma, const uint8_t *blue, const uint8_t *red, size_t count, uint8_t *out) {
    for (size_t x = 0; x < count; x += PIXEL_GROUP) {
        if (x + PIXEL_GROUP > count) x = count - PIXEL_GROUP;
        __m256i y = LOAD_WIDENED(luma + x), cb = _mm256_sub_epi16(LOAD_WIDENED(blue + x), WORDS(128));
        __m256i cr = _mm256_sub_epi16(LOAD_WIDENED(red + x), WORDS(128));
        __m256i r = _mm256_add_epi16(_mm256_add_epi16(y, cr), fraction_of(cr, 91881 - 65536));
        __m256i b = _mm256_add_epi16(_mm256_add_epi16(y, _mm256_add_epi16(cb, cb)), fraction_of(cb, 116130 - 131072));
        __m256i g = _mm256_packs_epi32(green_part(_mm256_unpacklo_epi16(cb, cr)), green_part(_mm256_unpackhi_epi16(cb, cr)));
        __m256i pairs = _mm256_packus_epi16(r, _mm256_add_epi16(_mm256_sub_epi16(y, cr), g));
        __m256i blues = _mm256_packus_epi16(b, b);
        __m256i front = weave(pairs, _mm_setr_epi8(0, 8, -1, 1, 9, -1, 2, 10, -1, 3, 11, -1, 4, 12, -1, 5),
                              blues, _mm_setr_epi8(-1, -1, 0, -1, -1, 1, -1, -1, 2, -1, -1, 3, -1, -1, 4, -1));
        __m256i back = weave(pairs, _mm_setr_epi8(13, -1, 6, 14, -1, 7, 15, -1, 0, 0, 0, 0, 0, 0, 0, 0),
                             blues, _mm_setr_epi8(-1, 5, -1, -1, 6, -1, -1, 7, 0, 0, 0, 0, 0, 0, 0, 0));
        _mm_storeu_si128((__m128i *)(out + 3 * x), _mm256_castsi256_si128(front));
        _mm_storel_epi64((__m128i *)(out + 3 * x + 16), _mm256_castsi256_si128(back));
        _mm_storeu_si128((__m128i *)(out + 3 * x + 24), _mm256_extracti128_si256(front, 1));
        _mm_storel_epi64((__m128i *)(out + 3 * x + 40), _mm256_extracti128_si256(back, 1));
    }
}

#endif
