/* Checks each value of a ring entry on its way into a record. */
#include "record/presents/translate.h"

int64_t translate_time(const struct translation *t, int64_t ts_ns)
{
	if (__builtin_sub_overflow(ts_ns, t->offset_ns, &ts_ns))
		return UNKNOWN;
	return ts_ns >= t->earliest_ns && ts_ns <= t->latest_ns ? ts_ns : UNKNOWN;
}

/* The time from @from_ns to @to_ns, where only the first is still on the program's clock. */
static bool translate_duration(const struct translation *t, int64_t from_ns, int64_t to_ns,
			       int64_t *ret_ns)
{
	int64_t start_ns = translate_time(t, from_ns);

	*ret_ns = from_ns == UNKNOWN ? UNKNOWN : to_ns - start_ns;
	return from_ns == UNKNOWN || (start_ns != UNKNOWN && start_ns <= to_ns);
}

static bool translate_submission(const struct translation *t, const struct ring_entry *entry,
				 struct bytes text, struct record *ret)
{
	struct record_submission *s = &ret->submission;

	ret->type = RECORD_SUBMISSION;
	s->id = entry->submission.id;
	s->stage = entry->detail;
	s->device = bytes_split(&text, '\n');
	s->queue = text;
	return (s->stage == SUBMISSION_TIMED) == (s->call.duration_ns != UNKNOWN) &&
	       translate_duration(t, entry->submission.submit_ns, ret->ts_ns - s->call.age_ns,
				  &s->latency_ns) &&
	       s->latency_ns != UNKNOWN && s->latency_ns >= s->call.duration_ns;
}

static bool translate_details(const struct translation *t, const struct ring_item *item,
			      struct record_call call, struct record *ret)
{
	const struct ring_entry *entry = &item->entry;
	struct bytes text = { item->text, entry->text_size };

	switch (entry->type) {
	case RING_THREAD:
		ret->type = RECORD_TASK;
		ret->task = (struct record_task){ t->tid, t->pid, text };
		return true;
	case RING_PRESENT:
		ret->type = RECORD_PRESENT;
		ret->present = (struct record_present){ call, text, entry->present.swapchain };
		return bytes_is(text, PRESENT_VULKAN) || bytes_is(text, PRESENT_EGL) ||
		       bytes_is(text, PRESENT_GLX);
	case RING_SPAN:
		ret->type = RECORD_SPAN;
		ret->span = (struct record_span){ .call = call,
						  .kind = entry->detail,
						  .name = text,
						  .depth = entry->span.depth,
						  .cpu_ns = entry->span.cpu_ns,
						  .user_ns = entry->span.user_ns,
						  .system_ns = entry->span.system_ns };
		return true;
	case RING_SUBMISSION:
		ret->submission.call = call;
		return translate_submission(t, entry, text, ret);
	case RING_FRAME:
		ret->type = RECORD_FRAME;
		ret->frame = call;
		return true;
	case RING_MARKER:
		ret->type = RECORD_MARKER;
		ret->marker = (struct record_marker){ t->tid, text, call.age_ns };
		return true;
	case RING_NOTE:
		*ret = (struct record){ RECORD_NOTE, .pair = { bytes_of(GAP_SOURCE_HOOK), text } };
		return true;
	default:
		return false;
	}
}

bool translate_entry(const struct translation *t, const struct ring_item *item, struct record *ret)
{
	int64_t at_ns = translate_time(t, item->entry.ts_ns);
	struct record_call call = { .pid = t->pid, .tid = t->tid };

	if (at_ns == UNKNOWN)
		return false;
	ret->ts_ns = MAX(at_ns, t->watermark_ns);
	call.age_ns = ret->ts_ns - at_ns;
	return translate_duration(t, item->entry.start_ns, at_ns, &call.duration_ns) &&
	       translate_details(t, item, call, ret) && record_is_valid(ret);
}
