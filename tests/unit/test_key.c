/* SPDX-License-Identifier: BSD-3-Clause */
#include "core/key/key.h"
#include "tests/unit/bare_frames.h"
#include "tests/unit/frames.h"
#include "tests/unit/unit.h"

#include <errno.h>
#include <string.h>

static struct weir_key_spec spec_of(const char *text)
{
	struct weir_key_spec spec;
	struct weir_err err;

	if (weir_key_spec_parse(text, &spec, &err))
		fail_msg("%s", err.text);
	return spec;
}

static struct weir_keyer keyer_of(const char *text, uint64_t seed)
{
	const struct weir_key_spec spec = spec_of(text);
	struct weir_keyer keyer;

	weir_keyer_init(&keyer, &spec, WEIR_LINK_ETHERNET, seed);
	return keyer;
}

static struct weir_key key_of(const struct weir_keyer *keyer, const struct frame *frame)
{
	struct weir_key key;

	key_of_frame(keyer, frame->data, frame->len, &key);
	return key;
}

static void a_spec_prints_in_one_form(void **state)
{
	static const char *const cases[][2] = {
		{ "FLOW", "flow" },
		{ "vlan+Proto+connection+vlan", "connection+proto+vlan" },
		{ "dst-ip/32/128+src-ip/0/0", "src-ip/0/0+dst-ip" },
		{ "src-ip/24", "src-ip/24" },
		{ "dst-ip/32/64", "dst-ip/32/64" },
		{ "src-ip/8/64+src-ip/24/48", "src-ip/24/64" },
		{ "payload:8:2+hosts+payload:0:8", "hosts+payload:0:8+payload:8:2" },
		{ "payload:1440:32", "payload:1440:32" },
	};
	char text[WEIR_KEY_SPEC_TEXT_SIZE];

	for (size_t i = 0; i < WEIR_LENGTH(cases); i++) {
		const struct weir_key_spec spec = spec_of(cases[i][0]);

		assert_string_equal(weir_key_spec_format(&spec, text), cases[i][1]);
	}
}

static void a_bad_spec_is_refused_by_name(void **state)
{
	static const char *const cases[][2] = {
		{ "", "empty part" },
		{ "flow+", "empty part" },
		{ "flow+src", "unknown key 'src'" },
		{ "proto/8", "unknown key 'proto/8'" },
		{ "src-ip/33", "bad prefix in key 'src-ip/33'" },
		{ "dst-ip/8/129", "bad prefix" },
		{ "src-ip/", "bad prefix" },
		{ "src-ip/8/8/8", "bad prefix" },
		{ "src-ip/4294967304", "bad prefix" },
		{ "payload", "payload:OFFSET:LENGTH" },
		{ "payload:4:0", "1 to 32 bytes" },
		{ "payload:4:33", "1 to 32 bytes" },
		{ "payload:1469:4", "first 1472" },
		{ "payload:4:4x", "bad key 'payload:4:4x'" },
		{ "payload:0:4+payload:3:1", "overlaps payload:0:4" },
		{ "payload:0:30+payload:40:3", "32 payload bytes" },
		{ "payload:0:1+payload:1:1+payload:2:1+payload:3:1+payload:4:1",
		  "4 payload parts" },
	};

	for (size_t i = 0; i < WEIR_LENGTH(cases); i++) {
		struct weir_key_spec spec = { .parts = WEIR_KEY_HOSTS };
		struct weir_err err;

		assert_int_equal(weir_key_spec_parse(cases[i][0], &spec, &err), -EINVAL);
		if (!strstr(err.text, cases[i][1]))
			fail_msg("%s: %s", cases[i][0], err.text);
		assert_int_equal(spec.parts, WEIR_KEY_HOSTS);
	}
}

static bool same_spec(const char *left, const char *right)
{
	const struct weir_key_spec a = spec_of(left), b = spec_of(right);

	return weir_key_spec_equal(&a, &b);
}

