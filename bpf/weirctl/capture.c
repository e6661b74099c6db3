/* SPDX-License-Identifier: BSD-3-Clause */
/* `capture`: writes out the pcapng file that weir sends. */
#include "bpf/weirctl/weirctl.h"

#include "cli/figures.h"
#include "cli/handlers.h"
#include "cli/log.h"
#include "cli/protocol.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

static const int ending_signals[] = { SIGINT, SIGTERM, SIGHUP };

static volatile sig_atomic_t stream_fd;

/* weir then sends the rest, so the file is whole. A second signal is not caught. */
static void ask_for_end(int number)
{
	shutdown(stream_fd, SHUT_WR);
}

/* Copies one piece, and replaces *heading with that piece's. */
static int copy_piece(FILE *stream, FILE *file, json_t **heading, struct weir_err *err)
{
	json_t *next = weir_client_read_line(stream);
	const size_t size = WEIR_MIN((size_t)weir_member_count(next, "bytes"), WEIR_REPLY_MAX);
	void *bytes = malloc(size + 1);
	int status = 0;

	if (!next || !bytes || fread(bytes, 1, size, stream) != size)
		status = weir_fail(err, -EIO, "weir ended the capture");
	else if (fwrite(bytes, 1, size, file) != size || fflush(file))
		status = weir_fail(err, -EIO, "cannot write the capture: %m");
	json_decref(status ? next : *heading);
	if (!status)
		*heading = next;
	free(bytes);
	return status;
}

static int copy(const struct weirctl *ctl, FILE *stream, FILE *file, struct weir_err *err)
{
	const struct sigaction action = { .sa_handler = ask_for_end,
					  .sa_flags = SA_RESTART | SA_RESETHAND };
	struct sigaction before[WEIR_LENGTH(ending_signals)];
	json_t *heading = NULL;
	int status = 0;

	stream_fd = fileno(stream);
	for (size_t i = 0; i < WEIR_LENGTH(before); i++)
		sigaction(ending_signals[i], &action, &before[i]);
	weir_log("capturing on weir '%s'", ctl->instance);
	while (!status && !json_is_true(json_object_get(heading, "last")))
		status = copy_piece(stream, file, &heading, err);
	for (size_t i = 0; i < WEIR_LENGTH(before); i++)
		sigaction(ending_signals[i], &before[i], NULL);
	weir_log("%lld packets captured, %lld skipped", weir_member_count(heading, "packets"),
		 weir_member_count(heading, "skipped"));
	json_decref(heading);
	return status;
}

int weirctl_capture(struct weirctl *ctl, const struct weir_command *command, struct weir_err *err)
{
	const bool to_stdout = command->file && !strcmp(command->file, "-");
	FILE *stream, *file;
	int status;

	if (!command->file)
		return weir_fail(err, -EINVAL,
				 "capture needs --write FILE, or --write - for a pipe");
	if (to_stdout && isatty(STDOUT_FILENO))
		return weir_fail(err, -EINVAL, "--write - would write a capture to the terminal");
	/* First, so that a command that weir refuses leaves an old file alone. */
	status = weir_client_capture(ctl->instance, command, &stream, err);
	if (status)
		return status;
	file = to_stdout ? stdout : fopen(command->file, "we");
	status = file ? copy(ctl, stream, file, err)
		      : weir_fail(err, -EIO, "cannot write %s: %m", command->file);
	if (file && !to_stdout && fclose(file) && !status)
		status = weir_fail(err, -EIO, "cannot write %s: %m", command->file);
	fclose(stream);
	return status;
}
