/* SPDX-License-Identifier: BSD-3-Clause */
#include "bpf/weirctl/fleet/mirror.h"

#include "bpf/map_commands.h"
#include "bpf/shed_vars.h"
#include "bpf/worker_cells.h"
#include "cli/clock.h"

#include <errno.h>
#include <string.h>

/* Each write to the job is applied once, so whatever a person does afterwards stands. */
static void apply_fraction(struct weir_maps *maps, unsigned slot, const struct fleet_entry *entry,
			   const struct fleet_value *value)
{
	if (weir_shed_fleet(maps, slot)->version == entry->version)
		return;

	const uint64_t age_ns = fleet_entry_age_ns(entry);
	const struct weir_shed_word next = { (int32_t)value->ppm,
					     weir_shed_new_owner(maps, WEIR_OWNER_FLEET) };
	struct weir_shed_word seen = weir_shed_load(maps, slot);
	bool written = false;

	while (!written && WEIR_OWNER_KIND(seen.owner) != WEIR_OWNER_AUTO)
		written = weir_shed_swap(maps, slot, &seen, next);
	/* A local timer ends it, even if NATS or this agent has gone by then. */
	if (written && age_ns < value->duration_ns)
		weir_shed_set_until(maps, slot, value->timed_ppm,
				    weir_clock_ns() + value->duration_ns - age_ns);
	weir_shed_fleet(maps, slot)->version = entry->version;
}

static int apply(struct weir_maps *maps, const struct fleet_entry *entry,
		 const struct fleet_value *value, struct weir_err *err)
{
	if (value->kind == FLEET_SHED) {
		/* Made ahead of any stage, so that one added later starts at the job's value. */
		const int slot = weir_shed_register(maps, value->name, value->ppm, err);

		if (slot < 0)
			return slot;
		apply_fraction(maps, slot, entry, value);
		weir_shed_release(maps, slot);
		return 0;
	}
	if (value->kind == FLEET_METRIC && fleet_entry_age_ns(entry) > FLEET_READING_FRESH_NS)
		return 0;

	const int cell = weir_cell_register(maps, value->name, value->metric, err);

	if (cell < 0)
		return cell;
	if (value->kind == FLEET_METRIC)
		weir_cell_report(maps, cell, value->number);
	else
		weir_cell_set_limit(maps, cell, value->number);
	return 0;
}

bool fleet_mirror(struct weir_maps *maps, struct fleet_watch *watch, struct weir_log_limit *log)
{
	struct fleet_value value;
	struct weir_err err;
	bool fractions = false;

	for (size_t i = 0; i < watch->n_entries; i++) {
		struct fleet_entry *entry = &watch->entries[i];

		if (entry->handled ||
		    (watch->bucket == FLEET_SETTINGS && fleet_entry_is_list(entry)))
			continue;
		entry->handled = true;
		if (fleet_entry_parse(watch, entry, &value, &err) ||
		    apply(maps, entry, &value, &err))
			weir_log_limited(log, "ignoring the job's %s: %s", entry->key, err.text);
		else
			fractions |= value.kind == FLEET_SHED;
	}
	return fractions;
}

static bool is_lost(struct weir_maps *maps, const struct fleet_entry *entry,
		    const struct fleet_value *value)
{
	if (value->kind == FLEET_RANGE)
		return weir_cell_find(maps, value->name, value->metric) < 0;

	const int slot = weir_shed_find(maps, value->name);

	return slot < 0 || weir_shed_fleet(maps, slot)->version != entry->version;
}

/* The end of a timer leaves the fraction to a person, though it is the job's. */
static void reclaim_fraction(struct weir_maps *maps, const struct fleet_value *value)
{
	const int slot = weir_shed_find(maps, value->name);
	struct weir_shed_word ended = { (int32_t)value->ppm, WEIR_OWNER_PERSON };

	if (slot >= 0 && weir_shed_load(maps, slot).owner == ended.owner &&
	    weir_shed_load(maps, slot).ppm == ended.ppm)
		weir_shed_swap(maps, slot, &ended,
			       (struct weir_shed_word){
				       ended.ppm, weir_shed_new_owner(maps, WEIR_OWNER_FLEET) });
}

void fleet_mirror_lost(struct weir_maps *maps, const struct fleet_watch *settings, size_t *next)
{
	size_t left = WEIR_SHED_SLOTS + WEIR_MAP_CELLS;
	struct fleet_value value;
	struct weir_err reported; /* when the entry arrived */

	for (size_t i = 0; left && i < settings->n_entries; i++) {
		const struct fleet_entry *entry =
			&settings->entries[(*next)++ % settings->n_entries];

		if (fleet_entry_is_list(entry))
			continue;
		left--;
		if (fleet_entry_parse(settings, entry, &value, &reported))
			continue;
		if (is_lost(maps, entry, &value))
			apply(maps, entry, &value, &reported);
		else if (value.kind == FLEET_SHED && value.duration_ns &&
			 fleet_entry_age_ns(entry) >= value.duration_ns)
			reclaim_fraction(maps, &value);
	}
}

/* Whether something local has put the variable at a fraction that the job did not ask for. */
static bool is_overridden(const struct weir_maps *maps, unsigned slot, const char *name,
			  const struct fleet_watch *settings)
{
	const struct weir_shed_word word = weir_shed_load(maps, slot);
	const uint32_t ppm = weir_shed_clamp(word.ppm);
	char key[FLEET_KEY_SIZE];
	struct fleet_value value;
	struct weir_err ignored;

	fleet_key_format(key, FLEET_SHED, name, NULL);

	const struct fleet_entry *entry = fleet_watch_find(settings, key);

	if (!entry || fleet_entry_parse(settings, entry, &value, &ignored))
		return false;
	if (WEIR_OWNER_KIND(word.owner) == WEIR_OWNER_AUTO)
		return true;
	if (WEIR_OWNER_KIND(word.owner) == WEIR_OWNER_TIMER && value.duration_ns &&
	    ppm == value.timed_ppm)
		return false;
	return ppm != (fleet_entry_age_ns(entry) < value.duration_ns ? value.timed_ppm : value.ppm);
}

json_t *fleet_member_record(struct weir_maps *maps, const struct fleet_watch *settings,
			    const char *host, const char *instance)
{
	const uint64_t now_ns = weir_clock_ns();
	json_t *record = weir_show_workers(maps, now_ns), *shown = weir_show_shed(maps, now_ns);
	json_t *fractions = json_object(), *row;
	size_t i;

	json_array_foreach(json_object_get(shown, "shed"), i, row) {
		const char *name = json_string_value(json_object_get(row, "name"));
		const unsigned slot = json_integer_value(json_object_get(row, "slot"));

		json_object_set_new(fractions, name,
				    json_pack("{sO sO sb}", "fraction",
					      json_object_get(row, "fraction"), "owner",
					      json_object_get(row, "owner"), "override",
					      is_overridden(maps, slot, name, settings)));
	}
	json_decref(shown);
	json_object_set_new(record, "name", json_sprintf("%s/%s", host, instance));
	json_object_set_new(record, "shed", fractions);
	return record;
}
