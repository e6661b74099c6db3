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
#include "cli/clock.h"
#include "cli/offloads.h"
#include "dpdk_app/ports/xdp_state.h"

#include <linux/ethtool.h>
#include <stdlib.h>
#include <unistd.h>

#define MTU_MAX (WEIR_XSK_FRAME_BYTES_MAX - WEIR_FRAME_EXTRA_BYTES)

/* No heartbeat for this long is failure. With less, a busy host would cause bypass. */
#define HEARTBEAT_TIMEOUT_NS (400 * WEIR_NS_PER_MS)

/* The kernel frees the queues of a process that has just died with some delay. */
#define QUEUE_WAIT_NS (2 * WEIR_NS_PER_S)
#define QUEUE_RETRY_US 5000

#define RX_SLOTS_PER_PORT 4096
#define RX_SLOTS_MIN 512
#define TX_SLOTS 1024
#define TX_SLOTS_SHORT 128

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
	if (!options->check && !weir_maps_dir(options->maps))
		return weir_fail(err, -EPERM, "the xdp driver needs the rights to use BPF");

	struct weir_xdp *xdp = calloc(1, sizeof(*xdp));

	if (!xdp)
		return weir_fail(err, -ENOMEM, "out of memory");
	const int ret =
		options->check ? 0 : weir_xdp_program_load(&xdp->program, options->maps, err);

	if (ret) {
		free(xdp);
		return ret;
	}
	xdp->stalls = xdp->program ? weir_xdp_program_stalls(xdp->program) : NULL;
	xdp->links[0] = xdp->links[1] = -1;
	ports->xdp = xdp;
	ports->wire.sheds_early = true;
	return 0;
}

static void xdp_plan(struct weir_ports *ports, uint16_t port, const struct weir_port_wish *wish,
		     struct weir_port_grant *grant)
{
	*grant = (struct weir_port_grant){ .rx_queues = 1, .tx_queues = 1 };
}

