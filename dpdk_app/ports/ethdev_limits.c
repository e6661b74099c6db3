/* SPDX-License-Identifier: BSD-3-Clause */
/* What the options come to on a given device: its MTU, its buffers and its rings. */
#include "dpdk_app/ports/ethdev.h"
#include "dpdk_app/ports/speed.h"

#define RX_DESCRIPTORS_DEFAULT 1024

#define PLAIN_OVERHEAD (RTE_ETHER_HDR_LEN + RTE_ETHER_CRC_LEN)
#define TAGGED_OVERHEAD (PLAIN_OVERHEAD + 2 * RTE_VLAN_HLEN)

/* Several NICs use only the whole kilobytes of a buffer. */
#define BUFFER_STEP_BYTES 1024

/* What DPDK takes a device to add to its MTU, when it checks that against max_rx_pktlen. */
static unsigned derived_overhead(const struct rte_eth_dev_info *info)
{
	if (info->max_mtu != UINT16_MAX && info->max_rx_pktlen > info->max_mtu)
		return info->max_rx_pktlen - info->max_mtu;
	return PLAIN_OVERHEAD;
}

/*
 * What a device is sure to take beyond its MTU. On virtio and vmxnet3 the two limits have
 * nothing to do with each other, and their difference is thousands of bytes.
 */
static unsigned overhead(const struct rte_eth_dev_info *info)
{
	const unsigned derived = derived_overhead(info);

	return derived >= PLAIN_OVERHEAD && derived <= TAGGED_OVERHEAD ? derived : PLAIN_OVERHEAD;
}

static unsigned max_pkt_len(const struct weir_ports_options *options)
{
	return options->max_pkt_len ? options->max_pkt_len : RTE_ETHER_MAX_LEN;
}

unsigned weir_ethdev_frame_bytes(const struct weir_ethdev *device, unsigned mtu)
{
	return mtu + overhead(&device->info) - RTE_ETHER_CRC_LEN;
}

unsigned weir_ethdev_wanted_frame_bytes(const struct weir_ports_options *options)
{
	return max_pkt_len(options) - PLAIN_OVERHEAD + WEIR_FRAME_EXTRA_BYTES;
}

/* Without --max-pkt-len, a device whose MTU cannot reach 1500 gets the most that it takes. */
static int choose_mtus(struct weir_ethdev *device, struct weir_err *err)
{
	const struct weir_ports_options *options = &device->ports->options;
	const struct rte_eth_dev_info *info = &device->info;
	const unsigned most = WEIR_MIN(info->max_mtu, info->max_rx_pktlen - derived_overhead(info));
	const unsigned shortest = info->min_mtu + PLAIN_OVERHEAD, longest = most + overhead(info);
	const unsigned plain = max_pkt_len(options) - PLAIN_OVERHEAD;
	const unsigned for_tags = device->any_length ? 0 : TAGGED_OVERHEAD - overhead(info);

	if (options->max_pkt_len &&
	    (options->max_pkt_len < shortest || options->max_pkt_len > longest))
		return weir_fail(err, -EINVAL, "cannot carry --max-pkt-len %u; it allows %u to %u",
				 options->max_pkt_len, shortest, longest);
	device->plain_mtu = WEIR_MIN(plain, most);
	device->tagged_mtu = WEIR_MIN(plain + for_tags, most);
	return 0;
}

static int choose_chains(struct weir_ethdev *device, struct weir_err *err)
{
	const struct weir_ports *ports = device->ports;
	const unsigned room = ports->options.mbuf_size - RTE_PKTMBUF_HEADROOM;
	/* These three make and take chains without saying so. */
	const bool able = weir_ethdev_is(device, "net_pcap") ||
			  weir_ethdev_is(device, "net_memif") ||
			  weir_ethdev_is(device, "net_ring") ||
			  (device->info.rx_offload_capa & RTE_ETH_RX_OFFLOAD_SCATTER &&
			   device->info.tx_offload_capa & RTE_ETH_TX_OFFLOAD_MULTI_SEGS);

	if (ports->mbufs_per_frame > 1 && !able)
		return weir_fail(err, -EINVAL,
				 "cannot carry chained mbufs: raise --mbuf-size or leave it out");
	device->chains = ports->mbufs_per_frame > 1 ||
			 (able && RTE_ALIGN_FLOOR(room, BUFFER_STEP_BYTES) <
					  weir_ethdev_wanted_frame_bytes(&ports->options));
	return 0;
}

static int check_descriptors(const char *option, unsigned n, const struct rte_eth_desc_lim *limit,
			     struct weir_err *err)
{
	if (n && (n < limit->nb_min || n > limit->nb_max || n % WEIR_MAX(limit->nb_align, 1)))
		return weir_fail(err, -EINVAL, "needs %s from %u to %u in steps of %u, not %u",
				 option, limit->nb_min, limit->nb_max, limit->nb_align, n);
	return 0;
}

int weir_ethdev_fit(struct weir_ethdev *device, struct weir_err *err)
{
	const struct weir_ports_options *options = &device->ports->options;
	const struct rte_eth_dev_info *info = &device->info;

	if (options->rxq > info->max_rx_queues || options->txq > info->max_tx_queues)
		return weir_fail(err, -EINVAL, "allows at most --rxq %u and --txq %u",
				 info->max_rx_queues, info->max_tx_queues);
	if (options->mbuf_size < info->min_rx_bufsize + RTE_PKTMBUF_HEADROOM)
		return weir_fail(err, -EINVAL, "needs an --mbuf-size of at least %u",
				 info->min_rx_bufsize + RTE_PKTMBUF_HEADROOM);
	if (choose_chains(device, err) ||
	    check_descriptors("--rxd", options->rxd, &info->rx_desc_lim, err) ||
	    check_descriptors("--txd", options->txd, &info->tx_desc_lim, err))
		return -EINVAL;
	return choose_mtus(device, err);
}

/* Under --check no device is asked, and the limits are all zero. */
static unsigned within(const struct rte_eth_desc_lim *limit, unsigned n)
{
	const unsigned step = WEIR_MAX(limit->nb_align, 1);

	n = RTE_ALIGN_MUL_CEIL(WEIR_MAX(n, limit->nb_min), step);
	return limit->nb_max ? WEIR_MIN(n, limit->nb_max) : n;
}

unsigned weir_ethdev_rx_descriptors(const struct weir_ethdev *device)
{
	const unsigned given = device->ports->options.rxd;

	return given ? given : within(&device->info.rx_desc_lim, RX_DESCRIPTORS_DEFAULT);
}

/*
 * What waits in the tx ring is beyond the reach of a reliever. Asking the device how full the
 * ring is does not work: some report only every tx_rs_thresh packets, and virtual ones never.
 * So the ring is no longer than the link's speed needs.
 */
unsigned weir_ethdev_tx_descriptors(const struct weir_ethdev *device,
				    const struct weir_port_wish *wish)
{
	const unsigned given = device->ports->options.txd;

	return given ? given
		     : within(&device->info.tx_desc_lim,
			      weir_speed_tx_ring(device->speed_mbit, wish->short_tx_ring));
}
