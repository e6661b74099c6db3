/* SPDX-License-Identifier: BSD-3-Clause */
#include "bpf/worker_cells.h"

#include "bpf/maps_private.h"
#include "cli/command.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

/* A writer takes a microsecond. One that was killed or stopped on the way never finishes. */
#define READ_TRIES 20
#define READ_PAUSE_US 50

static bool is_named(const char *shared, const char *name)
{
	return name[0] && !strncmp(shared, name, WEIR_MAP_NAME_SIZE);
}

int weir_cell_find_row(const struct weir_maps *maps, const char *worker)
{
	for (int row = 0; row < WEIR_MAP_WORKERS; row++)
		if (is_named(maps->metric_names[row].worker, worker))
			return row;
	return -ENOENT;
}

int weir_cell_find(const struct weir_maps *maps, const char *worker, const char *metric)
{
	const int row = weir_cell_find_row(maps, worker);

	for (int i = 0; row >= 0 && i < WEIR_MAP_METRICS; i++)
		if (is_named(maps->metric_names[row].metrics[i], metric))
			return row * WEIR_MAP_METRICS + i;
	return -ENOENT;
}

bool weir_cell_names(const struct weir_maps *maps, unsigned row, struct weir_metric_names *names)
{
	if (!weir_map_name_read(maps->metric_names[row].worker, names->worker))
		return false;
	for (unsigned i = 0; i < WEIR_MAP_METRICS; i++)
		weir_map_name_read(maps->metric_names[row].metrics[i], names->metrics[i]);
	return true;
}

static bool is_published(const struct weir_maps *maps, const char *worker)
{
	for (unsigned i = 0; i < WEIR_MAP_WORKERS; i++)
		if (is_named(maps->workers[i].name, worker))
			return true;
	return false;
}

static bool has_range(const struct weir_maps *maps, unsigned row)
{
	char metric[WEIR_MAP_NAME_SIZE];

	for (unsigned i = 0; i < WEIR_MAP_METRICS; i++)
		if (weir_map_name_read(maps->metric_names[row].metrics[i], metric) &&
		    weir_cell_limit(maps, row * WEIR_MAP_METRICS + i))
			return true;
	return false;
}

/* A range is configuration, which only the registry may give up. */
static int pick_row(const struct weir_maps *maps)
{
	char worker[WEIR_MAP_NAME_SIZE];
	int unused = -ENOSPC;

	for (int row = 0; row < WEIR_MAP_WORKERS; row++) {
		if (!weir_map_name_read(maps->metric_names[row].worker, worker))
			return row;
		if (maps->serving && unused < 0 && !is_published(maps, worker) &&
		    !has_range(maps, row))
			unused = row;
	}
	return unused;
}

static void name_row(struct weir_maps *maps, unsigned row, const char *worker)
{
	struct weir_metric_names *names = &maps->metric_names[row];

	weir_map_name_write(names->worker, "");
	memset(names->metrics, 0, sizeof(names->metrics));
	weir_map_name_write(names->worker, worker);
}

static void store_cell(struct weir_maps *maps, unsigned cell, int32_t hundredths, uint32_t stamp)
{
	struct weir_metric_cell value = { hundredths, stamp };

	__atomic_store(&maps->metrics[cell], &value, __ATOMIC_RELAXED);
}

static int add_cell(struct weir_maps *maps, const char *worker, const char *metric,
		    struct weir_err *err)
{
	char name[WEIR_MAP_NAME_SIZE];
	int row = weir_cell_find_row(maps, worker);

	if (row < 0) {
		row = pick_row(maps);
		if (row < 0)
			return weir_fail(err, -ENOSPC,
					 "no room for worker '%s': the limit is %d workers", worker,
					 WEIR_MAP_WORKERS);
		name_row(maps, row, worker);
	}
	for (int i = 0; i < WEIR_MAP_METRICS; i++) {
		char *shared = maps->metric_names[row].metrics[i];
		const int cell = row * WEIR_MAP_METRICS + i;

		if (weir_map_name_read(shared, name))
			continue;
		store_cell(maps, cell, 0, WEIR_STAMP_EMPTY);
		weir_cell_set_limit(maps, cell, 0);
		weir_map_name_write(shared, metric);
		return cell;
	}
	return weir_fail(err, -ENOSPC,
			 "no room for metric '%s' of '%s': the limit is %d per worker", metric,
			 worker, WEIR_MAP_METRICS);
}

int weir_cell_register(struct weir_maps *maps, const char *worker, const char *metric,
		       struct weir_err *err)
{
	if (weir_name_check(worker, err) || weir_name_check(metric, err))
		return -EINVAL;

	int cell = weir_cell_find(maps, worker, metric);

	if (cell >= 0)
		return cell;
	weir_maps_lock(maps);
	cell = weir_cell_find(maps, worker, metric);
	if (cell < 0)
		cell = add_cell(maps, worker, metric, err);
	weir_maps_unlock(maps);
	return cell;
}

