/* Scalar SQL functions. Each gives NULL if an argument is NULL. */
#include "analyze/db/sql_scalars.h"

#include <ctype.h>
#include <locale.h>
#include <regex.h>

struct pattern {
	regex_t compiled;
	locale_t utf8; /* so that "." is a character, whatever the user's locale */
};

static void pattern_destroy(void *pattern)
{
	struct pattern *p = pattern;

	regfree(&p->compiled);
	freelocale(p->utf8);
	free(p);
}

/* POSIX would take Perl's \d for the letter d, and silently match something else. */
static int check_escapes(const char *text, struct error *err)
{
	bool in_brackets = false;

	for (const char *at = text; *at; at++) {
		if (*at == '\\' && isalnum((unsigned char)at[1]) &&
		    (in_brackets || !strchr("wWsSbB", at[1])))
			return error_set(
				err,
				"regexp: '%s' has \\%c where POSIX patterns lack it; write a class such as [0-9]",
				text, at[1]);
		if (*at == '\\' && at[1] && !in_brackets)
			at++;
		else if (*at == '[' || (*at == ']' && in_brackets && at[-1] != ':'))
			in_brackets = *at == '[';
	}
	return 0;
}

static struct pattern *pattern_create(const char *text, struct error *err)
{
	AUTO_FREE struct pattern *p = allocate(1, sizeof(*p), err);
	char cause[128];

	if (!p || check_escapes(text, err) < 0)
		return NULL;
	p->utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
	if (!p->utf8) {
		error_set(err, "regexp needs the locale C.UTF-8; install it, or use GLOB");
		return NULL;
	}

	locale_t before = uselocale(p->utf8);
	int status = regcomp(&p->compiled, text, REG_EXTENDED | REG_NOSUB);

	uselocale(before);
	if (!status)
		return take_pointer(&p);
	regerror(status, &p->compiled, cause, sizeof(cause));
	error_set(err, "regexp: '%s' is no POSIX extended pattern: %s", text, cause);
	freelocale(p->utf8);
	return NULL;
}

static void regexp(sqlite3_context *context, int argc, sqlite3_value **argv)
{
	const char *source = (const char *)sqlite3_value_text(argv[0]);
	const char *text = (const char *)sqlite3_value_text(argv[1]);
	struct pattern *kept = sqlite3_get_auxdata(context, 0);
	struct error err;

	(void)argc;
	if (!source || !text)
		return;

	struct pattern *p = kept ? kept : pattern_create(source, &err);
	if (!p) {
		sqlite3_result_error(context, err.text, -1);
		return;
	}

	locale_t before = uselocale(p->utf8);
	sqlite3_result_int(context, regexec(&p->compiled, text, 0, NULL, 0) == 0);
	uselocale(before);
	if (!kept)
		sqlite3_set_auxdata(context, 0, p, pattern_destroy);
}

/* The arguments are the start and the duration of one interval, and then of the other. */
static void overlap(sqlite3_context *context, int argc, sqlite3_value **argv)
{
	int64_t whole[4], end[2];
	double real[4];
	bool exact = true;

	(void)argc;
	for (size_t i = 0; i < ARRAY_SIZE(whole); i++) {
		int type = sqlite3_value_numeric_type(argv[i]);

		if (type == SQLITE_NULL)
			return;
		if (type != SQLITE_INTEGER && type != SQLITE_FLOAT) {
			sqlite3_result_error(
				context,
				"overlap(start, duration, start, duration) takes numbers, and was given text",
				-1);
			return;
		}
		exact = exact && type == SQLITE_INTEGER;
		whole[i] = sqlite3_value_int64(argv[i]);
		real[i] = sqlite3_value_double(argv[i]);
	}
	if (exact && !__builtin_add_overflow(whole[0], whole[1], &end[0]) &&
	    !__builtin_add_overflow(whole[2], whole[3], &end[1])) {
		int64_t from = MAX(whole[0], whole[2]), to = MIN(end[0], end[1]);

		sqlite3_result_int64(context, to > from ? to - from : 0);
	} else {
		double from = MAX(real[0], real[2]), to = MIN(real[0] + real[1], real[2] + real[3]);

		sqlite3_result_double(context, to > from ? to - from : 0);
	}
}

int sql_scalars_add(sqlite3 *db, struct error *err)
{
	int flags = SQLITE_UTF8 | SQLITE_DETERMINISTIC | SQLITE_INNOCUOUS;

	if (sqlite3_create_function(db, "regexp", 2, flags, NULL, regexp, NULL, NULL) !=
		    SQLITE_OK ||
	    sqlite3_create_function(db, "overlap", 4, flags, NULL, overlap, NULL, NULL) !=
		    SQLITE_OK)
		return sql_error(db, err);
	return 0;
}
