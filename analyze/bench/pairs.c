/* bench --base --new: records pairs, and looks at them as planned until the verdict is settled. */
#include <stdio.h>

#include "analyze/bench/command_line.h"
#include "analyze/bench/look.h"
#include "analyze/bench/series.h"
#include "analyze/compare/print.h"
#include "analyze/stats/sequential.h"
#include "format/base/text.h"
#include "format/base/units.h"

/* A shell starts in about a millisecond, which is then over 2% of the run. */
#define SHORT_RUN_NS (50 * NS_PER_MS)

static const char *const side_names[SIDE_COUNT] = { "base", "new" };

struct pairs {
	const struct bench_request *request;
	struct comparison_outputs outputs;
	struct children children;
	struct command_line lines[SIDE_COUNT];
	struct series series[SIDE_COUNT];
	size_t count;
	struct side_source sources[SIDE_COUNT];
	struct comparison comparison; /* of the last look */
};

static void pairs_deinit(struct pairs *p)
{
	comparison_deinit(&p->comparison);
	for (enum side side = 0; side < SIDE_COUNT; side++) {
		sqlite3_finalize(p->sources[side].chosen);
		series_deinit(&p->series[side]);
		command_line_deinit(&p->lines[side]);
	}
	comparison_outputs_deinit(&p->outputs);
	children_deinit(&p->children);
}

static int init_sides(struct pairs *p, struct error *err)
{
	const char *const *commands = p->request->commands;

	for (enum side side = 0; side < SIDE_COUNT; side++)
		if (command_line_init(&p->lines[side], commands[side], err) < 0)
			return error_context(err, "--%s", side_names[side]);

	/* If only one side paid for a shell, that alone would be a difference. */
	bool shell = p->lines[SIDE_BASE].uses_shell || p->lines[SIDE_NEW].uses_shell;

	for (enum side side = 0; side < SIDE_COUNT; side++)
		if ((shell && command_line_use_shell(&p->lines[side], commands[side], err) < 0) ||
		    series_init(&p->series[side], p->request, &p->children, side_names[side],
				&p->lines[side].words, side_names[side], err) < 0)
			return -1;
	return 0;
}

/* This and the next two return 1, 0 if we were interrupted, or -1. */
static int warm_up(struct pairs *p, struct error *err)
{
	int status = 1;

	for (int64_t i = 0; status > 0 && i < p->request->warmups * SIDE_COUNT; i++)
		status = series_warm_up(&p->series[i % SIDE_COUNT], err);
	return status;
}

/* Neither run is analysed until both have ended, so they are as close in time as can be. */
static int record_pair(struct pairs *p, struct error *err)
{
	struct series *base = &p->series[SIDE_BASE], *new = &p->series[SIDE_NEW];
	bool new_is_first = sequential_new_is_first(p->count);
	int status = series_record(new_is_first ? new : base, err);

	if (status > 0)
		status = series_record(new_is_first ? base : new, err);
	if (status <= 0)
		return status;
	if (series_add(base, err) < 0 || series_add(new, err) < 0)
		return -1;
	if (!p->count++ &&
	    (series_print_notes(base, NULL, err) < 0 || series_print_notes(new, base, err) < 0))
		return -1;
	return 1;
}

static int record_until(struct pairs *p, size_t count, struct error *err)
{
	int status = 1;

	while (status > 0 && p->count < count) {
		p->children.progress.done_size = p->count;
		status = record_pair(p, err);
		if (status > 0)
			children_log_now_and_then(&p->children,
						  "%zu of at most %lld pairs are done", p->count,
						  (long long)p->request->runs);
	}
	return status;
}

/* @new_condition is SQL that chooses among the new runs. */
static int load(struct pairs *p, const char *new_condition, struct error *err)
{
	comparison_deinit(&p->comparison);
	p->comparison = (struct comparison){ .policy = &p->request->policy, .paired = true };
	for (enum side side = 0; side < SIDE_COUNT; side++) {
		struct side_source *source = &p->sources[side];

		sqlite3_finalize(source->chosen);
		source->db = p->series[side].db;
		/* By their ids, since the wall clock may be set while we run. */
		source->chosen =
			sql_prepare(source->db, err, "SELECT run_id FROM runs WHERE %s ORDER BY 1",
				    side == SIDE_BASE ? "true" : new_condition);
		if (!source->chosen)
			return -1;
	}
	if (side_source_settle_flips(&p->sources[SIDE_BASE], err) < 0)
		return -1;
	return comparison_load(&p->comparison, p->sources, err);
}

/* Loading leaves out a base run that lost events. Its partner must go too, or later pairs shift. */
static int drop_unpaired(struct pairs *p, struct error *err)
{
	const struct comparison *c = &p->comparison;
	AUTO_BUFFER struct buffer partners = { 0 };

	if (c->runs[SIDE_BASE].count == c->runs[SIDE_NEW].count)
		return 0;
	buffer_printf(&partners, "run_id IN (0");
	for (size_t i = 0; i < c->runs[SIDE_BASE].count; i++)
		buffer_printf(&partners, ",%lld", (long long)c->runs[SIDE_BASE].items[i].run_id);
	buffer_printf(&partners, ")");
	return buffer_check(&partners, err) < 0 ? -1 : load(p, buffer_string(&partners), err);
}

