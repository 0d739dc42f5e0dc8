/* The GPU events and drivers that a machine has, and which of those events are to be recorded. */
#pragma once

#include "format/base/buffer.h"

#define SURVEY_MAX_CLAUSES 8

struct surveyed_event {
	char *name;
	char *format; /* the text of its format file */
	bool chosen;
};

/* Zeroed, it describes a machine with no GPU and no events. */
struct gpu_survey {
	ARRAY(struct surveyed_event) events;
	ARRAY(char *) drivers; /* as sysfs names them */

	/* What is asked for, and what the drivers tell the shared parts while they choose. */
	bool wants_dependencies;
	bool driver_reports_jobs; /* a driver's own events show its jobs without the scheduler's */
	bool needs_scheduler;	  /* some GPU's jobs show only in the scheduler's events */
	const char *signal_clauses[SURVEY_MAX_CLAUSES]; /* in tracefs's filter syntax */
	const char *init_clauses[SURVEY_MAX_CLAUSES];
};

void gpu_survey_deinit(struct gpu_survey *s);
int gpu_survey_add_event(struct gpu_survey *s, struct bytes name, struct bytes format,
			 struct error *err);
int gpu_survey_add_driver(struct gpu_survey *s, struct bytes driver, struct error *err);

/* In what follows, a list of names is one string with spaces between the names. */

/* Whether the machine has any of @events, or any of @drivers. */
bool gpu_survey_has(const struct gpu_survey *s, const char *events);
bool gpu_survey_has_driver(const struct gpu_survey *s, const char *drivers);
/* Whether any of @events has @field; or has it as text, rather than as a pointer to text. */
bool gpu_survey_has_field(const struct gpu_survey *s, const char *events, const char *field);
bool gpu_survey_has_text(const struct gpu_survey *s, const char *events, const char *field);

/* Chooses those of @events that the machine has. */
void gpu_survey_choose(struct gpu_survey *s, const char *events);
bool gpu_survey_is_chosen(const struct gpu_survey *s, struct bytes event);
/* Asks for the signals, or the creations, of the fences that match @clause. */
void gpu_survey_want_fences(const char *clauses[SURVEY_MAX_CLAUSES], const char *clause);

/* The clause for the fences of the DRM scheduler, and of amdgpu's forerunner of it. */
#define SCHEDULER_FENCES "driver == \"drm_sched\" || driver == \"amd_sched\""
