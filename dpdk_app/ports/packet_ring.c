/* SPDX-License-Identifier: BSD-3-Clause */
#include "dpdk_app/ports/packet_ring.h"

#include <arpa/inet.h>
#include <linux/filter.h>
#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <sys/mman.h>
#include <unistd.h>

#define SLOTS_DEFAULT 4096
#define BLOCK_BYTES (128 * 1024)

/* The kernel puts its header and an address in front of the frame, and aligns the IP header. */
#define SLOT_HEADER_BYTES (TPACKET_ALIGN(TPACKET2_HDRLEN) + TPACKET_ALIGNMENT)

#define ADDRESSES_BYTES (2 * ETH_ALEN)

static struct tpacket2_hdr *slot_at(const struct weir_ring_socket *socket, unsigned slot)
{
	return (void *)(socket->memory +
			(size_t)(slot & (socket->n_slots - 1)) * socket->slot_bytes);
}

/* Copies a frame with the VLAN tag that the kernel took off, or as much of it as fits. */
static bool take_plain(const struct tpacket2_hdr *slot, bool may_cut, struct rte_mbuf *pkt,
		       uint64_t now_ns)
{
	const unsigned tag_bytes = slot->tp_status & TP_STATUS_VLAN_VALID ? RTE_VLAN_HLEN : 0;
	const unsigned len = WEIR_MIN(slot->tp_snaplen, rte_pktmbuf_tailroom(pkt) - tag_bytes);
	const char *from = (const char *)slot + slot->tp_mac;
	char *to = rte_pktmbuf_mtod(pkt, char *);

	if (len < slot->tp_len && !may_cut)
		return false;
	memcpy(to + tag_bytes, from, len);
	if (tag_bytes) {
		const uint16_t tag[] = { htons(slot->tp_vlan_tpid), htons(slot->tp_vlan_tci) };

		memcpy(to, from, ADDRESSES_BYTES);
		memcpy(to + ADDRESSES_BYTES, tag, sizeof(tag));
	}
	pkt->pkt_len = pkt->data_len = len + tag_bytes;
	weir_pkt_meta_stamp(&pkt, 1, now_ns);
	weir_pkt_meta(pkt)->cut_bytes = slot->tp_len - len;
	return true;
}

/* The program's tag is in the frame itself only if somebody has turned off the tap's txvlan. */
static bool take_diverted(const struct tpacket2_hdr *slot, struct rte_mbuf *pkt,
			  const struct weir_stamps *stamps)
{
	const unsigned tag_bytes = slot->tp_status & TP_STATUS_VLAN_VALID ? 0 : RTE_VLAN_HLEN;
	const uint8_t *from = (const uint8_t *)slot + slot->tp_mac;
	char *to;

	if (slot->tp_snaplen != slot->tp_len || slot->tp_len < ETH_HLEN + tag_bytes ||
	    (tag_bytes && weir_load_be16(from, ADDRESSES_BYTES) != ETH_P_8021Q) ||
	    !(to = rte_pktmbuf_append(pkt, slot->tp_len - tag_bytes)))
		return false;
	memcpy(to, from + tag_bytes, pkt->data_len);
	if (weir_unlikely(tag_bytes))
		memcpy(to, from, ADDRESSES_BYTES);
	weir_stamps_apply(stamps,
			  weir_xdp_header_of_tag(tag_bytes ? weir_load_be16(from, ETH_HLEN)
							   : slot->tp_vlan_tci),
			  pkt);
	return true;
}

unsigned weir_packet_ring_receive(struct weir_packet_ring *ring, struct rte_mempool *pool,
				  uint16_t port, struct rte_mbuf **pkts, unsigned n,
				  const struct weir_stamps *stamps, uint64_t *bytes)
{
	uint64_t taken_bytes = 0;
	unsigned taken = 0;

	for (unsigned i = 0; ring->socket.memory && i < n; i++) {
		struct tpacket2_hdr *slot = slot_at(&ring->socket, ring->next_slot);
		/* The partner of this acquire, and of the release below, is the kernel. */
		const uint32_t status = __atomic_load_n(&slot->tp_status, __ATOMIC_ACQUIRE);

		if (!(status & TP_STATUS_USER))
			break;

		struct rte_mbuf *pkt = rte_pktmbuf_alloc(pool);

		if (weir_unlikely(!pkt)) {
			ring->nombuf++; /* the frame waits in the ring */
			break;
		}
		if (weir_unlikely(status & TP_STATUS_CSUMNOTREADY))
			ring->unfinished++;
		if (ring->kind == WEIR_RING_DIVERTED
			    ? take_diverted(slot, pkt, stamps)
			    : take_plain(slot, ring->kind == WEIR_RING_COPIES, pkt,
					 stamps->fresh_ns)) {
			pkt->port = port;
			taken_bytes += pkt->pkt_len + weir_pkt_meta(pkt)->cut_bytes;
			pkts[taken++] = pkt;
		} else {
			ring->too_long++;
			rte_pktmbuf_free(pkt);
		}
		__atomic_store_n(&slot->tp_status, TP_STATUS_KERNEL, __ATOMIC_RELEASE);
		ring->next_slot++;
	}
	if (taken) {
		ring->pkts += taken;
		ring->bytes += taken_bytes;
		*bytes += taken_bytes;
	}
	return taken;
}

static int set_option(int fd, int option, int value)
{
	return setsockopt(fd, SOL_PACKET, option, &value, sizeof(value));
}

