/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * --host: weir in front of the machine's own stack.
 *
 *	interface > tc program > tap > ring > rx port 0     tx port 1 > tap > interface > stack
 *	stack > interface, and a copy > ring > rx port 1    tx port 0 discards
 *
 * The interface of port 1 is the tap, so its link is up whatever the state of the cable.
 */
#include "bpf/host_filter.h"
#include "bpf/xdp_link.h"
#include "config/config.h"
#include "dpdk_app/ports/front.h"
#include "dpdk_app/ports/host_tap.h"
#include "dpdk_app/ports/inline.h"
#include "dpdk_app/ports/monitor.h"
#include "dpdk_app/ports/packet_ring.h"

#include <stdlib.h>
#include <unistd.h>

enum {
	OUTSIDE,
	INSIDE,
	N_PORTS
};

struct weir_host {
	struct weir_packet_ring rings[N_PORTS];
	struct {
		alignas(RTE_CACHE_LINE_SIZE) _Atomic uint64_t pkts;
		_Atomic uint64_t bytes, errors;
	} sent[N_PORTS];
	int tap_fd; /* under swap_lock; -1 while there is no tap */

	/* Under device_lock. */
	bool wants_copies, attached;
	unsigned changes; /* as in weir_meta.interface_changes */
	bool preceded;    /* by tcx programs, as has been logged */
};

static unsigned host_receive(struct weir_wire *wire, uint16_t port, uint16_t queue,
			     struct rte_mbuf **pkts, unsigned n, uint64_t now_ns, uint64_t *bytes)
{
	struct weir_ports *ports = weir_ports_of(wire);
	const struct weir_stamps stamps = weir_front_stamps(ports, OUTSIDE, now_ns);

	return weir_packet_ring_receive(&ports->host->rings[port], ports->pool, port, pkts, n,
					&stamps, bytes);
}

/* The stack handles the frame within the system call. */
static bool deliver(struct weir_ports *ports, struct rte_mbuf *pkt, uint64_t now_ns)
{
	struct weir_host *host = ports->host;
	const bool whole = !weir_pkt_meta(pkt)->cut_bytes;

	if (whole && write(host->tap_fd, rte_pktmbuf_mtod(pkt, void *), pkt->data_len) > 0)
		return true;
	if (!whole || errno == EINVAL) {
		weir_pkt_meta(pkt)->flags |= WEIR_PKT_REFUSED;
		host->sent[INSIDE].errors++;
	} else {
		weir_monitor_tx_failed(ports, INSIDE, errno, now_ns);
	}
	return false;
}

static unsigned host_transmit(struct weir_wire *wire, uint16_t port, uint16_t queue,
			      struct rte_mbuf **pkts, unsigned n, uint64_t now_ns)
{
	struct weir_ports *ports = weir_ports_of(wire);
	uint64_t bytes = 0;
	unsigned sent = 0;

	if (weir_front_notice_stall(ports, now_ns))
		return 0;
	while (sent < n && (port == OUTSIDE || deliver(ports, pkts[sent], now_ns)))
		bytes += weir_pkt_bytes(pkts[sent++]);
	rte_pktmbuf_free_bulk(pkts, sent);
	ports->host->sent[port].pkts += sent;
	ports->host->sent[port].bytes += bytes;
	return sent;
}

static int host_probe(struct weir_ports *ports, struct weir_err *err)
{
	if (ports->options.rxq > 1 || ports->options.txq || ports->options.txd)
		return weir_fail(err, -EINVAL, "--host has no use for --rxq, --txq or --txd");

	struct weir_host *host = aligned_alloc(RTE_CACHE_LINE_SIZE, sizeof(*host));
	const int ret =
		host ? weir_front_create(ports, err) : weir_fail(err, -ENOMEM, "out of memory");

	if (ret) {
		free(host);
		return ret;
	}
	*host = (struct weir_host){
		.rings = { { .kind = WEIR_RING_DIVERTED }, { .kind = WEIR_RING_COPIES } },
		.tap_fd = -1,
	};
	ports->host = host;
	ports->wire.ports[INSIDE].present = true;
	return 0;
}

