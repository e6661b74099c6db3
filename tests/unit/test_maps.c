/* SPDX-License-Identifier: BSD-3-Clause */
/* The map library in plain memory. tests/system/test_maps.py covers the pins. */
#include "tests/unit/unit.h"

#include "bpf/map_commands.h"
#include "bpf/maps_private.h"
#include "bpf/saved_state.h"
#include "bpf/shed_vars.h"
#include "bpf/worker_cells.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static struct weir_maps *maps;
static struct weir_err err;
static unsigned n_notes;

static void count_note(void *ctx, const char *text)
{
	n_notes++;
}

static const struct weir_notes notes = { count_note };

static int fresh_maps(void **state)
{
	weir_maps_close(maps);
	n_notes = 0;
	return weir_maps_open(&maps, "test", WEIR_MAPS_PRIVATE, NULL, &err);
}

static uint32_t ppm_of(const char *name)
{
	const int slot = weir_shed_find(maps, name);

	assert_true(slot >= 0);
	return weir_shed_read_ppm(weir_shed_word(maps, slot));
}

static int run_at(uint64_t now_ns, const char *line)
{
	struct weir_command command;
	json_t *result;

	assert_int_equal(weir_command_parse(line, &command, &err), 0);

	const int status = weir_map_command_run(maps, &command, now_ns, &notes, &result, &err);

	json_decref(result);
	return status;
}

static void run(const char *line)
{
	assert_int_equal(run_at(0, line), 0);
}

static const char *numbered(unsigned i)
{
	static char name[16];

	snprintf(name, sizeof(name), "n%u", i);
	return name;
}

#define assert_at(type, member, offset) assert_int_equal(offsetof(struct type, member), offset)

static void layout_version_1_is_frozen(void **state)
{
	static const struct weir_map_shape shapes[] = {
		{ "meta", 256, 1 },        { "shed", 8, 256 },           { "shed_timers", 16, 256 },
		{ "shed_names", 64, 256 }, { "shed_fleet", 8, 256 },     { "metrics", 8, 2048 },
		{ "limits", 8, 2048 },     { "metric_names", 576, 256 }, { "workers", 1784, 256 },
	};

	assert_int_equal(weir_maps_meta(maps)->version, 1);
	assert_int_equal(WEIR_MAP_IDS, WEIR_LENGTH(shapes));
	for (int id = 0; id < WEIR_MAP_IDS; id++) {
		assert_string_equal(weir_map_shapes[id].name, shapes[id].name);
		assert_int_equal(weir_map_shapes[id].value_size, shapes[id].value_size);
		assert_int_equal(weir_map_shapes[id].entries, shapes[id].entries);
	}
	assert_at(weir_meta, version, 0);
	assert_at(weir_meta, heartbeat_ns, 16);
	assert_at(weir_shed_word, owner, 4);
	assert_at(weir_shed_timer, restore_ppm, 8);
	assert_at(weir_shed_timer, owner, 12);
	assert_at(weir_metric_cell, stamp, 4);
	assert_at(weir_limit_cell, percent, 0);
	assert_at(weir_worker_record, name, 8);
	assert_at(weir_worker_record, update_ns, 96);
	assert_at(weir_worker_record, n_metrics, 376);
	assert_at(weir_worker_record, metrics, 440);
	assert_at(weir_worker_map_metric, cell, 64);
	assert_at(weir_worker_map_metric, value_millionths, 80);
}

static void stored_fractions_are_clamped_on_reading(void **state)
{
	const int32_t stored[] = { INT32_MIN, -1, 0, 1, 999999, 1000000, 1000001, INT32_MAX };
	const uint32_t read[] = { 0, 0, 0, 1, 999999, 1000000, 1000000, 1000000 };

	for (size_t i = 0; i < WEIR_LENGTH(stored); i++) {
		maps->shed[0].ppm = stored[i];
		assert_int_equal(ppm_of("default"), read[i]);
	}
}

static void initial_applies_only_to_a_new_variable(void **state)
{
	assert_int_equal(weir_shed_register(maps, "default", 100, &err), 0);
	assert_int_equal(weir_shed_register(maps, "default", 200, &err), 0);
	assert_int_equal(ppm_of("default"), 100);
	assert_int_equal(weir_shed_register(maps, "a", 0, &err), 1);
	weir_shed_release(maps, 1);
	assert_int_equal(weir_shed_register(maps, "a", 400, &err), 1);
	assert_int_equal(ppm_of("a"), 0);
}

