/* SPDX-License-Identifier: BSD-3-Clause */
/* police holds each key to a rate, by dropping what is over it. */
#include "dpdk_app/stages/stage.h"

#define KEYS_MAX (1U << 26)

struct options {
	struct weir_rate rate;
	struct weir_key_spec key;
	uint64_t burst_ns;
	uint32_t keys;
	bool observe, protect;
	struct weir_selectors selectors;
};

static const struct weir_field fields[] = {
	{ "rate", "R", WEIR_FIELD_RATE, WEIR_OPTION(rate), "What each key may send.",
	  .required = true },
	{ "key", "KEY", WEIR_FIELD_KEY, WEIR_OPTION(key), "What gets a rate of its own.",
	  .required = true },
	{ "burst", "T", WEIR_FIELD_TIME, WEIR_OPTION(burst_ns),
	  "A key that was quiet may send this much of its rate at once, and at least one frame.",
	  .min = WEIR_NS_PER_US },
	{ "keys", "N", WEIR_FIELD_NUMBER, WEIR_OPTION(keys),
	  "How many keys can be held to their rates at one time. Each takes 43 bytes.", .min = 1,
	  .max = KEYS_MAX },
	WEIR_SELECTOR_OPTIONS,
	{ "observe", "on|off", WEIR_FIELD_CHOICE, WEIR_OPTION(observe),
	  "Count what would be dropped, but drop nothing.", .zero = "off" },
	{ "protect", "on|off", WEIR_FIELD_CHOICE, WEIR_OPTION(protect),
	  "With off, protected traffic is treated like any other.", .zero = "off" },
	{ NULL },
};

enum {
	MATCHED,
	OBSERVED,
	UNTRACKED
};

static void describe(const void *given, struct weir_stage_traits *traits)
{
	const struct options *options = given;

	traits->selectors = weir_selectors_if_any(&options->selectors);
	traits->whole_key = &options->key;
}

#ifdef WEIR_PACKET_PATH
#include "core/police/policer.h"
#include "dpdk_app/engine/following.h"
#include "dpdk_app/engine/siblings.h"

struct police {
	struct weir_node node;
	struct weir_policer *policer;
	uint32_t keys; /* that the policer was made for */
	bool observe, protect;
	struct weir_framing framing;
	struct weir_keyer keyer;
};

enum {
	PASSED,
	REFUSED,
	UNKNOWN
};

/* A datagram is judged by its earliest fragment, and charged for all that pass. */
static struct weir_police_verdicts judge_fragment(struct police *police,
						  const struct weir_piece *piece, uint64_t hash,
						  uint32_t wire_bytes)
{
	const struct weir_node *node = &police->node;
	const unsigned earlier =
		piece->opens || piece->surplus
			? UNKNOWN
			: weir_siblings_ask(node, WEIR_ASK_REFUSED, piece, UNKNOWN);
	struct weir_police_verdicts verdicts = { .refused = 1 };

	if (earlier != REFUSED)
		verdicts = weir_policer_judge(police->policer, 1, earlier == PASSED, &hash,
					      &wire_bytes, node->lcore->now_ns);
	if (piece->opens)
		weir_siblings_tell(node, WEIR_ASK_REFUSED, piece,
				   verdicts.refused ? REFUSED : PASSED);
	return verdicts;
}

static uint64_t judge(struct police *police, const struct weir_burst *burst)
{
	struct weir_node *node = &police->node;
	const struct weir_keyer *keyer = &police->keyer;
	uint64_t among = weir_node_select(node, burst), hashes[WEIR_BURST_MAX];
	uint32_t wire_bytes[WEIR_BURST_MAX];
	uint64_t pieces = 0;
	struct weir_police_verdicts verdicts;
	struct weir_scan scan;

	weir_node_scan(node, &scan, burst->pkts, burst->n);
	if (police->protect)
		among = weir_node_ordinary(node, &scan, burst->pkts, among);
	for (uint64_t left = among; left; left &= left - 1) {
		const unsigned i = __builtin_ctzll(left);
		uint64_t words[2];
		struct weir_key key;

		wire_bytes[i] = weir_wire_bytes(&police->framing, weir_pkt_bytes(burst->pkts[i]));
		if (weir_likely(scan.ipv4 >> i & 1) &&
		    weir_key_words_of_plain4(keyer, scan.data[i], words)) {
			hashes[i] = weir_key_hash(keyer, words, 2);
		} else {
			weir_pkt_key(keyer, burst->pkts[i], &key);
			hashes[i] = key.hash;
			pieces |= (uint64_t) !!weir_pkt_piece(burst->pkts[i]) << i;
		}
	}
	verdicts = weir_policer_judge(police->policer, among & ~pieces, 0, hashes, wire_bytes,
				      node->lcore->now_ns);
	for (; pieces; pieces &= pieces - 1) {
		const unsigned i = __builtin_ctzll(pieces);
		const struct weir_police_verdicts own = judge_fragment(
			police, weir_pkt_piece(burst->pkts[i]), hashes[i], wire_bytes[i]);

		verdicts.refused |= own.refused << i;
		verdicts.untracked |= own.untracked << i;
	}
	node->counters.own[MATCHED] += __builtin_popcountll(among);
	node->counters.own[UNTRACKED] += __builtin_popcountll(verdicts.untracked);
	return verdicts.refused;
}

