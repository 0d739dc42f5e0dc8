/* fenceline record: becomes the recorder. */

#include "analyze/base/launcher.h"
#include "analyze/commands/command.h"

static int run_record(int argc, char **argv, struct error *err)
{
	(void)argc;
	return recorder_exec(argv, err);
}

const struct command record_command = {
	.name = "record",
	.summary = "Record a run, with fenceline-record",
	.run = run_record,
};
