/* SPDX-License-Identifier: BSD-3-Clause */
#include "cli/output.h"

#include "cli/clock.h"
#include "cli/thread.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/queue.h>
#include <sys/stat.h>
#include <unistd.h>

#define QUEUE_BYTES_MAX (256U << 10)
#define STDIO_BUFFER_BYTES (64U << 10)

/*
 * While nothing else is queued, the caller waits this long for its record to be written. So with
 * a reader that keeps up, a message is out before a command's reply, and before an abort().
 */
#define WRITE_WAIT_NS (10 * WEIR_NS_PER_MS)

#define DRAIN_WAIT_NS WEIR_NS_PER_S
#define PIPE_POLL_MAX_MS 16

/* A reader that never catches up is reported this often. */
#define REPORT_PERIOD_NS (10 * WEIR_NS_PER_S)

struct record {
	STAILQ_ENTRY(record) next;
	struct stream *stream;
	size_t size;
	char text[];
};

struct queue {
	STAILQ_HEAD(, record) records;
	size_t bytes;
	struct record *writing; /* taken off the list by the thread */
	bool abandoned;         /* a drain has timed out, so that no other waits again */
	pthread_t thread;
};

struct stream {
	const char *name;
	int fd;
	struct queue *queue;    /* NULL before the start */
	struct record *partial; /* the record so far */
	int error;              /* of the first write that failed */
	bool failing;           /* the last write did */
	uint64_t skipped, reported, reported_ns;
	char buffer[STDIO_BUFFER_BYTES];
};

/* The lock guards everything here. It is never held during a write. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static struct queue queues[2];
static struct stream out, messages;

static bool is_idle(const struct queue *queue)
{
	return !queue->writing && STAILQ_EMPTY(&queue->records);
}

static bool wait_until_idle(const struct queue *queue, uint64_t timeout_ns)
{
	const uint64_t end_ns = weir_clock_ns() + timeout_ns;
	const struct timespec end = { end_ns / WEIR_NS_PER_S, end_ns % WEIR_NS_PER_S };

	while (!is_idle(queue) && !pthread_cond_clockwait(&changed, &lock, CLOCK_MONOTONIC, &end))
		;
	return is_idle(queue);
}

static struct record *dequeue(struct queue *queue)
{
	struct record *record = STAILQ_FIRST(&queue->records);

	STAILQ_REMOVE_HEAD(&queue->records, next);
	queue->bytes -= sizeof(*record) + record->size;
	return record;
}

static void skip_oldest(struct queue *queue)
{
	struct record *record = dequeue(queue);

	record->stream->skipped++;
	free(record);
}

static void enqueue(struct record *record)
{
	struct queue *queue = record->stream->queue;

	while (queue->bytes > QUEUE_BYTES_MAX)
		skip_oldest(queue);
	STAILQ_INSERT_TAIL(&queue->records, record, next);
	queue->bytes += sizeof(*record) + record->size;
	pthread_cond_broadcast(&changed);
}

/* Adds text to a record, or to a new one if that is NULL. Without memory, skips the record. */
static struct record *extend(struct stream *stream, struct record *record, const char *text,
			     size_t size)
{
	const size_t used = record ? record->size : 0;
	struct record *longer = realloc(record, sizeof(*record) + used + size);

	if (!longer) {
		free(record);
		stream->skipped++;
		return NULL;
	}
	longer->stream = stream;
	longer->size = used + size;
	memcpy(longer->text + used, text, size);
	return longer;
}

static void report_skipped(struct stream *stream)
{
	const uint64_t count = stream->skipped - stream->reported;
	struct record *record;
	char line[256];

	if (!count)
		return;
	stream->reported = stream->skipped;
	stream->reported_ns = weir_clock_ns();
	snprintf(line, sizeof(line), "%.64s: skipped %" PRIu64 " record%s that %s did not take\n",
		 program_invocation_short_name, count, count == 1 ? "" : "s", stream->name);
	record = extend(&messages, NULL, line, strlen(line));
	if (record)
		enqueue(record);
}

/* Called when a record of this queue has been written. */
static void report_if_due(struct stream *stream, const struct queue *queue)
{
	if (stream->queue == queue && !stream->failing &&
	    (is_idle(queue) || weir_clock_ns() - stream->reported_ns >= REPORT_PERIOD_NS))
		report_skipped(stream);
}

/*
 * A pipe takes a write of more than PIPE_BUF bytes in pieces, so an exit in between would leave
 * half a record in it. This waits until the whole will fit. The kernel counts a pipe's room in
 * pages; those in use are at least half full on average, apart from the first and the last.
 */
static void wait_for_room_in_pipe(int fd, size_t size)
{
	const size_t page = sysconf(_SC_PAGESIZE);
	const int capacity = fcntl(fd, F_GETPIPE_SZ);
	struct pollfd reader_gone = { .fd = fd };
	int unread;

	if (capacity < 0 || size <= PIPE_BUF)
		return;
	if (size > (size_t)capacity)
		fcntl(fd, F_SETPIPE_SZ, (int)size);
	for (int delay_ms = 1;; delay_ms = WEIR_MIN(2 * delay_ms, PIPE_POLL_MAX_MS))
		if (ioctl(fd, FIONREAD, &unread) || !unread ||
		    2 * (size_t)unread + 3 * page + size <= (size_t)capacity ||
		    poll(&reader_gone, 1, delay_ms))
			return;
}

