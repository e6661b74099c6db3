/* SPDX-License-Identifier: BSD-3-Clause */
#include "dpdk_app/ports/eal.h"

#include "cli/log.h"
#include "dpdk_app/engine/meta.h"

#include <getopt.h>
#include <rte_bus.h>
#include <rte_dev.h>
#include <rte_devargs.h>
#include <rte_eal.h>
#include <rte_errno.h>
#include <rte_lcore.h>
#include <rte_log.h>
#include <sched.h>
#include <stdarg.h>
#include <stdlib.h>

#define OPTIONS_MAX 512
#define OWN_OPTIONS_MAX 16

/* For rings and DPDK's own tables; the mbufs lie elsewhere. Untouched pages cost nothing. */
#define OWN_HEAP_MB 256

/* The options given to EAL, which keeps pointers into them. */
static struct {
	int argc;
	char *argv[OPTIONS_MAX + OWN_OPTIONS_MAX];
	char text[16384];
	size_t text_used;
} line;

static bool running, own;
static _Thread_local bool starting; /* this thread is within rte_eal_init */
static unsigned expected_ports;

static FILE *hidden_log;
static char hidden_error[256]; /* guarded by the lock of hidden_log */

static WEIR_PRINTF(1, 2) void add_option(const char *format, ...)
{
	char *word = line.text + line.text_used;
	va_list args;

	va_start(args, format);
	vsnprintf(word, sizeof(line.text) - line.text_used, format, args);
	va_end(args);
	line.text_used = WEIR_MIN(line.text_used + strlen(word) + 1, sizeof(line.text) - 1);
	line.argv[line.argc++] = word;
}

static ssize_t keep_first_error(void *cookie, const char *text, size_t size)
{
	const char *end = memchr(text, '\n', size);

	if (!hidden_error[0] && rte_log_cur_msg_loglevel() <= (int)RTE_LOG_ERR)
		snprintf(hidden_error, sizeof(hidden_error), "%.*s",
			 (int)(end ? (size_t)(end - text) : size), text);
	return size;
}

const char *weir_eal_cause(int errnum)
{
	static char cause[sizeof(hidden_error)];

	cause[0] = '\0';
	if (hidden_log) {
		flockfile(hidden_log);
		memcpy(cause, hidden_error, sizeof(cause));
		hidden_error[0] = '\0';
		funlockfile(hidden_log);
	}
	return cause[0] ? cause : rte_strerror(errnum);
}

/* What weir needs to know of the user's options. */
struct survey {
	const char *lcore_option, *lcores, *main_lcore;
	int lcore_first, lcore_end; /* the words of argv that give the lcores */
	unsigned n_vdevs, n_allowed;
	bool no_pci;
};

static struct survey survey_options(int argc, char **argv)
{
	static const struct option options[] = {
		{ "allow", required_argument, NULL, 'a' },
		{ "lcores", required_argument, NULL, 'L' },
		{ "main-lcore", required_argument, NULL, 'M' },
		{ "no-pci", no_argument, NULL, 'P' },
		{ "vdev", required_argument, NULL, 'V' },
		{ NULL },
	};
	struct survey survey = { 0 };
	int option;

	opterr = optind = 0;
	while ((option = getopt_long(argc, argv, "-a:b:c:d:l:m:n:r:s:S:", options, NULL)) != -1) {
		if (option == 'l' || option == 'c' || option == 'L') {
			survey.lcore_option = option == 'l'   ? "-l"
					      : option == 'c' ? "-c"
							      : "--lcores=";
			survey.lcores = optarg;
			survey.lcore_first = optind - (optarg == argv[optind - 1] ? 2 : 1);
			survey.lcore_end = optind;
		} else if (option == 'M') {
			survey.main_lcore = optarg;
		}
		survey.n_allowed += option == 'a';
		survey.n_vdevs += option == 'V';
		survey.no_pci |= option == 'P';
	}
	opterr = optind = 1;
	return survey;
}

/* The CPU, if the options plainly name just one or the process has no other; else -1. */
static int only_cpu(const struct survey *survey, const cpu_set_t *cpus)
{
	if (!survey->lcores)
		return CPU_COUNT(cpus) == 1 ? sched_getcpu() : -1;

	const bool mask = !strcmp(survey->lcore_option, "-c");
	char *end;
	const unsigned long value = strtoul(survey->lcores, &end, mask ? 16 : 10);

	if (*end || end == survey->lcores)
		return -1;
	if (mask)
		return __builtin_popcountl(value) == 1 ? __builtin_ctzl(value) : -1;
	return value < RTE_MAX_LCORE ? (int)value : -1;
}

/* The control thread sleeps most of the time, so one CPU can serve it and a worker. */
static void add_user_lcores(const struct survey *survey, const cpu_set_t *cpus)
{
	const int cpu = only_cpu(survey, cpus);

	if (cpu >= 0) {
		weir_log("with one CPU, worker lcore %d shares it with the control thread",
			 cpu + 1);
		add_option("--lcores=%d@%d,%d@%d", cpu, cpu, cpu + 1, cpu);
	} else if (survey->lcores) {
		add_option("%s%s", survey->lcore_option, survey->lcores);
	}
}

