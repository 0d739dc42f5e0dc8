/* Turns a sample's registers and its copy of the stack into a list of calls. */
#pragma once

#include "format/base/map.h"
#include "record/unwind/module.h"

struct unwind_frame {
	/* In the process. For a caller it is the return address less one, which is in the call. */
	uint64_t address;
	/* The rest is filled in by the unwind_locate function. */
	struct module *module;	 /* NULL for generated code and files that are not ELF */
	uint64_t module_address; /* from module_address() */
	void *mapping;		 /* for the caller's own use */
};

/*
 * Fills in @frame from its address. Returns false if no executable mapping holds it. It is also
 * asked about words that turn out to be no calls, and must not destroy a module.
 */
typedef bool unwind_locate(void *context, struct unwind_frame *frame);

struct unwind_sample {
	uint64_t abi; /* PERF_SAMPLE_REGS_ABI_32 or _64 */
	struct bytes
		registers;  /* as in the sample: 8 bytes for each bit of unwind_register_mask() */
	struct bytes stack; /* only the part that is real: dyn_size bytes */
	unwind_locate *locate;
	void *context;
};

struct unwind_result {
	size_t count;
	bool cut; /* the last frame is not the thread's outermost */
};

/* A cache of rules, of bounded size. Zeroed, it is ready. Modules may be destroyed before it. */
struct unwinder {
	struct map rules;
};

void unwinder_deinit(struct unwinder *unwinder);

/* For perf_event_attr.sample_regs_user. */
uint64_t unwind_register_mask(void);

/*
 * Stores at most @capacity frames, the innermost first. The innermost is stored even if it is in
 * no mapping. A sample without registers gives none.
 */
struct unwind_result unwind_stack(struct unwinder *unwinder, const struct unwind_sample *sample,
				  struct unwind_frame *frames, size_t capacity);
