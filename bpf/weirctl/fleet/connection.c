/* SPDX-License-Identifier: BSD-3-Clause */
#include "bpf/weirctl/fleet/connection.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#define CLUSTER_REPLICAS 3

static const struct {
	const char *name;
	int64_t ttl_ns;
} buckets[FLEET_BUCKETS] = {
	[FLEET_SETTINGS] = { "settings", 0 },
	[FLEET_METRICS] = { "metrics", 60 * WEIR_NS_PER_S },
	[FLEET_MEMBERS] = { "members", 600 * WEIR_NS_PER_S },
};

int64_t fleet_bucket_ttl_ns(enum fleet_bucket bucket)
{
	return buckets[bucket].ttl_ns;
}

const char *fleet_cause(natsStatus status)
{
	natsStatus last;
	const char *text = nats_GetLastError(&last);

	if (status == NATS_NO_RESPONDERS)
		return "JetStream does not answer; nats-server needs --jetstream";
	if (last != status || !text || !text[0])
		return natsStatus_GetText(status);
	/* The library starts with "(FILE:LINE): ". */
	return text[0] == '(' && strstr(text, "): ") ? strstr(text, "): ") + 3 : text;
}

int fleet_fail(const struct weir_fleet *fleet, natsStatus status, const char *action,
	       struct weir_err *err)
{
	const char *said = NULL;

	/* A request that is not permitted merely times out; the server says why on the side. */
	if (status == NATS_TIMEOUT &&
	    natsConnection_GetLastError(fleet->connection, &said) == NATS_NOT_PERMITTED)
		return weir_fail(err, -EACCES, "%s: cannot %s: %s", fleet->url, action, said);
	return weir_fail(err, -EAGAIN, "%s: cannot %s: %s", fleet->url, action,
			 fleet_cause(status));
}

void fleet_close_buckets(struct weir_fleet *fleet)
{
	for (int i = 0; i < FLEET_BUCKETS; i++) {
		kvStore_Destroy(fleet->buckets[i]);
		fleet->buckets[i] = NULL;
	}
}

void fleet_disconnect(struct weir_fleet *fleet)
{
	fleet_close_buckets(fleet);
	jsCtx_Destroy(fleet->jetstream);
	natsConnection_Destroy(fleet->connection);
	fleet->jetstream = NULL;
	fleet->connection = NULL;
}

static int fail_connect(const struct weir_fleet *fleet, natsStatus status, struct weir_err *err)
{
	const char *cause = fleet_cause(status);

	switch (status) {
	case NATS_CONNECTION_AUTH_FAILED:
		return weir_fail(err, -EACCES,
				 "%s refused the credentials (%s); --fleet-creds FILE gives them",
				 fleet->url, cause);
	case NATS_SECURE_CONNECTION_WANTED:
		return weir_fail(err, -EACCES, "%s does not offer TLS", fleet->url);
	case NATS_SSL_ERROR:
		return weir_fail(err, -EACCES,
				 "TLS with %s failed (%s); check --fleet-ca and --fleet-cert",
				 fleet->url, cause);
	case NATS_PROTOCOL_ERROR:
	case NATS_CONNECTION_CLOSED:
		/* TLS 1.3 judges a client's certificate after the handshake, and then hangs up. */
		return weir_fail(
			err, -ECONNREFUSED,
			"%s broke off the greeting (%s); over TLS, it may want a --fleet-cert that it trusts",
			fleet->url, cause);
	default:
		return weir_fail(err, -ECONNREFUSED, "cannot connect to %s: %s", fleet->url, cause);
	}
}

static int ensure_connected(struct weir_fleet *fleet, struct weir_err *err)
{
	const natsConnStatus state = natsConnection_Status(fleet->connection);
	jsOptions options;

	if (state == NATS_CONN_STATUS_CONNECTED)
		return 0;
	if (state != NATS_CONN_STATUS_CLOSED)
		return weir_fail(err, -ECONNREFUSED, "lost the connection to %s", fleet->url);

	fleet_disconnect(fleet);
	jsOptions_Init(&options);
	options.Wait = FLEET_WAIT_MS;

	natsStatus status = natsConnection_Connect(&fleet->connection, fleet->options);

	if (!status)
		status = natsConnection_JetStream(&fleet->jetstream, fleet->connection, &options);
	if (!status)
		return 0;

	const int code = fail_connect(fleet, status, err);

	fleet_disconnect(fleet);
	return code;
}

/* Only the server knows whether it is in a cluster, and it says so by refusing replicas. */
static natsStatus create_bucket(struct weir_fleet *fleet, enum fleet_bucket bucket,
				const char *name)
{
	kvConfig config;

	kvConfig_Init(&config);
	config.Bucket = name;
	config.TTL = buckets[bucket].ttl_ns;
	config.Replicas = CLUSTER_REPLICAS;

	const natsStatus status =
		js_CreateKeyValue(&fleet->buckets[bucket], fleet->jetstream, &config);

	if (!status || !strstr(fleet_cause(status), "non-clustered"))
		return status;
	config.Replicas = 1;
	return js_CreateKeyValue(&fleet->buckets[bucket], fleet->jetstream, &config);
}

int fleet_open_bucket(struct weir_fleet *fleet, enum fleet_bucket bucket, struct weir_err *err)
{
	char name[FLEET_JOB_MAX + 32];
	const int code = ensure_connected(fleet, err);

	if (code || fleet->buckets[bucket])
		return code;
	snprintf(name, sizeof(name), "weir_%s_%s", buckets[bucket].name, fleet->job);

	natsStatus status = js_KeyValue(&fleet->buckets[bucket], fleet->jetstream, name);

	if (status == NATS_NOT_FOUND)
		status = create_bucket(fleet, bucket, name);
	return status ? fleet_fail(fleet, status, "open the job's buckets", err) : 0;
}

int fleet_put(struct weir_fleet *fleet, enum fleet_bucket bucket, const char *key, const char *text,
	      uint64_t *revision, struct weir_err *err)
{
	const int code = fleet_open_bucket(fleet, bucket, err);

	if (code)
		return code;

	const natsStatus status = kvStore_PutString(revision, fleet->buckets[bucket], key, text);

	return status ? fleet_fail(fleet, status, "write to the job", err) : 0;
}

uint64_t fleet_reconnects(const struct weir_fleet *fleet)
{
	natsStatistics *statistics = NULL;
	uint64_t reconnects = 0;

	if (!natsStatistics_Create(&statistics) &&
	    !natsConnection_GetStats(fleet->connection, statistics))
		natsStatistics_GetCounts(statistics, NULL, NULL, NULL, NULL, &reconnects);
	natsStatistics_Destroy(statistics);
	return reconnects;
}

int weir_fleet_new(struct weir_fleet **result, const struct weir_fleet_options *options,
		   struct weir_err *err)
{
	struct weir_fleet *fleet = calloc(1, sizeof(*fleet));
	sigset_t all, before;

	if (!fleet)
		return weir_fail(err, -ENOMEM, "out of memory");

	/* The library starts its threads here, and they must leave every signal to ours. */
	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, &before);

	const int status = fleet_configure(fleet, options, err);

	sigprocmask(SIG_SETMASK, &before, NULL);
	if (status)
		weir_fleet_free(fleet);
	*result = status ? NULL : fleet;
	return status;
}

void weir_fleet_free(struct weir_fleet *fleet)
{
	if (!fleet)
		return;
	fleet_disconnect(fleet);
	natsOptions_Destroy(fleet->options);
	free(fleet);
	nats_CloseAndWait(FLEET_WAIT_MS);
}
