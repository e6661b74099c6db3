/* SPDX-License-Identifier: BSD-3-Clause */
/* The ethdev calls that a mock answers itself. */
#include "tests/system/mock_nic/mock.h"

#include <stdlib.h>
#include <unistd.h>

#define DESCRIPTOR_STEP 32
#define WATCHDOG_HZ 100

/* The key that a device has unless it is given one, which is not symmetric. */
#define OWN_KEY_BYTE(i) ((uint8_t)((i) * (i)*37 + (i)*101 + 13))

static void unlock(struct mock **mock)
{
	if (*mock)
		pthread_mutex_unlock(&(*mock)->lock);
}

static struct mock *lock(struct mock *mock, bool uses_mailbox)
{
	if (!mock)
		return NULL;
	mock_require(mock, !mock->resetting, "a call during its reset");
	if (uses_mailbox) {
		mock_require(mock, !atomic_exchange(&mock->in_mailbox, true),
			     "two calls use its mailbox at once");
		for (; mock->hung; usleep(1000))
			mock->blocked = true;
		mock->blocked = mock->in_mailbox = false;
	}
	pthread_mutex_lock(&mock->lock);
	return mock;
}

/* Passes the call on for another kind of port. Otherwise holds the lock until the return. */
#define CALL(uses_mailbox, function, ...)                                                          \
	struct mock *mock __attribute__((cleanup(unlock))) = lock(mock_of(port), uses_mailbox);    \
	if (!mock)                                                                                 \
	return ORIGINAL(function)(__VA_ARGS__)

#define LOCAL(...) CALL(false, __VA_ARGS__)
#define MAILBOX(...) CALL(true, __VA_ARGS__)

static unsigned table_size(const struct mock *mock)
{
	return mock->rss && (mock->started || !mock->late_table) ? mock->table : 0;
}

int rte_eth_dev_info_get(uint16_t port, struct rte_eth_dev_info *info)
{
	LOCAL(rte_eth_dev_info_get, port, info);
	const int ret = ORIGINAL(rte_eth_dev_info_get)(port, info);

	info->driver_name = mock->driver;
	info->max_rx_pktlen = mock->max_rx_pktlen;
	info->min_mtu = RTE_ETHER_MIN_MTU;
	info->max_mtu = mock->max_mtu;
	info->max_rx_queues = info->max_tx_queues = MOCK_QUEUES;
	info->speed_capa = mock->speed_capa;
	info->rx_offload_capa =
		RTE_ETH_RX_OFFLOAD_SCATTER | (mock->rss ? RTE_ETH_RX_OFFLOAD_RSS_HASH : 0);
	info->tx_offload_capa = RTE_ETH_TX_OFFLOAD_MULTI_SEGS;
	info->flow_type_rss_offloads = mock->rss;
	info->reta_size = table_size(mock);
	info->hash_key_size = MOCK_KEY_BYTES;
	info->rx_desc_lim = (struct rte_eth_desc_lim){ .nb_min = mock->min_rxd,
						       .nb_max = RTE_MAX(mock->min_rxd, 4096U),
						       .nb_align = DESCRIPTOR_STEP };
	info->tx_desc_lim = (struct rte_eth_desc_lim){ .nb_min = mock->min_txd,
						       .nb_max = mock->max_txd,
						       .nb_align = DESCRIPTOR_STEP,
						       .nb_seg_max = mock->max_segs,
						       .nb_mtu_seg_max = mock->max_segs };
	return ret;
}

static bool is_valid_mtu(const struct mock *mock, unsigned mtu)
{
	const bool derives = mock->max_mtu != UINT16_MAX && mock->max_rx_pktlen > mock->max_mtu;

	return mtu >= RTE_ETHER_MIN_MTU && mtu <= mock->max_mtu &&
	       (derives || mtu + RTE_ETHER_HDR_LEN + RTE_ETHER_CRC_LEN <= mock->max_rx_pktlen);
}

static void free_queues(struct mock *mock)
{
	for (unsigned i = 0; i < MOCK_QUEUES; i++) {
		free(mock->rx[i].slots);
		free(mock->tx[i].slots);
		mock->rx[i].slots = mock->tx[i].slots = NULL;
	}
}

