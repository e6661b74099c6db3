/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * How the XDP program stays on its interfaces without a process: by two BPF
 * links, pinned beside the instance's maps as xdp0 and xdp1. The next weir swaps
 * its own program into them, so the interfaces always have one. What was
 * changed on the interfaces is kept in `meta`, for whoever detaches to undo.
 */
#pragma once

#include "bpf/maps.h"

/* Bits of weir_meta.interface_changes. */
#define WEIR_XDP_BROUGHT_UP 1U
#define WEIR_XDP_MADE_PROMISC 2U
#define WEIR_XDP_HELD_DOWN 4U     /* by --link-follow */
#define WEIR_XDP_OFFLOADS_SHIFT 8 /* those turned off, as in cli/offloads.h */

/*
 * Puts the program on both interfaces and gives their links' descriptors, which
 * the caller closes. It runs in the drivers if native is allowed and both can;
 * otherwise in the kernel's generic hook.
 */
int weir_xdp_attach(struct weir_maps *maps, int program_fd, const unsigned ifindexes[2],
		    bool allow_native, int links[2], struct weir_err *err);

/* Puts the program on the interface of a port that has no link, and pins the new link. */
int weir_xdp_attach_port(struct weir_maps *maps, int program_fd, unsigned port, unsigned ifindex,
			 bool native, int links[2], struct weir_err *err);

/* Ends a port's link, if it has one, and sets it to -1. Undoes no change to the interface. */
void weir_xdp_detach_port(struct weir_maps *maps, unsigned port, int links[2]);

/* Whether the interface's program runs in its driver. */
bool weir_xdp_is_native(unsigned ifindex);

/* Whether an earlier weir of this instance left its program on just these interfaces. */
bool weir_xdp_can_take_over(const struct weir_maps *maps, const unsigned ifindexes[2]);

/* Whether the heartbeat is older than its timeout. */
bool weir_xdp_heartbeat_is_late(const volatile struct weir_meta *meta);

/* Whether the program bypasses weir for want of a heartbeat. Safe in a forked child. */
bool weir_xdp_is_stalled(const volatile struct weir_meta *meta);

/* Pins again what was deleted. Without its pin a link would end with the process. */
int weir_xdp_pin(const struct weir_maps *maps, const int links[2]);

/* Whether this instance's program is on any interface. */
bool weir_xdp_attached(const struct weir_maps *maps);

/* Takes it off, if it is on, and leaves the interfaces as they were found. */
int weir_xdp_detach(struct weir_maps *maps, const struct weir_notes *notes, struct weir_err *err);

/* -EBUSY if another instance's program is on the interface, and would take all of its frames. */
int weir_xdp_check_free(const struct weir_maps *maps, unsigned ifindex, struct weir_err *err);

/* Sets or clears IFF_ flags of an interface. fd is any socket. True if that changed them. */
bool weir_xdp_change_flags(int fd, const char *interface, unsigned flags, bool on);
