/* SPDX-License-Identifier: BSD-3-Clause OR GPL-2.0 */
/* Does the work of a port's first shed stages in the kernel, on a copy of the frame's headers. */
#pragma once

#include "bpf/maps.bpf.h"
#include "bpf/xdp.h"
#include "core/shed/shed_hash.h"

#include <bpf/bpf_endian.h>

/* A global function is verified once, and not again for each path that leads to it. */
#define STEP __attribute__((noinline))

/* Enough for any key without payload, and for protection. */
#define HEADER_COPY_BYTES (WEIR_HEADER_BYTES_MAX + 16)

/* How many ended entries may hide a shorter one, before the frame is left to the stage. */
#define ENDED_ENTRIES_MAX 4

#define PAYLOAD_WORDS_MAX (WEIR_KEY_PAYLOAD_BYTES_MAX / 8)

WEIR_ARRAY(struct weir_shed_word, WEIR_SHED_SLOTS) shed SEC(".maps");
WEIR_ARRAY(struct weir_shed_timer, WEIR_SHED_SLOTS) shed_timers SEC(".maps");

/* By port. An update replaces the element whole, so no frame sees half of a rule. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, WEIR_XDP_PORTS_MAX);
	__type(key, __u32);
	__type(value, struct weir_xdp_rule);
} rules SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, WEIR_XDP_PORTS_MAX);
	__type(key, __u32);
	__type(value, struct weir_xdp_counters);
} counters SEC(".maps");

#define LIST_SLOTS(map_type)                                                                       \
	struct {                                                                                   \
		__uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);                                          \
		__uint(max_entries, WEIR_XDP_LIST_SLOTS);                                          \
		__type(key, __u32);                                                                \
		__array(                                                                           \
			values, struct {                                                           \
				WEIR_LIST_MAP(map_type);                                           \
				__uint(key_size, sizeof(struct weir_list_key));                    \
				__uint(value_size, sizeof(struct weir_list_value));                \
			});                                                                        \
	}

LIST_SLOTS(BPF_MAP_TYPE_HASH) list_addresses SEC(".maps");
LIST_SLOTS(BPF_MAP_TYPE_LPM_TRIE) list_prefixes SEC(".maps");

struct scratch {
	uint64_t now_ns;
	struct weir_xdp_header header;
	struct weir_packet packet;
	uint64_t words[WEIR_KEY_MAX_WORDS];
	uint64_t hash_state;
	uint32_t len, whole_len;              /* of the copy, and of the frame */
	uint8_t data[WEIR_FRAME_WINDOW + 64]; /* see weir_frame_at */
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct scratch);
} scratches SEC(".maps");

struct weir_allowance allowances[WEIR_PROTECT_COUNT], watched_allowance;

STEP int parse_tag(struct scratch *frame)
{
	return frame && weir_parse_tag(&frame->packet, frame->data, frame->len);
}

STEP int parse_carrier(struct scratch *frame)
{
	return frame ? weir_parse_carrier(&frame->packet, frame->data, frame->len) : 0;
}

STEP int parse_ip(struct scratch *frame, uint32_t offset)
{
	if (frame)
		weir_parse_ip(&frame->packet, frame->data, frame->len, frame->whole_len, offset);
	return 0;
}

/* Charges the allowance the first time, and returns an enum weir_protect. */
STEP int classify(struct scratch *frame, const struct weir_xdp_rule *rule)
{
	if (!frame || !rule)
		return WEIR_PROTECT_NONE;
	if (frame->header.protect != WEIR_XDP_UNCLASSIFIED)
		return frame->header.protect;
	const enum weir_protect protocol =
		weir_protect_of_packet(&frame->packet, frame->data, frame->len);

	if (protocol && !weir_protect_set_has(rule->unprotected, protocol) &&
	    weir_allowance_take(&allowances[protocol], &rule->limit, frame->whole_len,
				frame->now_ns))
		return frame->header.protect = protocol;
	return frame->header.protect = WEIR_PROTECT_NONE;
}

enum answer {
	NO,
	YES,
	UNDECIDED
};

WEIR_INLINE bool counts(const struct weir_list_value *entry, uint64_t now_ns)
{
	return !entry->deadline_ns || now_ns < entry->deadline_ns;
}

