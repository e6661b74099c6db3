/* SPDX-License-Identifier: BSD-3-Clause */
#include "core/key/key.h"

#include "core/base/rng.h"

#include <string.h>

#define SRC_PORT_BITS 0x0000ffffU
#define DST_PORT_BITS 0xffff0000U
#define PROTO_BITS (0xffULL << WEIR_KEY_PROTO_SHIFT)

static void fill_prefix(uint8_t *mask, unsigned bits)
{
	for (unsigned i = 0; i < bits; i++)
		mask[i / 8] |= 0x80 >> i % 8;
}

/* side is 0 for the source and 1 for the destination. */
static void add_address(struct weir_address_masks *masks, unsigned side,
			struct weir_key_host_bits host_bits)
{
	fill_prefix((uint8_t *)&masks->ipv4 + side * 4, 32 - host_bits.ipv4);
	fill_prefix((uint8_t *)masks->ipv6 + side * 16, 128 - host_bits.ipv6);
}

static void compile_layout(struct weir_key_layout *layout, const struct weir_key_spec *spec)
{
	const unsigned parts = spec->parts;
	const uint32_t ports = (parts & WEIR_KEY_SRC_PORT ? SRC_PORT_BITS : 0) |
			       (parts & WEIR_KEY_DST_PORT ? DST_PORT_BITS : 0);

	layout->sort_addresses = parts & (WEIR_KEY_CONNECTION | WEIR_KEY_HOSTS);
	layout->sort_ports = parts & WEIR_KEY_CONNECTION;
	layout->sort_macs = weir_key_spec_is_symmetric(spec);
	layout->follows_quotes =
		layout->sort_addresses && layout->sort_macs && !weir_key_spec_splits_flows(spec);
	layout->vlans = parts & WEIR_KEY_VLAN;
	layout->vlans_only = parts == WEIR_KEY_VLAN && spec->n_payloads == 0;

	struct weir_address_masks *named = &layout->keep;

	if (layout->sort_addresses) {
		memset(&layout->keep, 0xff, sizeof(layout->keep));
		named = &layout->directed;
	}
	if (parts & WEIR_KEY_SRC_IP)
		add_address(named, 0, spec->src_host_bits);
	if (parts & WEIR_KEY_DST_IP)
		add_address(named, 1, spec->dst_host_bits);

	layout->directed_ports = layout->sort_ports ? ports : 0;
	layout->head_mask = layout->sort_ports ? SRC_PORT_BITS | DST_PORT_BITS : ports;
	if (parts & (WEIR_KEY_CONNECTION | WEIR_KEY_PROTO))
		layout->head_mask |= PROTO_BITS;
	if (layout->sort_addresses || parts & (WEIR_KEY_SRC_IP | WEIR_KEY_DST_IP))
		layout->head_mask |= WEIR_KEY_KIND_BITS;

	for (unsigned i = 0; i < spec->n_payloads; i++)
		for (unsigned byte = 0; byte < spec->payloads[i].length; byte++)
			layout->payload_offsets[layout->payload_bytes++] =
				spec->payloads[i].offset + byte;
}

static enum weir_key_path choose_path(const struct weir_key_spec *spec, enum weir_link link)
{
	if (link != WEIR_LINK_ETHERNET || weir_key_spec_splits_flows(spec))
		return WEIR_KEY_PATH_GENERAL;
	if (!(spec->parts & (WEIR_KEY_CONNECTION | WEIR_KEY_HOSTS)))
		return WEIR_KEY_PATH_MASK;
	return weir_key_spec_is_symmetric(spec) ? WEIR_KEY_PATH_SORT : WEIR_KEY_PATH_GENERAL;
}

void weir_keyer_init(struct weir_keyer *keyer, const struct weir_key_spec *spec,
		     enum weir_link link, uint64_t seed)
{
	const struct weir_key_spec reduced = weir_key_spec_reduce(spec);
	struct weir_rng rng = { seed };

	*keyer = (struct weir_keyer){ .path = choose_path(&reduced, link),
				      .link = link,
				      .spec = *spec };
	compile_layout(&keyer->layout, &reduced);
	for (unsigned i = 0; i < WEIR_LENGTH(keyer->secret); i++)
		keyer->secret[i] = weir_rng_u64(&rng) | 1;
}