static bool has_new_reading(const struct weir_maps *maps, unsigned row)
{
	for (unsigned i = 0; i < WEIR_MAP_METRICS; i++)
		if (maps->metric_names[row].metrics[i][0] &&
		    weir_cell_peek(maps, row * WEIR_MAP_METRICS + i).stamp == WEIR_STAMP_NEW)
			return true;
	return false;
}

void weir_cell_free_rows(struct weir_maps *maps, const unsigned *rows, unsigned n)
{
	weir_maps_lock(maps);
	for (unsigned i = 0; i < n; i++)
		if (!has_new_reading(maps, rows[i]))
			name_row(maps, rows[i], "");
	weir_maps_unlock(maps);
}

void weir_cell_report(struct weir_maps *maps, unsigned cell, int32_t hundredths)
{
	store_cell(maps, cell, hundredths, WEIR_STAMP_NEW);
}

struct weir_metric_cell weir_cell_peek(const struct weir_maps *maps, unsigned cell)
{
	struct weir_metric_cell value;

	__atomic_load(&maps->metrics[cell], &value, __ATOMIC_RELAXED);
	return value;
}

bool weir_cell_take(struct weir_maps *maps, unsigned cell, uint64_t now_ns, int32_t *hundredths)
{
	const uint32_t stamp = now_ns / WEIR_NS_PER_S % (WEIR_STAMP_EMPTY - 1) + 1;
	struct weir_metric_cell seen = weir_cell_peek(maps, cell);

	while (seen.stamp == WEIR_STAMP_NEW) {
		struct weir_metric_cell taken = { seen.hundredths, stamp };

		if (__atomic_compare_exchange(&maps->metrics[cell], &seen, &taken, false,
					      __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
			*hundredths = taken.hundredths;
			return true;
		}
	}
	return false;
}

int32_t weir_cell_limit(const struct weir_maps *maps, unsigned cell)
{
	return __atomic_load_n(&maps->limits[cell].percent, __ATOMIC_RELAXED);
}

void weir_cell_set_limit(struct weir_maps *maps, unsigned cell, int32_t percent)
{
	__atomic_store_n(&maps->limits[cell].percent, percent, __ATOMIC_RELAXED);
}

void weir_worker_record_write(struct weir_maps *maps, unsigned index,
			      const struct weir_worker_record *record)
{
	static const struct weir_worker_record unused;
	const size_t start = offsetof(struct weir_worker_record, leases);
	struct weir_worker_record *shared = &maps->workers[index];
	const uint32_t odd = __atomic_load_n(&shared->sequence, __ATOMIC_RELAXED) | 1;

	/* The fence and the release pair with those in copy_record(). */
	__atomic_store_n(&shared->sequence, odd, __ATOMIC_RELAXED);
	__atomic_thread_fence(__ATOMIC_RELEASE);
	memcpy((char *)shared + start, (const char *)(record ? record : &unused) + start,
	       sizeof(*shared) - start);
	__atomic_store_n(&shared->sequence, odd + 1, __ATOMIC_RELEASE);
}

static bool copy_record(const struct weir_worker_record *shared, struct weir_worker_record *record)
{
	const uint32_t before = __atomic_load_n(&shared->sequence, __ATOMIC_ACQUIRE);

	memcpy(record, shared, sizeof(*record));
	__atomic_thread_fence(__ATOMIC_ACQUIRE);
	return !(before & 1) && before == __atomic_load_n(&shared->sequence, __ATOMIC_RELAXED);
}

static void make_printable(char *text, size_t size)
{
	text[size - 1] = '\0';
	for (; *text; text++)
		if ((unsigned char)*text < ' ' || *text == 0x7f)
			*text = '?';
}

static bool check_record(struct weir_worker_record *record)
{
	char name[WEIR_MAP_NAME_SIZE];

	if (!weir_map_name_read(record->name, name) || record->n_metrics > WEIR_MAP_METRICS)
		return false;
	for (unsigned i = 0; i < record->n_metrics; i++) {
		const struct weir_worker_map_metric *metric = &record->metrics[i];

		if (!weir_map_name_read(metric->name, name) ||
		    metric->n_samples > WEIR_MAP_SAMPLES ||
		    (metric->cell >= WEIR_MAP_CELLS && metric->cell != WEIR_NO_CELL))
			return false;
	}
	make_printable(record->state, sizeof(record->state));
	make_printable(record->decision, sizeof(record->decision));
	make_printable(record->reason, sizeof(record->reason));
	return true;
}

bool weir_worker_record_read(const struct weir_maps *maps, unsigned index,
			     struct weir_worker_record *record)
{
	if (!__atomic_load_n(maps->workers[index].name, __ATOMIC_RELAXED)) /* as most are */
		return false;
	for (unsigned tries = 1; !copy_record(&maps->workers[index], record); tries++) {
		/* In weir itself no write is under way, so the count is garbage. */
		if (maps->serving || tries == READ_TRIES)
			return false;
		usleep(READ_PAUSE_US);
	}
	return check_record(record);
}
