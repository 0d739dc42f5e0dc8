/* Runs every finder, so that the most urgent findings come first. */
#include "analyze/report/findings/findings.h"

#include "analyze/report/findings/finder.h"

static const struct finding_kind *const groups[] = {
	damage_findings,     failure_findings,	 frame_findings,    bound_findings,
	throttling_findings, elapsed_findings,	 workload_findings, function_findings,
	missing_findings,    cut_stack_findings, untimed_findings,
};

json_t *findings_build(const json_t *report, struct error *err)
{
	json_auto_t *findings = json_array();
	struct finder f = { .report = report,
			    .run = json_object_get(report, "run"),
			    .totals = json_object_get(report, "totals"),
			    .findings = findings,
			    .failed = !findings };

	for (size_t i = 0; i < ARRAY_SIZE(groups); i++)
		for (f.kind = groups[i]; f.kind->name; f.kind++)
			f.kind->find(&f);
	buffer_deinit(&f.sentence);
	if (f.failed) {
		error_no_memory(err);
		return NULL;
	}
	return take_pointer(&findings);
}
