/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * --inline through AF_PACKET sockets, which work on any Ethernet interface.
 *
 * DPDK has a driver for them, but it cannot serve inline: it cuts long frames
 * without a word, turns 802.1ad tags into 802.1Q, forwards what this host sends,
 * never reports loss, and may block in tx. This one receives from a mapped ring,
 * and sends each burst with one sendmmsg, which gives a result for each frame.
 */
#include "cli/log.h"
#include "dpdk_app/engine/meta.h"
#include "dpdk_app/ports/driver.h"
#include "dpdk_app/ports/monitor.h"

#include <arpa/inet.h>
#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <stdalign.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define RING_SLOTS_DEFAULT 4096
#define RING_BLOCK_BYTES (128 * 1024)

/* The kernel puts its header and an address in front of the frame, and aligns the IP header. */
#define SLOT_HEADER_BYTES (TPACKET_ALIGN(TPACKET2_HDRLEN) + TPACKET_ALIGNMENT)

#define ADDRESSES_BYTES (2 * ETH_ALEN)

/* A port's two sockets on one interface. */
struct sockets {
	int rx_fd, tx_fd;
	char *ring;                   /* NULL while the port has no sockets */
	unsigned n_slots, slot_bytes; /* both powers of two */
};

#define NO_SOCKETS ((struct sockets){ .rx_fd = -1, .tx_fd = -1 })

struct weir_packet_port {
	struct sockets sockets; /* under swap_lock */

	/* Written by the lcore that receives. */
	alignas(RTE_CACHE_LINE_SIZE) unsigned next_slot;
	_Atomic uint64_t rx_pkts, rx_bytes, rx_nombuf, rx_too_long, rx_unfinished;

	/* Written by every lcore that sends. */
	alignas(RTE_CACHE_LINE_SIZE) _Atomic uint64_t tx_pkts;
	_Atomic uint64_t tx_bytes, tx_too_long;

	/* The control thread's, and the monitor's while it holds swap_lock for writing. */
	alignas(RTE_CACHE_LINE_SIZE) uint64_t rx_missed;
	bool told_rx_too_long, told_unfinished, told_tx_too_long;
};

static struct weir_packet_port *port_of(struct weir_ports *ports, uint16_t port)
{
	return &ports->packet_ports[port];
}

static void count(_Atomic uint64_t *counter, uint64_t amount)
{
	atomic_fetch_add_explicit(counter, amount, memory_order_relaxed);
}

static struct tpacket2_hdr *slot_at(const struct sockets *sockets, unsigned slot)
{
	return (void *)(sockets->ring +
			(size_t)(slot & (sockets->n_slots - 1)) * sockets->slot_bytes);
}

/* Copies a frame out of the ring, with the VLAN tag that the kernel took off. */
static bool copy_frame(const struct tpacket2_hdr *slot, struct rte_mbuf *pkt)
{
	const unsigned tag_bytes = slot->tp_status & TP_STATUS_VLAN_VALID ? RTE_VLAN_HLEN : 0;
	const char *from = (const char *)slot + slot->tp_mac;
	char *to = rte_pktmbuf_mtod(pkt, char *);

	if (slot->tp_snaplen != slot->tp_len ||
	    slot->tp_len + tag_bytes > rte_pktmbuf_tailroom(pkt))
		return false;
	memcpy(to + tag_bytes, from, slot->tp_len);
	if (tag_bytes) {
		const uint16_t tag[] = { htons(slot->tp_vlan_tpid), htons(slot->tp_vlan_tci) };

		memcpy(to, from, ADDRESSES_BYTES);
		memcpy(to + ADDRESSES_BYTES, tag, sizeof(tag));
	}
	pkt->pkt_len = pkt->data_len = slot->tp_len + tag_bytes;
	return true;
}

static unsigned packet_receive(struct weir_wire *wire, uint16_t port, uint16_t queue,
			       struct rte_mbuf **pkts, unsigned n, uint64_t now_ns, uint64_t *bytes)
{
	struct weir_ports *ports = weir_ports_of(wire);
	struct weir_packet_port *self = port_of(ports, port);
	unsigned taken = 0;

	for (unsigned i = 0; self->sockets.ring && i < n; i++) {
		struct tpacket2_hdr *slot = slot_at(&self->sockets, self->next_slot);
		/* The partner of this acquire, and of the release below, is the kernel. */
		const uint32_t status = __atomic_load_n(&slot->tp_status, __ATOMIC_ACQUIRE);

		if (!(status & TP_STATUS_USER))
			break;

		struct rte_mbuf *pkt = rte_pktmbuf_alloc(ports->pool);

		if (weir_unlikely(!pkt)) {
			count(&self->rx_nombuf, 1); /* the frame waits in the ring */
			break;
		}
		if (weir_unlikely(status & TP_STATUS_CSUMNOTREADY))
			count(&self->rx_unfinished, 1);
		if (weir_likely(copy_frame(slot, pkt))) {
			pkt->port = port;
			pkts[taken++] = pkt;
		} else {
			count(&self->rx_too_long, 1);
			rte_pktmbuf_free(pkt);
		}
		__atomic_store_n(&slot->tp_status, TP_STATUS_KERNEL, __ATOMIC_RELEASE);
		self->next_slot++;
	}
	if (taken) {
		const uint64_t taken_bytes = weir_pkt_meta_stamp(pkts, taken, now_ns);

		count(&self->rx_pkts, taken);
		count(&self->rx_bytes, taken_bytes);
		*bytes += taken_bytes;
	}
	return taken;
}

