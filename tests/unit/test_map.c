/* The hash map, against a plain array. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "format/base/map.h"
#include "tests/unit/support/random.h"

static void zeroed_map_is_empty(void **state)
{
	struct map m = { 0 };
	size_t position = 0;

	assert_null(map_get(&m, 0));
	assert_null(map_remove(&m, 0));
	assert_null(map_next(&m, &position));
	map_deinit(&m);
}

static void map_agrees_with_an_array(void **state)
{
	enum {
		KEYS = 500
	};
	char values[64], *model[KEYS] = { 0 }, *value;
	struct random r = { 1 };
	struct map m = { 0 };
	struct error err;
	size_t count = 0;

	for (int step = 0; step < 200000; step++) {
		size_t i = random_below(&r, KEYS);
		uint64_t key = (uint64_t)i << 40;

		assert_ptr_equal(map_get(&m, key), model[i]);
		count -= model[i] != NULL;
		if (random_below(&r, 2)) {
			model[i] = &values[random_below(&r, sizeof(values))];
			assert_int_equal(map_put(&m, key, model[i], &err), 0);
			count++;
		} else {
			assert_ptr_equal(map_remove(&m, key), model[i]);
			model[i] = NULL;
		}
		assert_int_equal(m.count, count);
	}
	map_for_each(&m, value)
		count--;
	assert_int_equal(count, 0);
	map_deinit(&m);
}

static void obtain_allocates_once(void **state)
{
	struct map m = { 0 };
	struct error err;
	int *value = map_obtain(&m, UINT64_MAX, sizeof(*value), &err);

	assert_int_equal(*value, 0);
	assert_ptr_equal(map_obtain(&m, UINT64_MAX, sizeof(*value), &err), value);
	map_deinit_free(&m);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(zeroed_map_is_empty),
		cmocka_unit_test(map_agrees_with_an_array),
		cmocka_unit_test(obtain_allocates_once),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
