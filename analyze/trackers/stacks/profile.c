/* The weight of each function. */
#include "analyze/trackers/stacks/profile.h"

#include "analyze/model/stacks.h"

/* A history keeps these tables for every run, so they hold only what is heaviest. */
#define MAX_DETAILED_PROFILES 32
#define MAX_FUNCTIONS 100 /* of a profile, by each of the three weights */

enum {
	SELF,
	OWN,
	TOTAL,
	WEIGHT_COUNT
};

struct stack_sum {
	const struct stack *stack;
	int64_t samples, weight;
};

struct profile {
	const char *process, *event;
	bool weighs_time;
	int64_t samples, weight, cut_samples;
	struct map stacks; /* by id */
};

/* The calls without a symbol are one function for each module. */
struct function {
	const char *name, *module;
	bool is_system, is_kept;
	int64_t weights[WEIGHT_COUNT];
	int64_t own_samples;
	const struct stack *counted; /* the last stack in its total, so recursion counts once */
};

void profiles_deinit(struct profiles *p)
{
	struct profile *profile;

	map_for_each(&p->by_name, profile)
		map_deinit_free(&profile->stacks);
	map_deinit_free(&p->by_name);
}

static uint64_t key_of(const char *a, const char *b)
{
	return hash_u64(hash_u64((uintptr_t)a) + (uintptr_t)b);
}

int profiles_add(struct profiles *p, const char *process, const struct sample_fact *sample,
		 struct error *err)
{
	struct profile *profile =
		map_obtain(&p->by_name, key_of(process, sample->event), sizeof(*profile), err);

	if (!profile)
		return -1;
	profile->process = process;
	profile->event = sample->event;
	profile->weighs_time = sample->weighs_time;
	profile->samples++;
	profile->weight = add_known(profile->weight, sample->weight);
	profile->cut_samples += sample->is_cut;
	if (!sample->stack)
		return 0;

	struct stack_sum *sum =
		map_obtain(&profile->stacks, (uint64_t)sample->stack->id, sizeof(*sum), err);

	if (!sum)
		return -1;
	*sum = (struct stack_sum){ sample->stack, sum->samples + 1,
				   add_known(sum->weight, sample->weight) };
	return 0;
}

static int add_stack(struct map *functions, const struct stack_sum *sum, struct error *err)
{
	const struct stack *stack = sum->stack;

	for (const struct stack *call = stack; call; call = call->caller) {
		struct function *f = map_obtain(functions, key_of(call->function, call->module),
						sizeof(*f), err);

		if (!f)
			return -1;

		const bool counts[WEIGHT_COUNT] = { call == stack, call == stack->own_call,
						    f->counted != stack };

		f->name = call->function;
		f->module = call->module;
		f->is_system = stack_is_system(call);
		f->counted = stack;
		f->own_samples += counts[OWN] ? sum->samples : 0;
		for (size_t i = 0; i < WEIGHT_COUNT; i++)
			if (counts[i])
				f->weights[i] = add_known(f->weights[i], sum->weight);
	}
	return 0;
}

static int compare_descending(int64_t a, int64_t b)
{
	return (a < b) - (a > b);
}

static int compare_names(const char *a, const char *b)
{
	return strcmp(a ?: "", b ?: "");
}

static int compare_functions(const void *left, const void *right, void *which)
{
	const struct function *a = *(void *const *)left, *b = *(void *const *)right;
	size_t i = *(const size_t *)which;

	return compare_descending(a->weights[i], b->weights[i]) ?:
		       compare_names(a->name, b->name) ?: compare_names(a->module, b->module);
}

static int compare_profiles(const void *left, const void *right)
{
	const struct profile *a = *(void *const *)left, *b = *(void *const *)right;

	return compare_descending(a->samples, b->samples) ?:
		       compare_names(a->process, b->process) ?: compare_names(a->event, b->event);
}

/* The values of @m, in an array that the caller frees. */
static void **list_values(const struct map *m, struct error *err)
{
	void **list = allocate(m->count + 1, sizeof(*list), err);
	size_t position = 0;

	for (size_t i = 0; list && i < m->count; i++)
		list[i] = map_next(m, &position);
	return list;
}

static void keep_heaviest(void **functions, size_t count, size_t limit)
{
	for (size_t which = WEIGHT_COUNT; which--;) {
		qsort_r(functions, count, sizeof(*functions), compare_functions, &which);
		for (size_t i = 0; i < MIN(count, limit); i++) {
			struct function *f = functions[i];

			f->is_kept |= f->weights[which] > 0;
		}
	}
}

static int put_profile(struct run *run, const struct profile *p, struct map *functions,
		       size_t limit, struct error *err)
{
	const struct stack_sum *sum;
	int64_t cutoff = 0;

	map_for_each(&p->stacks, sum)
		if (add_stack(functions, sum, err) < 0)
			return -1;

	AUTO_FREE void **list = list_values(functions, err);

	if (!list)
		return -1;
	keep_heaviest(list, functions->count, limit);
	for (size_t i = 0; i < functions->count; i++) {
		const struct function *f = list[i];

		if (!f->is_kept)
			cutoff = MAX(cutoff, f->weights[OWN]);
		else if (ROW_PUT(run->sink, err, function_totals, .process = value_text(p->process),
				 .event = value_text(p->event), .function = value_text(f->name),
				 .module = value_text(f->module),
				 .is_system = value_integer(f->is_system),
				 .self_weight = value_integer(f->weights[SELF]),
				 .own_weight = value_integer(f->weights[OWN]),
				 .total_weight = value_integer(f->weights[TOTAL]),
				 .own_samples = value_integer(f->own_samples)) < 0)
			return -1;
	}
	return ROW_PUT(run->sink, err, profiles, .process = value_text(p->process),
		       .event = value_text(p->event),
		       .unit = value_text(p->weighs_time ? "ns" : "count"),
		       .samples = value_integer(p->samples), .weight = value_integer(p->weight),
		       .cut_samples = value_integer(p->cut_samples),
		       .cutoff_weight = value_integer(cutoff));
}

int profiles_put(const struct profiles *p, struct run *run, struct error *err)
{
	AUTO_FREE void **list = list_values(&p->by_name, err);
	int status = 0;

	if (!list)
		return -1;
	qsort(list, p->by_name.count, sizeof(*list), compare_profiles);
	for (size_t i = 0; status >= 0 && i < p->by_name.count; i++) {
		struct map functions = { 0 };

		status = put_profile(run, list[i], &functions,
				     i < MAX_DETAILED_PROFILES ? MAX_FUNCTIONS : 0, err);
		map_deinit_free(&functions);
	}
	return status;
}

/* A run that sampled both clocks has its time twice. The first by name counts, as in `compare`. */
int profiles_put_metric(const struct profiles *p, struct run *run, struct error *err)
{
	const struct profile *profile;
	const char *clock = NULL;
	double total_ns = 0;

	map_for_each(&p->by_name, profile)
		if (profile->weighs_time && (!clock || strcmp(profile->event, clock) < 0))
			clock = profile->event;
	if (!clock)
		return 0;
	map_for_each(&p->by_name, profile)
		total_ns += profile->event == clock ? (double)profile->weight : 0;
	return run_metric(run, "cpu.sampled", (struct scope){ 0 }, total_ns, "ns", err);
}
