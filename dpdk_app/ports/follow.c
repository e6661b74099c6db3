/* SPDX-License-Identifier: BSD-3-Clause */
#include "dpdk_app/ports/follow.h"

#include "bpf/xdp_link.h"
#include "cli/clock.h"
#include "dpdk_app/ports/inline.h"
#include "dpdk_app/ports/monitor.h"
#include "dpdk_app/ports/pool.h"

/* A claim that fails can itself cause link events, which would start the next one at once. */
#define CLAIM_RETRY_NS (500 * WEIR_NS_PER_MS)

/* The data room of later pools. Each is kept until weir ends, so there are few sizes. */
static const unsigned pool_rooms[WEIR_POOL_GROWTHS_MAX] = { 4096, 10240, 16384 };

static void set_iface(struct weir_ports *ports, uint16_t port, const struct weir_iface *iface)
{
	pthread_rwlock_wrlock(&ports->swap_lock);
	ports->ifaces[port] = *iface;
	pthread_rwlock_unlock(&ports->swap_lock);
	weir_inline_link(ports, port);
}

/* Logs a failure unless it is the same as last time, and has the next round try again. */
static void report(struct weir_ports *ports, uint16_t port, const struct weir_err *err)
{
	struct weir_err *last = &ports->following[port].error;

	if (strcmp(last->text, err->text) != 0)
		weir_note(ports->notes, "port %u: %s", port, err->text);
	*last = *err;
	weir_monitor_query_again(ports->monitor);
}

static void drop_interface(struct weir_ports *ports, uint16_t port)
{
	struct weir_iface old = ports->ifaces[port], none = WEIR_NO_IFACE;

	ports->wire.ports[port].link_down = true;
	ports->following[port].ready = false;
	weir_note(ports->notes, "port %u: %s has gone; waiting for it to come back", port,
		  old.name);
	ports->driver->unbind(ports, port);
	memcpy(none.name, old.name, sizeof(none.name));
	set_iface(ports, port, &none);
	weir_iface_release(&old);
}

/* With 0, whether some port has no interface. */
static bool has_index(const struct weir_ports *ports, unsigned ifindex)
{
	WEIR_FOREACH_INTERFACE(port, ports)
		if (ports->ifaces[port].index == ifindex)
			return true;
	return false;
}

static bool find_successor(struct weir_ports *ports, uint16_t port, struct weir_netlink_link *found)
{
	const char *names[] = { ports->ifaces[port].name, ports->options.interfaces[port] };

	for (unsigned i = 0; i < WEIR_LENGTH(names); i++) {
		const int ret = weir_netlink_query(ports->netlink, 0, names[i], found);

		if (!ret && !has_index(ports, found->index))
			return true;
		if (ret == -EIO)
			weir_monitor_query_again(ports->monitor);
	}
	return false;
}

static int adopt_interface(struct weir_ports *ports, uint16_t port, const char *name,
			   struct weir_err *err)
{
	struct weir_iface iface;
	int ret = weir_iface_find(name, &iface, err);

	if (!ret)
		ret = weir_xdp_check_free(ports->options.maps, iface.index, err);
	if (!ret)
		ret = weir_iface_lock(&iface, err);
	if (!ret)
		ret = weir_inline_claim(ports, &iface, err);
	if (ret) {
		weir_iface_release(&iface);
		ports->following[port].retry_ns = weir_clock_ns() + CLAIM_RETRY_NS;
		return ret;
	}
	/* A new interface is always down at first. That is not how its owner wants it left. */
	iface.was_down &= ports->following[port].found_down;
	set_iface(ports, port, &iface);
	weir_note(ports->notes, "port %u: %s is back", port, iface.name);
	if (weir_ports_apply_settings(ports, port, err))
		weir_note(ports->notes, "%s", err->text);
	return 0;
}

static void update_interface(struct weir_ports *ports, uint16_t port)
{
	struct weir_iface iface = ports->ifaces[port];
	struct weir_netlink_link now;

	if (weir_netlink_query(ports->netlink, iface.index, NULL, &now)) {
		weir_monitor_query_again(ports->monitor);
		return;
	}

	const bool renamed = strcmp(now.name, iface.name) != 0;

	if (!renamed && now.mtu == iface.mtu && !memcmp(now.mac, iface.mac, sizeof(iface.mac)))
		return;
	if (renamed)
		weir_note(ports->notes, "port %u: %s is now named %s", port, iface.name, now.name);
	if (now.mtu != iface.mtu)
		weir_note(ports->notes, "port %u: the MTU of %s is now %u", port, now.name,
			  now.mtu);
	memcpy(iface.name, now.name, sizeof(iface.name));
	memcpy(iface.mac, now.mac, sizeof(iface.mac));
	iface.mtu = now.mtu;
	set_iface(ports, port, &iface);
}

