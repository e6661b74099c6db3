/* SPDX-License-Identifier: BSD-3-Clause */
#include "dpdk_app/ports/pool.h"

#include "dpdk_app/engine/meta.h"
#include "dpdk_app/engine/wire.h"
#include "dpdk_app/ports/eal.h"

#include <inttypes.h>
#include <rte_errno.h>
#include <rte_malloc.h>
#include <rte_mbuf_pool_ops.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define MB (1 << 20)
#define NAME "weir_mbufs"

/* With the default size, 37 GB. The ring that lists them just fits weir's own EAL heap. */
#define MBUFS_MAX ((1U << 24) - 1)

static unsigned object_bytes(unsigned mbuf_bytes)
{
	return sizeof(struct rte_mbuf) + WEIR_MBUF_PRIV_SIZE + mbuf_bytes;
}

/*
 * A cache is refilled to its size, and emptied when it passes that by half. Unless that half is
 * more than a round frees, it does both in turn, and every packet gets an mbuf that has gone cold.
 */
#define CACHE_MBUFS RTE_MEMPOOL_CACHE_MAX_SIZE

/* What the caches may hold beyond what the engine has counted for them. */
static unsigned extra_mbufs(void)
{
	return (rte_lcore_count() + 1) * (CACHE_MBUFS - WEIR_POOL_CACHE) * 3 / 2;
}

/* The kernel would grant a larger mapping, and kill a process once it is filled. */
static uint64_t available_mb(void)
{
	static const char label[] = "MemAvailable:";
	FILE *file = fopen("/proc/meminfo", "re");
	uint64_t mb = UINT64_MAX;
	char text[128];

	if (!file)
		return mb;
	while (fgets(text, sizeof(text), file))
		if (!strncmp(text, label, strlen(label)))
			mb = strtoull(text + strlen(label), NULL, 10) / 1024;
	fclose(file);
	return mb;
}

static void free_chunk(struct rte_mempool_memhdr *chunk, void *opaque)
{
	if (weir_eal_is_own())
		munmap(chunk->addr, chunk->len);
	else
		rte_free(chunk->addr);
}

/* rte_mempool_populate_anon would lock the pages, which an ordinary user may not. */
static void *map_anonymous(size_t bytes)
{
	void *memory =
		mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (memory == MAP_FAILED)
		return NULL;
	madvise(memory, bytes, MADV_HUGEPAGE);
	return memory;
}

/* Packs the mbufs into one chunk, whose IO addresses are its virtual ones. */
static int populate_packed(struct rte_mempool *pool)
{
	const size_t stride = pool->header_size + pool->elt_size + pool->trailer_size;
	struct rte_mempool_memhdr chunk = { .len = RTE_ALIGN_CEIL(stride * pool->size, 2 * MB) };
	int ret;

	chunk.addr = weir_eal_is_own() ? map_anonymous(chunk.len)
				       : rte_malloc(NAME, chunk.len, getpagesize());
	if (!chunk.addr)
		return -ENOMEM;
	ret = rte_mempool_populate_iova(pool, chunk.addr, (uintptr_t)chunk.addr, chunk.len,
					free_chunk, NULL);
	if (ret > 0)
		return 0;
	free_chunk(&chunk, NULL);
	return ret ? ret : -ENOMEM;
}

static struct rte_mempool *create(unsigned n_mbufs, unsigned mbuf_bytes, int numa_node)
{
	/*
	 * DPDK keeps an mbuf within a page. With 4 kB pages each would have one to itself,
	 * and all mbufs would compete for the same few sets of the CPU's caches.
	 */
	const bool packed = !rte_eal_has_hugepages() && rte_eal_iova_mode() == RTE_IOVA_VA;
	struct rte_pktmbuf_pool_private sizes = {
		.mbuf_data_room_size = mbuf_bytes,
		.mbuf_priv_size = WEIR_MBUF_PRIV_SIZE,
	};
	char name[RTE_MEMPOOL_NAMESIZE] = NAME;

	/* A later pool has larger mbufs, and needs a name of its own. */
	if (rte_mempool_lookup(name))
		snprintf(name, sizeof(name), NAME "_%u", mbuf_bytes);

	struct rte_mempool *pool = rte_mempool_create_empty(
		name, n_mbufs, object_bytes(mbuf_bytes), CACHE_MBUFS, sizeof(sizes),
		numa_node < 0 || packed ? SOCKET_ID_ANY : numa_node,
		packed ? RTE_MEMPOOL_F_NO_IOVA_CONTIG : 0);

	if (!pool)
		return NULL;

	int ret = rte_mempool_set_ops_byname(pool, rte_mbuf_best_mempool_ops(), NULL);

	if (!ret)
		ret = packed ? populate_packed(pool) : rte_mempool_populate_default(pool);
	if (ret < 0) {
		rte_mempool_free(pool);
		rte_errno = -ret;
		return NULL;
	}
	rte_pktmbuf_pool_init(pool, &sizes);
	rte_mempool_obj_iter(pool, rte_pktmbuf_init, NULL);
	return pool;
}

int weir_pool_create(unsigned n_mbufs, unsigned mbuf_bytes, int numa_node,
		     struct rte_mempool **pool, struct weir_err *err)
{
	static const char shrink[] = "lower `budget`, `queue` or --total-num-mbufs";

	if (!mbuf_bytes)
		mbuf_bytes = RTE_MBUF_DEFAULT_BUF_SIZE;

	const uint64_t stride = rte_mempool_calc_obj_size(object_bytes(mbuf_bytes), 0, NULL);
	const uint64_t mb = stride * n_mbufs / MB + 1;
	const uint64_t free_mb = weir_eal_is_own() ? available_mb() : UINT64_MAX;

	if (n_mbufs > MBUFS_MAX)
		return weir_fail(err, -EINVAL, "a pool holds at most %u mbufs, not %u: %s",
				 MBUFS_MAX, n_mbufs, shrink);
	if (mb > free_mb)
		return weir_fail(err, -ENOMEM,
				 "%u mbufs need %" PRIu64 " MB, and %" PRIu64
				 " MB are available: %s",
				 n_mbufs, mb, free_mb, shrink);

	*pool = create(WEIR_MIN(n_mbufs + extra_mbufs(), MBUFS_MAX), mbuf_bytes, numa_node);
	if (*pool)
		return 0;
	if (weir_eal_is_own())
		return weir_fail(err, -ENOMEM, "no room for %u mbufs (%" PRIu64 " MB): %s; %s",
				 n_mbufs, mb, weir_eal_cause(rte_errno), shrink);
	if (rte_eal_has_hugepages())
		return weir_fail(
			err, -ENOMEM,
			"%u mbufs need %" PRIu64
			" MB of hugepages%s: reserve more (dpdk-hugepages.py --setup), or %s",
			n_mbufs, mb, numa_node < 0 ? "" : " on the ports' NUMA node", shrink);
	return weir_fail(err, -EINVAL,
			 "%u mbufs need %" PRIu64 " MB, more than EAL has free of its %" PRIu64
			 " MB: give it -m %" PRIu64 ", or %s",
			 n_mbufs, mb, rte_eal_get_physmem_size() / MB, mb + mb / 8 + 64, shrink);
}

unsigned weir_pool_mbufs(const struct rte_mempool *pool)
{
	return pool->size - extra_mbufs();
}

unsigned weir_pool_destroy(struct rte_mempool *pool)
{
	const unsigned missing = pool ? rte_mempool_in_use_count(pool) : 0;

	rte_mempool_free(pool);
	return missing;
}
