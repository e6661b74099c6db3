/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The planners of the stages that triage. A planner belongs to a stage's name and not to its
 * nodes, so what it has learned outlasts any change, even one that turns triage off for a time.
 *
 * The control thread and the thread that plans share them under a lock, which no lcore takes.
 */
#pragma once

#include "core/triage/triage.h"

#include <pthread.h>
#include <sys/queue.h>

struct weir_engine_params;
struct weir_graph;
struct weir_stage;

struct weir_planner {
	struct weir_triage *triage;
	struct weir_triages *all;
	char stage[WEIR_NAME_SIZE];
	unsigned refs; /* graphs that use it */
	TAILQ_ENTRY(weir_planner) link;
};

struct weir_triages {
	const struct weir_engine_params *params;
	pthread_mutex_t lock;
	TAILQ_HEAD(, weir_planner) planners; /* longest unused first */
};

void weir_triages_init(struct weir_triages *all, const struct weir_engine_params *params);
void weir_triages_release(struct weir_triages *all);

/* Gives a stage of a graph that is being built its planner. False when out of memory. */
bool weir_planner_take(struct weir_stage *stage);
void weir_planner_put(struct weir_planner *planner);

/* For a graph that has come into force. With `trim`, frees unused planners past a limit. */
void weir_triages_follow(const struct weir_graph *graph, bool trim);

void weir_planner_add_gate(struct weir_planner *planner, struct weir_gate *gate);
void weir_planner_remove_gate(struct weir_planner *planner, struct weir_gate *gate);

/* These do the work of their namesakes in engine.h. */
uint64_t weir_triages_plan(struct weir_triages *all, uint64_t now_ns);
unsigned weir_planner_floods(struct weir_planner *planner,
			     struct weir_flood floods[WEIR_FLOODS_KEPT]);
bool weir_triages_get_usual(struct weir_triages *all, unsigned index, char stage[WEIR_NAME_SIZE],
			    uint8_t usual[WEIR_USUAL_BYTES]);
int weir_triages_set_usual(struct weir_triages *all, const char *stage,
			   const uint8_t usual[WEIR_USUAL_BYTES], struct weir_err *err);
