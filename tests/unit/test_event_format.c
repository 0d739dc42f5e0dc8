/* Tracepoint formats and access to their fields. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <fcntl.h>
#include <glob.h>

#include "format/base/file.h"
#include "format/ftrace/event_format.h"
#include "tests/unit/support/random.h"

#define HEAD "name: 9p_event\nID: 7\nformat:\n"

static const char sample[] =
	HEAD "\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n"
	     "\n"
	     "\tfield:short delta;\toffset:2;\tsize:2;\tsigned:1;\n"
	     "\tfield:__data_loc char[] ring;\toffset:4;\tsize:4;\tsigned:1;\n"
	     "\tfield:__rel_loc char[] path;\toffset:8;\tsize:4;\tsigned:1;\n"
	     "\tfield:char comm[2];\toffset:12;\tsize:2;\tsigned:1;\n"
	     "\tfield:char buf[];\toffset:14;\tsize:0;\tsigned:1;\n"
	     "\n"
	     "print fmt: \"%s\n\", broken((REC->\n";

static struct event_format *parse(struct bytes text, bool big_endian, struct error *err)
{
	struct record_format format = { bytes_of("test"), text };
	struct record_layout layout = { big_endian, 8, 16 };

	return event_format_create(&format, &layout, err);
}

static void check_text(const struct event_format *format, const char *name, struct bytes payload,
		       const char *expected)
{
	struct bytes text;

	assert_int_equal(event_field_bytes(event_format_text(format, name), payload, &text),
			 expected != NULL);
	if (expected)
		assert_true(bytes_is(text, expected));
}

static void fields_read_in_both_byte_orders_and_within_bounds(void **state)
{
	for (int big_endian = 0; big_endian < 2; big_endian++) {
		char data[] = "............abgfx\0tmp";
		struct bytes payload = { data, sizeof(data) };
		struct error err;
		struct event_format *format = parse(bytes_of(sample), big_endian, &err);
		uint64_t value = 0;

		assert_non_null(format);
		assert_string_equal(format->name, "9p_event");
		assert_int_equal(format->id, 7);
		store_uint(data + 2, 2, big_endian, 0xfffe);
		store_uint(data + 4, 4, big_endian, 4 << 16 | 14);
		store_uint(data + 8, 4, big_endian, 4 << 16 | 6);

		assert_true(event_field_integer(event_format_integer(format, "delta"), payload,
						&value));
		assert_int_equal((int64_t)value, -2);
		assert_null(event_format_integer(format, "ring"));
		check_text(format, "delta", payload, NULL);
		check_text(format, "ring", payload, "gfx");
		check_text(format, "path", payload, "tmp");
		check_text(format, "comm", payload, "ab");
		check_text(format, "buf", payload, "gfx");
		payload.size = 16;
		check_text(format, "ring", payload, NULL);
		check_text(format, "path", payload, NULL);
		check_text(format, "buf", payload, "gf");
		event_format_destroy(format);
	}
}

static void odd_declarations_are_understood(void **state)
{
	static const struct {
		const char *declaration;
		int size;
		enum field_kind kind;
	} cases[] = {
		{ "char x[TASK_COMM_LEN]", 16, FIELD_CHARS },
		{ "char x[(32 + 1) * 2]", 66, FIELD_CHARS },
		{ "char[16] x", 16, FIELD_CHARS },
		{ "char x", 0, FIELD_CHARS },
		{ "char x", 1, FIELD_INTEGER },
		{ "unsigned char x[6]", 6, FIELD_OTHER },
		{ "__u8 x[sizeof(struct sockaddr_in6)]", 28, FIELD_OTHER },
		{ "u32 x[2][1]", 8, FIELD_OTHER },
		{ "const char * x[2]", 16, FIELD_OTHER },
		{ "struct pair x", 8, FIELD_OTHER },
		{ "uuid_t x", 16, FIELD_OTHER },
		{ "const char *const * x", 8, FIELD_INTEGER },
		{ "char __attribute__((btf_type_tag(\"user\"))) * x", 8, FIELD_INTEGER },
		{ "void (*x)(struct work *)", 4, FIELD_INTEGER },
		{ "__data_loc x", 2, FIELD_DATA_LOC },
		{ "__data_loc u64[] x", 4, FIELD_OTHER },
		{ "__data_loc cpumask_t x", 4, FIELD_OTHER },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		AUTO_BUFFER struct buffer text = { 0 };
		struct error err;

		buffer_printf(&text, HEAD "\tfield:%s;\toffset:8;\tsize:%d;\n",
			      cases[i].declaration, cases[i].size);

		struct event_format *format = parse(buffer_bytes(&text), false, &err);
		assert_non_null(format);
		assert_string_equal(format->fields[0].name, "x");
		assert_int_equal(format->fields[0].size, cases[i].size);
		assert_int_equal(format->fields[0].kind, cases[i].kind);
		event_format_destroy(format);
	}
}

static void malformed_formats_are_refused_by_name(void **state)
{
	static const char *const bad[] = {
		HEAD,
		HEAD "\tfield:char comm[",
		HEAD "\tfield:int x;\toffset:8;\tsize:4",
		HEAD "\tfield:int x;\toffset:-8;\tsize:4;\n",
		HEAD "\tfield:int *;\toffset:8;\tsize:4;\n",
		HEAD "\tfield:__data_loc char[] x;\toffset:8;\tsize:3;\n",
		"name: 9p_event\nID: 65536\nformat:\n\tfield:int x;\toffset:8;\tsize:4;\n",
	};
	struct error err;

	for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
		assert_null(parse(bytes_of(bad[i]), false, &err));
		assert_non_null(strstr(err.text, "test:9p_event"));
	}
}

static void mutated_formats_are_refused_or_safe(void **state)
{
	static const char alphabet[] = "[]()*;: \t\n\"09_x.\xff";
	struct random r = { 1 };

	for (int round = 0; round < 20000; round++) {
		char text[sizeof(sample)], data[24];
		size_t size = round % 4 ? sizeof(text) : random_below(&r, sizeof(text));
		struct error err;
		struct bytes got;

		memcpy(text, sample, sizeof(text));
		for (int i = 0; i <= round % 3; i++) {
			size_t at = random_below(&r, sizeof(text));

			text[at] = alphabet[random_below(&r, sizeof(alphabet))];
		}
		random_fill(&r, data, sizeof(data));

		struct event_format *format = parse((struct bytes){ text, size }, false, &err);
		for (size_t i = 0; format && i < format->field_count; i++) {
			if (event_field_bytes(&format->fields[i],
					      (struct bytes){ data, sizeof(data) }, &got))
				assert_true(!got.size ||
					    got.data + got.size <= data + sizeof(data));
		}
		event_format_destroy(format);
	}
}

static void check_files(const char *pattern)
{
	AUTO_BUFFER struct buffer text = { 0 };
	struct error err;
	glob_t found;

	if (glob(pattern, GLOB_BRACE, NULL, &found) != 0) {
		print_message("needs %s\n", pattern);
		skip();
		return;
	}
	for (size_t i = 0; i < found.gl_pathc; i++) {
		size_t fields = 0;

		assert_int_equal(file_load(AT_FDCWD, found.gl_pathv[i], 1 << 20, &text, &err), 0);
		for (const char *at = buffer_string(&text); (at = strstr(at, "\tfield:")); at++)
			fields++;

		struct event_format *format = parse(buffer_bytes(&text), false, &err);
		if (format)
			assert_int_equal(format->field_count, fields);
		else
			fail_msg("%s: %s", found.gl_pathv[i], err.text);
		event_format_destroy(format);
	}
	globfree(&found);
}

static void formats_of_other_kernels_parse(void **state)
{
	check_files("../shared/data/formats/{*,*/*,*/*/*}/*format");
}

static void formats_of_this_kernel_parse(void **state)
{
	check_files("/sys/kernel/tracing/events/*/*/format");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(fields_read_in_both_byte_orders_and_within_bounds),
		cmocka_unit_test(odd_declarations_are_understood),
		cmocka_unit_test(malformed_formats_are_refused_by_name),
		cmocka_unit_test(mutated_formats_are_refused_or_safe),
		cmocka_unit_test(formats_of_other_kernels_parse),
		cmocka_unit_test(formats_of_this_kernel_parse),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
