/* Reading a perf ring, with the test in the kernel's place. live.test_threads reads real ones. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <sys/mman.h>

#include "record/perf/ring.h"
#include "tests/unit/support/random.h"

#define HEADER_SIZE sizeof(struct perf_event_header)

static struct perf_ring ring;
static struct error err;

static int set_up(void **state)
{
	size_t page_size = sysconf(_SC_PAGESIZE);
	AUTO_CLOSE int fd = memfd_create("ring", 0);

	if (ftruncate(fd, 2 * page_size) < 0 || perf_ring_init(&ring, fd, 1, "a test", &err) < 0)
		return -1;
	ring.page->data_offset = ring.page->data_size = page_size;
	return 0;
}

static int tear_down(void **state)
{
	perf_ring_deinit(&ring);
	return 0;
}

static void put_byte(char byte)
{
	char *data = (char *)ring.page + ring.page->data_offset;

	data[ring.page->data_head++ % ring.page->data_size] = byte;
}

static void put_header(struct perf_event_header header)
{
	for (size_t i = 0; i < HEADER_SIZE; i++)
		put_byte(((const char *)&header)[i]);
}

/* The size and the contents of a record's body follow from its type. */
static size_t body_size(uint32_t type)
{
	return 8 * (type * 37 % 101);
}

static bool put_if_it_fits(uint32_t type)
{
	size_t size = HEADER_SIZE + body_size(type);

	if (ring.page->data_head + size > ring.page->data_tail + ring.page->data_size)
		return false;
	put_header((struct perf_event_header){ type, 7, size });
	for (size_t i = 0; i < body_size(type); i++)
		put_byte((char)(type + i));
	return true;
}

static void expect(uint32_t type)
{
	struct perf_record record;

	assert_int_equal(perf_ring_next(&ring, &record, &err), 1);
	assert_int_equal(record.type, type);
	assert_int_equal(record.misc, 7);
	assert_int_equal(record.body.size, body_size(type));
	for (size_t i = 0; i < record.body.size; i++)
		assert_int_equal(record.body.data[i], (char)(type + i));
}

static void records_come_whole_across_the_wrap_and_across_rounds(void **state)
{
	struct random random = { 1 };
	uint32_t written = 0, taken = 0;

	while (written < 5000) {
		while (put_if_it_fits(written))
			written++;
		assert_true(perf_ring_begin(&ring) < HEADER_SIZE + body_size(written));
		for (size_t count = 1 + random_below(&random, written - taken); count; count--)
			expect(taken++);
		perf_ring_end(&ring);
	}
}

static void a_round_ends_where_the_kernel_was_when_it_began(void **state)
{
	struct perf_record record;

	put_if_it_fits(1);
	assert_int_equal(perf_ring_begin(&ring), ring.page->data_size - HEADER_SIZE - body_size(1));
	put_if_it_fits(2);
	expect(1);
	assert_int_equal(perf_ring_next(&ring, &record, &err), 0);
	assert_int_equal(ring.page->data_tail, 0);
	perf_ring_end(&ring);
	assert_int_equal(ring.page->data_tail, HEADER_SIZE + body_size(1));
	perf_ring_begin(&ring);
	expect(2);
}

static void a_record_of_an_impossible_size_ends_the_round(void **state)
{
	static const uint16_t sizes[] = { 0, 4, UINT16_MAX };
	struct perf_record record;

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		put_header((struct perf_event_header){ .size = sizes[i] });
		perf_ring_begin(&ring);
		assert_int_equal(perf_ring_next(&ring, &record, &err), 0);
		perf_ring_end(&ring);
		assert_int_equal(ring.page->data_tail, ring.page->data_head);
	}
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(records_come_whole_across_the_wrap_and_across_rounds),
		TEST(a_round_ends_where_the_kernel_was_when_it_began),
		TEST(a_record_of_an_impossible_size_ends_the_round),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
