/* SPDX-License-Identifier: BSD-3-Clause */
#include "cli/command_table.h"

#include "cli/edit.h"
#include "cli/handlers.h"
#include "core/shaper/class.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

/* Each of these names a handler in the programs that can link it, and is NULL in the others. */
#ifdef WEIR_PACKET_PATH
#define IN_WEIR(handler) .in_weir = (handler)
#define DRY_RUN(handler) .dry_run = (handler)
#else
#define IN_WEIR(handler) .in_weir = NULL
#define DRY_RUN(handler) .dry_run = NULL
#endif

#if defined(WEIR_PACKET_PATH) || defined(WEIR_WITH_MAPS)
#define ON_MAPS(handler) .on_maps = (handler)
#else
#define ON_MAPS(handler) .on_maps = NULL
#endif

#ifdef WEIR_WITH_TOOLS
#define IN_WEIRCTL(handler) .in_weirctl = (handler)
#else
#define IN_WEIRCTL(handler) .in_weirctl = NULL
#endif

#ifdef WEIR_WITH_FLEET
#define ON_FLEET(handler) .on_fleet = (handler)
#else
#define ON_FLEET(handler) .on_fleet = NULL
#endif

/* A class, with the handler that it usually has. */
#define EDIT(handler) .class = WEIR_CLASS_EDIT, .edit = (handler)
#define MAPS(handler) .class = WEIR_CLASS_MAPS, ON_MAPS(handler)
#define LIVE(handler) .class = WEIR_CLASS_LIVE, IN_WEIR(handler)
#define TABLE(handler) .class = WEIR_CLASS_TABLE, IN_WEIR(handler)
#define LOCAL(weir, weirctl) .class = WEIR_CLASS_LOCAL, IN_WEIR(weir), IN_WEIRCTL(weirctl)
#define TOOL(handler) .class = WEIR_CLASS_TOOL, IN_WEIRCTL(handler)

#define COMMAND(member) WEIR_MEMBER(struct weir_command, member)
#define TEXT(member) COMMAND(member), .by_pointer = true
#define ARG(...) (&(const struct weir_field){ NULL, __VA_ARGS__ })
#define OPTIONS(...)                                                                               \
	(&(const struct weir_options){ (const struct weir_field[]){ __VA_ARGS__, { NULL } } })

/* Arguments, and where in struct weir_command each goes. */
#define NEW_NAME ARG(NULL, WEIR_FIELD_NAME, TEXT(name))
#define STAGE ARG(NULL, WEIR_FIELD_NAME, TEXT(name), .names = "stages")
#define REGION ARG(NULL, WEIR_FIELD_NAME, TEXT(name), .names = "regions")
#define LIST ARG(NULL, WEIR_FIELD_NAME, TEXT(name), .names = "lists")
#define CLASS ARG(NULL, WEIR_FIELD_NAME, TEXT(name), .names = "classes")
#define VARIABLE ARG(NULL, WEIR_FIELD_NAME, TEXT(variable), .names = "variables")
#define WORKER ARG(NULL, WEIR_FIELD_NAME, TEXT(worker), .names = "workers")
#define METRIC ARG(NULL, WEIR_FIELD_NAME, TEXT(metric), .names = "metrics")
#define FILE_NAME ARG(NULL, WEIR_FIELD_WORD, TEXT(file), .names = "files")
#define NUMBER(low, high) ARG(NULL, WEIR_FIELD_NUMBER, COMMAND(number), .min = (low), .max = (high))
#define SWITCH(member) ARG("on|off", WEIR_FIELD_CHOICE, COMMAND(member), .zero = "off")
#define PORTS                                                                                      \
	ARG("P|all", WEIR_FIELD_PORTS, COMMAND(port), .max = WEIR_CONFIG_PORT_MAX, .names = "ports")
#define PAUSE(member, high) ARG(NULL, WEIR_FIELD_NUMBER, COMMAND(flow_ctrl.member), .max = (high))

/* These go to the list. */
#define STAGES ARG(NULL, WEIR_FIELD_NAME, .names = "stages")
#define TAGS ARG(NULL, WEIR_FIELD_WORD, .names = "tags")
#define PREFIXES ARG(NULL, WEIR_FIELD_PREFIX)
#define WORDS ARG(NULL, WEIR_FIELD_WORD)

