/* SPDX-License-Identifier: BSD-3-Clause */
#include "dpdk_app/ports/inline.h"

#include "bpf/xdp_link.h"
#include "cli/log.h"
#include "dpdk_app/ports/xdp_attach.h"

static bool asks_for_packet(const struct weir_ports_options *options)
{
	return options->driver && !strcmp(options->driver, weir_packet_driver.name);
}

int weir_inline_check_options(const struct weir_ports_options *options, struct weir_err *err)
{
	static_assert(WEIR_PORTS_MAX >= WEIR_XDP_PORTS_MAX, "every interface is a port");

	if (options->n_interfaces > WEIR_XDP_PORTS_MAX)
		return weir_fail(err, -EINVAL, "--port may be given %d times, not %u",
				 WEIR_XDP_PORTS_MAX, options->n_interfaces);
	if ((options->bypass_on_exit || options->bypass_on_failure) && asks_for_packet(options))
		return weir_fail(err, -EINVAL, "--on-%s bypass needs --driver xdp",
				 options->bypass_on_exit ? "exit" : "failure");
	if (options->xdp_mode != WEIR_XDP_AUTO && asks_for_packet(options))
		return weir_fail(err, -EINVAL, "--xdp-mode needs --driver xdp");
	if (options->max_pkt_len)
		return weir_fail(
			err, -EINVAL,
			"weir follows a kernel interface's MTU, not --max-pkt-len: use `ip link set %s mtu N`",
			options->interfaces[0]);
	return 0;
}

void weir_inline_link(struct weir_ports *ports, uint16_t port)
{
	struct weir_port_link *link = &ports->records[port].link;

	link->ifindex = ports->ifaces[port].index;
	/* With --host, weir sends nothing on the link. */
	if (link->ifindex && !weir_ports_on_host(ports))
		link->speed_is_real = !weir_speed_is_made_up(ports->ifaces[port].driver);
}

static int find_interface(struct weir_ports *ports, uint16_t port, struct weir_err *err)
{
	struct weir_iface *iface = &ports->ifaces[port];
	const int ret = weir_iface_find(ports->options.interfaces[port], iface, err);

	if (ret)
		return ret;
	if (iface->mtu > WEIR_MTU_MAX)
		return weir_fail(err, -EINVAL, "the MTU of %s is %u, and weir carries at most %u",
				 iface->name, iface->mtu, WEIR_MTU_MAX);
	for (const struct weir_iface *other = ports->ifaces; other < iface; other++)
		if (other->index == iface->index)
			return weir_fail(err, -EINVAL, "%s different interfaces, not %s twice",
					 ports->options.attachment == WEIR_ATTACH_PAIR
						 ? "--inline needs two"
						 : "--port needs",
					 iface->name);
	ports->wire.ports[port].present = true;
	weir_inline_link(ports, port);
	return 0;
}

int weir_inline_find(struct weir_ports *ports, struct weir_err *err)
{
	const struct weir_iface *first = ports->ifaces;

	WEIR_FOREACH_INTERFACE(port, ports) {
		const struct weir_iface *iface = &ports->ifaces[port];
		const int ret = find_interface(ports, port, err);

		if (ret)
			return ret;
		if (iface->mtu != first->mtu)
			weir_log(
				"the MTU of %s is %u and that of %s is %u: frames that do not fit are dropped as tx_error",
				first->name, first->mtu, iface->name, iface->mtu);
	}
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

bool weir_inline_may_substitute(const struct weir_ports *ports)
{
	return !ports->options.driver && ports->options.xdp_mode == WEIR_XDP_AUTO &&
	       !weir_ports_on_host(ports);
}

/* After the failure in err, moves on to the packet driver if the user left the choice open. */
static bool fall_back(struct weir_ports *ports, struct weir_err *err)
{
	if (!weir_inline_may_substitute(ports) || ports->chosen == &weir_packet_driver)
		return false;
	weir_log("using af_packet, which has no bypass: %s", err->text);
	if (ports->chosen)
		ports->chosen->close(ports);
	ports->chosen = ports->driver = NULL;
	return !use_driver(ports, &weir_packet_driver, err);
}

int weir_inline_choose_driver(struct weir_ports *ports, struct weir_err *err)
{
	const int ret = use_driver(ports,
				   weir_ports_on_host(ports)          ? &weir_host_driver
				   : asks_for_packet(&ports->options) ? &weir_packet_driver
								      : &weir_xdp_driver,
				   err);

	return ret && !fall_back(ports, err) ? ret : 0;
}

int weir_inline_claim(struct weir_ports *ports, struct weir_iface *iface, struct weir_err *err)
{
	return weir_ports_on_host(ports) ? weir_iface_share(iface, ports->notes, err)
					 : weir_iface_claim(iface, ports->notes, err);
}

static bool can_take_over(const struct weir_ports *ports)
{
	if (weir_ports_on_host(ports))
		return weir_xdp_is_on_host(ports->options.maps, ports->ifaces[0].index);
	return ports->driver == &weir_xdp_driver && weir_xdp_finds_own(ports);
}

/* A program that an earlier weir left would take the frames, unless it can be taken over. */
static int claim_interfaces(struct weir_ports *ports, struct weir_err *err)
{
	struct weir_maps *maps = ports->options.maps;
	int ret;

	WEIR_FOREACH_INTERFACE(port, ports) {
		weir_iface_release(&ports->ifaces[port]);
		if ((ret = weir_xdp_check_free(maps, ports->ifaces[port].index, err)) ||
		    (ret = weir_iface_lock(&ports->ifaces[port], err)))
			return ret;
	}
	if (!can_take_over(ports) && (ret = weir_xdp_detach(maps, &weir_log_notes, err)))
		return ret;
	WEIR_FOREACH_INTERFACE(port, ports) {
		if ((ret = weir_inline_claim(ports, &ports->ifaces[port], err)))
			return ret;
		ports->following[port].found_down = ports->ifaces[port].was_down;
	}
	return 0;
}

int weir_inline_start(struct weir_ports *ports, const struct weir_port_wish *wishes,
		      struct weir_err *err)
{
	int ret = claim_interfaces(ports, err);

	if (ret)
		return ret;
	ret = ports->driver->start(ports, wishes, err);
	/* The grants stand: the packet driver serves any queue. */
	if (ret && fall_back(ports, err) && !claim_interfaces(ports, err))
		ret = ports->driver->start(ports, wishes, err);
	WEIR_FOREACH_PORT(port, ports)
		ports->following[port].ready = !ret;
	ports->fitted_mtu = weir_ports_largest_mtu(ports);
	return ret;
}
