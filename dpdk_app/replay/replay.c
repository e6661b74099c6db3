/* SPDX-License-Identifier: BSD-3-Clause */
#include "dpdk_app/replay/replay.h"

#include "cli/log.h"
#include "config/config.h"
#include "core/packet/packet.h"
#include "dpdk_app/ports/pool.h"
#include "dpdk_app/replay/capture_clock.h"
#include "dpdk_app/replay/file_wire.h"
#include "dpdk_app/replay/paths.h"
#include "dpdk_app/replay/phrase.h"
#include "dpdk_app/replay/progress.h"
#include "dpdk_app/replay/report.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

struct weir_replay {
	struct weir_replay_params params;
	struct weir_source source;
	struct weir_capture_clock clock;
	struct weir_file_wire files;
	struct weir_progress progress;
	FILE *report;

	struct weir_engine *engine;
	const volatile sig_atomic_t *stop;
	bool timed; /* events can fall due although the engine holds no packet */
	uint64_t next_event_ns, period_end_ns;
	const char *cut_short; /* why the input was left before its end, if nothing failed */
};

static bool is_dash(const char *path)
{
	return path && strcmp(path, "-") == 0;
}

int weir_replay_open(const struct weir_replay_params *params, struct weir_replay **out,
		     struct weir_err *err)
{
	int rc = weir_replay_check_paths(params, err);

	if (rc)
		return rc;

	struct weir_replay *replay = calloc(1, sizeof(*replay));

	if (!replay)
		return weir_fail(err, -ENOMEM, "out of memory");
	replay->params = *params;
	rc = weir_source_open(&replay->source, params->read_path, err);
	if (rc) {
		weir_replay_close(replay, err);
		return rc;
	}

	const int link_type = pcap_datalink(replay->source.pcap);

	if (weir_link_of_dlt(link_type) == WEIR_LINK_OTHER)
		weir_log("warning: cannot parse link type %s, so all packets count as one key",
			 pcap_datalink_val_to_description_or_dlt(link_type));
	weir_file_wire_init(&replay->files, link_type, WEIR_MAX(params->n_writes, 1));
	*out = replay;
	return 0;
}

void weir_replay_attach(struct weir_replay *replay, struct weir_engine_params *params)
{
	params->wire = &replay->files.wire;
	params->start_ns = WEIR_FILE_WIRE_START_NS;
	params->exact_flows = replay->params.report_path != NULL;
	params->on_drop = weir_file_wire_record_drops;
	params->on_drop_ctx = &replay->files;
}

bool weir_replay_uses_stdout(const struct weir_replay *replay)
{
	const struct weir_replay_params *params = &replay->params;

	for (unsigned i = 0; i < params->n_writes; i++)
		if (is_dash(params->write_paths[i]))
			return true;
	return is_dash(params->dropped_path) || is_dash(params->report_path);
}

static int open_outputs(struct weir_replay *replay, struct weir_err *err)
{
	const struct weir_replay_params *params = &replay->params;
	struct weir_file_wire *files = &replay->files;
	int rc = 0;

	for (unsigned i = 0; !rc && i < params->n_writes; i++)
		rc = weir_sink_open(&files->sinks[i + 1], params->write_paths[i],
				    replay->source.pcap, replay->stop, err);
	if (!rc && params->dropped_path)
		rc = weir_sink_open(&files->sinks[WEIR_FILE_WIRE_DROPPED], params->dropped_path,
				    replay->source.pcap, replay->stop, err);
	if (rc || !params->report_path)
		return rc;

	files->timeline = calloc(1, sizeof(*files->timeline));
	if (!files->timeline)
		return weir_fail(err, -ENOMEM, "out of memory");
	weir_timeline_init(files->timeline);
	replay->report = is_dash(params->report_path) ? fdopen(dup(STDOUT_FILENO), "w")
						      : fopen(params->report_path, "we");
	if (!replay->report)
		return weir_fail(err, -EIO, "cannot write %s: %m", params->report_path);
	return 0;
}

