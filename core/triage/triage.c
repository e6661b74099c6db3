/* SPDX-License-Identifier: BSD-3-Clause */
#include "core/triage/triage.h"

#include "core/triage/capacity.h"
#include "core/triage/present.h"

#define CALM_PERIOD_NS (4 * WEIR_NS_PER_MS)
#define ALERT_PERIOD_NS (2 * WEIR_NS_PER_MS)
#define PLAN_PERIOD_NS (50 * WEIR_NS_PER_MS)

/* In a flood, enough to renew the present in each period of planning. */
#define FLOOD_SAMPLES_PER_S (WEIR_PRESENT_SAMPLES * 20)
#define CALM_SAMPLES_PER_S 8192
#define PRESENT_S 0.25
#define GLANCE_SAMPLES 64
#define LONG_GLANCE_SAMPLES 512
#define STALL_S 0.05

/* The backlog that is steered towards, and its bounds. */
#define QUEUE_S 0.01
#define QUEUE_LEAST_COST (4 * 1538)
#define QUEUES_IN_BUDGET 8
#define QUEUES_IN_MAX_AGE 4

/* Fair queueing copes with this many groups and newcomers. */
#define FEW_WAITING 64

/* Backlogs, in queues. */
#define ENGAGING_FILL 5
#define SURPRISING_FILL 3
#define SURPRISING_GROWTH 2

/* Loads, in links. */
#define SHARP_LOAD 2
#define LASTING_LOAD 1.25
#define RELEASING_LOAD 1.2
#define LOAD_MEMORY_S 0.1
#define RELEASE_NS WEIR_NS_PER_S

struct weir_triage {
	struct weir_triage_setting setting;
	struct weir_gate *gates;
	struct weir_rng rng;
	struct weir_plan plan;
	uint64_t now_ns, due_ns, planned_ns;

	struct weir_capacity capacity;
	double load, pps; /* running means */
	float fill;       /* of the fullest channel */
	uint64_t n_waiting;
	double unsampled_pkts, unsampled_s;

	uint64_t n_at_tree;   /* samples, when the last tree was grown */
	float fill_at_tree;   /* the least since then */
	uint64_t n_at_change; /* earlier samples show traffic that is no more */
	uint64_t change_ns;

	uint64_t epoch_ns;
	double epoch_offered, epoch_sent;
	bool epoch_engaged;
	unsigned this_epoch;
	struct weir_epoch epochs[2];

	struct weir_usual usual;
	struct weir_present present;
	struct weir_episodes episodes;
	struct weir_nursery nursery;
};

static double cost_of_window(const struct weir_triage *triage, const struct weir_window *window)
{
	return window->pkts * triage->plan.cost.of_packet +
	       window->bytes * triage->plan.cost.of_byte;
}

/* Plans. */

static double samples_per_s(const struct weir_triage *triage)
{
	return triage->plan.engaged || triage->fill > 1 ? FLOOD_SAMPLES_PER_S : CALM_SAMPLES_PER_S;
}

static void update_plan(struct weir_triage *triage)
{
	const struct weir_triage_setting *const setting = &triage->setting;
	const double queue_s =
		setting->max_age_ns
			? fmin(QUEUE_S, weir_seconds_of(setting->max_age_ns) / QUEUES_IN_MAX_AGE)
			: QUEUE_S;
	struct weir_plan *const plan = &triage->plan;

	plan->stride = (uint32_t)fmin(fmax(triage->pps / samples_per_s(triage), 1), UINT16_MAX);
	plan->queue_cost = (float)fmax(queue_s * triage->capacity.per_s / setting->n_channels,
				       QUEUE_LEAST_COST);
	plan->queue_pkts =
		(float)fmax((double)setting->budget / setting->n_channels / QUEUES_IN_BUDGET, 1);
	plan->count_stride =
		triage->usual.traffic.n
			? (uint32_t)fmin(fmax(round(triage->usual.stride), 1), UINT16_MAX)
			: plan->stride;
	for (struct weir_gate *gate = triage->gates; gate; gate = gate->next)
		gate->is_behind = true;
	triage->planned_ns = triage->now_ns;
}

static void post_plan(struct weir_triage *triage)
{
	for (struct weir_gate *gate = triage->gates; gate; gate = gate->next) {
		if (!gate->is_behind || atomic_load(&gate->has_mail))
			continue;
		gate->mail = triage->plan;
		atomic_store(&gate->has_mail, true);
		gate->is_behind = false;
	}
}

