/* SPDX-License-Identifier: BSD-3-Clause */
#include "core/balance/balancer.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define LEASES WEIR_BALANCER_LEASES
#define THROUGHPUT "throughput"

/* Smoothing alone would never let a rate reach zero. */
#define IDLE_PPS 0.05

/*
 * A metric counts only if it is some worker's possible bottleneck. Otherwise noise in one that is
 * near zero would move leases, and one that ignores load, such as memory, would forbid every move.
 * Both are shares of the limit: one absolute, one relative to the fullest metric.
 */
#define RELEVANT_FILL 0.05
#define RELEVANT_SHARE 0.5

/* A worker that takes part. */
struct member {
	struct weir_balancer_worker *worker;
	uint8_t index;
	struct weir_worker view; /* the metrics that it is judged by, extrapolated as leases move */
	bool silent;             /* it has no relevant metric */
	bool receives;
	double rate_pps, quota_pps;
	unsigned leases, gave, took;
};

struct round {
	struct weir_balancer *balancer;
	const struct weir_balancer_settings *settings;
	struct member members[WEIR_BALANCER_WORKERS_MAX];
	unsigned n_members, moved;
	struct weir_peer_load peers;
	bool by_throughput; /* every view is of throughput */
};

struct lease {
	double rate_pps;
	unsigned index;
};

/* NOLINTBEGIN(bugprone-macro-parentheses): p is a name to declare */
#define FOR_MEMBER(p, round)                                                                       \
	for (struct member *p = (round)->members; p < (round)->members + (round)->n_members; p++)
/* NOLINTEND(bugprone-macro-parentheses) */

enum weir_worker_state weir_worker_state(const struct weir_worker *worker, bool link_down,
					 uint64_t now_ns, uint64_t expiry_ns)
{
	if (link_down)
		return WEIR_WORKER_LINK_DOWN;
	if (!worker->updated)
		return WEIR_WORKER_UNREPORTED;
	if (weir_worker_older_than(worker, now_ns, expiry_ns))
		return WEIR_WORKER_EXPIRED;
	if (!weir_worker_valid(worker))
		return WEIR_WORKER_INVALID;
	return weir_worker_failing(worker) ? WEIR_WORKER_FAILING : WEIR_WORKER_OK;
}

const char *weir_worker_state_name(enum weir_worker_state state)
{
	static const char *const names[] = {
		[WEIR_WORKER_OK] = "ok",           [WEIR_WORKER_UNREPORTED] = "unreported",
		[WEIR_WORKER_FAILING] = "failing", [WEIR_WORKER_INVALID] = "invalid",
		[WEIR_WORKER_EXPIRED] = "expired", [WEIR_WORKER_LINK_DOWN] = "link-down",
	};

	return names[state];
}

static double ratio(uint32_t ppm)
{
	return (double)ppm / WEIR_PPM;
}

void weir_balancer_measure(struct weir_balancer *balancer,
			   const struct weir_balancer_settings *settings,
			   const uint64_t pkts[LEASES], uint64_t elapsed_ns)
{
	const double alpha = balancer->measured ? ratio(settings->alpha_ppm) : 1;

	balancer->measured = false;
	for (unsigned i = 0; i < LEASES; i++)
		balancer->measured |= pkts[i] > 0;
	for (unsigned i = 0; i < LEASES; i++) {
		const double pps = (double)pkts[i] * WEIR_NS_PER_S / (double)elapsed_ns;
		double *rate = &balancer->rate_pps[i];

		*rate = alpha * pps + (1 - alpha) * *rate;
		if (!balancer->measured || (!pkts[i] && *rate < IDLE_PPS))
			*rate = 0;
	}
}

/* The largest share of its limit that any member's metric takes: this one, or with NULL any. */
static double peak_fill(struct round *round, const char *name)
{
	double peak = 0;

	FOR_MEMBER(p, round)
	{
		for (unsigned i = 0; !p->silent && i < p->worker->metrics->n_metrics; i++) {
			const struct weir_metric *metric = &p->worker->metrics->metrics[i];

			if (metric->sampled && (!name || !strcmp(metric->name, name)))
				peak = fmax(peak, metric->value / metric->limit);
		}
	}
	return peak;
}

