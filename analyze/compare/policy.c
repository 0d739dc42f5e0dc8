/* Parses a comparison's settings. */
#include "analyze/compare/policy.h"

#include <fnmatch.h>
#include <math.h>
#include <strings.h>

#define DEFAULT_THRESHOLD 0.02
#define DEFAULT_TOLERANCE 0.05
#define DEFAULT_ALPHA 0.05
#define MAX_SETTING_BYTES 1024

const char *const concern_names[CONCERN_COUNT] = {
	[CONCERN_LOST_EVENTS] = "lost-events",
	[CONCERN_MISSING] = "missing",
	[CONCERN_SAME_RUN] = "same-run",
	[CONCERN_FAILED_COMMAND] = "failed-command",
	[CONCERN_GPU] = "gpu",
	[CONCERN_KERNEL] = "kernel",
	[CONCERN_CPU] = "cpu",
	[CONCERN_GOVERNOR] = "governor",
	[CONCERN_FRAME_RULE] = "frame-rule",
	[CONCERN_WINDOW] = "window",
	[CONCERN_LIMIT] = "limit",
	[CONCERN_GPU_EVENTS] = "gpu-events",
};

void policy_init(struct policy *policy)
{
	*policy = (struct policy){ .threshold = DEFAULT_THRESHOLD,
				   .tolerance = NAN,
				   .alpha = DEFAULT_ALPHA };
}

void policy_deinit(struct policy *policy)
{
	for (size_t i = 0; i < policy->gates.count; i++)
		free(policy->gates.items[i].pattern.name);
	for (size_t i = 0; i < policy->budgets.count; i++)
		free(policy->budgets.items[i].pattern.name);
	free(policy->gates.items);
	free(policy->budgets.items);
	free(policy->group_by);
	free(policy->frame_marker);
	free(policy->frame_event);
	free(policy->frame_budget);
}

static bool is_word(struct bytes text, const char *word)
{
	return text.size == strlen(word) && strncasecmp(text.data, word, text.size) == 0;
}

/* Blanks inside the quotes stay. */
static struct bytes unquote_exactly(struct bytes text)
{
	text = bytes_trim(text);
	if (text.size >= 2 && (text.data[0] == '"' || text.data[0] == '\'') &&
	    text.data[text.size - 1] == text.data[0])
		return (struct bytes){ text.data + 1, text.size - 2 };
	return text;
}

static struct bytes unquote(struct bytes text)
{
	return bytes_trim(unquote_exactly(text));
}

/* Takes a decimal number off the front of @text, which is left with the unit. */
static bool take_number(struct bytes *text, double *ret)
{
	char digits[64] = "", *end;

	*text = bytes_trim(*text);
	if (!text->size || !strchr("0123456789.", text->data[0]))
		return false;
	memcpy(digits, text->data, MIN(text->size, sizeof(digits) - 1));
	*ret = strtod(digits, &end);

	size_t used = (size_t)(end - digits);
	*text = bytes_trim((struct bytes){ text->data + used, text->size - used });
	return used && isfinite(*ret);
}

static int parse_percentage(struct bytes text, double *ret, struct error *err)
{
	struct bytes unit = text;
	double percent;

	if (!take_number(&unit, &percent) || (unit.size && !bytes_is(unit, "%")))
		return error_set(err, "'%.*s' is not a percentage; write it like 2%% or 0.5%%",
				 BYTES_ARGS(text));
	if (!unit.size && percent > 0 && percent < 1)
		return error_set(err, "'%.*s' could be a fraction; write %g%% or %g%%",
				 BYTES_ARGS(text), percent * 100, percent);
	*ret = percent / 100;
	return 0;
}

static int parse_pattern(struct bytes text, struct pattern *ret, struct error *err)
{
	text = unquote(text);
	if (!text.size || text.data[0] == '@')
		return error_set(err, "a metric is missing; write it like gpu.exec.p95@game");
	ret->name = bytes_copy(text);
	if (!ret->name)
		return error_no_memory(err);

	char *at = strchr(ret->name, '@');
	ret->scope = at ? at + 1 : "";
	if (at)
		*at = '\0';
	return 0;
}

