/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The part of parsing that depends on `set parser`, and on earlier frames: it opens tunnels, and
 * gives a fragment what the first fragment of its datagram had. It must see frames in the order of
 * their arrival, before anything else reads them. One lcore owns a follower.
 */
#pragma once

#include "core/base/allocator.h"
#include "core/packet/tunnel.h"
#include "core/packet/view.h"

struct weir_follower;

/* NULL when out of memory. Release it with weir_free. */
struct weir_follower *weir_follower_create(const struct weir_allocator *allocator, uint64_t seed);

/* For the IP header of an untagged frame. */
WEIR_INLINE bool weir_follow_is_no_tunnel(const uint8_t *data, uint32_t len, uint8_t proto,
					  uint32_t ports)
{
	return weir_proto_is_plain(proto) && ports + 4 <= len &&
	       !weir_tunnel_of_port(weir_load_be16(data, ports + 2));
}

/* A quick test that is true of most Ethernet frames: weir_follow would have nothing to add. */
WEIR_INLINE bool weir_follow_can_skip(const uint8_t *data, uint32_t len, bool tunnels)
{
	for (unsigned n_tags = 0; weir_likely(len >= WEIR_PLAIN4_PORTS) && n_tags <= 2;
	     n_tags++, data += 4, len -= 4) {
		const uint16_t type = weir_load16(data, WEIR_PLAIN_TYPE);

		if (weir_likely(type == weir_be16(WEIR_ETHER_IPV4)))
			return weir_likely(!(weir_load16(data, WEIR_PLAIN4_FRAGMENT) &
					     weir_be16(WEIR_IPV4_FRAGMENT_BITS))) &&
			       (!tunnels ||
				(data[WEIR_ETHER_BYTES] == 0x45 &&
				 weir_follow_is_no_tunnel(data, len, data[WEIR_PLAIN4_PROTO],
							  WEIR_PLAIN4_PORTS)));
		if (type == weir_be16(WEIR_ETHER_IPV6))
			return tunnels ? weir_follow_is_no_tunnel(data, len,
								  data[WEIR_PLAIN6_PROTO],
								  WEIR_PLAIN6_PORTS)
				       : weir_proto_is_plain(data[WEIR_PLAIN6_PROTO]);
		if (type != weir_be16(WEIR_ETHER_VLAN) && type != weir_be16(WEIR_ETHER_QINQ))
			break;
	}
	return false;
}

void weir_follow(struct weir_follower *follower, const struct weir_parser_settings *settings,
		 struct weir_view view, uint64_t now_ns);
