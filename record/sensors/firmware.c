/* Reads gpu_metrics, and writes its values as sensors. */
#include "record/sensors/firmware.h"

#include "record/sensors/gpu_metrics.h"

struct firmware {
	char device[SENSOR_NAME_SIZE];
	bool redundant[METRIC_COUNT];
	bool supplied[METRIC_COUNT]; /* by any read so far */
	bool complained;
	bool has_previous;
	struct gpu_metrics previous;

	struct task task; /* its read uses what follows */
	char *path;
	int fd;
	struct bytes table;
	char storage[GPU_METRICS_MAX_SIZE];
};

struct firmware *firmware_create(const char *device, const char *path, const sensor_list *others,
				 struct error *err)
{
	AUTO_FREE struct firmware *f = allocate(1, sizeof(*f), err);

	if (!f)
		return NULL;
	f->fd = -1;
	f->path = strdup(path);
	if (!f->path) {
		error_no_memory(err);
		return NULL;
	}
	(void)snprintf(f->device, sizeof(f->device), "%s", device);
	for (size_t i = 0; i < METRIC_COUNT; i++)
		f->redundant[i] = sensor_list_has(others, gpu_metric_names[i].name);
	return take_pointer(&f);
}

void firmware_destroy(struct firmware *f)
{
	if (!f)
		return;
	close_fd(&f->fd);
	free(f->path);
	free(f);
}

static void put_values(struct firmware *f, const struct source_host *host, int64_t ts_ns,
		       const struct gpu_metrics *metrics)
{
	for (size_t i = 0; i < METRIC_COUNT; i++) {
		bool valid = metrics && metrics->values[i] != UNKNOWN;

		f->supplied[i] |= valid;
		if (f->supplied[i] && !f->redundant[i])
			sensor_put(host, ts_ns, f->device, gpu_metric_names[i].name,
				   gpu_metric_names[i].unit, valid ? &metrics->values[i] : NULL);
	}
}

static void read_table(void *context)
{
	struct firmware *f = context;

	f->table = sensor_read_file(f->path, &f->fd, f->storage, sizeof(f->storage));
}

static int finish_table(void *context, const struct source_host *host, int64_t ts_ns,
			struct error *err)
{
	struct firmware *f = context;
	struct gpu_metrics metrics;
	enum gpu_metrics_status status =
		gpu_metrics_parse(f->table, f->has_previous ? &f->previous : NULL, &metrics);

	(void)err;
	put_values(f, host, ts_ns, &metrics);
	f->previous = metrics;
	f->has_previous = true;
	if (status == GPU_METRICS_READ || !f->table.size || f->complained)
		return 0;
	f->complained = true;
	if (status == GPU_METRICS_DAMAGED)
		source_note(host, SENSORS_SOURCE,
			    "gpu_metrics of %s is damaged, so throttling is unknown", f->device);
	else
		source_note(
			host, SENSORS_SOURCE,
			"gpu_metrics of %s has an unknown layout (version %u.%u), so throttling is unknown; a newer Fenceline may read it",
			f->device, metrics.format, metrics.content);
	return 0;
}

static void miss_table(void *context, const struct source_host *host, int64_t ts_ns)
{
	firmware_skip(context, host, ts_ns);
}

static void describe_table(const void *context, struct buffer *ret)
{
	const struct firmware *f = context;

	buffer_printf(ret, "gpu_metrics of %s", f->device);
}

void firmware_sample(struct firmware *f, struct workers *workers, int64_t now_ns)
{
	static const struct task_type type = { read_table, finish_table, miss_table,
					       .describe = describe_table };

	workers_submit(workers, &f->task, &type, f, now_ns);
}

void firmware_skip(struct firmware *f, const struct source_host *host, int64_t ts_ns)
{
	f->has_previous = false;
	put_values(f, host, ts_ns, NULL);
}