static double mean_of(struct round *round, const char *name)
{
	double sum = 0;
	unsigned n = 0;

	FOR_MEMBER(p, round)
	{
		const struct weir_metric *metric = weir_worker_metric(&p->view, name);

		if (metric) {
			sum += metric->value;
			n++;
		}
	}
	return sum / n;
}

static void view_relevant_metrics(struct round *round)
{
	const double least = fmax(RELEVANT_FILL, fmin(1, RELEVANT_SHARE * peak_fill(round, NULL)));

	FOR_MEMBER(p, round)
	{
		for (unsigned i = 0; !p->silent && i < p->worker->metrics->n_metrics; i++) {
			const struct weir_metric *metric = &p->worker->metrics->metrics[i];

			if (metric->sampled && peak_fill(round, metric->name) >= least)
				p->view.metrics[p->view.n_metrics++] = *metric;
		}
	}
	FOR_MEMBER(p, round)
	{
		p->silent = !p->view.n_metrics;
		for (unsigned i = 0; i < p->view.n_metrics; i++)
			p->view.metrics[i].mean = mean_of(round, p->view.metrics[i].name);
	}
}

/* The default metric: its rate in per cent of the mean. All zero, not NaN, when nothing flows. */
static void view_throughput(const struct round *round, struct member *member)
{
	const bool idle = round->peers.mean_rate == 0;

	member->view.n_metrics = 1;
	member->view.metrics[0] = (struct weir_metric){
		.name = THROUGHPUT,
		.sampled = true,
		.value = idle ? 0 : 100 * member->rate_pps / round->peers.mean_rate,
		.mean = idle ? 0 : 100,
	};
}

static void begin_round(struct round *round, struct weir_balancer_worker *workers,
			unsigned n_workers)
{
	const struct weir_balancer *balancer = round->balancer;
	double total_pps = 0;
	unsigned leases = 0;

	for (unsigned w = 0; w < n_workers; w++) {
		struct member *member = &round->members[round->n_members];

		if (workers[w].state > WEIR_WORKER_UNREPORTED)
			continue;
		round->n_members++;
		member->worker = &workers[w];
		member->index = w;
		member->receives = true;
		member->silent = workers[w].state == WEIR_WORKER_UNREPORTED ||
				 weir_worker_uses_default(workers[w].metrics);
		for (unsigned i = 0; i < LEASES; i++) {
			member->leases += balancer->owner[i] == w;
			member->rate_pps += balancer->owner[i] == w ? balancer->rate_pps[i] : 0;
		}
	}
	/* The leases of failing and invalid workers cannot move, so the means leave them out. */
	for (unsigned i = 0; i < LEASES; i++) {
		const enum weir_worker_state state = workers[balancer->owner[i]].state;

		if (state != WEIR_WORKER_FAILING && state != WEIR_WORKER_INVALID) {
			total_pps += balancer->rate_pps[i];
			leases++;
		}
	}
	leases /= WEIR_MAX(1, round->n_members);
	round->peers.mean_rate = total_pps / WEIR_MAX(1, round->n_members);
	round->peers.mean_leases = WEIR_MAX(1, leases);
	view_relevant_metrics(round);
}

static bool has_room(const struct round *round, const struct member *member)
{
	return !round->settings->max_leases || member->leases < round->settings->max_leases;
}

/* Throughput decides a move only if the donor or the receiver reports no relevant metric. */
static bool may_receive(const struct round *round, const struct member *to,
			const struct member *from)
{
	return to->receives && to != from && has_room(round, to) &&
	       (!from || !round->by_throughput || to->silent || from->silent);
}

static struct member *top_receiver(struct round *round, const struct member *from)
{
	struct member *top = NULL;
	double top_room = 0;

	FOR_MEMBER(p, round)
	{
		const double room = weir_worker_headroom(&p->view);

		if (may_receive(round, p, from) &&
		    (!top || room > top_room || (room == top_room && p->leases < top->leases))) {
			top = p;
			top_room = room;
		}
	}
	return top;
}

/* from is NULL for a worker that takes no part. A donor's metrics fall only when it reports. */
static void move_lease(struct round *round, unsigned lease, struct member *from, struct member *to)
{
	const double rate_pps = round->balancer->rate_pps[lease];

	round->balancer->owner[lease] = to->index;
	round->moved++;
	to->rate_pps += rate_pps;
	to->leases++;
	to->took++;
	if (from) {
		round->balancer->rescued_from[lease] = 0;
		from->rate_pps -= rate_pps;
		from->leases--;
		from->gave++;
	}
}

