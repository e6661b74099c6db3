/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * --inline through AF_XDP sockets, behind weir's own XDP program, which sheds
 * early and keeps the wire up without weir.
 *
 * DPDK's af_xdp driver is not used: it pins maps in one place for all instances,
 * cannot start while a program is attached, and detaches whatever it finds when
 * it closes. Each of those breaks a restart under traffic.
 */
#include "bpf/xdp_link.h"
#include "bpf/xdp_program.h"
#include "cli/clock.h"
#include "cli/log.h"
#include "cli/offloads.h"
#include "dpdk_app/engine/packet.h"
#include "dpdk_app/ports/driver.h"
#include "dpdk_app/xdp/socket.h"

#include <bpf/libbpf.h>
#include <linux/ethtool.h>
#include <linux/if_link.h>
#include <rte_ip.h>
#include <rte_tcp.h>
#include <rte_udp.h>
#include <stdlib.h>
#include <unistd.h>

/* Silence for this long is failure. Less would let a busy host pass for a dead weir. */
#define HEARTBEAT_TIMEOUT_NS (400 * WEIR_NS_PER_MS)

/* The kernel frees the queues of a process that has just died in its own time. */
#define QUEUE_WAIT_NS (2 * WEIR_NS_PER_S)
#define QUEUE_RETRY_US 5000

#define RX_SLOTS_PER_PORT 4096
#define RX_SLOTS_MIN 512
#define TX_SLOTS 1024
#define TX_SLOTS_SHORT 128

struct xdp_port {
	struct weir_xsk *sockets; /* one for each queue; the first also sends */
	unsigned n_queues;
	bool veth;
	unsigned turn;          /* the receiving lcore's */
	atomic_bool unfinished; /* set by that lcore */

	/* The control thread's. */
	unsigned changes; /* as in weir_meta.interface_changes */
	struct weir_xdp_counters counters;
	bool bypassing, told_unfinished;
};

struct xdp {
	struct xdp_port ports[2];
	struct weir_xdp_program *program;
	int links[2];
	bool attached;
	uint64_t first_beat_ns; /* 0 once the lcores have a heartbeat of their own */
	struct weir_log_limit log_limit;
};

static struct xdp *xdp_of(const struct weir_ports *ports)
{
	return ports->state;
}

/* A sender that leaves the checksum to hardware puts that of the pseudo-header in its place. */
static bool checksum_is_unfinished(const struct rte_mbuf *pkt)
{
	const struct weir_frame frame = weir_pkt_frame(pkt);
	const struct rte_ipv4_hdr *ip = (const void *)(frame.data + WEIR_ETHER_BYTES);

	if (!weir_frame_is_plain4(frame.data, frame.len))
		return false;
	const uint32_t end = WEIR_ETHER_BYTES + rte_be_to_cpu_16(ip->total_length);
	const uint32_t field =
		WEIR_PLAIN4_PORTS + (ip->next_proto_id == WEIR_PROTO_TCP
					     ? offsetof(struct rte_tcp_hdr, cksum)
					     : offsetof(struct rte_udp_hdr, dgram_cksum));

	return field + 2 <= end && end <= frame.len &&
	       weir_load16(frame.data, field) == rte_ipv4_phdr_cksum(ip, 0) &&
	       rte_ipv4_udptcp_cksum_verify(ip, ip + 1) != 0;
}

/* The engine sees one queue, behind which the interface's queues take turns. */
static unsigned xdp_receive(struct weir_wire *wire, uint16_t port, uint16_t queue,
			    struct rte_mbuf **pkts, unsigned n, uint64_t now_ns, uint64_t *bytes)
{
	const struct weir_ports *ports = weir_ports_of(wire);
	struct xdp_port *self = &xdp_of(ports)->ports[port];
	unsigned taken = 0;

