/* SPDX-License-Identifier: BSD-3-Clause */
#include "core/base/rng.h"
#include "core/prefix/table.h"
#include "tests/unit/unit.h"

#include <stdio.h>
#include <string.h>

static void assert_reads(const char *text, const char *expected)
{
	struct weir_prefix prefixes[WEIR_RANGE_PREFIXES_MAX];
	struct weir_err err;
	const int n = weir_prefix_parse(text, prefixes, &err);
	char all[sizeof(err.text)] = "";

	for (int i = 0, used = 0; i < n; i++)
		used += snprintf(all + used, sizeof(all) - used, "%s%s", i ? " " : "",
				 weir_prefix_format(&prefixes[i]).text);
	if (n >= 0)
		assert_string_equal(all, expected);
	else if (!strstr(err.text, expected))
		fail_msg("%s: %s", text, err.text);
}

static void addresses_prefixes_and_ranges_are_read(void **state)
{
	struct weir_prefix most[WEIR_RANGE_PREFIXES_MAX];
	struct weir_err err;

	assert_reads("192.0.2.1", "192.0.2.1");
	assert_reads("192.0.2.1/32", "192.0.2.1");
	assert_reads("192.0.2.77/26", "192.0.2.64/26");
	assert_reads("9.9.9.9/0", "0.0.0.0/0");
	assert_reads("2001:DB8::ffff:1/112", "2001:db8::ffff:0/112");
	assert_reads("2001:db8:1:2:3::/64", "2001:db8:1:2::/64");
	assert_reads("::ffff:0:0/96", "::ffff:0.0.0.0/96");
	assert_reads("10.0.0.1-10.0.0.6", "10.0.0.1 10.0.0.2/31 10.0.0.4/31 10.0.0.6");
	assert_reads("0.0.0.0-255.255.255.255", "0.0.0.0/0");
	assert_reads("::-ffff:ffff:ffff:ffff:ffff:ffff:ffff:ffff", "::/0");
	assert_reads("::1-::1", "::1");
	assert_int_equal(
		weir_prefix_parse("::1-ffff:ffff:ffff:ffff:ffff:ffff:ffff:fffe", most, &err),
		WEIR_RANGE_PREFIXES_MAX);
}

static void a_mistake_is_named(void **state)
{
	assert_reads("192.0.2", "is not an address");
	assert_reads("192.0.2.01", "is not an address");
	assert_reads("", "is not an address");
	assert_reads("192.0.2.0/33", "from 0 to 32");
	assert_reads("::/", "from 0 to 128");
	assert_reads("10.0.0.2-10.0.0.1", "ends before it begins");
	assert_reads("10.0.0.2-::1", "mixes IPv4 and IPv6");
}

#define N_ENTRIES 3000

static struct entry {
	struct weir_prefix prefix;
	uint64_t value;
} entries[N_ENTRIES];

/* Few bits are set, so that prefixes nest and addresses fall in them. */
static struct weir_prefix random_address(struct weir_rng *rng)
{
	struct weir_prefix address = { weir_rng_u64(rng) & 0x8101018380018001ULL,
				       weir_rng_u64(rng) & 0x8000000180000003ULL,
				       .ipv6 = weir_rng_below(rng, 2) };

	return weir_prefix_cut(address, weir_address_bits(address.ipv6));
}

static uint64_t find_naively(struct weir_prefix address, uint64_t floor)
{
	const struct entry *best = NULL;

	for (const struct entry *entry = entries; entry < entries + N_ENTRIES; entry++) {
		const struct weir_prefix cut = weir_prefix_cut(address, entry->prefix.length);

		if (entry->value > floor && !weir_prefix_compare(&cut, &entry->prefix) &&
		    (!best || cut.length > best->prefix.length))
			best = entry;
	}
	return best ? best->value : 0;
}

