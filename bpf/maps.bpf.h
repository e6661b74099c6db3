/* SPDX-License-Identifier: BSD-3-Clause OR GPL-2.0 */
/* How a BPF object declares one of the pinned maps, so that all declarations agree. */
#pragma once

#include "bpf/layout.h"

#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

#define WEIR_ARRAY(value_type, entries)                                                            \
	struct {                                                                                   \
		__uint(type, BPF_MAP_TYPE_ARRAY);                                                  \
		__uint(map_flags, BPF_F_MMAPABLE);                                                 \
		__uint(max_entries, entries);                                                      \
		__type(key, __u32);                                                                \
		__type(value, value_type);                                                         \
	}

/* What both maps of a list have in common, wherever they are declared. */
#define WEIR_LIST_MAP(map_type)                                                                    \
	__uint(type, map_type);                                                                    \
	__uint(map_flags, BPF_F_NO_PREALLOC);                                                      \
	__uint(max_entries, 1)