static void specs_are_equal_when_they_mean_the_same(void **state)
{
	assert_true(same_spec("flow", "src-ip+dst-ip+src-port+dst-port+proto+vlan"));
	assert_true(same_spec("flow", "flow+connection+src-ip/8"));
	assert_true(same_spec("connection", "hosts+connection+proto"));
	for (size_t i = 0; i < WEIR_LENGTH(sample_keys); i++)
		for (size_t j = 0; j < WEIR_LENGTH(sample_keys); j++)
			assert_int_equal(same_spec(sample_keys[i], sample_keys[j]), i == j);
	assert_false(same_spec("src-ip/24", "src-ip/24/64"));
}

static bool implies(const char *fine, const char *coarse)
{
	const struct weir_key_spec a = spec_of(fine), b = spec_of(coarse);

	return weir_key_spec_implies(&a, &b);
}

static void a_key_implies_those_that_it_refines(void **state)
{
	assert_true(implies("flow", "hosts"));
	assert_true(implies("src-ip+payload:0:2", "src-ip/24/64"));
	assert_true(implies("src-ip/8+dst-ip", "dst-ip"));
	assert_false(implies("src-ip/24", "src-ip"));
	assert_false(implies("dst-ip/24/48", "dst-ip/16/64"));
	assert_false(implies("connection", "src-ip"));
	assert_false(implies("flow", "ttl"));
	assert_true(implies("flow+ttl", "src-ip+ttl"));
	assert_false(implies("flow", "src-ip+payload:0:2"));
}

static void assert_key(const char *spec, const char *hex, const char *expected)
{
	const struct weir_keyer keyer = keyer_of(spec, 1);
	const struct frame frame = frame_of(hex);
	const struct weir_key key = key_of(&keyer, &frame);
	char text[WEIR_KEY_TEXT_SIZE];

	assert_string_equal(weir_key_format(&keyer.spec, &key, text), expected);
}

static void each_part_takes_its_own_field(void **state)
{
	const char *const ipv4 = MACS "8100 0005 0800" IP4("11") UDP "4d534654 00ff";
	const char *const ipv6 = MACS "86dd" IP6("06") TCP "4d534654";

	assert_key("connection", ipv4, "udp 10.0.0.2:53 <> 10.0.0.1:1000");
	assert_key("hosts", ipv6, "2001:db8::2 <> 2001:db8::1");
	assert_key("src-ip", ipv4, "10.0.0.1");
	assert_key("dst-ip", ipv6, "* > 2001:db8::2");
	assert_key("src-ip/7+dst-ip/31", ipv4, "10.0.0.0/7 > 10.0.0.2/31");
	assert_key("src-ip/8/29+dst-ip/8/127", ipv6, "2001:db8::/29 > 2001:db8::2/127");
	assert_key("src-port", ipv6, "*:1000");
	assert_key("dst-port+proto", ipv4, "udp * > *:53");
	assert_key("connection+src-ip", ipv4, "udp 10.0.0.1:1000 > 10.0.0.2:53");
	assert_key("vlan", ipv4, "vlan 5");
	assert_key("vlan", ipv6, "untagged");
	assert_key("vlan", MACS "8100 0005 0806", "vlan 5");
	assert_key("hosts", MACS "0806", "arp 02:00:00:00:00:02 <> 02:00:00:00:00:01");
	assert_key("payload:0:4", ipv6, "payload \"MSFT\"");
	assert_key("vlan+payload:1:2+payload:4:9", ipv4,
		   "vlan 5 payload \"SF\" payload 0x00ff00000000000000");
}

