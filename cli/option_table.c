/* SPDX-License-Identifier: BSD-3-Clause */
/* The options of each type of stage and of the balancer, with their defaults. */
#include "cli/field.h"

#define STAGE(member) WEIR_MEMBER(struct weir_stage_config, member)
#define BALANCER(member) WEIR_MEMBER(struct weir_balancer_settings, member)
#define PACKETS .min = 1, .max = WEIR_PACKETS_MAX
#define PERIOD .min = WEIR_BALANCER_TIME_MIN_NS, .max = WEIR_BALANCER_TIME_MAX_NS

static const struct weir_field rx_fields[] = {
	{ "port", "P", WEIR_FIELD_NUMBER, STAGE(rx.port), "The port to poll.",
	  .max = WEIR_CONFIG_PORT_MAX, .names = "ports", .required = true },
	{ NULL },
};

static const struct weir_field shed_fields[] = {
	{ "control", "VAR", WEIR_FIELD_NAME, STAGE(shed.control),
	  "The variable that holds the fraction. Any number of stages may share one.",
	  .names = "variables", .required = true },
	{ "initial", "F", WEIR_FIELD_FRACTION, STAGE(shed.initial_ppm),
	  "The fraction to start with, if the variable is new." },
	{ "match", "\"EXPR\"|off", WEIR_FIELD_EXPR, STAGE(shed.match),
	  "Shed only among the packets that match.", .zero = "off" },
	{ "by", "packet|KEY", WEIR_FIELD_KEY, STAGE(shed.by),
	  "Draw for each packet, or drop whole keys by a hash on which all machines agree.",
	  .zero = "packet" },
	{ "salt", "N", WEIR_FIELD_NUMBER, STAGE(shed.salt), "Changes which keys the hash picks.",
	  .max = UINT64_MAX },
	{ "observe", "on|off", WEIR_FIELD_CHOICE, STAGE(shed.observe),
	  "Count what would be shed, but drop nothing.", .zero = "off" },
	{ NULL },
};

static const struct weir_field relieve_fields[] = {
	{ "count", "N", WEIR_FIELD_NUMBER, STAGE(relieve.count),
	  "Packets kept for each key. One more pushes out the oldest.", PACKETS, .required = true },
	{ "key", "KEY", WEIR_FIELD_KEY, STAGE(relieve.key), "What gets a queue of its own.",
	  .shown = true },
	{ "fair", "KEY|off", WEIR_FIELD_KEY, STAGE(relieve.fair),
	  "Share the output and the budget equally among these groups first.", .zero = "off" },
	{ "budget", "N", WEIR_FIELD_NUMBER, STAGE(relieve.budget), "Packets kept over all keys.",
	  PACKETS },
	{ "max-age", "T|off", WEIR_FIELD_TIME, STAGE(relieve.max_age_ns),
	  "Drop a packet that would start on the wire later than this after it was received.",
	  .zero = "off" },
	{ "codel", "on|off", WEIR_FIELD_CHOICE, STAGE(relieve.codel),
	  "Keep each key's queue short with CoDel (RFC 8289), marking ECN where it can.",
	  .zero = "off" },
	{ "newcomers", "F|off", WEIR_FIELD_FRACTION, STAGE(relieve.newcomers_ppm),
	  "Hold keys that were not seen twice within a second to this share of the output.",
	  .min = 1, .zero = "off" },
	{ NULL },
};

static const struct weir_field valve_fields[] = {
	{ "threshold", "N|auto|off", WEIR_FIELD_THRESHOLD, STAGE(valve.threshold),
	  "Close while this many packets are in flight. auto is as few as keep the port busy.",
	  PACKETS, .required = true },
	{ "key", "KEY", WEIR_FIELD_KEY, STAGE(valve.key), "What per-key counts by." },
	{ "per-key", "N|off", WEIR_FIELD_NUMBER, STAGE(valve.per_key),
	  "Block a key while it has this many packets in flight.", PACKETS, .zero = "off" },
	{ "complete", "tx|reply", WEIR_FIELD_CHOICE, STAGE(valve.reply),
	  "A packet is in flight until it has been sent, or until its reply comes back.",
	  .zero = "tx" },
	{ "timeout", "T", WEIR_FIELD_TIME, STAGE(valve.timeout_ns),
	  "With complete reply: how long to wait for a reply, from transmission." },
	{ NULL },
};

