/* SPDX-License-Identifier: BSD-3-Clause */
#include "dpdk_app/match/field_tests.h"

#include "dpdk_app/simd.h"

#include <string.h>

/* Frames are rarely longer, so a test further in would leave nearly all of them undecided. */
#define FIELD_END_MAX 256

/* What is known of the filter machine's two registers at an instruction. */
struct registers {
	uint32_t pc;
	uint32_t offset, size, mask; /* A holds these bytes under this mask; size 0 if unknown */
	uint32_t x;                  /* 0 if unknown */
};

struct lifter {
	const struct bpf_insn *code;
	struct weir_field_tests *out;
	unsigned n_started, n_tests;
	struct registers made_at[WEIR_FIELD_TESTS_MAX];
};

static uint16_t lift(struct lifter *lifter, struct registers at);

/*
 * Adds the test that the instruction at `at` makes of A, unless another path
 * has. Its successors are added first, so tests only ever lead to earlier ones.
 */
static uint16_t add_test(struct lifter *lifter, struct registers at, uint32_t low, uint32_t high,
			 struct registers inside, struct registers outside)
{
	for (unsigned i = 0; i < lifter->n_tests; i++)
		if (memcmp(&lifter->made_at[i], &at, sizeof(at)) == 0)
			return WEIR_FIELD_FIRST_TEST + i;
	if (!at.size || at.offset > FIELD_END_MAX - at.size ||
	    lifter->n_started == WEIR_FIELD_TESTS_MAX)
		return WEIR_FIELD_UNDECIDED;
	lifter->n_started++;

	struct weir_field_test test = { .mask = at.mask, .low = low, .span = high - low };

	test.inside = lift(lifter, inside);
	test.outside = lift(lifter, outside);
	lifter->made_at[lifter->n_tests] = at;
	lifter->out->tests[lifter->n_tests] = test;
	return WEIR_FIELD_FIRST_TEST + lifter->n_tests++;
}

static uint16_t lift_branch(struct lifter *lifter, struct registers at)
{
	const struct bpf_insn *insn = &lifter->code[at.pc];
	struct registers taken = at, other = at;

	taken.pc += 1 + insn->jt;
	other.pc += 1 + insn->jf;
	if (BPF_OP(insn->code) == BPF_JSET) {
		at.mask &= insn->k;
		return add_test(lifter, at, 0, 0, other, taken);
	}
	/* A is at most its mask, which also keeps the bounds within the field when shifted. */
	if (insn->k > at.mask)
		return add_test(lifter, at, 0, at.mask, other, other);
	if (BPF_OP(insn->code) == BPF_JGT)
		return add_test(lifter, at, 0, insn->k, other, taken);
	return add_test(lifter, at, insn->k, BPF_OP(insn->code) == BPF_JEQ ? insn->k : at.mask,
			taken, other);
}

/* X is to hold the length of an IPv4 header. Only the usual 20 bytes are followed. */
static uint16_t lift_header_length(struct lifter *lifter, struct registers at)
{
	const struct registers usual = { .pc = at.pc + 1, .x = WEIR_IPV4_BYTES };
	const struct registers unusual = { .pc = at.pc + 1 };
	const struct registers length = { at.pc, lifter->code[at.pc].k, 1, 0xf };

	return add_test(lifter, length, WEIR_IPV4_BYTES / 4, WEIR_IPV4_BYTES / 4, usual, unusual);
}

/* False unless the load surely lies within the frames that the tests are given. */
static bool load(struct lifter *lifter, struct registers *at, const struct bpf_insn *insn)
{
	const bool indexed = BPF_MODE(insn->code) == BPF_IND;

	if ((indexed && !at->x) || insn->k >= FIELD_END_MAX)
		return false;
	at->offset = insn->k + (indexed ? at->x : 0);
	at->size = BPF_SIZE(insn->code) == BPF_W ? 4 : BPF_SIZE(insn->code) == BPF_H ? 2 : 1;
	at->mask = UINT32_MAX >> (32 - 8 * at->size);
	lifter->out->min_len = WEIR_MAX(lifter->out->min_len, at->offset + at->size);
	return true;
}

