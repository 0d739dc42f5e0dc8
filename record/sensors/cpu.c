/* Finds and reads cpufreq's clocks and powercap's energy counters. */
#include "record/sensors/cpu.h"

#include <errno.h>
#include <limits.h>

#include "format/base/units.h"
#include "record/system/machine.h"

static const struct sensor_kind cpu_clock = { "cpu_clock", "Hz", 1000, 0 };
static const struct sensor_kind cpu_energy = { "cpu_energy", "uJ", 1, 0 };

/* A policy has the number of its first CPU. */
static int add_clock(struct cpu_sensors *cpu, const char *policy, struct error *err)
{
	char path[PATH_MAX], device[SENSOR_NAME_SIZE];

	(void)snprintf(path, sizeof(path), "%s/scaling_cur_freq", policy);
	(void)snprintf(device, sizeof(device), "cpu%s", basename(policy) + strlen("policy"));
	if (access(path, R_OK) < 0)
		return 0;
	return sensor_add(&cpu->clocks, &cpu_clock, device, path, err) ? 0 : -1;
}

/* intel-rapl:1:0 is a part of intel-rapl:1, and every package has a part of the same name. */
static void name_zone(const char *zone, struct buffer *name)
{
	const char *last = strrchr(zone, ':');
	struct file_head head;

	if (last != strchr(basename(zone), ':')) {
		char parent[PATH_MAX];

		(void)snprintf(parent, sizeof(parent), "%.*s", (int)(last - zone), zone);

		struct bytes package = machine_read(parent, "name", &head);

		buffer_printf(name, "%.*s/", BYTES_ARGS(package));
	}

	struct bytes own = machine_read(zone, "name", &head);

	if (!own.size)
		own = bytes_of(basename(zone));
	buffer_append(name, own.data, own.size);
}

static int add_energy(struct cpu_sensors *cpu, const char *zone, struct error *err)
{
	AUTO_BUFFER struct buffer name = { 0 };
	struct file_head head;
	char path[PATH_MAX];
	uint64_t range;

	(void)snprintf(path, sizeof(path), "%s/energy_uj", zone);
	if (access(path, R_OK) < 0) {
		cpu->energy_refused |= errno == EACCES;
		return 0;
	}
	name_zone(zone, &name);

	struct sensor *sensor =
		sensor_add(&cpu->energies, &cpu_energy, buffer_string(&name), path, err);

	if (!sensor)
		return -1;
	if (units_parse_u64(machine_read(zone, "max_energy_range_uj", &head), &range) &&
	    range <= INT64_MAX)
		sensor->range = (int64_t)range;
	return buffer_check(&name, err);
}

int cpu_sensors_init(struct cpu_sensors *cpu, const char *sysroot, struct error *err)
{
	AUTO(globfree) glob_t policies = { 0 };
	AUTO(globfree) glob_t zones = { 0 };

	*cpu = (struct cpu_sensors){ 0 };
	machine_glob(sysroot, "/sys/devices/system/cpu/cpufreq/policy*", &policies);
	for (size_t i = 0; i < policies.gl_pathc; i++)
		if (add_clock(cpu, policies.gl_pathv[i], err) < 0)
			return -1;
	/* AMD's zones have this name too. intel-rapl-mmio repeats the package. */
	machine_glob(sysroot, "/sys/class/powercap/intel-rapl:*", &zones);
	for (size_t i = 0; i < zones.gl_pathc; i++)
		if (add_energy(cpu, zones.gl_pathv[i], err) < 0)
			return -1;
	return 0;
}

void cpu_sensors_deinit(struct cpu_sensors *cpu)
{
	sensor_list_deinit(&cpu->clocks);
	sensor_list_deinit(&cpu->energies);
}

void cpu_sensors_sample(struct cpu_sensors *cpu, const struct options *options,
			struct workers *workers, int64_t now_ns)
{
	for (size_t i = 0; i < cpu->energies.count; i++)
		sensor_sample(&cpu->energies.items[i], workers, now_ns);
	for (size_t left = sensor_quota(options, cpu->clocks.count); left > 0; left--) {
		sensor_sample(&cpu->clocks.items[cpu->next_clock++], workers, now_ns);
		if (cpu->next_clock == cpu->clocks.count)
			cpu->next_clock = 0;
	}
}
