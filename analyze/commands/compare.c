/* The options of fenceline compare, from the command line and from --config. */
#include "analyze/commands/command.h"
#include "analyze/compare/request.h"
#include "analyze/input/user_text.h"

struct compare_options {
	struct compare_request request;
	const char *last[SIDE_COUNT];
	string_list gates, budgets, allowed;
	const char *threshold, *tolerance, *alpha;
};

static void compare_options_deinit(struct compare_options *c)
{
	compare_request_deinit(&c->request);
	string_list_deinit(&c->gates);
	string_list_deinit(&c->budgets);
	string_list_deinit(&c->allowed);
}

static int set_each(struct policy *policy, const char *key, const char *const *values, size_t count,
		    struct error *err)
{
	for (size_t i = 0; i < count && values[i]; i++)
		if (policy_set(policy, bytes_of(key), bytes_of(values[i]), err) < 0)
			return error_context(err, "--%s", key);
	return 0;
}

static int read_policy(struct compare_options *c, struct error *err)
{
	AUTO_BUFFER struct buffer text = { 0 };
	struct policy *policy = &c->request.policy;
	const char *path = c->request.config_path;

	if (path && user_text_load(path, &text, err) < 0)
		return -1;
	if (path && !bytes_trim(buffer_bytes(&text)).size)
		return error_set(err, "%s is empty; write a setting in it, such as 'gate cpu.time'",
				 path);
	if (policy_parse(policy, buffer_bytes(&text), err) < 0)
		return error_context(err, "%s", path);
	if (set_each(policy, "gate", c->gates.items, c->gates.count, err) < 0 ||
	    set_each(policy, "budget", c->budgets.items, c->budgets.count, err) < 0 ||
	    set_each(policy, "allow", c->allowed.items, c->allowed.count, err) < 0 ||
	    set_each(policy, "threshold", &c->threshold, 1, err) < 0 ||
	    set_each(policy, "tolerance", &c->tolerance, 1, err) < 0 ||
	    set_each(policy, "alpha", &c->alpha, 1, err) < 0)
		return -1;
	return policy_check(policy, err);
}

static int read_side(struct compare_options *c, enum side side, struct error *err)
{
	struct side_request *request = &c->request.sides[side];
	const char *option = side == SIDE_BASE ? "--base-last" : "--new-last";

	if (!request->operands.count && (c->last[side] || request->selection.labels.count))
		return command_misuse(
			&compare_command, err,
			"--base-label and --base-last choose among the runs of --base");
	if (command_parse_count(&compare_command, option, c->last[side], &request->last, err) < 0)
		return -1;
	return labels_check(&request->selection.labels, err);
}

static int run_compare(int argc, char **argv, struct error *err)
{
	AUTO(compare_options_deinit) struct compare_options c = { 0 };
	AUTO_LIST string_list operands = { 0 };
	struct side_request *base = &c.request.sides[SIDE_BASE], *new = &c.request.sides[SIDE_NEW];
	const struct command_option options[] = {
		{ "base", 0, "INPUT...", "The runs to compare with: files, folders or a database",
		  .run_of_values = &base->operands },
		{ "base-label", 0, "KEY=VALUE", "Only those with this label",
		  .values = &base->selection.labels },
		{ "base-last", 0, "N", "Only the N most recent of those",
		  .value = &c.last[SIDE_BASE] },
		{ "new", 0, "INPUT...", "The runs to judge", .run_of_values = &new->operands },
		{ "new-label", 0, "KEY=VALUE", "Only those with this label",
		  .values = &new->selection.labels },
		{ "new-last", 0, "N", "Only the N most recent of those",
		  .value = &c.last[SIDE_NEW] },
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
		  .value = &c.request.config_path },
		FRAME_OPTIONS(c.request.analysis.frames),
		{ "format", 'f', "FORMAT[=FILE]",
		  "table, markdown, html, json or junit; may be repeated",
		  .values = &c.request.formats },
		{ "html", 0, "FILE", "Short for --format html=FILE",
		  .value = &c.request.html_path },
		{ 0 },
	};
	int status = command_parse(&compare_command, options, argc, argv, &operands, err);

	if (status <= 0)
		return status;
	if (operands.count)
		return command_misuse(&compare_command, err,
				      "'%s' is on neither side; put it right after --base or --new",
				      operands.items[0]);
	policy_init(&c.request.policy);
	if (read_policy(&c, err) < 0 || command_settle_frames(&c.request.analysis.frames, err) < 0)
		return -1;
	if (!new->operands.count || (!base->operands.count && (c.request.policy.gates.count ||
							       !c.request.policy.budgets.count)))
		return command_misuse(
			&compare_command, err,
			"compare needs --new, and --base unless there are only budgets");

	static const enum ending endings[] = { [OUTCOME_PASS] = ENDING_GOOD,
					       [OUTCOME_INCONCLUSIVE] = ENDING_INCONCLUSIVE,
					       [OUTCOME_REGRESSED] = ENDING_BAD };
	enum outcome verdict;

	if (read_side(&c, SIDE_BASE, err) < 0 || read_side(&c, SIDE_NEW, err) < 0 ||
	    compare_execute(&c.request, &verdict, err) < 0)
		return -1;
	return (int)endings[verdict];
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