#define FLOWS_MAX 1000

/* Each type of stage gets a copy, with its own syntax, help and options. */
static const struct weir_command_form stage_add_form = { .args = { NEW_NAME },
							 EDIT(weir_edit_add_stage) };

static const struct weir_field after_option = {
	WEIR_AFTER, "STAGE", WEIR_FIELD_NAME,
	.help = "Put it into the only output of STAGE, in one step. Between two members of a "
		"region, it joins the region.",
	.names = "stages"
};

static const struct weir_command_form graph_forms[] = {
	{ "set stage NAME OPTION VALUE...",
	  "Change options of a stage, all at once or not at all.",
	  { STAGE, WORDS, WORDS },
	  EDIT(weir_edit_set_stage),
	  .flags = WEIR_STAGE_OPTIONS_FOLLOW },
	{ "stage del NAME",
	  "Remove a stage, with its connections, rules and tags. What fed it then has to wait.",
	  { STAGE },
	  EDIT(weir_edit_delete_stage),
	  .flags = WEIR_MAY_CUT },
	{ "stage del NAME reconnect",
	  "Remove a stage, and connect its inputs to its only output, in one step.",
	  { STAGE },
	  EDIT(weir_edit_delete_and_reconnect) },
	{ "connect A B [C...]",
	  "Feed each stage into the next.",
	  { STAGES, STAGES, STAGES },
	  EDIT(weir_edit_connect) },
	{ "disconnect A B",
	  "Remove a connection. The next connect from A takes its place, and until then what was "
	  "bound for it waits.",
	  { STAGES, STAGES },
	  EDIT(weir_edit_disconnect),
	  .flags = WEIR_MAY_CUT },
	{ NULL },
};

static const struct weir_command_form shedding_forms[] = {
	{ "set shed VAR F",
	  "Drop this share of the packets that VAR controls.",
	  { VARIABLE, ARG(NULL, WEIR_FIELD_FRACTION, COMMAND(ppm)) },
	  OPTIONS({ "for", "T", WEIR_FIELD_TIME, COMMAND(duration_ns),
		    "Then restore the old value, unless the variable was written since." }),
	  MAPS(weir_maps_set_shed),
	  IN_WEIR(weir_cmd_set_shed),
	  ON_FLEET(fleet_set_shed),
	  .flags = WEIR_WRITES_VARIABLE | WEIR_NAMES_STAGES },
	{ "set shed VAR auto WORKER METRIC",
	  "Shed as much as keeps a metric just under its limit, until the variable is set by hand.",
	  { VARIABLE, WORKER, METRIC },
	  OPTIONS({ "max", "F", WEIR_FIELD_FRACTION, COMMAND(ppm),
		    "Never shed more than this. Default: 90%." }),
	  .class = WEIR_CLASS_MAPS,
	  IN_WEIR(weir_cmd_set_shed_auto),
	  DRY_RUN(weir_dry_run_set_shed_auto),
	  ON_FLEET(fleet_refuse_auto),
	  .flags = WEIR_WRITES_VARIABLE | WEIR_NAMES_STAGES | WEIR_NOT_IN_REPLAY },
	{ "show shed [VAR]",
	  "Show each variable's fraction, the stages that it controls, and the bpftool command "
	  "that writes it.",
	  { VARIABLE },
	  MAPS(weir_maps_show_shed),
	  ON_FLEET(fleet_show_shed),
	  .flags = WEIR_READ_ONLY | WEIR_NAMES_STAGES },
	{ "set protect default|none|\"EXPR\"",
	  "Choose what is never shed and goes first. The default is the protocols that keep links, sessions "
	  "and routes alive; an EXPR adds to those.",
	  { ARG("default|none", WEIR_FIELD_EXPR, TEXT(expr)) },
	  OPTIONS({ "except", "NAME[,NAME...]", WEIR_FIELD_SET, COMMAND(set),
		    "Leave out some of: arp, nd, too-big, stp, lacp, lldp, isis, ospf, vrrp, bfd, bgp, pppoe, ppp, eapol, dhcp, "
		    "dhcpv6, igmp, mld, pim, ldp, rsvp, eigrp, hsrp, rip, babel, cfm, oam, udld, ptp.",
		    .members = weir_protect_names },
		  { "limit", "R", WEIR_FIELD_RATE, COMMAND(rate),
		    "Each protocol's allowance, past which it is ordinary traffic. Default: 10kpps." }),
	  EDIT(weir_edit_set_protect) },
	{ "set parser", "Choose how keys are found in tunnels and fragments.",
	  .options = &weir_parser_options, EDIT(weir_edit_set_parser) },
	{ NULL },
};

