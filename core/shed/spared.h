/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Counts the bytes of each key, so that a shed can spare the first ones. The table is a cache: a
 * key starts afresh when it has been idle for two minutes, or has been displaced. Of those that are
 * equally idle, the one that has sent least is displaced, so a flood of new keys spares no long
 * one.
 *
 * Any number of lcores may share it, with no lock. A key's entry is seldom written once it is
 * spent.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define WEIR_SPARED_KEYS (1U << 20)
#define WEIR_SPARED_WAYS 8
#define WEIR_SPARED_BYTES_MAX 1000000000

/* Starts zeroed. A set fills one cache line. */
struct weir_spared {
	_Atomic uint64_t entries[WEIR_SPARED_KEYS];
};

static inline _Atomic uint64_t *weir_spared_set(struct weir_spared *spared, uint64_t hash)
{
	return &spared->entries[hash % (WEIR_SPARED_KEYS / WEIR_SPARED_WAYS) * WEIR_SPARED_WAYS];
}

struct weir_spared_packet {
	uint64_t hash; /* keyed */
	uint32_t bytes;
	bool begins; /* a connection; after some seconds of silence, the key then starts afresh */
};

/* Counts a packet. True if its key had sent less than limit_bytes before it. */
bool weir_spared_count(struct weir_spared *spared, struct weir_spared_packet packet,
		       uint32_t limit_bytes, uint64_t now_ns);
