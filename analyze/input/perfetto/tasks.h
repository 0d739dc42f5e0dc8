/* The names and processes of threads, from the process tree and from the events themselves. */
#pragma once

#include "analyze/input/perfetto/bundle.h"
#include "analyze/input/record_list.h"

/* In all of these, @tasks is a map that starts empty and needs map_deinit_free(). */

/* For the first pass. */
int pftrace_tasks_take_tree(struct map *tasks, struct bytes tree, struct error *err);
int pftrace_tasks_survey(struct map *tasks, const struct pftrace_event *event, struct error *err);
/* The thread wrote a marker, or was running at a GPU event. */
int pftrace_tasks_see_drawing(struct map *tasks, int64_t tid, struct error *err);
/* Appends a RECORD_TASK for each thread, as it was when first seen. They borrow from @tasks. */
int pftrace_tasks_list(struct map *tasks, record_list *out, struct error *err);
/* Whether any thread of @pid was seen drawing. It is known once the tasks have been listed. */
bool pftrace_tasks_process_draws(const struct map *tasks, int64_t pid);
/* For the second pass: appends a RECORD_TASK for each thread that @event shows to have changed. */
int pftrace_tasks_follow(struct map *tasks, const struct pftrace_event *event, record_list *out,
			 struct error *err);
