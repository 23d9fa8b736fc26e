#include "crc32c.h"

#if defined(__x86_64__) && defined(__GNUC__)
#include <nmmintrin.h>
#define HARDWARE "sse4.2"
#define HARDWARE_TARGET __attribute__((target("sse4.2")))
#define STEP_WORD _mm_crc32_u64
#define STEP_BYTE _mm_crc32_u8
static bool has_hardware(void) { return __builtin_cpu_supports("sse4.2"); }

#elif defined(_M_X64) && !defined(_M_ARM64EC)
#include <intrin.h>
#define HARDWARE "sse4.2"
#define HARDWARE_TARGET
#define STEP_WORD _mm_crc32_u64
#define STEP_BYTE _mm_crc32_u8
static bool has_hardware(void) {
    int registers[4];
    __cpuid(registers, 1);
    return registers[2] >> 20 & 1;
}

#elif defined(__aarch64__) && (defined(__linux__) || defined(__APPLE__))
#define HARDWARE "armv8-crc"
#ifdef __clang__
#define HARDWARE_TARGET __attribute__((target("crc")))
#define STEP_WORD __builtin_arm_crc32cd
#define STEP_BYTE __builtin_arm_crc32cb
#else
#define HARDWARE_TARGET __attribute__((target("+crc")))
#define STEP_WORD __builtin_aarch64_crc32cx
#define STEP_BYTE __builtin_aarch64_crc32cb
#endif
#ifdef __APPLE__
static bool has_hardware(void) { return true; }
#else
#include <asm/hwcap.h>
#include <sys/auxv.h>
static bool has_hardware(void) { return getauxval(AT_HWCAP) & HWCAP_CRC32; }
#endif
#endif

#define POLYNOMIAL 0x82F63B78u /* bit-reversed */
#define MASK_DELTA 0xA282EAD8u

/* table[k][b] is the effect of byte b followed by k zero bytes. */
static uint32_t table[8][256];

static uint32_t update_portable(uint32_t crc, const uint8_t *data, size_t size) {
    for (; size >= 8; data += 8, size -= 8) {
        uint64_t word = load_le64(data) ^ crc;
        crc = 0;
        for (int k = 0; k < 8; k++) crc ^= table[7 - k][word >> 8 * k & 0xFF];
    }
    while (size--) crc = table[0][(crc ^ *data++) & 0xFF] ^ crc >> 8;
    return crc;
}

static uint32_t (*update)(uint32_t, const uint8_t *, size_t) = update_portable;

#ifdef HARDWARE
/* The instruction takes three cycles but can start every cycle, so three lanes run side by side.
   Joining their checksums takes time too, so the longest lanes that fit go first. */
enum { LONG_LANE = 2048, MIDDLE_LANE = 256, SHORT_LANE = 64 };

/* [k][b] is what byte k of a checksum becomes after one lane of zero bytes. */
typedef uint32_t LaneShift[4][256];
static LaneShift long_shift, middle_shift, short_shift;

HOT uint32_t shift_by_lane(uint64_t crc, LaneShift shift) {
    return shift[0][crc & 0xFF] ^ shift[1][crc >> 8 & 0xFF] ^ shift[2][crc >> 16 & 0xFF] ^
           shift[3][crc >> 24 & 0xFF];
}

/* Takes three lanes off the front of `rest` for as long as it has them. */
HARDWARE_TARGET HOT uint64_t update_lanes(uint64_t crc, Span *rest, size_t lane, LaneShift shift) {
    for (; span_size(*rest) >= 3 * lane; rest->at += 3 * lane) {
        uint64_t second = 0, third = 0;
        for (size_t i = 0; i < lane; i += 8) {
            crc = STEP_WORD(crc, load_le64(rest->at + i));
            second = STEP_WORD(second, load_le64(rest->at + lane + i));
            third = STEP_WORD(third, load_le64(rest->at + 2 * lane + i));
        }
        crc = shift_by_lane(shift_by_lane(crc, shift) ^ second, shift) ^ third;
    }
    return crc;
}

HARDWARE_TARGET static uint32_t update_hardware(uint32_t start, const uint8_t *data, size_t size) {
    Span rest = {data, data + size};
    uint64_t crc = start;
    if (size >= 3 * SHORT_LANE) {
        crc = update_lanes(crc, &rest, LONG_LANE, long_shift);
        crc = update_lanes(crc, &rest, MIDDLE_LANE, middle_shift);
        crc = update_lanes(crc, &rest, SHORT_LANE, short_shift);
    }
    for (; span_size(rest) >= 8; rest.at += 8) crc = STEP_WORD(crc, load_le64(rest.at));
    while (rest.at < rest.end) crc = STEP_BYTE((uint32_t)crc, *rest.at++);
    return (uint32_t)crc;
}

HARDWARE_TARGET static void fill_shift(LaneShift shift, size_t lane) {
    for (int k = 0; k < 4; k++)
        for (uint32_t byte = 0; byte < 256; byte++) {
            uint64_t crc = byte << 8 * k;
            for (size_t i = 0; i < lane; i += 8) crc = STEP_WORD(crc, 0);
            shift[k][byte] = (uint32_t)crc;
        }
}
#endif

const char *crc32c_init(bool allow_hardware) {
    for (uint32_t byte = 0; byte < 256; byte++) {
        uint32_t crc = byte;
        for (int k = 0; k < 8; k++) {
            for (int bit = 0; bit < 8; bit++) crc = crc >> 1 ^ (crc & 1 ? POLYNOMIAL : 0);
            table[k][byte] = crc;
        }
    }
#ifdef HARDWARE
    if (allow_hardware && has_hardware()) {
        fill_shift(long_shift, LONG_LANE);
        fill_shift(middle_shift, MIDDLE_LANE);
        fill_shift(short_shift, SHORT_LANE);
        update = update_hardware;
        return HARDWARE;
    }
#endif
    (void)allow_hardware;
    return "portable";
}

uint32_t masked_crc32c(const uint8_t *data, size_t size) {
    uint32_t crc = ~update(0xFFFFFFFFu, data, size);
    return (crc >> 15 | crc << 17) + MASK_DELTA;
}
