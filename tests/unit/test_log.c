/* The writer and the reader together: round trips, damage and later versions. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <zstd.h>

#include "format/log/reader.h"
#include "format/log/writer.h"
#include "tests/unit/support/random.h"

#define MAX_BLOCKS 256
#define MAX_SAMPLES 512

/* A log in memory. Sample N is a counter record of time N, followed by watermark N. */
struct log {
	struct buffer bytes;
	struct block_header headers[MAX_BLOCKS];
	size_t offsets[MAX_BLOCKS + 1];
	size_t blocks;
	size_t block_of[MAX_SAMPLES];
	size_t samples;
	size_t series;
};

struct outcome {
	bool seen[MAX_SAMPLES];
	bool excused[MAX_SAMPLES]; /* by a gap that admits a loss */
	size_t samples, series, gaps, lossy_gaps, notes;
	struct record last_gap;
	bool ended;
};

static void log_deinit(struct log *log)
{
	buffer_deinit(&log->bytes);
}

#define AUTO_LOG AUTO(log_deinit)

static int store_block(void *context, const struct block_header *header, struct bytes block,
		       struct error *err)
{
	struct log *log = context;

	assert_true(log->blocks < MAX_BLOCKS);
	buffer_append(&log->bytes, block.data, block.size);
	log->headers[log->blocks++] = *header;
	log->offsets[log->blocks] = log->bytes.size;
	return 0;
}

/* Asking for bytes that a live pipe does not have yet would block; here it fails. */
struct memory {
	struct bytes left;
	size_t step;
	bool live;
};

static ssize_t read_memory(void *context, void *data, size_t size, struct error *err)
{
	struct memory *m = context;

	if (m->live && size > m->left.size)
		return error_set(err, "would block");
	size = MIN(MIN(size, m->step), m->left.size);
	memcpy(data, m->left.data, size);
	m->left = (struct bytes){ m->left.data + size, m->left.size - size };
	return (ssize_t)size;
}

static struct log_writer *start(struct log *log, uint8_t run)
{
	struct error err;

	return log_writer_create((struct run_id){ { run } },
				 (struct block_sink){ store_block, log }, &err);
}

static void put(struct log_writer *w, struct record record)
{
	struct error err;

	assert_int_equal(log_writer_put(w, &record, &err), 0);
}

/* Five samples a data block. The definitions grow every @growth blocks. */
static void build(struct log *log, uint8_t run, size_t blocks, size_t growth)
{
	struct log_writer *w = start(log, run);
	struct error err;

	for (size_t block = 0; block < blocks; block++) {
		if (block % growth == 0)
			put(w,
			    (struct record){ .type = RECORD_SERIES, .series.id = log->series++ });
		for (int i = 0; i < 5; i++) {
			int64_t ts_ns = (int64_t)log->samples++;

			put(w, (struct record){ .type = RECORD_COUNTER,
						.ts_ns = ts_ns,
						.counter = { log->series - 1, ts_ns * 7 } });
			put(w, (struct record){ .type = RECORD_WATERMARK, .ts_ns = ts_ns });
		}
		assert_int_equal(log_writer_flush(w, &err), 0);
		for (size_t i = log->samples - 5; i < log->samples; i++)
			log->block_of[i] = log->blocks - 1;
	}
	put(w, (struct record){ .type = RECORD_END, .ts_ns = (int64_t)log->samples });
	assert_int_equal(log_writer_size(w), log->bytes.size);
	log_writer_destroy(w);
}

static void note_record(struct outcome *o, const struct record *record)
{
	if (record->type == RECORD_SERIES) {
		assert_int_equal(record->series.id, o->series++);
	} else if (record->type == RECORD_COUNTER) {
		assert_true(record->counter.series < o->series);
		assert_int_equal(record->counter.raw, record->ts_ns * 7);
		assert_false(o->seen[record->ts_ns]);
		o->seen[record->ts_ns] = true;
		o->samples++;
	} else if (record->type == RECORD_GAP) {
		int64_t to_ns = record->gap.to_ns == UNKNOWN ? MAX_SAMPLES - 1 : record->gap.to_ns;

		assert_true(bytes_is(record->gap.source, GAP_SOURCE_LOG));
		assert_true(record->gap.lost == UNKNOWN || to_ns == record->ts_ns);
		o->gaps++;
		o->lossy_gaps += record->gap.lost != 0;
		o->last_gap = *record;
		for (int64_t i = record->ts_ns; record->gap.lost && i <= to_ns; i++)
			o->excused[i] = true;
	}
	o->notes += record->type == RECORD_NOTE;
	o->ended |= record->type == RECORD_END;
}

