/*
 * Each GPU is one task. Its first read loads NVML and opens the GPU, so nothing is loaded while the
 * GPUs sleep. They are found in sysfs, which also says whether they are awake. A sandbox may have
 * only the nodes in /dev, and then NVML gives their addresses.
 */
#include "record/sensors/nvidia.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>

#include "format/base/text.h"
#include "record/sensors/nvml.h"
#include "record/system/machine.h"
#include "record/system/pid_space.h"

#define PROCESS_NAME_SIZE 16

struct known_process {
	int64_t pid;
	char name[PROCESS_NAME_SIZE]; /* empty unless it is yet to be written */
};

struct card {
	struct nvidia *owner;
	struct gpu *gpu; /* NULL if sysfs does not list it */
	unsigned int index;
	char name[NVML_ADDRESS_SIZE];
	bool supplied[NVML_VALUE_COUNT]; /* by any read so far */
	bool given_up;
	bool has_named; /* its processes, in this piece of the log */
	int64_t memory_used;

	struct task task; /* its read uses what follows */
	int status;	  /* of nvml_open() */
	struct error failure;
	char address[NVML_ADDRESS_SIZE];
	struct nvml_device *device;
	struct nvml_reading reading;
	size_t known_count;
	struct known_process known[2 * NVML_MAX_PROCESSES];
};

struct nvidia {
	struct nvml *library;
	const char *sysroot;
	/*
	 * In a pid namespace, it depends on the driver whose ids NVML gives. A wrong id would make
	 * a program seem to share the GPU with itself, so only the number of processes is written.
	 */
	bool has_pids;
	bool complained;
	ARRAY(struct card) cards;
};

static void read_name(const char *sysroot, struct known_process *process)
{
	struct file_head head;
	char path[64];

	(void)snprintf(path, sizeof(path), "proc/%" PRId64 "/comm", process->pid);

	struct bytes name = machine_read(sysroot, path, &head);

	if (name.size)
		(void)snprintf(process->name, sizeof(process->name), "%.*s", BYTES_ARGS(name));
}

/* The list seldom changes, so a process is named anew whenever its place in the list is new. */
static void name_processes(struct card *card)
{
	for (size_t i = 0; i < card->reading.process_count; i++) {
		int64_t pid = card->reading.processes[i].pid;

		if (i < card->known_count && card->known[i].pid == pid)
			continue;
		card->known[i] = (struct known_process){ .pid = pid };
		read_name(card->owner->sysroot, &card->known[i]);
	}
	card->known_count = card->reading.process_count;
}

static void read_card(void *context)
{
	struct card *card = context;
	struct nvml *library = card->owner->library;

	if (!card->device)
		card->status = nvml_load(library, &card->failure) < 0
				       ? -1
				       : nvml_open(library, card->address, card->index,
						   &card->device, &card->failure);
	if (!card->device)
		return;
	nvml_read(library, card->device, &card->reading);
	if (card->owner->has_pids)
		name_processes(card);
}

/* @values is NULL for a reading that was skipped. */
static void put_values(struct card *card, const struct source_host *host, int64_t ts_ns,
		       const int64_t *values)
{
	for (size_t i = 0; i < NVML_VALUE_COUNT; i++) {
		bool valid = values && values[i] != UNKNOWN;

		card->supplied[i] |= valid;
		if (card->supplied[i] &&
		    !(card->gpu && sensor_list_has(&card->gpu->sensors, nvml_names[i].name)))
			sensor_put(host, ts_ns, card->name, nvml_names[i].name, nvml_names[i].unit,
				   valid ? &values[i] : NULL);
	}
}

static void put_processes(struct card *card, const struct source_host *host, int64_t ts_ns)
{
	for (size_t i = 0; i < card->known_count; i++) {
		struct known_process *known = &card->known[i];
		int64_t bytes = card->reading.processes[i].memory_bytes;
		struct record task = { .type = RECORD_TASK,
				       .ts_ns = ts_ns,
				       .task = { known->pid, known->pid, bytes_of(known->name) } };
		struct record memory = { .type = RECORD_SENSOR, .ts_ns = ts_ns };

		if (!known->pid)
			continue;
		if (known->name[0])
			source_put(host, &task);
		known->name[0] = '\0';
		memory.sensor = (struct record_sensor){ .device = bytes_of(card->name),
							.name = bytes_of("memory_vram"),
							.unit = bytes_of("bytes"),
							.valid = bytes != UNKNOWN,
							.value = MAX(bytes, 0),
							.pid = known->pid,
							.client = UNKNOWN };
		source_put(host, &memory);
	}
}

static int finish_card(void *context, const struct source_host *host, int64_t ts_ns,
		       struct error *err)
{
	struct card *card = context;
	const int64_t *values = card->reading.values;

	(void)err;
	if (card->status < 0 && !card->owner->complained) {
		card->owner->complained = true;
		source_note(host, SENSORS_SOURCE, "NVIDIA's sensors are missing: %s",
			    card->failure.text);
	}
	card->given_up = !card->device;
	if (card->given_up)
		return 0;
	memcpy(card->name, card->address, sizeof(card->name));
	if (card->gpu && (values[NVML_BUSY] > 0 || values[NVML_MEMORY_USED] != card->memory_used))
		gpu_note_work(card->gpu, ts_ns);
	card->memory_used = values[NVML_MEMORY_USED];
	put_values(card, host, ts_ns, values);
	put_processes(card, host, ts_ns);
	return 0;
}

