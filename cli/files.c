/* SPDX-License-Identifier: BSD-3-Clause */
#include "cli/files.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static int read_stream(FILE *file, const char *name, size_t *bytes_read, FILE *copy,
		       struct weir_err *err)
{
	char buffer[BUFSIZ];

	for (size_t n; (n = fread(buffer, 1, sizeof(buffer), file));) {
		if (memchr(buffer, '\0', n))
			return weir_fail(err, -EINVAL,
					 "%s is not UTF-8 text: it is binary or UTF-16", name);
		if ((*bytes_read += n) > WEIR_TEXT_BYTES_MAX)
			return weir_fail(err, -EINVAL,
					 "%s is too large: the limit is %u MiB in all", name,
					 WEIR_TEXT_BYTES_MAX >> 20);
		if (fwrite(buffer, 1, n, copy) < n)
			return weir_fail(err, -ENOMEM, "out of memory");
	}
	return ferror(file) ? weir_fail(err, -EINVAL, "cannot read %s: %m", name) : 0;
}

int weir_file_read_text(const char *path, size_t *bytes_read, char **text, struct weir_err *err)
{
	FILE *file = path ? fopen(path, "re") : stdin, *copy;
	size_t size;
	int status;

	*text = NULL;
	if (!file)
		return weir_fail(err, -EINVAL, "cannot read %s: %m", path);
	copy = open_memstream(text, &size);
	status = copy ? read_stream(file, path ?: "standard input", bytes_read, copy, err) : 0;
	if (path)
		fclose(file);
	return copy && !fclose(copy) ? status : weir_fail(err, -ENOMEM, "out of memory");
}

char *weir_text_next_line(char **rest)
{
	char *const line = *rest, *const end = line + strcspn(line, "\r\n");

	if (!*line)
		return NULL;
	*rest = end + (end[0] == '\r' && end[1] == '\n' ? 2 : end[0] != '\0');
	*end = '\0';
	return line;
}

/* Writes a file that no one else can see yet. old is what it will replace, or NULL. */
static int write_draft(const char *draft, const void *bytes, size_t size, mode_t mode,
		       const struct stat *old)
{
	const int fd = open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
	FILE *file = fd < 0 ? NULL : fdopen(fd, "w");
	bool good;

	if (!file)
		return -1;
	/* Only root may give a file away, so for others the owner changes. */
	good = !old || ((fchown(fileno(file), old->st_uid, old->st_gid) == 0 || errno == EPERM) &&
			fchmod(fileno(file), old->st_mode & ACCESSPERMS) == 0);
	good = good && fwrite(bytes, 1, size, file) == size && fflush(file) == 0 &&
	       fsync(fileno(file)) == 0;
	return fclose(file) == 0 && good ? 0 : -1;
}

int weir_file_save_bytes(const char *path, const void *bytes, size_t size, mode_t mode,
			 struct weir_err *err)
{
	char resolved[PATH_MAX], draft[PATH_MAX + 32];
	const char *target = realpath(path, resolved) ? resolved : path; /* a link stays a link */
	struct stat old;
	const bool exists = stat(target, &old) == 0;
	int directory;

	if (exists && !S_ISREG(old.st_mode))
		return weir_fail(err, -EIO, "cannot save %s: it is not a regular file", path);
	if (!exists && !lstat(target, &old))
		return weir_fail(err, -EIO,
				 "cannot save %s: it is a link to a file that does not exist",
				 path);
	snprintf(draft, sizeof(draft), "%s.%08x.tmp", target, arc4random());
	if (write_draft(draft, bytes, size, mode, exists ? &old : NULL) || rename(draft, target)) {
		weir_err_set(err, "cannot save %s: %s", path, strerror(errno));
		unlink(draft);
		return -EIO;
	}
	directory = open(dirname(draft), O_RDONLY | O_CLOEXEC);
	if (directory >= 0) {
		fsync(directory);
		close(directory);
	}
	return 0;
}

int weir_file_save(const char *path, const char *text, struct weir_err *err)
{
	return weir_file_save_bytes(path, text, strlen(text), DEFFILEMODE, err);
}

int weir_file_set_aside(const char *path, struct weir_err *err)
{
	char aside[PATH_MAX + sizeof(".bad")];

	snprintf(aside, sizeof(aside), "%s.bad", path);
	if (rename(path, aside))
		return weir_fail(err, -EIO, "%s is damaged, and cannot be moved aside: %s", path,
				 strerror(errno));
	return 0;
}

int weir_state_path(const char *dir, const char *instance, const char *ending, char path[PATH_MAX],
		    struct weir_err *err)
{
	if ((mkdir(dir, 0755) && errno != EEXIST) ||
	    faccessat(AT_FDCWD, dir, W_OK | X_OK, AT_EACCESS))
		return weir_fail(err, -EIO, "cannot keep state in %s: %s", dir, strerror(errno));
	if (snprintf(path, PATH_MAX, "%s/%s.%s", dir, instance, ending) >= PATH_MAX)
		return weir_fail(err, -ENAMETOOLONG, "the state directory's name is too long");
	return 0;
}
