/* SPDX-License-Identifier: BSD-3-Clause */
#include "dpdk_app/ports/inline.h"

#include "bpf/xdp_link.h"
#include "cli/log.h"

#include <strings.h>

/* The ways of doing --inline, best first. */
static const struct weir_port_driver *const inline_drivers[] = {
	&weir_xdp_driver,
	&weir_packet_driver,
};

int weir_inline_find(struct weir_ports *ports, struct weir_err *err)
{
	const struct weir_iface *ifaces = ports->ifaces;

	for (uint16_t port = 0; port < 2; port++) {
		const int ret =
			weir_iface_find(ports->options.interfaces[port], &ports->ifaces[port], err);

		if (ret)
			return ret;
		if (ifaces[port].mtu > WEIR_MTU_MAX)
			return weir_fail(err, -EINVAL,
					 "the MTU of %s is %u, and weir carries at most %u",
					 ifaces[port].name, ifaces[port].mtu, WEIR_MTU_MAX);
		ports->wire.ports[port].present = true;
		ports->records[port].link.ifindex = ifaces[port].index;
	}
	if (ifaces[0].index == ifaces[1].index)
		return weir_fail(err, -EINVAL,
				 "--inline needs two different interfaces, not %s twice",
				 ifaces[0].name);
	if (ifaces[0].mtu != ifaces[1].mtu)
		weir_log(
			"the MTU of %s is %u and that of %s is %u: frames that do not fit are dropped as tx_error",
			ifaces[0].name, ifaces[0].mtu, ifaces[1].name, ifaces[1].mtu);
	return 0;
}

static int use_driver(struct weir_ports *ports, const struct weir_port_driver *driver,
		      struct weir_err *err)
{
	const int ret = driver->probe(ports, err);

	if (!ret)
		ports->chosen = ports->driver = driver;
	return ret;
}

/* After the failure in err, moves on to the packet driver if the user left the choice open. */
static bool fall_back(struct weir_ports *ports, const struct weir_port_driver *failed,
		      struct weir_err *err)
{
	if (ports->options.driver || failed == &weir_packet_driver)
		return false;
	weir_log("using af_packet, which has no bypass: %s", err->text);
	if (ports->chosen)
		ports->chosen->close(ports);
	ports->chosen = ports->driver = NULL;
	return !use_driver(ports, &weir_packet_driver, err);
}

int weir_inline_choose_driver(struct weir_ports *ports, struct weir_err *err)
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

/* An XDP program that an earlier weir left would take the frames, unless it can be taken over. */
static int claim_interfaces(struct weir_ports *ports, struct weir_err *err)
{
	const unsigned ifindexes[2] = { ports->ifaces[0].index, ports->ifaces[1].index };
	struct weir_maps *maps = ports->options.maps;
	int ret = 0;

	for (uint16_t port = 0; !ret && port < 2; port++) {
		weir_iface_release(&ports->ifaces[port]);
		ret = weir_xdp_check_free(maps, ifindexes[port], err);
		if (!ret)
			ret = weir_iface_lock(&ports->ifaces[port], err);
	}
	if (!ret && (ports->driver != &weir_xdp_driver || !weir_xdp_can_take_over(maps, ifindexes)))
		ret = weir_xdp_detach(maps, &weir_log_notes, err);
	for (uint16_t port = 0; !ret && port < 2; port++) {
		ret = weir_iface_claim(&ports->ifaces[port], &weir_log_notes, err);
		ports->following.found_down[port] = ports->ifaces[port].was_down;
	}
	return ret;
}

int weir_inline_start(struct weir_ports *ports, const struct weir_port_wish *wishes,
		      struct weir_err *err)
{
	int ret = claim_interfaces(ports, err);

	if (ret)
		return ret;
	ret = ports->driver->start(ports, wishes, err);
	/* The grants stand: the packet driver serves any queue. */
	if (ret && fall_back(ports, ports->driver, err) && !claim_interfaces(ports, err))
		ret = ports->driver->start(ports, wishes, err);
	ports->following.ready[0] = ports->following.ready[1] = !ret;
	ports->following.fitted_mtu = weir_ports_largest_mtu(ports);
	return ret;
}
