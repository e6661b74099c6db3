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
	traits->early.possible =
		!traits->match && !options->observe && !(options->by.spec.parts & WEIR_KEY_DETAILS);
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
#include "dpdk_app/engine/burst_match.h"

struct shed {
	struct weir_node node;
	bool seeded, observe;
	bool after_xdp; /* which may have judged its packets already */
	struct weir_shedder shedder;
};

static void update(struct weir_node *node, const struct weir_vertex *vertex)
{
	struct shed *shed = weir_node_as(struct shed, node);
	const struct weir_engine_params *params = &node->datapath->params;
	const struct options *options = node->options;
	const struct weir_rng draws = shed->shedder.rng;
	struct weir_rng seeds = { params->seed ^ (vertex->stage->id << 8 | node->channel) };

	weir_shedder_init(&shed->shedder, options->by.on ? &options->by.spec : NULL, options->salt,
			  node->datapath->link, weir_rng_u64(&seeds));
	/* Draws go on where they were, so that frequent changes do not repeat the same ones. */
	if (shed->seeded)
		shed->shedder.rng = draws;
	shed->seeded = true;
	shed->observe = options->observe;
	shed->after_xdp = false;
	for (unsigned i = 0; params->wire->sheds_early && i < vertex->n_inputs; i++)
		shed->after_xdp |= vertex->inputs[i].from->sender->traits.source;
}

struct viewed_burst {
	struct rte_mbuf **pkts;
	enum weir_link link;
};

WEIR_INLINE struct weir_view view_of(const void *viewed, unsigned i)
{
	const struct viewed_burst *burst = viewed;

	return weir_pkt_view(burst->pkts[i], burst->link);
}

/* Which of the candidates the fraction drops. Protected ones are taken out of the candidates. */
static uint64_t choose(struct shed *shed, const struct weir_burst *burst, uint64_t *candidates,
		       uint64_t cutoff)
{
	const struct weir_protection *protection = &shed->node.lcore->globals->protection;
	uint64_t judged = 0;
	struct weir_scan scan;

	if (shed->after_xdp)
		scan.ordinary = scan.ipv4 = 0;
	else
		weir_protection_scan(protection, &scan, burst->pkts, burst->n);
	for (uint64_t left = *candidates & ~scan.ordinary; left; left &= left - 1) {
		const unsigned i = __builtin_ctzll(left);
		struct weir_pkt_meta *meta = weir_pkt_meta(burst->pkts[i]);

		if (weir_node_classify(&shed->node, burst->pkts[i])) {
			*candidates &= ~(1ULL << i);
		} else if (shed->after_xdp && (meta->flags & WEIR_PKT_JUDGED)) {
			meta->flags &= ~WEIR_PKT_JUDGED; /* a later shed may follow a source too */
			judged |= 1ULL << i;
		}
	}
	return weir_shedder_choose(&shed->shedder, &scan, view_of,
				   &(struct viewed_burst){ burst->pkts, protection->link },
				   burst->n, *candidates & ~judged, cutoff);
}

/* Drops the chosen packets, and closes up the others in order. */
static void drop_chosen(struct weir_node *node, struct weir_burst *burst, uint64_t chosen)
{
	struct rte_mbuf *dropped[WEIR_BURST_MAX], **pkts = burst->pkts;
	struct rte_mbuf **next_dropped = dropped, **next_kept = pkts;
	uint64_t bytes = 0;

	for (uint64_t left = chosen; left; left &= left - 1) {
		*next_dropped = pkts[__builtin_ctzll(left)];
		bytes += weir_pkt_bytes(*next_dropped++);
	}
	for (uint64_t left = weir_burst_mask(burst->n) & ~chosen; left; left &= left - 1)
		*next_kept++ = pkts[__builtin_ctzll(left)];
	burst->n = next_kept - pkts;
	burst->bytes -= bytes;
	weir_node_drop(node, dropped, next_dropped - dropped, WEIR_DROP_SHED);
}

static unsigned push(struct weir_node *node, const struct weir_burst *burst)
{
	struct shed *shed = weir_node_as(struct shed, node);
	const uint32_t ppm = weir_shed_read_ppm(node->variable);
	struct weir_burst kept = *burst;
	uint64_t candidates, chosen = 0;

	if (!weir_edge_ready(node->outputs))
		return 0;
	candidates = node->match ? weir_burst_match(node->match, burst) : weir_burst_mask(burst->n);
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

static struct weir_room room(const struct weir_node *node)
{
	return weir_edge_room(node->outputs);
}

static const struct weir_node_ops ops = {
	.size = sizeof(struct shed),
	.input = { .push = push, .room = room },
	.update = update,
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
	.ops = WEIR_STAGE_OPS(ops),
};
