/*
 * The driver of a GPU made of timers, behind the kernel's real DRM scheduler. It notes what happens
 * to every job, independently of tracing, and shows that as CSV in /proc/simulated-gpu. There, 0
 * means "has not happened".
 *
 * By default it is like amdgpu: each engine has one scheduler, which all clients use. With slice_us
 * it is like xe: each client has a scheduler of its own for each engine, named rcs0, rcs3 and so
 * on, these take turns on the engine, and only the scheduler's events fire.
 */
#include <linux/delay.h>
#include <linux/idr.h>
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/proc_fs.h>
#include <linux/uaccess.h>
#include <linux/vmalloc.h>

#include "tests/vm/module/gpu.h"

#define CREATE_TRACE_POINTS
#include "tests/vm/module/events.h"

#define MAX_JOBS 200000
#define MAX_SLICED_CLIENTS 8
#define MAX_ENGINES (GPU_MAX_DEVICES * GPU_RINGS)
#define MOVE_CLIENT_ID ((u64)-9) /* amdgpu reserves it for the jobs that move buffers */

struct hardware_fence {
	struct dma_fence base; /* first, because the kernel frees that address */
	struct queue *queue;
};

struct slot {
	struct dma_fence *finished;
	struct job_record *record;
};

/* One open file, with a context on each engine. */
struct client {
	u64 id;
	int queue_set; /* which of gpu.queues it uses */
	struct drm_sched_entity entities[MAX_ENGINES];
};

static unsigned int devices = 1;
module_param(devices, uint, 0444);
MODULE_PARM_DESC(devices, "1 or 2 GPUs, whose rings have the same names");

static unsigned int slice_us;
module_param(slice_us, uint, 0444);
MODULE_PARM_DESC(slice_us, "Be like xe, and give each queue the engine for this long at a time");

static unsigned int depth = 2;
module_param(depth, uint, 0444);
MODULE_PARM_DESC(depth, "How many jobs a scheduler runs at once; by default 2, as on amdgpu");

static const char *const ring_names[GPU_RINGS] = GPU_RING_NAMES;
static const char *const class_names[GPU_RINGS] = { "rcs", "ccs", "bcs" };
static const char *const device_names[GPU_MAX_DEVICES] = { "0000:03:00.0", "0000:04:00.0" };

static struct {
	struct device *devices[GPU_MAX_DEVICES];
	struct engine engines[MAX_ENGINES];
	unsigned int engine_count;
	struct queue queues[MAX_SLICED_CLIENTS * MAX_ENGINES]; /* in sets of one for each engine */
	unsigned int queue_count;
	atomic_t clients;
	struct slot slots[GPU_SLOTS];
	struct job_record *records;
	unsigned int record_count;
	atomic_t live_jobs;
} gpu;

/* A new client gets the lowest free set, so names are used again, as xe's are. */
static DEFINE_IDA(queue_sets);

/* Guards the slots and the count of records, and keeps jobs in the order of their fences. */
static DEFINE_MUTEX(submit_lock);

static const char *fence_driver(struct dma_fence *fence)
{
	struct queue *queue = container_of(fence, struct hardware_fence, base)->queue;

	return slice_us ? dev_name(queue->scheduler.dev) : "amdgpu";
}

static const char *fence_timeline(struct dma_fence *fence)
{
	return container_of(fence, struct hardware_fence, base)->queue->name;
}

static const struct dma_fence_ops fence_ops = {
	.get_driver_name = fence_driver,
	.get_timeline_name = fence_timeline,
};

static struct dma_fence *job_run(struct drm_sched_job *base)
{
	struct job *job = container_of(base, struct job, base);
	struct queue *queue = job->record->queue;
	struct hardware_fence *fence = kzalloc(sizeof(*fence), GFP_KERNEL | __GFP_NOFAIL);

	/* No interrupt may come between the event and our own note of its time. */
	spin_lock_irq(&queue->engine->lock);
	job->record->run_ns = ktime_get_ns();
	if (!slice_us)
		trace_amdgpu_sched_run_job(base);
	fence->queue = queue;
	dma_fence_init(&fence->base, &fence_ops, &queue->fence_lock, queue->context,
		       ++queue->seqno);
	job->hardware = dma_fence_get(&fence->base);
	engine_add(queue->engine, job);
	spin_unlock_irq(&queue->engine->lock);
	return &fence->base;
}

