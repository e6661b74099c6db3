/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Kernel interfaces through AF_XDP sockets, behind weir's own XDP program, which sheds
 * early and keeps the wire up without weir.
 *
 * DPDK's af_xdp driver is not used: it pins maps in one place for all instances,
 * cannot start while a program is attached, and detaches whatever it finds when
 * it closes. Each of those breaks a restart under traffic.
 */
#include "bpf/xdp_link.h"
#include "cli/clock.h"
#include "cli/offloads.h"
#include "dpdk_app/ports/xdp_attach.h"
#include "dpdk_app/ports/xdp_state.h"

#include <stdlib.h>
#include <unistd.h>

#define MTU_MAX (WEIR_XSK_FRAME_BYTES_MAX - WEIR_FRAME_EXTRA_BYTES)

/* The kernel frees the queues of a process that has just died with some delay. */
#define QUEUE_WAIT_NS (2 * WEIR_NS_PER_S)
#define QUEUE_RETRY_US 5000

#define RX_SLOTS_PER_PORT 4096
#define RX_SLOTS_MIN 512

static int xdp_probe(struct weir_ports *ports, struct weir_err *err)
{
	const struct weir_ports_options *options = &ports->options;

	if (options->rxq > 1 || options->txq)
		return weir_fail(
			err, -EINVAL,
			"the xdp driver uses the interfaces' own queues, not --rxq or --txq: see `ethtool -L`");
	if (weir_ports_largest_mtu(ports) > MTU_MAX)
		return weir_fail(err, -EINVAL,
				 "the xdp driver cannot carry an MTU of %u, only up to %u",
				 weir_ports_largest_mtu(ports), MTU_MAX);

	struct weir_xdp *xdp =
		calloc(1, sizeof(*xdp) + options->n_interfaces * sizeof(*xdp->ports));
	const int ret =
		xdp ? weir_front_create(ports, err) : weir_fail(err, -ENOMEM, "out of memory");

	if (ret) {
		free(xdp);
		return ret;
	}
	WEIR_FOREACH_INTERFACE(port, ports)
		xdp->ports[port].link = -1;
	ports->xdp = xdp;
	return 0;
}

/* A socket sends on the queue that it receives from. */
static unsigned most_senders(const struct weir_iface *iface)
{
	const struct weir_iface_queues queues = weir_iface_queues(iface);

	return WEIR_MIN(queues.rx, queues.tx);
}

static void xdp_plan(struct weir_ports *ports, uint16_t port, const struct weir_port_wish *wish,
		     struct weir_port_grant *grant)
{
	const struct weir_iface *iface = &ports->ifaces[port];
	const uint32_t speed_mbit =
		ports->records[port].link.speed_is_real ? weir_iface_speed(iface) : 0;

	*grant = (struct weir_port_grant){
		.rx_queues = 1,
		.tx_queues = WEIR_MIN(wish->tx_queues, most_senders(iface)),
		.tx_ring_pkts = ports->options.txd
					? rte_align32pow2(ports->options.txd)
					: weir_speed_tx_ring(speed_mbit, wish->short_tx_ring),
	};
}

static int open_socket(struct weir_xsk **xsk, const struct weir_iface *iface, unsigned queue,
		       const struct weir_xsk_shape *shape)
{
	const uint64_t deadline_ns = weir_clock_ns() + QUEUE_WAIT_NS;
	int ret;

	while ((ret = weir_xsk_open(xsk, iface->name, queue, shape)) == -EBUSY &&
	       weir_clock_ns() < deadline_ns)
		usleep(QUEUE_RETRY_US);
	return ret;
}

static unsigned buffer_bytes(const struct weir_ports *ports)
{
	return weir_xsk_buffer_bytes(weir_ports_largest_mtu(ports) + WEIR_FRAME_EXTRA_BYTES);
}