static int compare_leases(const void *left, const void *right)
{
	const struct lease *a = left, *b = right;

	if (a->rate_pps != b->rate_pps)
		return a->rate_pps > b->rate_pps ? -1 : 1;
	return a->index < b->index ? -1 : 1;
}

/* Lists a worker's leases by falling rate, and returns how many. */
static unsigned list_leases(const struct weir_balancer *balancer, unsigned owner, bool idle_too,
			    struct lease *leases)
{
	unsigned n = 0;

	for (unsigned i = 0; i < LEASES; i++)
		if (balancer->owner[i] == owner && (idle_too || balancer->rate_pps[i] > 0))
			leases[n++] = (struct lease){ balancer->rate_pps[i], i };
	qsort(leases, n, sizeof(*leases), compare_leases);
	return n;
}

static void describe_action(struct weir_decision *decision, unsigned gave, unsigned took)
{
	const unsigned n = gave ? gave : took;

	if (gave && took)
		snprintf(decision->action, sizeof(decision->action), "gave %u and took %u leases",
			 gave, took);
	else if (n)
		snprintf(decision->action, sizeof(decision->action), "%s %u lease%s",
			 gave ? "gave" : "took", n, n == 1 ? "" : "s");
}

static unsigned end_round(struct round *round)
{
	FOR_MEMBER(p, round)
	describe_action(&p->worker->decision, p->gave, p->took);
	return round->moved;
}

#define explain(worker, ...)                                                                       \
	snprintf((worker)->decision.reason, sizeof((worker)->decision.reason), __VA_ARGS__)

static void evacuate(struct round *round, struct weir_balancer_worker *lost, unsigned index)
{
	struct weir_balancer *balancer = round->balancer;
	const char *cause =
		lost->state == WEIR_WORKER_EXPIRED ? "stopped reporting" : "has no link";
	const double usual_pps = round->peers.mean_rate / round->peers.mean_leases;
	struct lease leases[LEASES];
	const unsigned n = list_leases(balancer, index, true, leases);

	for (unsigned i = 0; i < n; i++) {
		struct member *to = top_receiver(round, NULL);

		if (!to)
			return;
		if (!balancer->rescued_from[leases[i].index])
			balancer->rescued_from[leases[i].index] = 1 + index;
		move_lease(round, leases[i].index, NULL, to);
		/* Count an idle lease as an average one, or one worker would get them all. */
		weir_worker_add_rate(&to->view, &round->peers,
				     leases[i].rate_pps > 0 ? leases[i].rate_pps : usual_pps);
		describe_action(&lost->decision, i + 1, 0);
		explain(lost, "it %s", cause);
		explain(to->worker, "%s %s", lost->name, cause);
	}
}

/* Gives a recovered worker its idle leases back. Rebalancing moves only busy ones. */
static void return_idle_leases(struct round *round)
{
	const struct weir_balancer *balancer = round->balancer;
	struct member *member_of[WEIR_BALANCER_WORKERS_MAX + 1] = { 0 };

	FOR_MEMBER(p, round)
	member_of[1 + p->index] = p;
	for (unsigned i = 0; i < LEASES; i++) {
		struct member *from = member_of[1 + balancer->owner[i]];
		struct member *to = member_of[balancer->rescued_from[i]];

		if (!from || !to || from == to || balancer->rate_pps[i] > 0 || !has_room(round, to))
			continue;
		move_lease(round, i, from, to);
		explain(from->worker, "%s is back", to->worker->name);
		explain(to->worker, "it is back");
	}
}

unsigned weir_balancer_rescue(struct weir_balancer *balancer,
			      const struct weir_balancer_settings *settings,
			      struct weir_balancer_worker *workers, unsigned n_workers)
{
	struct round round = { balancer, settings };

	begin_round(&round, workers, n_workers);
	FOR_MEMBER(p, &round)
	if (p->silent)
		view_throughput(&round, p);
	return_idle_leases(&round);
	for (unsigned w = 0; w < n_workers; w++)
		if (workers[w].state >= WEIR_WORKER_EXPIRED)
			evacuate(&round, &workers[w], w);
	return end_round(&round);
}