static const struct weir_command_form list_forms[] = {
	{ "list add NAME [PREFIX...]",
	  "Add to a list, and make it if it is new. A PREFIX is an IPv4 or IPv6 address, a CIDR prefix or a range A-B.",
	  { LIST, PREFIXES },
	  OPTIONS({ "for", "T", WEIR_FIELD_TIME, COMMAND(duration_ns),
		    "Then they leave the list. An entry that would stay longer is left as it is." }),
	  TABLE(weir_cmd_list_add),
	  ON_FLEET(fleet_list_add) },
	{ "list del NAME [PREFIX...]",
	  "Take these entries out of a list. With none, delete the list, unless a stage uses it.",
	  { LIST, PREFIXES },
	  TABLE(weir_cmd_list_del),
	  ON_FLEET(fleet_list_del) },
	{ "list load NAME FILE",
	  "Replace a list's entries with those of FILE, one on each line, all or nothing. # and ; start comments. For weirctl, - is standard input.",
	  { LIST, FILE_NAME },
	  TABLE(weir_cmd_list_load),
	  ON_FLEET(fleet_refuse_list_load),
	  .flags = WEIR_READS_LIST },
	{ "show list [NAME] [ADDRESS]",
	  "Show the lists, the entries of one, or the entry that holds an address.",
	  { LIST, PREFIXES },
	  LIVE(weir_cmd_show_list),
	  .flags = WEIR_READ_ONLY },
	{ NULL },
};

static const struct weir_options class_options = { (const struct weir_field[]){
	{ "parent", "CLASS|none", WEIR_FIELD_NAME, TEXT(class.parent),
	  .help = "The class whose rate it shares. Default: none.", .names = "classes" },
	{ "rate", "DOWN[/UP]|off", WEIR_FIELD_RATE_PAIR, COMMAND(class.rate),
	  "It never sends faster. One rate serves both directions. Default: off." },
	{ "min", "DOWN[/UP]|off", WEIR_FIELD_RATE_PAIR, COMMAND(class.min),
	  "What it gets before its siblings share the rest. Default: off." },
	{ "weight", "N", WEIR_FIELD_NUMBER, COMMAND(class.weight),
	  "Its part of that rest. Default: 1.", .min = 1, .max = WEIR_CLASS_WEIGHT_MAX },
	{ "net", "PREFIX[,PREFIX...]|none", WEIR_FIELD_WORD, TEXT(class.nets),
	  .help = "Its addresses. The longest prefix of any class decides. Default: none." },
	{ NULL },
} };

static const struct weir_command_form class_forms[] = {
	{ "class add NAME",
	  "Add a class, such as a site or a subscriber. It takes effect in relievers with classes down or up.",
	  { NEW_NAME },
	  &class_options,
	  TABLE(weir_cmd_class_add) },
	{ "set class NAME",
	  "Change a class, all at once or not at all.",
	  { CLASS },
	  &class_options,
	  TABLE(weir_cmd_set_class) },
	{ "class del NAME",
	  "Delete a class that has no children. Its waiting packets go to the class other.",
	  { CLASS },
	  TABLE(weir_cmd_class_del) },
	{ "show class [NAME]",
	  "Show the use, drops and delay of every class, or of one and those below it.",
	  { CLASS },
	  LIVE(weir_cmd_show_class),
	  .flags = WEIR_READ_ONLY,
	  .layout = WEIR_LAYOUT_CLASSES },
	{ "show class top N",
	  "The same for the N busiest.",
	  { NUMBER(1, WEIR_CLASSES_MAX) },
	  LIVE(weir_cmd_show_class),
	  .flags = WEIR_READ_ONLY,
	  .layout = WEIR_LAYOUT_CLASSES },
	{ NULL },
};

