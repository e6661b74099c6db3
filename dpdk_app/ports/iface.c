/* SPDX-License-Identifier: BSD-3-Clause */
#include "dpdk_app/ports/iface.h"

#include "cli/offloads.h"
#include "core/base/util.h"

#include <errno.h>
#include <linux/ethtool.h>
#include <linux/if_packet.h>
#include <linux/sockios.h>
#include <net/if_arp.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/un.h>
#include <unistd.h>

/* fd is a socket, or -1. */
static int ask(int fd, const char *name, unsigned long command, struct ifreq *request)
{
	const int own = fd < 0 ? socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0) : -1;

	memcpy(request->ifr_name, name, IFNAMSIZ);

	const int ret = ioctl(fd < 0 ? own : fd, command, request) < 0 ? -errno : 0;

	if (own >= 0)
		close(own);
	return ret;
}

int weir_iface_find(const char *name, struct weir_iface *iface, struct weir_err *err)
{
	struct ethtool_drvinfo driver = { .cmd = ETHTOOL_GDRVINFO };
	struct ifreq mtu = { 0 }, address = { 0 };

	*iface = WEIR_NO_IFACE;
	iface->index = strlen(name) < IFNAMSIZ ? if_nametoindex(name) : 0;
	if (!iface->index || !if_indextoname(iface->index, iface->name))
		return weir_fail(err, strlen(name) < IFNAMSIZ ? -ENODEV : -EINVAL,
				 "no interface named '%s' (`ip link` lists them)", name);

	const int ret = ask(-1, iface->name, SIOCGIFMTU, &mtu)
				?: ask(-1, iface->name, SIOCGIFHWADDR, &address);

	if (ret)
		return weir_fail(err, ret, "cannot examine %s: %s", name, strerror(-ret));
	if (address.ifr_hwaddr.sa_family != ARPHRD_ETHER)
		return weir_fail(err, -EINVAL, "%s is not an Ethernet interface", name);
	iface->mtu = mtu.ifr_mtu;
	memcpy(iface->mac, address.ifr_hwaddr.sa_data, sizeof(iface->mac));
	if (!weir_iface_ethtool(iface, &driver))
		memcpy(iface->driver, driver.driver, sizeof(iface->driver) - 1);
	return 0;
}

int weir_iface_ethtool(const struct weir_iface *iface, void *request)
{
	return ask(iface->fd, iface->name, SIOCETHTOOL, &(struct ifreq){ .ifr_data = request });
}

uint32_t weir_iface_speed(const struct weir_iface *iface)
{
	struct ethtool_cmd settings = { .cmd = ETHTOOL_GSET };

	if (weir_iface_ethtool(iface, &settings))
		return 0;

	/* ethtool_cmd_speed() overflows an int on an unknown speed. */
	const uint32_t mbit = (uint32_t)settings.speed_hi << 16 | settings.speed;

	return mbit == (uint32_t)SPEED_UNKNOWN ? 0 : mbit;
}

struct weir_iface_queues weir_iface_queues(const struct weir_iface *iface)
{
	struct ethtool_channels channels = { .cmd = ETHTOOL_GCHANNELS };

	weir_iface_ethtool(iface, &channels);
	return (struct weir_iface_queues){ WEIR_MAX(channels.rx_count + channels.combined_count, 1),
					   WEIR_MAX(channels.tx_count + channels.combined_count,
						    1) };
}

static unsigned flags_of(const struct weir_iface *iface)
{
	struct ifreq request = { 0 };

	return ask(iface->fd, iface->name, SIOCGIFFLAGS, &request) ? 0 : request.ifr_flags;
}

bool weir_iface_is_stopped(const struct weir_iface *iface)
{
	struct ifreq request = { 0 };

	return !ask(iface->fd, iface->name, SIOCGIFFLAGS, &request) &&
	       !(request.ifr_flags & IFF_RUNNING);
}

/* The kernel unbinds a packet socket when its interface goes. */
bool weir_iface_is_gone(const struct weir_iface *iface)
{
	struct sockaddr_ll address = { 0 };
	socklen_t size = sizeof(address);

	return !getsockname(iface->fd, (struct sockaddr *)&address, &size) &&
	       address.sll_ifindex != (int)iface->index;
}

int weir_iface_set_up(struct weir_iface *iface, bool up)
{
	struct ifreq request = { 0 };
	const int ret = ask(iface->fd, iface->name, SIOCGIFFLAGS, &request);

	request.ifr_flags = (request.ifr_flags & ~IFF_UP) | (up ? IFF_UP : 0);
	return ret ? ret : ask(iface->fd, iface->name, SIOCSIFFLAGS, &request);
}

/* As a membership of the socket, which the kernel undoes however weir ends. */
int weir_iface_set_promisc(struct weir_iface *iface, bool on)
{
	const struct packet_mreq request = { .mr_ifindex = iface->index,
					     .mr_type = PACKET_MR_PROMISC };
	const int option = on ? PACKET_ADD_MEMBERSHIP : PACKET_DROP_MEMBERSHIP;

	if (on != iface->promisc &&
	    setsockopt(iface->fd, SOL_PACKET, option, &request, sizeof(request)))
		return -errno;
	iface->promisc = on;
	return 0;
}

