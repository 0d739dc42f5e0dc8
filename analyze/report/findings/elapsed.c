/* What the GPU's own timestamps measured, and how much of that may be another process's work. */
#include "analyze/report/findings/finder.h"
#include "analyze/report/findings/findings.h"

#define MAX_SHARERS 3

static void find_elapsed(struct finder *f)
{
	const json_t *processes = finder_section(f, "submissions");
	const json_t *most = json_array_get(processes, 0);
	int64_t elapsed_ns = report_integer(most, "elapsed_ns");
	int64_t timed = report_integer(most, "submissions") - report_integer(most, "untimed");

	if (elapsed_ns == UNKNOWN)
		return;
	finder_say(f, "By the GPU's timestamps, %s elapsed in %s of %s.",
		   units_time(elapsed_ns).text,
		   finder_count(timed, "submission", "submissions").text,
		   finder_process(most, "process").text);
	if (report_integer(f->totals, "gpu.shared") <= 0)
		finder_say(f, " No other process is known to have been on that GPU meanwhile.");
	finder_put(f, TONE_PLAIN, NULL);
}

static void put_shared(struct finder *f, const json_t *row)
{
	const char *other = report_text(row, "shared_with");

	finder_say(
		f, "%s shared the GPU in %s of %s, %swith ", finder_process(row, "process").text,
		units_count((uint64_t)report_integer(row, "shared")).text,
		finder_count(report_integer(row, "submissions"), "submission", "submissions").text,
		report_integer(row, "others") > 1 ? "mostly " : "");
	if (bytes_is(bytes_of(other), "(unknown)"))
		finder_say(f, "an unknown process");
	else
		finder_say(f, "%s%s", report_text_is(row, "process", other) ? "another " : "",
			   finder_process(row, "shared_with").text);
	finder_say(f, ". Their elapsed time may include work that is not its own.");
	finder_put(f, TONE_DOUBT, NULL);
}

static void find_shared(struct finder *f)
{
	size_t i, found = 0;
	json_t *row;

	json_array_foreach(finder_section(f, "submissions"), i, row)
		if (report_integer(row, "shared") > 0 && report_text(row, "shared_with") &&
		    found++ < MAX_SHARERS)
			put_shared(f, row);
}

static void find_untimed(struct finder *f)
{
	int64_t untimed = report_integer(f->totals, "gpu.untimed");

	if (untimed <= 0)
		return;
	finder_say(f, "%s no GPU timestamps.",
		   finder_count(untimed, "submission has", "submissions have").text);
	finder_put(f, TONE_DOUBT, NULL);
}

const struct finding_kind elapsed_findings[] = {
	{ "gpu_elapsed", "GPU", find_elapsed },
	{ "gpu_shared", "GPU", find_shared },
	{ 0 },
};

const struct finding_kind untimed_findings[] = {
	{ "untimed_submissions", TOPIC_MISSING, find_untimed },
	{ 0 },
};