static void grow_tree(struct weir_triage *triage)
{
	const struct weir_present *const present = &triage->present;
	const struct weir_window window =
		weir_present_window(present, present->n_added - triage->n_at_change, PRESENT_S);
	struct weir_nursery *const nursery = &triage->nursery;

	for (unsigned age = 0; age < window.n; age++)
		nursery->present[age] = &present->samples[weir_present_place(present, age)];
	nursery->n_present = window.n;
	nursery->pps_each = window.pkts / window.n / window.seconds;
	nursery->cost = triage->plan.cost;
	nursery->capacity = triage->capacity.per_s;
	weir_tree_grow(&triage->plan.tree, nursery, &triage->usual);
	triage->plan.n_trees++;
	triage->n_at_tree = present->n_added;
	triage->fill_at_tree = triage->fill;
	update_plan(triage);
}

/* With no past, only the present can show what honest traffic is like, so that takes more. */
static void forget_all_but_a_glance(struct weir_triage *triage)
{
	const unsigned n = triage->usual.traffic.n ? GLANCE_SAMPLES : LONG_GLANCE_SAMPLES;

	triage->n_at_change = triage->present.n_added - WEIR_MIN(triage->present.n_added, n);
	triage->change_ns = triage->now_ns;
}

/* Floods. */

static unsigned few_waiting(const struct weir_triage *triage)
{
	return WEIR_MIN(FEW_WAITING, triage->setting.budget / 2);
}

/* A few hosts that open many flows at once look like a flood, until those flows repeat. */
static bool turns_will_do(const struct weir_triage *triage)
{
	const struct weir_present *const present = &triage->present;

	return triage->setting.turns_by_source &&
	       weir_present_is_from_few(present,
					weir_present_window(present, WEIR_PRESENT_SAMPLES / 2, 1).n,
					few_waiting(triage));
}

/* A sharp overload engages triage at once, and a mild one when it has lasted. */
static void watch(struct weir_triage *triage)
{
	const double capacity = triage->capacity.per_s;

	if (triage->fill <= ENGAGING_FILL || capacity <= 0 || !triage->present.n_added ||
	    triage->n_waiting <= few_waiting(triage) || turns_will_do(triage))
		return;

	const struct weir_window glance =
		weir_present_window(&triage->present, GLANCE_SAMPLES, PRESENT_S);
	const double offered = cost_of_window(triage, &glance), room = capacity * glance.seconds;

	if (offered >= SHARP_LOAD * room)
		forget_all_but_a_glance(triage);
	else if (triage->load <= LASTING_LOAD * capacity)
		return;
	triage->plan.engaged = triage->epoch_engaged = true;
	triage->plan.n_floods++;
	weir_episodes_begin(&triage->episodes, triage->now_ns, offered, room);
	grow_tree(triage);
}

static void release(struct weir_triage *triage)
{
	weir_episodes_end(&triage->episodes, &triage->usual.traffic);
	triage->plan.engaged = false;
	update_plan(triage);
}

/* A tree from a glance misses the rare kinds, so it must not stand for long. */
static bool has_seen_much_more(const struct weir_triage *triage)
{
	const uint64_t n_used = triage->n_at_tree - triage->n_at_change;

	return n_used < WEIR_PRESENT_SAMPLES / 2 && triage->present.n_added - triage->n_at_change >=
							    4 * WEIR_MAX(n_used, GLANCE_SAMPLES);
}

/* A backlog that outgrows the tree means that the flood has changed. */
static void follow(struct weir_triage *triage, double seconds, double offered)
{
	const double capacity = triage->capacity.per_s;
	const bool surprised =
		triage->fill > SURPRISING_FILL &&
		triage->fill > triage->fill_at_tree + SURPRISING_GROWTH &&
		triage->present.n_added - triage->n_at_tree >= GLANCE_SAMPLES * 3 / 4;

	if (triage->load > RELEASING_LOAD * capacity) {
		weir_episodes_extend(&triage->episodes, triage->now_ns, offered, capacity * seconds,
				     &triage->usual.traffic);
	} else if (triage->now_ns - weir_episodes_latest(&triage->episodes)->end_ns > RELEASE_NS) {
		release(triage);
		return;
	}
	triage->fill_at_tree = fminf(triage->fill_at_tree, triage->fill);
	if (surprised && weir_seconds_of(triage->now_ns - triage->change_ns) > PRESENT_S)
		forget_all_but_a_glance(triage);
	if (!surprised && !has_seen_much_more(triage) &&
	    triage->now_ns - triage->planned_ns < PLAN_PERIOD_NS)
		return;
	if (turns_will_do(triage))
		release(triage);
	else
		grow_tree(triage);
}

