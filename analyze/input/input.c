/*
 * Recognises an input by its first bytes, and yields its records. A log is streamed, so it may come
 * from a live pipe, or in pieces. Every other format is mapped.
 */
#include "analyze/input/input.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "analyze/input/content.h"
#include "format/base/file.h"
#include "format/base/map.h"
#include "format/log/reader.h"

/* If a log's first header is damaged, the second lies within this many bytes. */
#define LOG_SEARCH_SIZE (BLOCK_MAX_SIZE + 2 * BLOCK_HEADER_SIZE)

/* recognize() is shown the first MAGIC_SIZE bytes or more, or all of a shorter file. */
static const struct input_format *const formats[] = {
	&tracedat_input,
	&text_input,
};

/* Files that are easily taken for an input. */
static const struct foreign_format {
	const char *magic;
	const char *message;
} foreign_formats[] = {
	{ "SQLite format 3",
	  "is a SQLite database, not a recording; give the log or trace.dat that it was made from" },
	{ "PERFILE2", "is a perf.data file; record with fenceline-record or trace-cmd instead" },
	{ "2ELIFREP", "is a perf.data file; record with fenceline-record or trace-cmd instead" },
};

struct input {
	struct content content; /* its wrappers' damage is cleared once it has been yielded */
	struct run_id run_id;
	uint64_t position;

	bool started;
	int64_t watermark_ns;
	bool has_held;
	struct record held; /* comes after the gap for that damage */

	struct log_reader *log;
	bool wants_only_log;
	const char *const *later_paths; /* of the pieces that are yet to be opened */
	size_t later_count;
	struct content piece;	 /* the latest of them to be opened */
	struct content *current; /* the one whose bytes are being read */

	const struct input_format *format;
	void *reader;
};

/* Returns 1 if a block header lies near the start, else 0, or -1. */
static int search_for_log(struct input *input, struct error *err)
{
	for (size_t from = 0; from < LOG_SEARCH_SIZE;) {
		size_t size = input->content.head.size;

		if (log_recognize((struct bytes){ input->content.head.data + from, size - from }))
			return 1;
		from = size - MIN(size, BLOCK_HEADER_SIZE);

		ssize_t count = content_extend_head(&input->content, err);

		if (count <= 0)
			return (int)count;
	}
	return 0;
}

static bool is_input(struct bytes head)
{
	for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
		if (formats[i]->recognize(head))
			return !formats[i]->confirm || formats[i]->confirm(head);
	}
	return log_recognize(head);
}

static int open_next_piece(struct input *input, struct error *err)
{
	struct content *piece = input->current = &input->piece;

	content_deinit(piece);
	input->later_count--;
	if (content_init(piece, *input->later_paths++, err) < 0)
		return -1;
	return content_reach(piece, is_input, err) < 0 ? error_context(err, "%s", piece->name) : 0;
}

/* A struct byte_source that gives the input, and then each later piece. */
static ssize_t read_pieces(void *context, void *data, size_t size, struct error *err)
{
	struct input *input = context;

	for (;;) {
		ssize_t count = content_read(input->current, data, size, err);

		input->position += (uint64_t)MAX(count, 0);
		if (count || !input->later_count)
			return count;
		if (open_next_piece(input, err) < 0)
			return -1;
	}
}

static int open_log(struct input *input, struct error *err)
{
	input->log = log_reader_create((struct byte_source){ read_pieces, input }, err);
	if (!input->log)
		return -1;
	input->run_id = log_reader_run_id(input->log);
	return 0;
}

static struct run_id hash_content(struct mapping *m)
{
	uint64_t low = 0;
	uint64_t high = m->file.size;
	struct run_id id;

	for (size_t at = 0, size; at < m->file.size; at += size) {
		size = MIN(m->file.size - at, MAPPING_TRIM_SIZE);
		low = hash_bytes((struct bytes){ m->file.data + at, size }, low);
		high = hash_u64(high + low);
		mapping_touch(m, size);
	}
	store_uint(id.bytes, 8, false, low);
	store_uint(id.bytes + 8, 8, false, high);
	return id;
}

static int open_mapped(struct input *input, const struct input_format *format, struct error *err)
{
	if (content_map(&input->content, err) < 0)
		return -1;
	input->reader = format->create(input->content.mapping.file, err);
	if (!input->reader)
		return -1;
	input->format = format;
	format->allow_trimming(input->reader);
	input->run_id = hash_content(&input->content.mapping);
	return 0;
}

static int refuse(const struct input *input, struct error *err)
{
	if (input->content.head.size < BLOCK_HEADER_SIZE)
		return error_set(
			err,
			"%s is too short to be a Fenceline log, a trace.dat or trace text; "
			"if it was cut off, copy or record it again",
			input->content.name);
	return error_set(err,
			 "%s is not a Fenceline log, a trace.dat or trace text; "
			 "record one with fenceline-record or trace-cmd",
			 input->content.name);
}

static int open_content(struct input *input, struct error *err)
{
	if (content_reach(&input->content, is_input, err) < 0)
		return error_context(err, "%s", input->content.name);
	if (input->content.head.size == 0)
		return error_set(err, "%s is empty; check that the recorder ran, and record again",
				 input->content.name);

	struct bytes head = buffer_bytes(&input->content.head);

	for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
		if (!formats[i]->recognize(head))
			continue;
		if (input->wants_only_log)
			return error_set(err, "%s is not a log", input->content.name);
		if (open_mapped(input, formats[i], err) < 0)
			return error_context(err, "%s", input->content.name);
		return 0;
	}
	for (size_t i = 0; i < ARRAY_SIZE(foreign_formats); i++) {
		if (bytes_consume(&head, foreign_formats[i].magic))
			return error_set(err, "%s %s", input->content.name,
					 foreign_formats[i].message);
	}

	int found = search_for_log(input, err);

	if (found == 0)
		return refuse(input, err);
	if (found < 0 || open_log(input, err) < 0)
		return error_context(err, "%s", input->content.name);
	return 0;
}

