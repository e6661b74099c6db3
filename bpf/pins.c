/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The maps' life in bpffs. The instance's directory carries two locks, both of which
 * die with their holder: a flock for whoever is changing pins, names or timers, and
 * a read lock that weir holds for as long as it forwards by these maps.
 */
#include "bpf/maps_private.h"

#include "maps.skel.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#define BPFFS "/sys/fs/bpf"
#define OPEN_WAIT_MS 5000
#define CHANGE_WAIT_MS 200

struct pin_path {
	char text[WEIR_PIN_PATH_SIZE + 16];
};

static struct pin_path pin_path(const struct weir_maps *maps, enum weir_map_id id)
{
	struct pin_path path;

	snprintf(path.text, sizeof(path.text), "%s/%s", maps->dir, weir_map_shapes[id].name);
	return path;
}

static ino_t inode_of(const char *path)
{
	struct stat st;

	return stat(path, &st) ? 0 : st.st_ino;
}

/* Reports errno. */
static int fail_errno(struct weir_err *err, const char *action, const char *path)
{
	const int code = errno;
	const bool denied = code == EPERM || code == EROFS || code == ENOSYS || code == ENODEV;

	return weir_fail(err, denied ? -EACCES : -code, "cannot %s %s: %s", action, path,
			 strerror(code));
}

static bool lock_within(int fd, unsigned wait_ms)
{
	while (flock(fd, LOCK_EX | LOCK_NB)) {
		if (!wait_ms--)
			return false;
		usleep(1000);
	}
	return true;
}

void weir_maps_lock(const struct weir_maps *maps)
{
	if (maps->dir_fd >= 0)
		lock_within(maps->dir_fd, CHANGE_WAIT_MS);
}

void weir_maps_unlock(const struct weir_maps *maps)
{
	if (maps->dir_fd >= 0)
		flock(maps->dir_fd, LOCK_UN);
}

static bool served_by_another(const struct weir_maps *maps)
{
	struct flock lock = { .l_type = F_WRLCK };

	return !fcntl(maps->dir_fd, F_OFD_GETLK, &lock) && lock.l_type != F_UNLCK;
}

static int mark_served(const struct weir_maps *maps, struct weir_err *err)
{
	struct flock lock = { .l_type = F_RDLCK };

	return fcntl(maps->dir_fd, F_OFD_SETLK, &lock) ? fail_errno(err, "lock", maps->dir) : 0;
}

bool weir_maps_served(const struct weir_maps *maps)
{
	return maps->serving || served_by_another(maps);
}

static bool bpffs_mounted(void)
{
	struct statfs fs;

	return !statfs(BPFFS, &fs) && (uint32_t)fs.f_type == BPF_FS_MAGIC;
}

