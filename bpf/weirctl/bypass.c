/* SPDX-License-Identifier: BSD-3-Clause */
/* `bypass on|off` and `detach`. They work on the pins, so a weir that is stuck cannot refuse. */
#include "bpf/weirctl/weirctl.h"
#include "bpf/xdp_link.h"
#include "cli/handlers.h"
#include "cli/log.h"

#include <errno.h>

/* -ENOENT if the instance has no program attached. */
static int open_attached(const struct weirctl *ctl, struct weir_maps **maps, struct weir_err *err)
{
	const int status =
		weir_maps_open(maps, ctl->instance, WEIR_MAPS_EXISTING, &weir_log_notes, err);

	if (status && status != -ENOENT)
		return status;
	if (!status && weir_xdp_attached(*maps))
		return 0;
	if (!status)
		weir_maps_close(*maps);
	return weir_fail(
		err, -ENOENT,
		"instance '%s' has no XDP program attached, nor the filter of --host: DPDK ports and the packet driver have no bypass",
		ctl->instance);
}

int weirctl_bypass(struct weirctl *ctl, const struct weir_command *command, struct weir_err *err)
{
	struct weir_maps *maps;
	const int status = open_attached(ctl, &maps, err);

	if (status)
		return status;
	volatile struct weir_meta *meta = weir_maps_meta(maps);

	meta->bypass = command->on;
	if (!command->on && !weir_maps_served(maps))
		weir_log("instance '%s' is not running, so %s", ctl->instance,
			 meta->bypass_on_failure ? "the kernel goes on forwarding"
						 : "the wire is now blocked");
	weir_maps_close(maps);
	return 0;
}

int weirctl_detach(struct weirctl *ctl, const struct weir_command *command, struct weir_err *err)
{
	struct weir_maps *maps;
	int status = open_attached(ctl, &maps, err);

	if (status == -ENOENT) {
		weir_log("%s", err->text);
		return 0;
	}
	if (status)
		return status;
	if (weir_maps_served(maps))
		status = weir_fail(
			err, -EBUSY,
			"instance '%s' is running and needs its BPF program: stop it first, or use `bypass on`",
			ctl->instance);
	else
		status = weir_xdp_detach(maps, &weir_log_notes, err);
	weir_maps_close(maps);
	return status;
}
