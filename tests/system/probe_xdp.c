/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Runs the XDP program on Ethernet captures, or else on random frames, with
 * BPF_PROG_TEST_RUN, and compares its verdicts with the shedder's for every
 * sample key. Prints how many frames both shed and both kept; exits with 1 at
 * the first difference.
 *
 *     probe_xdp INSTANCE [CAPTURE...]
 */
#include "bpf/shed_vars.h"
#include "bpf/xdp_program.h"
#include "cli/command.h"
#include "config/config.h"
#include "tests/unit/bare_frames.h"
#include "tests/unit/frames.h"
#include "tests/unit/shedding.h"

#include <bpf/bpf.h>
#include <err.h>
#include <string.h>

/* libpcap's own struct bpf_insn would clash with the kernel's. */
#define PCAP_DONT_INCLUDE_PCAP_BPF_H
#include <inttypes.h>
#include <pcap/dlt.h>
#include <pcap/pcap.h>

#define RANDOM_FRAMES 5000
#define TEST_RUN_BYTES_MAX 3000

static struct weir_maps *maps;
static struct weir_xdp_program *program;
static struct weir_config *config;
static struct weir_shedder shedder;
static uint64_t agreed[2];

static void edit(const char *line)
{
	struct weir_err refusal;

	if (weir_config_edit_line(config, line, NULL, NULL, &refusal))
		errx(1, "%s", refusal.text);
}

static void set_rule(const char *by, uint64_t salt)
{
	char line[WEIR_LINE_MAX];

	config->n_stages = 0;
	edit("stage add in rx port 0");
	snprintf(line, sizeof(line), "stage add s shed control default by %s salt %" PRIu64,
		 by ? by : "packet", salt);
	edit(line);
	edit("connect in s");
	config->protect.limit = (struct weir_rate){ WEIR_NS_PER_S, true };
	weir_xdp_program_configure(program, config, true, false);
	weir_shedder_init(&shedder, weir_stage_traits(&config->stages[1]).early.by, salt,
			  WEIR_LINK_ETHERNET, 1);
}

static bool xdp_sheds(struct weir_frame frame, uint32_t ppm)
{
	LIBBPF_OPTS(bpf_test_run_opts, run, .data_in = frame.data,
		    .data_size_in = WEIR_MIN(frame.len, TEST_RUN_BYTES_MAX));

	weir_shed_set(maps, 0, ppm);
	if (bpf_prog_test_run_opts(weir_xdp_program_fd(program), &run))
		err(1, "BPF_PROG_TEST_RUN");
	if (run.retval != XDP_DROP && run.retval != XDP_REDIRECT)
		errx(1, "XDP returned %u", run.retval);
	return run.retval == XDP_DROP;
}

/* A random draw cannot be compared, so `by packet` sheds all of the frames that are whole. */
static void compare(struct weir_frame frame, const char *source, unsigned number)
{
	struct weir_packet packet;
	char by[WEIR_KEY_SPEC_TEXT_SIZE];

	if (frame.len < WEIR_ETHER_BYTES)
		return;
	weir_packet_parse(&packet, WEIR_LINK_ETHERNET, frame.data, frame.len, frame.len);
	const uint32_t ppm = shedder.by_key || packet.fragment ? WEIR_PPM / 2 : WEIR_PPM;
	/* XDP leaves keys with such parts to the stage. */
	const bool expected = !(shedder.keyer.spec.parts & WEIR_KEY_DETAILS) &&
			      !protocol_of_frame(WEIR_LINK_ETHERNET, frame.data, frame.len) &&
			      shed_frames(&shedder, &frame, 1, ppm);

	if (xdp_sheds(frame, ppm) != expected)
		errx(1, "%s, frame %u, key '%s': only %s sheds it", source, number,
		     weir_key_spec_format(&shedder.keyer.spec, by), expected ? "weir" : "XDP");
	agreed[expected]++;
}

static void compare_capture(const char *path)
{
	char reason[PCAP_ERRBUF_SIZE];
	pcap_t *pcap = pcap_open_offline(path, reason);
	struct pcap_pkthdr *header;
	const uint8_t *data;

	if (!pcap)
		errx(1, "%s", reason);
	for (unsigned number = 1;
	     pcap_datalink(pcap) == DLT_EN10MB && pcap_next_ex(pcap, &header, &data) == 1; number++)
		compare((struct weir_frame){ data, header->caplen }, path, number);
	pcap_close(pcap);
}

int main(int argc, char **argv)
{
	struct weir_err refusal = { "no instance named" };
	struct weir_rng rng = { 1 };
	struct frame frame;

	config = weir_config_new();
	if (argc < 2 || weir_maps_open(&maps, argv[1], WEIR_MAPS_CREATE, NULL, &refusal) ||
	    weir_xdp_program_load(&program, maps, &refusal))
		errx(1, "%s", refusal.text);
	weir_maps_meta(maps)->bypass = 1;

	for (size_t i = 0; i <= WEIR_LENGTH(sample_keys); i++) {
		set_rule(i < WEIR_LENGTH(sample_keys) ? sample_keys[i] : NULL, i);
		for (unsigned number = 1; argc == 2 && number <= RANDOM_FRAMES; number++) {
			frame_random(&frame, &rng);
			compare((struct weir_frame){ frame.data, frame.len }, "random", number);
		}
		for (int arg = 2; arg < argc; arg++)
			compare_capture(argv[arg]);
	}
	if (weir_xdp_program_counters(program, 0).shed_pkts[0] != agreed[true])
		errx(1, "the program miscounted");
	printf("%lu %lu\n", agreed[true], agreed[false]);
	weir_xdp_program_close(program);
	weir_maps_close(maps);
	free(config);
	return 0;
}
