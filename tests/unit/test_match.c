/* SPDX-License-Identifier: BSD-3-Clause */
#include "dpdk_app/match/field_tests.h"
#include "dpdk_app/match/match.h"
#include "tests/unit/frames.h"
#include "tests/unit/unit.h"

#include <errno.h>
#include <rte_vect.h>
#include <string.h>

static const char *const simple[] = {
	"udp",
	"ip6",
	"tcp port 80",
	"port 53",
	"not udp dst port 53",
	"portrange 54-1000",
	"net 10.0.0.0/24",
	"src net 2001:db8::/64",
	"host 2001:db8::2 or dst host 10.0.1.1",
	"ether multicast",
	"tcp[13] == 2",
	"tcp[tcpflags] & tcp-syn != 0",
	"ip[2:2] > 46",
	"ip[8] > 300 or ip[9] & 0xf0 >= 16",
	"vlan 5 and udp port 53",
	"",
};

static const char *const elaborate[] = {
	"greater 100",           "ip[2:2] - 20 > 25",
	"udp[1400] == 1 or tcp", "ip[254:4] == 0 or ip[238:4] == 0",
	"ip6 protochain 6",      "mpls and ip",
	"pppoes and udp",        "ip[12:4] == ip[16:4]",
	"icmp6 or stp or arp",
};

static struct frame store[WEIR_BURST_MAX];
static struct weir_frame frames[WEIR_BURST_MAX];

static struct bpf_program program_of(const char *expr)
{
	pcap_t *pcap = pcap_open_dead(DLT_EN10MB, 65535);
	struct bpf_program program;

	assert_int_equal(pcap_compile(pcap, &program, expr, 1, PCAP_NETMASK_UNKNOWN), 0);
	pcap_close(pcap);
	return program;
}

static void assert_agrees_with_libpcap(const char *expr, struct weir_rng *rng, int rounds)
{
	struct bpf_program program = program_of(expr);
	uint32_t wire_lens[WEIR_BURST_MAX];
	struct weir_match *match;
	struct weir_err err;

	assert_int_equal(weir_match_compile(expr, DLT_EN10MB, &match, &err), 0);
	for (int round = 0; round < rounds; round++) {
		const unsigned n = round % 4 ? weir_rng_below(rng, WEIR_BURST_MAX + 1) : 32;
		const uint64_t among = weir_burst_mask(n) & (round % 3 ? ~0ULL : weir_rng_u64(rng));
		uint64_t expected = 0;

		for (unsigned i = 0; i < n; i++) {
			frame_random(&store[i], rng);
			frames[i] = (struct weir_frame){ store[i].data, store[i].len };
			wire_lens[i] = frames[i].len + (round % 2 ? 50 : 0);
			if (bpf_filter(program.bf_insns, frames[i].data, wire_lens[i],
				       frames[i].len))
				expected |= 1ULL << i;
		}
		if (weir_match_burst(match, frames, round % 2 ? wire_lens : NULL, among) !=
		    (expected & among))
			fail_msg("\"%s\", round %d", expr, round);
	}
	weir_match_free(match);
	pcap_freecode(&program);
}

static void expressions_mean_what_they_do_to_libpcap(void **state)
{
	struct weir_rng rng = { 1 };

	for (size_t i = 0; i < WEIR_LENGTH(simple); i++)
		assert_agrees_with_libpcap(simple[i], &rng, 60);
	for (size_t i = 0; i < WEIR_LENGTH(elaborate); i++)
		assert_agrees_with_libpcap(elaborate[i], &rng, 60);
}

static void so_do_those_with_too_many_tests_or_fields(void **state)
{
	struct weir_rng rng = { 2 };
	char tests[8192] = "ip[15] == 1 and (udp", fields[2048] = "ether[53] == 1";

	for (int i = 1; i < WEIR_FIELD_TESTS_MAX + 20; i++)
		sprintf(tests + strlen(tests), " or ip[4:2] == %d", i * 200);
	sprintf(tests + strlen(tests), " or tcp)");
	for (int i = 0; i <= WEIR_FIELDS_MAX; i++)
		sprintf(fields + strlen(fields), " or ether[%d] == 2", 60 + 4 * i);
	assert_agrees_with_libpcap(tests, &rng, 40);
	assert_agrees_with_libpcap(fields, &rng, 40);
}

