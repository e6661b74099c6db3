/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Kernel interfaces through AF_PACKET sockets, which work on any Ethernet interface.
 *
 * DPDK has a driver for them, but it cannot serve inline: it cuts long frames
 * without a word, turns 802.1ad tags into 802.1Q, forwards what this host sends,
 * never reports loss, and may block in tx. This one receives from a mapped ring,
 * and sends each burst with one sendmmsg, which gives a result for each frame.
 */
#include "cli/log.h"
#include "dpdk_app/ports/monitor.h"
#include "dpdk_app/ports/packet_ring.h"

#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

struct weir_packet_port {
	struct weir_packet_ring ring;
	int tx_fd; /* under swap_lock; -1 while the port has no interface */

	/* Written by every lcore that sends. */
	alignas(RTE_CACHE_LINE_SIZE) _Atomic uint64_t tx_pkts;
	_Atomic uint64_t tx_bytes, tx_too_long;

	bool told_rx_too_long, told_unfinished, told_tx_too_long; /* the control thread's */
};

static struct weir_packet_port *port_of(struct weir_ports *ports, uint16_t port)
{
	return &ports->packet_ports[port];
}

static unsigned packet_receive(struct weir_wire *wire, uint16_t port, uint16_t queue,
			       struct rte_mbuf **pkts, unsigned n, uint64_t now_ns, uint64_t *bytes)
{
	struct weir_ports *ports = weir_ports_of(wire);

	return weir_packet_ring_receive(&port_of(ports, port)->ring, ports->pool, port, pkts, n,
					&(struct weir_stamps){ .fresh_ns = now_ns }, bytes);
}

/* On kernel interfaces an mbuf holds any frame, so there are no chains. */
static unsigned packet_transmit(struct weir_wire *wire, uint16_t port, uint16_t queue,
				struct rte_mbuf **pkts, unsigned n, uint64_t now_ns)
{
	struct weir_ports *ports = weir_ports_of(wire);
	struct weir_packet_port *self = port_of(ports, port);
	struct mmsghdr messages[WEIR_BURST_MAX];
	struct iovec frames[WEIR_BURST_MAX];
	uint64_t bytes = 0;

	if (self->tx_fd < 0)
		return 0;
	n = WEIR_MIN(n, WEIR_BURST_MAX);
	for (unsigned i = 0; i < n; i++) {
		frames[i] = (struct iovec){ rte_pktmbuf_mtod(pkts[i], void *), pkts[i]->data_len };
		messages[i].msg_hdr = (struct msghdr){ .msg_iov = &frames[i], .msg_iovlen = 1 };
	}

	const int sent = sendmmsg(self->tx_fd, messages, n, MSG_DONTWAIT);

	/* Only the first frame's error is reported; a later one's comes with the next call. */
	if (sent < 0 && errno == EMSGSIZE) {
		weir_pkt_meta(pkts[0])->flags |= WEIR_PKT_REFUSED;
		self->tx_too_long++;
	} else if (sent < 0) {
		weir_monitor_tx_failed(ports, port, errno, now_ns);
	}
	if (sent <= 0)
		return 0;
	/*
	 * Once the kernel has noticed a lost carrier, it discards frames and reports success. It
	 * marks the interface before it starts to do so, which is why this check comes second.
	 */
	if (weir_unlikely(weir_iface_is_stopped(&ports->ifaces[port]))) {
		weir_monitor_tx_failed(ports, port, ENETDOWN, now_ns);
		return 0;
	}
	for (int i = 0; i < sent; i++)
		bytes += pkts[i]->data_len;
	rte_pktmbuf_free_bulk(pkts, sent);
	self->tx_pkts += sent;
	self->tx_bytes += bytes;
	return sent;
}

static int packet_probe(struct weir_ports *ports, struct weir_err *err)
{
	if (ports->options.rxq > 1 || ports->options.txq || ports->options.txd)
		return weir_fail(err, -EINVAL,
				 "the packet driver has no use for --rxq, --txq or --txd");
	ports->packet_ports = aligned_alloc(
		RTE_CACHE_LINE_SIZE, ports->options.n_interfaces * sizeof(struct weir_packet_port));
	if (!ports->packet_ports)
		return weir_fail(err, -ENOMEM, "out of memory");
	WEIR_FOREACH_INTERFACE(port, ports)
		*port_of(ports, port) =
			(struct weir_packet_port){ .ring.kind = WEIR_RING_ARRIVALS, .tx_fd = -1 };
	return 0;
}

/* Any number of lcores may send on one socket. Its buffer is as short as a short tx ring. */
static void packet_plan(struct weir_ports *ports, uint16_t port, const struct weir_port_wish *wish,
			struct weir_port_grant *grant)
{
	*grant = (struct weir_port_grant){ .rx_queues = 1,
					   .tx_queues = WEIR_MAX(wish->tx_queues, 1) };
}