static const struct weir_command_form placement_forms[] = {
	{ "colocate A B [C...]",
	  "Run these stages on one lcore.",
	  { STAGES, STAGES, STAGES },
	  EDIT(weir_edit_colocate) },
	{ "isolate A B",
	  "Run two stages on different lcores.",
	  { STAGES, STAGES },
	  EDIT(weir_edit_isolate) },
	{ "tag STAGE TAG...",
	  "Run a stage only on an lcore that has all of its tags.",
	  { STAGE, TAGS },
	  EDIT(weir_edit_tag) },
	{ "set lcore N tags TAG...",
	  "Give an lcore these tags in place of its old ones. It always has numaN as well.",
	  { NUMBER(0, WEIR_CONFIG_LCORE_MAX), TAGS },
	  EDIT(weir_edit_set_lcore) },
	{ "parallel NAME width N key KEY STAGE...",
	  "Make a region that runs these stages in N channels. A key keeps to one channel.",
	  { NEW_NAME, NUMBER(1, WEIR_WIDTH_MAX), ARG(NULL, WEIR_FIELD_KEY, COMMAND(key)), STAGES },
	  EDIT(weir_edit_parallel) },
	{ "clear rules STAGE [OTHER]",
	  "Take back a stage's colocate and isolate rules, or only those with OTHER.",
	  { STAGE, STAGES },
	  EDIT(weir_edit_clear_rules) },
	{ "clear tags STAGE [TAG...]",
	  "Take some or all tags off a stage.",
	  { STAGE, TAGS },
	  EDIT(weir_edit_clear_tags) },
	{ "clear lcore N tags",
	  "Take all tags off an lcore.",
	  { NUMBER(0, WEIR_CONFIG_LCORE_MAX) },
	  EDIT(weir_edit_set_lcore) },
	{ "clear parallel NAME",
	  "Dissolve a region. Its stages stay.",
	  { REGION },
	  EDIT(weir_edit_clear_parallel) },
	{ "show placement", "Show each stage's lcore, and the rule that put it there.",
	  LIVE(weir_cmd_show_placement), .flags = WEIR_READ_ONLY },
	{ NULL },
};

static const struct weir_command_form worker_forms[] = {
	{ "set metric WORKER METRIC VALUE",
	  "Report a consumer's load, from 0 to 100; -1 is a failed reading. A consumer has the name "
	  "of its tx stage.",
	  { WORKER, METRIC, ARG(NULL, WEIR_FIELD_READING, COMMAND(hundredths)) },
	  MAPS(weir_maps_set_metric),
	  ON_FLEET(fleet_set_metric) },
	{ "set range WORKER METRIC LIMIT",
	  "Set the value, up to 100, that a metric should stay under.",
	  { WORKER, METRIC, NUMBER(0, 100) },
	  MAPS(weir_maps_set_range),
	  ON_FLEET(fleet_set_range) },
	{ "set balancer", "Tune how leases move between workers.",
	  .options = &weir_balancer_options, EDIT(weir_edit_set_balancer) },
	{ "show workers", "Show each worker's metrics, limits, leases and state.",
	  MAPS(weir_maps_show_workers), ON_FLEET(fleet_show_workers), .flags = WEIR_READ_ONLY },
	{ NULL },
};