static void details_are_read_in_both_families(void **state)
{
	static const char all[] = "ttl+length+tcp-flags+dscp";

	assert_key(all, MACS "0800 45b90000 12340000 37060000" ADDRS4 TCP,
		   "dscp 46 flags [S] length 54 ttl 55");
	assert_key(all, MACS "8100 0007 86dd 6b9fffff 00001109" ADDRS6 UDP,
		   "dscp 46 flags [none] length 66 ttl 9");
	assert_key("tcp-flags", MACS "0800" IP4("06") "03e8 0050 00000000 00000000 5018",
		   "flags [P.]");
	assert_key("tcp-flags", MACS "0800" IP4("06") "03e8 0050 00000000 00000000 50",
		   "flags [none]");
	assert_key("flow+ttl", MACS "0800" IP4("11") UDP, "udp 10.0.0.1:1000 > 10.0.0.2:53 ttl 64");
}

static void payload_is_zero_where_a_packet_has_none(void **state)
{
	/* Ethernet's padding, a fragment, a protocol with no known header, a bad TCP header. */
	assert_key("payload:0:2", MACS "0800 4500001d 00000000 40110000" ADDRS4 UDP "4142",
		   "payload 0x4100");
	assert_key("payload:0:2", MACS "86dd 60000000 00091140" ADDRS6 UDP "4142",
		   "payload 0x4100");
	assert_key("payload:0:2", MACS "0800 45000000 00002000 40110000" ADDRS4 UDP "4142",
		   "payload 0x0000");
	assert_key("payload:0:2", MACS "0800" IP4("01") UDP "4142", "payload 0x0000");
	assert_key("payload:0:2", MACS "0800" IP4("06") UDP "00000000 40020000 41424142 4142",
		   "payload 0x0000");
	assert_key("payload:0:2", MACS "0800" IP4("06") UDP "00000000 60020000" UDP "4142",
		   "payload \"AB\"");
}

/* A packet as fields, from which the meaning of a KEY is worked out with no help from the keyer. */
struct fields {
	unsigned ipv6, proto, vlan, host[2], port[2];
};

static struct fields random_fields(struct weir_rng *rng)
{
	struct fields fields = { 0 };

	fields.ipv6 = PICK(rng, 0, 1);
	fields.proto = PICK(rng, 6, 17);
	fields.vlan = PICK(rng, 0, 0, 5);
	for (int side = 0; side < 2; side++) {
		fields.host[side] = PICK(rng, 0x001, 0x002, 0x101);
		fields.port[side] = PICK(rng, 53, 1000);
	}
	return fields;
}

static struct fields mirror(struct fields f)
{
	return (struct fields){
		f.ipv6, f.proto, f.vlan, { f.host[1], f.host[0] }, { f.port[1], f.port[0] }
	};
}

static void frame_of_fields(struct frame *frame, struct fields f)
{
	frame->len = 0;
	frame_add(frame, MACS);
	if (f.vlan)
		frame_add(frame, "8100 %04x", f.vlan);
	frame_add(frame, f.ipv6 ? "86dd 60000000 0000%02x40" : "0800 45000000 00000000 40%02x0000",
		  f.proto);
	for (int side = 0; side < 2; side++)
		frame_add(frame, f.ipv6 ? "20010db8000000%02x 00000000000000%02x" : "0a00%02x%02x",
			  f.host[side] >> 8, f.host[side] & 0xff);
	frame_add(frame, "%04x%04x 00000000", f.port[0], f.port[1]);
}

static bool same_hosts(struct fields a, struct fields b)
{
	return a.ipv6 == b.ipv6 && a.host[0] == b.host[0] && a.host[1] == b.host[1];
}

static bool same_exchange(struct fields a, struct fields b)
{
	return same_hosts(a, b) && a.proto == b.proto && a.port[0] == b.port[0] &&
	       a.port[1] == b.port[1];
}

