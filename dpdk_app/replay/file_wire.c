/* SPDX-License-Identifier: BSD-3-Clause */
#include "dpdk_app/replay/file_wire.h"

#include "dpdk_app/ports/pool.h"

#include <stdlib.h>

static struct weir_file_wire *file_wire_of(struct weir_wire *wire)
{
	return container_of(wire, struct weir_file_wire, wire);
}

static void plan(struct weir_wire *wire, uint16_t port, const struct weir_port_wish *wish,
		 struct weir_port_grant *grant)
{
	*grant = (struct weir_port_grant){ .rx_queues = 1, .tx_queues = 1 };
}

static int open_pool(struct weir_wire *wire, const struct weir_port_wish *wishes, unsigned n_mbufs,
		     struct weir_err *err)
{
	return weir_pool_create(n_mbufs, 0, -1, &file_wire_of(wire)->pool, err);
}

struct large_record {
	struct rte_mbuf_ext_shared_info shared;
	struct weir_headroom headroom;
	uint8_t data[];
};

static void free_large_record(void *data, void *large)
{
	free(large);
}

/*
 * Gives pkt a buffer of its own for a record that its data room cannot hold.
 * One segment keeps the parser and `match` off the slow path for chains.
 */
static bool enlarge(struct rte_mbuf *pkt, uint32_t captured_bytes)
{
	struct large_record *large = malloc(sizeof(*large) + captured_bytes);

	if (!large)
		return false;
	large->shared.free_cb = free_large_record;
	large->shared.fcb_opaque = large;
	rte_mbuf_ext_refcnt_set(&large->shared, 1);
	rte_pktmbuf_attach_extbuf(pkt, large->data, RTE_BAD_IOVA,
				  WEIR_MIN(captured_bytes, UINT16_MAX), &large->shared);
	return true;
}

static unsigned receive(struct weir_wire *wire, uint16_t port, uint16_t queue,
			struct rte_mbuf **pkts, unsigned n, uint64_t now_ns, uint64_t *bytes)
{
	struct weir_file_wire *files = file_wire_of(wire);
	const struct weir_record *record = &files->arrival.record;

	if (!files->arrival.data || port != 0 || n == 0)
		return 0;

	struct rte_mbuf *pkt = rte_pktmbuf_alloc(files->pool);

	if (!pkt)
		return 0;
	if (record->captured_bytes > rte_pktmbuf_tailroom(pkt) &&
	    !enlarge(pkt, record->captured_bytes)) {
		rte_pktmbuf_free(pkt);
		return 0;
	}
	*weir_headroom_of(pkt) = (struct weir_headroom){ files->arrival.stamp_ns, *record };
	memcpy(rte_pktmbuf_mtod(pkt, void *), files->arrival.data, record->captured_bytes);

	/* A segment's length has 16 bits. The stages take the rest as cut by the snap length. */
	const uint32_t length = WEIR_MAX(record->original_bytes, record->captured_bytes);

	pkt->pkt_len = pkt->data_len = WEIR_MIN(record->captured_bytes, UINT16_MAX);
	*weir_pkt_meta(pkt) =
		(struct weir_pkt_meta){ .rx_ns = now_ns, .cut_bytes = length - pkt->pkt_len };
	weir_pkt_cold(pkt)->wire_data = files->arrival.time_ns;
	if (files->timeline)
		weir_timeline_offer(files->timeline,
				    files->arrival.time_ns - WEIR_FILE_WIRE_START_NS, length);

	files->arrival.data = NULL;
	files->held_pkts++;
	pkts[0] = pkt;
	*bytes += length;
	return 1;
}

static unsigned transmit(struct weir_wire *wire, uint16_t port, uint16_t queue,
			 struct rte_mbuf **pkts, unsigned n, uint64_t now_ns)
{
	struct weir_file_wire *files = file_wire_of(wire);
	const uint64_t elapsed_ns = now_ns - WEIR_FILE_WIRE_START_NS;

	for (unsigned i = 0; i < n; i++) {
		struct weir_record *record = weir_record_of(pkts[i]);
		const uint64_t delay_ns = now_ns - weir_record_arrival_ns(pkts[i]);

		if (delay_ns) {
			const uint64_t stamp_ns =
				weir_headroom_of(pkts[i])->arrival_stamp_ns + delay_ns;

			record->seconds = stamp_ns / WEIR_NS_PER_S;
			record->nanoseconds = stamp_ns % WEIR_NS_PER_S;
		}
		weir_sink_write(&files->sinks[port], record);
		if (files->timeline)
			weir_timeline_deliver(files->timeline, elapsed_ns, weir_pkt_bytes(pkts[i]),
					      delay_ns);
		rte_pktmbuf_free(pkts[i]);
	}
	files->held_pkts -= n;
	return n;
}

void weir_file_wire_record_drops(void *ctx, struct rte_mbuf **pkts, unsigned n,
				 enum weir_drop reason)
{
	struct weir_file_wire *files = ctx;

	files->held_pkts -= n;
	for (unsigned i = 0; i < n; i++) {
		weir_sink_write(&files->sinks[WEIR_FILE_WIRE_DROPPED], weir_record_of(pkts[i]));
		if (files->timeline)
			weir_timeline_drop(files->timeline, files->now_ns - WEIR_FILE_WIRE_START_NS,
					   weir_pkt_bytes(pkts[i]), reason);
	}
}

void weir_file_wire_init(struct weir_file_wire *files, int link_type, unsigned n_outputs)
{
	static const struct weir_wire_ops ops = {
		.plan = plan,
		.open = open_pool,
		.receive = receive,
		.transmit = transmit,
	};

	files->wire.ops = &ops;
	files->wire.link_type = link_type;
	files->now_ns = WEIR_FILE_WIRE_START_NS;
	for (unsigned port = 0; port <= n_outputs; port++) {
		files->wire.ports[port].present = true;
		files->wire.ports[port].numa_node = -1;
	}
}
