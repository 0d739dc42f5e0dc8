/*
 * A Vulkan program that does one thing that the hook must cope with, and prints what it knows of
 * it.
 *
 *     vulkan_client SCENARIO [COUNT]
 *
 * The table at the end lists the scenarios. Times are nanoseconds on CLOCK_MONOTONIC, and assume
 * that a GPU's tick is a nanosecond, as it is in Mesa's software driver.
 */
#define VK_NO_PROTOTYPES
#include <dlfcn.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <vulkan/vulkan.h>

#include "format/base/util.h"

/* clang-format off */
#define FUNCTIONS(X) \
	X(DestroyInstance) X(DestroySurfaceKHR) X(EnumeratePhysicalDevices) X(CreateDevice) \
	X(DestroyDevice) X(GetDeviceQueue) X(QueueSubmit) X(QueueSubmit2) X(QueueSubmit2KHR) \
	X(QueueWaitIdle) X(CreateFence) X(DestroyFence) X(WaitForFences) X(ResetFences) \
	X(GetFenceStatus) X(CreateSemaphore) X(DestroySemaphore) X(SignalSemaphore) \
	X(CreateBuffer) X(DestroyBuffer) X(GetBufferMemoryRequirements) X(AllocateMemory) \
	X(FreeMemory) X(BindBufferMemory) X(CreateQueryPool) X(DestroyQueryPool) \
	X(GetQueryPoolResults) X(GetCalibratedTimestampsEXT) X(CreateCommandPool) \
	X(DestroyCommandPool) X(AllocateCommandBuffers) X(BeginCommandBuffer) X(EndCommandBuffer) \
	X(CmdResetQueryPool) X(CmdWriteTimestamp) X(CmdFillBuffer) \
	X(CreateSwapchainKHR) X(DestroySwapchainKHR) X(QueuePresentKHR)
/* clang-format on */

#define INFO(type) .sType = VK_STRUCTURE_TYPE_##type
#define CHECK(call) check(call, #call)
#define FILL_SIZE (4 << 20)

struct gpu {
#define DECLARE(name) PFN_vk##name name;
	FUNCTIONS(DECLARE)
	VkInstance instance;
	VkDevice device;
	VkQueue queue;
	VkFence fence;
	VkSemaphore timeline;
	VkBuffer buffer;
	VkDeviceMemory memory;
	VkQueryPool queries;
	VkCommandPool pool;
	VkCommandBuffer job;   /* fills the buffer between two timestamps */
	VkCommandBuffer empty; /* may be in flight many times */
};

static PFN_vkGetInstanceProcAddr get_function;

static void check(VkResult result, const char *call)
{
	if (result == VK_SUCCESS)
		return;
	fprintf(stderr, "vulkan_client: %s gave %d\n", call, result);
	exit(1);
}

static int64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * NS_PER_S + now.tv_nsec;
}

