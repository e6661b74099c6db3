/* SPDX-License-Identifier: BSD-3-Clause */
#include "bpf/weirctl/process_load.h"

#include "bpf/maps.h"
#include "cli/clock.h"

#include <errno.h>
#include <glob.h>
#include <inttypes.h>
#include <math.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

struct weir_thread_time {
	long id;
	uint64_t runnable_ns;
};

static bool read_two_numbers(const char *path, uint64_t *first, uint64_t *second)
{
	FILE *file = fopen(path, "re");
	bool read;

	if (!file)
		return false;
	read = fscanf(file, "%" SCNu64 " %" SCNu64, first, second) == 2;
	fclose(file);
	return read;
}

static int compare_ids(const void *left, const void *right)
{
	const struct weir_thread_time *a = left, *b = right;

	return (a->id > b->id) - (a->id < b->id);
}

/* Renews the list of threads. Returns the longest that one was runnable since the last time. */
static uint64_t busiest_thread_ns(struct weir_process *process)
{
	struct weir_thread_time *threads;
	uint64_t most_ns = 0;
	char pattern[64];
	size_t n = 0;
	glob_t found;

	snprintf(pattern, sizeof(pattern), "/proc/%d/task/*/schedstat", process->pid);
	if (glob(pattern, GLOB_NOSORT, NULL, &found))
		return 0;
	threads = calloc(found.gl_pathc, sizeof(*threads));
	for (size_t i = 0; threads && i < found.gl_pathc; i++) {
		const char *id = found.gl_pathv[i] + strcspn(pattern, "*");
		const struct weir_thread_time *before = NULL;
		uint64_t ran_ns, waited_ns;

		if (!read_two_numbers(found.gl_pathv[i], &ran_ns, &waited_ns))
			continue; /* it has just ended */
		threads[n] = (struct weir_thread_time){ strtol(id, NULL, 10), ran_ns + waited_ns };
		if (process->threads)
			before = bsearch(&threads[n], process->threads, process->n_threads,
					 sizeof(*threads), compare_ids);
		if (before && threads[n].runnable_ns > before->runnable_ns + most_ns)
			most_ns = threads[n].runnable_ns - before->runnable_ns;
		n++;
	}
	globfree(&found);
	if (n)
		qsort(threads, n, sizeof(*threads), compare_ids);
	free(process->threads);
	process->threads = threads;
	process->n_threads = n;
	return most_ns;
}

/* Those of all its threads, since a program may pin each to a CPU of its own. */
static int count_cpus(const struct weir_process *process)
{
	cpu_set_t all, one;

	CPU_ZERO(&all);
	for (size_t i = 0; i < process->n_threads; i++)
		if (!sched_getaffinity(process->threads[i].id, sizeof(one), &one))
			CPU_OR(&all, &all, &one);
	return WEIR_MAX(1, CPU_COUNT(&all));
}

int weir_process_measure(struct weir_process *process, struct weir_process_load *load,
			 struct weir_err *err)
{
	const uint64_t now_ns = weir_clock_ns();
	uint64_t pages, resident_pages, cpu_ns;
	struct timespec used;
	clockid_t clock;
	double busy_ns;
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/statm", process->pid);
	if (!read_two_numbers(path, &pages, &resident_pages) ||
	    clock_getcpuclockid(process->pid, &clock) || clock_gettime(clock, &used))
		return weir_fail(err, -ESRCH, "cannot read the load of process %d", process->pid);
	cpu_ns = used.tv_sec * WEIR_NS_PER_S + used.tv_nsec;
	busy_ns = busiest_thread_ns(process);
	busy_ns = fmax(busy_ns, (double)(cpu_ns - process->cpu_ns) / count_cpus(process));

	load->cpu = fmin(100, 100 * busy_ns / (double)(now_ns - process->measured_ns));
	load->memory = fmin(100, 100.0 * resident_pages / sysconf(_SC_PHYS_PAGES));
	process->measured_ns = now_ns;
	process->cpu_ns = cpu_ns;
	return 0;
}

void weir_process_free(struct weir_process *process)
{
	free(process->threads);
}
