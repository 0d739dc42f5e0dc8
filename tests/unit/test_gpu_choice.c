/* Which GPU events the recorder chooses, for kernels of each era. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#include <cmocka.h>

#include "format/base/buffer.h"
#include "format/gpu/catalogue.h"

#define TEXT_NAME "\tfield:__data_loc char[] name;\toffset:24;\tsize:4;\tsigned:1;\n"
#define POINTER_NAME "\tfield:const char * name;\toffset:24;\tsize:8;\tsigned:0;\n"
#define JOB_ID "\tfield:uint64_t sched_job_id;\toffset:8;\tsize:8;\tsigned:0;\n"

#define AMDGPU "amdgpu_cs_ioctl amdgpu_sched_run_job "
#define OLD "drm_sched_job drm_run_job drm_sched_process_job "
#define OLD_DEP "drm_sched_job_wait_dep "
#define NEW "drm_sched_job_queue drm_sched_job_run drm_sched_job_done "
#define NEW_DEP "drm_sched_job_add_dep drm_sched_job_unschedulable "
#define MSM "msm_gpu_submit msm_gpu_submit_flush msm_gpu_submit_retired "
#define WAITS "dma_fence_wait_start dma_fence_wait_end "
#define SIGNAL "dma_fence_signaled "
#define INIT "dma_fence_init "
#define FENCES SIGNAL INIT WAITS "dma_fence_destroy "

/* @events is a kernel's list, and each of them has @format. Returns the signals' filter. */
static const char *expect(const char *events, const char *format, const char *driver, bool deps,
			  const char *expected)
{
	AUTO_BUFFER struct buffer chosen = { 0 };
	AUTO_BUFFER struct buffer filter = { 0 };
	AUTO(gpu_survey_deinit) struct gpu_survey survey = { 0 };
	static char last_filter[256];
	struct error err;

	for (struct bytes rest = bytes_of(events); rest.size;)
		assert_int_equal(gpu_survey_add_event(&survey, bytes_split(&rest, ' '),
						      bytes_of(format), &err),
				 0);
	assert_int_equal(gpu_survey_add_driver(&survey, bytes_of(driver), &err), 0);
	gpu_catalogue_choose(&survey, deps);
	for (struct bytes rest = bytes_of(events); rest.size;) {
		struct bytes name = bytes_split(&rest, ' ');

		if (gpu_survey_is_chosen(&survey, name))
			buffer_printf(&chosen, "%.*s ", BYTES_ARGS(name));
	}
	assert_string_equal(buffer_string(&chosen), expected);
	gpu_catalogue_filter(&survey, bytes_of("fence"), bytes_of("fence_signaled"), &filter);
	assert_int_equal(filter.size, 0);
	gpu_catalogue_filter(&survey, bytes_of("dma_fence"), bytes_of("dma_fence_signaled"),
			     &filter);
	snprintf(last_filter, sizeof(last_filter), "%s", buffer_string(&filter));
	return last_filter;
}

static void no_gpu_needs_no_signals(void **state)
{
	expect(FENCES, "", "", false, "");
}

static void fence_keyed_events_need_only_the_signals_of_killed_jobs(void **state)
{
	assert_string_equal(
		expect(AMDGPU NEW NEW_DEP FENCES, TEXT_NAME, "amdgpu", false, NEW SIGNAL),
		"(driver == \"drm_sched\" && !(common_flags & 8))");
	expect(AMDGPU NEW NEW_DEP FENCES, TEXT_NAME, "xe", true, NEW NEW_DEP SIGNAL INIT WAITS);
}

static void amdgpu_with_job_ids_is_not_on_the_new_scheduler(void **state)
{
	expect(AMDGPU NEW FENCES, JOB_ID, "amdgpu", false, AMDGPU NEW SIGNAL);
}

static void amdgpu_keeps_its_hardware_fences(void **state)
{
	assert_string_equal(
		expect(AMDGPU OLD OLD_DEP FENCES, JOB_ID TEXT_NAME, "amdgpu", false, AMDGPU SIGNAL),
		"driver == \"drm_sched\" || driver == \"amd_sched\" || driver == \"amdgpu\"");
}

static void only_another_scheduler_gpu_adds_the_scheduler(void **state)
{
	expect(AMDGPU OLD FENCES, JOB_ID TEXT_NAME, "nouveau", false, AMDGPU OLD SIGNAL);
	expect(AMDGPU OLD FENCES, JOB_ID TEXT_NAME, "ast", false, AMDGPU SIGNAL);
}

static void signals_name_the_ring_where_the_scheduler_does_not(void **state)
{
	expect(OLD FENCES, TEXT_NAME, "v3d", false, OLD);
	assert_string_equal(expect(OLD FENCES, POINTER_NAME, "v3d", false, OLD SIGNAL),
			    "driver == \"drm_sched\" || driver == \"amd_sched\"");
}

static void i915_always_needs_retire_and_signals(void **state)
{
	assert_string_equal(expect("i915_request_add i915_request_retire " FENCES, "", "i915",
				   false, "i915_request_add i915_request_retire " SIGNAL),
			    "driver == \"i915\" || driver ~ \"????*:??:??.?\"");
	expect("i915_request_add i915_request_in i915_request_out i915_request_retire", "", "i915",
	       false, "i915_request_add i915_request_in i915_request_out i915_request_retire ");
}

static void two_drivers_share_the_filter(void **state)
{
	const char *filter = expect(AMDGPU "i915_request_add " FENCES, JOB_ID, "i915", false,
				    AMDGPU "i915_request_add " SIGNAL);

	assert_non_null(strstr(filter, "\"amdgpu\""));
	assert_non_null(strstr(filter, "\"i915\""));
}

static void msm_needs_no_signals(void **state)
{
	expect(MSM FENCES, "", "msm", false, MSM);
}

static void deps_add_what_names_their_fences(void **state)
{
	expect(AMDGPU OLD OLD_DEP FENCES, JOB_ID TEXT_NAME, "amdgpu", true,
	       AMDGPU OLD OLD_DEP SIGNAL INIT WAITS);
	expect(OLD OLD_DEP FENCES, TEXT_NAME, "panfrost", true, OLD OLD_DEP INIT WAITS);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(no_gpu_needs_no_signals),
		cmocka_unit_test(fence_keyed_events_need_only_the_signals_of_killed_jobs),
		cmocka_unit_test(amdgpu_with_job_ids_is_not_on_the_new_scheduler),
		cmocka_unit_test(amdgpu_keeps_its_hardware_fences),
		cmocka_unit_test(only_another_scheduler_gpu_adds_the_scheduler),
		cmocka_unit_test(signals_name_the_ring_where_the_scheduler_does_not),
		cmocka_unit_test(i915_always_needs_retire_and_signals),
		cmocka_unit_test(two_drivers_share_the_filter),
		cmocka_unit_test(msm_needs_no_signals),
		cmocka_unit_test(deps_add_what_names_their_fences),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
