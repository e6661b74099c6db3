/* SPDX-License-Identifier: BSD-3-Clause */
/* The BPF programs in front of weir, loaded for one instance. Not for lcores. */
#pragma once

#include "bpf/maps.h"
#include "bpf/xdp.h"

struct weir_config;
struct weir_xdp_program;

/* How weir is attached to kernel interfaces, and so where frames go in bypass. */
enum weir_attachment {
	WEIR_ATTACH_PAIR,  /* --inline: to the other interface */
	WEIR_ATTACH_PORTS, /* --port: to the one port that the stages would send them to */
	WEIR_ATTACH_HOST,  /* --host: to the host's stack */
};

/*
 * The maps must be pinned ones. Touches no interface. The programs take the end of the calling
 * thread for weir's death, so that thread must also close them.
 */
int weir_xdp_program_load(struct weir_xdp_program **program, const struct weir_maps *maps,
			  enum weir_attachment attachment, struct weir_err *err);

/* A program that is attached goes on running. Accepts NULL. */
void weir_xdp_program_close(struct weir_xdp_program *program);

/* The program for the interfaces and, with --host, the one for weir's tap. */
int weir_xdp_program_fd(const struct weir_xdp_program *program);
int weir_xdp_program_return_fd(const struct weir_xdp_program *program);

/* Says where --host hands over its frames, or 0 for nowhere, and the longest that weir takes. */
void weir_xdp_program_set_tap(struct weir_xdp_program *program, unsigned ifindex,
			      unsigned longest_bytes);

/* With --host, before attaching and whenever it changes: the interface's own address. */
void weir_xdp_program_set_host(struct weir_xdp_program *program, const uint8_t mac[6]);

/* With --host: whether frames go round weir since it is stopped, or would not deliver them. */
bool weir_xdp_program_is_unread(const struct weir_xdp_program *program);

/* The port that gets a port's frames in bypass, or WEIR_XDP_NO_PORT. */
unsigned weir_xdp_program_bypass_to(const struct weir_xdp_program *program, unsigned port);

/* Says which interface is a port, or 0 for none. Call it before attaching the program there. */
void weir_xdp_program_set_interface(struct weir_xdp_program *program, unsigned port,
				    unsigned ifindex);

/* While this is on and weir is alive, a frame that finds no socket is blocked, not bypassed. */
void weir_xdp_program_set_reopening(struct weir_xdp_program *program, unsigned port, bool on);

/* Indexed by port. The program writes this memory, and any thread may read it. */
const volatile struct weir_xdp_stall *
weir_xdp_program_stalls(const struct weir_xdp_program *program);

/*
 * Takes each port's rule from a configuration whose variables are registered, and
 * from the pins of its lists. The rule has a step for each of the port's first
 * stages that is a shed and needs no tcpdump expression.
 * While weir is not forwarding, rules apply only in bypass.
 */
void weir_xdp_program_configure(struct weir_xdp_program *program, const struct weir_config *config,
				bool forwarding, bool watched);

/* Whether the port's frames are being shed before they reach weir. */
bool weir_xdp_program_sheds_early(const struct weir_xdp_program *program, unsigned port);

/* Sends a queue's frames to an AF_XDP socket. Returns 0 or a negative errno. */
int weir_xdp_program_add_socket(struct weir_xdp_program *program, unsigned port, unsigned queue,
				int fd);

struct weir_xdp_counters weir_xdp_program_counters(struct weir_xdp_program *program, unsigned port);
