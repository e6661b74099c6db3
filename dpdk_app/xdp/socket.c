/* SPDX-License-Identifier: BSD-3-Clause */
#include "dpdk_app/xdp/socket.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>

static void count(_Atomic uint64_t *counter, uint64_t amount)
{
	atomic_fetch_add_explicit(counter, amount, memory_order_relaxed);
}

static size_t area_bytes(const struct weir_xsk *xsk)
{
	return (size_t)(xsk->shape.rx_slots + xsk->shape.tx_slots) * xsk->shape.buffer_bytes;
}

static int create(struct weir_xsk *xsk, const char *interface, unsigned queue)
{
	const struct weir_xsk_shape *shape = &xsk->shape;
	const struct xsk_umem_config umem = {
		.fill_size = shape->rx_slots,
		.comp_size = WEIR_MAX(shape->tx_slots, 1),
		.frame_size = xsk->shape.buffer_bytes,
	};
	const struct xsk_socket_config socket = {
		.rx_size = shape->rx_slots,
		.tx_size = shape->tx_slots,
		.libxdp_flags = XSK_LIBXDP_FLAGS__INHIBIT_PROG_LOAD,
		.bind_flags = XDP_COPY,
	};
	void *area = mmap(NULL, area_bytes(xsk), PROT_READ | PROT_WRITE,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (area == MAP_FAILED)
		return -errno;
	xsk->buffers = area;
	xsk->free_buffers = calloc(umem.comp_size, sizeof(*xsk->free_buffers));
	if (!xsk->free_buffers)
		return -ENOMEM;

	const int ret = xsk_umem__create(&xsk->umem, area, area_bytes(xsk), &xsk->fill,
					 &xsk->completions, &umem);

	return ret ? ret
		   : xsk_socket__create(&xsk->socket, interface, queue, xsk->umem, &xsk->rx,
					shape->tx_slots ? &xsk->tx : NULL, &socket);
}

int weir_xsk_open(struct weir_xsk **result, const char *interface, unsigned queue,
		  const struct weir_xsk_shape *shape)
{
	struct weir_xsk *xsk = aligned_alloc(RTE_CACHE_LINE_SIZE, sizeof(*xsk));
	uint32_t at = 0;

	if (!xsk)
		return -ENOMEM;
	*xsk = (struct weir_xsk){ .shape = *shape };

	const int ret = create(xsk, interface, queue);

	if (ret) {
		weir_xsk_close(xsk);
		return ret;
	}
	xsk->fd = xsk_socket__fd(xsk->socket);
	xsk_ring_prod__reserve(&xsk->fill, shape->rx_slots, &at);
	for (uint64_t i = 0; i < shape->rx_slots; i++)
		*xsk_ring_prod__fill_addr(&xsk->fill, at + i) = i * xsk->shape.buffer_bytes;
	xsk_ring_prod__submit(&xsk->fill, shape->rx_slots);
	for (uint64_t i = 0; i < shape->tx_slots; i++)
		xsk->free_buffers[xsk->n_free++] = (shape->rx_slots + i) * xsk->shape.buffer_bytes;
	*result = xsk;
	return 0;
}

void weir_xsk_close(struct weir_xsk *xsk)
{
	if (!xsk)
		return;
	xsk_socket__delete(xsk->socket);
	xsk_umem__delete(xsk->umem);
	if (xsk->buffers)
		munmap(xsk->buffers, area_bytes(xsk));
	free(xsk->free_buffers);
	free(xsk);
}

/* Copies a frame, and what XDP's header says about it. False if it does not fit. */
static bool copy_frame(const char *from, uint32_t len, struct rte_mbuf *pkt,
		       const struct weir_stamps *stamps)
{
	const struct weir_xdp_header *header = (const void *)from;
	char *to = rte_pktmbuf_append(pkt, len - sizeof(*header));

	if (weir_unlikely(!to))
		return false;
	memcpy(to, header + 1, pkt->data_len);
	weir_stamps_apply(stamps, *header, pkt);
	return true;
}

unsigned weir_xsk_receive(struct weir_xsk *xsk, struct rte_mempool *pool, struct rte_mbuf **pkts,
			  unsigned n, const struct weir_stamps *stamps, uint64_t *bytes)
{
	uint32_t at = 0, fill_at = 0;
	unsigned taken = 0;
	uint64_t taken_bytes = 0;

	n = xsk_ring_cons__peek(&xsk->rx, n, &at);
	if (!n)
		return 0;
	/* The kernel may show a frame just before it shows that its fill slot is free. */
	if (weir_unlikely(!xsk_ring_prod__reserve(&xsk->fill, n, &fill_at))) {
		xsk_ring_cons__cancel(&xsk->rx, n);
		return 0;
	}
	if (weir_unlikely(rte_pktmbuf_alloc_bulk(pool, pkts, n))) {
		xsk->fill.cached_prod -= n;
		xsk_ring_cons__cancel(&xsk->rx, n);
		count(&xsk->rx_nombuf, 1); /* the frames wait in the ring */
		return 0;
	}
	for (unsigned i = 0; i < n; i++) {
		const struct xdp_desc *desc = xsk_ring_cons__rx_desc(&xsk->rx, at + i);

		if (copy_frame(xsk->buffers + desc->addr, desc->len, pkts[taken], stamps))
			taken_bytes += pkts[taken++]->pkt_len;
		*xsk_ring_prod__fill_addr(&xsk->fill, fill_at + i) = desc->addr;
	}
	xsk_ring_cons__release(&xsk->rx, n);
	xsk_ring_prod__submit(&xsk->fill, n);
	if (weir_unlikely(taken < n)) {
		rte_pktmbuf_free_bulk(pkts + taken, n - taken);
		count(&xsk->rx_too_long, n - taken);
	}
	count(&xsk->rx_pkts, taken);
	count(&xsk->rx_bytes, taken_bytes);
	*bytes += taken_bytes;
	return taken;
}

/* The frames that one call of weir_xsk_transmit has put in the ring. */
struct burst {
	uint64_t buffers[WEIR_BURST_MAX];
	unsigned n;
	unsigned dropped_from, dropped_to; /* the latest run of them that the device dropped */
};

static void reclaim(struct weir_xsk *xsk)
{
	uint32_t at = 0;
	const unsigned n = xsk_ring_cons__peek(&xsk->completions, xsk->shape.tx_slots, &at);

	for (unsigned i = 0; i < n; i++)
		xsk->free_buffers[xsk->n_free++] =
			*xsk_ring_cons__comp_addr(&xsk->completions, at + i);
	xsk_ring_cons__release(&xsk->completions, n);
}

/*
 * The kernel does not say which frame the device dropped. But it stops sending at that frame
 * and completes it at once, so it is the last of the burst among the new completions.
 */
static void find_dropped(struct weir_xsk *xsk, struct burst *burst)
{
	const unsigned first_new = xsk->n_free;
	unsigned end = 0;

	reclaim(xsk);
	for (unsigned done = first_new; done < xsk->n_free; done++)
		for (unsigned i = end; i < burst->n; i++)
			if (burst->buffers[i] == xsk->free_buffers[done])
				end = i + 1;
	if (!end)
		return;
	if (end - 1 != burst->dropped_to)
		burst->dropped_from = end - 1;
	burst->dropped_to = end;
}

/*
 * Makes the kernel send what is in the ring, under tx_lock. One system call sends some 32
 * frames. Returns how many frames the device dropped, or a negative errno if the interface
 * is down or gone and the kernel has not looked at the ring. burst may be NULL.
 */
static int send_ring(struct weir_xsk *xsk, struct burst *burst)
{
	const uint32_t queued = __atomic_load_n(xsk->tx.producer, __ATOMIC_RELAXED);
	uint32_t sent = __atomic_load_n(xsk->tx.consumer, __ATOMIC_RELAXED);
	int dropped = 0;

	for (unsigned calls = 0; sent != queued && calls <= xsk->shape.tx_slots; calls++) {
		const int error = sendto(xsk->fd, NULL, 0, MSG_DONTWAIT, NULL, 0) < 0 ? errno : 0;
		const uint32_t before = sent;

		if (!calls && (error == ENETDOWN || error == ENXIO))
			return -error;
		sent = __atomic_load_n(xsk->tx.consumer, __ATOMIC_RELAXED);
		if (error != EBUSY && sent == before)
			break;
		dropped += error == EBUSY;
		if (error == EBUSY && burst)
			find_dropped(xsk, burst);
	}
	atomic_store_explicit(&xsk->tx_pending, sent != queued, memory_order_relaxed);
	return dropped;
}

void weir_xsk_flush(struct weir_xsk *xsk)
{
	if (!atomic_load_explicit(&xsk->tx_pending, memory_order_relaxed) ||
	    !rte_spinlock_trylock(&xsk->tx_lock))
		return;

	const int dropped = send_ring(xsk, NULL);

	rte_spinlock_unlock(&xsk->tx_lock);
	count(&xsk->tx_lost, WEIR_MAX(dropped, 0));
}

/* On kernel interfaces an mbuf holds any frame, so there are no chains. */
static void submit(struct weir_xsk *xsk, struct rte_mbuf **pkts, unsigned n, struct burst *burst)
{
	unsigned n_fit = 0;
	uint32_t at = 0;

	/* tx checks lengths too, but against a limit that may have just changed. */
	n = WEIR_MIN(WEIR_MIN(n, xsk->n_free), WEIR_BURST_MAX);
	while (n_fit < n && pkts[n_fit]->data_len <= xsk->shape.buffer_bytes)
		n_fit++;
	burst->n = xsk_ring_prod__reserve(&xsk->tx, n_fit, &at);
	burst->dropped_from = burst->dropped_to = 0;
	for (unsigned i = 0; i < burst->n; i++) {
		const struct xdp_desc desc = { .addr = xsk->free_buffers[--xsk->n_free],
					       .len = pkts[i]->data_len };

		memcpy(xsk->buffers + desc.addr, rte_pktmbuf_mtod(pkts[i], void *), desc.len);
		*xsk_ring_prod__tx_desc(&xsk->tx, at + i) = desc;
		burst->buffers[i] = desc.addr;
	}
	xsk_ring_prod__submit(&xsk->tx, burst->n);
}

/* Undoes submit. In copy mode the kernel reads the ring only within our own system calls. */
static void withdraw(struct weir_xsk *xsk, const struct burst *burst)
{
	xsk->tx.cached_prod -= burst->n;
	__atomic_store_n(xsk->tx.producer, xsk->tx.cached_prod, __ATOMIC_RELEASE);
	xsk->n_free += burst->n;
}

unsigned weir_xsk_transmit(struct weir_xsk *xsk, struct rte_mbuf **pkts, unsigned n, int *error)
{
	struct burst burst;
	uint64_t bytes = 0;

	if (!rte_spinlock_trylock(&xsk->tx_lock))
		return 0;
	reclaim(xsk);
	submit(xsk, pkts, n, &burst);

	const int dropped = send_ring(xsk, &burst);

	if (weir_unlikely(dropped < 0)) {
		withdraw(xsk, &burst);
		*error = -dropped;
		n = 0;
	} else if (weir_unlikely(dropped)) {
		/* Only dropped frames at the end of the burst can stay with the caller. */
		n = burst.dropped_to == burst.n ? burst.dropped_from : burst.n;
		count(&xsk->tx_lost, dropped - (burst.n - n));
		*error = EBUSY;
	} else {
		n = burst.n;
	}
	rte_spinlock_unlock(&xsk->tx_lock);
	for (unsigned i = 0; i < n; i++)
		bytes += pkts[i]->data_len;
	rte_pktmbuf_free_bulk(pkts, n);
	count(&xsk->tx_pkts, n);
	count(&xsk->tx_bytes, bytes);
	return n;
}

unsigned weir_xsk_waiting(const struct weir_xsk *xsk)
{
	return __atomic_load_n(xsk->rx.producer, __ATOMIC_RELAXED) -
	       __atomic_load_n(xsk->rx.consumer, __ATOMIC_RELAXED);
}

uint64_t weir_xsk_missed(const struct weir_xsk *xsk)
{
	struct xdp_statistics stats = { 0 };
	socklen_t size = sizeof(stats);

	getsockopt(xsk->fd, SOL_XDP, XDP_STATISTICS, &stats, &size);
	return stats.rx_dropped + stats.rx_ring_full;
}