/* Learning. */

static void end_epoch(struct weir_triage *triage)
{
	const double seconds = weir_seconds_of(triage->now_ns - triage->epoch_ns);
	const double room = fmax(triage->capacity.per_s * seconds, triage->epoch_sent);
	struct weir_epoch *const ended = &triage->epochs[triage->this_epoch];
	struct weir_epoch *const earlier = &triage->epochs[triage->this_epoch ^= 1];

	/* A long silence does not count as calm time. */
	ended->seconds = fmin(seconds, weir_seconds_of(2 * WEIR_EPOCH_NS));
	if (!triage->epoch_engaged && triage->epoch_offered <= LASTING_LOAD * room)
		weir_usual_learn(&triage->usual, earlier, &triage->rng);
	else
		weir_epoch_clear(ended);
	weir_epoch_clear(earlier);
	triage->epoch_ns = triage->now_ns;
	triage->epoch_offered = triage->epoch_sent = 0;
	triage->epoch_engaged = triage->plan.engaged;
}

static void take_sample(struct weir_triage *triage, struct weir_sample sample,
			struct weir_portion portion)
{
	weir_seniors_look_up(&triage->usual.seniors, &sample);
	weir_present_add(&triage->present, &sample, portion);
	if (triage->plan.engaged)
		weir_episodes_note(&triage->episodes, &sample, portion.pkts,
				   weir_tree_chance(&triage->plan.tree, &sample), &triage->rng);
	else
		weir_epoch_add(&triage->epochs[triage->this_epoch], &triage->usual, &sample,
			       portion.pkts, &triage->rng);
}

static void take_samples(struct weir_triage *triage)
{
	struct weir_portion portion = { .begins_batch = true };
	unsigned n = 0;

	for (struct weir_gate *gate = triage->gates; gate; gate = gate->next)
		n += gate->n_collected - WEIR_GATE_READ(gate->n_read);
	if (!n)
		return;
	portion.pkts = (float)fmax(triage->unsampled_pkts / n, 1);
	portion.seconds = (float)(triage->unsampled_s / n);
	triage->unsampled_pkts = triage->unsampled_s = 0;
	for (struct weir_gate *gate = triage->gates; gate; gate = gate->next) {
		for (uint32_t i = WEIR_GATE_READ(gate->n_read); i != gate->n_collected; i++) {
			take_sample(triage, gate->samples[i % WEIR_GATE_SAMPLES], portion);
			portion.begins_batch = false;
		}
		atomic_store(&gate->n_read, gate->n_collected);
	}
}

/* Returns what the gates have counted since the last time. n_lulls is that of the busiest. */
static struct weir_gate_counts collect(struct weir_triage *triage)
{
	struct weir_gate_counts sum = { .n_lulls = UINT64_MAX };

	triage->fill = 0;
	triage->n_waiting = 0;
	for (struct weir_gate *gate = triage->gates; gate; gate = gate->next) {
		const struct weir_gate_counts then = gate->collected;
		const struct weir_gate_counts *const now = &gate->collected;
		const struct weir_backlog backlog = weir_gate_backlog(gate);

		weir_gate_collect(gate);
		sum.offered_pkts += now->offered_pkts - then.offered_pkts;
		sum.offered_bytes += now->offered_bytes - then.offered_bytes;
		sum.sent_pkts += now->sent_pkts - then.sent_pkts;
		sum.sent_bytes += now->sent_bytes - then.sent_bytes;
		sum.n_lulls = WEIR_MIN(sum.n_lulls, backlog.pkts ? now->n_lulls - then.n_lulls : 1);
		triage->fill = fmaxf(triage->fill, weir_plan_fill(&triage->plan, backlog));
		triage->n_waiting += WEIR_GATE_READ(gate->n_waiting);
	}
	return sum;
}

