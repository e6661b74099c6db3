/* SPDX-License-Identifier: BSD-3-Clause */
#include "dpdk_app/ports/netlink.h"

#include <errno.h>
#include <netlink/netlink.h>
#include <netlink/route/link.h>
#include <stdlib.h>
#include <string.h>

/* In one call, so that a stream of events cannot keep the caller from acting on them. */
#define EVENTS_MAX 1024

/* From linux/if.h, which cannot be included beside net/if.h. */
#define FLAG_LOWER_UP (1U << 16)

struct weir_netlink {
	struct nl_sock *events, *queries;
};

static int connect_sockets(struct weir_netlink *netlink)
{
	netlink->events = nl_socket_alloc();
	netlink->queries = nl_socket_alloc();
	if (!netlink->events || !netlink->queries)
		return -NLE_NOMEM;

	int ret = nl_connect(netlink->queries, NETLINK_ROUTE);

	if (!ret)
		ret = nl_connect(netlink->events, NETLINK_ROUTE);
	if (!ret)
		ret = nl_socket_add_membership(netlink->events, RTNLGRP_LINK);
	return ret ? ret : nl_socket_set_nonblocking(netlink->events);
}

int weir_netlink_open(struct weir_netlink **result, struct weir_err *err)
{
	struct weir_netlink *netlink = calloc(1, sizeof(*netlink));
	const int ret = netlink ? connect_sockets(netlink) : -NLE_NOMEM;

	if (ret) {
		weir_netlink_close(netlink);
		return weir_fail(err, -EIO, "cannot listen for link events: %s", nl_geterror(ret));
	}
	*result = netlink;
	return 0;
}

void weir_netlink_close(struct weir_netlink *netlink)
{
	if (!netlink)
		return;
	nl_socket_free(netlink->events);
	nl_socket_free(netlink->queries);
	free(netlink);
}

int weir_netlink_event_fd(const struct weir_netlink *netlink)
{
	return nl_socket_get_fd(netlink->events);
}

/* An overrun shows as one failed read, and counts as an event. */
bool weir_netlink_read_events(struct weir_netlink *netlink)
{
	unsigned n;

	for (n = 0; n < EVENTS_MAX; n++) {
		struct sockaddr_nl sender;
		unsigned char *message = NULL;
		const int ret = nl_recv(netlink->events, &sender, &message, NULL);

		free(message);
		if (!ret || ret == -NLE_AGAIN)
			break;
	}
	return n > 0;
}

int weir_netlink_query(struct weir_netlink *netlink, unsigned index, const char *name,
		       struct weir_netlink_link *link)
{
	struct rtnl_link *found;
	const int ret = rtnl_link_get_kernel(netlink->queries, index, index ? NULL : name, &found);

	if (ret)
		return ret == -NLE_NODEV || ret == -NLE_OBJ_NOTFOUND ? -ENODEV : -EIO;

	const unsigned flags = rtnl_link_get_flags(found);
	const struct nl_addr *address = rtnl_link_get_addr(found);

	*link = (struct weir_netlink_link){
		.index = rtnl_link_get_ifindex(found),
		.mtu = rtnl_link_get_mtu(found),
		.admin_up = flags & IFF_UP,
		.has_link = flags & FLAG_LOWER_UP && flags & IFF_RUNNING,
	};
	snprintf(link->name, sizeof(link->name), "%s", rtnl_link_get_name(found));
	if (address && nl_addr_get_len(address) == sizeof(link->mac))
		memcpy(link->mac, nl_addr_get_binary_addr(address), sizeof(link->mac));
	rtnl_link_put(found);
	return 0;
}