	weir_xsk_flush(&self->sockets[0]);
	for (unsigned left = self->n_queues; left && taken < n; left--) {
		taken += weir_xsk_receive(&self->sockets[self->turn], ports->pool, pkts + taken,
					  n - taken, now_ns, bytes);
		if (++self->turn == self->n_queues)
			self->turn = 0;
	}
	for (unsigned i = 0; i < taken; i++)
		pkts[i]->port = port;
	if (taken && self->veth && checksum_is_unfinished(pkts[0]))
		self->unfinished = true;
	return taken;
}

static unsigned xdp_transmit(struct weir_wire *wire, uint16_t port, uint16_t queue,
			     struct rte_mbuf **pkts, unsigned n, uint64_t now_ns)
{
	return weir_xsk_transmit(&xdp_of(weir_ports_of(wire))->ports[port].sockets[0], pkts, n);
}

static unsigned frame_bytes(const struct weir_ports *ports)
{
	return WEIR_MAX(ports->ifaces[0].mtu, ports->ifaces[1].mtu) + WEIR_FRAME_EXTRA_BYTES;
}

static int xdp_probe(struct weir_ports *ports, struct weir_err *err)
{
	const struct weir_ports_options *options = &ports->options;

	if (options->rxq > 1 || options->txq)
		return weir_fail(
			err, -EINVAL,
			"the xdp driver uses the interfaces' own queues, not --rxq or --txq: see `ethtool -L`");
	if (frame_bytes(ports) > WEIR_XSK_FRAME_BYTES_MAX)
		return weir_fail(err, -EINVAL,
				 "the xdp driver cannot carry an MTU of %u, only up to %u",
				 frame_bytes(ports) - WEIR_FRAME_EXTRA_BYTES,
				 WEIR_XSK_FRAME_BYTES_MAX - WEIR_FRAME_EXTRA_BYTES);
	if (!options->check && !weir_maps_dir(options->maps))
		return weir_fail(err, -EPERM, "the xdp driver needs the rights to use BPF");

	struct xdp *xdp = calloc(1, sizeof(*xdp));
	const unsigned ifindexes[2] = { ports->ifaces[0].index, ports->ifaces[1].index };

	if (!xdp)
		return weir_fail(err, -ENOMEM, "out of memory");
	const int ret = options->check ? 0
				       : weir_xdp_program_load(&xdp->program, options->maps,
							       ifindexes, err);

	if (ret) {
		free(xdp);
		return ret;
	}
	ports->state = xdp;
	ports->wire.sheds_early = true;
	return 0;
}

static void xdp_plan(struct weir_ports *ports, uint16_t port, const struct weir_port_wish *wish,
		     struct weir_port_grant *grant)
{
	*grant = (struct weir_port_grant){ .rx_queues = 1, .tx_queues = 1 };
}

static void xdp_configure(struct weir_ports *ports, const struct weir_config *config,
			  bool forwarding)
{
	if (xdp_of(ports)->program)
		weir_xdp_program_configure(xdp_of(ports)->program, config, forwarding);
}

static int open_socket(struct weir_xsk *xsk, const struct weir_iface *iface, unsigned queue,
		       const struct weir_xsk_shape *shape)
{
	const uint64_t deadline_ns = weir_clock_ns() + QUEUE_WAIT_NS;
	int ret;

	while ((ret = weir_xsk_open(xsk, iface->name, queue, shape)) == -EBUSY &&
	       weir_clock_ns() < deadline_ns)
		usleep(QUEUE_RETRY_US);
	return ret;
}

static int open_port(struct weir_ports *ports, uint16_t port, const struct weir_port_wish *wish,
		     struct weir_err *err)
{
	const struct weir_ports_options *options = &ports->options;
	const struct weir_iface *iface = &ports->ifaces[port];
	struct xdp_port *self = &xdp_of(ports)->ports[port];
	struct ethtool_channels channels = { .cmd = ETHTOOL_GCHANNELS };
	struct ethtool_drvinfo driver = { .cmd = ETHTOOL_GDRVINFO };

	/* An interface that answers neither has one queue, and is no veth. */
	weir_iface_ethtool(iface, &channels);
	weir_iface_ethtool(iface, &driver);
	self->veth = strcmp(driver.driver, "veth") == 0;