static void police_burst(struct weir_node *node, struct weir_burst burst,
			 void (*send)(struct weir_edge *edge, const struct weir_burst *burst))
{
	struct police *police = weir_node_as(struct police, node);
	const uint64_t refused = judge(police, &burst);

	if (police->observe)
		node->counters.own[OBSERVED] += __builtin_popcountll(refused);
	else if (refused)
		weir_node_drop_chosen(node, &burst, refused, WEIR_DROP_POLICED);
	if (burst.n)
		send(node->outputs, &burst);
}

static unsigned push(struct weir_node *node, const struct weir_burst *burst)
{
	if (!weir_edge_ready(node->outputs))
		return 0;
	police_burst(node, *burst, weir_edge_send);
	return burst->n;
}

static void push_protected(struct weir_node *node, const struct weir_burst *burst)
{
	police_burst(node, *burst, weir_edge_send_protected);
}

static int prepare(struct weir_vertex *vertex, struct weir_err *err)
{
	const struct police *police = weir_node_as(struct police, vertex->node);
	const struct options *options = weir_vertex_options(vertex);
	struct weir_policer **prepared = vertex->prepared;

	if (options->keys == police->keys &&
	    weir_key_spec_equal(&options->key, &police->keyer.spec))
		return 0;
	*prepared = weir_policer_create(police->node.allocator,
					weir_vertex_share(vertex, options->keys));
	return *prepared ? 0 : weir_fail(err, -ENOMEM, "no memory for %u keys", options->keys);
}

static void update(struct weir_node *node, const struct weir_vertex *vertex)
{
	struct police *police = weir_node_as(struct police, node);
	const struct options *options = node->options;
	struct weir_policer **prepared = vertex->prepared, *old = police->policer;

	if (*prepared) {
		police->policer = *prepared;
		*prepared = old;
	}
	police->keys = options->keys;
	police->observe = options->observe;
	police->protect = options->protect;
	police->framing = weir_stage_framing(vertex->stage);
	weir_keyer_init(&police->keyer, &options->key, node->datapath->link,
			node->datapath->params.seed);
	weir_policer_set_rate(police->policer, options->rate, options->burst_ns);
}

static void discard(struct weir_vertex *vertex)
{
	weir_policer_destroy(*(struct weir_policer **)vertex->prepared);
}

static void release(struct weir_node *node)
{
	weir_policer_destroy(weir_node_as(struct police, node)->policer);
}

static const struct weir_node_ops ops = {
	.size = sizeof(struct police),
	.input = { .push = push,
		   .room = weir_node_room_of_output,
		   .push_protected = push_protected },
	.prepared_size = sizeof(struct weir_policer *),
	.prepare = prepare,
	.update = update,
	.discard = discard,
	.release = release,
};
#endif

const struct weir_stage_type weir_police_type = {
	.name = "police",
	.help = "Hold each key to a rate by dropping, with no queue.",
	.options = WEIR_STAGE_OPTIONS(fields, .burst_ns = 100 * WEIR_NS_PER_MS, .keys = 262144, .protect = true),
	.counters = {
		[MATCHED] = WEIR_MATCHED_COUNTER,
		[OBSERVED] = WEIR_OBSERVED_COUNTER("would have been policed"),
		[UNTRACKED] = { "untracked", "weir_stage_untracked_packets_total",
				"Packets that passed because there was no room for their key.", "passed for want of room" },
	},
	.outputs = { .min = 1, .max = 1 },
	.traits = { .transparent = true, .weight = 2 },
	.describe = describe,
	.ops = WEIR_STAGE_OPS(ops),
};
