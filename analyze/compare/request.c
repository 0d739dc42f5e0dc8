/* Opens both sides of a comparison, and takes it through its steps. */
#include "analyze/compare/request.h"

#include "analyze/compare/titles.h"
#include "analyze/runs/workspace.h"

struct compare {
	const struct compare_request *request;
	struct file_list files[SIDE_COUNT];
	struct comparison_outputs outputs;
	struct side_source sources[SIDE_COUNT];
	struct comparison comparison;
	struct buffer titles[SIDE_COUNT];
};

void compare_request_deinit(struct compare_request *request)
{
	for (enum side side = 0; side < SIDE_COUNT; side++) {
		string_list_deinit(&request->sides[side].operands);
		run_selection_deinit(&request->sides[side].selection);
	}
	string_list_deinit(&request->output.formats);
	policy_deinit(&request->policy);
}

static void compare_deinit(struct compare *c)
{
	for (enum side side = 0; side < SIDE_COUNT; side++) {
		sqlite3_finalize(c->sources[side].chosen);
		sqlite3_close_v2(c->sources[side].db);
		file_list_deinit(&c->files[side]);
		buffer_deinit(&c->titles[side]);
	}
	comparison_outputs_deinit(&c->outputs);
	comparison_deinit(&c->comparison);
}

/*
 * Reads no more of a long history than comparison_load() can use, which is twice what was asked for
 * if some runs are unusable, and @spare more.
 */
static int choose(struct compare *c, enum side side, size_t spare, struct error *err)
{
	struct side_source *source = &c->sources[side];
	const struct run_reach reach = {
		.recordings = source->last ? 2 * MIN(source->last, INT32_MAX) + spare : 0,
		.groups = source->last_groups ? 2 * MIN(source->last_groups, INT32_MAX) + spare : 0,
		.group_by = c->comparison.group_by,
	};

	sqlite3_finalize(source->chosen);
	source->chosen = run_selection_prepare_recent(
		source->db, &c->request->sides[side].selection, &reach, err);
	return source->chosen ? 0 : -1;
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
	source->last_groups = (size_t)request->last_groups;
	source->history = true;
	for (size_t i = 0; source->history && i < files->paths.count; i++)
		source->history = recognize_is_database(files->paths.items[i]);
	analysis.frames.without_flips = side == SIDE_NEW && base->db && !base->by_flips;
	source->db = workspace_open(files, tables_up_to(LEVEL_SUMMARY), &analysis, err);
	if (!source->db || choose(c, side, 0, err) < 0)
		return -1;
	return side == SIDE_BASE ? side_source_settle_flips(source, err) : 0;
}

/* Runs that are on both sides are left out of the base, which then reaches further back. */
static int widen_base(struct compare *c, struct error *err)
{
	const struct side_source *base = &c->sources[SIDE_BASE], *new = &c->sources[SIDE_NEW];
	size_t new_runs = 0;
	int status;

	if (!base->last && !base->last_groups)
		return 0;
	while ((status = sql_step(new->chosen, err)) > 0)
		new_runs++;
	sqlite3_reset(new->chosen);
	return status < 0 ? -1 : choose(c, SIDE_BASE, new_runs, err);
}

int compare_execute(const struct compare_request *request, enum outcome *ret, struct error *err)
{
	AUTO(compare_deinit) struct compare c = { request, .comparison.policy = &request->policy };

	c.comparison.requests = request->sides;
	c.comparison.group_by = request->group_by ?: request->policy.group_by ?: "commit";
	for (enum side side = 0; side < SIDE_COUNT; side++)
		if (file_list_init(&c.files[side], &request->sides[side].operands, true, err) < 0)
			return -1;

	const string_list inputs[] = { c.files[SIDE_BASE].paths, c.files[SIDE_NEW].paths };

	if (comparison_outputs_open(&c.outputs, &request->output, inputs, SIDE_COUNT, err) < 0 ||
	    open_side(&c, SIDE_BASE, err) < 0 || open_side(&c, SIDE_NEW, err) < 0 ||
	    widen_base(&c, err) < 0 || comparison_load(&c.comparison, c.sources, err) < 0 ||
	    comparison_judge(&c.comparison, err) < 0 ||
	    comparison_attribute_functions(&c.comparison, c.sources, err) < 0 ||
	    comparison_titles(&c.comparison, c.titles, err) < 0)
		return -1;

	const char *titles[] = { buffer_string(&c.titles[SIDE_BASE]),
				 buffer_string(&c.titles[SIDE_NEW]) };

	if (comparison_outputs_write(&c.outputs, &c.comparison, titles, err) < 0)
		return -1;
	*ret = c.comparison.outcome;
	return 0;
}
