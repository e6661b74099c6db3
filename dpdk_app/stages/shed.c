/* SPDX-License-Identifier: BSD-3-Clause */
/* shed drops the share of its packets that a variable in the `shed` map names. */
#include "dpdk_app/stages/stage.h"

struct options {
	char control[WEIR_NAME_SIZE];
	uint32_t initial_ppm;
	struct weir_optional_key by; /* absent: by packet */
	uint64_t salt;
	bool observe;
	char match[WEIR_EXPR_SIZE]; /* empty: every packet */
};

static const struct weir_field fields[] = {
	{ "control", "VAR", WEIR_FIELD_NAME, WEIR_OPTION(control),
	  "The variable that holds the fraction. Any number of stages may share one.",
	  .names = "variables", .required = true },
	{ "initial", "F", WEIR_FIELD_FRACTION, WEIR_OPTION(initial_ppm),
	  "The fraction to start with, if the variable is new." },
	{ "match", "\"EXPR\"|off", WEIR_FIELD_EXPR, WEIR_OPTION(match),
	  "Shed only among the packets that match.", .zero = "off" },
	{ "by", "packet|KEY", WEIR_FIELD_KEY, WEIR_OPTION(by),
	  "Draw for each packet, or drop whole keys by a hash on which all machines agree.",
	  .zero = "packet" },
	{ "salt", "N", WEIR_FIELD_NUMBER, WEIR_OPTION(salt), "Changes which keys the hash picks.",
	  .max = UINT64_MAX },
	{ "observe", "on|off", WEIR_FIELD_CHOICE, WEIR_OPTION(observe),
	  "Count what would be shed, but drop nothing.", .zero = "off" },
	{ NULL },
};

enum {
	MATCHED,
	OBSERVED
};

static void describe(const void *given, struct weir_stage_traits *traits)
{
	const struct options *options = given;

	traits->variable = options->control;
	traits->initial_ppm = options->initial_ppm;
	traits->match = *options->match ? options->match : NULL;
	traits->early.possible = !traits->match && !options->observe;
	traits->early.by = options->by.on ? &options->by.spec : NULL;
	traits->early.salt = options->salt;
	traits->early.counter = MATCHED;
}

static struct weir_stage_share measured_share(const struct weir_counters *recent, uint64_t span_ns)
{
	const uint64_t chosen = recent->dropped[WEIR_DROP_SHED] + recent->own[OBSERVED];

	return (struct weir_stage_share){ "measured_fraction", chosen, recent->own[MATCHED] };
}

#ifdef WEIR_PACKET_PATH
#include "bpf/shed_vars.h"
#include "core/shed/shedder.h"
#include "dpdk_app/engine/scan.h"

struct shed {
	struct weir_node node;
	bool observe;
	bool after_xdp; /* which may have judged its packets already */
	struct weir_shedder shedder;
};

static int shed_init(struct weir_node *node, const struct weir_node *old, struct weir_err *err)
{
	struct shed *shed = weir_node_as(struct shed, node);
	const struct weir_graph *graph = node->graph;
	const struct options *options = weir_stage_options(node->stage->config);
	struct weir_rng seeds = { graph->params->seed ^ (node->stage->id << 8 | node->channel) };

	shed->observe = options->observe;
	weir_shedder_init(&shed->shedder, options->by.on ? &options->by.spec : NULL, options->salt,
			  graph->protection.link, weir_rng_u64(&seeds));
	for (unsigned i = 0; i < graph->n_stages; i++)
		if (graph->stages[i].traits.source &&
		    weir_stage_output(graph, &graph->stages[i], 0) == node->stage)
			shed->after_xdp = graph->params->wire->sheds_early;
	return 0;
}

/* Draws go on where they were, so that frequent changes do not repeat the same ones. */
static void shed_adopt(struct weir_node *node, struct weir_node *old)
{
	weir_node_as(struct shed, node)->shedder.rng = weir_node_as(struct shed, old)->shedder.rng;
}

