/* amdgpu's two job events, with the fields that the real driver gives them. */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM amdgpu

/* The kernel reads this file several times over, which #pragma once would prevent. */
#if !defined(SIMULATED_GPU_EVENTS_H) || defined(TRACE_HEADER_MULTI_READ)
#define SIMULATED_GPU_EVENTS_H

#include <drm/gpu_scheduler.h>
#include <linux/tracepoint.h>

#if HAS_STRING_SOURCE
#define ASSIGN_RING_NAME(field) __assign_str(field, job->sched->name)
#else
#define ASSIGN_RING_NAME(field) __assign_str(field)
#endif

/* clang-format off */
#if HAS_JOB_ID
#define JOB_ID_FIELD __field(uint64_t, sched_job_id)
#define ASSIGN_JOB_ID __entry->sched_job_id = job->id;
#define FENCE_NUMBER_FIELDS __field(unsigned int, context) __field(unsigned int, seqno)
#define PRINT_JOB()										\
	TP_printk("sched_job=%llu, timeline=%s, context=%u, seqno=%u, ring_name=%s, num_ibs=%u",\
		  __entry->sched_job_id, __get_str(timeline), __entry->context, __entry->seqno,	\
		  __get_str(ring), __entry->num_ibs)
#else
#define JOB_ID_FIELD
#define ASSIGN_JOB_ID
#define FENCE_NUMBER_FIELDS __field(u64, context) __field(u64, seqno)
#define PRINT_JOB()										\
	TP_printk("timeline=%s, fence=%llu:%llu, ring_name=%s, num_ibs=%u", __get_str(timeline),\
		  __entry->context, __entry->seqno, __get_str(ring), __entry->num_ibs)
#endif

#define ASSIGN_JOB()						\
	ASSIGN_JOB_ID						\
	__entry->context = job->s_fence->finished.context;	\
	__entry->seqno = job->s_fence->finished.seqno;		\
	__entry->num_ibs = 1;					\
	ASSIGN_RING_NAME(timeline);				\
	ASSIGN_RING_NAME(ring)

/* The real driver leaves `fence` unassigned too. */
TRACE_EVENT(amdgpu_cs_ioctl,
	TP_PROTO(struct drm_sched_job *job),
	TP_ARGS(job),
	TP_STRUCT__entry(
		JOB_ID_FIELD
		__string(timeline, job->sched->name)
		FENCE_NUMBER_FIELDS
		__field(struct dma_fence *, fence)
		__string(ring, job->sched->name)
		__field(u32, num_ibs)),
	TP_fast_assign(ASSIGN_JOB();),
	PRINT_JOB());

TRACE_EVENT(amdgpu_sched_run_job,
	TP_PROTO(struct drm_sched_job *job),
	TP_ARGS(job),
	TP_STRUCT__entry(
		JOB_ID_FIELD
		__string(timeline, job->sched->name)
		FENCE_NUMBER_FIELDS
		__string(ring, job->sched->name)
		__field(u32, num_ibs)),
	TP_fast_assign(ASSIGN_JOB();),
	PRINT_JOB());

#endif

#define TRACE_INCLUDE_PATH tests/vm/module
#define TRACE_INCLUDE_FILE events
/* clang-format on */
#include <trace/define_trace.h>