/* Gives a socket to each queue that has none. The kernel does not remove a queue that has one. */
static int open_queues(struct weir_ports *ports, uint16_t port, struct weir_err *err)
{
	const struct weir_iface *iface = &ports->ifaces[port];
	struct weir_xdp_port *self = &ports->xdp->ports[port];
	const struct weir_port_grant *grant = &ports->records[port].grant;
	const unsigned n_queues = weir_iface_queues(iface).rx;
	/* Queues that come later do not send, since that would move a tx to another. */
	const unsigned n_senders =
		self->n_queues ? 0 : WEIR_MIN(grant->tx_queues, most_senders(iface));
	const unsigned rx_slots = WEIR_MAX(RX_SLOTS_PER_PORT / n_queues, RX_SLOTS_MIN);

	if (n_queues > WEIR_XDP_QUEUES_MAX)
		return weir_fail(err, -ENOTSUP, "%s has %u queues, and the xdp driver takes %u",
				 iface->name, n_queues, WEIR_XDP_QUEUES_MAX);
	for (unsigned queue = self->n_queues; queue < n_queues; queue++) {
		const struct weir_xsk_shape shape = {
			.buffer_bytes = buffer_bytes(ports),
			.rx_slots =
				rte_align32pow2(ports->options.rxd ? ports->options.rxd : rx_slots),
			.tx_slots = queue < n_senders ? grant->tx_ring_pkts : 0,
		};
		struct weir_xsk *xsk = NULL;
		int ret = open_socket(&xsk, iface, queue, &shape);

		if (!ret)
			ret = weir_xdp_program_add_socket(ports->front->program, port, queue,
							  xsk->fd);
		if (ret) {
			weir_xsk_close(xsk);
			return weir_fail(err, -EIO, "cannot open AF_XDP on queue %u of %s: %s%s",
					 queue, iface->name, strerror(-ret),
					 ret == -ENOBUFS ? " (raise `ulimit -l`)" : "");
		}
		pthread_rwlock_wrlock(&ports->swap_lock);
		self->sockets[self->n_queues++] = xsk;
		self->n_senders += queue < n_senders;
		self->veth = !strcmp(iface->driver, "veth");
		pthread_rwlock_unlock(&ports->swap_lock);
	}
	return 0;
}

static void add_socket_stats(struct weir_device_stats *stats, const struct weir_xsk *xsk)
{
	const struct weir_device_stats own = {
		.rx_pkts = xsk->rx_pkts,
		.rx_bytes = xsk->rx_bytes,
		.rx_missed = weir_xsk_missed(xsk),
		.rx_errors = xsk->rx_too_long,
		.rx_nombuf = xsk->rx_nombuf,
		.tx_pkts = xsk->tx_pkts,
		.tx_bytes = xsk->tx_bytes,
		.tx_errors = xsk->tx_lost,
	};

	weir_device_stats_add(stats, &own);
}

/* Frames that no lcore has fetched count as missed. */
static void close_queues(struct weir_ports *ports, uint16_t port)
{
	struct weir_xdp_port *self = &ports->xdp->ports[port];
	const unsigned n_queues = self->n_queues;

	pthread_rwlock_wrlock(&ports->swap_lock);
	for (unsigned queue = 0; queue < n_queues; queue++) {
		add_socket_stats(&self->closed, self->sockets[queue]);
		self->closed.rx_missed += weir_xsk_waiting(self->sockets[queue]);
	}
	self->n_queues = self->n_senders = 0;
	pthread_rwlock_unlock(&ports->swap_lock);
	for (unsigned queue = 0; queue < n_queues; queue++)
		weir_xsk_close(self->sockets[queue]);
}

/* A queue takes one socket at a time, so larger buffers mean a gap. Its frames count as missed. */
static int fit_queues(struct weir_ports *ports, uint16_t port, struct weir_err *err)
{
	const struct weir_xdp_port *self = &ports->xdp->ports[port];

	if (self->n_queues && self->sockets[0]->shape.buffer_bytes < buffer_bytes(ports)) {
		weir_xdp_program_set_reopening(ports->front->program, port, true);
		close_queues(ports, port);
	}

	const int ret = open_queues(ports, port, err);

	weir_xdp_program_set_reopening(ports->front->program, port, false);
	return ret;
}

/*
 * Bypass needs the interface as weir set it up, so from here on the changes are
 * undone by whoever detaches the program, and no longer when weir ends.
 */
