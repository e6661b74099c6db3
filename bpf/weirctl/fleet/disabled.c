/* SPDX-License-Identifier: BSD-3-Clause */
/* Takes the place of this folder in a build without libnats. */
#include "bpf/weirctl/fleet/fleet.h"

#include <errno.h>

static int refuse(struct weir_err *err)
{
	return weir_fail(
		err, -EINVAL,
		"this weirctl was built without NATS; install libnats and build with -Dfleet=enabled");
}

int weir_fleet_new(struct weir_fleet **fleet, const struct weir_fleet_options *options,
		   struct weir_err *err)
{
	*fleet = NULL;
	return refuse(err);
}

void weir_fleet_free(struct weir_fleet *fleet)
{
}

int weir_fleet_command(struct weir_fleet *fleet, const struct weir_command *command,
		       const struct weir_notes *notes, json_t **result, struct weir_err *err)
{
	*result = NULL;
	return refuse(err);
}

int weir_fleet_join(struct weir_fleet *fleet, const char *instance, struct weir_err *err)
{
	return refuse(err);
}