/* Unless it @is_modern, it is a Vulkan 1.0 program without extensions. */
static void create_device(struct gpu *g, bool is_modern)
{
	const char *const surface = VK_KHR_SURFACE_EXTENSION_NAME;
	const char *const extensions[] = { VK_KHR_SWAPCHAIN_EXTENSION_NAME,
					   VK_KHR_SYNCHRONIZATION_2_EXTENSION_NAME,
					   VK_EXT_CALIBRATED_TIMESTAMPS_EXTENSION_NAME };
	const VkApplicationInfo program = { INFO(APPLICATION_INFO),
					    .pEngineName = getenv("ENGINE_NAME"),
					    .apiVersion = VK_API_VERSION_1_3 };
	const VkInstanceCreateInfo instance = { INFO(INSTANCE_CREATE_INFO),
						.pApplicationInfo = is_modern ? &program : NULL,
						.enabledExtensionCount = is_modern,
						.ppEnabledExtensionNames = &surface };
	VkPhysicalDeviceSynchronization2Features sync2 = {
		INFO(PHYSICAL_DEVICE_SYNCHRONIZATION_2_FEATURES), .synchronization2 = VK_TRUE
	};
	const VkPhysicalDeviceTimelineSemaphoreFeatures timeline = {
		INFO(PHYSICAL_DEVICE_TIMELINE_SEMAPHORE_FEATURES), &sync2, VK_TRUE
	};
	const VkDeviceQueueCreateInfo queue = { INFO(DEVICE_QUEUE_CREATE_INFO), .queueCount = 1,
						.pQueuePriorities = &(float){ 1 } };
	const VkDeviceCreateInfo device = { INFO(DEVICE_CREATE_INFO),
					    is_modern ? &timeline : NULL,
					    .queueCreateInfoCount = 1,
					    .pQueueCreateInfos = &queue,
					    .enabledExtensionCount =
						    is_modern ? ARRAY_SIZE(extensions) : 0,
					    .ppEnabledExtensionNames = extensions };
	VkPhysicalDevice physical;

	CHECK(((PFN_vkCreateInstance)get_function(NULL, "vkCreateInstance"))(&instance, NULL,
									     &g->instance));
#define LOAD(name) g->name = (PFN_vk##name)get_function(g->instance, "vk" #name);
	FUNCTIONS(LOAD)
	CHECK(g->EnumeratePhysicalDevices(g->instance, &(uint32_t){ 1 }, &physical));
	CHECK(g->CreateDevice(physical, &device, NULL, &g->device));
	g->GetDeviceQueue(g->device, 0, 0, &g->queue);
}

static VkCommandBuffer begin_commands(const struct gpu *g, VkCommandBufferUsageFlags flags)
{
	const VkCommandBufferAllocateInfo allocation = { INFO(COMMAND_BUFFER_ALLOCATE_INFO),
							 .commandPool = g->pool,
							 .commandBufferCount = 1 };
	const VkCommandBufferBeginInfo begin = { INFO(COMMAND_BUFFER_BEGIN_INFO), .flags = flags };
	VkCommandBuffer commands;

	CHECK(g->AllocateCommandBuffers(g->device, &allocation, &commands));
	CHECK(g->BeginCommandBuffer(commands, &begin));
	return commands;
}

static void gpu_init(struct gpu *g, bool is_modern)
{
	const VkFenceCreateInfo fence = { INFO(FENCE_CREATE_INFO) };
	const VkSemaphoreTypeCreateInfo type = { INFO(SEMAPHORE_TYPE_CREATE_INFO),
						 .semaphoreType = VK_SEMAPHORE_TYPE_TIMELINE };
	const VkSemaphoreCreateInfo semaphore = { INFO(SEMAPHORE_CREATE_INFO),
						  .pNext = is_modern ? &type : NULL };
	const VkBufferCreateInfo buffer = { INFO(BUFFER_CREATE_INFO), .size = FILL_SIZE,
					    .usage = VK_BUFFER_USAGE_TRANSFER_DST_BIT };
	const VkQueryPoolCreateInfo queries = { INFO(QUERY_POOL_CREATE_INFO),
						.queryType = VK_QUERY_TYPE_TIMESTAMP,
						.queryCount = 2 };
	const VkCommandPoolCreateInfo pool = { INFO(COMMAND_POOL_CREATE_INFO) };
	VkMemoryAllocateInfo allocation = { INFO(MEMORY_ALLOCATE_INFO) };
	VkMemoryRequirements needs;

	create_device(g, is_modern);
	CHECK(g->CreateFence(g->device, &fence, NULL, &g->fence));
	CHECK(g->CreateSemaphore(g->device, &semaphore, NULL, &g->timeline));
	CHECK(g->CreateBuffer(g->device, &buffer, NULL, &g->buffer));
	g->GetBufferMemoryRequirements(g->device, g->buffer, &needs);
	allocation.allocationSize = needs.size;
	CHECK(g->AllocateMemory(g->device, &allocation, NULL, &g->memory));
	CHECK(g->BindBufferMemory(g->device, g->buffer, g->memory, 0));
	CHECK(g->CreateQueryPool(g->device, &queries, NULL, &g->queries));
	CHECK(g->CreateCommandPool(g->device, &pool, NULL, &g->pool));

	g->job = begin_commands(g, 0);
	g->CmdResetQueryPool(g->job, g->queries, 0, 2);
	g->CmdWriteTimestamp(g->job, VK_PIPELINE_STAGE_TOP_OF_PIPE_BIT, g->queries, 0);
	g->CmdFillBuffer(g->job, g->buffer, 0, FILL_SIZE, 0x01020304);
	g->CmdWriteTimestamp(g->job, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, g->queries, 1);
	CHECK(g->EndCommandBuffer(g->job));
	g->empty = begin_commands(g, VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT);
	CHECK(g->EndCommandBuffer(g->empty));
}

