/* SPDX-License-Identifier: BSD-3-Clause */
#include "core/prefix/table.h"

#include "core/base/rng.h"

#include <errno.h>
#include <stdatomic.h>

/* Each family's entries are spread over several tables, so that growing one takes little time. */
#define SHARD_BITS 4
#define SHARDS (1U << SHARD_BITS)
#define SLOTS_MIN 16U

#define SLOTS_PER_BLOOM_WORD 8

#define LONG_FILTER_BITS 14
#define TAG_LENGTH_BITS 8

#define peek(pointer) atomic_load_explicit(pointer, memory_order_relaxed)

/*
 * A table with linear probing. A slot is a tag, and then the one or two words of an address. The
 * tag is the value above the length plus one. A deleted entry keeps its slot, with a value of 0.
 * After the slots comes a Bloom filter, which is small enough to stay in the caches.
 */
struct shard {
	uint32_t mask;
	uint32_t n_used, n_live;
	_Alignas(WEIR_CACHE_LINE_BYTES) _Atomic uint64_t words[];
};

/* The filters' bits are never cleared. One that is stale only costs a search. */
struct weir_prefix_table {
	struct shard *_Atomic shards[2 * SHARDS]; /* IPv4's, then IPv6's */
	uint64_t secret[3];
	const struct weir_allocator *allocator;
	size_t n_entries;
	atomic_bool has_length_0[2];
	_Atomic uint32_t lengths_to_32[2][1 << 16];                 /* by the first 16 bits */
	_Atomic uint64_t lengths_from_33[1 << LONG_FILTER_BITS][2]; /* by a hash of IPv6's /32 */
};

WEIR_INLINE size_t slot_words(bool ipv6)
{
	return ipv6 ? 3 : 2;
}

WEIR_INLINE uint64_t hash_of(const struct weir_prefix_table *table, struct weir_prefix prefix)
{
	const uint64_t *secret = table->secret;

	return weir_multiply_fold(
		weir_multiply_fold(prefix.high ^ secret[0], prefix.low ^ secret[1]) + prefix.length,
		secret[2]);
}

WEIR_INLINE unsigned shard_number(uint64_t hash, bool ipv6)
{
	return ipv6 * SHARDS + (unsigned)(hash >> (64 - SHARD_BITS));
}

/* Acquires from rebuild. */
WEIR_INLINE struct shard *shard_at(const struct weir_prefix_table *table, unsigned number)
{
	return atomic_load_explicit(&table->shards[number], memory_order_acquire);
}

WEIR_INLINE _Atomic uint64_t *bloom_word(struct shard *shard, uint64_t hash, bool ipv6)
{
	return &shard->words[(shard->mask + 1) * slot_words(ipv6) +
			     (hash & shard->mask) / SLOTS_PER_BLOOM_WORD];
}

WEIR_INLINE uint64_t bloom_bits(uint64_t hash)
{
	return 1ULL << (hash >> 32 & 63) | 1ULL << (hash >> 38 & 63) | 1ULL << (hash >> 44 & 63);
}

WEIR_INLINE bool may_hold(struct shard *shard, uint64_t hash, bool ipv6)
{
	return !(bloom_bits(hash) & ~peek(bloom_word(shard, hash, ipv6)));
}

/* The slot of a prefix, or else the free one in which it belongs. *tag is what that holds. */
WEIR_INLINE _Atomic uint64_t *slot_of(struct shard *shard, struct weir_prefix prefix, uint64_t hash,
				      uint64_t *tag)
{
	for (uint32_t at = hash;; at++) {
		_Atomic uint64_t *slot =
			&shard->words[(at & shard->mask) * slot_words(prefix.ipv6)];

		/* Acquires from fill. */
		*tag = atomic_load_explicit(&slot[0], memory_order_acquire);
		if (!*tag || (peek(&slot[1]) == prefix.high && (uint8_t)*tag == prefix.length + 1 &&
			      (!prefix.ipv6 || peek(&slot[2]) == prefix.low)))
			return slot;
	}
}

WEIR_INLINE uint64_t value_of(const struct weir_prefix_table *table, struct weir_prefix prefix)
{
	const uint64_t hash = hash_of(table, prefix);
	struct shard *shard = shard_at(table, shard_number(hash, prefix.ipv6));
	uint64_t tag = 0;

	if (may_hold(shard, hash, prefix.ipv6))
		slot_of(shard, prefix, hash, &tag);
	return tag >> TAG_LENGTH_BITS;
}