static void swap_sender(struct weir_ports *ports, uint16_t port, int fd)
{
	struct weir_packet_port *self = port_of(ports, port);
	const int old = self->tx_fd;

	pthread_rwlock_wrlock(&ports->swap_lock);
	self->tx_fd = fd;
	pthread_rwlock_unlock(&ports->swap_lock);
	if (old >= 0)
		close(old);
}

static int open_sender(struct weir_ports *ports, uint16_t port, struct weir_err *err)
{
	const int fd = socket(AF_PACKET, SOCK_RAW | SOCK_CLOEXEC, 0);

	if (fd >= 0 && !weir_packet_bind(fd, &ports->ifaces[port], 0)) {
		swap_sender(ports, port, fd);
		return 0;
	}
	weir_err_set(err, "cannot send on %s: %s", ports->ifaces[port].name, strerror(errno));
	if (fd >= 0)
		close(fd);
	return -EIO;
}

static int packet_sync(struct weir_ports *ports, uint16_t port, struct weir_err *err)
{
	struct weir_packet_port *self = port_of(ports, port);
	const struct weir_iface *iface = &ports->ifaces[port];
	const int ret = self->tx_fd < 0 ? open_sender(ports, port, err) : 0;

	ports->wire.ports[port].max_frame_bytes = 0; /* the kernel checks each frame's length */
	return ret ? ret : weir_packet_ring_fit(&self->ring, ports, iface, iface->mtu, err);
}

static void packet_unbind(struct weir_ports *ports, uint16_t port)
{
	weir_packet_ring_close(&port_of(ports, port)->ring, ports);
	swap_sender(ports, port, -1);
}

static int packet_start(struct weir_ports *ports, const struct weir_port_wish *wishes,
			struct weir_err *err)
{
	int ret = 0;

	WEIR_FOREACH_INTERFACE(port, ports)
		if (!ret)
			ret = packet_sync(ports, port, err);
	return ret;
}

static void packet_stop(struct weir_ports *ports)
{
	WEIR_FOREACH_INTERFACE(port, ports)
		packet_unbind(ports, port);
}

static void packet_close(struct weir_ports *ports)
{
	packet_stop(ports);
	free(ports->packet_ports);
	ports->packet_ports = NULL;
}

static bool first_time(uint64_t counter, bool *told)
{
	if (!counter || *told)
		return false;
	*told = true;
	return true;
}

/* The far end of a veth or tap is not weir's to change, so it only logs advice. */
static void report_trouble(struct weir_packet_port *self, const struct weir_iface *iface)
{
	if (first_time(self->ring.unfinished, &self->told_unfinished))
		weir_log(WEIR_UNFINISHED_CHECKSUMS, iface->name);
	if (first_time(self->ring.too_long, &self->told_rx_too_long))
		weir_log(
			"frames too long for weir reach %s and are counted as missed; if they exceed its MTU of %u, at the other end of that link run: ethtool -K INTERFACE tso off gso off",
			iface->name, iface->mtu);
	if (first_time(self->tx_too_long, &self->told_tx_too_long))
		weir_log(
			"%s refuses frames that are too long for its MTU, and they are dropped as tx_error; full frames with two VLAN tags need: ip link set %s mtu %u",
			iface->name, iface->name, iface->mtu + 2 * RTE_VLAN_HLEN);
}

static void packet_read_stats(struct weir_ports *ports, uint16_t port,
			      struct weir_device_stats *stats)
{
	struct weir_packet_port *self = port_of(ports, port);

	weir_packet_ring_read_stats(&self->ring, stats);
	stats->tx_pkts = self->tx_pkts;
	stats->tx_bytes = self->tx_bytes;
	stats->tx_errors = self->tx_too_long;
	report_trouble(self, &ports->ifaces[port]);
}

static void packet_describe(struct weir_ports *ports, uint16_t port, enum weir_port_view view,
			    json_t *object)
{
	const struct weir_packet_port *self = port_of(ports, port);

	if (view == WEIR_PORT_INFO)
		json_object_set_new(object, "rx_descriptors",
				    json_integer(self->ring.socket.n_slots));
	if (view == WEIR_PORT_XSTATS)
		json_object_set_new(object, "rx_unfinished_checksums",
				    json_integer(self->ring.unfinished));
}

const struct weir_port_driver weir_packet_driver = {
	.name = "packet",
	.max_mtu = WEIR_MTU_MAX,
	.probe = packet_probe,
	.plan = packet_plan,
	.start = packet_start,
	.sync = packet_sync,
	.unbind = packet_unbind,
	.stop = packet_stop,
	.close = packet_close,
	.read_stats = packet_read_stats,
	.describe = packet_describe,
	.receive = packet_receive,
	.transmit = packet_transmit,
};