static void host_plan(struct weir_ports *ports, uint16_t port, const struct weir_port_wish *wish,
		      struct weir_port_grant *grant)
{
	*grant = (struct weir_port_grant){ .rx_queues = 1, .tx_queues = wish->tx_queues };
}

/* A copy costs whoever sends, so they are made only while a stage reads them. */
static int fit_copies(struct weir_ports *ports, struct weir_err *err)
{
	struct weir_packet_ring *ring = &ports->host->rings[INSIDE];
	const struct weir_iface *iface = &ports->ifaces[OUTSIDE];

	if (ports->host->wants_copies && iface->index)
		return weir_packet_ring_fit(ring, ports, iface, iface->mtu, err);
	weir_packet_ring_close(ring, ports);
	return 0;
}

static void host_configure(struct weir_ports *ports, const struct weir_config *config,
			   bool forwarding, bool watched)
{
	const bool wants_copies = weir_config_find_source(config, INSIDE) != WEIR_NONE;
	struct weir_err err;

	weir_front_configure(ports, config, forwarding, watched);
	if (wants_copies == ports->host->wants_copies)
		return;
	pthread_mutex_lock(&ports->device_lock);
	ports->host->wants_copies = wants_copies;
	/* After a failure, the next sync tries again and reports it. */
	if (ports->started)
		fit_copies(ports, &err);
	pthread_mutex_unlock(&ports->device_lock);
}

static void swap_tap(struct weir_ports *ports, int fd, const struct weir_iface *tap)
{
	const int old = ports->host->tap_fd;

	weir_xdp_program_set_tap(ports->front->program, 0, 0);
	weir_packet_ring_close(&ports->host->rings[OUTSIDE], ports);
	pthread_rwlock_wrlock(&ports->swap_lock);
	ports->host->tap_fd = fd;
	ports->ifaces[INSIDE] = *tap;
	pthread_rwlock_unlock(&ports->swap_lock);
	weir_inline_link(ports, INSIDE);
	if (old >= 0)
		close(old);
}

static int fit_tap(struct weir_ports *ports, struct weir_err *err)
{
	struct weir_packet_ring *ring = &ports->host->rings[OUTSIDE];
	const int program_fd = weir_xdp_program_return_fd(ports->front->program);
	struct weir_iface tap = WEIR_NO_IFACE;
	int ret;

	if (!weir_host_tap_keep_up(&ports->ifaces[INSIDE], program_fd)) {
		if (ports->host->tap_fd >= 0)
			weir_note(ports->notes,
				  "port %u: %s or its filter has gone; making a new one", INSIDE,
				  ports->ifaces[INSIDE].name);
		swap_tap(ports, -1, &tap);
		ret = weir_host_tap_create(program_fd, &tap, err);
		if (ret < 0)
			return ret;
		swap_tap(ports, ret, &tap);
	}
	ret = weir_packet_ring_fit(ring, ports, &ports->ifaces[INSIDE], ports->ifaces[OUTSIDE].mtu,
				   err);
	if (!ret)
		weir_xdp_program_set_tap(ports->front->program, ports->ifaces[INSIDE].index,
					 weir_packet_ring_frame_bytes(ring, ports));
	return ret;
}

/* Once the program is attached, whoever detaches it undoes the changes to the interface. */
static int fit_filter(struct weir_ports *ports, struct weir_err *err)
{
	struct weir_iface *iface = &ports->ifaces[OUTSIDE];
	struct weir_host *host = ports->host;
	const bool preceded = weir_host_filter_is_preceded(iface->index);

	if (preceded && !host->preceded)
		weir_note(
			ports->notes,
			"warning: %s has tcx programs, which run first: weir gets only the frames for which they return TCX_NEXT",
			iface->name);
	host->preceded = preceded;
	weir_xdp_program_set_host(ports->front->program, iface->mac);
	/* A filter also goes with its interface, and the event for that is on its way. */
	if (host->attached &&
	    (weir_xdp_is_on_host(ports->options.maps, iface->index) || weir_iface_is_gone(iface)))
		return 0;
	if (host->attached)
		weir_note(ports->notes,
			  "port %u: the tc filter on %s, or its pin, was removed; putting it back",
			  OUTSIDE, iface->name);
	host->changes |= iface->offloads_turned_off << WEIR_XDP_OFFLOADS_SHIFT;
	weir_xdp_program_set_interface(ports->front->program, OUTSIDE, iface->index);

	const int ret = weir_xdp_attach_host(ports->options.maps,
					     weir_xdp_program_fd(ports->front->program),
					     iface->index, &host->changes, err);

	host->attached = !ret;
	if (!ret)
		iface->offloads_turned_off = 0;
	return ret;
}

