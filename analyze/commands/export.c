/*
 * fenceline export: the tables of each input, to SQLite, CSV and datasets. It does all of it or
 * nothing: every input is analysed into a spool, the outputs are filled from that, and only then is
 * any of them committed. The database is locked only while rows are inserted.
 */
#include <errno.h>

#include "analyze/analysis.h"
#include "analyze/commands/command.h"
#include "analyze/commands/recordings.h"
#include "analyze/output/csv_sink.h"
#include "analyze/output/database.h"
#include "analyze/output/dataset.h"
#include "analyze/output/pcm_sink.h"
#include "analyze/output/spool.h"
#include "analyze/output/sqlite_sink.h"
#include "format/text.h"

struct spooled_run {
	const char *name;
	struct run_outcome outcome;
	off_t start; /* in the spool */
	struct partition partition;
	bool staged; /* its partition awaits publishing */
};

struct export
{
	string_list inputs;
	struct run_options analysis;
	const char *sqlite_path;
	const char *csv_path;
	const char *dataset_path;
	const char *pcm_path;
	const char *pcm_flags;
	bool events;
	bool metrics_only;

	table_set wanted;
	struct spool spool;
	ARRAY(struct spooled_run) runs;
	sqlite3 *db;
	bool db_changed;
	struct csv_sink csv;
	struct pcm_layout pcm_layout;
	struct staged_file pcm_file;
};

static void export_deinit(struct export *e)
{
	string_list_deinit(&e->inputs);
	string_list_deinit(&e->analysis.labels);
	spool_deinit(&e->spool);
	for (size_t i = 0; i < e->runs.count; i++)
		partition_deinit(&e->runs.items[i].partition);
	free(e->runs.items);
	sqlite3_close_v2(e->db);
	csv_sink_deinit(&e->csv);
	staged_file_deinit(&e->pcm_file);
}

static bool wants_tables(const struct export *e)
{
	return e->sqlite_path || e->csv_path || e->dataset_path;
}

/* A bad output is refused before an input is used up, which may be a pipe. */
static int prepare_outputs(struct export *e, struct error *err)
{
	if ((wants_tables(e) && spool_init(&e->spool, e->wanted, err) < 0) ||
	    (e->csv_path && csv_sink_init(&e->csv, e->csv_path, e->wanted, err) < 0) ||
	    (e->dataset_path && dataset_prepare(e->dataset_path, err) < 0) ||
	    (e->pcm_path && staged_file_init(&e->pcm_file, e->pcm_path, err) < 0))
		return -1;
	if (!e->sqlite_path)
		return 0;

	AUTO_DATABASE sqlite3 *trial = database_open_for_writing(e->sqlite_path, err);
	return trial ? 0 : -1;
}

/* The uuid alone is not enough: pieces of one recording share it. */
static bool same_run(const struct run_outcome *a, const struct run_outcome *b)
{
	return a->first_ns == b->first_ns && a->last_ns == b->last_ns &&
	       strcmp(a->uuid, b->uuid) == 0;
}

static int keep_run(struct export *e, const struct spooled_run *run, struct error *err)
{
	for (size_t i = 0; i < e->runs.count; i++) {
		if (same_run(&e->runs.items[i].outcome, &run->outcome)) {
			text_message("%s is the same run as %s, so it is exported once", run->name,
				     e->runs.items[i].name);
			return 0;
		}
	}

	struct spooled_run *kept = ARRAY_PUSH(&e->runs, err);
	if (!kept)
		return -1;
	*kept = *run;
	return 0;
}

static int analyse_input(struct export *e, const char *path, struct input *input, struct error *err)
{
	AUTO(pcm_sink_deinit) struct pcm_sink pcm = { 0 };
	struct spooled_run run = { .name = strcmp(path, "-") == 0 ? "standard input" : path,
				   .start = e->spool.size };
	struct row_tee tee = { 0 };

	if (wants_tables(e))
		row_tee_add(&tee, &e->spool.sink);
	if (e->pcm_path) {
		pcm_sink_init(&pcm, e->pcm_layout, e->pcm_file.stream);
		row_tee_add(&tee, &pcm.sink);
	}
	if (analysis_run_input(input, &e->analysis, &tee.sink, &run.outcome, err) < 0)
		return -1;
	return wants_tables(e) ? keep_run(e, &run, err) : 0;
}

