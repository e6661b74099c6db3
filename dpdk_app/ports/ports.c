/* SPDX-License-Identifier: BSD-3-Clause */
/* The life of the ports: finding them, choosing a driver, opening, polling and closing. */
#include "bpf/xdp_link.h"
#include "cli/log.h"
#include "dpdk_app/ports/driver.h"
#include "dpdk_app/ports/eal.h"
#include "dpdk_app/ports/links.h"
#include "dpdk_app/ports/pool.h"

#include <inttypes.h>
#include <pcap/dlt.h>
#include <stdlib.h>
#include <strings.h>

#define MBUF_BYTES_MIN (RTE_PKTMBUF_HEADROOM + 256)
#define DESCRIPTORS_MAX 32768

/* The ways of doing --inline, best first. */
static const struct weir_port_driver *const inline_drivers[] = {
	&weir_xdp_driver,
	&weir_packet_driver,
};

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
	if (!options->interfaces[0])
		return options->driver ? weir_fail(err, -EINVAL, "--driver needs --inline") : 0;
	if ((options->bypass_on_exit || options->bypass_on_failure) && options->driver &&
	    strcasecmp(options->driver, "xdp") != 0)
		return weir_fail(err, -EINVAL, "--on-%s bypass needs --driver xdp",
				 options->bypass_on_exit ? "exit" : "failure");
	if (options->portmask)
		return weir_fail(err, -EINVAL, "--portmask does not apply to --inline");
	if (options->max_pkt_len)
		return weir_fail(
			err, -EINVAL,
			"--inline follows the interfaces' MTU, not --max-pkt-len: use `ip link set %s mtu N`",
			options->interfaces[0]);
	return 0;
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

static int find_interfaces(struct weir_ports *ports, struct weir_err *err)
{
	const struct weir_iface *ifaces = ports->ifaces;
	unsigned frame_bytes = 0;

	for (uint16_t port = 0; port < 2; port++) {
		const int ret =
			weir_iface_find(ports->options.interfaces[port], &ports->ifaces[port], err);

		if (ret)
			return ret;

		const unsigned bytes = ifaces[port].mtu + WEIR_FRAME_EXTRA_BYTES;

		if (bytes > WEIR_FRAME_BYTES_MAX)
			return weir_fail(err, -EINVAL,
					 "the MTU of %s is %u, and weir carries at most %u",
					 ifaces[port].name, ifaces[port].mtu,
					 WEIR_FRAME_BYTES_MAX - WEIR_FRAME_EXTRA_BYTES);
		ports->wire.ports[port].present = true;
		ports->wire.ports[port].max_frame_bytes = bytes;
		frame_bytes = WEIR_MAX(frame_bytes, bytes);
	}
	if (ifaces[0].index == ifaces[1].index)
		return weir_fail(err, -EINVAL,
				 "--inline needs two different interfaces, not %s twice",
				 ifaces[0].name);
	if (ifaces[0].mtu != ifaces[1].mtu)
		weir_log(
			"the MTU of %s is %u and that of %s is %u: frames that do not fit are dropped as tx_error",
			ifaces[0].name, ifaces[0].mtu, ifaces[1].name, ifaces[1].mtu);
	size_mbufs(ports, frame_bytes);
	if (ports->mbufs_per_frame > 1)
		return weir_fail(err, -EINVAL,
				 "at this MTU --inline needs an --mbuf-size of at least %u",
				 frame_bytes + RTE_PKTMBUF_HEADROOM);
	return 0;
}

static int find_devices(struct weir_ports *ports, struct weir_err *err)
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
			err, -ENODEV,
			"no ports: DPDK found no Ethernet device. Name one with -a or --vdev (`weirctl doctor` checks binding), or use --inline");
	if (options->portmask & ~found)
		return weir_fail(err, -EINVAL,
				 "--portmask %#" PRIx64
				 " names a port that does not exist; the mask of all is %#" PRIx64,
				 options->portmask, found);
	for (uint16_t port = 0; port < WEIR_PORTS_MAX; port++)
		ports->wire.ports[port].present =
			(options->portmask ? options->portmask : found) >> port & 1;
	size_mbufs(ports, (options->max_pkt_len ? options->max_pkt_len : RTE_ETHER_MAX_LEN) +
				  2 * RTE_VLAN_HLEN);
	return 0;
}

static int use_driver(struct weir_ports *ports, const struct weir_port_driver *driver,
		      struct weir_err *err)
{
	const int ret = driver->probe(ports, err);

	if (ret)
		return ret;
	ports->driver = driver;
	ports->ops.receive = driver->receive;
	ports->ops.transmit = driver->transmit;
	return 0;
}

/* After the failure in err, moves on to the last resort if the user left the choice open. */
static bool fall_back(struct weir_ports *ports, const struct weir_port_driver *failed,
		      struct weir_err *err)
{
	if (!weir_ports_inline(ports) || ports->options.driver || failed == &weir_packet_driver)
		return false;
	weir_log("using af_packet, which has no bypass: %s", err->text);
	if (ports->driver)
		ports->driver->close(ports);
	ports->driver = NULL;
	return !use_driver(ports, &weir_packet_driver, err);
}

