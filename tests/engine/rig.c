/* SPDX-License-Identifier: BSD-3-Clause */
#include "tests/engine/rig.h"

#include "bpf/shed_vars.h"
#include "cli/command.h"
#include "dpdk_app/engine/meta.h"
#include "dpdk_app/ports/eal.h"
#include "dpdk_app/ports/pool.h"

#include <pcap/dlt.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

/* The pool is in a library that ThreadSanitizer does not see into. */
#ifdef __SANITIZE_THREAD__
#include <sanitizer/tsan_interface.h>

/* In rte_ring one producer waits for another by a relaxed load, so their order cannot be seen. */
const char *__tsan_default_suppressions(void);
const char *__tsan_default_suppressions(void)
{
	return "race:rte_ring_mp_enqueue_bulk_elem\n";
}
#else
#define __tsan_acquire(address) (void)(address)
#define __tsan_release(address) (void)(address)
#endif

#define POOL_MBUFS 65536
#define HEADER_BYTES 54
#define MARK_OFFSET 72
#define PATIENCE_S 60

struct rig rig;
static struct rte_mempool *pool;

static struct rig_packet *mark_of(struct rte_mbuf *pkt)
{
	return rte_pktmbuf_mtod_offset(pkt, struct rig_packet *, MARK_OFFSET);
}

/* Puts a second IP header, with the same addresses, in front of the first. */
static void wrap_in_ip(uint8_t *data)
{
	memmove(data + 34, data + 14, 28);
	data[23] = 4;
}

static bool is_in_fragments(unsigned flow)
{
	return rig.mixed && flow % 8 == 2;
}

/* Each two packets of the flow make one datagram. */
static void make_fragment(uint8_t *data, uint32_t number)
{
	const unsigned first_bytes = 64, id = (number + 1) / 2;

	data[17] = 20 + first_bytes;
	data[18] = id >> 8;
	data[19] = id;
	data[20] = number % 2 ? 0x20 : 0;
	data[21] = number % 2 ? 0 : first_bytes / 8;
}

static struct rte_mbuf *make_packet(unsigned flow, bool reply)
{
	static const uint8_t header[HEADER_BYTES] = {
		[12] = 0x08, [14] = 0x45, [22] = 64, [23] = 17, [26] = 10, [30] = 10, [46] = 0x50
	};
	struct rte_mbuf *pkt = rte_pktmbuf_alloc(pool);
	uint8_t *data;

	if (!pkt)
		return NULL;
	__tsan_acquire(pkt);
	data = memcpy(rte_pktmbuf_append(pkt, rig.frame_bytes), header, sizeof(header));
	data[reply ? 33 : 29] = flow;
	data[reply ? 31 : 27] = 1 + (flow >> 8);
	data[reply ? 36 : 34] = (10000 + flow) >> 8;
	data[reply ? 37 : 35] = 10000 + flow;
	data[reply ? 35 : 37] = flow == RIG_BGP ? 179 : 53;
	if (flow == RIG_BGP)
		data[23] = 6;
	if (flow == RIG_ARP)
		data[13] = 0x06;
	*mark_of(pkt) = (struct rig_packet){ flow, ++rig.numbers[reply][flow], rig.now_ns };
	if (rig.mixed && flow % 8 == 1)
		wrap_in_ip(data);
	if (is_in_fragments(flow))
		make_fragment(data, mark_of(pkt)->number);
	return pkt;
}

static void enter_queue(atomic_bool *busy)
{
	if (atomic_exchange_explicit(busy, true, memory_order_relaxed))
		rig.misuses++;
}

static unsigned receive(struct weir_wire *wire, uint16_t port_id, uint16_t queue_id,
			struct rte_mbuf **pkts, unsigned max, uint64_t now_ns, uint64_t *bytes)
{
	struct rig_port *port = &rig.ports[port_id];
	struct rig_queue *queue = &port->queues[queue_id];
	const uint64_t left = atomic_load(&queue->left);
	unsigned n = 0;

