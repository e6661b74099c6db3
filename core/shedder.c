/* SPDX-License-Identifier: BSD-3-Clause */
#include "core/shedder.h"

void weir_shedder_init(struct weir_shedder *shedder, const struct weir_key_spec *by, uint64_t salt,
		       enum weir_link link, uint64_t seed)
{
	shedder->by_key = by;
	shedder->hash_start = weir_shed_hash_start(salt);
	shedder->rng = (struct weir_rng){ weir_shed_hash_start(seed) };
	weir_keyer_init(&shedder->keyer, by ? by : &(struct weir_key_spec){ 0 }, link, seed);
}

/*
 * Compares n random numbers with the cutoff at once, a bit at a time from the
 * top. Each round settles half of those that are left, so a burst needs about
 * seven draws instead of one for each packet.
 */
uint64_t weir_shedder_draw(struct weir_shedder *shedder, unsigned n, uint64_t cutoff)
{
	uint64_t level = weir_burst_mask(n), below = 0;

	if (cutoff >> 32)
		return level;
	for (uint32_t bits = cutoff; bits && level; bits <<= 1) {
		const uint64_t differs = weir_rng_u64(&shedder->rng) & level;

		below |= bits >> 31 ? differs : 0;
		level ^= differs;
	}
	return below;
}

bool weir_shedder_packet_general(const struct weir_shedder *shedder, const uint8_t *data,
				 uint32_t len, uint64_t cutoff, bool drawn)
{
	struct weir_packet packet;

	weir_packet_parse(&packet, shedder->keyer.link, data, len);
	if (!packet.fragment)
		return drawn;
	return weir_shed_hash_fragment(shedder->hash_start, &packet, data) < cutoff;
}

static uint64_t burst_by_packet(struct weir_shedder *shedder, const struct weir_frame *frames,
				unsigned n, uint64_t cutoff)
{
	uint64_t drops = weir_shedder_draw(shedder, n, cutoff);

	for (unsigned i = 0; i < n; i++) {
		const bool drawn = drops >> i & 1;

		if (weir_shedder_by_packet(shedder, frames[i].data, frames[i].len, cutoff, drawn) !=
		    drawn)
			drops ^= 1ULL << i;
	}
	return drops;
}

uint64_t weir_shedder_burst(struct weir_shedder *shedder, const struct weir_frame *frames,
			    unsigned n, int32_t ppm)
{
	const uint64_t cutoff = weir_shed_cutoff(ppm);
	uint64_t drops = 0;

	if (ppm <= 0)
		return 0;
	if (ppm >= WEIR_PPM)
		return weir_burst_mask(n);
	if (!shedder->by_key)
		return burst_by_packet(shedder, frames, n, cutoff);
	for (unsigned i = n; i-- > 0;)
		drops = drops * 2 +
			(weir_shedder_hash(shedder, frames[i].data, frames[i].len) < cutoff);
	return drops;
}