static int choose_inline_driver(struct weir_ports *ports, struct weir_err *err)
{
	const char *name = ports->options.driver;

	for (unsigned i = 0; i < WEIR_LENGTH(inline_drivers); i++) {
		if (name && strcasecmp(name, inline_drivers[i]->name) != 0)
			continue;

		const int ret = use_driver(ports, inline_drivers[i], err);

		return ret && !fall_back(ports, inline_drivers[i], err) ? ret : 0;
	}
	return weir_fail(err, -EINVAL, "--driver must be xdp or packet, not '%s'", name);
}

static void wire_plan(struct weir_wire *wire, uint16_t port, const struct weir_port_wish *wish,
		      struct weir_port_grant *grant)
{
	struct weir_ports *ports = weir_ports_of(wire);

	ports->driver->plan(ports, port, wish, grant);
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

/* An XDP program that an earlier weir left would take the frames, unless it can be taken over. */
static int claim_interfaces(struct weir_ports *ports, struct weir_err *err)
{
	struct weir_maps *maps = ports->options.maps;
	int ret = 0;

	for (uint16_t port = 0; !ret && port < 2; port++) {
		weir_iface_release(&ports->ifaces[port]);
		ret = weir_xdp_check_free(maps, ports->ifaces[port].index, err);
	}
	for (uint16_t port = 0; !ret && port < 2; port++)
		if (ports->driver != &weir_xdp_driver ||
		    weir_maps_meta(maps)->ifindex[port] != ports->ifaces[port].index)
			ret = weir_xdp_detach(maps, &weir_log_notes, err);
	for (uint16_t port = 0; !ret && port < 2; port++)
		ret = weir_iface_claim(&ports->ifaces[port], err);
	return ret;
}

static int start_devices(struct weir_ports *ports, const struct weir_port_wish *wishes,
			 struct weir_err *err)
{
	int ret = weir_ports_inline(ports) ? claim_interfaces(ports, err) : 0;

	if (ret)
		return ret;
	WEIR_FOREACH_PORT(port, ports)
		wire_plan(&ports->wire, port, &wishes[port], &ports->records[port].grant);
	ret = ports->driver->start(ports, wishes, err);
	/* The grants stand: the packet driver serves any queue. */
	if (ret && fall_back(ports, ports->driver, err) && !claim_interfaces(ports, err))
		ret = ports->driver->start(ports, wishes, err);
	WEIR_FOREACH_PORT(port, ports)
		if (!ret)
			ret = weir_ports_apply_settings(ports, port, err);
	return ret;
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
		ret = start_devices(ports, wishes, err);
	if (ret)
		return ret;
	ports->started = true;
	weir_links_start(ports);
	return 0;
}

int weir_ports_create(const struct weir_ports_options *options, struct weir_ports **result,
		      struct weir_err *err)
{
	int ret = check_options(options, err);

	if (ret)
		return ret;

	struct weir_ports *ports = calloc(1, sizeof(*ports));

	if (!ports)
		return weir_fail(err, -ENOMEM, "out of memory");
	ports->options = *options;
	ports->ops = (struct weir_wire_ops){ .plan = wire_plan, .open = wire_open };
	ports->wire.ops = &ports->ops;
	ports->wire.link_type = DLT_EN10MB;
	ports->ifaces[0].fd = ports->ifaces[1].fd = -1;
	for (uint16_t port = 0; port < WEIR_PORTS_MAX; port++) {
		ports->wire.ports[port].numa_node = -1;
		ports->records[port].promisc = true;
	}

	if (weir_ports_inline(ports)) {
		ret = find_interfaces(ports, err);
		if (!ret)
			ret = choose_inline_driver(ports, err);
	} else {
		ret = find_devices(ports, err);
		if (!ret)
			ret = use_driver(ports, &weir_ethdev_driver, err);
	}
	if (ret) {
		weir_ports_destroy(ports, true);
		return ret;
	}
	*result = ports;
	return 0;
}

int weir_ports_event_fd(const struct weir_ports *ports)
{
	return -1;
}

unsigned weir_ports_destroy(struct weir_ports *ports, bool failed)
{
	if (!ports)
		return 0;
	weir_links_stop(ports);
	if (ports->driver)
		ports->driver->close(ports);
	weir_iface_release(&ports->ifaces[0]);
	weir_iface_release(&ports->ifaces[1]);
	WEIR_FOREACH_PORT(port, ports)
		json_decref(ports->records[port].cleared);

	const unsigned missing = weir_pool_destroy(ports->pool);
	const unsigned leaked = missing - WEIR_MIN(missing, ports->kept_mbufs);

	free(ports);
	return leaked;
}

struct weir_wire *weir_ports_wire(struct weir_ports *ports)
{
	return &ports->wire;
}

void weir_ports_configure(struct weir_ports *ports, const struct weir_config *config,
			  bool forwarding)
{
	if (ports && ports->driver && ports->driver->configure)
		ports->driver->configure(ports, config, forwarding);
}

void weir_ports_poll(struct weir_ports *ports)
{
	if (!ports->started)
		return;
	WEIR_FOREACH_PORT(port, ports) {
		struct weir_device_stats *stats = &ports->records[port].stats;
		uint64_t *missed = &ports->wire.ports[port].missed_pkts;

		ports->driver->read_stats(ports, port, stats);
		*missed = WEIR_MAX(*missed, stats->rx_missed + stats->rx_errors);
	}
	weir_links_poll(ports);
}
