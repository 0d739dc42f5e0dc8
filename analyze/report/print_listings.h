/* The tables of the terminal report. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "format/base/error.h"

/* Prints the top rows of each section that has any, with a blank line before each table. */
int report_print_listings(const json_t *report, FILE *out, struct error *err);
