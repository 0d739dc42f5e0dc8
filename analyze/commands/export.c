/*
 * fenceline export: the tables of each input, to the outputs in analyze/export/. It does all of it
 * or nothing: every input is analysed into a spool, the outputs are filled from that, and only then
 * is any of them committed.
 */
#include "analyze/commands/command.h"
#include "analyze/export/output.h"
#include "analyze/runs/batch.h"
#include "analyze/runs/folders.h"
#include "format/base/text.h"

#define OUTPUT_TYPE(name) &export_to_##name,
static const struct export_output_type *const types[] = { EXPORT_OUTPUTS(OUTPUT_TYPE) };
#define TYPE_COUNT ARRAY_SIZE(types)

struct export_request {
	string_list operands;
	struct file_list inputs;
	struct run_options analysis;
	const char *paths[TYPE_COUNT];
	bool events;
	bool metrics_only;

	struct export_plan plan;
	struct export_output *outputs[TYPE_COUNT]; /* NULL if not asked for */
	table_set spooled;
	size_t replay_count; /* of outputs that read the spool */
};

static void export_deinit(struct export_request *e)
{
	progress_erase(&e->plan.progress);
	for (size_t i = 0; i < TYPE_COUNT; i++) {
		if (e->outputs[i])
			types[i]->deinit(e->outputs[i]);
		free(e->outputs[i]);
	}
	string_list_deinit(&e->operands);
	file_list_deinit(&e->inputs);
	string_list_deinit(&e->analysis.labels);
	spool_deinit(&e->plan.spool);
	free(e->plan.runs.items);
}

static int create_output(struct export_request *e, size_t index, struct error *err)
{
	const struct export_output_type *type = types[index];

	if (!type->is_stream && strcmp(e->paths[index], "-") == 0)
		return command_misuse(
			&export_command, err,
			"--%s needs a path; for standard output, use 'fenceline query'",
			type->option);

	for (size_t i = 0; i < index; i++)
		if (e->paths[i] && command_same_place(e->paths[i], e->paths[index]))
			return error_set(
				err, "--%s and --%s would both go to %s; give each its own path",
				types[i]->option, type->option, e->paths[index]);

	struct export_output *out = e->outputs[index] = allocate(1, type->size, err);
	if (!out)
		return -1;
	*out = (struct export_output){ e->paths[index], &e->plan };
	if (type->tables) {
		e->spooled |= type->tables(e->plan.wanted);
		e->replay_count++;
	}
	if (type->check && type->check(out, err) < 0)
		return -1;
	return type->is_stream ? command_check_result(out->path, &e->inputs.paths, err)
			       : command_check_output(out->path, &e->inputs.paths, err);
}

static int create_outputs(struct export_request *e, struct error *err)
{
	bool any = false;

	for (size_t i = 0; i < TYPE_COUNT; i++) {
		if (e->paths[i] && create_output(e, i, err) < 0)
			return -1;
		any |= e->paths[i] != NULL;
	}
	return any ? 0
		   : command_misuse(&export_command, err,
				    "export needs an output, such as --sqlite DB or --csv DIR");
}

/*
 * A bad output is refused before an input is used up, which may be a pipe. The database comes
 * last, since trying it leaves an empty file.
 */
static int prepare_outputs(struct export_request *e, struct error *err)
{
	if (e->spooled && spool_init(&e->plan.spool, e->spooled, err) < 0)
		return -1;
	for (size_t i = TYPE_COUNT; i--;)
		if (e->outputs[i] && types[i]->prepare && types[i]->prepare(e->outputs[i], err) < 0)
			return -1;
	return 0;
}

/* The uuid alone is not enough: pieces of one recording share it. */
static bool same_run(const struct run_outcome *a, const struct run_outcome *b)
{
	return a->first_ns == b->first_ns && a->last_ns == b->last_ns &&
	       strcmp(a->uuid, b->uuid) == 0;
}

static int keep_run(struct export_plan *plan, const struct export_run *run, struct error *err)
{
	for (size_t i = 0; i < plan->runs.count; i++) {
		if (same_run(&plan->runs.items[i].outcome, &run->outcome)) {
			progress_erase(&plan->progress);
			text_message("%s is the same run as %s, so it is exported once", run->name,
				     plan->runs.items[i].name);
			return 0;
		}
	}

	struct export_run *kept = ARRAY_PUSH(&plan->runs, err);
	if (!kept)
		return -1;
	*kept = *run;
	kept->id = (int64_t)plan->runs.count;
	return 0;
}

/* The sinks for one input. */
static struct row_tee gather_sinks(struct export_request *e)
{
	struct row_tee tee = { 0 };

	if (e->spooled)
		row_tee_add(&tee, &e->plan.spool.sink);
	for (size_t i = 0; i < TYPE_COUNT; i++)
		if (e->outputs[i] && types[i]->follow)
			row_tee_add(&tee, types[i]->follow(e->outputs[i]));
	return tee;
}