static void take_changes(struct weir_ports *ports, uint16_t port)
{
	struct weir_iface *iface = &ports->ifaces[port];
	const unsigned earlier = *weir_xdp_changes(weir_maps_meta(ports->options.maps), port);
	const unsigned stripping = weir_offloads_get_vlan(iface->fd, iface->name);
	char command[WEIR_OFFLOADS_COMMAND_SIZE];

	weir_offloads_set(iface->fd, iface->name, stripping, false);
	const unsigned stuck = weir_offloads_get_vlan(iface->fd, iface->name);

	if (stuck)
		weir_note(
			ports->notes,
			"%s strips VLAN tags before XDP sees them: use --driver packet, or run: %s",
			iface->name, weir_offloads_command(iface->name, stuck, command));
	/*
	 * If an earlier weir died while it held the interface down, that is not how it was found.
	 */
	ports->xdp->ports[port].changes =
		(earlier & ~WEIR_XDP_HELD_DOWN) |
		(iface->was_down && !(earlier & WEIR_XDP_HELD_DOWN) ? WEIR_XDP_BROUGHT_UP : 0) |
		(iface->offloads_turned_off | (stripping & ~stuck)) << WEIR_XDP_OFFLOADS_SHIFT;
	ports->xdp->ports[port].has_changes = true;
	iface->was_down = false;
	iface->offloads_turned_off = 0;
}

static void publish(struct weir_ports *ports, uint16_t port)
{
	const struct weir_iface *iface = &ports->ifaces[port];
	struct weir_xdp_port *self = &ports->xdp->ports[port];
	/* A veth's far end would drop a frame with two tags, after it was counted as sent. */
	const unsigned extra_bytes = WEIR_FRAME_EXTRA_BYTES - (self->veth ? RTE_VLAN_HLEN : 0);

	if (iface->promisc != !!(self->changes & WEIR_XDP_MADE_PROMISC) &&
	    weir_xdp_change_flags(iface->fd, iface->name, IFF_PROMISC, iface->promisc))
		self->changes ^= WEIR_XDP_MADE_PROMISC;
	ports->wire.ports[port].max_frame_bytes = WEIR_MIN(iface->mtu, MTU_MAX) + extra_bytes;
	weir_front_publish(ports, port,
			   self->changes |
				   (ports->records[port].link.held_down ? WEIR_XDP_HELD_DOWN : 0));
	weir_xdp_pin(ports->options.maps, port, self->link);
}

static int open_all(struct weir_ports *ports, struct weir_err *err)
{
	int ret = 0;

	WEIR_FOREACH_INTERFACE(port, ports)
		if (!ret)
			ret = open_queues(ports, port, err);
	return ret;
}

static int xdp_start(struct weir_ports *ports, const struct weir_port_wish *wishes,
		     struct weir_err *err)
{
	bool veth = false;
	int ret = open_all(ports, err);

	if (ret)
		return ret;
	if (wishes)
		weir_front_begin(ports, weir_xdp_finds_own(ports));
	ret = weir_xdp_attach_all(ports, err);
	WEIR_FOREACH_INTERFACE(port, ports) {
		if (ports->xdp->ports[port].link < 0)
			continue;
		take_changes(ports, port);
		publish(ports, port);
		veth |= ports->xdp->ports[port].veth;
	}
	/* Some drivers, such as virtio_net, add queues when a native program is attached. */
	if (ret || (ret = open_all(ports, err)) || !wishes)
		return ret;
	weir_front_started(ports);
	/* Nothing shows that it has happened: XDP never sees such a tag. */
	if (veth)
		weir_log(
			"on a veth, the xdp driver loses VLAN tags that the far end offloads; for VLANs use --driver packet, or run there: ethtool -K INTERFACE txvlan off");
	return 0;
}

static int xdp_sync(struct weir_ports *ports, uint16_t port, struct weir_err *err)
{
	const struct weir_xdp_port *self = &ports->xdp->ports[port];
	const unsigned queues_before = self->n_queues;
	int ret = fit_queues(ports, port, err);

	if (!ret && self->link < 0)
		ret = weir_xdp_attach_successor(ports, port, err);
	if (self->link >= 0 && !self->has_changes) {
		take_changes(ports, port);
		ret = open_queues(ports, port, err);
	}
	if (queues_before && self->n_queues > queues_before)
		weir_note(ports->notes, "port %u: %s now has %u queues", port,
			  ports->ifaces[port].name, self->n_queues);
	if (self->link >= 0)
		publish(ports, port);
	return ret;
}

