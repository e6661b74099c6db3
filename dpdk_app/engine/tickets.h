/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A packet carries a ticket for each valve that counts it as in flight. Whoever
 * sends or drops the packet returns them, on whichever lcore that happens.
 */
#pragma once

#include "dpdk_app/engine/graph.h"

/* A valve's id, and below it the number of the flight. */
#define WEIR_FLIGHT_BITS (32 - WEIR_VALVE_ID_BITS)
#define WEIR_FLIGHTS_MAX (1U << WEIR_FLIGHT_BITS)

enum weir_fate {
	WEIR_FATE_SENT,
	WEIR_FATE_DROPPED,
};

static inline unsigned weir_ticket_valve(uint32_t ticket)
{
	return ticket >> WEIR_FLIGHT_BITS;
}

/* lcore is the caller's; NULL on the control thread. The valve stage implements this. */
void weir_tickets_return(const struct weir_graph *graph, struct weir_lcore *lcore,
			 const uint32_t *tickets, unsigned n, enum weir_fate fate);
