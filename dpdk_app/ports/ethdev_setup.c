/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Configures and starts a device, at first and after each reset. weir changes no byte, so it
 * asks for no offload beyond the RSS hash and, for frames longer than an mbuf, chains.
 */
#include "dpdk_app/ports/ethdev.h"

#include <rte_errno.h>
#include <stdlib.h>

static const struct weir_port_grant *grant_of(const struct weir_ethdev *device)
{
	return &device->ports->records[device->port].grant;
}

static int refusal(const struct weir_ethdev *device, const char *what, int ret,
		   struct weir_err *err)
{
	return weir_fail(err, -EIO, "port %u (%s) refused %s: %s", device->port,
			 device->info.driver_name, what, rte_strerror(abs(ret)));
}

static int configure(const struct weir_ethdev *device, uint16_t mtu)
{
	const struct weir_port_grant *grant = grant_of(device);
	const struct rte_eth_dev_info *info = &device->info;
	struct rte_eth_conf conf = { .rxmode.mtu = mtu };

	if (device->chains) {
		conf.rxmode.offloads = info->rx_offload_capa & RTE_ETH_RX_OFFLOAD_SCATTER;
		conf.txmode.offloads = info->tx_offload_capa & RTE_ETH_TX_OFFLOAD_MULTI_SEGS;
	}
	if (grant->rss_buckets)
		weir_rss_configure(&device->rss, &conf);
	else if (grant->rx_queues > 1)
		weir_rss_configure_by_address(info, &conf);
	return rte_eth_dev_configure(device->port, grant->rx_queues, grant->tx_queues, &conf);
}

static int set_up_queues(const struct weir_ethdev *device)
{
	const struct weir_port_grant *grant = grant_of(device);
	const uint16_t port = device->port;
	const int node = rte_eth_dev_socket_id(port);
	int ret = 0;

	for (uint16_t queue = 0; !ret && queue < grant->rx_queues; queue++)
		ret = rte_eth_rx_queue_setup(port, queue, device->rx_descriptors, node, NULL,
					     device->ports->pool);
	for (uint16_t queue = 0; !ret && queue < grant->tx_queues; queue++)
		ret = rte_eth_tx_queue_setup(port, queue, device->tx_descriptors, node, NULL);
	return ret;
}

static int start_with_mtu(const struct weir_ethdev *device, uint16_t mtu, struct weir_err *err)
{
	int ret = configure(device, mtu);

	if (ret)
		return refusal(device, "its configuration", ret, err);
	ret = set_up_queues(device);
	if (ret)
		return refusal(device, "its queues", ret, err);
	/*
	 * ena, gve and mlx4 pass on only an MTU that is set this way. A software device
	 * would change its kernel interface.
	 */
	ret = device->software ? 0 : rte_eth_dev_set_mtu(device->port, mtu);
	if (ret && ret != -ENOTSUP)
		return refusal(device, "its MTU", ret, err);
	ret = rte_eth_dev_start(device->port);
	return ret ? refusal(device, "to start", ret, err) : 0;
}

/* A NIC may hang on a frame that is too long, and net_tap would refuse it for ever. */
static void limit_frames(struct weir_ethdev *device, uint16_t mtu, const struct weir_notes *notes)
{
	struct weir_ports *ports = device->ports;
	const unsigned wanted = weir_ethdev_wanted_frame_bytes(&ports->options);

	if (device->any_length)
		return;
	ports->wire.ports[device->port].max_frame_bytes =
		WEIR_MIN(wanted, (unsigned)mtu + WEIR_FRAME_EXTRA_BYTES);
	if (weir_ethdev_frame_bytes(device, mtu) < wanted)
		weir_note(
			notes,
			"port %u (%s) allows an MTU of only %u, so it may lose frames of over %u bytes; full frames with two VLAN tags have %u",
			device->port, device->info.driver_name, mtu,
			weir_ethdev_frame_bytes(device, mtu), wanted);
}

