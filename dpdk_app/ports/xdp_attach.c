/* SPDX-License-Identifier: BSD-3-Clause */
#include "dpdk_app/ports/xdp_attach.h"

#include "bpf/xdp_link.h"
#include "dpdk_app/ports/xdp_abilities.h"
#include "dpdk_app/ports/xdp_state.h"

bool weir_xdp_finds_own(const struct weir_ports *ports)
{
	struct weir_xdp_interfaces interfaces = { ports->options.n_interfaces };

	WEIR_FOREACH_INTERFACE(port, ports)
		interfaces.ifindexes[port] = ports->ifaces[port].index;
	return weir_xdp_can_take_over(ports->options.maps, &interfaces);
}

/* Says why not in the log. A mode that the user chose stands, whatever is known against it. */
static bool suits_native(const struct weir_ports *ports, uint16_t port, bool attached)
{
	const struct weir_iface *iface = &ports->ifaces[port];
	const bool chosen = ports->options.xdp_mode == WEIR_XDP_NATIVE;

	/* It takes redirected frames only while its far end runs XDP or GRO, which may change. */
	if (!chosen && ports->xdp->ports[port].veth)
		return false;

	const char *fault = chosen && !attached ? NULL : weir_xdp_native_fault(iface, attached);

	if (fault)
		weir_note(ports->notes, "%sthe driver of %s (%s) %s%s", chosen ? "warning: " : "",
			  iface->name, iface->driver, fault,
			  chosen ? "" : ", so XDP runs in the generic hook");
	return chosen || !fault;
}

static bool all_suit_native(const struct weir_ports *ports, bool attached)
{
	WEIR_FOREACH_INTERFACE(port, ports)
		if (!suits_native(ports, port, attached))
			return false;
	return true;
}

static int attach_port(struct weir_ports *ports, uint16_t port, bool native, struct weir_err *err)
{
	return weir_xdp_attach_port(ports->options.maps, weir_xdp_program_fd(ports->front->program),
				    port, ports->ifaces[port].index, native,
				    &ports->xdp->ports[port].link, err);
}

static void detach_all(struct weir_ports *ports)
{
	WEIR_FOREACH_INTERFACE(port, ports)
		weir_xdp_detach_port(ports->options.maps, port, &ports->xdp->ports[port].link);
}

/* Replaces whatever links there are. On failure none is left. */
static int attach_in_mode(struct weir_ports *ports, bool native, struct weir_err *err)
{
	int ret = 0;

	detach_all(ports);
	ports->xdp->native = native;
	WEIR_FOREACH_INTERFACE(port, ports)
		if (!ret && ports->ifaces[port].index)
			ret = attach_port(ports, port, native, err);
	if (ret)
		detach_all(ports);
	return ret;
}

static bool take_over(struct weir_ports *ports)
{
	bool all = true;

	WEIR_FOREACH_INTERFACE(port, ports)
		all &= weir_xdp_take_over_port(ports->options.maps,
					       weir_xdp_program_fd(ports->front->program), port,
					       &ports->xdp->ports[port].link);
	ports->xdp->native = weir_xdp_is_native(ports->ifaces[0].index);
	return all;
}

int weir_xdp_attach_all(struct weir_ports *ports, struct weir_err *err)
{
	const enum weir_xdp_mode mode = ports->options.xdp_mode;
	struct weir_xdp *xdp = ports->xdp;

	WEIR_FOREACH_INTERFACE(port, ports)
		weir_xdp_program_set_interface(ports->front->program, port,
					       ports->ifaces[port].index);

	const bool inherited = weir_xdp_finds_own(ports) && take_over(ports);

	/*
	 * A change of mode leaves a gap and may reset the links, so `auto` makes none needlessly.
	 */
	if (inherited && !xdp->native && mode != WEIR_XDP_NATIVE)
		return 0;
	if (mode == WEIR_XDP_GENERIC || !all_suit_native(ports, false))
		return attach_in_mode(ports, false, err);

	const int ret = inherited && xdp->native ? 0 : attach_in_mode(ports, true, err);

	if (!ret && all_suit_native(ports, true))
		return 0;
	if (mode == WEIR_XDP_AUTO)
		return attach_in_mode(ports, false, err);
	if (inherited)
		attach_in_mode(ports, false, &(struct weir_err){ "" });
	return ret;
}

int weir_xdp_attach_successor(struct weir_ports *ports, uint16_t port, struct weir_err *err)
{
	weir_xdp_program_set_interface(ports->front->program, port, ports->ifaces[port].index);
	if (!ports->xdp->native)
		return attach_port(ports, port, false, err);

	const int ret =
		suits_native(ports, port, false) ? attach_port(ports, port, true, err) : -ENOTSUP;

	if ((!ret && suits_native(ports, port, true)) || ports->options.xdp_mode == WEIR_XDP_NATIVE)
		return ret;
	/* On failure, each port's sync tries again. */
	return attach_in_mode(ports, false, err);
}
