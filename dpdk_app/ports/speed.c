/* SPDX-License-Identifier: BSD-3-Clause */
#include "dpdk_app/ports/speed.h"

#include "core/base/util.h"

#include <rte_bitops.h>
#include <rte_common.h>
#include <string.h>

/* Twice what the usual drivers need for their two thresholds of 32. */
#define TX_RING_MIN 128
#define TX_RING_USUAL 1024
#define TX_RING_MAX 2048

/* A ring holds the shortest frames of this long, which is as long as an lcore may look away. */
#define TX_RING_US 100
#define SHORTEST_FRAME_BITS 672

/* Preamble and gap. Some devices count the checksum in a frame's bytes, so that is left out. */
#define UNCOUNTED_BYTES 20

#define CHECK_PERIOD_NS (50 * WEIR_NS_PER_MS)
#define CHECK_MARGIN 1.05
/* One period proves nothing: it may take in what a ring gathered while an lcore was stalled. */
#define CHECK_PERIODS 2

bool weir_speed_is_made_up(const char *driver)
{
	static const char *const software[] = {
		"net_af_packet", "net_af_xdp",      "net_memif", "net_null", "net_pcap",
		"net_ring",      "net_tap",         "net_tun",   "net_kni",  "net_vhost",
		"net_virtio",    "net_virtio_user", "tun",       "veth",     "virtio_net",
	};

	for (size_t i = 0; driver && i < WEIR_LENGTH(software); i++)
		if (!strcmp(driver, software[i]))
			return true;
	return false;
}

unsigned weir_speed_tx_ring(uint32_t speed_mbit, bool held_short)
{
	const uint64_t frames = (uint64_t)speed_mbit * TX_RING_US / SHORTEST_FRAME_BITS;

	if (!speed_mbit)
		return held_short ? TX_RING_MIN : TX_RING_USUAL;
	return rte_align32pow2(WEIR_MIN(WEIR_MAX(frames, TX_RING_MIN), TX_RING_MAX));
}

uint32_t weir_speed_check(struct weir_speed_check *check, uint32_t speed_mbit, uint64_t pkts,
			  uint64_t bytes, uint64_t now_ns)
{
	const uint64_t wire_bytes = bytes + UNCOUNTED_BYTES * pkts;
	const uint64_t span_ns = now_ns - check->since_ns;

	if (span_ns >= CHECK_PERIOD_NS) {
		const double mbit =
			8e3 * ((double)wire_bytes - (double)check->wire_bytes) / (double)span_ns;

		check->n_too_fast = mbit > CHECK_MARGIN * speed_mbit ? check->n_too_fast + 1 : 0;
		if (check->n_too_fast >= CHECK_PERIODS)
			check->disproved_mbit = speed_mbit;
		check->since_ns = now_ns;
		check->wire_bytes = wire_bytes;
	}
	return speed_mbit == check->disproved_mbit ? 0 : speed_mbit;
}
