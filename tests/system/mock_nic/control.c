/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Makes the mocks from EAL's options, and serves a test's commands. A command is the file
 * `command` in the mock's folder. When that is gone, the command is done and `state` is fresh.
 */
#include "cli/thread.h"
#include "tests/system/mock_nic/mock.h"

#include <inttypes.h>
#include <limits.h>
#include <rte_eal.h>
#include <stdlib.h>
#include <unistd.h>

#define PREFIX "net_mock"
#define COMMAND_POLL_US 2000

static struct mock mocks[RTE_MAX_ETHPORTS], *by_port[RTE_MAX_ETHPORTS];
static unsigned n_mocks;

void mock_require(const struct mock *mock, bool condition, const char *complaint)
{
	if (condition)
		return;
	fprintf(stderr, "%s: %s\n", mock->name, complaint);
	rte_dump_stack();
	abort();
}

struct mock *mock_of(uint16_t port)
{
	return port < RTE_MAX_ETHPORTS ? by_port[port] : NULL;
}

void mock_raise_reset(struct mock *mock)
{
	pthread_mutex_lock(&mock->lock);
	const rte_eth_dev_cb_fn callback = mock->on_reset;
	void *arg = mock->on_reset_arg;

	pthread_mutex_unlock(&mock->lock);
	if (callback)
		callback(mock->port, RTE_ETH_EVENT_INTR_RESET, arg, NULL);
}

static const char *path_of(const struct mock *mock, const char *file, char path[PATH_MAX])
{
	snprintf(path, PATH_MAX, "%s/%s", mock->folder, file);
	return path;
}

static void write_state(struct mock *mock)
{
	char path[PATH_MAX];
	FILE *file = fopen(path_of(mock, "state", path), "we");

	mock_require(mock, file, "cannot write its state");
	fprintf(file,
		"{\"started\":%d,\"mtu\":%u,\"promisc\":%d,\"allmulti\":%d,\"pause\":%d,\"stops\":%u,\"resets\":%u,\"trapped\":%d,\"blocked\":%d,\"set_down\":%d,\"to_play\":%zu,\"sent\":%zu,\"sent_file_bytes\":%ld,\"table\":[",
		mock->started, mock->device_mtu, mock->is_promisc, mock->is_allmulti,
		mock->pause.mode, mock->n_stops, mock->n_resets, mock->trapped, mock->blocked,
		mock->link_set_down, mock->n_frames - mock->n_arrived, mock->n_sent,
		pcap_dump_ftell(mock->output));
	for (unsigned i = 0; i < mock->table; i++)
		fprintf(file, "%s%u", i ? "," : "", mock->entries[i]);
	fputs("],\"rx_queues\":[", file);
	for (unsigned i = 0; i < mock->n_rx; i++)
		fprintf(file, "%s%" PRIu64, i ? "," : "", mock->rx[i].pkts);
	fputs("],\"tx_queues\":[", file);
	for (unsigned i = 0; i < mock->n_tx; i++)
		fprintf(file, "%s%" PRIu64, i ? "," : "", mock->tx[i].pkts);
	fputs("]}\n", file);
	fclose(file);
	pcap_dump_flush(mock->output);
}

static void obey(struct mock *mock, const char *verb, const char *word)
{
	const unsigned long number = strtoul(word, NULL, 0);

	pthread_mutex_lock(&mock->lock);
	if (!strcmp(verb, "offer") || !strcmp(verb, "play"))
		mock_play(mock, word, !strcmp(verb, "play"));
	else if (!strcmp(verb, "speed"))
		mock->speed = number;
	else if (!strcmp(verb, "cable"))
		mock->unplugged = !number;
	else if (!strcmp(verb, "die"))
		mock->dead = true;
	else if (!strcmp(verb, "fail"))
		mock->failures_left = number;
	else if (!strcmp(verb, "hang"))
		mock->hung = number;
	else if (!strcmp(verb, "hang-reset"))
		mock->hangs_in_reset = number;
	else if (!strcmp(verb, "trap"))
		mock->trapping = number;
	else
		mock_require(mock, !strcmp(verb, "state"), "unknown command");
	write_state(mock);
	pthread_mutex_unlock(&mock->lock);
	if (!strcmp(verb, "die") && !mock->watchdog)
		mock_raise_reset(mock);
}

static void *serve(void *arg)
{
	struct mock *mock = arg;
	char path[PATH_MAX], line[PATH_MAX];

	for (path_of(mock, "command", path); !mock->ending; usleep(COMMAND_POLL_US)) {
		FILE *file = fopen(path, "re");
		char *rest = line;

		if (!file)
			continue;
		mock_require(mock, fgets(line, sizeof(line), file), "an empty command");
		fclose(file);

		const char *verb = strsep(&rest, " ");

		obey(mock, verb, rest ? rest : "");
		unlink(path);
	}
	return NULL;
}

static void set_habit(struct mock *mock, const char *habit, const char *value)
{
	mock_require(mock, value, "a habit has no value");
#define X(name, usual)                                                                             \
	if (!strcmp(habit, #name)) {                                                               \
		mock->name = strtoull(value, NULL, 0);                                             \
		return;                                                                            \
	}
	MOCK_HABITS(X)
#undef X
	if (!strcmp(habit, "driver"))
		mock->driver = value;
	else if (!strcmp(habit, "folder"))
		mock->folder = value;
	else
		mock_require(mock, false, "unknown habit");
}

/* Returns the name of the net_null device that stands in for it. */
static char *create(const char *devargs)
{
	struct mock *mock = &mocks[n_mocks++];
	char *rest = mock->devargs = strdup(devargs), path[PATH_MAX];
	pcap_t *format = pcap_open_dead_with_tstamp_precision(DLT_EN10MB, UINT16_MAX,
							      PCAP_TSTAMP_PRECISION_NANO);

	snprintf(mock->name, sizeof(mock->name), "net_null_%s", strsep(&rest, ","));
	mock->driver = PREFIX;
#define X(name, usual) mock->name = usual;
	MOCK_HABITS(X)
#undef X
	while (rest) {
		char *value = strsep(&rest, ",");
		const char *habit = strsep(&value, "=");

		set_habit(mock, habit, value);
	}
	mock_require(mock, mock->folder && mock->table && mock->table <= MOCK_TABLE_MAX,
		     "needs a folder, and a table that fits");
	mock->output = pcap_dump_open(format, path_of(mock, "sent.pcap", path));
	mock_require(mock, mock->output, "cannot write to its folder");
	pcap_close(format);
	mock->mtu = mock->device_mtu = RTE_ETHER_MTU;
	pthread_mutex_init(&mock->lock, NULL);
	return mock->name;
}

int rte_eal_init(int argc, char **argv)
{
	for (int i = 1; i < argc; i++)
		if (!strcmp(argv[i - 1], "--vdev") && !strncmp(argv[i], PREFIX, strlen(PREFIX)))
			argv[i] = create(argv[i]);

	const int ret = ORIGINAL(rte_eal_init)(argc, argv);

	for (struct mock *mock = mocks; ret >= 0 && mock < mocks + n_mocks; mock++) {
		mock_require(mock, !rte_eth_dev_get_port_by_name(mock->name, &mock->port),
			     "net_null did not start");
		by_port[mock->port] = mock;
		if (mock->watchdog)
			rte_timer_subsystem_init();
		mock_require(mock, !weir_thread_start(&mock->thread, "mock-nic", serve, mock),
			     "cannot start its thread");
	}
	return ret;
}
