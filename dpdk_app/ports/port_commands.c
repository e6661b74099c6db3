/* SPDX-License-Identifier: BSD-3-Clause */
/* testpmd's port commands. A setting made before the ports start is kept until they do. */
#include "dpdk_app/ports/ethdev.h"

#include <linux/ethtool.h>

static int check_port(const struct weir_ports *ports, int port, struct weir_err *err)
{
	if (port == WEIR_PORT_ALL ||
	    (port >= 0 && port < WEIR_PORTS_MAX && ports->wire.ports[port].present))
		return 0;
	return weir_fail(err, -EINVAL, "there is no port %d (`show port summary all` lists them)",
			 port);
}

static bool selects(int selection, uint16_t port)
{
	return selection == WEIR_PORT_ALL || selection == port;
}

static void add_number(json_t *object, const char *key, json_int_t value)
{
	json_object_set_new(object, key, json_integer(value));
}

static void add_text(json_t *object, const char *key, const char *text)
{
	json_object_set_new(object, key, json_string(text));
}

static void add_counters(json_t *object, const struct weir_port_record *record)
{
	const struct weir_device_stats *now = &record->stats;

	add_number(object, "rx_packets", now->rx_pkts);
	add_number(object, "rx_bytes", now->rx_bytes);
	add_number(object, "rx_missed", now->rx_missed);
	add_number(object, "rx_errors", now->rx_errors);
	add_number(object, "rx_nombuf", now->rx_nombuf);
	add_number(object, "tx_packets", now->tx_pkts);
	add_number(object, "tx_bytes", now->tx_bytes);
	add_number(object, "tx_errors", now->tx_errors);
}

static void add_identity(json_t *object, const struct weir_ports *ports, uint16_t port)
{
	char name[RTE_ETH_NAME_MAX_LEN] = "", mac_text[RTE_ETHER_ADDR_FMT_SIZE];
	const char *driver = ports->driver->name;
	struct rte_ether_addr mac = { 0 };
	uint16_t mtu = 0;

	if (weir_ports_in_kernel(ports)) {
		memcpy(name, ports->ifaces[port].name, IFNAMSIZ);
		memcpy(&mac, ports->ifaces[port].mac, sizeof(mac));
		mtu = ports->ifaces[port].mtu;
	} else if (!ports->options.check && !rte_eth_dev_get_name_by_port(port, name) &&
		   !rte_eth_dev_get_mtu(port, &mtu)) {
		/* Those two calls do not reach the driver, which may be in a reset. */
		driver = weir_ethdev_of(ports, port)->info.driver_name;
		mac = weir_ethdev_of(ports, port)->mac;
	}
	rte_ether_format_addr(mac_text, sizeof(mac_text), &mac);
	add_text(object, "name", name);
	add_text(object, "driver", driver);
	add_text(object, "mac", mac_text);
	add_text(object, "link",
		 !ports->started                     ? "stopped"
		 : ports->wire.ports[port].link_down ? "down"
						     : "up");
	add_number(object, "speed_mbit", ports->records[port].link.speed_mbit);
	add_number(object, "mtu", mtu);
}

static void add_details(json_t *object, const struct weir_ports *ports, uint16_t port)
{
	const struct weir_port_record *record = &ports->records[port];

	add_number(object, "numa_node", ports->wire.ports[port].numa_node);
	json_object_set_new(object, "promiscuous", json_boolean(record->promisc));
	json_object_set_new(object, "held_down", json_boolean(record->link.held_down));
	add_number(object, "mbuf_size", ports->options.mbuf_size);
	add_number(object, "rx_queues", record->grant.rx_queues);
	add_number(object, "tx_queues", record->grant.tx_queues);
	add_number(object, "rss_buckets", record->grant.rss_buckets);
}

static json_t *describe(struct weir_ports *ports, uint16_t port, enum weir_port_view view)
{
	json_t *object = json_pack("{si}", "port", port);

	pthread_rwlock_rdlock(&ports->swap_lock);
	if (view == WEIR_PORT_STATS || view == WEIR_PORT_XSTATS)
		add_counters(object, &ports->records[port]);
	else
		add_identity(object, ports, port);
	if (view == WEIR_PORT_INFO)
		add_details(object, ports, port);
	if (ports->started && ports->driver->describe)
		ports->driver->describe(ports, port, view, object);
	pthread_rwlock_unlock(&ports->swap_lock);
	return object;
}

static void subtract(json_t *counters, const json_t *base)
{
	const char *name;
	json_t *value;

	json_object_foreach(counters, name, value)
		if (strcmp(name, "port") != 0)
			json_integer_set(value,
					 json_integer_value(value) -
						 json_integer_value(json_object_get(base, name)));
}

int weir_ports_show(struct weir_ports *ports, enum weir_port_view view, int selection,
		    json_t **result, struct weir_err *err)
{
	if (check_port(ports, selection, err))
		return -EINVAL;

	json_t *list = json_array();

	weir_ports_poll(ports);
	WEIR_FOREACH_PORT(port, ports) {
		if (!selects(selection, port))
			continue;

		json_t *object = describe(ports, port, view);

		if (view == WEIR_PORT_STATS || view == WEIR_PORT_XSTATS)
			subtract(object, ports->records[port].cleared);
		json_array_append_new(list, object);
	}
	*result = json_pack("{so}", "ports", list);
	return 0;
}

/* The devices keep counting, since `missed` must only grow. */
int weir_ports_clear_stats(struct weir_ports *ports, int selection, struct weir_err *err)
{
	if (check_port(ports, selection, err))
		return -EINVAL;
	weir_ports_poll(ports);
	WEIR_FOREACH_PORT(port, ports) {
		if (!selects(selection, port))
			continue;
		json_decref(ports->records[port].cleared);
		ports->records[port].cleared = describe(ports, port, WEIR_PORT_XSTATS);
	}
	return 0;
}