static void fill(struct shard *shard, struct weir_prefix prefix, uint64_t hash, uint64_t value)
{
	uint64_t tag;
	_Atomic uint64_t *slot = slot_of(shard, prefix, hash, &tag);
	_Atomic uint64_t *bloom = bloom_word(shard, hash, prefix.ipv6);

	atomic_store_explicit(bloom, peek(bloom) | bloom_bits(hash), memory_order_relaxed);
	atomic_store_explicit(&slot[1], prefix.high, memory_order_relaxed);
	if (prefix.ipv6)
		atomic_store_explicit(&slot[2], prefix.low, memory_order_relaxed);
	atomic_store_explicit(&slot[0], value << TAG_LENGTH_BITS | (prefix.length + 1U),
			      memory_order_release);
}

/* Returns the value, which is 0 if the slot holds no entry. */
static uint64_t read_slot(const struct shard *shard, uint32_t at, bool ipv6,
			  struct weir_prefix *prefix)
{
	const _Atomic uint64_t *slot = &shard->words[at * slot_words(ipv6)];
	const uint64_t tag = peek(&slot[0]);

	*prefix = (struct weir_prefix){ peek(&slot[1]), ipv6 ? peek(&slot[2]) : 0, tag - 1, ipv6 };
	return tag >> TAG_LENGTH_BITS;
}

static size_t shard_bytes(uint32_t n_slots, bool ipv6)
{
	return sizeof(struct shard) +
	       (n_slots * slot_words(ipv6) + n_slots / SLOTS_PER_BLOOM_WORD) * sizeof(uint64_t);
}

/* Gives a shard's entries a new table, which is at most half full. */
static bool rebuild(struct weir_prefix_table *table, unsigned number)
{
	const bool ipv6 = number >= SHARDS;
	struct shard *old = shard_at(table, number), *shard;
	uint32_t n_slots = SLOTS_MIN;

	while (old && n_slots < 2 * old->n_live)
		n_slots *= 2;
	shard = weir_alloc(table->allocator, shard_bytes(n_slots, ipv6));
	if (!shard)
		return false;
	shard->mask = n_slots - 1;
	for (uint32_t at = 0; old && at <= old->mask; at++) {
		struct weir_prefix prefix;
		const uint64_t value = read_slot(old, at, ipv6, &prefix);

		if (value) {
			fill(shard, prefix, hash_of(table, prefix), value);
			shard->n_used = ++shard->n_live;
		}
	}
	atomic_store_explicit(&table->shards[number], shard, memory_order_release);
	weir_free(table->allocator, old);
	return true;
}

struct weir_prefix_table *weir_prefix_table_create(const struct weir_allocator *allocator,
						   uint64_t seed)
{
	struct weir_prefix_table *table = weir_alloc(allocator, sizeof(*table));
	struct weir_rng rng = { seed };

	if (!table)
		return NULL;
	table->allocator = allocator;
	for (unsigned i = 0; i < WEIR_LENGTH(table->secret); i++)
		table->secret[i] = weir_rng_u64(&rng) | 1;
	for (unsigned number = 0; number < 2 * SHARDS; number++) {
		if (!rebuild(table, number)) {
			weir_prefix_table_destroy(table);
			return NULL;
		}
	}
	return table;
}

void weir_prefix_table_destroy(struct weir_prefix_table *table)
{
	if (!table)
		return;
	for (unsigned number = 0; number < 2 * SHARDS; number++)
		weir_free(table->allocator, shard_at(table, number));
	weir_free(table->allocator, table);
}

/* The filters. */

WEIR_INLINE unsigned long_filter_index(const struct weir_prefix_table *table, uint64_t high)
{
	return (high >> 32) * table->secret[2] >> (64 - LONG_FILTER_BITS);
}

#define set_bit(pointer, bit)                                                                      \
	atomic_store_explicit(pointer, peek(pointer) | 1ULL << (bit), memory_order_relaxed)

