/*
 * A GPU made of timers, behind the kernel's real DRM scheduler. Each ring executes one job at a
 * time, for as long as the job asks. The module notes what happens to every job, independently of
 * tracing, and shows that as CSV in /proc/simulated-gpu. There, 0 means "has not happened".
 *
 * With refresh_hz, one more timer is a display, whose vblanks go through DRM's own handler.
 */
#include <drm/drm_crtc.h>
#include <drm/drm_drv.h>
#include <drm/drm_vblank.h>
#include <drm/gpu_scheduler.h>
#include <linux/delay.h>
#include <linux/hrtimer.h>
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/proc_fs.h>
#include <linux/seq_file.h>
#include <linux/uaccess.h>
#include <linux/vmalloc.h>

#include "tests/vm/module/interface.h"

#define CREATE_TRACE_POINTS
#include "tests/vm/module/events.h"

#define MAX_JOBS 200000
#define RING_DEPTH 2 /* amdgpu's default */

struct job_record {
	u32 device, ring, flags;
	pid_t pid, tid, wait_tid;
	char process[TASK_COMM_LEN], thread[TASK_COMM_LEN];
	u64 context, seqno, after_context, after_seqno;
	u64 submit_ns, run_ns, start_ns, done_ns, wait_start_ns, wait_end_ns;
};

struct ring {
	struct drm_gpu_scheduler scheduler;
	struct drm_sched_entity kernel_entity;
	u64 context, seqno;
	spinlock_t fence_lock;
	spinlock_t queue_lock;
	struct list_head queue; /* the first job is executing */
	struct hrtimer timer;
};

struct job {
	struct drm_sched_job base;
	struct list_head link;
	struct dma_fence *hardware;
	struct job_record *record;
	u64 duration_ns;
};

struct slot {
	struct dma_fence *finished;
	struct job_record *record;
};

/* One open file, with a context on each ring. */
struct client {
	struct drm_sched_entity entities[GPU_MAX_DEVICES * GPU_RINGS];
};

static unsigned int devices = 1;
module_param(devices, uint, 0444);
MODULE_PARM_DESC(devices, "1 or 2 GPUs, whose rings have the same names");

static unsigned int refresh_hz;
module_param(refresh_hz, uint, 0444);
MODULE_PARM_DESC(refresh_hz, "The display's rate, from 20 to 1000; by default there is no display");

static const char *const ring_names[GPU_RINGS] = GPU_RING_NAMES;
static const char *const device_names[GPU_MAX_DEVICES] = { "0000:03:00.0", "0000:04:00.0" };

static struct {
	struct device *devices[GPU_MAX_DEVICES];
	struct ring rings[GPU_MAX_DEVICES * GPU_RINGS];
	unsigned int ring_count;
	struct slot slots[GPU_SLOTS];
	struct job_record *records;
	unsigned int record_count;
	atomic_t live_jobs;
	bool unloading;
} gpu;

static struct {
	struct drm_device *device;
	struct drm_crtc crtc;
	struct hrtimer timer;
	bool is_on;
} display;

/* Guards the slots and the count of records, and keeps jobs in the order of their fences. */
static DEFINE_MUTEX(submit_lock);

static const char *fence_driver(struct dma_fence *fence)
{
	return "amdgpu";
}

static const char *fence_timeline(struct dma_fence *fence)
{
	return container_of(fence->lock, struct ring, fence_lock)->scheduler.name;
}

static const struct dma_fence_ops fence_ops = {
	.get_driver_name = fence_driver,
	.get_timeline_name = fence_timeline,
};

/* The caller holds queue_lock. */
static void ring_start_next(struct ring *ring, u64 now_ns)
{
	struct job *job = list_first_entry_or_null(&ring->queue, struct job, link);

	if (!job)
		return;
	job->record->start_ns = now_ns;
	if (!(job->record->flags & GPU_JOB_HANG) || gpu.unloading)
		hrtimer_start(&ring->timer, now_ns + job->duration_ns, HRTIMER_MODE_ABS);
}

static enum hrtimer_restart ring_interrupt(struct hrtimer *timer)
{
	struct ring *ring = container_of(timer, struct ring, timer);

	spin_lock(&ring->queue_lock);

	struct job *job = list_first_entry(&ring->queue, struct job, link);
	struct dma_fence *fence = dma_fence_get(job->hardware);

	job->record->done_ns = ktime_get_ns();
	list_del(&job->link);
	ring_start_next(ring, job->record->done_ns);
	spin_unlock(&ring->queue_lock);
	dma_fence_signal(fence);
	dma_fence_put(fence);
	return HRTIMER_NORESTART;
}

