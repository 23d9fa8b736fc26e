/* Byte ranges, growable buffers and little-endian access. */
#ifndef TFRTOOL_BYTES_H
#define TFRTOOL_BYTES_H

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "spares.h"

#if defined(__GNUC__)
#define HOT static inline __attribute__((always_inline))
#define COLD static __attribute__((noinline, cold, unused))
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define PREFETCH(address) __builtin_prefetch(address)
#else
#define HOT static inline
#define COLD static
#define UNLIKELY(condition) (condition)
#define PREFETCH(address) ((void)(address))
#endif

/* Borrowed bytes. Readers consume a span by moving `at` towards `end`. */
typedef struct {
    const uint8_t *at, *end;
} Span;

/* Owned bytes. All zeros is an empty vector. */
typedef struct {
    uint8_t *data;
    size_t size, capacity;
} Vec;

#define VEC_ITEMS(vec, Type) ((Type *)(vec).data)
#define VEC_COUNT(vec, Type) ((vec).size / sizeof(Type))
#define VEC_LAST(vec, Type) (VEC_ITEMS(vec, Type)[VEC_COUNT(vec, Type) - 1])

HOT size_t span_size(Span span) { return (size_t)(span.end - span.at); }

/* Asks the CPU to start loading the span into its cache, or the first `most` bytes of it. */
HOT void prefetch(Span span, size_t most) {
    for (size_t i = 0; i < span_size(span) && i < most; i += 64) PREFETCH(span.at + i);
}

COLD bool vec_grow(Vec *vec, size_t extra) {
    if (extra > SIZE_MAX / 4 - vec->size) return false;
    /* Small vectors grow in strides, because a batch has hundreds of them. */
    size_t capacity = vec->capacity ? (vec->capacity < 16384 ? 8 : 2) * vec->capacity : 32;
    if (capacity < vec->size + extra) capacity = vec->size + extra;
    uint8_t *data = spares_grow(vec->data, vec->size, vec->capacity, &capacity);
    if (!data) return false;
    vec->data = data;
    vec->capacity = capacity;
    return true;
}

/* Makes room for `size` more bytes and returns it, or NULL when memory has run out. */
HOT void *vec_room(Vec *vec, size_t size) {
    if ((size > vec->capacity - vec->size || !vec->data) && !vec_grow(vec, size)) return NULL;
    return vec->data + vec->size;
}

/* The same, and counts those uninitialised bytes as added. */
HOT void *vec_extend(Vec *vec, size_t size) {
    void *room = vec_room(vec, size);
    if (room) vec->size += size;
    return room;
}

HOT bool vec_append(Vec *vec, const void *bytes, size_t size) {
    void *room = vec_extend(vec, size);
    if (room) memcpy(room, bytes, size);
    return room != NULL;
}

HOT bool vec_append_int64(Vec *vec, int64_t value) { return vec_append(vec, &value, sizeof value); }

static inline void vec_free(Vec *vec) {
    spares_give(vec->data, vec->capacity);
    *vec = (Vec){0};
}

/* Compilers do not always merge single bytes into one load, so memcpy is used where it can be. */
#if defined(_WIN32) || (defined(__BYTE_ORDER__) && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__)
HOT uint32_t load_le32(const uint8_t *at) {
    uint32_t value;
    memcpy(&value, at, sizeof value);
    return value;
}

HOT uint64_t load_le64(const uint8_t *at) {
    uint64_t value;
    memcpy(&value, at, sizeof value);
    return value;
}
#else
HOT uint32_t load_le32(const uint8_t *at) {
    return (uint32_t)at[0] | (uint32_t)at[1] << 8 | (uint32_t)at[2] << 16 | (uint32_t)at[3] << 24;
}

HOT uint64_t load_le64(const uint8_t *at) {
    return load_le32(at) | (uint64_t)load_le32(at + 4) << 32;
}
#endif

HOT void store_le(uint8_t *at, uint64_t value, int size) {
    for (int i = 0; i < size; i++) at[i] = (uint8_t)(value >> 8 * i);
}

/* Item `index` of a native int64 array that need not be aligned. */
HOT int64_t int64_at(Span array, size_t index) {
    int64_t value;
    memcpy(&value, array.at + index * sizeof value, sizeof value);
    return value;
}

#endif
