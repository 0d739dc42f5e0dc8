/* Escaping of other people's text. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "format/base/text.h"
#include "tests/unit/support/random.h"

static void check(void (*append)(struct buffer *, struct bytes), struct bytes text,
		  const char *expected)
{
	AUTO_BUFFER struct buffer out = { 0 };

	append(&out, text);
	assert_string_equal(buffer_string(&out), expected);
}

/* The boundaries in table 3-7 of the Unicode standard. */
static void only_well_formed_utf8_has_a_length(void **state)
{
	static const char *const good[] = {
		"\x7f",		"\xc2\x80",	    "\xe0\xa0\x80",
		"\xed\x9f\xbf", "\xf0\x90\x80\x80", "\xf4\x8f\xbf\xbf",
	};
	static const char *const bad[] = {
		"",
		"\x80",
		"\xc1\xbf",
		"\xe0\x9f\xbf",
		"\xed\xa0\x80",
		"\xf0\x8f\xbf\xbf",
		"\xf4\x90\x80\x80",
		"\xe2\x82",
		"\xc2z",
		"\xff",
	};

	for (size_t i = 0; i < ARRAY_SIZE(good); i++)
		assert_int_equal(text_utf8_length(bytes_of(good[i])), strlen(good[i]));
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		assert_int_equal(text_utf8_length(bytes_of(bad[i])), 0);
}

static void utf8_output_escapes_only_invalid_bytes_and_nul(void **state)
{
	check(text_append_utf8, bytes_of(NULL), "");
	check(text_append_utf8, bytes_of("caf\xc3\xa9\n\xe2\x82"), "caf\xc3\xa9\n\\xe2\\x82");
	check(text_append_utf8, (struct bytes){ "a\0z", 3 }, "a\\x00z");
}

static void printable_output_cannot_steer_a_terminal(void **state)
{
	static const char override[] = { '\xe2', '\x80', '\xae', 'z', 0 };

	check(text_append_printable, bytes_of("\x1b[2J\n\x7f"), "\\x1b[2J\\x0a\\x7f");
	check(text_append_printable, bytes_of("\xc2\x9b\xc2\xa0"), "\\xc2\\x9b\xc2\xa0");
	check(text_append_printable, bytes_of(override), "\\xe2\\x80\\xaez");
}

static void escaping_twice_changes_nothing(void **state)
{
	struct random r = { 1 };

	for (int round = 0; round < 2000; round++) {
		AUTO_BUFFER struct buffer once = { 0 };
		char text[24];

		random_fill(&r, text, sizeof(text));
		text_append_printable(&once, (struct bytes){ text, sizeof(text) });

		const char *expected = buffer_string(&once);
		check(text_append_printable, buffer_bytes(&once), expected);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_well_formed_utf8_has_a_length),
		cmocka_unit_test(utf8_output_escapes_only_invalid_bytes_and_nul),
		cmocka_unit_test(printable_output_cannot_steer_a_terminal),
		cmocka_unit_test(escaping_twice_changes_nothing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
