/*
 * Turns a Perfetto trace into records. A first pass gives a prelude of definitions, thread names
 * and gaps. The second yields the events bundle by bundle, as they lie in the file, and leaves it
 * to the engine's merge to interleave the CPUs. Before each bundle comes a watermark at the
 * earliest time that is still to come.
 *
 * Events get their formats and payloads as those read from text do.
 */
#include <time.h>

#include "analyze/input/format.h"
#include "analyze/input/perfetto/process_stats.h"
#include "analyze/input/perfetto/tasks.h"
#include "analyze/rows/notes.h"

#define NOTE_SOURCE "perfetto"
#define MAX_INFO_SIZE 1024

enum {
	SYSTEM_UNAME = 1,
	SYSTEM_SERVICE_VERSION = 4
};
enum {
	UNAME_RELEASE = 3,
	UNAME_MACHINE = 4
};

struct perfetto_reader {
	struct mapping mapping;
	struct pftrace_survey survey;
	struct pftrace_packets packets;
	struct pftrace_stats stats;
	size_t step_count;
	struct pftrace_cpu *cpu; /* of the open bundle, or NULL */
	struct buffer payload;
	struct buffer notes[5];
	char started_at[sizeof("2000-01-01T00:00:00Z")];

	record_list queue; /* records to yield before another event is taken */
	size_t queue_next;
	bool begun;
	bool ended;
};

static int enqueue_info(struct perfetto_reader *r, const char *key, struct bytes value,
			struct error *err)
{
	value.size = MIN(value.size, MAX_INFO_SIZE);
	return record_list_append_pair(&r->queue, RECORD_INFO, key, value, err);
}

static void find_time_of_day(struct perfetto_reader *r)
{
	const struct pftrace_survey *s = &r->survey;
	int64_t unix_ns;
	struct tm tm;

	if (!s->has_unix_offset || (s->clock && !s->has_clock_offset) ||
	    __builtin_add_overflow(s->losses.coverage.first_ns + s->clock_to_boot_ns,
				   s->boot_to_unix_ns, &unix_ns))
		return;

	time_t seconds = (time_t)(unix_ns / NS_PER_S);

	if (!gmtime_r(&seconds, &tm) ||
	    !strftime(r->started_at, sizeof(r->started_at), "%Y-%m-%dT%H:%M:%SZ", &tm))
		r->started_at[0] = '\0';
}

static int enqueue_system(struct perfetto_reader *r, struct error *err)
{
	/* As tracefs names them, by Perfetto's number. */
	static const char *const clocks[] = { "boot", NULL, "global", "local", "mono_raw" };
	const struct pftrace_survey *s = &r->survey;
	struct bytes system = buffer_bytes(&s->system);
	struct bytes uname = wire_find(system, SYSTEM_UNAME).bytes;
	const char *clock = s->clock < ARRAY_SIZE(clocks) ? clocks[s->clock] : NULL;

	find_time_of_day(r);
	if (enqueue_info(r, "kernel", wire_find(uname, UNAME_RELEASE).bytes, err) < 0 ||
	    enqueue_info(r, "machine", wire_find(uname, UNAME_MACHINE).bytes, err) < 0 ||
	    enqueue_info(r, "perfetto", wire_find(system, SYSTEM_SERVICE_VERSION).bytes, err) < 0 ||
	    enqueue_info(r, "clock", bytes_of(clock), err) < 0)
		return -1;
	return enqueue_info(r, "started_at", bytes_of(r->started_at), err);
}