static void gpu_deinit(const struct gpu *g)
{
	g->DestroyCommandPool(g->device, g->pool, NULL);
	g->DestroyQueryPool(g->device, g->queries, NULL);
	g->DestroyBuffer(g->device, g->buffer, NULL);
	g->FreeMemory(g->device, g->memory, NULL);
	g->DestroySemaphore(g->device, g->timeline, NULL);
	g->DestroyFence(g->device, g->fence, NULL);
	g->DestroyDevice(g->device, NULL);
	g->DestroyInstance(g->instance, NULL);
}

static VkSubmitInfo batch_of(const VkCommandBuffer *commands, const void *chain)
{
	return (VkSubmitInfo){ INFO(SUBMIT_INFO), chain, .commandBufferCount = 1,
			       .pCommandBuffers = commands };
}

static VkResult submit(const struct gpu *g, VkCommandBuffer commands, const void *chain,
		       VkFence fence)
{
	const VkSubmitInfo batch = batch_of(&commands, chain);

	return g->QueueSubmit(g->queue, 1, &batch, fence);
}

static void wait_for_fence(const struct gpu *g)
{
	CHECK(g->WaitForFences(g->device, 1, &g->fence, VK_TRUE, UINT64_MAX));
	CHECK(g->ResetFences(g->device, 1, &g->fence));
}

static void print_own_times(const struct gpu *g)
{
	const VkCalibratedTimestampInfoEXT clocks[] = {
		{ INFO(CALIBRATED_TIMESTAMP_INFO_EXT), .timeDomain = VK_TIME_DOMAIN_DEVICE_EXT },
		{ INFO(CALIBRATED_TIMESTAMP_INFO_EXT),
		  .timeDomain = VK_TIME_DOMAIN_CLOCK_MONOTONIC_EXT },
	};
	uint64_t ticks[2], now[2], deviation;

	CHECK(g->GetQueryPoolResults(g->device, g->queries, 0, 2, sizeof(ticks), ticks,
				     sizeof(*ticks),
				     VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT));
	CHECK(g->GetCalibratedTimestampsEXT(g->device, 2, clocks, now, &deviation));
	printf("%" PRIu64 " %" PRIu64 "\n", ticks[0] - now[0] + now[1], ticks[1] - now[0] + now[1]);
}

/* Submits the job in each way in turn, and prints its own timestamps. */
static void run_timestamps(const struct gpu *g, long count)
{
	const VkDeviceGroupSubmitInfo group = { INFO(DEVICE_GROUP_SUBMIT_INFO),
						.commandBufferCount = 1,
						.pCommandBufferDeviceMasks = &(uint32_t){ 1 } };
	const VkProtectedSubmitInfo unprotected = { INFO(PROTECTED_SUBMIT_INFO), .pNext = &group };
	const VkCommandBufferSubmitInfo job = { INFO(COMMAND_BUFFER_SUBMIT_INFO),
						.commandBuffer = g->job };
	const VkSubmitInfo2 batch = { INFO(SUBMIT_INFO_2), .commandBufferInfoCount = 1,
				      .pCommandBufferInfos = &job };

	for (long i = 0; i < count; i++) {
		VkFence fence = i % 3 ? g->fence : VK_NULL_HANDLE;

		if (i % 4 < 2)
			CHECK(submit(g, g->job, i % 4 ? &unprotected : NULL, fence));
		else
			CHECK((i % 4 == 2 ? g->QueueSubmit2 : g->QueueSubmit2KHR)(g->queue, 1,
										  &batch, fence));
		if (fence)
			wait_for_fence(g);
		else
			CHECK(g->QueueWaitIdle(g->queue));
		print_own_times(g);
		usleep(5000);
	}
}