static int analyse_inputs(struct export *e, struct error *err)
{
	/* A mistyped name should not wait for the inputs before it. */
	for (size_t i = 1; i < e->inputs.count; i++)
		if (strcmp(e->inputs.items[i], "-") != 0 && access(e->inputs.items[i], R_OK) < 0)
			return error_errno(err, errno, "cannot read %s", e->inputs.items[i]);

	AUTO_RECORDINGS recording_list recordings = { 0 };
	if (recordings_init(&recordings, &e->inputs, err) < 0)
		return -1;
	for (size_t i = 0; i < recordings.count; i++) {
		const struct recording *recording = &recordings.items[i];
		AUTO(input_close_guard) struct input *input = recording_open(recording, err);

		/* No output is created until there is something to put in it. */
		if (!input || (i == 0 && prepare_outputs(e, err) < 0) ||
		    analyse_input(e, recording->paths.items[0], input, err) < 0)
			return -1;
	}
	return 0;
}

static int stage_partition(struct export *e, struct spooled_run *run, struct error *err)
{
	const struct run_outcome *o = &run->outcome;
	int status = partition_init(&run->partition, e->dataset_path,
				    dataset_run_id(o->uuid, o->first_ns, o->last_ns), err);

	run->staged = status > 0;
	return run->staged ? spool_replay(&e->spool, run->start, &run->partition.sink, err)
			   : status;
}

static int publish_partition(struct spooled_run *run, struct error *err)
{
	int status = run->staged ? partition_publish(&run->partition, err) : 0;

	if (status == 0)
		text_message(
			"%s is already in the dataset, and was left as it is; to replace it, first remove %s",
			run->name, buffer_string(&run->partition.path));
	return status;
}

/* @ret is the number under which the database has @run, or UNKNOWN. */
static int find_stored(sqlite3 *db, const struct run_outcome *run, int64_t *ret, struct error *err)
{
	return sql_integer(sql_prepare(db, err,
				       "SELECT run_id FROM runs WHERE uuid = %Q"
				       " AND coalesce(first_ns, %lld) = %lld"
				       " AND coalesce(last_ns, %lld) = %lld",
				       run->uuid, (long long)UNKNOWN, (long long)run->first_ns,
				       (long long)UNKNOWN, (long long)run->last_ns),
			   ret, err);
}

/* @ret is the run's number in the database, whether it was added or found. */
static int store_run(struct export *e, const struct spooled_run *run, int64_t *ret,
		     struct error *err)
{
	if (find_stored(e->db, &run->outcome, ret, err) < 0)
		return -1;
	if (*ret != UNKNOWN) {
		text_message(
			"%s is already in %s as run %lld, and was left as it is; 'fenceline runs' can relabel or remove it",
			run->name, e->sqlite_path, (long long)*ret);
		return 0;
	}
	if (database_next_run_id(e->db, ret, err) < 0)
		return -1;

	AUTO(sqlite_sink_guard)
	struct row_sink *sink = sqlite_sink_create(e->db, *ret, e->wanted, err);
	e->db_changed = true;
	return sink ? spool_replay(&e->spool, run->start, sink, err) : -1;
}

static int fill_outputs(struct export *e, struct error *err)
{
	for (size_t i = 0; e->dataset_path && i < e->runs.count; i++)
		if (stage_partition(e, &e->runs.items[i], err) < 0)
			return -1;
	if (e->sqlite_path && !(e->db = database_open_for_writing(e->sqlite_path, err)))
		return -1;
	for (size_t i = 0; i < e->runs.count; i++) {
		const struct spooled_run *run = &e->runs.items[i];
		int64_t run_id = (int64_t)i + 1;

		if (e->db && store_run(e, run, &run_id, err) < 0)
			return error_context(err, "%s", e->sqlite_path);
		e->csv.run_id = run_id;
		if (e->csv_path && spool_replay(&e->spool, run->start, &e->csv.sink, err) < 0)
			return -1;
	}
	if (e->pcm_path && staged_file_flush(&e->pcm_file, err) < 0)
		return -1;
	return csv_sink_flush(&e->csv, err);
}

