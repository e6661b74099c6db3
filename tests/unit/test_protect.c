/* SPDX-License-Identifier: BSD-3-Clause */
#include "tests/unit/bare_frames.h"
#include "tests/unit/frame_promises.h"
#include "tests/unit/frames.h"
#include "tests/unit/unit.h"

#include <string.h>

static void control_protocols_are_told_from_their_neighbours(void **state)
{
	static const struct {
		const char *hex;
		enum weir_protect expected;
	} cases[] = {
		{ "0806", WEIR_PROTECT_ARP },
		{ "88a8 0001 8100 0002 0806", WEIR_PROTECT_ARP },
		{ "88cc", WEIR_PROTECT_LLDP },
		{ "8809 01", WEIR_PROTECT_LACP },
		{ "8809 02", WEIR_PROTECT_LACP },
		{ "8809 03", WEIR_PROTECT_OAM },
		{ "8809 04", WEIR_PROTECT_NONE },
		{ "8809", WEIR_PROTECT_NONE },
		{ "0026 424203 0000000000", WEIR_PROTECT_STP },
		{ "8100 0005 0032 aaaa03 00000c 010b", WEIR_PROTECT_STP },
		{ "0032 aaaa03 00000c 2000", WEIR_PROTECT_NONE },
		{ "0026 4242", WEIR_PROTECT_NONE },
		{ "05d0 fefe03 83 1b010000", WEIR_PROTECT_ISIS },
		{ "8870 fefe03 83 1b010000", WEIR_PROTECT_ISIS },
		{ "05d0 fefe03 81 1b010000", WEIR_PROTECT_NONE },
		{ "0800" IP4("59"), WEIR_PROTECT_OSPF },
		{ "86dd" IP6("33") "59010000 00000000 00000000", WEIR_PROTECT_OSPF },
		{ "0800 45000000 00000009 40590000" ADDRS4, WEIR_PROTECT_OSPF },
		{ "86dd" IP6("70"), WEIR_PROTECT_VRRP },
		{ "0800" IP4("01") "0304 0000", WEIR_PROTECT_TOO_BIG },
		{ "0800" IP4("01") "0303 0000", WEIR_PROTECT_NONE },
		{ "0800" IP4("01") "0804 0000", WEIR_PROTECT_NONE },
		{ "0800 45000000 00000009 40010000" ADDRS4 "0304 0000", WEIR_PROTECT_NONE },
		{ "0800" IP4("3a") "8700 0000", WEIR_PROTECT_NONE },
		{ "86dd" IP6("3a") "0200 0000", WEIR_PROTECT_TOO_BIG },
		{ "86dd" IP6("3a") "8400 0000", WEIR_PROTECT_MLD },
		{ "86dd" IP6("3a") "8100 0000", WEIR_PROTECT_NONE },
		{ "86dd" IP6("3a") "8500 0000", WEIR_PROTECT_ND },
		{ "86dd" IP6("3a") "8900 0000", WEIR_PROTECT_ND },
		{ "86dd" IP6("3a") "8a00 0000", WEIR_PROTECT_NONE },
		{ "8847 00020140 45000018 12340000 400654aa" ADDRS4 "00b3 c000", WEIR_PROTECT_BGP },
	};

	for (size_t i = 0; i < WEIR_LENGTH(cases); i++) {
		struct frame frame = frame_of(MACS);

		frame_add(&frame, "%s", cases[i].hex);
		if (protocol_of_frame(WEIR_LINK_ETHERNET, frame.data, frame.len) !=
		    cases[i].expected)
			fail_msg("%s", cases[i].hex);
	}
}

/* Lists the ports that are protected when put in the last two bytes but from_end. */
static void assert_ports(const char *hex, unsigned from_end, const char *expected)
{
	static const char *const names[] = { "", WEIR_PROTECT_NAMES };
	struct frame frame = frame_of(hex);
	char found[256] = "";

	for (unsigned port = 0; port < 1 << 16; port++) {
		frame.data[frame.len - from_end - 2] = port >> 8;
		frame.data[frame.len - from_end - 1] = port;
		const enum weir_protect got =
			protocol_of_frame(WEIR_LINK_ETHERNET, frame.data, frame.len);

		if (got == WEIR_PROTECT_NONE)
			continue;
		snprintf(found + strlen(found), sizeof(found) - strlen(found), " %s:%u", names[got],
			 port);
	}
	assert_string_equal(found, expected);
}

