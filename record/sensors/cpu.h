/* The processor's sensors: the clock of each cpufreq policy, and RAPL's energy counters. */
#pragma once

#include "record/sensors/sensor.h"

struct cpu_sensors {
	sensor_list clocks;
	size_t next_clock;
	sensor_list energies;
	bool energy_refused; /* there are counters that this user may not read */
};

/* Call cpu_sensors_deinit() after a failure too. */
int cpu_sensors_init(struct cpu_sensors *cpu, const char *sysroot, struct error *err);
void cpu_sensors_deinit(struct cpu_sensors *cpu);
/* Submits reads of every energy counter, and the clocks whose turn it is. */
void cpu_sensors_sample(struct cpu_sensors *cpu, const struct options *options,
			struct workers *workers, int64_t now_ns);
