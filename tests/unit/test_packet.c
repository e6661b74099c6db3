/* SPDX-License-Identifier: BSD-3-Clause */
/* The parser, and the ECN mark that relies on it. */
#include "tests/unit/bare_frames.h"
#include "tests/unit/frame_promises.h"
#include "tests/unit/frames.h"
#include "tests/unit/unit.h"

#define FLOW4 "udp 10.0.0.1:1000 > 10.0.0.2:53"
#define FLOW6 "udp [2001:db8::1]:1000 > [2001:db8::2]:53"
#define ETHER(type) "ether 0x" type " 02:00:00:00:00:01 > 02:00:00:00:00:02"

static void assert_flow_of(enum weir_link link, const struct frame *frame, const char *expected)
{
	const struct weir_key_spec flow = { .parts = WEIR_KEY_FLOW };
	struct weir_keyer keyer;
	struct weir_key key;
	char text[WEIR_KEY_TEXT_SIZE];

	weir_keyer_init(&keyer, &flow, link, 1);
	key_of_frame(&keyer, frame->data, frame->len, &key);
	assert_string_equal(weir_key_format(&flow, &key, text), expected);
}

static void assert_flow_on(int dlt, const char *hex, const char *expected)
{
	const struct frame frame = frame_of(hex);

	assert_flow_of(weir_link_of_dlt(dlt), &frame, expected);
}

static void assert_flow(const char *after_macs, const char *expected)
{
	struct frame frame = frame_of(MACS);

	frame_add(&frame, "%s", after_macs);
	assert_flow_of(WEIR_LINK_ETHERNET, &frame, expected);
}

static void sees_through_vlans_mpls_and_pppoe(void **state)
{
	assert_flow("0800" IP4("11") UDP, FLOW4);
	assert_flow("86dd" IP6("11") UDP, FLOW6);
	assert_flow("8100 e005 0800" IP4("11") UDP, FLOW4 " vlan 5");
	assert_flow("8100 e000 0800" IP4("11") UDP, FLOW4);
	assert_flow("88a8 0fff 8100 0007 86dd" IP6("11") UDP, FLOW6 " vlan 4095.7");
	assert_flow("9100 0001 8100 0000 0800" IP4("11") UDP, FLOW4 " vlan 1.0");
	assert_flow("8847 00010040 00020140" EXACT_UDP4, FLOW4);
	assert_flow("8848 00020140" EXACT_UDP6, FLOW6);
	assert_flow("88a8 0001 8100 0002 8864 110000010000 0021" IP4("11") UDP, FLOW4 " vlan 1.2");
	assert_flow("8864 110000010000 0057" IP6("11") UDP, FLOW6);
	assert_flow("8864 110000010000 21" IP4("11") UDP, FLOW4);
	assert_flow("8864 110000010000 0281 00020140" EXACT_UDP4, FLOW4);
}

#define LABELLED MACS "8847 00020140"
#define LABELLED_BYTES 18

/* Whether the first len bytes are taken for IP, when the frame had whole_len. */
static bool is_ip(const struct frame *frame, uint32_t len, uint32_t whole_len)
{
	struct weir_packet packet;

	weir_packet_parse(&packet, WEIR_LINK_ETHERNET, frame->data, len, whole_len);
	return weir_packet_is_ip(&packet);
}

static struct frame labelled(const char *ip, uint32_t payload_bytes)
{
	struct frame frame = frame_of(LABELLED);

	frame_add(&frame, "%s", ip);
	frame.len += payload_bytes;
	frame_finish_ip(&frame, LABELLED_BYTES);
	return frame;
}

static void under_mpls_the_stated_length_must_be_the_frames(void **state)
{
	const struct frame ipv4 = labelled(IP4("11") UDP, 100), ipv6 = labelled(IP6("11") UDP, 100);

	for (uint32_t len = 60; len < 300; len++) {
		assert_int_equal(is_ip(&ipv4, len, len),
				 len == ipv4.len || len == ipv4.len + WEIR_ETHER_FCS_BYTES);
		assert_int_equal(is_ip(&ipv6, len, len), len == ipv6.len);
	}
}

