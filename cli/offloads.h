/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The receive offloads of a kernel interface that break a wire, by merging
 * frames or changing their length. weir turns them off, and `weirctl doctor`
 * reports them. A set of them is a bit mask; fd is any socket.
 */
#pragma once

#include <stdbool.h>

#define WEIR_OFFLOADS_COMMAND_SIZE 128

/* The one whose merged frames the kernel cannot split again. */
#define WEIR_OFFLOAD_LRO (1U << 1)

/* Those that are on. */
unsigned weir_offloads_get(int fd, const char *interface);

/* Those that are on and strip VLAN tags. They harm only XDP, which cannot get the tag back. */
unsigned weir_offloads_get_vlan(int fd, const char *interface);

/* A driver may refuse without an error, so read the result back. */
void weir_offloads_set(int fd, const char *interface, unsigned offloads, bool on);

/* Writes the ethtool command that turns them off, and returns it. */
const char *weir_offloads_command(const char *interface, unsigned offloads,
				  char command[WEIR_OFFLOADS_COMMAND_SIZE]);
