/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Prints one line for each packet of a capture: its outer flow key and, after a tab, the one with
 * `tunnels all`; or for each expression two digits that say whether weir and libpcap match it.
 *
 *     probe_frames CAPTURE [EXPR...]
 */
#include "core/fragment/follow.h"
#include "core/key/key.h"
#include "dpdk_app/match/match.h"
#include "tests/unit/bare_frames.h"

#include <err.h>
#include <pcap/pcap.h>
#include <rte_vect.h>

static void print_keys(int dlt, struct weir_frame frame)
{
	static struct weir_follower *follower;
	const struct weir_view view = WEIR_VIEW(weir_link_of_dlt(dlt), frame.data, frame.len);
	const struct weir_key_spec flow = { .parts = WEIR_KEY_FLOW };
	char text[WEIR_KEY_TEXT_SIZE];
	struct weir_keyer keyer;
	struct weir_key key;

	weir_keyer_init(&keyer, &flow, weir_link_of_dlt(dlt), 1);
	key_of_frame(&keyer, frame.data, frame.len, &key);
	fputs(weir_key_format(&flow, &key, text), stdout);
	follower = follower ?: weir_follower_create(NULL, 1);
	weir_follow(follower, &(struct weir_parser_settings){ WEIR_TUNNELS_ALL }, view, 0);
	weir_key_of_view(&keyer, view, &key);
	printf("\t%s", weir_key_format(&flow, &key, text));
}

int main(int argc, char **argv)
{
	static struct bpf_program programs[64];
	static struct weir_match *matches[64];
	const int n_exprs = WEIR_MIN(argc - 2, 64);
	char reason[PCAP_ERRBUF_SIZE] = "no capture named";
	pcap_t *pcap = argc > 1 ? pcap_open_offline(argv[1], reason) : NULL;
	struct pcap_pkthdr *header;
	struct weir_frame frame;
	struct weir_err refusal;

	if (!pcap)
		errx(1, "%s", reason);
	rte_vect_set_max_simd_bitwidth(RTE_VECT_DEFAULT_SIMD_BITWIDTH); /* as EAL would */
	for (int i = 0; i < n_exprs; i++)
		if (!pcap_compile(pcap, &programs[i], argv[2 + i], 1, PCAP_NETMASK_UNKNOWN) !=
		    !weir_match_compile(argv[2 + i], pcap_datalink(pcap), &matches[i], &refusal))
			errx(1, "only one of weir and libpcap accepts \"%s\"", argv[2 + i]);

	while (pcap_next_ex(pcap, &header, &frame.data) == 1) {
		frame.len = header->caplen;
		if (!n_exprs)
			print_keys(pcap_datalink(pcap), frame);
		for (int i = 0; i < n_exprs; i++)
			if (matches[i])
				printf("%d%d ",
				       (int)weir_match_burst(matches[i], &frame, &header->len, 1),
				       pcap_offline_filter(&programs[i], header, frame.data) != 0);
		putchar('\n');
	}
	pcap_close(pcap);
	return 0;
}
