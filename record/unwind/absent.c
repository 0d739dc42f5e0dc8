/* Takes the place of the files that need libdw, in a build without it. No module can exist. */
#include "record/unwind/machine.h"
#include "record/unwind/unwind.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters,readability-non-const-parameter) */

static void *refuse(struct error *err)
{
	error_set(err, "this recorder was built without libdw, which unwinds stacks; "
		       "run 'make setup' and build it again");
	return NULL;
}

struct unwind_library *unwind_library_create(struct error *err)
{
	return refuse(err);
}

void unwind_library_destroy(struct unwind_library *library)
{
}

struct module *module_create(struct unwind_library *library, int fd, int root_fd, const char *path,
			     struct error *err)
{
	return refuse(err);
}

struct module *module_create_from_memory(struct unwind_library *library, struct bytes image,
					 struct error *err)
{
	return refuse(err);
}

struct module *module_create_vdso(struct unwind_library *library, struct error *err)
{
	return refuse(err);
}

void module_destroy(struct module *module)
{
}

struct bytes module_build_id(const struct module *module)
{
	return (struct bytes){ 0 };
}

size_t module_memory_bytes(const struct module *module)
{
	return 0;
}

bool module_address(const struct module *module, uint64_t file_offset, uint64_t *ret)
{
	return false;
}

bool module_function(const struct module *module, uint64_t address, struct buffer *ret_name,
		     uint64_t *ret_start)
{
	return false;
}

void unwinder_deinit(struct unwinder *unwinder)
{
}

uint64_t unwind_register_mask(void)
{
	return machine_register_mask();
}

struct unwind_result unwind_stack(struct unwinder *unwinder, const struct unwind_sample *sample,
				  struct unwind_frame *frames, size_t capacity)
{
	return (struct unwind_result){ .cut = true };
}

/* NOLINTEND(misc-unused-parameters,readability-non-const-parameter) */
