/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Takes the input as a request, whose reply must be one line of JSON, and then as a result,
 * whose rendering must hold nothing that a terminal would act on.
 */
#include "cli/protocol.h"
#include "cli/render.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static int echo(void *ctx, const struct weir_command *command, const struct weir_notes *notes,
		struct weir_err *err)
{
	assert(command->form->class != WEIR_CLASS_LOCAL && command->form->class != WEIR_CLASS_TOOL);
	weir_note(notes, "%s", command->words[command->n_words - 1]);
	return 0;
}

static void answer(const char *line, size_t length)
{
	static struct weir_request request;
	json_t *noted = json_array(), *parsed;
	const struct weir_notes notes = weir_notes_to_array(noted);
	struct weir_err err;
	int status = weir_request_decode(line, length, &request, &err);
	char *reply;

	if (!status && request.kind == WEIR_REQUEST_COMMAND)
		status = echo(NULL, &request.command, &notes, &err);
	if (!status)
		status = weir_script_run(&request.script, echo, NULL, &notes, &err);
	weir_request_release(&request);
	reply = weir_reply_encode(status, &err, noted, NULL);
	parsed = json_loads(reply, 0, NULL);
	assert(!strchr(reply, '\n') && json_is_true(json_object_get(parsed, "ok")) == !status);
	assert(!status || json_string_length(json_object_get(parsed, "error")));
	json_decref(parsed);
	free(reply);
}

static void render(const json_t *result)
{
	char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	weir_render(out, WEIR_LAYOUT_STATS, result, false);
	weir_render(out, WEIR_LAYOUT_GENERIC, result, false);
	weir_render(out, WEIR_LAYOUT_GENERIC, result, true);
	fclose(out);
	for (size_t i = 0; i < size; i++)
		assert((unsigned char)text[i] >= ' ' || text[i] == '\n');
	assert(!strstr(text, "\xc2\x9b"));
	free(text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	json_t *result = json_loadb((const char *)data, size, 0, NULL);

	answer((const char *)data, size);
	render(result);
	json_decref(result);
	return 0;
}
