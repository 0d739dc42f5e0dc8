/* What a comparison holds: its metrics and its warnings. */
#include "analyze/compare/comparison.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>

void compared_run_deinit(struct compared_run *run)
{
	free(run->uuid);
	free(run->name);
	free(run->group);
	free(run->started_at);

	for (size_t i = 0; i < ARRAY_SIZE(run->machine); i++)
		free(run->machine[i]);
	free(run->frame_boundaries);
	free(run->loss);
	free(run->exit_status);
	free(run->limit_note);
	free(run->gpu_events_note);
	free(run->command);
	for (size_t i = 0; i < run->labels.count; i++) {
		free(run->labels.items[i].key);
		free(run->labels.items[i].value);
	}
	free(run->labels.items);
}

static void metric_destroy(struct metric *metric)
{
	if (!metric)
		return;
	free(metric->name);
	free(metric->scope);
	free(metric->scope_kind);
	free(metric->unit);
	for (enum side side = 0; side < SIDE_COUNT; side++) {
		free(metric->samples[side].values);
		free(metric->lows[side].values);
		free(metric->highs[side].values);
		free(metric->left_out[side].values);
	}
	free(metric);
}

void comparison_deinit(struct comparison *c)
{
	for (enum side side = 0; side < SIDE_COUNT; side++) {
		for (size_t i = 0; i < c->runs[side].count; i++)
			compared_run_deinit(&c->runs[side].items[i]);
		free(c->runs[side].items);
	}
	for (size_t i = 0; i < c->metrics.count; i++)
		metric_destroy(c->metrics.items[i]);
	free(c->metrics.items);
	map_deinit(&c->metrics_by_key);
	free(c->findings.items);
	free(c->design.base_groups);
	free(c->design.new_groups);
	function_times_deinit(&c->function_times);
	for (size_t i = 0; i < c->warnings.count; i++)
		free(c->warnings.items[i].text);
	free(c->warnings.items);
}

double comparison_alpha(const struct comparison *c)
{
	return c->look_alpha > 0 ? c->look_alpha : c->policy->alpha;
}

static struct metric *find_metric(const struct comparison *c, const char *name, const char *scope,
				  const char *scope_kind, uint64_t *ret_key)
{
	for (*ret_key = hash_bytes(bytes_of(name), hash_bytes(bytes_of(scope), 0));; ++*ret_key) {
		struct metric *metric = map_get(&c->metrics_by_key, *ret_key);

		if (!metric ||
		    (strcmp(metric->name, name) == 0 && strcmp(metric->scope, scope) == 0 &&
		     strcmp(metric->scope_kind, scope_kind) == 0))
			return metric;
	}
}

const struct metric *comparison_metric(const struct comparison *c, const char *name,
				       const char *scope, const char *scope_kind)
{
	uint64_t key;

	return find_metric(c, name, scope, scope_kind, &key);
}

static int init_sample(struct sample *sample, size_t runs, struct error *err)
{
	sample->values = allocate(runs, sizeof(double), err);
	if (!sample->values)
		return -1;
	while (sample->count < runs)
		sample->values[sample->count++] = NAN;
	return 0;
}

struct metric *comparison_obtain_metric(struct comparison *c, const char *name, const char *scope,
					const char *scope_kind, const char *unit, struct error *err)
{
	uint64_t key;
	struct metric *metric = find_metric(c, name, scope, scope_kind, &key);

	if (metric)
		return metric;

	struct metric **slot = ARRAY_PUSH(&c->metrics, err);
	metric = slot ? allocate(1, sizeof(*metric), err) : NULL;
	if (!metric)
		return NULL;
	*slot = metric;
	*metric = (struct metric){ .name = strdup(name),
				   .scope = strdup(scope),
				   .scope_kind = strdup(scope_kind),
				   .unit = strdup(unit),
				   .info = metric_catalogue_find(name) };
	if (!metric->name || !metric->scope || !metric->scope_kind || !metric->unit) {
		error_no_memory(err);
		return NULL;
	}
	for (enum side side = 0; side < SIDE_COUNT; side++) {
		size_t runs = c->runs[side].count;

		if (init_sample(&metric->samples[side], runs, err) < 0 ||
		    init_sample(&metric->lows[side], runs, err) < 0 ||
		    init_sample(&metric->highs[side], runs, err) < 0 ||
		    init_sample(&metric->left_out[side], runs, err) < 0)
			return NULL;
	}
	return map_put(&c->metrics_by_key, key, metric, err) < 0 ? NULL : metric;
}

bool metric_is_exact(const struct metric *metric, enum side side, size_t run)
{
	double value = metric->samples[side].values[run], low = metric->lows[side].values[run];

	return isnan(low) || (low == value && metric->highs[side].values[run] == value);
}

int comparison_warn(struct comparison *c, enum concern concern, bool serious, struct error *err,
		    const char *format, ...)
{
	struct warning *warning = ARRAY_PUSH(&c->warnings, err);
	char *text;
	va_list args;

	if (!warning)
		return -1;
	va_start(args, format);
	int size = vasprintf(&text, format, args);
	va_end(args);
	if (size < 0)
		return error_no_memory(err);
	*warning = (struct warning){ concern, serious && !c->policy->allowed[concern], text };
	return 0;
}
