/* SPDX-License-Identifier: BSD-3-Clause */
#include "bpf/host_filter.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <linux/pkt_sched.h>
#include <netlink/route/classifier.h>
#include <unistd.h>

/* First, so that the interface's other filters see each frame once, when weir returns it. */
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

static int remove_qdisc(unsigned ifindex)
{
	INGRESS_OF(hook, ifindex);

	hook.attach_point |= BPF_TC_EGRESS;
	return has_filters(ifindex) ? 0 : bpf_tc_hook_destroy(&hook);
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

	return bpf_tc_detach(&hook, &filter) ?: and_qdisc ? remove_qdisc(ifindex) : 0;
}

/* Indexes repeat in other network namespaces, but the ids of programs do not. */
bool weir_host_filter_has(unsigned ifindex, const char *pin)
{
	INGRESS_OF(hook, ifindex);
	FILTER(filter, .flags = 0);
	const int fd = bpf_obj_get(pin);
	struct bpf_prog_info info = { 0 };
	__u32 size = sizeof(info);

	if (fd < 0)
		return false;
	bpf_obj_get_info_by_fd(fd, &info, &size);
	close(fd);
	return ifindex && !bpf_tc_query(&hook, &filter) && filter.prog_id == info.id;
}
