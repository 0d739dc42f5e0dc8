/* Which jobs count as stalled, in each dialect and whatever order their events are drained in. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "format/base/buffer.h"
#include "record/trace/stall.h"

#define LIMIT 100

enum id {
	AMDGPU,
	SIGNAL,
	RUN,
	DONE,
	OLD_RUN,
	OLD_DONE,
	IN,
	OUT,
	FLUSH,
	RETIRED,
	IDS
};

/* Every event here has this payload, under the field names of its format. */
struct payload {
	uint64_t common, context, number;
	char ring[16];
	uint32_t ring_number;
};

#define CONTEXT(name, size) "\tfield:u64 " name ";\toffset:8;\tsize:" #size ";\tsigned:0;\n"
#define NUMBER(name, size) "\tfield:u64 " name ";\toffset:16;\tsize:" #size ";\tsigned:0;\n"
#define RING(name) "\tfield:char " name "[16];\toffset:24;\tsize:16;\tsigned:0;\n"
#define RING_NUMBER(name) "\tfield:u32 " name ";\toffset:40;\tsize:4;\tsigned:0;\n"
#define WIDE_FENCE CONTEXT("fence_context", 8) NUMBER("fence_seqno", 8)
#define FENCE(context) CONTEXT(context, 4) NUMBER("seqno", 4)
#define REQUEST FENCE("ctx") RING_NUMBER("dev") RING_NUMBER("class") RING_NUMBER("instance")

static const char *const formats[IDS][2] = {
	[AMDGPU] = { "amdgpu_sched_run_job", FENCE("context") RING("timeline") },
	[SIGNAL] = { "dma_fence_signaled", FENCE("context") },
	[RUN] = { "drm_sched_job_run", WIDE_FENCE RING("name") },
	[DONE] = { "drm_sched_job_done", WIDE_FENCE },
	[OLD_RUN] = { "drm_run_job", NUMBER("fence", 8) RING("name") },
	[OLD_DONE] = { "drm_sched_process_job", NUMBER("fence", 8) },
	[IN] = { "i915_request_in", REQUEST },
	[OUT] = { "i915_request_out", REQUEST },
	[FLUSH] = { "msm_gpu_submit_flush", NUMBER("id", 4) RING_NUMBER("ringid") },
	[RETIRED] = { "msm_gpu_submit_retired",
		      NUMBER("id", 4) RING_NUMBER("ringid") RING_NUMBER("elapsed") },
};

struct fixture {
	struct trace_stall *stall;
	struct buffer reports;
};

static void note(void *reports, const struct record_trigger *trigger)
{
	buffer_printf(reports, "[%d %.*s]", (int)trigger->since_ns, BYTES_ARGS(trigger->detail));
}

static void bind_event(struct trace_stall *stall, enum id id)
{
	AUTO_BUFFER struct buffer text = { 0 };
	struct error err;

	buffer_printf(&text,
		      "name: %s\nID: %d\nformat:\n"
		      "\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n\n"
		      "%s\nprint fmt: \"\"\n",
		      formats[id][0], id + 1, formats[id][1]);
	assert_int_equal(
		trace_stall_bind(stall,
				 &(struct record_format){ bytes_of("gpu"), buffer_bytes(&text) },
				 &(struct record_layout){ .long_size = 8 }, &err),
		0);
}

static int set_up(void **state)
{
	struct error err;
	struct fixture *f = *state = allocate(1, sizeof(*f), &err);

	f->stall = trace_stall_create(LIMIT, note, &f->reports, &err);
	for (enum id id = 0; id < IDS; id++)
		bind_event(f->stall, id);
	return 0;
}

static int tear_down(void **state)
{
	struct fixture *f = *state;

	trace_stall_destroy(f->stall);
	buffer_deinit(&f->reports);
	free(f);
	return 0;
}

