/* Every path rounds twice, as NumPy and TensorFlow do: setup.py keeps the compiler from fusing the
   multiplication with the addition. */
#include "scale.h"

#include "cpu.h"

/* An output of this many values, 4 MiB, would not stay in the cache. */
#define STREAM_FROM (1 << 20)

/* `scale_vectors` does as many whole vectors as fit in `size` values, and returns how many values
   that was. With `stream`, it may write past the cache, which spares reading the old contents. */
#if defined(AVX2)
AVX2 static size_t scale_vectors(const uint8_t *values, size_t size, const float *scales,
                                 const float *offsets, float *out, bool stream) {
    size_t i = 0;
    for (; i + 8 <= size; i += 8) {
        __m256i whole = _mm256_cvtepu8_epi32(_mm_loadl_epi64((const __m128i *)(values + i)));
        __m256 scaled = _mm256_mul_ps(_mm256_cvtepi32_ps(whole), _mm256_loadu_ps(scales + i));
        __m256 result = _mm256_add_ps(scaled, _mm256_loadu_ps(offsets + i));
        if (stream) {
            /* Such stores must be aligned, and malloc aligns to only half a vector. */
            _mm_stream_ps(out + i, _mm256_castps256_ps128(result));
            _mm_stream_ps(out + i + 4, _mm256_extractf128_ps(result, 1));
        } else {
            _mm256_storeu_ps(out + i, result);
        }
    }
    return i;
}

#elif defined(NEON)
static size_t scale_vectors(const uint8_t *values, size_t size, const float *scales,
                            const float *offsets, float *out, bool stream) {
    (void)stream; /* ARM cores notice a stream of stores by themselves */
    size_t i = 0;
    for (; i + 8 <= size; i += 8) {
        uint16x8_t whole = vmovl_u8(vld1_u8(values + i));
        float32x4_t low = vcvtq_f32_u32(vmovl_u16(vget_low_u16(whole)));
        float32x4_t high = vcvtq_f32_u32(vmovl_high_u16(whole));
        low = vmulq_f32(low, vld1q_f32(scales + i));
        high = vmulq_f32(high, vld1q_f32(scales + i + 4));
        vst1q_f32(out + i, vaddq_f32(low, vld1q_f32(offsets + i)));
        vst1q_f32(out + i + 4, vaddq_f32(high, vld1q_f32(offsets + i + 4)));
    }
    return i;
}

#else
#define scale_vectors(...) ((void)stream, 0)
#endif

static void scale_period(const uint8_t *restrict values, size_t size, const float *restrict scales,
                         const float *restrict offsets, float *restrict out, bool stream) {
    size_t i = cpu.vectors ? scale_vectors(values, size, scales, offsets, out, stream) : 0;
    for (; i < size; i++) {
        float scaled = values[i] * scales[i];
        out[i] = scaled + offsets[i];
    }
}

void scale_part(const uint8_t *values, size_t count, const float *scales, const float *offsets,
                size_t period, float *out, size_t whole_count) {
    bool stream = whole_count >= STREAM_FROM && period % 8 == 0 && (uintptr_t)out % 16 == 0;
    for (size_t start = 0; start < count; start += period) {
        size_t size = count - start < period ? count - start : period;
        scale_period(values + start, size, scales, offsets, out + start, stream);
    }
#if defined(AVX2)
    if (stream && cpu.vectors) _mm_sfence(); /* so that other threads see the streamed stores */
#endif
}

void scale(const uint8_t *values, size_t count, const float *scales, const float *offsets,
           size_t period, float *out) {
    scale_part(values, count, scales, offsets, period, out, count);
}
