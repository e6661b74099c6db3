/* SPDX-License-Identifier: BSD-3-Clause */
/* The client's side of the control protocol. */
#include "cli/list_file.h"
#include "cli/protocol.h"
#include "cli/render.h"
#include "cli/save.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define INSTANCE_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-."

/* Tab, and the commands that work on the maps, must not hang on a weir that does not answer. */
#define QUICK_TIMEOUT_S 1

#define ERRNO_MAX 4095

int weir_socket_path(const char *instance, char path[WEIR_SOCKET_PATH_SIZE], struct weir_err *err)
{
	const char *directory = getenv("WEIR_RUN_DIR");
	const size_t length = strlen(instance);

	if (!length || length >= WEIR_NAME_SIZE || *instance == '.' ||
	    strspn(instance, INSTANCE_CHARACTERS) != length)
		return weir_fail(err, -EINVAL,
				 "'%.80s' cannot name an instance: use up to %d letters, digits, "
				 "'_', '-' and '.', but no '.' at the start",
				 instance, WEIR_NAME_SIZE - 1);
	if (!directory || !*directory)
		directory = WEIR_SOCKET_DIR;
	if (snprintf(path, WEIR_SOCKET_PATH_SIZE, "%s/%s.sock", directory, instance) >=
	    WEIR_SOCKET_PATH_SIZE)
		return weir_fail(err, -EINVAL, "%s/%s.sock is too long for the path of a socket",
				 directory, instance);
	return 0;
}

/* Returns the socket, or a negative errno. */
static int connect_to(const char *instance, int timeout_s, struct weir_err *err)
{
	const struct timeval timeout = { .tv_sec = timeout_s };
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	int fd, error;

	if (weir_socket_path(instance, address.sun_path, err))
		return -EINVAL;
	fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	if (fd < 0)
		return weir_fail(err, -EIO, "cannot make a socket: %s", strerror(errno));
	setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof(timeout));
	setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout));
	if (connect(fd, (struct sockaddr *)&address, sizeof(address)) == 0)
		return fd;
	error = errno;
	close(fd);
	if (error == ENOENT || error == ECONNREFUSED)
		return weir_fail(err, -ECONNREFUSED,
				 "weir '%s' is not running: nothing listens on %s", instance,
				 address.sun_path);
	if (error == EACCES)
		return weir_fail(
			err, -EACCES,
			"cannot open %s: permission denied; it is for root and weir's group",
			address.sun_path);
	return weir_fail(err, -EIO, "cannot connect to %s: %s", address.sun_path, strerror(error));
}

static bool send_all(int fd, const char *text)
{
	for (size_t left = strlen(text); left;) {
		const ssize_t sent = send(fd, text, left, MSG_NOSIGNAL);

		if (sent < 0 && errno != EINTR)
			return false;
		text += WEIR_MAX(sent, 0);
		left -= WEIR_MAX(sent, 0);
	}
	return true;
}

struct reception {
	int fd;
	size_t bytes;
	bool timed_out;
};

static size_t receive(void *buffer, size_t size, void *ctx)
{
	struct reception *reception = ctx;
	const ssize_t got = TEMP_FAILURE_RETRY(recv(reception->fd, buffer, size, 0));

	reception->timed_out = got < 0 && errno == EAGAIN;
	reception->bytes += WEIR_MAX(got, 0);
	return got < 0 || reception->bytes > WEIR_REPLY_MAX ? 0 : got;
}

static int unpack_reply(json_t *reply, const struct weir_notes *notes, json_t **result,
			struct weir_err *err)
{
	const char *error = json_string_value(json_object_get(reply, "error"));
	const json_int_t code = json_integer_value(json_object_get(reply, "errno"));
	json_t *note;
	size_t i;

	json_array_foreach(json_object_get(reply, "notes"), i, note)
		if (json_is_string(note))
			weir_note(notes, "%s", json_string_value(note));
	if (!json_is_true(json_object_get(reply, "ok")))
		return weir_fail(err, code > 0 && code <= ERRNO_MAX ? -(int)code : -EIO, "%s",
				 error ? error : "the reply makes no sense");
	if (result)
		*result = json_incref(json_object_get(reply, "result"));
	return 0;
}

static int exchange(const char *instance, const char *request, int timeout_s, json_t **reply,
		    struct weir_err *err)
{
	struct reception reception = { .fd = connect_to(instance, timeout_s, err) };

	if (reception.fd < 0)
		return reception.fd;
	/* A server that turns us away says why before it closes, so read even if this fails. */
	if (send_all(reception.fd, request))
		send_all(reception.fd, "\n");
	*reply = json_load_callback(receive, &reception, JSON_DISABLE_EOF_CHECK, NULL);
	close(reception.fd);
	if (*reply)
		return 0;
	if (reception.timed_out)
		return weir_fail(err, -ETIMEDOUT, "weir '%s' did not answer within %d s", instance,
				 timeout_s);
	return weir_fail(err, -EIO, "weir '%s' closed the connection without a whole reply",
			 instance);
}