/* Lcores may run on any CPU that the process may, so instances do not pile up on one. */
static void add_floating_lcores(unsigned n_workers, const cpu_set_t *cpus)
{
	char list[CPU_SETSIZE * sizeof("1023,")];
	int used = 0;

	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
		if (CPU_ISSET(cpu, cpus))
			used += sprintf(list + used, used ? ",%d" : "%d", cpu);
	add_option("--lcores=(0-%u)@(%.*s)", n_workers, used, list);
}

static void add_own_options(const char *instance)
{
	add_option("--no-pci");
	add_option("--no-huge");
	add_option("--no-shconf");
	add_option("--iova-mode=va");
	add_option("-m%d", OWN_HEAP_MB);
	add_option("--log-level=error");
	if (instance)
		add_option("--file-prefix=weir-%s", instance);
	else
		add_option("--no-telemetry");
}

static void choose_options(const struct weir_eal_params *params)
{
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	sched_getaffinity(0, sizeof(cpus), &cpus);
	add_option("%s", program_invocation_short_name);
	if (!params->argc) {
		add_own_options(params->instance);
		add_floating_lcores(params->n_workers, &cpus);
		return;
	}

	const struct survey survey = survey_options(params->argc, params->argv);

	add_user_lcores(&survey, &cpus);
	if (!params->check) {
		for (int i = 1; i < params->argc; i++)
			if (i < survey.lcore_first || i >= survey.lcore_end)
				line.argv[line.argc++] = params->argv[i];
		return;
	}
	add_own_options(NULL);
	if (survey.main_lcore)
		add_option("--main-lcore=%s", survey.main_lcore);
	if (survey.no_pci)
		expected_ports = survey.n_vdevs;
	else if (survey.n_allowed)
		expected_ports = survey.n_vdevs + survey.n_allowed;
	else
		expected_ports = RTE_MAX_ETHPORTS;
}

int weir_eal_start(const struct weir_eal_params *params, struct weir_err *err)
{
	if (params->argc > OPTIONS_MAX)
		return weir_fail(err, -EINVAL, "more than %d EAL options", OPTIONS_MAX);
	if (params->n_workers >= RTE_MAX_LCORE)
		return weir_fail(err, -EINVAL, "this DPDK allows at most %d worker lcores",
				 RTE_MAX_LCORE - 1);

	own = !params->argc || params->check;
	expected_ports = params->argc ? 0 : RTE_MAX_ETHPORTS;
	choose_options(params);
	if (own)
		hidden_log = fopencookie(NULL, "w",
					 (cookie_io_functions_t){ .write = keep_first_error });
	/* Naming a stream also keeps DPDK from copying each line to syslog. */
	rte_openlog_stream(hidden_log ? hidden_log : stderr);

	starting = true;
	const int parsed = rte_eal_init(line.argc, line.argv);

	starting = false;
	if (parsed < 0) {
		const int code = rte_errno ? rte_errno : EINVAL;

		return weir_fail(err, -code, "DPDK did not start: %s%s", weir_eal_cause(code),
				 own || code == EINVAL ? ""
						       : " (`weirctl doctor` checks this machine)");
	}
	running = true;
	weir_eal_cause(0); /* errors that EAL got over explain no later failure */
	if (parsed + 1 < line.argc)
		return weir_fail(err, -EINVAL, "'%s' is not an EAL option; weir's own go after --",
				 line.argv[parsed + 1]);
	if (params->argc && rte_lcore_count() < 2)
		return weir_fail(
			err, -EINVAL,
			"the only lcore is taken by the control thread: add a worker, as in -l 0-1 or --lcores 0@0,1@0");
	return weir_pkt_meta_register(err);
}

bool weir_eal_is_starting(void)
{
	return starting;
}

/* EAL makes its caller an lcore after it has read the options, and before it probes devices. */
int weir_eal_explain_exit(struct weir_err *err)
{
	if (rte_lcore_id() == LCORE_ID_ANY)
		return weir_fail(
			err, -EINVAL,
			"DPDK did not start: it refused its options (`weir --help --` lists them)");
	return weir_fail(err, -EIO, "DPDK did not start: %s", weir_eal_cause(EIO));
}

void weir_eal_stop(void)
{
	if (running)
		rte_eal_cleanup();
	running = false;
}

bool weir_eal_is_own(void)
{
	return own;
}

unsigned weir_eal_expected_ports(void)
{
	return expected_ports;
}

bool weir_eal_may_find_devices(void)
{
	return rte_eal_has_pci() || rte_devargs_next(NULL, NULL);
}

static bool is_probed(const struct rte_devargs *named)
{
	struct rte_dev_iterator iterator;
	struct rte_device *device;
	char filter[64];

	snprintf(filter, sizeof(filter), "bus=%s", rte_bus_name(named->bus));
	RTE_DEV_FOREACH(device, filter, &iterator)
	{
		if (rte_dev_devargs(device) == named && rte_dev_is_probed(device))
			return true;
	}
	return false;
}

/* Only these two buses are sure to let their devices be listed. */
int weir_eal_check_devices(struct weir_err *err)
{
	static const char *const buses[] = { "pci", "vdev" };
	struct rte_devargs *named;

	for (size_t i = 0; i < WEIR_LENGTH(buses); i++)
		RTE_EAL_DEVARGS_FOREACH(buses[i], named)
		{
			if (named->policy == RTE_DEV_ALLOWED && !is_probed(named))
				return weir_fail(
					err, -ENODEV,
					"device %s is missing, or its driver did not start (`weirctl doctor` checks binding)",
					named->name);
		}
	return 0;
}