static int keep_only_outgoing(int fd)
{
	static struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_B | BPF_ABS, SKF_AD_OFF + SKF_AD_PKTTYPE),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, PACKET_OUTGOING, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, UINT32_MAX),
		BPF_STMT(BPF_RET | BPF_K, 0),
	};
	const struct sock_fprog filter = { WEIR_LENGTH(code), code };

	return setsockopt(fd, SOL_SOCKET, SO_ATTACH_FILTER, &filter, sizeof(filter));
}

int weir_packet_bind(int fd, const struct weir_iface *iface, uint16_t protocol)
{
	const struct sockaddr_ll address = {
		.sll_family = AF_PACKET,
		.sll_protocol = htons(protocol),
		.sll_ifindex = (int)iface->index,
	};

	return bind(fd, (const struct sockaddr *)&address, sizeof(address));
}

static size_t ring_bytes(const struct weir_ring_socket *own)
{
	return (size_t)own->n_slots * own->slot_bytes;
}

/* It receives nothing until it is bound, so no stray frame gets in. Returns 0 or an errno. */
static int open_socket(struct weir_ring_socket *own, enum weir_ring_kind kind)
{
	const struct tpacket_req request = {
		.tp_block_size = BLOCK_BYTES,
		.tp_block_nr = ring_bytes(own) / BLOCK_BYTES,
		.tp_frame_size = own->slot_bytes,
		.tp_frame_nr = own->n_slots,
	};
	void *memory;

	own->fd = socket(AF_PACKET, SOCK_RAW | SOCK_CLOEXEC, 0);
	if (own->fd < 0)
		return errno;
	if (set_option(own->fd, PACKET_VERSION, TPACKET_V2) ||
	    (kind == WEIR_RING_ARRIVALS ? set_option(own->fd, PACKET_IGNORE_OUTGOING, 1)
					: keep_only_outgoing(own->fd)) ||
	    setsockopt(own->fd, SOL_PACKET, PACKET_RX_RING, &request, sizeof(request)) ||
	    (memory = mmap(NULL, ring_bytes(own), PROT_READ | PROT_WRITE, MAP_SHARED, own->fd,
			   0)) == MAP_FAILED) {
		const int error = errno;

		close(own->fd);
		return error;
	}
	own->memory = memory;
	return 0;
}

/* Reading resets the kernel's counters. */
static void collect_missed(struct weir_packet_ring *ring)
{
	struct tpacket_stats kernel;
	socklen_t size = sizeof(kernel);

	if (ring->socket.memory &&
	    !getsockopt(ring->socket.fd, SOL_PACKET, PACKET_STATISTICS, &kernel, &size))
		ring->missed += kernel.tp_drops;
}

/*
 * The new socket starts to fill only when no lcore can read the old one, so no frame comes twice.
 * Closes the one that is left over. Returns 0 or an errno.
 */
static int swap_socket(struct weir_packet_ring *ring, struct weir_ports *ports,
		       const struct weir_iface *iface, struct weir_ring_socket next)
{
	pthread_rwlock_wrlock(&ports->swap_lock);
	const int error = next.memory && weir_packet_bind(next.fd, iface, ETH_P_ALL) ? errno : 0;
	const struct weir_ring_socket unused = error ? next : ring->socket;

	if (!error) {
		collect_missed(ring);
		for (unsigned slot = 0; slot < unused.n_slots; slot++)
			ring->missed += slot_at(&unused, slot)->tp_status & TP_STATUS_USER;
		ring->socket = next;
		ring->next_slot = 0;
	}
	pthread_rwlock_unlock(&ports->swap_lock);
	if (unused.memory) {
		munmap(unused.memory, ring_bytes(&unused));
		close(unused.fd);
	}
	return error;
}

int weir_packet_ring_fit(struct weir_packet_ring *ring, struct weir_ports *ports,
			 const struct weir_iface *iface, unsigned mtu, struct weir_err *err)
{
	const unsigned slots = ports->options.rxd ? ports->options.rxd : SLOTS_DEFAULT;
	struct weir_ring_socket next = {
		.slot_bytes = rte_align32pow2(SLOT_HEADER_BYTES + WEIR_FRAME_EXTRA_BYTES +
					      WEIR_MIN(WEIR_MAX(mtu, RTE_ETHER_MTU), WEIR_MTU_MAX)),
	};

	if (next.slot_bytes <= ring->socket.slot_bytes)
		return 0;
	next.n_slots = rte_align32pow2(WEIR_MAX(slots, BLOCK_BYTES / next.slot_bytes));

	const int error = open_socket(&next, ring->kind) ?: swap_socket(ring, ports, iface, next);

	if (error)
		return weir_fail(err, -EIO, "cannot open a packet ring on %s: %s", iface->name,
				 strerror(error));
	return 0;
}

void weir_packet_ring_close(struct weir_packet_ring *ring, struct weir_ports *ports)
{
	if (ring->socket.memory)
		swap_socket(ring, ports, NULL, (struct weir_ring_socket){ 0 });
}

unsigned weir_packet_ring_frame_bytes(const struct weir_packet_ring *ring,
				      const struct weir_ports *ports)
{
	return WEIR_MIN(ring->socket.slot_bytes - SLOT_HEADER_BYTES,
			ports->options.mbuf_size - RTE_PKTMBUF_HEADROOM);
}

void weir_packet_ring_read_stats(struct weir_packet_ring *ring, struct weir_device_stats *stats)
{
	collect_missed(ring);
	*stats = (struct weir_device_stats){
		.rx_pkts = ring->pkts,
		.rx_bytes = ring->bytes,
		.rx_missed = ring->missed,
		.rx_errors = ring->too_long,
		.rx_nombuf = ring->nombuf,
	};
}
