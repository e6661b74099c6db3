/* SPDX-License-Identifier: BSD-3-Clause */
#include "core/fragment/follow.h"

#include "core/base/rng.h"
#include "core/fragment/datagrams.h"

#include <string.h>

#define TRUSTED_SOURCES 4096
#define HONEST_FRAGMENTS_MAX 128
#define LEVELS (1 + WEIR_TUNNEL_DEPTH_MAX)

/* What is known of a datagram. */
struct origin {
	uint64_t name;                    /* unlike its id, no later datagram has it */
	uint32_t seen_bytes, total_bytes; /* the total is 0 until the last fragment has come */
	uint32_t n_fragments;
	bool has_first;
	bool headless; /* another fragment came before the first, so none gets anything from that */
	/* The rest is what the first fragment turned out to be. */
	uint8_t form;
	bool in_tunnel; /* `inner` is not this datagram, but lies in it */
	struct weir_piece piece;
	struct weir_packet inner;
	uint8_t header[WEIR_IPV6_BYTES];
};

struct weir_follower {
	struct weir_datagrams datagrams;
	struct origin origins[WEIR_DATAGRAM_SLOTS];
	uint16_t trusted[TRUSTED_SOURCES];
	uint64_t secret[2], n_opened;
};

/* The way of one frame from its outer packet inwards. */
struct walk {
	struct weir_follower *follower;
	struct weir_view view;
	uint64_t now_ns;
	uint32_t macs; /* of the innermost packet, if that is not IP */
	unsigned depth;
	bool in_fragment;
	/* By depth: the datagrams whose first fragment it is. */
	struct weir_datagram_slot *slots[LEVELS];
	uint64_t ids[LEVELS];
	bool completes[LEVELS]; /* the datagram in it, if there is one, ends with it */
};

struct weir_follower *weir_follower_create(const struct weir_allocator *allocator, uint64_t seed)
{
	struct weir_follower *follower = weir_alloc(allocator, sizeof(*follower));
	struct weir_rng rng = { seed };

	for (unsigned i = 0; follower && i < WEIR_LENGTH(follower->secret); i++)
		follower->secret[i] = weir_rng_u64(&rng) | 1;
	return follower;
}

static uint64_t mix(const struct weir_follower *follower, uint64_t state, uint64_t word)
{
	return weir_multiply_fold(
		weir_multiply_fold(state ^ follower->secret[0], word ^ follower->secret[1]),
		follower->secret[0]);
}

static uint64_t hash_address(const struct weir_follower *follower, const struct weir_packet *packet,
			     const uint8_t *data, unsigned side)
{
	const uint8_t *ip = data + packet->network;

	return packet->kind == WEIR_PACKET_IPV6 ? mix(follower, weir_load64(ip, 8 + 16 * side),
						      weir_load64(ip, 16 + 16 * side))
						: mix(follower, 0, weir_load32(ip, 12 + 4 * side));
}

static struct origin *origin_of(struct weir_follower *follower,
				const struct weir_datagram_slot *slot)
{
	return &follower->origins[slot - follower->datagrams.slots];
}

/* Finds or makes the slot of the fragment in `inner`, and counts it. NULL if there is no room. */
static struct weir_datagram_slot *count_fragment(struct walk *walk, struct weir_piece *piece)
{
	struct weir_follower *follower = walk->follower;
	const struct weir_packet *packet = &walk->view.headers->inner;
	const struct weir_fragment_span span = weir_packet_span(packet, walk->view.data);
	const uint64_t source = hash_address(follower, packet, walk->view.data, 0);
	/* RFC 8200 lets the next headers of IPv6 fragments differ. */
	const uint64_t number = packet->fragment_id |
				(uint64_t)(packet->kind == WEIR_PACKET_IPV4 ? packet->proto : 0)
					<< 32;
	uint16_t *const trust = &follower->trusted[(source >> 16) % TRUSTED_SOURCES];
	struct weir_datagram_slot *slot;
	struct origin *origin;

	*piece = (struct weir_piece){
		mix(follower, mix(follower, source, number),
		    hash_address(follower, packet, walk->view.data, 1) + packet->vlan_ids) |
			1,
		.source = source | 1, .first = !span.start, .opens = true, .completes = true
	};
	piece->trusted = *trust == piece->source;

