/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Receive side scaling that agrees with a KEY. The device may hash fewer fields
 * than the key has, but never more: packets of one key must reach one queue.
 */
#pragma once

#include "dpdk_app/engine/wire.h"

#include <rte_ethdev.h>

struct weir_rss {
	struct rte_eth_rss_conf conf;
	unsigned n_buckets;
	bool may_hash_ports;
	/* conf may point here, so do not copy this struct. Drivers read it in words. */
	_Alignas(uint32_t) uint8_t symmetric_key[UINT8_MAX];
};

/* False if the device cannot spread this key, which may be NULL, over n_queues. */
bool weir_rss_plan(const struct rte_eth_dev_info *info, const struct weir_key_spec *key,
		   unsigned n_queues, struct weir_rss *rss);

void weir_rss_configure(const struct weir_rss *rss, struct rte_eth_conf *conf);

/*
 * For queues that only --rxq asked for. Addresses alone keep most keys in order, so ports are
 * hashed only on a device that would otherwise leave TCP and UDP on one queue.
 */
void weir_rss_configure_by_address(const struct rte_eth_dev_info *info, struct rte_eth_conf *conf);

/*
 * Makes a started port keep the promise in struct weir_port_grant, and reads back what it can.
 * After a failure the port's hash must not be used. The error lacks a subject.
 */
int weir_rss_finish(uint16_t port, const struct weir_rss *rss, unsigned n_queues,
		    struct weir_err *err);
