/* SPDX-License-Identifier: BSD-3-Clause */
#include "dpdk_app/ports/rss.h"

#include "core/key/key_spec.h"

#include <stdlib.h>

#define BOTH_FAMILIES (RTE_ETH_RSS_IPV4 | RTE_ETH_RSS_IPV6)
#define WITH_PORTS                                                                                 \
	(RTE_ETH_RSS_NONFRAG_IPV4_TCP | RTE_ETH_RSS_NONFRAG_IPV4_UDP |                             \
	 RTE_ETH_RSS_NONFRAG_IPV6_TCP | RTE_ETH_RSS_NONFRAG_IPV6_UDP)

#define IPV4_PORTS                                                                                 \
	(RTE_ETH_RSS_NONFRAG_IPV4_TCP | RTE_ETH_RSS_NONFRAG_IPV4_UDP |                             \
	 RTE_ETH_RSS_NONFRAG_IPV4_SCTP)
#define IPV6_PORTS                                                                                 \
	(RTE_ETH_RSS_NONFRAG_IPV6_TCP | RTE_ETH_RSS_NONFRAG_IPV6_UDP |                             \
	 RTE_ETH_RSS_NONFRAG_IPV6_SCTP)

#define USUAL_KEY_BYTES 40

/* vmxnet3 and newer bnxt give their table's size only once they run. It is a multiple of this. */
#define LATE_TABLE_SIZE 64

static bool driver_is(const struct rte_eth_dev_info *info, const char *name)
{
	return info->driver_name && !strcmp(info->driver_name, name);
}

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

/* Whether the device spreads all IP traffic with these functions, and hashes nothing more. */
static bool can_hash(const struct rte_eth_dev_info *info, uint64_t functions)
{
	const uint64_t offered = info->flow_type_rss_offloads;

	/* Where it cannot hash ports, as the first vmxnet3 cannot for UDP, addresses will do. */
	if (functions == WITH_PORTS)
		return has_all(offered, WITH_PORTS) || has_all(offered, BOTH_FAMILIES);
	/* The versions of vmxnet3 that can hash UDP's ports always hash TCP's. */
	if (driver_is(info, "net_vmxnet3") && offered & RTE_ETH_RSS_UDP)
		return false;
	/* Devices such as i40e name addresses only by kind of packet, and then hash ports too. */
	return has_all(offered, functions | BOTH_FAMILIES);
}

static bool can_have_queues(const struct rte_eth_dev_info *info, unsigned n_queues)
{
	if (driver_is(info, "net_vmxnet3") || driver_is(info, "net_ixgbe_vf") ||
	    driver_is(info, "net_mlx4"))
		return n_queues <= info->max_rx_queues && rte_is_power_of_2(n_queues);
	return n_queues <= info->max_rx_queues;
}

bool weir_rss_plan(const struct rte_eth_dev_info *info, const struct weir_key_spec *key,
		   unsigned n_queues, struct weir_rss *rss)
{
	const unsigned table_size = info->reta_size ? info->reta_size : LATE_TABLE_SIZE;
	uint64_t functions;

	/* net_null offers every hash function, and computes none. */
	if (!key || !(info->rx_offload_capa & RTE_ETH_RX_OFFLOAD_RSS_HASH) ||
	    !rte_is_power_of_2(table_size) || !functions_for(key, &functions) ||
	    !can_hash(info, functions))
		return false;

	*rss = (struct weir_rss){
		.conf.rss_hf = (functions | RTE_ETH_RSS_IP) & info->flow_type_rss_offloads,
		.n_buckets = WEIR_MIN(table_size, WEIR_LEASES),
		.may_hash_ports = functions == WITH_PORTS,
	};
	/* `hosts+src-port` is not symmetric, but the part of it that is hashed is. */
	if (key->parts & (WEIR_KEY_CONNECTION | WEIR_KEY_HOSTS))
		make_symmetric(rss, info->hash_key_size ? info->hash_key_size : USUAL_KEY_BYTES);
	return n_queues <= rss->n_buckets && can_have_queues(info, n_queues);
}

