/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The cost of reading a frame: 64-byte UDP frames of 1024
 * connections, in both directions, in bursts of 32 from a warm cache. Peers are
 * the general parser and libpcap's interpreter. Gives the best of many rounds.
 */
#include "core/key/key.h"
#include "core/packet/protect.h"
#include "dpdk_app/match/match.h"
#include "tests/unit/bare_frames.h"
#include "tests/unit/frames.h"

#include <rte_vect.h>
#include <string.h>
#include <time.h>

#define N_FRAMES 1024
#define BURST 32

static uint8_t store[N_FRAMES][64];
static struct weir_frame frames[N_FRAMES];
static struct weir_keyer flow;
static struct weir_match *match;
static struct weir_key keys[BURST];
static volatile uint64_t sink;

/* As a packet that has just arrived. WEIR_VIEW would clear the headers too, which takes longer. */
WEIR_INLINE struct weir_view fresh_view(struct weir_frame frame)
{
	static struct weir_headers headers;
	static uint8_t form;

	form = 0;
	return (struct weir_view){ frame.data, frame.len, frame.len, flow.link, &form, &headers };
}

static uint64_t protection(const struct weir_frame *burst)
{
	uint64_t sum = 0;

	for (int i = 0; i < BURST; i++)
		sum += weir_view_protocol(fresh_view(burst[i]));
	return sum;
}

static uint64_t key_and_hash(const struct weir_frame *burst)
{
	for (int i = 0; i < BURST; i++)
		weir_key_of_view(&flow, fresh_view(burst[i]), &keys[i]);
	return keys[0].hash;
}

static uint64_t general_key(const struct weir_frame *burst)
{
	for (int i = 0; i < BURST; i++) {
		key_words_by_parser(&flow, fresh_view(burst[i]), &keys[i]);
		keys[i].hash = weir_key_hash(&flow, keys[i].words, keys[i].n_words);
	}
	return keys[0].hash;
}

static uint64_t match_burst(const struct weir_frame *burst)
{
	return weir_match_burst(match, burst, NULL, weir_burst_mask(BURST));
}

static uint64_t match_libpcap(const struct weir_frame *burst)
{
	uint64_t sum = 0;

	for (int i = 0; i < BURST; i++)
		sum += weir_match_frame(match, burst[i].data, burst[i].len, burst[i].len);
	return sum;
}

static uint64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * WEIR_NS_PER_S + now.tv_nsec;
}

/* Directions are drawn afresh for each round, or the branch predictor would learn them. */
static void make_frames(const struct frame *model, uint32_t ports, struct weir_rng *rng)
{
	const uint32_t address_bytes = ports == WEIR_PLAIN4_PORTS ? 4 : 16;

	for (unsigned i = 0; i < N_FRAMES; i++) {
		const bool reply = weir_rng_below(rng, 2);
		const uint16_t pair[2] = { weir_be16(20000 + i), weir_be16(53) };

		memcpy(store[i], model->data, sizeof(store[i]));
		store[i][ports - address_bytes - 1] = reply ? 2 : 1;
		store[i][ports - 1] = reply ? 1 : 2;
		memcpy(store[i] + ports, &pair[reply], 2);
		memcpy(store[i] + ports + 2, &pair[!reply], 2);
		frames[i] = (struct weir_frame){ store[i], sizeof(store[i]) };
	}
}

static double ns_per_frame(uint64_t (*work)(const struct weir_frame *), const char *hex,
			   uint32_t ports)
{
	const struct frame model = frame_of(hex);
	struct weir_rng rng = { 1 };
	uint64_t best = WEIR_NEVER;

	for (int round = 0; round < 2000; round++) {
		make_frames(&model, ports, &rng);
		const uint64_t start = now_ns();

		for (unsigned i = 0; i < N_FRAMES; i += BURST)
			sink = work(&frames[i]);
		const uint64_t took = now_ns() - start;

		best = WEIR_MIN(best, took);
	}
	return (double)best / N_FRAMES;
}

int main(void)
{
	static const struct {
		const char *name;
		uint64_t (*work)(const struct weir_frame *burst);
	} cases[] = {
		{ "protection", protection },
		{ "flow key and hash", key_and_hash },
		{ "  by the general parser", general_key },
		{ "match \"udp dst port 53\"", match_burst },
		{ "  by libpcap", match_libpcap },
	};
	struct weir_err err;

	rte_vect_set_max_simd_bitwidth(RTE_VECT_DEFAULT_SIMD_BITWIDTH); /* as EAL would */
	weir_keyer_init(&flow, &(struct weir_key_spec){ .parts = WEIR_KEY_FLOW },
			WEIR_LINK_ETHERNET, 1);
	if (weir_match_compile("udp dst port 53", 1, &match, &err))
		return 1;
	printf("%-26s %6s %6s\n", "ns per frame", "IPv4", "IPv6");
	for (size_t i = 0; i < WEIR_LENGTH(cases); i++)
		printf("%-26s %6.1f %6.1f\n", cases[i].name,
		       ns_per_frame(cases[i].work, MACS "0800" IP4("11") UDP, WEIR_PLAIN4_PORTS),
		       ns_per_frame(cases[i].work, MACS "86dd" IP6("11") UDP, WEIR_PLAIN6_PORTS));
	weir_match_free(match);
	return 0;
}
