/* SPDX-License-Identifier: BSD-3-Clause */
/* A reliever's memory, which is one block. */
#include "core/reliever/layout.h"
#include "core/reliever/state.h"

/* Few packets look up a group, so that index may be more crowded than the keys'. */
#define GROUPS_PER_BUCKET 10

static void layout_reliever(struct layout *layout, struct weir_reliever *r)
{
	/* The budget is enforced once a whole burst has been stored. */
	const uint32_t n = r->n_records = 1 + r->params.budget + WEIR_BURST_MAX;
	const uint32_t n_groups = r->params.fair ? n : 0;

	layout_take(layout, 1, sizeof(*r));
	r->keys = layout_take(layout, n, sizeof(*r->keys));
	r->has_packets = layout_take(layout, n, sizeof(*r->has_packets));
	r->slots = layout_take(layout, n, sizeof(*r->slots));
	r->next_slots = layout_take(layout, n, sizeof(*r->next_slots));
	r->groups = layout_take(layout, n_groups, sizeof(*r->groups));
	layout_lengths(layout, &r->lengths, n);
	layout_index(layout, &r->key_index, WEIR_INDEX_BUCKETS(n));
	layout_index(layout, &r->group_index, divide_up(n_groups, GROUPS_PER_BUCKET));
	layout_recent(layout, &r->recent, &r->params);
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
