/* SPDX-License-Identifier: BSD-3-Clause */
#include "cli/script.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Reading stops at the first error, which is given the place of the innermost file only. */
struct reader {
	struct weir_script *script;
	struct weir_err *err;
	unsigned depth;
	bool placed;
};

static int read_file(struct reader *reader, const char *path);

static int append(struct weir_script *script, const char *file, unsigned number, const char *text,
		  size_t length)
{
	struct weir_script_line *line;

	if (script->n_lines == script->capacity) {
		const size_t capacity = 2 * script->capacity + 64;

		line = reallocarray(script->lines, capacity, sizeof(*line));
		if (!line)
			return -ENOMEM;
		script->lines = line;
		script->capacity = capacity;
	}
	line = &script->lines[script->n_lines++];
	*line = (struct weir_script_line){ strndup(file, WEIR_SCRIPT_PLACE_MAX), number,
					   strndup(text, length) };
	return line->file && line->text ? 0 : -ENOMEM;
}

static int read_nested(struct reader *reader, const char *parent, const char *name)
{
	const char *slash = reader->depth && *name != '/' ? strrchr(parent, '/') : NULL;
	char path[PATH_MAX];

	if (snprintf(path, sizeof(path), "%.*s%s", slash ? (int)(slash + 1 - parent) : 0, parent,
		     name) >= (int)sizeof(path))
		return weir_fail(reader->err, -EINVAL, "the file name is too long");
	return read_file(reader, path);
}

static int take_line(struct reader *reader, const char *file, unsigned number, const char *text)
{
	struct weir_script *script = reader->script;
	struct weir_command command;

	if (++script->lines_read > WEIR_SCRIPT_LINES_MAX)
		return weir_fail(reader->err, -EINVAL, "too many lines: the limit is %d",
				 WEIR_SCRIPT_LINES_MAX);
	if (weir_command_parse(text, &command, reader->err))
		return -EINVAL;
	if (weir_command_is(&command, WEIR_INCLUDES_FILE) && script->refuse_load)
		return weir_fail(reader->err, -EINVAL, "weir does not open files for a client");
	if (weir_command_is(&command, WEIR_INCLUDES_FILE))
		return read_nested(reader, file, command.file);
	script->declares_stages |= weir_command_declares_stage(&command);
	if (command.n_words && append(script, file, number, text, command.length))
		return weir_fail(reader->err, -ENOMEM, "out of memory");
	return 0;
}

static int add_line(struct reader *reader, const char *file, unsigned number, const char *text)
{
	const int status = take_line(reader, file, number, text);

	if (status && !reader->placed)
		weir_err_prefix(reader->err, "%.*s:%u: ", WEIR_SCRIPT_PLACE_MAX, file, number);
	reader->placed = status;
	return status;
}

/* Reads the whole of a file into *text, which the caller frees in any case. */
static int slurp(struct weir_script *script, const char *path, char **text, struct weir_err *err)
{
	const size_t room = WEIR_SCRIPT_BYTES_MAX - script->bytes_read;
	FILE *file = fopen(path, "re");
	size_t size;
	int error;

	if (!file)
		return weir_fail(err, -EINVAL, "cannot read %s: %s", path, strerror(errno));
	*text = malloc(room + 2);
	size = *text ? fread(*text, 1, room + 1, file) : 0;
	error = ferror(file) ? errno : 0;
	fclose(file);
	if (!*text)
		return weir_fail(err, -ENOMEM, "out of memory");
	if (error)
		return weir_fail(err, -EINVAL, "cannot read %s: %s", path, strerror(error));
	if (memchr(*text, '\0', size))
		return weir_fail(err, -EINVAL, "%s is not UTF-8 text: it is binary or UTF-16",
				 path);
	if (size > room)
		return weir_fail(err, -EINVAL, "%s is too large: the limit is %u MiB in all", path,
				 WEIR_SCRIPT_BYTES_MAX >> 20);
	(*text)[size] = '\0';
	script->bytes_read += size;
	return 0;
}

static int read_file(struct reader *reader, const char *path)
{
	char *text = NULL;
	unsigned number = 1;
	int status;

	if (reader->depth == WEIR_SCRIPT_DEPTH_MAX)
		return weir_fail(reader->err, -EINVAL,
				 "load is nested too deeply: the limit is %d; does %s load itself?",
				 WEIR_SCRIPT_DEPTH_MAX, path);
	status = slurp(reader->script, path, &text, reader->err);
	reader->depth++;
	for (char *line = text, *next; !status && *line; line = next) {
		char *end = line + strcspn(line, "\r\n");

		next = end + (end[0] == '\r' && end[1] == '\n' ? 2 : end[0] != '\0');
		*end = '\0';
		status = add_line(reader, path, number++, line);
	}
	reader->depth--;
	free(text);
	return status;
}

int weir_script_read(struct weir_script *script, const char *path, struct weir_err *err)
{
	return read_file(&(struct reader){ .script = script, .err = err }, path);
}

int weir_script_add(struct weir_script *script, const char *file, unsigned number, const char *text,
		    struct weir_err *err)
{
	return add_line(&(struct reader){ .script = script, .err = err }, file, number, text);
}

struct placed_notes {
	const struct weir_script_line *line;
	const struct weir_notes *notes;
};

static void add_placed_note(void *ctx, const char *text)
{
	const struct placed_notes *placed = ctx;

	weir_note(placed->notes, "%s:%u: %s", placed->line->file, placed->line->number, text);
}

int weir_script_run(const struct weir_script *script, weir_script_fn *run, void *ctx,
		    const struct weir_notes *notes, struct weir_err *err)
{
	for (unsigned i = 0; i < script->n_lines; i++) {
		struct placed_notes placed = { &script->lines[i], notes };
		struct weir_command command;
		int status = weir_command_parse(placed.line->text, &command, err);

		if (!status)
			status = run(ctx, &command,
				     &(struct weir_notes){ add_placed_note, &placed }, err);
		if (status < 0)
			weir_err_prefix(err, "%s:%u: ", placed.line->file, placed.line->number);
		if (status)
			return status;
	}
	return 0;
}

void weir_script_free(struct weir_script *script)
{
	for (unsigned i = 0; i < script->n_lines; i++) {
		free(script->lines[i].file);
		free(script->lines[i].text);
	}
	free(script->lines);
	*script = (struct weir_script){ 0 };
}
