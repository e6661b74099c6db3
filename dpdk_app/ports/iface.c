/* SPDX-License-Identifier: BSD-3-Clause */
#include "dpdk_app/ports/iface.h"

#include "cli/log.h"
#include "cli/offloads.h"

#include <errno.h>
#include <linux/ethtool.h>
#include <linux/if_packet.h>
#include <linux/sockios.h>
#include <net/if_arp.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

static int ask(int fd, const char *name, unsigned long command, struct ifreq *request)
{
	memcpy(request->ifr_name, name, IFNAMSIZ);
	return ioctl(fd, command, request) < 0 ? -errno : 0;
}

int weir_iface_find(const char *name, struct weir_iface *iface, struct weir_err *err)
{
	struct ifreq mtu = { 0 }, address = { 0 };

	*iface = (struct weir_iface){ .fd = -1 };
	iface->index = strlen(name) < IFNAMSIZ ? if_nametoindex(name) : 0;
	if (!iface->index || !if_indextoname(iface->index, iface->name))
		return weir_fail(err, -ENODEV, "no interface named '%s' (`ip link` lists them)",
				 name);

	const int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);

	if (fd < 0)
		return weir_fail(err, -errno, "cannot examine %s: %s", name, strerror(errno));

	int ret = ask(fd, iface->name, SIOCGIFMTU, &mtu);

	if (!ret)
		ret = ask(fd, iface->name, SIOCGIFHWADDR, &address);
	close(fd);
	if (ret)
		return weir_fail(err, ret, "cannot examine %s: %s", name, strerror(-ret));
	if (address.ifr_hwaddr.sa_family != ARPHRD_ETHER)
		return weir_fail(err, -EINVAL, "%s is not an Ethernet interface", name);
	iface->mtu = mtu.ifr_mtu;
	memcpy(iface->mac, address.ifr_hwaddr.sa_data, sizeof(iface->mac));
	return 0;
}

int weir_iface_ethtool(const struct weir_iface *iface, void *request)
{
	return ask(iface->fd, iface->name, SIOCETHTOOL, &(struct ifreq){ .ifr_data = request });
}

static unsigned flags_of(const struct weir_iface *iface)
{
	struct ifreq request = { 0 };

	return ask(iface->fd, iface->name, SIOCGIFFLAGS, &request) ? 0 : request.ifr_flags;
}

/* The carrier itself: IFF_RUNNING follows it up to a second late. */
bool weir_iface_has_link(const struct weir_iface *iface)
{
	struct ethtool_value link = { .cmd = ETHTOOL_GLINK };

	return weir_iface_ethtool(iface, &link) ? flags_of(iface) & IFF_RUNNING : link.data;
}

int weir_iface_set_up(struct weir_iface *iface, bool up)
{
	struct ifreq request = { .ifr_flags = (flags_of(iface) & ~IFF_UP) | (up ? IFF_UP : 0) };

	return ask(iface->fd, iface->name, SIOCSIFFLAGS, &request);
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

static void turn_off_offloads(struct weir_iface *iface)
{
	const unsigned before = weir_offloads_get(iface->fd, iface->name);
	char command[WEIR_OFFLOADS_COMMAND_SIZE];

	if (!before)
		return;
	weir_offloads_set(iface->fd, iface->name, before, false);

	const unsigned after = weir_offloads_get(iface->fd, iface->name);

	iface->offloads_turned_off = before & ~after;
	if (after)
		weir_log(
			"%s may merge frames into ones too long to forward, and weir cannot stop it; run: %s",
			iface->name, weir_offloads_command(iface->name, after, command));
}

int weir_iface_claim(struct weir_iface *iface, struct weir_err *err)
{
	iface->fd = socket(AF_PACKET, SOCK_RAW | SOCK_CLOEXEC, 0);
	if (iface->fd < 0)
		return weir_fail(
			err, -errno,
			"cannot open %s: %s (--inline needs root, or CAP_NET_RAW and CAP_NET_ADMIN)",
			iface->name, strerror(errno));
	turn_off_offloads(iface);

	int ret = weir_iface_set_promisc(iface, true);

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
	if (iface->fd < 0)
		return;
	if (iface->offloads_turned_off)
		weir_offloads_set(iface->fd, iface->name, iface->offloads_turned_off, true);
	if (iface->was_down)
		weir_iface_set_up(iface, false);
	close(iface->fd);
	iface->fd = -1;
	iface->was_down = iface->promisc = false;
	iface->offloads_turned_off = 0;
}