static void mark_filters(struct weir_prefix_table *table, struct weir_prefix prefix)
{
	const unsigned length = prefix.length, first = prefix.high >> 48;

	if (!length)
		table->has_length_0[prefix.ipv6] = true;
	else if (length > 32)
		set_bit(&table->lengths_from_33[long_filter_index(table, prefix.high)][length > 96],
			(length - 33) % 64);
	else
		for (unsigned i = first; i <= (first | 0xffffULL >> length); i++)
			set_bit(&table->lengths_to_32[prefix.ipv6][i], length - 1);
}

/* Bit N is set if a prefix of length N, up to 32, may hold the address. */
WEIR_INLINE uint64_t short_lengths(const struct weir_prefix_table *table, uint64_t high, bool ipv6)
{
	return (uint64_t)peek(&table->lengths_to_32[ipv6][high >> 48]) << 1 |
	       peek(&table->has_length_0[ipv6]);
}

int weir_prefix_table_set(struct weir_prefix_table *table, const struct weir_prefix *prefix,
			  uint64_t value)
{
	const uint64_t hash = hash_of(table, *prefix);
	const unsigned number = shard_number(hash, prefix->ipv6);
	struct shard *shard = shard_at(table, number);
	uint64_t tag;

	slot_of(shard, *prefix, hash, &tag);

	const int more = !!value - !!(tag >> TAG_LENGTH_BITS);

	if (!tag && !value)
		return 0;
	if (!tag && shard->n_used >= shard->mask / 8 * 5) {
		if (!rebuild(table, number))
			return -ENOMEM;
		shard = shard_at(table, number);
	}
	if (!tag)
		mark_filters(table, *prefix);
	fill(shard, *prefix, hash, value);
	shard->n_used += !tag;
	shard->n_live += more;
	table->n_entries += more;
	return 0;
}

/* Searches. */

uint64_t weir_prefix_table_get(const struct weir_prefix_table *table,
			       const struct weir_prefix *prefix)
{
	return value_of(table, *prefix);
}

uint64_t weir_prefix_table_find(const struct weir_prefix_table *table, struct weir_prefix *prefix,
				uint64_t floor)
{
	for (int length = prefix->length; length >= 0; length--) {
		const uint64_t value = value_of(table, weir_prefix_cut(*prefix, length));

		if (value > floor) {
			*prefix = weir_prefix_cut(*prefix, length);
			return value;
		}
	}
	return 0;
}

/* Tries the lengths `least` + N for each bit N of `lengths`, the longest first. */
WEIR_INLINE uint64_t find_among(const struct weir_prefix_table *table, struct weir_prefix address,
				uint64_t lengths, unsigned least, uint64_t floor)
{
	while (lengths) {
		const unsigned bit = (63U - __builtin_clzll(lengths)) % 64;
		const uint64_t value = value_of(table, weir_prefix_cut(address, least + bit));

		if (value > floor)
			return value;
		lengths ^= 1ULL << bit;
	}
	return 0;
}

WEIR_INLINE void prefetch_bloom(const struct weir_prefix_table *table, struct weir_prefix prefix)
{
	const uint64_t hash = hash_of(table, prefix);

	__builtin_prefetch(
		bloom_word(shard_at(table, shard_number(hash, prefix.ipv6)), hash, prefix.ipv6));
}

WEIR_INLINE struct weir_prefix longest_ipv4(uint64_t high, uint64_t lengths)
{
	return weir_prefix_cut((struct weir_prefix){ high }, 63 - __builtin_clzll(lengths));
}