static int read_all(struct memory m, struct outcome *ret, struct error *err)
{
	struct log_reader *r = log_reader_create((struct byte_source){ read_memory, &m }, err);
	int64_t watermark_ns = 0;
	struct record record;
	int status = -1;

	*ret = (struct outcome){ 0 };
	while (r && (status = log_reader_next(r, &record, err)) > 0) {
		assert_true(record_is_definition(record.type) || record.ts_ns >= watermark_ns);
		if (record.type == RECORD_WATERMARK)
			watermark_ns = record.ts_ns;
		note_record(ret, &record);
	}
	log_reader_destroy(r);
	return status;
}

static struct outcome read_log(struct bytes bytes)
{
	struct outcome o;
	struct error err;

	assert_int_equal(read_all((struct memory){ bytes, 1 + bytes.size % 300, false }, &o, &err),
			 0);
	return o;
}

/* Reads @log with the bytes @from to @to replaced. */
static struct outcome read_edited(const struct log *log, size_t from, size_t to, struct bytes with)
{
	AUTO_BUFFER struct buffer edited = { 0 };

	buffer_append(&edited, log->bytes.data, from);
	buffer_append(&edited, with.data, with.size);
	buffer_append(&edited, log->bytes.data + to, log->bytes.size - to);
	return read_log(buffer_bytes(&edited));
}

static struct bytes block_bytes(const struct log *log, size_t i)
{
	return (struct bytes){ log->bytes.data + log->offsets[i],
			       log->offsets[i + 1] - log->offsets[i] };
}

static void random_records_come_back_unchanged(void **state)
{
	AUTO_BUFFER struct buffer written = { 0 }, read_back = { 0 };
	AUTO_LOG struct log log = { 0 };
	struct log_writer *w = start(&log, 1);
	struct random random = { 1 };
	struct record record;
	struct error err;
	char data[8192];

	for (int i = 0; i <= 6000; i++) {
		struct bytes bytes = { data, random_bits(&random, 13) };

		random_fill(&random, data, bytes.size);
		record = (struct record){ .type = i < 6000 ? RECORD_PAGE : RECORD_END };
		record.ts_ns = (int64_t)random_bits(&random, 62);
		if (i < 6000)
			record.trace = (struct record_trace){ i, bytes };
		put(w, record);
		record_encode(&record, &written);
		if (random_below(&random, 2000) == 0)
			assert_int_equal(log_writer_flush(w, &err), 0);
	}
	log_writer_destroy(w);
	for (size_t i = 0; i < log.blocks; i++)
		assert_true(log.headers[i].raw_size < 2100 << 10);

	struct memory m = { buffer_bytes(&log.bytes), 5000, false };
	struct log_reader *r = log_reader_create((struct byte_source){ read_memory, &m }, &err);

	assert_int_equal(log_reader_run_id(r).bytes[0], 1);
	while (log_reader_next(r, &record, &err) > 0)
		record_encode(&record, &read_back);
	log_reader_destroy(r);
	assert_true(bytes_equal(buffer_bytes(&written), buffer_bytes(&read_back)));
}

static void small_log_holds_two_or_three_copies_of_its_definitions(void **state)
{
	for (size_t blocks = 1; blocks < 50; blocks += 6) {
		AUTO_LOG struct log log = { 0 };

		build(&log, 1, blocks, SIZE_MAX);
		assert_int_equal(log.blocks - blocks - 1, blocks == 1 ? 2 : 3);

		struct outcome o = read_log(buffer_bytes(&log.bytes));
		assert_true(o.ended && o.gaps == 0 && o.series == 1 && o.samples == log.samples);
	}
}

static void losing_one_block_costs_only_that_block(void **state)
{
	AUTO_LOG struct log log = { 0 };

	build(&log, 1, 12, 4);
	for (size_t i = 0; i + 1 < log.blocks; i++) {
		struct outcome o =
			read_edited(&log, log.offsets[i], log.offsets[i + 1], bytes_of("junk"));
		bool is_data = log.headers[i].kind == BLOCK_DATA;
		int64_t first_ns = 5 * (int64_t)log.headers[i].sequence;

		assert_true(o.ended && o.gaps == 1 && o.series == log.series);
		assert_int_equal(o.samples, log.samples - (is_data ? 5 : 0));
		assert_int_equal(o.last_gap.gap.lost, is_data ? UNKNOWN : 0);
		assert_int_equal(o.last_gap.ts_ns, MAX(first_ns - 1, 0));
		assert_int_equal(o.last_gap.gap.to_ns, is_data ? first_ns + 4 : o.last_gap.ts_ns);
	}
}

