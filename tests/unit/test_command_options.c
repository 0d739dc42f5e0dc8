/* A command's table may hold any number of options. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#include <cmocka.h>

#include "analyze/commands/command.h"

#define OPTION_COUNT 300

static void the_last_of_many_options_is_taken(void **state)
{
	struct command_option options[OPTION_COUNT + 1] = { 0 };
	char names[OPTION_COUNT][24];
	bool given[OPTION_COUNT] = { false };
	char *argv[] = { (char[]){ "many" }, (char[]){ "--option-299" }, NULL };
	const struct command command = { .name = "many" };
	AUTO_LIST string_list operands = { 0 };
	struct error err;

	for (int i = 0; i < OPTION_COUNT; i++) {
		snprintf(names[i], sizeof(names[i]), "option-%03d", i);
		options[i] = (struct command_option){ .name = names[i], .flag = &given[i] };
	}
	assert_int_equal(command_parse(&command, options, 2, argv, &operands, &err), 1);
	for (int i = 0; i < OPTION_COUNT; i++)
		assert_int_equal(given[i], i == 299);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_last_of_many_options_is_taken),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
