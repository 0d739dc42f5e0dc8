/* fenceline export: the tables of each input, to SQLite and CSV. It does all of it or nothing. */
#include <errno.h>

#include "analyze/analysis.h"
#include "analyze/commands/command.h"
#include "analyze/output/csv_sink.h"
#include "analyze/output/database.h"
#include "analyze/output/pcm_sink.h"
#include "analyze/output/sqlite_sink.h"

struct export
{
	string_list inputs;
	struct run_options analysis;
	const char *sqlite_path;
	const char *csv_path;
	const char *pcm_path;
	const char *pcm_flags;
	bool events;

	table_set wanted;
	int64_t run_id;
	sqlite3 *db;
	struct csv_sink csv;
	struct pcm_layout pcm_layout;
	struct staged_file pcm_file;
};

static void export_deinit(struct export *e)
{
	string_list_deinit(&e->inputs);
	string_list_deinit(&e->analysis.labels);
	sqlite3_close_v2(e->db);
	csv_sink_deinit(&e->csv);
	staged_file_deinit(&e->pcm_file);
}

static int open_outputs(struct export *e, struct error *err)
{
	e->run_id = 1;
	if (e->csv_path && csv_sink_init(&e->csv, e->csv_path, e->wanted, err) < 0)
		return -1;
	if (e->pcm_path && staged_file_init(&e->pcm_file, e->pcm_path, err) < 0)
		return -1;
	if (!e->sqlite_path)
		return 0;
	e->db = database_open_for_writing(e->sqlite_path, err);
	return e->db ? database_next_run_id(e->db, &e->run_id, err) : -1;
}

static int export_input(struct export *e, struct input *input, struct error *err)
{
	AUTO(sqlite_sink_guard) struct row_sink *sqlite = NULL;
	AUTO(pcm_sink_deinit) struct pcm_sink pcm = { 0 };
	struct row_tee tee = { 0 };
	struct run_outcome outcome;

	if (e->db) {
		sqlite = sqlite_sink_create(e->db, e->run_id, e->wanted, err);
		if (!sqlite)
			return -1;
		row_tee_add(&tee, sqlite);
	}
	if (e->csv_path) {
		e->csv.run_id = e->run_id;
		row_tee_add(&tee, &e->csv.sink);
	}
	if (e->pcm_path) {
		pcm_sink_init(&pcm, e->pcm_layout, e->pcm_file.stream);
		row_tee_add(&tee, &pcm.sink);
	}
	e->run_id++;
	return analysis_run_input(input, &e->analysis, &tee.sink, &outcome, err);
}

static int export_all(struct export *e, struct error *err)
{
	/* A mistyped name should not wait for the inputs before it. */
	for (size_t i = 1; i < e->inputs.count; i++)
		if (strcmp(e->inputs.items[i], "-") != 0 && access(e->inputs.items[i], R_OK) < 0)
			return error_errno(err, errno, "cannot read %s", e->inputs.items[i]);
	for (size_t i = 0; i < e->inputs.count; i++) {
		AUTO(input_close_guard) struct input *input = input_open(e->inputs.items[i], err);

		/* No output is created until there is something to put in it. */
		if (!input || (i == 0 && open_outputs(e, err) < 0) ||
		    export_input(e, input, err) < 0)
			return -1;
	}
	if (csv_sink_flush(&e->csv, err) < 0)
		return -1;
	if (e->db && sql_run(e->db, err, "COMMIT") < 0)
		return error_context(err, "%s", e->sqlite_path);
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
		{ "sqlite", 0, "DB", "Add the runs to this database, creating it if need be",
		  .value = &e.sqlite_path },
		{ "csv", 0, "DIR", "Write DIR/TABLE.csv for each table", .value = &e.csv_path },
		{ "pcm-raw", 0, "FILE", "Write counters and registers as pcm-raw prints them",
		  .value = &e.pcm_path },
		{ "pcm-layout", 0, "FLAGS", "Its layout, such as tr,ext", .value = &e.pcm_flags },
		{ "events", 0, NULL, "Also every raw tracepoint and CPU slice", .flag = &e.events },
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
	if (!e.sqlite_path && !e.csv_path && !e.pcm_path)
		return command_misuse(&export_command, err,
				      "export needs an output, such as --sqlite DB or --csv DIR");
	if (bytes_is(bytes_of(e.sqlite_path), "-") || bytes_is(bytes_of(e.csv_path), "-"))
		return command_misuse(
			&export_command, err,
			"--sqlite and --csv need a path; for standard output, use 'fenceline query'");
	if (parse_pcm_layout(&e, err) < 0 || command_check_output(e.pcm_path, &e.inputs, err) < 0 ||
	    command_check_labels(&e.analysis.labels, err) < 0 ||
	    command_check_output(e.sqlite_path, &e.inputs, err) < 0)
		return -1;
	e.wanted = tables_up_to(e.events ? LEVEL_EVENTS : LEVEL_DETAIL);
	return export_all(&e, err);
}

const struct command export_command = {
	.name = "export",
	.operands = "INPUT... OPTIONS",
	.summary = "Write the tables of each input to SQLite or CSV",
	.examples = "  fenceline export fenceline.fln --sqlite runs.db --label branch=main\n"
		    "  fenceline export trace.dat --csv tables/ --events\n",
	.run = run_export,
};