static void random_damage_spares_other_blocks_and_is_admitted(void **state)
{
	AUTO_LOG struct log log = { 0 };
	struct random r = { 2 };

	build(&log, 1, 20, 6);
	for (int round = 0; round < 5000; round++) {
		/* The last copy of the definitions and the end stay whole. */
		size_t limit = log.offsets[log.blocks - 2];
		size_t from = random_below(&r, limit), length = random_bits(&r, 10);
		size_t to = MIN(from + length, limit);
		char junk[256];
		struct bytes with = { junk, random_bits(&r, 8) };

		random_fill(&r, junk, with.size);
		if (round % 2) {
			junk[0] = (char)(log.bytes.data[from] ^ 1 << random_below(&r, 8));
			with.size = 1;
			to = from + 1;
		}

		struct outcome o = read_edited(&log, from, to, with);
		assert_true(o.ended);
		assert_int_equal(o.lossy_gaps, o.samples < log.samples);
		for (size_t i = 0; i < log.samples; i++) {
			size_t block = log.block_of[i];
			bool touched = from < log.offsets[block + 1] && to > log.offsets[block];

			assert_true(o.seen[i] || (touched && o.excused[i]));
		}
	}
}

static void truncated_log_keeps_complete_blocks(void **state)
{
	AUTO_LOG struct log log = { 0 };
	struct outcome o;
	struct error err;

	build(&log, 1, 6, 4);
	for (size_t size = 0; size < log.bytes.size; size++) {
		struct bytes cut = { log.bytes.data, size };

		assert_int_equal(log_recognize(cut), size >= BLOCK_HEADER_SIZE);
		assert_int_equal(read_all((struct memory){ cut, 50, false }, &o, &err),
				 size < log.offsets[1] ? -1 : 0);
		if (size < log.offsets[1])
			continue;
		assert_true(!o.ended && o.gaps == 1 && o.last_gap.gap.to_ns == UNKNOWN);
		for (size_t i = 0; i < log.samples; i++)
			assert_int_equal(o.seen[i], log.offsets[log.block_of[i] + 1] <= size);
	}
}

static void repeated_and_foreign_blocks_are_reported_and_ignored(void **state)
{
	AUTO_LOG struct log log = { 0 }, other = { 0 };

	build(&log, 1, 6, 4);
	build(&other, 2, 9, 1);
	for (size_t i = 2; i <= log.blocks; i++) {
		struct bytes extras[] = { block_bytes(&log, 1), buffer_bytes(&other.bytes) };

		for (size_t j = 0; j < ARRAY_SIZE(extras); j++) {
			struct outcome o =
				read_edited(&log, log.offsets[i], log.offsets[i], extras[j]);

			assert_true(o.ended && o.gaps == 1 && o.lossy_gaps == 0);
			assert_int_equal(o.samples, log.samples);
		}
	}
}

static void definitions_that_never_arrive_cost_the_records_that_need_them(void **state)
{
	AUTO_LOG struct log log = { 0 };

	build(&log, 1, 6, 4);

	size_t grown = log.block_of[20] - 1;
	log.bytes.size = log.offsets[log.blocks - 2];

	struct outcome o =
		read_edited(&log, log.offsets[grown], log.offsets[grown + 1], bytes_of(""));
	assert_true(o.samples == 20 && o.series == 1 && o.lossy_gaps == 2);
	assert_true(o.excused[20] && !o.excused[18]);
}

static void live_pipe_gives_each_block_without_waiting_for_the_next(void **state)
{
	AUTO_LOG struct log log = { 0 };
	struct outcome o;
	struct error err;

	build(&log, 1, 6, 4);
	for (size_t i = 0; i < log.samples; i += 5) {
		struct bytes so_far = { log.bytes.data, log.offsets[log.block_of[i] + 1] };

		assert_int_equal(read_all((struct memory){ so_far, SIZE_MAX, true }, &o, &err), -1);
		assert_int_equal(o.samples, i + 5);
	}
}

