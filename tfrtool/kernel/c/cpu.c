#include "cpu.h"

#include "varints.h"

Cpu cpu;

#if defined(AVX2) && defined(__GNUC__)
static Cpu detect(void) {
    return (Cpu){.vectors = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2")};
}

#elif defined(AVX2)
static Cpu detect(void) {
    enum { EAX, EBX, ECX, EDX };
    int basic[4], extended[4];
    __cpuid(basic, 1);
    /* The system must save the wide registers when it switches threads. */
    if (!(basic[ECX] >> 27 & 1) || (_xgetbv(0) & 6) != 6) return (Cpu){0};
    __cpuidex(extended, 7, 0);
    bool avx2 = extended[EBX] >> 5 & 1, bmi2 = extended[EBX] >> 8 & 1;
    return (Cpu){.vectors = avx2 && bmi2};
}

#elif defined(NEON)
static Cpu detect(void) { return (Cpu){.vectors = true}; }

#else
static Cpu detect(void) { return (Cpu){0}; }
#endif

void cpu_init(bool allow_hardware) {
    cpu = allow_hardware ? detect() : (Cpu){0};
    if (cpu.vectors) varints_init();
}
