/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Whatever the maps hold, the commands give well-formed results and a variable in use
 * keeps its slot. The input is a list of writes: a map, a 16-bit position in units of
 * 8 bytes, a length, and that many bytes. The same bytes then serve as a job's entry.
 */
#include "bpf/map_commands.h"
#include "bpf/maps_private.h"
#include "bpf/shed_vars.h"
#include "bpf/weirctl/fleet/values.h"
#include "bpf/worker_cells.h"
#include "cli/render.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#define NOW_NS (1000 * WEIR_NS_PER_S)

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void scribble(struct weir_maps *maps, const uint8_t *data, size_t size)
{
	while (size >= 4) {
		const enum weir_map_id id = data[0] % WEIR_MAP_IDS;
		const size_t offset = (data[1] | data[2] << 8) * (size_t)8 % weir_map_bytes(id);
		const size_t length = WEIR_MIN(data[3], size - 4);

		memcpy((char *)maps->memory[id] + offset, data + 4,
		       WEIR_MIN(length, weir_map_bytes(id) - offset));
		data += 4 + length;
		size -= 4 + length;
	}
}

static void check_rows(const json_t *result)
{
	const json_t *row;
	size_t i;

	json_array_foreach(json_object_get(result, "shed"), i, row) {
		const json_t *fraction = json_object_get(row, "fraction");

		assert(json_is_real(fraction) && json_real_value(fraction) >= 0 &&
		       json_real_value(fraction) <= 1);
	}
	json_array_foreach(json_object_get(result, "workers"), i, row)
		assert(json_is_string(json_object_get(row, "name")) &&
		       json_is_object(json_object_get(row, "metrics")));
}

/* Returns its status. What it prints must not be able to steer a terminal. */
static int run(struct weir_maps *maps, const char *line)
{
	struct weir_command command;
	struct weir_err err;
	json_t *result = NULL;
	char *text;
	size_t length;
	FILE *out = open_memstream(&text, &length);
	int status = weir_command_parse(line, &command, &err);

	assert(out && !status);
	status = weir_map_command_run(maps, &command, NOW_NS, NULL, &result, &err);
	check_rows(result);
	weir_render(out, command.form->layout, result, false);
	fclose(out);
	for (size_t i = 0; i < length; i++)
		assert((unsigned char)text[i] >= ' ' || text[i] == '\n');
	free(text);
	json_decref(result);
	return status;
}

static void check_maps(const uint8_t *data, size_t size)
{
	struct weir_maps *maps;
	struct weir_err err;

	if (weir_maps_open(&maps, "fuzz", WEIR_MAPS_PRIVATE, NULL, &err))
		abort();

	const int used = weir_shed_register(maps, "used", 0, &err);
	json_t *names = json_object();

	scribble(maps, data, size);
	if (run(maps, "show shed") || run(maps, "show workers"))
		abort();
	weir_maps_add_names(maps, names);
	json_decref(names);
	if (weir_shed_expire(maps, NOW_NS, NULL) <= NOW_NS)
		abort();

	const int added = weir_shed_register(maps, "added", 0, &err);

	assert(added > 0 && added != used);
	weir_maps_repair(maps, NULL);
	assert(!strcmp(maps->names[used].name, "used"));
	if (run(maps, "set shed used 0.25") || run(maps, "set shed used 1 for 1s"))
		abort();
	weir_shed_expire(maps, NOW_NS + WEIR_NS_PER_S, NULL);
	assert(weir_shed_read_ppm(weir_shed_word(maps, used)) == 250000);
	if (!run(maps, "set metric ids1 cpu 41.5"))
		assert(weir_cell_peek(maps, weir_cell_find(maps, "ids1", "cpu")).hundredths ==
		       4150);
	weir_maps_close(maps);
}

/* "KEY VALUE". One that is accepted is in range, and is written back as itself. */
static void check_job_entry(const uint8_t *data, size_t size)
{
	char *key = strndup((const char *)data, size), *space = strchr(key, ' ');
	char text[FLEET_TEXT_SIZE];
	struct fleet_value value, again;
	struct weir_err err;

	if (space)
		*space = '\0';
	if (space && !fleet_value_parse(key, space + 1, &value, &err)) {
		assert(value.ppm <= WEIR_PPM && value.timed_ppm <= WEIR_PPM);
		assert(value.number >= WEIR_METRIC_FAILED && value.number <= WEIR_METRIC_FULL);
		fleet_value_format(text, &value);
		if (fleet_value_parse(key, text, &again, &err))
			abort();
		assert(again.ppm == value.ppm && again.number == value.number &&
		       again.duration_ns == value.duration_ns);
	}
	free(key);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	check_maps(data, size);
	check_job_entry(data, size);
	return 0;
}
