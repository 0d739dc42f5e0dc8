/* export --csv: one file for each table, with the rows of all runs. */
#include "analyze/export/output.h"
#include "analyze/export/csv/sink.h"

struct csv_output {
	struct export_output base;
	struct csv_sink csv;
};

static struct csv_sink *csv_of(struct export_output *out)
{
	return &((struct csv_output *)out)->csv;
}

static int prepare(struct export_output *out, struct error *err)
{
	return csv_sink_init(csv_of(out), out->path, out->plan->wanted, err);
}

static int fill(struct export_output *out, struct error *err)
{
	struct csv_sink *csv = csv_of(out);

	for (size_t i = 0; i < out->plan->runs.count; i++) {
		const struct export_run *run = &out->plan->runs.items[i];

		csv->run_id = run->id;
		if (export_replay(out->plan, run, &csv->sink, err) < 0)
			return -1;
	}
	return csv_sink_flush(csv, err);
}

static int commit(struct export_output *out, struct error *err)
{
	return csv_sink_commit(csv_of(out), err);
}

static void deinit(struct export_output *out)
{
	csv_sink_deinit(csv_of(out));
}

const struct export_output_type export_to_csv = {
	.option = "csv",
	.operand = "DIR",
	.help = "Write DIR/TABLE.csv for each table",
	.size = sizeof(struct csv_output),
	.tables = export_wanted_tables,
	.prepare = prepare,
	.fill = fill,
	.commit = commit,
	.deinit = deinit,
};
