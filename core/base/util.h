/* SPDX-License-Identifier: BSD-3-Clause OR GPL-2.0 */
/* Constants and macros that every folder needs. Compiles for BPF. */
#pragma once

#define WEIR_NS_PER_US 1000ULL
#define WEIR_NS_PER_MS 1000000ULL
#define WEIR_NS_PER_S 1000000000ULL

/* The time of an event that is not due. */
#define WEIR_NEVER (~0ULL)

/* Fractions are parts per million. */
#define WEIR_PPM 1000000

/* Most packets handled in one call, so that a 64-bit mask can describe a burst. */
#define WEIR_BURST_MAX 64

/* Bytes in the name of a stage, region, variable, worker or tag, with the terminator. */
#define WEIR_NAME_SIZE 64

#define WEIR_LENGTH(array) (sizeof(array) / sizeof((array)[0]))
#define WEIR_MIN(a, b) ((a) < (b) ? (a) : (b))
#define WEIR_MAX(a, b) ((a) > (b) ? (a) : (b))

#define weir_likely(x) __builtin_expect(!!(x), 1)
#define weir_unlikely(x) __builtin_expect(!!(x), 0)
#define WEIR_INLINE static inline __attribute__((always_inline))
#define WEIR_PRINTF(format_arg, first_arg) __attribute__((format(printf, format_arg, first_arg)))

/* BPF has no floating point. */
#ifndef __bpf__
static inline double weir_seconds_of(unsigned long long ns)
{
	return (double)ns / WEIR_NS_PER_S;
}
#endif

/* Marks a function that only a CPU with AVX2 and BMI2 can run. */
#ifdef __x86_64__
#define WEIR_AVX2 __attribute__((target("avx2,bmi,bmi2")))
#endif
