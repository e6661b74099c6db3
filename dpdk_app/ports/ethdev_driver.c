/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Ports that EAL found. weir changes no byte, so it asks for no offload beyond
 * the RSS hash and, for frames longer than an mbuf, chains.
 */
#include "cli/log.h"
#include "dpdk_app/engine/meta.h"
#include "dpdk_app/ports/driver.h"
#include "dpdk_app/ports/eal.h"
#include "dpdk_app/ports/rss.h"

#include <rte_bus.h>
#include <stdlib.h>

#define DESCRIPTORS_DEFAULT 1024

/*
 * What waits in the tx ring is beyond the reach of a reliever. Asking the device
 * how full the ring is does not work: some report only every tx_rs_thresh
 * packets, and virtual ones never. So the ring is kept short instead, at twice
 * what the usual drivers need for their two thresholds of 32.
 */
#define TX_DESCRIPTORS_SHORT 128

/* What drivers stage besides their descriptors; also the size of net_ring's rings. */
#define STAGED_MBUFS_PER_QUEUE 1024

/* net_af_xdp fills rings of its own, and does not empty them when it is closed. */
#define AF_XDP_MBUFS_PER_QUEUE 8192

struct weir_ethdev {
	struct rte_eth_dev_info info;
	uint32_t mtu;
	uint16_t rx_descriptors, tx_descriptors;
	bool started;
};

static struct weir_ethdev *device_of(struct weir_ports *ports, uint16_t port)
{
	return &ports->ethdevs[port];
}

static bool driver_is(const struct weir_ethdev *device, const char *name)
{
	return device->info.driver_name && !strcmp(device->info.driver_name, name);
}

static bool is_virtual(const struct weir_ethdev *device)
{
	return !strcmp(rte_bus_name(rte_dev_bus(device->info.device)), "vdev");
}

static unsigned ethdev_receive(struct weir_wire *wire, uint16_t port, uint16_t queue,
			       struct rte_mbuf **pkts, unsigned n, uint64_t now_ns, uint64_t *bytes)
{
	n = rte_eth_rx_burst(port, queue, pkts, n);
	*bytes += weir_pkt_meta_stamp(pkts, n, now_ns);
	return n;
}

static unsigned ethdev_transmit(struct weir_wire *wire, uint16_t port, uint16_t queue,
				struct rte_mbuf **pkts, unsigned n, uint64_t now_ns)
{
	return rte_eth_tx_burst(port, queue, pkts, n);
}