static void under_mpls_padded_and_cut_packets_are_still_ip(void **state)
{
	const struct frame small[] = { labelled(IP4("11") UDP, 0), labelled(IP6("3b"), 0) };
	const struct frame large[] = {
		labelled(IP4("11") UDP, 1400),
		labelled(IP6("11") UDP, 1400),
		labelled("4f000000 00000000 40110000" ADDRS4 "01010101", 1400),
	};

	for (size_t i = 0; i < WEIR_LENGTH(small); i++) {
		/* The label may have been pushed before the padding was added, or after. */
		assert_true(is_ip(&small[i], 60, 60));
		assert_true(is_ip(&small[i], 64, 64));
		assert_false(is_ip(&small[i], 78, 78));
	}
	for (size_t i = 0; i < WEIR_LENGTH(large); i++)
		for (uint32_t len = LABELLED_BYTES + WEIR_IPV6_BYTES; len <= large[i].len; len++)
			assert_true(is_ip(&large[i], len, large[i].len));
}

static void under_mpls_the_ipv4_checksum_must_be_right(void **state)
{
	struct frame frame = labelled("46000000 00000000 40110000" ADDRS4 "01010101" UDP, 100);

	assert_true(is_ip(&frame, frame.len, frame.len));
	for (uint32_t bit = 0; bit < 24 * 8; bit++) {
		frame.data[LABELLED_BYTES + bit / 8] ^= 1 << bit % 8;
		assert_false(is_ip(&frame, frame.len, frame.len));
		frame.data[LABELLED_BYTES + bit / 8] ^= 1 << bit % 8;
	}
}

/* The inner IP header's id takes every value, so the "checksum" is right for one of them. */
static void an_ecn_mark_leaves_ethernet_over_mpls_alone(void **state)
{
	static const char *const inner[] = { "45015e005302", "62105e005302", "62105e000000" };

	for (size_t i = 0; i < WEIR_LENGTH(inner); i++) {
		struct frame frame = frame_of(LABELLED);

		frame_add(&frame, "%s 020000000001 0800" IP4("06") TCP "000000000000", inner[i]);
		for (uint32_t id = 0; id <= UINT16_MAX; id++) {
			frame_put16(&frame, LABELLED_BYTES + WEIR_ETHER_BYTES + 4, id);
			assert_false(mark_frame(WEIR_LINK_ETHERNET, frame.data, frame.len));
		}
	}
}

static void sees_through_options_and_extension_headers(void **state)
{
	assert_flow("0800 46000000 00000000 40110000" ADDRS4 "01010101" UDP, FLOW4);
	assert_flow("0800" IP4("33") "11010000 00000000 00000000" UDP, FLOW4);
	assert_flow("86dd" IP6("00") "2b00000000000000 3c01000000000000 0000000000000000"
				     "3300000000000000 11010000 00000000 00000000" UDP,
		    FLOW6);
	/* A fragment header with no offset and no more to come leaves the datagram whole. */
	assert_flow("86dd" IP6("2c") "1100 0000 00000007" UDP, FLOW6);
	assert_flow("0800" IP4("3c") "1100000000000000" UDP, "proto 60 10.0.0.1 > 10.0.0.2");
}

static void reads_ports_only_where_there_are_some(void **state)
{
	assert_flow("0800" IP4("06") TCP, "tcp 10.0.0.1:1000 > 10.0.0.2:80");
	assert_flow("0800" IP4("84") UDP, "sctp 10.0.0.1:1000 > 10.0.0.2:53");
	assert_flow("0800" IP4("21") UDP, "dccp 10.0.0.1:1000 > 10.0.0.2:53");
	assert_flow("0800" IP4("88") UDP, "udplite 10.0.0.1:1000 > 10.0.0.2:53");
	assert_flow("0800" IP4("01") UDP, "icmp 10.0.0.1 > 10.0.0.2");
	assert_flow("0800" IP4("11") "03e80035", FLOW4);
	assert_flow("0800" IP4("11") "03e800", "udp 10.0.0.1 > 10.0.0.2");
}

