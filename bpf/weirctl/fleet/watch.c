/* SPDX-License-Identifier: BSD-3-Clause */
#include "bpf/weirctl/fleet/watch.h"

#include "cli/clock.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define OPERATION_HEADER "KV-Operation"
#define CLOCK_KEY "clock"
#define STOP_WAIT_MS 250
#define NAME_SIZE (FLEET_JOB_MAX + 40)
#define SUBJECT_SIZE (NAME_SIZE + FLEET_KEY_SIZE)

/* A busy bucket must not keep the caller from its other work. */
#define POLL_SLICE_NS (20 * WEIR_NS_PER_MS)

uint64_t fleet_entry_age_ns(const struct fleet_entry *entry)
{
	return weir_clock_ns() - (uint64_t)entry->born_ns;
}

bool fleet_entry_is_list(const struct fleet_entry *entry)
{
	return !strncmp(entry->key, FLEET_LIST_KEY_START, strlen(FLEET_LIST_KEY_START));
}

int fleet_entry_parse(const struct fleet_watch *watch, const struct fleet_entry *entry,
		      struct fleet_value *value, struct weir_err *err)
{
	const int status = fleet_value_parse(entry->key, entry->text, value, err);

	if (!status && (value->kind == FLEET_METRIC) != (watch->bucket == FLEET_METRICS))
		return weir_fail(err, -EINVAL, "it is in the wrong bucket");
	return status;
}

