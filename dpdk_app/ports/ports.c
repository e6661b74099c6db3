/* SPDX-License-Identifier: BSD-3-Clause */
/* The life of the ports: finding them, opening, polling and closing. */
#include "bpf/maps.h"
#include "cli/clock.h"
#include "cli/log.h"
#include "dpdk_app/ports/driver.h"
#include "dpdk_app/ports/eal.h"
#include "dpdk_app/ports/follow.h"
#include "dpdk_app/ports/inline.h"
#include "dpdk_app/ports/link_guard.h"
#include "dpdk_app/ports/links.h"
#include "dpdk_app/ports/monitor.h"
#include "dpdk_app/ports/pool.h"

#include <inttypes.h>
#include <pcap/dlt.h>
#include <stdlib.h>

#define MBUF_BYTES_MIN (RTE_PKTMBUF_HEADROOM + 256)
#define DESCRIPTORS_MAX 32768

/* Vector drivers round a request for packets down to a multiple of 4 or 8. */
#define VECTOR_BURST 8

static int check_range(const char *option, unsigned value, unsigned min, unsigned max,
		       struct weir_err *err)
{
	if (value && (value < min || value > max))
		return weir_fail(err, -EINVAL, "%s must be from %u to %u, not %u", option, min, max,
				 value);
	return 0;
}

static int check_options(const struct weir_ports_options *options, struct weir_err *err)
{
	if (check_range("--rxq", options->rxq, 1, WEIR_LEASES, err) ||
	    check_range("--txq", options->txq, 1, WEIR_LEASES, err) ||
	    check_range("--rxd", options->rxd, 1, DESCRIPTORS_MAX, err) ||
	    check_range("--txd", options->txd, 1, DESCRIPTORS_MAX, err) ||
	    check_range("--mbuf-size", options->mbuf_size, MBUF_BYTES_MIN, UINT16_MAX, err) ||
	    check_range("--max-pkt-len", options->max_pkt_len, 2 * RTE_ETHER_MIN_LEN,
			WEIR_FRAME_BYTES_MAX, err))
		return -EINVAL;
	return options->n_interfaces ? weir_inline_check_options(options, err) : 0;
}

/* Unless told otherwise, one mbuf holds the longest frame. */
static void size_mbufs(struct weir_ports *ports, unsigned frame_bytes)
{
	unsigned *size = &ports->options.mbuf_size;

	/* Several NICs count their buffers in whole kilobytes. */
	if (!*size)
		*size = WEIR_MAX(RTE_MBUF_DEFAULT_BUF_SIZE,
				 RTE_PKTMBUF_HEADROOM + RTE_ALIGN_CEIL(frame_bytes, 1024));
	ports->mbufs_per_frame = (frame_bytes - 1) / (*size - RTE_PKTMBUF_HEADROOM) + 1;
}

static int set_up_inline(struct weir_ports *ports, struct weir_err *err)
{
	int ret = weir_inline_find(ports, err);
	const unsigned frame_bytes = weir_ports_largest_mtu(ports) + WEIR_FRAME_EXTRA_BYTES;

	if (ret)
		return ret;
	size_mbufs(ports, frame_bytes);
	if (ports->mbufs_per_frame > 1)
		return weir_fail(
			err, -EINVAL,
			"at this MTU a kernel interface needs an --mbuf-size of at least %u",
			frame_bytes + RTE_PKTMBUF_HEADROOM);
	if (ports->options.link_follow && !ports->options.check)
		ret = weir_link_guard_start(&ports->link_guard, weir_maps_meta(ports->options.maps),
					    err);
	return ret ? ret : weir_inline_choose_driver(ports, err);
}

static int set_up_devices(struct weir_ports *ports, struct weir_err *err)
{
	const struct weir_ports_options *options = &ports->options;
	uint64_t found = 0;

	static_assert(WEIR_PORTS_MAX <= 64, "--portmask has 64 bits");
	for (uint16_t port = 0; port < WEIR_PORTS_MAX; port++)
		if (options->check ? port < weir_eal_expected_ports()
				   : rte_eth_find_next_owned_by(port, RTE_ETH_DEV_NO_OWNER) == port)
			found |= RTE_BIT64(port);
	if (!found)
		return weir_fail(
			err, weir_eal_may_find_devices() ? -ENODEV : -EINVAL,
			"no ports: DPDK found no Ethernet device. Name one with -a or --vdev (`weirctl doctor` checks binding), or use --host or --inline");
	if (weir_eal_check_devices(err))
		return -ENODEV;
	if (options->portmask & ~found)
		return weir_fail(err, -EINVAL,
				 "--portmask %#" PRIx64
				 " names a port that does not exist; the mask of all is %#" PRIx64,
				 options->portmask, found);
	for (uint16_t port = 0; port < WEIR_PORTS_MAX; port++)
		ports->wire.ports[port].present =
			(options->portmask ? options->portmask : found) >> port & 1;
	WEIR_FOREACH_PORT(port, ports)
		ports->wire.ports[port].least_burst = VECTOR_BURST;
	size_mbufs(ports, (options->max_pkt_len ? options->max_pkt_len : RTE_ETHER_MAX_LEN) +
				  2 * RTE_VLAN_HLEN);

	const int ret = weir_ethdev_driver.probe(ports, err);

	if (!ret)
		ports->chosen = ports->driver = &weir_ethdev_driver;
	return ret;
}

