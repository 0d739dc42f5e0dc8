/*
 * Each step follows the module's rule for the address (rule.h), which is cached, or else the frame
 * pointer. A step must move up the stack and end in executable code. The first one that is in doubt
 * cuts the stack, since a missing caller is better than a wrong one.
 */
#include "record/unwind/unwind.h"

#include <elf.h>

#include "record/unwind/module_rules.h"

/* A full cache is emptied. That is about 6 MB, and a game's hot code fits many times over. */
#define MAX_CACHED_RULES 32768
/* A frame pointer further than this above the stack pointer is not believed. */
#define MAX_UNRULED_FRAME_BYTES 4096
/* In arm64's struct rt_sigframe, x0 to x30, sp and pc follow siginfo and the head of ucontext. */
#define ARM64_SIGNAL_REGISTERS_OFFSET 312

struct cached_rule {
	uint64_t serial, address;
	struct rule rule;
};

struct walk {
	struct unwinder *unwinder;
	const struct unwind_sample *sample;
	const struct machine *machine;
	struct stack_copy stack;
	struct registers registers;
	uint64_t floor; /* the stack pointer, or the least that it can be while it is unknown */
	bool exact;	/* the frame was interrupted anywhere, and is not in a call */
};

enum step {
	STEP_CUT,
	STEP_OUTERMOST,
	STEP_TAKEN
};

void unwinder_deinit(struct unwinder *unwinder)
{
	map_deinit_free(&unwinder->rules);
}

uint64_t unwind_register_mask(void)
{
	return machine_register_mask();
}

/* The rule is valid until the next call. */
static const struct rule *find_rule(const struct walk *walk, const struct unwind_frame *frame)
{
	static const struct rule none = { .kind = RULE_NONE }, unusable = { .kind = RULE_UNUSABLE };

	if (!frame->module)
		return &none;
	if (module_machine(frame->module) != walk->machine)
		return &unusable;

	struct map *rules = &walk->unwinder->rules;
	uint64_t serial = module_serial(frame->module), address = frame->module_address;
	uint64_t key = serial << 40 ^ address;
	struct cached_rule *cached = map_get(rules, key);

	if (cached && cached->serial == serial && cached->address == address)
		return &cached->rule;
	free(map_remove(rules, key));
	if (rules->count >= MAX_CACHED_RULES)
		map_deinit_free(rules);

	AUTO_FREE struct rule *rule = malloc(MAX_RULE_BYTES);
	struct error ignored;

	if (!rule)
		return &unusable;
	module_rule(frame->module, address, rule);

	size_t places_size = rule->count * sizeof(struct place);

	cached = map_obtain(rules, key, sizeof(*cached) + places_size, &ignored);
	if (!cached)
		return &unusable;
	cached->serial = serial;
	cached->address = address;
	memcpy(&cached->rule, rule, sizeof(*rule) + places_size);
	return &cached->rule;
}

static bool locate(const struct walk *walk, uint64_t address, struct unwind_frame *ret)
{
	*ret = (struct unwind_frame){ .address = address };
	return walk->sample->locate(walk->sample->context, ret);
}

/* Whether the stack's word at @slot could be a return address. */
static bool locate_word(const struct walk *walk, uint64_t slot, struct unwind_frame *ret)
{
	uint64_t word;

	return stack_read(&walk->stack, slot, &word) && word &&
	       locate(walk, machine_strip_address(word) - 1, ret);
}

static bool has_link_register(const struct walk *walk)
{
	return walk->machine->link != walk->machine->pc;
}

/* Whether an interrupted function may be without a frame: in a prologue, an epilogue or a leaf. */
static bool may_be_frameless(const struct walk *walk, const struct unwind_frame *frame, uint64_t fp)
{
	uint64_t word_size = walk->machine->word_size, top = 0, link, saved;
	struct unwind_frame other;

	if (!has_link_register(walk))
		return fp != walk->floor &&
		       (locate_word(walk, walk->floor, &other) ||
			(stack_read(&walk->stack, walk->floor, &top) && top == fp));
	if (!registers_get(&walk->registers, walk->machine->link, &link) ||
	    !stack_read(&walk->stack, fp + word_size, &saved))
		return true;
	link = machine_strip_address(link);
	if (link == machine_strip_address(saved))
		return false;

	/* After a call of its own, the link register points into the function itself. */
	const char *own =
		frame->module ? module_symbol(frame->module, frame->module_address) : NULL;

	return !own || !locate(walk, link - 1, &other) || !other.module ||
	       module_symbol(other.module, other.module_address) != own;
}