static void turn_off_offloads(struct weir_iface *iface, unsigned which,
			      const struct weir_notes *notes)
{
	const unsigned before = weir_offloads_get(iface->fd, iface->name) & which;
	char command[WEIR_OFFLOADS_COMMAND_SIZE];

	if (!before)
		return;
	weir_offloads_set(iface->fd, iface->name, before, false);

	const unsigned after = weir_offloads_get(iface->fd, iface->name) & which;

	iface->offloads_turned_off = before & ~after;
	if (after)
		weir_note(
			notes,
			"%s may merge frames into ones too long to forward, and weir cannot stop it; run: %s",
			iface->name, weir_offloads_command(iface->name, after, command));
}

/* The process that listens at an address, or a pid of 0 and our own user if that is unknown. */
static struct ucred listener_of(const struct sockaddr_un *address, socklen_t address_size)
{
	const int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	struct ucred listener = { .uid = geteuid() };
	socklen_t size = sizeof(listener);

	if (fd < 0)
		return listener;
	if (!connect(fd, (const struct sockaddr *)address, address_size))
		getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &listener, &size);
	close(fd);
	return listener;
}

/*
 * The lock is an abstract socket address. Like the index in it, that belongs to one network
 * namespace, and the kernel frees it however weir ends.
 */
int weir_iface_lock(struct weir_iface *iface, struct weir_err *err)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	const socklen_t size = offsetof(struct sockaddr_un, sun_path) + 1 +
			       snprintf(address.sun_path + 1, sizeof(address.sun_path) - 1,
					"weir/interface/%u", iface->index);

	iface->lock_fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	if (iface->lock_fd >= 0 && !bind(iface->lock_fd, (struct sockaddr *)&address, size) &&
	    !listen(iface->lock_fd, SOMAXCONN))
		return 0;
	if (errno != EADDRINUSE)
		return weir_fail(err, -EIO, "cannot lock %s: %s", iface->name, strerror(errno));

	const struct ucred holder = listener_of(&address, size);
	char process[32] = "";

	/* Any user can take such an address, so only root's and our own user's count. */
	if (holder.uid && holder.uid != geteuid())
		return 0;
	if (holder.pid)
		snprintf(process, sizeof(process), " (process %d)", holder.pid);
	return weir_fail(
		err, -EBUSY,
		"%s is in use by another instance of weir%s, and two would each forward every frame: stop that one first",
		iface->name, process);
}

static int open_socket(struct weir_iface *iface, struct weir_err *err)
{
	const struct sockaddr_ll address = { .sll_family = AF_PACKET, .sll_ifindex = iface->index };

	iface->fd = socket(AF_PACKET, SOCK_RAW | SOCK_CLOEXEC, 0);
	if (iface->fd < 0)
		return weir_fail(
			err, -errno,
			"cannot open %s: %s (that needs root, or CAP_NET_RAW and CAP_NET_ADMIN)",
			iface->name, strerror(errno));
	if (bind(iface->fd, (const struct sockaddr *)&address, sizeof(address)))
		return weir_fail(err, -errno, "cannot open %s: %s", iface->name, strerror(errno));
	return 0;
}

int weir_iface_share(struct weir_iface *iface, const struct weir_notes *notes, struct weir_err *err)
{
	const int ret = open_socket(iface, err);

	if (!ret)
		turn_off_offloads(iface, WEIR_OFFLOAD_LRO, notes);
	return ret;
}

int weir_iface_claim(struct weir_iface *iface, const struct weir_notes *notes, struct weir_err *err)
{
	int ret = open_socket(iface, err);

	if (ret)
		return ret;
	turn_off_offloads(iface, ~0U, notes);
	ret = weir_iface_set_promisc(iface, true);
	if (!ret && !(flags_of(iface) & IFF_UP)) {
		ret = weir_iface_set_up(iface, true);
		iface->was_down = !ret;
	}
	if (ret)
		return weir_fail(err, ret, "cannot bring %s up in promiscuous mode: %s",
				 iface->name, strerror(-ret));
	return 0;
}

void weir_iface_release(struct weir_iface *iface)
{
	if (iface->fd >= 0 && !weir_iface_is_gone(iface) &&
	    if_indextoname(iface->index, iface->name)) {
		if (iface->offloads_turned_off)
			weir_offloads_set(iface->fd, iface->name, iface->offloads_turned_off, true);
		if (iface->was_down)
			weir_iface_set_up(iface, false);
	}
	if (iface->fd >= 0)
		close(iface->fd);
	if (iface->lock_fd >= 0)
		close(iface->lock_fd);
	iface->fd = iface->lock_fd = -1;
	iface->was_down = iface->promisc = false;
	iface->offloads_turned_off = 0;
}
