/* Matches markers and times frames as they are drained. Each frame is a trigger at most once. */
#include "record/presents/triggers.h"

#include "format/base/text.h"
#include "format/base/units.h"
#include "record/hook/ring.h"

int hook_triggers_init(struct hook_triggers *t, const struct source_host *host, struct error *err)
{
	const char *pattern = host->options->trigger_marker;

	*t = (struct hook_triggers){ .host = host };
	if (!pattern)
		return 0;
	t->has_pattern = text_compile_pattern(&t->pattern, pattern, err) == 0;
	return t->has_pattern ? 0 : error_context(err, "--trigger-marker");
}

void hook_triggers_deinit(struct hook_triggers *t)
{
	if (t->has_pattern)
		regfree(&t->pattern);
}

static void see_marker(const struct hook_triggers *t, struct bytes text, int64_t ts_ns)
{
	char string[RING_MAX_TEXT + 1];

	snprintf(string, sizeof(string), "%.*s", BYTES_ARGS(text));
	if (regexec(&t->pattern, string, 0, NULL, 0) == 0)
		source_trigger(t->host,
			       &(struct record_trigger){ bytes_of(TRIGGER_MARKER), text, ts_ns });
}

static bool is_long(const struct frame_watch *frames, int64_t ts_ns, int64_t limit_ns)
{
	return frames->boundaries && !frames->has_triggered &&
	       frames->start_ns >= frames->doubt_ns && ts_ns - frames->start_ns >= limit_ns;
}

static void put_frame(const struct hook_triggers *t, struct frame_watch *frames, const char *name,
		      int64_t pid, const char *verb, int64_t ts_ns)
{
	char process[32] = "", detail[128];

	if (pid != UNKNOWN)
		snprintf(process, sizeof(process), " (pid %d)", (int)pid);
	snprintf(detail, sizeof(detail), "a frame of %s%s %s %s", *name ? name : "a process",
		 process, verb, units_time(ts_ns - frames->start_ns).text);
	source_trigger(t->host, &(struct record_trigger){ bytes_of(TRIGGER_FRAME), bytes_of(detail),
							  frames->start_ns });
	frames->has_triggered = true;
}

static void see_boundary(const struct hook_triggers *t, struct frame_watch *frames,
			 const char *name, int64_t ts_ns, const struct record_call *call)
{
	ts_ns -= call->age_ns;
	if (is_long(frames, ts_ns, t->host->options->trigger_frame_ns))
		put_frame(t, frames, name, call->pid, "took", ts_ns);
	/* Entries of different threads may be a little out of order. */
	frames->start_ns = MAX(frames->start_ns, ts_ns);
	frames->boundaries++;
	frames->has_triggered = false;
}

void hook_triggers_see(const struct hook_triggers *t, struct frame_watch *frames, const char *name,
		       const struct record *record)
{
	if (record->type == RECORD_MARKER && t->has_pattern)
		see_marker(t, record->marker.text, record->ts_ns - record->marker.age_ns);
	if (!t->host->options->trigger_frame_ns)
		return;
	if (record->type == RECORD_FRAME) {
		if (!frames->uses_marks)
			frames->boundaries = 0;
		frames->uses_marks = true;
		see_boundary(t, frames, name, record->ts_ns, &record->frame);
	} else if (record->type == RECORD_PRESENT && !frames->uses_marks &&
		   record->present.call.duration_ns == UNKNOWN) {
		see_boundary(t, frames, name, record->ts_ns, &record->present.call);
	}
}

void frame_watch_doubt(struct frame_watch *frames, int64_t until_ns)
{
	frames->doubt_ns = MAX(frames->doubt_ns, until_ns);
}

/* A process that has drawn only once, as a splash screen does, has no pace to fall behind. */
bool hook_triggers_is_hung(const struct hook_triggers *t, const struct frame_watch *frames,
			   int64_t ts_ns)
{
	return frames->boundaries > 1 &&
	       is_long(frames, ts_ns, MAX(t->host->options->trigger_frame_ns, HUNG_FRAME_NS));
}

void hook_triggers_put_hang(const struct hook_triggers *t, struct frame_watch *frames,
			    const char *name, int64_t pid, int64_t ts_ns)
{
	put_frame(t, frames, name, pid, "had not ended after", ts_ns);
}