	const enum weir_datagram_rank rank =
		piece->first ? WEIR_DATAGRAM_OPEN + piece->trusted : WEIR_DATAGRAM_HEADLESS;

	/*
	 * One that cannot be of the known datagram is a copy, or of a new one with the same number.
	 */
	if ((slot = weir_datagrams_find(&follower->datagrams, piece->datagram, walk->now_ns)))
		piece->opens = piece->first ? origin_of(follower, slot)->has_first
					    : origin_of(follower, slot)->headless &&
						      slot->rank == WEIR_DATAGRAM_DONE;
	else if (!(slot = weir_datagrams_add(&follower->datagrams,
					     (struct weir_datagram_slot){ piece->datagram,
									  .source = piece->source,
									  .rank = rank },
					     walk->now_ns)))
		return NULL;
	origin = origin_of(follower, slot);
	if (piece->opens) {
		*origin = (struct origin){ mix(follower, slot->id, ++follower->n_opened) | 1,
					   .headless = !piece->first ||
						       (origin->headless &&
							slot->rank == WEIR_DATAGRAM_HEADLESS) };
		slot->rank = rank;
	}
	piece->datagram = origin->name;
	piece->surplus = ++origin->n_fragments > HONEST_FRAGMENTS_MAX;
	origin->has_first |= piece->first;
	origin->seen_bytes += span.bytes;
	origin->total_bytes = span.last ? span.start + span.bytes : origin->total_bytes;
	piece->completes = origin->has_first && origin->total_bytes &&
			   origin->seen_bytes >= origin->total_bytes;
	if (piece->completes) {
		slot->rank = WEIR_DATAGRAM_DONE;
		*trust = piece->source;
	}
	return slot;
}

/* A later fragment. `piece` is its part in its own datagram, and becomes that in the innermost. */
static void inherit(const struct walk *walk, const struct origin *origin, struct weir_piece *piece)
{
	struct weir_headers *headers = walk->view.headers;

	piece->first_ports = origin->piece.first_ports;
	if (origin->headless)
		return;
	if (!origin->in_tunnel) {
		headers->inner.ports = origin->inner.ports;
		headers->inner.proto = origin->inner.proto;
		return;
	}
	*walk->view.form |= origin->form;
	headers->inner = origin->inner;
	headers->borrows = true;
	memcpy(headers->borrowed, origin->header, sizeof(headers->borrowed));
	piece->datagram = origin->piece.datagram;
	piece->completes &= origin->piece.completes;
}

/* Deals with the fragment in `inner`. True if it is a first one that may be read on. */
static bool follow_fragment(struct walk *walk)
{
	struct weir_headers *headers = walk->view.headers;
	struct weir_piece piece;
	struct weir_datagram_slot *slot = count_fragment(walk, &piece);
	struct origin *origin = slot ? origin_of(walk->follower, slot) : NULL;
	const bool leads = origin && piece.first && !origin->headless;

	if (origin && piece.first) {
		struct weir_packet opened = headers->inner;

		weir_packet_open(&opened, walk->view.data);
		origin->piece.first_ports = piece.first_ports = opened.ports;
		if (leads) {
			headers->inner = opened;
			walk->slots[walk->depth] = slot;
			walk->ids[walk->depth] = slot->id;
		}
	} else if (origin) {
		inherit(walk, origin, &piece);
	}
	for (unsigned depth = 0; depth < walk->depth; depth++)
		walk->completes[depth] = piece.completes;
	/* Within another datagram's first fragment, this is never the end. */
	piece.completes &= !walk->in_fragment;
	headers->piece = piece;
	*walk->view.form |= WEIR_FORM_PIECE;
	walk->in_fragment = true;
	return leads && !headers->inner.fragment;
}

static struct weir_ip_place place_of(const struct weir_packet *packet)
{
	return weir_packet_is_ip(packet) ? (struct weir_ip_place){ packet->network, packet->kind }
					 : (struct weir_ip_place){ 0 };
}

