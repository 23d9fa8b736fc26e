/* Comparing and hashing feature names a word at a time. Names of up to 16 bytes take no branch on
   their size, which cannot be guessed when each record has its keys in another order. */
#ifndef TFRTOOL_NAMES_H
#define TFRTOOL_NAMES_H

#include "bytes.h"

/* The first and the last eight bytes of a name. A shorter name is all in both, padded with zeros. */
typedef struct {
    uint64_t head, tail;
} NameEnds;

/* A mask of a word's first `count` bytes, or of all eight. */
HOT uint64_t first_bytes(size_t count) {
    static const uint64_t masks[] = {
        0, 0xFF, 0xFFFF, 0xFFFFFF, 0xFFFFFFFF, 0xFFFFFFFFFF, 0xFFFFFFFFFFFF, 0xFFFFFFFFFFFFFF, UINT64_MAX};
    return masks[count < 8 ? count : 8];
}

/* Eight bytes must be readable at `at`, however short the name is. */
HOT NameEnds load_name_ends(const uint8_t *at, size_t size) {
    size_t width = size < 8 ? size : 8;
    uint64_t mask = first_bytes(width);
    return (NameEnds){load_le64(at) & mask, load_le64(at + size - width) & mask};
}

/* The same, with no read outside the name. */
HOT NameEnds name_ends(Span name) {
    size_t size = span_size(name);
    if (size >= 8) return load_name_ends(name.at, size);
    uint64_t word = 0;
    for (size_t i = 0; i < size; i++) word |= (uint64_t)name.at[i] << 8 * i;
    return (NameEnds){word, word};
}

/* Compares what lies between the ends of two names of the same size. */
HOT bool same_middle(const uint8_t *a, const uint8_t *b, size_t size) {
    for (size_t i = 8; i + 8 < size; i += 8)
        if (load_le64(a + i) != load_le64(b + i)) return false;
    return true;
}

HOT bool same_name(Span a, NameEnds a_ends, Span b, NameEnds b_ends) {
    uint64_t difference = (a_ends.head ^ b_ends.head) | (a_ends.tail ^ b_ends.tail);
    return !(difference | (span_size(a) ^ span_size(b))) && same_middle(a.at, b.at, span_size(a));
}

HOT uint64_t mix(uint64_t hash, uint64_t word) { return (hash ^ hash >> 32 ^ word) * 0x9E3779B97F4A7C15u; }

/* Its top bits are the well-mixed ones. */
HOT uint32_t hash_name(Span name, NameEnds ends) {
    size_t size = span_size(name);
    uint64_t hash = mix(0, ends.head) + size;
    for (size_t i = 8; i + 8 < size; i += 8) hash = mix(hash, load_le64(name.at + i));
    return (uint32_t)(mix(hash, ends.tail) >> 32);
}

#endif