/* The scheduler asks until it gets no fence, and takes over the reference. */
static struct dma_fence *job_prepare(struct drm_sched_job *base, struct drm_sched_entity *entity)
{
	return xchg(&container_of(base, struct job, base)->late_dependency, NULL);
}

static void job_free(struct drm_sched_job *base)
{
	struct job *job = container_of(base, struct job, base);

	drm_sched_job_cleanup(base);
	dma_fence_put(job->hardware);
	dma_fence_put(job->late_dependency);
	kfree(job);
	atomic_dec(&gpu.live_jobs);
}

static const struct drm_sched_backend_ops scheduler_ops = {
#if HAS_PREPARE_JOB
	.prepare_job = job_prepare,
#else
	.dependency = job_prepare,
#endif
	.run_job = job_run,
	.free_job = job_free,
};

static int job_init(struct job *job, struct drm_sched_entity *entity, u64 client_id)
{
#if HAS_CLIENT_ID
	return drm_sched_job_init(&job->base, entity, 1, NULL, client_id);
#elif HAS_CREDITS
	return drm_sched_job_init(&job->base, entity, 1, NULL);
#else
	return drm_sched_job_init(&job->base, entity, NULL);
#endif
}

/* The caller holds submit_lock. */
static void job_push(struct job *job, const struct gpu_request *request, struct dma_fence *after,
		     u64 client_id)
{
	struct job_record *record = &gpu.records[gpu.record_count++];
	struct slot *slot = &gpu.slots[request->slot];

	drm_sched_job_arm(&job->base);
	job->record = record;
	job->left_ns = request->duration_ns;
	*record = (struct job_record){
		.device = request->device,
		.queue = container_of(job->base.sched, struct queue, scheduler),
		.client_id = client_id,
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
	if (!slice_us && !(request->flags & GPU_JOB_KERNEL))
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
	struct queue *queue = &gpu.queues[client->queue_set * gpu.engine_count + index];
	bool by_kernel = request->flags & GPU_JOB_KERNEL;
	u64 client_id = by_kernel ? MOVE_CLIENT_ID : client->id;
	int error = job_init(job, by_kernel ? &queue->kernel_entity : &client->entities[index],
			     client_id);

	if (!error && request->flags & GPU_JOB_LATE_DEPENDENCY) {
		job->late_dependency = dma_fence_get(after);
	} else if (!error && after) {
		error = drm_sched_job_add_dependency(&job->base, dma_fence_get(after));
		if (error)
			drm_sched_job_cleanup(&job->base);
	}
	if (error)
		kfree(job);
	else
		job_push(job, request, after, client_id);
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

static long client_ioctl(struct file *file, unsigned int command, unsigned long argument)
{
	struct gpu_request request;

	if (command == GPU_WAIT)
		return wait_for_slot(argument);
	if (command == GPU_WAIT_VBLANK)
		return display_wait();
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
static void entity_init(struct drm_sched_entity *entity, struct queue *queue)
{
	struct drm_gpu_scheduler *list = &queue->scheduler;

	WARN_ON(drm_sched_entity_init(entity, DRM_SCHED_PRIORITY_NORMAL, &list, 1, NULL));
}

static int client_open(struct inode *inode, struct file *file)
{
	struct client *client = kzalloc(sizeof(*client), GFP_KERNEL);

	if (!client)
		return -ENOMEM;
	if (slice_us)
		client->queue_set = ida_alloc_max(&queue_sets, MAX_SLICED_CLIENTS - 1, GFP_KERNEL);
	if (client->queue_set < 0) {
		kfree(client);
		return -EBUSY;
	}
	client->id = atomic_inc_return(&gpu.clients);
	for (unsigned int i = 0; i < gpu.engine_count; i++)
		entity_init(&client->entities[i],
			    &gpu.queues[client->queue_set * gpu.engine_count + i]);
	file->private_data = client;
	return 0;
}

static int client_release(struct inode *inode, struct file *file)
{
	struct client *client = file->private_data;

	for (unsigned int i = 0; i < gpu.engine_count; i++)
		drm_sched_entity_destroy(&client->entities[i]);
	if (slice_us)
		ida_free(&queue_sets, client->queue_set);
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
		      "wait_tid,wait_start_ns,wait_end_ns,engine,client_id\n");
	mutex_lock(&submit_lock);
	for (unsigned int i = 0; i < gpu.record_count && !seq_has_overflowed(out); i++) {
		const struct job_record *r = &gpu.records[i];

		seq_printf(out, "%u,%s,%d,%d,%d,%s,%s,", r->device, r->queue->name,
			   !!(r->flags & GPU_JOB_KERNEL), r->pid, r->tid, r->process, r->thread);
		seq_printf(out, "%llu,%llu,%llu,%llu,", r->context, r->seqno, r->after_context,
			   r->after_seqno);
		seq_printf(out, "%llu,%llu,%llu,%llu,%d,%llu,%llu,", r->submit_ns, r->run_ns,
			   r->start_ns, r->done_ns, r->wait_tid, r->wait_start_ns, r->wait_end_ns);
		seq_printf(out, "%s,%lld\n", r->queue->engine->name, (s64)r->client_id);
	}
	mutex_unlock(&submit_lock);
	return 0;
}

static int queue_init(struct queue *queue, struct engine *engine, struct device *device)
{
	const struct drm_sched_init_args args = {
		.ops = &scheduler_ops,
#if HAS_RUN_QUEUES
		.num_rqs = DRM_SCHED_PRIORITY_COUNT,
#endif
		.credit_limit = depth,
		.timeout = MAX_SCHEDULE_TIMEOUT,
		.name = queue->name,
		.dev = device,
	};

	snprintf(queue->name, sizeof(queue->name), slice_us ? "%s%u" : "%s", engine->name,
		 gpu.queue_count);

	int error = drm_sched_init(&queue->scheduler, &args);

	if (error)
		return error;
	queue->engine = engine;
	queue->context = dma_fence_context_alloc(1);
	spin_lock_init(&queue->fence_lock);
	entity_init(&queue->kernel_entity, queue);
	return 0;
}

/* Lets every job end first, since the scheduler frees only finished ones. */
static void gpu_deinit(void)
{
	display_deinit();
	while (atomic_read(&gpu.live_jobs)) {
		for (unsigned int i = 0; i < gpu.engine_count; i++)
			engine_end_hangs(&gpu.engines[i]);
		msleep(1);
	}
	for (unsigned int i = 0; i < GPU_SLOTS; i++)
		dma_fence_put(gpu.slots[i].finished);
	for (unsigned int i = 0; i < gpu.engine_count; i++)
		engine_deinit(&gpu.engines[i]);
	for (unsigned int i = 0; i < gpu.queue_count; i++) {
		drm_sched_entity_destroy(&gpu.queues[i].kernel_entity);
		drm_sched_fini(&gpu.queues[i].scheduler);
	}
	for (unsigned int i = 0; i < GPU_MAX_DEVICES && gpu.devices[i]; i++)
		root_device_unregister(gpu.devices[i]);
	rcu_barrier();
	turns_deinit();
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
		for (unsigned int j = 0; j < GPU_RINGS; j++)
			engine_init(&gpu.engines[gpu.engine_count++],
				    slice_us ? class_names[j] : ring_names[j],
				    (u64)slice_us * NSEC_PER_USEC);
	}
	return 0;
}

static int gpu_add_queues(void)
{
	unsigned int sets = slice_us ? MAX_SLICED_CLIENTS : 1;

	for (; gpu.queue_count < sets * gpu.engine_count; gpu.queue_count++) {
		unsigned int index = gpu.queue_count % gpu.engine_count;
		int error = queue_init(&gpu.queues[gpu.queue_count], &gpu.engines[index],
				       gpu.devices[index / GPU_RINGS]);

		if (error)
			return error;
	}
	return 0;
}

static int __init gpu_load(void)
{
	if (devices < 1 || devices > GPU_MAX_DEVICES || !depth)
		return -EINVAL;
	gpu.records = vmalloc(MAX_JOBS * sizeof(*gpu.records));
	if (!gpu.records || !proc_create_single(GPU_NAME, 0444, NULL, records_show)) {
		vfree(gpu.records);
		return -ENOMEM;
	}

	int error = turns_init() ?: gpu_add_devices() ?: gpu_add_queues();

	if (!error)
		error = display_init(gpu.devices[0]) ?: misc_register(&node);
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
