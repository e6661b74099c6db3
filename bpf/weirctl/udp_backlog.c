/* SPDX-License-Identifier: BSD-3-Clause */
#include "bpf/weirctl/udp_backlog.h"

#include "core/base/util.h"

#include <arpa/inet.h>
#include <errno.h>
#include <linux/inet_diag.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

/* 200 probes a second estimate a share to within about 3 points. */
#define MEAN_INTERVAL_NS (5 * WEIR_NS_PER_MS)

/* The kernel puts at most 32 KiB of a dump into one datagram. */
#define REPLY_SIZE 32768

struct udp_socket {
	uint64_t cookie; /* the kernel never gives it to another socket */
	uint32_t drops;
	bool wildcard; /* it matches only because it is bound to every address */
	bool connected;
	/* Since the last reading: */
	bool seen;
	unsigned n_behind;
};

struct weir_udp_backlog {
	int fd;
	uint16_t port;
	bool has_address;
	struct in6_addr address; /* IPv4 is mapped */
	unsigned short random[3];
	unsigned n_probes; /* since the last reading */
	/* Sorted by cookie, but for those that the running probe has added. */
	struct udp_socket *sockets;
	size_t n_sockets, n_sorted, capacity;
};

static struct in6_addr map_ipv4(uint32_t address)
{
	return (struct in6_addr){ .s6_addr32 = { 0, 0, htonl(0xffff), address } };
}

static bool parse_address(const char *start, size_t length, struct in6_addr *address)
{
	const bool bracketed = length >= 2 && start[0] == '[' && start[length - 1] == ']';
	char text[INET6_ADDRSTRLEN] = "";
	uint32_t ipv4;

	if (length >= sizeof(text))
		return false;
	if (bracketed)
		return inet_pton(AF_INET6, memcpy(text, start + 1, length - 2), address) == 1;
	if (inet_pton(AF_INET, memcpy(text, start, length), &ipv4) != 1)
		return false;
	*address = map_ipv4(ipv4);
	return true;
}

static int parse_endpoint(struct weir_udp_backlog *backlog, const char *endpoint,
			  struct weir_err *err)
{
	const char *colon = strrchr(endpoint, ':');
	const char *digits = colon ? colon + 1 : endpoint;
	const unsigned long port = strtoul(digits, NULL, 10);

	if (digits[strspn(digits, "0123456789")] || !port || port > UINT16_MAX)
		return weir_fail(err, -EINVAL, "--udp: '%.80s' must end in a port from 1 to 65535",
				 endpoint);
	if (colon && !parse_address(endpoint, colon - endpoint, &backlog->address))
		return weir_fail(
			err, -EINVAL,
			"--udp: '%.80s' has a bad address; write 192.0.2.1:53 or [2001:db8::1]:53",
			endpoint);
	backlog->port = port;
	backlog->has_address = colon;
	return 0;
}

/* The value of one of a message's attributes, or NULL if it is absent or shorter than size. */
static const void *find_attribute(const struct nlmsghdr *header, unsigned type, size_t size)
{
	const size_t start = NLMSG_SPACE(sizeof(struct inet_diag_msg));
	const struct rtattr *attribute = (const void *)((const char *)header + start);

	for (int left = (int)(header->nlmsg_len - start); RTA_OK(attribute, left);
	     attribute = RTA_NEXT(attribute, left))
		if (attribute->rta_type == type && RTA_PAYLOAD(attribute) >= size)
			return RTA_DATA(attribute);
	return NULL;
}

static bool is_bound_to(const struct inet_diag_msg *message, const struct in6_addr *address)
{
	const struct in6_addr ipv4 = map_ipv4(message->id.idiag_src[0]);

	if (message->idiag_family == AF_INET)
		return IN6_ARE_ADDR_EQUAL(address, &ipv4);
	return !memcmp(address, message->id.idiag_src, sizeof(*address));
}

