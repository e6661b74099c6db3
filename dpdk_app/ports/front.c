/* SPDX-License-Identifier: BSD-3-Clause */
#include "dpdk_app/ports/front.h"

#include "bpf/stall.h"
#include "bpf/xdp_link.h"
#include "cli/clock.h"

#include <stdlib.h>

int weir_front_create(struct weir_ports *ports, struct weir_err *err)
{
	const struct weir_ports_options *options = &ports->options;

	if (!options->check && !weir_maps_dir(options->maps))
		return weir_fail(err, -EPERM, "%s needs the rights to use BPF",
				 weir_ports_on_host(ports) ? "--host" : "the xdp driver");

	struct weir_front *front = calloc(1, sizeof(*front));

	if (!front)
		return weir_fail(err, -ENOMEM, "out of memory");

	const int ret = options->check ? 0
				       : weir_xdp_program_load(&front->program, options->maps,
							       options->attachment, err);

	if (ret) {
		free(front);
		return ret;
	}
	front->stalls = front->program ? weir_xdp_program_stalls(front->program) : NULL;
	ports->front = front;
	ports->wire.sheds_early = true;
	return 0;
}

void weir_front_destroy(struct weir_ports *ports)
{
	weir_xdp_program_close(ports->front->program);
	free(ports->front);
	ports->front = NULL;
}

void weir_front_configure(struct weir_ports *ports, const struct weir_config *config,
			  bool forwarding, bool watched)
{
	if (ports->front->program)
		weir_xdp_program_configure(ports->front->program, config, forwarding, watched);
}

/* Writes a heartbeat for the lcores, which start next, so that frames wait in the rings. */
static void first_heartbeat(struct weir_ports *ports)
{
	volatile struct weir_meta *meta = weir_maps_meta(ports->options.maps);

	meta->heartbeat_timeout_ns = ports->options.heartbeat_timeout_ns;
	meta->heartbeat_ns = ports->front->first_heartbeat_ns = weir_clock_ns();
}

void weir_front_begin(struct weir_ports *ports, bool inherited)
{
	ports->front->inherited = inherited;
	ports->front->inherited_fails_open = weir_maps_meta(ports->options.maps)->bypass_on_failure;
	/* Attaching takes tens of milliseconds, through which an inherited bypass should go on. */
	if (!inherited)
		first_heartbeat(ports);
}

void weir_front_started(struct weir_ports *ports)
{
	first_heartbeat(ports);
	if (weir_maps_meta(ports->options.maps)->bypass == 1)
		weir_log(
			"bypass is still on, so traffic goes round weir until `weirctl bypass off`");
}

void weir_front_publish(struct weir_ports *ports, uint16_t port, unsigned changes)
{
	volatile struct weir_meta *meta = weir_maps_meta(ports->options.maps);

	weir_xdp_record(meta, port, ports->ifaces[port].index, changes);
	meta->heartbeat_timeout_ns = ports->options.heartbeat_timeout_ns;
	meta->bypass_on_failure = !ports->options.block_on_failure;
}

/* A weir that fails leaves the wire as it found it: with an earlier weir's bypass, if any. */
void weir_front_leave(struct weir_ports *ports)
{
	volatile struct weir_meta *meta = weir_maps_meta(ports->options.maps);
	struct weir_err err;

	meta->heartbeat_ns = 0;
	if (ports->options.bypass_on_exit)
		meta->bypass_on_failure = true;
	else if (ports->failed && ports->front->inherited)
		meta->bypass_on_failure = ports->front->inherited_fails_open;
	else if (weir_xdp_detach(ports->options.maps, &weir_log_notes, &err))
		weir_log("%s", err.text);
}

static void log_stall(struct weir_ports *ports, uint16_t port)
{
	struct weir_front *front = ports->front;
	const uint64_t bypass_ns = front->stalls[port].bypass_ns;

	/* Bypass before the lcores' own first heartbeat is part of starting, and no stall. */
	if (bypass_ns != front->ports[port].logged_bypass_ns &&
	    front->stalls[port].heartbeat_ns > front->first_heartbeat_ns)
		weir_log_limited(&front->log_limit,
				 "the kernel has forwarded frames from %s itself: weir stalled",
				 ports->ifaces[port].name);
	front->ports[port].logged_bypass_ns = bypass_ns;
}

