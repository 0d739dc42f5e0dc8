/* The sensors source: GPUs, their clients, and the processor's clocks and energy. */
#include "record/sensors/source.h"

#include "format/base/text.h"
#include "record/sensors/clients.h"
#include "record/sensors/cpu.h"
#include "record/sensors/nvidia.h"

struct sensors {
	const struct source_host *host;
	struct workers *workers;
	gpu_list gpus;
	struct cpu_sensors cpu;
	struct clients *clients; /* or NULL */
	struct nvidia *nvidia;	 /* or NULL */
};

static int sample(struct sensors *s, bool every_client, struct error *err)
{
	if (workers_collect(s->workers, err) < 0)
		return -1;

	int64_t now_ns = clock_now_ns();

	for (size_t i = 0; i < s->gpus.count; i++)
		gpu_sample(&s->gpus.items[i], s->host, s->workers, now_ns);
	if (s->nvidia)
		nvidia_sample(s->nvidia, s->host, s->workers, now_ns);
	cpu_sensors_sample(&s->cpu, s->host->options, s->workers, now_ns);
	if (s->clients)
		clients_sample(s->clients, s->host, now_ns, every_client);
	workers_dispatch(s->workers);
	return 0;
}

static int sensors_poll(void *source, struct error *err)
{
	return sample(source, false, err);
}

static int sensors_drain(void *source, struct drain_result *ret, struct error *err)
{
	const struct sensors *s = source;

	(void)ret;
	return workers_collect(s->workers, err);
}

static int64_t sensors_settled_ns(const void *source)
{
	const struct sensors *s = source;

	return workers_settled_ns(s->workers);
}

/* The first and the last readings are waited for, since totals are measured between them. */
static int sensors_start(void *source, struct error *err)
{
	struct sensors *s = source;

	return sample(s, false, err) < 0 ? -1 : workers_await(s->workers, err);
}

static int sensors_last_poll(void *source, struct error *err)
{
	return sample(source, true, err);
}

static int sensors_stop(void *source, struct error *err)
{
	const struct sensors *s = source;

	return workers_await(s->workers, err);
}

static void sensors_refresh(void *source)
{
	const struct sensors *s = source;

	if (s->nvidia)
		nvidia_refresh(s->nvidia);
}

static void sensors_deinit(struct sensors *s)
{
	nvidia_destroy(s->nvidia);
	clients_destroy(s->clients);
	cpu_sensors_deinit(&s->cpu);
	gpu_list_deinit(&s->gpus);
}

static void sensors_free(void *source)
{
	sensors_deinit(source);
	free(source);
}

static void sensors_destroy(void *source)
{
	const struct sensors *s = source;

	workers_destroy(s->workers, sensors_free, source);
}

/* Returns how many there are, or -1. */
static int find_sensors(struct sensors *s, const char *sysroot, bool with_nvml, struct error *err)
{
	if (gpu_list_init(&s->gpus, sysroot, err) < 0 ||
	    (with_nvml && nvidia_create(sysroot, &s->gpus, &s->nvidia, err) < 0) ||
	    cpu_sensors_init(&s->cpu, sysroot, err) < 0)
		return -1;

	size_t count = s->cpu.clocks.count + s->cpu.energies.count + (s->nvidia != NULL);

	for (size_t i = 0; i < s->gpus.count; i++)
		count += s->gpus.items[i].sensors.count + (s->gpus.items[i].firmware != NULL);
	return (int)count;
}

/* Reads the devices' sensors once, only to learn which are slow. */
static void rehearse(struct sensors *s)
{
	int64_t now_ns = clock_now_ns();

	for (size_t i = 0; i < s->gpus.count; i++)
		if (!gpu_is_suspended(&s->gpus.items[i]))
			gpu_sample(&s->gpus.items[i], s->host, s->workers, now_ns);
	if (s->nvidia)
		nvidia_sample(s->nvidia, s->host, s->workers, now_ns);
	cpu_sensors_sample(&s->cpu, s->host->options, s->workers, now_ns);
	workers_dispatch(s->workers);
	workers_rehearse(s->workers);
}

/* Returns 1, 0 if there is nothing to read, or -1. */
static int open_sensors(struct sensors *s, struct error *err)
{
	int count = find_sensors(s, s->host->options->sysroot, s->host->options->frames, err);
	bool renders = false;

	for (size_t i = 0; i < s->gpus.count; i++)
		renders |= s->gpus.items[i].renders;
	if (count < 0 || (!count && !renders))
		return count;
	s->workers = workers_create(s->host, SENSORS_SOURCE, err);
	if (!s->workers ||
	    (renders && clients_create(s->host, &s->gpus, s->workers, &s->clients, err) < 0))
		return -1;
	rehearse(s);
	return count || s->clients;
}

static int sensors_create(const struct source_host *host, void **ret, struct error *err)
{
	if (!host->options->defaults)
		return 0;

	struct sensors *s = allocate(1, sizeof(*s), err);

	if (!s)
		return -1;
	s->host = host;

	int result = open_sensors(s, err);

	if (result > 0)
		*ret = s;
	else
		sensors_destroy(s);
	return result;
}

static void check_gpu(struct gpu *gpu, FILE *out)
{
	AUTO_BUFFER struct buffer line = { 0 };
	AUTO_BUFFER struct buffer printable = { 0 };

	buffer_printf(&line, "%s (%s%s):", gpu->name, gpu->driver,
		      gpu_is_suspended(gpu) ? ", suspended" : "");
	for (size_t i = 0; i < gpu->sensors.count; i++) {
		const struct sensor *sensor = &gpu->sensors.items[i];

		buffer_printf(&line, " %s%s", sensor->name, sensor->fd < 0 ? " (unreadable)" : "");
	}
	if (gpu->firmware)
		buffer_printf(&line, " gpu_metrics");
	else if (!gpu->sensors.count)
		buffer_printf(&line, " no sensors");
	text_append_printable(&printable, buffer_bytes(&line));
	(void)fprintf(out, "  %s\n", buffer_string(&printable));
}

static void sensors_check(const struct options *options, FILE *out)
{
	AUTO(sensors_deinit) struct sensors s = { 0 };
	struct error err;
	int count = find_sensors(&s, options->sysroot, true, &err);

	if (count < 0) {
		(void)fprintf(out, "sensors: unavailable: %s\n", err.text);
		return;
	}
	(void)fprintf(out, "sensors: %s\n", count ? "available" : "none found");
	for (size_t i = 0; i < s.gpus.count; i++)
		if (strcmp(s.gpus.items[i].driver, NVIDIA_DRIVER) != 0)
			check_gpu(&s.gpus.items[i], out);
	if (s.nvidia)
		nvidia_check(s.nvidia, out);
	if (s.cpu.clocks.count)
		(void)fprintf(out, "  CPU clocks: %zu\n", s.cpu.clocks.count);
	if (s.cpu.energies.count)
		(void)fprintf(out, "  RAPL energy domains: %zu\n", s.cpu.energies.count);
	if (s.cpu.energy_refused)
		(void)fprintf(out, "  RAPL energy: only root may read it; run with sudo\n");
}

const struct source_type sensors_source = {
	.create = sensors_create,
	.start = sensors_start,
	.poll = sensors_poll,
	.drain = sensors_drain,
	.settled_ns = sensors_settled_ns,
	.last_poll = sensors_last_poll,
	.stop = sensors_stop,
	.refresh = sensors_refresh,
	.destroy = sensors_destroy,
	.check = sensors_check,
};