static struct input *create_input(const char *path, struct error *err)
{
	AUTO(input_close_guard) struct input *input = allocate(1, sizeof(*input), err);

	if (!input)
		return NULL;
	input->piece.fd = -1;
	input->current = &input->content;
	return content_init(&input->content, path, err) < 0 ? NULL : take_pointer(&input);
}

static int add_later_pieces(struct input *input, const char *const *paths, size_t count,
			    struct error *err)
{
	char *name;

	if (asprintf(&name, "%s and %zu more piece%s", input->content.name, count,
		     count == 1 ? "" : "s") < 0)
		return error_no_memory(err);
	free(input->content.name);
	input->content.name = name;
	input->later_paths = paths;
	input->later_count = count;
	return 0;
}

struct input *input_open_joined(const char *const *paths, size_t count, struct error *err)
{
	AUTO(input_close_guard) struct input *input = create_input(paths[0], err);

	if (!input || (count > 1 && add_later_pieces(input, paths + 1, count - 1, err) < 0))
		return NULL;
	if (open_content(input, err) < 0) {
		if (input->content.unwrapping.damage)
			error_add_context(err, "%s", input->content.unwrapping.damage);
		return NULL;
	}
	return take_pointer(&input);
}

struct input *input_open(const char *path, struct error *err)
{
	return input_open_joined(&path, 1, err);
}

static struct input *open_only_log(const char *path, struct error *err)
{
	AUTO(input_close_guard) struct input *input = create_input(path, err);

	if (!input)
		return NULL;
	input->wants_only_log = true;
	return open_content(input, err) < 0 ? NULL : take_pointer(&input);
}

bool input_is_recording(const char *path)
{
	struct stat status;
	char data[BLOCK_HEADER_SIZE];

	if (stat(path, &status) < 0 || !S_ISREG(status.st_mode))
		return false;

	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	struct bytes head = { data, sizeof(data) };

	return fd >= 0 && file_read_fully(fd, data, sizeof(data)) == sizeof(data) &&
	       (log_recognize(head) || tracedat_input.recognize(head));
}

bool input_identify_log(const char *path, struct run_id *ret)
{
	struct error ignored; /* it comes again when the input is opened to be used */
	struct stat status;

	if (strcmp(path, "-") == 0 || stat(path, &status) < 0 || !S_ISREG(status.st_mode))
		return false;

	AUTO(input_close_guard) struct input *input = open_only_log(path, &ignored);
	if (input)
		*ret = input->run_id;
	return input;
}

int input_measure_log(const char *path, struct log_extent *ret, struct error *err)
{
	AUTO(input_close_guard) struct input *input = open_only_log(path, err);

	if (!input)
		return -1;
	return log_reader_measure(input->log, ret, err) < 0 ? error_context(err, "%s", path) : 0;
}

void input_close(struct input *input)
{
	if (!input)
		return;
	if (input->log)
		log_reader_destroy(input->log);
	if (input->reader)
		input->format->destroy(input->reader);
	content_deinit(&input->piece);
	content_deinit(&input->content);
	free(input);
}

const char *input_name(const struct input *input)
{
	return input->content.name;
}

struct run_id input_run_id(const struct input *input)
{
	return input->run_id;
}

uint64_t input_position(const struct input *input)
{
	return input->position;
}

bool input_position_is_in_file(const struct input *input)
{
	return input->log && !input->current->was_wrapped;
}

bool input_may_warn(const struct input *input)
{
	return input->format == &text_input;
}

/*
 * Puts the gap for a wrapper's damage before @record, if its time has come: at the start if any
 * byte may be wrong, else at the end. A log has checksums of its own, which tell what is wrong.
 */
static int insert_damage(struct input *input, int status, struct record *record)
{
	bool everywhere = input->content.unwrapping.altered && !input->log;

	if (status && record->type != RECORD_END && !(everywhere && input->started)) {
		input->started |= record->type == RECORD_START;
		if ((record->type == RECORD_START || record->type == RECORD_WATERMARK) &&
		    record->ts_ns < RECORD_MAX_NS)
			input->watermark_ns = MAX(input->watermark_ns, record->ts_ns);
		return status;
	}
	input->has_held = status;
	if (status)
		input->held = *record;
	*record = (struct record){
		.type = RECORD_GAP,
		.ts_ns = input->watermark_ns,
		.gap = { bytes_of(GAP_SOURCE_LOG), UNKNOWN, UNKNOWN, UNKNOWN,
			 bytes_of(input->content.unwrapping.damage) },
	};
	input->content.unwrapping.damage = NULL;
	return 1;
}

int input_next(struct input *input, struct record *ret, struct error *err)
{
	if (input->has_held) {
		input->has_held = false;
		*ret = input->held;
		return 1;
	}

	int status = input->log ? log_reader_next(input->log, ret, err)
				: input->format->next(input->reader, ret, err);

	if (status < 0)
		return error_context(err, "%s", input->content.name);
	if (status && !input->log && (ret->type == RECORD_PAGE || ret->type == RECORD_EVENT))
		input->position += ret->trace.data.size;
	return input->content.unwrapping.damage ? insert_damage(input, status, ret) : status;
}
