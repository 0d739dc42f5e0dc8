/*
 * The few parts of NVML's interface that are used, declared to match version 13 of NVIDIA's nvml.h.
 * Total energy and the load of each process are left out: the first costs 3.5 ms of CPU time a
 * call, and energy follows from power.
 */
#include "record/sensors/nvml.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>

#define LIBRARY "libnvidia-ml.so.1"
#define MHZ 1000000

enum {
	STATUS_SUCCESS = 0,
	STATUS_INVALID_ARGUMENT = 2,
	STATUS_NO_PERMISSION = 4,
	STATUS_NOT_FOUND = 6,
	STATUS_INSUFFICIENT_SIZE = 7,
};

enum {
	CLOCK_OF_GRAPHICS = 0,
	CLOCK_OF_MEMORY = 2,
	TEMPERATURE_OF_DIE = 0
};

/* Why the clock is below its highest. */
enum {
	REASON_IDLE = 0x1,
	REASON_APPLICATION_SETTING = 0x2,
	REASON_POWER_CAP = 0x4,
	REASON_HARDWARE = 0x8, /* for heat, for the power brake, or for something else */
	REASON_SOFTWARE_THERMAL = 0x20,
	REASON_HARDWARE_THERMAL = 0x40,
	REASON_POWER_BRAKE = 0x80,
	REASON_DISPLAY_SETTING = 0x100,
	REASON_RELIABILITY = 0x400, /* the highest voltage that the chip is ever given */
};

struct utilization {
	unsigned int gpu, memory;
};

struct memory {
	unsigned long long total, free, used;
};

/* For the functions that end in _v2 and _v3. Those without a version have a shorter one. */
struct process_info {
	unsigned int pid;
	unsigned long long used_memory; /* all ones if unknown */
	unsigned int gpu_instance, compute_instance;
};

struct pci_info {
	char legacy_bus_id[16];
	unsigned int domain, bus, device, device_id, subsystem_id;
	char bus_id[32];
};

typedef int process_lister(struct nvml_device *device, unsigned int *count,
			   struct process_info *ret);

struct nvml {
	pthread_mutex_t lock; /* for loading */
	bool tried;
	int status;
	struct error failure;

	void *handle;
	int (*init)(void);
	const char *(*error_string)(int status);
	int (*by_address)(const char *address, struct nvml_device **ret);
	int (*by_index)(unsigned int index, struct nvml_device **ret);
	int (*pci_info)(struct nvml_device *device, struct pci_info *ret);

	/* Any of these may be NULL. */
	int (*utilization)(struct nvml_device *device, struct utilization *ret);
	int (*clock)(struct nvml_device *device, int which, unsigned int *ret_mhz);
	int (*power)(struct nvml_device *device, unsigned int *ret_mw);
	int (*temperature)(struct nvml_device *device, int which, unsigned int *ret_celsius);
	int (*memory)(struct nvml_device *device, struct memory *ret);
	int (*reasons)(struct nvml_device *device, unsigned long long *ret);
	process_lister *graphics, *compute;
};

const struct nvml_name nvml_names[NVML_VALUE_COUNT] = {
	[NVML_BUSY] = { "gpu_busy", "%" },
	[NVML_MEMORY_BUSY] = { "memory_busy", "%" },
	[NVML_CLOCK] = { "gpu_clock", "Hz" },
	[NVML_MEMORY_CLOCK] = { "memory_clock", "Hz" },
	[NVML_POWER] = { "power", "uW" },
	[NVML_TEMPERATURE] = { "temperature_gpu", "mC" },
	[NVML_MEMORY_USED] = { "vram_used", "bytes" },
	[NVML_THROTTLED] = { "throttled", "%" },
	[NVML_THROTTLED_POWER] = { "throttled_power", "%" },
	[NVML_THROTTLED_THERMAL] = { "throttled_thermal", "%" },
	[NVML_THROTTLED_OTHER] = { "throttled_other", "%" },
	[NVML_CLOCK_REASONS] = { "clock_reasons", "bits" },
	[NVML_PROCESSES] = { "processes", "count" },
};

struct nvml *nvml_create(struct error *err)
{
	struct nvml *n = allocate(1, sizeof(*n), err);