static void skip_card(void *context, const struct source_host *host, int64_t ts_ns)
{
	put_values(context, host, ts_ns, NULL);
}

static void describe_card(const void *context, struct buffer *ret)
{
	const struct card *card = context;

	buffer_printf(ret, "NVML%s%s", card->name[0] ? " for " : "", card->name);
}

void nvidia_sample(struct nvidia *n, const struct source_host *host, struct workers *workers,
		   int64_t now_ns)
{
	static const struct task_type type = { read_card, finish_card, skip_card,
					       .describe = describe_card };

	for (size_t i = 0; i < n->cards.count; i++) {
		struct card *card = &n->cards.items[i];

		if (card->given_up || task_is_busy(&card->task))
			continue;
		if (card->gpu && card->gpu->state != GPU_AWAKE) {
			skip_card(card, host, now_ns);
			continue;
		}
		if (!card->has_named)
			card->known_count = 0;
		card->has_named = true;
		workers_submit(workers, &card->task, &type, card, now_ns);
	}
}

void nvidia_refresh(struct nvidia *n)
{
	for (size_t i = 0; i < n->cards.count; i++)
		n->cards.items[i].has_named = false;
}

static void check_card(struct card *card, struct buffer *line)
{
	if (card->gpu && gpu_is_suspended(card->gpu)) {
		buffer_printf(line, "%s: suspended, so not asked", card->name);
		return;
	}
	read_card(card);
	buffer_printf(line, "%s:", card->address[0] ? card->address : "a GPU");
	if (!card->device)
		buffer_printf(line, " unavailable: %s",
			      card->status ? card->failure.text : "this process may not use it");
	for (size_t i = 0; card->device && i < NVML_VALUE_COUNT; i++)
		if (card->reading.values[i] != UNKNOWN)
			buffer_printf(line, " %s", nvml_names[i].name);
	if (card->device && !card->owner->has_pids)
		buffer_printf(line, " (in a pid namespace, only their number)");
}

void nvidia_check(struct nvidia *n, FILE *out)
{
	for (size_t i = 0; i < n->cards.count; i++) {
		AUTO_BUFFER struct buffer line = { 0 };
		AUTO_BUFFER struct buffer printable = { 0 };

		check_card(&n->cards.items[i], &line);
		text_append_printable(&printable, buffer_bytes(&line));
		(void)fprintf(out, "  with --frames, NVML for %s\n", buffer_string(&printable));
	}
}

static int add_card(struct nvidia *n, struct gpu *gpu, struct error *err)
{
	struct card *card = ARRAY_PUSH(&n->cards, err);

	if (!card)
		return -1;
	card->owner = n;
	card->gpu = gpu;
	card->index = (unsigned int)n->cards.count - 1;
	if (gpu)
		(void)snprintf(card->name, sizeof(card->name), "%.31s", gpu->name);
	memcpy(card->address, card->name, sizeof(card->address));
	return 0;
}

static int find_cards(struct nvidia *n, gpu_list *gpus, struct error *err)
{
	AUTO(globfree) glob_t nodes = { 0 };

	if (gpu_list_add(gpus, n->sysroot, "/sys/bus/pci/drivers/" NVIDIA_DRIVER "/*:*", err) < 0)
		return -1;
	for (size_t i = 0; i < gpus->count; i++)
		if (strcmp(gpus->items[i].driver, NVIDIA_DRIVER) == 0 &&
		    add_card(n, &gpus->items[i], err) < 0)
			return -1;
	if (!n->cards.count)
		machine_glob(n->sysroot, "/dev/nvidia[0-9]*", &nodes);
	for (size_t i = 0; i < nodes.gl_pathc; i++)
		if (add_card(n, NULL, err) < 0)
			return -1;
	return 0;
}

static bool is_in_hosts_pid_space(const char *sysroot)
{
	char path[PATH_MAX];

	(void)snprintf(path, sizeof(path), "%s/proc", sysroot);

	AUTO_CLOSE int proc_fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	return pid_space_is_hosts(sysroot) && pid_space_of(proc_fd).depth <= 0;
}

void nvidia_destroy(struct nvidia *n)
{
	if (!n)
		return;
	nvml_destroy(n->library);
	free(n->cards.items);
	free(n);
}

int nvidia_create(const char *sysroot, gpu_list *gpus, struct nvidia **ret, struct error *err)
{
	struct nvidia *n = allocate(1, sizeof(*n), err);

	if (!n)
		return -1;
	n->sysroot = sysroot;
	n->library = nvml_create(err);

	int status = !n->library || find_cards(n, gpus, err) < 0 ? -1 : n->cards.count > 0;

	if (status <= 0) {
		nvidia_destroy(n);
		return status;
	}
	n->has_pids = is_in_hosts_pid_space(sysroot);
	*ret = n;
	return 1;
}
