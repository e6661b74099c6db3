/* SPDX-License-Identifier: BSD-3-Clause */
#include "core/triage/episodes.h"

#include <math.h>

/* By then there are enough samples to say what the flood is made of. */
#define ANNOUNCE_NS (250 * WEIR_NS_PER_MS)

#define MEMORY_NS (10 * WEIR_NS_PER_S)

static void explain(struct weir_episodes *episodes, const struct weir_reservoir *usual)
{
	weir_explain(&weir_episodes_latest(episodes)->explanation, &episodes->refused, usual,
		     &episodes->spared);
}

static void tell(struct weir_episodes *episodes)
{
	episodes->announced = true;
	if (episodes->on_flood)
		episodes->on_flood(episodes->ctx, weir_episodes_latest(episodes));
}

void weir_episodes_begin(struct weir_episodes *episodes, uint64_t now_ns, double offered,
			 double room)
{
	episodes->n++;
	episodes->announced = false;
	*weir_episodes_latest(episodes) =
		(struct weir_flood){ true, now_ns, now_ns, offered, room };
	weir_reservoir_clear(&episodes->refused);
	weir_reservoir_clear(&episodes->spared);
}

void weir_episodes_extend(struct weir_episodes *episodes, uint64_t now_ns, double offered,
			  double room, const struct weir_reservoir *usual)
{
	struct weir_flood *const flood = weir_episodes_latest(episodes);
	const double fading = exp(-(double)(now_ns - flood->end_ns) / MEMORY_NS);

	flood->end_ns = now_ns;
	flood->offered += offered;
	flood->room += room;
	episodes->refused.pkts *= fading;
	episodes->spared.pkts *= fading;
	if (!episodes->announced && now_ns - flood->start_ns >= ANNOUNCE_NS) {
		explain(episodes, usual);
		tell(episodes);
	}
}

void weir_episodes_note(struct weir_episodes *episodes, const struct weir_sample *sample,
			double pkts, float chance, struct weir_rng *rng)
{
	if (chance >= 1)
		weir_reservoir_add(&episodes->spared, sample, pkts, rng);
	else if (weir_rng_unit(rng) >= chance)
		weir_reservoir_add(&episodes->refused, sample, pkts, rng);
}

void weir_episodes_end(struct weir_episodes *episodes, const struct weir_reservoir *usual)
{
	explain(episodes, usual);
	if (!episodes->announced)
		tell(episodes);
	weir_episodes_latest(episodes)->active = false;
	tell(episodes);
}

unsigned weir_episodes_list(struct weir_episodes *episodes, const struct weir_reservoir *usual,
			    struct weir_flood floods[WEIR_FLOODS_KEPT])
{
	const unsigned n = WEIR_MIN(episodes->n, WEIR_FLOODS_KEPT);

	if (n && weir_episodes_latest(episodes)->active)
		explain(episodes, usual);
	for (unsigned i = 0; i < n; i++)
		floods[i] = episodes->floods[(episodes->n - 1 - i) % WEIR_FLOODS_KEPT];
	return n;
}
