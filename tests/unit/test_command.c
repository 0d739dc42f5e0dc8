/* Times a command without a timekeeper, and in a time namespace that is not the recorder's. */
#include <fcntl.h>
#include <sched.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/wait.h>

#include <cmocka.h>

#include "format/base/file.h"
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
	struct command_setup setup = { .argv = argv, .signals = &signals, .inherited_fd = -1 };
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

/* A freeze sends no signal, and shows only as another sleep. */
static void a_freeze_gives_bounds_without_a_timekeeper(void **state)
{
	char program[] = "sleep", seconds[] = "0.05";
	char *argv[] = { program, seconds, NULL };
	struct signals signals;
	struct command_setup setup = { .argv = argv, .signals = &signals, .inherited_fd = -1 };
	struct command command;
	struct error err;
	siginfo_t info;

	(void)state;
	assert_int_equal(signals_init(&signals, &err), 0);
	assert_int_equal(command_init(&command, &setup, &err), 0);
	timekeeper_deinit(&command.timekeeper);
	assert_int_equal(command_release(&command, &err), 0);
	command_before_wait(&command);
	assert_int_equal(waitid(P_PID, command.pid, &info, WEXITED | WNOWAIT), 0);

	int64_t most_ns = clock_now_ns() - *command.started_ns;

	usleep(20000);
	usleep(20000);
	command_after_wait(&command, &(struct stop_request){ 0 });
	assert_in_range(command_wall_min_ns(&command), 0, most_ns);
	command_deinit(&command);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		/* This one is first, since the clock's offset is read only once. */
		cmocka_unit_test(wall_time_ignores_the_childrens_offset),
		cmocka_unit_test(a_freeze_gives_bounds_without_a_timekeeper),
	};

	AUTO_CLOSE int own = open("/proc/self/ns/time", O_RDONLY | O_CLOEXEC);
	int failures = cmocka_run_group_tests(tests, NULL, NULL);

	/* LeakSanitizer starts a thread at exit, which Linux 6.1 refuses with two namespaces. */
	(void)setns(own, NEW_TIME_NAMESPACE);
	return failures;
}
