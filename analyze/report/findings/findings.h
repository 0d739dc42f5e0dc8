/*
 * Findings are the sentences that say what a run shows. They are worded in this folder and nowhere
 * else: the terminal report and the page both print the list that the report's JSON holds.
 */
#pragma once

#include <jansson.h>

#include "format/base/buffer.h"

/* The topic of the findings that say what the run lacks. */
#define TOPIC_MISSING "Missing"

/* The list for the report's key `findings`, or NULL. It is made from the other keys of @report. */
json_t *findings_build(const json_t *report, struct error *err);
