/* SPDX-License-Identifier: BSD-3-Clause */
#include "dpdk_app/engine/class_set.h"

#include "dpdk_app/engine/addresses.h"
#include "dpdk_app/engine/lcore_set.h"
#include "dpdk_app/engine/node.h"

#include <stdlib.h>

#define RESERVE_STEP 256

void weir_class_set_classify(const struct weir_class_set *set, enum weir_class_side side,
			     enum weir_link link, struct rte_mbuf *const *pkts, unsigned n,
			     uint32_t *ids)
{
	struct weir_pkt_addresses addresses;
	uint64_t values[WEIR_BURST_MAX], found = 0;

	weir_addresses_read(&addresses, pkts, n, link, side == WEIR_CLASSES_DOWN);
	do
		found |= weir_prefix_table_find_burst(set->map->nets, &addresses.of, ~found, 0,
						      values);
	while (weir_addresses_go_inwards(&addresses, pkts, side == WEIR_CLASSES_DOWN));
	for (unsigned i = 0; i < n; i++)
		ids[i] = found >> i & 1 ? values[i] : WEIR_CLASS_OTHER;
}

/* A walk through `top` and all below it, children first. It starts and ends with NONE. */
static uint32_t next_upwards(const struct weir_classes *tree, uint32_t top, uint32_t id)
{
	if (id == top)
		return WEIR_CLASS_NONE;
	if (id && !tree->rows[id].next)
		return tree->rows[id].parent;
	for (id = id ? tree->rows[id].next : top; tree->rows[id].first_child;)
		id = tree->rows[id].first_child;
	return id;
}

/* Something to be done to a row of classes in one shaper, a slice in each round of its lcore. */
struct job {
	struct weir_class_set *set;
	/* Returns false to be called again for the same class. */
	bool (*step)(struct job *job, uint64_t now_ns);
	const struct weir_classes *tree;
	/* The row is this class alone; or with `top`, that and all below it, parents first. */
	uint32_t first, top;
	struct weir_class_figures *figures;
	const struct weir_classes
		*spared; /* if set, children come first, and its classes are left out */

	const struct weir_class_user *user;
	uint32_t id;
};

static bool run_slice(struct weir_lcore *lcore, void *arg)
{
	struct job *job = arg;
	const uint64_t now_ns =
		job->set->lcores->running ? lcore->now_ns : weir_lcore_set_now_ns(job->set->lcores);

	for (unsigned left = WEIR_SLICE_PKTS; left && job->id; left--) {
		const bool spared = job->spared && weir_classes_has(job->spared, job->id);

		if (job->id != WEIR_CLASS_ROOT && !spared && !job->step(job, now_ns))
			break;
		if (job->spared)
			job->id = next_upwards(job->tree, job->top, job->id);
		else
			job->id = job->top ? weir_classes_next(job->tree, job->top, job->id)
					   : WEIR_CLASS_NONE;
	}
	return !job->id;
}

static void run_job(struct job job)
{
	LIST_FOREACH(job.user, &job.set->users, link)
	{
		bool chosen[RTE_MAX_LCORE] = { false };

		chosen[job.user->node->lcore->index] = true;
		job.id = job.first;
		weir_lcore_set_call(job.set->lcores, chosen, run_slice, &job);
	}
}

static bool define_step(struct job *job, uint64_t now_ns)
{
	const struct weir_class_plan plan =
		weir_class_plan(&job->tree->rows[job->id], job->user->direction);

	weir_shaper_define(job->user->shaper, job->id, &plan, now_ns);
	return true;
}

static bool undefine_step(struct job *job, uint64_t now_ns)
{
	return weir_shaper_undefine(job->user->shaper, job->id,
				    &job->set->past[job->id].retired[job->user->direction], now_ns);
}

static bool read_step(struct job *job, uint64_t now_ns)
{
	struct weir_class_figures *figures = &job->figures[job->id];
	const enum weir_direction direction = job->user->direction;

	weir_shaper_read(job->user->shaper, job->id, now_ns, &figures->counts[direction],
			 &figures->use[direction]);
	return true;
}

/* A deleted class's counts go to its parent, so that those do not fall. */
static void bequeath(struct weir_class_set *set, uint32_t id, uint32_t parent)
{
	for (unsigned way = 0; way < WEIR_DIRECTIONS; way++) {
		weir_class_counts_add(&set->past[parent].retired[way], &set->past[id].retired[way]);
		weir_class_counts_add(&set->past[parent].cleared[way], &set->past[id].cleared[way]);
	}
	set->past[id] = (struct weir_class_past){ 0 };
}

static int prepare(void *ctx, uint32_t n_ids, struct weir_err *err)
{
	struct weir_class_set *set = ctx;
	struct weir_class_past *past;
	struct weir_class_user *user;

	if (!LIST_EMPTY(&set->users) && weir_lcore_set_check(set->lcores, err))
		return -EBUSY;
	if (n_ids <= set->n_reserved)
		return 0;
	n_ids = WEIR_MIN(RTE_ALIGN_CEIL(n_ids, RESERVE_STEP), (uint32_t)WEIR_CLASS_IDS);
	LIST_FOREACH(user, &set->users, link)
	if (!weir_shaper_reserve(user->shaper, n_ids))
		return weir_fail(err, -ENOMEM, "no memory for more classes");
	if (!(past = reallocarray(set->past, n_ids, sizeof(*past))))
		return weir_fail(err, -ENOMEM, "no memory for more classes");
	memset(past + set->n_reserved, 0, (n_ids - set->n_reserved) * sizeof(*past));
	set->past = past;
	set->n_reserved = n_ids;
	return 0;
}

