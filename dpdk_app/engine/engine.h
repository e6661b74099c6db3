/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The engine turns a configuration into stages on lcores and keeps them
 * running. A function is for the control thread unless it says otherwise.
 */
#pragma once

#include "core/base/drop.h"
#include "core/base/error.h"
#include "core/triage/episodes.h"
#include "core/triage/usual.h"
#include "dpdk_app/engine/stats.h"
#include "dpdk_app/engine/wire.h"

struct weir_allocator;
struct weir_class_set;
struct weir_config;
struct weir_engine;
struct weir_list;
struct weir_maps;

enum weir_engine_mode {
	WEIR_ENGINE_LIVE,    /* on EAL's worker lcores, by the real clock */
	WEIR_ENGINE_CHECK,   /* validates and places as LIVE would, but cannot start */
	WEIR_ENGINE_STEPPED, /* in weir_engine_step, ignoring placement and regions: replay */
};

struct weir_engine_params {
	enum weir_engine_mode mode;
	struct weir_wire *wire;
	struct weir_maps *maps;
	uint64_t seed;          /* of random draws and of the flow tables' secret */
	uint64_t start_ns;      /* STEPPED: what the clock reads before the first step */
	unsigned burst;         /* packets asked of a port at a time; 0 for the default */
	unsigned total_mbufs;   /* 0 to size the pool from the configuration */
	uint64_t idle_sleep_ns; /* longest sleep of an idle lcore; 0 to poll */
	bool exact_flows;       /* count every packet for weir_engine_flows instead of samples */
	/* Optional. Sees dropped packets before they are freed, on the thread that drops them. */
	void (*on_drop)(void *ctx, struct rte_mbuf **pkts, unsigned n, enum weir_drop reason);
	void *on_drop_ctx;
	/* Optional. A weir_flood_fn, called on the thread that plans. */
	void (*on_flood)(const char *stage, const struct weir_flood *flood);
};

/* Needs EAL. The engine starts with no stages. */
int weir_engine_create(const struct weir_engine_params *params, struct weir_engine **engine,
		       struct weir_err *err);

/*
 * Ends the lcores and frees the packets that are still held. After that, and
 * once the wire's devices are closed, a pool that is not full has leaked.
 */
void weir_engine_destroy(struct weir_engine *engine);

/*
 * Makes a copy of config the running one, as a difference: stages that keep
 * their name and type keep their counters, packets and state. It must have passed the
 * structural checks; a loose end only makes its sender wait. Ports, expressions,
 * placement and the pool's size are checked here, and shed variables are
 * registered. A refusal changes nothing. It returns when every packet that has
 * to move has moved, and the lcores poll their ports all the while.
 */
int weir_engine_apply(struct weir_engine *engine, const struct weir_config *config,
		      const struct weir_notes *notes, struct weir_err *err);

/*
 * Applies the configuration again if the ports' speeds have changed, since they may set its pace.
 */
int weir_engine_follow_speeds(struct weir_engine *engine, struct weir_err *err);

/* The bits a second at which a port is paced on account of its link's speed, or 0. */
uint64_t weir_engine_link_pace(const struct weir_engine *engine, unsigned port);

const struct weir_config *weir_engine_config(const struct weir_engine *engine);

struct weir_class_set *weir_engine_classes(struct weir_engine *engine);

/*
 * The WEIR_LISTS_MAX places of lists (list.h), which the caller fills and empties. A list stays
 * where it is while a stage uses it.
 */
struct weir_list *weir_engine_lists(struct weir_engine *engine);

/* For their tables. It frees nothing that an lcore could still be reading. */
const struct weir_allocator *weir_engine_table_allocator(struct weir_engine *engine);

/* That of the stage with this id, or NULL if it has been deleted. */
const char *weir_engine_stage_name(const struct weir_engine *engine, uint64_t id);

/* Notes what the traffic has shown to be amiss in the configuration, each kind once. */
void weir_engine_tell_hints(struct weir_engine *engine, const struct weir_notes *notes);

/* The first start opens the wire. -ENOMEM and -EINVAL are faults of the configuration. */
int weir_engine_start(struct weir_engine *engine, struct weir_err *err);

/* Stops forwarding. Held packets stay where they are until the next start. */
void weir_engine_stop(struct weir_engine *engine);

/* Any thread may ask. */
bool weir_engine_forwarding(const struct weir_engine *engine);

