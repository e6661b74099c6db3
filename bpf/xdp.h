/* SPDX-License-Identifier: BSD-3-Clause OR GPL-2.0 */
/* What the XDP program and the process that loaded it share. Unlike bpf/layout.h, it is private. */
#pragma once

#include "core/key/key_layout.h"
#include "core/packet/protect.h"

/* Most receive queues of one interface. */
#define WEIR_XDP_QUEUES_MAX 256

/* The frames that a watched rule leaves to the stage, over both ports. */
#define WEIR_XDP_WATCHED_PPS 100000

/* The shed stage that follows a port's rx. */
struct weir_xdp_rule {
	uint32_t slot; /* of its variable */
	bool early;    /* apply it on the way to weir too, and not only in bypass */
	bool watched;  /* by a capture, so some frames are left for the stage to shed */
	bool by_key;
	bool protect;
	uint64_t hash_start;
	struct weir_protect_limit limit;
	struct weir_key_layout layout;
};

/* Of one port, since the program was loaded. */
struct weir_xdp_counters {
	uint64_t shed_pkts, shed_bytes;
	uint64_t bypassed_pkts;
	uint64_t blocked_pkts; /* had neither a socket nor a bypass to go to */
};

/* A port's latest stall: a time without a heartbeat in which its frames were bypassed. */
struct weir_xdp_stall {
	uint64_t bypass_ns;    /* when the first frame was bypassed; 0 if there was no stall yet */
	uint64_t heartbeat_ns; /* the last one before it */
};

/*
 * Put in front of every frame on its way to weir, so that none is put to the shed rule
 * twice or charged twice. Not every driver or kernel offers XDP's own metadata.
 */
struct weir_xdp_header {
	uint8_t judged;  /* the rule let it through */
	uint8_t protect; /* if so, its enum weir_protect */
	uint16_t stall;  /* the low bits of the port's bypass_ns, which a later stall changes */
};