void weir_rss_configure(const struct weir_rss *rss, struct rte_eth_conf *conf)
{
	conf->rxmode.mq_mode = RTE_ETH_MQ_RX_RSS;
	conf->rxmode.offloads |= RTE_ETH_RX_OFFLOAD_RSS_HASH;
	conf->rx_adv_conf.rss_conf = rss->conf;
}

void weir_rss_configure_by_address(const struct rte_eth_dev_info *info, struct rte_eth_conf *conf)
{
	const uint64_t offered = info->flow_type_rss_offloads;
	const uint64_t wanted = RTE_ETH_RSS_IP | (offered & RTE_ETH_RSS_IPV4 ? 0 : IPV4_PORTS) |
				(offered & RTE_ETH_RSS_IPV6 ? 0 : IPV6_PORTS);

	conf->rx_adv_conf.rss_conf.rss_hf = offered & wanted;
	if (conf->rx_adv_conf.rss_conf.rss_hf)
		conf->rxmode.mq_mode = RTE_ETH_MQ_RX_RSS;
}

static uint16_t *entry(struct rte_eth_rss_reta_entry64 *table, unsigned index)
{
	return &table[index / RTE_ETH_RETA_GROUP_SIZE].reta[index % RTE_ETH_RETA_GROUP_SIZE];
}

static int write_table(uint16_t port, unsigned size, unsigned n_buckets, unsigned n_queues)
{
	struct rte_eth_rss_reta_entry64 *table =
		calloc(size / RTE_ETH_RETA_GROUP_SIZE + 1, sizeof(*table));

	if (!table)
		return -ENOMEM;
	for (unsigned i = 0; i < size; i++) {
		table[i / RTE_ETH_RETA_GROUP_SIZE].mask |= RTE_BIT64(i % RTE_ETH_RETA_GROUP_SIZE);
		*entry(table, i) = i % n_buckets % n_queues;
	}

	int ret = rte_eth_dev_rss_reta_update(port, table, size);

	if (!ret && !rte_eth_dev_rss_reta_query(port, table, size))
		for (unsigned i = 0; i < size; i++)
			if (*entry(table, i) != i % n_buckets % n_queues)
				ret = -EIO;
	free(table);
	return ret;
}

static int check_hash(uint16_t port, const struct rte_eth_dev_info *info,
		      const struct weir_rss *rss, struct weir_err *err)
{
	uint8_t key[sizeof(rss->symmetric_key)] = { 0 };
	struct rte_eth_rss_conf taken = { .rss_key = key,
					  .rss_key_len =
						  WEIR_MAX(info->hash_key_size, USUAL_KEY_BYTES) };

	if (rte_eth_dev_rss_hash_conf_get(port, &taken)) {
		/* vmxnet3 cannot say, but always takes the key. Some ena devices do neither. */
		if (rss->conf.rss_key && !driver_is(info, "net_vmxnet3"))
			return weir_fail(err, -EIO, "cannot say whether it took the RSS key");
		return 0;
	}
	if (rss->conf.rss_key && memcmp(key, rss->conf.rss_key, rss->conf.rss_key_len) != 0)
		return weir_fail(err, -EIO, "did not take the RSS key");
	if (!rss->may_hash_ports && taken.rss_hf & (IPV4_PORTS | IPV6_PORTS))
		return weir_fail(err, -EIO, "hashes ports, which the key does not have");
	return 0;
}

int weir_rss_finish(uint16_t port, const struct weir_rss *rss, unsigned n_queues,
		    struct weir_err *err)
{
	struct rte_eth_dev_info info;
	int ret = rte_eth_dev_info_get(port, &info);

	if (!ret && (!rte_is_power_of_2(info.reta_size) || info.reta_size < rss->n_buckets))
		return weir_fail(err, -EIO, "has an RSS table of %u entries, not of %u or more",
				 info.reta_size, rss->n_buckets);
	/* Several drivers write their own table when they start. */
	if (!ret)
		ret = write_table(port, info.reta_size, rss->n_buckets, n_queues);
	if (ret)
		return weir_fail(err, ret, "did not take the RSS table (%s)", strerror(abs(ret)));
	return check_hash(port, &info, rss, err);
}
