/* SPDX-License-Identifier: BSD-3-Clause OR GPL-2.0 */
/* What the BPF programs share with the process that loaded them. Unlike layout.h, it is private. */
#pragma once

#include "core/key/key_layout.h"
#include "core/packet/protect.h"
#include "core/packet/tunnel.h"

#define WEIR_XDP_PORTS_MAX 32

/* Most receive queues of one interface. */
#define WEIR_XDP_QUEUES_MAX 256

/* The frames that a watched rule leaves to the stage, over all ports. */
#define WEIR_XDP_WATCHED_PPS 100000

/* The most shed stages in a row whose work XDP does. */
#define WEIR_XDP_STEPS_MAX 4

/* A step whose list finds no slot is left to its stage. */
#define WEIR_XDP_NO_LIST 0
#define WEIR_XDP_LIST_SLOTS 256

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

/* The low bits of bypass_ns count the stalls. */
#define WEIR_XDP_STALL_MASK 0x7f

#define WEIR_XDP_UNCLASSIFIED 0x3f
_Static_assert(WEIR_PROTECT_COUNT < WEIR_XDP_UNCLASSIFIED, "the header is too small");

/*
 * Goes with every frame on its way to weir, so that none is put to a shed stage twice or charged
 * twice. XDP puts it in front, since not every driver or kernel offers XDP's own metadata. With
 * --host it is a VLAN tag, which the kernel copies to each segment of a merged frame.
 */
struct weir_xdp_header {
	uint8_t judged;  /* the steps that have let it through */
	uint8_t protect; /* its enum weir_protect, or WEIR_XDP_UNCLASSIFIED */
	uint16_t stall;  /* the port's count of stalls */
};

WEIR_INLINE uint16_t weir_xdp_header_to_tag(struct weir_xdp_header header)
{
	return header.judged << 13 | header.protect << 7 | header.stall;
}

WEIR_INLINE struct weir_xdp_header weir_xdp_header_of_tag(uint16_t tag)
{
	return (struct weir_xdp_header){ tag >> 13, tag >> 7 & WEIR_XDP_UNCLASSIFIED,
					 tag & WEIR_XDP_STALL_MASK };
}

/* What weir tells the programs about a port. */
struct weir_xdp_port_setting {
	uint32_t ifindex;   /* 0 while it has no interface */
	uint32_t bypass_to; /* the port that gets its frames in bypass, or WEIR_XDP_NO_PORT */
	uint32_t reopening; /* weir is replacing its sockets, which is no reason to bypass it */
};

#define WEIR_XDP_NO_PORT WEIR_XDP_PORTS_MAX

struct weir_host_setting {
	uint32_t tap_ifindex;   /* where frames go to weir, or 0 */
	uint32_t longest_bytes; /* that weir can take */
	uint32_t detachments;   /* as in `meta`, when it was attached */
	uint8_t mac[6];
	uint32_t unread; /* the stages would not deliver them now */
};
