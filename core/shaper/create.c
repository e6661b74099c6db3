/* SPDX-License-Identifier: BSD-3-Clause */
/* A shaper's memory: one block for its queues, and chunks of classes. */
#include "core/reliever/layout.h"
#include "core/shaper/state.h"

static void layout_shaper(struct layout *layout, struct weir_shaper *s)
{
	const struct weir_reliever_params *params = &s->params.queues;
	/* The budget is enforced once a whole burst has been stored. */
	const uint32_t n_slots = 1 + params->budget + WEIR_BURST_MAX;

	s->most_empty = params->budget / 2 + WEIR_BURST_MAX;
	s->n_records = n_slots + s->most_empty + WEIR_BURST_MAX;

	const uint32_t n = s->n_records, n_groups = params->fair ? n : 1;

	layout_take(layout, 1, sizeof(*s));
	s->keys = layout_take(layout, n, sizeof(*s->keys));
	s->groups = layout_take(layout, n_groups, sizeof(*s->groups));
	s->slots = layout_take(layout, n_slots, sizeof(*s->slots));
	s->codels = layout_take(layout, params->codel ? n : 0, sizeof(*s->codels));
	s->urgencies = layout_take(layout, s->params.priority ? n : 0, sizeof(*s->urgencies));
	layout_index(layout, &s->key_index, WEIR_INDEX_BUCKETS(n));
	layout_index(layout, &s->group_index, WEIR_INDEX_BUCKETS(n_groups));
	layout_recent(layout, &s->recent, params);
	layout_lengths(layout, &s->lengths, s->params.classes ? WEIR_CLASS_IDS : CHUNK_CLASSES);
}

struct weir_shaper *weir_shaper_create(const struct weir_shaper_params *params,
				       const struct weir_reliever_hooks *hooks)
{
	struct weir_shaper plan = { .params = *params, .hooks = *hooks, .limits.count = 1 };
	struct layout sizes = { 0 };

	assert(params->queues.budget >= 1 && params->queues.budget <= WEIR_RELIEVER_MAX_BUDGET);
	layout_shaper(&sizes, &plan);

	struct weir_shaper *const s = weir_alloc(params->queues.allocator, sizes.bytes);

	if (!s)
		return NULL;
	*s = plan;
	layout_shaper(&(struct layout){ .block = (char *)s }, s);
	s->sweep_next = s->extract_next = s->sift_next = 1;
	for (uint32_t id = s->n_records - 1; id != NONE; id--) {
		s->keys[id].member.turn = (struct turn){ { .next = s->free_keys }, PLACE_IDLE };
		s->free_keys = id;
		if (params->queues.fair) {
			s->groups[id].member.turn.links.next = s->free_groups;
			s->free_groups = id;
		}
	}
	for (uint32_t slot = params->queues.budget + WEIR_BURST_MAX; slot != NONE; slot--) {
		s->slots[slot].next = s->free_slots;
		s->free_slots = slot;
	}
	if (!weir_shaper_reserve(s, WEIR_CLASS_FIRST)) {
		weir_shaper_destroy(s);
		return NULL;
	}
	class_at(s, WEIR_CLASS_ROOT)->state = CLASS_IDLE;
	if (params->classes)
		weir_shaper_define(s, WEIR_CLASS_OTHER,
				   &(struct weir_class_plan){ WEIR_CLASS_ROOT, .weight = 1 }, 0);
	return s;
}

bool weir_shaper_reserve(struct weir_shaper *s, uint32_t n_ids)
{
	for (; s->n_chunks * CHUNK_CLASSES < n_ids; s->n_chunks++)
		if (!(s->chunks[s->n_chunks] = weir_alloc(s->params.queues.allocator,
							  CHUNK_CLASSES * sizeof(struct class))))
			return false;
	return true;
}

void weir_shaper_destroy(struct weir_shaper *s)
{
	if (!s)
		return;
	while (s->n_chunks)
		weir_free(s->params.queues.allocator, s->chunks[--s->n_chunks]);
	weir_free(s->params.queues.allocator, s);
}
