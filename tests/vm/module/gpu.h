/* What the simulated GPU's driver, engines and display share. */
#pragma once

#include <drm/gpu_scheduler.h>
#include <linux/hrtimer.h>
#include <linux/seq_file.h>

#include "tests/vm/module/interface.h"

/* The hardware, which executes one job at a time. */
struct engine {
	const char *name;
	u64 slice_ns; /* 0 if a job keeps the engine until it ends */
	spinlock_t lock;
	struct list_head jobs; /* the first is executing */
	u64 since_ns;	       /* when that job last got the engine */
	u64 slice_end_ns;
	bool ends_hangs;
	struct hrtimer timer;
};

/* One scheduler, whose jobs execute in order. */
struct queue {
	struct drm_gpu_scheduler scheduler;
	struct drm_sched_entity kernel_entity;
	struct engine *engine;
	char name[16];
	u64 context, seqno; /* of the hardware fences */
	spinlock_t fence_lock;
};

struct job_record {
	struct queue *queue;
	u32 device, flags;
	pid_t pid, tid, wait_tid;
	char process[TASK_COMM_LEN], thread[TASK_COMM_LEN];
	u64 client_id, context, seqno, after_context, after_seqno;
	u64 submit_ns, run_ns, start_ns, done_ns, wait_start_ns, wait_end_ns;
};

struct job {
	struct drm_sched_job base;
	struct list_head link;
	struct dma_fence *hardware, *late_dependency;
	struct job_record *record;
	u64 left_ns; /* of its execution */
};

void engine_init(struct engine *engine, const char *name, u64 slice_ns);
void engine_deinit(struct engine *engine);
/* The caller holds the engine's lock, and has set the job's run_ns and hardware fence. */
void engine_add(struct engine *engine, struct job *job);
void engine_end_hangs(struct engine *engine);

/* The record of who had an engine when, in /proc/simulated-gpu-turns. */
int turns_init(void);
void turns_deinit(void);

int display_init(struct device *parent);
void display_deinit(void);
long display_wait(void);

#if !HAS_HRTIMER_SETUP
static inline void hrtimer_setup(struct hrtimer *timer,
				 enum hrtimer_restart (*function)(struct hrtimer *),
				 clockid_t clock, enum hrtimer_mode mode)
{
	hrtimer_init(timer, clock, mode);
	timer->function = function;
}
#endif