static void xdp_unbind(struct weir_ports *ports, uint16_t port)
{
	struct weir_xdp_port *self = &ports->xdp->ports[port];

	/* An interface that has moved to another namespace would keep the program. */
	weir_xdp_detach_port(ports->options.maps, port, &self->link);
	weir_xdp_program_set_interface(ports->front->program, port, 0);
	weir_xdp_record(weir_maps_meta(ports->options.maps), port, 0, 0);
	self->changes = 0;
	self->has_changes = false;
	close_queues(ports, port);
}

/* The interfaces stay claimed, so undoing their changes is again a matter for weir's end. */
static void xdp_stop(struct weir_ports *ports)
{
	WEIR_FOREACH_INTERFACE(port, ports) {
		const unsigned changes = ports->xdp->ports[port].changes;
		struct weir_iface *iface = &ports->ifaces[port];

		iface->was_down |= !!(changes & WEIR_XDP_BROUGHT_UP);
		iface->offloads_turned_off |= changes >> WEIR_XDP_OFFLOADS_SHIFT;
		if (changes & WEIR_XDP_MADE_PROMISC)
			weir_xdp_change_flags(iface->fd, iface->name, IFF_PROMISC, false);
		xdp_unbind(ports, port);
	}
}

/* A weir that never attached leaves its predecessor's program to go on forwarding. */
static void xdp_close(struct weir_ports *ports)
{
	struct weir_xdp *xdp = ports->xdp;
	bool attached = false;

	WEIR_FOREACH_INTERFACE(port, ports) {
		if (xdp->ports[port].link >= 0)
			publish(ports, port);
		attached |= xdp->ports[port].link >= 0;
	}
	if (attached)
		weir_front_leave(ports);
	WEIR_FOREACH_INTERFACE(port, ports) {
		if (xdp->ports[port].link >= 0)
			close(xdp->ports[port].link);
		close_queues(ports, port);
	}
	weir_front_destroy(ports);
	free(xdp);
	ports->xdp = NULL;
}

static void xdp_read_stats(struct weir_ports *ports, uint16_t port, struct weir_device_stats *stats)
{
	struct weir_xdp_port *self = &ports->xdp->ports[port];

	*stats = self->closed;
	weir_front_add_stats(ports, port, stats);
	for (unsigned queue = 0; queue < self->n_queues; queue++) {
		add_socket_stats(stats, self->sockets[queue]);
		weir_xsk_flush(self->sockets[queue]);
	}
	if (self->unfinished && !self->told_unfinished) {
		weir_log(WEIR_UNFINISHED_CHECKSUMS, ports->ifaces[port].name);
		self->told_unfinished = true;
	}
}

static void xdp_describe(struct weir_ports *ports, uint16_t port, enum weir_port_view view,
			 json_t *object)
{
	const struct weir_xdp *xdp = ports->xdp;
	const struct weir_xdp_port *self = &xdp->ports[port];
	const struct weir_xsk_shape shape =
		self->n_queues ? self->sockets[0]->shape : (struct weir_xsk_shape){ 0 };

	if (view == WEIR_PORT_INFO)
		json_object_update_new(object,
				       json_pack("{s:s, s:i, s:i, s:i}", "xdp_mode",
						 xdp->native ? "native" : "generic", "xdp_queues",
						 self->n_queues, "rx_descriptors", shape.rx_slots,
						 "tx_descriptors", shape.tx_slots));
	weir_front_describe(ports, port, view, object);
}

const struct weir_port_driver weir_xdp_driver = {
	.name = "xdp",
	.max_mtu = MTU_MAX,
	.probe = xdp_probe,
	.plan = xdp_plan,
	.configure = weir_front_configure,
	.start = xdp_start,
	.sync = xdp_sync,
	.unbind = xdp_unbind,
	.stop = xdp_stop,
	.close = xdp_close,
	.read_stats = xdp_read_stats,
	.describe = xdp_describe,
	.receive = weir_xdp_receive,
	.transmit = weir_xdp_transmit,
	.after_stall = weir_front_after_stall,
};