/* Whether the list in a slot holds one of the frame's addresses, as an enum answer. */
STEP int is_listed(const struct scratch *frame, uint32_t slot, uint32_t destination)
{
	void *addresses = bpf_map_lookup_elem(&list_addresses, &slot);
	void *prefixes = bpf_map_lookup_elem(&list_prefixes, &slot);
	struct weir_list_key key = { WEIR_LIST_VERSION_BITS + 32, 4 };
	const struct weir_list_value *entry;

	if (!frame || !addresses || !prefixes)
		return UNDECIDED;
	if (!weir_packet_is_ip(&frame->packet))
		return NO;
	if (frame->packet.kind == WEIR_PACKET_IPV6) {
		key = (struct weir_list_key){ WEIR_LIST_VERSION_BITS + 128, 6 };
		__builtin_memcpy(
			key.address,
			weir_frame_at(frame->data, frame->packet.network + 8 + 16 * destination),
			16);
	} else {
		__builtin_memcpy(
			key.address,
			weir_frame_at(frame->data, frame->packet.network + 12 + 4 * destination),
			4);
	}
	if ((entry = bpf_map_lookup_elem(addresses, &key)) && counts(entry, frame->now_ns))
		return YES;
	for (int i = 0; i <= ENDED_ENTRIES_MAX; i++) {
		if (!(entry = bpf_map_lookup_elem(prefixes, &key)))
			return NO;
		if (counts(entry, frame->now_ns))
			return YES;
		key.bits = WEIR_LIST_VERSION_BITS + entry->length - 1;
	}
	return UNDECIDED;
}

/* As an enum answer. If the frame may hold another packet, that one may be listed. */
STEP int is_selected(const struct scratch *frame, const struct weir_xdp_step *step,
		     uint32_t may_be_tunnel)
{
	for (uint32_t i = 0; step && i < 4; i++) {
		const uint32_t exempts = i / 2, slot = step->lists[exempts][i % 2];
		const int listed =
			slot == WEIR_XDP_NO_LIST ? !exempts : is_listed(frame, slot, i % 2);

		if (listed != !exempts)
			return listed == UNDECIDED || (may_be_tunnel && !exempts) ? UNDECIDED : NO;
	}
	return YES;
}

STEP int hash_headers(struct scratch *frame, const struct weir_xdp_step *step)
{
	if (!frame || !step)
		return 0;
	const uint32_t n =
		weir_key_header_words(&step->layout, &frame->packet, frame->data, frame->words);

	frame->hash_state = step->hash_start;
	for (uint32_t i = 0; i < WEIR_KEY_MAX_WORDS && i < n; i++)
		frame->hash_state = weir_shed_hash_add(frame->hash_state, frame->words[i]);
	return 0;
}

STEP int hash_payload(struct scratch *frame, const struct weir_xdp_step *step, uint32_t index)
{
	if (frame && step && index < PAYLOAD_WORDS_MAX &&
	    index < weir_key_payload_words(&step->layout))
		frame->hash_state = weir_shed_hash_add(
			frame->hash_state,
			weir_key_payload_word(&step->layout, &frame->packet, frame->data, index));
	return 0;
}

/* The frame is shed if this is below the cutoff. */
WEIR_INLINE uint32_t shed_hash_of(struct scratch *frame, const struct weir_xdp_step *step)
{
	if (!step->by_key && !frame->packet.fragment)
		return bpf_get_prandom_u32();
	if (!step->by_key)
		return weir_shed_hash_fragment(step->hash_start, &frame->packet, frame->data);
	hash_headers(frame, step);
	/* A constant count, since the verifier of Linux 6.1 finds no end to any other. */
	for (uint32_t i = 0; i < PAYLOAD_WORDS_MAX; i++)
		hash_payload(frame, step, i);
	return weir_shed_hash_end(frame->hash_state);
}

/* Whether its key may come from a quoted packet, or from its datagram's first fragment. */
STEP int has_hidden_key(const struct scratch *frame, const struct weir_xdp_rule *rule,
			const struct weir_xdp_step *step)
{
	if (!frame || !rule || !step || !step->by_key)
		return false;
	if (frame->packet.fragment)
		return !rule->parser.fragments_apart &&
		       (step->layout.head_mask & ~WEIR_KEY_KIND_BITS);
	return step->layout.follows_quotes && weir_packet_quote(&frame->packet, frame->data);
}

STEP int may_be_tunnel(const struct scratch *frame, const struct weir_xdp_rule *rule)
{
	if (!frame || !rule || !rule->parser.tunnels)
		return false;
	return frame->packet.fragment ||
	       (weir_tunnel_candidates(&frame->packet) & rule->parser.tunnels);
}

/* Whether one stage sheds the frame, as an enum answer. */
STEP int sheds(struct scratch *frame, const struct weir_xdp_rule *rule,
	       const struct weir_xdp_step *step, uint32_t ppm)
{
	if (!frame || !step)
		return UNDECIDED;
	const int wrapped = may_be_tunnel(frame, rule),
		  selected = is_selected(frame, step, wrapped);

	if (selected != YES)
		return selected;
	if (step->protects && classify(frame, rule))
		return NO;
	if (ppm >= WEIR_PPM)
		return YES;
	if (wrapped || has_hidden_key(frame, rule, step))
		return UNDECIDED;
	return shed_hash_of(frame, step) < weir_shed_cutoff(ppm);
}

