/* SPDX-License-Identifier: BSD-3-Clause */
#include "bpf/xdp_link.h"

#include "bpf/host_filter.h"
#include "cli/offloads.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <glob.h>
#include <libgen.h>
#include <limits.h>
#include <linux/if_link.h>
#include <net/if.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

struct pin {
	char path[PATH_MAX];
};

static struct pin pin_named(const struct weir_maps *maps, const char *name)
{
	struct pin pin = { "" };

	if (weir_maps_dir(maps))
		snprintf(pin.path, sizeof(pin.path), "%s/%s", weir_maps_dir(maps), name);
	return pin;
}

static struct pin pin_of(const struct weir_maps *maps, unsigned port)
{
	char name[16];

	snprintf(name, sizeof(name), "xdp%u", port);
	return pin_named(maps, name);
}

volatile __u32 *weir_xdp_changes(volatile struct weir_meta *meta, unsigned port)
{
	_Static_assert(2 + WEIR_LENGTH(meta->more_interface_changes) == WEIR_XDP_PORTS_MAX, "");
	return port < 2 ? &meta->interface_changes[port] : &meta->more_interface_changes[port - 2];
}

void weir_xdp_record(volatile struct weir_meta *meta, unsigned port, unsigned ifindex,
		     unsigned changes)
{
	if (port < WEIR_LENGTH(meta->ifindex))
		meta->ifindex[port] = ifindex;
	*weir_xdp_changes(meta, port) = changes;
}

/* All zero unless the pin is a link whose interface still exists. */
static struct bpf_link_info describe(const char *path)
{
	const int fd = bpf_obj_get(path);
	struct bpf_link_info info = { 0 };
	__u32 size = sizeof(info);

	if (fd < 0)
		return info;
	if (bpf_obj_get_info_by_fd(fd, &info, &size) || info.type != BPF_LINK_TYPE_XDP ||
	    !info.xdp.ifindex)
		info = (struct bpf_link_info){ 0 };
	close(fd);
	return info;
}

/* Indexes repeat in other network namespaces, but the ids of programs do not. */
static bool is_on(const struct bpf_link_info *link, unsigned ifindex)
{
	LIBBPF_OPTS(bpf_xdp_query_opts, found);

	return ifindex && link->xdp.ifindex == ifindex && !bpf_xdp_query(ifindex, 0, &found) &&
	       found.prog_id == link->prog_id;
}

bool weir_xdp_has_host(const struct weir_maps *maps)
{
	return !access(pin_named(maps, WEIR_HOST_PIN).path, F_OK);
}

bool weir_xdp_attached(const struct weir_maps *maps)
{
	for (unsigned port = 0; port < WEIR_XDP_PORTS_MAX; port++)
		if (describe(pin_of(maps, port).path).prog_id)
			return true;
	return weir_xdp_has_host(maps);
}

bool weir_xdp_can_take_over(const struct weir_maps *maps,
			    const struct weir_xdp_interfaces *interfaces)
{
	for (unsigned port = 0; port < WEIR_XDP_PORTS_MAX; port++) {
		const struct bpf_link_info link = describe(pin_of(maps, port).path);

		if (port < interfaces->n ? !is_on(&link, interfaces->ifindexes[port])
					 : link.prog_id)
			return false;
	}
	return true;
}

bool weir_xdp_is_on_host(const struct weir_maps *maps, unsigned ifindex)
{
	return weir_host_filter_has(ifindex, pin_named(maps, WEIR_HOST_PIN).path);
}

bool weir_xdp_is_native(unsigned ifindex)
{
	LIBBPF_OPTS(bpf_xdp_query_opts, found);

	return !bpf_xdp_query(ifindex, 0, &found) && found.attach_mode == XDP_ATTACHED_DRV;
}

