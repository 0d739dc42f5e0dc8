/*
 * Opens an input and recognises it by its first bytes. A log is streamed, so it may come from a
 * live pipe. Every other format is mapped; from a pipe, it is first copied to a temporary file.
 * So is the content of a compressed file or an archive.
 */
#include "analyze/input/input.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "analyze/input/mapping.h"
#include "analyze/input/text_line.h"
#include "analyze/input/unwrap.h"
#include "format/file.h"
#include "format/map.h"
#include "format/reader.h"

#define READ_SIZE (64 << 10)
#define MAGIC_SIZE 16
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
	char *name;
	int fd;
	struct run_id run_id;
	struct buffer head; /* what was read to recognise the input */
	size_t head_used;
	uint64_t position;
	bool was_wrapped;

	struct unwrapping unwrapping; /* its damage is cleared once it has been yielded */
	bool started;
	int64_t watermark_ns;
	bool has_held;
	struct record held; /* comes after the gap for that damage */

	struct log_reader *log;
	bool wants_only_log;
	const char *const *later_paths; /* of the pieces that are yet to be opened */
	size_t later_count;
	struct input *piece; /* the later piece whose bytes are being read */

	const struct input_format *format;
	struct mapping mapping;
	void *reader;
};

/* Returns what is there without waiting for more, as a live pipe needs. */
static ssize_t read_some(int fd, void *data, size_t size, struct error *err)
{
	for (;;) {
		ssize_t count = read(fd, data, size);

		if (count >= 0)
			return count;
		if (errno != EINTR)
			return error_errno(err, errno, "cannot read");
	}
}

/* Returns how many bytes the head grew by, or -1. */
static ssize_t extend_head(struct input *input, struct error *err)
{
	char *room = buffer_reserve(&input->head, READ_SIZE);

	if (!room)
		return error_no_memory(err);

	ssize_t count = read_some(input->fd, room, READ_SIZE, err);

	if (count > 0)
		input->head.size += (size_t)count;
	return count;
}

/* Gives the input from its first byte. */
static ssize_t read_from_start(struct input *input, void *data, size_t size, struct error *err)
{
	size_t count = MIN(size, input->head.size - input->head_used);

	if (count == 0)
		return read_some(input->fd, data, size, err);
	memcpy(data, input->head.data + input->head_used, count);
	input->head_used += count;
	return (ssize_t)count;
}

/* Returns 1 if a block header lies near the start, else 0, or -1. */
static int search_for_log(struct input *input, struct error *err)
{
	for (size_t from = 0; from < LOG_SEARCH_SIZE;) {
		size_t size = input->head.size;

		if (log_recognize((struct bytes){ input->head.data + from, size - from }))
			return 1;
		from = size - MIN(size, BLOCK_HEADER_SIZE);

		ssize_t count = extend_head(input, err);

		if (count <= 0)
			return (int)count;
	}
	return 0;
}

static int open_next_piece(struct input *input, struct error *err);