/* Takes the last word off @text if it is one of a gate's own settings. Returns 1, 0 or -1. */
static int take_gate_setting(struct gate *gate, struct bytes *text, struct error *err)
{
	size_t start = text->size;

	while (start && !is_blank(text->data[start - 1]) && text->data[start - 1] != ',')
		start--;

	struct bytes value = { text->data + start, text->size - start };
	struct bytes key = bytes_split(&value, '=');
	int status = 0;
	if (!start)
		return 0;
	if (is_word(key, "threshold"))
		status = parse_percentage(value, &gate->threshold, err);
	else if (is_word(key, "tolerance"))
		status = parse_percentage(value, &gate->tolerance, err);
	else if (!is_word(key, "better"))
		return 0;
	else if (is_word(value, "higher") || is_word(value, "lower"))
		gate->better = is_word(value, "higher") ? DIRECTION_HIGHER : DIRECTION_LOWER;
	else
		return error_set(err, "better= is higher or lower, not '%.*s'", BYTES_ARGS(value));
	while (start && (is_blank(text->data[start - 1]) || text->data[start - 1] == ','))
		start--;
	text->size = start;
	return status < 0 ? -1 : 1;
}

static int add_gate(struct policy *policy, struct bytes text, struct error *err)
{
	struct gate *gate = ARRAY_PUSH(&policy->gates, err);
	int status;

	if (!gate)
		return -1;
	gate->threshold = gate->tolerance = NAN;
	while ((status = take_gate_setting(gate, &text, err)) > 0)
		continue;
	return status < 0 ? -1 : parse_pattern(text, &gate->pattern, err);
}

static bool parse_limit(struct bytes text, struct budget *budget)
{
	static const struct {
		const char *suffix;
		double multiplier, divisor;
		const char *unit;
	} units[] = {
		{ "", 1, 1, NULL },	 { "ns", 1, 1, "ns" },	   { "us", 1e3, 1, "ns" },
		{ "ms", 1e6, 1, "ns" },	 { "s", 1e9, 1, "ns" },	   { "m", 6e10, 1, "ns" },
		{ "h", 36e11, 1, "ns" }, { "%", 1, 100, "ratio" },
	};

	if (!take_number(&text, &budget->limit))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(units); i++) {
		if (!is_word(text, units[i].suffix))
			continue;
		budget->limit = budget->limit * units[i].multiplier / units[i].divisor;
		budget->unit = units[i].unit;
		/* 4.1 ms is a whole number of nanoseconds, though its double is not. */
		if (units[i].multiplier > 1)
			budget->limit = round(budget->limit);
		return isfinite(budget->limit);
	}
	return false;
}

static int add_budget(struct policy *policy, struct bytes text, struct error *err)
{
	struct budget *budget = ARRAY_PUSH(&policy->budgets, err);
	const char *equals = text.size ? memrchr(text.data, '=', text.size) : NULL;

	if (!budget)
		return -1;

	size_t before = equals ? (size_t)(equals - text.data) : 0;
	if (!before || (equals[-1] != '<' && equals[-1] != '>') ||
	    !parse_limit((struct bytes){ equals + 1, text.size - before - 1 }, budget))
		return error_set(
			err,
			"'%.*s' is not a budget; write it like 'gpu.exec.p95<=4ms', 'gpu.busy<=80%%' or 'gpu.jobs>=100'",
			BYTES_ARGS(text));
	budget->at_least = equals[-1] == '>';
	return parse_pattern((struct bytes){ text.data, before - 1 }, &budget->pattern, err);
}

