/*
 * The shell of a page that needs no network. Its style and scripts are the files in analyze/web/,
 * and users' text reaches them only as JSON. Write errors are left for the stream's owner to find.
 */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "format/base/error.h"

typedef int html_plain_printer(const void *result, FILE *out, struct error *err);

/*
 * The style is analyze/web/common.css, then analyze/web/@page/style.css. @print gives the same
 * @result as text, for viewers that run no scripts, as some CI servers are.
 */
int html_begin(FILE *out, const char *page, const char *title, html_plain_printer *print,
	       const void *result, struct error *err);

/* What is written between these two is the JSON that the script's pageData(@id) returns. */
void html_begin_data(FILE *out, const char *id);
void html_end_data(FILE *out);
/* The same for a whole value, written so that no text in it can end the element. */
int html_data(FILE *out, const char *id, const json_t *value, struct error *err);

/* Adds analyze/web/common.js, then the scripts in analyze/web/@page/, of which main.js is last. */
void html_end(FILE *out, const char *page);