static struct dma_fence *job_run(struct drm_sched_job *base)
{
	struct job *job = container_of(base, struct job, base);
	struct ring *ring = container_of(base->sched, struct ring, scheduler);
	struct dma_fence *fence = kzalloc(sizeof(*fence), GFP_KERNEL | __GFP_NOFAIL);

	/* No interrupt may come between the event and our own note of its time. */
	spin_lock_irq(&ring->queue_lock);
	job->record->run_ns = ktime_get_ns();
	trace_amdgpu_sched_run_job(base);
	dma_fence_init(fence, &fence_ops, &ring->fence_lock, ring->context, ++ring->seqno);
	job->hardware = dma_fence_get(fence);
	list_add_tail(&job->link, &ring->queue);
	if (list_is_singular(&ring->queue))
		ring_start_next(ring, job->record->run_ns);
	spin_unlock_irq(&ring->queue_lock);
	return fence;
}

static void job_free(struct drm_sched_job *base)
{
	struct job *job = container_of(base, struct job, base);

	drm_sched_job_cleanup(base);
	dma_fence_put(job->hardware);
	kfree(job);
	atomic_dec(&gpu.live_jobs);
}

static const struct drm_sched_backend_ops scheduler_ops = {
	.run_job = job_run,
	.free_job = job_free,
};

static int job_init(struct job *job, struct drm_sched_entity *entity)
{
#if HAS_CLIENT_ID
	return drm_sched_job_init(&job->base, entity, 1, NULL, current->tgid);
#elif HAS_CREDITS
	return drm_sched_job_init(&job->base, entity, 1, NULL);
#else
	return drm_sched_job_init(&job->base, entity, NULL);
#endif
}

/* The caller holds submit_lock. */
static void job_push(struct job *job, const struct gpu_request *request, struct dma_fence *after)
{
	struct job_record *record = &gpu.records[gpu.record_count++];
	struct slot *slot = &gpu.slots[request->slot];

	drm_sched_job_arm(&job->base);
	job->record = record;
	job->duration_ns = request->duration_ns;
	*record = (struct job_record){
		.device = request->device,
		.ring = request->ring,
		.flags = request->flags,
		.pid = current->tgid,
		.tid = current->pid,
		.context = job->base.s_fence->finished.context,
		.seqno = job->base.s_fence->finished.seqno,
		.after_context = after ? after->context : 0,
		.after_seqno = after ? after->seqno : 0,
	};
	get_task_comm(record->process, current->group_leader);
	get_task_comm(record->thread, current);
	dma_fence_put(slot->finished);
	*slot = (struct slot){ dma_fence_get(&job->base.s_fence->finished), record };
	atomic_inc(&gpu.live_jobs);

	local_irq_disable();
	record->submit_ns = ktime_get_ns();
	if (!(request->flags & GPU_JOB_KERNEL))
		trace_amdgpu_cs_ioctl(&job->base);
	local_irq_enable();
	drm_sched_entity_push_job(&job->base);
}

/* The caller holds submit_lock. */
static int submit(struct client *client, const struct gpu_request *request)
{
	if (request->device >= devices || request->ring >= GPU_RINGS ||
	    request->slot >= GPU_SLOTS || request->after_slot > GPU_NO_SLOT)
		return -EINVAL;
	if (gpu.record_count == MAX_JOBS)
		return -ENOSPC;

	unsigned int index = request->device * GPU_RINGS + request->ring;
	struct dma_fence *after =
		request->after_slot == GPU_NO_SLOT ? NULL : gpu.slots[request->after_slot].finished;
	struct job *job = kzalloc(sizeof(*job), GFP_KERNEL | __GFP_NOFAIL);
	int error = job_init(job, request->flags & GPU_JOB_KERNEL ? &gpu.rings[index].kernel_entity
								  : &client->entities[index]);

	if (!error && after) {
		error = drm_sched_job_add_dependency(&job->base, dma_fence_get(after));
		if (error)
			drm_sched_job_cleanup(&job->base);
	}
	if (error)
		kfree(job);
	else
		job_push(job, request, after);
	return error;
}

static long wait_for_slot(unsigned long index)
{
	if (index >= GPU_SLOTS)
		return -EINVAL;
	mutex_lock(&submit_lock);

	struct job_record *record = gpu.slots[index].record;
	struct dma_fence *fence = dma_fence_get(gpu.slots[index].finished);

	mutex_unlock(&submit_lock);
	if (!fence)
		return -ENOENT;
	record->wait_tid = current->pid;
	record->wait_start_ns = ktime_get_ns();

	long error = dma_fence_wait(fence, true);

	record->wait_end_ns = ktime_get_ns();
	dma_fence_put(fence);
	return error;
}