/* With --inline an mbuf holds any frame, so there are no chains. */
static unsigned packet_transmit(struct weir_wire *wire, uint16_t port, uint16_t queue,
				struct rte_mbuf **pkts, unsigned n, uint64_t now_ns)
{
	struct weir_ports *ports = weir_ports_of(wire);
	struct weir_packet_port *self = port_of(ports, port);
	struct mmsghdr messages[WEIR_BURST_MAX];
	struct iovec frames[WEIR_BURST_MAX];
	uint64_t bytes = 0;

	if (!self->sockets.ring)
		return 0;
	n = WEIR_MIN(n, WEIR_BURST_MAX);
	for (unsigned i = 0; i < n; i++) {
		frames[i] = (struct iovec){ rte_pktmbuf_mtod(pkts[i], void *), pkts[i]->data_len };
		messages[i].msg_hdr = (struct msghdr){ .msg_iov = &frames[i], .msg_iovlen = 1 };
	}

	const int sent = sendmmsg(self->sockets.tx_fd, messages, n, MSG_DONTWAIT);

	/* Only the first frame's error is reported; a later one's comes with the next call. */
	if (sent < 0 && errno == EMSGSIZE) {
		weir_pkt_meta(pkts[0])->flags |= WEIR_PKT_REFUSED;
		count(&self->tx_too_long, 1);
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
	count(&self->tx_pkts, sent);
	count(&self->tx_bytes, bytes);
	return sent;
}

static int packet_probe(struct weir_ports *ports, struct weir_err *err)
{
	if (ports->options.rxq > 1 || ports->options.txq || ports->options.txd)
		return weir_fail(err, -EINVAL,
				 "the packet driver has no use for --rxq, --txq or --txd");
	ports->packet_ports =
		aligned_alloc(RTE_CACHE_LINE_SIZE, 2 * sizeof(struct weir_packet_port));
	if (!ports->packet_ports)
		return weir_fail(err, -ENOMEM, "out of memory");
	for (uint16_t port = 0; port < 2; port++)
		*port_of(ports, port) = (struct weir_packet_port){ .sockets = NO_SOCKETS };
	return 0;
}

/* Any number of lcores may send on one socket. Its buffer is as short as a short tx ring. */
static void packet_plan(struct weir_ports *ports, uint16_t port, const struct weir_port_wish *wish,
			struct weir_port_grant *grant)
{
	*grant = (struct weir_port_grant){ .rx_queues = 1,
					   .tx_queues = WEIR_MAX(wish->tx_queues, 1) };
}

static int set_option(int fd, int option, int value)
{
	return setsockopt(fd, SOL_PACKET, option, &value, sizeof(value));
}

/* A socket receives nothing until it is bound to a protocol, so no stray frame gets in. */
static int bind_to(int fd, const struct weir_iface *iface, uint16_t protocol)
{
	const struct sockaddr_ll address = {
		.sll_family = AF_PACKET,
		.sll_protocol = htons(protocol),
		.sll_ifindex = iface->index,
	};

	return bind(fd, (const struct sockaddr *)&address, sizeof(address));
}

/* Returns -1 and sets errno on failure. The receiving socket is not bound yet. */
static int open_sockets(struct sockets *sockets, const struct weir_iface *iface)
{
	const size_t ring_bytes = (size_t)sockets->n_slots * sockets->slot_bytes;
	const struct tpacket_req ring = {
		.tp_block_size = RING_BLOCK_BYTES,
		.tp_block_nr = ring_bytes / RING_BLOCK_BYTES,
		.tp_frame_size = sockets->slot_bytes,
		.tp_frame_nr = sockets->n_slots,
	};

	sockets->rx_fd = socket(AF_PACKET, SOCK_RAW | SOCK_CLOEXEC, 0);
	sockets->tx_fd = socket(AF_PACKET, SOCK_RAW | SOCK_CLOEXEC, 0);
	if (sockets->rx_fd < 0 || sockets->tx_fd < 0 ||
	    set_option(sockets->rx_fd, PACKET_VERSION, TPACKET_V2) ||
	    set_option(sockets->rx_fd, PACKET_IGNORE_OUTGOING, 1) ||
	    setsockopt(sockets->rx_fd, SOL_PACKET, PACKET_RX_RING, &ring, sizeof(ring)))
		return -1;

	void *memory =
		mmap(NULL, ring_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, sockets->rx_fd, 0);

	if (memory == MAP_FAILED)
		return -1;
	sockets->ring = memory;
	return bind_to(sockets->tx_fd, iface, 0);
}

static void close_sockets(const struct sockets *sockets)
{
	if (sockets->ring)
		munmap(sockets->ring, (size_t)sockets->n_slots * sockets->slot_bytes);
	if (sockets->rx_fd >= 0)
		close(sockets->rx_fd);
	if (sockets->tx_fd >= 0)
		close(sockets->tx_fd);
}

/* Reading resets the kernel's counters. */
static void collect_missed(struct weir_packet_port *self)
{
	struct tpacket_stats kernel;
	socklen_t size = sizeof(kernel);

	if (!getsockopt(self->sockets.rx_fd, SOL_PACKET, PACKET_STATISTICS, &kernel, &size))
		self->rx_missed += kernel.tp_drops;
}

/*
 * Replaces a port's sockets and closes the old ones, whose unread frames count as missed. The
 * new ring starts to fill only when no lcore can read the old one, so no frame comes twice.
 * Returns 0 or a negative errno.
 */
static int swap_sockets(struct weir_ports *ports, uint16_t port, struct sockets next)
{
	struct weir_packet_port *self = port_of(ports, port);

	pthread_rwlock_wrlock(&ports->swap_lock);
	const int ret =
		next.ring && bind_to(next.rx_fd, &ports->ifaces[port], ETH_P_ALL) ? -errno : 0;
	const struct sockets unused = ret ? next : self->sockets;

	if (!ret) {
		collect_missed(self);
		for (unsigned slot = 0; slot < unused.n_slots; slot++)
			self->rx_missed += slot_at(&unused, slot)->tp_status & TP_STATUS_USER;
		self->sockets = next;
		self->next_slot = 0;
	}
	pthread_rwlock_unlock(&ports->swap_lock);
	close_sockets(&unused);
	return ret;
}

/* Opens the sockets if there are none, or if the MTU has outgrown the ring's slots. */
static int packet_sync(struct weir_ports *ports, uint16_t port, struct weir_err *err)
{
	const unsigned slots = ports->options.rxd ? ports->options.rxd : RING_SLOTS_DEFAULT;
	const struct weir_iface *iface = &ports->ifaces[port];
	const unsigned mtu = WEIR_MIN(WEIR_MAX(iface->mtu, RTE_ETHER_MTU), WEIR_MTU_MAX);
	struct sockets next = NO_SOCKETS;
	int ret;

	ports->wire.ports[port].max_frame_bytes = 0; /* the kernel checks each frame's length */
	next.slot_bytes = rte_align32pow2(SLOT_HEADER_BYTES + WEIR_FRAME_EXTRA_BYTES + mtu);
	next.n_slots = rte_align32pow2(WEIR_MAX(slots, RING_BLOCK_BYTES / next.slot_bytes));
	if (next.slot_bytes <= port_of(ports, port)->sockets.slot_bytes)
		return 0;
	if (open_sockets(&next, iface)) {
		ret = -errno;
		close_sockets(&next);
	} else {
		ret = swap_sockets(ports, port, next);
	}
	if (ret)
		return weir_fail(err, -EIO, "cannot open a packet ring on %s: %s", iface->name,
				 strerror(-ret));
	return 0;
}

static void packet_unbind(struct weir_ports *ports, uint16_t port)
{
	swap_sockets(ports, port, NO_SOCKETS);
}

static int packet_start(struct weir_ports *ports, const struct weir_port_wish *wishes,
			struct weir_err *err)
{
	const int ret = packet_sync(ports, 0, err);

