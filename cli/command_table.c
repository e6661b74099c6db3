/* SPDX-License-Identifier: BSD-3-Clause */
#include "cli/command_table.h"

#include <string.h>

#define COMMAND(member) WEIR_MEMBER(struct weir_command, member)
#define ARG(...) (&(const struct weir_field){ NULL, __VA_ARGS__ })
#define OPTIONS(...)                                                                               \
	(&(const struct weir_options){ (const struct weir_field[]){ __VA_ARGS__, { NULL } } })

/* Arguments, and where in struct weir_command each goes. */
#define NEW_NAME ARG(NULL, WEIR_FIELD_NAME, COMMAND(name))
#define STAGE ARG(NULL, WEIR_FIELD_NAME, COMMAND(name), .names = "stages")
#define REGION ARG(NULL, WEIR_FIELD_NAME, COMMAND(name), .names = "regions")
#define VARIABLE ARG(NULL, WEIR_FIELD_NAME, COMMAND(variable), .names = "variables")
#define WORKER ARG(NULL, WEIR_FIELD_NAME, COMMAND(worker), .names = "workers")
#define METRIC ARG(NULL, WEIR_FIELD_NAME, COMMAND(metric), .names = "metrics")
#define FILE_NAME ARG(NULL, WEIR_FIELD_WORD, COMMAND(file), .names = "files")
#define NUMBER(low, high) ARG(NULL, WEIR_FIELD_NUMBER, COMMAND(number), .min = (low), .max = (high))
#define SWITCH(member) ARG("on|off", WEIR_FIELD_CHOICE, COMMAND(member), .zero = "off")
#define PORTS                                                                                      \
	ARG("P|all", WEIR_FIELD_PORTS, COMMAND(port), .max = WEIR_CONFIG_PORT_MAX, .names = "ports")
#define PAUSE(member, high) ARG(NULL, WEIR_FIELD_NUMBER, COMMAND(flow_ctrl.member), .max = (high))

/* These go to the list. */
#define STAGES ARG(NULL, WEIR_FIELD_NAME, .names = "stages")
#define TAGS ARG(NULL, WEIR_FIELD_WORD, .names = "tags")
#define WORDS ARG(NULL, WEIR_FIELD_WORD)

static const struct weir_command_form stage_add_form = {
	NULL, WEIR_CMD_STAGE_ADD, NULL, { NEW_NAME }
};

static const struct weir_command_form graph_forms[] = {
	{ "set stage NAME OPTION VALUE...",
	  WEIR_CMD_SET_STAGE,
	  "Change options of a stage, all at once or not at all.",
	  { STAGE, WORDS, WORDS } },
	{ "stage del NAME",
	  WEIR_CMD_STAGE_DEL,
	  "Remove a stage, with its connections, rules and tags.",
	  { STAGE } },
	{ "connect A B [C...]",
	  WEIR_CMD_CONNECT,
	  "Feed each stage into the next.",
	  { STAGES, STAGES, STAGES } },
	{ "disconnect A B",
	  WEIR_CMD_DISCONNECT,
	  "Remove a connection. The next connect from A takes its place, and until then what was "
	  "bound for it waits.",
	  { STAGES, STAGES } },
	{ NULL },
};

static const struct weir_command_form shedding_forms[] = {
	{ "set shed VAR F",
	  WEIR_CMD_SET_SHED,
	  "Drop this share of the packets that VAR controls.",
	  { VARIABLE, ARG(NULL, WEIR_FIELD_FRACTION, COMMAND(ppm)) },
	  OPTIONS({ "for", "T", WEIR_FIELD_TIME, COMMAND(duration_ns),
		    "Then restore the old value, unless the variable was written since." }) },
	{ "set shed VAR auto WORKER METRIC",
	  WEIR_CMD_SET_SHED_AUTO,
	  "Shed as much as keeps a metric just under its limit, until the variable is set by hand.",
	  { VARIABLE, WORKER, METRIC },
	  OPTIONS({ "max", "F", WEIR_FIELD_FRACTION, COMMAND(ppm),
		    "Never shed more than this. Default: 90%." }) },
	{ "show shed [VAR]",
	  WEIR_CMD_SHOW_SHED,
	  "Show each variable's fraction, and the bpftool command that writes it.",
	  { VARIABLE } },
	{ "set protect default|none|\"EXPR\"",
	  WEIR_CMD_SET_PROTECT,
	  "Choose what is never shed and goes first. The default is ARP, IPv6 ND, ICMP \"too big\", "
	  "STP, LACP, LLDP, IS-IS, OSPF, VRRP, BFD and BGP; an EXPR adds to those.",
	  { ARG("default|none", WEIR_FIELD_EXPR, COMMAND(expr)) },
	  OPTIONS({ "limit", "R", WEIR_FIELD_RATE, COMMAND(rate),
		    "Each protocol's allowance, past which it is ordinary traffic. Default: 10kpps." }) },
	{ NULL },
};