uint64_t weir_balancer_dead_workers(const struct weir_balancer_worker *workers, unsigned n_workers)
{
	uint64_t expired = 0;
	bool any_alive = false;

	for (unsigned w = 0; w < n_workers; w++) {
		expired |= (uint64_t)(workers[w].state == WEIR_WORKER_EXPIRED) << w;
		any_alive |= workers[w].state < WEIR_WORKER_EXPIRED;
	}
	return any_alive ? expired : 0;
}

/* Sets the quota of each donor for one metric, and -1 for the rest. Returns the sum, or -1. */
static double set_quotas(struct round *round, const char *name)
{
	const double threshold = ratio(round->settings->threshold_ppm);
	const struct weir_metric *highest = NULL;
	bool triggered = false, any_high = false;
	double sum = 0;

	FOR_MEMBER(p, round)
	{
		const struct weir_metric *m = weir_worker_metric(&p->view, name);

		if (!m)
			continue;
		if (p->silent || !round->by_throughput)
			triggered |= fabs(m->value - m->mean) > threshold * m->mean ||
				     weir_metric_above_limit(m);
		any_high |= m->value >= m->mean * (1 + threshold) || weir_metric_above_limit(m);
		if (!highest || m->value > highest->value)
			highest = m;
	}
	FOR_MEMBER(p, round)
	{
		const struct weir_metric *m = weir_worker_metric(&p->view, name);

		p->quota_pps = -1;
		if (!triggered || !m)
			continue;
		if (m->value >= m->mean * (1 + threshold) || weir_metric_above_limit(m) ||
		    (!any_high && m == highest)) {
			p->quota_pps = fmax(0, p->rate_pps * ((m->value - m->mean) / m->value *
							      ratio(round->settings->damping_ppm)));
			sum += p->quota_pps;
		}
	}
	return triggered ? sum : -1;
}

/* The metric that asks for the most load to move, or NULL. */
static const char *choose_metric(struct round *round)
{
	const char *chosen = NULL;
	double largest = -1;

	FOR_MEMBER(p, round)
	{
		for (unsigned i = 0; i < p->view.n_metrics; i++) {
			const double sum = set_quotas(round, p->view.metrics[i].name);

			if (sum > largest) {
				largest = sum;
				chosen = p->view.metrics[i].name;
			}
		}
	}
	return chosen;
}

static bool offer(struct round *round, struct member *donor, const struct lease *lease)
{
	struct member *to = top_receiver(round, donor);

	if (!to || weir_worker_would_exceed(&to->view, &round->peers, lease->rate_pps))
		return false;
	move_lease(round, lease->index, donor, to);
	weir_worker_add_rate(&to->view, &round->peers, lease->rate_pps);
	return true;
}

/* Picks leases smaller than `rate_pps` that add up to no more than `sum_pps`; returns their sum. */
static double pick_change(const struct round *round, const struct member *member, double rate_pps,
			  double sum_pps, bool picked[LEASES])
{
	struct lease leases[LEASES];
	const unsigned n = list_leases(round->balancer, member->index, false, leases);
	double sum = 0;

	memset(picked, 0, LEASES * sizeof(*picked));
	for (unsigned i = 0; i < n; i++) {
		if (leases[i].rate_pps < rate_pps && sum + leases[i].rate_pps <= sum_pps) {
			picked[leases[i].index] = true;
			sum += leases[i].rate_pps;
		}
	}
	return sum;
}

/*
 * Two large leases on one worker would stay there for good, since neither fits anywhere. So one
 * is traded for smaller ones, if that leaves both workers clearly below where the donor was.
 */
