/* The table of formats, and the files that they go to. */
#include "analyze/compare/outputs.h"

#include "analyze/base/staged_file.h"
#include "analyze/compare/print.h"
#include "analyze/input/guard.h"

static const struct format {
	const char *name;
	int (*print)(const struct comparison *c, const char *headline, FILE *out,
		     struct error *err);
} formats[] = {
	{ "table", comparison_print_table }, { "markdown", comparison_print_markdown },
	{ "html", comparison_print_html },   { "json", comparison_print_json },
	{ "junit", comparison_print_junit },
};

struct comparison_output {
	const struct format *format;
	const char *path;
	struct staged_file file;
};

void comparison_outputs_deinit(struct comparison_outputs *outputs)
{
	for (size_t i = 0; i < outputs->list.count; i++)
		staged_file_deinit(&outputs->list.items[i].file);
	free(outputs->list.items);
}

static bool is_written(const struct comparison_outputs *outputs, const char *path)
{
	for (size_t i = 0; i < outputs->list.count; i++)
		if (output_same_place(outputs->list.items[i].path, path))
			return true;
	return false;
}

static int add_output(struct comparison_outputs *outputs, struct bytes name, const char *path,
		      struct error *err)
{
	const struct format *format = formats;

	while (format < formats + ARRAY_SIZE(formats) && !bytes_is(name, format->name))
		format++;
	if (format == formats + ARRAY_SIZE(formats))
		return error_set(
			err,
			"there is no format '%.*s'; choose table, markdown, html, json or junit",
			BYTES_ARGS(name));
	if (is_written(outputs, path))
		return error_set(
			err, "two formats would go to %s; give each a file, as in --format %s=FILE",
			strcmp(path, "-") == 0 ? "standard output" : path, format->name);

	struct comparison_output *output = ARRAY_PUSH(&outputs->list, err);
	if (!output)
		return -1;
	*output = (struct comparison_output){ .format = format, .path = path };
	return 0;
}

static int add_outputs(struct comparison_outputs *outputs, const struct output_request *request,
		       struct error *err)
{
	for (size_t i = 0; i < request->formats.count; i++) {
		struct bytes path = bytes_of(request->formats.items[i]);
		struct bytes name = bytes_split(&path, '=');

		if (add_output(outputs, name, path.size ? path.data : "-", err) < 0)
			return -1;
	}
	if (request->html_path &&
	    add_output(outputs, bytes_of("html"), request->html_path, err) < 0)
		return -1;
	return is_written(outputs, "-") ? 0 : add_output(outputs, bytes_of("table"), "-", err);
}

int comparison_outputs_open(struct comparison_outputs *outputs,
			    const struct output_request *request, const string_list *inputs,
			    size_t input_count, struct error *err)
{
	const char *config_path = request->config_path;
	const string_list config = { .items = &config_path, .count = config_path != NULL };

	if (add_outputs(outputs, request, err) < 0)
		return -1;
	for (size_t i = 0; i < outputs->list.count; i++) {
		struct comparison_output *output = &outputs->list.items[i];

		for (size_t k = 0; k < input_count; k++)
			if (guard_inputs(output->path, &inputs[k], err) < 0)
				return -1;
		if (guard_output(output->path, &config, err) < 0 ||
		    staged_file_init(&output->file, output->path, err) < 0)
			return -1;
	}
	return 0;
}

int comparison_outputs_write(struct comparison_outputs *outputs, const struct comparison *c,
			     const char *const titles[SIDE_COUNT], struct error *err)
{
	AUTO_BUFFER struct buffer headline = { 0 };

	phrase_headline(&headline, c, titles);
	if (buffer_check(&headline, err) < 0)
		return -1;
	for (size_t i = 0; i < outputs->list.count; i++) {
		struct comparison_output *output = &outputs->list.items[i];

		if (output->format->print(c, buffer_string(&headline), output->file.stream, err) <
			    0 ||
		    staged_file_commit(&output->file, err) < 0)
			return -1;
	}
	return 0;
}
