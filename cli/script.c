/* SPDX-License-Identifier: BSD-3-Clause */
#include "cli/script.h"

#include "cli/list_file.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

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

/* A file that another one names is found from that one's folder. */
static int find_file(const struct reader *reader, const char *parent, const char *name,
		     char path[PATH_MAX])
{
	const char *slash = reader->depth && *name != '/' ? strrchr(parent, '/') : NULL;

	if (snprintf(path, PATH_MAX, "%.*s%s", slash ? (int)(slash + 1 - parent) : 0, parent,
		     name) >= PATH_MAX)
		return weir_fail(reader->err, -EINVAL, "the file name is too long");
	return 0;
}

static int take_line(struct reader *reader, const char *file, unsigned number, const char *text)
{
	struct weir_script *script = reader->script;
	struct weir_command command;
	struct weir_script_line *line;
	char path[PATH_MAX];

	if (++script->lines_read > WEIR_SCRIPT_LINES_MAX)
		return weir_fail(reader->err, -EINVAL, "too many lines: the limit is %d",
				 WEIR_SCRIPT_LINES_MAX);
	if (weir_command_parse(text, &command, reader->err))
		return -EINVAL;
	if (weir_command_is(&command, WEIR_INCLUDES_FILE) && script->refuse_load)
		return weir_fail(reader->err, -EINVAL, "weir does not open files for a client");
	if (weir_command_is(&command, WEIR_INCLUDES_FILE))
		return find_file(reader, file, command.file, path) ?: read_file(reader, path);
	script->declares_stages |= weir_command_declares_stage(&command);
	if (!command.n_words)
		return 0;
	if (append(script, file, number, text, command.length))
		return weir_fail(reader->err, -ENOMEM, "out of memory");
	line = &script->lines[script->n_lines - 1];
	line->edits_table = command.form->class == WEIR_CLASS_TABLE;
	if (!weir_command_is(&command, WEIR_READS_LIST) || script->refuse_load)
		return 0;
	return find_file(reader, file, command.file, path)
		       ?: weir_list_file_read(path, &script->bytes_read, &line->prefixes,
					      reader->err);
}

static int add_line(struct reader *reader, const char *file, unsigned number, const char *text)
{
	const int status = take_line(reader, file, number, text);

	if (status && !reader->placed)
		weir_err_prefix(reader->err, "%.*s:%u: ", WEIR_SCRIPT_PLACE_MAX, file, number);
	reader->placed = status;
	return status;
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
	status = weir_file_read_text(path, &reader->script->bytes_read, &text, reader->err);
	reader->depth++;
	for (char *rest = text, *line; !status && (line = weir_text_next_line(&rest));)
		status = add_line(reader, path, number++, line);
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

static int run_lines(const struct weir_script *script, bool tables, weir_script_fn *run, void *ctx,
		     const struct weir_notes *notes, struct weir_err *err)
{
	for (unsigned i = 0; i < script->n_lines; i++) {
		struct placed_notes placed = { &script->lines[i], notes };
		struct weir_command command;
		int status;

		if (placed.line->edits_table != tables)
			continue;
		status = weir_command_parse(placed.line->text, &command, err);
		command.prefixes = placed.line->prefixes;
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

int weir_script_run(const struct weir_script *script, weir_script_fn *run, void *ctx,
		    const struct weir_notes *notes, struct weir_err *err)
{
	return run_lines(script, false, run, ctx, notes, err);
}

int weir_script_run_tables(const struct weir_script *script, weir_script_fn *run, void *ctx,
			   const struct weir_notes *notes, struct weir_err *err)
{
	return run_lines(script, true, run, ctx, notes, err);
}

void weir_script_free(struct weir_script *script)
{
	for (unsigned i = 0; i < script->n_lines; i++) {
		free(script->lines[i].file);
		free(script->lines[i].text);
		free(script->lines[i].prefixes);
	}
	free(script->lines);
	*script = (struct weir_script){ 0 };
}
