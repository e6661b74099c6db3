/* SPDX-License-Identifier: BSD-3-Clause */
#include "dpdk_app/control/usual_file.h"

#include "cli/files.h"
#include "cli/log.h"

#include <limits.h>
#include <rte_hash_crc.h>
#include <stdlib.h>
#include <sys/stat.h>

#define MAGIC "weir triage\n"
#define VERSION 1

#define FIRST_PERIOD_NS (10 * WEIR_NS_PER_S)
#define LAST_PERIOD_NS (600 * WEIR_NS_PER_S)

struct heading {
	char magic[sizeof(MAGIC) - 1];
	uint32_t version, n_stages;
	uint32_t checksum; /* of all the entries */
};

struct entry {
	_Alignas(uint64_t) char stage[WEIR_NAME_SIZE]; /* the checksum reads whole words */
	uint8_t usual[WEIR_USUAL_BYTES];
};

struct weir_usual_file {
	struct weir_engine *engine;
	char path[PATH_MAX];
	uint32_t checksum; /* of what is on the disk */
	uint64_t due_ns, period_ns;
	bool failing; /* and it has been logged */
	struct entry entry;
};

static uint32_t add_to_checksum(uint32_t checksum, const struct entry *entry)
{
	return ~rte_hash_crc(entry, sizeof(*entry), ~checksum);
}

/* Goes through the entries twice, so that none is used if the file's checksum is wrong. */
static int restore(struct weir_usual_file *file, FILE *in, struct weir_err *err)
{
	struct entry *const entry = &file->entry;
	struct heading heading;
	uint32_t checksum = 0;
	int status = 0;

	if (fread(&heading, sizeof(heading), 1, in) != 1 ||
	    memcmp(heading.magic, MAGIC, sizeof(heading.magic)) != 0)
		return weir_fail(err, -EINVAL, "it does not begin as such a file does");
	if (heading.version != VERSION)
		return weir_fail(err, -EINVAL, "it is of version %u, and this weir reads %u",
				 heading.version, VERSION);
	for (uint32_t i = 0; i < heading.n_stages; i++) {
		if (fread(entry, sizeof(*entry), 1, in) != 1)
			return weir_fail(err, -EINVAL, "it is cut short");
		checksum = add_to_checksum(checksum, entry);
	}
	if (checksum != heading.checksum || fgetc(in) != EOF)
		return weir_fail(err, -EINVAL, "its checksum is wrong");
	fseek(in, sizeof(heading), SEEK_SET);
	while (!status && fread(entry, sizeof(*entry), 1, in) == 1) {
		entry->stage[WEIR_NAME_SIZE - 1] = '\0';
		status = weir_engine_set_usual(file->engine, entry->stage, entry->usual, err);
	}
	file->checksum = status ? 0 : checksum;
	return status;
}

static int read_file(struct weir_usual_file *file, struct weir_err *err)
{
	FILE *in = fopen(file->path, "re");
	struct weir_err why;
	int status;

	if (!in)
		return errno == ENOENT ? 0 : weir_fail(err, -EIO, "cannot read %s: %m", file->path);
	status = restore(file, in, &why);
	fclose(in);
	if (status != -EINVAL) {
		*err = why;
		return status;
	}
	status = weir_file_set_aside(file->path, err);
	if (!status)
		weir_log(
			"%s is damaged or of another version: %s; moved it to %s.bad, and triage learns afresh",
			file->path, why.text, file->path);
	return status;
}

int weir_usual_file_open(struct weir_engine *engine, const char *dir, const char *instance,
			 struct weir_usual_file **result, struct weir_err *err)
{
	struct weir_usual_file *file = calloc(1, sizeof(*file));
	int status;

	if (!file)
		return weir_fail(err, -ENOMEM, "out of memory");
	file->engine = engine;
	status = weir_state_path(dir, instance, "triage", file->path, err);
	if (status || (status = read_file(file, err)))
		free(file);
	else
		*result = file;
	return status;
}

static int write_file(struct weir_usual_file *file, struct weir_err *err)
{
	struct heading heading = { MAGIC, VERSION };
	struct entry *const entry = &file->entry;
	char *bytes = NULL;
	size_t size;
	FILE *out = open_memstream(&bytes, &size);
	int status = 0;

	if (!out)
		return weir_fail(err, -ENOMEM, "out of memory");
	fwrite(&heading, sizeof(heading), 1, out);
	for (; weir_engine_get_usual(file->engine, heading.n_stages, entry->stage, entry->usual);
	     heading.n_stages++) {
		heading.checksum = add_to_checksum(heading.checksum, entry);
		fwrite(entry, sizeof(*entry), 1, out);
	}
	if (fclose(out) || size != sizeof(heading) + heading.n_stages * sizeof(*entry)) {
		status = weir_fail(err, -ENOMEM, "out of memory");
	} else if (heading.checksum != file->checksum) {
		memcpy(bytes, &heading, sizeof(heading));
		/* It holds a secret, and the addresses of real traffic. */
		status = weir_file_save_bytes(file->path, bytes, size, S_IRUSR | S_IWUSR, err);
	}
	free(bytes);
	if (!status)
		file->checksum = heading.checksum;
	return status;
}

static void save(struct weir_usual_file *file)
{
	struct weir_err err;
	const bool failed = write_file(file, &err);

	if (failed && !file->failing)
		weir_log("what triage has learned will not survive a restart: %s", err.text);
	file->failing = failed;
}

void weir_usual_file_tick(struct weir_usual_file *file, uint64_t now_ns)
{
	if (!file || now_ns < file->due_ns)
		return;
	if (file->due_ns)
		save(file);
	file->period_ns = WEIR_MIN(WEIR_MAX(2 * file->period_ns, FIRST_PERIOD_NS), LAST_PERIOD_NS);
	file->due_ns = now_ns + file->period_ns;
}

void weir_usual_file_close(struct weir_usual_file *file)
{
	if (file)
		save(file);
	free(file);
}
