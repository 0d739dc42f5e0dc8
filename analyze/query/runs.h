/* Lists the runs of a database, or changes some of them in one transaction. */
#pragma once

#include "analyze/print/result.h"
#include "analyze/runs/selection.h"

struct runs_request {
	struct run_selection selection;
	int64_t except_last;	   /* this many of the most recent are taken out of the selection */
	enum result_format format; /* of the list, which is printed if nothing is to change */

	string_list set_labels;
	string_list unset_labels;
	const char *new_name;
	bool metrics_only;
	bool remove;
};

void runs_request_deinit(struct runs_request *request);

/* Whether it asks for a change other than removal. */
static inline bool runs_request_edits(const struct runs_request *request)
{
	return request->set_labels.count || request->unset_labels.count || request->new_name ||
	       request->metrics_only;
}

int runs_execute(const struct runs_request *request, const char *path, struct error *err);
