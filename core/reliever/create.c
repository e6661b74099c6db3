/* SPDX-License-Identifier: BSD-3-Clause */
/* A reliever's memory, which is one block. */
#include "core/reliever/state.h"

/* Small budgets are not held to the ratio that keeps large ones compact. */
#define PACKETS_PER_RECENT_BUCKET 8
#define MIN_RECENT_BUCKETS 1024U

/* Few packets look up a group, so that index may be more crowded than the keys'. */
#define GROUPS_PER_BUCKET 10

/* Hands out the parts of one block. With no block yet, it only adds up their sizes. */
struct layout {
	char *block;
	size_t bytes;
};

static size_t divide_up(size_t n, size_t divisor)
{
	return (n + divisor - 1) / divisor;
}

static void *layout_take(struct layout *layout, size_t count, size_t size)
{
	void *const part = layout->block ? layout->block + layout->bytes : NULL;

	layout->bytes += divide_up(count * size, WEIR_CACHE_LINE_BYTES) * WEIR_CACHE_LINE_BYTES;
	return part;
}

static void layout_index(struct layout *layout, struct weir_index *index, uint32_t n_buckets)
{
	index->n_buckets = n_buckets;
	index->buckets = layout_take(layout, n_buckets, sizeof(*index->buckets));
	index->ids = layout_take(layout, n_buckets, WEIR_INDEX_WAYS * sizeof(*index->ids));
}

static void layout_lengths(struct layout *layout, struct lengths *lengths, size_t n)
{
	lengths->n_levels = 0;
	do {
		n = divide_up(n, LENGTHS_ROW);
		lengths->levels[lengths->n_levels++] =
			layout_take(layout, n, LENGTHS_ROW * sizeof(uint32_t));
	} while (n > 1);
}

static void layout_reliever(struct layout *layout, struct weir_reliever *r)
{
	/* The budget is enforced once a whole burst has been stored. */
	const uint32_t n = r->n_records = 1 + r->params.budget + WEIR_BURST_MAX;
	const uint32_t n_groups = r->params.fair ? n : 0;

	if (r->params.newcomers_ppm)
		r->recent.n_buckets =
			WEIR_MAX(r->params.budget / PACKETS_PER_RECENT_BUCKET, MIN_RECENT_BUCKETS);

	layout_take(layout, 1, sizeof(*r));
	r->keys = layout_take(layout, n, sizeof(*r->keys));
	r->has_packets = layout_take(layout, n, sizeof(*r->has_packets));
	r->slots = layout_take(layout, n, sizeof(*r->slots));
	r->next_slots = layout_take(layout, n, sizeof(*r->next_slots));
	r->groups = layout_take(layout, n_groups, sizeof(*r->groups));
	layout_lengths(layout, &r->lengths, n);
	layout_index(layout, &r->key_index, WEIR_INDEX_BUCKETS(n));
	layout_index(layout, &r->group_index, divide_up(n_groups, GROUPS_PER_BUCKET));
	r->recent.buckets = layout_take(layout, r->recent.n_buckets, sizeof(*r->recent.buckets));
	r->codels = layout_take(layout, r->params.codel ? n : 0, sizeof(*r->codels));
}

struct weir_reliever *weir_reliever_create(const struct weir_reliever_params *params,
					   const struct weir_reliever_hooks *hooks)
{
	struct weir_reliever plan = { .params = *params, .hooks = *hooks };
	struct layout sizes = { 0 };

	assert(params->count >= 1);
	assert(params->budget >= 1 && params->budget <= WEIR_RELIEVER_MAX_BUDGET);
	layout_reliever(&sizes, &plan);

	struct weir_reliever *const r = weir_alloc(params->allocator, sizes.bytes);

	if (!r)
		return NULL;
	*r = plan;
	layout_reliever(&(struct layout){ .block = (char *)r }, r);
	r->memory_bytes = sizes.bytes;
	weir_reliever_set_budget(r, params->budget);
	r->sweep_next = r->extract_next = r->sift_next = 1;
	turn_set_place(&r->keys[NONE].turn, PLACE_IDLE);
	for (uint32_t id = r->n_records - 1; id != NONE; id--) {
		turn_set_place(&r->keys[id].turn, PLACE_IDLE);
		r->keys[id].cell = WEIR_INDEX_NO_CELL;
		r->next_slots[id] = r->free_slots;
		r->free_slots = id;
		if (params->fair) {
			r->groups[id].turn.links.next = r->free_groups;
			r->free_groups = id;
		}
	}
	return r;
}

void weir_reliever_destroy(struct weir_reliever *r)
{
	if (r)
		weir_free(r->params.allocator, r);
}

size_t weir_reliever_memory_bytes(const struct weir_reliever *r)
{
	return r->memory_bytes;
}
