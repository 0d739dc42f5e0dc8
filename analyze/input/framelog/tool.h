/* What differs between the tools that write frame logs. framelog.c does all that they share. */
#pragma once

#include "analyze/input/framelog/sheet.h"
#include "analyze/input/mapping.h"
#include "analyze/input/record_list.h"

/* The source of the notes about a frame log. */
#define NOTE_FRAME_LOG "frame_log"
/* A tool's clock stays within this, either side of zero: about 30 years. */
#define FRAME_LOG_MAX_NS 1e18

struct frame_log {
	struct mapping mapping;
	struct sheet header; /* at the row that names the columns */
	record_list definitions;
	record_list tasks; /* their times are filled in later */
	ARRAY(char *) texts;
};

/* Like sheet_next(), and keeps the file from piling up in memory. */
bool frame_log_next_row(struct frame_log *log, struct sheet *row);
/* Adds a RECORD_INFO or a RECORD_NOTE. */
int frame_log_define(struct frame_log *log, struct error *err, enum record_type type,
		     const char *key, const char *format, ...) PRINTF_LIKE(5, 6);

enum row_status {
	ROW_FRAME,
	ROW_NO_FRAME,	  /* it is sound, but it ends no frame that counts */
	ROW_UNREADABLE,	  /* a cell that is needed holds no number */
	ROW_BACKWARD,	  /* it is earlier than the row before */
	ROW_INCONSISTENT, /* its numbers contradict each other */
	ROW_STATUS_COUNT,
};

struct sensor_column {
	const char *column;
	const char *device, *name, *unit;
	double scale;
	bool may_be_zero; /* otherwise 0 stands for no reading */
};

struct frame_tool {
	const char *name;
	const char *needed;		     /* the columns that is_header() asks for */
	const struct sensor_column *sensors; /* ends with an empty one */

	bool (*is_header)(const struct sheet *row);
	/* Whether the row shows the file to be this tool's, even if no header is found. */
	bool (*is_typical)(const struct sheet *row);
	/* Goes through the rows for what must be known first, and gives the state for take(). */
	void *(*survey)(struct frame_log *log, int *ret_time_column, struct error *err);
	/* Each pass over the rows begins with this. */
	void (*rewind)(void *state);
	/* For ROW_FRAME it fills in the frame, and its end on the tool's clock, which is signed. */
	enum row_status (*take)(void *state, const struct sheet *row,
				struct record_imported_frame *ret, int64_t *ret_end_ns);
	void (*destroy)(void *state);
};

extern const struct frame_tool mangohud_tool, presentmon_tool;
