/* The options of fenceline verify. */
#include "analyze/runs/verify.h"

#include "analyze/commands/command.h"

static int run_verify(int argc, char **argv, struct error *err)
{
	AUTO_LIST string_list inputs = { 0 };
	AUTO_FILE_LIST struct file_list files = { 0 };
	AUTO_RECORDINGS struct recordings recordings = { 0 };
	bool damaged;
	int status = command_parse(&verify_command, &(struct command_option){ 0 }, argc, argv,
				   &inputs, err);

	if (status <= 0)
		return status;
	if (!inputs.count)
		return command_misuse(&verify_command, err, "verify takes one input");
	if (file_list_init(&files, &inputs, false, err) < 0 ||
	    recordings_init(&recordings, &files, err) < 0 ||
	    command_require_one(&verify_command, &recordings, err) < 0 ||
	    verify_recording(&recordings, &damaged, err) < 0)
		return -1;
	return damaged ? ENDING_BAD : ENDING_GOOD;
}

const struct command verify_command = {
	.name = "verify",
	.operands = "INPUT|PIECE...",
	.summary = "Say whether an input is whole, and what is missing from it",
	.examples = "  fenceline verify fenceline.fln    # exit status 1 if it is damaged\n",
	.run = run_verify,
};
