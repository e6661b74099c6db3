/* SPDX-License-Identifier: BSD-3-Clause */
/* What the xdp driver does on lcores. */
#include "dpdk_app/engine/packet.h"
#include "dpdk_app/ports/monitor.h"
#include "dpdk_app/ports/xdp_state.h"

#include <rte_ip.h>
#include <rte_tcp.h>
#include <rte_udp.h>

/* A sender that leaves the checksum to hardware puts that of the pseudo-header in its place. */
static bool checksum_is_unfinished(const struct rte_mbuf *pkt)
{
	const struct weir_frame frame = weir_pkt_frame(pkt);
	const struct rte_ipv4_hdr *ip = (const void *)(frame.data + WEIR_ETHER_BYTES);

	if (!weir_frame_is_plain4(frame.data, frame.len))
		return false;
	const uint32_t end = WEIR_ETHER_BYTES + rte_be_to_cpu_16(ip->total_length);
	const uint32_t field =
		WEIR_PLAIN4_PORTS + (ip->next_proto_id == WEIR_PROTO_TCP
					     ? offsetof(struct rte_tcp_hdr, cksum)
					     : offsetof(struct rte_udp_hdr, dgram_cksum));

	return field + 2 <= end && end <= frame.len &&
	       weir_load16(frame.data, field) == rte_ipv4_phdr_cksum(ip, 0) &&
	       rte_ipv4_udptcp_cksum_verify(ip, ip + 1) != 0;
}

/* The engine sees one queue, behind which the interface's queues take turns. */
unsigned weir_xdp_receive(struct weir_wire *wire, uint16_t port, uint16_t queue,
			  struct rte_mbuf **pkts, unsigned n, uint64_t now_ns, uint64_t *bytes)
{
	struct weir_ports *ports = weir_ports_of(wire);
	struct weir_xdp_port *self = &ports->xdp->ports[port];
	unsigned taken = 0;

	if (!self->n_queues)
		return 0;

	const struct weir_stamps stamps = weir_front_stamps(ports, port, now_ns);

	for (unsigned i = 0; i < self->n_senders; i++)
		weir_xsk_flush(self->sockets[i]);
	for (unsigned left = self->n_queues; left && !taken; left--) {
		if (self->next_queue >= self->n_queues)
			self->next_queue = 0;
		taken = weir_xsk_receive(self->sockets[self->next_queue++], ports->pool, pkts, n,
					 &stamps, bytes);
	}
	for (unsigned i = 0; i < taken; i++)
		pkts[i]->port = port;
	if (taken && self->veth && checksum_is_unfinished(pkts[0]))
		self->unfinished = true;
	return taken;
}

unsigned weir_xdp_transmit(struct weir_wire *wire, uint16_t port, uint16_t queue,
			   struct rte_mbuf **pkts, unsigned n, uint64_t now_ns)
{
	struct weir_ports *ports = weir_ports_of(wire);
	const struct weir_xdp_port *self = &ports->xdp->ports[port];
	int error = 0;

	if (!self->n_queues || weir_front_notice_stall(ports, now_ns))
		return 0;
	n = weir_xsk_transmit(self->sockets[queue % self->n_senders], pkts, n, &error);
	if (weir_unlikely(error))
		weir_monitor_tx_failed(ports, port, error, now_ns);
	return n;
}