/* Tries one length for every address, then the next. Each pass lets its cache misses overlap. */
static uint64_t find_ipv4(const struct weir_prefix_table *table, const uint64_t *high,
			  uint64_t among, uint64_t floor, uint64_t *values)
{
	uint64_t lengths[WEIR_BURST_MAX], hashes[WEIR_BURST_MAX], pending = 0, found = 0;
	struct shard *shards[WEIR_BURST_MAX];

	for (uint64_t left = among; left; left &= left - 1) {
		const unsigned i = __builtin_ctzll(left);

		lengths[i] = short_lengths(table, high[i], false);
		pending |= (uint64_t) !!lengths[i] << i;
	}
	while (pending) {
		uint64_t likely = 0, more = 0;

		for (uint64_t left = pending; left; left &= left - 1) {
			const unsigned i = __builtin_ctzll(left);

			hashes[i] = hash_of(table, longest_ipv4(high[i], lengths[i]));
			shards[i] = shard_at(table, shard_number(hashes[i], false));
			__builtin_prefetch(bloom_word(shards[i], hashes[i], false));
			more |= (uint64_t) !!(lengths[i] & (lengths[i] - 1)) << i;
		}
		for (uint64_t left = pending; left; left &= left - 1) {
			const unsigned i = __builtin_ctzll(left);

			likely |= (uint64_t)may_hold(shards[i], hashes[i], false) << i;
		}
		for (uint64_t left = likely; left; left &= left - 1) {
			const unsigned i = __builtin_ctzll(left);

			__builtin_prefetch(&shards[i]->words[(hashes[i] & shards[i]->mask) *
							     slot_words(false)]);
		}
		for (uint64_t left = likely; left; left &= left - 1) {
			const unsigned i = __builtin_ctzll(left);

			slot_of(shards[i], longest_ipv4(high[i], lengths[i]), hashes[i],
				&values[i]);
			values[i] >>= TAG_LENGTH_BITS;
			found |= (uint64_t)(values[i] > floor) << i;
		}
		pending = more & ~found;
		for (uint64_t left = pending; left; left &= left - 1) {
			const unsigned i = __builtin_ctzll(left);

			lengths[i] ^= 1ULL << (63 - __builtin_clzll(lengths[i]));
		}
	}
	return found;
}

static uint64_t find_ipv6(const struct weir_prefix_table *table,
			  const struct weir_addresses *addresses, uint64_t among, uint64_t floor,
			  uint64_t *values)
{
	uint64_t from_33[WEIR_BURST_MAX], from_97[WEIR_BURST_MAX], found = 0;

	for (uint64_t left = among; left; left &= left - 1) {
		const unsigned i = __builtin_ctzll(left);
		const struct weir_prefix address = { addresses->high[i], addresses->low[i], 128,
						     true };
		const _Atomic uint64_t *filter =
			table->lengths_from_33[long_filter_index(table, address.high)];

		from_33[i] = peek(&filter[0]);
		from_97[i] = peek(&filter[1]);
		if (from_97[i])
			prefetch_bloom(table,
				       weir_prefix_cut(address, 160 - __builtin_clzll(from_97[i])));
		if (from_33[i])
			prefetch_bloom(table,
				       weir_prefix_cut(address, 96 - __builtin_clzll(from_33[i])));
	}
	for (uint64_t left = among; left; left &= left - 1) {
		const unsigned i = __builtin_ctzll(left);
		const struct weir_prefix address = { addresses->high[i], addresses->low[i], 128,
						     true };

		values[i] = find_among(table, address, from_97[i], 97, floor);
		if (!values[i])
			values[i] = find_among(table, address, from_33[i], 33, floor);
		if (!values[i])
			values[i] = find_among(table, address,
					       short_lengths(table, address.high, true), 0, floor);
		found |= (uint64_t) !!values[i] << i;
	}
	return found;
}

uint64_t weir_prefix_table_find_burst(const struct weir_prefix_table *table,
				      const struct weir_addresses *addresses, uint64_t among,
				      uint64_t floor, uint64_t values[WEIR_BURST_MAX])
{
	const uint64_t found =
		find_ipv4(table, addresses->high, among & addresses->ipv4, floor, values);

	return among & addresses->ipv6
		       ? found | find_ipv6(table, addresses, among & addresses->ipv6, floor, values)
		       : found;
}

bool weir_prefix_table_next(const struct weir_prefix_table *table, struct weir_prefix_walk *walk)
{
	for (; walk->shard < 2 * SHARDS; walk->shard++, walk->slot = 0) {
		const struct shard *shard = shard_at(table, walk->shard);

		while (walk->slot <= shard->mask)
			if ((walk->value = read_slot(shard, walk->slot++, walk->shard >= SHARDS,
						     &walk->prefix)))
				return true;
	}
	return false;
}

size_t weir_prefix_table_size(const struct weir_prefix_table *table)
{
	return table->n_entries;
}

size_t weir_prefix_table_memory_bytes(const struct weir_prefix_table *table)
{
	size_t bytes = sizeof(*table);

	for (unsigned number = 0; number < 2 * SHARDS; number++)
		bytes += shard_bytes(shard_at(table, number)->mask + 1, number >= SHARDS);
	return bytes;
}