static const struct weir_command_form placement_forms[] = {
	{ "colocate A B [C...]",
	  WEIR_CMD_COLOCATE,
	  "Run these stages on one lcore.",
	  { STAGES, STAGES, STAGES } },
	{ "isolate A B",
	  WEIR_CMD_ISOLATE,
	  "Run two stages on different lcores.",
	  { STAGES, STAGES } },
	{ "tag STAGE TAG...",
	  WEIR_CMD_TAG,
	  "Run a stage only on an lcore that has all of its tags.",
	  { STAGE, TAGS } },
	{ "set lcore N tags TAG...",
	  WEIR_CMD_SET_LCORE,
	  "Give an lcore these tags in place of its old ones. It always has numaN as well.",
	  { NUMBER(0, WEIR_CONFIG_LCORE_MAX), TAGS } },
	{ "parallel NAME width N key KEY STAGE...",
	  WEIR_CMD_PARALLEL,
	  "Make a region that runs these stages in N channels. A key keeps to one channel.",
	  { NEW_NAME, NUMBER(1, WEIR_WIDTH_MAX), ARG(NULL, WEIR_FIELD_KEY, COMMAND(key)),
	    STAGES } },
	{ "clear rules STAGE [OTHER]",
	  WEIR_CMD_CLEAR_RULES,
	  "Take back a stage's colocate and isolate rules, or only those with OTHER.",
	  { STAGE, STAGES } },
	{ "clear tags STAGE [TAG...]",
	  WEIR_CMD_CLEAR_TAGS,
	  "Take some or all tags off a stage.",
	  { STAGE, TAGS } },
	{ "clear lcore N tags",
	  WEIR_CMD_CLEAR_LCORE,
	  "Take all tags off an lcore.",
	  { NUMBER(0, WEIR_CONFIG_LCORE_MAX) } },
	{ "clear parallel NAME",
	  WEIR_CMD_CLEAR_PARALLEL,
	  "Dissolve a region. Its stages stay.",
	  { REGION } },
	{ "show placement", WEIR_CMD_SHOW_PLACEMENT,
	  "Show each stage's lcore, and the rule that put it there." },
	{ NULL },
};

static const struct weir_command_form worker_forms[] = {
	{ "set metric WORKER METRIC VALUE",
	  WEIR_CMD_SET_METRIC,
	  "Report a consumer's load, from 0 to 100; -1 is a failed reading. A consumer has the name "
	  "of its tx stage.",
	  { WORKER, METRIC, ARG(NULL, WEIR_FIELD_READING, COMMAND(hundredths)) } },
	{ "set range WORKER METRIC LIMIT",
	  WEIR_CMD_SET_RANGE,
	  "Set the value, up to 100, that a metric should stay under.",
	  { WORKER, METRIC, NUMBER(0, 100) } },
	{ "set balancer", WEIR_CMD_SET_BALANCER, "Tune how leases move between workers.",
	  .options = &weir_balancer_options },
	{ "show workers", WEIR_CMD_SHOW_WORKERS,
	  "Show each worker's metrics, limits, leases and state." },
	{ NULL },
};

static const struct weir_command_form display_forms[] = {
	{ "show stats", WEIR_CMD_SHOW_STATS,
	  "Show what was received, sent and dropped, where and why, with rates and delays." },
	{ "show fwd stats all", WEIR_CMD_SHOW_STATS },
	{ "clear stats", WEIR_CMD_CLEAR_STATS, "Count from zero again." },
	{ "clear fwd stats all", WEIR_CMD_CLEAR_STATS },
	{ "show flows", WEIR_CMD_SHOW_FLOWS, "Show the heaviest keys, and the most dropped." },
	{ "show config", WEIR_CMD_SHOW_CONFIG, "Print the running configuration as commands." },
	{ "show graph", WEIR_CMD_SHOW_GRAPH,
	  "Print the stages and their connections for Graphviz." },
	{ NULL },
};

