/*
 * Seeded histories through the code that finds changes, with the default gates. Each scenario
 * prints its rates. HISTORY_TRIALS=1000 gives those of docs/history.md.
 */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <math.h>
#include <stdio.h>

#include "analyze/history/history.h"
#include "tests/unit/support/random.h"

#define COMMITS 60
#define RUN_NOISE 0.01
#define STEP 0.06

struct scenario {
	size_t runs;	     /* of each commit */
	double commit_noise; /* the offset of each commit's CI job */
	double drift;	     /* for each commit */
	size_t steps;
	bool together; /* all gates have the same noise */
	bool heavy_tails;
};

struct rates {
	double exact;	 /* every gate has each planted step at its commit, and no other */
	double drifting; /* some gate is said to creep */
};

static double normal(struct random *r)
{
	double u = ((double)(random_u64(r) >> 11) + 1) * 0x1p-53;

	return sqrt(-2 * log(u)) * cos(2 * M_PI * (double)(random_u64(r) >> 11) * 0x1p-53);
}

/* Student's t with 3 degrees of freedom, scaled to a variance of 1. */
static double heavy(struct random *r)
{
	double squares = 0;

	for (int i = 0; i < 3; i++)
		squares += pow(normal(r), 2);
	return normal(r) / sqrt(squares);
}

static void add_runs(struct history *h, size_t runs)
{
	struct error err;

	for (size_t commit = 0; commit < COMMITS; commit++) {
		*ARRAY_PUSH(&h->commits, &err) = (struct commit){ "", h->runs.count, runs, 0 };
		for (size_t i = 0; i < runs; i++)
			ARRAY_PUSH(&h->runs, &err)->commit = commit;
	}
}

static void draw(struct history_series *series, const struct scenario *s, const size_t *planted,
		 struct random *r)
{
	for (size_t commit = 0; commit < COMMITS; commit++) {
		double level =
			1e6 * (1 + s->commit_noise * normal(r)) * pow(1 + s->drift, (double)commit);

		for (size_t i = 0; i < s->steps; i++)
			level *= commit >= planted[i] ? 1 + STEP : 1;
		for (size_t i = 0; i < s->runs; i++)
			series->values[commit * s->runs + i] =
				level *
				fabs(1 + RUN_NOISE * (s->heavy_tails ? heavy(r) : normal(r)));
	}
}

/* Returns how many gates it gave the planted steps. Counts, which are mostly 0, have none. */
static size_t add_gates(struct history *h, const struct scenario *s, const size_t *planted,
			struct random *r)
{
	uint64_t seed = random_u64(r);
	size_t times = 0;
	struct error err;

	for (size_t i = 0; i < metric_catalogue_size; i++) {
		const struct metric_info *info = &metric_catalogue[i];
		struct random own = { s->together ? seed : hash_bytes(bytes_of(info->name), seed) };

		if (!info->is_default_gate)
			continue;

		struct history_series *series =
			history_add_series(h, info->name, "", "run", info->unit, &err);
		assert_non_null(series);
		for (size_t run = 0; info->often_zero && run < h->runs.count; run++)
			series->values[run] = random_below(&own, 10) == 0;
		if (!info->often_zero)
			draw(series, s, planted, &own);
		times += !info->often_zero;
	}
	return times;
}

static struct rates simulate(struct scenario s, uint64_t seed)
{
	const char *asked = getenv("HISTORY_TRIALS");
	long trials = asked ? strtol(asked, NULL, 10) : 150;
	struct random r = { seed };
	struct rates counts = { 0 };
	struct policy policy;
	struct error err;

	policy_init(&policy);
	for (long trial = 0; trial < trials; trial++) {
		AUTO(history_deinit) struct history h = { &policy, "commit", .since = NO_INDEX };
		size_t planted[] = { 5 + random_below(&r, 23), 32 + random_below(&r, 23) },
		       right = 0;

		add_runs(&h, s.runs);

		size_t expected = s.steps * add_gates(&h, &s, planted, &r);
		assert_int_equal(history_find_changes(&h, &err), 0);
		for (size_t i = 0; i < h.changes.count; i++)
			right += h.changes.items[i].at == planted[0] ||
				 h.changes.items[i].at == planted[1];
		counts.exact += right == expected && h.changes.count == expected;
		counts.drifting += h.drifts.count > 0;
	}
	policy_deinit(&policy);

	struct rates rates = { counts.exact / (double)trials, counts.drifting / (double)trials };
	print_message(
		"%zu runs, offset %g, drift %g, %zu steps, %s%s: exact %.1f%%, creep %.1f%%\n",
		s.runs, s.commit_noise, s.drift, s.steps, s.together ? "together" : "independent",
		s.heavy_tails ? ", heavy tails" : "", 100 * rates.exact, 100 * rates.drifting);
	return rates;
}

static void two_steps_amid_drift_are_found_at_their_commits(void **state)
{
	static const struct scenario scenarios[] = {
		{ 5, 0, 0.002, .steps = 2 },
		{ 5, 0.01, 0.002, .steps = 2 },
		{ 5, 0.01, 0.004, .steps = 2 },
		{ 1, 0, 0.002, .steps = 2 },
	};

	for (size_t i = 0; i < 2 * ARRAY_SIZE(scenarios); i++) {
		struct scenario s = scenarios[i / 2];

		s.together = i % 2 == 0;

		struct rates rates = simulate(s, i);
		assert_true(rates.exact >= 0.9);
		assert_true(rates.drifting >= 0.95);
	}
}

static void a_history_without_steps_seldom_gets_one(void **state)
{
	static const struct scenario scenarios[] = {
		{ 5, 0.01, .drift = 0 },       { 5, 0.01, .drift = 0.004 },
		{ 1, 0, .drift = 0 },	       { 5, 0.01, .heavy_tails = true },
		{ 1, 0, .heavy_tails = true },
	};

	for (size_t i = 0; i < 2 * ARRAY_SIZE(scenarios); i++) {
		struct scenario s = scenarios[i / 2];

		s.together = i % 2 == 0;

		struct rates rates = simulate(s, 100 + i);
		assert_true(rates.exact >= 0.95);
		assert_true(s.drift > 0 ? rates.drifting >= 0.95 : rates.drifting <= 0.05);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(two_steps_amid_drift_are_found_at_their_commits),
		cmocka_unit_test(a_history_without_steps_seldom_gets_one),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
