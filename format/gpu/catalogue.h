/*
 * The catalogue of GPU events: every driver in drivers/, taken together. The recorder asks it what
 * to record, the stall watcher and the analyzer what an event means, and the text parser how an
 * event is printed.
 */
#pragma once

#include "format/ftrace/event_format.h"
#include "format/gpu/driver.h"

/* A rule for the event @name, in whatever system and form; NULL if it is no GPU event. */
const struct gpu_rule *gpu_catalogue_rule(struct bytes name);
/* The first of @forms that fits the event @name, or NULL. */
const struct text_form *text_form_find(const struct text_form *forms, struct bytes name);
/* The same among the forms of all GPU events. */
const struct text_form *gpu_catalogue_text_form(struct bytes name);

/* What the scheduler's queue @name is. @device may be empty. */
struct gpu_queue gpu_catalogue_queue(struct bytes name, struct bytes device);

/* What the driver's own jobs with the id @client are for; NULL for a real DRM client. */
const char *gpu_catalogue_purpose(uint64_t client);

/* Marks the events of @survey that are to be recorded, in place of any earlier choice. */
void gpu_catalogue_choose(struct gpu_survey *survey, bool dependencies);
/* Appends the tracefs filter for a chosen event to @ret. Most events have none. */
void gpu_catalogue_filter(const struct gpu_survey *survey, struct bytes system, struct bytes name,
			  struct buffer *ret);

/* A rule, with its fields looked up in one event format, which must outlive it. */
struct gpu_binding {
	const struct gpu_rule *rule;
	const struct event_field *fields[SLOT_COUNT];
	unsigned number_slots; /* a bit for each slot that has a field and is not text */
};

/* False if no rule applies to @format. */
bool gpu_binding_init(struct gpu_binding *binding, const struct event_format *format);
/* False for a payload that is too short for its format. */
bool gpu_binding_read(const struct gpu_binding *binding, struct bytes payload,
		      struct gpu_event *ret, struct gpu_names *ret_names);