	return ret ? ret : packet_sync(ports, 1, err);
}

static void packet_stop(struct weir_ports *ports)
{
	packet_unbind(ports, 0);
	packet_unbind(ports, 1);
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
	if (first_time(self->rx_unfinished, &self->told_unfinished))
		weir_log(WEIR_UNFINISHED_CHECKSUMS, iface->name);
	if (first_time(self->rx_too_long, &self->told_rx_too_long))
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

	collect_missed(self);
	*stats = (struct weir_device_stats){
		.rx_pkts = self->rx_pkts,
		.rx_bytes = self->rx_bytes,
		.rx_missed = self->rx_missed,
		.rx_errors = self->rx_too_long,
		.rx_nombuf = self->rx_nombuf,
		.tx_pkts = self->tx_pkts,
		.tx_bytes = self->tx_bytes,
		.tx_errors = self->tx_too_long,
	};
	report_trouble(self, &ports->ifaces[port]);
}

static void packet_describe(struct weir_ports *ports, uint16_t port, enum weir_port_view view,
			    json_t *object)
{
	const struct weir_packet_port *self = port_of(ports, port);

	if (view == WEIR_PORT_INFO)
		json_object_set_new(object, "rx_descriptors", json_integer(self->sockets.n_slots));
	if (view == WEIR_PORT_XSTATS)
		json_object_set_new(object, "rx_unfinished_checksums",
				    json_integer(self->rx_unfinished));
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