static const struct weir_command_form display_forms[] = {
	{ "show stats [STAGE]",
	  "Show what was received, sent and dropped, where and why, with rates and delays.",
	  { STAGE },
	  LIVE(weir_cmd_show_stats),
	  .flags = WEIR_READ_ONLY,
	  .layout = WEIR_LAYOUT_STATS },
	{ "show fwd stats all" },
	{ "clear stats", "Count from zero again.", LIVE(weir_cmd_clear_stats) },
	{ "clear fwd stats all" },
	{ "show flows",
	  "Show the heaviest keys, and the most dropped. With by or at, measure them for a second, and "
	  "give their rates.",
	  .options = OPTIONS({ "by", "KEY", WEIR_FIELD_KEY, COMMAND(key),
			       "What to count by. Default: the first reliever's key." },
			     { "at", "STAGE", WEIR_FIELD_NAME, TEXT(name),
			       .help = "Count what enters this stage, and what it drops.",
			       .names = "stages" },
			     { "top", "N", WEIR_FIELD_NUMBER, COMMAND(number),
			       "Lines in each list. Default: 20.", .min = 1, .max = FLOWS_MAX }),
	  LIVE(weir_cmd_show_flows), .flags = WEIR_READ_ONLY },
	{ "show floods", "Describe the present flood and the last few, as tcpdump expressions.",
	  LIVE(weir_cmd_show_floods), .flags = WEIR_READ_ONLY, .layout = WEIR_LAYOUT_FLOODS },
	{ "show config", "Print the running configuration as commands.", LIVE(weir_cmd_show_config),
	  .flags = WEIR_READ_ONLY },
	{ "show graph", "Print the stages and their connections for Graphviz.",
	  LIVE(weir_cmd_show_graph), .flags = WEIR_READ_ONLY },
	{ NULL },
};

static const struct weir_command_form port_forms[] = {
	{ "show port info P|all",
	  "Show a port's driver, link, queues and offloads.",
	  { PORTS },
	  LIVE(weir_cmd_show_port_info),
	  .flags = WEIR_READ_ONLY | WEIR_NAMES_PORT },
	{ "show port summary P|all",
	  "Show a line for each port.",
	  { PORTS },
	  LIVE(weir_cmd_show_port_summary),
	  .flags = WEIR_READ_ONLY | WEIR_NAMES_PORT },
	{ "show port stats P|all",
	  "Show a port's own counters.",
	  { PORTS },
	  LIVE(weir_cmd_show_port_stats),
	  .flags = WEIR_READ_ONLY | WEIR_NAMES_PORT },
	{ "show port xstats P|all",
	  "Show all of its driver's counters.",
	  { PORTS },
	  LIVE(weir_cmd_show_port_xstats),
	  .flags = WEIR_READ_ONLY | WEIR_NAMES_PORT },
	{ "clear port stats P|all",
	  "Zero a port's counters.",
	  { PORTS },
	  LIVE(weir_cmd_clear_port_stats),
	  .flags = WEIR_NAMES_PORT },
	{ "clear port xstats P|all", NULL, { PORTS } },
	{ "set promisc P|all on|off",
	  "Receive frames for every address, or only for the port's own.",
	  { PORTS, SWITCH(on) },
	  LIVE(weir_cmd_set_promisc),
	  .flags = WEIR_NAMES_PORT },
	{ "set flow_ctrl rx on|off P",
	  "Set Ethernet flow control, as in testpmd. With tx on, pause frames carry a closed "
	  "valve's back pressure to the sender.",
	  { SWITCH(flow_ctrl.rx), PORTS },
	  LIVE(weir_cmd_set_flow_ctrl),
	  .flags = WEIR_NAMES_PORT },
	{ "set flow_ctrl tx on|off P", NULL, { SWITCH(flow_ctrl.tx), PORTS } },
	{ "set flow_ctrl autoneg on|off P", NULL, { SWITCH(flow_ctrl.autoneg), PORTS } },
	{ "set flow_ctrl mac_ctrl_frame_fwd on|off P",
	  NULL,
	  { SWITCH(flow_ctrl.mac_ctrl_frame_fwd), PORTS } },
	{ "set flow_ctrl high_water N P", NULL, { PAUSE(high_water, UINT32_MAX), PORTS } },
	{ "set flow_ctrl low_water N P", NULL, { PAUSE(low_water, UINT32_MAX), PORTS } },
	{ "set flow_ctrl pause_time N P", NULL, { PAUSE(pause_time, UINT16_MAX), PORTS } },
	{ "set flow_ctrl send_xon N P", NULL, { PAUSE(send_xon, UINT16_MAX), PORTS } },
	{ "set flow_ctrl rx on|off tx on|off HIGH_WATER LOW_WATER PAUSE_TIME SEND_XON "
	  "mac_ctrl_frame_fwd on|off autoneg on|off P",
	  NULL,
	  { SWITCH(flow_ctrl.rx), SWITCH(flow_ctrl.tx), PAUSE(high_water, UINT32_MAX),
	    PAUSE(low_water, UINT32_MAX), PAUSE(pause_time, UINT16_MAX),
	    PAUSE(send_xon, UINT16_MAX), SWITCH(flow_ctrl.mac_ctrl_frame_fwd),
	    SWITCH(flow_ctrl.autoneg), PORTS } },
	{ NULL },
};

