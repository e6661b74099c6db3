/* SPDX-License-Identifier: BSD-3-Clause OR GPL-2.0 */
/* What the XDP program and the process that loaded it share. Unlike bpf/layout.h, it is private. */
#pragma once

#include "core/key/key_layout.h"
#include "core/packet/protect.h"
#include "core/packet/tunnel.h"

/* Most receive queues of one interface. */
#define WEIR_XDP_QUEUES_MAX 256

/* The frames that a watched rule leaves to the stage, over both ports. */
#define WEIR_XDP_WATCHED_PPS 100000

/* The most shed stages in a row whose work XDP does. */
#define WEIR_XDP_STEPS_MAX 4

/* Room for four lists in every step of both ports, and for as many that replace them. */
#define WEIR_XDP_NO_LIST 0
#define WEIR_XDP_LIST_SLOTS (1 + 2 * 2 * WEIR_XDP_STEPS_MAX * 4)

/* One shed stage. */
struct weir_xdp_step {
	uint32_t slot; /* of its variable */
	bool by_key;
	bool protects;
	uint8_t lists[2][2]; /* the slots of from and to, and of not-from and not-to */
	uint64_t hash_start;
	struct weir_key_layout layout;
};

/* The shed stages that follow a port's rx. */
struct weir_xdp_rule {
	uint32_t n_steps;
	bool early;   /* apply it on the way to weir too, and not only in bypass */
	bool watched; /* by a capture, so some frames are left for the stages to shed */
	bool reads_payload;
	struct weir_parser_settings parser;
	uint32_t unprotected; /* a set of protocols */
	struct weir_protect_limit limit;
	struct weir_xdp_step steps[WEIR_XDP_STEPS_MAX];
};

/* Of one port, since the program was loaded. */
struct weir_xdp_counters {
	uint64_t shed_pkts[WEIR_XDP_STEPS_MAX], shed_bytes[WEIR_XDP_STEPS_MAX];
	uint64_t bypassed_pkts;
	uint64_t blocked_pkts; /* had neither a socket nor a bypass to go to */
};

/* A port's latest stall: a time without a heartbeat in which its frames were bypassed. */
struct weir_xdp_stall {
	uint64_t bypass_ns;    /* when the first frame was bypassed; 0 if there was no stall yet */
	uint64_t heartbeat_ns; /* the last one before it */
};

#define WEIR_XDP_UNCLASSIFIED 0xff

/*
 * Put in front of every frame on its way to weir, so that none is put to a shed stage
 * twice or charged twice. Not every driver or kernel offers XDP's own metadata.
 */
struct weir_xdp_header {
	uint8_t judged;  /* the steps that have let it through */
	uint8_t protect; /* its enum weir_protect, or WEIR_XDP_UNCLASSIFIED */
	uint16_t stall;  /* the low bits of the port's bypass_ns, which a later stall changes */
};
