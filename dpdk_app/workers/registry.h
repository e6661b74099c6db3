/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The workers that weir knows of, and their metrics. Entry N follows row N of
 * the input maps and is published as record N of `workers`. Lcores report through
 * the same cells as consumers, so there is one way from a reading to a value.
 */
#pragma once

#include "bpf/maps.h"
#include "cli/log.h"
#include "core/balance/balancer.h"

struct weir_registry_metric {
	struct weir_sampler sampler;
	uint64_t heard_ns;
	bool last_failed;
	uint64_t n_taken;  /* samples, ever */
	int32_t bad_limit; /* the last one that was logged */
};

struct weir_registry_entry {
	char name[WEIR_NAME_SIZE]; /* empty if the row is free */
	struct weir_worker worker; /* metrics[i] is the row's cell i, and may be nameless */
	struct weir_registry_metric metrics[WEIR_WORKER_METRICS_MAX];

	/* weir_registry_refresh clears these, and the other parts of the loop set them again. */
	bool exists; /* it is an lcore or a stage of this weir */
	bool is_lcore, link_down;
	bool followed; /* by an automatic shed variable */
	unsigned leases;
	double rate_pps;

	uint64_t needed_ns; /* when it last existed or was followed, or else was first seen */
	struct weir_decision decision;
	uint64_t decision_ns;
	enum weir_worker_state logged_state;
	bool published;
};

struct weir_registry {
	struct weir_maps *maps;
	const struct weir_balancer_settings *settings;
	struct weir_registry_entry entries[WEIR_MAP_WORKERS];
	struct weir_log_limit bad_value_log, state_log, room_log, reclaim_log;
};

/* Catches up with the names and limits in the maps. */
void weir_registry_refresh(struct weir_registry *registry);

/* Notes that a worker exists, and gives it a row. NULL, with a message, if there is no room. */
struct weir_registry_entry *weir_registry_add(struct weir_registry *registry, const char *name);

struct weir_registry_entry *weir_registry_find(struct weir_registry *registry, const char *name);

/* Takes and stamps the new readings. At the end of a round, makes samples of them. */
void weir_registry_read(struct weir_registry *registry, uint64_t now_ns, bool end_of_round);

/* Whether a metric has been read within the expiry. */
bool weir_registry_is_fresh(const struct weir_registry *registry,
			    const struct weir_registry_entry *entry, unsigned metric,
			    uint64_t now_ns);

/* Copies the worker with its fresh metrics alone, and returns its state. */
enum weir_worker_state weir_registry_assess(const struct weir_registry *registry,
					    const struct weir_registry_entry *entry,
					    uint64_t now_ns, struct weir_worker *fresh);

/*
 * Frees the rows of workers that have gone: those that do not exist, are not
 * followed and have stopped reporting. Call it once `exists` and `followed` are set.
 */
void weir_registry_reclaim(struct weir_registry *registry, uint64_t now_ns);

/* Writes the `workers` map, and logs changes of state. */
void weir_registry_publish(struct weir_registry *registry, uint64_t now_ns);
