/* SPDX-License-Identifier: BSD-3-Clause OR GPL-2.0 */
/* An object with no program: loading it creates the maps of one list with their BTF. */
#include "bpf/maps.bpf.h"

struct {
	WEIR_LIST_MAP(BPF_MAP_TYPE_HASH);
	__type(key, struct weir_list_key);
	__type(value, struct weir_list_value);
} list_addresses SEC(".maps");

struct {
	WEIR_LIST_MAP(BPF_MAP_TYPE_LPM_TRIE);
	__type(key, struct weir_list_key);
	__type(value, struct weir_list_value);
} list_prefixes SEC(".maps");
