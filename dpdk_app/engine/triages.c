/* SPDX-License-Identifier: BSD-3-Clause */
#include "dpdk_app/engine/triages.h"

#include "dpdk_app/engine/graph.h"

#include <stdlib.h>

#define UNUSED_KEPT 8
#define IDLE_PERIOD_NS (100 * WEIR_NS_PER_MS)

void weir_triages_init(struct weir_triages *all, const struct weir_engine_params *params)
{
	all->params = params;
	pthread_mutex_init(&all->lock, NULL);
	TAILQ_INIT(&all->planners);
}

static void destroy(struct weir_planner *planner)
{
	TAILQ_REMOVE(&planner->all->planners, planner, link);
	weir_triage_destroy(planner->triage);
	free(planner);
}

void weir_triages_release(struct weir_triages *all)
{
	for (struct weir_planner *planner = TAILQ_FIRST(&all->planners), *next; planner;
	     planner = next) {
		next = TAILQ_NEXT(planner, link);
		destroy(planner);
	}
}

static void on_flood(void *ctx, const struct weir_flood *flood)
{
	const struct weir_planner *planner = ctx;

	if (planner->all->params->on_flood)
		planner->all->params->on_flood(planner->stage, flood);
}

static struct weir_planner *find_or_create(struct weir_triages *all, const char *stage)
{
	struct weir_planner *planner;

	TAILQ_FOREACH(planner, &all->planners, link)
	if (!strcmp(planner->stage, stage))
		return planner;
	planner = calloc(1, sizeof(*planner));
	if (!planner ||
	    !(planner->triage = weir_triage_create(all->params->seed, on_flood, planner))) {
		free(planner);
		return NULL;
	}
	planner->all = all;
	snprintf(planner->stage, sizeof(planner->stage), "%s", stage);
	TAILQ_INSERT_TAIL(&all->planners, planner, link);
	return planner;
}

/* The rate is only a first guess. Where replies set the pace, it is packets that count. */
static struct weir_triage_setting setting_of(const struct weir_stage *stage)
{
	const struct weir_graph *graph = stage->graph;
	struct weir_triage_setting setting = { stage->n_channels, stage->traits.total,
					       stage->traits.max_age_ns };
	bool reached[WEIR_STAGES_MAX], awaits_replies = false;
	unsigned n_sinks = 0;

	weir_config_reach(graph->config, (int)weir_stage_index(stage), true, reached);
	for (unsigned i = 0; i < graph->n_stages; i++) {
		const struct weir_stage_traits *traits = &graph->stages[i].traits;

		awaits_replies |= reached[i] && traits->awaits_replies;
		if (!reached[i] || !traits->sink)
			continue;
		setting.rate.per_s = n_sinks++ ? 0 : traits->rate.per_s;
		setting.rate.packets |= traits->rate.packets;
		setting.overhead_bytes = WEIR_MAX(traits->framing.overhead_bytes, 0);
	}
	setting.turns_by_source = stage->traits.fair_key &&
				  weir_key_spec_implies(&(struct weir_key_spec){ WEIR_KEY_SRC_IP },
							stage->traits.fair_key);
	if (awaits_replies)
		setting.rate = (struct weir_rate){ .packets = true };
	return setting;
}

static void follow(const struct weir_stage *stage)
{
	struct weir_planner *planner = stage->planner;
	const struct weir_triage_setting setting = setting_of(stage);

	snprintf(planner->stage, sizeof(planner->stage), "%s", stage->config->name);
	weir_triage_set(planner->triage, &setting);
	TAILQ_REMOVE(&planner->all->planners, planner, link);
	TAILQ_INSERT_TAIL(&planner->all->planners, planner, link);
}

/* That of the stage itself in the running graph, or of one that it replaces. */
static struct weir_planner *inherited(const struct weir_stage *stage)
{
	const struct weir_graph *old = stage->graph->old;

	if (stage->old)
		return stage->old->planner;
	for (unsigned i = 0; old && i < old->n_stages; i++)
		if (old->stages[i].planner && old->stages[i].successor == stage)
			return old->stages[i].planner;
	return NULL;
}