static void ports_are_zero_in_every_fragment(void **state)
{
	assert_flow("0800 45000000 00004000 40110000" ADDRS4 UDP, FLOW4);
	assert_flow("0800 45000000 00002000 40110000" ADDRS4 UDP, "udp 10.0.0.1 > 10.0.0.2");
	assert_flow("0800 45000000 00001000 40110000" ADDRS4 UDP, "udp 10.0.0.1 > 10.0.0.2");
	assert_flow("0800 45000000 00000001 40110000" ADDRS4 UDP, "udp 10.0.0.1 > 10.0.0.2");
	assert_flow("86dd" IP6("2c") "1100 0001 00000007" UDP, "udp 2001:db8::1 > 2001:db8::2");
	assert_flow("86dd" IP6("2c") "1100 0008 00000007" UDP, "udp 2001:db8::1 > 2001:db8::2");
}

static void other_frames_are_keyed_by_macs_and_type(void **state)
{
	assert_flow("8100 0005 0806 0001", "arp 02:00:00:00:00:01 > 02:00:00:00:00:02 vlan 5");
	assert_flow("0026 424203", "llc 02:00:00:00:00:01 > 02:00:00:00:00:02");
	assert_flow("0800" IP6("11") UDP, ETHER("0800"));
	assert_flow("86dd" IP4("11") UDP TCP, ETHER("86dd"));
	assert_flow("0800 44000000 00000000 40110000" ADDRS4 UDP, ETHER("0800"));
	assert_flow("86dd 60000000 00001140" ADDRS4 UDP, ETHER("86dd"));
	assert_flow("8847 00020140 00000000" MACS "0800" IP4("11") UDP, ETHER("8847"));
	assert_flow("8864 110000010000 c021" IP4("11") UDP, ETHER("8864"));
	assert_flow("8864 1100", ETHER("8864"));
	assert_flow("08", "unparsed");
}

static void each_link_type_is_parsed(void **state)
{
	assert_flow_on(1, MACS "0800" IP4("11") UDP, FLOW4);
	assert_flow_on(12, IP4("11") UDP, FLOW4);
	assert_flow_on(229, IP6("11") UDP, FLOW6);
	assert_flow_on(113, "0000 0001 0006 0200000000010000 0800" IP4("11") UDP, FLOW4);
	assert_flow_on(276, "86dd 0000 00000002 0001 00 06 0200000000010000" IP6("11") UDP, FLOW6);
	assert_flow_on(113, "0000 0001 0006 0200000000010000 0806",
		       "arp 02:00:00:00:00:01 > 00:00:00:00:00:00");
	assert_flow_on(276, "0806 0000 00000002 0001 00 06 0200000000010000",
		       "arp 02:00:00:00:00:01 > 00:00:00:00:00:00");
	assert_flow_on(0, "02000000" IP4("11") UDP, FLOW4);
	assert_flow_on(0, "1e000000" IP6("11") UDP, FLOW6);
	assert_flow_on(108, "00000018" IP6("11") UDP, FLOW6);
	assert_flow_on(0, "07000000 81" IP4("11") UDP, "unparsed");
	assert_flow_on(253, MACS "0800" IP4("11") UDP, "unparsed");
}

static void assert_depth(const char *before, const char *repeated, int times, const char *after,
			 const char *expected)
{
	struct frame frame = frame_of(MACS);

	frame_add(&frame, "%s", before);
	for (int i = 0; i < times; i++)
		frame_add(&frame, "%s", repeated);
	frame_add(&frame, "%s", after);
	assert_flow_of(WEIR_LINK_ETHERNET, &frame, expected);
}

static void headers_are_followed_up_to_the_stated_limits(void **state)
{
	const char *const last_option = "1100000000000000" UDP, *const option = "3c00000000000000";

	assert_depth("", "81000001", WEIR_VLAN_TAGS_MAX, "0800" IP4("11") UDP,
		     FLOW4 " vlan 1.1.1.1");
	assert_depth("", "81000001", WEIR_VLAN_TAGS_MAX + 1, "0800" IP4("11") UDP,
		     ETHER("8100") " vlan 1.1.1.1");
	assert_depth("8847", "00010040", WEIR_MPLS_LABELS_MAX - 1, "00020140" EXACT_UDP4, FLOW4);
	assert_depth("8847", "00010040", WEIR_MPLS_LABELS_MAX, "00020140" EXACT_UDP4,
		     ETHER("8847"));
	assert_depth("86dd" IP6("3c"), option, WEIR_IP_EXTENSIONS_MAX - 1, last_option, FLOW6);
	assert_depth("86dd" IP6("3c"), option, WEIR_IP_EXTENSIONS_MAX, last_option,
		     "proto 60 2001:db8::1 > 2001:db8::2");
	assert_depth("86dd" IP6("3c") "1137", "00", 446, UDP, FLOW6);
	assert_depth("86dd" IP6("3c") "1138", "00", 454, UDP, "udp 2001:db8::1 > 2001:db8::2");
}

