/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The kernel's view of its interfaces, through rtnetlink. Events only say that it is time to
 * query again, so it does no harm when some are lost. For one thread at a time.
 */
#pragma once

#include "core/base/error.h"

#include <net/if.h>
#include <stdbool.h>
#include <stdint.h>

struct weir_netlink;

struct weir_netlink_link {
	char name[IFNAMSIZ];
	unsigned index, mtu;
	uint8_t mac[6];
	bool admin_up;
	bool has_link; /* it has a carrier, and the kernel has started its queues */
};

int weir_netlink_open(struct weir_netlink **netlink, struct weir_err *err);

/* Accepts NULL. */
void weir_netlink_close(struct weir_netlink *netlink);

/* Readable when there are events. */
int weir_netlink_event_fd(const struct weir_netlink *netlink);

/* Reads the waiting events. True if any interface may have changed. */
bool weir_netlink_read_events(struct weir_netlink *netlink);

/*
 * Looks an interface up by index or, if that is 0, by name. Returns 0, -ENODEV or -EIO.
 * Waits for the RTNL lock.
 */
int weir_netlink_query(struct weir_netlink *netlink, unsigned index, const char *name,
		       struct weir_netlink_link *link);
