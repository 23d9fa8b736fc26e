/* Which vector instructions the kernel may use. */
#ifndef TFRTOOL_CPU_H
#define TFRTOOL_CPU_H

#include "bytes.h"

/* At most one of AVX2 and NEON is defined. It goes before each function that uses those
   instructions, and such a function may run only if `cpu.vectors` is set. */
#if defined(__x86_64__) && defined(__GNUC__)
#include <immintrin.h>
#define AVX2 __attribute__((target("avx2,bmi,bmi2,lzcnt,popcnt")))
#elif defined(_M_X64) && !defined(_M_ARM64EC) && !defined(__clang__)
#include <intrin.h>
#define AVX2
#elif defined(__aarch64__) && defined(__AARCH64EL__)
#include <arm_neon.h>
#define NEON
#endif

typedef struct {
    bool vectors; /* NEON, or AVX2 with BMI2 and the bit counts that came before it */
} Cpu;

extern Cpu cpu;

/* Call once before anything else. Without `allow_hardware`, only portable code runs. */
void cpu_init(bool allow_hardware);

#endif