int rte_eth_dev_configure(uint16_t port, uint16_t n_rx, uint16_t n_tx,
			  const struct rte_eth_conf *conf)
{
	MAILBOX(rte_eth_dev_configure, port, n_rx, n_tx, conf);
	const struct rte_eth_rss_conf *rss = &conf->rx_adv_conf.rss_conf;

	if (mock->started)
		return -EBUSY;
	if (n_rx > MOCK_QUEUES || n_tx > MOCK_QUEUES || !is_valid_mtu(mock, conf->rxmode.mtu) ||
	    rss->rss_hf & ~mock->rss || (rss->rss_key && rss->rss_key_len != MOCK_KEY_BYTES))
		return -EINVAL;
	free_queues(mock);
	mock->conf = *conf;
	mock->n_rx = n_rx;
	mock->n_tx = n_tx;
	mock->mtu = conf->rxmode.mtu;
	mock->device_mtu = mock->needs_set_mtu ? mock->device_mtu : mock->mtu;
	mock->configured = true;
	return 0;
}

int rte_eth_dev_set_mtu(uint16_t port, uint16_t mtu)
{
	MAILBOX(rte_eth_dev_set_mtu, port, mtu);
	if (mock->started)
		return -EBUSY;
	if (!mock->configured || !is_valid_mtu(mock, mtu))
		return -EINVAL;
	mock->mtu = mock->device_mtu = mtu;
	return 0;
}

int rte_eth_dev_get_mtu(uint16_t port, uint16_t *mtu)
{
	const struct mock *mock = mock_of(port);

	if (!mock)
		return ORIGINAL(rte_eth_dev_get_mtu)(port, mtu);
	*mtu = mock->mtu;
	return 0;
}

static int set_up_queue(struct mock *mock, struct mock_queue *queue, unsigned size,
			struct rte_mempool *pool)
{
	if (!mock->configured || mock->started || size % DESCRIPTOR_STEP)
		return -EINVAL;
	free(queue->slots);
	queue->mock = mock;
	queue->pool = pool;
	queue->size = size;
	queue->slots = calloc(size, sizeof(*queue->slots));
	return queue->slots ? 0 : -ENOMEM;
}

int rte_eth_rx_queue_setup(uint16_t port, uint16_t queue, uint16_t size, unsigned node,
			   const struct rte_eth_rxconf *conf, struct rte_mempool *pool)
{
	LOCAL(rte_eth_rx_queue_setup, port, queue, size, node, conf, pool);
	const unsigned room = rte_pktmbuf_data_room_size(pool) - RTE_PKTMBUF_HEADROOM;

	if (queue >= mock->n_rx || size < mock->min_rxd ||
	    (mock->mtu + mock->overhead > room &&
	     !(mock->conf.rxmode.offloads & RTE_ETH_RX_OFFLOAD_SCATTER)))
		return -EINVAL;
	return set_up_queue(mock, &mock->rx[queue], size, pool);
}

int rte_eth_tx_queue_setup(uint16_t port, uint16_t queue, uint16_t size, unsigned node,
			   const struct rte_eth_txconf *conf)
{
	LOCAL(rte_eth_tx_queue_setup, port, queue, size, node, conf);
	if (queue >= mock->n_tx || size < mock->min_txd || size > mock->max_txd)
		return -EINVAL;
	return set_up_queue(mock, &mock->tx[queue], size, NULL);
}

static void watch(struct rte_timer *timer, void *arg)
{
	struct mock *mock = arg;

	if (mock->dead)
		mock_raise_reset(mock);
}

static bool fails(struct mock *mock)
{
	if (!mock->failures_left)
		return false;
	mock->failures_left--;
	return true;
}

/* What a device forgets in a reset. */
static void forget(struct mock *mock)
{
	mock->dead = mock->is_promisc = mock->is_allmulti = mock->link_set_down = false;
	mock->pause = (struct rte_eth_fc_conf){ .mode = RTE_ETH_FC_NONE };
	if (!mock->keeps_stats)
		mock->stats = (struct rte_eth_stats){ 0 };
	mock->n_resets++;
}