	if (rig.stepped && port->n_received < port->n_arrived) {
		*pkts = port->arrived[port->n_received++ % RIG_LOG];
		*bytes += pkts[0]->pkt_len;
		return 1;
	}
	enter_queue(&queue->receiving);
	if (port->most_per_poll)
		max = WEIR_MIN(max, port->most_per_poll);
	if (port->rx_multiple)
		max -= max % port->rx_multiple;
	for (; n < max && n < left; n++) {
		const unsigned flow =
			queue->first_flow + queue_id +
			port->n_rx_queues * weir_rng_below(&queue->rng, queue->n_flows);

		if (!(pkts[n] = make_packet(flow, port->streams_replies)))
			break;
		pkts[n]->hash.rss = flow - queue->first_flow;
		pkts[n]->ol_flags = port->rss ? RTE_MBUF_F_RX_RSS_HASH : 0;
	}
	atomic_fetch_sub_explicit(&queue->left, n, memory_order_relaxed);
	atomic_store_explicit(&queue->receiving, false, memory_order_relaxed);
	*bytes += weir_pkt_meta_stamp(pkts, n, now_ns);
	return n;
}

/* Returns when the packet starts on the wire, or 0 if the ring is full. */
static uint64_t enter_ring(struct rig_link *link, uint64_t now_ns)
{
	const unsigned batch = 32;
	const uint64_t start_ns = WEIR_MAX(link->free_ns, now_ns);

	if (link->n_queued - link->n_reclaimed > RIG_RING - batch &&
	    link->end_ns[(link->n_reclaimed + batch - 1) % RIG_RING] <= now_ns)
		link->n_reclaimed += batch;
	if (link->n_queued - link->n_reclaimed == RIG_RING)
		return 0;
	link->free_ns =
		start_ns + (rig.frame_bytes + WEIR_ETHERNET_OVERHEAD_BYTES) * 8000ULL / link->mbit;
	link->end_ns[link->n_queued++ % RIG_RING] = link->free_ns;
	return start_ns;
}

static unsigned transmit(struct weir_wire *wire, uint16_t port_id, uint16_t queue_id,
			 struct rte_mbuf **pkts, unsigned max, uint64_t now_ns)
{
	struct rig_port *port = &rig.ports[port_id];
	const uint32_t allowance = atomic_load_explicit(&port->allowance, memory_order_relaxed);
	unsigned n = 0;

	enter_queue(&port->queues[queue_id].transmitting);
	rig.misuses += queue_id >= port->n_tx_queues;
	for (; n < max && n < allowance && n < port->most_per_call; n++) {
		struct rig_packet mark = *mark_of(pkts[n]);
		uint64_t index;

		if (mark.flow == port->poison.flow && mark.number == port->poison.number)
			break;
		if (!(mark.at_ns = port->link.mbit ? enter_ring(&port->link, now_ns) : now_ns))
			break;
		/* A second fragment has no ports if its first was followed on another lcore. */
		if (!(is_in_fragments(mark.flow) && mark.number % 2 == 0) &&
		    atomic_exchange_explicit(&port->last_number[mark.flow], mark.number,
					     memory_order_relaxed) >= mark.number)
			if (!rig.disorders++)
				print_error("packet %u of flow %u is out of order\n", mark.number,
					    mark.flow);
		index = atomic_fetch_add_explicit(&port->sent, 1, memory_order_relaxed);
		if (rig.stepped && index < RIG_LOG)
			port->log[index] = mark;
		__tsan_release(pkts[n]);
	}
	rte_pktmbuf_free_bulk(pkts, n);
	if (rig.stepped && allowance != RIG_ANY)
		port->allowance -= n;
	atomic_store_explicit(&port->queues[queue_id].transmitting, false, memory_order_relaxed);
	return n;
}

static void plan(struct weir_wire *wire, uint16_t port, const struct weir_port_wish *wish,
		 struct weir_port_grant *grant)
{
	const unsigned most = rig.ports[port].max_queues;
	const bool rss = wish->rss_key && wish->rx_queues <= most;