/* The verifier has to see the bounds on the very register that is passed. */
WEIR_INLINE uint64_t bounded(uint64_t len)
{
	__asm__ volatile("" : "+r"(len));
	return ((len - 1) & (WEIR_FRAME_WINDOW - 1)) + 1;
}

/* The two ways to copy up to most_bytes of a frame. */
STEP int copy_xdp(struct xdp_md *ctx, struct scratch *frame, uint32_t most_bytes)
{
	const uint32_t bytes = ctx->data_end - ctx->data;
	const uint64_t len = bounded(WEIR_MIN(bytes, most_bytes));

	if (!frame || bpf_xdp_load_bytes(ctx, 0, frame->data, len))
		return false;
	frame->len = len;
	frame->whole_len = bytes;
	return true;
}

/* Puts back the VLAN tag that the kernel has taken off. */
STEP int copy_skb(struct __sk_buff *skb, struct scratch *frame, uint32_t most_bytes)
{
	const uint32_t tag_bytes = skb->vlan_present ? 4 : 0;
	const uint64_t len = bounded(WEIR_MIN(skb->len, most_bytes - tag_bytes));

	if (!frame || bpf_skb_load_bytes(skb, 0, frame->data + tag_bytes, len))
		return false;
	if (tag_bytes) {
		const uint16_t tag[] = { skb->vlan_proto, bpf_htons(skb->vlan_tci) };

		__builtin_memmove(frame->data, frame->data + tag_bytes, WEIR_PLAIN_TYPE);
		__builtin_memcpy(frame->data + WEIR_PLAIN_TYPE, tag, sizeof(tag));
	}
	frame->len = len + tag_bytes;
	frame->whole_len = skb->len + tag_bytes;
	return true;
}

STEP int parse(struct scratch *frame)
{
	if (!frame)
		return false;
	frame->packet = (struct weir_packet){ .link = WEIR_LINK_ETHERNET };
	if (frame->len < WEIR_ETHER_BYTES)
		return true;
	weir_parse_ether_type(&frame->packet, weir_load_be16(frame->data, WEIR_PLAIN_TYPE),
			      WEIR_ETHER_BYTES);
	for (int i = 0; i < WEIR_TAGS_MAX && parse_tag(frame);)
		i++;
	parse_ip(frame, parse_carrier(frame));
	return true;
}

STEP int fraction_of(uint32_t slot, uint64_t now_ns)
{
	const volatile __u64 *cell = bpf_map_lookup_elem(&shed, &slot);
	const struct weir_shed_timer *timer = bpf_map_lookup_elem(&shed_timers, &slot);

	if (!cell || !timer)
		return 0;
	const __u64 word = *cell; /* one load, so that the owner belongs to the fraction */

	return weir_shed_timed_ppm((struct weir_shed_word){ word, word >> 32 }, timer, now_ns);
}

STEP int is_left_to_stages(uint64_t now_ns)
{
	const struct weir_protect_limit limit = { WEIR_XDP_WATCHED_PPS };

	return weir_allowance_take(&watched_allowance, &limit, 0, now_ns);
}

/* True if it is shed, by the step after those that frame->header counts. */
WEIR_INLINE bool apply_rule(void *ctx, bool is_skb, struct scratch *frame, __u32 port, bool to_weir)
{
	const struct weir_xdp_rule *rule = bpf_map_lookup_elem(&rules, &port);

	if (!rule || (to_weir && !rule->early))
		return false;
	const uint32_t most_bytes = rule->reads_payload ? WEIR_FRAME_WINDOW : HEADER_COPY_BYTES;

	frame->len = 0;
#pragma unroll WEIR_XDP_STEPS_MAX
	for (uint32_t i = 0; i < WEIR_XDP_STEPS_MAX; i++) {
		const uint32_t ppm =
			i < rule->n_steps ? fraction_of(rule->steps[i].slot, frame->now_ns) : 0;

		if (!ppm)
			continue;
		if (!frame->len &&
		    ((to_weir && rule->watched && is_left_to_stages(frame->now_ns)) ||
		     !(is_skb ? copy_skb(ctx, frame, most_bytes)
			      : copy_xdp(ctx, frame, most_bytes)) ||
		     !parse(frame)))
			return false;
		const int answer = sheds(frame, rule, &rule->steps[i], ppm);

		frame->header.judged = i + (answer == NO);
		/*
		 * In bypass there is no stage to leave it to, and a later step may still shed it.
		 */
		if (answer == YES || (answer == UNDECIDED && to_weir))
			return answer == YES;
	}
	return false;
}