int weir_xdp_check_free(const struct weir_maps *maps, unsigned ifindex, struct weir_err *err)
{
	const char *own = weir_maps_dir(maps);
	char name[IF_NAMESIZE] = "";
	glob_t pins = { 0 };
	int ret = 0;

	glob(WEIR_PIN_ROOT "/*/{xdp[0-9]*," WEIR_HOST_PIN "}", GLOB_BRACE, NULL, &pins);
	for (size_t i = 0; !ret && i < pins.gl_pathc; i++) {
		const struct bpf_link_info link = describe(pins.gl_pathv[i]);
		const bool holds = strcmp(strrchr(pins.gl_pathv[i], '/') + 1, WEIR_HOST_PIN)
					   ? is_on(&link, ifindex)
					   : weir_host_filter_has(ifindex, pins.gl_pathv[i]);
		const char *dir = dirname(pins.gl_pathv[i]), *instance = strrchr(dir, '/') + 1;

		if ((own && strcmp(dir, own) == 0) || !holds)
			continue;
		if_indextoname(ifindex, name);
		ret = weir_fail(
			err, -EBUSY,
			"%s belongs to the instance '%s': stop it, and if it has ended run: weirctl --name %s detach",
			name, instance, instance);
	}
	globfree(&pins);
	return ret;
}

bool weir_xdp_change_flags(int fd, const char *interface, unsigned flags, bool on)
{
	struct ifreq request = { 0 };

	snprintf(request.ifr_name, sizeof(request.ifr_name), "%s", interface);
	if (ioctl(fd, SIOCGIFFLAGS, &request) || (request.ifr_flags & flags) == (on ? flags : 0))
		return false;
	request.ifr_flags = on ? request.ifr_flags | flags : request.ifr_flags & ~flags;
	return !ioctl(fd, SIOCSIFFLAGS, &request);
}

static void undo_changes(unsigned ifindex, unsigned changes)
{
	const int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	char name[IF_NAMESIZE];

	if (fd < 0)
		return;
	if (if_indextoname(ifindex, name)) {
		weir_offloads_set(fd, name, changes >> WEIR_XDP_OFFLOADS_SHIFT, true);
		if (changes & WEIR_XDP_MADE_PROMISC)
			weir_xdp_change_flags(fd, name, IFF_PROMISC, false);
		if (changes & (WEIR_XDP_BROUGHT_UP | WEIR_XDP_HELD_DOWN))
			weir_xdp_change_flags(fd, name, IFF_UP, !(changes & WEIR_XDP_BROUGHT_UP));
	}
	close(fd);
}

static int detach_port(struct weir_maps *maps, unsigned port, const struct weir_notes *notes)
{
	volatile struct weir_meta *meta = weir_maps_meta(maps);
	const struct pin pin = pin_of(maps, port);
	const struct bpf_link_info link = describe(pin.path);
	const bool in_this_netns = is_on(&link, link.xdp.ifindex);

	if (link.prog_id) {
		/* Removing the pin would end the link too, but only a little later. */
		const int fd = bpf_obj_get(pin.path);
		const int ret = fd < 0 ? fd : bpf_link_detach(fd);

		if (fd >= 0)
			close(fd);
		if (ret)
			return ret;
	}
	if (unlink(pin.path) && errno != ENOENT)
		return -errno;
	if (in_this_netns)
		undo_changes(link.xdp.ifindex, *weir_xdp_changes(meta, port));
	else if (link.prog_id && *weir_xdp_changes(meta, port))
		weir_note(
			notes,
			"port %u is in another network namespace, so its promiscuous mode and offloads stay as weir set them",
			port);
	weir_xdp_record(meta, port, 0, 0);
	return 0;
}

static int detach_host(struct weir_maps *maps, const struct weir_notes *notes)
{
	volatile struct weir_meta *meta = weir_maps_meta(maps);
	const unsigned ifindex = meta->ifindex[0], changes = meta->interface_changes[0];
	const struct pin pin = pin_named(maps, WEIR_HOST_PIN);

	if (!weir_xdp_has_host(maps))
		return 0;
	meta->detachments++;
	if (weir_host_filter_has(ifindex, pin.path)) {
		const int ret = weir_host_filter_remove(ifindex, changes & WEIR_XDP_MADE_QDISC);

		if (ret)
			return ret;
		undo_changes(ifindex, changes);
	} else if (ifindex) {
		weir_note(
			notes,
			"the interface of --host has gone, or is in another network namespace: its tc filter stays there, and now passes everything");
	}
	return unlink(pin.path) ? -errno : 0;
}