static void xdp_configure(struct weir_ports *ports, const struct weir_config *config,
			  bool forwarding, bool watched)
{
	if (ports->xdp->program)
		weir_xdp_program_configure(ports->xdp->program, config, forwarding, watched);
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

static bool is_veth(const struct weir_iface *iface)
{
	struct ethtool_drvinfo driver = { .cmd = ETHTOOL_GDRVINFO };

	return !weir_iface_ethtool(iface, &driver) && strcmp(driver.driver, "veth") == 0;
}

/* An interface that does not say has one. */
static unsigned count_queues(const struct weir_iface *iface)
{
	struct ethtool_channels channels = { .cmd = ETHTOOL_GCHANNELS };

	weir_iface_ethtool(iface, &channels);
	return WEIR_MAX(channels.rx_count + channels.combined_count, 1);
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
	const unsigned n_queues = count_queues(iface);
	const unsigned rx_slots = WEIR_MAX(RX_SLOTS_PER_PORT / n_queues, RX_SLOTS_MIN);

	if (n_queues > WEIR_XDP_QUEUES_MAX)
		return weir_fail(err, -ENOTSUP, "%s has %u queues, and the xdp driver takes %u",
				 iface->name, n_queues, WEIR_XDP_QUEUES_MAX);
	for (unsigned queue = self->n_queues; queue < n_queues; queue++) {
		const struct weir_xsk_shape shape = {
			.buffer_bytes = buffer_bytes(ports),
			.rx_slots =
				rte_align32pow2(ports->options.rxd ? ports->options.rxd : rx_slots),
			.tx_slots = queue ? 0 : self->tx_slots,
		};
		const bool veth = is_veth(iface);
		struct weir_xsk *xsk = NULL;
		int ret = open_socket(&xsk, iface, queue, &shape);

		if (!ret)
			ret = weir_xdp_program_add_socket(ports->xdp->program, port, queue,
							  xsk->fd);
		if (ret) {
			weir_xsk_close(xsk);
			return weir_fail(err, -EIO, "cannot open AF_XDP on queue %u of %s: %s%s",
					 queue, iface->name, strerror(-ret),
					 ret == -ENOBUFS ? " (raise `ulimit -l`)" : "");
		}
		pthread_rwlock_wrlock(&ports->swap_lock);
		self->sockets[self->n_queues++] = xsk;
		self->veth = veth;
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
	self->n_queues = 0;
	pthread_rwlock_unlock(&ports->swap_lock);
	for (unsigned queue = 0; queue < n_queues; queue++)
		weir_xsk_close(self->sockets[queue]);
}

/* A queue takes one socket at a time, so larger buffers mean a gap. Its frames count as missed. */
static int fit_queues(struct weir_ports *ports, uint16_t port, struct weir_err *err)
{
	const struct weir_xdp_port *self = &ports->xdp->ports[port];

	if (self->n_queues && self->sockets[0]->shape.buffer_bytes < buffer_bytes(ports)) {
		weir_xdp_program_set_reopening(ports->xdp->program, port, true);
		close_queues(ports, port);
	}

	const int ret = open_queues(ports, port, err);

	weir_xdp_program_set_reopening(ports->xdp->program, port, false);
	return ret;
}

/*
 * Bypass needs the interface as weir set it up, so from here on the changes are
 * undone by whoever detaches the program, and no longer when weir ends.
 */
static void take_changes(struct weir_ports *ports, uint16_t port)
{
	struct weir_iface *iface = &ports->ifaces[port];
	const unsigned earlier = weir_maps_meta(ports->options.maps)->interface_changes[port];
	const unsigned stripping = weir_offloads_get_vlan(iface->fd, iface->name);
	char command[WEIR_OFFLOADS_COMMAND_SIZE];

	weir_offloads_set(iface->fd, iface->name, stripping, false);
	const unsigned stuck = weir_offloads_get_vlan(iface->fd, iface->name);

	if (stuck)
		weir_note(
			ports->notes,
			"%s strips VLAN tags before XDP sees them: use --driver packet, or run: %s",
			iface->name, weir_offloads_command(iface->name, stuck, command));
	/* If an earlier weir died while it held the interface down, that is not how it was found.
	 */
	ports->xdp->ports[port].changes =
		(earlier & ~WEIR_XDP_HELD_DOWN) |
		(iface->was_down && !(earlier & WEIR_XDP_HELD_DOWN) ? WEIR_XDP_BROUGHT_UP : 0) |
		(iface->offloads_turned_off | (stripping & ~stuck)) << WEIR_XDP_OFFLOADS_SHIFT;
	iface->was_down = false;
	iface->offloads_turned_off = 0;
}

/* Repeated in every round, since anyone may write to the map. */
static void publish(struct weir_ports *ports, uint16_t port)
{
	volatile struct weir_meta *meta = weir_maps_meta(ports->options.maps);
	const struct weir_iface *iface = &ports->ifaces[port];
	struct weir_xdp_port *self = &ports->xdp->ports[port];
	/* A veth's far end would drop a frame with two tags, after it was counted as sent. */
	const unsigned extra_bytes = WEIR_FRAME_EXTRA_BYTES - (self->veth ? RTE_VLAN_HLEN : 0);

	if (iface->promisc != !!(self->changes & WEIR_XDP_MADE_PROMISC) &&
	    weir_xdp_change_flags(iface->fd, iface->name, IFF_PROMISC, iface->promisc))
		self->changes ^= WEIR_XDP_MADE_PROMISC;
	ports->wire.ports[port].max_frame_bytes = WEIR_MIN(iface->mtu, MTU_MAX) + extra_bytes;
	meta->ifindex[port] = iface->index;
	meta->interface_changes[port] =
		self->changes | (ports->records[port].link.held_down ? WEIR_XDP_HELD_DOWN : 0);
	meta->heartbeat_timeout_ns = HEARTBEAT_TIMEOUT_NS;
	meta->bypass_on_failure = !ports->options.block_on_failure;
}

/* Writes a heartbeat for the lcores, which start next, so that frames wait in the rings. */
static void first_heartbeat(struct weir_ports *ports)
{
	volatile struct weir_meta *meta = weir_maps_meta(ports->options.maps);

	meta->heartbeat_timeout_ns = HEARTBEAT_TIMEOUT_NS;
	meta->heartbeat_ns = ports->xdp->first_heartbeat_ns = weir_clock_ns();
}

static int attach_both(struct weir_ports *ports, bool starting, struct weir_err *err)
{
	struct weir_xdp *xdp = ports->xdp;
	struct weir_maps *maps = ports->options.maps;
	const unsigned ifindexes[2] = { ports->ifaces[0].index, ports->ifaces[1].index };

	xdp->inherited = weir_xdp_can_take_over(maps, ifindexes);
	xdp->inherited_fails_open = weir_maps_meta(maps)->bypass_on_failure;
	/* Attaching takes tens of milliseconds, through which an inherited bypass should go on. */
	if (starting && !xdp->inherited)
		first_heartbeat(ports);
	for (uint16_t port = 0; port < 2; port++)
		weir_xdp_program_set_interface(xdp->program, port, ifindexes[port]);

	/* Native XDP can redirect into a veth only if the far end runs XDP or GRO as well. */
	const int ret =
		weir_xdp_attach(maps, weir_xdp_program_fd(xdp->program), ifindexes,
				!xdp->ports[0].veth && !xdp->ports[1].veth, xdp->links, err);

	if (ret)
		return ret;
	xdp->native = weir_xdp_is_native(ifindexes[0]);
	for (uint16_t port = 0; port < 2; port++) {
		take_changes(ports, port);
		publish(ports, port);
	}
	return 0;
}

static int open_both(struct weir_ports *ports, struct weir_err *err)
{
	const int ret = open_queues(ports, 0, err);

	return ret ? ret : open_queues(ports, 1, err);
}

static int xdp_start(struct weir_ports *ports, const struct weir_port_wish *wishes,
		     struct weir_err *err)
{
	struct weir_xdp *xdp = ports->xdp;

	for (uint16_t port = 0; wishes && port < 2; port++)
		xdp->ports[port].tx_slots = ports->options.txd ? rte_align32pow2(ports->options.txd)
					    : wishes[port].short_tx_ring ? TX_SLOTS_SHORT
									 : TX_SLOTS;

	int ret = open_both(ports, err);

	if (!ret)
		ret = attach_both(ports, wishes, err);
	/* Some drivers, such as virtio_net, add queues when a native program is attached. */
	if (!ret)
		ret = open_both(ports, err);
	if (ret || !wishes)
		return ret;
	first_heartbeat(ports);
	/* Nothing shows that it has happened: XDP never sees such a tag. */
	if (xdp->ports[0].veth || xdp->ports[1].veth)
		weir_log(
			"on a veth, the xdp driver loses VLAN tags that the far end offloads; for VLANs use --driver packet, or run there: ethtool -K INTERFACE txvlan off");
	if (weir_maps_meta(ports->options.maps)->bypass == 1)
		weir_log(
			"bypass is still on, so traffic goes round weir until `weirctl bypass off`");
	return 0;
}

static int attach_port(struct weir_ports *ports, uint16_t port, bool native, struct weir_err *err)
{
	struct weir_xdp *xdp = ports->xdp;

	weir_xdp_program_set_interface(xdp->program, port, ports->ifaces[port].index);
	return weir_xdp_attach_port(ports->options.maps, weir_xdp_program_fd(xdp->program), port,
				    ports->ifaces[port].index, native, xdp->links, err);
}

/* Both ports must use one mode, so an interface without native XDP takes the other with it. */
static int attach_successor(struct weir_ports *ports, uint16_t port, struct weir_err *err)
{
	struct weir_xdp *xdp = ports->xdp;

	if (xdp->native && !xdp->ports[port].veth && !attach_port(ports, port, true, err))
		return 0;

	const int ret = attach_port(ports, port, false, err);

	if (ret || !xdp->native)
		return ret;
	xdp->native = false;
	if (xdp->links[!port] >= 0) {
		weir_xdp_detach_port(ports->options.maps, !port, xdp->links);
		attach_port(ports, !port, false, err); /* on failure, its own sync tries again */
	}
	return 0;
}

static int xdp_sync(struct weir_ports *ports, uint16_t port, struct weir_err *err)
{
	struct weir_xdp *xdp = ports->xdp;
	const unsigned queues_before = xdp->ports[port].n_queues;
	int ret = fit_queues(ports, port, err);

	if (!ret && xdp->links[port] < 0) {
		ret = attach_successor(ports, port, err);
		if (!ret) {
			take_changes(ports, port);
			ret = open_queues(ports, port, err);
		}
	}
	if (queues_before && xdp->ports[port].n_queues > queues_before)
		weir_note(ports->notes, "port %u: %s now has %u queues", port,
			  ports->ifaces[port].name, xdp->ports[port].n_queues);
	if (xdp->links[port] >= 0)
		publish(ports, port);
	weir_xdp_pin(ports->options.maps, xdp->links);
	return ret;
}

static void xdp_unbind(struct weir_ports *ports, uint16_t port)
{
	volatile struct weir_meta *meta = weir_maps_meta(ports->options.maps);

	/* An interface that has moved to another namespace would keep the program. */
	weir_xdp_detach_port(ports->options.maps, port, ports->xdp->links);
	weir_xdp_program_set_interface(ports->xdp->program, port, 0);
	meta->ifindex[port] = meta->interface_changes[port] = ports->xdp->ports[port].changes = 0;
	close_queues(ports, port);
}

/* The interfaces stay claimed, so undoing their changes is again a matter for weir's end. */
static void xdp_stop(struct weir_ports *ports)
{
	for (uint16_t port = 0; port < 2; port++) {
		const unsigned changes = ports->xdp->ports[port].changes;
		struct weir_iface *iface = &ports->ifaces[port];

		iface->was_down |= !!(changes & WEIR_XDP_BROUGHT_UP);
		iface->offloads_turned_off |= changes >> WEIR_XDP_OFFLOADS_SHIFT;
		if (changes & WEIR_XDP_MADE_PROMISC)
			weir_xdp_change_flags(iface->fd, iface->name, IFF_PROMISC, false);
		xdp_unbind(ports, port);
	}
}

/* A weir that fails leaves the wire as it found it: with an earlier weir's bypass, if any. */
static void detach_or_leave(struct weir_ports *ports)
{
	const struct weir_xdp *xdp = ports->xdp;
	struct weir_maps *maps = ports->options.maps;
	volatile struct weir_meta *meta = weir_maps_meta(maps);
	struct weir_err err;

	weir_xdp_pin(maps, xdp->links);
	for (uint16_t port = 0; port < 2; port++)
		if (xdp->links[port] >= 0)
			publish(ports, port);
	meta->heartbeat_ns = 0;
	if (ports->options.bypass_on_exit)
		meta->bypass_on_failure = true;
	else if (ports->failed && xdp->inherited)
		meta->bypass_on_failure = xdp->inherited_fails_open;
	else if (weir_xdp_detach(maps, &weir_log_notes, &err))
		weir_log("%s", err.text);
}

/* A weir that never attached leaves its predecessor's program to go on forwarding. */
static void xdp_close(struct weir_ports *ports)
{
	struct weir_xdp *xdp = ports->xdp;

	if (xdp->links[0] >= 0 || xdp->links[1] >= 0)
		detach_or_leave(ports);
	for (uint16_t port = 0; port < 2; port++) {
		if (xdp->links[port] >= 0)
			close(xdp->links[port]);
		close_queues(ports, port);
	}
	weir_xdp_program_close(xdp->program);
	free(xdp);
	ports->xdp = NULL;
}

static void report_trouble(struct weir_ports *ports, uint16_t port)
{
	struct weir_xdp *xdp = ports->xdp;
	struct weir_xdp_port *self = &xdp->ports[port];
	const char *name = ports->ifaces[port].name;
	const uint64_t bypass_ns = xdp->stalls[port].bypass_ns;

	if (self->unfinished && !self->told_unfinished) {
		weir_log(WEIR_UNFINISHED_CHECKSUMS, name);
		self->told_unfinished = true;
	}
	/* Bypass before the lcores' own first heartbeat is part of starting, and no stall. */
	if (bypass_ns != self->logged_bypass_ns &&
	    xdp->stalls[port].heartbeat_ns > xdp->first_heartbeat_ns)
		weir_log_limited(&xdp->log_limit,
				 "the kernel has forwarded frames from %s itself: weir stalled",
				 name);
	self->logged_bypass_ns = bypass_ns;
}

static void xdp_read_stats(struct weir_ports *ports, uint16_t port, struct weir_device_stats *stats)
{
	const volatile struct weir_meta *meta = weir_maps_meta(ports->options.maps);
	struct weir_xdp_port *self = &ports->xdp->ports[port];

	self->counters = weir_xdp_program_counters(ports->xdp->program, port);
	self->shed = (struct weir_early_count){ 0 };
	for (unsigned step = 0; step < WEIR_XDP_STEPS_MAX; step++) {
		ports->wire.ports[port].early_shed[step] =
			(struct weir_early_count){ self->counters.shed_pkts[step],
						   self->counters.shed_bytes[step] };
		self->shed.pkts += self->counters.shed_pkts[step];
		self->shed.bytes += self->counters.shed_bytes[step];
	}
	ports->wire.ports[port].bypassed_pkts = self->counters.bypassed_pkts;
	/* A heartbeat of 0 says that weir is ending, and its last statistics describe the run. */
	ports->wire.bypass =
		ports->driver == &weir_xdp_driver &&
		(meta->bypass == 1 || (meta->heartbeat_ns && weir_xdp_is_stalled(meta)));

	*stats = self->closed;
	stats->rx_pkts += self->shed.pkts;
	stats->rx_bytes += self->shed.bytes;
	stats->rx_missed += self->counters.blocked_pkts;
	for (unsigned queue = 0; queue < self->n_queues; queue++)
		add_socket_stats(stats, self->sockets[queue]);
	report_trouble(ports, port);
	if (self->n_queues)
		weir_xsk_flush(self->sockets[0]);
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
				       json_pack("{s:s, s:i, s:i, s:i, s:b, s:b}", "xdp_mode",
						 xdp->native ? "native" : "generic", "xdp_queues",
						 self->n_queues, "rx_descriptors", shape.rx_slots,
						 "tx_descriptors", shape.tx_slots, "early_shedding",
						 weir_xdp_program_sheds_early(xdp->program, port),
						 "bypass",
						 weir_maps_meta(ports->options.maps)->bypass == 1));
	if (view == WEIR_PORT_XSTATS)
		json_object_update_new(object,
				       json_pack("{s:I, s:I}", "xdp_shed",
						 (json_int_t)self->shed.pkts, "xdp_bypassed",
						 (json_int_t)self->counters.bypassed_pkts));
}

const struct weir_port_driver weir_xdp_driver = {
	.name = "xdp",
	.max_mtu = MTU_MAX,
	.probe = xdp_probe,
	.plan = xdp_plan,
	.configure = xdp_configure,
	.start = xdp_start,
	.sync = xdp_sync,
	.unbind = xdp_unbind,
	.stop = xdp_stop,
	.close = xdp_close,
	.read_stats = xdp_read_stats,
	.describe = xdp_describe,
	.receive = weir_xdp_receive,
	.transmit = weir_xdp_transmit,
	.after_stall = weir_xdp_after_stall,
};
