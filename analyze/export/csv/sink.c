/* One CSV file for each table. */
#include "analyze/export/csv/sink.h"

#include <fcntl.h>

#include "analyze/db/signals.h"
#include "analyze/input/content.h"
#include "analyze/input/guard.h"
#include "analyze/print/csv.h"

static int write_line(struct csv_sink *csv, enum table_id id, struct error *err)
{
	struct staged_file *file = &csv->files[id];
	size_t size = csv->line.size;

	csv->line.size = 0;
	/* These files are written inside the database's transaction. */
	if (buffer_check(&csv->line, err) < 0 || signals_check(err) < 0)
		return -1;
	return fwrite_unlocked(csv->line.data, 1, size, file->stream) == size
		       ? 0
		       : staged_file_flush(file, err);
}

static int csv_put(struct row_sink *sink, enum table_id id, const struct value *cells,
		   struct error *err)
{
	struct csv_sink *csv = (struct csv_sink *)sink;

	csv_append_cell(&csv->line, value_integer(csv->run_id));
	for (size_t i = 0; i < tables[id].column_count; i++) {
		buffer_append(&csv->line, ",", 1);
		csv_append_cell(&csv->line, cells[i]);
	}
	buffer_append(&csv->line, CSV_LINE_END, strlen(CSV_LINE_END));
	return write_line(csv, id, err);
}

/*
 * The guard would read all of a large table in search of trace text, and could find some in the
 * text of a marker. So a table from an earlier export is known by its first column instead.
 */
static bool is_earlier_export(const char *path)
{
	static const char header[] = "run_id,";
	char start[sizeof(header) - 1];
	AUTO_CLOSE int fd = path_regular_size(path) > 0 ? open(path, O_RDONLY | O_CLOEXEC) : -1;

	return fd >= 0 && file_read_fully(fd, start, sizeof(start)) == sizeof(start) &&
	       memcmp(start, header, sizeof(start)) == 0;
}

int csv_sink_init(struct csv_sink *csv, const char *directory, table_set wanted, struct error *err)
{
	AUTO_BUFFER struct buffer path = { 0 };

	*csv = (struct csv_sink){ .sink = { wanted, csv_put } };
	if (directory_create(directory, err) < 0)
		return -1;
	for (enum table_id id = 0; id < TABLE_COUNT; id++) {
		path.size = 0;
		buffer_printf(&path, "%s/%s.csv", directory, tables[id].name);
		/* An earlier export's rows must not pass for this one's. */
		if (!(wanted & TABLE_BIT(id)) && access(buffer_string(&path), F_OK) < 0)
			continue;
		csv_append_header(&csv->line, &tables[id]);
		if (buffer_check(&path, err) < 0 ||
		    (!is_earlier_export(path.data) && guard_recordings(path.data, err) < 0) ||
		    staged_file_init(&csv->files[id], buffer_string(&path), err) < 0 ||
		    write_line(csv, id, err) < 0)
			return -1;
	}
	return 0;
}

void csv_sink_deinit(struct csv_sink *csv)
{
	for (size_t id = 0; id < TABLE_COUNT; id++)
		staged_file_deinit(&csv->files[id]);
	buffer_deinit(&csv->line);
}

int csv_sink_flush(struct csv_sink *csv, struct error *err)
{
	for (size_t id = 0; id < TABLE_COUNT; id++)
		if (csv->files[id].stream && staged_file_flush(&csv->files[id], err) < 0)
			return -1;
	return 0;
}

int csv_sink_commit(struct csv_sink *csv, struct error *err)
{
	for (size_t id = 0; id < TABLE_COUNT; id++)
		if (csv->files[id].stream && staged_file_commit(&csv->files[id], err) < 0)
			return -1;
	return 0;
}