static int mount_bpffs(struct weir_err *err)
{
	if (bpffs_mounted())
		return 0;

	/* Two programs that start together must not stack one mount on the other. */
	const int parent = open("/sys/fs", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	int status = 0;

	if (parent >= 0)
		lock_within(parent, OPEN_WAIT_MS);
	if (!bpffs_mounted() &&
	    mount("bpf", BPFFS, "bpf", MS_NOSUID | MS_NODEV | MS_NOEXEC, "mode=0700"))
		status = weir_fail(err, -EACCES, "cannot mount " BPFFS ": %s", strerror(errno));
	if (parent >= 0)
		close(parent);
	return status;
}

static int open_dir(struct weir_maps *maps, bool create, struct weir_err *err)
{
	if (create) {
		const int status = mount_bpffs(err);

		if (status)
			return status;
		if (mkdir(WEIR_PIN_ROOT, 0755) && errno != EEXIST)
			return fail_errno(err, "create", WEIR_PIN_ROOT);
		if (mkdir(maps->dir, 0700) && errno != EEXIST)
			return fail_errno(err, "create", maps->dir);
	}

	const int fd = open(maps->dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (fd < 0)
		return fail_errno(err, "open", maps->dir);
	if (maps->dir_fd >= 0)
		close(maps->dir_fd);
	maps->dir_fd = fd;
	return 0;
}

static int refuse_layout(const struct weir_maps *maps, struct weir_err *err)
{
	const struct weir_err cause = *err;

	return weir_fail(
		err, -EPROTO,
		"%s, but this weir knows only layout version %d; use the weir that made the pins, or give up their values with: rm -r %s",
		cause.text, WEIR_LAYOUT_VERSION, maps->dir);
}

static int map_memory(struct weir_maps *maps, enum weir_map_id id, struct weir_err *err)
{
	void *memory = mmap(NULL, weir_map_bytes(id), PROT_READ | PROT_WRITE, MAP_SHARED,
			    maps->fds[id], 0);

	if (memory == MAP_FAILED)
		return fail_errno(err, "map", pin_path(maps, id).text);
	maps->memory[id] = memory;
	return 0;
}

static int open_pin(struct weir_maps *maps, enum weir_map_id id, struct weir_err *err)
{
	const struct weir_map_shape *shape = &weir_map_shapes[id];
	const struct pin_path path = pin_path(maps, id);
	struct bpf_map_info info = { 0 };
	uint32_t length = sizeof(info);

	maps->pin_inodes[id] = inode_of(path.text);
	maps->fds[id] = bpf_obj_get(path.text);
	if (maps->fds[id] < 0 || bpf_obj_get_info_by_fd(maps->fds[id], &info, &length))
		return fail_errno(err, "open", path.text);
	if (info.type != BPF_MAP_TYPE_ARRAY || !(info.map_flags & BPF_F_MMAPABLE) ||
	    info.value_size != shape->value_size || info.max_entries != shape->entries) {
		weir_err_set(err, "%s has an unknown layout", path.text);
		return refuse_layout(maps, err);
	}

	const int status = map_memory(maps, id, err);

	if (!status && id == WEIR_MAP_ID_META && maps->meta->version != WEIR_LAYOUT_VERSION) {
		weir_err_set(err, "%s says layout version %u", path.text, maps->meta->version);
		return refuse_layout(maps, err);
	}
	return status;
}

static int pin(struct weir_maps *maps, enum weir_map_id id, struct weir_err *err)
{
	const struct pin_path path = pin_path(maps, id);

	if (bpf_obj_pin(maps->fds[id], path.text))
		return fail_errno(err, "pin", path.text);
	maps->pin_inodes[id] = inode_of(path.text);
	return 0;
}

/* A map is filled before it is pinned, so a crash leaves it whole or missing. */
static int create_pin(struct weir_maps *maps, enum weir_map_id id, const struct bpf_object *object,
		      struct weir_err *err)
{
	const int fd = bpf_object__find_map_fd_by_name(object, weir_map_shapes[id].name);

	maps->fds[id] = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	if (maps->fds[id] < 0)
		return fail_errno(err, "create", pin_path(maps, id).text);

	const int status = map_memory(maps, id, err);

	if (status)
		return status;
	weir_maps_initialise(maps, id);
	return pin(maps, id, err);
}

static int create_missing(struct weir_maps *maps, const struct weir_notes *notes,
			  struct weir_err *err)
{
	size_t size;
	const void *bytes = weir_maps_bpf__elf_bytes(&size);
	struct bpf_object *object = bpf_object__open_mem(bytes, size, NULL);
	int status = 0;
	bool some_exist = false;

	if (!object || bpf_object__load(object))
		status = fail_errno(err, "create maps in", maps->dir);
	for (int id = 0; id < WEIR_MAP_IDS; id++)
		some_exist |= maps->fds[id] >= 0;
	for (int id = 0; id < WEIR_MAP_IDS && !status; id++) {
		if (maps->fds[id] >= 0)
			continue;
		status = create_pin(maps, id, object, err);
		if (!status && some_exist)
			weir_note(notes, "%s was missing; made an empty one",
				  pin_path(maps, id).text);
	}
	bpf_object__close(object);
	return status;
}

/* Nothing is created until every pin that exists has been recognised. */
static int open_locked(struct weir_maps *maps, bool create, const struct weir_notes *notes,
		       struct weir_err *err)
{
	const bool served = served_by_another(maps);
	int status = 0;
	bool missing = false;

	if (served && maps->serving)
		return weir_fail(
			err, -EBUSY,
			"another weir is already running on %s; give this one its own --name",
			maps->dir);
	for (int id = 0; id < WEIR_MAP_IDS; id++) {
		status = open_pin(maps, id, err);
		if (status && status != -ENOENT)
			return status;
		missing |= status == -ENOENT;
	}
	/* A running weir still has the missing map, and is about to pin it again. */
	if (missing)
		status = create && !served ? create_missing(maps, notes, err) : -ENOENT;
	if (!status && maps->serving)
		status = mark_served(maps, err);
	return status;
}

int weir_pins_open(struct weir_maps *maps, bool create, const struct weir_notes *notes,
		   struct weir_err *err)
{
	int status = open_dir(maps, create, err);

	if (status)
		return status;
	if (!lock_within(maps->dir_fd, OPEN_WAIT_MS))
		return weir_fail(err, -EBUSY, "another process keeps %s locked; `lslocks` names it",
				 maps->dir);
	status = open_locked(maps, create, notes, err);
	weir_maps_unlock(maps);
	return status;
}

static bool pin_current(const struct weir_maps *maps, enum weir_map_id id)
{
	return inode_of(pin_path(maps, id).text) == maps->pin_inodes[id];
}

bool weir_maps_current(const struct weir_maps *maps)
{
	for (int id = 0; id < WEIR_MAP_IDS && weir_maps_dir(maps); id++)
		if (!pin_current(maps, id))
			return false;
	return true;
}

/* Lcores and the XDP program read the maps that weir has, so those win over any replacement. */
static int pin_again(struct weir_maps *maps, struct weir_err *err)
{
	int status = open_dir(maps, true, err);

	if (!status)
		status = mark_served(maps, err);
	if (status)
		return status;
	weir_maps_lock(maps);
	for (int id = 0; id < WEIR_MAP_IDS && !status; id++) {
		if (pin_current(maps, id))
			continue;
		unlink(pin_path(maps, id).text);
		status = pin(maps, id, err);
	}
	weir_maps_unlock(maps);
	return status;
}

void weir_pins_repair(struct weir_maps *maps, const struct weir_notes *notes)
{
	struct weir_err err;

	if (weir_maps_current(maps))
		return;

	const bool failed = pin_again(maps, &err);

	if (!failed)
		weir_note(notes,
			  "pins in %s were deleted or replaced; pinned the maps in use again",
			  maps->dir);
	else if (!maps->repair_failed)
		weir_note(notes, "pins were deleted or replaced, and weir %s", err.text);
	maps->repair_failed = failed;
}