/* Whether the socket is bound to every address of this one's family. */
static bool is_wildcard_for(const struct nlmsghdr *header, const struct in6_addr *address)
{
	const struct in6_addr any_ipv4 = map_ipv4(INADDR_ANY);
	const uint8_t *ipv6_only = find_attribute(header, INET_DIAG_SKV6ONLY, 1);

	if (is_bound_to(NLMSG_DATA(header), &in6addr_any))
		return !IN6_IS_ADDR_V4MAPPED(address) || !ipv6_only || !*ipv6_only;
	return IN6_IS_ADDR_V4MAPPED(address) && is_bound_to(NLMSG_DATA(header), &any_ipv4);
}

static int compare_cookies(const void *left, const void *right)
{
	const struct udp_socket *a = left, *b = right;

	return (a->cookie > b->cookie) - (a->cookie < b->cookie);
}

/* The known socket with this one's cookie, or else a copy of it. NULL when out of memory. */
static struct udp_socket *find_or_add(struct weir_udp_backlog *backlog,
				      const struct udp_socket *sock)
{
	struct udp_socket *known = backlog->n_sorted
					   ? bsearch(sock, backlog->sockets, backlog->n_sorted,
						     sizeof(*sock), compare_cookies)
					   : NULL;

	if (known)
		return known;
	if (backlog->n_sockets == backlog->capacity) {
		const size_t capacity = 2 * backlog->capacity + 4;
		struct udp_socket *larger = reallocarray(backlog->sockets, capacity, sizeof(*sock));

		if (!larger)
			return NULL;
		backlog->sockets = larger;
		backlog->capacity = capacity;
	}
	backlog->sockets[backlog->n_sockets] = *sock;
	return &backlog->sockets[backlog->n_sockets++];
}

static int note_socket(struct weir_udp_backlog *backlog, const struct nlmsghdr *header)
{
	const struct inet_diag_msg *message = NLMSG_DATA(header);
	const uint32_t *memory = find_attribute(header, INET_DIAG_SKMEMINFO,
						(SK_MEMINFO_DROPS + 1) * sizeof(*memory));
	struct udp_socket found = { 0 }, *sock;

	if (!memory)
		return -EPROTO;
	found.wildcard = backlog->has_address && !is_bound_to(message, &backlog->address);
	if (found.wildcard && !is_wildcard_for(header, &backlog->address))
		return 0;
	memcpy(&found.cookie, message->id.idiag_cookie, sizeof(found.cookie));
	found.drops = memory[SK_MEMINFO_DROPS];
	sock = find_or_add(backlog, &found);
	if (!sock)
		return -ENOMEM;
	sock->n_behind += message->idiag_rqueue || found.drops != sock->drops;
	sock->drops = found.drops;
	sock->connected = message->id.idiag_dport;
	sock->seen = true;
	return 0;
}

/* Reads to the end of the dump even after a bad entry, so that the next dump starts clean. */
static int read_dump(struct weir_udp_backlog *backlog)
{
	_Alignas(struct nlmsghdr) char reply[REPLY_SIZE];
	int status = 0;

	for (;;) {
		ssize_t left = recv(backlog->fd, reply, sizeof(reply), 0);

		if (left < 0)
			return -errno;
		for (const struct nlmsghdr *header = (void *)reply; NLMSG_OK(header, left);
		     header = NLMSG_NEXT(header, left)) {
			/* Both of these begin with 0 or a negative errno. */
			if (header->nlmsg_type == NLMSG_DONE || header->nlmsg_type == NLMSG_ERROR)
				return status ? status : *(const int *)NLMSG_DATA(header);
			if (!status)
				status = note_socket(backlog, header);
		}
	}
}