/* arm64's rules go by the stack pointer even in a function that keeps one. */
static bool keeps_frame_pointer(const struct walk *walk, const struct rule *rule)
{
	unsigned fp = walk->machine->fp;

	return rule->kind == RULE_CALL && rule_place(rule, fp) &&
	       (has_link_register(walk) || rule->cfa.kind == PLACE_EXPRESSION ||
		rule->cfa.base == fp);
}

/*
 * A function that keeps no frame pointer leaves an outer function's in the register, and following
 * that would skip callers. A return address into the outer function then lies below the frame.
 * So do stale ones, however. Within a file that was built with frame pointers in place of rules, as
 * Chromium is, they would cut many sound stacks, so we look only where a step leaves such code.
 */
static bool may_be_inherited(const struct walk *walk, const struct unwind_frame *frame, uint64_t fp)
{
	const struct machine *machine = walk->machine;
	struct unwind_frame other;

	if (frame->module && locate_word(walk, fp + machine->word_size, &other) &&
	    other.module == frame->module && find_rule(walk, &other)->kind == RULE_NONE)
		return false;
	for (uint64_t slot = walk->floor; slot < fp; slot += machine->word_size) {
		if (locate_word(walk, slot, &other) &&
		    keeps_frame_pointer(walk, find_rule(walk, &other)))
			return true;
	}
	return false;
}

/*
 * A link register that points into another module has not been used for a call, so it holds the
 * return address. That is the only way out of arm64's vDSO, whose leaves have no rules or frames.
 */
static bool step_by_link_register(struct walk *walk, const struct unwind_frame *frame, uint64_t fp)
{
	const struct machine *machine = walk->machine;
	struct unwind_frame caller;
	uint64_t link, saved;

	if (!walk->exact || !has_link_register(walk) ||
	    !registers_get(&walk->registers, machine->link, &link))
		return false;
	link = machine_strip_address(link);
	if (!locate(walk, link - 1, &caller) || !caller.module || caller.module == frame->module ||
	    !stack_read(&walk->stack, fp + machine->word_size, &saved) ||
	    machine_strip_address(saved) == link)
		return false;
	walk->exact = false;
	walk->registers.known = 0;
	registers_set(&walk->registers, machine->fp, fp);
	registers_set(&walk->registers, machine->pc, link);
	return true;
}

/* The frame pointer leads to two words: the caller's frame pointer, and the return address. */
static enum step step_by_frame_pointer(struct walk *walk, const struct unwind_frame *frame)
{
	const struct machine *machine = walk->machine;
	uint64_t word_size = machine->word_size, fp, caller_fp, return_address;

	if (!registers_get(&walk->registers, machine->fp, &fp))
		return STEP_CUT;
	/* glibc's loader and musl begin in code that has no rules. */
	if (!fp && frame->module && module_is_entry(frame->module, frame->module_address))
		return STEP_OUTERMOST;
	if (step_by_link_register(walk, frame, fp))
		return STEP_TAKEN;
	if (fp % word_size || fp < walk->floor || fp - walk->floor > MAX_UNRULED_FRAME_BYTES ||
	    !stack_read(&walk->stack, fp, &caller_fp) ||
	    !stack_read(&walk->stack, fp + word_size, &return_address) ||
	    (walk->exact && may_be_frameless(walk, frame, fp)) || may_be_inherited(walk, frame, fp))
		return STEP_CUT;
	walk->floor = fp + 2 * word_size;
	walk->exact = false;
	walk->registers.known = 0;
	registers_set(&walk->registers, machine->fp, caller_fp);
	registers_set(&walk->registers, machine->pc, machine_strip_address(return_address));
	/* On arm64 a function's locals may lie above the two words. */
	if (!has_link_register(walk))
		registers_set(&walk->registers, machine->sp, walk->floor);
	return STEP_TAKEN;
}

