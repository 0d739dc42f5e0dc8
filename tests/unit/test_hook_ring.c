/* The hook's ring, with the hook's writer and the recorder's reader in one process. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>

#include "record/presents/translate.h"
#include "tests/unit/support/random.h"

#define WRITERS 4
#define ENTRIES_EACH 20000

static struct ring_reader reader;
static atomic_int writers_left;

static int ring_file(off_t size, int seals)
{
	int fd = memfd_create("ring", MFD_ALLOW_SEALING);

	assert_int_equal(ftruncate(fd, size), 0);
	assert_int_equal(fcntl(fd, F_ADD_SEALS, seals), 0);
	return fd;
}

/* The positions are about to wrap, both in the ring and as numbers. */
static int set_up(void **state)
{
	AUTO_CLOSE int fd = ring_file(sizeof(struct ring), F_SEAL_SHRINK);

	if (!ring_reader_init(&reader, fd))
		return -1;
	reader.ring->head = reader.ring->tail = reader.tail = UINT32_MAX - 999;
	return 0;
}

static int tear_down(void **state)
{
	ring_reader_deinit(&reader);
	return 0;
}

static enum ring_status take(struct ring_item *item)
{
	ring_reader_look(&reader);
	return ring_reader_take(&reader, item);
}

/* The text follows from the writer and the entry's number. */
static struct ring_item item_of(int32_t writer, int64_t number)
{
	struct random random = { (uint64_t)(number * WRITERS + writer) };
	struct ring_item item = { .entry = {
					  .type = RING_MARKER, .tid = writer, .ts_ns = number } };

	item.entry.text_size = random_bits(&random, 11) % (RING_MAX_TEXT + 1);
	random_fill(&random, item.text, item.entry.text_size);
	return item;
}

static void *write_entries(void *writer)
{
	for (int64_t number = 1; number <= ENTRIES_EACH; number++) {
		struct ring_item item = item_of(*(int32_t *)writer, number);

		if (ring_write(reader.ring, &item.entry, item.text) == RING_FULL) {
			ring_count_loss(reader.ring, number);
			sched_yield();
		}
	}
	writers_left--;
	return NULL;
}

static void entries_of_many_writers_arrive_whole_and_in_order_or_are_counted(void **state)
{
	int64_t latest[WRITERS] = { 0 }, taken = 0, lost = 0, from_ns;
	pthread_t threads[WRITERS];
	int32_t ids[WRITERS];
	struct ring_item item;

	writers_left = WRITERS;
	for (int32_t i = 0; i < WRITERS; i++) {
		ids[i] = i;
		assert_int_equal(pthread_create(&threads[i], NULL, write_entries, &ids[i]), 0);
	}
	for (bool is_last = false; !is_last; sched_yield()) {
		enum ring_status status;

		is_last = writers_left == 0;
		ring_reader_look(&reader);
		for (; (status = ring_reader_take(&reader, &item)) == RING_TAKEN; taken++) {
			struct ring_item expected = item_of(item.entry.tid, item.entry.ts_ns);

			assert_in_range(item.entry.tid, 0, WRITERS - 1);
			assert_true(item.entry.ts_ns > latest[item.entry.tid]);
			assert_int_equal(item.entry.text_size, expected.entry.text_size);
			assert_int_equal(memcmp(item.text, expected.text, item.entry.text_size), 0);
			latest[item.entry.tid] = item.entry.ts_ns;
		}
		assert_true(status == RING_EMPTY || (status == RING_UNFINISHED && !is_last));
		lost += ring_reader_take_losses(&reader, &from_ns);
	}
	for (int i = 0; i < WRITERS; i++)
		pthread_join(threads[i], NULL);
	assert_true(taken > 0);
	assert_int_equal(taken + lost, WRITERS * ENTRIES_EACH);
}

static void a_ring_fills_to_its_last_byte_and_wakes_the_reader_once(void **state)
{
	const struct ring_entry entry = { .type = RING_FRAME };
	int counts[RING_FULL + 1] = { 0 };
	struct ring_item item;

	reader.ring->wake_when_full = 1;
	for (unsigned i = 0; i < RING_BYTES / 64 + 5; i++)
		counts[ring_write(reader.ring, &entry, NULL)]++;
	assert_int_equal(counts[RING_WRITTEN_WAKE], 1);
	assert_int_equal(counts[RING_FULL], 5);
	assert_int_equal(take(&item), RING_TAKEN);
	assert_int_equal(ring_write(reader.ring, &entry, NULL), RING_WRITTEN);
}

static void an_unfinished_entry_holds_back_those_behind_it(void **state)
{
	struct ring_item item;

	reader.ring->head += 64;
	ring_write(reader.ring, &(struct ring_entry){ .type = RING_FRAME }, NULL);
	assert_int_equal(take(&item), RING_UNFINISHED);
	*ring_size_word(reader.ring, reader.tail) = 64;
	assert_int_equal(take(&item), RING_TAKEN);
	assert_int_equal(take(&item), RING_TAKEN);
	assert_int_equal(item.entry.type, RING_FRAME);
	assert_int_equal(take(&item), RING_EMPTY);
}

static void a_file_that_could_fault_is_refused(void **state)
{
	AUTO_CLOSE int unsealed = ring_file(sizeof(struct ring), 0);
	AUTO_CLOSE int small = ring_file(4096, F_SEAL_SHRINK);
	struct ring_reader other;

	assert_false(ring_reader_init(&other, unsealed));
	assert_false(ring_reader_init(&other, small));
	assert_false(ring_reader_init(&other, -1));
}

static void a_late_entry_keeps_its_time_as_an_age(void **state)
{
	const struct translation t = {
		.offset_ns = 1000, .earliest_ns = 100, .latest_ns = 900, .watermark_ns = 500
	};
	struct ring_item item = { .entry = { .type = RING_SPAN, .ts_ns = 1300, .start_ns = 1250 } };
	struct record record;

	assert_true(translate_entry(&t, &item, &record));
	assert_int_equal(record.ts_ns, 500);
	assert_int_equal(record.span.call.age_ns, 200);
	assert_int_equal(record.span.call.duration_ns, 50);
	item.entry.start_ns = 1301;
	assert_false(translate_entry(&t, &item, &record));
	item.entry.ts_ns = 1901;
	assert_false(translate_entry(&t, &item, &record));
}

#define RING_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		RING_TEST(entries_of_many_writers_arrive_whole_and_in_order_or_are_counted),
		RING_TEST(a_ring_fills_to_its_last_byte_and_wakes_the_reader_once),
		RING_TEST(an_unfinished_entry_holds_back_those_behind_it),
		cmocka_unit_test(a_file_that_could_fault_is_refused),
		cmocka_unit_test(a_late_entry_keeps_its_time_as_an_age),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
