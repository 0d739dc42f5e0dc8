#include "record/unwind/rule.h"

#include <dwarf.h>

#define MAX_OPERANDS 16

struct evaluation {
	const struct registers *registers;
	const struct stack_copy *stack;
	uint64_t cfa;
	uint64_t poppable; /* a bit for each register that an epilogue restores */
	uint64_t operands[MAX_OPERANDS];
	size_t depth;
};

static bool push(struct evaluation *e, uint64_t value)
{
	if (e->depth == MAX_OPERANDS)
		return false;
	e->operands[e->depth++] = e->stack->word_size == 4 ? (uint32_t)value : value;
	return true;
}

static bool pop(struct evaluation *e, uint64_t *ret)
{
	if (!e->depth)
		return false;
	*ret = e->operands[--e->depth];
	return true;
}

static bool run_binary(struct evaluation *e, unsigned atom)
{
	uint64_t a, b;

	if (!pop(e, &b) || !pop(e, &a))
		return false;
	switch (atom) {
	case DW_OP_plus:
		return push(e, a + b);
	case DW_OP_minus:
		return push(e, a - b);
	case DW_OP_mul:
		return push(e, a * b);
	case DW_OP_and:
		return push(e, a & b);
	case DW_OP_or:
		return push(e, a | b);
	case DW_OP_shl:
		return push(e, b < 64 ? a << b : 0);
	case DW_OP_shr:
		return push(e, b < 64 ? a >> b : 0);
	case DW_OP_ge:
		return push(e, (int64_t)a >= (int64_t)b);
	case DW_OP_lt:
		return push(e, (int64_t)a < (int64_t)b);
	default:
		return false;
	}
}

/* These operations are what PLT stubs, signal frames, realigned stacks and assembly code use. */
static bool run(struct evaluation *e, const Dwarf_Op *op)
{
	unsigned atom = op->atom;
	uint64_t value;

	if (atom >= DW_OP_lit0 && atom <= DW_OP_lit31)
		return push(e, atom - DW_OP_lit0);
	if (atom >= DW_OP_const1u && atom <= DW_OP_consts)
		return push(e, op->number);
	if (atom >= DW_OP_breg0 && atom <= DW_OP_breg31)
		return registers_get(e->registers, atom - DW_OP_breg0, &value) &&
		       push(e, value + op->number);
	switch (atom) {
	case DW_OP_bregx:
		return registers_get(e->registers, op->number, &value) &&
		       push(e, value + op->number2);
	case DW_OP_call_frame_cfa:
		return push(e, e->cfa);
	case DW_OP_plus_uconst:
		return pop(e, &value) && push(e, value + op->number);
	case DW_OP_deref:
		return pop(e, &value) && stack_read(e->stack, value, &value) && push(e, value);
	case DW_OP_dup:
		return pop(e, &value) && push(e, value) && push(e, value);
	case DW_OP_drop:
		return pop(e, &value);
	case DW_OP_nop:
	case DW_OP_stack_value:
		return true;
	default:
		return run_binary(e, atom);
	}
}

static bool evaluate(struct evaluation *e, const struct place *place, uint64_t *ret)
{
	e->depth = 0;
	if (place->kind == PLACE_EXPRESSION) {
		for (size_t i = 0; i < place->op_count; i++) {
			if (!run(e, &place->ops[i]))
				return false;
		}
		return pop(e, ret);
	}
	*ret = e->cfa;
	if (place->kind == PLACE_REGISTER && !registers_get(e->registers, place->base, ret))
		return false;
	*ret += place->offset;
	return true;
}

static bool recover(struct evaluation *e, const struct place *place, uint64_t *ret)
{
	bool in_memory = place->kind == PLACE_SAVED ||
			 (place->kind == PLACE_EXPRESSION &&
			  place->ops[place->op_count - 1].atom != DW_OP_stack_value);

	if (!evaluate(e, place, ret))
		return false;
	/*
	 * In an epilogue, compilers leave a register's rule standing after it has been popped. Its
	 * slot is then outside the frame: below it, or wherever the caller's frame pointer leads.
	 */
	if (in_memory && (e->poppable >> place->target & 1) &&
	    (*ret < e->stack->start || (place->kind == PLACE_EXPRESSION && *ret >= e->cfa)))
		return registers_get(e->registers, place->target, ret);
	return !in_memory || stack_read(e->stack, *ret, ret);
}

const struct place *rule_place(const struct rule *rule, unsigned target)
{
	for (size_t i = 0; i < rule->count; i++) {
		if (rule->places[i].target == target)
			return &rule->places[i];
	}
	return NULL;
}

/* A step by the frame pointer on arm64 loses the stack pointer, but finds where x29 was saved. */
static bool cfa_from_frame_record(const struct rule *rule, const struct machine *machine,
				  const struct registers *registers, uint64_t *ret)
{
	const struct place *saved = rule_place(rule, machine->fp);

	if (registers_get(registers, machine->sp, ret) || !saved || saved->kind != PLACE_SAVED ||
	    !registers_get(registers, machine->fp, ret))
		return false;
	*ret -= saved->offset;
	return true;
}

bool rule_apply(const struct rule *rule, const struct machine *machine,
		const struct stack_copy *stack, struct registers *registers)
{
	struct evaluation e;
	uint64_t values[MAX_REGISTERS], changed = 0, recovered = 0, cfa, return_address;

	e.registers = registers;
	e.stack = stack;
	e.cfa = 0;
	e.poppable = rule->kind == RULE_SIGNAL ? 0 : machine->preserved;
	if (!evaluate(&e, &rule->cfa, &cfa) &&
	    !cfa_from_frame_record(rule, machine, registers, &cfa))
		return false;
	e.cfa = cfa;
	for (size_t i = 0; i < rule->count; i++) {
		uint64_t bit = UINT64_C(1) << rule->places[i].target;

		changed |= bit;
		if (recover(&e, &rule->places[i], &values[i]))
			recovered |= bit;
	}

	/* Only a link register can still hold the return address, and a call overwrites it. */
	uint64_t link = machine->link == machine->pc ? 0 : UINT64_C(1) << machine->link;

	registers->known &= (machine->preserved | link) & ~changed;
	registers_set(registers, machine->sp, cfa);
	for (size_t i = 0; i < rule->count; i++) {
		if (recovered >> rule->places[i].target & 1)
			registers_set(registers, rule->places[i].target, values[i]);
	}
	if (!registers_get(registers, rule->return_column, &return_address))
		return false;
	if (rule->kind != RULE_SIGNAL)
		registers->known &= ~link;
	registers_set(registers, machine->pc, machine_strip_address(return_address));
	return true;
}
