/* Seeded simulations of the whole judgement with the default gates, under the noise of real CI. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <math.h>
#include <stdio.h>

#include "analyze/compare/comparison.h"
#include "tests/unit/support/random.h"

#define JOB_RUNS 5

static const char *const times[] = { "cpu.time",     "frame.time.p95",	 "gpu.exec.mean",
				     "gpu.exec.p95", "gpu.latency.mean", "wall.time" };

struct scenario {
	const char *name;
	size_t base, new;
	double slower;
	/* The share of comparisons, in percent. A maximum of 0 means none. */
	double least_regressed, most_regressed, least_passed, most_passed;
	bool labelled, paired, heavy_tails;
	double job_noise, drift, last_new_run, first_base_run, last_base_job, slow_share;
	double stutters, more_stutters; /* in a run, on average */
};

static double uniform(struct random *r)
{
	return ((double)(random_u64(r) >> 11) + 1) * 0x1p-53;
}

static double normal(struct random *r)
{
	double radius = sqrt(-2 * log(uniform(r)));

	return radius * cos(2 * M_PI * uniform(r));
}

static double student_3(struct random *r)
{
	double squares = 0;

	for (int i = 0; i < 3; i++)
		squares += pow(normal(r), 2);
	return normal(r) / sqrt(squares / 3);
}

static double poisson(struct random *r, double mean)
{
	int count = -1;

	for (double time = 0; time <= mean; count++)
		time -= log(uniform(r));
	return count;
}

static void draw_times(struct random *r, const struct scenario *s, struct metric *metric)
{
	double job = 0;

	for (size_t i = 0; i < s->base + s->new; i++) {
		bool is_new = i >= s->base;
		size_t run = is_new ? i - s->base : i;

		if (run % JOB_RUNS == 0)
			job = s->job_noise * normal(r);

		double value = 1e6 * exp(job + 0.01 * (s->heavy_tails ? student_3(r) : normal(r)));
		value *= 1 + s->drift * (double)(s->paired ? run : i);
		value *= uniform(r) <= s->slow_share ? 1.15 : 1;
		value *= is_new ? 1 + s->slower : 1;
		value *= i == 0 ? 1 + s->first_base_run : 1;
		value *= i + JOB_RUNS >= s->base ? 1 + s->last_base_job : 1;
		value *= i + 1 == s->base + s->new ? 1 + s->last_new_run : 1;
		metric->samples[is_new].values[run] = value;
	}
}

static void draw(struct random *r, const struct scenario *s, bool together, struct comparison *c)
{
	struct random start = { random_u64(r) };
	struct error err;

	for (size_t i = 0; i < s->base + s->new; i++) {
		struct compared_run *run = ARRAY_PUSH(&c->runs[i >= s->base], &err);

		run->command = strdup("game");
		if (s->labelled && i < s->base)
			assert_true(asprintf(&run->group, "%zu", i / JOB_RUNS) > 0);
	}
	for (size_t i = 0; i < ARRAY_SIZE(times); i++) {
		struct random same = start;

		draw_times(together ? &same : r, s,
			   comparison_obtain_metric(c, times[i], "", "run", "ns", &err));
	}

	struct metric *m = comparison_obtain_metric(c, "frame.stutters", "", "run", "count", &err);
	for (enum side side = 0; side < SIDE_COUNT; side++)
		for (size_t i = 0; i < m->samples[side].count; i++)
			m->samples[side].values[i] =
				poisson(r, s->stutters + (side == SIDE_NEW ? s->more_stutters : 0));
}

static enum outcome simulate(struct random *r, const struct scenario *s, bool together)
{
	AUTO(policy_deinit) struct policy policy;
	AUTO(comparison_deinit)
	struct comparison c = { .policy = &policy, .has_base = true, .paired = s->paired };
	struct error err;