static int enqueue_notes(struct perfetto_reader *r, struct error *err)
{
	struct pftrace_survey *s = &r->survey;
	const struct {
		const char *source;
		uint64_t count;
		const char *text;
	} counted[ARRAY_SIZE(r->notes) - 1] = {
		{ NOTE_LIMIT, s->bundle.long_count,
		  "events skipped for having more than 32 KiB of text" },
		{ NOTE_GPU_EVENTS, s->kinds.undescribed_count,
		  "generic events that lack their descriptor, and may be a GPU's" },
		{ NOTE_SOURCE, s->kinds.unnamed_count,
		  "events of kinds that Fenceline does not use, listed as perfetto_NUMBER" },
		{ NOTE_SOURCE, s->other_machine_count, "packets of other machines, left out" },
	};
	struct buffer *note = r->notes;

	if (buffer_check(&s->refused, err) < 0)
		return -1;
	for (size_t i = 0; i < ARRAY_SIZE(counted); i++, note++) {
		if (counted[i].count)
			buffer_printf(note, "%s: %llu", counted[i].text,
				      (unsigned long long)counted[i].count);
		if (buffer_check(note, err) < 0 ||
		    record_list_append_pair(&r->queue, RECORD_NOTE, counted[i].source,
					    buffer_bytes(note), err) < 0)
			return -1;
	}
	if (s->refused.size)
		buffer_printf(note, "Perfetto could not enable %s", buffer_string(&s->refused));
	if (buffer_check(note, err) < 0)
		return -1;
	return record_list_append_pair(&r->queue, RECORD_NOTE, NOTE_SOURCE, buffer_bytes(note),
				       err);
}

static int enqueue_definitions(struct perfetto_reader *r, struct error *err)
{
	const struct pftrace_survey *s = &r->survey;
	struct record record = { RECORD_LAYOUT, .layout = TEXT_LAYOUT };

	if (record_list_append(&r->queue, record, err) < 0)
		return -1;
	for (size_t i = 0; i < s->losses.cpus.count; i++) {
		record = (struct record){ RECORD_STREAM,
					  .stream = { .id = (uint32_t)i, .cpu = (int64_t)i } };
		if (s->losses.cpus.items[i].has_bundle &&
		    record_list_append(&r->queue, record, err) < 0)
			return -1;
	}
	for (size_t i = 0; i < s->formats.list.count; i++) {
		const struct text_format *from = s->formats.list.items[i];

		record = (struct record){ RECORD_FORMAT,
					  .format = { from->system, buffer_bytes(&from->text) } };
		if (record_list_append(&r->queue, record, err) < 0)
			return -1;
	}
	record = (struct record){ .type = RECORD_START, .ts_ns = s->losses.coverage.start_ns };
	return record_list_append(&r->queue, record, err);
}

static int refuse(const struct perfetto_reader *r, struct error *err)
{
	const struct pftrace_survey *s = &r->survey;

	if (!pftrace_packets_are_recorded(r->mapping.file))
		return error_set(err, "this Perfetto trace has no ftrace events, like those that "
				      "`export --perfetto` writes; give the recording that it was "
				      "made from");
	if (s->losses.is_cut || s->damaged_count)
		return error_set(err, "this Perfetto trace is cut off or damaged before its first "
				      "ftrace event; copy it again");
	if (s->other_machine_count)
		return error_set(err,
				 "this Perfetto trace has no ftrace events of the machine that "
				 "wrote it; record on the machine of interest");
	return error_set(err,
			 "this Perfetto trace has no ftrace events; record with the data source "
			 "linux.ftrace, as docs/perfetto.md shows");
}

static int begin(struct perfetto_reader *r, struct error *err)
{
	struct pftrace_survey *s = &r->survey;

	r->begun = true;
	if (pftrace_survey(&r->mapping, s, err) < 0)
		return -1;
	if (s->formats.list.count == 0)
		return refuse(r, err);
	if (enqueue_system(r, err) < 0 || enqueue_notes(r, err) < 0 ||
	    enqueue_definitions(r, err) < 0 || pftrace_tasks_list(&s->tasks, &r->queue, err) < 0)
		return -1;
	for (size_t i = 0; i < s->losses.gaps.count; i++)
		if (record_list_append(&r->queue, s->losses.gaps.items[i], err) < 0)
			return -1;
	/* The second pass must decode as the first did, or it would need other formats. */
	for (size_t i = 0; i < s->losses.cpus.count; i++)
		s->losses.cpus.items[i].running_tid = UNKNOWN;
	map_deinit(&s->kinds.by_number);
	s->kinds.by_number = (struct map){ 0 };
	return 0;
}

static int end(struct perfetto_reader *r, struct error *err)
{
	const struct pftrace_losses *losses = &r->survey.losses;
	struct record record = { RECORD_END, losses->coverage.last_ns, .end = { UNKNOWN } };

	r->ended = true;
	return losses->is_cut ? 0 : record_list_append(&r->queue, record, err);
}