static void query_interfaces(struct weir_ports *ports)
{
	struct weir_netlink_link found;
	struct weir_err err;

	WEIR_FOREACH_INTERFACE(port, ports)
		if (ports->ifaces[port].index && weir_iface_is_gone(&ports->ifaces[port]))
			drop_interface(ports, port);
	WEIR_FOREACH_INTERFACE(port, ports) {
		if (ports->ifaces[port].index)
			update_interface(ports, port);
		else if (weir_clock_ns() < ports->following[port].retry_ns)
			weir_monitor_query_again(ports->monitor);
		else if (find_successor(ports, port, &found) &&
			 adopt_interface(ports, port, found.name, &err))
			report(ports, port, &err);
	}
}

/* Packets that are held keep their mbufs from the old pool, which therefore stays. */
static int fit_pool(struct weir_ports *ports, unsigned mtu, struct weir_err *err)
{
	const unsigned frame_bytes = WEIR_MIN(mtu, WEIR_MTU_MAX) + WEIR_FRAME_EXTRA_BYTES;
	struct rte_mempool *pool;
	unsigned step = 0;

	if (frame_bytes + RTE_PKTMBUF_HEADROOM <= ports->options.mbuf_size)
		return 0;
	if (ports->mbuf_size_given)
		return weir_fail(err, -EINVAL, "that needs an --mbuf-size of at least %u",
				 frame_bytes + RTE_PKTMBUF_HEADROOM);
	while (step + 1 < WEIR_LENGTH(pool_rooms) && pool_rooms[step] < frame_bytes)
		step++;

	const unsigned mbuf_bytes = pool_rooms[step] + RTE_PKTMBUF_HEADROOM;
	const int ret = weir_pool_create(weir_pool_mbufs(ports->pool), mbuf_bytes, -1, &pool, err);

	if (ret)
		return ret;
	pthread_rwlock_wrlock(&ports->swap_lock);
	ports->old_pools[step] = ports->pool;
	ports->pool = pool;
	ports->options.mbuf_size = mbuf_bytes;
	pthread_rwlock_unlock(&ports->swap_lock);
	return 0;
}

/* On failure, the next sync opens the present driver's sockets again. */
static int switch_driver(struct weir_ports *ports, const struct weir_port_driver *next,
			 struct weir_err *err)
{
	int ret = ports->has_substitute ? 0 : next->probe(ports, err);

	if (ret)
		return ret;
	pthread_rwlock_wrlock(&ports->swap_lock);
	ports->has_substitute = true;
	pthread_rwlock_unlock(&ports->swap_lock);

	ports->driver->stop(ports);
	ret = next->start(ports, NULL, err);
	if (ret) {
		next->stop(ports);
		return ret;
	}
	pthread_rwlock_wrlock(&ports->swap_lock);
	ports->driver = next;
	pthread_rwlock_unlock(&ports->swap_lock);
	return 0;
}

/* Makes the choice that a start would make at this MTU. */
static void fit_driver(struct weir_ports *ports, unsigned mtu)
{
	const bool fits = mtu <= ports->chosen->max_mtu;
	const struct weir_port_driver *next =
		fits || !weir_inline_may_substitute(ports) ? ports->chosen : &weir_packet_driver;
	struct weir_err err;

	if (next != ports->driver) {
		if (switch_driver(ports, next, &err))
			weir_note(ports->notes, "cannot change to the %s driver: %s", next->name,
				  err.text);
		else if (fits)
			weir_note(ports->notes, "using the %s driver again", next->name);
		else
			weir_note(
				ports->notes,
				"using af_packet, which has no bypass: the %s driver cannot carry an MTU of %u, only up to %u",
				ports->chosen->name, mtu, ports->chosen->max_mtu);
	}
	if (mtu > ports->driver->max_mtu)
		weir_note(
			ports->notes,
			"the %s driver cannot carry an MTU of %u, only up to %u: longer frames are counted as missed",
			ports->driver->name, mtu, ports->driver->max_mtu);
}

static void follow_mtu(struct weir_ports *ports)
{
	const unsigned mtu = weir_ports_largest_mtu(ports);
	struct weir_err err;

	/* A change of driver needs all interfaces, and would end the operator's `bypass on`. */
	if (mtu == ports->fitted_mtu || has_index(ports, 0) ||
	    (ports->driver == &weir_xdp_driver && weir_maps_meta(ports->options.maps)->bypass == 1))
		return;
	ports->fitted_mtu = mtu;
	if (fit_pool(ports, mtu, &err))
		weir_note(ports->notes,
			  "cannot follow the MTU to %u, so longer frames are counted as missed: %s",
			  mtu, err.text);
	else
		fit_driver(ports, mtu);
}

void weir_follow_interfaces(struct weir_ports *ports, bool query)
{
	struct weir_err err;

	if (query)
		query_interfaces(ports);
	follow_mtu(ports);
	WEIR_FOREACH_INTERFACE(port, ports) {
		if (!ports->ifaces[port].index)
			continue;
		if (ports->driver->sync(ports, port, &err)) {
			report(ports, port, &err);
		} else {
			ports->following[port].ready = true;
			ports->following[port].error.text[0] = '\0';
		}
	}
}