	const unsigned n_queues = WEIR_MAX(channels.rx_count + channels.combined_count, 1);
	const unsigned rx_slots = WEIR_MAX(RX_SLOTS_PER_PORT / n_queues, RX_SLOTS_MIN);
	const unsigned tx_slots = wish->short_tx_ring ? TX_SLOTS_SHORT : TX_SLOTS;
	struct weir_xsk_shape shape = {
		.frame_bytes = frame_bytes(ports),
		.rx_slots = rte_align32pow2(options->rxd ? options->rxd : rx_slots),
		.tx_slots = rte_align32pow2(options->txd ? options->txd : tx_slots),
	};

	if (n_queues > WEIR_XDP_QUEUES_MAX)
		return weir_fail(err, -ENOTSUP, "%s has %u queues, and the xdp driver takes %u",
				 iface->name, n_queues, WEIR_XDP_QUEUES_MAX);
	self->sockets = aligned_alloc(RTE_CACHE_LINE_SIZE, n_queues * sizeof(*self->sockets));
	if (!self->sockets)
		return weir_fail(err, -ENOMEM, "out of memory");
	for (unsigned queue = 0; queue < n_queues; queue++, shape.tx_slots = 0) {
		int ret = open_socket(&self->sockets[queue], iface, queue, &shape);

		self->n_queues++;
		if (!ret)
			ret = weir_xdp_program_add_socket(xdp_of(ports)->program, port, queue,
							  self->sockets[queue].fd);
		if (ret)
			return weir_fail(err, -EIO, "cannot open AF_XDP on queue %u of %s: %s%s",
					 queue, iface->name, strerror(-ret),
					 ret == -ENOBUFS ? " (raise `ulimit -l`)" : "");
	}
	return 0;
}

/*
 * Bypass needs the interface as weir set it up, so from here on the changes are
 * undone by whoever detaches the program, and no longer when weir ends.
 */
static void hold_interface(struct weir_ports *ports, uint16_t port)
{
	struct weir_iface *iface = &ports->ifaces[port];
	struct xdp_port *self = &xdp_of(ports)->ports[port];
	const unsigned stripping = weir_offloads_get_vlan(iface->fd, iface->name);
	char command[WEIR_OFFLOADS_COMMAND_SIZE];

	weir_offloads_set(iface->fd, iface->name, stripping, false);
	const unsigned stuck = weir_offloads_get_vlan(iface->fd, iface->name);

	if (stuck)
		weir_log(
			"%s strips VLAN tags before XDP sees them: use --driver packet, or run: %s",
			iface->name, weir_offloads_command(iface->name, stuck, command));
	self->changes = weir_maps_meta(ports->options.maps)->interface_changes[port] |
			(iface->was_down ? WEIR_XDP_BROUGHT_UP : 0) |
			(iface->offloads_turned_off | (stripping & ~stuck))
				<< WEIR_XDP_OFFLOADS_SHIFT;
	iface->was_down = false;
	iface->offloads_turned_off = 0;
	/* The far end would drop the frame, after it was counted as sent. */
	if (self->veth)
		ports->wire.ports[port].max_frame_bytes =
			iface->mtu + RTE_ETHER_HDR_LEN + RTE_VLAN_HLEN;
}

/* Repeated at every poll, since anyone may write to the map, and `set promisc` may have changed. */
static void publish(struct weir_ports *ports, uint16_t port)
{
	volatile struct weir_meta *meta = weir_maps_meta(ports->options.maps);
	const struct weir_iface *iface = &ports->ifaces[port];
	struct xdp_port *self = &xdp_of(ports)->ports[port];

	if (iface->promisc != !!(self->changes & WEIR_XDP_MADE_PROMISC) &&
	    weir_xdp_change_flags(iface->fd, iface->name, IFF_PROMISC, iface->promisc))
		self->changes ^= WEIR_XDP_MADE_PROMISC;
	meta->ifindex[port] = iface->index;
	meta->interface_changes[port] = self->changes;
	meta->heartbeat_timeout_ns = HEARTBEAT_TIMEOUT_NS;
	meta->bypass_on_failure = !ports->options.block_on_failure;
}

