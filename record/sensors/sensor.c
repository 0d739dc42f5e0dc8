/* Reads sensors and writes their records. */
#include "record/sensors/sensor.h"

#include <fcntl.h>

#include "format/base/units.h"

void sensor_list_deinit(sensor_list *list)
{
	for (size_t i = 0; i < list->count; i++) {
		close_fd(&list->items[i].fd);
		free(list->items[i].path);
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
	sensor->fd = open(path, O_RDONLY | O_CLOEXEC);
	sensor->path = strdup(path);
	if (!sensor->path) {
		error_no_memory(err);
		return NULL;
	}
	(void)snprintf(sensor->device, sizeof(sensor->device), "%s", device);
	(void)snprintf(sensor->name, sizeof(sensor->name), "%s", kind->name);
	return sensor;
}

struct bytes sensor_read_text(const char *path, int *fd, char *text, size_t size)
{
	if (*fd < 0)
		*fd = open(path, O_RDONLY | O_CLOEXEC);

	ssize_t count = *fd < 0 ? -1 : pread(*fd, text, size, 0);

	if (count >= 0)
		return bytes_trim((struct bytes){ text, (size_t)count });
	/* Once a driver has been bound anew, the old descriptor fails for good. */
	close_fd(fd);
	*fd = -1;
	return bytes_of(NULL);
}

static bool read_value(struct sensor *sensor, int64_t *ret)
{
	char storage[32];
	struct bytes text = sensor_read_text(sensor->path, &sensor->fd, storage, sizeof(storage));
	bool negative = bytes_consume(&text, "-");
	uint64_t magnitude;

	if (!units_parse_u64(text, &magnitude) || magnitude > INT64_MAX)
		return false;

	int64_t reading = negative ? -(int64_t)magnitude : (int64_t)magnitude;

	if (sensor->range && reading < sensor->last &&
	    __builtin_add_overflow(sensor->offset, sensor->range, &sensor->offset))
		return false;
	sensor->last = reading;
	return !__builtin_add_overflow(reading, sensor->offset, ret) &&
	       !__builtin_mul_overflow(*ret, sensor->kind->factor, ret);
}

static void put(const struct sensor *sensor, const struct source_host *host, int64_t ts_ns,
		const int64_t *value)
{
	struct record record = { .type = RECORD_SENSOR, .ts_ns = ts_ns };

	record.sensor = (struct record_sensor){
		.device = bytes_of(sensor->device),
		.name = bytes_of(sensor->name),
		.unit = bytes_of(sensor->kind->unit),
		.valid = value != NULL,
		.value = value ? *value : 0,
		.pid = UNKNOWN,
		.client = UNKNOWN,
	};
	source_put(host, &record);
}

bool sensor_sample(struct sensor *sensor, const struct source_host *host, int64_t ts_ns)
{
	int64_t value;
	bool valid = read_value(sensor, &value);

	put(sensor, host, ts_ns, valid ? &value : NULL);
	return valid;
}

void sensor_skip(const struct sensor *sensor, const struct source_host *host, int64_t ts_ns)
{
	put(sensor, host, ts_ns, NULL);
}