static void see(void **state, int64_t ts_ns, enum id id, uint64_t context, uint64_t number,
		const char *ring)
{
	const struct fixture *f = *state;
	struct payload payload = { .context = htole64(context), .number = htole64(number) };
	struct error err;

	memcpy(payload.ring, ring, strlen(ring) + 1);
	assert_int_equal(trace_stall_see(f->stall, ts_ns, id + 1,
					 (struct bytes){ (char *)&payload, sizeof(payload) }, &err),
			 0);
}

/* The reports since the last call. */
static void expect(void **state, int64_t ts_ns, const char *reports)
{
	struct fixture *f = *state;

	trace_stall_apply(f->stall, ts_ns);
	assert_string_equal(buffer_string(&f->reports), reports);
	f->reports.size = 0;
}

static void silence_after_a_run_is_one_stall(void **state)
{
	see(state, 10, AMDGPU, 7, 3, "gfx");
	see(state, 11, SIGNAL, 6, 3, ""); /* the scheduled fence */
	expect(state, 109, "");
	expect(state, 110, "[10 ring gfx, context 7, seqno 3]");
	expect(state, 9000, "");
}

static void every_dialect_ends_its_jobs_and_names_a_stuck_one(void **state)
{
	for (enum id run = 0; run < IDS; run += 2) {
		see(state, 20 + run, run + 1, run, 1, ""); /* drained before its run */
		see(state, 10 + run, run, run, 1, "done");
	}
	expect(state, 1000, "");
	see(state, 1001, AMDGPU, 20, 2, "a");
	see(state, 1002, RUN, UINT64_MAX, 2, "b");
	see(state, 1003, OLD_RUN, 0, 2, "c");
	see(state, 1004, IN, 21, 2, "");
	see(state, 1005, FLUSH, 0, 2, "");
	expect(state, 2000,
	       "[1001 ring a, context 20, seqno 2]"
	       "[1002 ring b, context 18446744073709551615, seqno 2][1003 ring c]"
	       "[1004 ring rcs0 of card0, context 21, seqno 2][1005 ring ring0, submit 2]");
}

static void a_long_job_counts_though_it_ends_between_drains(void **state)
{
	see(state, 10, RUN, 7, 1, "gfx");
	see(state, 150, DONE, 7, 1, "");
	expect(state, 1000, "[10 ring gfx, context 7, seqno 1]");
}

static void a_reused_address_is_a_new_job(void **state)
{
	see(state, 10, OLD_RUN, 0, 0xf00, "gfx");
	see(state, 90, OLD_RUN, 0, 0xf00, "gfx");
	see(state, 50, OLD_DONE, 0, 0xf00, "");
	expect(state, 189, "");
	expect(state, 190, "[90 ring gfx]");
}

static void a_hang_is_one_stall_through_both_families_and_a_reset(void **state)
{
	for (int job = 1; job <= 3; job++) {
		see(state, 10 * job, AMDGPU, 7, job, "gfx");
		see(state, 10 * job + 1, RUN, 7, job, "gfx");
		see(state, 10 * job + 2, OLD_RUN, 0, job, "gfx");
		see(state, 500 + job, AMDGPU, 7, job, "gfx");
		see(state, 700 + 10 * job, OLD_DONE, 0, job, "");
		see(state, 701 + 10 * job, SIGNAL, 7, job, "");
	}
	expect(state, 1000, "[10 ring gfx, context 7, seqno 1]");
	see(state, 1010, AMDGPU, 7, 4, "gfx");
	expect(state, 2000, "[1010 ring gfx, context 7, seqno 4]");
}

static void one_out_ends_earlier_requests_across_a_wrap(void **state)
{
	see(state, 10, IN, 7, UINT32_MAX, "");
	see(state, 11, IN, 7, 0, "");
	see(state, 12, IN, 7, 1, "");
	see(state, 20, OUT, 7, 0, "");
	expect(state, 1000, "[12 ring rcs0 of card0, context 7, seqno 1]");
}

