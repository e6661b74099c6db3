/* SPDX-License-Identifier: BSD-3-Clause */
/* Fields store and print members of every size, and a wrong declaration is found. */
#include "config/field.h"
#include "tests/unit/language.h"

struct members {
	uint8_t u8;
	bool on;
	uint16_t u16;
	uint32_t u32;
	uint64_t u64;
	char eight[sizeof(char *)];
	const char *pointer;
	int port;
	int32_t reading;
};

#define FIELD(type, member, ...)                                                                   \
	(&(const struct weir_field){ #member, NULL, type, WEIR_MEMBER(struct members, member),     \
				     __VA_ARGS__ })
#define CHOICE(member, words, first)                                                               \
	(&(const struct weir_field){ #member, words, WEIR_FIELD_CHOICE,                            \
				     WEIR_MEMBER(struct members, member), .zero = (first) })

static struct members members;

/* The word must print as it was given, and no other member may change. */
static void assert_kept(const struct weir_field *field, const char *word)
{
	const uint8_t *bytes = (const uint8_t *)&members;
	char text[64] = "";
	FILE *out = fmemopen(text, sizeof(text), "w");

	memset(&members, 0xa5, sizeof(members));
	assert_ok(weir_field_parse(field, word, &members, &err));
	weir_field_print(field, &members, out);
	fclose(out);
	assert_string_equal(text, word);
	for (size_t i = 0; i < sizeof(members); i++)
		if (i < field->offset || i >= field->offset + field->size)
			assert_int_equal(bytes[i], 0xa5);
}

static void numbers_of_every_size_keep_their_value_and_their_neighbours(void **state)
{
	assert_kept(FIELD(WEIR_FIELD_NUMBER, u8, .max = 255), "200");
	assert_int_equal(members.u8, 200);
	assert_kept(FIELD(WEIR_FIELD_NUMBER, u16, .max = 65535), "40000");
	assert_int_equal(members.u16, 40000);
	assert_kept(FIELD(WEIR_FIELD_NUMBER, u32, .max = UINT32_MAX), "4000000000");
	assert_int_equal(members.u32, 4000000000U);
	assert_kept(FIELD(WEIR_FIELD_NUMBER, u64, .max = UINT64_MAX), "5000000000");
	assert_int_equal(members.u64, 5000000000);
}

static void a_number_that_its_member_cannot_hold_is_refused(void **state)
{
	assert_refused(
		weir_field_parse(FIELD(WEIR_FIELD_NUMBER, u8, .max = 1000), "256", &members, &err),
		"to 255");
	assert_refused(weir_field_parse(FIELD(WEIR_FIELD_NUMBER, u16), "65536", &members, &err),
		       "to 65535");
	assert_refused(weir_field_parse(FIELD(WEIR_FIELD_THRESHOLD, reading, .max = UINT32_MAX),
					"4294967295", &members, &err),
		       "to 2147483647");
}

static void a_choice_numbers_its_words(void **state)
{
	assert_kept(CHOICE(on, "on|off", "off"), "on");
	assert_true(members.on);
	assert_kept(CHOICE(u16, "on|once", "once"), "on");
	assert_kept(CHOICE(u32, "down|off|up", "off"), "off");
	assert_int_equal(members.u32, 0);
	assert_kept(CHOICE(u32, "down|off|up", "off"), "down");
	assert_int_equal(members.u32, 1);
	assert_kept(CHOICE(u8, "down|off|up", "off"), "up");
	assert_int_equal(members.u8, 2);
}

static void text_is_copied_unless_the_field_asks_for_a_pointer(void **state)
{
	static const char word[] = "pointed-to";

	assert_kept(FIELD(WEIR_FIELD_NAME, eight), "abc");
	assert_string_equal(members.eight, "abc");
	assert_refused(weir_field_parse(FIELD(WEIR_FIELD_NAME, eight), word, &members, &err),
		       "too long");
	assert_kept(FIELD(WEIR_FIELD_NAME, pointer, .by_pointer = true), word);
	assert_ptr_equal(members.pointer, word);
}

static void ports_and_readings_print_as_they_parse(void **state)
{
	assert_kept(FIELD(WEIR_FIELD_PORTS, port, .max = 9), "all");
	assert_kept(FIELD(WEIR_FIELD_PORTS, port, .max = 9), "7");
	assert_kept(FIELD(WEIR_FIELD_READING, reading), "41.25");
	assert_kept(FIELD(WEIR_FIELD_READING, reading), "-1");
}

static int check(const struct weir_field *field, size_t size)
{
	const struct weir_field fields[] = { *field, { NULL } };

	return weir_options_check(&(struct weir_options){ fields, &members, size }, &err);
}

static void a_wrong_declaration_is_named(void **state)
{
	const size_t size = sizeof(members);

	assert_ok(check(FIELD(WEIR_FIELD_TIME, u64), size));
	assert_refused(check(FIELD(WEIR_FIELD_TIME, u32), size),
		       "'u32': its member has the wrong size");
	assert_refused(check(FIELD(WEIR_FIELD_FRACTION, u16), size), "wrong size");
	assert_refused(check(FIELD(WEIR_FIELD_RATE, u64), size), "wrong size");
	assert_refused(check(FIELD(WEIR_FIELD_KEY, u8), size), "wrong size");
	assert_refused(check(CHOICE(on, "on|off", NULL), size), "`zero`");
	assert_refused(check(FIELD(WEIR_FIELD_TIME, u64), 8), "outside the struct");
	assert_refused(check(FIELD(WEIR_FIELD_NAME, pointer, .by_pointer = true), size),
		       "outlives");
}

static void each_option_has_a_bit_and_no_more_are_allowed(void **state)
{
	struct weir_field fields[WEIR_OPTIONS_MAX + 2] = { 0 };
	const struct weir_options options = { fields, &members, sizeof(members) };
	char keywords[WEIR_OPTIONS_MAX + 1][8];
	uint32_t given;

	for (unsigned i = 0; i <= WEIR_OPTIONS_MAX; i++) {
		snprintf(keywords[i], sizeof(keywords[i]), "o%u", i);
		fields[i] = *FIELD(WEIR_FIELD_NUMBER, u8);
		fields[i].keyword = keywords[i];
	}
	assert_refused(weir_options_check(&options, &err), "'o32': there are too many");
	fields[WEIR_OPTIONS_MAX].keyword = NULL;
	assert_ok(weir_options_check(&options, &err));
	assert_ok(weir_options_parse(&options, (const char *[]){ "o31", "1" }, 2, &members, &given,
				     &err));
	assert_int_equal(given, 1U << 31);
	fields[1].keyword = "o0";
	assert_refused(weir_options_check(&options, &err), "declared twice");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(numbers_of_every_size_keep_their_value_and_their_neighbours),
		cmocka_unit_test(a_number_that_its_member_cannot_hold_is_refused),
		cmocka_unit_test(a_choice_numbers_its_words),
		cmocka_unit_test(text_is_copied_unless_the_field_asks_for_a_pointer),
		cmocka_unit_test(ports_and_readings_print_as_they_parse),
		cmocka_unit_test(a_wrong_declaration_is_named),
		cmocka_unit_test(each_option_has_a_bit_and_no_more_are_allowed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