/* Runs between large reads, which keeps these checks off the path of each packet. */
static bool keep_reading(void *ctx, bool waiting)
{
	struct weir_replay *replay = ctx;

	for (unsigned i = 0; i < WEIR_FILE_WIRE_SINKS; i++) {
		struct weir_sink *sink = &replay->files.sinks[i];

		/* The next program in a pipeline must not wait for a buffer to fill. */
		if (waiting)
			weir_sink_flush(sink);
		if (sink->error)
			replay->cut_short = "an output could not be written";
	}
	if (*replay->stop)
		replay->cut_short = "the replay was interrupted";
	weir_progress_update(&replay->progress, &replay->source);
	return !replay->cut_short;
}

static void step(struct weir_replay *replay, uint64_t now_ns)
{
	replay->files.now_ns = now_ns;
	replay->next_event_ns = weir_engine_step(replay->engine, now_ns);
}

/* Reports the period that is running, and skips the empty ones between it and time_ns. */
static void end_period(struct weir_replay *replay, uint64_t time_ns)
{
	const uint64_t period_ns = replay->params.period_ns;

	step(replay, replay->period_end_ns);
	weir_progress_clear(&replay->progress);
	replay->params.on_period(replay->params.on_period_ctx);
	replay->period_end_ns += ((time_ns - replay->period_end_ns) / period_ns + 1) * period_ns;
}

static void run_next_event(struct weir_replay *replay)
{
	const uint64_t event_ns = WEIR_MAX(replay->next_event_ns, replay->files.now_ns);

	if (event_ns >= replay->period_end_ns)
		end_period(replay, event_ns);
	step(replay, event_ns);
}

/* Brings the clock up to the arrival and lets rx take it. False if rx never will. */
static bool deliver(struct weir_replay *replay, const uint8_t *data)
{
	struct weir_file_wire *files = &replay->files;
	const uint64_t time_ns = files->arrival.time_ns;

	while (replay->next_event_ns <= time_ns)
		run_next_event(replay);
	if (files->timeline && time_ns > files->now_ns)
		weir_timeline_idle(files->timeline, time_ns - files->now_ns);
	if (time_ns >= replay->period_end_ns)
		end_period(replay, time_ns);
	files->arrival.data = data;
	files->now_ns = WEIR_MAX(time_ns, files->now_ns);
	if (!replay->timed) {
		/* One round is usually enough. A step would add a second, idle one. */
		weir_engine_round(replay->engine, files->now_ns);
		if (!files->arrival.data && !files->held_pkts)
			return true;
	}
	step(replay, files->now_ns);
	while (files->arrival.data && replay->next_event_ns != WEIR_NEVER)
		run_next_event(replay);
	return !files->arrival.data;
}

/* Only later packets could tell a long silence from a wild stamp, and they are not read. */
static void end_by_duration(struct weir_replay *replay, uint64_t gap_ns)
{
	replay->cut_short = "--duration ended the replay";
	if (gap_ns <= WEIR_TIMELINE_SILENCE_S * WEIR_NS_PER_S)
		return;
	weir_progress_clear(&replay->progress);
	weir_log("warning: --duration ended the replay at packet %" PRIu64
		 ", whose timestamp jumps %s ahead",
		 replay->source.records, weir_phrase_time(gap_ns).text);
}

