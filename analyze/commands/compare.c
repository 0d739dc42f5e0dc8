/*
 * fenceline compare: gathers both sides and the policy, and writes the verdict in each form asked
 * for.
 */
#include "analyze/base/staged_file.h"
#include "analyze/commands/command.h"
#include "analyze/compare/print.h"
#include "analyze/input/saved_text.h"
#include "analyze/runs/folders.h"
#include "analyze/runs/selection.h"
#include "analyze/runs/workspace.h"

static const struct format {
	const char *name;
	int (*print)(const struct comparison *c, FILE *out, struct error *err);
} formats[] = {
	{ "table", comparison_print_table }, { "markdown", comparison_print_markdown },
	{ "html", comparison_print_html },   { "json", comparison_print_json },
	{ "junit", comparison_print_junit },
};

struct output {
	const struct format *format;
	const char *path;
	struct staged_file file;
};

struct side_request {
	string_list operands;
	struct run_selection selection;
	const char *last;
	struct file_list files;
};

struct compare {
	struct side_request requests[SIDE_COUNT];
	struct run_options analysis;
	string_list gates, budgets, allowed, format_options;
	const char *config_path, *html_path, *threshold, *tolerance, *alpha;

	struct policy policy;
	ARRAY(struct output) outputs;
	struct side_source sources[SIDE_COUNT];
	struct comparison comparison;
};

static void compare_deinit(struct compare *c)
{
	for (enum side side = 0; side < SIDE_COUNT; side++) {
		sqlite3_finalize(c->sources[side].chosen);
		sqlite3_close_v2(c->sources[side].db);
		string_list_deinit(&c->requests[side].operands);
		run_selection_deinit(&c->requests[side].selection);
		file_list_deinit(&c->requests[side].files);
	}
	string_list_deinit(&c->gates);
	string_list_deinit(&c->budgets);
	string_list_deinit(&c->allowed);
	string_list_deinit(&c->format_options);
	for (size_t i = 0; i < c->outputs.count; i++)
		staged_file_deinit(&c->outputs.items[i].file);
	free(c->outputs.items);
	comparison_deinit(&c->comparison);
	policy_deinit(&c->policy);
}

static int set_each(struct policy *policy, const char *key, const char *const *values, size_t count,
		    struct error *err)
{
	for (size_t i = 0; i < count && values[i]; i++)
		if (policy_set(policy, bytes_of(key), bytes_of(values[i]), err) < 0)
			return error_context(err, "--%s", key);
	return 0;
}

static int read_policy(struct compare *c, struct error *err)
{
	AUTO_BUFFER struct buffer text = { 0 };
	struct policy *policy = &c->policy;

	if (c->config_path && saved_text_load(c->config_path, &text, err) < 0)
		return -1;
	if (c->config_path && !bytes_trim(buffer_bytes(&text)).size)
		return error_set(err, "%s is empty; write a setting in it, such as 'gate cpu.time'",
				 c->config_path);
	if (policy_parse(policy, buffer_bytes(&text), err) < 0)
		return error_context(err, "%s", c->config_path);
	if (set_each(policy, "gate", c->gates.items, c->gates.count, err) < 0 ||
	    set_each(policy, "budget", c->budgets.items, c->budgets.count, err) < 0 ||
	    set_each(policy, "allow", c->allowed.items, c->allowed.count, err) < 0 ||
	    set_each(policy, "threshold", &c->threshold, 1, err) < 0 ||
	    set_each(policy, "tolerance", &c->tolerance, 1, err) < 0 ||
	    set_each(policy, "alpha", &c->alpha, 1, err) < 0)
		return -1;
	return policy_check(policy, err);
}

static bool is_written(const struct compare *c, const char *path)
{
	for (size_t i = 0; i < c->outputs.count; i++)
		if (command_same_place(c->outputs.items[i].path, path))
			return true;
	return false;
}

static int add_output(struct compare *c, struct bytes name, const char *path, struct error *err)
{
	const struct format *format = formats;
	const string_list config = { .items = &c->config_path, .count = c->config_path != NULL };

	while (format < formats + ARRAY_SIZE(formats) && !bytes_is(name, format->name))
		format++;
	if (format == formats + ARRAY_SIZE(formats))
		return error_set(
			err,
			"there is no format '%.*s'; choose table, markdown, html, json or junit",
			BYTES_ARGS(name));
	if (is_written(c, path))
		return error_set(
			err, "two formats would go to %s; give each a file, as in --format %s=FILE",
			strcmp(path, "-") == 0 ? "standard output" : path, format->name);
	if (command_check_output(path, &c->requests[SIDE_BASE].files.paths, err) < 0 ||
	    command_check_output(path, &c->requests[SIDE_NEW].files.paths, err) < 0 ||
	    command_check_result(path, &config, err) < 0)
		return -1;

	struct output *output = ARRAY_PUSH(&c->outputs, err);
	if (!output)
		return -1;
	*output = (struct output){ .format = format, .path = path };
	return staged_file_init(&output->file, path, err);
}

static int open_outputs(struct compare *c, struct error *err)
{
	for (size_t i = 0; i < c->format_options.count; i++) {
		struct bytes path = bytes_of(c->format_options.items[i]);
		struct bytes name = bytes_split(&path, '=');

		if (add_output(c, name, path.size ? path.data : "-", err) < 0)
			return -1;
	}
	if (c->html_path && add_output(c, bytes_of("html"), c->html_path, err) < 0)
		return -1;
	return is_written(c, "-") ? 0 : add_output(c, bytes_of("table"), "-", err);
}

