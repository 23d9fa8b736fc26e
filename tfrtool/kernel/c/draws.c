#include "draws.h"

static void philox_block(uint64_t key, uint64_t stream, uint64_t number, uint32_t words[4]) {
    uint32_t a = (uint32_t)number, b = (uint32_t)(number >> 32);
    uint32_t c = (uint32_t)stream, d = (uint32_t)(stream >> 32);
    uint32_t low_key = (uint32_t)key, high_key = (uint32_t)(key >> 32);
    for (int round = 0; round < 10; round++, low_key += 0x9E3779B9u, high_key += 0xBB67AE85u) {
        uint64_t first = (uint64_t)a * 0xD2511F53u, second = (uint64_t)c * 0xCD9E8D57u;
        a = (uint32_t)(second >> 32) ^ b ^ low_key;
        b = (uint32_t)second;
        c = (uint32_t)(first >> 32) ^ d ^ high_key;
        d = (uint32_t)first;
    }
    words[0] = a, words[1] = b, words[2] = c, words[3] = d;
}

void philox(uint64_t key, uint64_t stream, uint64_t start, size_t count, int64_t *out) {
    uint32_t words[4] = {0};
    for (size_t i = 0; i < count; i++) {
        if (i == 0 || (start + i) % 4 == 0) philox_block(key, stream, (start + i) / 4, words);
        out[i] = words[(start + i) % 4];
    }
}