static int host_sync(struct weir_ports *ports, uint16_t port, struct weir_err *err)
{
	const int ret = fit_tap(ports, err) ?: fit_copies(ports, err) ?: fit_filter(ports, err);

	if (ports->host->attached)
		weir_front_publish(ports, OUTSIDE, ports->host->changes);
	return ret;
}

static int host_start(struct weir_ports *ports, const struct weir_port_wish *wishes,
		      struct weir_err *err)
{
	volatile struct weir_meta *meta = weir_maps_meta(ports->options.maps);
	const bool inherited =
		weir_xdp_is_on_host(ports->options.maps, ports->ifaces[OUTSIDE].index);

	weir_front_begin(ports, inherited);
	ports->host->changes = inherited ? meta->interface_changes[OUTSIDE] : 0;
	/* Until the lcores run, the program must let frames pass. */
	if (!inherited)
		meta->bypass_on_failure = !ports->options.block_on_failure;

	const int ret = host_sync(ports, OUTSIDE, err);

	if (!ret)
		weir_front_started(ports);
	return ret;
}

/* The filter has gone with the interface, even if that has only left the namespace. */
static void host_unbind(struct weir_ports *ports, uint16_t port)
{
	weir_packet_ring_close(&ports->host->rings[INSIDE], ports);
	weir_xdp_record(weir_maps_meta(ports->options.maps), OUTSIDE, 0, 0);
	ports->host->attached = false;
	ports->host->changes = 0;
}

static void host_close(struct weir_ports *ports)
{
	/* Detaching goes by the pin and by `meta`, so those must be in order. */
	if (ports->host->attached && !fit_filter(ports, &(struct weir_err){ "" }))
		weir_front_publish(ports, OUTSIDE, ports->host->changes);
	if (ports->started || ports->host->attached)
		weir_front_leave(ports);
	if (ports->front->program)
		swap_tap(ports, -1, &WEIR_NO_IFACE);
	weir_packet_ring_close(&ports->host->rings[INSIDE], ports);
	weir_front_destroy(ports);
	free(ports->host);
	ports->host = NULL;
}

static void host_read_stats(struct weir_ports *ports, uint16_t port,
			    struct weir_device_stats *stats)
{
	struct weir_host *host = ports->host;

	weir_packet_ring_read_stats(&host->rings[port], stats);
	if (port == OUTSIDE)
		weir_front_add_stats(ports, port, stats);
	stats->tx_pkts = host->sent[port].pkts;
	stats->tx_bytes = host->sent[port].bytes;
	stats->tx_errors = host->sent[port].errors;
}

static void host_describe(struct weir_ports *ports, uint16_t port, enum weir_port_view view,
			  json_t *object)
{
	if (view == WEIR_PORT_INFO)
		json_object_set_new(object, "rx_descriptors",
				    json_integer(ports->host->rings[port].socket.n_slots));
	if (port == OUTSIDE)
		weir_front_describe(ports, port, view, object);
}

const struct weir_port_driver weir_host_driver = {
	.name = "host",
	.max_mtu = WEIR_MTU_MAX,
	.probe = host_probe,
	.plan = host_plan,
	.configure = host_configure,
	.start = host_start,
	.sync = host_sync,
	.unbind = host_unbind,
	.close = host_close,
	.read_stats = host_read_stats,
	.describe = host_describe,
	.receive = host_receive,
	.transmit = host_transmit,
	.after_stall = weir_front_after_stall,
};
