/* SPDX-License-Identifier: BSD-3-Clause */
#include "dpdk_app/ports/host_tap.h"

#include "bpf/host_filter.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/if_tun.h>
#include <netlink/route/link.h>
#include <netlink/route/qdisc.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define DEVICE "/dev/net/tun"

/* Redirected frames ignore the MTU. Under 1280 the tap gets no IPv6 address or route. */
#define MTU ETH_MIN_MTU

/*
 * The ring has had its copy by the time that this filter drops a frame. Writes have no limit, since
 * frames that the host forwards into one slow queue would use it up for all.
 */
static int set_up_file(int fd, char name[IFNAMSIZ])
{
	static struct sock_filter drop = BPF_STMT(BPF_RET | BPF_K, 0);
	struct ifreq request = { .ifr_name = "weir%d", .ifr_flags = IFF_TAP | IFF_NO_PI };

	if (ioctl(fd, TUNSETIFF, &request) ||
	    ioctl(fd, TUNATTACHFILTER, &(struct sock_fprog){ 1, &drop }))
		return -errno;
	memcpy(name, request.ifr_name, IFNAMSIZ);
	return 0;
}

/* A qdisc could drop frames uncounted. Returns 0 or one of libnl's errors. */
static int set_up_link(unsigned ifindex)
{
	struct nl_sock *socket = nl_socket_alloc();
	struct rtnl_link *link = rtnl_link_alloc();
	struct rtnl_qdisc *qdisc = rtnl_qdisc_alloc();
	int ret = socket && link && qdisc ? nl_connect(socket, NETLINK_ROUTE) : -NLE_NOMEM;

	if (!ret) {
		rtnl_link_set_ifindex(link, (int)ifindex);
		rtnl_link_set_mtu(link, MTU);
		rtnl_tc_set_ifindex(TC_CAST(qdisc), (int)ifindex);
		rtnl_tc_set_parent(TC_CAST(qdisc), TC_H_ROOT);
		ret = rtnl_tc_set_kind(TC_CAST(qdisc), "noqueue")
			      ?: rtnl_qdisc_add(socket, qdisc, NLM_F_CREATE | NLM_F_REPLACE)
			      ?: rtnl_link_change(socket, link, link, 0);
	}
	rtnl_qdisc_put(qdisc);
	rtnl_link_put(link);
	nl_socket_free(socket);
	return ret;
}

static int set_up(int fd, int program_fd, struct weir_iface *tap, struct weir_err *err)
{
	char name[IFNAMSIZ];
	int ret = set_up_file(fd, name);

	if (ret)
		return weir_fail(err, ret, "%s", strerror(-ret));
	if ((ret = weir_iface_find(name, tap, err)))
		return ret;
	if ((ret = set_up_link(tap->index)))
		return weir_fail(err, -EIO, "%s", nl_geterror(ret));
	if ((ret = weir_host_filter_add(tap->index, program_fd, &(bool){ false })) ||
	    (ret = weir_iface_set_up(tap, true)))
		return weir_fail(err, ret, "%s", strerror(-ret));
	return 0;
}

int weir_host_tap_create(int program_fd, struct weir_iface *tap, struct weir_err *err)
{
	const int fd = open(DEVICE, O_RDWR | O_CLOEXEC | O_NONBLOCK);

	if (fd < 0)
		return weir_fail(err, -EIO, "--host needs " DEVICE ": %s", strerror(errno));
	if (!set_up(fd, program_fd, tap, err))
		return fd;
	close(fd);
	weir_err_prefix(err, "cannot make the tap device that --host needs: ");
	return -EIO;
}

bool weir_host_tap_keep_up(const struct weir_iface *tap, int program_fd)
{
	struct weir_iface now = *tap;

	if (!weir_host_filter_runs(tap->index, program_fd) || !if_indextoname(tap->index, now.name))
		return false;
	if (weir_iface_is_stopped(&now))
		weir_iface_set_up(&now, true);
	return true;
}