static void default_is_not_new_once_anyone_has_written_it(void **state)
{
	run("set shed default 0");
	weir_shed_register(maps, "default", 100, &err);
	assert_int_equal(ppm_of("default"), 0);

	fresh_maps(state);
	maps->shed[0].ppm = 7;
	weir_shed_register(maps, "default", 100, &err);
	assert_int_equal(ppm_of("default"), 7);
}

static void a_slot_in_use_is_never_reassigned(void **state)
{
	const char *const wanted[] = { "x", "n9", "x", "default", "y", "z" };

	for (unsigned i = 1; i < WEIR_SHED_SLOTS; i++)
		assert_int_equal(weir_shed_register(maps, numbered(i), i == 40 ? 0 : i, &err), i);
	assert_int_equal(weir_shed_check_room(maps, wanted, 1, &err), -ENOSPC);
	assert_int_equal(weir_shed_register(maps, "x", 0, &err), -ENOSPC);

	weir_shed_release(maps, 30);
	weir_shed_release(maps, 40);
	assert_int_equal(weir_shed_check_room(maps, wanted, 5, &err), 0);
	assert_int_equal(weir_shed_check_room(maps, wanted, 6, &err), -ENOSPC);
	assert_int_equal(weir_shed_register(maps, "x", 5, &err), 40);
	assert_int_equal(ppm_of("n30"), 30);
	assert_int_equal(weir_shed_register(maps, "y", 6, &err), 30);
	assert_int_equal(ppm_of("y"), 6);
	assert_int_equal(weir_shed_find(maps, "n30"), -ENOENT);
}

static void an_owner_retires_even_if_a_person_writes_the_same_fraction(void **state)
{
	const uint32_t owner = weir_shed_new_owner(maps, WEIR_OWNER_AUTO);
	struct weir_shed_word seen = weir_shed_load(maps, 0);

	assert_true(weir_shed_swap(maps, 0, &seen, (struct weir_shed_word){ 10, owner }));
	assert_true(weir_shed_swap(maps, 0, &seen, (struct weir_shed_word){ 20, owner }));
	weir_shed_set(maps, 0, 20);
	assert_false(weir_shed_swap(maps, 0, &seen, (struct weir_shed_word){ 30, owner }));
	assert_int_equal(ppm_of("default"), 20);

	maps->meta->owner_serial = UINT32_MAX - 2;
	for (int i = 0; i < 4; i++)
		assert_int_equal(WEIR_OWNER_KIND(weir_shed_new_owner(maps, WEIR_OWNER_TIMER)),
				 WEIR_OWNER_TIMER);
}

static void a_timer_restores_the_old_value_at_its_deadline(void **state)
{
	run("set shed default 0.1");
	assert_int_equal(run_at(500, "set shed default 1 for 1us"), 0);
	assert_int_equal(weir_shed_timed_ppm(maps->shed[0], maps->timers, 1499), 1000000);
	assert_int_equal(weir_shed_timed_ppm(maps->shed[0], maps->timers, 1500), 100000);
	assert_int_equal(weir_shed_expire(maps, 1499, &notes), 1500);
	assert_int_equal(ppm_of("default"), 1000000);
	assert_int_equal(weir_shed_expire(maps, 1500, &notes), WEIR_NEVER);
	assert_int_equal(ppm_of("default"), 100000);
	assert_int_equal(n_notes, 1);
}

static void a_timer_leaves_a_later_write_alone(void **state)
{
	run("set shed default 0.5 for 1s");
	run("set shed default 0.5");
	weir_shed_expire(maps, 2 * WEIR_NS_PER_S, NULL);
	assert_int_equal(ppm_of("default"), 500000);
}

static void repeating_a_timed_command_does_not_make_it_permanent(void **state)
{
	run("set shed default 0.1");
	run("set shed default 1 for 1s");
	run("set shed default 0.9 for 3s");
	weir_shed_expire(maps, 2 * WEIR_NS_PER_S, NULL);
	assert_int_equal(ppm_of("default"), 900000);
	weir_shed_expire(maps, 3 * WEIR_NS_PER_S, NULL);
	assert_int_equal(ppm_of("default"), 100000);
}

static void a_lost_timer_is_reported_once_and_restores_no_garbage(void **state)
{
	run("set shed default 0.2 for 1s");
	memset(maps->timers, 0x7f, weir_map_bytes(WEIR_MAP_ID_SHED_TIMERS));
	weir_shed_expire(maps, 0, &notes);
	weir_shed_expire(maps, WEIR_NEVER - 1, &notes);
	assert_int_equal(ppm_of("default"), 200000);
	assert_int_equal(n_notes, 1);
}