static int allow(struct policy *policy, struct bytes list, struct error *err)
{
	do {
		struct bytes name = bytes_trim(bytes_split(&list, ','));
		enum concern concern = 0;

		while (concern < CONCERN_COUNT && !is_word(name, concern_names[concern]))
			concern++;
		if (concern == CONCERN_COUNT)
			return error_set(
				err,
				"'%.*s' cannot be allowed; choose from lost-events, missing, same-run, failed-command, gpu, kernel, cpu, governor, frame-rule, window, limit and gpu-events",
				BYTES_ARGS(name));
		policy->allowed[concern] = true;
	} while (list.size);
	return 0;
}

static int parse_alpha(struct bytes text, double *ret, struct error *err)
{
	struct bytes unit = text;
	bool number = take_number(&unit, ret);

	if (number && bytes_consume(&unit, "%"))
		*ret /= 100;
	if (!number || unit.size || *ret < 1e-9 || *ret >= 0.5)
		return error_set(err,
				 "alpha '%.*s' is not above 0 and below 0.5; write it like 0.05",
				 BYTES_ARGS(text));
	return 0;
}

static int set_text(char **setting, struct bytes key, struct bytes value, struct error *err)
{
	if (!value.size)
		return error_set(err, "%.*s needs a value", BYTES_ARGS(key));
	free(*setting);
	*setting = bytes_copy(value);
	return *setting ? 0 : error_no_memory(err);
}

int policy_set(struct policy *policy, struct bytes key, struct bytes value, struct error *err)
{
	if (value.size > MAX_SETTING_BYTES)
		return error_set(
			err,
			"a setting is longer than the limit of %d bytes; shorten it with a glob",
			MAX_SETTING_BYTES);
	if (is_word(key, "frame-marker"))
		return set_text(&policy->frame_marker, key, unquote_exactly(value), err);
	value = unquote(value);
	if (is_word(key, "gate"))
		return add_gate(policy, value, err);
	if (is_word(key, "budget"))
		return add_budget(policy, value, err);
	if (is_word(key, "threshold"))
		return parse_percentage(value, &policy->threshold, err);
	if (is_word(key, "tolerance"))
		return parse_percentage(value, &policy->tolerance, err);
	if (is_word(key, "alpha"))
		return parse_alpha(value, &policy->alpha, err);
	if (is_word(key, "allow"))
		return allow(policy, value, err);
	if (is_word(key, "group-by"))
		return set_text(&policy->group_by, key, value, err);
	if (is_word(key, "frame-event"))
		return set_text(&policy->frame_event, key, value, err);
	if (is_word(key, "frame-budget"))
		return set_text(&policy->frame_budget, key, value, err);
	return error_set(
		err,
		"there is no setting '%.*s'; choose from gate, budget, threshold, tolerance, alpha, allow, group-by, frame-marker, frame-event and frame-budget",
		BYTES_ARGS(key));
}

/* A comment begins at a # that starts a word, outside quotes. */
static struct bytes without_comment(struct bytes line)
{
	char quote = 0;

	for (size_t i = 0; i < line.size; i++) {
		char here = line.data[i];
		bool starts_word = i == 0 || is_blank(line.data[i - 1]);

		if (here == quote)
			quote = 0;
		else if (!quote && (here == '"' || (here == '\'' && starts_word)))
			quote = here;
		else if (here == '#' && !quote && starts_word)
			line.size = i;
	}
	return bytes_trim(line);
}

static int parse_line(struct policy *policy, struct bytes line, struct error *err)
{
	size_t size = 0;

	if (memchr(line.data, '\0', line.size))
		return error_set(err, "it is not text; save the file as UTF-8");
	bytes_consume(&line, "--");
	while (size < line.size && !strchr(" \t=:", line.data[size]))
		size++;

	struct bytes value = bytes_trim((struct bytes){ line.data + size, line.size - size });
	if (!bytes_consume(&value, "="))
		bytes_consume(&value, ":");
	return policy_set(policy, (struct bytes){ line.data, size }, value, err);
}

