/* Describes each module, location and stack once, before the first sample that has it. */
#include "analyze/input/text/samples.h"

#include "analyze/input/text/scan.h"

/* One more than a run keeps, so that the analysis sees that a stack was too deep, and says so. */
#define MAX_CALLS 1025
/* Beyond this, what was described is forgotten, and is described again under new ids. */
#define MAX_REMEMBERED (1 << 20)
/* By default the kernel and perf both stop after this many calls, without saying so. */
#define PERF_MAX_STACK 127
/* In prev_state, the bits that mean a sleep: S, D and I. */
#define SLEEPING_STATES 0x83

static void forget(struct text_samples *s)
{
	map_deinit_free(&s->modules);
	map_deinit_free(&s->locations);
	map_deinit_free(&s->stacks);
	s->modules = s->locations = s->stacks = (struct map){ 0 };
}

void text_samples_deinit(struct text_samples *s)
{
	forget(s);
	map_deinit(&s->roots);
	free(s->calls.items);
	buffer_deinit(&s->event);
}

/* Sets @id, which lies in @record, and appends the record if @key is new. */
static int describe(struct text_samples *s, struct map *known, uint64_t key, struct record *record,
		    int64_t *id, record_list *out, struct error *err)
{
	int64_t *stored = map_obtain(known, key, sizeof(*stored), err);

	if (!stored)
		return -1;

	bool is_new = !*stored;

	if (is_new)
		*stored = ++s->last_id;
	*id = *stored;
	return is_new ? record_list_append(out, *record, err) : 0;
}

/* The kernel itself gets the name that the recorder gives it, so that runs can be compared. */
static struct record_module module_of(const struct text_call *call)
{
	static const char *const endings[] = { ".ko", ".ko.xz", ".ko.gz", ".ko.zst" };
	struct record_module module = { .id = UNKNOWN,
					.is_kernel = call->address >> 63,
					.path = call->module };
	struct bytes path = call->module;

	if (bytes_consume(&path, "[kernel.kallsyms]") || (module.is_kernel && !path.size))
		return (struct record_module){ .id = UNKNOWN,
					       .is_kernel = true,
					       .path = bytes_of("[kernel]") };
	for (size_t i = 0; i < ARRAY_SIZE(endings); i++)
		module.is_kernel |= scan_drop_suffix(&path, endings[i]);
	return module;
}

/* Replaces the id in @stack with that of the stack which has @call inside it. */
static int put_call(struct text_samples *s, const struct text_call *call, int64_t ts_ns,
		    int64_t *stack, record_list *out, struct error *err)
{
	struct record m = { RECORD_MODULE, ts_ns, .module = module_of(call) };

	if (m.module.path.size &&
	    describe(s, &s->modules, hash_bytes(m.module.path, m.module.is_kernel), &m,
		     &m.module.id, out, err) < 0)
		return -1;

	struct record l = { RECORD_LOCATION, ts_ns,
			    .location = { UNKNOWN, m.module.id, call->address, call->function } };
	uint64_t place = hash_u64(hash_u64((uint64_t)m.module.id) + call->address);

	if (describe(s, &s->locations, hash_bytes(call->function, place), &l, &l.location.id, out,
		     err) < 0)
		return -1;

	struct record link = { RECORD_STACK, ts_ns, .stack = { UNKNOWN, *stack, l.location.id } };

	if (describe(s, &s->stacks, hash_u64((uint64_t)*stack) + (uint64_t)l.location.id, &link,
		     &link.stack.id, out, err) < 0)
		return -1;
	*stack = link.stack.id;
	return 0;
}

/*
 * An editor may remove the blank line that ends the last stack. That stack is still whole if it
 * ends in a call in which an earlier one did.
 */
static int judge_end(struct text_samples *s, const struct text_calls *calls, bool *ret_is_cut,
		     struct error *err)
{
	*ret_is_cut = true;
	if (!s->calls.count || !calls->has_lines)
		return 0;

	const struct text_call *root = &s->calls.items[s->calls.count - 1];
	uint64_t key = hash_bytes(root->module, root->address);

	*ret_is_cut = !calls->is_whole && (calls->rest.size || !map_get(&s->roots, key));
	return calls->is_whole && s->roots.count < MAX_REMEMBERED ? map_put(&s->roots, key, s, err)
								  : 0;
}

static int read_calls(struct text_samples *s, struct text_calls calls, bool *ret_is_cut,
		      struct error *err)
{
	struct text_call call;

	s->calls.count = 0;
	/* An unwinder that fails leaves an address of -1. */
	while (s->calls.count < MAX_CALLS && text_calls_next(&calls, &call) &&
	       call.address != UINT64_MAX) {
		struct text_call *slot = ARRAY_PUSH(&s->calls, err);

		if (!slot)
			return -1;
		*slot = call;
	}

	size_t inlined = 0;

	/* An inlined function is printed without its module, at the address of its host. */
	for (size_t i = s->calls.count; i > 1; i--) {
		struct text_call *inner = &s->calls.items[i - 2];

		if (!inner->module.size && inner[1].module.size &&
		    inner->address == inner[1].address) {
			inner->module = inner[1].module;
			inlined++;
		}
	}
	if (judge_end(s, &calls, ret_is_cut, err) < 0)
		return -1;
	*ret_is_cut |= s->calls.count - inlined == PERF_MAX_STACK;
	return 0;
}

static bool is_sleep(const struct text_event *event)
{
	for (size_t i = 0; i < event->field_count; i++)
		if (bytes_is(event->fields[i].name, "prev_state"))
			return event->fields[i].number & SLEEPING_STATES;
	return false;
}

/* A sample without a period weighs 1, under a name that cannot be taken for a clock's. */
static void name_event(struct buffer *out, const struct text_line *line)
{
	out->size = 0;
	if (!line->is_sample)
		buffer_printf(out, "%.*s:%.*s", BYTES_ARGS(line->system), BYTES_ARGS(line->event));
	else if (!line->event.size)
		buffer_printf(out, "%s", line->period == UNKNOWN ? "samples" : "unnamed event");
	else
		buffer_printf(out, "%.*s%s", BYTES_ARGS(line->event),
			      line->period == UNKNOWN ? " samples" : "");
}

int text_samples_put(struct text_samples *s, const struct text_line *line,
		     const struct text_event *event, struct bytes following, record_list *out,
		     struct error *err)
{
	struct record_sample sample = { .pid = line->pid, .tid = line->tid, .stack = UNKNOWN };

	if (read_calls(s, text_calls_of(line, following), &sample.is_cut, err) < 0)
		return -1;
	if (event && !s->calls.count)
		return 0;
	sample.blocked = event && bytes_is(event->name, "sched_switch");
	if (sample.blocked && !is_sleep(event))
		return 0;
	if (s->stacks.count > MAX_REMEMBERED)
		forget(s);
	for (size_t i = s->calls.count; i--;)
		if (put_call(s, &s->calls.items[i], line->ts_ns, &sample.stack, out, err) < 0)
			return -1;
	name_event(&s->event, line);
	if (buffer_check(&s->event, err) < 0)
		return -1;
	sample.event = buffer_bytes(&s->event);
	sample.weight = sample.blocked ? UNKNOWN : line->period == UNKNOWN ? 1 : line->period;
	return record_list_append(
		out, (struct record){ RECORD_SAMPLE, line->ts_ns, .sample = sample }, err);
}
