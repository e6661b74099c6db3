/* SPDX-License-Identifier: BSD-3-Clause */
#include "dpdk_app/match/match.h"

#include "dpdk_app/match/field_tests.h"
#include "dpdk_app/simd.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

/*
 * libpcap's optimiser can take half a second over a long expression, and a change
 * asks for each one several times: to check a line, and again to build the graph.
 * So an expression is compiled once, and kept for a while after its last use.
 */
#define UNUSED_KEPT 256

struct weir_match {
	struct bpf_program program;
	struct weir_field_tests tests;

	TAILQ_ENTRY(weir_match) in_cache;
	unsigned refs;
	int dlt;
	char expr[];
};

static TAILQ_HEAD(, weir_match) cache = TAILQ_HEAD_INITIALIZER(cache); /* longest unused first */
static unsigned n_unused;

/*
 * Compiles as for a capture file, here an empty one. With pcap_open_dead, `ip6`
 * on BSD loopback would mean Linux's address family, and `inbound` would
 * compile to something that only a kernel can run.
 */
static int compile(struct bpf_program *program, const char *expr, int dlt, struct weir_err *err)
{
	struct pcap_file_header header = {
		.magic = 0xa1b2c3d4,
		.version_major = PCAP_VERSION_MAJOR,
		.version_minor = PCAP_VERSION_MINOR,
		.linktype = dlt,
	};
	char reason[PCAP_ERRBUF_SIZE];
	FILE *file = fmemopen(&header, sizeof(header), "r");

	if (!file)
		return weir_fail(err, -ENOMEM, "out of memory");
	pcap_t *pcap = pcap_fopen_offline(file, reason);
	int ret = 0;

	if (!pcap) {
		fclose(file);
		return weir_fail(err, -EINVAL, "cannot compile an expression: %s", reason);
	}
	if (pcap_compile(pcap, program, expr, 1, PCAP_NETMASK_UNKNOWN) != 0)
		ret = weir_fail(err, -EINVAL, "bad expression \"%.200s\": %s", expr,
				pcap_geterr(pcap));
	pcap_close(pcap);
	return ret;
}

static struct weir_match *find_cached(const char *expr, int dlt)
{
	for (struct weir_match *match = TAILQ_FIRST(&cache); match;
	     match = TAILQ_NEXT(match, in_cache))
		if (match->dlt == dlt && match->tests.avx2 == weir_may_use_avx2() &&
		    !strcmp(match->expr, expr))
			return match;
	return NULL;
}

int weir_match_compile(const char *expr, int dlt, struct weir_match **result, struct weir_err *err)
{
	struct weir_match *match = find_cached(expr, dlt);
	int ret;

	if (match) {
		n_unused -= !match->refs++;
		*result = match;
		return 0;
	}
	match = calloc(1, sizeof(*match) + strlen(expr) + 1);
	if (!match)
		return weir_fail(err, -ENOMEM, "out of memory");
	if ((ret = compile(&match->program, expr, dlt, err))) {
		free(match);
		return ret;
	}
	weir_field_tests_lift(&match->tests, &match->program);
	match->refs = 1;
	match->dlt = dlt;
	memcpy(match->expr, expr, strlen(expr));
	TAILQ_INSERT_TAIL(&cache, match, in_cache);
	*result = match;
	return 0;
}

int weir_match_compile_ip(const char *expr, struct weir_match **match, struct weir_err *err)
{
	const int status = weir_match_compile(expr, DLT_RAW, match, err);

	if (status)
		weir_err_prefix(err, "match-ip sees only the IP packet: ");
	return status;
}

void weir_match_free(struct weir_match *match)
{
	if (!match || --match->refs)
		return;
	TAILQ_REMOVE(&cache, match, in_cache);
	TAILQ_INSERT_TAIL(&cache, match, in_cache);
	if (n_unused < UNUSED_KEPT) {
		n_unused++;
		return;
	}
	for (match = TAILQ_FIRST(&cache); match->refs;)
		match = TAILQ_NEXT(match, in_cache);
	TAILQ_REMOVE(&cache, match, in_cache);
	pcap_freecode(&match->program);
	free(match);
}

bool weir_match_frame(const struct weir_match *match, const uint8_t *data, uint32_t len,
		      uint32_t wire_len)
{
	return bpf_filter(match->program.bf_insns, data, wire_len, len) != 0;
}

uint64_t weir_match_burst(const struct weir_match *match, const struct weir_frame *frames,
			  const uint32_t *wire_lens, uint64_t among)
{
	uint64_t undecided;
	uint64_t matches = weir_field_tests_run(&match->tests, frames, among, &undecided);

	for (; undecided; undecided &= undecided - 1) {
		const unsigned i = __builtin_ctzll(undecided);
		const uint32_t wire_len = wire_lens ? wire_lens[i] : frames[i].len;

		matches |=
			(uint64_t)weir_match_frame(match, frames[i].data, frames[i].len, wire_len)
			<< i;
	}
	return matches;
}
