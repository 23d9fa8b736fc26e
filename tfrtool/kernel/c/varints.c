/* Real data makes the size of the next varint unguessable, and a wrong guess costs the CPU more
   than decoding does. So a run is read in windows of 64 bytes. One step finds where all the varints
   of a window begin, and the next decodes them with no branch on their sizes. */
#include "varints.h"

#include "cpu.h"

enum {
    WINDOW = 64,
    READ_AHEAD = 16, /* how many bytes past its window a decoder may load */
    FEW_BYTES = 16   /* a shorter run is not worth a window */
};

/* Returns a mask whose bit i is set if byte i of the window ends a varint. */
typedef uint64_t FindEnds(const uint8_t *window);

/* Decodes a varint of at most four bytes, such as a token id, for each bit of `starts`. */
typedef void DecodeSmall(const uint8_t *window, uint64_t starts, uint64_t *out);

/* Portable code */

HOT int lowest_bit(uint64_t bits) {
#if defined(__GNUC__)
    return __builtin_ctzll(bits);
#elif defined(AVX2)
    unsigned long index;
    _BitScanForward64(&index, bits);
    return (int)index;
#else
    int index = 0;
    while (!(bits >> index & 1)) index++;
    return index;
#endif
}

HOT int highest_bit(uint64_t bits) {
#if defined(__GNUC__)
    return 63 - __builtin_clzll(bits);
#else
    int index = 63;
    while (!(bits >> index)) index--;
    return index;
#endif
}

HOT size_t count_bits(uint64_t bits) {
    bits -= bits >> 1 & 0x5555555555555555u;
    bits = (bits & 0x3333333333333333u) + (bits >> 2 & 0x3333333333333333u);
    return (size_t)(((bits + (bits >> 4)) & 0x0F0F0F0F0F0F0F0Fu) * 0x0101010101010101u >> 56);
}

static inline uint64_t find_ends_portable(const uint8_t *window) {
    uint64_t ends = 0;
    /* The multiplication gathers the top bits of eight bytes in the top byte. */
    for (int i = 0; i < WINDOW; i += 8)
        ends |= (~load_le64(window + i) & TOP_BITS) * 0x0002040810204081u >> 56 << i;
    return ends;
}

/* Clears the top bits, and all the bytes after the word's first varint. The lowest bit of `ends` is
   in that varint's last byte, so subtracting 1 leaves a mask of what lies below it. */
HOT uint64_t first_varint(uint64_t word) {
    uint64_t ends = ~word & TOP_BITS;
    return word & ~TOP_BITS & (ends - 1);
}

/* Rounds of eight give the CPU fewer branches to guess, and let the compiler use vectors. The last
   round fills up with the window's last byte, and stores spare values. */
static inline void decode_small_portable(const uint8_t *window, uint64_t starts, uint64_t *out) {
    for (; starts; out += 8) {
        uint32_t words[8];
        for (int i = 0; i < 8; i++, starts &= starts - 1)
            words[i] = load_le32(window + lowest_bit(starts | (uint64_t)1 << 63));
        for (int i = 0; i < 8; i++) {
            uint32_t ends = ~words[i] & 0x80808080u;
            uint32_t word = words[i] & 0x7F7F7F7Fu & (ends - 1); /* as in first_varint */
            word -= (word & 0x7F007F00u) >> 1;
            out[i] = (word & 0xFFFF) | word >> 16 << 14;
        }
    }
}

/* Decodes varints of up to eight bytes. */
HOT void decode_medium(const uint8_t *window, uint64_t starts, uint64_t *out) {
    for (; starts; starts &= starts - 1)
        *out++ = join_septets(first_varint(load_le64(window + lowest_bit(starts))));
}

/* Decodes varints of up to ten bytes, which negative numbers take. Bits past the 64th are lost. */
HOT void decode_large(const uint8_t *window, uint64_t starts, uint64_t *out) {
    for (; starts; starts &= starts - 1) {
        const uint8_t *at = window + lowest_bit(starts);
        uint64_t word = load_le64(at), ninth = at[8], tenth = at[9];
        uint64_t top = (ninth & 0x7F) << 56 | (ninth >> 7 & tenth) << 63;
        uint64_t has_top = (word & TOP_BITS) == TOP_BITS;
        *out++ = join_septets(first_varint(word)) | (top & (0 - has_top));
    }
}