void weir_front_add_stats(struct weir_ports *ports, uint16_t port, struct weir_device_stats *stats)
{
	const volatile struct weir_meta *meta = weir_maps_meta(ports->options.maps);
	struct weir_front *front = ports->front;
	const struct weir_xdp_counters counters = weir_xdp_program_counters(front->program, port);
	struct weir_early_count *shed = &front->ports[port].shed;

	*shed = (struct weir_early_count){ 0 };
	for (unsigned step = 0; step < WEIR_XDP_STEPS_MAX; step++) {
		ports->wire.ports[port].early_shed[step] =
			(struct weir_early_count){ counters.shed_pkts[step],
						   counters.shed_bytes[step] };
		shed->pkts += counters.shed_pkts[step];
		shed->bytes += counters.shed_bytes[step];
	}
	ports->wire.ports[port].bypassed_pkts = counters.bypassed_pkts;
	/* A heartbeat of 0 says that weir is ending, and its last statistics describe the run. */
	ports->wire.bypass =
		ports->driver == ports->chosen &&
		(meta->bypass == 1 || (meta->heartbeat_ns && weir_xdp_is_stalled(meta)) ||
		 (meta->bypass_on_failure && weir_xdp_program_is_unread(front->program)));
	stats->rx_pkts += shed->pkts;
	stats->rx_bytes += shed->bytes;
	stats->rx_missed += counters.blocked_pkts;
	log_stall(ports, port);
}

void weir_front_describe(const struct weir_ports *ports, uint16_t port, enum weir_port_view view,
			 json_t *object)
{
	const struct weir_front *front = ports->front;
	const unsigned partner = weir_xdp_program_bypass_to(front->program, port);

	if (view == WEIR_PORT_INFO)
		json_object_update_new(
			object,
			json_pack("{s:b, s:b, s:o}", "early_shedding",
				  weir_xdp_program_sheds_early(front->program, port), "bypass",
				  weir_maps_meta(ports->options.maps)->bypass == 1, "bypass_port",
				  partner == WEIR_XDP_NO_PORT ? json_null()
							      : json_integer(partner)));
	if (view == WEIR_PORT_XSTATS)
		json_object_update_new(
			object, json_pack("{s:I, s:I}", "xdp_shed",
					  (json_int_t)front->ports[port].shed.pkts, "xdp_bypassed",
					  (json_int_t)ports->wire.ports[port].bypassed_pkts));
}

/* After a stop within a round, now_ns is the time before it, which that round's packets carry. */
bool weir_front_notice_stall(struct weir_ports *ports, uint64_t now_ns)
{
	struct weir_front *front = ports->front;
	bool noticed = false;

	WEIR_FOREACH_INTERFACE(port, ports) {
		const uint64_t bypass_ns = front->stalls[port].bypass_ns;

		if (weir_likely(bypass_ns == front->ports[port].known_bypass_ns))
			continue;
		/* In this order, so that another lcore that finds the stall known sees the mark. */
		if (ports->wire.overtaken_ns <= now_ns)
			ports->wire.overtaken_ns = now_ns + 1;
		front->ports[port].known_bypass_ns = bypass_ns;
		noticed = true;
	}
	return noticed;
}

void weir_front_after_stall(struct weir_wire *wire, uint64_t now_ns)
{
	weir_front_notice_stall(weir_ports_of(wire), now_ns);
}

struct weir_stamps weir_front_stamps(struct weir_ports *ports, uint16_t port, uint64_t now_ns)
{
	weir_front_notice_stall(ports, now_ns);

	const uint16_t stall = ports->front->ports[port].known_bypass_ns & WEIR_XDP_STALL_MASK;
	const uint64_t overtaken_ns = ports->wire.overtaken_ns;

	return (struct weir_stamps){
		.stall = stall,
		.fresh_ns = WEIR_MAX(now_ns, overtaken_ns),
		.stale_ns = overtaken_ns ? WEIR_MIN(overtaken_ns, now_ns) - 1 : now_ns,
	};
}
