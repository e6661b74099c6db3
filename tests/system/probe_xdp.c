/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Runs the XDP program on Ethernet captures, or else on random frames, with
 * BPF_PROG_TEST_RUN, and compares its verdicts with the shedder's for every
 * sample key and setting of the parser. XDP may pass a frame whose key it cannot know. Prints how
 * many frames both shed and both kept; exits with 1 at the first difference.
 *
 *     probe_xdp INSTANCE [CAPTURE...]
 */
#include "bpf/shed_vars.h"
#include "bpf/xdp_program.h"
#include "cli/command.h"
#include "config/config.h"
#include "core/fragment/follow.h"
#include "core/shed/shedder.h"
#include "tests/unit/frames.h"

#include <bpf/bpf.h>
#include <err.h>
#include <string.h>

/* libpcap's own struct bpf_insn would clash with the kernel's. */
#define PCAP_DONT_INCLUDE_PCAP_BPF_H
#include <inttypes.h>
#include <pcap/dlt.h>
#include <pcap/pcap.h>

#define RANDOM_FRAMES 2000
#define TEST_RUN_BYTES_MAX 3000

static struct weir_maps *maps;
static struct weir_xdp_program *program;
static struct weir_config *config;
static struct weir_shedder shedder;
static struct weir_follower *follower;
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
	const struct weir_view view = WEIR_VIEW(WEIR_LINK_ETHERNET, frame.data, frame.len);
	char by[WEIR_KEY_SPEC_TEXT_SIZE];

	if (frame.len < WEIR_ETHER_BYTES)
		return;
	weir_follow(follower, &config->parser, view, 0);

	const struct weir_packet *outer = &view.headers->outer;
	const uint32_t ppm = shedder.by_key || outer->fragment ? WEIR_PPM / 2 : WEIR_PPM;
	const bool may_pass =
		ppm < WEIR_PPM &&
		(weir_view_piece(view) || (outer->fragment && config->parser.tunnels) ||
		 (weir_tunnel_candidates(outer) & config->parser.tunnels) ||
		 (shedder.keyer.layout.follows_quotes && weir_packet_quote(outer, frame.data)));
	/* XDP leaves keys with such parts to the stage. */
	const bool expected = !(shedder.keyer.spec.parts & WEIR_KEY_DETAILS) &&
			      !weir_view_protocol(view) &&
			      weir_shedder_drops(&shedder, view, weir_shed_cutoff(ppm), true);
	const bool shed = xdp_sheds(frame, ppm);

	if (shed != expected && (shed || !may_pass))
		errx(1, "%s, frame %u, key '%s': only %s sheds it", source, number,
		     weir_key_spec_format(&shedder.keyer.spec, by), expected ? "weir" : "XDP");
	agreed[shed]++;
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
	static const struct weir_parser_settings settings[] = { { 0 },
								{ .fragments_apart = true },
								{ WEIR_TUNNELS_ALL } };
	struct weir_err refusal = { "no instance named" };
	struct weir_rng rng = { 1 };
	struct frame frame;

	config = weir_config_new();
	if (argc < 2 || weir_maps_open(&maps, argv[1], WEIR_MAPS_CREATE, NULL, &refusal) ||
	    weir_xdp_program_load(&program, maps, WEIR_ATTACH_PAIR, &refusal))
		errx(1, "%s", refusal.text);
	weir_maps_meta(maps)->bypass = 1;

	follower = weir_follower_create(NULL, 1);
	for (size_t round = 0; round < WEIR_LENGTH(settings) * (WEIR_LENGTH(sample_keys) + 1);
	     round++) {
		const size_t i = round / WEIR_LENGTH(settings);

		config->parser = settings[round % WEIR_LENGTH(settings)];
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
	weir_free(NULL, follower);
	free(config);
	return 0;
}
