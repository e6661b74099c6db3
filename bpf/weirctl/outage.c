/* SPDX-License-Identifier: BSD-3-Clause */
#include "bpf/weirctl/outage.h"

#include "bpf/stall.h"
#include "bpf/xdp_link.h"
#include "cli/protocol.h"

#include <stdio.h>

/* Asks for the names, since that request waits only a second. */
static bool answers(const char *instance)
{
	json_t *names = weir_client_names(instance);
	const bool answered = names;

	json_decref(names);
	return answered;
}

static bool describe(const struct weir_maps *maps, const char *instance, struct weir_alarm *alarm)
{
	const volatile struct weir_meta *meta = weir_maps_meta(maps);
	const bool running = weir_maps_served(maps);
	const bool bypass = meta->bypass == 1 || meta->bypass_on_failure;

	if (!weir_xdp_attached(maps) ||
	    (running && (answers(instance) || !weir_xdp_heartbeat_is_late(meta))))
		return false;
	*alarm = (struct weir_alarm){
		.check = bypass ? "bypass" : "forwarding",
		.label = bypass ? "BYPASS" : "BLOCKED",
		.fix = running ? "see whether its process is suspended or short of CPU, or restart it"
			       : "start weir again, or free its interfaces with: weirctl detach",
	};
	snprintf(alarm->text, sizeof(alarm->text), "weir '%s' %s, so %s", instance,
		 running ? "has stalled" : "is not running",
		 bypass                    ? "traffic goes round it"
		 : weir_xdp_has_host(maps) ? "the kernel drops all that arrives"
					   : "XDP drops all traffic");
	return true;
}

bool weirctl_find_outage(const char *instance, struct weir_alarm *alarm)
{
	struct weir_maps *maps;
	struct weir_err ignored;
	bool found;

	if (weir_maps_open(&maps, instance, WEIR_MAPS_EXISTING, NULL, &ignored))
		return false;
	found = describe(maps, instance, alarm);
	weir_maps_close(maps);
	return found;
}
