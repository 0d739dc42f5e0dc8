/* The parts of the stacks source that need no kernel: mappings, and the choice among sleeps. */
#include <fcntl.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/stat.h>

#include <cmocka.h>

#include "record/stacks/maps.h"
#include "record/stacks/sleep_filter.h"
#include "record/stacks/spaces.h"

#define PAGES 64
#define PID 77

static void apply(struct spaces *spaces, struct stack_event event)
{
	struct error err;

	assert_int_equal(spaces_apply(spaces, &event, &err), 0);
}

/* The model is an array that says, for each page, which file and offset was last mapped there. */
static void mappings_agree_with_a_model_and_survive_a_fork(void **state)
{
	AUTO(spaces_deinit) struct spaces spaces = { .ids.proc_fd = -1 };
	uint64_t inodes[PAGES] = { 0 }, offsets[PAGES] = { 0 };
	struct error err;

	apply(&spaces, (struct stack_event){ STACK_EXEC, PID });
	for (uint64_t inode = 1; inode < 2000; inode++) {
		uint64_t random = hash_u64(inode), start = random % PAGES;
		uint64_t end = MIN(PAGES, start + 1 + (random >> 8) % 12), offset = random >> 40;

		apply(&spaces,
		      (struct stack_event){ STACK_MAPPING, PID,
					    .mapping = { start, end, offset, .inode = inode,
							 .path = bytes_of("/a (deleted)") } });
		for (uint64_t page = start; page < end; page++) {
			inodes[page] = inode;
			offsets[page] = offset + page - start;
		}
		apply(&spaces, (struct stack_event){ STACK_FORK, PID + 1, .parent = PID });

		const struct space *child = spaces_find(&spaces, PID + 1, &err);

		for (uint64_t page = 0; page < PAGES; page++) {
			const struct mapping *found = space_mapping(child, page);

			assert_int_equal(found ? found->file->inode : 0, inodes[page]);
			if (!found)
				continue;
			assert_int_equal(found->file_offset + page - found->start, offsets[page]);
			assert_string_equal(found->file->path, "/a");
		}
	}
	apply(&spaces, (struct stack_event){ STACK_EXEC, PID + 1 });
	assert_int_equal(spaces_find(&spaces, PID + 1, &err)->mappings.count, 0);
	assert_int_not_equal(spaces_find(&spaces, PID, &err)->mappings.count, 0);
}

static void maps_keep_blanks_in_paths_and_skip_damaged_lines(void **state)
{
	struct bytes lines = bytes_of("nonsense\n"
				      "2000-1000 r-xp 0 0:0 0\n"
				      "7f00-8f00 r-xp 0002a000 103:0b 4711     /my games/a b\n"
				      "9000-a000 rw-p 00000000 00:00 0 ");
	struct stack_mapping m;
	bool executable;

	assert_true(maps_next(&lines, &m, &executable) && executable);
	assert_true(m.start == 0x7f00 && m.end == 0x8f00 && m.file_offset == 0x2a000);
	assert_true(m.major == 259 && m.minor == 11 && m.inode == 4711);
	assert_true(bytes_is(m.path, "/my games/a b"));
	assert_true(maps_next(&lines, &m, &executable) && !executable && !m.path.size);
	assert_false(maps_next(&lines, &m, &executable));
}

#define SLEEPS 4000

/* 4,000 sleeps in 0.4 s, with an allowance of 100 a second. Every 500th takes 2 ms. */
static void long_sleeps_are_kept_among_thousands_of_short_ones(void **state)
{
	AUTO(sleep_filter_deinit)
	struct sleep_filter sleeps = { .short_period_ns = 10 * NS_PER_MS };
	AUTO_FREE struct stack_event *events = calloc((size_t)2 * SLEEPS, sizeof(*events));
	struct stack_event *order[2 * SLEEPS];
	AUTO_BUFFER struct buffer probed = { 0 };
	int64_t ts_ns = NS_PER_S;
	struct error err;
	int kept = 0;

	for (size_t i = 0; i < SLEEPS; i++) {
		events[2 * i] = (struct stack_event){ STACK_SAMPLE, PID, PID, ts_ns,
						      .sample.blocked = true };
		ts_ns += i % 500 == 499 ? 2 * NS_PER_MS : 96 * NS_PER_US;
		events[2 * i + 1] = (struct stack_event){ STACK_SWITCH_IN, PID, PID, ts_ns };
	}
	for (size_t i = 0; i < ARRAY_SIZE(order); i++)
		order[i] = &events[i];
	assert_int_equal(
		sleep_filter_round(&sleeps, order, ARRAY_SIZE(order), ts_ns, &probed, &err), 0);
	for (size_t i = 0; i < SLEEPS; i++) {
		if (i % 500 == 499)
			assert_int_equal(events[2 * i].type, STACK_SAMPLE);
		else
			kept += events[2 * i].type == STACK_SAMPLE;
	}
	assert_in_range(kept, 40, 52);
	assert_false(sleep_filter_is_waiting(&sleeps));
}

static void a_link_is_no_map_of_generated_code(void **state)
{
	char path[] = "/tmp/fenceline-test-XXXXXX";

	(void)state;
	assert_non_null(mkdtemp(path));

	AUTO_CLOSE int root = open(path, O_PATH | O_CLOEXEC);

	assert_int_equal(mkdirat(root, "tmp", 0700), 0);

	AUTO_CLOSE int file = openat(root, "tmp/perf-1.map", O_WRONLY | O_CREAT | O_CLOEXEC, 0600);

	assert_int_equal(write(file, "1 1 f\n", 6), 6);
	assert_int_equal(symlinkat("perf-1.map", root, "tmp/perf-2.map"), 0);

	AUTO_CLOSE int plain = jit_symbols_open(root, 1, geteuid());
	AUTO_CLOSE int linked = jit_symbols_open(root, 2, geteuid());

	unlinkat(root, "tmp/perf-1.map", 0);
	unlinkat(root, "tmp/perf-2.map", 0);
	unlinkat(root, "tmp", AT_REMOVEDIR);
	rmdir(path);
	assert_true(plain >= 0);
	assert_int_equal(linked, -1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(mappings_agree_with_a_model_and_survive_a_fork),
		cmocka_unit_test(maps_keep_blanks_in_paths_and_skip_damaged_lines),
		cmocka_unit_test(long_sleeps_are_kept_among_thousands_of_short_ones),
		cmocka_unit_test(a_link_is_no_map_of_generated_code),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
