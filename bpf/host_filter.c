/* SPDX-License-Identifier: BSD-3-Clause */
#include "bpf/host_filter.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <linux/pkt_sched.h>
#include <netlink/route/classifier.h>
#include <unistd.h>

/* From linux/bpf.h of Linux 6.6. */
#define TCX_INGRESS 46

/* Filters of later priorities see each frame once, when weir returns it. */
#define PRIORITY 1
#define HANDLE 0x7765

#define INGRESS_OF(name, index)                                                                    \
	LIBBPF_OPTS(bpf_tc_hook, name, .ifindex = (int)(index), .attach_point = BPF_TC_INGRESS)
#define FILTER(name, ...)                                                                          \
	LIBBPF_OPTS(bpf_tc_opts, name, .handle = HANDLE, .priority = PRIORITY, __VA_ARGS__)

/* An empty list is also the answer for an interface that has no such qdisc. */
static bool has_filters(unsigned ifindex)
{
	static const unsigned sides[] = { TC_H_MIN_INGRESS, TC_H_MIN_EGRESS };
	struct nl_sock *socket = nl_socket_alloc();
	bool any = !socket || nl_connect(socket, NETLINK_ROUTE);

	for (unsigned i = 0; !any && i < 2; i++) {
		struct nl_cache *filters = NULL;

		any = rtnl_cls_alloc_cache(socket, (int)ifindex, TC_H_MAKE(TC_H_CLSACT, sides[i]),
					   &filters) ||
		      !nl_cache_is_empty(filters);
		nl_cache_free(filters);
	}
	nl_socket_free(socket);
	return any;
}

static void remove_qdisc(unsigned ifindex)
{
	INGRESS_OF(hook, ifindex);

	hook.attach_point |= BPF_TC_EGRESS;
	if (!has_filters(ifindex))
		bpf_tc_hook_destroy(&hook);
}

int weir_host_filter_add(unsigned ifindex, int program_fd, bool *made_qdisc)
{
	INGRESS_OF(hook, ifindex);
	FILTER(filter, .prog_fd = program_fd, .flags = BPF_TC_F_REPLACE);
	const int made = bpf_tc_hook_create(&hook);
	const int ret = made && made != -EEXIST ? made : bpf_tc_attach(&hook, &filter);

	if (ret && !made)
		remove_qdisc(ifindex);
	*made_qdisc |= !ret && !made;
	return ret;
}

int weir_host_filter_remove(unsigned ifindex, bool and_qdisc)
{
	INGRESS_OF(hook, ifindex);
	FILTER(filter, .flags = 0);
	const int ret = bpf_tc_detach(&hook, &filter);

	if (!ret && and_qdisc)
		remove_qdisc(ifindex);
	return ret;
}

/* Indexes repeat in other network namespaces, but the ids of programs do not. */
bool weir_host_filter_runs(unsigned ifindex, int program_fd)
{
	INGRESS_OF(hook, ifindex);
	FILTER(filter, .flags = 0);
	struct bpf_prog_info info = { 0 };
	__u32 size = sizeof(info);

	return ifindex && !bpf_obj_get_info_by_fd(program_fd, &info, &size) &&
	       !bpf_tc_query(&hook, &filter) && filter.prog_id == info.id;
}

bool weir_host_filter_has(unsigned ifindex, const char *pin)
{
	const int fd = bpf_obj_get(pin);
	const bool runs = fd >= 0 && weir_host_filter_runs(ifindex, fd);

	if (fd >= 0)
		close(fd);
	return runs;
}

bool weir_host_filter_is_preceded(unsigned ifindex)
{
	LIBBPF_OPTS(bpf_prog_query_opts, found);

	return !bpf_prog_query_opts((int)ifindex, (enum bpf_attach_type)TCX_INGRESS, &found) &&
	       found.prog_cnt;
}
