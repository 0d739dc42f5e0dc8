/* Replaces the text of markers, and keeps the forms from which the analyzer makes spans. */
#pragma once

#include <regex.h>

#include "analyze/export/anonymize/stand_ins.h"

/* A marker that is both part of a span and a frame's boundary becomes one marker for each. */
#define MAX_MARKER_TEXTS 2

struct marker_filter {
	struct stand_ins *names;
	regex_t frame_pattern;
	bool has_pattern;
	int64_t frames;
	struct buffer original;
	struct buffer text;
	char frame_text[32];
};

/* @frame_pattern may be NULL. */
int marker_filter_init(struct marker_filter *f, struct stand_ins *names, const char *frame_pattern,
		       struct error *err);
void marker_filter_deinit(struct marker_filter *f);

/* Returns how many markers stand for @text, or -1. @ret is valid until the next call. */
int marker_filter_apply(struct marker_filter *f, struct bytes text,
			struct bytes ret[MAX_MARKER_TEXTS], struct error *err);
/* The stand-in for a span's name, whether that came in a marker or in a record. */
struct bytes marker_filter_span(struct marker_filter *f, struct bytes name);
