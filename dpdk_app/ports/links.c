/* SPDX-License-Identifier: BSD-3-Clause */
#include "dpdk_app/ports/links.h"

#include "cli/clock.h"
#include "cli/log.h"
#include "dpdk_app/ports/driver.h"

#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

/* Enough for a virtual device to connect, whose first packets would otherwise be dropped. */
#define START_WAIT_NS (500 * WEIR_NS_PER_MS)

/* Copper takes seconds to negotiate. Passing that on would make the two links flap for ever. */
#define NEGOTIATION_NS (10 * WEIR_NS_PER_S)

static struct weir_log_limit log_limit;

/* DPDK's af_packet driver always says up, so the kernel is asked. */
static bool kernel_has_link(unsigned if_index)
{
	struct weir_iface iface = { .fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0) };
	bool up;

	if (iface.fd < 0)
		return true;
	up = if_indextoname(if_index, iface.name) && weir_iface_has_link(&iface);
	close(iface.fd);
	return up;
}

static bool has_link(struct weir_ports *ports, uint16_t port)
{
	struct rte_eth_dev_info info;
	struct rte_eth_link link;

	if (weir_ports_inline(ports))
		return weir_iface_has_link(&ports->ifaces[port]);
	if (!rte_eth_dev_info_get(port, &info) && !strcmp(info.driver_name, "net_af_packet") &&
	    !kernel_has_link(info.if_index))
		return false;

	const int ret = rte_eth_link_get_nowait(port, &link);

	return ret == -ENOTSUP || (!ret && link.link_status == RTE_ETH_LINK_UP);
}

static void hold_down(struct weir_ports *ports, uint16_t port, bool down)
{
	int ret;

	if (weir_ports_inline(ports))
		ret = weir_iface_set_up(&ports->ifaces[port], !down);
	else
		ret = down ? rte_eth_dev_set_link_down(port) : rte_eth_dev_set_link_up(port);
	if (ret)
		weir_log_limited(&log_limit,
				 "port %u: cannot set the link %s to follow its partner: %s", port,
				 down ? "down" : "up", strerror(-ret));
	ports->records[port].held_down = down;
	ports->records[port].settled_ns = weir_clock_ns() + NEGOTIATION_NS;
}

/* A link that weir itself holds down says nothing about the cable, and is not passed back. */
static void pass_on(struct weir_ports *ports, uint16_t from, uint16_t to)
{
	struct weir_port_record *source = &ports->records[from];
	const bool down = atomic_load(&ports->wire.ports[from].link_down);

	if (source->held_down)
		return;
	if (!down)
		source->settled_ns = 0;
	if (down != ports->records[to].held_down && weir_clock_ns() >= source->settled_ns)
		hold_down(ports, to, down);
}

void weir_links_poll(struct weir_ports *ports)
{
	int partner = -1;

	WEIR_FOREACH_PORT(port, ports) {
		const bool down = !has_link(ports, port);

		if (atomic_exchange(&ports->wire.ports[port].link_down, down) != down)
			weir_log_limited(&log_limit, "port %u: link %s", port,
					 down ? "down" : "up");
		if (partner >= 0 && ports->options.link_follow) {
			pass_on(ports, partner, port);
			pass_on(ports, port, partner);
		}
		partner = partner < 0 ? port : -1;
	}
}

void weir_links_start(struct weir_ports *ports)
{
	const uint64_t start_ns = weir_clock_ns();

	WEIR_FOREACH_PORT(port, ports) {
		while (!has_link(ports, port) && weir_clock_ns() - start_ns < START_WAIT_NS)
			usleep(5000);
		ports->records[port].settled_ns = start_ns + NEGOTIATION_NS;
	}
	weir_links_poll(ports);
}

void weir_links_stop(struct weir_ports *ports)
{
	WEIR_FOREACH_PORT(port, ports)
		if (ports->records[port].held_down)
			hold_down(ports, port, false);
}
