/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The control socket's protocol. A request is one line of JSON, and so is its
 * reply. A connection may carry any number of them, one after the other.
 *
 *   {"command": "show stats"}
 *   {"load": [{"file": "a.conf", "line": 1, "text": "stage add ..."}, ...]}
 *   {"command": "list load bad bad.txt", "prefixes": "192.0.2.0/24 2001:db8::1"}
 *   {"names": true}
 *   {"capture": "capture dropped count 10"}
 *
 *   {"ok": true, "notes": ["..."], "result": {...}}
 *   {"ok": false, "notes": [], "error": "...", "errno": 22}
 *
 * weir never opens a file for a client: `load` carries the lines, a `list load`
 * (also as one of those) carries its prefixes, and `save` is
 * `show config`, whose result is {"config": TEXT}, written out by the client.
 *
 * A capture that is accepted takes over its connection. weir then sends a pcapng file in pieces,
 * each after a line that gives its size and the counts so far. The client may shut down its side
 * to ask for the last one.
 *
 *   {"bytes": 1628, "packets": 10, "skipped": 0, "last": true}
 */
#pragma once

#include "cli/script.h"

#include <jansson.h>

#define WEIR_SOCKET_DIR "/run/weir"   /* unless the environment variable WEIR_RUN_DIR moves it */
#define WEIR_REQUEST_MAX (256U << 20) /* bytes in a line */
#define WEIR_REPLY_MAX (256U << 20)
#define WEIR_CLIENT_TIMEOUT_S 30

/* The size of sockaddr_un's path. */
#define WEIR_SOCKET_PATH_SIZE 108

/* WEIR_SOCKET_DIR/INSTANCE.sock. Fails unless the name is letters, digits, '_', '-' and '.'. */
int weir_socket_path(const char *instance, char path[WEIR_SOCKET_PATH_SIZE], struct weir_err *err);

/* The server's side. */

enum weir_request_kind {
	WEIR_REQUEST_COMMAND, /* of any class but _LOCAL and _TOOL */
	WEIR_REQUEST_LOAD,    /* a script of the same classes, with no `load` left in it */
	WEIR_REQUEST_NAMES,   /* answer as a weir_names_fn (complete.h) */
	WEIR_REQUEST_CAPTURE, /* a command with WEIR_CAPTURES */
};

struct weir_request {
	enum weir_request_kind kind;
	struct weir_command command;
	struct weir_script script;
	char *prefixes; /* the command's */
};

/* Decodes a line without its newline. On success, release the request afterwards. */
int weir_request_decode(const char *line, size_t length, struct weir_request *request,
			struct weir_err *err);

void weir_request_release(struct weir_request *request);

/* Notes that collect in a JSON array, for a reply. */
struct weir_notes weir_notes_to_array(json_t *array);

/*
 * The reply to a request that ended with status, without a newline, for the caller to free. err is
 * read if status is negative. Takes over notes and result; either may be NULL.
 */
char *weir_reply_encode(int status, const struct weir_err *err, json_t *notes, json_t *result);

/*
 * The client's side. Each call makes its own connection, and returns weir's status: -EINVAL for a
 * refused command, and -ECONNREFUSED if the instance is not running. *result is a new reference,
 * or NULL if the command has none.
 */
int weir_client_command(const char *instance, const char *line, const struct weir_notes *notes,
			json_t **result, struct weir_err *err);
/* The same with less patience, for callers that have other work. */
int weir_client_quick_command(const char *instance, const char *line, struct weir_err *err);
/* The same for a command that has WEIR_READS_LIST, and names this file. */
int weir_client_load_list(const char *instance, const char *line, const char *path,
			  const struct weir_notes *notes, struct weir_err *err);
int weir_client_load(const char *instance, const char *path, const struct weir_notes *notes,
		     struct weir_err *err);
int weir_client_save(const char *instance, const char *path, const struct weir_notes *notes,
		     struct weir_err *err);

/* On success the caller reads the pieces from *stream, and closes it. */
int weir_client_capture(const char *instance, const struct weir_command *command, FILE **stream,
			struct weir_err *err);

/* The next line of such a stream, or NULL if there is none, or it is not JSON. */
json_t *weir_client_read_line(FILE *stream);

/* The live names (complete.h), or NULL. */
json_t *weir_client_names(const char *instance);
