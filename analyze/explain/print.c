/*
 * An explanation for a terminal. Only the steps that matter are shown. The others are summed up in
 * a last line, so that the column of figures adds up to the frame's duration as it is printed.
 */
#include "analyze/explain/explain.h"
#include "analyze/report/findings/finder.h"
#include "analyze/report/findings/lateness.h"
#include "format/base/text.h"

#define MAX_STEPS 4
/* A step is shown if it has at least this fraction of the frame's growth, or else of its time. */
#define SHOWN_FRACTION 10

struct printer {
	FILE *out;
	struct buffer line;
	struct buffer printable;

	/* These are for the frame at hand. Its figures are whole ticks: 0.1 ms, or 1 us. */
	int decimals;
	int64_t tick_ns;
	int width;
	const char *weight; /* the key by which steps are chosen */
	int64_t min_weight_ns;
};

static void printer_deinit(struct printer *p)
{
	buffer_deinit(&p->line);
	buffer_deinit(&p->printable);
}

#define say(p, ...) buffer_printf(&(p)->line, __VA_ARGS__)

static void end_line(struct printer *p)
{
	text_append_printable(&p->printable, buffer_bytes(&p->line));
	fprintf(p->out, "%s\n", buffer_string(&p->printable));
	p->line.size = p->printable.size = 0;
}

static int64_t time_of(const json_t *object, const char *key)
{
	return MAX(report_integer(object, key), 0);
}

static int64_t ticks_of(const struct printer *p, int64_t ns)
{
	return (ns + p->tick_ns / 2) / p->tick_ns;
}

static struct units_text figure(const struct printer *p, int64_t ticks)
{
	struct units_text result;

	snprintf(result.text, sizeof(result.text), "%.*f", p->decimals,
		 (double)ticks * (double)p->tick_ns / 1e6);
	return result;
}

static void choose_scale(struct printer *p, const json_t *frame)
{
	int64_t duration_ns = time_of(frame, "duration_ns"), growth_ns = 0;
	json_t *step;
	size_t i;

	p->decimals = duration_ns < 2 * NS_PER_MS ? 3 : 1;
	p->tick_ns = p->decimals == 3 ? 1000 : 100000;
	p->width = (int)strlen(figure(p, ticks_of(p, duration_ns)).text);
	json_array_foreach(json_object_get(frame, "steps"), i, step)
		growth_ns = MIN(growth_ns + time_of(step, "growth_ns"), RECORD_MAX_NS);
	p->weight = growth_ns ? "growth_ns" : "duration_ns";
	p->min_weight_ns = (growth_ns ? growth_ns : duration_ns) / SHOWN_FRACTION;
}

static void print_step(struct printer *p, const json_t *step, int depth, int64_t ticks)
{
	int64_t duration_ns = time_of(step, "duration_ns");
	int64_t usual_ns = duration_ns - time_of(step, "growth_ns");

	if (depth)
		say(p, "%*s%s ms of that, ", p->width + 5 + 2 * depth, "", figure(p, ticks).text);
	else
		say(p, "  %*s ms  ", p->width, figure(p, ticks).text);
	say(p, "%s", report_text(step, "text"));
	if (usual_ns < duration_ns && usual_ns > duration_ns / SHOWN_FRACTION)
		say(p, "; %s is usual", figure(p, ticks_of(p, usual_ns)).text);
	end_line(p);
}

/* Prints those of @steps that matter, which lie within @ticks, and returns the ticks left over. */
/* NOLINTNEXTLINE(misc-no-recursion): chain_build() bounds the depth. */
static int64_t print_steps(struct printer *p, const json_t *steps, int depth, int64_t ticks)
{
	size_t count = json_array_size(steps);

	for (size_t i = 0; i < MIN(count, MAX_STEPS); i++) {
		const json_t *step = json_array_get(steps, i);
		int64_t own = MIN(ticks_of(p, time_of(step, "duration_ns")), ticks);

		if (i && time_of(step, p->weight) < p->min_weight_ns)
			break;
		/* If every step is shown, the last takes what rounding has left. */
		if (i + 1 == count && ticks - own <= (int64_t)count / 2)
			own = ticks;
		print_step(p, step, depth, own);
		print_steps(p, json_object_get(step, "steps"), depth + 1, own);
		ticks -= own;
	}
	return ticks;
}