	if (n)
		pthread_mutex_init(&n->lock, NULL);
	return n;
}

void nvml_destroy(struct nvml *n)
{
	if (n)
		pthread_mutex_destroy(&n->lock);
	free(n);
}

/* Keeps a function that is already bound, so that an older name can follow a newer one. */
#define BIND(n, member, name) \
	((n)->member = (n)->member ?: (__typeof__((n)->member))dlsym((n)->handle, name))

static void bind_functions(struct nvml *n)
{
	BIND(n, init, "nvmlInit_v2");
	BIND(n, error_string, "nvmlErrorString");
	BIND(n, by_address, "nvmlDeviceGetHandleByPciBusId_v2");
	BIND(n, by_index, "nvmlDeviceGetHandleByIndex_v2");
	BIND(n, pci_info, "nvmlDeviceGetPciInfo_v3");
	BIND(n, utilization, "nvmlDeviceGetUtilizationRates");
	BIND(n, clock, "nvmlDeviceGetClockInfo");
	BIND(n, power, "nvmlDeviceGetPowerUsage");
	BIND(n, temperature, "nvmlDeviceGetTemperature");
	BIND(n, memory, "nvmlDeviceGetMemoryInfo");
	BIND(n, reasons, "nvmlDeviceGetCurrentClocksEventReasons");
	BIND(n, reasons, "nvmlDeviceGetCurrentClocksThrottleReasons");
	BIND(n, graphics, "nvmlDeviceGetGraphicsRunningProcesses_v3");
	BIND(n, graphics, "nvmlDeviceGetGraphicsRunningProcesses_v2");
	BIND(n, compute, "nvmlDeviceGetComputeRunningProcesses_v3");
	BIND(n, compute, "nvmlDeviceGetComputeRunningProcesses_v2");
}

static int load(struct nvml *n, struct error *err)
{
	(void)dlerror();
	n->handle = dlopen(LIBRARY, RTLD_NOW | RTLD_LOCAL);
	if (!n->handle) {
		const char *cause = dlerror();

		/* The static recorder's dlopen() fails without a message. */
		if (!cause)
			return error_set(err, "a static recorder cannot load " LIBRARY
					      "; use a dynamic build");
		return error_set(err, "%s; install the NVML library of NVIDIA's driver", cause);
	}
	bind_functions(n);
	if (!n->init || !n->error_string || !n->by_address || !n->by_index || !n->pci_info)
		return error_set(err, LIBRARY " is too old; update NVIDIA's driver");

	int status = n->init();

	if (status != STATUS_SUCCESS)
		return error_set(err, "NVML did not start: %s; see whether nvidia-smi works",
				 n->error_string(status));
	return 0;
}

int nvml_load(struct nvml *n, struct error *err)
{
	pthread_mutex_lock(&n->lock);
	if (!n->tried)
		n->status = load(n, &n->failure);
	n->tried = true;
	pthread_mutex_unlock(&n->lock);
	if (n->status < 0)
		*err = n->failure;
	return n->status;
}

int nvml_open(struct nvml *n, char address[NVML_ADDRESS_SIZE], unsigned int index,
	      struct nvml_device **ret, struct error *err)
{
	struct nvml_device *device;
	struct pci_info pci;
	int status = *address ? n->by_address(address, &device) : n->by_index(index, &device);

	if (status == STATUS_NO_PERMISSION || status == STATUS_NOT_FOUND ||
	    (status == STATUS_INVALID_ARGUMENT && !*address))
		return 0;
	if (status == STATUS_SUCCESS && !*address) {
		status = n->pci_info(device, &pci);
		if (status == STATUS_SUCCESS)
			(void)snprintf(address, NVML_ADDRESS_SIZE, "%04x:%02x:%02x.0", pci.domain,
				       pci.bus, pci.device);
	}
	if (status != STATUS_SUCCESS)
		return error_set(err, "NVML cannot open GPU %s%s%s; see whether nvidia-smi works",
				 address, *address ? ": " : "", n->error_string(status));
	*ret = device;
	return 1;
}