static long wait_for_vblank(void)
{
	if (!display.is_on)
		return -ENODEV;
	drm_crtc_wait_one_vblank(&display.crtc);
	return 0;
}

static long client_ioctl(struct file *file, unsigned int command, unsigned long argument)
{
	struct gpu_request request;

	if (command == GPU_WAIT)
		return wait_for_slot(argument);
	if (command == GPU_WAIT_VBLANK)
		return wait_for_vblank();
	if (command != GPU_SUBMIT)
		return -ENOTTY;
	if (copy_from_user(&request, (void __user *)argument, sizeof(request)))
		return -EFAULT;
	mutex_lock(&submit_lock);

	int error = submit(file->private_data, &request);

	mutex_unlock(&submit_lock);
	return error;
}

/* With one scheduler to choose from, this cannot fail, and the list is not kept. */
static void entity_init(struct drm_sched_entity *entity, struct ring *ring)
{
	struct drm_gpu_scheduler *list = &ring->scheduler;

	WARN_ON(drm_sched_entity_init(entity, DRM_SCHED_PRIORITY_NORMAL, &list, 1, NULL));
}

static int client_open(struct inode *inode, struct file *file)
{
	struct client *client = kzalloc(sizeof(*client), GFP_KERNEL);

	if (!client)
		return -ENOMEM;
	for (unsigned int i = 0; i < gpu.ring_count; i++)
		entity_init(&client->entities[i], &gpu.rings[i]);
	file->private_data = client;
	return 0;
}

static int client_release(struct inode *inode, struct file *file)
{
	struct client *client = file->private_data;

	for (unsigned int i = 0; i < gpu.ring_count; i++)
		drm_sched_entity_destroy(&client->entities[i]);
	kfree(client);
	return 0;
}

static const struct file_operations client_ops = {
	.owner = THIS_MODULE,
	.open = client_open,
	.release = client_release,
	.unlocked_ioctl = client_ioctl,
};

static struct miscdevice node = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = GPU_NAME,
	.fops = &client_ops,
	.mode = 0666,
};

static int records_show(struct seq_file *out, void *unused)
{
	seq_puts(out, "device,timeline,by_kernel,pid,tid,process,thread,context,seqno,"
		      "after_context,after_seqno,submit_ns,run_ns,start_ns,done_ns,"
		      "wait_tid,wait_start_ns,wait_end_ns\n");
	mutex_lock(&submit_lock);
	for (unsigned int i = 0; i < gpu.record_count && !seq_has_overflowed(out); i++) {
		const struct job_record *r = &gpu.records[i];

		seq_printf(out, "%u,%s,%d,%d,%d,%s,%s,", r->device, ring_names[r->ring],
			   !!(r->flags & GPU_JOB_KERNEL), r->pid, r->tid, r->process, r->thread);
		seq_printf(out, "%llu,%llu,%llu,%llu,", r->context, r->seqno, r->after_context,
			   r->after_seqno);
		seq_printf(out, "%llu,%llu,%llu,%llu,%d,%llu,%llu\n", r->submit_ns, r->run_ns,
			   r->start_ns, r->done_ns, r->wait_tid, r->wait_start_ns, r->wait_end_ns);
	}
	mutex_unlock(&submit_lock);
	return 0;
}

static int ring_init(struct ring *ring, const char *name, struct device *device)
{
	const struct drm_sched_init_args args = {
		.ops = &scheduler_ops,
#if HAS_RUN_QUEUES
		.num_rqs = DRM_SCHED_PRIORITY_COUNT,
#endif
		.credit_limit = RING_DEPTH,
		.timeout = MAX_SCHEDULE_TIMEOUT,
		.name = name,
		.dev = device,
	};
	int error = drm_sched_init(&ring->scheduler, &args);

	if (error)
		return error;
	ring->context = dma_fence_context_alloc(1);
	spin_lock_init(&ring->fence_lock);
	spin_lock_init(&ring->queue_lock);
	INIT_LIST_HEAD(&ring->queue);
	hrtimer_init(&ring->timer, CLOCK_MONOTONIC, HRTIMER_MODE_ABS);
	ring->timer.function = ring_interrupt;
	entity_init(&ring->kernel_entity, ring);
	return 0;
}

