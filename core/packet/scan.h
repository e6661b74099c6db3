/* SPDX-License-Identifier: BSD-3-Clause */
/* One tight pass over a burst of Ethernet frames, which finds those that need no parser. */
#pragma once

#include "core/packet/view.h"

#include <stddef.h>

struct weir_scan {
	/* Bits of the plain frames that are not protected, and of those with IPv4 among them. */
	uint64_t ordinary, ipv4;
	/* Of each frame in ipv4. For the others it is zeros, so a loop need not leave them out. */
	const uint8_t *data[WEIR_BURST_MAX];
};

/*
 * is_ordinary4 is weir_protect_is_plain4_and_ordinary, or its AVX2 twin. The result is
 * noted for later readers. The scan itself does not look there first, since that one
 * comparison costs no less than its own. Only with `tunnels` can a frame look plain and not be.
 */
WEIR_INLINE void weir_scan_frames(struct weir_scan *scan, weir_view_fn *view_of, const void *burst,
				  size_t n, bool tunnels,
				  bool (*is_ordinary4)(const uint8_t *data, uint32_t len))
{
	enum {
		ORDINARY4 = WEIR_FORM_PLAIN4 | WEIR_FORM_ORDINARY,
		ORDINARY6 = WEIR_FORM_PLAIN6 | WEIR_FORM_ORDINARY,
	};
	static const uint8_t zeros[WEIR_PLAIN4_PORTS + 4];
	uint64_t not_ipv4 = 0, not_ordinary = 0;

#pragma GCC unroll 4
	for (size_t i = 0; i < n; i++) {
		const struct weir_view view = view_of(burst, i);
		const bool wrapped = tunnels && (*view.form & WEIR_FORM_TUNNEL);

		scan->data[i] = view.data;
		if (!wrapped && weir_likely(is_ordinary4(view.data, view.len))) {
			*view.form = ORDINARY4;
			continue;
		}
		scan->data[i] = zeros;
		not_ipv4 |= 1ULL << i;
		if (!wrapped && weir_protect_is_plain6_and_ordinary(view.data, view.len))
			*view.form = ORDINARY6;
		else
			not_ordinary |= 1ULL << i;
	}
	scan->ipv4 = weir_burst_mask(n) & ~not_ipv4;
	scan->ordinary = weir_burst_mask(n) & ~not_ordinary;
}
