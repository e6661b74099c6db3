/* SPDX-License-Identifier: BSD-3-Clause */
#include "dpdk_app/engine/ip_match.h"

#include "dpdk_app/engine/hints.h"
#include "dpdk_app/engine/siblings.h"

/* Of an IPv6 fragment, an expression sees this much past the headers. */
#define FRAGMENT_BYTES_MAX 1500

/* One that lies in the frame. A later fragment of a tunnel has only the tunnel's. */
static struct weir_packet ip_packet_of(struct weir_view view)
{
	const struct weir_layer inner = weir_view_inner(view);
	struct weir_packet hidden = { 0 };

	if (!(*view.form & WEIR_FORM_HIDDEN))
		return inner.data == view.data || !weir_packet_is_ip(inner.packet)
			       ? *inner.packet
			       : view.headers->outer;
	weir_parse_ip(&hidden, view.data, view.len, view.whole_len, view.headers->deepest.network);
	return hidden;
}

/* What `len` means: the length that the header states, if it states one. */
WEIR_INLINE uint32_t length_of(struct weir_frame ip)
{
	const bool ipv6 = ip.data[0] >> 4 == 6;
	const uint32_t stated = weir_load_be16(ip.data, ipv6 ? 4 : 2);

	return stated ? stated + ipv6 * WEIR_IPV6_BYTES : ip.len;
}

static struct weir_frame frame_of(struct weir_view view, uint32_t network)
{
	return (struct weir_frame){ view.data + network, view.len - network };
}

/* libpcap finds no ports behind IPv6's fragment header, so it is shown a copy without. */
static bool match_unfragmented(const struct weir_match *match, struct weir_view view,
			       const struct weir_packet *packet)
{
	const struct weir_frame ip = frame_of(view, packet->network);
	uint8_t copy[WEIR_IPV6_BYTES + FRAGMENT_BYTES_MAX];
	struct weir_packet whole = { 0 };

	weir_parse_ip(&whole, view.data, view.len, view.whole_len, packet->network);
	if (whole.fragment && !weir_packet_span(&whole, view.data).start)
		weir_packet_open(&whole, view.data);
	if (!whole.transport)
		return weir_match_frame(match, ip.data, ip.len, length_of(ip));

	const uint32_t bytes = WEIR_MIN(view.len - whole.transport, FRAGMENT_BYTES_MAX);

	memcpy(mempcpy(copy, ip.data, WEIR_IPV6_BYTES), view.data + whole.transport, bytes);
	copy[6] = whole.proto;
	return weir_match_frame(match, copy, WEIR_IPV6_BYTES + bytes, length_of(ip));
}

uint64_t weir_ip_match(const struct weir_node *node, const struct weir_match *match,
		       const struct weir_burst *burst, uint64_t among)
{
	struct weir_frame frames[WEIR_BURST_MAX];
	uint32_t lengths[WEIR_BURST_MAX];
	uint64_t as_they_are = among, odd = 0, matches = 0;

	for (unsigned i = 0; i < burst->n; i++) {
		const struct weir_view view = weir_pkt_view(burst->pkts[i], node->datapath->link);

		frames[i] = frame_of(view, 0);
		if (weir_likely(weir_view_form(view) & (WEIR_FORM_PLAIN4 | WEIR_FORM_PLAIN6))) {
			frames[i] = frame_of(view, WEIR_ETHER_BYTES);
			lengths[i] = length_of(frames[i]);
			continue;
		}

		const struct weir_packet found = ip_packet_of(view), *packet = &found;

		odd |= 1ULL << i;
		if (!weir_packet_is_ip(packet)) {
			as_they_are &= ~(1ULL << i);
		} else if (packet->kind == WEIR_PACKET_IPV6 &&
			   ((packet->carried > packet->network) ||
			    view.data[packet->network + 6] == WEIR_PROTO_FRAGMENT)) {
			as_they_are &= ~(1ULL << i);
			matches |= (uint64_t)match_unfragmented(match, view, packet) << i;
		} else {
			frames[i] = frame_of(view, packet->network);
			lengths[i] = length_of(frames[i]);
		}
	}
	if (as_they_are)
		matches |= weir_match_burst(match, frames, lengths, as_they_are);
	return among &
	       weir_siblings_agree(node, WEIR_ASK_MATCHES, burst->pkts, odd & among, matches);
}

void weir_ip_match_compare(const struct weir_node *node, const struct weir_match *match,
			   const struct weir_burst *burst, uint64_t matches)
{
	for (unsigned i = 0; i < weir_hint_samples(node, burst); i++) {
		const struct weir_view view = weir_pkt_view(burst->pkts[i], node->datapath->link);
		const struct weir_packet *outer = &view.headers->outer;

		if ((weir_view_form(view) & (WEIR_FORM_PLAIN4 | WEIR_FORM_PLAIN6)) ||
		    !weir_packet_is_ip(outer) || outer->network == WEIR_ETHER_BYTES)
			continue;

		const struct weir_frame ip = frame_of(view, outer->network);

		if (weir_match_frame(match, ip.data, ip.len, view.whole_len) != (matches >> i & 1))
			weir_hint_give(node, WEIR_HINT_TAGS);
	}
}
