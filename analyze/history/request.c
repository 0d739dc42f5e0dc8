/* Outputs are opened before any input is read, so that a mistake in one shows at once. */
#include "analyze/history/request.h"

#include "analyze/base/staged_file.h"
#include "analyze/history/print.h"
#include "analyze/input/guard.h"
#include "analyze/runs/workspace.h"

struct output {
	history_printer *print;
	const char *path;
	struct staged_file file;
};

struct job {
	const struct history_request *request;
	struct file_list files;
	ARRAY(struct output) outputs;
	bool uses_stdout;
	struct history history;
};

void history_request_deinit(struct history_request *request)
{
	string_list_deinit(&request->operands);
	string_list_deinit(&request->output.formats);
	run_selection_deinit(&request->selection);
	policy_deinit(&request->policy);
}

static void job_deinit(struct job *job)
{
	for (size_t i = 0; i < job->outputs.count; i++)
		staged_file_deinit(&job->outputs.items[i].file);
	free(job->outputs.items);
	history_deinit(&job->history);
	sql_close(job->history.db);
	file_list_deinit(&job->files);
}

static history_printer *printer_called(struct bytes name)
{
	return bytes_is(name, "table")	    ? history_print_table
	       : bytes_is(name, "markdown") ? history_print_markdown
	       : bytes_is(name, "html")	    ? history_print_html
	       : bytes_is(name, "json")	    ? history_print_json
					    : NULL;
}

static int add_output(struct job *job, struct bytes name, const char *path, struct error *err)
{
	const char *config_path = job->request->output.config_path;
	const string_list config = { .items = &config_path, .count = config_path != NULL };
	history_printer *print = printer_called(name);

	if (!print)
		return error_set(
			err, "history has no format '%.*s'; choose table, markdown, html or json",
			BYTES_ARGS(name));
	for (size_t i = 0; i < job->outputs.count; i++)
		if (output_same_place(job->outputs.items[i].path, path))
			return error_set(
				err,
				"two formats would go to %s; give each a file, as in --format %.*s=FILE",
				strcmp(path, "-") == 0 ? "standard output" : path,
				BYTES_ARGS(name));
	if (guard_inputs(path, &config, err) < 0 || guard_output(path, &job->files.paths, err) < 0)
		return -1;

	struct output *output = ARRAY_PUSH(&job->outputs, err);
	if (!output)
		return -1;
	*output = (struct output){ .print = print, .path = path };
	job->uses_stdout |= output_same_place(path, "-");
	return staged_file_init(&output->file, path, err);
}

static int open_outputs(struct job *job, struct error *err)
{
	const struct output_request *asked = &job->request->output;

	if (asked->html_path && add_output(job, bytes_of("html"), asked->html_path, err) < 0)
		return -1;
	for (size_t i = 0; i < asked->formats.count; i++) {
		struct bytes rest = bytes_of(asked->formats.items[i]),
			     name = bytes_split(&rest, '=');

		if (add_output(job, name, rest.size ? rest.data : "-", err) < 0)
			return -1;
	}
	return job->uses_stdout ? 0 : add_output(job, bytes_of("table"), "-", err);
}

/* One transaction keeps the runs as they are, while other CI jobs add and remove theirs. */
static int analyse(const struct history_request *request, struct history *h, struct error *err)
{
	if (sql_run(h->db, err, "SAVEPOINT history") < 0 ||
	    history_load(h, &request->selection, err) < 0 ||
	    (request->since && history_pin(h, request->since, err) < 0) ||
	    (h->policy->budgets.count &&
	     history_warn(h, err, "budgets are left to 'fenceline compare'") < 0) ||
	    history_find_changes(h, err) < 0 || history_judge_since(h, err) < 0 ||
	    history_find_causes(h, err) < 0)
		return -1;
	history_conclude(h);
	return sql_run(h->db, err, "RELEASE history");
}

int history_execute(const struct history_request *request, enum outcome *ret, struct error *err)
{
	AUTO(job_deinit)
	struct job job = { request, .history = { .policy = &request->policy,
						 .by = request->by,
						 .since = NO_INDEX } };
	struct history *h = &job.history;

	if (file_list_init(&job.files, &request->operands, true, err) < 0 ||
	    open_outputs(&job, err) < 0)
		return -1;
	h->db = workspace_open(&job.files, tables_up_to(LEVEL_SUMMARY), &request->analysis, err);
	if (!h->db || analyse(request, h, err) < 0)
		return -1;
	for (size_t i = 0; i < job.outputs.count; i++) {
		struct output *output = &job.outputs.items[i];

		if (output->print(h, output->file.stream, err) < 0 ||
		    staged_file_commit(&output->file, err) < 0)
			return -1;
	}
	*ret = h->outcome;
	return 0;
}
