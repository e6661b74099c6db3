/* SPDX-License-Identifier: BSD-3-Clause */
/* The fleet's URL, credentials and certificates. No message repeats what might be a secret. */
#include "bpf/weirctl/fleet/connection.h"

#include "core/base/units.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define URL_FORM "nats://HOST:PORT/JOB"
#define WORD_CHARS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"
#define SERVER_SIZE 280
#define SECRET_SIZE 4096

/* A silent server is given up after about three seconds. */
#define PING_INTERVAL_MS 1000
#define RECONNECT_WAIT_MS 250

static bool is_server(const char *text)
{
	const char *port = text[0] == '[' ? strchr(text, ']') : text + strspn(text, WORD_CHARS ".");
	struct weir_err ignored;
	uint64_t number;

	if (!port || port == text || text[strspn(text, WORD_CHARS ".:[]")])
		return false;
	port += text[0] == '[';
	return !port[0] ||
	       (port[0] == ':' && !weir_number_parse(port + 1, 1, UINT16_MAX, &number, &ignored));
}

static int set_servers(struct weir_fleet *fleet, const char *list, struct weir_err *err)
{
	char texts[FLEET_SERVERS_MAX][SERVER_SIZE];
	const char *servers[FLEET_SERVERS_MAX];
	int n = 0;

	do {
		const int length = (int)strcspn(list, ",/");

		if (n == FLEET_SERVERS_MAX)
			return weir_fail(err, -EINVAL, "--fleet takes at most %d servers",
					 FLEET_SERVERS_MAX);
		if (snprintf(texts[n], SERVER_SIZE, "nats://%.*s", length, list) >= SERVER_SIZE ||
		    !is_server(texts[n] + strlen("nats://")))
			return weir_fail(err, -EINVAL,
					 "--fleet has a bad host or port; the form is " URL_FORM);
		servers[n] = texts[n];
		n++;
		list += length;
	} while (*list++ == ',');
	if (natsOptions_SetServers(fleet->options, servers, n))
		return weir_fail(err, -ENOMEM, "out of memory");
	return 0;
}

static int set_url(struct weir_fleet *fleet, const char *url, struct weir_err *err)
{
	if (strchr(url, '@'))
		return weir_fail(
			err, -EINVAL,
			"--fleet takes no user or password, since anyone can read a command line; put them in a file, and give --fleet-creds FILE");
	if (strncmp(url, "nats://", 7) != 0 && strncmp(url, "tls://", 6) != 0)
		return weir_fail(err, -EINVAL,
				 "--fleet needs " URL_FORM ", or the same with tls://");

	const char *servers = strchr(url, '/') + 2, *slash = strchr(servers, '/');
	const char *job = slash ? slash + 1 : "";

	if (!job[0] || job[strspn(job, WORD_CHARS)] || strlen(job) > FLEET_JOB_MAX)
		return weir_fail(err, -EINVAL,
				 "--fleet needs " URL_FORM
				 ", where JOB is up to %d letters, digits, '_' and '-'",
				 FLEET_JOB_MAX);
	snprintf(fleet->job, sizeof(fleet->job), "%s", job);
	fleet->url = url;
	return set_servers(fleet, servers, err);
}

/* The first line tells a NATS .creds file from USER:PASSWORD and from a token. */
static int set_credentials(natsOptions *options, const char *path, struct weir_err *err)
{
	char line[SECRET_SIZE] = "";
	FILE *file = fopen(path, "re");
	natsStatus status;

	if (!file) /* without its name, in case the secret itself was given */
		return weir_fail(err, -EINVAL, "cannot read the file given to --fleet-creds: %s",
				 strerror(errno));
	if (!fgets(line, sizeof(line), file))
		line[0] = '\0';
	fclose(file);

	const size_t length = strcspn(line, "\r\n");
	char *colon = memchr(line, ':', length);

	line[length] = '\0';
	if (!length || length == sizeof(line) - 1) {
		status = NATS_INVALID_ARG;
	} else if (strstr(line, "BEGIN NATS USER JWT")) {
		status = natsOptions_SetUserCredentialsFromFiles(options, path, NULL);
	} else if (colon) {
		*colon = '\0';
		status = natsOptions_SetUserInfo(options, line, colon + 1);
	} else {
		status = natsOptions_SetToken(options, line);
	}
	explicit_bzero(line, sizeof(line));
	if (status)
		return weir_fail(
			err, -EINVAL,
			"%s must be a NATS .creds file, or start with a line USER:PASSWORD or TOKEN",
			path);
	return 0;
}

static int set_tls(natsOptions *options, const struct weir_fleet_options *given,
		   struct weir_err *err)
{
	const char *const files[] = { given->ca, given->cert, given->key };
	natsStatus status = NATS_OK;

	if (!given->cert != !given->key)
		return weir_fail(err, -EINVAL, "--fleet-cert and --fleet-key go together");
	for (size_t i = 0; i < WEIR_LENGTH(files); i++)
		if (files[i] && access(files[i], R_OK))
			return weir_fail(err, -EINVAL, "cannot read %s: %s", files[i],
					 strerror(errno));
	/* Whoever names a certificate does not mean to fall back on plain text. */
	if (given->ca || given->cert || !strncmp(given->url, "tls:", 4))
		status = natsOptions_SetSecure(options, true);
	if (!status && given->ca)
		status = natsOptions_LoadCATrustedCertificates(options, given->ca);
	if (!status && given->cert)
		status = natsOptions_LoadCertificatesChain(options, given->cert, given->key);
	return status ? weir_fail(err, -EINVAL, "cannot set up TLS: %s", fleet_cause(status)) : 0;
}

/* Each of these ends in a failed call, which is reported. The library's own handler prints. */
static void ignore_error(natsConnection *connection, natsSubscription *subscription,
			 natsStatus status, void *ctx)
{
}

int fleet_configure(struct weir_fleet *fleet, const struct weir_fleet_options *given,
		    struct weir_err *err)
{
	if (natsOptions_Create(&fleet->options) || natsOptions_SetName(fleet->options, "weirctl"))
		return weir_fail(err, -ENOMEM, "out of memory");

	natsOptions *options = fleet->options;
	int status = set_url(fleet, given->url, err);

	natsOptions_SetTimeout(options, FLEET_WAIT_MS);
	natsOptions_SetPingInterval(options, PING_INTERVAL_MS);
	natsOptions_SetReconnectWait(options, RECONNECT_WAIT_MS);
	natsOptions_SetMaxReconnect(options, -1);
	natsOptions_SetFailRequestsOnDisconnect(options, true);
	natsOptions_SetSendAsap(options, true);
	natsOptions_SetErrorHandler(options, ignore_error, NULL);
	/* A reconnecting client would send a write long after reporting that it failed. */
	natsOptions_SetAllowReconnect(options, false);
	if (!status && given->creds)
		status = set_credentials(options, given->creds, err);
	return status ? status : set_tls(options, given, err);
}
