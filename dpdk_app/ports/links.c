/* SPDX-License-Identifier: BSD-3-Clause */
#include "dpdk_app/ports/links.h"

#include "bpf/stall.h"
#include "cli/clock.h"
#include "cli/log.h"
#include "dpdk_app/ports/driver.h"
#include "dpdk_app/ports/link_guard.h"
#include "dpdk_app/ports/monitor.h"

#include <unistd.h>

/* Enough for a virtual device to connect, whose first packets would otherwise be dropped. */
#define START_WAIT_NS (500 * WEIR_NS_PER_MS)
#define START_RETRY_US 5000

/* Copper takes seconds to negotiate. Passing that on would make the two links flap for ever. */
#define NEGOTIATION_NS (10 * WEIR_NS_PER_S)

/* A port may log a burst of lines at once, and then one in each interval. */
#define LOG_INTERVAL_NS (500 * WEIR_NS_PER_MS)
#define LOG_BURST 4

static bool is_down(const struct weir_port_link *link)
{
	return link->changes & 1;
}

static void set_held(struct weir_ports *ports, uint16_t port, bool held)
{
	struct weir_port_link *link = &ports->records[port].link;

	weir_link_guard_set(ports->link_guard, port, held ? link->ifindex : 0);
	link->held_down = held;
	link->settled_ns = weir_clock_ns() + NEGOTIATION_NS;
}

static void query_kernel(struct weir_ports *ports, uint16_t port)
{
	struct weir_port_link *link = &ports->records[port].link;
	struct weir_netlink_link found;
	const int ret = link->ifindex
				? weir_netlink_query(ports->netlink, link->ifindex, NULL, &found)
				: -ENODEV;

	if (ret == -EIO) {
		weir_monitor_query_again(ports->monitor);
		return;
	}
	link->kernel_up = !ret && found.has_link;
	if (!weir_ports_in_kernel(ports))
		return;
	/* The interface has gone, or somebody else has brought it up. */
	if (link->held_down && (ret || found.admin_up))
		set_held(ports, port, false);
	link->speed_mbit = ret ? 0 : weir_iface_speed(&ports->ifaces[port]);
}

static bool has_link(struct weir_ports *ports, uint16_t port, bool query)
{
	struct weir_port_link *link = &ports->records[port].link;
	struct rte_eth_link device;

	if (link->out_of_service)
		return false;
	if (query && (link->ifindex || weir_ports_in_kernel(ports)))
		query_kernel(ports, port);
	if (weir_ports_in_kernel(ports))
		return link->kernel_up && ports->following[port].ready;

	const int ret = rte_eth_link_get_nowait(port, &device);

	link->speed_mbit =
		ret || device.link_speed == RTE_ETH_SPEED_NUM_UNKNOWN ? 0 : device.link_speed;
	if (link->ifindex && !link->kernel_up)
		return false;
	return ret == -ENOTSUP || (!ret && device.link_status == RTE_ETH_LINK_UP);
}

static void hold_down(struct weir_ports *ports, uint16_t port, bool down)
{
	int ret;

	/* The link guard must know for as long as the interface may be down. */
	if (down)
		set_held(ports, port, true);
	if (weir_ports_in_kernel(ports))
		ret = weir_iface_set_up(&ports->ifaces[port], !down);
	else if (ports->records[port].link.out_of_service)
		ret = 0; /* the driver looks at held_down when the device is back */
	else
		ret = down ? rte_eth_dev_set_link_down(port) : rte_eth_dev_set_link_up(port);
	if (!down)
		set_held(ports, port, false);
	if (ret)
		weir_note(ports->notes, "port %u: cannot set the link %s to follow its partner: %s",
			  port, down ? "down" : "up", strerror(-ret));
}

/* An interface must be there, and while weir is stalled the link guard would raise it again. */
static bool can_hold(const struct weir_ports *ports, uint16_t port)
{
	return !weir_ports_in_kernel(ports) ||
	       (ports->following[port].ready &&
		!weir_xdp_is_stalled(weir_maps_meta(ports->options.maps)));
}

/* A link that weir itself holds down says nothing about the cable, and is not passed back. */
static void pass_on(struct weir_ports *ports, uint16_t from, uint16_t to)
{
	struct weir_port_link *source = &ports->records[from].link;
	const bool down = is_down(source);

	if (source->held_down)
		return;
	if (!down)
		source->settled_ns = 0;
	if (down != ports->records[to].link.held_down && weir_clock_ns() >= source->settled_ns &&
	    (!down || can_hold(ports, to)))
		hold_down(ports, to, down);
}

void weir_links_update(struct weir_ports *ports, bool query)
{
	int partner = -1;

	WEIR_FOREACH_PORT(port, ports) {
		struct weir_port_link *link = &ports->records[port].link;
		const bool down = !has_link(ports, port, query);

		/* An lcore may have marked a kernel interface as down. Only a query undoes that. */
		if (query || down != is_down(link))
			ports->wire.ports[port].link_down = down;
		if (down != is_down(link)) {
			link->changes++;
			weir_monitor_notify(ports->monitor);
		}
		if (partner >= 0 && ports->options.link_follow) {
			pass_on(ports, partner, port);
			pass_on(ports, port, partner);
		}
		partner = partner < 0 ? port : -1;
	}
}

static void log_link(struct weir_port_link *link, uint16_t port)
{
	const unsigned changes = link->changes, n = changes - link->logged_changes;
	const char *state = changes & 1 ? "down" : "up";

	if (n == 1)
		weir_log("port %u: link %s", port, state);
	else if (n)
		weir_log("port %u: link %s (after %u changes)", port, state, n);
	link->logged_changes = changes;
}

/* Each line moves the link's log clock on by one interval, and it may run a burst ahead. */
void weir_links_log(struct weir_ports *ports)
{
	const uint64_t now_ns = weir_clock_ns();

	WEIR_FOREACH_PORT(port, ports) {
		struct weir_port_link *link = &ports->records[port].link;

		if (link->changes == link->logged_changes ||
		    link->log_clock_ns > now_ns + (LOG_BURST - 1) * LOG_INTERVAL_NS)
			continue;
		link->log_clock_ns = WEIR_MAX(link->log_clock_ns, now_ns) + LOG_INTERVAL_NS;
		log_link(link, port);
	}
}

void weir_links_start(struct weir_ports *ports)
{
	const uint64_t start_ns = weir_clock_ns();

	WEIR_FOREACH_PORT(port, ports) {
		while (!has_link(ports, port, true) && weir_clock_ns() - start_ns < START_WAIT_NS)
			usleep(START_RETRY_US);
		ports->records[port].link.settled_ns = start_ns + NEGOTIATION_NS;
	}
	weir_links_update(ports, true);
	weir_links_log(ports);
}

void weir_links_stop(struct weir_ports *ports)
{
	WEIR_FOREACH_PORT(port, ports) {
		log_link(&ports->records[port].link, port);
		if (ports->records[port].link.held_down)
			hold_down(ports, port, false);
	}
}
