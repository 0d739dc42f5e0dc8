/* fenceline-record: chooses the action, and turns its outcome into an exit status. */
#include <errno.h>
#include <fcntl.h>

#include "format/base/text.h"
#include "record/command.h"
#include "record/dry_run.h"
#include "record/event_names/list.h"
#include "record/recording.h"
#include "record/targets.h"

/* A closed standard descriptor would be given to the log, and messages would land in it. */
static int fill_standard_descriptors(struct error *err)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
		if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDONLY | O_CLOEXEC) < 0)
			return error_errno(err, errno, "cannot open /dev/null");
	}
	return 0;
}

/* The caller chooses the command, the output and the registers, so this would give away root. */
static int refuse_borrowed_identity(struct error *err)
{
	if (getuid() != geteuid() || getgid() != getegid())
		return error_set(err, "refusing to run setuid or setgid; remove the bit with "
				      "'chmod ug-s', and use sudo");
	return 0;
}

/* Returns the exit status, or -1. */
static int run(const struct options *options, struct error *err)
{
	switch (options->action) {
	case ACTION_RECORD:
		return recording_run(options, err);
	case ACTION_CHECK:
		recording_check(options, stdout);
		break;
	case ACTION_LIST:
		if (event_list_print(options, stdout, err) < 0)
			return -1;
		break;
	case ACTION_DRY_RUN:
		if (dry_run_print(options, stdout, err) < 0)
			return -1;
		break;
	case ACTION_HELP:
		options_print_help(stdout);
		break;
	case ACTION_VERSION:
		puts("fenceline-record " FENCELINE_VERSION);
		break;
	}
	if (fflush(stdout) != 0)
		return error_errno(err, errno, "cannot write to standard output");
	return 0;
}

int main(int argc, char **argv)
{
	AUTO(options_deinit) struct options options = { 0 };
	struct error err;
	int status = -1;

	if (refuse_borrowed_identity(&err) == 0 && fill_standard_descriptors(&err) == 0 &&
	    options_init(&options, argc, argv, &err) == 0 && targets_resolve(&options, &err) == 0)
		status = run(&options, &err);
	if (status >= 0)
		return status;
	text_message("%s", err.text);
	return STATUS_RECORDER_FAILED;
}