/* Like several drivers, it reads the key only now, and writes a table of its own. */
int rte_eth_dev_start(uint16_t port)
{
	MAILBOX(rte_eth_dev_start, port);
	const uint8_t *key = mock->fixed_key ? NULL : mock->conf.rx_adv_conf.rss_conf.rss_key;

	if (!mock->configured || mock->started || mock->mtu > mock->hidden_mtu)
		return -EINVAL;
	if (mock->dead && (mock->can_reset || fails(mock)))
		return -EIO;
	if (mock->dead)
		forget(mock);
	for (unsigned i = 0; i < MOCK_KEY_BYTES; i++)
		mock->key[i] = key ? key[i] : OWN_KEY_BYTE(i);
	for (unsigned i = 0; i < mock->table; i++)
		mock->entries[i] = i / 2 % mock->n_rx;
	mock_start_queues(mock);
	mock->started = true;
	if (mock->watchdog)
		rte_timer_reset(&mock->timer, rte_get_timer_hz() / WATCHDOG_HZ, PERIODICAL,
				rte_lcore_id(), watch, mock);
	return 0;
}

static void stop(struct mock *mock)
{
	if (!mock->started)
		return;
	mock_stop_queues(mock);
	mock->started = false;
	mock->n_stops++;
	/* The timer's callback takes the lock. */
	pthread_mutex_unlock(&mock->lock);
	if (mock->watchdog)
		rte_timer_stop_sync(&mock->timer);
	pthread_mutex_lock(&mock->lock);
}

int rte_eth_dev_stop(uint16_t port)
{
	MAILBOX(rte_eth_dev_stop, port);
	stop(mock);
	return 0;
}

/* While it hangs, the device is half taken apart, and any other call is a fault. */
int rte_eth_dev_reset(uint16_t port)
{
	LOCAL(rte_eth_dev_reset, port);
	if (!mock->can_reset)
		return -ENOTSUP;
	mock->resetting = true;
	stop(mock);
	free_queues(mock);
	mock->configured = false;
	mock->device_mtu = RTE_ETHER_MTU;
	pthread_mutex_unlock(&mock->lock);
	for (; mock->hung || mock->hangs_in_reset; usleep(1000))
		mock->blocked = true;
	pthread_mutex_lock(&mock->lock);
	mock->blocked = mock->resetting = false;
	if (fails(mock))
		return -EIO;
	forget(mock);
	return 0;
}

int rte_eth_dev_close(uint16_t port)
{
	struct mock *mock = mock_of(port);

	if (mock) {
		mock_require(mock, !mock->started, "closed while it runs");
		mock->ending = true;
		pthread_join(mock->thread, NULL);
		pcap_dump_close(mock->output);
		free_queues(mock);
	}
	return ORIGINAL(rte_eth_dev_close)(port);
}

int rte_eth_dev_callback_register(uint16_t port, enum rte_eth_event_type event,
				  rte_eth_dev_cb_fn callback, void *arg)
{
	LOCAL(rte_eth_dev_callback_register, port, event, callback, arg);
	if (event == RTE_ETH_EVENT_INTR_RESET) {
		mock->on_reset = callback;
		mock->on_reset_arg = arg;
	}
	return 0;
}

int rte_eth_dev_callback_unregister(uint16_t port, enum rte_eth_event_type event,
				    rte_eth_dev_cb_fn callback, void *arg)
{
	LOCAL(rte_eth_dev_callback_unregister, port, event, callback, arg);
	if (event == RTE_ETH_EVENT_INTR_RESET)
		mock->on_reset = NULL;
	return 0;
}

/* A dead device still shows its last link. */
int rte_eth_link_get_nowait(uint16_t port, struct rte_eth_link *link)
{
	LOCAL(rte_eth_link_get_nowait, port, link);
	const bool up =
		!mock->unplugged && !mock->link_set_down && (mock->started || !mock->late_link);

	*link = (struct rte_eth_link){
		.link_status = up,
		.link_duplex = RTE_ETH_LINK_FULL_DUPLEX,
		.link_speed = !up           ? 0
			      : mock->speed ? mock->speed
					    : RTE_ETH_SPEED_NUM_UNKNOWN,
	};
	return 0;
}