/* arm64's vDSO has no rule for it. A handler returns to its first byte, so look one further. */
static bool is_arm64_signal_return(const struct walk *walk, const struct unwind_frame *frame)
{
	const char *symbol = NULL;

	if (walk->machine->elf_machine == EM_AARCH64 && frame->module)
		symbol = module_symbol(frame->module, frame->module_address + !walk->exact);
	return symbol && strcmp(symbol, "__kernel_rt_sigreturn") == 0;
}

static enum step step_over_arm64_signal(struct walk *walk)
{
	uint64_t sp, value;

	if (!registers_get(&walk->registers, walk->machine->sp, &sp))
		return STEP_CUT;
	for (unsigned i = 0; i < walk->machine->count; i++) {
		if (!stack_read(&walk->stack, sp + ARM64_SIGNAL_REGISTERS_OFFSET + UINT64_C(8) * i,
				&value))
			return STEP_CUT;
		registers_set(&walk->registers, i, value);
	}
	walk->floor = walk->registers.values[walk->machine->sp];
	walk->exact = true;
	return STEP_TAKEN;
}

/* A signal handler returns to a function's first byte, and not every rule begins before that. */
static const struct rule *find_rule_or_signal(const struct walk *walk,
					      const struct unwind_frame *frame)
{
	const struct rule *rule = find_rule(walk, frame);

	if (rule->kind != RULE_NONE || walk->exact)
		return rule;

	struct unwind_frame next = *frame;

	next.module_address++;
	rule = find_rule(walk, &next);
	return rule->kind == RULE_SIGNAL ? rule : find_rule(walk, frame);
}

static enum step step(struct walk *walk, const struct unwind_frame *frame)
{
	const struct rule *rule = find_rule_or_signal(walk, frame);
	uint64_t sp;

	if (rule->kind != RULE_CALL && is_arm64_signal_return(walk, frame))
		return step_over_arm64_signal(walk);
	if (rule->kind == RULE_NONE)
		return step_by_frame_pointer(walk, frame);
	if (rule->kind == RULE_OUTERMOST)
		return STEP_OUTERMOST;
	if (rule->kind == RULE_UNUSABLE ||
	    !rule_apply(rule, walk->machine, &walk->stack, &walk->registers) ||
	    !registers_get(&walk->registers, walk->machine->sp, &sp))
		return STEP_CUT;
	/* Only a leaf may use no stack, and only a signal handler another stack. */
	if (rule->kind != RULE_SIGNAL && (sp < walk->floor || (sp == walk->floor && !walk->exact)))
		return STEP_CUT;
	walk->floor = sp;
	walk->exact = rule->kind == RULE_SIGNAL;
	return STEP_TAKEN;
}

static bool walk_init(struct walk *walk)
{
	const struct unwind_sample *sample = walk->sample;
	const struct machine *machine = machine_of_sample(sample->abi);

	if (!machine)
		return false;
	for (unsigned i = 0; i < machine->count; i++) {
		size_t at = (size_t)machine->sample_index[i] * 8;

		if (at + 8 > sample->registers.size)
			return false;
		registers_set(&walk->registers, i,
			      load_uint(sample->registers.data + at, machine->word_size, false));
	}
	walk->machine = machine;
	walk->floor = walk->registers.values[machine->sp];
	walk->stack = (struct stack_copy){ sample->stack, walk->floor, machine->word_size };
	return true;
}

struct unwind_result unwind_stack(struct unwinder *unwinder, const struct unwind_sample *sample,
				  struct unwind_frame *frames, size_t capacity)
{
	struct walk walk = { .unwinder = unwinder, .sample = sample, .exact = true };
	struct unwind_result result = { .cut = true };

	if (!capacity || !walk_init(&walk))
		return result;

	const uint64_t *pc = &walk.registers.values[walk.machine->pc];

	result.count = 1;
	if (!locate(&walk, *pc, &frames[0]) || walk.machine->elf_machine == EM_NONE)
		return result;
	for (;; result.count++) {
		enum step taken = step(&walk, &frames[result.count - 1]);

		result.cut = taken != STEP_OUTERMOST;
		if (taken != STEP_TAKEN || result.count == capacity ||
		    !locate(&walk, *pc - !walk.exact, &frames[result.count]))
			return result;
	}
}
