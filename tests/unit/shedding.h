/* SPDX-License-Identifier: BSD-3-Clause */
/* Gives bare frames, with no protection, to the functions by which the `shed` stage decides. */
#pragma once

#include "core/shed/shedder.h"

struct bare_burst {
	const struct weir_frame *frames;
	enum weir_link link;
	uint8_t *forms;
	struct weir_headers *headers;
};

static inline struct weir_view bare_view(const void *ctx, unsigned i)
{
	const struct bare_burst *burst = ctx;

	return (struct weir_view){ burst->frames[i].data, burst->frames[i].len,
				   burst->frames[i].len,  burst->link,
				   &burst->forms[i],      &burst->headers[i] };
}

/* Bit i is set if frames[i] is to be dropped. */
static inline uint64_t shed_frames(struct weir_shedder *shedder, const struct weir_frame *frames,
				   unsigned n, int32_t ppm)
{
	struct weir_headers headers[WEIR_BURST_MAX];
	uint8_t forms[WEIR_BURST_MAX] = { 0 };
	const struct bare_burst burst = { frames, shedder->keyer.link, forms, headers };
	struct weir_scan scan;

	scan.ordinary = scan.ipv4 = 0;
	if (burst.link == WEIR_LINK_ETHERNET)
		weir_scan_frames(&scan, bare_view, &burst, n, false,
				 weir_protect_is_plain4_and_ordinary);
	return weir_shedder_choose(shedder, &scan, bare_view, &burst, n, weir_burst_mask(n),
				   weir_shed_cutoff(ppm));
}
