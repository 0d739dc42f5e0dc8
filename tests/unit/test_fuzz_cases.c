/* Replays the fuzzers' seeds, and each input that once showed a fault. A fault aborts. */
#include <fcntl.h>
#include <glob.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "format/base/file.h"
#include "tests/fuzz/targets.h"

#define MAX_CASE_SIZE (64 << 10)

static void replay(const struct fuzz_target *target, const char *path)
{
	AUTO_BUFFER struct buffer file = { 0 };
	struct error err;

	assert_int_equal(file_load(AT_FDCWD, path, MAX_CASE_SIZE, &file, &err), 0);

	/* An exact copy, so that a sanitizer sees any access past the end. */
	AUTO_FREE char *copy = malloc(file.size);

	memcpy(copy, file.data, file.size);
	print_message("%s\n", path);
	target->run((struct bytes){ copy, file.size });
}

static void every_target_has_cases_and_survives_them(void **state)
{
	for (const struct fuzz_target *target = fuzz_targets; target->name; target++) {
		AUTO_BUFFER struct buffer pattern = { 0 };
		glob_t cases;

		buffer_printf(&pattern, FUZZ_CASES "/%s/*", target->name);
		assert_int_equal(glob(buffer_string(&pattern), 0, NULL, &cases), 0);
		for (size_t i = 0; i < cases.gl_pathc; i++)
			replay(target, cases.gl_pathv[i]);
		globfree(&cases);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_target_has_cases_and_survives_them),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
