/* SPDX-License-Identifier: BSD-3-Clause */
/* shed drops the share of its packets that a variable in the `shed` map names. */
#include "dpdk_app/stages/stage.h"

#include "core/shed/spared.h"

enum protection {
	PROTECT_AUTO,
	PROTECT_ON,
	PROTECT_OFF,
};

struct options {
	char control[WEIR_NAME_SIZE];
	uint32_t initial_ppm;
	struct weir_optional_key by; /* absent: by packet */
	uint64_t salt, spare_bytes;
	bool observe;
	enum protection protect;
	struct weir_selectors selectors;
};

static const struct weir_field fields[] = {
	{ "control", "VAR", WEIR_FIELD_NAME, WEIR_OPTION(control),
	  "The variable that holds the fraction. Any number of stages may share one.",
	  .names = "variables", .required = true },
	{ "initial", "F", WEIR_FIELD_FRACTION, WEIR_OPTION(initial_ppm),
	  "The fraction to start with, if the variable is new." },
	WEIR_SELECTOR_OPTIONS,
	{ "by", "packet|KEY", WEIR_FIELD_KEY, WEIR_OPTION(by),
	  "Draw for each packet, or drop whole keys by a hash on which all machines agree.",
	  .zero = "packet" },
	{ "salt", "N", WEIR_FIELD_NUMBER, WEIR_OPTION(salt), "Changes which keys the hash picks.",
	  .max = UINT64_MAX },
	{ "spare", "SIZE|off", WEIR_FIELD_SIZE, WEIR_OPTION(spare_bytes),
	  "With by KEY: the first bytes of each key always pass, as 64kB or 1MB.",
	  .max = WEIR_SPARED_BYTES_MAX, .zero = "off" },
	{ "observe", "on|off", WEIR_FIELD_CHOICE, WEIR_OPTION(observe),
	  "Count what would be shed, but drop nothing.", .zero = "off" },
	{ "protect", "auto|on|off", WEIR_FIELD_CHOICE, WEIR_OPTION(protect),
	  "Whether protected traffic is kept. auto is on, but with a match only for the protocols from ARP to BGP.",
	  .zero = "auto" },
	{ NULL },
};

enum {
	MATCHED,
	OBSERVED
};

static int check(void *given, uint32_t given_bits, struct weir_err *err)
{
	const struct options *options = given;

	return options->spare_bytes && !options->by.on
		       ? weir_fail(err, -EINVAL,
				   "'spare' needs a key to count by, as in 'by connection'")
		       : 0;
}