static void promises_hold_for_random_frames(void **state)
{
	struct weir_rng rng = { 1 };
	struct frame frame;

	for (size_t i = 0; i < WEIR_LENGTH(sample_keys); i++) {
		struct weir_key_spec spec;
		struct weir_keyer keyer;
		struct weir_err err;

		assert_int_equal(weir_key_spec_parse(sample_keys[i], &spec, &err), 0);
		weir_keyer_init(&keyer, &spec, WEIR_LINK_ETHERNET, i);
		for (int round = 0; round < 4000; round++) {
			frame_random(&frame, &rng);
			const char *broken = broken_promise(&keyer, frame.data, frame.len);

			if (broken)
				fail_msg("%s, frame %d: %s", sample_keys[i], round, broken);
		}
	}
}

static uint16_t ipv4_sum(const uint8_t *header)
{
	uint32_t sum = 0;

	for (int i = 0; i < WEIR_IPV4_BYTES; i += 2)
		sum += weir_load_be16(header, i);
	while (sum >> 16)
		sum = (sum & 0xffff) + (sum >> 16);
	return sum;
}

static void an_ecn_mark_keeps_every_ipv4_checksum_right(void **state)
{
	struct frame frame = frame_of(MACS "8100 0005 0800" IP4("11") UDP);
	uint8_t *header = frame.data + 18;

	for (unsigned round = 0; round < 4 << 16; round++) {
		const unsigned ecn = round >> 16;

		header[1] = 0xb8 | ecn;
		header[4] = round >> 8;
		header[5] = round;
		header[10] = header[11] = 0;
		const uint16_t checksum = weir_be16(~ipv4_sum(header));

		memcpy(header + 10, &checksum, 2);
		assert_int_equal(mark_frame(WEIR_LINK_ETHERNET, frame.data, frame.len), ecn != 0);
		assert_int_equal(header[1], ecn ? 0xbb : 0xb8);
		assert_int_equal(ipv4_sum(header), 0xffff);
	}
}

static void an_ecn_mark_changes_nothing_else(void **state)
{
	for (unsigned ecn = 0; ecn < 4; ecn++) {
		struct frame frame = frame_of(MACS "86dd"), expected = frame;

		frame_add(&frame, "6f%xfffff 00001140" ADDRS6 UDP, 0xc | ecn);
		frame_add(&expected, "6f%xfffff 00001140" ADDRS6 UDP, ecn ? 0xf : 0xc);
		assert_int_equal(mark_frame(WEIR_LINK_ETHERNET, frame.data, frame.len), ecn != 0);
		assert_memory_equal(frame.data, expected.data, frame.len);
	}
	struct frame arp = frame_of(MACS "0806 5555" IP4("11"));

	assert_false(mark_frame(WEIR_LINK_ETHERNET, arp.data, arp.len));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(sees_through_vlans_mpls_and_pppoe),
		cmocka_unit_test(under_mpls_the_stated_length_must_be_the_frames),
		cmocka_unit_test(under_mpls_padded_and_cut_packets_are_still_ip),
		cmocka_unit_test(under_mpls_the_ipv4_checksum_must_be_right),
		cmocka_unit_test(an_ecn_mark_leaves_ethernet_over_mpls_alone),
		cmocka_unit_test(sees_through_options_and_extension_headers),
		cmocka_unit_test(reads_ports_only_where_there_are_some),
		cmocka_unit_test(ports_are_zero_in_every_fragment),
		cmocka_unit_test(other_frames_are_keyed_by_macs_and_type),
		cmocka_unit_test(each_link_type_is_parsed),
		cmocka_unit_test(headers_are_followed_up_to_the_stated_limits),
		cmocka_unit_test(promises_hold_for_random_frames),
		cmocka_unit_test(an_ecn_mark_keeps_every_ipv4_checksum_right),
		cmocka_unit_test(an_ecn_mark_changes_nothing_else),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
