/* SPDX-License-Identifier: BSD-3-Clause */
#include "core/pacer/share.h"

/* Fine enough for one short frame among millions of members. */
#define TICKS_PER_BYTE 1048576.0
#define LEAST_WEIGHT (1.0 / 1024)

/* No figure here guards other memory, and one that is a moment old does no harm. */
#define LOAD(figure) atomic_load_explicit(&(figure), memory_order_relaxed)
#define STORE(figure, value) atomic_store_explicit(&(figure), value, memory_order_relaxed)

static void keep_up_with(struct weir_share *share, uint64_t clock)
{
	if (weir_share_is_after(clock, share->clock))
		share->clock = clock;
}

void weir_share_look(struct weir_share *share, bool has_packets, uint64_t now_ns)
{
	const uint64_t pace = LOAD(share->table->pace);

	/* A new or long-stalled channel has a clock that means nothing. */
	if (now_ns - share->past_ns >= 2 * WEIR_SHARE_MEMORY_NS)
		share->clock = share->past_pace = pace;
	if (now_ns - share->past_ns >= WEIR_SHARE_MEMORY_NS) {
		keep_up_with(share, share->past_pace);
		share->past_pace = pace;
		share->past_ns = now_ns;
	}
	if (!has_packets)
		keep_up_with(share, pace);

	share->contended = false;
	share->others_members = 0;
	for (unsigned i = 0; i < share->n_seats; i++) {
		const struct weir_share_seat *seat = &share->table->seats[i];

		if (i == share->seat)
			continue;
		share->others_members += LOAD(seat->members);
		/* If this channel was held up since its last look, so may the others have been. */
		if (LOAD(seat->waiting_until_ns) <= share->looked_ns)
			continue;

		const uint64_t clock = LOAD(seat->clock);

		if (!share->contended || weir_share_is_after(share->slowest, clock))
			share->slowest = clock;
		share->contended = true;
	}
	share->looked_ns = now_ns;
}

void weir_share_charge(struct weir_share *share, uint32_t bytes, uint32_t members, double newcomers)
{
	const double all_members = WEIR_MAX(members + share->others_members, 1);
	const double weight = members + newcomers * all_members / share->n_seats;

	if (weir_share_is_after(share->clock, LOAD(share->table->pace)))
		STORE(share->table->pace, share->clock);
	share->clock += (uint64_t)(bytes * TICKS_PER_BYTE / WEIR_MAX(weight, LEAST_WEIGHT));
}

void weir_share_report(struct weir_share *share, uint32_t members, bool waiting, uint64_t now_ns)
{
	struct weir_share_seat *seat = &share->table->seats[share->seat];
	const uint64_t until_ns = LOAD(seat->waiting_until_ns);

	/* A store takes the cache line from every other lcore, so none is made without news. */
	if (members != LOAD(seat->members))
		STORE(seat->members, members);
	if (waiting && share->clock != LOAD(seat->clock))
		STORE(seat->clock, share->clock);
	if (waiting ? until_ns < now_ns + WEIR_SHARE_SILENCE_NS * 7 / 8 : until_ns != 0)
		STORE(seat->waiting_until_ns, waiting ? now_ns + WEIR_SHARE_SILENCE_NS : 0);
}
