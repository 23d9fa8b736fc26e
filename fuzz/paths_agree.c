/* Checks that the CPU's own code and the portable code agree on seeded input. It needs no Python,
   so that it can run under an emulator: see arm.sh. */
#include <stdio.h>

#include "cpu.h"
#include "crc32c.h"
#include "resample.h"
#include "scale.h"
#include "varints.h"

enum { ROUNDS = 20000, MAX_SIZE = 8000, MAX_PERIOD = 50, MAX_SIDE = 48, MAX_CHANNELS = 5 };

static uint64_t state;

static uint32_t noise(uint32_t below) {
    state = state * 6364136223846793005u + 1442695040888963407u;
    return (uint32_t)(state >> 33) % below;
}

/* Varints of up to `longest` bytes, of which the last may be cut. */
static void fill(uint8_t *bytes, size_t size, uint32_t longest) {
    for (size_t i = 0, left = 0; i < size; i++) {
        if (!left) left = 1 + noise(longest);
        bytes[i] = (uint8_t)(noise(128) | (--left ? 0x80 : 0));
    }
}

static uint64_t absorb(uint64_t digest, const void *data, size_t size) {
    for (size_t i = 0; i < size; i++) digest = (digest ^ ((const uint8_t *)data)[i]) * 0x100000001B3u;
    return digest;
}

static Axis any_axis(int32_t size) {
    int32_t low = (int32_t)noise((uint32_t)size), high = low + 1 + (int32_t)noise((uint32_t)(size - low));
    Axis axis = {.start = low, .stop = high, .low = low, .high = high};
    axis.scaled = 1 + (int32_t)noise(MAX_SIDE);
    axis.first = (int32_t)noise(8) - 4;
    axis.length = 1 + (int32_t)noise(MAX_SIDE);
    return axis;
}

static uint64_t absorb_resampled(uint64_t digest, const float *scales, const float *offsets) {
    static uint8_t pixels[MAX_SIDE * MAX_SIDE * MAX_CHANNELS];
    static float out[sizeof pixels];
    uint32_t flags = noise(16);
    Resampling job = {.pixels = pixels, .cubic = flags & 1, .flip = flags & 2, .channels_first = flags & 4};
    if (flags & 8) job.scales = scales, job.offsets = offsets;
    job.channels = 1 + (int32_t)noise(MAX_CHANNELS);
    job.down = any_axis(job.height = 1 + (int32_t)noise(MAX_SIDE));
    job.across = any_axis(job.width = 1 + (int32_t)noise(MAX_SIDE));
    for (int32_t i = 0; i < job.height * job.width * job.channels; i++) pixels[i] = (uint8_t)noise(256);
    if (!resample(&job, out)) abort();
    return absorb(digest, out, (size_t)(job.down.length * job.across.length * job.channels) * (job.scales ? 4 : 1));
}

static uint64_t digest_of_results(bool allow_hardware) {
    static uint8_t bytes[MAX_SIZE];
    static float scales[MAX_PERIOD], offsets[MAX_PERIOD], floats[MAX_SIZE];
    cpu_init(allow_hardware);
    const char *crc_name = crc32c_init(allow_hardware);
    uint64_t digest = state = 1;
    for (int round = 0; round < ROUNDS; round++) {
        size_t size = noise(round % 20 ? 300 : MAX_SIZE), period = 1 + noise(MAX_PERIOD);
        fill(bytes, size, 1 + noise(11));
        uint32_t crc = masked_crc32c(bytes, size);
        digest = absorb(digest, &crc, sizeof crc);

        Vec ints = {0};
        uint8_t status = (uint8_t)append_varints(&ints, (Span){bytes, bytes + size});
        digest = absorb(absorb(digest, &status, 1), ints.data, status == OK ? ints.size : 0);
        vec_free(&ints);

        for (size_t i = 0; i < period; i++) {
            scales[i] = (float)noise(1000) / 997;
            offsets[i] = (float)noise(1000) / -7;
        }
        scale(bytes, size, scales, offsets, period, floats);
        digest = absorb(digest, floats, size * sizeof *floats);
        if (period >= MAX_CHANNELS && round % 4 == 0) digest = absorb_resampled(digest, scales, offsets);
    }
    printf("vectors %d, crc %s: %016llx\n", cpu.vectors, crc_name, (unsigned long long)digest);
    return digest;
}

int main(void) {
    uint64_t portable = digest_of_results(false); /* first, since the CRC does not switch back */
    return digest_of_results(true) != portable;
}