	*grant = (struct weir_port_grant){ rss ? wish->rx_queues : 1,
					   WEIR_MIN(wish->tx_queues, most), rss ? WEIR_LEASES : 0,
					   .tx_ring_pkts = RIG_RING };
}

static int open_ports(struct weir_wire *wire, const struct weir_port_wish *wishes, unsigned n_mbufs,
		      struct weir_err *err)
{
	for (unsigned i = 0; i < RIG_PORTS; i++) {
		struct weir_port_grant grant;

		plan(wire, i, &wishes[i], &grant);
		rig.ports[i].n_rx_queues = grant.rx_queues;
		rig.ports[i].n_tx_queues = grant.tx_queues;
		rig.ports[i].rss = grant.rss_buckets;
	}
	return 0;
}

static void on_drop(void *ctx, struct rte_mbuf **pkts, unsigned n, enum weir_drop reason)
{
	for (unsigned i = 0; i < n; i++)
		__tsan_release(pkts[i]);
}

static void must(int ret, const struct weir_err *err)
{
	if (ret)
		fail_msg("%s", err->text);
}

int rig_start_eal(void **state)
{
	const struct weir_eal_params params = { .n_workers = RIG_WORKERS };
	struct weir_err err;

	must(weir_eal_start(&params, &err), &err);
	must(weir_pool_create(POOL_MBUFS, RTE_PKTMBUF_HEADROOM + 1024, -1, &pool, &err), &err);
	return 0;
}

int rig_stop_eal(void **state)
{
	weir_pool_destroy(pool);
	weir_eal_stop();
	return 0;
}

static int setup(enum weir_engine_mode mode, unsigned burst)
{
	static const struct weir_wire_ops ops = { plan, open_ports, receive, transmit };
	struct weir_engine_params params = {
		.mode = mode,
		.wire = &rig.wire,
		.seed = 1,
		.burst = burst,
		.total_mbufs = POOL_MBUFS,
		.exact_flows = mode == WEIR_ENGINE_STEPPED,
		.on_drop = on_drop,
	};
	struct weir_err err;

	memset(&rig, 0, sizeof(rig));
	rig.wire = (struct weir_wire){ .ops = &ops, .link_type = DLT_EN10MB };
	rig.pool = pool;
	rig.stepped = mode == WEIR_ENGINE_STEPPED;
	rig.now_ns = RIG_START_NS;
	rig.frame_bytes = 101; /* a millisecond at 1 Mbit/s, with the default overhead */
	rig.config = weir_config_new();
	for (unsigned i = 0; i < RIG_PORTS; i++) {
		rig.wire.ports[i].present = true;
		rig.wire.ports[i].numa_node = -1;
		rig.ports[i].max_queues = 1;
		rig.ports[i].allowance = rig.ports[i].most_per_call = RIG_ANY;
	}
	must(weir_maps_open(&rig.maps, "rig", WEIR_MAPS_PRIVATE, NULL, &err), &err);
	params.maps = rig.maps;
	must(weir_engine_create(&params, &rig.engine, &err), &err);
	return 0;
}

int rig_setup_stepped(void **state)
{
	return setup(WEIR_ENGINE_STEPPED, 0);
}

int rig_setup_small_bursts(void **state)
{
	return setup(WEIR_ENGINE_STEPPED, 1);
}

int rig_setup_live(void **state)
{
	return setup(WEIR_ENGINE_LIVE, 0);
}

int rig_teardown(void **state)
{
	uint64_t sent = 0, counted;

	weir_engine_stop(rig.engine);
	counted = rig_stats()->sent;
	weir_engine_destroy(rig.engine);
	weir_maps_close(rig.maps);
	free(rig.config);
	for (struct rig_port *port = rig.ports; port < rig.ports + RIG_PORTS; port++) {
		sent += port->sent;
		while (port->n_received < port->n_arrived)
			rte_pktmbuf_free(port->arrived[port->n_received++ % RIG_LOG]);
	}
	assert_int_equal(counted, sent);
	assert_int_equal(rig.disorders, 0);
	assert_int_equal(rig.misuses, 0);
	assert_int_equal(rte_mempool_in_use_count(pool), 0);
	return 0;
}

