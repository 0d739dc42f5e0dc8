/* Decodes every event once, to find its format, the threads that it names, and what is missing. */
#include "analyze/input/perfetto/survey.h"

#include "analyze/input/perfetto/tasks.h"
#include "format/base/text.h"
#include "format/gpu/catalogue.h"

#define MAX_REFUSED_SIZE 1024

enum {
	CLOCKS_CLOCK = 1
};
enum {
	CLOCK_ID = 1,
	CLOCK_TIME = 2
};
enum {
	ID_REALTIME = 1,
	ID_BOOT = 6
};
enum {
	KERNEL_UNKNOWN_EVENT = 6,
	KERNEL_FAILED_EVENT = 7
};

void pftrace_survey_deinit(struct pftrace_survey *s)
{
	pftrace_kinds_deinit(&s->kinds);
	text_formats_deinit(&s->formats);
	map_deinit_free(&s->tasks);
	pftrace_losses_deinit(&s->losses);
	free(s->bundle.names.items);
	free(s->steps.items);
	buffer_deinit(&s->system);
	buffer_deinit(&s->refused);
}

static int take_bundle_clock(struct pftrace_survey *s, struct error *err)
{
	const struct pftrace_bundle *b = &s->bundle;

	if (s->formats.list.count && b->clock != s->clock)
		return error_set(err, "its events are timed by more than one clock; "
				      "record with one ftrace data source");
	s->clock = b->clock;
	if (!s->has_clock_offset && b->clock_ns != UNKNOWN && b->boot_ns != UNKNOWN) {
		s->has_clock_offset = true;
		s->clock_to_boot_ns = b->boot_ns - b->clock_ns;
	}
	return 0;
}

static int take_event(struct pftrace_survey *s, const struct pftrace_event *event,
		      struct error *err)
{
	size_t known_count = s->formats.list.count;
	const struct text_format *format = text_formats_obtain(&s->formats, &event->content, err);

	if (!format)
		return -1;
	if (format->id > known_count)
		s->shows_drawing[format->id] = bytes_is(event->content.name, "print") ||
					       gpu_catalogue_rule(event->content.name);
	if (s->shows_drawing[format->id] &&
	    pftrace_tasks_see_drawing(&s->tasks, event->tid, err) < 0)
		return -1;
	return pftrace_tasks_survey(&s->tasks, event, err);
}

static int take_bundle(struct pftrace_survey *s, struct bytes message, struct error *err)
{
	struct pftrace_bundle *b = &s->bundle;
	struct pftrace_step *step = ARRAY_PUSH(&s->steps, err);

	if (!step || pftrace_bundle_open(b, message, &s->kinds, err) < 0)
		return -1;

	struct pftrace_cpu *cpu = pftrace_losses_cpu(&s->losses, b->cpu, err);
	int status = cpu ? pftrace_losses_begin_bundle(&s->losses, cpu, b, err) : -1;

	if (status < 0)
		return -1;
	*step = (struct pftrace_step){ INT64_MAX, status };
	if (step->follows_loss)
		cpu->running_tid = UNKNOWN;

	int64_t from_ns = cpu->coverage.last_ns;
	struct pftrace_event event;

	while ((status = pftrace_bundle_next(b, &s->kinds, &cpu->running_tid, &event, err)) > 0) {
		if (take_bundle_clock(s, err) < 0 || take_event(s, &event, err) < 0)
			return -1;
		pftrace_losses_take_event(&s->losses, cpu, event.ts_ns);
		step->earliest_ns = MIN(step->earliest_ns, event.ts_ns);
	}
	return status < 0 ? -1 : pftrace_losses_end_bundle(&s->losses, cpu, b, from_ns, err);
}