static int xdp_start(struct weir_ports *ports, const struct weir_port_wish *wishes,
		     struct weir_err *err)
{
	struct xdp *xdp = xdp_of(ports);
	struct weir_maps *maps = ports->options.maps;
	const unsigned ifindexes[2] = { ports->ifaces[0].index, ports->ifaces[1].index };
	int ret = 0;

	for (uint16_t port = 0; !ret && port < 2; port++)
		ret = open_port(ports, port, &wishes[port], err);
	/* Native XDP can redirect into a veth only if the far end runs XDP or GRO as well. */
	if (!ret)
		ret = weir_xdp_attach(maps, weir_xdp_program_fd(xdp->program), ifindexes,
				      !xdp->ports[0].veth && !xdp->ports[1].veth, xdp->links, err);
	if (ret)
		return ret;
	xdp->attached = true;
	for (uint16_t port = 0; port < 2; port++) {
		hold_interface(ports, port);
		publish(ports, port);
	}
	/* Nothing shows that it has happened: XDP never sees such a tag. */
	if (xdp->ports[0].veth || xdp->ports[1].veth)
		weir_log(
			"on a veth, the xdp driver loses VLAN tags that the far end offloads; for VLANs use --driver packet, or run there: ethtool -K INTERFACE txvlan off");
	/* The first beat, so that frames wait in the rings for the lcores, which start next. */
	weir_maps_meta(maps)->heartbeat_ns = xdp->first_beat_ns = weir_clock_ns();
	if (weir_maps_meta(maps)->bypass == 1)
		weir_log(
			"bypass is still on, so traffic goes round weir until `weirctl bypass off`");
	return 0;
}

static void leave_wire(struct weir_ports *ports)
{
	struct xdp *xdp = xdp_of(ports);
	struct weir_maps *maps = ports->options.maps;
	struct weir_err err;

	weir_xdp_pin(maps, xdp->links);
	publish(ports, 0);
	publish(ports, 1);
	weir_maps_meta(maps)->heartbeat_ns = 0;
	if (ports->options.bypass_on_exit)
		weir_maps_meta(maps)->bypass_on_failure = true;
	else if (weir_xdp_detach(maps, &weir_log_notes, &err))
		weir_log("%s", err.text);
	close(xdp->links[0]);
	close(xdp->links[1]);
}

/* A weir that never attached leaves its predecessor's program to go on forwarding. */
static void xdp_close(struct weir_ports *ports)
{
	struct xdp *xdp = xdp_of(ports);

	if (xdp->attached)
		leave_wire(ports);
	for (uint16_t port = 0; port < 2; port++) {
		for (unsigned queue = 0; queue < xdp->ports[port].n_queues; queue++)
			weir_xsk_close(&xdp->ports[port].sockets[queue]);
		free(xdp->ports[port].sockets);
	}
	weir_xdp_program_close(xdp->program);
	free(xdp);
	ports->state = NULL;
}

static void report_trouble(struct weir_ports *ports, uint16_t port, uint64_t newly_bypassed)
{
	struct xdp *xdp = xdp_of(ports);
	struct xdp_port *self = &xdp->ports[port];
	const char *name = ports->ifaces[port].name;
	const bool by_hand = weir_maps_meta(ports->options.maps)->bypass == 1;

	if (self->unfinished && !self->told_unfinished)
		weir_log(WEIR_UNFINISHED_CHECKSUMS, name);
	self->told_unfinished |= self->unfinished;
	if (newly_bypassed && !by_hand && !self->bypassing && !xdp->first_beat_ns)
		weir_log_limited(
			&xdp->log_limit,
			"the kernel has forwarded frames from %s itself: weir stalled, or the interface has gained queues",
			name);
	self->bypassing = by_hand || newly_bypassed;
}