/* `find_ends` and `decode_small` are constants, so each CPU gets a copy with its own inlined. */
HOT Status append_windows(Vec *ints, Span run, FindEnds *find_ends, DecodeSmall *decode_small) {
    while (run.at < run.end) {
        size_t left = span_size(run);
        const uint8_t *window = run.at;
        uint8_t padded[WINDOW + READ_AHEAD];
        if (left < sizeof padded) {
            /* The end of the run is read from a copy, so that no load goes past the payload. */
            memset(padded, 0, sizeof padded);
            window = memcpy(padded, run.at, left);
        }
        uint64_t ends = find_ends(window);
        if (left < WINDOW) ends &= ((uint64_t)1 << left) - 1;
        REQUIRE(ends, MALFORMED);

        /* A varint that the window cuts is left for the next window. */
        int last = highest_bit(ends);
        uint64_t taken = UINT64_MAX >> (63 - last), starts = (ends << 1 | 1) & taken;
        /* Bit i of over_n is set if the n bytes from byte i on all say that more follows. */
        uint64_t over_1 = ~ends & taken, over_2 = over_1 & over_1 >> 1;
        uint64_t over_4 = over_2 & over_2 >> 2, over_8 = over_4 & over_4 >> 4;
        uint64_t over_10 = over_8 & over_2 >> 8;
        REQUIRE(!over_10, MALFORMED);

        uint64_t *out = vec_room(ints, (count_bits(ends) + SPARE_VALUES) * sizeof *out);
        REQUIRE(out, NO_MEMORY);
        ints->size += count_bits(ends) * sizeof *out;
        if (!over_4) decode_small(window, starts, out);
        else if (!over_8) decode_medium(window, starts, out);
        else decode_large(window, starts, out);
        run.at += last + 1;
    }
    return OK;
}

/* Vector code. It takes the window in groups of eight bytes, in each of which up to eight varints
   begin. A shuffle moves the four bytes from each beginning into a 32-bit lane, and the lanes are
   decoded as in decode_small_portable. All eight are stored, and the next group overwrites those
   in which no varint began. */

/* For each value of a group's eight bits of `starts`: which byte goes where, and into how many lanes. */
static _Alignas(32) uint8_t shuffles[256][32];
static uint8_t lanes_used[256];

void varints_init(void) {
    for (unsigned group = 0; group < 256; group++) {
        uint8_t *next = shuffles[group];
        for (unsigned starts = group; starts; starts &= starts - 1)
            for (int k = 0; k < 4; k++) *next++ = (uint8_t)(lowest_bit(starts) + k);
        lanes_used[group] = (uint8_t)count_bits(group);
    }
}

#if defined(AVX2)
AVX2 static inline uint64_t find_ends_vectors(const uint8_t *window) {
    uint32_t low = (uint32_t)_mm256_movemask_epi8(_mm256_loadu_si256((const __m256i *)window));
    uint32_t high = (uint32_t)_mm256_movemask_epi8(_mm256_loadu_si256((const __m256i *)window + 1));
    return ~((uint64_t)high << 32 | low);
}

