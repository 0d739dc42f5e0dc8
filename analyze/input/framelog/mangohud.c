/*
 * MangoHud's logs. A row has the duration of the latest frame, and `elapsed`, the time at which it
 * was written. With log_interval=0 each present writes a row; otherwise a timer does, and the file
 * does not say which. So the steps of `elapsed` are held against the durations, here in ms:
 *
 *   frametime   16   17   40   16        frametime   16   17   16   16
 *   elapsed    100  117  157  173        elapsed    100  200  300  400
 *              every frame                          samples
 */
#include <math.h>

#include "analyze/input/framelog/tool.h"

#define GIB (1024.0 * 1024 * 1024)
/* In a log of every frame, a step is this close to its frame's duration, plus a hundredth. */
#define JITTER_NS (100 * NS_PER_US)
/* The log holds samples if more than one step in this many is not. */
#define STEPS_PER_MISFIT 4
/* It also does if its frames together outlast it by this, plus a hundredth. */
#define MAX_OVERLAP_NS (50 * NS_PER_MS)

struct mangohud {
	int fps, frametime, elapsed; /* columns */
	double unit_ns;		     /* of frametime; 0 until a row has shown it */
	bool has_samples;
	int64_t last_ns;
};

struct reading {
	int64_t at_ns, duration_ns;
};

static bool is_header(const struct sheet *row)
{
	return sheet_find(row, "frametime") != NO_COLUMN && sheet_find(row, "fps") != NO_COLUMN &&
	       sheet_find(row, "elapsed") != NO_COLUMN;
}

static bool is_preamble(const struct sheet *row)
{
	return sheet_find(row, "os") == 0 && sheet_find(row, "cpu") == 1 &&
	       sheet_find(row, "gpu") == 2 && sheet_find(row, "ram") == 3 &&
	       sheet_find(row, "kernel") == 4;
}

static int add_info(struct frame_log *log, const char *key, struct bytes value, struct error *err)
{
	return value.size ? frame_log_define(log, err, RECORD_INFO, key, "%.*s", BYTES_ARGS(value))
			  : 0;
}

/*
 * Nothing is quoted, so a comma in a name moves the cells after it. The size of the memory is the
 * first plain number after the names, and shows where they end.
 */
static int describe_machine(struct frame_log *log, const struct sheet *row, struct error *err)
{
	int ram = 3;
	uint64_t last = (uint64_t)MIN(row->count, SHEET_MAX_COLUMNS);
	double size;

	while ((uint64_t)ram < last && !sheet_number(row, ram, &size))
		ram++;
	if ((uint64_t)ram >= last)
		return 0;
	if (ram == 3 && (add_info(log, "os", sheet_cell(row, 0), err) < 0 ||
			 add_info(log, "cpu_model", sheet_cell(row, 1), err) < 0 ||
			 add_info(log, "gpu", sheet_cell(row, 2), err) < 0))
		return -1;
	if (add_info(log, "kernel", sheet_cell(row, ram + 1), err) < 0)
		return -1;
	if (sheet_cell(row, ram + 4).size)
		return 0;
	return add_info(log, "driver", sheet_cell(row, ram + 2), err) < 0
		       ? -1
		       : add_info(log, "governor", sheet_cell(row, ram + 3), err);
}

static int read_preamble(struct frame_log *log, struct error *err)
{
	struct sheet row;

	sheet_init(&row, log->mapping.file, log->header.separator);
	while (sheet_next(&row) && row.line < log->header.line)
		if (is_preamble(&row) && sheet_next(&row) && row.line < log->header.line)
			return describe_machine(log, &row, err);
	return 0;
}

/* Releases up to 0.6.8 write microseconds, and later ones milliseconds. `fps` tells which. */
static enum row_status read_row(struct mangohud *m, const struct sheet *row, struct reading *ret)
{
	double fps, frametime;

	ret->at_ns = sheet_duration(row, m->elapsed, 1);
	if (ret->at_ns == UNKNOWN || !sheet_number(row, m->frametime, &frametime) || frametime < 0)
		return ROW_UNREADABLE;
	/* No frame has been timed yet. */
	if (frametime == 0)
		return ROW_NO_FRAME;
	if (!sheet_number(row, m->fps, &fps))
		return ROW_UNREADABLE;

	double unit_ns = m->unit_ns > 0 ? m->unit_ns : fps * frametime > 3e4 ? 1e3 : 1e6;
	double seconds = fps * frametime * unit_ns / 1e9;

	if (seconds > 2 || (seconds < 0.5 && frametime * unit_ns < 1e9))
		return ROW_INCONSISTENT;
	m->unit_ns = unit_ns;
	ret->duration_ns = sheet_duration(row, m->frametime, unit_ns);
	/* A program's first present has none before it, and is given the time since booting. */
	if (frametime * unit_ns > (double)(ret->at_ns + NS_PER_S))
		return ROW_NO_FRAME;
	return ret->duration_ns > 0 ? ROW_FRAME : ROW_UNREADABLE;
}

