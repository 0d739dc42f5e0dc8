/* The stopping rule of bench: its plan, and its error rates in a simulation of the whole judgement.
 */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <math.h>
#include <stdio.h>

#include "analyze/bench/look.h"
#include "analyze/stats/sequential.h"
#include "tests/unit/support/random.h"

#define MAX_PAIRS 40
#define MAX_GATES 16
#define DRIFT 0.002 /* for each run */

/* The first argument replaces it. */
static int trials = 100;

struct scenario {
	double noise, slowdown;
	bool independent; /* each gate has its own noise, and only the first is slower */
	bool one_gate;
};

struct rates {
	double pass, regressed, pairs;
};

typedef double run_values[SIDE_COUNT][MAX_PAIRS][MAX_GATES];

static void looks_end_at_the_limit_and_share_all_of_alpha(void **state)
{
	for (size_t max = 3; max < 2000; max++) {
		double spent = 0;

		for (size_t pairs = 0, next; pairs < max; pairs = next) {
			next = sequential_next_look(pairs, max);
			assert_in_range(next, pairs + 1, max);
			assert_true(next == max || next % 2 == 0);
			spent += sequential_look_alpha(0.05, max);
		}
		assert_true(fabs(spent - 0.05) < 1e-12);
	}
}

static void the_order_gives_both_sides_the_same_mean_place(void **state)
{
	int lead = 0;

	for (size_t pair = 0; pair < 1000; pair++) {
		lead += sequential_new_is_first(pair) ? 1 : -1;
		if (pair % 2)
			assert_int_equal(lead, 0);
	}
}

static double normal(struct random *r)
{
	double u = ((double)(random_u64(r) >> 11) + 1) * 0x1p-53;
	double v = (double)(random_u64(r) >> 11) * 0x1p-53;

	return sqrt(-2 * log(u)) * cos(2 * M_PI * v);
}

static void draw_runs(struct random *r, const struct scenario *s, run_values values)
{
	for (size_t run = 0; run < (size_t)2 * MAX_PAIRS; run++) {
		bool is_new = sequential_new_is_first(run / 2) == (run % 2 == 0);
		double shared = normal(r);

		for (size_t gate = 0; gate < MAX_GATES; gate++)
			values[is_new][run / 2][gate] =
				1e7 * (1 + DRIFT * (double)run) *
				(1 + s->noise * (s->independent ? normal(r) : shared)) *
				(is_new && (!s->independent || !gate) ? 1 + s->slowdown : 1);
	}
}

/* Gives @c every default gate that is a time, or only the first. */
static void fill(struct comparison *c, run_values values, size_t pairs, bool one_gate)
{
	struct error err;
	size_t gate = 0;

	for (size_t i = 0; i < 2 * pairs; i++) {
		struct compared_run *run = ARRAY_PUSH(&c->runs[i % 2], &err);

		assert_non_null(run);
		run->command = strdup("game");
	}
	for (size_t i = 0; i < metric_catalogue_size; i++) {
		const struct metric_info *info = &metric_catalogue[i];

		if (!info->is_default_gate || strcmp(info->unit, "ns") != 0)
			continue;

		struct metric *metric =
			comparison_obtain_metric(c, info->name, "", "run", "ns", &err);

		assert_in_range(gate, 0, MAX_GATES - 1);
		for (size_t k = 0; k < 2 * pairs; k++)
			metric->samples[k % 2].values[k / 2] = values[k % 2][k / 2][gate];
		if (one_gate)
			return;
		gate++;
	}
	assert_in_range(gate, 7, MAX_GATES);
}

static enum outcome bench(run_values values, bool one_gate, size_t *pairs)
{
	AUTO(policy_deinit) struct policy policy;
	struct error err;

	policy_init(&policy);
	for (*pairs = 0;;) {
		AUTO(comparison_deinit)
		struct comparison c = { .policy = &policy, .has_base = true };

		*pairs = sequential_next_look(*pairs, MAX_PAIRS);
		fill(&c, values, *pairs, one_gate);
		assert_int_equal(look_judge(&c, MAX_PAIRS, &err), 0);
		if (!look_open_finding(&c) || *pairs == MAX_PAIRS)
			return c.outcome;
	}
}

static struct rates simulate(struct scenario s)
{
	struct random r = { 16 };
	struct rates rates = { 0 };
	run_values values;

	for (int i = 0; i < trials; i++) {
		size_t pairs;

		draw_runs(&r, &s, values);

		enum outcome outcome = bench(values, s.one_gate, &pairs);

		rates.pass += outcome == OUTCOME_PASS ? 100.0 / trials : 0;
		rates.regressed += outcome == OUTCOME_REGRESSED ? 100.0 / trials : 0;
		rates.pairs += (double)pairs / trials;
	}
	printf("noise %g%%, %s, %g%% slower: %.1f%% pass, %.1f%% regressed, %.1f pairs\n",
	       100 * s.noise,
	       s.one_gate      ? "one gate"
	       : s.independent ? "independent"
			       : "together",
	       100 * s.slowdown, rates.pass, rates.regressed, rates.pairs);
	return rates;
}

static void equal_builds_pass_in_few_pairs(void **state)
{
	for (int independent = 0; independent < 2; independent++) {
		struct rates rates =
			simulate((struct scenario){ 0.02, 0, .independent = independent });

		assert_true(rates.pass >= 95 && rates.pairs <= 12);
	}
}

static void a_slowdown_is_caught_in_few_pairs(void **state)
{
	for (int independent = 0; independent < 2; independent++) {
		struct rates rates =
			simulate((struct scenario){ 0.02, 0.06, .independent = independent });

		assert_true(rates.regressed >= 95 && rates.pairs <= 12);
	}
}

/* With this much noise most trials take many looks, and the threshold shields nothing. */
static void many_looks_do_not_inflate_either_error(void **state)
{
	double most =
		5 + 2 * sqrt(5.0 * 95 / trials); /* alpha, and the error of a simulated rate */

	assert_true(simulate((struct scenario){ 0.06, 0, .one_gate = true }).regressed <= most);
	assert_true(simulate((struct scenario){ 0.06, 0.05, .one_gate = true }).pass <= most);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(looks_end_at_the_limit_and_share_all_of_alpha),
		cmocka_unit_test(the_order_gives_both_sides_the_same_mean_place),
		cmocka_unit_test(equal_builds_pass_in_few_pairs),
		cmocka_unit_test(a_slowdown_is_caught_in_few_pairs),
		cmocka_unit_test(many_looks_do_not_inflate_either_error),
	};

	if (argc > 1)
		trials = (int)strtol(argv[1], NULL, 10);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