/* --max-pkt-len counts what the device adds to its MTU, which follows from its limits. */
static int choose_mtu(struct weir_ethdev *device, unsigned max_pkt_len, struct weir_err *err)
{
	const struct rte_eth_dev_info *info = &device->info;
	unsigned overhead = RTE_ETHER_HDR_LEN + RTE_ETHER_CRC_LEN;

	device->mtu = RTE_ETHER_MTU;
	if (!max_pkt_len)
		return 0;
	if (info->max_mtu != UINT16_MAX && info->max_rx_pktlen > info->max_mtu)
		overhead = info->max_rx_pktlen - info->max_mtu;
	if (max_pkt_len > info->max_rx_pktlen || max_pkt_len < info->min_mtu + overhead)
		return weir_fail(err, -EINVAL, "cannot carry --max-pkt-len %u; it allows %u to %u",
				 max_pkt_len, info->min_mtu + overhead, info->max_rx_pktlen);
	device->mtu = max_pkt_len - overhead;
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

static int check_device(struct weir_ports *ports, struct weir_ethdev *device, struct weir_err *err)
{
	const struct weir_ports_options *options = &ports->options;
	const struct rte_eth_dev_info *info = &device->info;

	if (options->rxq > info->max_rx_queues || options->txq > info->max_tx_queues)
		return weir_fail(err, -EINVAL, "allows at most --rxq %u and --txq %u",
				 info->max_rx_queues, info->max_tx_queues);
	if (options->mbuf_size < info->min_rx_bufsize + RTE_PKTMBUF_HEADROOM)
		return weir_fail(err, -EINVAL, "needs an --mbuf-size of at least %u",
				 info->min_rx_bufsize + RTE_PKTMBUF_HEADROOM);
	/* These three make and take chains without saying so. */
	if (ports->mbufs_per_frame > 1 && !driver_is(device, "net_pcap") &&
	    !driver_is(device, "net_memif") && !driver_is(device, "net_ring") &&
	    !(info->rx_offload_capa & RTE_ETH_RX_OFFLOAD_SCATTER &&
	      info->tx_offload_capa & RTE_ETH_TX_OFFLOAD_MULTI_SEGS))
		return weir_fail(err, -EINVAL,
				 "cannot carry chained mbufs: raise --mbuf-size or leave it out");
	if (check_descriptors("--rxd", options->rxd, &info->rx_desc_lim, err) ||
	    check_descriptors("--txd", options->txd, &info->tx_desc_lim, err))
		return -EINVAL;
	return choose_mtu(device, options->max_pkt_len, err);
}

static int probe_device(struct weir_ports *ports, uint16_t port, struct weir_err *err)
{
	struct weir_ethdev *device = device_of(ports, port);
	struct weir_port *view = &ports->wire.ports[port];
	const int ret = rte_eth_dev_info_get(port, &device->info);

	if (ret)
		return weir_fail(err, -EIO, "port %u does not answer: %s", port,
				 weir_eal_cause(-ret));
	if (check_device(ports, device, err)) {
		weir_err_prefix(err, "port %u (%s) ", port, device->info.driver_name);
		return -EINVAL;
	}
	view->numa_node = rte_eth_dev_socket_id(port);
	/* A NIC may hang on a longer frame, and net_tap would refuse it for ever. */
	if (!is_virtual(device) || driver_is(device, "net_tap"))
		view->max_frame_bytes = device->mtu + WEIR_FRAME_EXTRA_BYTES;
	else
		view->max_frame_bytes = WEIR_FRAME_BYTES_MAX;
	/* These two report a link that is always up, so the kernel's carrier is used. */
	if (driver_is(device, "net_af_packet") || driver_is(device, "net_af_xdp"))
		ports->records[port].link.ifindex = device->info.if_index;
	if (driver_is(device, "net_af_packet"))
		weir_log(
			"port %u: net_af_packet cuts frames to its framesz, turns 802.1ad tags into 802.1Q and forwards this host's own frames; --inline does none of that",
			port);
	return 0;
}

static int ethdev_probe(struct weir_ports *ports, struct weir_err *err)
{
	int ret = 0;

	ports->ethdevs = calloc(WEIR_PORTS_MAX, sizeof(struct weir_ethdev));
	if (!ports->ethdevs)
		return weir_fail(err, -ENOMEM, "out of memory");
	WEIR_FOREACH_PORT(port, ports)
		if (!ret && !ports->options.check)
			ret = probe_device(ports, port, err);
	if (ret)
		free(ports->ethdevs);
	return ret;
}

static unsigned rx_descriptors(const struct weir_ports_options *options)
{
	return options->rxd ? options->rxd : DESCRIPTORS_DEFAULT;
}

static unsigned tx_descriptors(const struct weir_ports_options *options,
			       const struct weir_port_wish *wish)
{
	if (options->txd)
		return options->txd;
	return wish->short_tx_ring ? TX_DESCRIPTORS_SHORT : DESCRIPTORS_DEFAULT;
}

/*
 * Only a device that hashes gets more queues than the user asks for. On a virtual
 * one each queue is a separate file or ring, which the far side may never read.
 */
static void ethdev_plan(struct weir_ports *ports, uint16_t port, const struct weir_port_wish *wish,
			struct weir_port_grant *grant)
{
	const struct weir_ports_options *options = &ports->options;
	const struct weir_ethdev *device = device_of(ports, port);
	const struct rte_eth_dev_info *info = &device->info;
	struct weir_rss rss;

	*grant = (struct weir_port_grant){ .rx_queues = 1, .tx_queues = 1 };
	if (wish->rx_queues > 1 && (!options->rxq || options->rxq == wish->rx_queues) &&
	    weir_rss_plan(info, wish->rss_key, wish->rx_queues, &rss)) {
		grant->rx_queues = wish->rx_queues;
		grant->rss_buckets = rss.n_buckets;
	} else if (options->rxq) {
		grant->rx_queues = options->rxq;
	}
	if (options->txq)
		grant->tx_queues = options->txq;
	else if (wish->tx_queues > 1 && info->rx_offload_capa & RTE_ETH_RX_OFFLOAD_RSS_HASH)
		grant->tx_queues = WEIR_MIN(wish->tx_queues, info->max_tx_queues);

	const unsigned staged =
		driver_is(device, "net_af_xdp") ? AF_XDP_MBUFS_PER_QUEUE : STAGED_MBUFS_PER_QUEUE;

	grant->device_mbufs = grant->rx_queues * (rx_descriptors(options) + staged) +
			      grant->tx_queues * tx_descriptors(options, wish);
}

static int set_up_queues(struct weir_ports *ports, uint16_t port, const struct weir_port_wish *wish)
{
	const struct weir_port_grant *grant = &ports->records[port].grant;
	struct weir_ethdev *device = device_of(ports, port);
	const int node = rte_eth_dev_socket_id(port);

	device->rx_descriptors = rx_descriptors(&ports->options);
	device->tx_descriptors = tx_descriptors(&ports->options, wish);

	int ret = rte_eth_dev_adjust_nb_rx_tx_desc(port, &device->rx_descriptors,
						   &device->tx_descriptors);

	for (uint16_t queue = 0; !ret && queue < grant->rx_queues; queue++)
		ret = rte_eth_rx_queue_setup(port, queue, device->rx_descriptors, node, NULL,
					     ports->pool);
	for (uint16_t queue = 0; !ret && queue < grant->tx_queues; queue++)
		ret = rte_eth_tx_queue_setup(port, queue, device->tx_descriptors, node, NULL);
	return ret;
}

static int refusal(const struct weir_ethdev *device, uint16_t port, const char *what, int ret,
		   struct weir_err *err)
{
	return weir_fail(err, -EIO, "port %u (%s) refused %s: %s", port, device->info.driver_name,
			 what, weir_eal_cause(abs(ret)));
}

static int start_device(struct weir_ports *ports, uint16_t port, const struct weir_port_wish *wish,
			struct weir_err *err)
{
	const struct weir_port_grant *grant = &ports->records[port].grant;
	struct weir_ethdev *device = device_of(ports, port);
	const struct rte_eth_dev_info *info = &device->info;
	struct rte_eth_conf conf = { .rxmode.mtu = device->mtu };
	struct weir_rss rss;
	int ret;

	if (ports->mbufs_per_frame > 1) {
		conf.rxmode.offloads = info->rx_offload_capa & RTE_ETH_RX_OFFLOAD_SCATTER;
		conf.txmode.offloads = info->tx_offload_capa & RTE_ETH_TX_OFFLOAD_MULTI_SEGS;
	}
	if (grant->rss_buckets && weir_rss_plan(info, wish->rss_key, grant->rx_queues, &rss))
		weir_rss_configure(&rss, &conf);
	else if (grant->rx_queues > 1)
		weir_rss_configure_by_address(info, &conf);
	if (driver_is(device, "net_af_xdp"))
		ports->kept_mbufs += grant->device_mbufs;

	ret = rte_eth_dev_configure(port, grant->rx_queues, grant->tx_queues, &conf);
	if (ret)
		return refusal(device, port, "its configuration", ret, err);
	ret = set_up_queues(ports, port, wish);
	if (ret)
		return refusal(device, port, "its queues", ret, err);
	ret = rte_eth_dev_start(port);
	if (ret)
		return refusal(device, port, "to start", ret, err);
	device->started = true;
	/* Several drivers write their own table when they start. */
	ret = grant->rss_buckets ? weir_rss_write_table(port, info, grant) : 0;
	return ret ? refusal(device, port, "its RSS table", ret, err) : 0;
}

static int ethdev_start(struct weir_ports *ports, const struct weir_port_wish *wishes,
			struct weir_err *err)
{
	int ret = 0;

	WEIR_FOREACH_PORT(port, ports)
		if (!ret)
			ret = start_device(ports, port, &wishes[port], err);
	return ret;
}

/* net_ring forgets what is in its rings, which would look like a leak. */
static void drain(uint16_t port, uint16_t n_queues)
{
	struct rte_mbuf *pkts[WEIR_BURST_MAX];
	unsigned n;

	for (uint16_t queue = 0; queue < n_queues; queue++)
		while ((n = rte_eth_rx_burst(port, queue, pkts, WEIR_BURST_MAX)))
			rte_pktmbuf_free_bulk(pkts, n);
}

static void ethdev_close(struct weir_ports *ports)
{
	WEIR_FOREACH_PORT(port, ports) {
		const struct weir_ethdev *device = device_of(ports, port);

		if (device->started && driver_is(device, "net_ring"))
			drain(port, ports->records[port].grant.rx_queues);
		if (device->started && (rte_eth_dev_stop(port) || rte_eth_dev_close(port)))
			weir_log("port %u did not close cleanly", port);
	}
	free(ports->ethdevs);
}

static void ethdev_read_stats(struct weir_ports *ports, uint16_t port,
			      struct weir_device_stats *stats)
{
	struct rte_eth_stats device;

	if (rte_eth_stats_get(port, &device))
		return;
	*stats = (struct weir_device_stats){
		.rx_pkts = device.ipackets,
		.rx_bytes = device.ibytes,
		.rx_missed = device.imissed,
		.rx_errors = device.ierrors,
		.rx_nombuf = device.rx_nombuf,
		.tx_pkts = device.opackets,
		.tx_bytes = device.obytes,
		.tx_errors = device.oerrors,
	};
}

static json_t *read_xstats(uint16_t port)
{
	const int n = rte_eth_xstats_get_names(port, NULL, 0);
	json_t *object = json_object();

	if (n <= 0)
		return object;

	struct rte_eth_xstat_name *names = calloc(n, sizeof(*names));
	struct rte_eth_xstat *values = calloc(n, sizeof(*values));

	if (names && values && rte_eth_xstats_get_names(port, names, n) == n &&
	    rte_eth_xstats_get(port, values, n) == n)
		for (int i = 0; i < n; i++)
			json_object_set_new(object, names[values[i].id].name,
					    json_integer(values[i].value));
	free(names);
	free(values);
	return object;
}

static void ethdev_describe(struct weir_ports *ports, uint16_t port, enum weir_port_view view,
			    json_t *object)
{
	static const char *const pause_modes[] = {
		[RTE_ETH_FC_NONE] = "off",
		[RTE_ETH_FC_RX_PAUSE] = "rx",
		[RTE_ETH_FC_TX_PAUSE] = "tx",
		[RTE_ETH_FC_FULL] = "rx+tx",
	};
	const struct weir_ethdev *device = device_of(ports, port);
	struct rte_eth_fc_conf pause;

	if (view == WEIR_PORT_XSTATS)
		json_object_update_new(object, read_xstats(port));
	if (view != WEIR_PORT_INFO)
		return;
	json_object_set_new(object, "rx_descriptors", json_integer(device->rx_descriptors));
	json_object_set_new(object, "tx_descriptors", json_integer(device->tx_descriptors));
	if (!rte_eth_dev_flow_ctrl_get(port, &pause))
		json_object_set_new(object, "flow_ctrl", json_string(pause_modes[pause.mode]));
}

const struct weir_port_driver weir_ethdev_driver = {
	.name = "ethdev",
	.probe = ethdev_probe,
	.plan = ethdev_plan,
	.start = ethdev_start,
	.close = ethdev_close,
	.read_stats = ethdev_read_stats,
	.describe = ethdev_describe,
	.receive = ethdev_receive,
	.transmit = ethdev_transmit,
};
