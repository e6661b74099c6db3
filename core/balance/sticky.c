/* SPDX-License-Identifier: BSD-3-Clause */
#include "core/balance/sticky.h"

#include "core/base/util.h"

#define SECONDS_MASK 0xffffff

unsigned weir_sticky_output(struct weir_sticky *sticky, uint64_t hash, unsigned owner,
			    uint64_t usable, uint64_t now_ns)
{
	struct weir_sticky_entry *set =
		&sticky->entries[hash % (WEIR_STICKY_CONNECTIONS / WEIR_STICKY_WAYS) *
				 WEIR_STICKY_WAYS];
	const uint32_t tag = (uint32_t)(hash >> 32) | 1;
	const uint32_t now_s = (now_ns / WEIR_NS_PER_S) & SECONDS_MASK;
	struct weir_sticky_entry *chosen = set;
	uint32_t longest_s = 0;

	for (struct weir_sticky_entry *entry = set; entry < set + WEIR_STICKY_WAYS; entry++) {
		const uint32_t idle_s =
			entry->tag ? (now_s - entry->seen_s) & SECONDS_MASK : UINT32_MAX;

		if (entry->tag == tag) {
			if (idle_s <= WEIR_STICKY_IDLE_S && (usable >> entry->output & 1))
				owner = entry->output;
			chosen = entry;
			break;
		}
		if (idle_s > longest_s) {
			longest_s = idle_s;
			chosen = entry;
		}
	}
	*chosen = (struct weir_sticky_entry){ .tag = tag, .seen_s = now_s, .output = owner };
	return owner;
}