	policy_init(&policy);
	draw(r, s, together, &c);
	assert_int_equal(comparison_judge(&c, &err), 0);
	for (size_t i = 0; i < c.findings.count; i++) {
		const struct test *test = &c.findings.items[i].test;
		bool regressed = test->low > 0 && test->shared_worsening > test->threshold;

		assert_int_equal(c.findings.items[i].role, ROLE_GATE);
		assert_int_equal(test->outcome == OUTCOME_REGRESSED, regressed);
		assert_int_equal(test->outcome == OUTCOME_PASS,
				 !regressed && test->high <= test->tolerance);
		assert_true(test->low <= test->worsening + 1e-9 && test->worsening <= test->high);
	}
	return c.outcome;
}

static const struct scenario scenarios[] = {
	{ "equal", 20, 5, 0, 0, 2, 90 },
	{ "equal, heavy tails", 20, 5, 0, 0, 2, 90, .heavy_tails = true },
	{ "6% slower", 20, 1, 0.06, 95 },
	{ "6% slower", 20, 2, 0.06, 95 },
	{ "6% slower", 20, 3, 0.06, 95 },
	{ "6% slower", 20, 5, 0.06, 95 },
	{ "10% slower, a slow run", 20, 5, 0.1, 95, .last_new_run = 0.3 },
	{ "equal, jobs differ", 20, 5, 0, 0, 5, .labelled = true, .job_noise = 0.02 },
	{ "10% slower, jobs differ", 100, 5, 0.1, 90, .labelled = true, .job_noise = 0.02 },
	{ "equal, drift", 20, 5, 0, 0, 10, .drift = 0.002 },
	{ "equal, drift, groups", 20, 5, 0, 0, 10, .labelled = true, .drift = 0.002 },
	{ "equal, groups", 20, 5, 0, 0, 2, 90, .labelled = true },
	{ "equal, heavy tails, groups", 20, 5, 0, 0, 2, .labelled = true, .heavy_tails = true },
	{ "6% slower, groups", 20, 1, 0.06, 95, .labelled = true },
	{ "6% slower, groups", 20, 2, 0.06, 95, .labelled = true },
	{ "6% slower", 5, 5, 0.06, 95 },
	{ "equal, a slow run", 20, 5, 0, 0, 2, .last_new_run = 0.3 },
	{ "equal, a slow run, groups", 20, 5, 0, 0, 2, .labelled = true, .last_new_run = 0.3 },
	{ "6% slower, a slow base run", 20, 5, 0.06, 95, .first_base_run = 0.3 },
	{ "6% slower, drift", 20, 5, 0.06, 95, 0, 0, 1, .drift = 0.002 },
	{ "6% slower, drift down", 20, 5, 0.06, 95, 0, 0, 1, .drift = -0.002 },
	{ "equal, a step in the base", 100, 5, 0, 0, 5, .labelled = true, .last_base_job = 0.1 },
	{ "equal, 3 in 10 slow", 20, 5, 0, 0, 13, .slow_share = 0.3 },
	{ "6% slower, 3 in 10 slow", 20, 5, 0.06, 0, 0, 0, 7, .slow_share = 0.3 },
	{ "equal, rare stutter", 20, 1, 0, 0, 6, 90, .stutters = 0.3 },
	{ "equal, stutter", 5, 5, 0, 0, 3, 90, .stutters = 3 },
	{ "more stutter", 20, 5, 0, 95, .stutters = 0.3, .more_stutters = 4 },
	{ "equal, pairs on a drift", 10, 10, 0, 0, 2, 95, .paired = true, .drift = 0.02 },
	{ "6% slower, pairs on a drift", 10, 10, 0.06, 95, .paired = true, .drift = 0.02 },
	{ "10% slower, one pair far more", 6, 6, 0.1, 95, .paired = true, .last_new_run = 1 },
};

