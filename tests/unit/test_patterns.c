/* SPDX-License-Identifier: BSD-3-Clause */
/* What triage says of a flood is an expression that libpcap takes, and that matches the flood. */
#include "core/triage/explain.h"
#include "dpdk_app/match/match.h"
#include "tests/unit/frames.h"
#include "tests/unit/unit.h"

#include <pcap/dlt.h>

static void assert_matches(const char *expression, const struct frame *frame)
{
	struct weir_match *match;
	struct weir_err err;

	if (weir_match_compile(expression, DLT_EN10MB, &match, &err))
		fail_msg("%s", err.text);
	if (!weir_match_frame(match, frame->data, frame->len, frame->len))
		fail_msg("%s does not match its own frame", expression);
	weir_match_free(match);
}

static void every_term_holds_for_the_frame_that_it_came_from(void **state)
{
	static const char *const hexes[] = {
		MACS "0800" IP4("06") TCP,
		MACS "0800 45b80000 12344000 37060000" ADDRS4
		     "0001 ffff 00000000 00000000 f0ff1234 00000000",
		MACS "0800 46000000 12342000 40110000" ADDRS4 "01010101" UDP,
		MACS "0800 45000000 123400b9 40110000" ADDRS4 UDP,
		MACS "0800" IP4("01") "0800 0000 00000000",
		MACS "0800" IP4("2f") "0000 0800 00000000",
		MACS "0800" IP4("33") "06010000 00000000 00000000" TCP,
		MACS "86dd 6b800000 00000637" ADDRS6 TCP,
		MACS "86dd" IP6("3a") "8000 0000 00000000",
		MACS "86dd" IP6("2c") "11000001 00000001" UDP,
		MACS "86dd" IP6("2c") "2f0005c8 00000001" UDP,
		MACS "86dd" IP6("3c") "11000000 00000000" UDP,
		MACS "88a8 0000 8100 0009 0800" IP4("11") UDP,
		MACS "8100 0007 8864 11000001 0100 0057" IP6("06") TCP,
		MACS "8847 00001040 00002140" EXACT_UDP4,
		MACS "8100 0007 8847 00002140" EXACT_UDP6,
		MACS "8100 0007 88b5 00000000",
		MACS "0026 424203 000000",
	};

	for (unsigned i = 0; i < WEIR_LENGTH(hexes); i++) {
		const struct frame frame = frame_of(hexes[i]);
		char text[WEIR_PATTERN_TEXT_SIZE];
		struct weir_pattern pattern;
		struct weir_sample sample;

		weir_sample_read(&sample, &(struct weir_sample_secret){ 0 },
				 WEIR_VIEW(WEIR_LINK_ETHERNET, frame.data, frame.len));
		pattern = weir_pattern_of_kind(&sample);
		for (unsigned trait = 0; trait < WEIR_TRAITS; trait++) {
			const uint16_t value = sample.traits[trait];
			const bool wide = weir_pattern_takes_range(trait) && i % 2;

			if (weir_pattern_may_add(&pattern, trait))
				pattern.terms[trait] =
					(struct weir_range){ value - (wide && value), value, true };
		}
		assert_true(weir_pattern_matches(&pattern, &sample));
		weir_pattern_format(&pattern, text);
		assert_matches(text, &frame);
	}
}

static void add(struct weir_reservoir *reservoir, unsigned n, unsigned port, unsigned ttl,
		unsigned n_ttls)
{
	for (unsigned i = 0; i < n; i++) {
		struct frame frame = { 0 };

		frame_add(&frame,
			  MACS "0800 45000000 12340000 %02x110000 %08x 0a000002 %04x %04x 00080000",
			  ttl + i % n_ttls, i * 0x9e3779b1U, port, 1024 + i);
		weir_sample_read(&reservoir->samples[reservoir->n++],
				 &(struct weir_sample_secret){ 0 },
				 WEIR_VIEW(WEIR_LINK_ETHERNET, frame.data, frame.len));
	}
}

static void a_term_is_added_only_where_it_spares_usual_traffic(void **state)
{
	static struct weir_reservoir refused, usual, spared;
	struct weir_explanation explanation;

	add(&refused, 1200, 53, 200, 10);
	add(&refused, 800, 123, 50, 10);
	add(&usual, 1200, 53, 50, 10);
	add(&usual, 800, 123, 50, 10);
	weir_explain(&explanation, &refused, &usual, &spared);
	assert_int_equal(explanation.n_parts, 2);
	assert_string_equal(explanation.parts[0].expression,
			    "ip and udp and src port 53 and dst host 10.0.0.2 and len == 42 and "
			    "ip[8] >= 200 and ip[8] <= 209");
	assert_string_equal(explanation.parts[1].expression,
			    "ip and udp and src port 123 and dst host 10.0.0.2 and len == 42");
	assert_true(explanation.parts[0].of_drops == 0.6 && explanation.parts[0].of_usual == 0);
	assert_true(explanation.parts[1].of_drops == 0.4 && explanation.parts[1].of_usual == 0.4);
}

static void malformed_ip_is_not_called_safe_to_block(void **state)
{
	static struct weir_reservoir refused, usual, spared;
	struct weir_explanation explanation;

	add(&usual, 1000, 53, 50, 10);
	for (unsigned i = 0; i < 1000; i++) {
		struct frame frame = frame_of(MACS "0800 43000000 12340000 40110000" ADDRS4 UDP);

		weir_sample_read(&refused.samples[refused.n++], &(struct weir_sample_secret){ 0 },
				 WEIR_VIEW(WEIR_LINK_ETHERNET, frame.data, 34 + i % 9));
	}
	weir_explain(&explanation, &refused, &usual, &spared);
	assert_string_equal(explanation.parts[0].expression, "ether proto 0x0800");
	assert_true(explanation.parts[0].of_usual == 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_term_holds_for_the_frame_that_it_came_from),
		cmocka_unit_test(a_term_is_added_only_where_it_spares_usual_traffic),
		cmocka_unit_test(malformed_ip_is_not_called_safe_to_block),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
