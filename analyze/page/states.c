/*
 * Thread states for the page, as one track for each thread and one for each CPU. In a thinned run,
 * consecutive short states of a track become one mixed stretch, which keeps the time in each state:
 *
 *	running 2 us, sleeping 7 us, runnable 1 us, running 3 us
 *	mixed 13 us: running 5, runnable 1, sleeping 7
 *
 * A long state, one that reaches into a whole stretch, and one that is left alone all stay exact.
 */
#include "analyze/page/writer.h"
#include "format/base/map.h"

/* No mixed stretch is longer than the time of all states together, divided by this. */
#define LONG_STATE_FRACTION 100000

/* As STATE_NAMES in analyze/web/report/data.js, and as schemas/page/states.sql numbers them. */
enum page_state {
	PAGE_RUNNING,
	PAGE_RUNNABLE,
	PAGE_SLEEPING,
	PAGE_IO,
	PAGE_MIXED
};

struct stretch {
	int64_t from_ns, to_ns;
	int64_t state, tid, cpu, waker;
	int64_t states; /* how many it stands for; 0 if there is no stretch */
	int64_t in_state_ns[PAGE_MIXED];
};

struct track {
	int64_t id;
	int64_t written_to_ns;
	struct stretch pending;
	int64_t last_rowid; /* of a thread's latest state, which has its last name */
};

struct track_set {
	struct section section;
	struct map tracks;
	bool is_of_cpus;
	const struct thinning *thinning;
	int64_t stride, long_ns;
};

static void track_set_deinit(struct track_set *set)
{
	section_deinit(&set->section);
	map_deinit_free(&set->tracks);
}

/* `other` is the CPU in a thread's track, and the thread in a CPU's. */
static const char *const stretch_columns[] = { "track",	   "gap_ns", "duration_ns", "state",
					       "other",	   "waker",  "running",	    "runnable",
					       "sleeping", "io" };

static void flush(struct track_set *set, struct track *track)
{
	struct section *s = &set->section;
	struct stretch *stretch = &track->pending;
	bool is_mixed = stretch->states > 1;
	int64_t other = set->is_of_cpus ? stretch->tid : stretch->cpu;

	if (!stretch->states)
		return;
	section_put_integer(s, track->id);
	section_put_integer(s, stretch->from_ns - track->written_to_ns);
	section_put_integer(s, stretch->to_ns - stretch->from_ns);
	section_put_integer(s, is_mixed ? PAGE_MIXED : stretch->state);
	section_put_integer(s, is_mixed ? UNKNOWN : other);
	section_put_integer(s, is_mixed ? UNKNOWN : stretch->waker);
	for (int state = 0; state < PAGE_MIXED; state++)
		section_put_integer(s, is_mixed ? stretch->in_state_ns[state] : UNKNOWN);
	track->written_to_ns = stretch->to_ns;
	stretch->states = 0;
}

static struct track *add_state(struct track_set *set, int64_t id, const struct stretch *state,
			       struct error *err)
{
	struct track *track = map_obtain(&set->tracks, (uint64_t)id, sizeof(*track), err);

	if (!track)
		return NULL;

	struct stretch *pending = &track->pending;

	track->id = id;
	if (pending->states && pending->states < set->stride && state->from_ns >= pending->to_ns &&
	    state->to_ns - pending->from_ns <= set->long_ns &&
	    !thinning_is_whole(set->thinning, pending->from_ns, state->to_ns)) {
		pending->to_ns = state->to_ns;
		pending->states++;
		pending->in_state_ns[state->state] += state->to_ns - state->from_ns;
	} else {
		flush(set, track);
		*pending = *state;
	}
	return track;
}

static int64_t optional_integer(sqlite3_stmt *row, int column)
{
	return sql_is_null(row, column) ? UNKNOWN : sqlite3_column_int64(row, column);
}

static int read_states(const struct page_writer *w, struct track_set *threads,
		       struct track_set *cpus, struct error *err)
{
	AUTO_STATEMENT sqlite3_stmt *rows = page_prepare(w, "states", err);
	int status = rows ? 1 : -1;

	while (status > 0 && (status = sql_step(rows, err)) > 0) {
		int64_t duration_ns = sqlite3_column_int64(rows, 1);
		struct stretch state = { .from_ns = sqlite3_column_int64(rows, 0),
					 .state = sqlite3_column_int(rows, 2),
					 .tid = sqlite3_column_int64(rows, 3),
					 .cpu = optional_integer(rows, 4),
					 .waker = optional_integer(rows, 5),
					 .states = 1 };

		state.to_ns = state.from_ns + duration_ns;
		state.in_state_ns[state.state] = duration_ns;

		struct track *thread = add_state(threads, state.tid, &state, err);

		if (!thread || (state.state == PAGE_RUNNING && state.cpu != UNKNOWN &&
				!add_state(cpus, state.cpu, &state, err)))
			return -1;
		thread->last_rowid = sqlite3_column_int64(rows, 6);
	}
	return status;
}

static int write_tracks(const struct page_writer *w, struct track_set *set, const char *id,
			int64_t total, struct error *err)
{
	struct track *track;

	map_for_each(&set->tracks, track)
		flush(set, track);
	return section_write(&set->section, w->out, id, total, set->stride, err);
}

static int write_names(struct page_writer *w, const struct map *threads, struct error *err)
{
	AUTO_STATEMENT sqlite3_stmt *row = sql_prepare(
		w->db, err, "SELECT tid, pid, process, thread FROM thread_states WHERE rowid = ?1");
	AUTO_SECTION struct section names = { .texts = &w->texts };
	static const char *const columns[] = { "tid", "pid", "process", "thread" };
	const struct track *thread;

	if (!row || section_add_columns(&names, columns, ARRAY_SIZE(columns), err) < 0)
		return -1;
	map_for_each(threads, thread) {
		sqlite3_bind_int64(row, 1, thread->last_rowid);
		if (sql_step(row, err) < 0)
			return -1;
		section_put_row(&names, row);
		sqlite3_reset(row);
	}
	return section_write(&names, w->out, "state_threads", (int64_t)threads->count, 1, err);
}

int page_write_states(struct page_writer *w, int64_t total, int64_t stride, struct error *err)
{
	AUTO(track_set_deinit)
	struct track_set threads = { .section.texts = &w->texts,
				     .thinning = &w->thinning,
				     .stride = stride };

	if (stride > 1 && sql_integer(sql_prepare(w->db, err,
						  "SELECT CAST(total(duration_ns) / %d AS INTEGER) "
						  "FROM thread_states WHERE run_id = %lld",
						  LONG_STATE_FRACTION, w->run_id),
				      &threads.long_ns, err) < 0)
		return -1;

	AUTO(track_set_deinit) struct track_set cpus = threads;
	size_t count = ARRAY_SIZE(stretch_columns);

	cpus.is_of_cpus = true;
	if (section_add_columns(&threads.section, stretch_columns, count, err) < 0 ||
	    section_add_columns(&cpus.section, stretch_columns, count, err) < 0 ||
	    read_states(w, &threads, &cpus, err) < 0 ||
	    write_tracks(w, &threads, "states", total, err) < 0 ||
	    write_tracks(w, &cpus, "cpu_states", total, err) < 0)
		return -1;
	return write_names(w, &threads.tracks, err);
}
