/* SPDX-License-Identifier: BSD-3-Clause */
/* Ports that EAL found: the driver's operations, and the packet path. See ethdev.h. */
#include "cli/log.h"
#include "dpdk_app/engine/meta.h"
#include "dpdk_app/ports/eal.h"
#include "dpdk_app/ports/ethdev.h"
#include "dpdk_app/ports/speed.h"

#include <stdlib.h>

/* What drivers stage besides their descriptors; also the size of net_ring's rings. */
#define STAGED_MBUFS_PER_QUEUE 1024

/* net_af_xdp fills rings of its own, and does not empty them when it is closed. */
#define AF_XDP_MBUFS_PER_QUEUE 8192

/*
 * Whether an lcore may call the driver. It must call leave() either way. wait_for_lcores()
 * in ethdev_service.c supplies the fence between the store and the load.
 */
static inline bool enter(const struct weir_ethdev *device, struct weir_ethdev_queue *queue)
{
	atomic_store_explicit(&queue->in_use, true, memory_order_relaxed);
	atomic_signal_fence(memory_order_seq_cst);
	return weir_likely(!atomic_load_explicit(&device->closed, memory_order_acquire));
}

static inline void leave(struct weir_ethdev_queue *queue)
{
	atomic_store_explicit(&queue->in_use, false, memory_order_release);
}

static unsigned ethdev_receive(struct weir_wire *wire, uint16_t port, uint16_t queue,
			       struct rte_mbuf **pkts, unsigned n, uint64_t now_ns, uint64_t *bytes)
{
	const struct weir_ethdev *device = weir_ethdev_of(weir_ports_of(wire), port);
	struct weir_ethdev_queue *rx = &device->queues->rx[queue];

	n = enter(device, rx) ? rte_eth_rx_burst(port, queue, pkts, n) : 0;
	if (n) {
		const uint64_t new_bytes = weir_pkt_meta_stamp(pkts, n, now_ns);

		*bytes += new_bytes;
		rx->pkts += n;
		rx->bytes += new_bytes;
		if (weir_unlikely(
			    atomic_load_explicit(&device->ignores_hash, memory_order_relaxed)))
			for (unsigned i = 0; i < n; i++)
				pkts[i]->ol_flags &= ~RTE_MBUF_F_RX_RSS_HASH;
	}
	leave(rx);
	return n;
}

/* A chain of too many segments can hang a NIC. Returns how many packets precede such a one. */
static unsigned prepare(uint16_t port, uint16_t queue, struct rte_mbuf **pkts, unsigned n)
{
	const unsigned n_good = rte_eth_tx_prepare(port, queue, pkts, n);

	if (n_good < n)
		weir_pkt_meta(pkts[n_good])->flags |= WEIR_PKT_REFUSED;
	return n_good;
}

static unsigned ethdev_transmit(struct weir_wire *wire, uint16_t port, uint16_t queue,
				struct rte_mbuf **pkts, unsigned n, uint64_t now_ns)
{
	const struct weir_ethdev *device = weir_ethdev_of(weir_ports_of(wire), port);
	struct weir_ethdev_queue *tx = &device->queues->tx[queue];
	unsigned n_sent = 0;

	if (enter(device, tx)) {
		if (weir_unlikely(device->chains))
			n = prepare(port, queue, pkts, n);
		n_sent = rte_eth_tx_burst(port, queue, pkts, n);
		tx->pkts += n_sent;
	}
	leave(tx);
	return n_sent;
}

/* The link's present speed, or else the highest that it may get. 0 if neither is known. */
static uint32_t expected_speed_mbit(const struct weir_ethdev *device)
{
	static const uint32_t speeds[] = { 200000, 100000, 56000, 50000, 40000, 25000, 20000,
					   10000,  5000,   2500,  1000,  100,   10 };
	struct rte_eth_link link;

	if (!rte_eth_link_get_nowait(device->port, &link) && link.link_status == RTE_ETH_LINK_UP &&
	    link.link_speed && link.link_speed != RTE_ETH_SPEED_NUM_UNKNOWN)
		return link.link_speed;
	for (size_t i = 0; i < WEIR_LENGTH(speeds); i++)
		if (device->info.speed_capa &
		    (rte_eth_speed_bitflag(speeds[i], RTE_ETH_LINK_FULL_DUPLEX) |
		     rte_eth_speed_bitflag(speeds[i], RTE_ETH_LINK_HALF_DUPLEX)))
			return speeds[i];
	return 0;
}