static int look(struct pairs *p, struct error *err)
{
	if (load(p, "true", err) < 0 || drop_unpaired(p, err) < 0)
		return -1;
	return look_judge(&p->comparison, (size_t)p->request->runs, err);
}

static void tell_unsettled(struct pairs *p, const struct finding *open, const char *sequel)
{
	AUTO_BUFFER struct buffer text = { 0 };

	phrase_subject(&text, open);
	if (open->role == ROLE_GATE) {
		buffer_printf(&text, " (");
		phrase_interval(&text, open);
		buffer_printf(&text, ")");
	}
	progress_erase(&p->children.progress);
	text_message("after %zu pairs, %s is not settled; %s", p->count, buffer_string(&text),
		     sequel);
}

/* Returns 1 with the last look in the comparison, 0 if we were interrupted, or -1. */
static int record_until_settled(struct pairs *p, struct error *err)
{
	size_t max = (size_t)p->request->runs;

	for (;;) {
		int status = record_until(p, sequential_next_look(p->count, max), err);

		if (status <= 0)
			return status;
		if (look(p, err) < 0)
			return -1;

		const struct finding *open = look_open_finding(&p->comparison);
		char sequel[64] = "a higher --max-runs would go on";

		if (p->count < max)
			snprintf(sequel, sizeof(sequel), "going on to %zu",
				 sequential_next_look(p->count, max));
		if (open)
			tell_unsettled(p, open, sequel);
		if (!open || p->count == max)
			return 1;
	}
}

/*
 * This look takes the alpha of the next planned one, which will not be made. But whoever stopped us
 * chose the moment, so it may not pass.
 */
static int look_early(struct pairs *p, struct error *err)
{
	struct comparison *c = &p->comparison;

	if (look(p, err) < 0)
		return -1;
	for (size_t i = 0; i < c->findings.count; i++) {
		struct finding *finding = &c->findings.items[i];

		if (finding->role != ROLE_INFORMATION && finding->outcome == OUTCOME_PASS) {
			finding->outcome = OUTCOME_INCONCLUSIVE;
			finding->flaw = "The runs were interrupted";
		}
	}
	c->outcome = MAX(c->outcome, OUTCOME_INCONCLUSIVE);
	return comparison_warn(c, CONCERN_MISSING, false, err,
			       "bench was interrupted after %zu pair%s, which rules out a pass",
			       p->count, p->count == 1 ? "" : "s");
}

static void warn_of_shell(const struct pairs *p)
{
	const struct metric *wall = comparison_metric(&p->comparison, "wall.time", "", "run");
	bool short_run = false;

	for (size_t i = 0; wall && i < wall->samples[SIDE_BASE].count; i++)
		short_run |= wall->samples[SIDE_BASE].values[i] < (double)SHORT_RUN_NS;
	if (short_run && p->lines[SIDE_BASE].uses_shell)
		text_message(
			"warning: both commands ran through sh, whose start-up makes a change "
			"look smaller in runs of under %s; without shell syntax they run directly",
			units_time(SHORT_RUN_NS).text);
}

static int write_verdict(struct pairs *p, struct error *err)
{
	AUTO_BUFFER struct buffer base = { 0 };
	AUTO_BUFFER struct buffer new = { 0 };

	buffer_printf(&base, "'%s'", p->request->commands[SIDE_BASE]);
	buffer_printf(&new, "'%s'", p->request->commands[SIDE_NEW]);
	warn_of_shell(p);

	const char *titles[] = { buffer_string(&base), buffer_string(&new) };

	if (comparison_attribute_functions(&p->comparison, p->sources, err) < 0)
		return -1;
	return comparison_outputs_write(&p->outputs, &p->comparison, titles, err);
}

int bench_compare(const struct bench_request *request, enum outcome *ret, struct error *err)
{
	AUTO(pairs_deinit) struct pairs p = { .request = request };

	if (children_init(&p.children, request->show_output, request->runs, err) < 0 ||
	    init_sides(&p, err) < 0 ||
	    comparison_outputs_open(&p.outputs, &request->output, NULL, 0, err) < 0)
		return -1;

	int status = warm_up(&p, err);

	if (status > 0)
		status = record_until_settled(&p, err);
	if (status < 0)
		return -1;
	progress_erase(&p.children.progress);
	if (!p.count) {
		text_message(
			"interrupted before the first pair had ended, so nothing was compared");
		*ret = OUTCOME_INCONCLUSIVE;
		return 0;
	}
	if ((status == 0 && look_early(&p, err) < 0) || write_verdict(&p, err) < 0)
		return -1;
	*ret = p.comparison.outcome;
	return 0;
}