static int write_promisc(struct weir_ports *ports, uint16_t port, bool on, struct weir_err *err)
{
	int ret;

	if (weir_ports_in_kernel(ports))
		ret = weir_iface_set_promisc(&ports->ifaces[port], on);
	else
		ret = weir_ethdev_set_promisc(weir_ethdev_of(ports, port), on);
	if (ret)
		return weir_fail(err, ret, "port %u: cannot turn promiscuous mode %s: %s", port,
				 on ? "on" : "off", strerror(-ret));
	return 0;
}

/* A field that the command left out keeps its value. */
static int64_t either(int64_t given, int64_t current)
{
	return given < 0 ? current : given;
}

static int write_iface_pause(const struct weir_iface *iface, const struct weir_flow_ctrl *change)
{
	struct ethtool_pauseparam pause = { .cmd = ETHTOOL_GPAUSEPARAM };
	const int ret = weir_iface_ethtool(iface, &pause);

	if (ret)
		return ret;
	if (change->mac_ctrl_frame_fwd >= 0 || change->high_water >= 0 || change->low_water >= 0 ||
	    change->pause_time >= 0 || change->send_xon >= 0)
		return -ENOTSUP;
	pause.cmd = ETHTOOL_SPAUSEPARAM;
	pause.rx_pause = either(change->rx, pause.rx_pause);
	pause.tx_pause = either(change->tx, pause.tx_pause);
	pause.autoneg = either(change->autoneg, pause.autoneg);
	return weir_iface_ethtool(iface, &pause);
}

static int write_pause(struct weir_ports *ports, uint16_t port, const struct weir_flow_ctrl *change,
		       struct weir_err *err)
{
	const int ret = weir_ports_in_kernel(ports)
				? write_iface_pause(&ports->ifaces[port], change)
				: weir_ethdev_set_pause(weir_ethdev_of(ports, port), change);

	if (ret)
		return weir_fail(err, ret, "port %u: cannot set flow control: %s", port,
				 strerror(-ret));
	return 0;
}

static void keep_pause(struct weir_port_record *record, const struct weir_flow_ctrl *change)
{
	const struct weir_flow_ctrl *kept = record->has_flow_ctrl ? &record->flow_ctrl : change;

	record->flow_ctrl = (struct weir_flow_ctrl){
		.rx = either(change->rx, kept->rx),
		.tx = either(change->tx, kept->tx),
		.autoneg = either(change->autoneg, kept->autoneg),
		.mac_ctrl_frame_fwd = either(change->mac_ctrl_frame_fwd, kept->mac_ctrl_frame_fwd),
		.high_water = either(change->high_water, kept->high_water),
		.low_water = either(change->low_water, kept->low_water),
		.pause_time = either(change->pause_time, kept->pause_time),
		.send_xon = either(change->send_xon, kept->send_xon),
	};
	record->has_flow_ctrl = true;
}

/* Without one, a setting is only recorded. */
static bool has_device(const struct weir_ports *ports, uint16_t port)
{
	return ports->started && !ports->records[port].link.out_of_service &&
	       (!weir_ports_in_kernel(ports) || ports->ifaces[port].fd >= 0);
}

int weir_ports_set_promisc(struct weir_ports *ports, int selection, bool on, struct weir_err *err)
{
	if (check_port(ports, selection, err))
		return -EINVAL;
	WEIR_FOREACH_PORT(port, ports) {
		if (!selects(selection, port) ||
		    (weir_ports_in_kernel(ports) && ports->records[port].promisc == on))
			continue;

		pthread_mutex_lock(&ports->device_lock);
		const int ret = has_device(ports, port) ? write_promisc(ports, port, on, err) : 0;

		if (!ret)
			ports->records[port].promisc = on;
		/* The xdp driver keeps the interface's own flag in step, for bypass. */
		if (!ret && has_device(ports, port) && ports->driver->sync)
			ports->driver->sync(ports, port, &(struct weir_err){ "" });
		pthread_mutex_unlock(&ports->device_lock);
		if (ret)
			return ret;
	}
	return 0;
}

int weir_ports_set_flow_ctrl(struct weir_ports *ports, int selection,
			     const struct weir_flow_ctrl *change, struct weir_err *err)
{
	if (check_port(ports, selection, err))
		return -EINVAL;
	WEIR_FOREACH_PORT(port, ports) {
		if (!selects(selection, port))
			continue;

		pthread_mutex_lock(&ports->device_lock);
		const int ret = has_device(ports, port) ? write_pause(ports, port, change, err) : 0;

		if (!ret)
			keep_pause(&ports->records[port], change);
		pthread_mutex_unlock(&ports->device_lock);
		if (ret)
			return ret;
	}
	return 0;
}

int weir_ports_apply_settings(struct weir_ports *ports, uint16_t port, struct weir_err *err)
{
	const struct weir_port_record *record = &ports->records[port];
	const int ret = write_promisc(ports, port, record->promisc, err);

	if (ret && record->promisc && !weir_ports_in_kernel(ports) &&
	    weir_ethdev_of(ports, port)->filters)
		weir_note(
			ports->notes,
			"port %u (%s) cannot be promiscuous, so it misses frames for other MAC addresses: %s",
			port, weir_ethdev_of(ports, port)->info.driver_name, strerror(-ret));
	else if (ret && ret != -ENOTSUP) /* most software devices have no filter to open */
		weir_note(ports->notes, "%s", err->text);
	return record->has_flow_ctrl ? write_pause(ports, port, &record->flow_ctrl, err) : 0;
}