/*
 * On kernel interfaces the monitor thread may replace what a driver uses. An lcore does not wait
 * for that: it moves no packet in this round.
 */
static unsigned locked_receive(struct weir_wire *wire, uint16_t port, uint16_t queue,
			       struct rte_mbuf **pkts, unsigned n, uint64_t now_ns, uint64_t *bytes)
{
	struct weir_ports *ports = weir_ports_of(wire);

	if (pthread_rwlock_tryrdlock(&ports->swap_lock))
		return 0;
	n = ports->driver->receive(wire, port, queue, pkts, n, now_ns, bytes);
	pthread_rwlock_unlock(&ports->swap_lock);
	return n;
}

static unsigned locked_transmit(struct weir_wire *wire, uint16_t port, uint16_t queue,
				struct rte_mbuf **pkts, unsigned n, uint64_t now_ns)
{
	struct weir_ports *ports = weir_ports_of(wire);

	if (pthread_rwlock_tryrdlock(&ports->swap_lock))
		return 0;
	n = ports->driver->transmit(wire, port, queue, pkts, n, now_ns);
	pthread_rwlock_unlock(&ports->swap_lock);
	return n;
}

static void wire_after_stall(struct weir_wire *wire, uint64_t now_ns)
{
	const struct weir_port_driver *driver = weir_ports_of(wire)->chosen;

	if (driver->after_stall)
		driver->after_stall(wire, now_ns);
}

static void wire_plan(struct weir_wire *wire, uint16_t port, const struct weir_port_wish *wish,
		      struct weir_port_grant *grant)
{
	struct weir_ports *ports = weir_ports_of(wire);

	ports->chosen->plan(ports, port, wish, grant);
}

/* The NUMA node of all the ports that have one, or -1 if they differ. */
static int common_node(const struct weir_ports *ports)
{
	int common = -1;

	WEIR_FOREACH_PORT(port, ports) {
		const int node = ports->wire.ports[port].numa_node;

		if (node >= 0 && common >= 0 && node != common) {
			weir_log("the ports are on different NUMA nodes, which costs speed");
			return -1;
		}
		common = WEIR_MAX(common, node);
	}
	return common;
}

static int start_devices(struct weir_ports *ports, const struct weir_port_wish *wishes,
			 struct weir_err *err)
{
	WEIR_FOREACH_PORT(port, ports)
		wire_plan(&ports->wire, port, &wishes[port], &ports->records[port].grant);

	int ret = weir_ports_in_kernel(ports) ? weir_inline_start(ports, wishes, err)
					      : ports->driver->start(ports, wishes, err);

	WEIR_FOREACH_PORT(port, ports)
		if (!ret)
			ret = weir_ports_apply_settings(ports, port, err);
	return ret;
}

static void monitor_round(struct weir_ports *ports, bool query)
{
	if (weir_ports_in_kernel(ports))
		weir_follow_interfaces(ports, query);
	if (ports->driver->tend)
		ports->driver->tend(ports);
	weir_links_update(ports, query);
}

static int wire_open(struct weir_wire *wire, const struct weir_port_wish *wishes, unsigned n_mbufs,
		     struct weir_err *err)
{
	struct weir_ports *ports = weir_ports_of(wire);
	/* The engine counts packets. */
	const uint64_t n_segments = (uint64_t)n_mbufs * ports->mbufs_per_frame;

	if (ports->options.check)
		return weir_fail(err, -EINVAL, "--check opens no port");
	if (ports->pool)
		return weir_fail(err, -EIO, "the ports failed to start before: restart weir");

	int ret = weir_pool_create(WEIR_MIN(n_segments, UINT_MAX), ports->options.mbuf_size,
				   common_node(ports), &ports->pool, err);

	if (!ret)
		ret = weir_netlink_open(&ports->netlink, err);
	if (!ret)
		ret = start_devices(ports, wishes, err);
	if (ret)
		return ret;
	ports->started = true;
	weir_links_start(ports);
	weir_ports_poll(ports);
	return weir_monitor_start(ports, monitor_round, err);
}

static void initialise(struct weir_ports *ports, const struct weir_ports_options *options)
{
	memset(ports, 0, sizeof(*ports));
	ports->options = *options;
	ports->mbuf_size_given = options->mbuf_size;
	ports->notes = &weir_log_notes;
	ports->device_lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
	/* Lcores take it all the time, and would otherwise keep the monitor thread out. */
	ports->swap_lock = (pthread_rwlock_t)PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
	ports->ops = (struct weir_wire_ops){
		.plan = wire_plan,
		.open = wire_open,
		.receive =
			weir_ports_in_kernel(ports) ? locked_receive : weir_ethdev_driver.receive,
		.transmit =
			weir_ports_in_kernel(ports) ? locked_transmit : weir_ethdev_driver.transmit,
		.after_stall = wire_after_stall,
	};
	ports->wire.ops = &ports->ops;
	ports->wire.link_type = DLT_EN10MB;
	for (uint16_t port = 0; port < WEIR_PORTS_MAX; port++) {
		ports->wire.ports[port].numa_node = -1;
		ports->ifaces[port] = WEIR_NO_IFACE;
		ports->records[port].promisc = !weir_ports_on_host(ports);
	}
}