/*
 * Whether every lcore has begun a round since the last call with this pulse,
 * which starts zeroed. Never waits, and any thread may ask. An lcore that is
 * stopped by command counts as alive.
 */
struct weir_engine_pulse {
	uint64_t rounds[RTE_MAX_LCORE];
};
bool weir_engine_alive(const struct weir_engine *engine, struct weir_engine_pulse *pulse);

/*
 * STEPPED only, after start. Sets the clock, which must not run backwards, and
 * works until nothing more can move. rx asks the wire for packets whenever its
 * output has room. Returns the time of the next event, or WEIR_NEVER.
 */
uint64_t weir_engine_step(struct weir_engine *engine, uint64_t now_ns);

/* After a first step: as a step, but polls each stage only once, and so may leave work undone. */
void weir_engine_round(struct weir_engine *engine, uint64_t now_ns);

/* Takes a snapshot without pausing the lcores. Valid until the next snapshot or apply. */
const struct weir_stats *weir_engine_stats(struct weir_engine *engine);

/* Fills up to max lines and returns how many. */
unsigned weir_engine_flows(struct weir_engine *engine, enum weir_flow_order order,
			   struct weir_flow_stats *flows, unsigned max);
void weir_engine_clear_flows(struct weir_engine *engine);

/* The KEY by which flows are counted: that of the first reliever, or else `flow`. */
const struct weir_key_spec *weir_engine_flow_key(const struct weir_engine *engine);

/*
 * LIVE only: does the planning of triage that is due, and returns how long it is until more will
 * be. It needs a thread of its own. Without it, triage neither learns nor begins.
 */
uint64_t weir_engine_plan(struct weir_engine *engine);

/* The time by the lcores' clock. */
uint64_t weir_engine_now_ns(const struct weir_engine *engine);

/* Copies the last floods of a stage, the latest first, and returns how many. */
unsigned weir_engine_floods(struct weir_engine *engine, unsigned stage,
			    struct weir_flood floods[WEIR_FLOODS_KEPT]);

/* Copies what is usual for the index-th stage that has triaged. False if there are not so many. */
bool weir_engine_get_usual(struct weir_engine *engine, unsigned index, char stage[WEIR_NAME_SIZE],
			   uint8_t usual[WEIR_USUAL_BYTES]);

/* Keeps that for a stage of this name. Only before the first apply. */
int weir_engine_set_usual(struct weir_engine *engine, const char *stage,
			  const uint8_t usual[WEIR_USUAL_BYTES], struct weir_err *err);

/* Where one channel of one stage runs. */
struct weir_site {
	unsigned stage; /* index in the configuration */
	unsigned channel;
	unsigned lcore;
	const char *rule; /* why there */
};

/* In the order of stages, then channels. Valid until the next apply. Returns how many. */
unsigned weir_engine_sites(const struct weir_engine *engine, const struct weir_site **sites);

/*
 * The leases of one region or `balance` stage. Owners are the region's channels
 * or the stage's outputs, numbered from 0.
 */
#define WEIR_OWNERS_MAX 64

struct weir_lease_owner {
	char worker[WEIR_NAME_SIZE]; /* "lcore3", or the name of the tx stage behind the output */
	bool down;                   /* its link is down, or the output is not connected */
};

struct weir_leases {
	uint64_t id; /* changes when the leases are dealt anew */
	char name[WEIR_NAME_SIZE];
	bool region, rss; /* rss: the port spreads the region's packets */
	unsigned n_owners;
	struct weir_lease_owner owners[WEIR_OWNERS_MAX];
	uint8_t owner[WEIR_LEASES];
	uint64_t pkts[WEIR_LEASES], bytes[WEIR_LEASES]; /* as of the last weir_engine_stats */
};

unsigned weir_engine_n_lease_tables(const struct weir_engine *engine);
void weir_engine_leases(const struct weir_engine *engine, unsigned table,
			struct weir_leases *leases);

/*
 * Gives each lease of a table the stated owner. In a region, queued packets move with it. Takes a
 * snapshot.
 */
int weir_engine_move_leases(struct weir_engine *engine, unsigned table,
			    const uint8_t owner[WEIR_LEASES], struct weir_err *err);

/*
 * A bit for each output of a `balance` that live connections must leave for their leases' owners.
 */
void weir_engine_set_dead_owners(struct weir_engine *engine, unsigned table, uint64_t owners);