static void an_unknown_variable_is_refused(void **state)
{
	assert_int_equal(run_at(0, "set shed typo 0.5"), -EINVAL);
	assert_int_equal(run_at(0, "show shed typo"), -EINVAL);
	assert_int_equal(weir_shed_find(maps, "typo"), -ENOENT);
}

static void names_in_use_are_put_back(void **state)
{
	assert_int_equal(weir_shed_register(maps, "web", 5, &err), 1);
	memset(maps->names, 0xff, weir_map_bytes(WEIR_MAP_ID_SHED_NAMES));
	maps->names[7] = (struct weir_shed_name){ "web" };
	assert_int_equal(weir_shed_find(maps, "web"), 1);
	weir_maps_repair(maps, &notes);
	weir_maps_repair(maps, &notes);
	assert_int_equal(n_notes, 1);
	assert_string_equal(maps->names[0].name, "default");
	assert_string_equal(maps->names[1].name, "web");
	assert_string_equal(maps->names[7].name, "");
}

static void each_reading_is_taken_once(void **state)
{
	const int cell = weir_cell_register(maps, "ids1", "cpu", &err);
	int32_t hundredths;

	assert_false(weir_cell_take(maps, cell, 0, &hundredths));
	run("set metric ids1 cpu 41.5");
	assert_true(weir_cell_take(maps, cell, 0, &hundredths));
	assert_int_equal(hundredths, 4150);
	assert_false(weir_cell_take(maps, cell, 0, &hundredths));
	run("set metric ids1 cpu -1");
	assert_true(weir_cell_take(maps, cell, 0, &hundredths));
	assert_int_equal(hundredths, WEIR_METRIC_FAILED);
}

static void cells_have_limits_and_start_empty_when_reused(void **state)
{
	for (unsigned i = 0; i < WEIR_MAP_METRICS; i++)
		assert_int_equal(weir_cell_register(maps, "w", numbered(i), &err), i);
	assert_int_equal(weir_cell_register(maps, "w", "more", &err), -ENOSPC);
	run("set metric w n0 5");

	weir_worker_record_write(maps, 0, &(struct weir_worker_record){ .name = "n1" });
	for (unsigned i = 1; i < WEIR_MAP_WORKERS; i++)
		assert_true(weir_cell_register(maps, numbered(i), "cpu", &err) > 0);
	assert_int_equal(weir_cell_register(maps, "new", "cpu", &err), 0);
	assert_int_equal(weir_cell_peek(maps, 0).stamp, WEIR_STAMP_EMPTY);

	weir_worker_record_write(maps, 1, &(struct weir_worker_record){ .name = "new" });
	/* A row with a range is passed over. */
	run("set range n2 cpu 80");
	assert_int_equal(weir_cell_register(maps, "newer", "cpu", &err), 3 * WEIR_MAP_METRICS);
}

static void a_row_is_freed_unless_a_reading_has_just_arrived(void **state)
{
	int32_t hundredths;

	run("set metric gone cpu 5");
	run("set metric back cpu 5");
	assert_true(weir_cell_take(maps, weir_cell_find(maps, "gone", "cpu"), 0, &hundredths));
	weir_cell_free_rows(maps, (const unsigned[]){ 0, 1 }, 2);
	assert_int_equal(weir_cell_find_row(maps, "gone"), -ENOENT);
	assert_int_equal(weir_cell_find_row(maps, "back"), 1);
}

static bool writing;

static void *write_records(void *unused)
{
	struct weir_worker_record record = { .name = "w" };

	while (__atomic_load_n(&writing, __ATOMIC_RELAXED)) {
		record.leases++;
		for (unsigned i = 0; i < WEIR_MAP_METRICS; i++)
			record.metrics[i].value_millionths = record.leases;
		weir_worker_record_write(maps, 0, &record);
		for (volatile unsigned spin = 0; spin < record.leases % 512; spin++)
			;
	}
	return NULL;
}

static void a_record_is_never_read_half_written(void **state)
{
	struct weir_worker_record record;
	pthread_t writer;
	unsigned torn = 0;

	writing = true;
	assert_int_equal(pthread_create(&writer, NULL, write_records, NULL), 0);
	for (unsigned good = 0; good < 200000;) {
		if (!weir_worker_record_read(maps, 0, &record))
			continue;
		good++;
		torn += record.metrics[WEIR_MAP_METRICS - 1].value_millionths != record.leases;
	}
	__atomic_store_n(&writing, false, __ATOMIC_RELAXED);
	pthread_join(writer, NULL);
	assert_int_equal(torn, 0);

	maps->workers[0].sequence = UINT32_MAX; /* as a writer that was killed leaves it */
	assert_false(weir_worker_record_read(maps, 0, &record));
	weir_worker_record_write(maps, 0, &record);
	assert_true(weir_worker_record_read(maps, 0, &record));
}

