/* Outputs are opened before any input is analysed, so that a mistake in one shows at once. */
#include "analyze/compare/request.h"

#include "analyze/base/staged_file.h"
#include "analyze/compare/print.h"
#include "analyze/input/guard.h"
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

struct compare {
	const struct compare_request *request;
	struct file_list files[SIDE_COUNT];
	ARRAY(struct output) outputs;
	struct side_source sources[SIDE_COUNT];
	struct comparison comparison;
};

void compare_request_deinit(struct compare_request *request)
{
	for (enum side side = 0; side < SIDE_COUNT; side++) {
		string_list_deinit(&request->sides[side].operands);
		run_selection_deinit(&request->sides[side].selection);
	}
	string_list_deinit(&request->formats);
	policy_deinit(&request->policy);
}

static void compare_deinit(struct compare *c)
{
	for (enum side side = 0; side < SIDE_COUNT; side++) {
		sqlite3_finalize(c->sources[side].chosen);
		sqlite3_close_v2(c->sources[side].db);
		file_list_deinit(&c->files[side]);
	}
	for (size_t i = 0; i < c->outputs.count; i++)
		staged_file_deinit(&c->outputs.items[i].file);
	free(c->outputs.items);
	comparison_deinit(&c->comparison);
}

static bool is_written(const struct compare *c, const char *path)
{
	for (size_t i = 0; i < c->outputs.count; i++)
		if (output_same_place(c->outputs.items[i].path, path))
			return true;
	return false;
}

static int add_output(struct compare *c, struct bytes name, const char *path, struct error *err)
{
	const struct format *format = formats;
	const char *config_path = c->request->config_path;
	const string_list config = { .items = &config_path, .count = config_path != NULL };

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
	if (guard_inputs(path, &c->files[SIDE_BASE].paths, err) < 0 ||
	    guard_inputs(path, &c->files[SIDE_NEW].paths, err) < 0 ||
	    guard_output(path, &config, err) < 0)
		return -1;

	struct output *output = ARRAY_PUSH(&c->outputs, err);
	if (!output)
		return -1;
	*output = (struct output){ .format = format, .path = path };
	return staged_file_init(&output->file, path, err);
}

static int open_outputs(struct compare *c, struct error *err)
{
	for (size_t i = 0; i < c->request->formats.count; i++) {
		struct bytes path = bytes_of(c->request->formats.items[i]);
		struct bytes name = bytes_split(&path, '=');

		if (add_output(c, name, path.size ? path.data : "-", err) < 0)
			return -1;
	}
	if (c->request->html_path &&
	    add_output(c, bytes_of("html"), c->request->html_path, err) < 0)
		return -1;
	return is_written(c, "-") ? 0 : add_output(c, bytes_of("table"), "-", err);
}

static int open_side(struct compare *c, enum side side, struct error *err)
{
	const struct side_request *request = &c->request->sides[side];
	const struct file_list *files = &c->files[side];
	struct side_source *source = &c->sources[side];
	const struct side_source *base = &c->sources[SIDE_BASE];
	struct run_options analysis = c->request->analysis;

	if (!files->paths.count)
		return 0;
	source->last = (size_t)request->last;
	source->history = true;
	for (size_t i = 0; source->history && i < files->paths.count; i++)
		source->history = recognize_is_database(files->paths.items[i]);
	analysis.frames.without_flips = side == SIDE_NEW && base->db && !base->by_flips;
	source->db = workspace_open(files, tables_up_to(LEVEL_SUMMARY), &analysis, err);
	source->chosen =
		source->db ? run_selection_prepare(source->db, &request->selection, err) : NULL;
	if (!source->chosen)
		return -1;
	return side == SIDE_BASE ? side_source_settle_flips(source, err) : 0;
}

int compare_execute(const struct compare_request *request, enum outcome *ret, struct error *err)
{
	AUTO(compare_deinit) struct compare c = { request, .comparison.policy = &request->policy };

	for (enum side side = 0; side < SIDE_COUNT; side++)
		if (file_list_init(&c.files[side], &request->sides[side].operands, true, err) < 0)
			return -1;
	if (open_outputs(&c, err) < 0 || open_side(&c, SIDE_BASE, err) < 0 ||
	    open_side(&c, SIDE_NEW, err) < 0 ||
	    comparison_load(&c.comparison, c.sources, err) < 0 ||
	    comparison_judge(&c.comparison, err) < 0 ||
	    comparison_attribute_functions(&c.comparison, c.sources, err) < 0)
		return -1;
	for (size_t i = 0; i < c.outputs.count; i++) {
		struct output *output = &c.outputs.items[i];

		if (output->format->print(&c.comparison, output->file.stream, err) < 0 ||
		    staged_file_commit(&output->file, err) < 0)
			return -1;
	}
	*ret = c.comparison.outcome;
	return 0;
}