static void ring_end_hang(struct ring *ring)
{
	spin_lock_irq(&ring->queue_lock);
	if (!hrtimer_active(&ring->timer))
		ring_start_next(ring, ktime_get_ns());
	spin_unlock_irq(&ring->queue_lock);
}

static enum hrtimer_restart display_interrupt(struct hrtimer *timer)
{
	drm_crtc_handle_vblank(&display.crtc);
	hrtimer_forward_now(timer, NSEC_PER_SEC / refresh_hz);
	return HRTIMER_RESTART;
}

static int display_enable_vblank(struct drm_crtc *crtc)
{
	return 0;
}

static int display_init(void)
{
	static const struct drm_driver driver = { .driver_features = DRIVER_MODESET,
						  .name = GPU_NAME };
	static const struct drm_crtc_funcs crtc_ops = { .destroy = drm_crtc_cleanup,
							.enable_vblank = display_enable_vblank };

	if (!refresh_hz)
		return 0;
	if (refresh_hz < 20 || refresh_hz > 1000)
		return -EINVAL;

	struct drm_device *device = drm_dev_alloc(&driver, gpu.devices[0]);

	if (IS_ERR(device))
		return PTR_ERR(device);
	display.device = device;

	int error = drmm_mode_config_init(device);

	if (!error)
		error = drm_crtc_init_with_planes(device, &display.crtc, NULL, NULL, &crtc_ops,
						  NULL);
	if (!error)
		error = drm_vblank_init(device, 1) ?: drm_crtc_vblank_get(&display.crtc);
	if (error)
		return error;
	hrtimer_init(&display.timer, CLOCK_MONOTONIC, HRTIMER_MODE_REL);
	display.timer.function = display_interrupt;
	hrtimer_start(&display.timer, 0, HRTIMER_MODE_REL);
	display.is_on = true;
	return 0;
}

static void display_deinit(void)
{
	if (display.is_on) {
		hrtimer_cancel(&display.timer);
		drm_crtc_vblank_put(&display.crtc);
		drm_crtc_vblank_off(&display.crtc);
	}
	drm_dev_put(display.device);
}

/* Lets every job end first, since the scheduler frees only finished ones. */
static void gpu_deinit(void)
{
	display_deinit();
	gpu.unloading = true;
	while (atomic_read(&gpu.live_jobs)) {
		for (unsigned int i = 0; i < gpu.ring_count; i++)
			ring_end_hang(&gpu.rings[i]);
		msleep(1);
	}
	for (unsigned int i = 0; i < GPU_SLOTS; i++)
		dma_fence_put(gpu.slots[i].finished);
	for (unsigned int i = 0; i < gpu.ring_count; i++) {
		hrtimer_cancel(&gpu.rings[i].timer);
		drm_sched_entity_destroy(&gpu.rings[i].kernel_entity);
		drm_sched_fini(&gpu.rings[i].scheduler);
	}
	for (unsigned int i = 0; i < GPU_MAX_DEVICES && gpu.devices[i]; i++)
		root_device_unregister(gpu.devices[i]);
	rcu_barrier();
	remove_proc_entry(GPU_NAME, NULL);
	vfree(gpu.records);
}

static int gpu_add_devices(void)
{
	for (unsigned int i = 0; i < devices; i++) {
		struct device *device = root_device_register(device_names[i]);

		if (IS_ERR(device))
			return PTR_ERR(device);
		gpu.devices[i] = device;
		for (unsigned int j = 0; j < GPU_RINGS; j++) {
			int error = ring_init(&gpu.rings[gpu.ring_count], ring_names[j], device);

			if (error)
				return error;
			gpu.ring_count++;
		}
	}
	return 0;
}

static int __init gpu_load(void)
{
	if (devices < 1 || devices > GPU_MAX_DEVICES)
		return -EINVAL;
	gpu.records = vmalloc(MAX_JOBS * sizeof(*gpu.records));
	if (!gpu.records || !proc_create_single(GPU_NAME, 0444, NULL, records_show)) {
		vfree(gpu.records);
		return -ENOMEM;
	}

	int error = gpu_add_devices() ?: display_init() ?: misc_register(&node);

	if (error)
		gpu_deinit();
	return error;
}

static void __exit gpu_unload(void)
{
	misc_deregister(&node);
	gpu_deinit();
}

module_init(gpu_load);
module_exit(gpu_unload);
MODULE_DESCRIPTION("Simulated GPU rings for Fenceline's tests");
/* The kernel offers tracepoints and timers only to modules that declare this. */
MODULE_LICENSE("GPL");
