/* The options of fenceline convert. */
#include "analyze/export/log/convert.h"

#include "analyze/commands/command.h"
#include "analyze/input/guard.h"

static int run_convert(int argc, char **argv, struct error *err)
{
	AUTO_LIST string_list inputs = { 0 };
	AUTO_FILE_LIST struct file_list files = { 0 };
	AUTO_RECORDINGS struct recordings recordings = { 0 };
	const char *output = NULL;
	struct time_window window = { 0 };
	AUTO_LIST string_list kept = { 0 };
	const char *frame_marker = NULL;
	bool anonymize = false;
	const struct command_option options[] = {
		{ "output", 'o', "LOG", "The log to write; - is standard output",
		  .value = &output },
		WINDOW_OPTIONS(window),
		{ "anonymize", 0, NULL,
		  "Replace names and addresses, so that the log can be published",
		  .flag = &anonymize },
		{ "keep", 0, "NAME", "With --anonymize, leave this name as it is; may be repeated",
		  .values = &kept },
		{ "frame-marker", 0, "REGEX",
		  "With --anonymize, markers that match become 'frame N'", .value = &frame_marker },
		{ 0 },
	};
	int status = command_parse(&convert_command, options, argc, argv, &inputs, err);

	if (status <= 0)
		return status;
	if (!inputs.count || !output)
		return command_misuse(&convert_command, err, "convert takes one input and -o LOG");
	if (!anonymize && (kept.count || frame_marker))
		return command_misuse(&convert_command, err,
				      "--keep and --frame-marker need --anonymize");
	if (command_settle_window(&window, err) < 0 ||
	    file_list_init(&files, &inputs, false, err) < 0 ||
	    guard_inputs(output, &files.paths, err) < 0 ||
	    recordings_init(&recordings, &files, err) < 0 ||
	    command_require_one(&convert_command, &recordings, err) < 0)
		return -1;
	return convert_recording(
		&recordings, &window,
		anonymize ? &(struct anonymize_options){ kept, frame_marker } : NULL, output, err);
}

const struct command convert_command = {
	.name = "convert",
	.operands = "INPUT|PIECE... -o LOG",
	.summary = "Write any input as a log; from a damaged one, what can be saved",
	.examples = "  fenceline convert trace.dat -o trace.fln\n"
		    "  fenceline convert run.fln --anonymize --keep Xorg -o public.fln\n",
	.run = run_convert,
};