static int feed(struct weir_replay *replay, struct weir_err *err)
{
	const uint64_t duration_ns = replay->params.duration_ns ?: WEIR_NEVER;
	struct weir_source *source = &replay->source;
	struct weir_file_wire *files = &replay->files;
	const struct weir_clock_reading *now = &replay->clock.now;
	const uint8_t *data;
	int rc;

	while ((rc = weir_source_next(source, &files->arrival.record, &data, err)) > 0) {
		const uint64_t previous_ns = now->elapsed_ns;

		weir_capture_clock_advance(&replay->clock,
					   weir_record_stamp_ns(&files->arrival.record));
		if (now->elapsed_ns >= duration_ns) {
			end_by_duration(replay, now->elapsed_ns - previous_ns);
			return 0;
		}
		files->arrival.time_ns = WEIR_FILE_WIRE_START_NS + now->elapsed_ns;
		files->arrival.stamp_ns = now->stamp_ns;
		if (!deliver(replay, data)) {
			files->arrival.data = NULL;
			return weir_fail(
				err, -EDEADLK,
				"nothing takes packet %" PRIu64
				" of %s: no rx stage reads port 0, or it never has room again",
				source->records, source->input.name);
		}
	}
	return rc;
}

static int write_report(struct weir_replay *replay, const char *cut_short, struct weir_err *err)
{
	const struct weir_report report = {
		.source_name = replay->source.input.name,
		.link_type = replay->files.wire.link_type,
		.first_stamp_ns = replay->clock.first_stamp_ns,
		.steps = replay->clock.steps,
		.cut_short = cut_short,
		.timeline = replay->files.timeline,
		.engine = replay->engine,
	};
	const int rc = weir_report_write(&report, replay->report, err);
	const bool failed = ferror(replay->report);

	if ((fclose(replay->report) || failed) && !rc)
		return weir_fail(err, -EIO, "cannot write %s: %m", replay->params.report_path);
	return rc;
}

/* Several things can fail in one run. The last is left in err, and earlier ones are logged. */
static int add_failure(int rc, struct weir_err *err, int next_rc, const struct weir_err *next_err)
{
	if (!next_rc)
		return rc;
	if (rc)
		weir_log("%s", err->text);
	*err = *next_err;
	return next_rc;
}

int weir_replay_run(struct weir_replay *replay, struct weir_engine *engine,
		    const volatile sig_atomic_t *stop, struct weir_err *err)
{
	const uint64_t period_ns = replay->params.on_period ? replay->params.period_ns : 0;
	struct weir_err next_err;
	int rc;

	replay->engine = engine;
	replay->stop = stop;
	replay->timed = weir_config_has_limit(weir_engine_config(engine));
	replay->period_end_ns = period_ns ? WEIR_FILE_WIRE_START_NS + period_ns : WEIR_NEVER;
	replay->source.input.keep_reading = keep_reading;
	replay->source.input.ctx = replay;
	weir_progress_start(&replay->progress);

	step(replay, WEIR_FILE_WIRE_START_NS);
	rc = open_outputs(replay, err);
	if (!rc)
		rc = feed(replay, err);
	while (replay->next_event_ns != WEIR_NEVER)
		run_next_event(replay);
	weir_progress_clear(&replay->progress);

	for (unsigned i = 0; i < WEIR_FILE_WIRE_SINKS; i++)
		rc = add_failure(rc, err, weir_sink_close(&replay->files.sinks[i], &next_err),
				 &next_err);
	if (replay->report)
		rc = add_failure(
			rc, err,
			write_report(replay, rc ? err->text : replay->cut_short, &next_err),
			&next_err);
	return rc;
}

json_t *weir_replay_stats(const struct weir_replay *replay)
{
	const struct weir_clock_steps *steps = &replay->clock.steps;

	return json_pack("{s{sI sI so}}", "clock_steps", "count", (json_int_t)steps->count,
			 "largest_ns", (json_int_t)steps->largest_ns, "first_packet",
			 steps->count ? json_integer(steps->first_packet) : json_null());
}

int weir_replay_close(struct weir_replay *replay, struct weir_err *err)
{
	if (!replay)
		return 0;

	const unsigned leaked = weir_pool_destroy(replay->files.pool);

	weir_source_close(&replay->source);
	free(replay->files.timeline);
	free(replay);
	return leaked ? weir_fail(err, -EIO, "%u mbufs leaked", leaked) : 0;
}
