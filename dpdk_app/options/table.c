/* SPDX-License-Identifier: BSD-3-Clause */
#include "dpdk_app/options/table.h"

#include "dpdk_app/options/args.h"

#include <string.h>

#define HELP_COLUMN 28
#define HELP_WIDTH 80

#define BETWEEN (WEIR_WAY_INLINE | WEIR_WAY_PORTS)
#define LIVE (WEIR_WAYS_KERNEL | WEIR_WAY_EAL)
#define INTO(kind, field) .type = WEIR_OPTION_##kind, .offset = offsetof(struct weir_args, field)

static const char general[] = "General", replay[] = "Replay", wire[] = "Kernel interfaces",
		  shortcuts[] = "The default pipeline", monitoring[] = "Monitoring and control",
		  tuning[] = "Ports and lcores";

const struct weir_flag weir_flags[] = {
	{ general, "cmdline-file", 'c', "FILE",
	  "Run the commands in FILE at start-up. SIGHUP applies it again.",
	  INTO(TEXT, config_path) },
	{ general, "execute", 'e', "COMMAND", "Run COMMAND after the file. May be repeated.",
	  INTO(LIST, commands) },
	{ general, "interactive", 'i', NULL,
	  "Give a prompt. On EAL ports, forwarding then waits for the start command.",
	  INTO(FLAG, interactive), .ways = LIVE | WEIR_WAY_NONE },
	{ general, "check", 0, NULL,
	  "Run the commands and exit, without touching a pin, socket, interface or output file.",
	  INTO(FLAG, check) },
	{ general, "name", 0, "INSTANCE",
	  "Name the pinned maps and the control socket (default: default).", INTO(TEXT, name) },
	{ general, "json", 0, NULL, "Print each result as one line of JSON.", INTO(FLAG, json) },
	{ general, "seed", 0, "N",
	  "Seed the random draws and the flow tables (default: 1 in replay, otherwise random).",
	  INTO(SEED, seed) },
	{ general, "duration", 0, "TIME",
	  "Exit after TIME, such as 30s. In replay, that much of the capture is read.",
	  INTO(TIME, duration_ns) },
	{ general, "help", 'h', NULL, "Print the options and exit.", INTO(FLAG, help) },
	{ general, "version", 0, NULL, "Print the version and exit.", INTO(FLAG, version) },

	{ replay, "read", 0, "FILE", "Replay a pcap or pcapng file as port 0; - is standard input.",
	  INTO(TEXT, read_path), .ways = WEIR_WAY_REPLAY },
	{ replay, "write", 0, "FILE",
	  "Write what leaves the next port, counting from 1; - is standard output. May be repeated.",
	  INTO(LIST, write_paths), .ways = WEIR_WAY_REPLAY },
	{ replay, "write-dropped", 0, "FILE", "Write the packets that were dropped.",
	  INTO(TEXT, dropped_path), .ways = WEIR_WAY_REPLAY },
	{ replay, "report", 0, "FILE", "Write an HTML page of traffic, delay and top flows.",
	  INTO(TEXT, report_path), .ways = WEIR_WAY_REPLAY },

	{ wire, "host", 0, "IFACE",
	  "Protect this machine's own services: port 0 is what arrives on IFACE, and port 1 delivers it.",
	  INTO(TEXT, host), .ways = WEIR_WAY_HOST },
	{ wire, "inline", 0, "IFACE IFACE", "Forward between two interfaces, as ports 0 and 1.",
	  INTO(PAIR, pair), .ways = WEIR_WAY_INLINE },
	{ wire, "port", 0, "IFACE", "Use IFACE as the next port, counting from 0. May be repeated.",
	  INTO(LIST, ports), .ways = WEIR_WAY_PORTS },
	{ wire, "driver", 0, "xdp|packet",
	  "Use AF_XDP or AF_PACKET (default: AF_XDP where it works).", INTO(CHOICE, driver),
	  .ways = BETWEEN },
	{ wire, "xdp-mode", 0, "auto|native|generic",
	  "Run XDP in the drivers, or in the kernel's generic hook (default: auto, native where it works).",
	  INTO(CHOICE, xdp_mode), .ways = BETWEEN },
	{ wire, "on-failure", 0, "bypass|block",
	  "Whether the kernel forwards when weir dies or hangs (default: bypass). Not with AF_PACKET.",
	  INTO(CHOICE, on_failure), .ways = WEIR_WAYS_KERNEL },
	{ wire, "on-exit", 0, "bypass|detach",
	  "Whether the kernel forwards after a clean exit (default: detach). Not with AF_PACKET.",
	  INTO(CHOICE, on_exit), .ways = WEIR_WAYS_KERNEL },
	{ wire, "stall-timeout", 0, "TIME",
	  "Count weir as hung when an lcore has not run for TIME, from 50ms to 10s (default: 400ms).",
	  INTO(TIME, stall_timeout_ns), .ways = WEIR_WAYS_KERNEL },
	{ wire, "force", 0, NULL,
	  "Start from a terminal even if that may cut off this host's address or default route.",
	  INTO(FLAG, force), .ways = WEIR_WAYS_KERNEL },

	{ shortcuts, "shed", 0, "FRACTION",
	  "Write FRACTION, such as 0.3 or 30%, to the shed variable named default.",
	  INTO(TEXT, shed) },
	{ shortcuts, "shed-by", 0, "KEY",
	  "Shed whole keys, such as connection, instead of single packets.", INTO(TEXT, shed_by) },
	{ shortcuts, "rate", 0, "RATE", "Send at RATE, such as 100mbit or 50kpps.",
	  INTO(TEXT, rate) },
	{ shortcuts, "keep", 0, "N", "Queue the newest N packets of each key (default: 1024).",
	  INTO(TEXT, keep) },
	{ shortcuts, "key", 0, "KEY", "Give each KEY a queue (default: flow).", INTO(TEXT, key) },
	{ shortcuts, "max-age", 0, "TIME", "Drop packets that have waited longer than TIME.",
	  INTO(TEXT, max_age) },
	{ shortcuts, "nb-cores", 0, "N",
	  "Run N channels. Without EAL options, also start N worker lcores (default: 1).",
	  INTO(COUNT, nb_cores), .max = 64 },

	{ monitoring, "stats-period", 0, "SECONDS",
	  "Print the statistics this often. In replay, by the capture's clock.",
	  INTO(SECONDS, stats_period_ns) },
	{ monitoring, "stats-json", 0, "FILE", "Write the statistics to FILE on exit.",
	  INTO(TEXT, stats_path) },
	{ monitoring, "metrics", 0, "[ADDR:]PORT",
	  "Serve Prometheus metrics at /metrics (default address: 127.0.0.1).", INTO(TEXT, metrics),
	  .ways = LIVE },
	{ monitoring, "socket-group", 0, "GROUP", "Let GROUP use the control socket, besides root.",
	  INTO(TEXT, socket_group), .ways = LIVE },
	{ monitoring, "state-dir", 0, "DIR",
	  "Keep fractions, ranges and what triage has learned in DIR, across reboots.",
	  INTO(TEXT, state_dir) },

	{ tuning, "idle-sleep", 0, "[TIME|off]",
	  "Let an idle lcore sleep, for at most TIME (500us). On by default on kernel interfaces.",
	  INTO(SLEEP, idle_sleep_ns), .ways = LIVE },
	{ tuning, "link-follow", 0, NULL, "When a link goes down, take its partner's down too.",
	  INTO(FLAG, link_follow), .ways = BETWEEN | WEIR_WAY_EAL },
	{ tuning, "total-num-mbufs", 0, "N",
	  "Make a pool of N packet buffers (default: sized from the configuration).",
	  INTO(COUNT, total_mbufs), .max = 1U << 30 },
	{ tuning, "burst", 0, "N", "Ask a port for N packets at a time.", INTO(COUNT, burst),
	  .max = WEIR_BURST_MAX },
	{ tuning, "portmask", 0, "HEX", "Use only the ports in this bit mask.",
	  INTO(MASK, portmask), .ways = WEIR_WAY_EAL },
	{ tuning, "rxq", 0, "N", "Give each port N receive queues.", INTO(COUNT, rxq), .ways = LIVE,
	  .max = UINT16_MAX },
	{ tuning, "txq", 0, "N", "Give each port N transmit queues.", INTO(COUNT, txq),
	  .ways = LIVE, .max = UINT16_MAX },
	{ tuning, "rxd", 0, "N", "Give each receive queue N descriptors.", INTO(COUNT, rxd),
	  .ways = LIVE, .max = UINT16_MAX },
	{ tuning, "txd", 0, "N", "Give each transmit queue N descriptors.", INTO(COUNT, txd),
	  .ways = LIVE, .max = UINT16_MAX },
	{ tuning, "mbuf-size", 0, "BYTES", "Make packet buffers this large, headroom included.",
	  INTO(COUNT, mbuf_size), .ways = LIVE, .max = UINT16_MAX },
	{ tuning, "max-pkt-len", 0, "BYTES", "Accept frames up to this long.",
	  INTO(COUNT, max_pkt_len), .ways = LIVE, .max = UINT16_MAX },
	{ 0 },
};