AVX2 static inline void decode_small_vectors(const uint8_t *window, uint64_t starts, uint64_t *out) {
    const __m256i septets = _mm256_set1_epi8(0x7F), one = _mm256_set1_epi32(1);
    const __m256i byte_weights = _mm256_set1_epi32((int)0x80018001u); /* 1 and 2^7 */
    const __m256i pair_weights = _mm256_set1_epi32(0x40000001);       /* 1 and 2^14 */
    for (int i = 0; i < WINDOW; i += 8) {
        size_t group = starts >> i & 0xFF;
        __m256i bytes = _mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i *)(window + i)));
        __m256i words = _mm256_shuffle_epi8(bytes, _mm256_load_si256((const __m256i *)shuffles[group]));
        __m256i ends = _mm256_andnot_si256(words, _mm256_set1_epi8(-0x80));
        words = _mm256_and_si256(_mm256_and_si256(words, septets), _mm256_sub_epi32(ends, one));
        __m256i values = _mm256_madd_epi16(_mm256_maddubs_epi16(byte_weights, words), pair_weights);
        __m128i low = _mm256_castsi256_si128(values), high = _mm256_extracti128_si256(values, 1);
        _mm256_storeu_si256((__m256i *)out, _mm256_cvtepu32_epi64(low));
        _mm256_storeu_si256((__m256i *)(out + 4), _mm256_cvtepu32_epi64(high));
        out += lanes_used[group];
    }
}

AVX2 static Status append_vectors(Vec *ints, Span run) {
    return append_windows(ints, run, find_ends_vectors, decode_small_vectors);
}

#elif defined(NEON)
/* Each byte that ends a varint becomes its bit of the mask, and adding neighbours packs the bits. */
static inline uint64_t find_ends_vectors(const uint8_t *window) {
    const uint8x16_t bits = vreinterpretq_u8_u64(vdupq_n_u64(0x8040201008040201u));
    uint8x16_t parts[4];
    for (int i = 0; i < 4; i++)
        parts[i] = vandq_u8(vcltq_u8(vld1q_u8(window + 16 * i), vdupq_n_u8(0x80)), bits);
    uint8x16_t sums = vpaddq_u8(vpaddq_u8(parts[0], parts[1]), vpaddq_u8(parts[2], parts[3]));
    return vgetq_lane_u64(vreinterpretq_u64_u8(vpaddq_u8(sums, sums)), 0);
}

HOT void decode_four_lanes(uint8x16_t bytes, const uint8_t *shuffle, uint64_t *out) {
    const uint32x4_t top_bits = vdupq_n_u32(0x80808080u);
    uint32x4_t words = vreinterpretq_u32_u8(vqtbl1q_u8(bytes, vld1q_u8(shuffle)));
    uint32x4_t ends = vbicq_u32(top_bits, words);
    words = vandq_u32(vbicq_u32(words, top_bits), vsubq_u32(ends, vdupq_n_u32(1)));
    /* Shift and insert: a lane's high half goes right above the bits of its low half. */
    uint16x8_t halves = vreinterpretq_u16_u32(words);
    uint32x4_t pairs = vreinterpretq_u32_u16(vsliq_n_u16(halves, vshrq_n_u16(halves, 8), 7));
    uint32x4_t values = vsliq_n_u32(pairs, vshrq_n_u32(pairs, 16), 14);
    vst1q_u64(out, vmovl_u32(vget_low_u32(values)));
    vst1q_u64(out + 2, vmovl_high_u32(values));
}

static inline void decode_small_vectors(const uint8_t *window, uint64_t starts, uint64_t *out) {
    for (int i = 0; i < WINDOW; i += 8) {
        size_t group = starts >> i & 0xFF;
        uint8x16_t bytes = vld1q_u8(window + i);
        decode_four_lanes(bytes, shuffles[group], out);
        decode_four_lanes(bytes, shuffles[group] + 16, out + 4);
        out += lanes_used[group];
    }
}

static Status append_vectors(Vec *ints, Span run) {
    return append_windows(ints, run, find_ends_vectors, decode_small_vectors);
}
#endif

static Status append_one_by_one(Vec *ints, Span run) {
    for (uint64_t value; run.at < run.end;) {
        REQUIRE(read_varint(&run, MAX_VARINT_SIZE, &value), MALFORMED);
        REQUIRE(vec_append(ints, &value, sizeof value), NO_MEMORY);
    }
    return OK;
}

Status append_varints(Vec *ints, Span run) {
    if (span_size(run) < FEW_BYTES) return append_one_by_one(ints, run);
#if defined(AVX2) || defined(NEON)
    if (cpu.vectors) return append_vectors(ints, run);
#endif
    return append_windows(ints, run, find_ends_portable, decode_small_portable);
}