static void step(struct weir_triage *triage, double seconds)
{
	const struct weir_gate_counts counts = collect(triage);
	const struct weir_cost cost = triage->plan.cost;
	const double offered =
		(double)weir_cost_of(cost, counts.offered_pkts, counts.offered_bytes);
	const double sent = (double)weir_cost_of(cost, counts.sent_pkts, counts.sent_bytes);
	const double weight = -expm1(-seconds / LOAD_MEMORY_S);
	const double pps = (double)counts.offered_pkts / seconds;
	const bool stalled = seconds > STALL_S && triage->pps * seconds > WEIR_PRESENT_SAMPLES;
	const bool surges = pps > 4 * samples_per_s(triage) * triage->plan.stride;

	weir_capacity_note(&triage->capacity, seconds, sent, counts.n_lulls);
	triage->load += (offered / seconds - triage->load) * weight;
	triage->pps += (pps - triage->pps) * (surges ? 1 : weight);
	triage->epoch_offered += offered;
	triage->epoch_sent += sent;
	triage->unsampled_pkts += (double)counts.offered_pkts;
	triage->unsampled_s += seconds;
	take_samples(triage);
	/* The machine has stalled, so these samples seem sparser than the traffic is. */
	if (stalled) {
		triage->n_at_change = triage->n_at_tree = triage->present.n_added;
		triage->planned_ns = triage->now_ns;
	}
	if (triage->plan.engaged)
		follow(triage, seconds, offered);
	else
		watch(triage);
	if (triage->now_ns - triage->epoch_ns >= WEIR_EPOCH_NS)
		end_epoch(triage);
	if (surges || triage->now_ns - triage->planned_ns >= PLAN_PERIOD_NS)
		update_plan(triage);
}

uint64_t weir_triage_plan(struct weir_triage *triage, uint64_t now_ns)
{
	const uint64_t then_ns = triage->now_ns;

	if (now_ns < triage->due_ns)
		return triage->due_ns;
	triage->now_ns = now_ns;
	if (triage->due_ns)
		step(triage, weir_seconds_of(now_ns - then_ns));
	else
		triage->epoch_ns = now_ns;
	post_plan(triage);
	triage->due_ns = now_ns + (triage->plan.engaged || triage->fill > 1 ? ALERT_PERIOD_NS
									    : CALM_PERIOD_NS);
	return triage->due_ns;
}

/* Setting up. */

struct weir_triage *weir_triage_create(uint64_t seed, weir_flood_fn *on_flood, void *ctx)
{
	struct weir_triage *const triage = weir_alloc(NULL, sizeof(*triage));

	if (!triage)
		return NULL;
	/* Other users of the seed draw from its own sequence. */
	triage->rng.state = weir_rng_u64(&(struct weir_rng){ ~seed });
	triage->episodes.on_flood = on_flood;
	triage->episodes.ctx = ctx;
	weir_usual_init(&triage->usual, &triage->rng);
	weir_triage_set(triage, &(struct weir_triage_setting){ .n_channels = 1, .budget = 1 });
	return triage;
}

void weir_triage_destroy(struct weir_triage *triage)
{
	weir_free(NULL, triage);
}

void weir_triage_set(struct weir_triage *triage, const struct weir_triage_setting *setting)
{
	const struct weir_rate rate = setting->rate, old_rate = triage->setting.rate;

	if (rate.packets != old_rate.packets)
		triage->load = triage->epoch_offered = triage->epoch_sent = 0;
	if (rate.per_s != old_rate.per_s || rate.packets != old_rate.packets) {
		const double per_s =
			(double)rate.per_s * (rate.packets ? WEIR_NOMINAL_FRAME_BYTES : 1.0 / 8);

		/* With no rate the old measure stands until there is a new one. */
		triage->capacity =
			(struct weir_capacity){ per_s > 0 ? per_s : triage->capacity.per_s };
	}
	triage->setting = *setting;
	triage->plan.cost = rate.packets ? (struct weir_cost){ WEIR_NOMINAL_FRAME_BYTES, 0 }
					 : (struct weir_cost){ setting->overhead_bytes, 1 };
	update_plan(triage);
}

void weir_triage_add_gate(struct weir_triage *triage, struct weir_gate *gate)
{
	gate->usual = &triage->usual;
	gate->plan = triage->plan;
	gate->rng.state = weir_rng_u64(&triage->rng);
	gate->next = triage->gates;
	triage->gates = gate;
}

void weir_triage_remove_gate(struct weir_triage *triage, struct weir_gate *gate)
{
	struct weir_gate **link = &triage->gates;

	while (*link != gate)
		link = &(*link)->next;
	*link = gate->next;
}

void weir_triage_rest(struct weir_triage *triage)
{
	if (triage->plan.engaged)
		release(triage);
}

unsigned weir_triage_floods(struct weir_triage *triage, struct weir_flood floods[WEIR_FLOODS_KEPT])
{
	return weir_episodes_list(&triage->episodes, &triage->usual.traffic, floods);
}

struct weir_usual *weir_triage_usual(struct weir_triage *triage)
{
	return &triage->usual;
}
