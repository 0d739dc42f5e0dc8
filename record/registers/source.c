/*
 * MSRs, PCI configuration space, MMIO and PMT. A poll asks the reading threads for a round and goes
 * on; the next poll writes what they read, which the watermark still allows. With --live it does
 * not, so the poll waits briefly and what comes later is dropped. What a round lacks is a gap.
 */
#include <errno.h>
#include <fcntl.h>

#include "record/registers/readers.h"
#include "record/source.h"

#define SOURCE_NAME GAP_SOURCE_REGISTERS
/* How long the trial read may take to show an error, and the first and last rounds to finish. */
#define TRIAL_WAIT_NS (500 * NS_PER_MS)
#define EDGE_WAIT_NS (200 * NS_PER_MS)
#define LIVE_WAIT_NS (50 * NS_PER_MS)

struct registers {
	const struct source_host *host;
	struct readers *readers;
	size_t count;
	uint32_t *series;	  /* for each probe */
	struct reading *readings; /* likewise */
	int64_t requested_ns;	  /* of the round that is still to be written, or 0 */
	bool told_of_delay;
};

static void registers_destroy(void *source)
{
	struct registers *s = source;

	readers_destroy(s->readers);
	free(s->series);
	free(s->readings);
	free(s);
}

static void define_series(struct registers *s)
{
	for (size_t i = 0; i < s->count; i++) {
		const struct register_probe *probe = &readers_probes(s->readers)->probes.items[i];
		struct bytes kind = bytes_of(register_kind_name(probe->spec->kind));
		struct record_series series = {
			.id = source_series_id(s->host),
			.kind = probe->spec->freerun ? SERIES_FREERUN : SERIES_STATIC,
			.name = bytes_of(probe->spec->name),
			.source = kind,
			.instance = bytes_of(probe->instance),
			.cpu = probe->cpu,
			.socket = probe->socket,
			.group = probe->group,
			.width_bits = probe->spec->width_bits,
			.family = kind,
		};

		s->series[i] = series.id;
		source_put(s->host, &(struct record){ .type = RECORD_SERIES, .series = series });
	}
}

static int open_registers(struct registers *s, struct error *err)
{
	s->readers = readers_create(s->host->plan, s->host->options->sysroot, err);
	if (!s->readers)
		return -1;
	s->count = readers_probes(s->readers)->probes.count;
	s->series = allocate(s->count, sizeof(*s->series), err);
	s->readings = allocate(s->count, sizeof(*s->readings), err);
	if (!s->series || !s->readings)
		return -1;

	readers_request(s->readers);
	readers_wait(s->readers, TRIAL_WAIT_NS);
	return readers_take_trouble(s->readers, READ_FAILED, err) ? -1 : 0;
}

static int registers_create(const struct source_host *host, void **ret, struct error *err)
{
	bool wanted = false;

	for (size_t i = 0; i < host->plan->events.count; i++)
		wanted |= host->plan->events.items[i].is_register;
	if (!wanted)
		return 0;

	struct registers *s = allocate(1, sizeof(*s), err);

	if (!s)
		return -1;
	s->host = host;
	if (open_registers(s, err) < 0) {
		registers_destroy(s);
		return -1;
	}
	define_series(s);
	*ret = s;
	return 1;
}

static void put_gap(struct registers *s, int64_t to_ns, size_t missing, size_t first)
{
	const struct register_probe *probe = &readers_probes(s->readers)->probes.items[first];
	char reason[REGISTER_MAX_NAME + 128];

	snprintf(reason, sizeof(reason), "%s of %s was not read in time", probe->spec->name,
		 probe->instance);
	source_put(s->host, &(struct record){ RECORD_GAP, s->requested_ns,
					      .gap = { bytes_of(SOURCE_NAME), UNKNOWN, to_ns,
						       (int64_t)missing, bytes_of(reason) } });
	if (!s->told_of_delay)
		source_note(s->host, SOURCE_NAME, "%s; the gaps table lists every such poll",
			    reason);
	s->told_of_delay = true;
}