static const struct weir_command_form port_forms[] = {
	{ "show port info P|all",
	  WEIR_CMD_SHOW_PORT_INFO,
	  "Show a port's driver, link, queues and offloads.",
	  { PORTS } },
	{ "show port summary P|all",
	  WEIR_CMD_SHOW_PORT_SUMMARY,
	  "Show a line for each port.",
	  { PORTS } },
	{ "show port stats P|all",
	  WEIR_CMD_SHOW_PORT_STATS,
	  "Show a port's own counters.",
	  { PORTS } },
	{ "show port xstats P|all",
	  WEIR_CMD_SHOW_PORT_XSTATS,
	  "Show all of its driver's counters.",
	  { PORTS } },
	{ "clear port stats P|all",
	  WEIR_CMD_CLEAR_PORT_STATS,
	  "Zero a port's counters.",
	  { PORTS } },
	{ "clear port xstats P|all", WEIR_CMD_CLEAR_PORT_STATS, NULL, { PORTS } },
	{ "set promisc P|all on|off",
	  WEIR_CMD_SET_PROMISC,
	  "Receive frames for every address, or only for the port's own.",
	  { PORTS, SWITCH(on) } },
	{ "set flow_ctrl rx on|off P",
	  WEIR_CMD_SET_FLOW_CTRL,
	  "Set Ethernet flow control, as in testpmd. With tx on, pause frames carry a closed "
	  "valve's back pressure to the sender.",
	  { SWITCH(flow_ctrl.rx), PORTS } },
	{ "set flow_ctrl tx on|off P",
	  WEIR_CMD_SET_FLOW_CTRL,
	  NULL,
	  { SWITCH(flow_ctrl.tx), PORTS } },
	{ "set flow_ctrl autoneg on|off P",
	  WEIR_CMD_SET_FLOW_CTRL,
	  NULL,
	  { SWITCH(flow_ctrl.autoneg), PORTS } },
	{ "set flow_ctrl mac_ctrl_frame_fwd on|off P",
	  WEIR_CMD_SET_FLOW_CTRL,
	  NULL,
	  { SWITCH(flow_ctrl.mac_ctrl_frame_fwd), PORTS } },
	{ "set flow_ctrl high_water N P",
	  WEIR_CMD_SET_FLOW_CTRL,
	  NULL,
	  { PAUSE(high_water, UINT32_MAX), PORTS } },
	{ "set flow_ctrl low_water N P",
	  WEIR_CMD_SET_FLOW_CTRL,
	  NULL,
	  { PAUSE(low_water, UINT32_MAX), PORTS } },
	{ "set flow_ctrl pause_time N P",
	  WEIR_CMD_SET_FLOW_CTRL,
	  NULL,
	  { PAUSE(pause_time, UINT16_MAX), PORTS } },
	{ "set flow_ctrl send_xon N P",
	  WEIR_CMD_SET_FLOW_CTRL,
	  NULL,
	  { PAUSE(send_xon, UINT16_MAX), PORTS } },
	{ "set flow_ctrl rx on|off tx on|off HIGH_WATER LOW_WATER PAUSE_TIME SEND_XON "
	  "mac_ctrl_frame_fwd on|off autoneg on|off P",
	  WEIR_CMD_SET_FLOW_CTRL,
	  NULL,
	  { SWITCH(flow_ctrl.rx), SWITCH(flow_ctrl.tx), PAUSE(high_water, UINT32_MAX),
	    PAUSE(low_water, UINT32_MAX), PAUSE(pause_time, UINT16_MAX),
	    PAUSE(send_xon, UINT16_MAX), SWITCH(flow_ctrl.mac_ctrl_frame_fwd),
	    SWITCH(flow_ctrl.autoneg), PORTS } },
	{ NULL },
};

static const struct weir_command_form control_forms[] = {
	{ "start", WEIR_CMD_START, "Start forwarding." },
	{ "stop", WEIR_CMD_STOP, "Stop forwarding. Held packets wait for the next start." },
	{ "load FILE",
	  WEIR_CMD_LOAD,
	  "Make FILE the whole configuration, changing only what differs; if any line is refused, "
	  "nothing changes. Inside a file, it includes another one, found from that file's folder.",
	  { FILE_NAME } },
	{ "save FILE",
	  WEIR_CMD_SAVE,
	  "Replace FILE, atomically, with what show config prints.",
	  { FILE_NAME } },
	{ "help [TOPIC...]",
	  WEIR_CMD_HELP,
	  "Explain a topic, or the commands that have these words.",
	  { ARG(NULL, WEIR_FIELD_WORD, .names = "topics") } },
	{ "quit", WEIR_CMD_QUIT, "End weir. In weirctl, only leave the prompt." },
	{ "exit", WEIR_CMD_QUIT },
	{ NULL },
};

