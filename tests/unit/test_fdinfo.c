/* The parser of DRM fdinfo. The keys are those of the kernel's drm-usage-stats.rst. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "format/base/buffer.h"
#include "record/sensors/fdinfo.h"

#define CLIENT "pos:\t0\ndrm-driver:\tamdgpu\ndrm-pdev:\t0000:03:00.0\ndrm-client-id:\t42\n"

static int64_t value_of(const char *text, const char *name)
{
	struct fdinfo info;

	assert_true(fdinfo_parse(bytes_of(text), &info));
	assert_int_equal(info.client, 42);

	const struct fdinfo_value *value = fdinfo_find(&info, name);

	return value ? value->value : UNKNOWN;
}

static void values_come_in_base_units(void **state)
{
	assert_int_equal(value_of(CLIENT "drm-engine-gfx:\t5000000000 ns\n", "engine_gfx"),
			 5000000000);
	assert_int_equal(value_of(CLIENT "drm-memory-gtt: \t3 KiB\n", "memory_gtt"), 3072);
	assert_int_equal(value_of(CLIENT "drm-resident-vram0:\t8192 MiB\n", "resident_vram0"),
			 8589934592);
	assert_int_equal(value_of(CLIENT "drm-resident-gtt:\t0\n", "resident_gtt"), 0);
	assert_int_equal(value_of(CLIENT "drm-total-cycles-rcs:\t9\n", "total_cycles_rcs"), 9);
}

static void a_repeated_key_is_added_up(void **state)
{
	assert_int_equal(
		value_of(CLIENT "drm-engine-dec:\t5 ns\ndrm-engine-dec:\t7 ns\n", "engine_dec"),
		12);
}

static void what_is_not_understood_is_left_out(void **state)
{
	static const char *const texts[] = {
		CLIENT "drm-engine-capacity-video:\t2 ns\n",
		CLIENT "drm-engine-gfx:\t5 ms\n",
		CLIENT "drm-engine-gfx:\t-5 ns\n",
		CLIENT "drm-engine-gfx:\n",
		CLIENT "drm-memory-vram:\t9007199254740992 KiB\n",
		CLIENT "drm-memory-vram:\t12",
		CLIENT "drm-engine-with-a-name-that-is-longer-than-any-has:\t5 ns\n",
	};
	struct fdinfo info;

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
		assert_true(fdinfo_parse(bytes_of(texts[i]), &info));
		assert_int_equal(info.count, 0);
	}
}

static void other_files_are_no_clients(void **state)
{
	struct fdinfo info;

	assert_false(fdinfo_parse(bytes_of(NULL), &info));
	assert_false(fdinfo_parse(bytes_of("pos:\t0\nvram mem:\t12 kB\ngfx0:\t1.5%\n"), &info));
}

static void values_beyond_the_limit_are_dropped(void **state)
{
	AUTO_BUFFER struct buffer text = { 0 };
	struct fdinfo info;

	buffer_printf(&text, CLIENT);
	for (int i = 0; i < 2 * FDINFO_MAX_VALUES; i++)
		buffer_printf(&text, "drm-engine-e%d:\t1 ns\n", i);
	assert_true(fdinfo_parse(buffer_bytes(&text), &info));
	assert_int_equal(info.count, FDINFO_MAX_VALUES);
	assert_true(info.incomplete);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(values_come_in_base_units),
		cmocka_unit_test(a_repeated_key_is_added_up),
		cmocka_unit_test(what_is_not_understood_is_left_out),
		cmocka_unit_test(other_files_are_no_clients),
		cmocka_unit_test(values_beyond_the_limit_are_dropped),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