/* Writes the readings that have come in, and closes the round if one is open. */
static void put_readings(struct registers *s)
{
	int64_t now_ns = readers_take(s->readers, s->readings);
	size_t missing = 0, first = 0;
	struct error trouble;

	for (size_t i = 0; i < s->count; i++) {
		const struct reading *reading = &s->readings[i];

		if (reading->ts_ns)
			source_put(s->host, &(struct record){ RECORD_REGISTER, reading->ts_ns,
							      .reg = { s->series[i], reading->valid,
								       reading->raw } });
		else if (missing++ == 0)
			first = i;
	}
	if (missing && s->requested_ns)
		put_gap(s, now_ns, missing, first);
	s->requested_ns = 0;

	if (readers_take_trouble(s->readers, READ_FAILED, &trouble))
		source_note(s->host, SOURCE_NAME, "failed reads are NULL: %s", trouble.text);
	if (readers_take_trouble(s->readers, READ_ASLEEP, &trouble))
		source_note(s->host, SOURCE_NAME, "skipped reads are NULL: %s", trouble.text);
}

/* Drops the readings that are waiting: those of the trial, or those too late for --live. */
static void open_round(struct registers *s)
{
	s->requested_ns = readers_take(s->readers, s->readings);
	readers_request(s->readers);
}

static void run_round(struct registers *s, int64_t wait_ns)
{
	open_round(s);
	readers_wait(s->readers, wait_ns);
	put_readings(s);
}

static int registers_start(void *source, struct error *err)
{
	(void)err;
	run_round(source, EDGE_WAIT_NS);
	return 0;
}

static int registers_poll(void *source, struct error *err)
{
	struct registers *s = source;
	const struct options *options = s->host->options;

	(void)err;
	if (options->live) {
		run_round(s, MIN(options->interval_ns / 4, LIVE_WAIT_NS));
	} else {
		put_readings(s);
		s->requested_ns = clock_now_ns();
		readers_request(s->readers);
	}
	return 0;
}

static int registers_stop(void *source, struct error *err)
{
	struct registers *s = source;

	(void)err;
	/* The last poll may have been a moment ago, and a busy thread would miss the last round. */
	if (!s->host->options->live) {
		readers_wait(s->readers, EDGE_WAIT_NS);
		put_readings(s);
	}
	run_round(s, EDGE_WAIT_NS);
	return 0;
}

/* Only opens the file: reading a register that nobody named could have side effects. */
static void check_file(const char *sysroot, const char *label, const char *file, const char *remedy,
		       FILE *out)
{
	AUTO_BUFFER struct buffer path = { 0 };

	buffer_printf(&path, "%s%s", sysroot, file);

	AUTO_CLOSE int fd = open(buffer_string(&path), O_RDONLY | O_NONBLOCK | O_CLOEXEC);

	if (fd >= 0)
		(void)fprintf(out, "  %s: available\n", label);
	else
		(void)fprintf(out, "  %s: unavailable: %s: %s; %s\n", label, file, strerror(errno),
			      remedy);
}

static void registers_check(const struct options *options, FILE *out)
{
	(void)fputs("registers:\n", out);
	check_file(options->sysroot, "MSRs", "/dev/cpu/0/msr", "needs x86, sudo, and modprobe msr",
		   out);
	check_file(options->sysroot, "PCI configuration (beyond byte 64, with sudo)",
		   "/sys/bus/pci/devices", "needs a PCI bus", out);
	check_file(options->sysroot, "MMIO through a membar", "/dev/mem",
		   "needs sudo, and a kernel that is not in lockdown", out);
	check_file(options->sysroot, "PMT (with sudo)", "/sys/class/intel_pmt",
		   "needs an Intel device that has it, and modprobe pmt_telemetry", out);
}

const struct source_type registers_source = {
	.create = registers_create,
	.start = registers_start,
	.poll = registers_poll,
	.stop = registers_stop,
	.destroy = registers_destroy,
	.check = registers_check,
};