static bool holds_samples(struct frame_log *log, struct mangohud *m)
{
	struct sheet row = log->header;
	struct reading now;
	int64_t last_ns = UNKNOWN, steps = 0, misfits = 0;
	double span_ns = 0, frames_ns = 0;

	while (frame_log_next_row(log, &row)) {
		if (read_row(m, &row, &now) != ROW_FRAME || now.at_ns <= last_ns)
			continue;
		if (last_ns != UNKNOWN) {
			steps++;
			misfits += llabs(now.at_ns - last_ns - now.duration_ns) >
				   JITTER_NS + now.duration_ns / 100;
			span_ns += (double)(now.at_ns - last_ns);
			frames_ns += (double)now.duration_ns;
		}
		last_ns = now.at_ns;
	}
	return misfits * STEPS_PER_MISFIT > steps || frames_ns > span_ns * 1.01 + MAX_OVERLAP_NS;
}

static void *survey(struct frame_log *log, int *ret_time_column, struct error *err)
{
	AUTO_FREE struct mangohud *m = allocate(1, sizeof(*m), err);

	if (!m || read_preamble(log, err) < 0)
		return NULL;
	m->fps = sheet_find(&log->header, "fps");
	m->frametime = sheet_find(&log->header, "frametime");
	m->elapsed = *ret_time_column = sheet_find(&log->header, "elapsed");
	m->has_samples = holds_samples(log, m);
	return take_pointer(&m);
}

static void rewind_rows(void *state)
{
	struct mangohud *m = state;

	m->last_ns = UNKNOWN;
}

/* A row that was written late has a long step too, but the next step makes up for that. */
static bool follows_hole(struct mangohud *m, const struct sheet *row, struct reading now)
{
	int64_t excess_ns = now.at_ns - m->last_ns - now.duration_ns;

	if (m->last_ns == UNKNOWN ||
	    excess_ns <= MAX(NS_PER_MS, MIN(now.duration_ns / 2, 4 * NS_PER_MS)))
		return false;

	struct sheet ahead = *row;
	struct reading next;

	return !sheet_next(&ahead) || read_row(m, &ahead, &next) != ROW_FRAME ||
	       next.duration_ns - (next.at_ns - now.at_ns) < excess_ns / 2;
}

static enum row_status take(void *state, const struct sheet *row, struct record_imported_frame *ret,
			    int64_t *ret_end_ns)
{
	struct mangohud *m = state;
	struct reading now;
	enum row_status status = read_row(m, row, &now);

	if (status != ROW_FRAME)
		return status;
	if (now.at_ns <= m->last_ns)
		return now.at_ns == m->last_ns ? ROW_NO_FRAME : ROW_BACKWARD;

	bool is_suspect = !m->has_samples && follows_hole(m, row, now);

	*ret = (struct record_imported_frame){
		.pid = UNKNOWN,
		.swapchain = UNKNOWN,
		.duration_ns = is_suspect ? now.at_ns - m->last_ns : now.duration_ns,
		.cpu_ns = UNKNOWN,
		.gpu_ns = UNKNOWN,
		.is_sample = m->has_samples,
		.is_suspect = is_suspect,
	};
	*ret_end_ns = m->last_ns = now.at_ns;
	return ROW_FRAME;
}

static const struct sensor_column sensors[] = {
	{ "gpu_load", "gpu", "gpu_busy", "%", 1, true },
	{ "gpu_temp", "gpu", "temperature_gpu", "mC", 1e3, false },
	{ "gpu_core_clock", "gpu", "gpu_clock", "Hz", 1e6, false },
	{ "gpu_mem_clock", "gpu", "memory_clock", "Hz", 1e6, false },
	{ "gpu_vram_used", "gpu", "vram_used", "bytes", GIB, false },
	{ "gpu_power", "gpu", "power", "uW", 1e6, true },
	{ "cpu_load", "system", "cpu_busy", "%", 1, true },
	{ "cpu_temp", "system", "cpu_temperature", "mC", 1e3, false },
	{ "cpu_power", "system", "cpu_power", "uW", 1e6, false },
	{ "cpu_mhz", "system", "cpu_clock", "Hz", 1e6, false },
	{ "ram_used", "system", "ram_used", "bytes", GIB, false },
	{ "swap_used", "system", "swap_used", "bytes", GIB, true },
	{ "process_rss", "system", "process_rss", "bytes", GIB, false },
	{ 0 },
};

const struct frame_tool mangohud_tool = {
	.name = "MangoHud",
	.needed = "fps, frametime and elapsed",
	.sensors = sensors,
	.is_header = is_header,
	.is_typical = is_preamble,
	.survey = survey,
	.rewind = rewind_rows,
	.take = take,
	.destroy = free,
};
