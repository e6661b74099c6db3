/* SPDX-License-Identifier: BSD-3-Clause */
/* RSS plans for the capabilities that real drivers report, hashed with DPDK's own Toeplitz. */
#include "core/base/rng.h"
#include "core/key/key_spec.h"
#include "dpdk_app/ports/rss.h"
#include "tests/unit/unit.h"

#include <rte_thash.h>

#define L4 (RTE_ETH_RSS_TCP | RTE_ETH_RSS_UDP)

static const struct rte_eth_dev_info plain = {
	.rx_offload_capa = RTE_ETH_RX_OFFLOAD_RSS_HASH,
	.flow_type_rss_offloads = RTE_ETH_RSS_IPV4 | RTE_ETH_RSS_IPV6 | L4,
	.max_rx_queues = 16,
	.reta_size = 128,
	.hash_key_size = 40,
};

static bool plan(const struct rte_eth_dev_info *info, const char *text, struct weir_rss *rss)
{
	struct weir_key_spec key;
	struct weir_err err;

	assert_int_equal(weir_key_spec_parse(text, &key, &err), 0);
	return weir_rss_plan(info, &key, 4, rss);
}

static void ports_are_hashed_only_if_the_key_has_them(void **state)
{
	struct weir_rss rss;

	assert_true(plan(&plain, "flow", &rss));
	assert_true(rss.conf.rss_hf & L4);
	assert_true(plan(&plain, "hosts", &rss));
	assert_int_equal(rss.conf.rss_hf, RTE_ETH_RSS_IPV4 | RTE_ETH_RSS_IPV6);
	assert_true(plan(&plain, "src-ip+dst-ip+dst-port", &rss));
	assert_false(rss.conf.rss_hf & L4);
}

static void keys_that_the_device_would_split_are_left_to_software(void **state)
{
	struct rte_eth_dev_info able = plain;
	struct weir_rss rss;

	assert_false(plan(&plain, "src-ip", &rss));
	able.flow_type_rss_offloads |= RTE_ETH_RSS_L3_SRC_ONLY;
	assert_true(plan(&able, "src-ip", &rss));
	assert_true(rss.conf.rss_hf & RTE_ETH_RSS_L3_SRC_ONLY);
	assert_false(plan(&able, "src-ip/24", &rss));
	assert_false(plan(&able, "dst-ip", &rss));
	assert_false(plan(&able, "payload:0:4", &rss));
	assert_false(plan(&able, "vlan", &rss));
}

static void devices_without_a_hash_or_enough_queues_are_left_to_software(void **state)
{
	struct rte_eth_dev_info no_hash = plain, odd_table = plain, few_queues = plain;
	struct weir_rss rss;

	no_hash.rx_offload_capa = 0;
	odd_table.reta_size = 96;
	few_queues.max_rx_queues = 3;
	assert_false(plan(&no_hash, "flow", &rss));
	assert_false(plan(&odd_table, "flow", &rss));
	assert_false(plan(&few_queues, "flow", &rss));
}

static void buckets_fit_both_the_table_and_the_leases(void **state)
{
	struct rte_eth_dev_info large = plain;
	struct weir_rss rss;

	assert_true(plan(&plain, "flow", &rss));
	assert_int_equal(rss.n_buckets, 128);
	large.reta_size = 2048;
	assert_true(plan(&large, "flow", &rss));
	assert_int_equal(rss.n_buckets, WEIR_LEASES);
}

/* It gives no table size before it runs, and at first could not hash UDP's ports. */
static void vmxnet3_hashes_what_its_version_can_keep_together(void **state)
{
	struct rte_eth_dev_info info = plain;
	struct weir_key_spec flow = { .parts = WEIR_KEY_FLOW };
	struct weir_rss rss;

	info.driver_name = "net_vmxnet3";
	info.reta_size = 0;
	assert_true(plan(&info, "flow", &rss));
	assert_int_equal(rss.n_buckets, 64);
	assert_false(plan(&info, "hosts", &rss));
	assert_false(weir_rss_plan(&info, &flow, 3, &rss));
	assert_true(weir_rss_plan(&plain, &flow, 3, &rss));

	info.flow_type_rss_offloads &= ~RTE_ETH_RSS_UDP;
	assert_true(plan(&info, "hosts", &rss));
	assert_true(plan(&info, "flow", &rss));
	assert_int_equal(rss.conf.rss_hf & ~info.flow_type_rss_offloads, 0);
}

static void rxq_hashes_ports_only_where_addresses_alone_cannot_be_asked_for(void **state)
{
	struct rte_eth_dev_info i40e = plain;
	struct rte_eth_conf conf = { 0 };

	weir_rss_configure_by_address(&plain, &conf);
	assert_int_equal(conf.rx_adv_conf.rss_conf.rss_hf, RTE_ETH_RSS_IPV4 | RTE_ETH_RSS_IPV6);
	i40e.flow_type_rss_offloads = RTE_ETH_RSS_FRAG_IPV4 | RTE_ETH_RSS_NONFRAG_IPV4_TCP |
				      RTE_ETH_RSS_NONFRAG_IPV4_UDP | RTE_ETH_RSS_NONFRAG_IPV6_UDP;
	weir_rss_configure_by_address(&i40e, &conf);
	assert_int_equal(conf.rx_adv_conf.rss_conf.rss_hf, i40e.flow_type_rss_offloads);
}

static void both_directions_of_a_connection_share_a_bucket_and_all_buckets_fill(void **state)
{
	unsigned hits[128] = { 0 };
	struct weir_rng rng = { 1 };
	struct weir_rss rss;

	assert_true(plan(&plain, "connection", &rss));
	assert_int_equal(rss.conf.rss_key_len, plain.hash_key_size);
	for (unsigned i = 0; i < 200 * WEIR_LENGTH(hits); i++) {
		uint32_t out[] = { weir_rng_u64(&rng), weir_rng_u64(&rng), weir_rng_u64(&rng) };
		uint32_t back[] = { out[1], out[0], out[2] << 16 | out[2] >> 16 };
		const uint32_t hash = rte_softrss(out, 3, rss.conf.rss_key);

		assert_int_equal(hash, rte_softrss(back, 3, rss.conf.rss_key));
		hits[hash % rss.n_buckets]++;
	}
	for (unsigned bucket = 0; bucket < WEIR_LENGTH(hits); bucket++)
		assert_in_range(hits[bucket], 140, 260);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(ports_are_hashed_only_if_the_key_has_them),
		cmocka_unit_test(keys_that_the_device_would_split_are_left_to_software),
		cmocka_unit_test(devices_without_a_hash_or_enough_queues_are_left_to_software),
		cmocka_unit_test(buckets_fit_both_the_table_and_the_leases),
		cmocka_unit_test(vmxnet3_hashes_what_its_version_can_keep_together),
		cmocka_unit_test(rxq_hashes_ports_only_where_addresses_alone_cannot_be_asked_for),
		cmocka_unit_test(
			both_directions_of_a_connection_share_a_bucket_and_all_buckets_fill),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
