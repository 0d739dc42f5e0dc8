/*
 * An existing file is replaced only if that loses nothing: it is empty, or it is a log of the same
 * recording and the new log holds all of it. So converting the same input again works.
 */
#include "analyze/export/log/convert.h"

#include "analyze/base/staged_file.h"
#include "analyze/input/guard.h"
#include "analyze/runs/identity.h"
#include "format/base/text.h"
#include "format/log/writer.h"

static int put_block(void *context, const struct block_header *header, struct bytes block,
		     struct error *err)
{
	struct staged_file *file = context;

	(void)header;
	fwrite(block.data, 1, block.size, file->stream);
	return staged_file_flush(file, err);
}

static int copy_records(struct input *input, struct log_writer *writer,
			struct anonymizer *anonymizer, struct progress *progress,
			struct run_identity *ret, struct error *err)
{
	struct record record;
	bool ended = false;
	int status;

	while ((status = input_next(input, &record, err)) > 0) {
		ended |= record.type == RECORD_END;
		if (identity_observe(ret, &record, err) < 0 ||
		    (anonymizer ? anonymizer_put(anonymizer, &record, err)
				: log_writer_put(writer, &record, err)) < 0)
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
	identity_finish(ret, NULL);
	if (ret->damaged)
		text_message("warning: %s is damaged or cut off; the log holds what could be saved",
			     input_name(input));

	/* The new log is whole, though the run is not: its gap rows say so. */
	record = (struct record){ RECORD_END, .end.recorder_cpu_ns = UNKNOWN };
	return ended ? log_writer_flush(writer, err) : log_writer_put(writer, &record, err);
}

/* Returns 1 with @ret set if @path is a log of the recording @id, 0 if it is empty, or -1. */
static int read_existing(const char *path, struct run_id id, struct run_identity *ret,
			 struct error *err)
{
	AUTO_FREE char *name = strdup(path);
	struct input_file file = { name, path, .size = path_regular_size(path) };

	if (!name)
		return error_no_memory(err);
	if (file.size <= 0)
		return 0;
	if (recognize_path(path, &file.type, err) < 0)
		return -1;
	if (file.type.format != &log_input) {
		if (guard_recordings(path, err) < 0)
			return -1;
		return error_set(
			err, "%s exists and is not a log; remove it, or name another output", path);
	}

	struct error ignored;
	AUTO_INPUT struct input *input = input_open((struct input_file *[]){ &file }, 1, &ignored);
	struct run_id existing = input ? input_run_id(input) : id;

	if (!input || memcmp(&existing, &id, sizeof(id)) != 0)
		return error_set(err,
				 "%s is another recording; name another output, or remove it first",
				 path);
	return identity_measure(input, ret, err) < 0 ? -1 : 1;
}

/* The bad bytes in a damaged log may be anything, such as a second recording. */
static bool may_replace(const struct run_identity *new, const struct run_identity *existing)
{
	enum run_relation relation = identity_relate(new, existing);

	return relation == RUN_SAME || (relation == RUN_MORE && !existing->damaged);
}

int convert_recording(const struct recordings *from, const struct time_window *window,
		      const struct anonymize_options *anonymize, const char *path,
		      struct error *err)
{
	AUTO_INPUT struct input *input = recording_open_window(from->list.items, window, err);
	AUTO_STAGED_FILE struct staged_file file = { 0 };
	AUTO_IDENTITY struct run_identity existing = { 0 };
	AUTO_IDENTITY struct run_identity new = { 0 };
	AUTO_PROGRESS struct progress progress;

	progress_init(&progress);
	recordings_begin_progress(from, &progress, "converting");

	if (!input)
		return -1;

	struct run_id id = anonymize ? anonymizer_run_id(input_run_id(input)) : input_run_id(input);
	int exists = read_existing(path, id, &existing, err);

	if (exists < 0 || staged_file_init(&file, path, err) < 0)
		return -1;
	if (isatty(fileno(file.stream)))
		return error_set(
			err, "a log is binary, and the output is a terminal; name a file with -o");

	struct log_writer *writer =
		log_writer_create(id, (struct block_sink){ put_block, &file }, err);
	AUTO_ANONYMIZER struct anonymizer *anonymizer =
		writer && anonymize ? anonymizer_create(anonymize, writer, err) : NULL;
	int status = writer && (anonymizer || !anonymize)
			     ? copy_records(input, writer, anonymizer, &progress, &new, err)
			     : -1;

	log_writer_destroy(writer);
	if (status < 0)
		return -1;
	if (exists && !may_replace(&new, &existing))
		return error_set(err,
				 "%s may hold parts of the recording that %s lacks; "
				 "name another output, or remove it first",
				 path, input_name(input));
	if (staged_file_commit(&file, err) < 0)
		return -1;
	if (anonymizer)
		anonymizer_print_summary(anonymizer);
	return 0;
}