static int write_record(const struct record *record)
{
	const int fd = record->stream->fd;

	wait_for_room_in_pipe(fd, record->size);
	for (size_t done = 0; done < record->size;) {
		/* A write that waits for a terminal would also block the prompt's tcsetattr(). */
		poll(&(struct pollfd){ .fd = fd, .events = POLLOUT }, 1, -1);

		const ssize_t written = write(fd, record->text + done, record->size - done);

		if (written >= 0)
			done += written;
		else if (errno != EAGAIN && errno != EINTR)
			return -errno;
	}
	return 0;
}

static void finish_record(struct queue *queue, int status)
{
	struct stream *stream = queue->writing->stream;

	free(queue->writing);
	queue->writing = NULL;
	stream->failing = status;
	if (status) {
		stream->skipped++;
		stream->error = stream->error ? stream->error : status;
	} else {
		report_if_due(&out, queue);
		report_if_due(&messages, queue);
	}
	pthread_cond_broadcast(&changed);
}

/* Runs until the process ends, since a write cannot be called off. */
static void *write_queue(void *arg)
{
	struct queue *queue = arg;

	pthread_mutex_lock(&lock);
	for (;;) {
		while (STAILQ_EMPTY(&queue->records))
			pthread_cond_wait(&changed, &lock);
		queue->writing = dequeue(queue);
		pthread_mutex_unlock(&lock);

		const int status = write_record(queue->writing);

		pthread_mutex_lock(&lock);
		finish_record(queue, status);
	}
	return NULL;
}

/* stdio calls this at a flush, and also in the middle of a record that has filled its buffer. */
static ssize_t on_stdio_write(void *cookie, const char *text, size_t size)
{
	struct stream *stream = cookie;
	const int saved_errno = errno;

	if (!size)
		return 0;
	pthread_mutex_lock(&lock);
	stream->partial = extend(stream, stream->partial, text, size);
	if (stream->partial &&
	    (stream == &out ? size < STDIO_BUFFER_BYTES : text[size - 1] == '\n')) {
		const bool was_idle = is_idle(stream->queue);

		enqueue(stream->partial);
		stream->partial = NULL;
		if (was_idle)
			wait_until_idle(stream->queue, WRITE_WAIT_NS);
	}
	pthread_mutex_unlock(&lock);
	errno = saved_errno;
	return size;
}

static int replace_stream(FILE **file, struct stream *stream, struct queue *queue, int buffering)
{
	FILE *queued = fopencookie(stream, "w", (cookie_io_functions_t){ .write = on_stdio_write });

	if (!queued)
		return -ENOMEM;
	stream->fd = fileno(*file);
	stream->queue = queue;
	setvbuf(queued, stream->buffer, buffering, sizeof(stream->buffer));
	/* Tables and the line editor find the terminal and its width through fileno(). */
	queued->_fileno = stream->fd;
	fflush(*file);
	*file = queued;
	return 0;
}

static int start_queue(struct queue *queue, const char *thread_name)
{
	STAILQ_INIT(&queue->records);
	return weir_thread_start(&queue->thread, thread_name, write_queue, queue);
}

static bool is_same_file(int fd, int other_fd)
{
	struct stat a, b;

	return !fstat(fd, &a) && !fstat(other_fd, &b) && a.st_dev == b.st_dev &&
	       a.st_ino == b.st_ino;
}

int weir_output_start(struct weir_err *err)
{
	/* Streams that go to one place share a queue, which keeps their records in order. */
	const bool shared = is_same_file(STDOUT_FILENO, STDERR_FILENO);
	int status = start_queue(&queues[0], "weir-stdout");

	out.name = "standard output";
	messages.name = "standard error";
	if (!status && !shared)
		status = start_queue(&queues[1], "weir-stderr");
	if (!status)
		status = replace_stream(&stderr, &messages, &queues[shared ? 0 : 1], _IOLBF);
	if (!status)
		status = replace_stream(&stdout, &out, &queues[0], _IOFBF);
	return status ? weir_fail(err, status, "cannot set up the output: %s", strerror(-status))
		      : 0;
}

void weir_output_share_affinity(void)
{
	cpu_set_t cpus;

	if (!out.queue || sched_getaffinity(0, sizeof(cpus), &cpus))
		return;
	pthread_setaffinity_np(out.queue->thread, sizeof(cpus), &cpus);
	pthread_setaffinity_np(messages.queue->thread, sizeof(cpus), &cpus);
}

static int drain(struct stream *stream, FILE *file)
{
	struct queue *queue = stream->queue;
	int status;

	if (!queue)
		return 0;
	fflush(file);
	pthread_mutex_lock(&lock);
	if (stream->partial)
		enqueue(stream->partial);
	stream->partial = NULL;
	if (!queue->abandoned && !wait_until_idle(queue, DRAIN_WAIT_NS)) {
		queue->abandoned = true;
		while (!STAILQ_EMPTY(&queue->records))
			skip_oldest(queue);
		if (queue->writing)
			queue->writing->stream->skipped++;
		report_skipped(&out);
	}
	status = stream->error ? stream->error : queue->abandoned ? -EAGAIN : 0;
	pthread_mutex_unlock(&lock);
	return status;
}

int weir_output_drain_stdout(void)
{
	return drain(&out, stdout);
}

void weir_output_drain_stderr(void)
{
	drain(&messages, stderr);
}

uint64_t weir_output_skipped(void)
{
	uint64_t skipped;

	pthread_mutex_lock(&lock);
	skipped = out.skipped + messages.skipped;
	pthread_mutex_unlock(&lock);
	return skipped;
}