static void take_clocks(struct pftrace_survey *s, struct bytes snapshot)
{
	int64_t unix_ns = UNKNOWN, boot_ns = UNKNOWN;
	struct wire_field entry;

	wire_for_each(snapshot, entry) {
		uint64_t id =
			entry.id == CLOCKS_CLOCK ? wire_find(entry.bytes, CLOCK_ID).number : 0;

		if (id == ID_REALTIME)
			unix_ns = wire_amount(wire_find(entry.bytes, CLOCK_TIME));
		else if (id == ID_BOOT)
			boot_ns = wire_amount(wire_find(entry.bytes, CLOCK_TIME));
	}
	if (!s->has_unix_offset && unix_ns != UNKNOWN && boot_ns != UNKNOWN) {
		s->has_unix_offset = true;
		s->boot_to_unix_ns = unix_ns - boot_ns;
	}
}

/* Perfetto repeats the list with each flush. */
static void take_refused(struct pftrace_survey *s, struct bytes stats)
{
	struct wire_field entry;

	if (s->refused.size)
		return;
	wire_for_each(stats, entry) {
		if (entry.id != KERNEL_UNKNOWN_EVENT && entry.id != KERNEL_FAILED_EVENT)
			continue;
		if (s->refused.size + entry.bytes.size > MAX_REFUSED_SIZE) {
			buffer_printf(&s->refused, " and more");
			return;
		}
		buffer_printf(&s->refused, "%s", s->refused.size ? ", " : "");
		text_append_printable(&s->refused, entry.bytes);
	}
}

/* Each writer's first packet is marked as following a loss too, which means nothing. */
static void take_loss_mark(struct pftrace_survey *s, struct bytes packet)
{
	if (!wire_find(packet, PACKET_AFTER_LOSS).number ||
	    wire_find(packet, PACKET_IS_FIRST).number)
		return;
	s->losses.has_loss_marks = true;
	if (s->steps.count && wire_find(packet, PACKET_SEQUENCE).number == s->ftrace_sequence)
		pftrace_losses_break(&s->losses, false);
}

static int take_field(struct pftrace_survey *s, struct bytes packet, const struct wire_field *field,
		      struct error *err)
{
	switch (field->id) {
	case PACKET_BUNDLE:
		s->ftrace_sequence = wire_find(packet, PACKET_SEQUENCE).number;
		return take_bundle(s, field->bytes, err);
	case PACKET_PROCESS_TREE:
		return pftrace_tasks_take_tree(&s->tasks, field->bytes, err);
	case PACKET_PROCESS_STATS:
		s->has_process_stats = true;
		return 0;
	case PACKET_CLOCKS:
		take_clocks(s, field->bytes);
		return 0;
	case PACKET_KERNEL_STATS:
		take_refused(s, field->bytes);
		return pftrace_losses_take_kernel_stats(&s->losses, field->bytes, err);
	case PACKET_SERVICE_STATS:
		pftrace_losses_take_service_stats(&s->losses, field->bytes);
		return 0;
	case PACKET_SERVICE_EVENT:
		s->losses.has_service_events = true;
		return 0;
	case PACKET_SYSTEM:
		if (!s->system.size)
			buffer_append(&s->system, field->bytes.data, field->bytes.size);
		return buffer_check(&s->system, err);
	default:
		return 0;
	}
}

int pftrace_survey(struct mapping *mapping, struct pftrace_survey *s, struct error *err)
{
	AUTO(pftrace_packets_deinit) struct pftrace_packets packets;
	struct wire_field field;
	struct bytes packet;

	pftrace_packets_init(&packets, mapping);
	for (;;) {
		int status = pftrace_packets_next(&packets, &packet, err);

		if (status < 0)
			return -1;
		if (s->damaged_count != packets.damaged_count)
			pftrace_losses_break(&s->losses, true);
		s->damaged_count = packets.damaged_count;
		if (status == 0)
			break;
		take_loss_mark(s, packet);
		wire_for_each(packet, field) {
			if (take_field(s, packet, &field, err) < 0)
				return -1;
			if (field.id == PACKET_BUNDLE)
				break; /* the second pass takes one from each packet */
		}
	}
	s->other_machine_count = packets.other_machine_count;
	for (size_t i = s->steps.count; i > 1; i--) {
		struct pftrace_step *step = &s->steps.items[i - 2];

		step->earliest_ns = MIN(step->earliest_ns, step[1].earliest_ns);
	}
	return pftrace_losses_finish(&s->losses, packets.ends_early, err);
}
