/* Names that come from no module, and modules whose files are damaged. */
#include <fcntl.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#include <cmocka.h>

#include "format/base/file.h"
#include "record/unwind/jit_symbols.h"
#include "record/unwind/kernel_symbols.h"
#include "record/unwind/unwind.h"

static void assert_name(const char *symbol, const char *expected)
{
	AUTO_BUFFER struct buffer name = { 0 };

	function_name(bytes_of(symbol), &name);
	assert_string_equal(buffer_string(&name), expected);
}

static void suffixes_and_versions_are_removed(void **state)
{
	assert_name("load.cold", "load");
	assert_name("load.part.0.isra.12.cold.1", "load");
	assert_name("load.llvm.1234567", "load");
	assert_name("memcpy@@GLIBC_2.14", "memcpy");
	assert_name("main.(*Pool).run.func1", "main.(*Pool).run.func1");
	assert_name("runtime.init.0", "runtime.init.0");
	assert_name(".cold", ".cold");
	assert_name("_Znot_mangled", "_Znot_mangled");
	assert_name("", "");
}

static void symbols_are_demangled_within_a_bound(void **state)
{
#ifndef HAVE_LIBIBERTY
	skip();
#endif
	AUTO_BUFFER struct buffer symbol = { 0 }, name = { 0 };

	assert_name("_ZN4game6Loader4loadEPKci.constprop.0", "game::Loader::load");
	assert_name("_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write");
	/* Each argument names the one before it twice, so the whole name would take terabytes. */
	buffer_printf(&symbol, "_Z1fI1AIiiE");
	for (const char *digit = "123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"; *digit; digit++)
		buffer_printf(&symbol, "S0_IS%c_S%c_E", *digit, *digit);
	buffer_printf(&symbol, "Evv");
	function_name(buffer_bytes(&symbol), &name);
	assert_int_equal(name.size, FUNCTION_NAME_MAX);
	assert_memory_equal(name.data, "f<A<int, int>, A<A<int, int>", 28);
	assert_memory_equal(name.data + name.size - 3, "...", 3);
}

static void append(int fd, const char *text)
{
	assert_int_equal(file_write_fully(fd, text, strlen(text)), 0);
}

static struct kernel_symbols *kernel_symbols_of(const char *text, struct error *err)
{
	AUTO_CLOSE int fd = file_create_temporary(err);
	char path[32];

	append(fd, text);
	(void)snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	return kernel_symbols_create(path, err);
}

static void kernel_functions_end_at_the_next_symbol(void **state)
{
	struct error err;
	struct kernel_function found;
	struct kernel_symbols *symbols = kernel_symbols_of("ffffffff81000100 T schedule\n"
							   "ffffffff81000200 t idle.isra.0\n"
							   "ffffffff81000300 T _etext\n"
							   "ffffffff81000400 D jiffies\n"
							   "ffffffffc0001100 t last\t[amdgpu]\n"
							   "ffffffffc0001000 t first\t[amdgpu]\n"
							   "ffffffffc0009000 t other\t[drm]\n",
							   &err);

	assert_true(kernel_symbols_find(symbols, 0xffffffff810002ff, &found));
	assert_string_equal(found.name, "idle");
	assert_null(found.module);
	assert_int_equal(found.offset, 0xff);
	assert_true(kernel_symbols_find(symbols, 0xffffffffc0001180, &found));
	assert_string_equal(found.name, "last");
	assert_string_equal(found.module, "amdgpu");
	assert_false(kernel_symbols_find(symbols, 0xffffffff810000ff, &found));
	assert_false(kernel_symbols_find(symbols, 0xffffffff81000300, &found));
	assert_false(kernel_symbols_find(symbols, 0xffffffff81000400, &found));
	assert_false(kernel_symbols_find(symbols, 0xffffffffc0004000, &found));
	kernel_symbols_destroy(symbols);

	assert_null(kernel_symbols_of("0000000000000000 T schedule\n", &err));
	assert_non_null(strstr(err.text, "kptr_restrict"));
}

static void newest_whole_line_names_generated_code(void **state)
{
	struct error err;
	AUTO_CLOSE int fd = file_create_temporary(&err);
	AUTO(jit_symbols_deinit) struct jit_symbols symbols = { 0 };
	uint64_t start;

	append(fd, "0x7f0ff0 0x20 JS:~draw game.js:3\r\nnonsense\n\n7f1000 8 rep");
	jit_symbols_update(&symbols, fd);
	assert_string_equal(jit_symbols_find(&symbols, 0x7f1004, &start), "JS:~draw game.js:3");
	assert_int_equal(start, 0x7f0ff0);
	assert_null(jit_symbols_find(&symbols, 0x7f1010, NULL));
	append(fd, "laced\n");
	jit_symbols_update(&symbols, fd);
	assert_string_equal(jit_symbols_find(&symbols, 0x7f1004, NULL), "replaced");
}

static void module_outlives_the_truncation_of_its_file(void **state)
{
	struct error err;
	struct unwind_library *library = unwind_library_create(&err);

	if (!library)
		skip();

	AUTO_BUFFER struct buffer image = { 0 }, name = { 0 };
	AUTO_CLOSE int fd = file_create_temporary(&err);
	bool found = false;

	assert_int_equal(file_load(AT_FDCWD, "tests/fuzz/cases/elf/x86_64", 1 << 20, &image, &err),
			 0);
	assert_int_equal(file_write_fully(fd, image.data, image.size), 0);

	struct module *module = module_create(library, fd, -1, NULL, &err);

	assert_non_null(module);
	assert_int_equal(ftruncate(fd, 0), 0);
	for (uint64_t offset = 0, address; offset < image.size; offset++)
		found |= module_address(module, offset, &address) &&
			 module_function(module, address, &name, NULL) &&
			 bytes_is(buffer_bytes(&name), "leaf");
	assert_true(found);
	assert_null(module_create(library, fd, -1, "/lib/empty.so", &err));
	assert_non_null(strstr(err.text, "/lib/empty.so"));
	module_destroy(module);
	unwind_library_destroy(library);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(suffixes_and_versions_are_removed),
		cmocka_unit_test(symbols_are_demangled_within_a_bound),
		cmocka_unit_test(kernel_functions_end_at_the_next_symbol),
		cmocka_unit_test(newest_whole_line_names_generated_code),
		cmocka_unit_test(module_outlives_the_truncation_of_its_file),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
