/* SPDX-License-Identifier: BSD-3-Clause */
#include "dpdk_app/engine/admission.h"

#include "dpdk_app/engine/following.h"
#include "dpdk_app/engine/siblings.h"

struct weir_admission *weir_admission_create(struct weir_node *node, struct weir_planner *planner)
{
	struct weir_admission *admission = weir_alloc(node->allocator, sizeof(*admission));

	if (!admission)
		return NULL;
	admission->node = node;
	admission->planner = planner;
	admission->plan_due_ns =
		node->datapath->params.mode == WEIR_ENGINE_STEPPED ? 0 : WEIR_NEVER;
	weir_planner_add_gate(planner, &admission->gate);
	return admission;
}

void weir_admission_destroy(struct weir_admission *admission)
{
	if (!admission)
		return;
	weir_planner_remove_gate(admission->planner, &admission->gate);
	weir_free(admission->node->allocator, admission);
}

struct frames {
	struct rte_mbuf *const *pkts;
	enum weir_link link;
};

static struct weir_view view_of(const void *ctx, unsigned i)
{
	const struct frames *frames = ctx;

	return weir_pkt_view(frames->pkts[i], frames->link);
}

void weir_admission_sample(struct weir_admission *admission, const struct weir_burst *burst)
{
	weir_gate_sample(&admission->gate, view_of,
			 &(struct frames){ burst->pkts, admission->node->datapath->link },
			 burst->n);
}

/*
 * Returns a bit for each packet that is not protected, and sets one in *odd for each that is not
 * plain.
 */
static uint64_t fill_columns(const struct weir_admission *admission, struct weir_columns *columns,
			     struct rte_mbuf *const *pkts, unsigned n, uint64_t *odd)
{
	const struct weir_node *node = admission->node;
	const struct weir_sample_secret secret = admission->gate.usual->secret;
	const enum weir_link link = node->datapath->link;
	struct weir_scan scan;
	uint64_t ordinary;

	weir_node_scan(node, &scan, pkts, n);
	*odd = weir_burst_mask(n) & ~scan.ordinary;
	weir_columns_begin(columns, n, scan.ipv4, scan.ordinary & ~scan.ipv4);
	for (uint64_t left = scan.ipv4; left; left &= left - 1)
		weir_columns_add_plain(columns, __builtin_ctzll(left), &secret,
				       weir_pkt_view(pkts[__builtin_ctzll(left)], link), false);
	for (uint64_t left = scan.ordinary & ~scan.ipv4; left; left &= left - 1)
		weir_columns_add_plain(columns, __builtin_ctzll(left), &secret,
				       weir_pkt_view(pkts[__builtin_ctzll(left)], link), true);
	for (uint64_t left = *odd; left; left &= left - 1)
		weir_columns_add_other(columns, __builtin_ctzll(left));
	weir_columns_read(columns, weir_gate_traits(&admission->gate));

	ordinary = scan.ordinary;
	for (uint64_t left = *odd; left; left &= left - 1) {
		const unsigned i = __builtin_ctzll(left);
		struct weir_sample sample;

		ordinary |= (uint64_t)!weir_node_classify(node, pkts[i]) << i;
		weir_sample_read(&sample, &secret, weir_pkt_view(pkts[i], link));
		weir_columns_put(columns, i, &sample);
	}
	return ordinary;
}

unsigned weir_admission_admit(struct weir_admission *admission, struct weir_store *store,
			      struct rte_mbuf **pkts, unsigned n, uint64_t *rationed)
{
	struct weir_columns columns;
	uint64_t odd;
	const uint64_t ordinary = fill_columns(admission, &columns, pkts, n, &odd);
	struct weir_verdicts verdicts =
		weir_gate_judge(&admission->gate, &columns, ordinary, weir_store_backlog(store),
				admission->node->lcore->now_ns);
	struct rte_mbuf *refused[WEIR_BURST_MAX];
	unsigned n_admitted = 0, n_refused = 0;

	if (odd & ordinary)
		verdicts.refused = weir_siblings_agree(admission->node, WEIR_ASK_REFUSED, pkts,
						       odd & ordinary, verdicts.refused);
	for (uint64_t left = verdicts.refused; left; left &= left - 1)
		refused[n_refused++] = pkts[__builtin_ctzll(left)];
	*rationed = 0;
	for (uint64_t left = weir_burst_mask(n) & ~verdicts.refused; left; left &= left - 1) {
		*rationed |= (verdicts.rationed >> __builtin_ctzll(left) & 1) << n_admitted;
		pkts[n_admitted++] = pkts[__builtin_ctzll(left)];
	}
	if (n_refused)
		weir_store_refuse(store, refused, n_refused, WEIR_DROP_TRIAGED);
	return n_admitted;
}

struct sieve {
	struct weir_admission *admission;
	struct weir_backlog left;
	struct weir_burst refused;
};

static bool is_short(const struct sieve *sieve)
{
	return weir_plan_fill(&sieve->admission->gate.plan, sieve->left) <= 1;
}

static bool take_if_refused(void *ctx, void *pkt)
{
	struct sieve *sieve = ctx;
	const struct weir_node *node = sieve->admission->node;

	if (is_short(sieve) || weir_pkt_continues_datagram(pkt) ||
	    !weir_gate_refuses(&sieve->admission->gate, weir_pkt_view(pkt, node->datapath->link),
			       node->lcore->now_ns))
		return false;
	sieve->left.pkts--;
	sieve->left.bytes -= WEIR_MIN(weir_pkt_bytes(pkt), UINT16_MAX);
	weir_burst_add(&sieve->refused, pkt);
	return true;
}

/* Drops a slice of the waiting packets that the present tree would have refused. */
static void sift(struct weir_admission *admission, struct weir_store *store)
{
	struct rte_mbuf *pkts[WEIR_BURST_MAX];
	struct sieve sieve = { admission, weir_store_backlog(store), { .pkts = pkts } };

	admission->sifting = admission->gate.plan.engaged && !is_short(&sieve) &&
			     !WEIR_STORE_CALL(store, sift, take_if_refused, &sieve);
	admission->node->lcore->moved = true;
	if (sieve.refused.n)
		weir_store_drop(store, pkts, sieve.refused.n, WEIR_DROP_TRIAGED);
}

void weir_admission_poll_backlog(struct weir_admission *admission, struct weir_store *store)
{
	if (weir_unlikely(admission->sifting))
		sift(admission, store);
	weir_gate_report(&admission->gate, weir_store_backlog(store),
			 WEIR_STORE_CALL(store, contenders));
}

unsigned weir_admission_take_plan(struct weir_admission *admission)
{
	struct weir_node *node = admission->node;
	const uint64_t n_floods = admission->gate.plan.n_floods;

	if (weir_gate_take_mail(&admission->gate, node->lcore->now_ns))
		admission->sifting = node->lcore->moved = true;
	return node->channel ? 0 : admission->gate.plan.n_floods - n_floods;
}
