/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A device's counters, summed over its resets. Drivers differ in which counters a reset
 * zeroes, so one that is lower afterwards than before is taken to have started again.
 */
#include "dpdk_app/ports/ethdev.h"

#include <stdlib.h>

#define COUNTER(field, xstat)                                                                      \
	{                                                                                          \
		offsetof(struct weir_device_stats, field), xstat                                   \
	}

/* With the names under which DPDK repeats them among every driver's xstats. */
static const struct {
	size_t offset;
	const char *xstat;
} basic[] = {
	COUNTER(rx_pkts, "rx_good_packets"),
	COUNTER(rx_bytes, "rx_good_bytes"),
	COUNTER(rx_missed, "rx_missed_errors"),
	COUNTER(rx_errors, "rx_errors"),
	COUNTER(rx_nombuf, "rx_mbuf_allocation_errors"),
	COUNTER(tx_pkts, "tx_good_packets"),
	COUNTER(tx_bytes, "tx_good_bytes"),
	COUNTER(tx_errors, "tx_errors"),
};

static uint64_t *counter(const struct weir_device_stats *stats, size_t index)
{
	return (uint64_t *)((char *)stats + basic[index].offset);
}

static json_t *read_xstats(uint16_t port)
{
	const int n = rte_eth_xstats_get_names(port, NULL, 0);
	json_t *object = NULL;

	if (n <= 0)
		return NULL;

	struct rte_eth_xstat_name *names = calloc(n, sizeof(*names));
	struct rte_eth_xstat *values = calloc(n, sizeof(*values));

	if (names && values && rte_eth_xstats_get_names(port, names, n) == n &&
	    rte_eth_xstats_get(port, values, n) == n) {
		object = json_object();
		for (int i = 0; i < n; i++)
			json_object_set_new(object, names[values[i].id].name,
					    json_integer(values[i].value));
	}
	free(names);
	free(values);
	return object;
}

static const char *read_flow_ctrl(uint16_t port)
{
	static const char *const modes[] = {
		[RTE_ETH_FC_NONE] = "off",
		[RTE_ETH_FC_RX_PAUSE] = "rx",
		[RTE_ETH_FC_TX_PAUSE] = "tx",
		[RTE_ETH_FC_FULL] = "rx+tx",
	};
	struct rte_eth_fc_conf pause;

	return rte_eth_dev_flow_ctrl_get(port, &pause) ? NULL : modes[pause.mode];
}

struct weir_ethdev_reading weir_ethdev_read(uint16_t port, bool details)
{
	struct rte_eth_stats stats;

	/* A device that does not answer one call would take as long over the others. */
	if (rte_eth_stats_get(port, &stats))
		return (struct weir_ethdev_reading){ .has_stats = false };
	return (struct weir_ethdev_reading){
		.has_stats = true,
		.stats = { .rx_pkts = stats.ipackets,
			   .rx_bytes = stats.ibytes,
			   .rx_missed = stats.imissed,
			   .rx_errors = stats.ierrors,
			   .rx_nombuf = stats.rx_nombuf,
			   .tx_pkts = stats.opackets,
			   .tx_bytes = stats.obytes,
			   .tx_errors = stats.oerrors },
		.xstats = details ? read_xstats(port) : NULL,
		.flow_ctrl = details ? read_flow_ctrl(port) : NULL,
	};
}

/* Between resets a counter may dip, as where a driver subtracts one register from another. */
static void count_stats(struct weir_ethdev_counters *counters,
			const struct weir_device_stats *stats, bool after_reset)
{
	for (size_t i = 0; i < WEIR_LENGTH(basic); i++) {
		const uint64_t now = *counter(stats, i);
		uint64_t *last = counter(&counters->last, i);

		if (now < *last && !after_reset)
			continue;
		*counter(&counters->total, i) += now < *last ? now : now - *last;
		*last = now;
	}
}

static json_int_t number(const json_t *object, const char *name)
{
	return json_integer_value(json_object_get(object, name));
}

/* Keeps the old values of the xstats that have started again. */
static void keep_zeroed_xstats(struct weir_ethdev_counters *counters, const json_t *now)
{
	const char *name;
	json_t *before;

	if (!counters->earlier_xstats)
		counters->earlier_xstats = json_object();
	json_object_foreach(counters->xstats, name, before)
		if (number(now, name) < json_integer_value(before))
			json_object_set_new(counters->earlier_xstats, name,
					    json_integer(number(counters->earlier_xstats, name) +
							 json_integer_value(before)));
}

void weir_ethdev_count(struct weir_ethdev_counters *counters, struct weir_ethdev_reading *reading,
		       bool after_reset)
{
	if (reading->has_stats)
		count_stats(counters, &reading->stats, after_reset);
	if (!reading->xstats)
		return;
	if (after_reset)
		keep_zeroed_xstats(counters, reading->xstats);
	json_decref(counters->xstats);
	counters->xstats = reading->xstats;
	reading->xstats = NULL;
}

void weir_ethdev_count_queues(struct weir_ethdev_counters *counters,
			      const struct weir_ethdev_queues *queues)
{
	struct weir_device_stats *total = &counters->total, moved = { 0 };

	for (size_t i = 0; i < WEIR_LENGTH(queues->rx); i++) {
		moved.rx_pkts += queues->rx[i].pkts;
		moved.rx_bytes += queues->rx[i].bytes;
		moved.tx_pkts += queues->tx[i].pkts;
	}
	total->rx_pkts = WEIR_MAX(total->rx_pkts, moved.rx_pkts);
	total->rx_bytes = WEIR_MAX(total->rx_bytes, moved.rx_bytes);
	total->tx_pkts = WEIR_MAX(total->tx_pkts, moved.tx_pkts);
}

void weir_ethdev_add_xstats(const struct weir_ethdev_counters *counters, json_t *object)
{
	const char *name;
	json_t *value;

	json_object_foreach(counters->xstats, name, value)
		json_object_set_new(object, name,
				    json_integer(json_integer_value(value) +
						 number(counters->earlier_xstats, name)));
	for (size_t i = 0; i < WEIR_LENGTH(basic); i++)
		json_object_set_new(object, basic[i].xstat,
				    json_integer(*counter(&counters->total, i)));
	json_object_set_new(object, "device_resets", json_integer(counters->resets));
	json_object_set_new(object, "device_reset_failures", json_integer(counters->failed_resets));
}