static void keep_note(void *ctx, const char *text)
{
	snprintf(rig.notes, sizeof(rig.notes), "%s", text);
}

int rig_try(const char *commands, struct weir_err *err)
{
	struct weir_config *config = weir_config_clone(rig.config);
	char *text = strdup(commands), *rest = text, *line;
	int ret = 0;

	while (!ret && (line = strsep(&rest, ";")))
		if (line[strspn(line, " ")])
			ret = weir_config_edit_line(config, line, NULL, NULL, err);
	free(text);
	if (ret ||
	    (ret = weir_engine_apply(rig.engine, config, &(struct weir_notes){ keep_note }, err))) {
		free(config);
		return ret;
	}
	free(rig.config);
	rig.config = config;
	must(weir_engine_start(rig.engine, err), err);
	if (rig.stepped && !rig.holds_still)
		rig_run(0);
	return 0;
}

void rig_change(const char *format, ...)
{
	struct weir_err err;
	char commands[8192];
	va_list args;

	va_start(args, format);
	vsnprintf(commands, sizeof(commands), format, args);
	va_end(args);
	if (rig_try(commands, &err))
		fail_msg("%s: %s", commands, err.text);
}

void rig_forget(void)
{
	free(rig.config);
	rig.config = weir_config_new();
}

void rig_set_link(unsigned port, uint32_t true_mbit, uint32_t reported_mbit)
{
	struct weir_err err;

	rig.ports[port].link.mbit = true_mbit;
	rig.wire.ports[port].speeds = (struct weir_speeds){ reported_mbit, reported_mbit };
	must(weir_engine_follow_speeds(rig.engine, &err), &err);
}

void rig_set_shed(const char *variable, uint32_t ppm)
{
	weir_shed_set(rig.maps, weir_shed_find(rig.maps, variable), ppm);
}

static void arrive(unsigned port_id, struct rte_mbuf *pkt)
{
	struct rig_port *port = &rig.ports[port_id];

	assert_non_null(pkt);
	assert_true(port->n_arrived - port->n_received < RIG_LOG);
	weir_pkt_meta_stamp(&pkt, 1, rig.now_ns);
	port->arrived[port->n_arrived++ % RIG_LOG] = pkt;
	rig_run(0);
}

void rig_offer(unsigned port, unsigned flow, unsigned n)
{
	while (n--)
		arrive(port, make_packet(flow, false));
}

void rig_reply(unsigned port, unsigned flow)
{
	arrive(port, make_packet(flow, true));
}

void rig_run(uint64_t duration_ns)
{
	const uint64_t end_ns = rig.now_ns + duration_ns;

	while ((rig.next_ns = weir_engine_step(rig.engine, rig.now_ns)), rig.now_ns < end_ns) {
		assert_true(rig.next_ns > rig.now_ns);
		rig.now_ns = WEIR_MIN(rig.next_ns, end_ns);
	}
}

void rig_expect(unsigned port_id, const char *packets)
{
	const struct rig_port *port = &rig.ports[port_id];
	char text[2048] = "";

	assert_in_range(port->sent, 0, 100);
	for (unsigned i = 0, at = 0; i < port->sent; i++) {
		const struct rig_packet *packet = &port->log[i];

		if (packet->flow == RIG_ARP)
			at += sprintf(text + at, " arp:%u", packet->number);
		else
			at += sprintf(text + at, " %u:%u", packet->flow, packet->number);
	}
	assert_string_equal(text + (port->sent > 0), packets);
}

