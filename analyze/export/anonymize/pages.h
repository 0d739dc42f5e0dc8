/*
 * Builds a new ring page from the rewritten events of an old one. It has the same times, the same
 * mark for lost events and damage at the same place, but no discarded entries and no unused end.
 */
#pragma once

#include "analyze/export/anonymize/events.h"

/* Replaces the contents of @ret. @layout is that of @page; the new one has TEXT_LAYOUT. */
int page_rebuild(struct event_filter *events, const struct record_layout *layout, struct bytes page,
		 struct buffer *ret, struct error *err);