static int take_packet(struct perfetto_reader *r, struct error *err)
{
	struct pftrace_survey *s = &r->survey;
	struct bytes packet;
	int status = r->step_count < s->steps.count
			     ? pftrace_packets_next(&r->packets, &packet, err)
			     : 0;

	if (status <= 0)
		return status < 0 ? -1 : end(r, err);

	struct wire_field bundle = wire_find(packet, PACKET_BUNDLE);

	if (!bundle.id)
		return 0;

	struct pftrace_step step = s->steps.items[r->step_count++];
	struct record watermark = { .type = RECORD_WATERMARK, .ts_ns = step.earliest_ns };

	if (pftrace_bundle_open(&s->bundle, bundle.bytes, &s->kinds, err) < 0 ||
	    !(r->cpu = pftrace_losses_cpu(&s->losses, s->bundle.cpu, err)))
		return -1;
	if (step.follows_loss)
		r->cpu->running_tid = UNKNOWN;
	return step.earliest_ns == INT64_MAX ? 0 : record_list_append(&r->queue, watermark, err);
}

static int take_event(struct perfetto_reader *r, struct error *err)
{
	struct pftrace_survey *s = &r->survey;
	struct pftrace_event event;
	int status = pftrace_bundle_next(&s->bundle, &s->kinds, &r->cpu->running_tid, &event, err);

	if (status <= 0) {
		r->cpu = NULL;
		return status;
	}

	const struct text_format *format = text_formats_obtain(&s->formats, &event.content, err);

	if (!format)
		return -1;
	text_format_encode(format, &event.content, event.tid, &r->payload);
	if (buffer_check(&r->payload, err) < 0 ||
	    pftrace_tasks_follow(&s->tasks, &event, &r->queue, err) < 0)
		return -1;

	struct record_trace trace = { (uint32_t)s->bundle.cpu, buffer_bytes(&r->payload) };

	return record_list_append(
		&r->queue, (struct record){ RECORD_EVENT, event.ts_ns, .trace = trace }, err);
}

static int advance(struct perfetto_reader *r, struct error *err)
{
	if (!r->begun)
		return begin(r, err);
	if (r->cpu)
		return take_event(r, err);

	const struct pftrace_survey *s = &r->survey;
	int64_t watermark_ns = r->step_count < s->steps.count
				       ? s->steps.items[r->step_count].earliest_ns
				       : INT64_MAX;

	return r->stats.reached_ns < watermark_ns
		       ? pftrace_stats_advance(&r->stats, s, &r->queue, err)
		       : take_packet(r, err);
}

static int perfetto_next(void *reader, struct record *ret, struct error *err)
{
	struct perfetto_reader *r = reader;

	while (r->queue_next == r->queue.count) {
		if (r->ended)
			return 0;
		r->queue_next = r->queue.count = 0;
		if (advance(r, err) < 0)
			return -1;
	}
	*ret = r->queue.items[r->queue_next++];
	return 1;
}

static void *perfetto_create(struct bytes file, struct error *err)
{
	struct perfetto_reader *r = allocate(1, sizeof(*r), err);

	if (r) {
		r->mapping.file = file;
		pftrace_packets_init(&r->packets, &r->mapping);
		pftrace_packets_init(&r->stats.packets, &r->mapping);
	}
	return r;
}

static void perfetto_destroy(void *reader)
{
	struct perfetto_reader *r = reader;

	if (!r)
		return;
	pftrace_survey_deinit(&r->survey);
	pftrace_packets_deinit(&r->packets);
	pftrace_packets_deinit(&r->stats.packets);
	buffer_deinit(&r->payload);
	for (size_t i = 0; i < ARRAY_SIZE(r->notes); i++)
		buffer_deinit(&r->notes[i]);
	free(r->queue.items);
	free(r);
}

static void perfetto_allow_trimming(void *reader)
{
	struct perfetto_reader *r = reader;

	r->mapping.may_trim = true;
}

const struct input_format perfetto_input = {
	.name = "a Perfetto trace",
	.recognize = pftrace_packets_recognize,
	.confirm = pftrace_packets_are_recorded,
	.create = perfetto_create,
	.next = perfetto_next,
	.destroy = perfetto_destroy,
	.allow_trimming = perfetto_allow_trimming,
};
