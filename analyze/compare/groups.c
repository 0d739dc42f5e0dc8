/* Lists each side's runs group by group, for the tests. */
#include "analyze/compare/groups.h"

static int by_group(const void *left, const void *right)
{
	const struct group_member *a = left, *b = right;

	if (a->group != b->group)
		return a->group < b->group ? -1 : 1;
	return (a->run > b->run) - (a->run < b->run);
}

static const char *label_of(const struct compared_run *runs, const struct group_member *member)
{
	return runs[member->run].group;
}

static int compare_labels(const char *a, const char *b)
{
	return a && b ? strcmp(a, b) : (a != NULL) - (b != NULL);
}

static int by_label(const void *left, const void *right, void *runs)
{
	int order = compare_labels(label_of(runs, left), label_of(runs, right));

	return order ? order : by_group(left, right);
}

/* A group is numbered by its first run. Without the label, only new runs make a group. */
static int group_side(struct comparison *c, enum side side, struct group_member **ret,
		      struct error *err)
{
	struct compared_run *runs = c->runs[side].items;
	size_t count = c->runs[side].count;
	struct group_member *members = allocate(count + 1, sizeof(*members), err);

	if (!members)
		return -1;
	for (size_t i = 0; i < count; i++)
		members[i] = (struct group_member){ i, i };
	qsort_r(members, count, sizeof(*members), by_label, runs);
	c->group_counts[side] = 0;
	for (size_t i = 0; i < count; i++) {
		const char *label = label_of(runs, &members[i]);

		if (!label && side == SIDE_BASE)
			continue;
		if (i && compare_labels(label, label_of(runs, &members[i - 1])) == 0)
			members[i].group = members[i - 1].group;
		else
			c->group_counts[side]++;
	}
	qsort(members, count, sizeof(*members), by_group);
	free(*ret);
	*ret = members;
	return 0;
}

int comparison_group_runs(struct comparison *c, struct error *err)
{
	if (group_side(c, SIDE_BASE, &c->design.base_groups, err) < 0 ||
	    group_side(c, SIDE_NEW, &c->design.new_groups, err) < 0)
		return -1;
	c->design.paired = c->paired;
	c->unit = c->paired ? UNIT_PAIRS : UNIT_GROUPS;
	if (!c->paired && c->group_counts[SIDE_BASE] < MIN_BASE_RUNS) {
		c->unit = UNIT_RUNS;
		free(take_pointer(&c->design.base_groups));
	}
	return 0;
}