/* Follows the program to its next test or verdict. */
static uint16_t lift(struct lifter *lifter, struct registers at)
{
	for (;; at.pc++) {
		const struct bpf_insn *insn = &lifter->code[at.pc];

		switch (insn->code) {
		case BPF_RET | BPF_K:
			return insn->k ? WEIR_FIELD_ACCEPT : WEIR_FIELD_REJECT;
		case BPF_LD | BPF_ABS: /* BPF_W is zero */
		case BPF_LD | BPF_ABS | BPF_H:
		case BPF_LD | BPF_ABS | BPF_B:
		case BPF_LD | BPF_IND:
		case BPF_LD | BPF_IND | BPF_H:
		case BPF_LD | BPF_IND | BPF_B:
			if (!load(lifter, &at, insn))
				return WEIR_FIELD_UNDECIDED;
			break;
		case BPF_ALU | BPF_AND | BPF_K:
			at.mask &= insn->k;
			break;
		case BPF_LDX | BPF_MSH | BPF_B:
			return lift_header_length(lifter, at);
		case BPF_JMP | BPF_JEQ | BPF_K:
		case BPF_JMP | BPF_JGT | BPF_K:
		case BPF_JMP | BPF_JGE | BPF_K:
		case BPF_JMP | BPF_JSET | BPF_K:
			return lift_branch(lifter, at);
		default:
			return WEIR_FIELD_UNDECIDED;
		}
	}
}

/* Covers the bytes that the tests read with few fields, and moves each test into its field. */
static bool assign_fields(struct lifter *lifter)
{
	struct weir_field_tests *out = lifter->out;
	unsigned n_fields = 0;

	for (uint32_t offset = 0; offset < FIELD_END_MAX; offset++) {
		for (unsigned i = 0; i < lifter->n_tests; i++) {
			const uint32_t end = offset + lifter->made_at[i].size;
			struct weir_field_test *test = &out->tests[i];

			if (lifter->made_at[i].offset != offset)
				continue;
			if (!n_fields || end > out->offsets[n_fields - 1] + 4) {
				if (n_fields == WEIR_FIELDS_MAX)
					return false;
				out->offsets[n_fields++] = offset;
				out->min_len = WEIR_MAX(out->min_len, offset + 4);
			}
			const unsigned shift = 8 * (out->offsets[n_fields - 1] + 4 - end);

			test->field = n_fields - 1;
			test->mask <<= shift;
			test->low <<= shift;
			test->span <<= shift;
		}
	}
	return true;
}

void weir_field_tests_lift(struct weir_field_tests *tests, const struct bpf_program *program)
{
	struct lifter lifter = { .code = program->bf_insns, .out = tests };

	tests->avx2 = weir_may_use_avx2();
	tests->min_len = 0;
	tests->start = lift(&lifter, (struct registers){ 0 });
	if (!assign_fields(&lifter))
		tests->start = WEIR_FIELD_UNDECIDED;
}

/* The compiler maps these to SSE2 or NEON, which every target has. */
typedef uint32_t lanes __attribute__((vector_size(16)));
typedef int32_t signed_lanes __attribute__((vector_size(16)));
typedef uint8_t byte_lanes __attribute__((vector_size(16)));
#define N_LANES 4

/* A bit for each value of up to eight groups that fails the test. */
static uint32_t outside_bits(const struct weir_field_test *test, const lanes *groups,
			     unsigned n_groups)
{
	/* SSE2 compares only signed numbers, so both sides are moved by half the range. */
	const uint32_t bias = 0x80000000U - test->low;
	const int32_t limit = (int32_t)(test->span + 0x80000000U);
	lanes bits = { 0 };

	while (n_groups--)
		bits = (bits << N_LANES) -
		       (lanes)((signed_lanes)((groups[n_groups] & test->mask) + bias) > limit);
	return bits[0] | bits[1] << 1 | bits[2] << 2 | bits[3] << 3;
}

