/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A frame, together with a place that remembers what has been found out about
 * it. Whoever first needs to know does the work, and everybody after reads the
 * result. Plain frames (see frame.h) need no parser, so for most the memory is
 * one byte.
 */
#pragma once

#include "core/packet/protect.h"

/* Bits. None is set until somebody has looked. */
enum weir_form {
	WEIR_FORM_PLAIN4 = 1 << 0,
	WEIR_FORM_PLAIN6 = 1 << 1,
	WEIR_FORM_ORDINARY = 1 << 2, /* plain, and of none of the protected protocols */
	WEIR_FORM_PARSED = 1 << 3,   /* `outer` is filled in */
	/* Only core/fragment/follow.h sets these, and then `inner` is filled in too. */
	WEIR_FORM_TUNNEL = 1 << 4,
	WEIR_FORM_PIECE = 1 << 5,  /* and so is `piece` */
	WEIR_FORM_HIDDEN = 1 << 6, /* a tunnel that keys may not go into; `deepest` is filled in */
	WEIR_FORM_INNER = WEIR_FORM_TUNNEL | WEIR_FORM_PIECE,
};

/* A fragment's part in its datagram. In a tunnel that is the innermost one that is fragmented. */
struct weir_piece {
	uint64_t datagram;    /* a keyed hash */
	uint32_t first_ports; /* once the first fragment has come, even if keys do not have them */
	uint16_t source;      /* a hash of that address */
	bool first : 1;       /* by its offset */
	bool opens : 1;       /* no sibling came before it */
	bool completes : 1;   /* none is to come after it */
	bool surplus : 1;     /* more have come than an honest datagram has */
	bool trusted : 1;     /* its source has sent whole datagrams before */
};

/* An IP header in the frame. The kind is WEIR_PACKET_OPAQUE if there is none. */
struct weir_ip_place {
	uint16_t network : 14, kind : 2;
};

struct weir_headers {
	struct weir_packet outer;
	struct weir_packet inner; /* what keys are made of */
	struct weir_piece piece;
	/*
	 * If `borrows`, the offsets of `inner` lead here: to a copy of its IP or Ethernet header.
	 */
	uint8_t borrowed[WEIR_IPV6_BYTES];
	bool borrows;
	struct weir_ip_place middle; /* between two tunnels */
	struct weir_ip_place deepest;
};

struct weir_view {
	const uint8_t *data;
	uint32_t len;
	uint32_t whole_len; /* on the wire, which a snap length or a chain of mbufs makes more */
	enum weir_link link;
	uint8_t *form;
	struct weir_headers *headers;
};

/* A view of a bare frame. What it learns lasts until the end of the enclosing block. */
#define WEIR_VIEW(link_, data_, len_)                                                              \
	((struct weir_view){ (data_), (len_), (len_), (link_), &(uint8_t){ 0 },                    \
			     &(struct weir_headers){ .outer.kind = 0 } })

WEIR_INLINE const struct weir_packet *weir_view_headers(struct weir_view view)
{
	if (!(*view.form & WEIR_FORM_PARSED)) {
		weir_packet_parse(&view.headers->outer, view.link, view.data, view.len,
				  view.whole_len);
		*view.form |= WEIR_FORM_PARSED;
	}
	return &view.headers->outer;
}

/* Says whether the frame is plain IPv4 or plain IPv6. If it is neither, it has been parsed. */
WEIR_INLINE unsigned weir_view_form(struct weir_view view)
{
	if (*view.form)
		return *view.form;
	if (weir_likely(view.link == WEIR_LINK_ETHERNET)) {
		if (weir_likely(weir_frame_is_plain4(view.data, view.len)))
			return *view.form = WEIR_FORM_PLAIN4;
		if (weir_frame_is_plain6(view.data, view.len))
			return *view.form = WEIR_FORM_PLAIN6;
	}
	weir_view_headers(view);
	return WEIR_FORM_PARSED;
}

/* A packet, and the bytes to which its offsets lead. */
struct weir_layer {
	const struct weir_packet *packet;
	const uint8_t *data;
};

/* The packet that keys are made of. */
WEIR_INLINE struct weir_layer weir_view_inner(struct weir_view view)
{
	if (!(*view.form & WEIR_FORM_INNER))
		return (struct weir_layer){ weir_view_headers(view), view.data };
	return (struct weir_layer){ &view.headers->inner,
				    view.headers->borrows ? view.headers->borrowed : view.data };
}

/* NULL for a frame that is no fragment, and for all with `fragments apart`. */
WEIR_INLINE const struct weir_piece *weir_view_piece(struct weir_view view)
{
	return weir_unlikely(*view.form & WEIR_FORM_PIECE) ? &view.headers->piece : 0;
}

/* Of the outer packet. */
WEIR_INLINE bool weir_view_is_fragment(struct weir_view view)
{
	return !(weir_view_form(view) & (WEIR_FORM_PLAIN4 | WEIR_FORM_PLAIN6)) &&
	       view.headers->outer.fragment;
}

/* 0 for a frame that is not IP. */
WEIR_INLINE unsigned weir_view_dscp(struct weir_view view)
{
	const unsigned form = weir_view_form(view);

	if (weir_likely(form & (WEIR_FORM_PLAIN4 | WEIR_FORM_PLAIN6)))
		return weir_ip_dscp(view.data, WEIR_ETHER_BYTES, form & WEIR_FORM_PLAIN6);

	const struct weir_packet *packet = &view.headers->outer;

	return weir_packet_is_ip(packet)
		       ? weir_ip_dscp(view.data, packet->network, packet->kind == WEIR_PACKET_IPV6)
		       : 0;
}

/* Which of the default protected protocols the frame belongs to. */
WEIR_INLINE enum weir_protect weir_view_protocol(struct weir_view view)
{
	const unsigned form = weir_view_form(view);
	const uint32_t ports = form & WEIR_FORM_PLAIN4 ? WEIR_PLAIN4_PORTS : WEIR_PLAIN6_PORTS;

	if (weir_likely(form & (WEIR_FORM_PLAIN4 | WEIR_FORM_PLAIN6)) &&
	    weir_likely(weir_protect_ports_are_ordinary(view.data, ports)))
		return WEIR_PROTECT_NONE;
	return weir_protect_of_parsed(weir_view_headers(view), view.data, view.len);
}

/* How a mechanism asks its caller for frame i of a burst. */
typedef struct weir_view weir_view_fn(const void *burst, unsigned i);
