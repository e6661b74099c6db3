/* SPDX-License-Identifier: BSD-3-Clause */
/* Whether code may take its AVX2 path. Each has a portable twin that gives the same results. */
#pragma once

#include "core/base/util.h"

#include <rte_vect.h>
#include <stdbool.h>

/* EAL's --force-max-simd-bitwidth=128 forbids it. */
static inline bool weir_may_use_avx2(void)
{
#ifdef WEIR_AVX2
	return rte_vect_get_max_simd_bitwidth() >= RTE_VECT_SIMD_256 &&
	       __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2");
#else
	return false;
#endif
}