bool weir_planner_take(struct weir_stage *stage)
{
	struct weir_triages *all = &stage->graph->datapath->triages;

	pthread_mutex_lock(&all->lock);
	stage->planner = inherited(stage) ?: find_or_create(all, stage->config->name);
	if (stage->planner && !stage->planner->refs++)
		follow(stage);
	pthread_mutex_unlock(&all->lock);
	return stage->planner;
}

void weir_planner_put(struct weir_planner *planner)
{
	pthread_mutex_lock(&planner->all->lock);
	planner->refs--;
	pthread_mutex_unlock(&planner->all->lock);
}

/* A stage that was renamed may have taken the name of one that is long gone. */
static bool is_superseded(const struct weir_planner *planner)
{
	for (const struct weir_planner *later = planner; (later = TAILQ_NEXT(later, link));)
		if (!strcmp(later->stage, planner->stage))
			return true;
	return false;
}

void weir_triages_follow(const struct weir_graph *graph, bool trim)
{
	struct weir_triages *all = &graph->datapath->triages;
	struct weir_planner *planner, *next;
	unsigned n_unused = 0;

	pthread_mutex_lock(&all->lock);
	for (unsigned i = 0; i < graph->n_stages; i++)
		if (graph->stages[i].planner)
			follow(&graph->stages[i]);
	TAILQ_FOREACH(planner, &all->planners, link)
	{
		if (planner->refs)
			continue;
		weir_triage_rest(planner->triage);
		n_unused++;
	}
	for (planner = TAILQ_FIRST(&all->planners); planner; planner = next) {
		next = TAILQ_NEXT(planner, link);
		if (!planner->refs &&
		    ((trim && n_unused > UNUSED_KEPT) || is_superseded(planner))) {
			destroy(planner);
			n_unused--;
		}
	}
	pthread_mutex_unlock(&all->lock);
}

void weir_planner_add_gate(struct weir_planner *planner, struct weir_gate *gate)
{
	pthread_mutex_lock(&planner->all->lock);
	weir_triage_add_gate(planner->triage, gate);
	pthread_mutex_unlock(&planner->all->lock);
}

void weir_planner_remove_gate(struct weir_planner *planner, struct weir_gate *gate)
{
	pthread_mutex_lock(&planner->all->lock);
	weir_triage_remove_gate(planner->triage, gate);
	pthread_mutex_unlock(&planner->all->lock);
}

uint64_t weir_triages_plan(struct weir_triages *all, uint64_t now_ns)
{
	uint64_t next_ns = now_ns + IDLE_PERIOD_NS;
	struct weir_planner *planner;

	pthread_mutex_lock(&all->lock);
	TAILQ_FOREACH(planner, &all->planners, link)
	{
		const uint64_t due_ns =
			planner->refs ? weir_triage_plan(planner->triage, now_ns) : WEIR_NEVER;

		next_ns = WEIR_MIN(next_ns, due_ns);
	}
	pthread_mutex_unlock(&all->lock);
	return next_ns;
}

unsigned weir_planner_floods(struct weir_planner *planner,
			     struct weir_flood floods[WEIR_FLOODS_KEPT])
{
	unsigned n;

	pthread_mutex_lock(&planner->all->lock);
	n = weir_triage_floods(planner->triage, floods);
	pthread_mutex_unlock(&planner->all->lock);
	return n;
}

bool weir_triages_get_usual(struct weir_triages *all, unsigned index, char stage[WEIR_NAME_SIZE],
			    uint8_t usual[WEIR_USUAL_BYTES])
{
	struct weir_planner *planner;

	pthread_mutex_lock(&all->lock);
	TAILQ_FOREACH(planner, &all->planners, link)
	if (!index--)
		break;
	if (planner) {
		memcpy(stage, planner->stage, WEIR_NAME_SIZE);
		weir_usual_encode(weir_triage_usual(planner->triage), usual);
	}
	pthread_mutex_unlock(&all->lock);
	return planner;
}

int weir_triages_set_usual(struct weir_triages *all, const char *stage,
			   const uint8_t usual[WEIR_USUAL_BYTES], struct weir_err *err)
{
	struct weir_planner *planner;
	int ret;

	pthread_mutex_lock(&all->lock);
	planner = find_or_create(all, stage);
	ret = planner ? weir_usual_decode(weir_triage_usual(planner->triage), usual, err)
		      : weir_fail(err, -ENOMEM, "out of memory");
	pthread_mutex_unlock(&all->lock);
	return ret;
}