static int probe_device(struct weir_ethdev *device, struct weir_err *err)
{
	struct weir_ports *ports = device->ports;
	const uint16_t port = device->port;
	struct weir_port *view = &ports->wire.ports[port];
	int ret = rte_eth_dev_info_get(port, &device->info);

	if (!ret)
		ret = rte_eth_macaddr_get(port, &device->mac);
	if (ret)
		return weir_fail(err, -EIO, "port %u does not answer: %s", port,
				 weir_eal_cause(-ret));
	device->software = weir_speed_is_made_up(device->info.driver_name);
	device->any_length = device->software && !weir_ethdev_is(device, "net_tap") &&
			     !weir_ethdev_is(device, "net_tun") &&
			     !weir_ethdev_is(device, "net_virtio");
	device->speed_mbit = device->software ? 0 : expected_speed_mbit(device);
	if (weir_ethdev_fit(device, err)) {
		weir_err_prefix(err, "port %u (%s) ", port, device->info.driver_name);
		return -EINVAL;
	}
	device->queues = aligned_alloc(RTE_CACHE_LINE_SIZE, sizeof(*device->queues));
	if (!device->queues)
		return weir_fail(err, -ENOMEM, "out of memory");
	memset(device->queues, 0, sizeof(*device->queues));

	view->numa_node = rte_eth_dev_socket_id(port);
	view->max_frame_bytes = WEIR_FRAME_BYTES_MAX;
	ports->records[port].link.speed_is_real = !device->software;
	/* These two report a link that is always up, so the kernel's carrier is used. */
	if (weir_ethdev_is(device, "net_af_packet") || weir_ethdev_is(device, "net_af_xdp"))
		ports->records[port].link.ifindex = device->info.if_index;
	if (weir_ethdev_is(device, "net_af_packet"))
		weir_log(
			"port %u: net_af_packet cuts frames to its framesz, turns 802.1ad tags into 802.1Q and forwards this host's own frames; --port does none of that",
			port);
	return 0;
}

static void free_devices(struct weir_ports *ports)
{
	WEIR_FOREACH_PORT(port, ports)
		free(weir_ethdev_of(ports, port)->queues);
	free(ports->ethdevs);
	ports->ethdevs = NULL;
}

static int ethdev_probe(struct weir_ports *ports, struct weir_err *err)
{
	const size_t bytes = WEIR_PORTS_MAX * sizeof(struct weir_ethdev);
	int ret = 0;

	ports->ethdevs = aligned_alloc(RTE_CACHE_LINE_SIZE, bytes);
	if (!ports->ethdevs)
		return weir_fail(err, -ENOMEM, "out of memory");
	memset(ports->ethdevs, 0, bytes);
	WEIR_FOREACH_PORT(port, ports) {
		struct weir_ethdev *device = weir_ethdev_of(ports, port);

		device->ports = ports;
		device->port = port;
		weir_ethdev_service_init(device);
		if (!ret && !ports->options.check)
			ret = probe_device(device, err);
	}
	if (ret)
		free_devices(ports);
	return ret;
}

static unsigned mbufs_per_rx_queue(const struct weir_ethdev *device)
{
	const unsigned n_rings = weir_ethdev_is(device, "net_vmxnet3") ? 2 : 1;

	return n_rings * weir_ethdev_rx_descriptors(device) + (weir_ethdev_is(device, "net_af_xdp")
								       ? AF_XDP_MBUFS_PER_QUEUE
								       : STAGED_MBUFS_PER_QUEUE);
}

/*
 * Only a device that hashes gets more queues than the user asks for. On a virtual
 * one each queue is a separate file or ring, which the far side may never read.
 */
static void ethdev_plan(struct weir_ports *ports, uint16_t port, const struct weir_port_wish *wish,
			struct weir_port_grant *grant)
{
	const struct weir_ports_options *options = &ports->options;
	const struct weir_ethdev *device = weir_ethdev_of(ports, port);
	const struct rte_eth_dev_info *info = &device->info;
	const unsigned tx_descriptors = weir_ethdev_tx_descriptors(device, wish);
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
		grant->tx_queues =
			WEIR_MIN(WEIR_MIN(wish->tx_queues, WEIR_LEASES), info->max_tx_queues);
	/* A software device has no ring, or one whose size the other side chooses. */
	grant->tx_ring_pkts = device->software ? 0 : tx_descriptors;
	grant->device_mbufs =
		grant->rx_queues * mbufs_per_rx_queue(device) + grant->tx_queues * tx_descriptors;
}