static void simple_expressions_need_no_interpreter_for_plain_frames(void **state)
{
	static struct weir_field_tests tests;

	store[0] = frame_of(MACS "0800" IP4("06") TCP UDP TCP);
	store[1] = frame_of(MACS "86dd" IP6("11") UDP TCP);
	for (int i = 0; i < 2; i++)
		frames[i] = (struct weir_frame){ store[i].data, store[i].len };
	for (size_t i = 0; i < WEIR_LENGTH(simple); i++) {
		struct bpf_program program = program_of(simple[i]);
		uint64_t undecided;

		weir_field_tests_lift(&tests, &program);
		weir_field_tests_run(&tests, frames, 3, &undecided);
		if (undecided)
			fail_msg("\"%s\"", simple[i]);
		pcap_freecode(&program);
	}
}

static void ip6_on_loopback_is_that_of_the_bsds(void **state)
{
	const struct frame frame = frame_of("1e000000" IP6("11") UDP);
	struct weir_match *match;
	struct weir_err err;

	assert_int_equal(weir_match_compile("ip6", DLT_NULL, &match, &err), 0);
	assert_true(weir_match_frame(match, frame.data, frame.len, frame.len));
	weir_match_free(match);
}

static void a_bad_expression_is_refused_with_the_reason(void **state)
{
	struct weir_match *match = NULL;
	struct weir_err err;

	assert_int_equal(weir_match_compile("udp port", DLT_EN10MB, &match, &err), -EINVAL);
	assert_non_null(strstr(err.text, "\"udp port\""));
	assert_non_null(strstr(err.text, "syntax error"));
	assert_int_equal(weir_match_compile("inbound", DLT_EN10MB, &match, &err), -EINVAL);
	assert_int_equal(weir_match_compile("vlan 5", DLT_RAW, &match, &err), -EINVAL);
	assert_null(match);
	weir_match_free(match);
}

static void an_expression_is_compiled_once_for_as_long_as_it_is_used(void **state)
{
	struct weir_match *kept, *again, *other;
	struct weir_err err;
	char expr[32];

	assert_int_equal(weir_match_compile("udp port 1", DLT_EN10MB, &kept, &err), 0);
	for (unsigned port = 2; port < 1000; port++) {
		sprintf(expr, "udp port %u", port);
		assert_int_equal(weir_match_compile(expr, DLT_EN10MB, &other, &err), 0);
		assert_ptr_not_equal(other, kept);
		weir_match_free(other);
	}
	assert_int_equal(weir_match_compile("udp port 1", DLT_RAW, &other, &err), 0);
	assert_int_equal(weir_match_compile("udp port 1", DLT_EN10MB, &again, &err), 0);
	assert_ptr_not_equal(other, kept);
	assert_ptr_equal(again, kept);
	weir_match_free(other);
	weir_match_free(again);
	weir_match_free(kept);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(expressions_mean_what_they_do_to_libpcap),
		cmocka_unit_test(so_do_those_with_too_many_tests_or_fields),
		cmocka_unit_test(simple_expressions_need_no_interpreter_for_plain_frames),
		cmocka_unit_test(ip6_on_loopback_is_that_of_the_bsds),
		cmocka_unit_test(a_bad_expression_is_refused_with_the_reason),
		cmocka_unit_test(an_expression_is_compiled_once_for_as_long_as_it_is_used),
	};
	int failed = 0;

	for (unsigned bits = RTE_VECT_SIMD_128; bits <= RTE_VECT_SIMD_256; bits *= 2)
		failed += rte_vect_set_max_simd_bitwidth(bits) ||
			  cmocka_run_group_tests(tests, NULL, NULL);
	return failed;
}