/* FENCELINE_TRIALS=2000 gives the figures of docs/compare.md. */
static void verdicts_have_the_promised_rates(void **state)
{
	const char *wanted = getenv("FENCELINE_TRIALS");
	long trials = wanted ? strtol(wanted, NULL, 10) : 200;
	int missed = 0;

	for (const struct scenario *s = scenarios; s < scenarios + ARRAY_SIZE(scenarios); s++) {
		printf("%-28s %3zu:%-2zu", s->name, s->base, s->new);
		for (int together = 1; together >= 0; together--) {
			struct random r = { 1 };
			double counts[OUTCOME_REGRESSED + 1] = { 0 };

			for (long i = 0; i < trials; i++)
				counts[simulate(&r, s, together)] += 100;

			double regressed = counts[OUTCOME_REGRESSED] / (double)trials;
			double passed = counts[OUTCOME_PASS] / (double)trials;
			bool holds = regressed >= s->least_regressed && passed >= s->least_passed &&
				     (s->most_regressed == 0 || regressed <= s->most_regressed) &&
				     (s->most_passed == 0 || passed <= s->most_passed);
			printf("  %s: %5.1f%% regressed, %5.1f%% pass%s",
			       together ? "together" : "independent", regressed, passed,
			       holds ? "" : " MISSED");
			missed += !holds;
		}
		printf("\n");
	}
	assert_int_equal(missed, 0);
}

static void a_slower_new_run_never_weakens_the_evidence(void **state)
{
	struct random r = { 2 };
	int regressed = 0;

	for (int trial = 0; trial < 3000; trial++) {
		double values[2][24], sign = trial % 2 ? -1 : 1, drift = 0.003 * normal(&r);
		struct group_member members[24];
		struct sample base = { values[0], 3 + random_u64(&r) % 22 };
		struct sample new = { values[1], 1 + random_u64(&r) % 12 };
		struct criteria criteria = { 0.02, 0.05, sign < 0, trial % 5 == 0 };
		struct design design = { trial % 3 ? NULL : members, members };
		struct test before, after, *tests[] = { &before, &after };

		for (size_t i = 0; i < ARRAY_SIZE(members); i++) {
			members[i] = (struct group_member){ i, i / 3 };
			values[0][i] = exp(0.01 * student_3(&r) + drift * (double)i);
			values[1][i] = exp(0.01 * student_3(&r) + sign * 0.06);
		}
		test_init_designed(&before, base, new, &criteria, &design);
		values[1][random_u64(&r) % new.count] *= exp(sign * pow(uniform(&r), 3));
		test_init_designed(&after, base, new, &criteria, &design);
		tests_decide(&tests[0], 1, 0.01);
		tests_decide(&tests[1], 1, 0.01);
		assert_true(before.p >= 0.5 || after.p <= before.p * (1 + 1e-6));
		assert_true(before.outcome != OUTCOME_REGRESSED ||
			    after.outcome == OUTCOME_REGRESSED);
		regressed += before.outcome == OUTCOME_REGRESSED;
	}
	assert_in_range(regressed, 1000, 2900);
}

/* Choosing a ceiling must not make p too small, whatever the counts. */
static void p_keeps_its_meaning(void **state)
{
	static const size_t counts[][2] = { { 3, 2 }, { 3, 3 },	 { 3, 20 },  { 5, 2 },
					    { 5, 5 }, { 5, 20 }, { 10, 10 }, { 20, 5 } };
	const struct criteria criteria = { .threshold = 0.02, .tolerance = 0.05 };
	struct random r = { 3 };

	for (size_t i = 0; i < ARRAY_SIZE(counts); i++) {
		int alarms = 0;

		for (int trial = 0; trial < 4000; trial++) {
			double values[40];
			struct test test;

			for (size_t k = 0; k < counts[i][0] + counts[i][1]; k++)
				values[k] = exp(0.01 * normal(&r));
			test_init(&test, (struct sample){ values, counts[i][0] },
				  (struct sample){ values + counts[i][0], counts[i][1] },
				  &criteria);
			alarms += test.p <= 0.01;
		}
		printf("%zu:%zu has p below 1%% in %d of 4000\n", counts[i][0], counts[i][1],
		       alarms);
		/* 40 are expected, with a standard deviation of 6.3. */
		assert_in_range(alarms, 0, 56);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(verdicts_have_the_promised_rates),
		cmocka_unit_test(a_slower_new_run_never_weakens_the_evidence),
		cmocka_unit_test(p_keeps_its_meaning),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
