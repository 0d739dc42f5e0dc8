/*
 * The log gets no address that would show where the kernel or a process was loaded, and no word of
 * a stack that does not point into code: an address is within its file, function or mapping.
 */
#include "record/stacks/calls.h"

#include <stdio.h>

struct search {
	struct code *code;
	struct space *space;
	bool failed;
	struct error *err;
};

static int add_call(struct calls *calls, struct call call)
{
	if (!call.image)
		return -1;
	calls->items[calls->count++] = call;
	return 0;
}

static int add_kernel_call(struct code *code, struct kernel_function function, struct calls *calls,
			   struct error *err)
{
	char module[80];

	if (function.module)
		snprintf(module, sizeof(module), "[%s]", function.module);

	struct image *image =
		images_named(&code->images, function.module ? module : "[kernel]", true, err);

	return add_call(calls, (struct call){ image, function.offset, function.name });
}

static int add_kernel_calls(struct code *code, const struct stack_sample *sample,
			    struct calls *calls, struct error *err)
{
	const struct bytes *chain = &sample->kernel_calls;
	bool returns = false;

	for (size_t at = 0; code->kernel && at < chain->size && calls->count < MAX_KERNEL_CALLS;
	     at += 8) {
		uint64_t address = load_uint(chain->data + at, 8, BYTE_ORDER == BIG_ENDIAN);
		struct kernel_function function;

		if (address >= (uint64_t)PERF_CONTEXT_MAX)
			continue;
		if (!kernel_symbols_find(code->kernel, address - returns, &function))
			function = (struct kernel_function){ 0 };
		if (add_kernel_call(code, function, calls, err) < 0)
			return -1;
		returns = true;
	}
	/* Even without names, the time is the kernel's and not its caller's. */
	if (sample->in_kernel && !calls->count)
		return add_kernel_call(code, (struct kernel_function){ 0 }, calls, err);
	return 0;
}

static bool locate(void *context, struct unwind_frame *frame)
{
	struct search *search = context;
	const struct mapping *mapping = space_mapping(search->space, frame->address);
	const struct image *image =
		mapping ? images_find(&search->code->images, mapping->file, search->space->pid,
				      mapping->start, mapping->end, search->err)
			: NULL;

	search->failed |= mapping && !image;
	frame->mapping = image ? (void *)mapping : NULL;
	frame->module = NULL;
	if (image && image->module &&
	    module_address(image->module, frame->address - mapping->start + mapping->file_offset,
			   &frame->module_address))
		frame->module = image->module;
	return image != NULL;
}

static struct call user_call(const struct search *search, const struct unwind_frame *frame,
			     int64_t ts_ns)
{
	const struct mapping *mapping = frame->mapping;
	struct images *images = &search->code->images;

	if (!mapping)
		return (struct call){ images_named(images, "[unknown]", false, search->err), 0,
				      "" };
	if (frame->module)
		return (struct call){ mapping->file->image, frame->module_address, NULL };

	const char *name =
		space_jit_name(&search->code->spaces, search->space, frame->address, ts_ns);
	/* For memory without a file, perf gives the address in place of the offset. */
	uint64_t base = mapping->file->inode ? mapping->file_offset : 0;

	return (struct call){ name ? images_named(images, "[jit]", false, search->err)
				   : mapping->file->image,
			      frame->address - mapping->start + base, name ? name : "" };
}

int calls_find(struct code *code, const struct stack_event *event, struct calls *ret,
	       struct error *err)
{
	const struct stack_sample *sample = &event->sample;
	struct unwind_frame *frames = code->frames;

	ret->count = 0;
	ret->cut = false;
	if (add_kernel_calls(code, sample, ret, err) < 0)
		return -1;
	if (sample->abi == PERF_SAMPLE_REGS_ABI_NONE) /* a kernel thread, or one that is exiting */
		return 0;

	struct search search = { code, spaces_find(&code->spaces, event->pid, err), false, err };

	if (!search.space)
		return -1;

	struct unwind_sample input = { sample->abi, sample->registers, sample->stack, locate,
				       &search };
	struct unwind_result result = unwind_stack(&code->unwinder, &input, frames, MAX_USER_CALLS);

	ret->cut = result.cut;
	for (size_t i = 0; i < result.count && !search.failed; i++)
		search.failed = add_call(ret, user_call(&search, &frames[i], event->ts_ns)) < 0;
	return search.failed ? -1 : 0;
}
