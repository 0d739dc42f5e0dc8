/* The stopping rule, on top of the plan in stats/sequential.h. */
#include "analyze/bench/look.h"

#include "analyze/stats/sequential.h"

int look_judge(struct comparison *c, size_t max_pairs, struct error *err)
{
	c->paired = true;
	c->look_alpha = sequential_look_alpha(c->policy->alpha, max_pairs);
	return comparison_judge(c, err);
}

/* More runs never mend a flaw or an absence, but a gate that has one may still regress. */
static bool is_open(const struct finding *finding)
{
	if (finding->role == ROLE_INFORMATION || finding->outcome != OUTCOME_INCONCLUSIVE)
		return false;
	if (!finding->missing && !finding->flaw)
		return true;
	return finding->role == ROLE_GATE && finding->test.outcome == OUTCOME_INCONCLUSIVE &&
	       sample_present(finding->metric->samples[SIDE_BASE]) &&
	       sample_present(finding->metric->samples[SIDE_NEW]);
}

const struct finding *look_open_finding(const struct comparison *c)
{
	for (size_t i = 0; c->outcome == OUTCOME_INCONCLUSIVE && i < c->findings.count; i++)
		if (is_open(&c->findings.items[i]))
			return &c->findings.items[i];
	return NULL;
}