/* Two ports may feed one region, and must agree on a key's lease. So all do without the hash. */
static void finish_rss(const struct weir_ethdev *device, const struct weir_notes *notes)
{
	struct weir_ports *ports = device->ports;
	struct weir_err why;

	if (!weir_rss_finish(device->port, &device->rss, grant_of(device)->rx_queues, &why))
		return;
	weir_note(notes, "port %u (%s) %s, so weir hashes packets itself", device->port,
		  device->info.driver_name, why.text);
	WEIR_FOREACH_PORT(port, ports)
		weir_ethdev_of(ports, port)->ignores_hash = true;
}

int weir_ethdev_start(struct weir_ethdev *device, const struct weir_notes *notes,
		      struct weir_err *err)
{
	uint16_t mtu = device->tagged_mtu;
	int ret = start_with_mtu(device, mtu, err);

	/* A virtual function may be held to the MTU of its physical function without saying so. */
	if (ret && mtu != device->plain_mtu)
		ret = start_with_mtu(device, mtu = device->plain_mtu, err);
	if (ret)
		return ret;
	limit_frames(device, mtu, notes);
	if (grant_of(device)->rss_buckets)
		finish_rss(device, notes);
	return 0;
}

/* iavf's promiscuous mode is for unicast only. Drivers without all-multicast have no such gap. */
static int enable_promisc(struct weir_ethdev *device)
{
	/* In the other order, ixgbevf may step down from promiscuous to all-multicast. */
	const int multicast = rte_eth_allmulticast_enable(device->port);
	const int ret = rte_eth_promiscuous_enable(device->port);

	device->filters = ret && !(device->software && ret == -ENOTSUP);
	if (multicast && multicast != -ENOTSUP)
		weir_note(
			device->ports->notes,
			"port %u (%s) refused all-multicast, so it may miss OSPF and neighbour discovery: %s",
			device->port, device->info.driver_name, strerror(-multicast));
	return ret;
}

static int disable_promisc(const struct weir_ethdev *device)
{
	int ret = rte_eth_promiscuous_disable(device->port);

	if (ret)
		return ret;
	ret = rte_eth_allmulticast_disable(device->port);
	return ret == -ENOTSUP ? 0 : ret;
}

int weir_ethdev_set_promisc(struct weir_ethdev *device, bool on)
{
	int ret = weir_ethdev_begin_call(device);

	if (ret)
		return ret;
	ret = on ? enable_promisc(device) : disable_promisc(device);
	weir_ethdev_end_call(device);
	return ret;
}

/* A field that the command left out keeps its value. */
static int64_t either(int64_t given, int64_t current)
{
	return given < 0 ? current : given;
}

static int write_pause(uint16_t port, const struct weir_flow_ctrl *change)
{
	struct rte_eth_fc_conf conf;
	const int ret = rte_eth_dev_flow_ctrl_get(port, &conf);

	if (ret)
		return ret;

	const bool full = conf.mode == RTE_ETH_FC_FULL;
	const bool tx = either(change->tx, full || conf.mode == RTE_ETH_FC_TX_PAUSE);

	if (either(change->rx, full || conf.mode == RTE_ETH_FC_RX_PAUSE))
		conf.mode = tx ? RTE_ETH_FC_FULL : RTE_ETH_FC_RX_PAUSE;
	else
		conf.mode = tx ? RTE_ETH_FC_TX_PAUSE : RTE_ETH_FC_NONE;
	conf.autoneg = either(change->autoneg, conf.autoneg);
	conf.mac_ctrl_frame_fwd = either(change->mac_ctrl_frame_fwd, conf.mac_ctrl_frame_fwd);
	conf.high_water = either(change->high_water, conf.high_water);
	conf.low_water = either(change->low_water, conf.low_water);
	conf.pause_time = either(change->pause_time, conf.pause_time);
	conf.send_xon = either(change->send_xon, conf.send_xon);
	return rte_eth_dev_flow_ctrl_set(port, &conf);
}

int weir_ethdev_set_pause(struct weir_ethdev *device, const struct weir_flow_ctrl *change)
{
	int ret = weir_ethdev_begin_call(device);

	if (ret)
		return ret;
	ret = write_pause(device->port, change);
	weir_ethdev_end_call(device);
	return ret;
}