static void only_these_ports_are_protected(void **state)
{
	static const char *const tcp[] = { MACS "0800" IP4("06") "c000 c000",
					   MACS "86dd" IP6("06") "c000 c000" };
	static const char *const udp[] = { MACS "0800" IP4("11") "c000 c000",
					   MACS "86dd" IP6("11") "c000 c000" };

	for (int i = 0; i < 2; i++) {
		assert_ports(tcp[i], 0, " bgp:179 ldp:646");
		assert_ports(tcp[i], 2, " bgp:179 ldp:646");
		assert_ports(udp[i], 0, " bfd:3784 bfd:3785 bfd:4784 bfd:6784 bfd:7784");
		assert_ports(udp[i], 2, " bfd:7784");
	}
	assert_ports(MACS "0800 45000000 00000000 ff110000" ADDRS4 "0043 c000", 0,
		     " dhcp:67 dhcp:68 ptp:319 ptp:320 rip:520 rip:521 ldp:646 hsrp:1985 hsrp:2029"
		     " bfd:3784 bfd:3785 bfd:4784 babel:6696 bfd:6784 bfd:7784");
	assert_ports(MACS "86dd" IP6("11") "0222 c000", 0,
		     " dhcpv6:547 bfd:3784 bfd:3785 bfd:4784 bfd:6784 bfd:7784");
}

#ifdef WEIR_AVX2
static void the_vector_test_agrees_on_every_value_of_every_field(void **state)
{
	static const char *const plain[] = { MACS "0800" IP4("06") TCP, MACS "0800" IP4("11") UDP };

	if (!__builtin_cpu_supports("avx2"))
		skip();
	for (size_t i = 0; i < WEIR_LENGTH(plain); i++) {
		for (unsigned offset = 0; offset < WEIR_AVX2_END; offset += 2) {
			struct frame frame = frame_of(plain[i]);

			for (unsigned value = 0; value < 1 << 16; value++) {
				frame.data[offset] = value >> 8;
				frame.data[offset + 1] = value;
				if (!vector_test_agrees(frame.data, frame.len))
					fail_msg("%04x at offset %u of %s", value, offset,
						 plain[i]);
			}
		}
	}
}
#endif

static unsigned take_all(struct weir_allowance *allowance, struct weir_protect_limit limit,
			 uint64_t now_ns)
{
	unsigned taken = 0;

	while (weir_allowance_take(allowance, &limit, 125, now_ns))
		taken++;
	return taken;
}

static void an_allowance_gives_a_second_at_once_and_then_its_rate(void **state)
{
	const struct weir_protect_limit limits[] = { { 10000, false }, { 10000000, true } };
	const uint64_t starts[] = { 0, 1700000000 * WEIR_NS_PER_S, WEIR_NEVER - WEIR_NS_PER_S / 2 };

	for (size_t i = 0; i < WEIR_LENGTH(limits) * WEIR_LENGTH(starts); i++) {
		const struct weir_protect_limit limit = limits[i % 2];
		struct weir_allowance allowance = { starts[i / 2], starts[i / 2] };
		uint64_t now_ns = starts[i / 2];

		assert_int_equal(take_all(&allowance, limit, now_ns), 10000);
		for (int ms = 0; ms < 2000; ms++)
			assert_int_equal(take_all(&allowance, limit, now_ns += WEIR_NS_PER_MS), 10);
		assert_int_equal(take_all(&allowance, limit, now_ns + 3600 * WEIR_NS_PER_S), 10000);
	}
}

static void an_allowance_survives_odd_clocks_and_limits(void **state)
{
	const struct weir_protect_limit limit = { 100, false };
	struct weir_allowance allowance = { 0 };

	assert_int_equal(take_all(&allowance, (struct weir_protect_limit){ 0 }, 0), 0);
	assert_int_equal(take_all(&allowance, limit, WEIR_NS_PER_S), 100);
	/* Another lcore read the clock a little earlier. */
	assert_int_equal(take_all(&allowance, limit, WEIR_NS_PER_S - WEIR_NS_PER_MS), 0);
	allowance.repaid_ns = 0x5555555555555555;
	assert_int_equal(take_all(&allowance, limit, WEIR_NS_PER_S), 100);
}

static void a_stalled_lcore_finds_the_allowance_that_the_others_have_left(void **state)
{
	const struct weir_protect_limit limit = { 100, false };
	struct weir_allowance allowance = { 0 };

	assert_true(weir_allowance_take(&allowance, &limit, 64, 5 * WEIR_NS_PER_S));
	assert_int_equal(take_all(&allowance, limit, 2 * WEIR_NS_PER_S), 99);
	assert_int_equal(take_all(&allowance, limit, 5 * WEIR_NS_PER_S), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(control_protocols_are_told_from_their_neighbours),
		cmocka_unit_test(only_these_ports_are_protected),
#ifdef WEIR_AVX2
		cmocka_unit_test(the_vector_test_agrees_on_every_value_of_every_field),
#endif
		cmocka_unit_test(an_allowance_gives_a_second_at_once_and_then_its_rate),
		cmocka_unit_test(an_allowance_survives_odd_clocks_and_limits),
		cmocka_unit_test(a_stalled_lcore_finds_the_allowance_that_the_others_have_left),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
