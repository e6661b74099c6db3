/* SPDX-License-Identifier: BSD-3-Clause */
#include "core/fragment/datagrams.h"

#include <stddef.h>

#define TICK_BITS 10
#define IDLE_TICKS (2 * WEIR_NS_PER_S >> TICK_BITS)
#define OPEN_TICKS (30 * WEIR_NS_PER_S >> TICK_BITS)

/* Where the worth of a slot begins to go by its rank. */
#define BY_RANK (WEIR_DATAGRAM_WAYS + 2U)

static struct weir_datagram_slot *set_of(struct weir_datagrams *table, uint64_t id)
{
	return &table->slots[(id >> 32) % (WEIR_DATAGRAM_SLOTS / WEIR_DATAGRAM_WAYS) *
			     WEIR_DATAGRAM_WAYS];
}

struct weir_datagram_slot *weir_datagrams_find(struct weir_datagrams *table, uint64_t id,
					       uint64_t now_ns)
{
	struct weir_datagram_slot *const set = set_of(table, id);
	const uint32_t tick = now_ns >> TICK_BITS;

	for (struct weir_datagram_slot *slot = set; slot < set + WEIR_DATAGRAM_WAYS; slot++) {
		if (slot->id != id)
			continue;
		if (tick - slot->tick >
		    (slot->rank >= WEIR_DATAGRAM_OPEN ? OPEN_TICKS : IDLE_TICKS)) {
			*slot = (struct weir_datagram_slot){ 0 };
			return NULL;
		}
		slot->tick = tick;
		return slot;
	}
	return NULL;
}

/* How many slots of the set its source would have. */
static unsigned share_of(const struct weir_datagram_slot *set,
			 const struct weir_datagram_slot *slot,
			 const struct weir_datagram_slot *newcomer)
{
	unsigned n = slot->source == newcomer->source;

	for (unsigned way = 0; way < WEIR_DATAGRAM_WAYS; way++)
		n += set[way].source == slot->source;
	return n;
}

/* The least of these goes. */
static uint64_t worth(const struct weir_datagram_slot *set, const struct weir_datagram_slot *slot,
		      const struct weir_datagram_slot *newcomer)
{
	const uint32_t idle = newcomer->tick - slot->tick;

	if (!slot->id)
		return 0;
	if (idle > IDLE_TICKS || slot->rank == WEIR_DATAGRAM_DONE)
		return ~idle;

	const unsigned share = slot->rank <= newcomer->rank ? share_of(set, slot, newcomer) : 1;

	return (uint64_t)(share > 1 ? BY_RANK - share : BY_RANK + slot->rank) << 32 | ~idle;
}

struct weir_datagram_slot *weir_datagrams_add(struct weir_datagrams *table,
					      struct weir_datagram_slot datagram, uint64_t now_ns)
{
	struct weir_datagram_slot *const set = set_of(table, datagram.id), *chosen = set;
	uint64_t least = UINT64_MAX;

	datagram.tick = now_ns >> TICK_BITS;
	for (struct weir_datagram_slot *slot = set; slot < set + WEIR_DATAGRAM_WAYS; slot++) {
		const uint64_t own = worth(set, slot, &datagram);

		if (own < least) {
			least = own;
			chosen = slot;
		}
	}
	if (datagram.rank == WEIR_DATAGRAM_HEADLESS &&
	    least >> 32 > BY_RANK + WEIR_DATAGRAM_HEADLESS)
		return NULL;
	*chosen = datagram;
	return chosen;
}