static void take_reasons(uint64_t reasons, int64_t *values)
{
	const uint64_t harmless = REASON_IDLE | REASON_APPLICATION_SETTING |
				  REASON_DISPLAY_SETTING | REASON_RELIABILITY;
	const uint64_t power = REASON_POWER_CAP | REASON_POWER_BRAKE;
	const uint64_t thermal = REASON_SOFTWARE_THERMAL | REASON_HARDWARE_THERMAL;
	uint64_t other = reasons & ~(harmless | power | thermal);

	if (reasons & (REASON_HARDWARE_THERMAL | REASON_POWER_BRAKE))
		other &= ~(uint64_t)REASON_HARDWARE;
	values[NVML_CLOCK_REASONS] = (int64_t)(reasons & INT64_MAX);
	values[NVML_THROTTLED] = reasons & ~harmless ? 100 : 0;
	values[NVML_THROTTLED_POWER] = reasons & power ? 100 : 0;
	values[NVML_THROTTLED_THERMAL] = reasons & thermal ? 100 : 0;
	values[NVML_THROTTLED_OTHER] = other ? 100 : 0;
}

static int64_t known_size(unsigned long long bytes)
{
	return bytes > INT64_MAX ? UNKNOWN : (int64_t)bytes;
}

/* A process with both kinds of context is in both lists. */
static void add_process(struct nvml_reading *reading, const struct process_info *info)
{
	size_t i = 0;

	while (i < reading->process_count && reading->processes[i].pid != info->pid)
		i++;
	if (i == reading->process_count)
		reading->processes[reading->process_count++] =
			(struct nvml_process){ info->pid, UNKNOWN };
	reading->processes[i].memory_bytes =
		MAX(reading->processes[i].memory_bytes, known_size(info->used_memory));
}

/* Returns how many there are, even if they were too many to list, or UNKNOWN. */
static int64_t list_processes(process_lister *list, struct nvml_device *device,
			      struct nvml_reading *reading)
{
	struct process_info infos[NVML_MAX_PROCESSES];
	unsigned int count = NVML_MAX_PROCESSES;

	if (!list)
		return UNKNOWN;

	int status = list(device, &count, infos);

	if (status != STATUS_SUCCESS)
		return status == STATUS_INSUFFICIENT_SIZE ? (int64_t)count : UNKNOWN;
	for (size_t i = 0; i < MIN(count, NVML_MAX_PROCESSES); i++)
		add_process(reading, &infos[i]);
	return count;
}

void nvml_read(const struct nvml *n, struct nvml_device *device, struct nvml_reading *ret)
{
	int64_t *values = ret->values;
	struct utilization load;
	struct memory memory;
	unsigned long long reasons;
	unsigned int number;

	for (size_t i = 0; i < NVML_VALUE_COUNT; i++)
		values[i] = UNKNOWN;
	if (n->utilization && n->utilization(device, &load) == STATUS_SUCCESS) {
		values[NVML_BUSY] = load.gpu;
		values[NVML_MEMORY_BUSY] = load.memory;
	}
	if (n->clock && n->clock(device, CLOCK_OF_GRAPHICS, &number) == STATUS_SUCCESS)
		values[NVML_CLOCK] = (int64_t)number * MHZ;
	if (n->clock && n->clock(device, CLOCK_OF_MEMORY, &number) == STATUS_SUCCESS)
		values[NVML_MEMORY_CLOCK] = (int64_t)number * MHZ;
	if (n->power && n->power(device, &number) == STATUS_SUCCESS)
		values[NVML_POWER] = (int64_t)number * 1000;
	if (n->temperature && n->temperature(device, TEMPERATURE_OF_DIE, &number) == STATUS_SUCCESS)
		values[NVML_TEMPERATURE] = (int64_t)number * 1000;
	if (n->memory && n->memory(device, &memory) == STATUS_SUCCESS)
		values[NVML_MEMORY_USED] = known_size(memory.used);
	if (n->reasons && n->reasons(device, &reasons) == STATUS_SUCCESS)
		take_reasons(reasons, values);
	ret->process_count = 0;

	int64_t graphics = list_processes(n->graphics, device, ret);
	int64_t compute = list_processes(n->compute, device, ret);

	if (graphics != UNKNOWN || compute != UNKNOWN)
		values[NVML_PROCESSES] = MAX((int64_t)ret->process_count, MAX(graphics, compute));
}