int weir_xdp_detach(struct weir_maps *maps, const struct weir_notes *notes, struct weir_err *err)
{
	int ret = detach_host(maps, notes);

	if (ret)
		return weir_fail(err, -EIO, "cannot remove the tc filter of --host: %s",
				 strerror(-ret));
	for (unsigned port = 0; port < WEIR_XDP_PORTS_MAX; port++) {
		ret = detach_port(maps, port, notes);
		if (ret)
			return weir_fail(err, -EIO, "cannot detach %s: %s", pin_of(maps, port).path,
					 strerror(-ret));
	}
	weir_maps_meta(maps)->bypass = 0;
	return 0;
}

int weir_xdp_pin(const struct weir_maps *maps, unsigned port, int link)
{
	const struct pin pin = pin_of(maps, port);

	return link >= 0 && access(pin.path, F_OK) && bpf_obj_pin(link, pin.path) ? -errno : 0;
}

bool weir_xdp_take_over_port(const struct weir_maps *maps, int program_fd, unsigned port, int *link)
{
	const int fd = bpf_obj_get(pin_of(maps, port).path);

	*link = fd < 0 ? -1 : fd;
	return fd >= 0 && !bpf_link_update(fd, program_fd, NULL);
}

void weir_xdp_detach_port(struct weir_maps *maps, unsigned port, int *link)
{
	if (*link < 0)
		return;
	bpf_link_detach(*link);
	unlink(pin_of(maps, port).path);
	close(*link);
	*link = -1;
}

int weir_xdp_attach_port(struct weir_maps *maps, int program_fd, unsigned port, unsigned ifindex,
			 bool native, int *link, struct weir_err *err)
{
	LIBBPF_OPTS(bpf_link_create_opts, options,
		    .flags = native ? XDP_FLAGS_DRV_MODE : XDP_FLAGS_SKB_MODE);
	int ret = bpf_link_create(program_fd, ifindex, BPF_XDP, &options);
	char name[IF_NAMESIZE] = "";

	*link = ret < 0 ? -1 : ret;
	if_indextoname(ifindex, name);
	if (ret < 0)
		return weir_fail(err, -ENOTSUP, "cannot attach the XDP program to %s%s: %s", name,
				 native ? " in native mode" : "",
				 ret == -EBUSY || ret == -EEXIST ? "it has one already"
								 : strerror(-ret));
	ret = weir_xdp_pin(maps, port, *link);
	if (!ret)
		return 0;
	weir_xdp_detach_port(maps, port, link);
	return weir_fail(err, -EIO, "cannot pin the XDP program in %s: %s", weir_maps_dir(maps),
			 strerror(-ret));
}

int weir_xdp_attach_host(struct weir_maps *maps, int program_fd, unsigned ifindex,
			 unsigned *changes, struct weir_err *err)
{
	const struct pin pin = pin_named(maps, WEIR_HOST_PIN);
	char name[IF_NAMESIZE] = "";
	bool made_qdisc = *changes & WEIR_XDP_MADE_QDISC;
	int ret = weir_host_filter_add(ifindex, program_fd, &made_qdisc);

	if_indextoname(ifindex, name);
	if (ret)
		return weir_fail(
			err, -EIO, "cannot add a tc filter to %s: %s", name,
			ret == -EINVAL
				? "priority 1 of its ingress has a filter of another kind; move that to 2"
				: strerror(-ret));
	unlink(pin.path);
	if (bpf_obj_pin(program_fd, pin.path)) {
		ret = errno;
		weir_host_filter_remove(ifindex, made_qdisc);
		return weir_fail(err, -EIO, "cannot pin %s: %s", pin.path, strerror(ret));
	}
	*changes |= made_qdisc ? WEIR_XDP_MADE_QDISC : 0;
	weir_xdp_record(weir_maps_meta(maps), 0, ifindex, *changes);
	return 0;
}