static int start_device(struct weir_ethdev *device, const struct weir_port_wish *wish,
			struct weir_err *err)
{
	struct weir_ports *ports = device->ports;
	const struct weir_port_grant *grant = &ports->records[device->port].grant;

	device->rx_descriptors = weir_ethdev_rx_descriptors(device);
	device->tx_descriptors = weir_ethdev_tx_descriptors(device, wish);
	if (grant->rss_buckets)
		weir_rss_plan(&device->info, wish->rss_key, grant->rx_queues, &device->rss);
	if (weir_ethdev_is(device, "net_af_xdp"))
		ports->kept_mbufs += grant->device_mbufs;
	/* First, so that no request for a reset is missed. */
	if (weir_ethdev_service_start(device, err) || weir_ethdev_start(device, ports->notes, err))
		return -EIO;
	device->opened = true;
	return 0;
}

static int ethdev_start(struct weir_ports *ports, const struct weir_port_wish *wishes,
			struct weir_err *err)
{
	int ret = 0;

	WEIR_FOREACH_PORT(port, ports)
		if (!ret)
			ret = start_device(weir_ethdev_of(ports, port), &wishes[port], err);
	return ret;
}

static void ethdev_tend(struct weir_ports *ports)
{
	uint32_t fastest_mbit = 0;

	WEIR_FOREACH_PORT(port, ports) {
		const uint32_t speed_mbit = ports->records[port].link.speed_mbit;

		weir_ethdev_tend(weir_ethdev_of(ports, port));
		fastest_mbit = WEIR_MAX(fastest_mbit, speed_mbit);
	}
	ports->wire.fastest_link_mbit = fastest_mbit;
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
	WEIR_FOREACH_PORT(port, ports)
		weir_ethdev_service_stop(weir_ethdev_of(ports, port));
	WEIR_FOREACH_PORT(port, ports) {
		const struct weir_ethdev *device = weir_ethdev_of(ports, port);

		if (device->opened && weir_ethdev_is(device, "net_ring"))
			drain(port, ports->records[port].grant.rx_queues);
		if (device->opened && (rte_eth_dev_stop(port) || rte_eth_dev_close(port)))
			weir_log("port %u did not close cleanly", port);
	}
	free_devices(ports);
}

static void ethdev_read_stats(struct weir_ports *ports, uint16_t port,
			      struct weir_device_stats *stats)
{
	struct weir_ethdev *device = weir_ethdev_of(ports, port);

	weir_ethdev_refresh(device, false);
	pthread_mutex_lock(&device->service.lock);
	*stats = device->service.counters.total;
	pthread_mutex_unlock(&device->service.lock);
}

static void ethdev_describe(struct weir_ports *ports, uint16_t port, enum weir_port_view view,
			    json_t *object)
{
	struct weir_ethdev *device = weir_ethdev_of(ports, port);
	struct weir_ethdev_service *service = &device->service;

	if (view != WEIR_PORT_XSTATS && view != WEIR_PORT_INFO)
		return;
	weir_ethdev_refresh(device, true);
	pthread_mutex_lock(&service->lock);
	if (view == WEIR_PORT_XSTATS) {
		weir_ethdev_add_xstats(&service->counters, object);
	} else {
		json_object_set_new(object, "rx_descriptors", json_integer(device->rx_descriptors));
		json_object_set_new(object, "tx_descriptors", json_integer(device->tx_descriptors));
		if (service->flow_ctrl)
			json_object_set_new(object, "flow_ctrl", json_string(service->flow_ctrl));
		if (device->filters)
			json_object_set_new(object, "promiscuous", json_false());
		if (device->ignores_hash)
			json_object_set_new(object, "rss_buckets", json_integer(0));
	}
	pthread_mutex_unlock(&service->lock);
}

const struct weir_port_driver weir_ethdev_driver = {
	.name = "ethdev",
	.probe = ethdev_probe,
	.plan = ethdev_plan,
	.start = ethdev_start,
	.tend = ethdev_tend,
	.close = ethdev_close,
	.read_stats = ethdev_read_stats,
	.describe = ethdev_describe,
	.receive = ethdev_receive,
	.transmit = ethdev_transmit,
};
