/* SPDX-License-Identifier: BSD-3-Clause */
#include "bpf/xdp_link.h"

#include "cli/clock.h"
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

static struct pin pin_of(const struct weir_maps *maps, unsigned port)
{
	struct pin pin = { "" };

	if (weir_maps_dir(maps))
		snprintf(pin.path, sizeof(pin.path), "%s/xdp%u", weir_maps_dir(maps), port);
	return pin;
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

bool weir_xdp_attached(const struct weir_maps *maps)
{
	return describe(pin_of(maps, 0).path).prog_id || describe(pin_of(maps, 1).path).prog_id;
}

bool weir_xdp_can_take_over(const struct weir_maps *maps, const unsigned ifindexes[2])
{
	const struct bpf_link_info links[2] = { describe(pin_of(maps, 0).path),
						describe(pin_of(maps, 1).path) };

	return is_on(&links[0], ifindexes[0]) && is_on(&links[1], ifindexes[1]);
}

bool weir_xdp_is_native(unsigned ifindex)
{
	LIBBPF_OPTS(bpf_xdp_query_opts, found);

	return !bpf_xdp_query(ifindex, 0, &found) && found.attach_mode == XDP_ATTACHED_DRV;
}

bool weir_xdp_heartbeat_is_late(const volatile struct weir_meta *meta)
{
	const uint64_t heartbeat_ns = meta->heartbeat_ns;

	return (int64_t)(weir_clock_ns() - heartbeat_ns) > (int64_t)meta->heartbeat_timeout_ns;
}

bool weir_xdp_is_stalled(const volatile struct weir_meta *meta)
{
	return (meta->ifindex[0] || meta->ifindex[1]) && meta->bypass_on_failure &&
	       weir_xdp_heartbeat_is_late(meta);
}

int weir_xdp_check_free(const struct weir_maps *maps, unsigned ifindex, struct weir_err *err)
{
	const char *own = weir_maps_dir(maps);
	char name[IF_NAMESIZE] = "";
	glob_t pins = { 0 };
	int ret = 0;

	glob(WEIR_PIN_ROOT "/*/xdp[01]", 0, NULL, &pins);
	for (size_t i = 0; !ret && i < pins.gl_pathc; i++) {
		const struct bpf_link_info link = describe(pins.gl_pathv[i]);
		const char *dir = dirname(pins.gl_pathv[i]), *instance = strrchr(dir, '/') + 1;

		if ((own && strcmp(dir, own) == 0) || !is_on(&link, ifindex))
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
		undo_changes(link.xdp.ifindex, meta->interface_changes[port]);
	else if (link.prog_id && meta->interface_changes[port])
		weir_note(
			notes,
			"port %u is in another network namespace, so its promiscuous mode and offloads stay as weir set them",
			port);
	meta->ifindex[port] = meta->interface_changes[port] = 0;
	return 0;
}

int weir_xdp_detach(struct weir_maps *maps, const struct weir_notes *notes, struct weir_err *err)
{
	for (unsigned port = 0; port < 2; port++) {
		const int ret = detach_port(maps, port, notes);

		if (ret)
			return weir_fail(err, -EIO, "cannot detach %s: %s", pin_of(maps, port).path,
					 strerror(-ret));
	}
	weir_maps_meta(maps)->bypass = 0;
	return 0;
}

int weir_xdp_pin(const struct weir_maps *maps, const int links[2])
{
	for (unsigned port = 0; port < 2; port++) {
		const struct pin pin = pin_of(maps, port);

		if (links[port] >= 0 && access(pin.path, F_OK) &&
		    bpf_obj_pin(links[port], pin.path))
			return -errno;
	}
	return 0;
}

static void close_links(int links[2])
{
	for (unsigned port = 0; port < 2; port++) {
		if (links[port] >= 0)
			close(links[port]);
		links[port] = -1;
	}
}

static bool take_over(const struct weir_maps *maps, int program_fd, const unsigned ifindexes[2],
		      int links[2])
{
	if (!weir_xdp_can_take_over(maps, ifindexes))
		return false;
	for (unsigned port = 0; port < 2; port++)
		links[port] = bpf_obj_get(pin_of(maps, port).path);
	if (links[0] >= 0 && links[1] >= 0 && !bpf_link_update(links[0], program_fd, NULL) &&
	    !bpf_link_update(links[1], program_fd, NULL))
		return true;
	close_links(links);
	return false;
}

static int create_link(int program_fd, unsigned ifindex, unsigned mode, int *link,
		       struct weir_err *err)
{
	LIBBPF_OPTS(bpf_link_create_opts, options, .flags = mode);
	const int ret = bpf_link_create(program_fd, ifindex, BPF_XDP, &options);
	char name[IF_NAMESIZE] = "";

	*link = ret < 0 ? -1 : ret;
	if (ret >= 0)
		return 0;
	if_indextoname(ifindex, name);
	return weir_fail(err, -ENOTSUP, "cannot attach the XDP program to %s: %s", name,
			 ret == -EBUSY || ret == -EEXIST ? "it has one already" : strerror(-ret));
}

/* Both in one mode, since a driver cannot redirect to an interface that has no native XDP. */
static int create_links(int program_fd, const unsigned ifindexes[2], unsigned mode, int links[2],
			struct weir_err *err)
{
	int ret = 0;

	for (unsigned port = 0; !ret && port < 2; port++)
		ret = create_link(program_fd, ifindexes[port], mode, &links[port], err);
	if (ret)
		close_links(links);
	return ret;
}

int weir_xdp_attach_port(struct weir_maps *maps, int program_fd, unsigned port, unsigned ifindex,
			 bool native, int links[2], struct weir_err *err)
{
	const int ret =
		create_link(program_fd, ifindex, native ? XDP_FLAGS_DRV_MODE : XDP_FLAGS_SKB_MODE,
			    &links[port], err);

	if (!ret)
		weir_xdp_pin(maps, links);
	return ret;
}

void weir_xdp_detach_port(struct weir_maps *maps, unsigned port, int links[2])
{
	if (links[port] < 0)
		return;
	bpf_link_detach(links[port]);
	unlink(pin_of(maps, port).path);
	close(links[port]);
	links[port] = -1;
}

int weir_xdp_attach(struct weir_maps *maps, int program_fd, const unsigned ifindexes[2],
		    bool allow_native, int links[2], struct weir_err *err)
{
	links[0] = links[1] = -1;
	if (take_over(maps, program_fd, ifindexes, links))
		return 0;
	int ret = weir_xdp_detach(maps, NULL, err);

	if (!ret &&
	    (!allow_native || create_links(program_fd, ifindexes, XDP_FLAGS_DRV_MODE, links, err)))
		ret = create_links(program_fd, ifindexes, XDP_FLAGS_SKB_MODE, links, err);
	if (ret)
		return ret;
	ret = weir_xdp_pin(maps, links);
	if (ret) {
		close_links(links);
		weir_xdp_detach(maps, NULL, err);
		return weir_fail(err, -EIO, "cannot pin the XDP program in %s: %s",
				 weir_maps_dir(maps), strerror(-ret));
	}
	return 0;
}
