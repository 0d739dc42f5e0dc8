/* A sensor is one number in one sysfs file, which stays open. */
#pragma once

#include "record/sensors/workers.h"

#define SENSORS_SOURCE "sensors"
#define SENSOR_NAME_SIZE 48

/* Of the files that come in hundreds, a poll reads only its share of this many a second. */
#define SENSOR_READS_PER_S 40

enum sensor_flags {
	SENSOR_PASSIVE = 1,    /* reading it does not keep the device awake */
	SENSOR_LOAD = 2,       /* it is 0 while the device is idle */
	SENSOR_ALLOCATION = 4, /* it changes only when somebody uses the device */
	SENSOR_NEVER_ZERO = 8, /* a file that holds 0 is one that the hardware does not fill */
};

struct sensor_kind {
	const char *name;
	const char *unit;
	int64_t factor; /* from the file's unit to ours */
	unsigned int flags;
};

struct sensor {
	char device[SENSOR_NAME_SIZE];
	char name[SENSOR_NAME_SIZE];
	const struct sensor_kind *kind;
	int64_t *worked_ns; /* NULL, or where to put the time of a reading that shows work */
	int64_t range;	    /* where a counter wraps; 0 for anything else */
	int64_t offset;	    /* what the wraps so far add up to */
	int64_t last;	    /* the latest good reading, as in the file */
	char *path;
	char *fallback_path; /* NULL, or the file to use if the first turns out not to work */

	struct task task; /* its read uses what follows */
	int fd;		  /* -1: the next read opens it */
	bool chosen;	  /* one of the files has worked, and is the one to read from now on */
	bool falls_back;
	bool valid;
	int64_t reading;
};

typedef ARRAY(struct sensor) sensor_list;

void sensor_list_deinit(sensor_list *list);
/* Opens @path without reading it. The result is valid until the list grows. */
struct sensor *sensor_add(sensor_list *list, const struct sensor_kind *kind, const char *device,
			  const char *path, struct error *err);

bool sensor_list_has(const sensor_list *list, const char *name);

/* The start of @path, or nothing. Opens it if *@fd is -1, as it is after a failure. */
struct bytes sensor_read_file(const char *path, int *fd, char *storage, size_t size);
/* The same, as trimmed text. */
struct bytes sensor_read_text(const char *path, int *fd, char *text, size_t size);
/* Writes a reading of a whole device. @value is NULL if there is none. */
void sensor_put(const struct source_host *host, int64_t ts_ns, const char *device, const char *name,
		const char *unit, const int64_t *value);
/* Submits a read of @sensor, whose list must not grow any more. Collecting it writes the record. */
void sensor_sample(struct sensor *sensor, struct workers *workers, int64_t now_ns);
/* Writes a record without a value. */
void sensor_skip(const struct sensor *sensor, const struct source_host *host, int64_t ts_ns);

/* How many of @count files one poll may read. */
static inline size_t sensor_quota(const struct options *options, size_t count)
{
	int64_t share = options->interval_ns / (NS_PER_S / SENSOR_READS_PER_S);

	return (size_t)MIN(MAX(share, 1), (int64_t)count);
}
