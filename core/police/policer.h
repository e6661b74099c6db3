/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A policer holds each key to a rate, with no queue. A key's state is one time: when it will have
 * paid for all that it has sent. A packet passes if that is less than `burst` away.
 *
 * A key that owes nothing needs no state, and only such a key is ever forgotten. So new keys,
 * however many, cannot wipe out a debt. One that finds no room passes unpoliced.
 *
 * One lcore owns a policer.
 */
#pragma once

#include "core/base/allocator.h"
#include "core/pacer/price.h"

struct weir_policer;

/* It has room for this many keys in debt. NULL when out of memory. */
struct weir_policer *weir_policer_create(const struct weir_allocator *allocator, uint32_t keys);

/* Accepts NULL. */
void weir_policer_destroy(struct weir_policer *policer);

/* Takes effect at once. */
void weir_policer_set_rate(struct weir_policer *policer, struct weir_rate rate, uint64_t burst_ns);

struct weir_police_verdicts {
	uint64_t refused, untracked; /* bits of packets */
};

/*
 * Judges and charges the packets whose bits are set. Each has a keyed hash of its key. Those in
 * `exempt` are only charged.
 */
struct weir_police_verdicts weir_policer_judge(struct weir_policer *policer, uint64_t among,
					       uint64_t exempt, const uint64_t *hashes,
					       const uint32_t *wire_bytes, uint64_t now_ns);