/* Replaces `inner` with the packet in it, if there is one. */
static bool enter_tunnel(struct walk *walk, unsigned tunnels)
{
	const struct weir_view view = walk->view;
	struct weir_headers *headers = view.headers;
	struct weir_tunnelled next;

	if (walk->depth == WEIR_TUNNEL_DEPTH_MAX ||
	    !weir_tunnel_open(&next, tunnels, &headers->inner, view.data, view.len, view.whole_len))
		return false;
	/* Bare labels have no addresses to go by, unless a pseudowire follows them. */
	if (!weir_packet_is_ip(&next.packet) && !next.macs) {
		const struct weir_packet labels = next.packet;

		if (walk->depth ||
		    !weir_tunnel_open(&next, tunnels, &labels, view.data, view.len, view.whole_len))
			return false;
		walk->depth++;
	} else if (walk->depth) {
		headers->middle = place_of(&headers->inner);
	}
	walk->depth++;
	walk->macs = next.macs;
	headers->inner = next.packet;
	*view.form |= WEIR_FORM_TUNNEL;
	return true;
}

/*
 * For a first fragment that came late. Its key may not say what it carries, but selectors must see
 * that, or swapping two fragments would get a packet past them.
 */
static void find_hidden(struct walk walk, unsigned tunnels)
{
	struct weir_headers *headers = walk.view.headers, copy = *headers;
	uint8_t *form = walk.view.form, unused_form = 0;
	const unsigned depth = walk.depth;

	walk.view.headers = &copy;
	walk.view.form = &unused_form;
	do {
		if (copy.inner.fragment && weir_packet_span(&copy.inner, walk.view.data).start)
			break;
		if (copy.inner.fragment)
			weir_packet_open(&copy.inner, walk.view.data);
	} while (enter_tunnel(&walk, tunnels));
	if (walk.depth == depth || !weir_packet_is_ip(&copy.inner))
		return;
	headers->middle = copy.middle;
	headers->deepest = place_of(&copy.inner);
	*form |= WEIR_FORM_HIDDEN;
}

/* Copies the header that has the innermost packet's addresses. */
static void copy_header(const struct walk *walk, struct weir_packet *packet, uint8_t *header)
{
	const struct weir_layer inner = weir_view_inner(walk->view);
	const uint32_t bytes = inner.packet->kind == WEIR_PACKET_IPV6   ? WEIR_IPV6_BYTES
			       : inner.packet->kind == WEIR_PACKET_IPV4 ? WEIR_IPV4_BYTES
									: WEIR_ETHER_BYTES;
	const bool in_place = walk->view.headers->borrows || weir_packet_is_ip(inner.packet);

	memcpy(header, inner.data + (in_place ? inner.packet->network : walk->macs), bytes);
	*packet = *inner.packet;
	packet->network = packet->transport = packet->ip_end = 0;
}

/* Leaves what the frame has turned out to be with the datagrams that it leads. */
static void bequeath(const struct walk *walk)
{
	const struct weir_headers *headers = walk->view.headers;

	for (unsigned depth = 0; depth <= walk->depth; depth++) {
		/* A datagram further in may have taken the slot. */
		if (!walk->slots[depth] || walk->slots[depth]->id != walk->ids[depth])
			continue;

		struct origin *origin = origin_of(walk->follower, walk->slots[depth]);

		origin->in_tunnel = depth < walk->depth || headers->borrows;
		origin->form = *walk->view.form & ~WEIR_FORM_HIDDEN;
		origin->piece = headers->piece;
		origin->piece.completes = walk->completes[depth];
		copy_header(walk, &origin->inner, origin->header);
	}
}

void weir_follow(struct weir_follower *follower, const struct weir_parser_settings *settings,
		 struct weir_view view, uint64_t now_ns)
{
	struct walk walk = { follower, view, now_ns, .completes = { true, true, true } };
	struct weir_headers *headers = view.headers;

	headers->inner = *weir_view_headers(view);
	headers->borrows = false;
	headers->middle = (struct weir_ip_place){ 0 };
	while ((!headers->inner.fragment ||
		(!settings->fragments_apart && follow_fragment(&walk))) &&
	       enter_tunnel(&walk, settings->tunnels))
		;
	if (settings->tunnels && headers->inner.fragment && !headers->borrows)
		find_hidden(walk, settings->tunnels);
	if (walk.depth && !headers->borrows && !weir_packet_is_ip(&headers->inner)) {
		copy_header(&walk, &headers->inner, headers->borrowed);
		headers->borrows = true;
	}
	if (!walk.in_fragment)
		return;
	/* What only the first fragment has must not reach its key. */
	headers->inner.transport = 0;
	headers->piece.first_ports = headers->inner.ports ?: headers->piece.first_ports;
	bequeath(&walk);
}