/* For each part in the order of enum weir_key_part; src-ip stands for src-ip/24/64. */
static unsigned parts_in_common(struct fields a, struct fields b)
{
	const bool same[] = {
		same_exchange(a, b) && a.vlan == b.vlan,
		same_exchange(a, b) || same_exchange(a, mirror(b)),
		same_hosts(a, b) || same_hosts(a, mirror(b)),
		a.ipv6 == b.ipv6 && a.host[0] >> 8 == b.host[0] >> 8,
		a.ipv6 == b.ipv6 && a.host[1] == b.host[1],
		a.port[0] == b.port[0],
		a.port[1] == b.port[1],
		a.proto == b.proto,
		a.vlan == b.vlan,
	};
	unsigned parts = 0;

	for (size_t i = 0; i < WEIR_LENGTH(same); i++)
		parts |= same[i] << i;
	return parts;
}

static bool same_digest(const struct weir_keyer *keyer, const struct weir_key *a,
			const struct weir_key *b)
{
	const struct weir_key_digest left = weir_key_digest(keyer, a->words, a->n_words);
	const struct weir_key_digest right = weir_key_digest(keyer, b->words, b->n_words);

	return left.words[0] == right.words[0] && left.words[1] == right.words[1];
}

static void keys_are_equal_exactly_when_every_part_is(void **state)
{
	enum {
		N = 120
	};
	static struct frame frames[N];
	struct fields fields[N];
	struct weir_key keys[N];
	static unsigned common[N][N];
	struct weir_rng rng = { 2 };

	for (int i = 0; i < N; i++) {
		fields[i] = i % 2 ? mirror(fields[i - 1]) : random_fields(&rng);
		frame_of_fields(&frames[i], fields[i]);
		for (int j = 0; j < i; j++)
			common[i][j] = parts_in_common(fields[i], fields[j]);
	}
	for (unsigned parts = 1; parts < WEIR_KEY_VLAN * 2; parts++) {
		const struct weir_key_spec spec = { .parts = parts, .src_host_bits = { 8, 64 } };
		struct weir_keyer keyer;
		bool symmetric = true;

		weir_keyer_init(&keyer, &spec, WEIR_LINK_ETHERNET, parts);
		for (int i = 0; i < N; i++) {
			keys[i] = key_of(&keyer, &frames[i]);
			for (int j = 0; j < i; j++) {
				const bool same = (common[i][j] & parts) == parts;

				if (weir_key_equal(&keys[i], &keys[j]) != same ||
				    (keys[i].hash == keys[j].hash) != same ||
				    same_digest(&keyer, &keys[i], &keys[j]) != same)
					fail_msg("parts %#x, frames %d and %d", parts, i, j);
			}
			symmetric &= i % 2 == 0 || weir_key_equal(&keys[i], &keys[i - 1]);
		}
		assert_int_equal(weir_key_spec_is_symmetric(&spec), symmetric);
	}
}

static void a_reply_has_the_fingerprint_of_its_request_alone(void **state)
{
	const struct weir_keyer keyer = keyer_of("src-port", 3);
	struct weir_rng rng = { 3 };
	struct frame a, b;

	for (int i = 0; i < 5000; i++) {
		const struct fields request = random_fields(&rng);
		struct fields reply = i % 2 ? mirror(request) : random_fields(&rng);

		reply.vlan = PICK(&rng, 0, 7);
		frame_of_fields(&a, request);
		frame_of_fields(&b, reply);
		assert_int_equal(weir_key_request_fingerprint(
					 &keyer, WEIR_VIEW(keyer.link, a.data, a.len)) ==
					 weir_key_reply_fingerprint(
						 &keyer, WEIR_VIEW(keyer.link, b.data, b.len)),
				 same_exchange(request, mirror(reply)));
	}
	a = frame_of(MACS "88b5");
	b = frame_of("020000000001 020000000002 88b5");
	assert_int_equal(weir_key_request_fingerprint(&keyer, WEIR_VIEW(keyer.link, a.data, a.len)),
			 weir_key_reply_fingerprint(&keyer, WEIR_VIEW(keyer.link, b.data, b.len)));
}

