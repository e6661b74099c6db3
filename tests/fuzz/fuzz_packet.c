/* SPDX-License-Identifier: BSD-3-Clause */
/* Input: a byte that picks the link type, one that picks the KEY, and then a frame. */
#include "tests/unit/frame_promises.h"
#include "tests/unit/frames.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct weir_key_spec spec;
	struct weir_keyer keyer;
	struct weir_err err;

	if (size < 2)
		return 0;
	if (weir_key_spec_parse(sample_keys[data[1] % WEIR_LENGTH(sample_keys)], &spec, &err))
		abort();
	weir_keyer_init(&keyer, &spec, data[0] % (WEIR_LINK_OTHER + 1), 1);

	const char *broken = broken_promise(&keyer, data + 2, size - 2);

	if (broken) {
		fprintf(stderr, "broken: %s\n", broken);
		abort();
	}
	return 0;
}
