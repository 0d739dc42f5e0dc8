/* Times a command whose time namespace is not the recorder's. */
#include <sched.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#include <cmocka.h>

#include "record/command.h"
#include "record/system/clock.h"

#define NEW_TIME_NAMESPACE 0x80 /* CLONE_NEWTIME */

/* Only our children enter it, as after `unshare --time` on Linux 6.1. */
static bool put_children_ahead(void)
{
	FILE *file = unshare(NEW_TIME_NAMESPACE) ? NULL : fopen("/proc/self/timens_offsets", "we");

	if (!file)
		return false;
	(void)fputs("monotonic 3600 0\n", file);
	return fclose(file) == 0;
}

static void wall_time_ignores_the_childrens_offset(void **state)
{
	char program[] = "sleep", seconds[] = "0.05";
	char *argv[] = { program, seconds, NULL };
	struct signals signals;
	struct command_setup setup = { .argv = argv, .signals = &signals };
	struct command command;
	struct record_usage usage;
	struct error err;

	(void)state;
	if (!put_children_ahead()) {
		print_message("needs root and time namespaces\n");
		skip();
	}

	int64_t before_ns = clock_read_ns(CLOCK_MONOTONIC);

	assert_int_equal(signals_init(&signals, &err), 0);
	assert_int_equal(command_init(&command, &setup, &err), 0);
	assert_int_equal(command_release(&command, &err), 0);
	assert_true(command_wait(&command, &signals, NEVER, &usage));
	command_deinit(&command);
	assert_in_range(usage.wall_ns, 50 * NS_PER_MS, clock_read_ns(CLOCK_MONOTONIC) - before_ns);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(wall_time_ignores_the_childrens_offset),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
