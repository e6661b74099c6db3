/* SPDX-License-Identifier: BSD-3-Clause */
/* Explicit congestion notification (RFC 3168): the one change that weir makes to a packet. */
#pragma once

#include "core/packet/packet.h"

/*
 * Sets Congestion Experienced in the outer IP header; true also if it was set
 * already. False, with nothing changed, if the sender does not understand ECN.
 */
bool weir_ecn_mark_parsed(const struct weir_packet *packet, uint8_t *data);

/* Parses a whole frame and marks it. */
bool weir_ecn_mark(enum weir_link link, uint8_t *data, uint32_t len);