static void append_block(struct log *log, struct block_header header, const char *payload)
{
	uint8_t block[256];
	ZSTD_CCtx *zstd = ZSTD_createCCtx();

	ZSTD_CCtx_setParameter(zstd, ZSTD_c_checksumFlag, 1);
	header.raw_size = strlen(payload);
	header.stored_size =
		ZSTD_compress2(zstd, block + BLOCK_HEADER_SIZE, sizeof(block) - BLOCK_HEADER_SIZE,
			       payload, header.raw_size);
	ZSTD_freeCCtx(zstd);
	block_header_encode(&header, block);
	buffer_append(&log->bytes, block, BLOCK_HEADER_SIZE + header.stored_size);
}

static void unknown_records_blocks_and_optional_flags_are_skipped(void **state)
{
	AUTO_LOG struct log log = { 0 };

	append_block(&log, (struct block_header){ .version = 1, .kind = 9, .encoding = 9 },
		     "index");
	append_block(&log, (struct block_header){ .version = 1, .kind = BLOCK_DATA, .flags = 0x0f },
		     "\x63\x01x\x2a\x01\x05");

	struct outcome o = read_log(buffer_bytes(&log.bytes));
	assert_true(o.ended && o.gaps == 0 && o.notes == 1);
}

static void later_versions_encodings_and_required_flags_are_refused(void **state)
{
	const struct block_header headers[] = {
		{ .version = 2, .kind = BLOCK_DATA },
		{ .version = 1, .kind = BLOCK_DATA, .encoding = 200 },
		{ .version = 1, .kind = BLOCK_DATA, .flags = 0x80 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(headers); i++) {
		AUTO_LOG struct log log = { 0 };
		struct outcome o;
		struct error err;

		append_block(&log, headers[i], "\x2a\x01\x05");
		assert_int_equal(
			read_all((struct memory){ buffer_bytes(&log.bytes), 99, false }, &o, &err),
			-1);
		assert_non_null(strstr(err.text, "newer"));
	}
}

static void malformed_record_costs_the_rest_of_its_block(void **state)
{
	struct block_header header = { .version = 1, .kind = BLOCK_DATA };
	AUTO_LOG struct log log = { 0 };

	append_block(&log, header, "\x20\x01\x03\x20\x7f");
	header.sequence = 1;
	header.horizon_ns = 8;
	append_block(&log, header, "\x2a\x01\x09");

	struct outcome o = read_log(buffer_bytes(&log.bytes));
	assert_true(o.ended && o.lossy_gaps == 1 && o.last_gap.ts_ns == 3 &&
		    o.last_gap.gap.to_ns == 8);
}

static void writer_refuses_what_no_reader_could_read(void **state)
{
	AUTO_FREE char *big = calloc(BLOCK_MAX_SIZE, 1);
	const struct record bad[] = {
		{ .type = RECORD_FORMAT, .format.text = { big, BLOCK_MAX_SIZE } },
		{ .type = RECORD_PAGE, .trace.data = { big, BLOCK_MAX_SIZE } },
		{ .type = RECORD_WATERMARK, .ts_ns = -5 },
	};
	AUTO_LOG struct log log = { 0 };
	struct log_writer *w = start(&log, 1);
	struct error err;

	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		assert_int_equal(log_writer_put(w, &bad[i], &err), -1);
	put(w, (struct record){ .type = RECORD_END });
	log_writer_destroy(w);
	assert_int_equal(read_log(buffer_bytes(&log.bytes)).gaps, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(random_records_come_back_unchanged),
		cmocka_unit_test(small_log_holds_two_or_three_copies_of_its_definitions),
		cmocka_unit_test(losing_one_block_costs_only_that_block),
		cmocka_unit_test(random_damage_spares_other_blocks_and_is_admitted),
		cmocka_unit_test(truncated_log_keeps_complete_blocks),
		cmocka_unit_test(repeated_and_foreign_blocks_are_reported_and_ignored),
		cmocka_unit_test(definitions_that_never_arrive_cost_the_records_that_need_them),
		cmocka_unit_test(live_pipe_gives_each_block_without_waiting_for_the_next),
		cmocka_unit_test(unknown_records_blocks_and_optional_flags_are_skipped),
		cmocka_unit_test(later_versions_encodings_and_required_flags_are_refused),
		cmocka_unit_test(malformed_record_costs_the_rest_of_its_block),
		cmocka_unit_test(writer_refuses_what_no_reader_could_read),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
