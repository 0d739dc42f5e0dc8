/*
 * For seeded windows on each real capture, the jobs that overlap the window are those of the whole
 * run, both directly and in the log that convert would write. Each capture is first made a log of
 * small blocks, so that windows are reached by the block headers.
 */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <glob.h>
#include <stdio.h>

#include "analyze/engine/analysis.h"
#include "analyze/input/window/filter.h"
#include "format/base/units.h"
#include "format/log/seek.h"
#include "format/log/writer.h"
#include "tests/unit/support/random.h"

#define CAPTURES \
	"../shared/data/{amdgpu/*.dat,scheduler/*.{dat,fln},desktop/*.dat,foreign/i915*.txt}"
/* A thorough run has WINDOWS=100 in its environment. */
#define DEFAULT_WINDOWS 12
#define BLOCK_SIZE (32 << 10)

struct job {
	int64_t from_ns, to_ns;
	char text[200]; /* all that must be the same */
};

struct jobs {
	struct row_sink sink;
	ARRAY(struct job) list;
	struct run_outcome outcome;
};

static void jobs_deinit(struct jobs *jobs)
{
	free(jobs->list.items);
}

struct reading {
	struct bytes log, left;
	struct log_reader *reader;
	struct window_filter *filter;
	struct log_writer *copy;
	bool has_skipped;
};

static struct error err;

static void check(bool succeeded)
{
	if (!succeeded)
		fail_msg("%s", err.text);
}

static long long number(struct value value)
{
	return value.kind == VALUE_NULL ? UNKNOWN : value.integer;
}

static int take_row(struct row_sink *sink, enum table_id table, const struct value *cells,
		    struct error *error)
{
	const union gpu_jobs_row *row = (const union gpu_jobs_row *)cells;

	if (table != TABLE_GPU_JOBS)
		return 0;

	struct job *job = ARRAY_PUSH(&((struct jobs *)sink)->list, error);

	assert_non_null(job);
	job->from_ns = number(row->submit_ns.kind != VALUE_NULL ? row->submit_ns : row->run_ns);
	/* One without an end may have lost it, so it is expected only in a window where it begins.
	 */
	job->to_ns = MAX(number(row->done_ns), job->from_ns);
	snprintf(job->text, sizeof(job->text), "%lld %lld %lld %lld on %s, %lld:%lld of %lld, %s",
		 number(row->submit_ns), number(row->run_ns), number(row->start_ns),
		 number(row->done_ns), value_text_or(row->timeline, "?"), number(row->context),
		 number(row->seqno), number(row->tid), value_text_or(row->suspect_reason, "sure"));
	return 0;
}

static int compare_jobs(const void *left, const void *right)
{
	return strcmp(((const struct job *)left)->text, ((const struct job *)right)->text);
}

static ssize_t read_memory(void *context, void *data, size_t size, struct error *error)
{
	struct bytes *left = context;

	(void)error;
	size = MIN(size, left->size);
	memcpy(data, left->data, size);
	*left = (struct bytes){ left->data + size, left->size - size };
	return (ssize_t)size;
}

static int put_block(void *log, const struct block_header *header, struct bytes block,
		     struct error *error)
{
	(void)header;
	buffer_append(log, block.data, block.size);
	return buffer_check(log, error);
}

static int next_of_log(void *context, struct record *ret, struct error *error)
{
	return log_reader_next(((struct reading *)context)->reader, ret, error);
}

static int skip_in_log(void *context, int64_t from_ns, int64_t lead_ns, int64_t *ret_ns,
		       struct error *error)
{
	struct reading *r = context;
	struct bytes again = r->log;
	struct log_skip found;

	check(log_find_skip((struct byte_source){ read_memory, &again }, from_ns, lead_ns, &found,
			    error) == 0);
	log_reader_skip(r->reader, found.sequence);
	r->has_skipped = found.sequence;
	*ret_ns = found.horizon_ns;
	return 0;
}

static int next_of_window(void *context, struct record *ret, struct error *error)
{
	struct reading *r = context;
	int status = window_filter_next(r->filter, ret, error);

	return status > 0 && log_writer_put(r->copy, ret, error) < 0 ? -1 : status;
}

/* With a @window, what the filter yields also goes to the log @copy. Returns whether it skipped. */
static bool analyze(struct bytes log, const struct time_window *window, struct buffer *copy,
		    struct jobs *ret)
{
	struct reading r = { log, log };

