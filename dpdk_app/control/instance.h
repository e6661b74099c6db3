/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The right to an instance's name. It is a lock on INSTANCE.lock beside the
 * control socket, which the kernel lifts however weir ends. Whoever holds it
 * may replace the socket, so one left by a crash is no obstacle.
 */
#pragma once

#include "cli/protocol.h"

#include <sys/types.h>

struct weir_instance {
	int lock_fd; /* -1 if this user may not write the directory: then there is no socket */
	char socket_path[WEIR_SOCKET_PATH_SIZE], lock_path[WEIR_SOCKET_PATH_SIZE];
};

/* -EBUSY if another weir has the name. */
int weir_instance_claim(struct weir_instance *instance, const char *name, struct weir_err *err);

/* Returns a listening socket that only this user and group (NULL for none) may use. */
int weir_instance_listen(const struct weir_instance *instance, const gid_t *group,
			 struct weir_err *err);

/* Removes the socket and the lock. */
void weir_instance_release(struct weir_instance *instance);
