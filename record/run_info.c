/* Describes the run and the machine, from the command line, /proc and sysfs. */
#include "record/run_info.h"

#include <ctype.h>
#include <inttypes.h>
#include <sys/utsname.h>

#include "record/system/machine.h"

void run_info_put(const struct source_host *host, const char *key, struct bytes value)
{
	struct record record = { .type = RECORD_INFO, .pair = { bytes_of(key), value } };

	if (value.size)
		source_put(host, &record);
}

void run_info_put_number(const struct source_host *host, const char *key, int64_t value)
{
	char text[24];

	snprintf(text, sizeof(text), "%" PRId64, value);
	run_info_put(host, key, bytes_of(text));
}

static void put_cpu_model(const struct source_host *host)
{
	struct file_head head;
	struct bytes text = machine_read(host->options->sysroot, "proc/cpuinfo", &head);
	struct bytes model = machine_find_value(text, "model name", ':');
	struct bytes part = machine_find_value(text, "CPU part", ':');
	AUTO_BUFFER struct buffer arm = { 0 };

	if (!model.size && part.size) {
		struct bytes implementer = machine_find_value(text, "CPU implementer", ':');

		buffer_printf(&arm, "implementer %.*s part %.*s", BYTES_ARGS(implementer),
			      BYTES_ARGS(part));
		model = buffer_bytes(&arm);
	}
	run_info_put(host, "cpu_model", model);
}

static void describe_gpu(const char *directory, struct buffer *list)
{
	struct file_head head;
	struct machine_gpu gpu;

	if (!machine_read_gpu(directory, &head, &gpu))
		return;
	buffer_printf(list, "%s%.*s", list->size ? ", " : "", BYTES_ARGS(gpu.driver));
	if (gpu.pci_id.size && gpu.pci_address.size)
		buffer_printf(list, " %.*s at %.*s", BYTES_ARGS(gpu.pci_id),
			      BYTES_ARGS(gpu.pci_address));
}

/* Each different governor is listed once. */
static void describe_governor(const char *directory, struct buffer *list)
{
	struct file_head head;
	struct bytes governor = machine_read(directory, "scaling_governor", &head);

	for (struct bytes rest = buffer_bytes(list); rest.size;) {
		if (bytes_equal(bytes_trim(bytes_split(&rest, ',')), governor))
			return;
	}
	if (governor.size)
		buffer_printf(list, "%s%.*s", list->size ? ", " : "", BYTES_ARGS(governor));
}

/* Stores what @describe makes of the directories that match @pattern. */
static void put_list(const struct source_host *host, const char *key, const char *pattern,
		     void (*describe)(const char *directory, struct buffer *list))
{
	AUTO_BUFFER struct buffer list = { 0 };
	AUTO(globfree) glob_t found = { 0 };

	if (!machine_glob(host->options->sysroot, pattern, &found))
		return;
	for (size_t i = 0; i < found.gl_pathc; i++)
		describe(found.gl_pathv[i], &list);
	run_info_put(host, key, buffer_bytes(&list));
}

/* Quotes @word if a shell would need that. */
static void append_word(struct buffer *line, const char *word)
{
	bool plain = *word != '\0';

	for (const char *c = word; *c; c++)
		plain = plain && (isalnum((unsigned char)*c) || strchr("%+,-./:=@_", *c));
	if (plain) {
		buffer_printf(line, "%s", word);
		return;
	}
	buffer_printf(line, "'");
	for (const char *c = word; *c; c++) {
		if (*c == '\'')
			buffer_printf(line, "'\\''");
		else
			buffer_append(line, c, 1);
	}
	buffer_printf(line, "'");
}

static void put_command(const struct source_host *host)
{
	AUTO_BUFFER struct buffer line = { 0 };

	for (char **word = host->options->command; word && *word; word++) {
		if (line.size)
			buffer_printf(&line, " ");
		append_word(&line, *word);
	}
	run_info_put(host, "command", buffer_bytes(&line));
}

static void put_times(const struct source_host *host)
{
	int64_t monotonic_ns = clock_now_ns();
	int64_t realtime_ns = clock_read_ns(CLOCK_REALTIME);
	time_t seconds = (time_t)(realtime_ns / NS_PER_S);
	struct tm utc;
	char text[32];

	if (gmtime_r(&seconds, &utc) && strftime(text, sizeof(text), "%Y-%m-%dT%H:%M:%SZ", &utc))
		run_info_put(host, "started_at", bytes_of(text));
	run_info_put(host, "clock", bytes_of("mono"));
	run_info_put_number(host, "realtime_offset_ns", realtime_ns - monotonic_ns);
	if (clock_offset_ns())
		run_info_put_number(host, "time_namespace_offset_ns", clock_offset_ns());
	run_info_put_number(host, "interval_ns", host->options->interval_ns);
}

static void put_machine(const struct source_host *host)
{
	struct utsname names;
	struct file_head head;

	if (uname(&names) == 0) {
		run_info_put(host, "host", bytes_of(names.nodename));
		run_info_put(host, "kernel", bytes_of(names.release));
		run_info_put(host, "architecture", bytes_of(names.machine));
	}
	put_cpu_model(host);
	run_info_put(host, "online_cpus",
		     machine_read(host->options->sysroot, "sys/devices/system/cpu/online", &head));
	put_list(host, "governor", "/sys/devices/system/cpu/cpufreq/policy*", describe_governor);
	put_list(host, "gpu", MACHINE_GPUS, describe_gpu);
}

void run_info_write(const struct source_host *host)
{
	const struct options *options = host->options;

	run_info_put(host, "name", bytes_of(options->name));
	run_info_put(host, "recorder", bytes_of("fenceline-record " FENCELINE_VERSION));
	put_command(host);
	if (options->follow)
		run_info_put_number(host, "follow", 1);
	put_times(host);
	put_machine(host);
	for (size_t i = 0; i < options->labels.count; i++) {
		struct bytes value = bytes_of(options->labels.items[i]);
		struct bytes key = bytes_split(&value, '=');

		source_put(host, &(struct record){ .type = RECORD_LABEL, .pair = { key, value } });
	}
}
