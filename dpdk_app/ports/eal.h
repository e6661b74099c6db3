/* SPDX-License-Identifier: BSD-3-Clause */
/* Starts DPDK's runtime, with the user's options or with weir's own. Once per process. */
#pragma once

#include "core/base/error.h"

#include <stdbool.h>

struct weir_eal_params {
	/*
	 * The program's name and the options before `--`. With argc 0 weir picks its
	 * own: no PCI scan, hugepages or root, and DPDK's log is kept out of sight.
	 */
	int argc;
	char **argv;
	/* Of the user's options, honour only the lcores, so that no device is touched. */
	bool check;
	/*
	 * With weir's own options: telemetry answers under the file prefix
	 * "weir-INSTANCE". NULL opens no socket (replay, --check).
	 */
	const char *instance;
	/* With weir's own options: worker lcores, numbered from 1, however few CPUs there are. */
	unsigned n_workers;
};

/*
 * Also registers the mbuf metadata. -EINVAL is a fault of the options. With the
 * user's options there is at least one worker lcore afterwards. Threads start
 * here, so block signals first.
 */
int weir_eal_start(const struct weir_eal_params *params, struct weir_err *err);

/*
 * For an exit handler, since EAL may call exit() and never return to weir_eal_start.
 * If such an exit is a failure, the second gives the error that would have been returned.
 */
bool weir_eal_is_starting(void);
int weir_eal_explain_exit(struct weir_err *err);

/* Last of all. Does nothing unless EAL runs. */
void weir_eal_stop(void);

/* Whether EAL runs without hugepages by weir's own choice. */
bool weir_eal_is_own(void);

/* With `check`: how many ports the user's options name, or may find on the PCI bus. */
unsigned weir_eal_expected_ports(void);

/* The first error that DPDK logged out of sight since the last call, or else rte_strerror. */
const char *weir_eal_cause(int errnum);

/* Whether the options let EAL find any device at all. */
bool weir_eal_may_find_devices(void);

/* Fails with -ENODEV if a device named by -a or --vdev did not come up, which EAL only logs. */
int weir_eal_check_devices(struct weir_err *err);