static int read_request(struct compare *c, enum side side, struct error *err)
{
	struct side_request *request = &c->requests[side];
	const char *option = side == SIDE_BASE ? "--base-last" : "--new-last";
	int64_t last = 0;

	if (!request->operands.count && (request->last || request->selection.labels.count))
		return command_misuse(
			&compare_command, err,
			"--base-label and --base-last choose among the runs of --base");
	if (command_parse_count(&compare_command, option, request->last, &last, err) < 0 ||
	    command_check_labels(&request->selection.labels, err) < 0)
		return -1;
	c->sources[side].last = (size_t)last;
	return file_list_init(&request->files, &request->operands, true, err);
}

static int open_side(struct compare *c, enum side side, struct error *err)
{
	const struct side_request *request = &c->requests[side];
	const string_list *paths = &request->files.paths;
	struct side_source *source = &c->sources[side];

	if (!paths->count)
		return 0;
	source->history = true;
	for (size_t i = 0; i < paths->count; i++)
		source->history &= database_recognize(paths->items[i]);
	source->db = workspace_open(paths, tables_up_to(LEVEL_SUMMARY), &c->analysis, err);
	source->chosen =
		source->db ? run_selection_prepare(source->db, &request->selection, err) : NULL;
	return source->chosen ? 0 : -1;
}

static int execute(struct compare *c, struct error *err)
{
	static const enum ending endings[] = { [OUTCOME_PASS] = ENDING_GOOD,
					       [OUTCOME_INCONCLUSIVE] = ENDING_INCONCLUSIVE,
					       [OUTCOME_REGRESSED] = ENDING_BAD };

	c->comparison.policy = &c->policy;
	if (read_request(c, SIDE_BASE, err) < 0 || read_request(c, SIDE_NEW, err) < 0 ||
	    open_outputs(c, err) < 0 || open_side(c, SIDE_BASE, err) < 0 ||
	    open_side(c, SIDE_NEW, err) < 0 ||
	    comparison_load(&c->comparison, c->sources, err) < 0 ||
	    comparison_judge(&c->comparison, err) < 0)
		return -1;
	for (size_t i = 0; i < c->outputs.count; i++) {
		struct output *output = &c->outputs.items[i];

		if (output->format->print(&c->comparison, output->file.stream, err) < 0 ||
		    staged_file_commit(&output->file, err) < 0)
			return -1;
	}
	return (int)endings[c->comparison.outcome];
}

static int run_compare(int argc, char **argv, struct error *err)
{
	AUTO(compare_deinit) struct compare c = { 0 };
	AUTO_LIST string_list operands = { 0 };
	struct side_request *base = &c.requests[SIDE_BASE], *new = &c.requests[SIDE_NEW];
	const struct command_option options[] = {
		{ "base", 0, "INPUT...", "The runs to compare with: files, folders or a database",
		  .run_of_values = &base->operands },
		{ "base-label", 0, "KEY=VALUE", "Only those with this label",
		  .values = &base->selection.labels },
		{ "base-last", 0, "N", "Only the N most recent of those", .value = &base->last },
		{ "new", 0, "INPUT...", "The runs to judge", .run_of_values = &new->operands },
		{ "new-label", 0, "KEY=VALUE", "Only those with this label",
		  .values = &new->selection.labels },
		{ "new-last", 0, "N", "Only the N most recent of those", .value = &new->last },
		{ "gate", 'g', "METRIC[@SCOPE]", "A metric that must not get worse; globs allowed",
		  .values = &c.gates },
		{ "budget", 'b', "METRIC<=LIMIT",
		  "A limit that needs no base; also >=", .values = &c.budgets },
		{ "threshold", 0, "PERCENT", "A regression is worse by more than this (2%)",
		  .value = &c.threshold },
		{ "tolerance", 0, "PERCENT", "A pass rules out being worse by more than this (5%)",
		  .value = &c.tolerance },
		{ "alpha", 0, "P", "The chance of a false alarm over all gates (0.05)",
		  .value = &c.alpha },
		{ "allow", 0, "CONCERN", "Pass in spite of this, such as kernel or lost-events",
		  .values = &c.allowed },
		{ "config", 'c', "FILE", "Read the six options above from a file, one a line",
		  .value = &c.config_path },
		FRAME_OPTIONS(c.analysis.frames),
		{ "format", 'f', "FORMAT[=FILE]",
		  "table, markdown, html, json or junit; may be repeated",
		  .values = &c.format_options },
		{ "html", 0, "FILE", "Short for --format html=FILE", .value = &c.html_path },
		{ 0 },
	};
	int status = command_parse(&compare_command, options, argc, argv, &operands, err);

	if (status <= 0)
		return status;
	if (operands.count)
		return command_misuse(&compare_command, err,
				      "'%s' is on neither side; put it right after --base or --new",
				      operands.items[0]);
	policy_init(&c.policy);
	if (read_policy(&c, err) < 0 || command_settle_frames(&c.analysis.frames, err) < 0)
		return -1;
	if (!new->operands.count ||
	    (!base->operands.count && (c.policy.gates.count || !c.policy.budgets.count)))
		return command_misuse(
			&compare_command, err,
			"compare needs --new, and --base unless there are only budgets");
	return execute(&c, err);
}

const struct command compare_command = {
	.name = "compare",
	.operands = "--base INPUT... --new INPUT... [OPTIONS]",
	.summary = "Say whether new runs are slower than a base",
	.examples =
		"  fenceline compare --base before/ --new after/\n"
		"  fenceline compare --base runs.db --base-label branch=main --base-last 20 --new run.fln\n"
		"  fenceline compare --new run.fln --budget 'gpu.exec.p95@game<=4ms' --format junit=gate.xml\n",
	.run = run_compare,
};
