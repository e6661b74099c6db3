/* SPDX-License-Identifier: BSD-3-Clause */
#include "dpdk_app/views/counters.h"

#define TOTAL(field) offsetof(struct weir_stats, field)
#define STAGE(field) offsetof(struct weir_stage_stats, field)
#define LCORE(field) offsetof(struct weir_lcore_stats, field)
#define ON(type) (1U << WEIR_STAGE_##type)

const struct weir_counter weir_total_counters[] = {
	{ "received", "weir_received_packets_total", "Packets received, XDP's drops included.",
	  TOTAL(received) },
	{ "received_bytes", "weir_received_bytes_total", "Bytes of the packets received.",
	  TOTAL(received_bytes) },
	{ "sent", "weir_sent_packets_total", "Packets that an output port took.", TOTAL(sent) },
	{ "sent_bytes", "weir_sent_bytes_total", "Bytes of the packets sent.", TOTAL(sent_bytes) },
	{ "held", "weir_held_packets", "Packets inside weir now.", TOTAL(held) },
	{ "missed", "weir_missed_packets_total", "Packets that a port lost before weir saw them.",
	  TOTAL(missed) },
	{ 0 },
};

const struct weir_counter weir_stage_counters[] = {
	{ "in_packets", "weir_stage_in_packets_total", "Packets that entered the stage.",
	  STAGE(counters.in_pkts) },
	{ "in_bytes", "weir_stage_in_bytes_total", "Bytes that entered the stage.",
	  STAGE(counters.in_bytes) },
	{ "out_packets", "weir_stage_out_packets_total", "Packets that the stage passed on.",
	  STAGE(counters.out_pkts) },
	{ "out_bytes", "weir_stage_out_bytes_total", "Bytes that the stage passed on.",
	  STAGE(counters.out_bytes) },
	{ "held", "weir_stage_held_packets", "Packets in the stage or waiting to enter it.",
	  STAGE(held_pkts) },
	{ "matched", "weir_stage_matched_packets_total",
	  "Packets subject to shedding, or sent to a branch's first output.",
	  STAGE(counters.matched_pkts), ON(SHED) | ON(BRANCH) },
	{ "observed", "weir_stage_observed_packets_total",
	  "Packets that would have been shed without observe.", STAGE(counters.observed_pkts),
	  ON(SHED) },
	{ "marked", "weir_stage_marked_packets_total", "Packets marked with ECN, not dropped.",
	  STAGE(counters.marked_pkts), ON(RELIEVE) },
	{ "closed_ns", "weir_valve_closed_seconds_total", "Time for which the valve had no room.",
	  STAGE(counters.closed_ns), ON(VALVE) },
	{ "in_flight", "weir_valve_in_flight_packets", "Packets past the valve and not complete.",
	  STAGE(in_flight_pkts), ON(VALVE) },
	{ "threshold", "weir_valve_threshold_packets", "The threshold in force; 0 for none.",
	  STAGE(threshold_pkts), ON(VALVE) },
	{ "replies", "weir_valve_replies_total", "Requests completed by a reply.",
	  STAGE(counters.replies), ON(VALVE) },
	{ "timeouts", "weir_valve_timeouts_total", "Requests whose reply did not come in time.",
	  STAGE(counters.timeouts), ON(VALVE) },
	{ 0 },
};

const struct weir_counter weir_lcore_counters[] = {
	{ "busy_ns", "weir_lcore_busy_seconds_total", "Time spent moving packets, not polling.",
	  LCORE(busy_ns) },
	{ "held", "weir_lcore_held_packets", "Packets that the lcore's stages hold.",
	  LCORE(held_pkts) },
	{ 0 },
};