static const struct weir_command_form control_forms[] = {
	{ "start", "Start forwarding.", LIVE(weir_cmd_start) },
	{ "stop", "Stop forwarding. Held packets wait for the next start.", LIVE(weir_cmd_stop),
	  .flags = WEIR_NOT_IN_REPLAY },
	{ "load FILE",
	  "Make FILE the whole configuration, changing only what differs; if any line is refused, "
	  "nothing changes. Inside a file, it includes another one, found from that file's folder.",
	  { FILE_NAME },
	  LOCAL(weir_cmd_load, weirctl_load),
	  .flags = WEIR_INCLUDES_FILE },
	{ "save FILE",
	  "Replace FILE, atomically, with what show config prints. It is refused if the file would "
	  "not load, as with a loose end.",
	  { FILE_NAME },
	  LOCAL(weir_cmd_save, weirctl_save) },
	{ "help [TOPIC...]",
	  "Explain a topic, or the commands that have these words.",
	  { ARG(NULL, WEIR_FIELD_WORD, .names = "topics") },
	  LOCAL(weir_cmd_help, weirctl_help) },
	{ "quit", "End weir. In weirctl, only leave the prompt.", LOCAL(weir_cmd_quit, NULL),
	  .flags = WEIR_ENDS_PROMPT },
	{ "exit" },
	{ NULL },
};

static const struct weir_command_form tool_forms[] = {
	{ "top",
	  "Watch the pipeline's rates, drops and delays, the workers, the busiest classes and the top flows.",
	  TOOL(weirctl_top) },
	{ "capture received|dropped|sent",
	  "Write packets to a pcapng file, each with its stage and the reason for a drop, until Ctrl-C.",
	  { ARG("received|dropped|sent", WEIR_FIELD_CHOICE, COMMAND(point), .zero = "received") },
	  OPTIONS({ "stage", "STAGE", WEIR_FIELD_NAME, TEXT(name),
		    .help = "Those that this stage receives, drops or sends, and not weir as a whole.",
		    .names = "stages" },
		  { "match", "\"EXPR\"", WEIR_FIELD_EXPR, TEXT(expr),
		    .help = "Only those that match." },
		  { "count", "N", WEIR_FIELD_NUMBER, COMMAND(number), "End after this many.",
		    .min = 1 },
		  { "--write", "FILE|-", WEIR_FIELD_WORD, TEXT(file),
		    .help = "The file, or - for standard output.", .names = "files",
		    .required = true }),
	  TOOL(weirctl_capture),
	  .flags = WEIR_CAPTURES },
	{ "report WORKER",
	  "Keep reporting the load of a local process, a UDP server or both as the metrics of WORKER.",
	  { WORKER },
	  OPTIONS({ "--pid", "PID", WEIR_FIELD_NUMBER, COMMAND(number),
		    "Report the cpu and memory of this process, until it ends.", .min = 1,
		    .max = INT32_MAX },
		  { "--udp", "[ADDR:]PORT", WEIR_FIELD_WORD, TEXT(endpoint),
		    .help = "Report as backlog the share of the time that datagrams wait in this socket." }),
	  TOOL(weirctl_report) },
	{ "doctor [DEVICE...]",
	  "Check this machine, the instance, and these interfaces or PCI addresses, and print each fix.",
	  { WORDS },
	  TOOL(weirctl_doctor) },
	{ "import libreqos DEVICES [NETWORK]",
	  "Print the class add commands for LibreQoS's ShapedDevices.csv and network.json.",
	  { FILE_NAME, ARG(NULL, WEIR_FIELD_WORD, .names = "files") },
	  TOOL(weirctl_import_libreqos) },
	{ "bypass on|off",
	  "Have the kernel pass frames round weir, or give them back to it.",
	  { SWITCH(on) },
	  TOOL(weirctl_bypass) },
	{ "detach", "Take weir's XDP program, or the filter of --host, off its interfaces.",
	  TOOL(weirctl_detach) },
	{ "join",
	  "With --fleet: keep this instance's fractions and metrics in step with the job's.",
	  TOOL(weirctl_join), .flags = WEIR_NEEDS_FLEET },
	{ "show fleet",
	  "With --fleet: show each member, its age, and the fractions that it has applied.",
	  .class = WEIR_CLASS_TOOL, ON_FLEET(fleet_show_fleet),
	  .flags = WEIR_READ_ONLY | WEIR_NEEDS_FLEET },
	{ NULL },
};