static const struct weir_command_form tool_forms[] = {
	{ "top", WEIR_CMD_TOP,
	  "Watch the pipeline's rates, drops and delays, the workers and the top flows." },
	{ "report WORKER --pid PID",
	  WEIR_CMD_REPORT,
	  "Keep reporting a local process's CPU and memory as the metrics of WORKER.",
	  { WORKER, NUMBER(1, INT32_MAX) } },
	{ "doctor [DEVICE...]",
	  WEIR_CMD_DOCTOR,
	  "Check this machine, and these interfaces or PCI addresses, and print each fix.",
	  { WORDS } },
	{ "bypass on|off",
	  WEIR_CMD_BYPASS,
	  "Have the kernel forward between the --inline interfaces, or give them back to weir.",
	  { SWITCH(on) } },
	{ "detach", WEIR_CMD_DETACH, "Take weir's XDP program off its interfaces." },
	{ "join", WEIR_CMD_JOIN,
	  "With --fleet: keep this instance's fractions and metrics in step with the job's." },
	{ "show fleet", WEIR_CMD_SHOW_FLEET,
	  "With --fleet: show each member, its age, and the fractions that it has applied." },
	{ NULL },
};

static const char *const values_text[] = {
	"A line holds one command, and # starts a comment. Keywords and units ignore letter case; "
	"names do not. A name has up to 63 bytes and no spaces. A stage or region whose name is "
	"taken becomes NAME_2.",
	"F is a fraction from 0 to 1, as 0.3 or 30%, kept to a millionth.",
	"R is a rate in bit, kbit, mbit or gbit (powers of 1000, a second), or in pps, kpps or "
	"mpps, as 2.5gbit.",
	"T is a time in us, ms, s or min, as 50ms.",
	"EXPR is a filter as tcpdump takes it, in quotes, as \"udp port 53\".",
	NULL,
};

static const char *const keys_text[] = {
	"A KEY is one or more of these parts, joined by +, as src-ip/24+dst-port:",
	"flow is the addresses, protocol, ports and VLAN ids.",
	"connection is the flow, the same in both directions and blind to VLAN ids.",
	"hosts is the pair of addresses, the same in both directions and blind to VLAN ids.",
	"src-ip and dst-ip are an address, or a prefix with /V4LEN or /V4LEN/V6LEN.",
	"src-port, dst-port, proto and vlan are those fields.",
	"payload:OFFSET:LENGTH is bytes after the UDP or TCP header, such as a sensor id.",
	NULL,
};

/* A `stage add` for each type of stage, and then graph_forms. */
static struct weir_command_form stage_forms[WEIR_STAGE_TYPES_MAX + WEIR_LENGTH(graph_forms)];

static const struct weir_topic topics[] = {
	{ "stages", "Building the pipeline", stage_forms },
	{ "shedding", "Fractions and protected traffic", shedding_forms },
	{ "placement", "Lcores and parallel channels", placement_forms },
	{ "workers", "Metrics and balancing", worker_forms },
	{ "display", "Statistics and state", display_forms },
	{ "ports", "Ports", port_forms },
	{ "control", "Forwarding, files and the prompt", control_forms },
	{ "tools", "Commands of weirctl alone", tool_forms },
	{ "values", "Names, units and expressions", NULL, values_text },
	{ "keys", "Keys", NULL, keys_text },
	{ NULL },
};

static void fill_stage_forms(void)
{
	static char syntaxes[WEIR_STAGE_TYPES_MAX][WEIR_NAME_SIZE];
	unsigned n = 0;

	for (; weir_stage_types[n]; n++) {
		const struct weir_stage_type *type = weir_stage_types[n];

		snprintf(syntaxes[n], sizeof(syntaxes[n]), "stage add NAME %s", type->name);
		stage_forms[n] = stage_add_form;
		stage_forms[n].syntax = syntaxes[n];
		stage_forms[n].help = type->help;
		stage_forms[n].options = &type->options;
		stage_forms[n].stage_type = type;
	}
	memcpy(&stage_forms[n], graph_forms, sizeof(graph_forms));
}

const struct weir_topic *weir_topics(void)
{
	if (!stage_forms->syntax)
		fill_stage_forms();
	return topics;
}
