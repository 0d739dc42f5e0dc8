/*
 * The figures are those of whole processes, so they cannot stand in for a thread's times. Perfetto
 * may leave out a value that has not changed, so no mean is made of them either.
 */
#include "analyze/input/perfetto/process_stats.h"

#include "analyze/input/perfetto/tasks.h"

enum {
	STATS_PROCESS = 1
};
enum {
	PROCESS_PID = 1
};

static const struct {
	uint64_t id;
	const char *name, *unit;
} figures[] = {
	{ 3, "process_rss", "KiB" },
	{ 21, "process_user_time", "ns" },
	{ 22, "process_system_time", "ns" },
};

static int append_process(struct bytes process, int64_t pid, int64_t ts_ns, record_list *out,
			  struct error *err)
{
	for (size_t i = 0; i < ARRAY_SIZE(figures); i++) {
		struct record_sensor reading = { .name = bytes_of(figures[i].name),
						 .unit = bytes_of(figures[i].unit),
						 .valid = true,
						 .value = wire_amount(
							 wire_find(process, figures[i].id)),
						 .pid = pid,
						 .client = UNKNOWN };

		if (reading.value != UNKNOWN &&
		    record_list_append(out,
				       (struct record){ RECORD_SENSOR, ts_ns, .sensor = reading },
				       err) < 0)
			return -1;
	}
	return 0;
}

int pftrace_stats_advance(struct pftrace_stats *stats, const struct pftrace_survey *survey,
			  record_list *out, struct error *err)
{
	const struct coverage *coverage = &survey->losses.coverage;
	bool can_place = survey->has_process_stats && (!survey->clock || survey->has_clock_offset);
	struct bytes packet;
	int status = can_place ? pftrace_packets_next(&stats->packets, &packet, err) : 0;

	if (status <= 0) {
		stats->reached_ns = INT64_MAX;
		return status;
	}

	struct wire_field entry, poll = wire_find(packet, PACKET_PROCESS_STATS);
	int64_t boot_ns = wire_amount(wire_find(packet, PACKET_TIME));
	int64_t ts_ns = boot_ns - survey->clock_to_boot_ns;

	/* A reading outside the events would make the run seem longer than what is known of it. */
	if (!poll.id || boot_ns == UNKNOWN || ts_ns < MAX(stats->reached_ns, coverage->first_ns) ||
	    ts_ns > coverage->last_ns)
		return 0;
	stats->reached_ns = ts_ns;
	wire_for_each(poll.bytes, entry) {
		int64_t pid = wire_pid(wire_find(entry.bytes, PROCESS_PID));

		if (entry.id == STATS_PROCESS && pftrace_tasks_process_draws(&survey->tasks, pid) &&
		    append_process(entry.bytes, pid, ts_ns, out, err) < 0)
			return -1;
	}
	return 0;
}