static const char *const values_text[] = {
	"A line holds one command, and # starts a comment. Keywords and units ignore letter case; "
	"names do not. A name has up to 63 bytes and no spaces. A stage or region whose name is "
	"taken becomes NAME_2.",
	"F is a fraction from 0 to 1, as 0.3 or 30%, kept to a millionth.",
	"R is a rate in bit, kbit, mbit or gbit (powers of 1000, a second), or in pps, kpps or "
	"mpps, as 2.5gbit.",
	"T is a time in us, ms, s, min, h or d, as 50ms.",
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
	"dscp, ttl and tcp-flags are those fields, and length is the frame's. They may change within a flow.",
	"payload:OFFSET:LENGTH is bytes after the UDP or TCP header, such as a sensor id.",
	NULL,
};

/* A `stage add` for each type of stage, and then graph_forms. */
static struct weir_command_form stage_forms[WEIR_STAGE_TYPES_MAX + WEIR_LENGTH(graph_forms)];

static const struct weir_topic topics[] = {
	{ "stages", "Building the pipeline", stage_forms },
	{ "shedding", "Fractions, protected traffic and the parser", shedding_forms },
	{ "lists", "Lists of addresses", list_forms },
	{ "classes", "Subscribers, sites and their rates", class_forms },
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

/* What the row of a type of stage points to. */
struct stage_form_parts {
	char syntax[WEIR_NAME_SIZE];
	struct weir_field fields[WEIR_OPTIONS_MAX + 2];
	struct weir_options options;
};

/*
 * A type that is declared wrongly ends every program at once, also the one that builds the manual.
 */
static void check_type(const struct weir_stage_type *type, const struct weir_options *options)
{
	struct weir_err err;

	if (weir_options_check(options, &err)) {
		fprintf(stderr, "stage type '%s': %s\n", type->name, err.text);
		abort();
	}
}

static struct weir_command_form stage_form(const struct weir_stage_type *type,
					   struct stage_form_parts *parts)
{
	struct weir_command_form form = stage_add_form;
	unsigned n = 0;

	check_type(type, &type->options);
	for (; type->options.fields[n].keyword; n++)
		parts->fields[n] = type->options.fields[n];
	if (!weir_edit_why_not_between(type))
		parts->fields[n] = after_option;
	parts->options = type->options;
	parts->options.fields = parts->fields;
	check_type(type, &parts->options);
	snprintf(parts->syntax, sizeof(parts->syntax), "stage add NAME %s", type->name);

	form.syntax = parts->syntax;
	form.help = type->help;
	form.options = &parts->options;
	form.stage_type = type;
	return form;
}

static void fill_stage_forms(void)
{
	static struct stage_form_parts parts[WEIR_STAGE_TYPES_MAX];
	unsigned n = 0;

	for (; weir_stage_types[n]; n++) {
		assert(n < WEIR_STAGE_TYPES_MAX);
		stage_forms[n] = stage_form(weir_stage_types[n], &parts[n]);
	}
	memcpy(&stage_forms[n], graph_forms, sizeof(graph_forms));
}

const struct weir_topic *weir_topics(void)
{
	if (!stage_forms->syntax)
		fill_stage_forms();
	return topics;
}