/* The kernel leaves out the sockets of other ports. */
static int dump_family(struct weir_udp_backlog *backlog, uint8_t family)
{
	const struct {
		struct nlmsghdr header;
		struct inet_diag_req_v2 body;
	} request = {
		{ sizeof(request), SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST | NLM_F_DUMP },
		{ .sdiag_family = family,
		  .sdiag_protocol = IPPROTO_UDP,
		  .idiag_ext = 1 << (INET_DIAG_SKMEMINFO - 1),
		  .idiag_states = UINT32_MAX,
		  .id.idiag_sport = htons(backlog->port) },
	};

	return send(backlog->fd, &request, sizeof(request), 0) < 0 ? -errno : read_dump(backlog);
}

int weir_udp_backlog_probe(struct weir_udp_backlog *backlog, struct weir_err *err)
{
	int status = dump_family(backlog, AF_INET);

	if (!status)
		status = dump_family(backlog, AF_INET6);
	if (backlog->n_sockets > backlog->n_sorted)
		qsort(backlog->sockets, backlog->n_sockets, sizeof(*backlog->sockets),
		      compare_cookies);
	backlog->n_sorted = backlog->n_sockets;
	backlog->n_probes++;
	if (status)
		return weir_fail(err, -EIO, "cannot list UDP sockets: %s",
				 status == -ENOENT ? "the kernel lacks the module udp_diag"
						   : strerror(-status));
	return 0;
}

uint64_t weir_udp_backlog_interval_ns(struct weir_udp_backlog *backlog)
{
	return (uint64_t)((0.5 + erand48(backlog->random)) * MEAN_INTERVAL_NS);
}

double weir_udp_backlog_take(struct weir_udp_backlog *backlog)
{
	const unsigned n_probes = backlog->n_probes;
	bool address_is_taken = false;
	unsigned most = 0;
	size_t n_kept = 0;

	/* A socket that listens on the address itself gets its datagrams, and a wildcard none. */
	for (size_t i = 0; i < backlog->n_sockets; i++) {
		const struct udp_socket *sock = &backlog->sockets[i];

		address_is_taken |= sock->seen && !sock->wildcard && !sock->connected;
	}
	for (size_t i = 0; i < backlog->n_sockets; i++) {
		struct udp_socket sock = backlog->sockets[i];

		if (!sock.seen)
			continue;
		if (!sock.wildcard || !address_is_taken)
			most = WEIR_MAX(most, sock.n_behind);
		sock.seen = false;
		sock.n_behind = 0;
		backlog->sockets[n_kept++] = sock;
	}
	backlog->n_sockets = backlog->n_sorted = n_kept;
	backlog->n_probes = 0;
	/* A dump in several parts may list a socket twice, if others open meanwhile. */
	return n_kept ? 100.0 * WEIR_MIN(most, n_probes) / n_probes : -1;
}

static int start(struct weir_udp_backlog *backlog, const char *endpoint, struct weir_err *err)
{
	int status = parse_endpoint(backlog, endpoint, err);

	if (status)
		return status;
	backlog->fd = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
	if (backlog->fd < 0)
		return weir_fail(err, -EIO, "cannot list UDP sockets: %s", strerror(errno));
	status = weir_udp_backlog_probe(backlog, err);
	if (!status && weir_udp_backlog_take(backlog) < 0)
		return weir_fail(err, -ENOENT,
				 "no UDP socket receives on %s%s in this network namespace",
				 backlog->has_address ? "" : "port ", endpoint);
	return status;
}

int weir_udp_backlog_new(struct weir_udp_backlog **backlog, const char *endpoint,
			 struct weir_err *err)
{
	struct weir_udp_backlog *made = malloc(sizeof(*made));
	int status;

	if (!made)
		return weir_fail(err, -ENOMEM, "out of memory");
	*made = (struct weir_udp_backlog){ .fd = -1 };
	status = start(made, endpoint, err);
	if (status)
		weir_udp_backlog_free(made);
	else
		*backlog = made;
	return status;
}

void weir_udp_backlog_free(struct weir_udp_backlog *backlog)
{
	if (!backlog)
		return;
	if (backlog->fd >= 0)
		close(backlog->fd);
	free(backlog->sockets);
	free(backlog);
}
