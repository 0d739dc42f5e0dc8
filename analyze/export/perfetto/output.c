/* export --perfetto: one run as a trace for Perfetto's UI and trace processor. */
#include "analyze/export/output.h"
#include "analyze/base/staged_file.h"
#include "analyze/export/perfetto/sink.h"

struct perfetto_output {
	struct export_output base;
	struct staged_file file;
};

static struct staged_file *file_of(struct export_output *out)
{
	return &((struct perfetto_output *)out)->file;
}

static table_set drawn_tables(table_set wanted)
{
	return wanted & perfetto_sink_tables();
}

static int check(struct export_output *out, struct error *err)
{
	if (!(out->plan->wanted & TABLE_BIT(TABLE_GPU_JOBS)))
		return error_set(
			err,
			"--metrics-only leaves nothing for --perfetto to draw; choose one of them");
	return 0;
}

static int prepare(struct export_output *out, struct error *err)
{
	if (staged_file_init(file_of(out), out->path, err) < 0)
		return -1;
	if (isatty(fileno(file_of(out)->stream)))
		return error_set(
			err, "a Perfetto trace is not for a terminal; name a file, or redirect it");
	return 0;
}

/* Runs have their own clocks and process ids, so on one timeline they would be mixed up. */
static int stage(struct export_output *out, struct error *err)
{
	const struct export_run *runs = out->plan->runs.items;

	if (out->plan->runs.count > 1)
		return error_set(
			err,
			"a Perfetto trace holds one run, and %s and %s are two; export each to a file of its own",
			runs[0].name, runs[1].name);

	AUTO(perfetto_sink_deinit) struct perfetto_sink perfetto;

	perfetto_sink_init(&perfetto, file_of(out)->stream, out->plan->wanted,
			   runs->outcome.first_ns, runs->outcome.last_ns);
	if (export_replay(out->plan, runs, &perfetto.sink, err) < 0)
		return -1;
	return staged_file_flush(file_of(out), err);
}

static int commit(struct export_output *out, struct error *err)
{
	return staged_file_commit(file_of(out), err);
}

static void deinit(struct export_output *out)
{
	staged_file_deinit(file_of(out));
}

const struct export_output_type export_to_perfetto = {
	.option = "perfetto",
	.operand = "FILE",
	.help = "Write one run as a trace for Perfetto's UI",
	.size = sizeof(struct perfetto_output),
	.is_stream = true,
	.tables = drawn_tables,
	.check = check,
	.prepare = prepare,
	.stage = stage,
	.commit = commit,
	.deinit = deinit,
};