int policy_parse(struct policy *policy, struct bytes text, struct error *err)
{
	char line_end = text.size && memchr(text.data, '\n', text.size) ? '\n' : '\r';

	for (size_t number = 1; text.size; number++) {
		struct bytes line = without_comment(bytes_split(&text, line_end));

		if (line.size && parse_line(policy, line, err) < 0)
			return error_context(err, "line %zu", number);
	}
	return 0;
}

/* A default gives way to a setting that it would contradict. */
static struct criteria limits_of(const struct policy *policy, const struct gate *gate)
{
	struct criteria c = { .threshold = policy->threshold, .tolerance = policy->tolerance };

	if (gate && !isnan(gate->threshold)) {
		c.threshold = gate->threshold;
		c.tolerance = c.tolerance < c.threshold ? NAN : c.tolerance;
	}
	if (gate && !isnan(gate->tolerance))
		c.tolerance = gate->tolerance;
	if (isnan(c.tolerance))
		c.tolerance = fmax(DEFAULT_TOLERANCE, c.threshold);
	return c;
}

int policy_check(const struct policy *policy, struct error *err)
{
	for (size_t i = 0; i <= policy->gates.count; i++) {
		struct criteria c = limits_of(policy, i ? &policy->gates.items[i - 1] : NULL);

		if (c.tolerance < c.threshold)
			return error_set(
				err,
				"a tolerance of %g%% is below the threshold of %g%%, so a change between them could neither pass nor regress; lower the threshold too",
				c.tolerance * 100, c.threshold * 100);
	}
	return 0;
}

bool pattern_glob_matches(const char *glob, const char *text)
{
	return strcmp(glob, text) == 0 || fnmatch(glob, text, 0) == 0;
}

bool pattern_matches(const struct pattern *pattern, const char *name, const char *scope)
{
	return !*pattern->scope == !*scope && pattern_glob_matches(pattern->name, name) &&
	       pattern_glob_matches(pattern->scope, scope);
}

bool pattern_fits_old_metric(const struct pattern *pattern)
{
	for (size_t i = 0; i < metric_catalogue_size; i++)
		if (!metric_catalogue[i].was_added &&
		    pattern_glob_matches(pattern->name, metric_catalogue[i].name))
			return true;
	return false;
}

static bool fits_spans(const struct pattern *pattern)
{
	for (size_t i = 0; *pattern->scope && i < metric_catalogue_size; i++)
		if (strncmp(metric_catalogue[i].name, "span.", 5) == 0 &&
		    pattern_glob_matches(pattern->name, metric_catalogue[i].name))
			return true;
	return false;
}

static bool fits_causes(const struct pattern *pattern)
{
	for (size_t i = 0; i < metric_catalogue_size; i++)
		if (strcmp(metric_catalogue[i].stage_of ?: "", "frame.time") == 0 &&
		    pattern_glob_matches(pattern->name, metric_catalogue[i].name))
			return true;
	return false;
}

static bool judges(const struct policy *policy, bool (*fits)(const struct pattern *))
{
	for (size_t i = 0; i < policy->gates.count; i++)
		if (fits(&policy->gates.items[i].pattern))
			return true;
	for (size_t i = 0; i < policy->budgets.count; i++)
		if (fits(&policy->budgets.items[i].pattern))
			return true;
	return false;
}

bool policy_judges_spans(const struct policy *policy)
{
	return judges(policy, fits_spans);
}

bool policy_judges_causes(const struct policy *policy)
{
	return judges(policy, fits_causes);
}

struct criteria policy_criteria(const struct policy *policy, const struct gate *gate,
				const struct metric_info *info, const char *unit)
{
	struct criteria criteria = limits_of(policy, gate);

	criteria.higher_is_better = gate && gate->better != DIRECTION_USUAL
					    ? gate->better == DIRECTION_HIGHER
					    : info->higher_is_better;
	criteria.can_be_zero = info->often_zero;
	criteria.resolution = strcmp(unit, "count") == 0 ? 1 : 0;
	return criteria;
}
