/* SPDX-License-Identifier: BSD-3-Clause */
#include "dpdk_app/ports/rss.h"

#include "core/key/key_spec.h"

#include <stdlib.h>

#define BOTH_FAMILIES (RTE_ETH_RSS_IPV4 | RTE_ETH_RSS_IPV6)
#define WITH_PORTS                                                                                 \
	(RTE_ETH_RSS_NONFRAG_IPV4_TCP | RTE_ETH_RSS_NONFRAG_IPV4_UDP |                             \
	 RTE_ETH_RSS_NONFRAG_IPV6_TCP | RTE_ETH_RSS_NONFRAG_IPV6_UDP)

#define USUAL_KEY_BYTES 40

static bool has_all(uint64_t set, uint64_t wanted)
{
	return (set & wanted) == wanted;
}

static bool is_whole(struct weir_key_host_bits bits)
{
	return !bits.ipv4 && !bits.ipv6;
}

/* The hash functions that the key needs besides those on addresses. False if none will do. */
static bool functions_for(const struct weir_key_spec *key, uint64_t *functions)
{
	const bool src = key->parts & WEIR_KEY_SRC_IP && is_whole(key->src_host_bits);
	const bool dst = key->parts & WEIR_KEY_DST_IP && is_whole(key->dst_host_bits);
	const bool pair = (src && dst) || key->parts & WEIR_KEY_HOSTS;

	if (key->parts & (WEIR_KEY_FLOW | WEIR_KEY_CONNECTION) ||
	    (src && dst &&
	     has_all(key->parts, WEIR_KEY_SRC_PORT | WEIR_KEY_DST_PORT | WEIR_KEY_PROTO)))
		*functions = WITH_PORTS;
	else if (pair)
		*functions = 0;
	else if (src || dst)
		*functions = src ? RTE_ETH_RSS_L3_SRC_ONLY : RTE_ETH_RSS_L3_DST_ONLY;
	else
		return false;
	return true;
}

/* Toeplitz with a key of period 16 bits gives the same hash when fields of that size swap. */
static void make_symmetric(struct weir_rss *rss, unsigned key_bytes)
{
	for (unsigned i = 0; i < key_bytes; i++)
		rss->symmetric_key[i] = i % 2 ? 0x5a : 0x6d;
	rss->conf.rss_key = rss->symmetric_key;
	rss->conf.rss_key_len = key_bytes;
}

bool weir_rss_plan(const struct rte_eth_dev_info *info, const struct weir_key_spec *key,
		   unsigned n_queues, struct weir_rss *rss)
{
	const uint64_t offered = info->flow_type_rss_offloads;
	uint64_t functions;

	/* net_null offers every hash function, and computes none. */
	if (!key || !(info->rx_offload_capa & RTE_ETH_RX_OFFLOAD_RSS_HASH) ||
	    !rte_is_power_of_2(info->reta_size))
		return false;
	/* Devices such as i40e name addresses only by kind of packet, and always hash TCP's ports.
	 */
	if (!functions_for(key, &functions) ||
	    !has_all(offered, functions == WITH_PORTS ? functions : functions | BOTH_FAMILIES))
		return false;

	*rss = (struct weir_rss){
		.conf.rss_hf = functions | (offered & RTE_ETH_RSS_IP),
		.n_buckets = WEIR_MIN(info->reta_size, WEIR_LEASES),
	};
	/* `hosts+src-port` is not symmetric, but the part of it that is hashed is. */
	if (key->parts & (WEIR_KEY_CONNECTION | WEIR_KEY_HOSTS))
		make_symmetric(rss, info->hash_key_size ? info->hash_key_size : USUAL_KEY_BYTES);
	return n_queues <= WEIR_MIN(info->max_rx_queues, rss->n_buckets);
}

void weir_rss_configure(const struct weir_rss *rss, struct rte_eth_conf *conf)
{
	conf->rxmode.mq_mode = RTE_ETH_MQ_RX_RSS;
	conf->rxmode.offloads |= RTE_ETH_RX_OFFLOAD_RSS_HASH;
	conf->rx_adv_conf.rss_conf = rss->conf;
}

void weir_rss_configure_by_address(const struct rte_eth_dev_info *info, struct rte_eth_conf *conf)
{
	conf->rx_adv_conf.rss_conf.rss_hf = info->flow_type_rss_offloads & RTE_ETH_RSS_IP;
	if (conf->rx_adv_conf.rss_conf.rss_hf)
		conf->rxmode.mq_mode = RTE_ETH_MQ_RX_RSS;
}

int weir_rss_write_table(uint16_t port, const struct rte_eth_dev_info *info,
			 const struct weir_port_grant *grant)
{
	struct rte_eth_rss_reta_entry64 *table =
		calloc(info->reta_size / RTE_ETH_RETA_GROUP_SIZE + 1, sizeof(*table));

	if (!table)
		return -ENOMEM;
	for (unsigned i = 0; i < info->reta_size; i++) {
		struct rte_eth_rss_reta_entry64 *group = &table[i / RTE_ETH_RETA_GROUP_SIZE];

		group->mask |= RTE_BIT64(i % RTE_ETH_RETA_GROUP_SIZE);
		group->reta[i % RTE_ETH_RETA_GROUP_SIZE] =
			i % grant->rss_buckets % grant->rx_queues;
	}

	const int ret = rte_eth_dev_rss_reta_update(port, table, info->reta_size);

	free(table);
	return ret;
}
