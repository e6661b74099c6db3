/* SPDX-License-Identifier: BSD-3-Clause */
/* Input: a KEY. One that is accepted must print as text that means the same, and must work. */
#include "tests/unit/frame_promises.h"
#include "tests/unit/frames.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_spec(const struct weir_key_spec *spec, uint64_t seed)
{
	char text[WEIR_KEY_SPEC_TEXT_SIZE];
	struct weir_rng rng = { seed };
	struct weir_key_spec again;
	struct weir_keyer keyer;
	struct weir_err err;
	struct frame frame;

	if (weir_key_spec_parse(weir_key_spec_format(spec, text), &again, &err) ||
	    memcmp(spec, &again, sizeof(again)) != 0)
		abort();
	weir_keyer_init(&keyer, spec, WEIR_LINK_ETHERNET, seed);
	frame_random(&frame, &rng);
	if (broken_promise(&keyer, frame.data, frame.len))
		abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *text = strndup((const char *)data, size);
	struct weir_key_spec spec;
	struct weir_err err = { "" };

	if (weir_key_spec_parse(text, &spec, &err) == 0)
		check_spec(&spec, size);
	else if (!*err.text)
		abort();
	free(text);
	return 0;
}
