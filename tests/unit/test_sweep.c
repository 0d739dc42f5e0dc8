/* How the sweep splits a frame's time into parts. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "analyze/trackers/frames/sweep.h"
#include "tests/unit/support/random.h"

struct scene {
	struct run run;
	struct sweep sweep;
	struct frame_process *game;
	ARRAY(struct frame) frames;
};

static int keep(void *context, const struct frame *frame, struct error *err)
{
	struct scene *s = context;

	*ARRAY_PUSH(&s->frames, err) = *frame;
	return 0;
}

static void scene_init(struct scene *s)
{
	struct error err;

	*s = (struct scene){ 0 };
	assert_int_equal(sweep_init(&s->sweep, &s->run, keep, s, &err), 0);
	s->game = sweep_obtain_process(&s->sweep, (struct identity){ 1, 1, "game", "game" }, &err);
}

static void scene_deinit(struct scene *s)
{
	sweep_deinit(&s->sweep);
	run_deinit(&s->run);
	free(s->frames.items);
}

static void add(struct scene *s, int64_t ts_ns, enum edge_kind kind, uint32_t detail,
		const char *name)
{
	struct moment edge = { ts_ns, .kind = kind, .detail = detail, .subject = s->game,
			       .name = name };
	struct error err;

	assert_int_equal(sweep_add(&s->sweep, edge, &err), 0);
}

static void add_part(struct scene *s, enum part part, int64_t from_ns, int64_t to_ns,
		     const char *name)
{
	add(s, from_ns, EDGE_ENTER, part, name);
	add(s, to_ns, EDGE_LEAVE, part, name);
}

static void flush(struct scene *s)
{
	struct error err;

	assert_int_equal(reorder_flush(&s->run.reorder, &err), 0);
}

static void the_example_in_the_header(void **state)
{
	const int64_t expected[PART_COUNT] = { [PART_CPU_RUNNING] = 4,
					       [PART_QUEUE] = 1,
					       [PART_GPU_CONTENTION] = 4,
					       [PART_GPU] = 3,
					       [PART_IDLE] = 4 };
	AUTO(scene_deinit) struct scene s;

	scene_init(&s);
	add(&s, 0, EDGE_THREAD, PART_CPU_RUNNING, NULL);
	add(&s, 0, EDGE_BOUNDARY, SERIES_MARKER, NULL);
	add(&s, 16, EDGE_BOUNDARY, SERIES_MARKER, NULL);
	add_part(&s, PART_QUEUE, 4, 12, NULL);
	add_part(&s, PART_GPU_CONTENTION, 5, 9, "encoder");
	add_part(&s, PART_GPU, 9, 12, NULL);
	flush(&s);
	assert_int_equal(s.frames.count, 1);
	assert_memory_equal(s.frames.items[0].parts_ns, expected, sizeof(expected));
	assert_string_equal(s.frames.items[0].culprits[PART_GPU_CONTENTION], "encoder");
	assert_false(s.frames.items[0].unsure);
	assert_false(sweep_missed_edge(&s.frames.items[0]));
}

static void an_edge_that_comes_late_marks_the_frame(void **state)
{
	AUTO(scene_deinit) struct scene s;

	scene_init(&s);
	add(&s, 0, EDGE_BOUNDARY, SERIES_MARKER, NULL);
	add(&s, 8, EDGE_THREAD, PART_CPU_RUNNING, NULL);
	flush(&s);
	add_part(&s, PART_QUEUE, 4, 12, NULL);
	add(&s, 16, EDGE_BOUNDARY, SERIES_MARKER, NULL);
	flush(&s);
	assert_true(sweep_missed_edge(&s.frames.items[0]));
}

static void a_job_and_its_submission_do_not_both_count(void **state)
{
	for (int has_jobs = 0; has_jobs < 2; has_jobs++) {
		AUTO(scene_deinit) struct scene s;

		scene_init(&s);
		s.game->has_submissions = true;
		s.game->has_timed_jobs = has_jobs;
		add(&s, 0, EDGE_BOUNDARY, SERIES_PRESENT, NULL);
		add(&s, 16, EDGE_BOUNDARY, SERIES_PRESENT, NULL);
		add_part(&s, PART_GPU, 2, 5, NULL);
		add(&s, 4, EDGE_SUBMISSION_ENTER, PART_GPU, NULL);
		add(&s, 11, EDGE_SUBMISSION_LEAVE, PART_GPU, NULL);
		flush(&s);
		assert_int_equal(s.frames.items[0].parts_ns[PART_GPU], has_jobs ? 3 : 7);
	}
}

/* The reference looks at each nanosecond by itself. */
static void overlapping_jobs_count_once_and_the_parts_add_up(void **state)
{
	struct random random = { 7 };
	bool executing[1100] = { false };
	AUTO(scene_deinit) struct scene s;

	scene_init(&s);
	for (int64_t ts_ns = 0; ts_ns <= 1000; ts_ns += 50)
		add(&s, ts_ns, EDGE_BOUNDARY, SERIES_MARKER, NULL);
	for (int job = 0; job < 60; job++) {
		int64_t submit = (int64_t)random_below(&random, 1000);
		int64_t start = submit + (int64_t)random_below(&random, 20);
		int64_t done = start + 1 + (int64_t)random_below(&random, 30);

		add_part(&s, PART_QUEUE, submit, done, NULL);
		add_part(&s, PART_GPU, start, done, NULL);
		while (start < done)
			executing[start++] = true;
	}
	flush(&s);
	assert_int_equal(s.frames.count, 20);
	for (size_t i = 0; i < 20; i++) {
		int64_t gpu_ns = 0, total_ns = 0;

		for (size_t ns = 0; ns < 50; ns++)
			gpu_ns += executing[50 * i + ns];
		for (enum part part = 0; part < PART_COUNT; part++)
			total_ns += s.frames.items[i].parts_ns[part];
		assert_int_equal(s.frames.items[i].parts_ns[PART_GPU], gpu_ns);
		assert_int_equal(total_ns, 50);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_example_in_the_header),
		cmocka_unit_test(an_edge_that_comes_late_marks_the_frame),
		cmocka_unit_test(a_job_and_its_submission_do_not_both_count),
		cmocka_unit_test(overlapping_jobs_count_once_and_the_parts_add_up),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
