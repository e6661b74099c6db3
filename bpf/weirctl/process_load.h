/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * How near a local process is to all that it can do, in per cent.
 *
 * `cpu` must reach 100 when the process stops keeping up, whether it has one
 * thread or many, and whether or not it shares its CPUs. So it is the share of
 * the time that its busiest thread ran or waited for a CPU, or its share of the
 * CPUs that it may use, whichever is larger.
 */
#pragma once

#include "core/base/error.h"

#include <stdint.h>
#include <sys/types.h>

struct weir_thread_time;

/* Starts zeroed, but for pid. */
struct weir_process {
	pid_t pid;
	uint64_t measured_ns, cpu_ns;
	struct weir_thread_time *threads; /* sorted by id */
	size_t n_threads;
};

struct weir_process_load {
	double cpu;    /* since the last call; means nothing after the first */
	double memory; /* its resident share of the machine's */
};

int weir_process_measure(struct weir_process *process, struct weir_process_load *load,
			 struct weir_err *err);

void weir_process_free(struct weir_process *process);
