/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * How weir's program stays on its interfaces without a process. XDP has a BPF link for each port,
 * pinned beside the instance's maps as xdp0, xdp1 and so on, and --host has a filter
 * (host_filter.h). The next weir swaps its own program in, so the interfaces always have one. What
 * was changed on the interfaces is kept in `meta`, for whoever detaches to undo.
 */
#pragma once

#include "bpf/maps.h"
#include "bpf/xdp.h"

/* Bits of weir_meta.interface_changes. */
#define WEIR_XDP_BROUGHT_UP 1U
#define WEIR_XDP_MADE_PROMISC 2U
#define WEIR_XDP_HELD_DOWN 4U     /* by --link-follow */
#define WEIR_XDP_MADE_QDISC 8U    /* by --host */
#define WEIR_XDP_OFFLOADS_SHIFT 8 /* those turned off, as in cli/offloads.h */

/* Where `meta` has those of a port. */
volatile __u32 *weir_xdp_changes(volatile struct weir_meta *meta, unsigned port);

/* Records a port's interface, or 0 for none, and the changes to it. */
void weir_xdp_record(volatile struct weir_meta *meta, unsigned port, unsigned ifindex,
		     unsigned changes);

/* The interfaces of all ports. */
struct weir_xdp_interfaces {
	unsigned n;
	unsigned ifindexes[WEIR_XDP_PORTS_MAX];
};

/*
 * Puts the program on an interface, in its driver or in the kernel's generic hook, and pins the
 * link. *link is its descriptor, which the caller closes, or else -1.
 */
int weir_xdp_attach_port(struct weir_maps *maps, int program_fd, unsigned port, unsigned ifindex,
			 bool native, int *link, struct weir_err *err);

/* Puts the program into the link that an earlier weir left. Sets *link even if that fails. */
bool weir_xdp_take_over_port(const struct weir_maps *maps, int program_fd, unsigned port,
			     int *link);

/* Ends a port's link, if it has one, and sets it to -1. Undoes no change to the interface. */
void weir_xdp_detach_port(struct weir_maps *maps, unsigned port, int *link);

/* Pins a link again if its pin was deleted. Without that it would end with the process. */
int weir_xdp_pin(const struct weir_maps *maps, unsigned port, int link);

/* Whether the interface's program runs in its driver. */
bool weir_xdp_is_native(unsigned ifindex);

/* Whether an earlier weir of this instance left its program on just these interfaces. */
bool weir_xdp_can_take_over(const struct weir_maps *maps,
			    const struct weir_xdp_interfaces *interfaces);

/* For --host: whether this instance's program is on the interface, and putting it there. */
bool weir_xdp_is_on_host(const struct weir_maps *maps, unsigned ifindex);
int weir_xdp_attach_host(struct weir_maps *maps, int program_fd, unsigned ifindex,
			 unsigned *changes, struct weir_err *err);

/* Whether this instance's program is on any interface, and whether it is that of --host. */
bool weir_xdp_attached(const struct weir_maps *maps);
bool weir_xdp_has_host(const struct weir_maps *maps);

/* Takes it off, if it is on, and leaves the interfaces as they were found. */
int weir_xdp_detach(struct weir_maps *maps, const struct weir_notes *notes, struct weir_err *err);

/* -EBUSY if another instance's program is on the interface, and would take its frames. */
int weir_xdp_check_free(const struct weir_maps *maps, unsigned ifindex, struct weir_err *err);

/* Sets or clears IFF_ flags of an interface. fd is any socket. True if that changed them. */
bool weir_xdp_change_flags(int fd, const char *interface, unsigned flags, bool on);