static int commit_outputs(struct export *e, struct error *err)
{
	/* With nothing to add, not even a migration is kept. */
	if (e->db && sql_run(e->db, err, e->db_changed ? "COMMIT" : "ROLLBACK") < 0)
		return error_context(err, "%s", e->sqlite_path);
	for (size_t i = 0; e->dataset_path && i < e->runs.count; i++)
		if (publish_partition(&e->runs.items[i], err) < 0)
			return -1;
	if (e->pcm_path && staged_file_commit(&e->pcm_file, err) < 0)
		return -1;
	return csv_sink_commit(&e->csv, err);
}

static int parse_pcm_layout(struct export *e, struct error *err)
{
	for (struct bytes rest = bytes_of(e->pcm_flags); rest.size;) {
		struct bytes flag = bytes_split(&rest, ',');

		bytes_consume(&flag, "-");
		if (!pcm_layout_set(&e->pcm_layout, flag))
			return error_set(
				err,
				"--pcm-layout has no flag '%.*s'; choose from tr, ext, single-header, s, json, tab and l",
				BYTES_ARGS(flag));
	}
	e->pcm_layout.tabs &= !e->pcm_layout.json;
	return 0;
}

static int run_export(int argc, char **argv, struct error *err)
{
	AUTO(export_deinit) struct export e = { 0 };
	const struct command_option options[] = {
		{ "sqlite", 0, "DB",
		  "Add the runs that it lacks to this database, creating it if need be",
		  .value = &e.sqlite_path },
		{ "csv", 0, "DIR", "Write DIR/TABLE.csv for each table", .value = &e.csv_path },
		{ "dataset", 0, "DIR",
		  "Add the runs that it lacks to this dataset, for Spark and DuckDB",
		  .value = &e.dataset_path },
		{ "pcm-raw", 0, "FILE", "Write counters and registers as pcm-raw prints them",
		  .value = &e.pcm_path },
		{ "pcm-layout", 0, "FLAGS", "Its layout, such as tr,ext", .value = &e.pcm_flags },
		{ "events", 0, NULL, "Also every raw tracepoint and CPU slice", .flag = &e.events },
		{ "metrics-only", 0, NULL, "Only metrics, labels and totals: no jobs or samples",
		  .flag = &e.metrics_only },
		{ "name", 'n', "NAME", "Store the runs under this name",
		  .value = &e.analysis.name },
		{ "label", 'l', "KEY=VALUE", "Add a label, or replace a recorded one",
		  .values = &e.analysis.labels },
		{ 0 },
	};
	int status = command_parse(&export_command, options, argc, argv, &e.inputs, err);

	if (status <= 0)
		return status;
	if (!e.inputs.count)
		return command_misuse(&export_command, err, "export needs an input");
	if (!wants_tables(&e) && !e.pcm_path)
		return command_misuse(&export_command, err,
				      "export needs an output, such as --sqlite DB or --csv DIR");
	if (bytes_is(bytes_of(e.sqlite_path), "-") || bytes_is(bytes_of(e.csv_path), "-") ||
	    bytes_is(bytes_of(e.dataset_path), "-"))
		return command_misuse(
			&export_command, err,
			"--sqlite, --csv and --dataset need a path; for standard output, use 'fenceline query'");
	if (e.events && e.metrics_only)
		return command_misuse(&export_command, err,
				      "choose one of --events and --metrics-only");
	if (parse_pcm_layout(&e, err) < 0 || command_check_output(e.pcm_path, &e.inputs, err) < 0 ||
	    command_check_labels(&e.analysis.labels, err) < 0 ||
	    command_check_output(e.sqlite_path, &e.inputs, err) < 0)
		return -1;
	e.wanted = tables_up_to(e.events	 ? LEVEL_EVENTS
				: e.metrics_only ? LEVEL_SUMMARY
						 : LEVEL_DETAIL);
	if (analyse_inputs(&e, err) < 0 || fill_outputs(&e, err) < 0)
		return -1;
	return commit_outputs(&e, err);
}

const struct command export_command = {
	.name = "export",
	.operands = "INPUT... OPTIONS",
	.summary = "Write the tables of each input to SQLite, CSV or a dataset",
	.examples = "  fenceline export fenceline.fln --sqlite runs.db --label branch=main\n"
		    "  fenceline export nightly/*.fln --sqlite history.db --metrics-only\n"
		    "  fenceline export fenceline.fln --dataset /mnt/farm/runs\n"
		    "  fenceline export trace.dat --csv tables/ --events\n",
	.run = run_export,
};