struct state_file {
	char dir[32], path[64];
};

static struct state_file new_state_file(void)
{
	struct state_file file = { "/tmp/weir-state-XXXXXX" };

	assert_non_null(mkdtemp(file.dir));
	snprintf(file.path, sizeof(file.path), "%s/test.json", file.dir);
	return file;
}

static struct weir_saved_state *open_state(const struct state_file *file)
{
	struct weir_saved_state *saved;

	assert_int_equal(weir_saved_state_open(&saved, maps, file->dir, "test", &notes, &err), 0);
	return saved;
}

static void lasting_values_survive_a_reboot_but_yield_to_the_pins(void **state)
{
	const struct state_file file = new_state_file();
	struct weir_saved_state *saved = open_state(&file);
	const int slot = weir_shed_register(maps, "steered", 30, &err);

	weir_shed_register(maps, "pinned", 40, &err);
	run("set shed default 0.25");
	run("set range ids1 cpu 80");
	run("set range ids2 cpu 70");
	weir_saved_state_sync(saved, &notes);
	run("set shed default 1 for 1min");
	maps->shed[slot] =
		(struct weir_shed_word){ 900000, weir_shed_new_owner(maps, WEIR_OWNER_AUTO) };
	weir_saved_state_sync(saved, &notes);
	weir_saved_state_close(saved);

	fresh_maps(state);
	weir_shed_register(maps, "pinned", 41, &err);
	run("set range ids2 cpu 71");
	weir_saved_state_close(open_state(&file));
	weir_shed_register(maps, "default", 5, &err);
	assert_int_equal(ppm_of("default"), 250000);
	assert_int_equal(ppm_of("steered"), 30);
	assert_int_equal(ppm_of("pinned"), 41);
	assert_int_equal(weir_cell_limit(maps, weir_cell_find(maps, "ids1", "cpu")), 80);
	assert_int_equal(weir_cell_limit(maps, weir_cell_find(maps, "ids2", "cpu")), 71);
	assert_int_equal(unlink(file.path) | rmdir(file.dir), 0);
}

static void a_damaged_state_file_is_set_aside_and_none_of_it_is_used(void **state)
{
	const char *const texts[] = {
		"",
		"{\"version\":1,\"shed_ppm\":{\"default\":5",
		"{\"version\":2,\"shed_ppm\":{\"default\":5},\"ranges\":{}}",
		"{\"version\":1,\"shed_ppm\":{\"default\":5,\"a\":1000001},\"ranges\":{}}",
		"{\"version\":1,\"shed_ppm\":{\"default\":5},\"ranges\":{\"w\":7}}",
	};
	const struct state_file file = new_state_file();
	char aside[80];

	snprintf(aside, sizeof(aside), "%s.bad", file.path);
	for (size_t i = 0; i < WEIR_LENGTH(texts); i++) {
		FILE *out = fopen(file.path, "w");

		assert_non_null(out);
		fputs(texts[i], out);
		fclose(out);
		weir_saved_state_close(open_state(&file));
		assert_int_equal(ppm_of("default"), 0);
		assert_int_equal(n_notes, i + 1);
		assert_int_equal(unlink(aside), 0);
	}
	assert_int_equal(rmdir(file.dir), 0);
}

#define TEST(name) cmocka_unit_test_setup(name, fresh_maps)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(layout_version_1_is_frozen),
		TEST(stored_fractions_are_clamped_on_reading),
		TEST(initial_applies_only_to_a_new_variable),
		TEST(default_is_not_new_once_anyone_has_written_it),
		TEST(a_slot_in_use_is_never_reassigned),
		TEST(an_owner_retires_even_if_a_person_writes_the_same_fraction),
		TEST(a_timer_restores_the_old_value_at_its_deadline),
		TEST(a_timer_leaves_a_later_write_alone),
		TEST(repeating_a_timed_command_does_not_make_it_permanent),
		TEST(a_lost_timer_is_reported_once_and_restores_no_garbage),
		TEST(an_unknown_variable_is_refused),
		TEST(names_in_use_are_put_back),
		TEST(each_reading_is_taken_once),
		TEST(cells_have_limits_and_start_empty_when_reused),
		TEST(a_row_is_freed_unless_a_reading_has_just_arrived),
		TEST(a_record_is_never_read_half_written),
		TEST(lasting_values_survive_a_reboot_but_yield_to_the_pins),
		TEST(a_damaged_state_file_is_set_aside_and_none_of_it_is_used),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