static bool trade(struct round *round, struct member *donor, const char *name,
		  const struct lease *big)
{
	const struct weir_metric *high = weir_worker_metric(&donor->view, name);
	const double pps_per_point = round->peers.mean_rate / high->mean;
	double best_peak = high->value - high->mean * ratio(round->settings->threshold_ppm) / 4;
	bool picked[LEASES], change[LEASES];
	struct member *partner = NULL;

	FOR_MEMBER(p, round)
	{
		const struct weir_metric *low = weir_worker_metric(&p->view, name);
		double net_pps, peak;

		if (!low || !may_receive(round, p, donor) || weir_worker_above_any(&p->view))
			continue;
		net_pps = (high->value - low->value) / 2 * pps_per_point;
		net_pps = big->rate_pps -
			  pick_change(round, p, big->rate_pps, big->rate_pps - net_pps, picked);
		peak = fmax(weir_metric_with_rate(low, &round->peers, net_pps),
			    weir_metric_with_rate(high, &round->peers, -net_pps));
		if (peak < best_peak) {
			best_peak = peak;
			partner = p;
			memcpy(change, picked, sizeof(change));
		}
	}
	if (!partner)
		return false;
	partner->receives = false;
	move_lease(round, big->index, donor, partner);
	for (unsigned i = 0; i < LEASES; i++)
		if (change[i] && has_room(round, donor))
			move_lease(round, i, partner, donor);
	return true;
}

/* Returns whether anything moved. */
static bool donate(struct round *round, struct member *donor, const char *name)
{
	struct lease leases[LEASES], smallest;
	unsigned n = list_leases(round->balancer, donor->index, false, leases);
	const bool idle = !n;
	bool moved = false;

	/* Idle leases would bring no relief, so only a donor that has no others offers one. */
	if (idle)
		n = list_leases(round->balancer, donor->index, true, leases);
	if (!n)
		return false;
	if (idle)
		return offer(round, donor, &leases[weir_rng_below(&round->balancer->rng, n)]);

	smallest = leases[n - 1];
	for (unsigned left = n; left; left--) {
		struct lease *lease = &leases[weir_rng_below(&round->balancer->rng, left)];

		if (lease->rate_pps < donor->quota_pps && offer(round, donor, lease)) {
			donor->quota_pps -= lease->rate_pps;
			moved = true;
		}
		*lease = leases[left - 1];
	}
	if (moved || !round->settings->overshoot)
		return moved;
	return offer(round, donor, &smallest) || (n > 1 && trade(round, donor, name, &smallest));
}

static void explain_load(struct member *member, const char *name)
{
	const struct weir_metric *m = weir_worker_metric(&member->view, name);

	if (!m)
		explain(member->worker, "others were high in %s", name);
	else if (weir_metric_above_limit(m))
		explain(member->worker, "%s was %.1f, over its limit of %d; the mean was %.1f",
			name, m->value, m->limit, m->mean);
	else
		explain(member->worker, "%s was %.1f; the mean was %.1f", name, m->value, m->mean);
}

static void rebalance(struct round *round)
{
	const char *name = choose_metric(round);

	if (!name)
		return;
	set_quotas(round, name);
	FOR_MEMBER(p, round)
	if (p->receives && !p->gave && !p->took)
		explain_load(p, name);
	for (;;) {
		struct member *donor = NULL;

		FOR_MEMBER(p, round)
		if (p->quota_pps > (donor ? donor->quota_pps : -1))
			donor = p;
		if (!donor)
			return;
		if (!donate(round, donor, name))
			snprintf(donor->worker->decision.action,
				 sizeof(donor->worker->decision.action),
				 "kept its leases, as none fits elsewhere");
		donor->quota_pps = -1;
	}
}

static bool over_a_limit(const struct weir_worker *view)
{
	for (unsigned i = 0; i < view->n_metrics; i++)
		if (weir_metric_above_limit(&view->metrics[i]))
			return true;
	return false;
}

unsigned weir_balancer_round(struct weir_balancer *balancer,
			     const struct weir_balancer_settings *settings,
			     struct weir_balancer_worker *workers, unsigned n_workers)
{
	struct round round = { balancer, settings };

	if (!settings->every_rounds || balancer->rounds++ % settings->every_rounds)
		return 0;
	begin_round(&round, workers, n_workers);
	if (round.n_members < 2)
		return 0;

	/* First balance those that report, by their metrics. Then the rest, by throughput. */
	FOR_MEMBER(p, &round)
	p->receives = !p->silent;
	rebalance(&round);

	round.by_throughput = true;
	FOR_MEMBER(p, &round)
	{
		p->receives = !over_a_limit(&p->view);
		view_throughput(&round, p);
	}
	rebalance(&round);
	return end_round(&round);
}