#ifdef WEIR_AVX2
/* The same for any even number of groups. */
WEIR_AVX2 static uint64_t outside_bits_avx2(const struct weir_field_test *test, const lanes *groups,
					    unsigned n_groups)
{
	const __m256i mask = _mm256_set1_epi32((int)test->mask);
	const __m256i bias = _mm256_set1_epi32((int)(0x80000000U - test->low));
	const __m256i limit = _mm256_set1_epi32((int)(test->span + 0x80000000U));
	uint64_t bits = 0;

#pragma GCC unroll 8
	for (unsigned i = 0; i < WEIR_BURST_MAX / N_LANES; i += 2) {
		if (i == n_groups)
			break;
		const __m256i values = _mm256_lddqu_si256((const __m256i *)&groups[i]);
		const __m256i outside = _mm256_cmpgt_epi32(
			_mm256_add_epi32(_mm256_and_si256(values, mask), bias), limit);

		bits |= (uint64_t)_mm256_movemask_ps(_mm256_castsi256_ps(outside)) << i * N_LANES;
	}
	return bits;
}
#endif

static uint64_t outside_mask(const struct weir_field_tests *tests,
			     const struct weir_field_test *test, const lanes *groups,
			     unsigned n_groups)
{
#ifdef WEIR_AVX2
	if (tests->avx2)
		return outside_bits_avx2(test, groups, n_groups);
#endif
	if (n_groups <= 8)
		return outside_bits(test, groups, n_groups);
	return outside_bits(test, groups, 8) |
	       (uint64_t)outside_bits(test, groups + 8, n_groups - 8) << 32;
}

/* Lists where to read each frame, in whole pairs of groups. Returns those that are too short. */
static uint64_t locate(const struct weir_frame *frames, unsigned n, uint32_t min_len,
		       const uint8_t **data)
{
	static const uint8_t blank[FIELD_END_MAX + 4];
	uint64_t too_short = 0;

#pragma GCC unroll 4
	for (size_t i = 0; i < n; i++) {
		data[i] = frames[i].data;
		if (weir_unlikely(frames[i].len < min_len)) {
			data[i] = blank;
			too_short |= 1ULL << i;
		}
	}
	for (unsigned i = n; i % (2 * N_LANES); i++)
		data[i] = blank;
	return too_short;
}

static void read_column(lanes *groups, const uint8_t *const *data, unsigned n_groups,
			uint32_t offset)
{
#pragma GCC unroll 2
	for (size_t group = 0; group < n_groups; group++, data += N_LANES) {
		/* NOLINTNEXTLINE(clang-analyzer-core.CallAndMessage): locate() fills each group */
		const byte_lanes bytes = (byte_lanes)(lanes){ weir_load32(data[0], offset),
							      weir_load32(data[1], offset),
							      weir_load32(data[2], offset),
							      weir_load32(data[3], offset) };

		groups[group] = (lanes)__builtin_shufflevector(bytes, bytes, 3, 2, 1, 0, 7, 6, 5, 4,
							       11, 10, 9, 8, 15, 14, 13, 12);
	}
}

uint64_t weir_field_tests_run(const struct weir_field_tests *tests, const struct weir_frame *frames,
			      uint64_t among, uint64_t *undecided)
{
	const unsigned n = among ? 64 - __builtin_clzll(among) : 0;
	const unsigned n_groups = RTE_ALIGN_CEIL(n, 2 * N_LANES) / N_LANES;
	uint64_t reached[WEIR_FIELD_FIRST_TEST + WEIR_FIELD_TESTS_MAX];
	const uint8_t *data[WEIR_BURST_MAX];
	lanes columns[WEIR_FIELDS_MAX][WEIR_BURST_MAX / N_LANES];
	uint32_t have_column = 0;
	const uint64_t too_short = locate(frames, n, tests->min_len, data) & among;

	memset(reached, 0, WEIR_MAX(tests->start, WEIR_FIELD_FIRST_TEST) * sizeof(*reached));
	reached[tests->start] = among & ~too_short;
	for (unsigned i = tests->start; i >= WEIR_FIELD_FIRST_TEST; i--) {
		const struct weir_field_test *test = &tests->tests[i - WEIR_FIELD_FIRST_TEST];
		lanes *column = columns[test->field];

		if (!reached[i])
			continue;
		if (!(have_column >> test->field & 1))
			read_column(column, data, n_groups, tests->offsets[test->field]);
		have_column |= 1U << test->field;

		const uint64_t outside = outside_mask(tests, test, column, n_groups);

		reached[test->inside] |= reached[i] & ~outside;
		reached[test->outside] |= reached[i] & outside;
	}
	*undecided = reached[WEIR_FIELD_UNDECIDED] | too_short;
	return reached[WEIR_FIELD_ACCEPT];
}