/* Takes over request. */
static int call(const char *instance, json_t *request, int timeout_s,
		const struct weir_notes *notes, json_t **result, struct weir_err *err)
{
	char *line = json_dumps(request, WEIR_JSON_FLAGS);
	json_t *reply = NULL;
	int status;

	if (result)
		*result = NULL;
	if (!line)
		status = weir_fail(err, -ENOMEM, "out of memory");
	else if (strlen(line) > WEIR_REQUEST_MAX)
		status = weir_fail(err, -EINVAL, "the request is too large: the limit is %u MiB",
				   WEIR_REQUEST_MAX >> 20);
	else
		status = exchange(instance, line, timeout_s, &reply, err);
	if (!status)
		status = unpack_reply(reply, notes, result, err);
	json_decref(reply);
	json_decref(request);
	free(line);
	return status;
}

int weir_client_command(const char *instance, const char *line, const struct weir_notes *notes,
			json_t **result, struct weir_err *err)
{
	return call(instance, json_pack("{s:o}", "command", weir_json_text(line)),
		    WEIR_CLIENT_TIMEOUT_S, notes, result, err);
}

int weir_client_quick_command(const char *instance, const char *line, struct weir_err *err)
{
	return call(instance, json_pack("{s:o}", "command", weir_json_text(line)), QUICK_TIMEOUT_S,
		    NULL, NULL, err);
}

int weir_client_load_list(const char *instance, const char *line, const char *path,
			  const struct weir_notes *notes, struct weir_err *err)
{
	char *prefixes;
	int status = weir_list_file_read(strcmp(path, "-") ? path : NULL, &(size_t){ 0 }, &prefixes,
					 err);

	if (!status)
		status = call(instance,
			      json_pack("{s:o, s:s}", "command", weir_json_text(line), "prefixes",
					prefixes),
			      WEIR_CLIENT_TIMEOUT_S, notes, NULL, err);
	free(prefixes);
	return status;
}

int weir_client_load(const char *instance, const char *path, const struct weir_notes *notes,
		     struct weir_err *err)
{
	struct weir_script script = { 0 };
	int status = weir_script_read(&script, path, err);

	if (!status) {
		json_t *lines = json_array();

		for (unsigned i = 0; i < script.n_lines; i++)
			json_array_append_new(lines,
					      json_pack("{s:o, s:i, s:o, s:s*}", "file",
							weir_json_text(script.lines[i].file),
							"line", script.lines[i].number, "text",
							weir_json_text(script.lines[i].text),
							"prefixes", script.lines[i].prefixes));
		status = call(instance, json_pack("{s:o}", "load", lines), WEIR_CLIENT_TIMEOUT_S,
			      notes, NULL, err);
	}
	weir_script_free(&script);
	return status;
}

int weir_client_save(const char *instance, const char *path, const struct weir_notes *notes,
		     struct weir_err *err)
{
	json_t *result;
	int status = weir_client_command(instance, "show config", notes, &result, err);
	const char *text = json_string_value(json_object_get(result, "config"));

	if (!status)
		status = text ? weir_config_save(path, text, err)
			      : weir_fail(err, -EIO, "the reply holds no configuration");
	json_decref(result);
	return status;
}

json_t *weir_client_read_line(FILE *stream)
{
	json_t *value = json_loadf(stream, JSON_DISABLE_EOF_CHECK, NULL);

	fgetc(stream); /* the newline */
	return value;
}

int weir_client_capture(const char *instance, const struct weir_command *command, FILE **stream,
			struct weir_err *err)
{
	const int fd = connect_to(instance, WEIR_CLIENT_TIMEOUT_S, err);
	char *text = weir_command_join((int)command->n_words, (char *const *)command->words);
	json_t *request = text ? json_pack("{s:o}", "capture", weir_json_text(text)) : NULL, *reply;
	char *line = json_dumps(request, WEIR_JSON_FLAGS);
	int status = fd;

	if (fd >= 0 && line && (*stream = fdopen(fd, "r"))) {
		if (send_all(fd, line))
			send_all(fd, "\n");
		reply = weir_client_read_line(*stream);
		status = reply ? unpack_reply(reply, NULL, NULL, err)
			       : weir_fail(err, -EIO, "weir '%s' did not answer", instance);
		json_decref(reply);
		/* Packets may be long in coming. */
		setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){ 0 },
			   sizeof(struct timeval));
		if (status)
			fclose(*stream);
	} else if (fd >= 0) {
		close(fd);
		status = weir_fail(err, -ENOMEM, "out of memory");
	}
	free(line);
	json_decref(request);
	free(text);
	return status;
}

json_t *weir_client_names(const char *instance)
{
	struct weir_err ignored;
	json_t *names;

	call(instance, json_pack("{s:b}", "names", true), QUICK_TIMEOUT_S, NULL, &names, &ignored);
	return names;
}