static const struct weir_field tx_fields[] = {
	{ "port", "P", WEIR_FIELD_NUMBER, STAGE(tx.port), "The port to send on.",
	  .max = WEIR_CONFIG_PORT_MAX, .names = "ports", .required = true },
	{ "rate", "R|off", WEIR_FIELD_RATE, STAGE(tx.rate), "Send no faster than this.",
	  .zero = "off" },
	{ "overhead", "BYTES", WEIR_FIELD_NUMBER, STAGE(tx.overhead_bytes),
	  "What the rate counts on top of each frame: Ethernet's preamble, checksum and gap.",
	  .max = UINT16_MAX },
	{ "queue", "N", WEIR_FIELD_NUMBER, STAGE(tx.queue), "Packets that the FIFO holds.",
	  PACKETS },
	{ NULL },
};

static const struct weir_field branch_fields[] = {
	{ "match", "\"EXPR\"", WEIR_FIELD_EXPR, STAGE(branch.match),
	  "What goes to the first output.", .required = true },
	{ NULL },
};

static const struct weir_field balance_fields[] = {
	{ "key", "KEY", WEIR_FIELD_KEY, STAGE(balance.key), "What stays together on one output.",
	  .required = true },
	{ "sticky", "on|off", WEIR_FIELD_CHOICE, STAGE(balance.sticky),
	  "Live keys stay with their output when their lease moves.", .zero = "off" },
	{ NULL },
};

#define DEFAULTS(...)                                                                              \
	&(const struct weir_stage_config)                                                          \
	{                                                                                          \
		__VA_ARGS__                                                                        \
	}

const struct weir_options weir_stage_options[WEIR_STAGE_TYPES] = {
	[WEIR_STAGE_RX] = { rx_fields, DEFAULTS(.rx.port = 0) },
	[WEIR_STAGE_SHED] = { shed_fields, DEFAULTS(.shed.initial_ppm = 0) },
	[WEIR_STAGE_RELIEVE] = { relieve_fields,
				 DEFAULTS(.relieve = { .budget = 8192,
						       .key.parts = WEIR_KEY_FLOW }) },
	[WEIR_STAGE_VALVE] = { valve_fields, DEFAULTS(.valve = { .key.parts = WEIR_KEY_FLOW,
								 .timeout_ns = WEIR_NS_PER_S }) },
	[WEIR_STAGE_TX] = { tx_fields, DEFAULTS(.tx = { .overhead_bytes = 24, .queue = 1024 }) },
	[WEIR_STAGE_BRANCH] = { branch_fields, DEFAULTS(.branch.match = "") },
	[WEIR_STAGE_BALANCE] = { balance_fields, DEFAULTS(.balance.sticky = true) },
};

static const struct weir_field balancer_fields[] = {
	{ "round", "T", WEIR_FIELD_TIME, BALANCER(round_ns),
	  "Time between rounds, and between the samples of a metric.", PERIOD },
	{ "sample", "T", WEIR_FIELD_TIME, BALANCER(sample_ns),
	  "Time between the readings whose mean is a sample.", PERIOD },
	{ "expiry", "T", WEIR_FIELD_TIME, BALANCER(expiry_ns),
	  "A worker that has been silent for longer is expired.", PERIOD },
	{ "every", "N|off", WEIR_FIELD_NUMBER, BALANCER(every_rounds),
	  "Rounds from one rebalancing to the next.", .max = UINT16_MAX, .zero = "off" },
	{ "alpha", "F", WEIR_FIELD_FRACTION, BALANCER(alpha_ppm),
	  "The weight of the newest sample in a metric's value.", .min = 1 },
	{ "threshold", "F", WEIR_FIELD_FRACTION, BALANCER(threshold_ppm),
	  "The distance from the mean that starts a rebalancing." },
	{ "damping", "F", WEIR_FIELD_FRACTION, BALANCER(damping_ppm),
	  "The share of a worker's excess that moves at once.", .min = 1 },
	{ "max-leases", "N|off", WEIR_FIELD_NUMBER, BALANCER(max_leases),
	  "A worker with this many leases gets no more.", .max = UINT16_MAX, .zero = "off" },
	{ "overshoot", "on|off", WEIR_FIELD_CHOICE, BALANCER(overshoot),
	  "Offer the smallest lease when none is small enough.", .zero = "off" },
	{ NULL },
};

const struct weir_options weir_balancer_options = { balancer_fields, &WEIR_BALANCER_DEFAULTS };