/* Which of the candidates the fraction drops. Protected ones are taken out of the candidates. */
static uint64_t choose(struct shed *shed, const struct weir_burst *burst, uint64_t *candidates,
		       uint64_t cutoff)
{
	const struct weir_protection *protection = &shed->node.graph->protection;
	struct weir_shedder *shedder = &shed->shedder;
	uint64_t drawn = shedder->by_key ? 0 : weir_shedder_draw(shedder, burst->n, cutoff);
	uint64_t chosen, ordinary = 0;
	uint64_t quick = 0; /* those for which `drawn` is the verdict */
	struct weir_scan scan;

	if (!shed->after_xdp) {
		weir_scan_burst(&scan, protection, burst->pkts, burst->n);
		ordinary = scan.ordinary;
		quick = shedder->by_key ? scan.ipv4 : ordinary;
	}
	if (shedder->by_key && quick)
		drawn = weir_shedder_drops_plain4(shedder, scan.data, burst->n, cutoff, &quick);
	chosen = drawn & quick & *candidates;

	for (uint64_t left = *candidates & ~quick; left; left &= left - 1) {
		const unsigned i = __builtin_ctzll(left);
		struct rte_mbuf *pkt = burst->pkts[i];
		struct weir_pkt_meta *meta = weir_pkt_meta(pkt);

		if (!(ordinary >> i & 1) &&
		    weir_classify(protection, pkt, shed->node.lcore->now_ns))
			*candidates &= ~(1ULL << i);
		else if (shed->after_xdp && (meta->flags & WEIR_PKT_JUDGED))
			meta->flags &= ~WEIR_PKT_JUDGED; /* a later shed may follow an rx too */
		else
			chosen |= (uint64_t)weir_shedder_drops(shedder, weir_pkt_frame(pkt), cutoff,
							       drawn >> i & 1)
				  << i;
	}
	return chosen;
}

/* Drops the chosen packets, and closes up the others in order. */
static void drop_chosen(struct weir_node *node, struct weir_burst *burst, uint64_t chosen)
{
	struct rte_mbuf *dropped[WEIR_BURST_MAX];
	unsigned n_dropped = 0, n_kept = 0;

	for (uint64_t left = chosen; left; left &= left - 1)
		dropped[n_dropped++] = burst->pkts[__builtin_ctzll(left)];
	for (uint64_t left = weir_burst_mask(burst->n) & ~chosen; left; left &= left - 1)
		burst->pkts[n_kept++] = burst->pkts[__builtin_ctzll(left)];
	burst->n = n_kept;
	burst->bytes -= weir_pkts_bytes(dropped, n_dropped);
	weir_node_drop(node, dropped, n_dropped, WEIR_DROP_SHED);
}

static unsigned shed_push(struct weir_node *node, const struct weir_burst *burst)
{
	struct shed *shed = weir_node_as(struct shed, node);
	const struct weir_stage *stage = node->stage;
	const uint32_t ppm = weir_shed_read_ppm(stage->shed_word);
	struct weir_burst kept = *burst;
	uint64_t candidates, chosen = 0;

	if (!weir_edge_ready(node->outputs))
		return 0;
	candidates =
		stage->match ? weir_burst_match(stage->match, burst) : weir_burst_mask(burst->n);
	if (ppm)
		chosen = choose(shed, burst, &candidates, weir_shed_cutoff(ppm));
	node->counters.own[MATCHED] += __builtin_popcountll(candidates);

	if (shed->observe)
		node->counters.own[OBSERVED] += __builtin_popcountll(chosen);
	else if (chosen)
		drop_chosen(node, &kept, chosen);
	if (kept.n)
		weir_edge_send(node->outputs, &kept);
	return burst->n;
}

static struct weir_room shed_room(const struct weir_node *node)
{
	return weir_edge_room(node->outputs);
}

static void shed_push_protected(struct weir_node *node, const struct weir_burst *burst)
{
	weir_edge_send_protected(node->outputs, burst);
}

const struct weir_node_ops weir_shed_ops = {
	.size = sizeof(struct shed),
	.init = shed_init,
	.adopt = shed_adopt,
	.room = shed_room,
	.push = shed_push,
	.push_protected = shed_push_protected,
};
#endif

const struct weir_stage_type weir_shed_type = {
	.name = "shed",
	.help = "Drop the fraction of packets that a variable holds.",
	.options = WEIR_STAGE_OPTIONS(fields, .initial_ppm = 0),
	.counters = {
		[MATCHED] = WEIR_MATCHED_COUNTER,
		[OBSERVED] = { "observed", "weir_stage_observed_packets_total",
			       "Packets that would have been shed without observe.", "would have been shed" },
	},
	.share = measured_share,
	.outputs = { .min = 1, .max = 1 },
	.traits = { .transparent = true },
	.describe = describe,
	.ops = WEIR_STAGE_OPS(weir_shed_ops),
};