static void describe(const void *given, struct weir_stage_traits *traits)
{
	const struct options *options = given;

	traits->variable = options->control;
	traits->initial_ppm = options->initial_ppm;
	traits->selectors = weir_selectors_if_any(&options->selectors);
	traits->early.possible = !weir_selectors_have_expression(&options->selectors) &&
				 !options->observe && !options->spare_bytes &&
				 !(options->by.spec.parts & WEIR_KEY_DETAILS);
	traits->follows_datagrams = options->spare_bytes;
	traits->early.protects = options->protect != PROTECT_OFF;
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
#include "dpdk_app/engine/following.h"
#include "dpdk_app/engine/hints.h"
#include "dpdk_app/engine/siblings.h"

#include <rte_tcp.h>

struct shed {
	struct weir_node node;
	bool seeded, observe, protect;
	bool yields;    /* its protection leaves out the protocols that yield to a match */
	bool after_xdp; /* which may have judged its packets already */
	uint32_t spare_bytes;
	struct weir_tunnel_watch watch;
	struct weir_shedder shedder;
};

static size_t shared_size(const void *given)
{
	const struct options *options = given;

	return options->spare_bytes ? sizeof(struct weir_spared) : 0;
}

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
	shed->protect = options->protect != PROTECT_OFF;
	shed->yields = options->protect == PROTECT_AUTO && *options->selectors.match;
	shed->spare_bytes = options->spare_bytes;
	/* All channels count in one table. */
	if (shed->spare_bytes)
		weir_keyer_init(&shed->shedder.keyer, &options->by.spec, node->datapath->link,
				params->seed);
	shed->after_xdp = params->wire->sheds_early;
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

/* A bit for each packet that XDP has put to this stage's rule already. */
static uint64_t take_judged(const struct weir_burst *burst)
{
	uint64_t judged = 0;

	for (unsigned i = 0; i < burst->n; i++) {
		struct weir_pkt_meta *meta = weir_pkt_meta(burst->pkts[i]);

		if (meta->flags & WEIR_PKT_JUDGED) {
			meta->flags -= WEIR_PKT_JUDGED_ONCE;
			judged |= 1ULL << i;
		}
	}
	return judged;
}

static bool begins_connection(struct weir_view view)
{
	const struct weir_packet packet =
		*view.form & WEIR_FORM_PLAIN4
			? (struct weir_packet){ .ip_end = view.len,
						.transport = WEIR_PLAIN4_PORTS,
						.proto = view.data[WEIR_PLAIN4_PROTO] }
			: *weir_view_inner(view).packet;
	const uint32_t flags = packet.transport + offsetof(struct rte_tcp_hdr, tcp_flags);

	return packet.proto == WEIR_PROTO_TCP && packet.transport && flags < packet.ip_end &&
	       (view.data[flags] & (RTE_TCP_SYN_FLAG | RTE_TCP_ACK_FLAG)) == RTE_TCP_SYN_FLAG;
}

/*
 * Counts the candidates, whatever the fraction is. Returns those that are among their keys' first.
 */
static uint64_t find_spared(const struct shed *shed, const struct weir_burst *burst,
			    uint64_t candidates)
{
	const struct weir_keyer *keyer = &shed->shedder.keyer;
	const bool by_ports = (uint32_t)keyer->layout.head_mask == UINT32_MAX;
	struct weir_spared_packet packets[WEIR_BURST_MAX];
	uint64_t spared = 0;

	for (uint64_t left = candidates; left; left &= left - 1) {
		const unsigned i = __builtin_ctzll(left);
		const struct weir_view view = weir_pkt_view(burst->pkts[i], keyer->link);
		struct weir_key key;

		weir_key_of_view(keyer, view, &key);
		packets[i] = (struct weir_spared_packet){ key.hash, view.whole_len,
							  by_ports && begins_connection(view) };
		rte_prefetch0(weir_spared_set(shed->node.shared, key.hash));
	}
	for (uint64_t left = candidates; left; left &= left - 1)
		spared |= (uint64_t)weir_spared_count(shed->node.shared,
						      packets[__builtin_ctzll(left)],
						      shed->spare_bytes, shed->node.lcore->now_ns)
			  << __builtin_ctzll(left);
	return weir_siblings_agree(&shed->node, WEIR_ASK_SPARED, burst->pkts, candidates, spared);
}

static uint64_t find_unprotected(const struct shed *shed, const struct weir_scan *scan,
				 struct rte_mbuf **pkts, uint64_t among)
{
	uint64_t unprotected = weir_node_ordinary(&shed->node, scan, pkts, among);

	for (uint64_t left = shed->yields ? among & ~unprotected : 0; left; left &= left - 1)
		if (weir_protect_yields_to_match(
			    weir_pkt_meta(pkts[__builtin_ctzll(left)])->protect))
			unprotected |= left & -left;
	return unprotected;
}

/* Which of the candidates the fraction drops. Protected ones are taken out of the candidates. */
static uint64_t choose(struct shed *shed, const struct weir_burst *burst, uint64_t *candidates,
		       uint64_t judged, uint32_t ppm)
{
	const struct weir_protection *protection = &shed->node.lcore->globals->protection;
	struct weir_scan scan;

	if (ppm == WEIR_PPM && !shed->protect)
		return *candidates;
	weir_node_scan(&shed->node, &scan, burst->pkts, burst->n);
	if (shed->protect)
		*candidates = find_unprotected(shed, &scan, burst->pkts, *candidates);
	/*
	 * Any verdict but a draw comes out as it did in XDP, unless the stages have just changed.
	 */
	if (ppm == WEIR_PPM || shed->shedder.by_key)
		judged = 0;
	return weir_shedder_choose(&shed->shedder, &scan, view_of,
				   &(struct viewed_burst){ burst->pkts, protection->link },
				   burst->n, *candidates & ~judged, weir_shed_cutoff(ppm));
}

/* Returns the packets that are left. */
WEIR_INLINE struct weir_burst shed_burst(struct shed *shed, const struct weir_burst *burst)
{
	struct weir_node *node = &shed->node;
	const uint32_t ppm = weir_shed_read_ppm(node->variable);
	const uint64_t judged = shed->after_xdp ? take_judged(burst) : 0;
	uint64_t candidates = weir_node_select(node, burst), chosen = 0;
	struct weir_burst kept = *burst;

	if (ppm && candidates)
		chosen = choose(shed, burst, &candidates, judged, ppm);
	if (shed->shedder.by_key)
		weir_hints_watch_tunnels(node, &shed->watch, burst);
	if (shed->spare_bytes)
		chosen &= ~find_spared(shed, burst, candidates);
	node->counters.own[MATCHED] += __builtin_popcountll(candidates);
	if (shed->observe)
		node->counters.own[OBSERVED] += __builtin_popcountll(chosen);
	else if (chosen)
		weir_node_drop_chosen(node, &kept, chosen, WEIR_DROP_SHED);
	return kept;
}

static unsigned push(struct weir_node *node, const struct weir_burst *burst)
{
	if (!weir_edge_ready(node->outputs))
		return 0;

	const struct weir_burst kept = shed_burst(weir_node_as(struct shed, node), burst);

	if (kept.n)
		weir_edge_send(node->outputs, &kept);
	return burst->n;
}

static void push_protected(struct weir_node *node, const struct weir_burst *burst)
{
	struct shed *shed = weir_node_as(struct shed, node);
	struct weir_burst kept = *burst;

	if (!shed->protect || shed->yields)
		kept = shed_burst(shed, burst);
	else if (shed->after_xdp)
		take_judged(burst);
	if (kept.n)
		weir_edge_send_protected(node->outputs, &kept);
}

static const struct weir_node_ops ops = {
	.size = sizeof(struct shed),
	.shared_size = shared_size,
	.input = { .push = push,
		   .room = weir_node_room_of_output,
		   .push_protected = push_protected },
	.update = update,
};
#endif

const struct weir_stage_type weir_shed_type = {
	.name = "shed",
	.help = "Drop the fraction of packets that a variable holds.",
	.options = WEIR_STAGE_OPTIONS(fields, .protect = PROTECT_AUTO),
	.check = check,
	.counters = {
		[MATCHED] = WEIR_MATCHED_COUNTER,
		[OBSERVED] = WEIR_OBSERVED_COUNTER("would have been shed"),
	},
	.share = measured_share,
	.outputs = { .min = 1, .max = 1 },
	.traits = { .transparent = true },
	.describe = describe,
	.ops = WEIR_STAGE_OPS(ops),
};