	*ret = (struct jobs){ .sink = { TABLE_BIT(TABLE_GPU_JOBS), take_row } };
	r.reader = log_reader_create((struct byte_source){ read_memory, &r.left }, &err);
	check(r.reader);
	if (window) {
		r.filter = window_filter_create(
			window, (struct window_source){ next_of_log, skip_in_log, false, &r },
			&err);
		r.copy = log_writer_create((struct run_id){ 0 },
					   (struct block_sink){ put_block, copy }, &err);
		check(r.filter && r.copy);
	}
	check(analysis_run((struct record_source){ window ? next_of_window : next_of_log, &r,
						   .name = "log" },
			   &(struct run_options){ 0 }, &ret->sink, &ret->outcome, &err) == 0);
	check(!window || log_writer_flush(r.copy, &err) == 0);
	log_writer_destroy(r.copy);
	window_filter_destroy(r.filter);
	log_reader_destroy(r.reader);
	if (ret->list.count)
		qsort(ret->list.items, ret->list.count, sizeof(struct job), compare_jobs);
	return r.has_skipped;
}

static void make_log(char *path, struct buffer *ret)
{
	struct input_file file = { path, path, .size = path_regular_size(path) };
	struct input_file *pieces[] = { &file };
	AUTO_INPUT struct input *input = input_open(pieces, 1, &err);
	struct log_writer *writer = log_writer_create((struct run_id){ 0 },
						      (struct block_sink){ put_block, ret }, &err);
	struct record record;
	int status;

	check(input && writer);
	log_writer_limit_blocks(writer, BLOCK_SIZE);
	while ((status = input_next(input, &record, &err)) > 0)
		check(log_writer_put(writer, &record, &err) == 0);
	check(status == 0 && log_writer_flush(writer, &err) == 0);
	log_writer_destroy(writer);
}

/* Counts the jobs of @a in the window, and prints those that @b lacks. */
static size_t count_missing(const struct jobs *a, const struct jobs *b, struct span window,
			    const char *what, size_t *inside)
{
	size_t missing = 0;

	for (size_t i = 0; i < a->list.count; i++) {
		const struct job *job = &a->list.items[i];

		if (job->from_ns > window.to_ns || job->to_ns <= window.from_ns)
			continue;
		++*inside;
		if (b->list.count &&
		    bsearch(job, b->list.items, b->list.count, sizeof(*job), compare_jobs))
			continue;
		if (!missing++)
			print_error("@%lld to @%lld, only %s: %s\n", (long long)window.from_ns,
				    (long long)window.to_ns, what, job->text);
	}
	return missing;
}

struct totals {
	size_t jobs, differences, skips;
};

static void check_capture(char *path, int windows, struct totals *totals)
{
	AUTO_BUFFER struct buffer log = { 0 };
	AUTO(jobs_deinit) struct jobs whole = { 0 };
	struct random random = { 17 };
	size_t before = totals->differences;

	make_log(path, &log);
	analyze(buffer_bytes(&log), NULL, NULL, &whole);

	uint64_t length_ns = (uint64_t)(whole.outcome.last_ns - whole.outcome.first_ns);

	for (int i = 0; i < windows; i++) {
		int64_t from_ns = (int64_t)random_below(&random, length_ns);
		int64_t to_ns = from_ns + 1 + (int64_t)random_below(&random, length_ns >> i % 8);
		struct time_window window = { .from = { "from", false, from_ns },
					      .to = { "to", false, to_ns } };
		struct span span = { whole.outcome.first_ns + from_ns,
				     whole.outcome.first_ns + to_ns };
		AUTO_BUFFER struct buffer copy = { 0 };
		AUTO(jobs_deinit) struct jobs direct = { 0 };
		AUTO(jobs_deinit) struct jobs converted = { 0 };
		size_t again = 0;

		totals->skips += analyze(buffer_bytes(&log), &window, &copy, &direct);
		analyze(buffer_bytes(&copy), NULL, NULL, &converted);
		totals->differences +=
			count_missing(&whole, &direct, span, "in the whole run", &totals->jobs) +
			count_missing(&direct, &whole, span, "in the window", &again) +
			count_missing(&direct, &converted, span, "before convert", &again);
		assert_int_equal(direct.list.count, converted.list.count);
	}
	if (totals->differences > before)
		print_error("^ in %s\n", path);
}

static void jobs_in_a_window_equal_those_of_the_whole_run(void **state)
{
	const char *asked = getenv("WINDOWS");
	uint64_t windows = DEFAULT_WINDOWS;
	struct totals totals = { 0 };
	glob_t found;

	(void)state;
	assert_true(!asked || units_parse_u64(bytes_of(asked), &windows));
	if (glob(CAPTURES, GLOB_BRACE, NULL, &found) != 0) {
		print_message("the real captures in ../shared/data are missing\n");
		skip();
	}
	for (size_t i = 0; i < found.gl_pathc; i++)
		check_capture(found.gl_pathv[i], (int)windows, &totals);
	print_message("%zu jobs in windows of %zu captures, of which %zu skipped blocks\n",
		      totals.jobs, found.gl_pathc, totals.skips);
	globfree(&found);
	assert_int_equal(totals.differences, 0);
	assert_true(totals.jobs && totals.skips);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(jobs_in_a_window_equal_those_of_the_whole_run),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