/*
 * One call has a free batch, an empty one, and one that waits for the host. @count more batches
 * queue up behind it. It prints when the host signalled, and submits once more after all have
 * ended.
 */
static void run_blocked(const struct gpu *g, long count)
{
	const VkTimelineSemaphoreSubmitInfo value = { INFO(TIMELINE_SEMAPHORE_SUBMIT_INFO),
						      .waitSemaphoreValueCount = 1,
						      .pWaitSemaphoreValues = &(uint64_t){ 1 } };
	const VkSemaphoreSignalInfo signal = { INFO(SEMAPHORE_SIGNAL_INFO),
					       .semaphore = g->timeline, .value = 1 };
	VkSubmitInfo batches[] = { batch_of(&g->empty, NULL),
				   { INFO(SUBMIT_INFO) },
				   batch_of(&g->job, &value) };

	batches[2].waitSemaphoreCount = 1;
	batches[2].pWaitSemaphores = &g->timeline;
	batches[2].pWaitDstStageMask = &(VkPipelineStageFlags){ VK_PIPELINE_STAGE_TRANSFER_BIT };
	CHECK(g->QueueSubmit(g->queue, ARRAY_SIZE(batches), batches, g->fence));
	for (long i = 0; i < count; i++)
		CHECK(submit(g, g->empty, NULL, VK_NULL_HANDLE));
	if (g->WaitForFences(g->device, 1, &g->fence, VK_TRUE, 120 * NS_PER_MS) != VK_TIMEOUT)
		exit(1);
	printf("%" PRId64 "\n", now_ns());
	CHECK(g->SignalSemaphore(g->device, &signal));
	CHECK(g->QueueWaitIdle(g->queue));
	CHECK(submit(g, g->empty, NULL, VK_NULL_HANDLE));
	CHECK(g->QueueWaitIdle(g->queue));
}

/* Prints the result of each submit. */
static void run_plain(const struct gpu *g, long count)
{
	for (long i = 0; i < count; i++) {
		printf("%d\n", submit(g, g->empty, NULL, VK_NULL_HANDLE));
		g->QueueWaitIdle(g->queue);
	}
}

/* The software driver has no protected memory, and ignores the flag. */
static void run_protected(const struct gpu *g, long count)
{
	const VkProtectedSubmitInfo flag = { INFO(PROTECTED_SUBMIT_INFO),
					     .protectedSubmit = VK_TRUE };

	CHECK(submit(g, g->empty, &flag, VK_NULL_HANDLE));
	run_plain(g, count);
}

static void *use_devices(void *count)
{
	for (int round = 0; round < 2; round++) {
		struct gpu g;

		gpu_init(&g, round);
		run_plain(&g, *(long *)count);
		gpu_deinit(&g);
	}
	return NULL;
}

/* Two threads each make and destroy two instances, while the first instance lives on. */
static void run_threads(const struct gpu *g, long count)
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, use_devices, &count) != 0)
		exit(1);
	use_devices(&count);
	pthread_join(thread, NULL);
	run_plain(g, count);
}

/* Neither it nor its forked child makes a call that would collect the times, or cleans up. */
static void run_exit(const struct gpu *g, long count)
{
	CHECK(submit(g, g->job, NULL, g->fence));
	while (g->GetFenceStatus(g->device, g->fence) == VK_NOT_READY)
		usleep(1000);
	if (fork() != 0)
		wait(NULL);
	exit((int)count);
}

/* It destroys the instance but not the device, and runs no exit handler. */
static void run_leak(const struct gpu *g, long count)
{
	CHECK(submit(g, g->job, NULL, g->fence));
	while (g->GetFenceStatus(g->device, g->fence) == VK_NOT_READY)
		usleep(1000);
	g->DestroyInstance(g->instance, NULL);
	_exit((int)count);
}