static uint64_t details_word(unsigned parts, const struct weir_packet *packet, const uint8_t *data,
			     uint32_t whole_len)
{
	const bool ipv6 = packet->kind == WEIR_PACKET_IPV6;
	uint64_t word = parts & WEIR_KEY_LENGTH ? (uint64_t)whole_len << WEIR_KEY_LENGTH_SHIFT : 0;

	if (!weir_packet_is_ip(packet))
		return word;
	if (parts & WEIR_KEY_TTL)
		word |= (uint64_t)data[packet->network + (ipv6 ? 7 : 8)] << WEIR_KEY_TTL_SHIFT;
	if (parts & WEIR_KEY_DSCP)
		word |= (uint64_t)weir_ip_dscp(data, packet->network, ipv6) << WEIR_KEY_DSCP_SHIFT;
	if ((parts & WEIR_KEY_TCP_FLAGS) && packet->proto == WEIR_PROTO_TCP && packet->transport &&
	    packet->transport + 13U < packet->ip_end)
		word |= data[packet->transport + 13];
	return word;
}

void weir_key_words_of_layer(const struct weir_keyer *keyer, struct weir_layer layer,
			     uint32_t whole_len, struct weir_key *key)
{
	const struct weir_key_layout *layout = &keyer->layout;
	const struct weir_packet *packet = layer.packet;
	const uint8_t *data = layer.data;
	struct weir_packet quoted;

	if (layout->follows_quotes && weir_packet_parse_quote(&quoted, packet, data))
		packet = &quoted;
	key->n_words = weir_key_header_words(layout, packet, data, key->words);
	for (uint32_t i = 0; i < weir_key_payload_words(layout); i++)
		key->words[key->n_words++] = weir_key_payload_word(layout, packet, data, i);
	if (keyer->spec.parts & WEIR_KEY_DETAILS)
		key->words[key->n_words++] =
			details_word(keyer->spec.parts, packet, data, whole_len);
}

/* `flow` without the VLAN ids. */
static const struct weir_key_layout exchange_layout = {
	.head_mask = SRC_PORT_BITS | DST_PORT_BITS | PROTO_BITS | WEIR_KEY_KIND_BITS,
	.keep = { ~0ULL, { ~0ULL, ~0ULL, ~0ULL, ~0ULL } },
};

static void swap_words(uint64_t *a, uint64_t *b)
{
	const uint64_t first = *a;

	*a = *b;
	*b = first;
}

WEIR_INLINE uint64_t fingerprint(const struct weir_keyer *keyer, struct weir_view view, bool mirror)
{
	uint64_t words[WEIR_KEY_MAX_WORDS];
	uint32_t n;

	if (weir_view_form(view) & WEIR_FORM_PLAIN4) {
		n = weir_key_ipv4(&exchange_layout, view.data[WEIR_PLAIN4_PROTO],
				  weir_load64(view.data, WEIR_PLAIN4_ADDRS),
				  weir_load32(view.data, WEIR_PLAIN4_PORTS), words);
	} else {
		const struct weir_layer inner = weir_view_inner(view);
		struct weir_packet packet = *inner.packet;

		packet.ports =
			weir_view_piece(view) ? weir_view_piece(view)->first_ports : packet.ports;
		n = weir_key_header_words(&exchange_layout, &packet, inner.data, words);
	}
	if (mirror) {
		words[0] = (words[0] & ~0xffffffffULL) | weir_swap_halves32(words[0]);
		if (n == 2)
			words[1] = weir_swap_halves64(words[1]);
		for (uint32_t i = 1; i <= (n - 1) / 2; i++)
			swap_words(&words[i], &words[i + (n - 1) / 2]);
	}
	return weir_key_hash(keyer, words, n);
}

uint64_t weir_key_request_fingerprint(const struct weir_keyer *keyer, struct weir_view view)
{
	return fingerprint(keyer, view, false);
}

uint64_t weir_key_reply_fingerprint(const struct weir_keyer *keyer, struct weir_view view)
{
	return fingerprint(keyer, view, true);
}
