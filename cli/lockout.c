/* SPDX-License-Identifier: BSD-3-Clause */
#include "cli/lockout.h"

#include <arpa/inet.h>
#include <errno.h>
#include <net/if.h>
#include <netlink/msg.h>
#include <netlink/route/addr.h>
#include <netlink/route/link.h>
#include <netlink/route/route.h>
#include <netlink/route/rtnl.h>
#include <stdbool.h>
#include <string.h>

#define USE_TEXT_SIZE 80

struct search {
	int ifindex;
	struct nl_cache *links; /* those that receive through the interface are marked */
	char address[USE_TEXT_SIZE], route[USE_TEXT_SIZE]; /* the first of each that was found */
};

static bool is_kind(struct rtnl_link *link, const char *kind)
{
	return rtnl_link_get_type(link) && !strcmp(rtnl_link_get_type(link), kind);
}

/*
 * The interface that this one is stacked on, or 0. The kernel uses the same attribute for the
 * other end of a virtual cable, and for an index in another network namespace.
 */
static int lower_ifindex(struct rtnl_link *link)
{
	int32_t namespace;

	if (is_kind(link, "veth") || is_kind(link, "netkit") ||
	    !rtnl_link_get_link_netnsid(link, &namespace))
		return 0;
	return rtnl_link_get_link(link);
}

/* Marks an interface and all that are stacked on it. A VRF only groups routes, so it is not. */
static void mark_stack(struct nl_cache *links, struct rtnl_link *link)
{
	if (nl_object_is_marked(OBJ_CAST(link)))
		return;
	nl_object_mark(OBJ_CAST(link));
	for (struct nl_object *item = nl_cache_get_first(links); item;
	     item = nl_cache_get_next(item)) {
		struct rtnl_link *other = (struct rtnl_link *)item;
		const bool is_master = rtnl_link_get_ifindex(other) == rtnl_link_get_master(link);

		if (is_master ? !is_kind(other, "vrf")
			      : lower_ifindex(other) == rtnl_link_get_ifindex(link))
			mark_stack(links, other);
	}
}

/* Fills in text, if it is still empty and ifindex is among the marked interfaces. */
static void note_use(const struct search *search, int ifindex, const char *what,
		     char text[USE_TEXT_SIZE])
{
	struct rtnl_link *link = rtnl_link_get(search->links, ifindex);

	if (link && nl_object_is_marked(OBJ_CAST(link)) && !text[0]) {
		if (ifindex == search->ifindex)
			snprintf(text, USE_TEXT_SIZE, "%s", what);
		else
			snprintf(text, USE_TEXT_SIZE, "%s (on %s)", what, rtnl_link_get_name(link));
	}
	rtnl_link_put(link);
}

/* The scope does not tell: `ip address add 169.254.0.1/16` gives a global one. */
static bool is_link_local(int family, const uint8_t *bytes)
{
	return family == AF_INET ? bytes[0] == 169 && bytes[1] == 254
				 : bytes[0] == 0xfe && (bytes[1] & 0xc0) == 0x80;
}

static void visit_address(struct search *search, struct rtnl_addr *address)
{
	const struct nl_addr *local = rtnl_addr_get_local(address);
	const int family = rtnl_addr_get_family(address);
	char number[INET6_ADDRSTRLEN], what[sizeof("address ") + INET6_ADDRSTRLEN];

	if (!local || rtnl_addr_get_scope(address) == RT_SCOPE_HOST ||
	    !inet_ntop(family, nl_addr_get_binary_addr(local), number, sizeof(number)) ||
	    is_link_local(family, nl_addr_get_binary_addr(local)))
		return;
	snprintf(what, sizeof(what), "address %s", number);
	note_use(search, rtnl_addr_get_ifindex(address), what, search->address);
}

static void visit_route(struct search *search, struct rtnl_route *route)
{
	const int family = rtnl_route_get_family(route);

	if ((family != AF_INET && family != AF_INET6) ||
	    rtnl_route_get_type(route) != RTN_UNICAST ||
	    nl_addr_get_prefixlen(rtnl_route_get_dst(route)))
		return;
	for (int i = 0; i < rtnl_route_get_nnexthops(route); i++)
		note_use(search, rtnl_route_nh_get_ifindex(rtnl_route_nexthop_n(route, i)),
			 family == AF_INET ? "default route" : "IPv6 default route", search->route);
}

static void visit_object(struct nl_object *object, void *search)
{
	if (nl_object_get_msgtype(object) == RTM_NEWADDR)
		visit_address(search, (struct rtnl_addr *)object);
	else if (nl_object_get_msgtype(object) == RTM_NEWROUTE)
		visit_route(search, (struct rtnl_route *)object);
}

/* A message that libnl cannot parse is of a family that does not matter here. */
static int visit_message(struct nl_msg *message, void *search)
{
	nl_msg_parse(message, visit_object, search);
	return NL_OK;
}

/* Reads one entry at a time, since a router may have a million routes. Returns libnl's status. */
static int visit_all(struct nl_sock *sock, int request, struct search *search)
{
	int status = nl_socket_modify_cb(sock, NL_CB_VALID, NL_CB_CUSTOM, visit_message, search);

	if (status >= 0)
		status = nl_rtgen_request(sock, request, AF_UNSPEC, NLM_F_DUMP);
	return status < 0 ? status : nl_recvmsgs_default(sock);
}

static int run_search(struct nl_sock *sock, struct search *search)
{
	int status = nl_connect(sock, NETLINK_ROUTE);

	if (status >= 0)
		status = rtnl_link_alloc_cache(sock, AF_UNSPEC, &search->links);
	if (status < 0)
		return status;

	struct rtnl_link *link = rtnl_link_get(search->links, search->ifindex);

	if (link)
		mark_stack(search->links, link);
	rtnl_link_put(link);
	status = visit_all(sock, RTM_GETADDR, search);
	return status < 0 ? status : visit_all(sock, RTM_GETROUTE, search);
}

int weir_lockout_find(const char *interface, char text[WEIR_LOCKOUT_TEXT_SIZE],
		      struct weir_err *err)
{
	struct search search = { .ifindex = (int)if_nametoindex(interface) };

	text[0] = '\0';
	if (!search.ifindex)
		return 0;

	struct nl_sock *sock = nl_socket_alloc();
	const int status = sock ? run_search(sock, &search) : -NLE_NOMEM;

	nl_cache_free(search.links);
	nl_socket_free(sock);
	if (search.address[0] || search.route[0])
		snprintf(text, WEIR_LOCKOUT_TEXT_SIZE, "%.*s carries this host's %s%s%s", IFNAMSIZ,
			 interface, search.address,
			 search.address[0] && search.route[0] ? " and " : "", search.route);
	else if (status < 0)
		return weir_fail(err, -EIO, "cannot tell whether this host uses %s: %s", interface,
				 nl_geterror(status));
	return 0;
}
