/* SPDX-License-Identifier: BSD-3-Clause */
#include "cli/alarms.h"

#include "cli/figures.h"
#include "core/base/util.h"

#include <stdarg.h>
#include <string.h>

/* More loose ends than this are only counted. */
#define NAMES_MAX 3

/* weir is the bottleneck when the ports miss packets while an lcore is this busy. */
#define OVERLOAD_BUSY 0.8

static WEIR_PRINTF(5, 6) bool set(struct weir_alarm *alarm, const char *check, const char *label,
				  const char *fix, const char *format, ...)
{
	va_list args;

	*alarm = (struct weir_alarm){ .check = check, .label = label, .fix = fix };
	va_start(args, format);
	vsnprintf(alarm->text, sizeof(alarm->text), format, args);
	va_end(args);
	return true;
}

static const char *plural(long long count)
{
	return count == 1 ? "" : "s";
}

static bool find_bypass(const json_t *stats, struct weir_alarm *alarm)
{
	const long long frames = weir_member_count(stats, "bypassed");

	return json_is_true(json_object_get(stats, "bypass")) &&
	       set(alarm, "bypass", "BYPASS",
		   "weirctl bypass off; if it is off already, an lcore has stalled",
		   "traffic goes round weir's rates and rules, %lld frame%s so far", frames,
		   plural(frames));
}

/* The summary at the end of a run is not of a weir that somebody has stopped. */
static bool find_stop(const json_t *stats, struct weir_alarm *alarm)
{
	return json_is_false(json_object_get(stats, "forwarding")) &&
	       !json_is_true(json_object_get(stats, "final")) &&
	       set(alarm, "forwarding", "STOPPED", "weirctl start",
		   "weir forwards nothing until `start`");
}

static bool find_loose_ends(const json_t *stats, struct weir_alarm *alarm)
{
	const json_t *names = json_object_get(stats, "loose_ends");
	const size_t n = json_array_size(names);
	char list[NAMES_MAX * (WEIR_NAME_SIZE + 4) + 32] = "";
	int used = 0;

	for (size_t i = 0; i < n && i < NAMES_MAX; i++) {
		const char *name = json_string_value(json_array_get(names, i));

		used += sprintf(list + used, "%s'%.*s'", i ? ", " : "", WEIR_NAME_SIZE - 1,
				name ? name : "");
	}
	if (n > NAMES_MAX)
		sprintf(list + used, " and %zu more", n - NAMES_MAX);
	return n && set(alarm, "graph", n == 1 ? "LOOSE END" : "LOOSE ENDS",
			"connect or delete each one; `weirctl show config` gives the connections",
			"no traffic passes %s, for lack of an input or output", list);
}

static bool find_stalled_lcore(const json_t *stats, struct weir_alarm *alarm)
{
	const json_t *lcore;
	size_t i;

	json_array_foreach(json_object_get(stats, "lcores"), i, lcore)
		if (json_is_true(json_object_get(lcore, "stalled")))
			return set(alarm, "lcores", "STALLED",
				   "give the lcore a CPU of its own, or restart weir",
				   "lcore %lld does not answer", weir_member_count(lcore, "lcore"));
	return false;
}

static double number_at(const json_t *object, const char *key)
{
	return json_number_value(json_object_get(object, key));
}

/* With no reliever, held packets mean that the output is slow, and that this stops an rx. */
static bool has_back_pressure(const json_t *stats)
{
	const json_t *stage;
	size_t i;

	json_array_foreach(json_object_get(stats, "stages"), i, stage)
		if (!strcmp(weir_member_text(stage, "type"), "relieve"))
			return false;
	return weir_member_count(stats, "held") > 0;
}

static bool find_overload(const json_t *stats, struct weir_alarm *alarm)
{
	const double missed_pps = number_at(stats, "missed_pps");
	const double offered_pps = missed_pps + number_at(stats, "received_pps");
	const json_t *lcore, *busiest = NULL;
	size_t i;

	json_array_foreach(json_object_get(stats, "lcores"), i, lcore)
		if (number_at(lcore, "busy_fraction") >= number_at(busiest, "busy_fraction"))
			busiest = lcore;
	if (missed_pps <= 0 || number_at(busiest, "busy_fraction") < OVERLOAD_BUSY ||
	    has_back_pressure(stats))
		return false;
	set(alarm, "overload", "OVERLOADED", WEIR_FIX_FOR_OVERLOAD,
	    "weir itself is the bottleneck: lcore %lld is %.0f%% busy, and %.2g%% of packets are missed in the receive ring, where no loss is chosen",
	    weir_member_count(busiest, "lcore"), 100 * number_at(busiest, "busy_fraction"),
	    WEIR_MIN(100 * missed_pps / offered_pps, 99));
	alarm->urges_fix = true;
	return true;
}

static bool find_flood(const json_t *stats, struct weir_alarm *alarm)
{
	const json_t *stage;
	size_t i;

	json_array_foreach(json_object_get(stats, "stages"), i, stage) {
		if (!weir_member_count(stage, "flooded"))
			continue;
		set(alarm, "flood", "FLOOD", "weirctl show floods",
		    "triage is choosing the losses at '%s'; see `show floods`",
		    weir_member_text(stage, "name"));
		alarm->no_fault = true;
		return true;
	}
	return false;
}

static bool find_past_bypass(const json_t *stats, struct weir_alarm *alarm)
{
	const long long frames = weir_member_count(stats, "bypassed");

	if (!frames || json_is_true(json_object_get(stats, "bypass")))
		return false;
	set(alarm, "bypass", "BYPASSED",
	    "unless that was `bypass on`, look in weir's log; then: weirctl clear stats",
	    "%lld frame%s went round weir, the last about %.0f s ago", frames, plural(frames),
	    number_at(stats, "bypassed_age_s"));
	alarm->ended = alarm->no_fault = true;
	return true;
}

unsigned weir_alarms_find(const json_t *stats, struct weir_alarm alarms[WEIR_ALARMS_MAX])
{
	static bool (*const finders[WEIR_ALARMS_MAX])(const json_t *, struct weir_alarm *) = {
		find_bypass,   find_stop,  find_loose_ends,  find_stalled_lcore,
		find_overload, find_flood, find_past_bypass,
	};
	unsigned n = 0;

	for (unsigned i = 0; i < WEIR_ALARMS_MAX; i++)
		n += finders[i](stats, &alarms[n]);
	return n;
}
