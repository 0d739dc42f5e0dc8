/* Reads sensors and writes their records. */
#include "record/sensors/sensor.h"

#include <fcntl.h>

#include "format/base/units.h"

void sensor_list_deinit(sensor_list *list)
{
	for (size_t i = 0; i < list->count; i++) {
		close_fd(&list->items[i].fd);
		free(list->items[i].path);
		free(list->items[i].fallback_path);
	}
	free(list->items);
}

struct sensor *sensor_add(sensor_list *list, const struct sensor_kind *kind, const char *device,
			  const char *path, struct error *err)
{
	struct sensor *sensor = ARRAY_PUSH(list, err);

	if (!sensor)
		return NULL;
	sensor->kind = kind;
	/* If even opening it would block, that is left to the first read. */
	sensor->fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	sensor->path = strdup(path);
	if (!sensor->path) {
		error_no_memory(err);
		return NULL;
	}
	(void)snprintf(sensor->device, sizeof(sensor->device), "%s", device);
	(void)snprintf(sensor->name, sizeof(sensor->name), "%s", kind->name);
	return sensor;
}

bool sensor_list_has(const sensor_list *list, const char *name)
{
	for (size_t i = 0; i < list->count; i++)
		if (strcmp(list->items[i].name, name) == 0)
			return true;
	return false;
}

struct bytes sensor_read_file(const char *path, int *fd, char *storage, size_t size)
{
	if (*fd < 0)
		*fd = open(path, O_RDONLY | O_CLOEXEC);

	ssize_t count = *fd < 0 ? -1 : pread(*fd, storage, size, 0);

	if (count >= 0)
		return (struct bytes){ storage, (size_t)count };
	/* Once a driver has been bound anew, the old descriptor fails for good. */
	close_fd(fd);
	*fd = -1;
	return bytes_of(NULL);
}

struct bytes sensor_read_text(const char *path, int *fd, char *text, size_t size)
{
	struct bytes content = sensor_read_file(path, fd, text, size);

	/* Some tools pad their copies of sysfs files with NULs. */
	if (content.size)
		content.size = strnlen(content.data, content.size);
	return bytes_trim(content);
}

static bool read_number(const char *path, int *fd, int64_t *ret)
{
	char storage[32];
	struct bytes text = sensor_read_text(path, fd, storage, sizeof(storage));
	bool negative = bytes_consume(&text, "-");
	uint64_t magnitude;

	if (!units_parse_u64(text, &magnitude) || magnitude > INT64_MAX)
		return false;
	*ret = negative ? -(int64_t)magnitude : (int64_t)magnitude;
	return true;
}

static bool is_plausible(const struct sensor *sensor, int64_t reading)
{
	return reading || !(sensor->kind->flags & SENSOR_NEVER_ZERO);
}

/* The first file to work is kept, so that a sensor's readings all measure the same thing. */
static void choose_file(struct sensor *sensor)
{
	AUTO_CLOSE int fd = -1;
	int64_t reading;

	sensor->valid = sensor->chosen = sensor->valid && is_plausible(sensor, sensor->reading);
	if (sensor->chosen || !read_number(sensor->fallback_path, &fd, &reading) ||
	    !is_plausible(sensor, reading))
		return;
	close_fd(&sensor->fd);
	sensor->fd = take_fd(&fd);
	sensor->valid = sensor->chosen = sensor->falls_back = true;
	sensor->reading = reading;
}

static void read_sensor(void *context)
{
	struct sensor *sensor = context;

	sensor->valid = read_number(sensor->falls_back ? sensor->fallback_path : sensor->path,
				    &sensor->fd, &sensor->reading);
	if (sensor->fallback_path && !sensor->chosen)
		choose_file(sensor);
}

static bool shows_work(const struct sensor *sensor)
{
	unsigned int flags = sensor->kind->flags;

	return (flags & SENSOR_LOAD && sensor->reading > 0) ||
	       (flags & SENSOR_ALLOCATION && sensor->reading != sensor->last);
}

/* Undoes a counter's wraps, and converts to our unit. False if the result is too large. */
static bool convert(struct sensor *sensor, int64_t *ret)
{
	if (sensor->range && sensor->reading < sensor->last &&
	    __builtin_add_overflow(sensor->offset, sensor->range, &sensor->offset))
		return false;
	sensor->last = sensor->reading;
	return !__builtin_add_overflow(sensor->reading, sensor->offset, ret) &&
	       !__builtin_mul_overflow(*ret, sensor->kind->factor, ret);
}

void sensor_put(const struct source_host *host, int64_t ts_ns, const char *device, const char *name,
		const char *unit, const int64_t *value)
{
	struct record record = { .type = RECORD_SENSOR, .ts_ns = ts_ns };

	record.sensor = (struct record_sensor){
		.device = bytes_of(device),
		.name = bytes_of(name),
		.unit = bytes_of(unit),
		.valid = value != NULL,
		.value = value ? *value : 0,
		.pid = UNKNOWN,
		.client = UNKNOWN,
	};
	source_put(host, &record);
}

static int finish_sensor(void *context, const struct source_host *host, int64_t ts_ns,
			 struct error *err)
{
	struct sensor *sensor = context;
	int64_t value;

	(void)err;
	if (sensor->valid && sensor->worked_ns && shows_work(sensor))
		*sensor->worked_ns = MAX(*sensor->worked_ns, ts_ns);
	sensor_put(host, ts_ns, sensor->device, sensor->name, sensor->kind->unit,
		   sensor->valid && convert(sensor, &value) ? &value : NULL);
	return 0;
}

static void miss_sensor(void *context, const struct source_host *host, int64_t ts_ns)
{
	sensor_skip(context, host, ts_ns);
}

static void describe_sensor(const void *context, struct buffer *ret)
{
	const struct sensor *sensor = context;

	buffer_printf(ret, "%s of %s (%s)", sensor->name, sensor->device, basename(sensor->path));
}

void sensor_sample(struct sensor *sensor, struct workers *workers, int64_t now_ns)
{
	static const struct task_type type = { read_sensor, finish_sensor, miss_sensor,
					       .describe = describe_sensor };

	workers_submit(workers, &sensor->task, &type, sensor, now_ns);
}

void sensor_skip(const struct sensor *sensor, const struct source_host *host, int64_t ts_ns)
{
	sensor_put(host, ts_ns, sensor->device, sensor->name, sensor->kind->unit, NULL);
}
