/* Turns the command's end into records, notes and an exit status. */
#include "record/ending.h"

#include "format/base/units.h"
#include "record/run_info.h"

/* How long a command has to end once it is told to. */
#define GRACE_NS (5 * NS_PER_S)
/* A recording that is this much longer than its command gets a note. */
#define OVERHANG_NS (250 * NS_PER_MS)
#define MAX_NAMED 5

static void put_stop(const struct ending *e)
{
	run_info_put(e->host, INFO_STOPPED_BY,
		     bytes_of(e->stop.signal ? signals_name(e->stop.signal) : "--duration"));
}

/* Says what the recorder's own delay has done to the run. */
static void put_delay(const struct ending *e)
{
	int64_t wall_min_ns = command_wall_min_ns(e->command);
	int64_t overhang_ns =
		*e->command->started_ns - e->started_ns + MAX(e->end_ns - e->command->end.to_ns, 0);

	if (wall_min_ns != UNKNOWN)
		run_info_put_number(e->host, INFO_WALL_MIN_NS, wall_min_ns);
	if (overhang_ns <= OVERHANG_NS)
		return;
	run_info_put_number(e->host, INFO_OVERHANG_NS, overhang_ns);
	source_note(e->host, "command",
		    "the recorder was held up, so the recording is %s longer than the "
		    "command ran; shares of time, such as gpu.busy, count that too",
		    units_time(overhang_ns).text);
}

/* Writes "game (4242), helper (4250)", and returns whether any descendant still runs. */
static bool name_descendants(const struct ending *e, struct buffer *ret)
{
	descendant_list found = descendants_list(&e->command->descendants);

	for (size_t i = 0; i < MIN(found.count, MAX_NAMED); i++)
		buffer_printf(ret, "%s%s (%d)", i ? ", " : "", found.items[i].name,
			      found.items[i].pid);
	if (found.count > MAX_NAMED)
		buffer_printf(ret, " and %zu more", found.count - MAX_NAMED);
	free(found.items);
	return found.count;
}

static void note_left_running(const struct ending *e)
{
	AUTO_BUFFER struct buffer names = { 0 };

	if (!e->command->follow)
		source_note(e->host, "command",
			    "%s did not end, and is left running; end it with kill -9 %d",
			    e->command->program, e->command->pid);
	else if (name_descendants(e, &names))
		source_note(e->host, "command", "%s did not end; kill -9 ends what is left running",
			    buffer_string(&names));
}

static void note_failure(const struct ending *e, int64_t status)
{
	const struct command *command = e->command;

	if (status != command->own_status)
		source_note(e->host, "command",
			    "%s succeeded, but its descendant %s (%d) ended with status %d",
			    command->program, command->failed.name, command->failed.pid,
			    (int)status);
}

static void note_survivors(const struct ending *e)
{
	const struct command *command = e->command;
	AUTO_BUFFER struct buffer names = { 0 };

	/* Ctrl-C has reached the descendants too, and they may be on their way out. */
	if (!command->follow && !e->stop.from_terminal && name_descendants(e, &names))
		source_note(e->host, "command",
			    "%s outlived %s, where the recording and wall.time end; --follow "
			    "records until its descendants have ended too",
			    buffer_string(&names), command->program);
}

int ending_finish(const struct ending *e)
{
	struct record record = { .type = RECORD_USAGE, .ts_ns = e->end_ns };
	bool running = !command_has_ended(e->command);
	bool timed_out = running && !e->stop.signal;
	int signal = timed_out ? SIGTERM : e->stop.signal;

	if (running)
		command_signal(e->command,
			       timed_out ? (struct stop_request){ .signal = SIGTERM } : e->stop);
	if (!command_wait(e->command, e->signals, clock_now_ns() + GRACE_NS, &record.usage)) {
		note_left_running(e);
		put_stop(e);
		return timed_out ? 0 : 128 + signal;
	}

	int64_t status = record.usage.exit_status;

	/* Any other status is the command's own, such as that of a crash on its way out. */
	if (signal && (status == 0 || status == 128 + signal))
		put_stop(e);
	else
		note_failure(e, status);
	note_survivors(e);
	put_delay(e);
	source_put(e->host, &record);
	/* It is no failure of the command that we ended it when the duration was over. */
	return timed_out && status == 128 + SIGTERM ? 0 : (int)status;
}
