/* Turns a frame's critical path into a tree of who waited for whom, with each step in words. */
#pragma once

#include <jansson.h>

#include "format/base/error.h"

/* The list for a frame's key `steps`, or NULL. @rows are from steps.sql, and become part of it. */
json_t *chain_build(const json_t *frame, json_t *rows, struct error *err);
