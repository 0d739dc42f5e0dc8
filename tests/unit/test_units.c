/* Numbers, times and sizes. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "format/base/units.h"

static void numbers_parse_whole_or_not_at_all(void **state)
{
	static const char *const bad[] = {
		"",
		"0x",
		"-1",
		"+1",
		" 1",
		"1 ",
		"1a",
		"18446744073709551616",
		"0x10000000000000000",
	};
	uint64_t value;

	assert_true(units_parse_u64(bytes_of("010"), &value));
	assert_int_equal(value, 10);
	assert_true(units_parse_u64(bytes_of("0xfF"), &value));
	assert_int_equal(value, 255);
	assert_true(units_parse_u64(bytes_of("18446744073709551615"), &value));
	assert_int_equal(value, UINT64_MAX);
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		assert_false(units_parse_u64(bytes_of(bad[i]), &value));
}

static void times_parse_exactly(void **state)
{
	static const struct {
		const char *text;
		int64_t ns;
	} cases[] = {
		{ "250us", 250000 },	{ "16.667ms", 16667000 }, { "1.5s", 1500000000 },
		{ "2m", 120000000000 }, { "0.1h", 360000000000 }, { "3", 3000000000 },
		{ ".000000001", 1 },
	};
	struct error err;
	int64_t ns;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_int_equal(units_parse_time(cases[i].text, &ns, &err), 0);
		assert_int_equal(ns, cases[i].ns);
	}
}

static void bad_times_are_named_in_the_error(void **state)
{
	static const char *const bad[] = {
		"",    ".",   "ms",  "0",  "0.1ns",    "-1s",
		"1e3", "nan", "1 s", "5x", "9999999h", "99999999999999999999999",
	};
	struct error err;
	int64_t ns;

	for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
		assert_int_equal(units_parse_time(bad[i], &ns, &err), -1);
		assert_non_null(strstr(err.text, bad[i]));
	}
}

static void sizes_are_powers_of_1024(void **state)
{
	struct error err;
	uint64_t size;

	assert_int_equal(units_parse_size("64K", &size, &err), 0);
	assert_int_equal(size, 65536);
	assert_int_equal(units_parse_size("1.5GiB", &size, &err), 0);
	assert_int_equal(size, 1610612736);
	assert_int_equal(units_parse_size("0M", &size, &err), -1);
	assert_int_equal(units_parse_size("99999999999G", &size, &err), -1);
}

static void output_has_three_digits_and_rounds_into_the_next_unit(void **state)
{
	assert_string_equal(units_time(0).text, "0 ns");
	assert_string_equal(units_time(999).text, "999 ns");
	assert_string_equal(units_time(3614000).text, "3.61 ms");
	assert_string_equal(units_time(9996).text, "10.0 us");
	assert_string_equal(units_time(999600).text, "1.00 ms");
	assert_string_equal(units_time(-25040).text, "-25.0 us");
	assert_string_equal(units_time(INT64_MIN).text, "-9223372037 s");
	assert_string_equal(units_size(1023).text, "1023 B");
	assert_string_equal(units_size(1258291).text, "1.20 MiB");
}

static void counts_group_thousands(void **state)
{
	assert_string_equal(units_count(999).text, "999");
	assert_string_equal(units_count(53507).text, "53,507");
	assert_string_equal(units_count(UINT64_MAX).text, "18,446,744,073,709,551,615");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(numbers_parse_whole_or_not_at_all),
		cmocka_unit_test(times_parse_exactly),
		cmocka_unit_test(bad_times_are_named_in_the_error),
		cmocka_unit_test(sizes_are_powers_of_1024),
		cmocka_unit_test(output_has_three_digits_and_rounds_into_the_next_unit),
		cmocka_unit_test(counts_group_thousands),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
