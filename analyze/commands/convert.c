/* fenceline convert: any input as a log. What a damaged input lost stays marked as a gap. */
#include <fcntl.h>
#include <sys/stat.h>

#include "analyze/base/staged_file.h"
#include "analyze/commands/command.h"
#include "analyze/input/input.h"
#include "analyze/runs/recordings.h"
#include "format/base/file.h"
#include "format/base/text.h"
#include "format/log/reader.h"
#include "format/log/writer.h"

static int put_block(void *context, const struct block_header *header, struct bytes block,
		     struct error *err)
{
	struct staged_file *file = context;

	(void)header;
	fwrite(block.data, 1, block.size, file->stream);
	return staged_file_flush(file, err);
}

static int copy_records(struct input *input, struct log_writer *writer, struct progress *progress,
			struct error *err)
{
	struct record record;
	bool damaged = false, ended = false;
	int status;

	while ((status = input_next(input, &record, err)) > 0) {
		damaged |= record.type == RECORD_GAP && bytes_is(record.gap.source, GAP_SOURCE_LOG);
		ended |= record.type == RECORD_END;
		if (log_writer_put(writer, &record, err) < 0)
			return -1;
		if (!progress->enabled)
			continue;
		progress->done_size = input_position(input);
		if (!input_position_is_in_file(input))
			progress->total_size = 0;
		progress_update(progress);
	}
	progress_erase(progress);
	if (status < 0)
		return -1;
	if (damaged)
		text_message("warning: %s is damaged or cut off; the log holds what could be saved",
			     input_name(input));

	/* The new log is whole, though the run is not: its gap rows say so. */
	record = (struct record){ RECORD_END, .end.recorder_cpu_ns = UNKNOWN };
	return ended ? log_writer_flush(writer, err) : log_writer_put(writer, &record, err);
}

/* A slip of the hand must not cost a database or a trace. */
static int check_replaceable(const char *path, struct error *err)
{
	char start[4096];
	struct stat status;

	if (strcmp(path, "-") == 0 || stat(path, &status) < 0 || !S_ISREG(status.st_mode) ||
	    !status.st_size)
		return 0;

	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t size = fd < 0 ? -1 : file_read_fully(fd, start, sizeof(start));
	if (size > 0 && log_recognize((struct bytes){ start, (size_t)size }))
		return 0;
	return error_set(err, "%s exists and is not a log; remove it, or name another output",
			 path);
}

static int convert(const recording_list *from, const char *to, struct error *err)
{
	AUTO(input_close_guard) struct input *input = recording_open(from->items, err);
	AUTO_STAGED_FILE struct staged_file file = { 0 };
	AUTO_PROGRESS struct progress progress;

	progress_init(&progress);
	recordings_begin_progress(from, &progress, "converting");
	if (!input || check_replaceable(to, err) < 0 || staged_file_init(&file, to, err) < 0)
		return -1;
	if (isatty(fileno(file.stream)))
		return error_set(
			err, "a log is binary, and the output is a terminal; name a file with -o");

	struct log_writer *writer = log_writer_create(input_run_id(input),
						      (struct block_sink){ put_block, &file }, err);
	int status = writer ? copy_records(input, writer, &progress, err) : -1;
	log_writer_destroy(writer);
	return status < 0 ? -1 : staged_file_commit(&file, err);
}

static int run_convert(int argc, char **argv, struct error *err)
{
	AUTO_LIST string_list inputs = { 0 };
	AUTO_RECORDINGS recording_list recordings = { 0 };
	const char *output = NULL;
	const struct command_option options[] = {
		{ "output", 'o', "LOG", "The log to write; - is standard output",
		  .value = &output },
		{ 0 },
	};
	int status = command_parse(&convert_command, options, argc, argv, &inputs, err);

	if (status <= 0)
		return status;
	if (!inputs.count || !output)
		return command_misuse(&convert_command, err, "convert takes one input and -o LOG");
	if (command_check_output(output, &inputs, err) < 0 ||
	    recordings_init_one(&recordings, &convert_command, &inputs, err) < 0)
		return -1;
	return convert(&recordings, output, err);
}

const struct command convert_command = {
	.name = "convert",
	.operands = "INPUT|PIECE... -o LOG",
	.summary = "Write any input as a log; from a damaged one, what can be saved",
	.examples = "  fenceline convert trace.dat -o trace.fln\n",
	.run = run_convert,
};