int weir_ports_create(const struct weir_ports_options *options, struct weir_ports **result,
		      struct weir_err *err)
{
	int ret = check_options(options, err);

	if (ret)
		return ret;

	struct weir_ports *ports = aligned_alloc(RTE_CACHE_LINE_SIZE, sizeof(*ports));

	if (!ports)
		return weir_fail(err, -ENOMEM, "out of memory");
	initialise(ports, options);
	ret = weir_monitor_create(ports, err);
	if (!ret)
		ret = weir_ports_in_kernel(ports) ? set_up_inline(ports, err)
						  : set_up_devices(ports, err);
	if (ret) {
		weir_ports_destroy(ports, true);
		return ret;
	}
	*result = ports;
	return 0;
}

int weir_ports_event_fd(const struct weir_ports *ports)
{
	return ports ? weir_monitor_event_fd(ports->monitor) : -1;
}

unsigned weir_ports_destroy(struct weir_ports *ports, bool failed)
{
	if (!ports)
		return 0;
	ports->failed = failed;
	weir_monitor_destroy(ports);
	weir_links_stop(ports);
	weir_link_guard_stop(ports->link_guard);
	weir_netlink_close(ports->netlink);
	if (ports->chosen)
		ports->chosen->close(ports);
	if (ports->has_substitute)
		weir_packet_driver.close(ports);
	WEIR_FOREACH_INTERFACE(port, ports)
		weir_iface_release(&ports->ifaces[port]);
	WEIR_FOREACH_PORT(port, ports)
		json_decref(ports->records[port].cleared);

	unsigned missing = weir_pool_destroy(ports->pool);

	for (unsigned i = 0; i < WEIR_LENGTH(ports->old_pools); i++)
		missing += weir_pool_destroy(ports->old_pools[i]);

	const unsigned leaked = missing - WEIR_MIN(missing, ports->kept_mbufs);

	free(ports);
	return leaked;
}

struct weir_wire *weir_ports_wire(struct weir_ports *ports)
{
	return &ports->wire;
}

bool weir_ports_have_wires(const struct weir_ports *ports)
{
	WEIR_FOREACH_PORT(port, ports)
		if (ports->records[port].link.speed_is_real)
			return true;
	return false;
}

void weir_ports_configure(struct weir_ports *ports, const struct weir_config *config,
			  bool forwarding, bool watched)
{
	if (ports && ports->chosen && ports->chosen->configure)
		ports->chosen->configure(ports, config, forwarding, watched);
}

static void read_stats(struct weir_ports *ports, uint16_t port)
{
	struct weir_device_stats *stats = &ports->records[port].stats, more;
	uint64_t *missed = &ports->wire.ports[port].missed_pkts;

	ports->chosen->read_stats(ports, port, stats);
	if (ports->has_substitute) {
		weir_packet_driver.read_stats(ports, port, &more);
		weir_device_stats_add(stats, &more);
	}
	*missed = WEIR_MAX(*missed, stats->rx_missed + stats->rx_errors);
}

/* A link that is down keeps its speed, so that a flap changes nothing. */
static void publish_speeds(struct weir_ports *ports, uint16_t port)
{
	struct weir_port_record *record = &ports->records[port];
	struct weir_speeds *speeds = &ports->wire.ports[port].speeds;
	const uint32_t disproved_mbit = record->speed_check.disproved_mbit;

	if (!ports->wire.ports[port].link_down)
		speeds->tx_mbit = record->link.speed_is_real ? record->link.speed_mbit : 0;
	speeds->rx_mbit =
		weir_speed_check(&record->speed_check, speeds->tx_mbit, record->stats.rx_pkts,
				 record->stats.rx_bytes, weir_clock_ns());
	if (speeds->tx_mbit && record->speed_check.disproved_mbit != disproved_mbit)
		weir_log(
			"port %u receives more than its speed of %u Mbit/s, so the ports that it feeds are paced to theirs; if those are not real either, give their tx `pace off`",
			port, speeds->tx_mbit);
}

void weir_ports_poll(struct weir_ports *ports)
{
	weir_monitor_log_messages(ports->monitor);
	if (!ports->started)
		return;
	pthread_rwlock_rdlock(&ports->swap_lock);
	WEIR_FOREACH_PORT(port, ports) {
		read_stats(ports, port);
		publish_speeds(ports, port);
	}
	pthread_rwlock_unlock(&ports->swap_lock);
	weir_links_log(ports);
}