static VkSwapchainKHR create_swapchain(const struct gpu *g, uintptr_t surface)
{
	const VkSwapchainCreateInfoKHR info = { INFO(SWAPCHAIN_CREATE_INFO_KHR),
						.surface = (VkSurfaceKHR)surface };
	VkSwapchainKHR swapchain;

	CHECK(g->CreateSwapchainKHR(g->device, &info, NULL, &swapchain));
	return swapchain;
}

static void present(const struct gpu *g, const VkSwapchainKHR *swapchains, uint32_t count)
{
	const VkPresentInfoKHR info = { INFO(PRESENT_INFO_KHR), .swapchainCount = count,
					.pSwapchains = swapchains };

	CHECK(g->QueuePresentKHR(g->queue, &info));
}

/* It presents A and B together @count times, then B resized, then C in place of A. */
static void run_windows(const struct gpu *g, long count)
{
	enum {
		A = 8,
		B = 16,
		C = 24
	};
	VkSwapchainKHR both[] = { create_swapchain(g, A), create_swapchain(g, B) };

	for (long i = 0; i < count; i++)
		present(g, both, 2);
	g->DestroySwapchainKHR(g->device, both[0], NULL);
	g->DestroySwapchainKHR(g->device, both[1], NULL);
	both[1] = create_swapchain(g, B);
	present(g, &both[1], 1);
	g->DestroySurfaceKHR(g->instance, (VkSurfaceKHR)A, NULL);
	both[0] = create_swapchain(g, C);
	present(g, both, 1);
}

/* Prints the mean time of a present, for each burst of 100. The pauses let the recorder keep up. */
static void time_presents(const struct gpu *g, long count)
{
	VkSwapchainKHR swapchain = create_swapchain(g, 8);

	for (long i = 0; i < count; i++) {
		int64_t start_ns = now_ns();

		for (int j = 0; j < 100; j++)
			present(g, &swapchain, 1);
		printf("%" PRId64 "\n", (now_ns() - start_ns) / 100);
		usleep(1000);
	}
}

/* Prints the time in each submit call. It has a fence of its own, which is the costlier case. */
static void time_submits(const struct gpu *g, long count)
{
	for (long i = 0; i < count; i++) {
		int64_t start_ns = now_ns();

		CHECK(submit(g, g->job, NULL, g->fence));
		printf("%" PRId64 "\n", now_ns() - start_ns);
		wait_for_fence(g);
	}
}

int main(int argc, char **argv)
{
	/* Those that present need the oddity "windows" of tests/vulkan/odd_gpu.c. */
	static const struct {
		const char *name;
		void (*run)(const struct gpu *g, long count);
		bool is_modern;
	} scenarios[] = {
		{ "timestamps", run_timestamps, true }, { "blocked", run_blocked, true },
		{ "plain", run_plain, false },		{ "protected", run_protected, true },
		{ "threads", run_threads, false },	{ "exit", run_exit, false },
		{ "windows", run_windows, true },	{ "time-presents", time_presents, true },
		{ "time-submits", time_submits, true }, { "leak", run_leak, false },
	};
	void *loader = dlopen("libvulkan.so.1", RTLD_NOW);

	get_function =
		loader ? (PFN_vkGetInstanceProcAddr)dlsym(loader, "vkGetInstanceProcAddr") : NULL;
	for (size_t i = 0; get_function && argc > 1 && i < ARRAY_SIZE(scenarios); i++) {
		struct gpu g;

		if (strcmp(argv[1], scenarios[i].name) != 0)
			continue;
		gpu_init(&g, scenarios[i].is_modern);
		scenarios[i].run(&g, argc > 2 ? strtol(argv[2], NULL, 10) : 0);
		gpu_deinit(&g);
		return 0;
	}
	fprintf(stderr, "usage: vulkan_client SCENARIO [COUNT]; it needs libvulkan.so.1\n");
	return 2;
}