/* A struct byte_source that gives the input, and then each later piece. */
static ssize_t read_pieces(void *context, void *data, size_t size, struct error *err)
{
	struct input *input = context;

	for (;;) {
		ssize_t count = read_from_start(input->piece ?: input, data, size, err);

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

/* Replaces the input's descriptor with that of a temporary copy. */
static int spool(struct input *input, struct error *err)
{
	AUTO_CLOSE int copy = file_create_temporary(err);

	if (copy < 0)
		return -1;
	while (input->head.size) {
		if (file_write_fully(copy, input->head.data, input->head.size) < 0) {
			error_format(err, errno, "cannot make a temporary copy");
			return error_remedy(err, "set TMPDIR to a directory with more room");
		}
		input->head.size = 0;
		if (extend_head(input, err) < 0)
			return -1;
	}
	close(input->fd);
	input->fd = take_fd(&copy);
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

static int map_file(struct input *input, struct error *err)
{
	/* A pipe has no position, and standard input may have begun in the middle of a file. */
	if (lseek(input->fd, 0, SEEK_CUR) != (off_t)input->head.size && spool(input, err) < 0)
		return -1;

	off_t size = lseek(input->fd, 0, SEEK_END);

	if (size < 0)
		return error_errno(err, errno, "cannot find its size");
	if ((uint64_t)size > SIZE_MAX / 2)
		return error_set(err, "too large for this machine; analyze it on a 64-bit one");

	void *data = mmap(NULL, (size_t)size, PROT_READ, MAP_PRIVATE, input->fd, 0);

	if (data == MAP_FAILED)
		return error_errno(err, errno, "cannot map it into memory");
	input->mapping = (struct mapping){ .file = { data, (size_t)size }, .may_trim = true };
	return 0;
}

static void unmap_file(struct input *input)
{
	if (input->mapping.file.data)
		munmap((void *)input->mapping.file.data, input->mapping.file.size);
	input->mapping = (struct mapping){ 0 };
}

static int open_mapped(struct input *input, const struct input_format *format, struct error *err)
{
	if (map_file(input, err) < 0)
		return -1;
	input->reader = format->create(input->mapping.file, err);
	if (!input->reader)
		return -1;
	input->format = format;
	format->allow_trimming(input->reader);
	input->run_id = hash_content(&input->mapping);
	return 0;
}

static int refuse(const struct input *input, struct error *err)
{
	if (input->head.size < BLOCK_HEADER_SIZE)
		return error_set(
			err,
			"%s is too short to be a Fenceline log, a trace.dat or trace text; "
			"if it was cut off, copy or record it again",
			input->name);
	return error_set(err,
			 "%s is not a Fenceline log, a trace.dat or trace text; "
			 "record one with fenceline-record or trace-cmd",
			 input->name);
}

static bool has_event_line(struct bytes text)
{
	struct text_line line = { 0 };

	while (text.size && line.kind != TEXT_EVENT)
		text_line_parse(bytes_split(&text, '\n'), &line);
	return line.kind == TEXT_EVENT;
}

/* Any text is tried as an input, but in an archive a README must not rival the recording. */
static bool is_input(struct bytes head)
{
	for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
		if (formats[i]->recognize(head))
			return formats[i] != &text_input || has_event_line(head);
	}
	return log_recognize(head);
}

/* Reads the head, replacing the descriptor with that of the content for as long as it is wrapped.
 */
static int reach_content(struct input *input, struct error *err)
{
	input->unwrapping.is_input = is_input;
	for (;;) {
		for (ssize_t count = 1; count && input->head.size < MAGIC_SIZE;) {
			count = extend_head(input, err);
			if (count < 0)
				return -1;
		}
		if (!unwrap_recognize(buffer_bytes(&input->head)))
			return 0;
		if (map_file(input, err) < 0)
			return -1;

		int content = unwrap(&input->unwrapping, input->mapping.file, err);

		if (content < 0)
			return -1;
		unmap_file(input);
		close(input->fd);
		input->fd = content;
		input->was_wrapped = true;
		input->head.size = 0;
	}
}

static int open_content(struct input *input, struct error *err)
{
	if (reach_content(input, err) < 0)
		return error_context(err, "%s", input->name);
	if (input->head.size == 0)
		return error_set(err, "%s is empty; check that the recorder ran, and record again",
				 input->name);

	struct bytes head = buffer_bytes(&input->head);

	for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
		if (!formats[i]->recognize(head))
			continue;
		if (input->wants_only_log)
			return error_set(err, "%s is not a log", input->name);
		if (open_mapped(input, formats[i], err) < 0)
			return error_context(err, "%s", input->name);
		return 0;
	}
	for (size_t i = 0; i < ARRAY_SIZE(foreign_formats); i++) {
		if (bytes_consume(&head, foreign_formats[i].magic))
			return error_set(err, "%s %s", input->name, foreign_formats[i].message);
	}

	int found = search_for_log(input, err);

	if (found == 0)
		return refuse(input, err);
	if (found < 0 || open_log(input, err) < 0)
		return error_context(err, "%s", input->name);
	return 0;
}

static int open_path(struct input *input, const char *path, struct error *err)
{
	bool is_stdin = strcmp(path, "-") == 0;
	struct stat status;

	input->name = strdup(is_stdin ? "standard input" : path);
	if (!input->name)
		return error_no_memory(err);
	input->fd = is_stdin ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
			     : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	if (input->fd < 0 || fstat(input->fd, &status) < 0) {
		error_format(err, errno, "cannot open %s", input->name);
		return error_remedy(err, "check the %s",
				    err->errnum == EACCES ? "permissions" : "path");
	}
	if (S_ISDIR(status.st_mode))
		return error_set(err, "%s is a directory; name a log or a trace.dat in it",
				 input->name);
	if (isatty(input->fd))
		return error_set(err, "%s is a terminal; name a file, or pipe a recording in",
				 input->name);
	return 0;
}

static struct input *create_input(const char *path, struct error *err)
{
	AUTO(input_close_guard) struct input *input = allocate(1, sizeof(*input), err);

	if (!input)
		return NULL;
	input->fd = -1;
	return open_path(input, path, err) < 0 ? NULL : take_pointer(&input);
}

static int open_next_piece(struct input *input, struct error *err)
{
	input_close(input->piece);
	input->later_count--;
	input->piece = create_input(*input->later_paths++, err);
	if (!input->piece)
		return -1;
	return reach_content(input->piece, err) < 0 ? error_context(err, "%s", input->piece->name)
						    : 0;
}

static int add_later_pieces(struct input *input, const char *const *paths, size_t count,
			    struct error *err)
{
	char *name;

	if (asprintf(&name, "%s and %zu more piece%s", input->name, count, count == 1 ? "" : "s") <
	    0)
		return error_no_memory(err);
	free(input->name);
	input->name = name;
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
		if (input->unwrapping.damage)
			error_add_context(err, "%s", input->unwrapping.damage);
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

static void destroy_input(struct input *input)
{
	if (!input)
		return;
	if (input->log)
		log_reader_destroy(input->log);
	if (input->reader)
		input->format->destroy(input->reader);
	unmap_file(input);
	close_fd(&input->fd);
	buffer_deinit(&input->head);
	free(input->name);
	free(input);
}

void input_close(struct input *input)
{
	if (input)
		destroy_input(input->piece);
	destroy_input(input);
}

const char *input_name(const struct input *input)
{
	return input->name;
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
	return input->log && !(input->piece ?: input)->was_wrapped;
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
	bool everywhere = input->unwrapping.altered && !input->log;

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
			 bytes_of(input->unwrapping.damage) },
	};
	input->unwrapping.damage = NULL;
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
		return error_context(err, "%s", input->name);
	if (status && !input->log && (ret->type == RECORD_PAGE || ret->type == RECORD_EVENT))
		input->position += ret->trace.data.size;
	return input->unwrapping.damage ? insert_damage(input, status, ret) : status;
}