static void a_guc_request_may_end_as_late_as_its_retirement(void **state)
{
	see(state, 10, IN, 7, 2, "");
	see(state, NS_PER_S, SIGNAL, 7, 2, "");
	see(state, NS_PER_S, IN, 7, 4, "");
	expect(state, 3 * NS_PER_S, "");
	expect(state, 3 * NS_PER_S + LIMIT, "[1000000000 ring rcs0 of card0, context 7, seqno 4]");
}

static void queues_of_one_engine_share_a_stall(void **state)
{
	see(state, 10, RUN, 7, 1, "rcs4");
	see(state, 20, RUN, 9, 1, "rcs12");
	see(state, 30, RUN, 11, 1, "bcs5");
	expect(state, 1000,
	       "[10 ring rcs4, context 7, seqno 1][30 ring bcs5, context 11, seqno 1]");
}

static void work_off_the_gpu_and_killed_jobs_are_no_stall(void **state)
{
	see(state, 10, RUN, 7, 1, "amdxdna_js");
	see(state, 20, RUN, 9, 1, "fdab0000.npu");
	see(state, 30, RUN, 11, 1, "v3d_cpu");
	see(state, 40, SIGNAL, 12, 1, "");
	see(state, 41, SIGNAL, 13, 1, "");
	expect(state, 1000, "");
}

static void a_job_whose_end_may_be_lost_is_no_stall(void **state)
{
	const struct fixture *f = *state;

	see(state, 10, RUN, 7, 1, "gfx");
	expect(state, 20, "");
	trace_stall_doubt(f->stall, 50);
	see(state, 40, RUN, 9, 1, "gfx");
	see(state, 60, RUN, 11, 1, "gfx");
	expect(state, 1000, "[60 ring gfx, context 11, seqno 1]");
}

static void a_flood_raises_no_stall(void **state)
{
	for (int job = 1; job <= 100000; job++)
		see(state, job, RUN, job, 1, "gfx");
	for (int job = 1; job <= 100000; job++)
		see(state, job + 1, DONE, job, 1, "");
	expect(state, 200000, "");
}

static void a_job_that_cannot_be_watched_is_told_of(void **state)
{
	const struct fixture *f = *state;

	for (int job = 1; job <= 1024; job++)
		see(state, 1, RUN, job, 1, "gfx");
	see(state, 2, RUN, 1024, 1, "gfx");
	expect(state, 2, "");
	assert_false(trace_stall_overflowed(f->stall));
	see(state, 3, RUN, 1025, 1, "gfx");
	expect(state, 3, "");
	assert_true(trace_stall_overflowed(f->stall));
}

static void watching_needs_both_ends_of_one_dialect(void **state)
{
	struct error err;
	struct trace_stall *stall = trace_stall_create(LIMIT, note, NULL, &err);

	bind_event(stall, OLD_RUN);
	bind_event(stall, SIGNAL);
	assert_false(trace_stall_can_watch(stall));
	bind_event(stall, OLD_DONE);
	assert_true(trace_stall_can_watch(stall));
	trace_stall_destroy(stall);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(silence_after_a_run_is_one_stall),
		TEST(every_dialect_ends_its_jobs_and_names_a_stuck_one),
		TEST(a_long_job_counts_though_it_ends_between_drains),
		TEST(a_reused_address_is_a_new_job),
		TEST(a_hang_is_one_stall_through_both_families_and_a_reset),
		TEST(one_out_ends_earlier_requests_across_a_wrap),
		TEST(a_job_whose_end_may_be_lost_is_no_stall),
		TEST(a_guc_request_may_end_as_late_as_its_retirement),
		TEST(queues_of_one_engine_share_a_stall),
		TEST(work_off_the_gpu_and_killed_jobs_are_no_stall),
		TEST(a_flood_raises_no_stall),
		TEST(a_job_that_cannot_be_watched_is_told_of),
		cmocka_unit_test(watching_needs_both_ends_of_one_dialect),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
