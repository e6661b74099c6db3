/* SPDX-License-Identifier: BSD-3-Clause */
#include "dpdk_app/control/instance.h"

#include "cli/log.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

/* Returns the locked file or a negative errno. */
static int lock_file(const char *path)
{
	for (;;) {
		const int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
		struct stat file = { 0 };
		int error;

		if (fd < 0)
			return -errno;
		error = flock(fd, LOCK_EX | LOCK_NB) || fstat(fd, &file) ? errno : 0;
		/* With no name, it is one that its last holder removed while we waited. */
		if (!error && file.st_nlink)
			return fd;
		close(fd);
		if (error)
			return -error;
	}
}

int weir_instance_claim(struct weir_instance *instance, const char *name, struct weir_err *err)
{
	char copy[WEIR_SOCKET_PATH_SIZE];
	const char *directory;
	int fd;

	instance->lock_fd = -1;
	if (weir_socket_path(name, instance->socket_path, err))
		return -EINVAL;
	snprintf(instance->lock_path, sizeof(instance->lock_path), "%.*slock",
		 (int)(strlen(instance->socket_path) - strlen("sock")), instance->socket_path);
	directory = dirname(memcpy(copy, instance->socket_path, sizeof(copy)));

	/* The mode is set again because the umask must not shut --socket-group out. */
	if ((mkdir(directory, 0755) || chmod(directory, 0755)) && errno != EEXIST)
		fd = -errno;
	else
		fd = lock_file(instance->lock_path);
	if (fd == -EWOULDBLOCK)
		return weir_fail(err, -EBUSY,
				 "instance '%s' is already running; give this one another --name",
				 name);
	if (fd == -EACCES || fd == -EROFS) {
		weir_log("no control socket, since %s cannot be written; set WEIR_RUN_DIR to a "
			 "directory that can",
			 directory);
		return 0;
	}
	if (fd < 0)
		return weir_fail(err, fd, "cannot lock %s: %s", instance->lock_path, strerror(-fd));
	instance->lock_fd = fd;
	return 0;
}

int weir_instance_listen(const struct weir_instance *instance, const gid_t *group,
			 struct weir_err *err)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	const char *path = instance->socket_path;
	int fd;

	memcpy(address.sun_path, path, sizeof(address.sun_path));
	unlink(path);
	fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	/* Nobody can connect before listen, so the mode is right by the time it matters. */
	if (fd >= 0 && !bind(fd, (struct sockaddr *)&address, sizeof(address)) &&
	    (!group || !chown(path, -1, *group)) && !chmod(path, group ? 0660 : 0600) &&
	    !listen(fd, SOMAXCONN))
		return fd;
	weir_err_set(err, "cannot make the control socket %s: %m", path);
	if (fd >= 0)
		close(fd);
	return -EIO;
}

void weir_instance_release(struct weir_instance *instance)
{
	if (instance->lock_fd < 0)
		return;
	unlink(instance->socket_path);
	unlink(instance->lock_path);
	close(instance->lock_fd);
	instance->lock_fd = -1;
}