/* With 255 degrees of freedom, chance exceeds 400 about once in 10^8 times. */
static void assert_even(const unsigned counts[256], unsigned total)
{
	const double mean = total / 256.0;
	double chi_squared = 0;

	for (int i = 0; i < 256; i++)
		chi_squared += (counts[i] - mean) * (counts[i] - mean) / mean;
	assert_in_range((unsigned)chi_squared, 0, 400);
}

static void hashes_and_leases_spread_counting_keys_evenly(void **state)
{
	const struct weir_keyer keyer = keyer_of("flow", 4);

	for (int offset = WEIR_PLAIN4_ADDRS; offset < WEIR_PLAIN4_PORTS + 4; offset += 2) {
		struct frame frame = frame_of(MACS "0800" IP4("11") UDP);
		unsigned counts[9][256] = { 0 };

		for (unsigned i = 0; i < 1 << 14; i++) {
			frame.data[offset] = i >> 8;
			frame.data[offset + 1] = i;
			const struct weir_key key = key_of(&keyer, &frame);

			for (int byte = 0; byte < 8; byte++)
				counts[byte][key.hash >> 8 * byte & 0xff]++;
			counts[8][weir_key_lease(&key)]++;
		}
		for (int i = 0; i < 9; i++)
			assert_even(counts[i], 1 << 14);
	}
}

static void keys_that_collide_under_one_secret_spread_under_another(void **state)
{
	const struct weir_keyer known = keyer_of("flow", 5), secret = keyer_of("flow", 6);
	struct frame frame = frame_of(MACS "0800" IP4("11") UDP);
	unsigned counts[256] = { 0 };

	for (uint32_t address = 0, found = 0; found < 4096; address++) {
		memcpy(frame.data + WEIR_PLAIN4_ADDRS, &address, sizeof(address));
		const struct weir_key key = key_of(&known, &frame);

		if (key.hash & 0xff)
			continue;
		const struct weir_key other = key_of(&secret, &frame);

		assert_int_equal(weir_key_lease(&key), weir_key_lease(&other));
		counts[other.hash & 0xff]++;
		found++;
	}
	assert_even(counts, 4096);
}

static void a_frame_is_parsed_once_whoever_asks(void **state)
{
	const struct weir_keyer flow = keyer_of("flow", 1), source = keyer_of("src-ip", 1);
	struct frame frame = frame_of(MACS "8100 0005 0800" IP4("11") UDP);
	const struct weir_key expected = key_of(&flow, &frame);
	const struct weir_view view = WEIR_VIEW(WEIR_LINK_ETHERNET, frame.data, frame.len);
	struct weir_key key;

	weir_key_of_view(&source, view, &key);
	/* A second parse would now find ARP. */
	frame.data[17] = 0x06;
	weir_key_of_view(&flow, view, &key);
	assert_true(weir_key_equal(&key, &expected));
	assert_int_equal(weir_view_protocol(view), WEIR_PROTECT_NONE);
	assert_int_equal(protocol_of_frame(WEIR_LINK_ETHERNET, frame.data, frame.len),
			 WEIR_PROTECT_ARP);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_spec_prints_in_one_form),
		cmocka_unit_test(a_bad_spec_is_refused_by_name),
		cmocka_unit_test(specs_are_equal_when_they_mean_the_same),
		cmocka_unit_test(a_key_implies_those_that_it_refines),
		cmocka_unit_test(each_part_takes_its_own_field),
		cmocka_unit_test(details_are_read_in_both_families),
		cmocka_unit_test(payload_is_zero_where_a_packet_has_none),
		cmocka_unit_test(keys_are_equal_exactly_when_every_part_is),
		cmocka_unit_test(a_reply_has_the_fingerprint_of_its_request_alone),
		cmocka_unit_test(hashes_and_leases_spread_counting_keys_evenly),
		cmocka_unit_test(keys_that_collide_under_one_secret_spread_under_another),
		cmocka_unit_test(a_frame_is_parsed_once_whoever_asks),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
