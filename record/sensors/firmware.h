/* The sensors that come from one read of a GPU's gpu_metrics file. */
#pragma once

#include "record/sensors/sensor.h"

struct firmware;

/* Reads nothing yet. A value that one of @others has too is left to that sensor. */
struct firmware *firmware_create(const char *device, const char *path, const sensor_list *others,
				 struct error *err);
void firmware_destroy(struct firmware *f);

/* These do as sensor_sample() and sensor_skip(), for every value that the table has supplied. */
void firmware_sample(struct firmware *f, struct workers *workers, int64_t now_ns);
void firmware_skip(struct firmware *f, const struct source_host *host, int64_t ts_ns);
