/* SPDX-License-Identifier: BSD-3-Clause */
/* What a command that acts on a job has to work with. */
#pragma once

#include "bpf/weirctl/fleet/watch.h"

/* One try at a command, with copies of the buckets that it needs. */
struct fleet_request {
	struct weir_fleet *fleet;
	const struct weir_notes *notes;
	struct fleet_watch buckets[FLEET_BUCKETS];
};

int fleet_read_bucket(struct fleet_request *request, enum fleet_bucket bucket,
		      struct weir_err *err);
