#include "analyze/trackers/path/functions.h"

/* One or two samples of a running thread may be chance. */
#define MIN_SAMPLES 3
/* The sample of a thread that blocks is taken this close to its switch. */
#define BLOCKED_SAMPLE_NS (200 * NS_PER_US)
#define MAX_CALLS 64
#define DESCRIBED_CALLS 8

/* These two stand where a function's name does. */
static const char any_function[] = "any", page_faults[] = "faults";

/* The samples of one share that have one function. */
struct tally {
	const char *function;
	double ns;
	double depth_ns; /* the sum of each one's time times its count of calls within this one */
	int64_t samples;
	/* Boyer and Moore's vote, which finds the callers that most have, if most agree. */
	const struct stack *call;
	double lead_ns;
};

static uint64_t tally_key(uint64_t share, const char *function)
{
	return hash_u64(share) ^ (uintptr_t)function;
}

static const struct stack *own_caller(const struct stack *call)
{
	return call->caller ? call->caller->own_call : NULL;
}

static bool is_in_page_fault(const struct stack *stack)
{
	for (const struct stack *call = stack; call && call != stack->own_call; call = call->caller)
		if (stacks_is_fault_handler(bytes_of(call->function)))
			return true;
	return false;
}

/* A sample, as it is added to the tallies of its share. */
struct weighing {
	struct map *tallies;
	uint64_t share;
	double ns;
	int64_t samples;
};

static int add_to(struct weighing w, const char *function, const struct stack *call, size_t depth,
		  struct error *err)
{
	struct tally *t = map_obtain(w.tallies, tally_key(w.share, function), sizeof(*t), err);

	if (!t)
		return -1;
	t->function = function;
	t->ns += w.ns;
	t->depth_ns += w.ns * (double)depth;
	t->samples += w.samples;
	t->lead_ns += call && t->call && t->call->caller == call->caller ? w.ns : -w.ns;
	if (t->lead_ns < 0 || !t->call) {
		t->call = call;
		t->lead_ns = -t->lead_ns;
	}
	return 0;
}

static int add_stack(struct weighing w, const struct stack *stack, struct error *err)
{
	const char *seen[MAX_CALLS];
	size_t depth = 0;

	if (add_to(w, any_function, NULL, 0, err) < 0 ||
	    (is_in_page_fault(stack) && add_to(w, page_faults, NULL, 0, err) < 0))
		return -1;
	for (const struct stack *call = stack ? stack->own_call : NULL; call && depth < MAX_CALLS;
	     call = own_caller(call), depth++) {
		size_t first = 0;

		/* A function that recurses counts once. */
		seen[depth] = call->function;
		while (seen[first] != call->function)
			first++;
		if (call->function && first == depth &&
		    add_to(w, call->function, call, depth, err) < 0)
			return -1;
	}
	return 0;
}

/* The one sample with which a sleep began tells of all of it. */
static int add_sleep(struct tape *samples, const struct step *step, struct weighing w,
		     struct error *err)
{
	const struct stack *stack = NULL;
	int64_t nearest_ns = BLOCKED_SAMPLE_NS;

	for (int64_t i = tape_find(samples, step->since_ns - nearest_ns); i < samples->count; i++) {
		struct archived_sample sample = TAPE_GET(samples, struct archived_sample, i);
		int64_t after_ns = sample.ts_ns - step->since_ns;

		if (after_ns > nearest_ns)
			break;
		if (sample.tid == step->blamed_tid && sample.weight_ns == UNKNOWN) {
			nearest_ns = llabs(after_ns);
			stack = sample.stack;
		}
	}
	w.ns = (double)step->duration_ns;
	w.samples = MIN_SAMPLES;
	return stack ? add_stack(w, stack, err) : 0;
}

static int add_step(struct archive *a, const struct step *step, struct map *tallies,
		    struct error *err)
{
	struct tape *samples = &a->tapes[TAPE_SAMPLES];
	struct weighing w = { tallies, step_key(step), .samples = 1 };

	if (step->blamed_tid <= 0 || step->hold == HOLD_DISPLAY || step->hold == HOLD_QUEUE)
		return 0;
	if (step->hold == HOLD_SLEEP || step->hold == HOLD_FOREIGN_SLEEP ||
	    step->hold == HOLD_WAIT || step->hold == HOLD_IO)
		return add_sleep(samples, step, w, err);
	for (int64_t i = tape_find(samples, step->start_ns); i < samples->count; i++) {
		struct archived_sample sample = TAPE_GET(samples, struct archived_sample, i);

		if (sample.ts_ns - step->start_ns >= step->duration_ns)
			break;
		w.ns = (double)sample.weight_ns;
		if (sample.tid == step->blamed_tid && sample.weight_ns != UNKNOWN &&
		    add_stack(w, sample.stack, err) < 0)
			return -1;
	}
	return 0;
}

int functions_add_usual(struct archive *a, const struct path *path, struct usual_path *usual,
			struct error *err)
{
	for (size_t i = 0; a->tapes[TAPE_SAMPLES].count && i < path->steps.count; i++)
		if (add_step(a, &path->steps.items[i], &usual->functions, err) < 0)
			return -1;
	return 0;
}

static double growth_of(const struct tally *t, const struct share *share,
			const struct usual_path *usual)
{
	const struct tally *before = map_get(&usual->functions, tally_key(share->key, t->function));

	return t->ns - (before ? before->ns / (double)usual->frames : 0);
}

static bool is_within(const struct tally *t, const struct tally *other)
{
	double depth = t->depth_ns / t->ns, other_depth = other->depth_ns / other->ns;

	return depth < other_depth ||
	       (!(depth > other_depth) && strcmp(t->function, other->function) < 0);
}

int functions_find(struct archive *a, const struct path *path, const struct share *share,
		   const struct usual_path *usual, struct grown_function *ret, struct error *err)
{
	AUTO(map_deinit_free) struct map tallies = { 0 };
	const struct tally *t, *innermost = NULL;

	*ret = (struct grown_function){ 0 };
	for (size_t i = 0; a->tapes[TAPE_SAMPLES].count && i < path->steps.count; i++)
		if (step_key(&path->steps.items[i]) == share->key &&
		    add_step(a, &path->steps.items[i], &tallies, err) < 0)
			return -1;
	if (share->growth_ns <= 0 || !(t = map_get(&tallies, tally_key(share->key, any_function))))
		return 0;

	/* Where samples are missing, those that are left must not speak for the whole. */
	double needed_ns = MAX(growth_of(t, share, usual), (double)share->growth_ns * 2 / 3) / 2;
	map_for_each(&tallies, t) {
		if (t->samples < MIN_SAMPLES || growth_of(t, share, usual) <= needed_ns)
			continue;
		ret->in_page_faults |= t->function == page_faults;
		if (t->call && (!innermost || is_within(t, innermost)))
			innermost = t;
	}
	ret->call = innermost ? innermost->call : NULL;
	return archive_check(a, err);
}

void functions_describe(const struct stack *call, struct buffer *text)
{
	for (size_t i = 0; call && call->function && i < DESCRIBED_CALLS;
	     call = own_caller(call), i++)
		buffer_printf(text, "%s%s", i ? " < " : "", call->function);
}