static int analyse_input(struct export_request *e, const char *path, struct batch *batch,
			 struct error *err)
{
	struct export_run run = { .name = strcmp(path, "-") == 0 ? "standard input" : path,
				  .start = e->plan.spool.size };
	struct row_tee tee = gather_sinks(e);

	if (batch_analyse(batch, &tee.sink, &run.outcome, err) < 0)
		return -1;
	return e->spooled ? keep_run(&e->plan, &run, err) : 0;
}

static int analyse_inputs(struct export_request *e, struct error *err)
{
	AUTO_RECORDINGS recording_list recordings = { 0 };
	if (recordings_init(&recordings, &e->inputs.paths, err) < 0)
		return -1;

	AUTO_BATCH struct batch *batch =
		batch_create(&recordings, e->spooled | gather_sinks(e).sink.wanted, &e->analysis,
			     &e->plan.progress, err);
	if (!batch)
		return -1;
	/* No output is created until there is something to put in it. */
	for (size_t i = 0; i < recordings.count; i++)
		if (batch_open(batch, i, err) < 0 || (i == 0 && prepare_outputs(e, err) < 0) ||
		    analyse_input(e, recordings.items[i].paths.items[0], batch, err) < 0)
			return -1;
	return 0;
}

static int write_outputs(struct export_request *e, struct error *err)
{
	progress_begin(&e->plan.progress, "writing", e->plan.spool.rows_size * e->replay_count);
	for (size_t i = 0; i < TYPE_COUNT; i++)
		if (e->outputs[i] && types[i]->stage && types[i]->stage(e->outputs[i], err) < 0)
			return -1;
	for (size_t i = 0; i < TYPE_COUNT; i++)
		if (e->outputs[i] && types[i]->fill && types[i]->fill(e->outputs[i], err) < 0)
			return -1;
	progress_erase(&e->plan.progress);
	for (size_t i = 0; i < TYPE_COUNT; i++)
		if (e->outputs[i] && types[i]->commit(e->outputs[i], err) < 0)
			return -1;
	return 0;
}

static int parse_options(struct export_request *e, int argc, char **argv, struct error *err)
{
	const struct command_option common[] = {
		{ "pcm-layout", 0, "FLAGS", "Its layout, such as tr,ext",
		  .value = &e->plan.pcm_flags },
		{ "events", 0, NULL, "Also every raw tracepoint and CPU slice",
		  .flag = &e->events },
		{ "metrics-only", 0, NULL, "Only metrics, labels and totals: no jobs or samples",
		  .flag = &e->metrics_only },
		{ "name", 'n', "NAME", "Store the runs under this name",
		  .value = &e->analysis.name },
		{ "label", 'l', "KEY=VALUE", "Add a label, or replace a recorded one",
		  .values = &e->analysis.labels },
		FRAME_OPTIONS(e->analysis.frames),
		{ 0 },
	};
	struct command_option options[TYPE_COUNT + ARRAY_SIZE(common)];

	for (size_t i = 0; i < TYPE_COUNT; i++)
		options[i] = (struct command_option){ types[i]->option, 0, types[i]->operand,
						      types[i]->help, .value = &e->paths[i] };
	memcpy(options + TYPE_COUNT, common, sizeof(common));
	return command_parse(&export_command, options, argc, argv, &e->operands, err);
}

static int run_export(int argc, char **argv, struct error *err)
{
	AUTO(export_deinit) struct export_request e = { 0 };
	int status = parse_options(&e, argc, argv, err);

	if (status <= 0)
		return status;
	if (!e.operands.count)
		return command_misuse(&export_command, err, "export needs an input");
	if (e.events && e.metrics_only)
		return command_misuse(&export_command, err,
				      "choose one of --events and --metrics-only");
	e.plan.wanted = tables_up_to(e.events	      ? LEVEL_EVENTS
				     : e.metrics_only ? LEVEL_SUMMARY
						      : LEVEL_DETAIL);
	progress_init(&e.plan.progress);
	if (command_settle_frames(&e.analysis.frames, err) < 0 ||
	    file_list_init(&e.inputs, &e.operands, false, err) < 0 || create_outputs(&e, err) < 0 ||
	    command_check_labels(&e.analysis.labels, err) < 0 || analyse_inputs(&e, err) < 0)
		return -1;
	return write_outputs(&e, err);
}

const struct command export_command = {
	.name = "export",
	.operands = "INPUT... OPTIONS",
	.summary = "Write the tables of each input to SQLite, CSV, a dataset or Perfetto",
	.examples = "  fenceline export fenceline.fln --sqlite runs.db --label branch=main\n"
		    "  fenceline export nightly/ --sqlite history.db --metrics-only\n"
		    "  fenceline export fenceline.fln --dataset /mnt/farm/runs\n"
		    "  fenceline export fenceline.fln --perfetto run.pftrace\n"
		    "  fenceline export trace.dat --csv tables/ --events\n",
	.run = run_export,
};
