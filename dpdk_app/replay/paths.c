/* SPDX-License-Identifier: BSD-3-Clause */
#include "dpdk_app/replay/paths.h"

#include <libgen.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

/* A file that exists, or else a name in a folder that does. */
struct place {
	const char *option, *path;
	dev_t device;
	ino_t inode;
	const char *new_name;
};

struct places {
	struct place items[WEIR_PORTS_MAX + 3];
	unsigned n;
};

/* Returns false for what cannot clash: a device such as /dev/null, or a path that cannot open. */
static bool locate(struct place *place, int dash_fd)
{
	const char *path = place->path;
	struct stat status;

	place->new_name = "";
	if ((strcmp(path, "-") == 0 ? fstat(dash_fd, &status) : stat(path, &status)) < 0) {
		const char *slash = strrchr(path, '/');
		char copy[PATH_MAX];

		snprintf(copy, sizeof(copy), "%s", path);
		if (stat(dirname(copy), &status) < 0)
			return false;
		place->new_name = slash ? slash + 1 : path;
	}
	place->device = status.st_dev;
	place->inode = status.st_ino;
	/* One socket may well be both standard input and standard output. */
	return !S_ISCHR(status.st_mode) && !(S_ISSOCK(status.st_mode) && dash_fd == STDIN_FILENO);
}

static int claim(struct places *taken, const char *option, const char *path, int dash_fd,
		 struct weir_err *err)
{
	struct place place = { .option = option, .path = path };

	if (!path || !locate(&place, dash_fd))
		return 0;
	for (unsigned i = 0; i < taken->n; i++) {
		const struct place *other = &taken->items[i];

		if (other->device == place.device && other->inode == place.inode &&
		    strcmp(other->new_name, place.new_name) == 0)
			return weir_fail(err, -EINVAL,
					 "%s %s is the same file as %s %s, and would overwrite it",
					 option, path, other->option, other->path);
	}
	taken->items[taken->n++] = place;
	return 0;
}

static int claim_capture(struct places *taken, const char *option, const char *path,
			 struct weir_err *err)
{
	if (path && strcmp(path, "-") == 0 && isatty(STDOUT_FILENO))
		return weir_fail(err, -EINVAL, "%s - would write a capture to the terminal",
				 option);
	return claim(taken, option, path, STDOUT_FILENO, err);
}

int weir_replay_check_paths(const struct weir_replay_params *params, struct weir_err *err)
{
	struct places taken = { .n = 0 };

	if (params->n_writes >= WEIR_PORTS_MAX)
		return weir_fail(err, -EINVAL, "--write may be given at most %d times",
				 WEIR_PORTS_MAX - 1);

	int rc = claim(&taken, "--read", params->read_path, STDIN_FILENO, err);

	for (unsigned i = 0; !rc && i < params->n_writes; i++)
		rc = claim_capture(&taken, "--write", params->write_paths[i], err);
	if (!rc)
		rc = claim_capture(&taken, "--write-dropped", params->dropped_path, err);
	if (!rc)
		rc = claim(&taken, "--report", params->report_path, STDOUT_FILENO, err);
	if (!rc)
		rc = claim(&taken, "--stats-json", params->stats_path, STDOUT_FILENO, err);
	return rc;
}
