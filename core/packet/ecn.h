/* SPDX-License-Identifier: BSD-3-Clause */
/* Explicit congestion notification (RFC 3168): the one change that weir makes to a packet. */
#pragma once

#include "core/packet/packet.h"

/*
 * Sets Congestion Experienced in the outer IP header; true also if it was set
 * already. False, with nothing changed, if the sender does not understand ECN.
 */
bool weir_ecn_mark(const struct weir_packet *packet, uint8_t *data);
