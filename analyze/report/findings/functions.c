/* What the stack samples show: the hottest function, and those that grew in late frames. */
#include "analyze/report/findings/finder.h"
#include "analyze/report/findings/findings.h"

#define MAX_EVENTS 3
#define MAX_GROWN 2

static void say_function(struct finder *f, const json_t *row)
{
	AUTO_BUFFER struct buffer name = { 0 };

	report_append_function(&name, row);
	f->failed |= name.failed;
	finder_say(f, "%s of %s", buffer_string(&name), finder_process(row, "process").text);
}

static const json_t *hottest_of(const struct finder *f, const char *event)
{
	json_t *row;
	size_t i;

	json_array_foreach(finder_section(f, "functions"), i, row)
		if (report_text_is(row, "event", event))
			return row;
	return NULL;
}

static void find_hottest(struct finder *f)
{
	const json_t *profiles = finder_section(f, "profiles");

	for (size_t i = 0; i < MIN(json_array_size(profiles), MAX_EVENTS); i++) {
		const json_t *profile = json_array_get(profiles, i);
		const char *event = report_text(profile, "event");
		const json_t *row = event ? hottest_of(f, event) : NULL;
		double self = report_number(row, "self_share"),
		       own = report_number(row, "own_share");

		if (!(self >= 0))
			continue;
		finder_say(
			f, "In %s of %s, the hottest %s ",
			finder_count(report_integer(profile, "samples"), "sample", "samples").text,
			report_clip(event).text,
			report_text(row, "function") ? "function is"
						     : "code has no symbols: it is in");
		say_function(f, row);
		finder_say(f, ", with %.1f%%", 100 * (own > self ? own : self));
		if (own > self + 0.005)
			finder_say(f, " (%.1f%% without the kernel and the C library)", 100 * self);
		finder_say(f, ".");
		finder_put(f, TONE_PLAIN, NULL);
	}
}

static void find_grown(struct finder *f)
{
	const json_t *rows = finder_section(f, "late_functions");

	for (size_t i = 0; i < MIN(json_array_size(rows), MAX_GROWN); i++) {
		const json_t *row = json_array_get(rows, i);
		int64_t late_ns = report_integer(row, "late_ns");
		int64_t on_time_ns = report_integer(row, "on_time_ns");

		if (late_ns == UNKNOWN || on_time_ns == UNKNOWN)
			continue;
		finder_say(f, "On average, ");
		say_function(f, row);
		finder_say(f, " ran for %s in a late frame, and ", units_time(late_ns).text);
		if (on_time_ns)
			finder_say(f, "for %s in one on time.", units_time(on_time_ns).text);
		else
			finder_say(f, "was not seen in those on time.");
		finder_put(f, TONE_PLAIN, NULL);
	}
}

/* Lost samples are gaps, which have a finding of their own. */
static void find_cut(struct finder *f)
{
	int64_t cut = finder_sum(f, "profiles", "cut_samples");

	if (cut <= 0)
		return;
	finder_say(f, "%s of %s outer calls, so shares with callees may be too low.",
		   units_count((uint64_t)cut).text,
		   finder_count(finder_sum(f, "profiles", "samples"), "stack lacks its",
				cut == 1 ? "stacks lacks its" : "stacks lack their")
			   .text);
	finder_put(f, TONE_DOUBT, NULL);
}

const struct finding_kind function_findings[] = {
	{ "late_function", "Functions", find_grown },
	{ "hottest_function", "Functions", find_hottest },
	{ 0 },
};

const struct finding_kind cut_stack_findings[] = {
	{ "cut_stacks", TOPIC_MISSING, find_cut },
	{ 0 },
};