void rig_stream(unsigned port_id, unsigned first_flow, unsigned n_flows, uint64_t n)
{
	struct rig_port *port = &rig.ports[port_id];

	for (unsigned i = 0; i < port->n_rx_queues; i++) {
		struct rig_queue *queue = &port->queues[i];

		if (!queue->n_flows) {
			queue->first_flow = first_flow;
			queue->n_flows = n_flows / port->n_rx_queues;
		}
		queue->left += n / port->n_rx_queues + (i < n % port->n_rx_queues);
	}
}

const struct weir_stats *rig_stats(void)
{
	const struct weir_stats *stats = weir_engine_stats(rig.engine);

	assert_int_equal(stats->received,
			 stats->sent + weir_drops_sum(stats->dropped) + stats->held);
	for (unsigned i = 0; i < stats->n_stages; i++) {
		const struct weir_counters *counters = &stats->stages[i].counters;

		assert_int_equal(counters->in_pkts, counters->out_pkts +
							    stats->stages[i].held_pkts +
							    weir_drops_sum(counters->dropped));
		assert_int_equal(counters->in_bytes, counters->in_pkts * rig.frame_bytes);
		assert_int_equal(counters->out_bytes, counters->out_pkts * rig.frame_bytes);
	}
	return stats;
}

void rig_wait(time_t since, const char *condition)
{
	if (time(NULL) > since + PATIENCE_S || (rig.stepped && rig.now_ns > 100 * RIG_START_NS)) {
		const struct weir_stats *stats = rig_stats();

		fail_msg("waited in vain for %s: %lu received, %lu sent, %lu held", condition,
			 stats->received, stats->sent, stats->held);
	}
	if (rig.stepped)
		rig_run(WEIR_NS_PER_S);
	else
		usleep(200);
}

/* One of a type's own counters, or -1 if it has none with this key. */
static int64_t own_counter(const struct weir_stats *stats, unsigned stage, const char *key)
{
	struct weir_counter counters[WEIR_STAGE_FIGURES_MAX];

	for (unsigned i = weir_stage_counters(weir_engine_config(rig.engine)->stages[stage].type,
					      counters);
	     i--;)
		if (!strcmp(counters[i].key, key))
			return weir_counter_read(&counters[i], &stats->stages[stage]);
	return -1;
}

static bool drained(uint64_t received)
{
	const struct weir_stats *stats = rig_stats();

	for (unsigned i = 0; i < stats->n_stages; i++)
		if (own_counter(stats, i, "in_flight") > 0)
			return false;
	return stats->received == received && !stats->held;
}

void rig_drain(uint64_t n)
{
	RIG_AWAIT(drained(n));
}

static unsigned index_of(const char *name)
{
	const int index = weir_config_find_stage(rig.config, name);

	assert_int_not_equal(index, WEIR_NONE);
	return index;
}

const struct weir_stage_stats *rig_stage(const char *name)
{
	return &rig_stats()->stages[index_of(name)];
}

uint64_t rig_counter(const char *name, const char *key)
{
	const int64_t value = own_counter(rig_stats(), index_of(name), key);

	assert_true(value >= 0);
	return value;
}

unsigned rig_lcore_of(const char *name, unsigned channel)
{
	const struct weir_site *sites;
	const unsigned n = weir_engine_sites(rig.engine, &sites);

	for (unsigned i = 0; i < n; i++)
		if (sites[i].stage == index_of(name) && sites[i].channel == channel)
			return sites[i].lcore;
	fail_msg("%s has no channel %u", name, channel);
	return 0;
}

void rig_shuffle_leases(struct weir_rng *rng)
{
	for (unsigned table = 0; table < weir_engine_n_lease_tables(rig.engine); table++) {
		struct weir_leases leases;
		struct weir_err err;

		weir_engine_leases(rig.engine, table, &leases);
		for (unsigned i = 0; i < WEIR_LEASES; i++)
			leases.owner[i] = weir_rng_below(rng, leases.n_owners);
		must(weir_engine_move_leases(rig.engine, table, leases.owner, &err), &err);
	}
}