/* As the XDP program decides it. */
static bool bypass_is_on(const volatile struct weir_meta *meta)
{
	const uint64_t beat_ns = meta->heartbeat_ns;

	return meta->bypass == 1 ||
	       (meta->bypass_on_failure && weir_clock_ns() - beat_ns > HEARTBEAT_TIMEOUT_NS);
}

static void xdp_read_stats(struct weir_ports *ports, uint16_t port, struct weir_device_stats *stats)
{
	struct xdp *xdp = xdp_of(ports);
	struct xdp_port *self = &xdp->ports[port];
	const uint64_t bypassed_before = self->counters.bypassed_pkts;

	self->counters = weir_xdp_program_counters(xdp->program, port);
	ports->wire.ports[port].early_shed_pkts = self->counters.shed_pkts;
	ports->wire.ports[port].early_shed_bytes = self->counters.shed_bytes;
	*stats = (struct weir_device_stats){
		.rx_pkts = self->counters.shed_pkts,
		.rx_bytes = self->counters.shed_bytes,
		.rx_missed = self->counters.blocked_pkts,
		.tx_pkts = self->sockets[0].tx_pkts,
		.tx_bytes = self->sockets[0].tx_bytes,
		.tx_errors = self->sockets[0].tx_lost,
	};
	for (const struct weir_xsk *xsk = self->sockets; xsk < self->sockets + self->n_queues;
	     xsk++) {
		stats->rx_pkts += xsk->rx_pkts;
		stats->rx_bytes += xsk->rx_bytes;
		stats->rx_missed += weir_xsk_missed(xsk);
		stats->rx_errors += xsk->rx_too_long;
		stats->rx_nombuf += xsk->rx_nombuf;
	}
	report_trouble(ports, port, self->counters.bypassed_pkts - bypassed_before);
	publish(ports, port);
	ports->wire.ports[port].bypassed_pkts = self->counters.bypassed_pkts;
	ports->wire.bypass = bypass_is_on(weir_maps_meta(ports->options.maps));
	if (port == 1 && weir_maps_meta(ports->options.maps)->heartbeat_ns > xdp->first_beat_ns)
		xdp->first_beat_ns = 0;
	weir_xdp_pin(ports->options.maps, xdp->links);
	weir_xsk_flush(&self->sockets[0]);
}

static void xdp_describe(struct weir_ports *ports, uint16_t port, enum weir_port_view view,
			 json_t *object)
{
	const struct xdp *xdp = xdp_of(ports);
	const struct xdp_port *self = &xdp->ports[port];
	LIBBPF_OPTS(bpf_xdp_query_opts, found);

	if (!xdp->attached)
		return;
	if (view == WEIR_PORT_INFO) {
		bpf_xdp_query(ports->ifaces[port].index, 0, &found);
		json_object_update_new(
			object,
			json_pack("{s:s, s:i, s:i, s:i, s:b, s:b}", "xdp_mode",
				  found.attach_mode == XDP_ATTACHED_DRV ? "native" : "generic",
				  "xdp_queues", self->n_queues, "rx_descriptors",
				  self->sockets[0].shape.rx_slots, "tx_descriptors",
				  self->sockets[0].shape.tx_slots, "early_shedding",
				  weir_xdp_program_sheds_early(xdp->program, port), "bypass",
				  weir_maps_meta(ports->options.maps)->bypass == 1));
	}
	if (view == WEIR_PORT_XSTATS)
		json_object_update_new(object, json_pack("{s:I, s:I}", "xdp_shed",
							 (json_int_t)self->counters.shed_pkts,
							 "xdp_bypassed",
							 (json_int_t)self->counters.bypassed_pkts));
}

const struct weir_port_driver weir_xdp_driver = {
	.name = "xdp",
	.probe = xdp_probe,
	.plan = xdp_plan,
	.configure = xdp_configure,
	.start = xdp_start,
	.close = xdp_close,
	.read_stats = xdp_read_stats,
	.describe = xdp_describe,
	.receive = xdp_receive,
	.transmit = xdp_transmit,
};
