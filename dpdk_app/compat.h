/* SPDX-License-Identifier: BSD-3-Clause */
/* Every check of DPDK's version belongs here. docs/reference/systems.md lists those tested. */
#pragma once

#include <rte_telemetry.h>
#include <rte_version.h>

#if RTE_VERSION < RTE_VERSION_NUM(22, 11, 0, 0)
#error "weir needs DPDK 22.11 or later"
#endif

#if RTE_VERSION < RTE_VERSION_NUM(23, 3, 0, 0)
#define weir_tel_add_uint rte_tel_data_add_dict_u64
#else
#define weir_tel_add_uint rte_tel_data_add_dict_uint
#endif