static void change_entry(struct weir_prefix_table *table, struct weir_rng *rng, unsigned shortest)
{
	struct entry *entry = &entries[weir_rng_below(rng, N_ENTRIES)];
	struct weir_prefix prefix = random_address(rng);

	if (entry->value)
		assert_int_equal(weir_prefix_table_set(table, &entry->prefix, 0), 0);
	entry->value = 0;
	prefix = weir_prefix_cut(prefix,
				 shortest + weir_rng_below(rng, prefix.length + 1 - shortest));
	if (weir_prefix_table_get(table, &prefix))
		return;
	*entry = (struct entry){ prefix, 1 + weir_rng_below(rng, 1000) };
	assert_int_equal(weir_prefix_table_set(table, &prefix, entry->value), 0);
}

static unsigned compare_burst(const struct weir_prefix_table *table, struct weir_rng *rng)
{
	const uint64_t floor = weir_rng_below(rng, 1000), among = weir_rng_u64(rng);
	uint64_t values[WEIR_BURST_MAX], expected[WEIR_BURST_MAX], found;
	struct weir_addresses burst = { 0 };

	for (unsigned i = 0; i < WEIR_BURST_MAX; i++) {
		struct weir_prefix address = random_address(rng);

		*(address.ipv6 ? &burst.ipv6 : &burst.ipv4) |= 1ULL << i;
		burst.high[i] = address.high;
		burst.low[i] = address.low;
		expected[i] = find_naively(address, floor);
		assert_int_equal(weir_prefix_table_find(table, &address, floor), expected[i]);
	}
	found = weir_prefix_table_find_burst(table, &burst, among, floor, values);
	for (unsigned i = 0; i < WEIR_BURST_MAX; i++)
		assert_int_equal(found >> i & 1 ? values[i] : 0, among >> i & 1 ? expected[i] : 0);
	return __builtin_popcountll(found);
}

static void the_table_agrees_with_a_linear_search(void **state)
{
	for (unsigned shortest = 0; shortest <= 30; shortest += 10) {
		struct weir_prefix_table *table = weir_prefix_table_create(NULL, shortest);
		struct weir_rng rng = { shortest };
		size_t n_found = 0, n_entries = 0, n_walked = 0;

		memset(entries, 0, sizeof(entries));
		for (unsigned round = 0; round < 30; round++) {
			for (unsigned i = 0; i < round * round; i++)
				change_entry(table, &rng, shortest);
			n_found += compare_burst(table, &rng);
		}
		assert_in_range(n_found, 200, 30 * 32 - 20);
		for (unsigned i = 0; i < N_ENTRIES; i++)
			n_entries += !!entries[i].value;
		for (struct weir_prefix_walk walk = { 0 }; weir_prefix_table_next(table, &walk);
		     n_walked++)
			assert_int_equal(weir_prefix_table_get(table, &walk.prefix), walk.value);
		assert_int_equal(weir_prefix_table_size(table), n_entries);
		assert_int_equal(n_walked, n_entries);
		weir_prefix_table_destroy(table);
	}
}

static void entries_that_come_and_go_leave_no_memory_behind(void **state)
{
	struct weir_prefix_table *table = weir_prefix_table_create(NULL, 1);
	const size_t empty_bytes = weir_prefix_table_memory_bytes(table);

	for (uint64_t i = 0; i < 100000; i++) {
		const struct weir_prefix prefix = { i << 32, .length = 32 };

		weir_prefix_table_set(table, &prefix, 1);
		weir_prefix_table_set(table, &prefix, 0);
	}
	assert_int_equal(weir_prefix_table_memory_bytes(table), empty_bytes);
	weir_prefix_table_destroy(table);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(addresses_prefixes_and_ranges_are_read),
		cmocka_unit_test(a_mistake_is_named),
		cmocka_unit_test(the_table_agrees_with_a_linear_search),
		cmocka_unit_test(entries_that_come_and_go_leave_no_memory_behind),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
