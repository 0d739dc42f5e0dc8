/* Statistics for SQL. Each group keeps its values, so that a window can take them out again. */
#include "analyze/db/sql_functions.h"

#include <math.h>

#include "format/base/buffer.h"

/* Ranks are worked out in integers: in floating point, 1.1% of 3000 is more than 33. */
#define PARTS_PER_PERCENT 10000000
#define PARTS_IN_ALL (UINT64_C(100) * PARTS_PER_PERCENT)

struct number {
	union {
		int64_t integer;
		double real;
	};
	bool is_real;
};

struct sample {
	ARRAY(struct number) numbers;
	bool sorted;
	double percent;
};

static long double widen(const struct number *n)
{
	return n->is_real ? (long double)n->real : (long double)n->integer;
}

static int compare_numbers(const void *left, const void *right)
{
	const struct number *a = left, *b = right;

	if (!a->is_real && !b->is_real)
		return (a->integer > b->integer) - (a->integer < b->integer);
	return (widen(a) > widen(b)) - (widen(a) < widen(b));
}

static bool read_number(sqlite3_value *value, struct number *ret)
{
	int type = sqlite3_value_numeric_type(value);

	ret->is_real = type == SQLITE_FLOAT;
	if (ret->is_real)
		ret->real = sqlite3_value_double(value);
	else
		ret->integer = sqlite3_value_int64(value);
	return ret->is_real || type == SQLITE_INTEGER;
}

static void add_value(sqlite3_context *context, int argc, sqlite3_value **argv)
{
	struct sample *s = sqlite3_aggregate_context(context, sizeof(*s));
	struct number percent = { .integer = 50 }, number, *slot;
	const char *problem = NULL;
	struct error err;

	if (!s) {
		sqlite3_result_error_nomem(context);
		return;
	}
	if ((argc > 1 && !read_number(argv[1], &percent)) || widen(&percent) < 0 ||
	    widen(&percent) > 100)
		problem = "percentile(x, p) needs a p from 0 to 100, such as 95";
	else if (s->numbers.count && s->percent != (double)widen(&percent))
		problem = "percentile(x, p) needs the same p in every row of a group";
	else if (sqlite3_value_type(argv[0]) == SQLITE_NULL)
		return;
	else if (!read_number(argv[0], &number))
		problem = "percentile, median and stddev take numbers, and one was given text";
	else if (!(slot = ARRAY_PUSH(&s->numbers, &err)))
		problem = err.text;
	else
		*slot = number;
	if (problem) {
		sqlite3_result_error(context, problem, -1);
		return;
	}
	s->percent = (double)widen(&percent);
	s->sorted = false;
}

static void remove_value(sqlite3_context *context, int argc, sqlite3_value **argv)
{
	struct sample *s = sqlite3_aggregate_context(context, 0);
	struct number number;

	(void)argc;
	if (!s || !read_number(argv[0], &number))
		return;
	for (size_t i = 0; i < s->numbers.count; i++) {
		struct number *at = &s->numbers.items[i];

		if (compare_numbers(at, &number) == 0) {
			memmove(at, at + 1, (--s->numbers.count - i) * sizeof(*at));
			return;
		}
	}
}

static void give_percentile(sqlite3_context *context)
{
	struct sample *s = sqlite3_aggregate_context(context, 0);

	if (!s || !s->numbers.count)
		return;
	if (!s->sorted)
		qsort(s->numbers.items, s->numbers.count, sizeof(struct number), compare_numbers);
	s->sorted = true;

	uint64_t parts = (uint64_t)llround(s->percent * PARTS_PER_PERCENT);
	uint64_t rank = (s->numbers.count * parts + PARTS_IN_ALL - 1) / PARTS_IN_ALL;
	const struct number *n = &s->numbers.items[MAX(rank, 1) - 1];

	if (n->is_real)
		sqlite3_result_double(context, n->real);
	else
		sqlite3_result_int64(context, n->integer);
}

/* Differences from the first value keep the spread of large numbers, such as timestamps. */
static void give_stddev(sqlite3_context *context)
{
	const struct sample *s = sqlite3_aggregate_context(context, 0);
	long double mean = 0, squares = 0;

	if (!s || s->numbers.count < 2)
		return;
	for (size_t i = 0; i < s->numbers.count; i++) {
		long double x = widen(&s->numbers.items[i]) - widen(&s->numbers.items[0]);
		long double step = x - mean;

		mean += step / (long double)(i + 1);
		squares += step * (x - mean);
	}
	sqlite3_result_double(context,
			      (double)sqrtl(squares / (long double)(s->numbers.count - 1)));
}

static void free_sample(sqlite3_context *context)
{
	struct sample *s = sqlite3_aggregate_context(context, 0);

	if (s)
		free(s->numbers.items);
}

static void finish_percentile(sqlite3_context *context)
{
	give_percentile(context);
	free_sample(context);
}

static void finish_stddev(sqlite3_context *context)
{
	give_stddev(context);
	free_sample(context);
}

int sql_functions_add(sqlite3 *db, struct error *err)
{
	static const struct {
		const char *name;
		int arguments;
		void (*give)(sqlite3_context *context);
		void (*finish)(sqlite3_context *context);
	} functions[] = {
		{ "percentile", 2, give_percentile, finish_percentile },
		{ "median", 1, give_percentile, finish_percentile },
		{ "stddev", 1, give_stddev, finish_stddev },
	};

	for (size_t i = 0; i < ARRAY_SIZE(functions); i++)
		if (sqlite3_create_window_function(
			    db, functions[i].name, functions[i].arguments,
			    SQLITE_UTF8 | SQLITE_DETERMINISTIC | SQLITE_INNOCUOUS, NULL, add_value,
			    functions[i].finish, functions[i].give, remove_value,
			    NULL) != SQLITE_OK)
			return sql_error(db, err);
	return 0;
}