static void print_wrapped(FILE *out, int column, const char *text)
{
	while (*text) {
		const int length = strcspn(text, " ");

		if (column < HELP_COLUMN)
			column += fprintf(out, "%*s", HELP_COLUMN - column, "");
		else if (column + 1 + length >= HELP_WIDTH)
			column = fprintf(out, "\n%*s", HELP_COLUMN, "") - 1;
		column += fprintf(out, " %.*s", length, text);
		text += length + strspn(text + length, " ");
	}
	fputc('\n', out);
}

void weir_flags_help(FILE *out)
{
	const char *group = NULL;

	fputs("Usage: weir --read FILE [--write FILE] [OPTION]...\n"
	      "       weir --host IFACE [OPTION]...\n"
	      "       weir --inline IFACE IFACE [OPTION]...\n"
	      "       weir --port IFACE [--port IFACE]... [OPTION]...\n"
	      "       weir EAL-OPTION... -- [OPTION]...\n"
	      "Sits in front of something that cannot take all of its traffic, and decides\n"
	      "which packets are lost.\n",
	      out);
	for (const struct weir_flag *option = weir_flags; option->name; option++) {
		int column;

		if (option->group != group)
			fprintf(out, "\n%s:\n", option->group);
		group = option->group;
		column = option->letter ? fprintf(out, "  -%c, ", option->letter)
					: fprintf(out, "  ");
		column += fprintf(out, "--%s", option->name);
		if (option->arg)
			column += fprintf(out, " %s", option->arg);
		print_wrapped(out, column, option->help);
	}
	fputs("\nExit status: 0 good, 1 failed at run time, 2 bad usage or configuration.\n"
	      "For the commands, run: weirctl help\n",
	      out);
}