static void print_heading(struct printer *p, const json_t *frame)
{
	int64_t duration_ns = time_of(frame, "duration_ns"), usual_ns = time_of(frame, "usual_ns"),
		budget_ns = time_of(frame, "budget_ns");
	const char *process = report_text(frame, "process");

	say(p, "Frame %lld%s%s took %s ms", (long long)report_integer(frame, "frame_id"),
	    process ? " of " : "", report_clip(process).text,
	    figure(p, ticks_of(p, duration_ns)).text);
	if (usual_ns)
		say(p, "; %s is usual", figure(p, ticks_of(p, usual_ns)).text);
	if (budget_ns && usual_ns > budget_ns)
		say(p, ", and its budget is %s", figure(p, ticks_of(p, budget_ns)).text);
	say(p, ".");
	if (report_integer(frame, "suspect") > 0)
		say(p, " Events may be missing from it, so it was not judged.");
	else if (report_integer(frame, "late") == 0)
		say(p, " It was not late.");
	end_line(p);
}

/* Whether the steps alone say why the frame was late. A graphics call may be in none of them. */
static bool steps_suffice(const json_t *frame)
{
	struct lateness lateness = lateness_of(frame);
	const json_t *first = json_array_get(json_object_get(frame, "steps"), 0);

	while (json_object_get(first, "steps"))
		first = json_array_get(json_object_get(first, "steps"), 0);
	return first && !lateness_is_unknown(&lateness) &&
	       !report_text_is(first, "kind", "unknown") &&
	       (!lateness_activity(lateness.reason) ||
		report_text_is(first, "reason", lateness.reason));
}

static void print_alike(struct printer *p, const json_t *frame)
{
	int64_t alike = report_integer(frame, "alike");
	json_t *id;
	size_t i;

	if (alike <= 0)
		return;
	say(p, "  %s like it: ",
	    finder_count(alike, "more late frame is", "more late frames are").text);
	json_array_foreach(json_object_get(frame, "alike_ids"), i, id)
		say(p, "%s%lld", i ? ", " : "", (long long)json_integer_value(id));
	say(p, "%s", (int64_t)i < alike ? ", ..." : ".");
	end_line(p);
}

static void print_frame(struct printer *p, const json_t *frame)
{
	const json_t *steps = json_object_get(frame, "steps");

	choose_scale(p, frame);
	print_heading(p, frame);

	int64_t rest = print_steps(p, steps, 0, ticks_of(p, time_of(frame, "duration_ns")));

	if (rest && json_array_size(steps)) {
		say(p, "  %*s ms  everything else", p->width, figure(p, rest).text);
		end_line(p);
	}
	if (report_text(frame, "why_late") && !steps_suffice(frame)) {
		say(p, "  It was late %s.", report_text(frame, "why_late"));
		end_line(p);
	}
	print_alike(p, frame);
}

int explain_print(const json_t *explanation, FILE *out, struct error *err)
{
	AUTO(printer_deinit) struct printer p = { .out = out };
	const json_t *frames = json_object_get(explanation, "frames");
	const json_t *remarks = json_object_get(explanation, "remarks");
	int64_t others = time_of(explanation, "late");
	json_t *item;
	size_t i;

	json_array_foreach(frames, i, item) {
		if (i)
			end_line(&p);
		print_frame(&p, item);
		others -= 1 + time_of(item, "alike");
	}

	bool has_others = others > 0 && json_object_get(json_array_get(frames, 0), "alike");

	if (json_array_size(frames) && (has_others || json_array_size(remarks)))
		end_line(&p);
	if (has_others) {
		say(&p, "%s late for other causes; 'fenceline report' lists them.",
		    finder_count(others, "more frame was", "more frames were").text);
		end_line(&p);
	}
	json_array_foreach(remarks, i, item) {
		say(&p, "%s", report_text(item, "text"));
		end_line(&p);
	}
	return buffer_check(&p.line, err) < 0 ? -1 : buffer_check(&p.printable, err);
}