/* Defines a call that sets one flag, if the device can. */
#define SWITCH(function, able, flag, value)                                                        \
	int function(uint16_t port)                                                                \
	{                                                                                          \
		MAILBOX(function, port);                                                           \
		if (mock->flag != (value) && !(able))                                              \
			return -ENOTSUP;                                                           \
		if (mock->dead)                                                                    \
			return -EIO;                                                               \
		mock->flag = value;                                                                \
		return 0;                                                                          \
	}

SWITCH(rte_eth_promiscuous_enable, mock->promisc, is_promisc, true)
SWITCH(rte_eth_promiscuous_disable, mock->promisc, is_promisc, false)
SWITCH(rte_eth_allmulticast_enable, true, is_allmulti, true)
SWITCH(rte_eth_allmulticast_disable, true, is_allmulti, false)
SWITCH(rte_eth_dev_set_link_down, true, link_set_down, true)
SWITCH(rte_eth_dev_set_link_up, true, link_set_down, false)

int rte_eth_dev_flow_ctrl_get(uint16_t port, struct rte_eth_fc_conf *conf)
{
	MAILBOX(rte_eth_dev_flow_ctrl_get, port, conf);
	*conf = mock->pause;
	return 0;
}

int rte_eth_dev_flow_ctrl_set(uint16_t port, struct rte_eth_fc_conf *conf)
{
	MAILBOX(rte_eth_dev_flow_ctrl_set, port, conf);
	mock->pause = *conf;
	return 0;
}

int rte_eth_dev_rss_reta_update(uint16_t port, struct rte_eth_rss_reta_entry64 *table,
				uint16_t size)
{
	MAILBOX(rte_eth_dev_rss_reta_update, port, table, size);
	if (!size || size != table_size(mock))
		return -EINVAL;
	for (unsigned i = 0; !mock->fixed_table && i < size; i++) {
		mock_require(mock, table[i / 64].reta[i % 64] < mock->n_rx, "no such rx queue");
		if (table[i / 64].mask >> i % 64 & 1)
			mock->entries[i] = table[i / 64].reta[i % 64];
	}
	return 0;
}

int rte_eth_dev_rss_reta_query(uint16_t port, struct rte_eth_rss_reta_entry64 *table, uint16_t size)
{
	MAILBOX(rte_eth_dev_rss_reta_query, port, table, size);
	if (!size || size != table_size(mock))
		return -EINVAL;
	for (unsigned i = 0; i < size; i++)
		table[i / 64].reta[i % 64] = mock->entries[i];
	return 0;
}

int rte_eth_dev_rss_hash_conf_get(uint16_t port, struct rte_eth_rss_conf *conf)
{
	MAILBOX(rte_eth_dev_rss_hash_conf_get, port, conf);
	if (mock->hides_key)
		return -ENOTSUP;
	conf->rss_hf = mock->conf.rx_adv_conf.rss_conf.rss_hf;
	if (conf->rss_key)
		memcpy(conf->rss_key, mock->key, MOCK_KEY_BYTES);
	return 0;
}

/* A dead device does not answer, unless it keeps its counters in the driver. */
int rte_eth_stats_get(uint16_t port, struct rte_eth_stats *stats)
{
	MAILBOX(rte_eth_stats_get, port, stats);
	if (mock->dead && !mock->keeps_stats)
		return -EIO;
	mock_arrive(mock);
	*stats = mock->stats;
	return 0;
}

int rte_eth_xstats_get_names(uint16_t port, struct rte_eth_xstat_name *names, unsigned n)
{
	LOCAL(rte_eth_xstats_get_names, port, names, n);
	if (names && n)
		*names = (struct rte_eth_xstat_name){ "rx_oversize_errors" };
	return 1;
}

int rte_eth_xstats_get(uint16_t port, struct rte_eth_xstat *values, unsigned n)
{
	MAILBOX(rte_eth_xstats_get, port, values, n);
	if (n)
		*values = (struct rte_eth_xstat){ .value = mock->stats.ierrors };
	return 1;
}
