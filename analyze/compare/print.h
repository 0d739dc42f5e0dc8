/* The forms of a comparison, and the phrases that they share. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "analyze/compare/comparison.h"

/* A change of this many percent or more is not given as a percentage. */
#define LARGEST_PERCENTAGE 900.0

/* @headline is from phrase_headline(). */
int comparison_print_table(const struct comparison *c, const char *headline, FILE *out,
			   struct error *err);
int comparison_print_markdown(const struct comparison *c, const char *headline, FILE *out,
			      struct error *err);
int comparison_print_json(const struct comparison *c, const char *headline, FILE *out,
			  struct error *err);
int comparison_print_html(const struct comparison *c, const char *headline, FILE *out,
			  struct error *err);
int comparison_print_junit(const struct comparison *c, const char *headline, FILE *out,
			   struct error *err);

/* As schemas/compare.schema.json describes it, or NULL. */
json_t *comparison_json(const struct comparison *c, const char *headline, struct error *err);

/* JSON null for what is not finite, and for NULL. */
json_t *json_of_number(double value);
json_t *json_of_text(const char *string);

const char *outcome_name(enum outcome outcome);

/* What @worsening makes of the base's value. It stops at 0 unless a run has a negative value. */
double finding_value_at(const struct finding *finding, double worsening);
/* Whether @worsening would take a share above 1. */
bool finding_is_beyond_whole(const struct finding *finding, double worsening);
/*
 * The worsenings at the interval's ends: first that with the lower value of the metric. A share's
 * other end stops at 1.
 */
void finding_interval(const struct finding *finding, double ret[2]);

/* Each appends text that is not yet escaped for any format. */
void phrase_amount(struct buffer *out, double value, const char *unit);
/* "LOW to HIGH"; one amount if they are equal, and "at least LOW" if @high is infinite. */
void phrase_range(struct buffer *out, double low, double high, const char *unit);
void phrase_subject(struct buffer *out, const struct finding *finding); /* METRIC@SCOPE */
/* From the base, as a percentage; as an amount where the base is zero. */
void phrase_change(struct buffer *out, const struct finding *finding, double worsening);
void phrase_interval(struct buffer *out, const struct finding *finding);
void phrase_detectable(struct buffer *out, const struct finding *finding);
void phrase_confidence(struct buffer *out, const struct comparison *c); /* of intervals: "90%" */
/* A sentence on how many runs of each side lack its metric; nothing if none does. */
void phrase_absences(struct buffer *out, const struct finding *finding);
/* What happened to it, and what would settle it, in a sentence or two without the subject. */
void phrase_explanation(struct buffer *out, const struct comparison *c,
			const struct finding *finding);
void phrase_values(struct buffer *out, const struct finding *finding, enum side side);
void phrase_warning(struct buffer *out, const struct warning *warning);
/* One sentence on the worst finding. @given names the sides; either name may be NULL. */
void phrase_headline(struct buffer *out, const struct comparison *c,
		     const char *const given[SIDE_COUNT]);
/* A question, after a space, for each gate or budget that looks misspelt. */
void phrase_suggestions(struct buffer *out, const struct comparison *c);
/* The counts behind the outcome, what counted as one observation, and any suggestions. */
void phrase_summary(struct buffer *out, const struct comparison *c);
