/* SPDX-License-Identifier: BSD-3-Clause */
/* The command line, parsed and checked. Strings point into argv; zero means "not given". */
#pragma once

#include "core/base/error.h"
#include "dpdk_app/options/table.h"

#include <stdbool.h>
#include <sys/types.h>

/* The longest sleep of an idle lcore, unless --idle-sleep gives another. */
#define WEIR_IDLE_SLEEP_NS (500 * WEIR_NS_PER_US)
#define WEIR_IDLE_SLEEP_MAX_NS (10 * WEIR_NS_PER_MS)

struct weir_arg_list {
	const char **items;
	unsigned n;
};

struct weir_args {
	enum weir_way way;
	int eal_argc; /* with the program's name; 0 without `--` */
	char **eal_argv;

	bool help, version, interactive, check, json, link_follow, force;
	const char *config_path, *name, *stats_path;
	struct weir_arg_list commands;
	uint64_t seed; /* always set */
	uint64_t duration_ns, stats_period_ns, idle_sleep_ns;
	uint64_t stall_timeout_ns; /* always set */

	const char *read_path, *dropped_path, *report_path;
	struct weir_arg_list write_paths;

	struct weir_arg_list interfaces; /* from whichever of the next three was given */
	struct weir_arg_list pair, ports;
	const char *host;
	const char *driver, *xdp_mode, *on_failure, *on_exit;
	const char *shed, *shed_by, *rate, *keep, *key, *max_age;
	const char *metrics, *socket_group, *state_dir;
	gid_t socket_gid; /* with socket_group */

	uint64_t portmask;
	unsigned nb_cores, total_mbufs, rxq, txq, rxd, txd, burst, mbuf_size, max_pkt_len;
};

/* Every failure is bad usage. Call weir_args_free whatever the result. */
int weir_args_parse(int argc, char **argv, struct weir_args *args, struct weir_err *err);
void weir_args_free(struct weir_args *args);