/* The index of the first entry that does not sort before key. */
static size_t position(const struct fleet_watch *watch, const char *key)
{
	size_t low = 0, high = watch->n_entries;

	while (low < high) {
		const size_t middle = (low + high) / 2;

		if (strcmp(watch->entries[middle].key, key) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

const struct fleet_entry *fleet_watch_find(const struct fleet_watch *watch, const char *key)
{
	const size_t i = position(watch, key);

	return i < watch->n_entries && !strcmp(watch->entries[i].key, key) ? &watch->entries[i]
									   : NULL;
}

static void remove_at(struct fleet_watch *watch, size_t i)
{
	struct fleet_entry *entry = &watch->entries[i];

	free(entry->key);
	free(entry->text);
	memmove(entry, entry + 1, (--watch->n_entries - i) * sizeof(*entry));
}

/* A value with a NUL in it becomes empty, and so malformed, and not shorter. */
static char *copy_text(natsMsg *message)
{
	const size_t length = natsMsg_GetDataLength(message);
	const char *bytes = length ? natsMsg_GetData(message) : "";

	return strndup(bytes, memchr(bytes, '\0', length) ? 0 : length);
}

/* Opens a gap at index i. */
static bool insert_at(struct fleet_watch *watch, size_t i)
{
	if (watch->n_entries == watch->capacity) {
		const size_t capacity = 2 * watch->capacity + 64;
		struct fleet_entry *entries =
			reallocarray(watch->entries, capacity, sizeof(*entries));

		if (!entries)
			return false;
		watch->entries = entries;
		watch->capacity = capacity;
	}
	memmove(&watch->entries[i + 1], &watch->entries[i],
		(watch->n_entries++ - i) * sizeof(*watch->entries));
	return true;
}

/* No write is ever passed over: whoever made it was told that it succeeded. */
static natsStatus take(struct fleet_watch *watch, const char *key, natsMsg *message,
		       uint64_t version, int64_t born_ns)
{
	const struct fleet_entry *old = fleet_watch_find(watch, key);
	const size_t i = position(watch, key);
	struct fleet_entry entry = { .version = version,
				     .revision = watch->seen_revision,
				     .born_ns = born_ns,
				     .current = true };
	const char *operation; /* only a delete or a purge has one */

	if (!strcmp(key, CLOCK_KEY) ||
	    natsMsgHeader_Get(message, OPERATION_HEADER, &operation) == NATS_OK) {
		if (old)
			remove_at(watch, i);
		return NATS_OK;
	}
	entry.key = strdup(key);
	entry.text = copy_text(message);
	if (!entry.key || !entry.text || (!old && !insert_at(watch, i))) {
		free(entry.key);
		free(entry.text);
		return NATS_NO_MEMORY;
	}
	if (old) {
		entry.handled = old->handled && old->version == entry.version;
		free(old->key);
		free(old->text);
	}
	watch->entries[i] = entry;
	return NATS_OK;
}

/* Takes in one write. With stamp_ns, it is born at the server's stamp, which is also returned. */
static natsStatus receive(struct fleet_watch *watch, int wait_ms, int64_t *stamp_ns)
{
	natsMsg *message = NULL;
	jsMsgMetaData *meta = NULL;
	natsStatus status = natsSubscription_NextMsg(&message, watch->feed, wait_ms);

	if (!status)
		status = natsMsg_GetMetaData(&meta, message);
	if (!status && meta->Sequence.Consumer != ++watch->n_delivered)
		status = NATS_MISMATCH;
	if (!status) {
		const char *key = natsMsg_GetSubject(message);
		/* Revisions start again if a bucket is lost, and a clock can stand still. */
		const uint64_t version = (meta->Timestamp + meta->Sequence.Stream) << 1 | 1;

		for (int dots = 0; dots < 2 && *key; key++) /* past "$KV.BUCKET." */
			dots += *key == '.';
		if (stamp_ns)
			*stamp_ns = meta->Timestamp;
		watch->seen_revision = meta->Sequence.Stream;
		status = take(watch, key, message, version,
			      stamp_ns ? *stamp_ns : (int64_t)weir_clock_ns());
	}
	jsMsgMetaData_Destroy(meta);
	natsMsg_Destroy(message);
	return status;
}

static void stream_name(char name[NAME_SIZE], kvStore *bucket)
{
	snprintf(name, NAME_SIZE, "KV_%s", kvStore_Bucket(bucket));
}

static void subject_of(char subject[SUBJECT_SIZE], kvStore *bucket, const char *key)
{
	snprintf(subject, SUBJECT_SIZE, "$KV.%s.%s", kvStore_Bucket(bucket), key);
}

static natsStatus subscribe(struct fleet_watch *watch, struct weir_fleet *fleet)
{
	kvStore *bucket = fleet->buckets[watch->bucket];
	char stream[NAME_SIZE], subject[SUBJECT_SIZE];
	jsSubOptions options;

	stream_name(stream, bucket);
	subject_of(subject, bucket, ">");
	jsSubOptions_Init(&options);
	options.Stream = stream;
	options.Config.DeliverPolicy = js_DeliverLastPerSubject;
	options.Config.AckPolicy = js_AckNone;
	options.Config.MemoryStorage = true;
	watch->n_delivered = 0;
	watch->connection = fleet->connection;

	const natsStatus status =
		js_SubscribeSync(&watch->feed, fleet->jetstream, subject, NULL, &options, NULL);

	/*
	 * The whole bucket comes at once, and the library would drop what is past 65,536 messages.
	 */
	return status ? status : natsSubscription_SetPendingLimits(watch->feed, -1, -1);
}

static natsStatus read_last_revision(const struct fleet_watch *watch, struct weir_fleet *fleet,
				     uint64_t *revision)
{
	char stream[NAME_SIZE];
	jsStreamInfo *info = NULL;

	stream_name(stream, fleet->buckets[watch->bucket]);

	const natsStatus status = js_GetStreamInfo(&info, fleet->jetstream, stream, NULL, NULL);

	*revision = status ? 0 : info->State.LastSeq;
	jsStreamInfo_Destroy(info);
	return status;
}

/*
 * A bucket keeps only the last write to each key, so a key that was written again just after the
 * clock is delivered after it too. Without these writes, it would seem not to exist.
 */
static natsStatus take_rewrites(struct fleet_watch *watch, struct weir_fleet *fleet)
{
	uint64_t last_revision;
	int64_t stamp_ns;
	natsStatus status = read_last_revision(watch, fleet, &last_revision);

	while (!status && watch->seen_revision < last_revision)
		status = receive(watch, FLEET_WAIT_MS, &stamp_ns);
	return status;
}

static natsStatus catch_up(struct fleet_watch *watch, struct weir_fleet *fleet,
			   uint64_t clock_revision)
{
	const int64_t now_ns = (int64_t)weir_clock_ns();
	int64_t server_now_ns = 0;
	natsStatus status = NATS_OK;

	for (size_t i = 0; i < watch->n_entries; i++)
		watch->entries[i].current = false;
	watch->seen_revision = watch->owed_revision = 0;
	while (!status && watch->seen_revision < clock_revision)
		status = receive(watch, FLEET_WAIT_MS, &server_now_ns);
	if (!status)
		status = take_rewrites(watch, fleet);
	/* So far the births are on the server's clock. */
	for (size_t i = watch->n_entries; i--;) {
		struct fleet_entry *entry = &watch->entries[i];

		if (entry->current)
			entry->born_ns = now_ns - WEIR_MAX(server_now_ns - entry->born_ns, 0);
		else if (!status)
			remove_at(watch, i);
	}
	return status;
}

int fleet_watch_open(struct fleet_watch *watch, struct weir_fleet *fleet, struct weir_err *err)
{
	uint64_t clock_revision;

	fleet_watch_stop(watch);

	const int code = fleet_put(fleet, watch->bucket, CLOCK_KEY, "now", &clock_revision, err);

	if (code)
		return code;

	natsStatus status = subscribe(watch, fleet);

	if (!status)
		status = catch_up(watch, fleet, clock_revision);
	return status ? fleet_fail(fleet, status, "read the job", err) : 0;
}

int fleet_watch_poll(struct fleet_watch *watch, struct weir_fleet *fleet, int wait_ms,
		     struct weir_err *err)
{
	uint64_t end_ns = WEIR_NEVER;

	for (; weir_clock_ns() < end_ns; wait_ms = 1) {
		const natsStatus status = receive(watch, wait_ms, NULL);

		if (status == NATS_TIMEOUT)
			break;
		if (status)
			return fleet_fail(fleet, status, "watch the job", err);
		if (end_ns == WEIR_NEVER)
			end_ns = weir_clock_ns() + POLL_SLICE_NS;
	}
	return 0;
}

int fleet_watch_check(struct fleet_watch *watch, struct weir_fleet *fleet, struct weir_err *err)
{
	const uint64_t ttl_ns = fleet_bucket_ttl_ns(watch->bucket);
	uint64_t last_revision;

	for (size_t i = watch->n_entries; ttl_ns && i--;)
		if (fleet_entry_age_ns(&watch->entries[i]) > ttl_ns)
			remove_at(watch, i);

	const int code = fleet_open_bucket(fleet, watch->bucket, err);

	if (code)
		return code;

	const natsStatus status = read_last_revision(watch, fleet, &last_revision);

	if (status)
		return fleet_fail(fleet, status, "check on the job", err);

	/* A bucket that is behind us has been lost and made again. */
	const bool astray =
		watch->seen_revision < watch->owed_revision || watch->seen_revision > last_revision;

	watch->owed_revision = last_revision;
	return astray ? weir_fail(err, -EAGAIN, "%s has stopped sending changes", fleet->url) : 0;
}

/* kvStore_Delete() takes no revision. */
bool fleet_watch_delete(const struct fleet_watch *watch, struct weir_fleet *fleet,
			const struct fleet_entry *entry)
{
	char subject[SUBJECT_SIZE];
	jsPubOptions options = { .ExpectLastSubjectSeq = entry->revision };
	natsMsg *message = NULL;

	subject_of(subject, fleet->buckets[watch->bucket], entry->key);

	const natsStatus status =
		natsMsg_Create(&message, subject, NULL, NULL, 0)
			?: natsMsgHeader_Set(message, OPERATION_HEADER, "DEL")
			?: js_PublishMsg(NULL, fleet->jetstream, message, &options, NULL);

	natsMsg_Destroy(message);
	return status == NATS_OK;
}

/*
 * libnats 3.4 crashes if a subscription is freed while its reader has a message for it. So the
 * server first ends the feed, and a round trip shows that the reader has seen the last of it. A
 * plain unsubscribe would wait for JetStream, which may be what has failed.
 */
void fleet_watch_stop(struct fleet_watch *watch)
{
	if (watch->feed && natsConnection_Status(watch->connection) == NATS_CONN_STATUS_CONNECTED &&
	    !natsSubscription_AutoUnsubscribe(watch->feed, 1))
		natsConnection_FlushTimeout(watch->connection, STOP_WAIT_MS);
	natsSubscription_Destroy(watch->feed); /* the server then drops the idle consumer */
	watch->feed = NULL;
}

void fleet_watch_free(struct fleet_watch *watch)
{
	fleet_watch_stop(watch);
	while (watch->n_entries)
		remove_at(watch, watch->n_entries - 1);
	free(watch->entries);
	watch->entries = NULL;
	watch->capacity = 0;
}