static void define(void *ctx, uint32_t id)
{
	struct weir_class_set *set = ctx;

	run_job((struct job){ set, define_step, set->tree, id });
}

static void undefine(void *ctx, uint32_t id)
{
	struct weir_class_set *set = ctx;

	run_job((struct job){ set, undefine_step, set->tree, id });
	bequeath(set, id, set->tree->rows[id].parent);
}

static void adopt(struct weir_class_set *set, struct weir_classes *tree)
{
	tree->older = NULL;
	tree->observer = &set->observer;
	tree->lowest_free = WEIR_CLASS_FIRST;
	set->tree = tree;
}

int weir_class_set_init(struct weir_class_set *set, struct weir_lcore_set *lcores,
			const struct weir_allocator *allocator, uint64_t seed, struct weir_err *err)
{
	struct weir_classes *tree = weir_classes_create(allocator, seed, NULL);

	if (!tree)
		return weir_fail(err, -ENOMEM, "out of memory");
	set->observer = (struct weir_class_observer){ set, prepare, define, undefine };
	set->lcores = lcores;
	set->seed = seed;
	set->map = tree->map;
	adopt(set, tree);
	return prepare(set, tree->n_ids, err);
}

void weir_class_set_release(struct weir_class_set *set)
{
	weir_classes_destroy(set->tree);
	free(set->past);
}

bool weir_class_set_join(struct weir_class_set *set, struct weir_class_user *user)
{
	struct job job = { set, .tree = set->tree, .user = user };

	if (!weir_shaper_reserve(user->shaper, set->n_reserved))
		return false;
	WEIR_FOREACH_CLASS(id, set->tree, WEIR_CLASS_ROOT) {
		job.id = id;
		define_step(&job, weir_lcore_set_now_ns(set->lcores));
	}
	LIST_INSERT_HEAD(&set->users, user, link);
	return true;
}

void weir_class_set_leave(struct weir_class_set *set, struct weir_class_user *user)
{
	LIST_REMOVE(user, link);
	WEIR_FOREACH_CLASS(id, set->tree, WEIR_CLASS_ROOT)
		weir_shaper_read(user->shaper, id, 0, &set->past[id].retired[user->direction],
				 NULL);
}

struct weir_classes *weir_class_set_draft(const struct weir_class_set *set)
{
	return weir_classes_create(set->tree->allocator, set->seed, set->tree);
}

int weir_class_set_prepare(struct weir_class_set *set, const struct weir_classes *draft,
			   struct weir_err *err)
{
	return prepare(set, draft->n_ids, err);
}

void weir_class_set_replace(struct weir_class_set *set, struct weir_classes *draft)
{
	struct weir_classes *old = set->tree;

	/* Parents first, so that no class is ever below itself. */
	run_job((struct job){ set, define_step, draft, WEIR_CLASS_ROOT, WEIR_CLASS_ROOT });
	set->map = draft->map;
	run_job((struct job){ set, undefine_step, old,
			      next_upwards(old, WEIR_CLASS_ROOT, WEIR_CLASS_NONE), WEIR_CLASS_ROOT,
			      .spared = draft });
	for (uint32_t id = 0; (id = next_upwards(old, WEIR_CLASS_ROOT, id)) != WEIR_CLASS_ROOT;)
		if (!weir_classes_has(draft, id))
			bequeath(set, id, old->rows[id].parent);
	adopt(set, draft);
	weir_classes_destroy(old);
}

/* Each class's own, since the start. */
static int read_own(struct weir_class_set *set, uint32_t top, struct weir_class_figures **figures,
		    struct weir_err *err)
{
	const int status = prepare(set, 0, err);

	if (status)
		return status;
	if (!(*figures = calloc(set->tree->n_ids, sizeof(**figures))))
		return weir_fail(err, -ENOMEM, "out of memory");
	run_job((struct job){ set, read_step, set->tree, top, top, *figures });
	for (uint32_t id = top; id; id = weir_classes_next(set->tree, top, id))
		for (unsigned way = 0; way < WEIR_DIRECTIONS; way++)
			weir_class_counts_add(&(*figures)[id].counts[way],
					      &set->past[id].retired[way]);
	return 0;
}

int weir_class_set_read(struct weir_class_set *set, uint32_t top, bool since_cleared,
			struct weir_class_figures **figures, struct weir_err *err)
{
	const int status = read_own(set, top, figures, err);

	for (uint32_t id = 0; !status && (id = next_upwards(set->tree, top, id));) {
		struct weir_class_figures *own = &(*figures)[id];
		struct weir_class_figures *parents = &(*figures)[set->tree->rows[id].parent];

		for (unsigned way = 0; way < WEIR_DIRECTIONS; way++) {
			if (since_cleared)
				weir_class_counts_subtract(&own->counts[way],
							   &set->past[id].cleared[way]);
			weir_class_counts_add(&parents->counts[way], &own->counts[way]);
			weir_class_use_add(&parents->use[way], &own->use[way]);
		}
	}
	return status;
}

void weir_class_set_clear(struct weir_class_set *set)
{
	struct weir_class_figures *figures;
	struct weir_err stalled; /* which `show stats` says */

	if (read_own(set, WEIR_CLASS_ROOT, &figures, &stalled))
		return;
	WEIR_FOREACH_CLASS(id, set->tree, WEIR_CLASS_ROOT)
		memcpy(set->past[id].cleared, figures[id].counts, sizeof(figures->counts));
	free(figures);
}
