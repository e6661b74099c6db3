/* SPDX-License-Identifier: BSD-3-Clause */
/* The server's side of the control protocol. */
#include "cli/protocol.h"

#include "cli/render.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static int refuse_local(void *ctx, const struct weir_command *command,
			const struct weir_notes *notes, struct weir_err *err)
{
	if (!command->n_words)
		return weir_fail(err, -EINVAL, "the command is empty");
	if (command->form->class == WEIR_CLASS_LOCAL || command->form->class == WEIR_CLASS_TOOL)
		return weir_fail(err, -EINVAL, "'%s' cannot be sent to a running weir",
				 command->syntax);
	return 0;
}

static int copy_prefixes(const json_t *object, char **prefixes, struct weir_err *err)
{
	const char *text = json_string_value(json_object_get(object, "prefixes"));

	return text && !(*prefixes = strdup(text)) ? weir_fail(err, -ENOMEM, "out of memory") : 0;
}

static int decode_script(json_t *lines, struct weir_script *script, struct weir_err *err)
{
	json_t *line;
	size_t i;

	script->refuse_load = true;
	json_array_foreach(lines, i, line) {
		const unsigned n_before = script->n_lines;
		const char *file, *text;
		int number;

		if (json_unpack(line, "{s:s, s:i, s:s}", "file", &file, "line", &number, "text",
				&text))
			return weir_fail(err, -EINVAL,
					 "bad request: each line needs a file, a line and a text");
		if (weir_script_add(script, file, number, text, err))
			return -EINVAL;
		if (script->n_lines > n_before &&
		    copy_prefixes(line, &script->lines[n_before].prefixes, err))
			return -ENOMEM;
	}
	return weir_script_run(script, refuse_local, NULL, NULL, err);
}

static int decode(json_t *object, struct weir_request *request, struct weir_err *err)
{
	const char *command = json_string_value(json_object_get(object, "command"));
	const char *capture = json_string_value(json_object_get(object, "capture"));
	json_t *lines = json_object_get(object, "load");

	if (command) {
		request->kind = WEIR_REQUEST_COMMAND;
		if (weir_command_parse(command, &request->command, err))
			return -EINVAL;
		if (copy_prefixes(object, &request->prefixes, err))
			return -ENOMEM;
		request->command.prefixes = request->prefixes;
		return refuse_local(NULL, &request->command, NULL, err);
	}
	if (capture) {
		request->kind = WEIR_REQUEST_CAPTURE;
		if (weir_command_parse(capture, &request->command, err))
			return -EINVAL;
		return weir_command_is(&request->command, WEIR_CAPTURES)
			       ? 0
			       : weir_fail(err, -EINVAL, "bad request: that is no capture command");
	}
	if (json_is_array(lines)) {
		request->kind = WEIR_REQUEST_LOAD;
		return decode_script(lines, &request->script, err);
	}
	request->kind = WEIR_REQUEST_NAMES;
	if (!json_is_true(json_object_get(object, "names")))
		return weir_fail(err, -EINVAL,
				 "bad request: it has no command, load, names or capture");
	return 0;
}

/*
 * An empty object takes three bytes to send and hundreds to hold, so a request with more parts
 * than the longest script has is refused unread.
 */
static bool has_too_many_parts(const char *line, size_t length)
{
	size_t parts = 0;
	bool quoted = false;

	for (size_t i = 0; i < length; i++) {
		if (line[i] == '\\')
			i++;
		else if (line[i] == '"')
			quoted = !quoted;
		else
			parts += !quoted && (line[i] == ',' || line[i] == '{' || line[i] == '[');
	}
	return parts > 5 * (size_t)(WEIR_SCRIPT_LINES_MAX + 1);
}

int weir_request_decode(const char *line, size_t length, struct weir_request *request,
			struct weir_err *err)
{
	json_error_t error;
	json_t *object;
	int status;

	request->script = (struct weir_script){ 0 };
	request->prefixes = NULL;
	if (length > WEIR_REQUEST_MAX || has_too_many_parts(line, length))
		return weir_fail(err, -EINVAL, "bad request: it is too large");
	object = json_loadb(line, length, 0, &error);
	if (!object)
		return weir_fail(err, -EINVAL, "bad request: not JSON: %s", error.text);
	status = decode(object, request, err);
	json_decref(object);
	if (status)
		weir_request_release(request);
	return status;
}

void weir_request_release(struct weir_request *request)
{
	weir_script_free(&request->script);
	free(request->prefixes);
}

static void append_note(void *array, const char *text)
{
	json_array_append_new(array, weir_json_text(text));
}

struct weir_notes weir_notes_to_array(json_t *array)
{
	return (struct weir_notes){ .add = append_note, .ctx = array };
}

char *weir_reply_encode(int status, const struct weir_err *err, json_t *notes, json_t *result)
{
	json_t *reply = json_pack("{s:b, s:o, s:o*}", "ok", status >= 0, "notes",
				  notes ? notes : json_array(), "result", result);
	char *line;

	if (status < 0) {
		json_object_set_new(reply, "error", weir_json_text(err->text));
		json_object_set_new(reply, "errno", json_integer(-status));
	}
	line = json_dumps(reply, WEIR_JSON_FLAGS);
	json_decref(reply);
	return line;
}
