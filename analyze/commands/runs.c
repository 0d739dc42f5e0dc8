/* The options of fenceline runs. */
#include "analyze/query/runs.h"

#include "analyze/commands/command.h"
#include "format/base/text.h"

static int check_utf8(const char *text, struct error *err)
{
	for (struct bytes rest = bytes_of(text); rest.size;) {
		size_t length = text_utf8_length(rest);

		if (!length)
			return error_set(err, "'%s' is not UTF-8; convert it, as with iconv", text);
		rest = (struct bytes){ rest.data + length, rest.size - length };
	}
	return 0;
}

static int check_request(const struct runs_request *r, bool all, struct error *err)
{
	bool selects = r->selection.ids.count || r->selection.labels.count || r->selection.last ||
		       r->except_last;

	if (all && selects)
		return command_misuse(&runs_command, err, "--all goes with no other selection");
	if (r->remove && runs_request_edits(r))
		return command_misuse(&runs_command, err, "--remove goes with no other change");
	if ((r->remove || runs_request_edits(r)) && !selects && !all)
		return command_misuse(
			&runs_command, err,
			"say which runs to change, by id or with --label, --last, --except-last or --all");
	for (size_t i = 0; i < r->unset_labels.count; i++)
		if (strchr(r->unset_labels.items[i], '='))
			return command_misuse(&runs_command, err,
					      "--unset-label takes a key alone, not '%s'",
					      r->unset_labels.items[i]);
	for (size_t i = 0; i < r->set_labels.count; i++)
		if (check_utf8(r->set_labels.items[i], err) < 0)
			return -1;
	if (check_utf8(r->new_name, err) < 0 || labels_check(&r->selection.labels, err) < 0)
		return -1;
	return labels_check(&r->set_labels, err);
}

static int run_runs(int argc, char **argv, struct error *err)
{
	AUTO(runs_request_deinit) struct runs_request r = { 0 };
	AUTO_LIST string_list operands = { 0 };
	const char *last = NULL, *except_last = NULL, *format_name = NULL;
	bool all = false;
	const struct command_option options[] = {
		{ "label", 'l', "KEY=VALUE", "Select runs with this label; all given must match",
		  .values = &r.selection.labels },
		{ "last", 0, "N", "Select the N most recent of those", .value = &last },
		{ "except-last", 0, "N", "Select all but the N most recent",
		  .value = &except_last },
		{ "all", 0, NULL, "Select every run for a change", .flag = &all },
		{ "format", 'f', "FORMAT", "List as table (the default), csv or json",
		  .value = &format_name },
		{ "set-label", 0, "KEY=VALUE", "Add a label, or replace its value",
		  .values = &r.set_labels },
		{ "unset-label", 0, "KEY", "Take a label off", .values = &r.unset_labels },
		{ "rename", 0, "NAME", "Give the runs this name", .value = &r.new_name },
		{ "metrics-only", 0, NULL, "Delete their jobs, samples and events; keep the rest",
		  .flag = &r.metrics_only },
		{ "remove", 0, NULL, "Delete the runs", .flag = &r.remove },
		{ 0 },
	};
	int status = command_parse(&runs_command, options, argc, argv, &operands, err);

	if (status <= 0)
		return status;
	if (!operands.count || !*operands.items[0])
		return command_misuse(&runs_command, err, "runs needs a database");
	for (size_t i = 1; i < operands.count; i++)
		if (string_list_append(&r.selection.ids, operands.items[i], err) < 0)
			return -1;
	if (command_parse_count(&runs_command, "--last", last, &r.selection.last, err) < 0 ||
	    command_parse_count(&runs_command, "--except-last", except_last, &r.except_last, err) <
		    0 ||
	    (format_name && result_parse_format(format_name, &r.format, err) < 0) ||
	    check_request(&r, all, err) < 0)
		return -1;
	return runs_execute(&r, operands.items[0], err);
}

const struct command runs_command = {
	.name = "runs",
	.operands = "DB [ID...] [OPTIONS]",
	.summary = "List, relabel or remove the runs of a database",
	.examples = "  fenceline runs runs.db --label branch=main --last 20\n"
		    "  fenceline runs runs.db 17 --set-label baseline=yes\n"
		    "  fenceline runs runs.db --except-last 50 --metrics-only\n"
		    "  fenceline runs runs.db --label branch=experiment --remove\n",
	.run = run_runs,
};
