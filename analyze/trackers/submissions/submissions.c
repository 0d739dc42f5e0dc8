/*
 * Submissions: joins each with its timestamps, finds who shared its GPU, and puts a row.
 *
 * Evidence of another process comes late: its work is reported when that ends, and a sensor tells
 * of the time since its last reading. So a submission that was made at 0 ms and ended at 2 ms is
 * open until 2, published at 252 with what is known by then, and written as a row at 10,002.
 */
#include "analyze/base/heap.h"
#include "analyze/trackers/submissions/elapsed.h"
#include "analyze/trackers/submissions/sharing.h"
#include "analyze/trackers/tracker.h"

#define ROW_DELAY_NS (10 * NS_PER_S)
/* Past this, the oldest are written early. */
#define MAX_WAITING 131072
/* Evidence seldom comes later than this, so a row that has waited so long is not in doubt. */
#define MIN_ROW_DELAY_NS NS_PER_S
/* The hook has far fewer under way, so the ends of the oldest were lost. */
#define MAX_OPEN 65536

struct submission {
	struct submission_fact fact;
	const char *process;
	struct submission *older, *newer; /* among the open ones */
	bool is_open;
	bool was_made; /* the record of that has come */
	bool is_published;
	bool never_ended; /* it was still open when the records ended */
};

struct submissions {
	struct run *run;
	struct map by_id; /* until they are published */
	struct submission *oldest, *newest;
	size_t open_count;
	struct heap waiting; /* those that are not open, by when they are next due */
	uint64_t order;
	bool was_hurried; /* a limit has cut a wait short */
	struct sharing sharing;
	struct elapsed_tally tally;
};

static uint64_t key_of(const struct submission_fact *fact)
{
	return hash_u64((uint64_t)fact->pid) + (uint64_t)fact->id;
}

static void unlink_open(struct submissions *t, struct submission *s)
{
	*(s->older ? &s->older->newer : &t->oldest) = s->newer;
	*(s->newer ? &s->newer->older : &t->newest) = s->older;
	s->is_open = false;
	t->open_count--;
}

/* What is known of it at @ts_ns is all that there will be. */
static int close_submission(struct submissions *t, struct submission *s, int64_t ts_ns,
			    struct error *err)
{
	const struct heap_entry entry = { add_known(ts_ns, SUBMISSION_DELAY_NS), t->order++, s };

	if (heap_push(&t->waiting, entry, err) < 0)
		return -1;
	unlink_open(t, s);
	if (s->fact.stage != SUBMISSION_TIMED)
		s->fact.stage = SUBMISSION_UNTIMED;
	return sharing_see_submission(&t->sharing, &s->fact, err);
}

static struct submission *open_submission(struct submissions *t, const struct submission_fact *fact,
					  struct error *err)
{
	struct submission *s = allocate(1, sizeof(*s), err);

	if (!s)
		return NULL;
	*s = (struct submission){ .fact = *fact,
				  .process = run_identify(t->run, fact->pid).process,
				  .older = t->newest,
				  .is_open = true };
	*(t->newest ? &t->newest->newer : &t->oldest) = s;
	t->newest = s;
	t->open_count++;
	if (map_put(&t->by_id, key_of(fact), s, err) < 0 ||
	    sharing_see_submitter(&t->sharing, fact, err) < 0)
		return NULL;
	return s;
}

static int put_row(struct submissions *t, struct submission *s, struct company company,
		   struct error *err)
{
	const struct submission_fact *fact = &s->fact;
	const char *process = run_replace_stand_in(t->run, fact->pid, s->process);
	bool is_alone = !company.is_possible &&
			!losses_touch(&t->run->hook_losses, fact->start_ns, fact->done_ns);
	struct span life = { fact->submit_ns, s->never_ended ? FOR_EVER : fact->done_ns };

	if ((window_counts(&t->run->window, life)
		     ? elapsed_add(&t->tally, fact, process, is_alone, err)
		     : elapsed_pass(&t->tally, fact, process, err)) < 0)
		return -1;
	if (!window_overlaps(&t->run->window, life))
		return 0;
	return ROW_PUT(t->run->sink, err, gpu_submissions, .pid = value_known(fact->pid),
		       .tid = value_known(fact->tid), .process = value_text(process),
		       .device = value_text(fact->device), .queue = value_text(fact->queue),
		       .submit_ns = value_known(fact->submit_ns),
		       .start_ns = value_known(fact->start_ns),
		       .done_ns = value_known(fact->done_ns),
		       .elapsed_ns = value_known(elapsed(fact->start_ns, fact->done_ns)),
		       .shared_with = value_text(fact->shared_with));
}

/* Publishes the submission that is next due, or writes its row if it has been published. */
static int advance(struct submissions *t, struct error *err)
{
	struct heap_entry entry = t->waiting.items[0];
	struct submission *s = entry.value;
	struct company company = { 0 };

	if (s->fact.stage == SUBMISSION_TIMED)
		company = sharing_find(&t->sharing, &s->fact);
	if (company.name)
		s->fact.shared_with = company.name;
	company.is_possible |= s->fact.shared_with != NULL;
	if (s->is_published) {
		AUTO_FREE struct submission *written = heap_pop(&t->waiting);

		t->sharing.horizon_ns = MAX(t->sharing.horizon_ns, written->fact.done_ns);
		return put_row(t, written, company, err);
	}
	s->is_published = true;
	if (map_get(&t->by_id, key_of(&s->fact)) == s)
		map_remove(&t->by_id, key_of(&s->fact));
	entry.ts_ns = add_known(entry.ts_ns, ROW_DELAY_NS - SUBMISSION_DELAY_NS);
	heap_replace_top(&t->waiting, entry);
	return PUBLISH(&t->run->facts.submissions, &s->fact, err);
}

/* Whether @fact reports on @s. After an exec, a process uses its ids again. */
static bool is_about(const struct submission_fact *fact, const struct submission *s)
{
	return fact->id != UNKNOWN && (fact->stage == SUBMISSION_MADE ? !s->was_made : s->is_open);
}

static int on_report(void *tracker, const struct submission_fact *fact, struct error *err)
{
	struct submissions *t = tracker;
	struct submission *s = map_get(&t->by_id, key_of(fact));

	if (!s || !is_about(fact, s))
		s = open_submission(t, fact, err);
	if (!s)
		return -1;
	if (fact->stage == SUBMISSION_MADE) {
		s->was_made = true;
		s->fact.submit_ns = fact->submit_ns;
		s->fact.tid = fact->tid;
	} else {
		s->fact.stage = fact->stage;
		s->fact.start_ns = fact->start_ns;
		s->fact.done_ns = fact->done_ns;
		if (close_submission(t, s, MAX(fact->done_ns, fact->submit_ns), err) < 0)
			return -1;
	}
	t->was_hurried |= t->open_count > MAX_OPEN;
	if (t->open_count > MAX_OPEN &&
	    close_submission(t, t->oldest, t->oldest->fact.submit_ns, err) < 0)
		return -1;
	while (t->waiting.count > MAX_WAITING) {
		const struct submission *next = t->waiting.items[0].value;

		t->was_hurried |= next->fact.done_ns > t->run->outcome.last_ns - MIN_ROW_DELAY_NS;
		if (advance(t, err) < 0)
			return -1;
	}
	return 0;
}

/* Its end may have been lost in a gap, and it has not come for a long time since. */
static bool is_lost(const struct submissions *t, const struct submission *s, int64_t now_ns)
{
	return now_ns - s->fact.submit_ns > ROW_DELAY_NS / 2 &&
	       losses_touch(&t->run->hook_losses, s->fact.submit_ns,
			    s->fact.submit_ns + ROW_DELAY_NS / 2);
}

static int submissions_tick(void *tracker, int64_t now_ns, struct error *err)
{
	struct submissions *t = tracker;

	while (t->oldest && is_lost(t, t->oldest, now_ns))
		if (close_submission(t, t->oldest, t->oldest->fact.submit_ns, err) < 0)
			return -1;
	while (heap_top_time(&t->waiting) < now_ns)
		if (advance(t, err) < 0)
			return -1;
	t->sharing.horizon_ns = MAX(t->sharing.horizon_ns, now_ns - ROW_DELAY_NS - TICK_NS);
	return 0;
}

static int submissions_finish(void *tracker, struct error *err)
{
	struct submissions *t = tracker;

	while (t->oldest) {
		t->oldest->never_ended = true;
		if (close_submission(t, t->oldest, t->oldest->fact.submit_ns, err) < 0)
			return -1;
	}
	while (t->waiting.count)
		if (advance(t, err) < 0)
			return -1;
	if (t->order && (t->was_hurried || t->sharing.has_forgotten) &&
	    run_note(
		    t->run, err, NOTE_LIMIT,
		    "there were too many submissions or GPU processes at once, so some submissions may lack their times or who shared the GPU") <
		    0)
		return -1;
	return elapsed_finish(&t->tally, err);
}

static int on_job(void *sharing, const struct job_fact *job, struct error *err)
{
	return sharing_see_job(sharing, job, err);
}

static int on_present(void *sharing, const struct present_fact *present, struct error *err)
{
	return sharing_see_present(sharing, present, err);
}

static int submissions_record(void *tracker, const struct record *record, struct error *err)
{
	struct submissions *t = tracker;

	return record->type == RECORD_SENSOR ? sharing_see_sensor(&t->sharing, record, err) : 0;
}

static int submissions_init(void *tracker, struct run *run, struct error *err)
{
	struct submissions *t = tracker;

	t->run = t->sharing.run = run;
	elapsed_init(&t->tally, run);
	if (SUBSCRIBE(&run->facts.submission_reports, on_report, t, err) < 0 ||
	    SUBSCRIBE(&run->facts.jobs, on_job, &t->sharing, err) < 0 ||
	    SUBSCRIBE(&run->facts.presents, on_present, &t->sharing, err) < 0)
		return -1;
	return 1;
}

static void submissions_deinit(void *tracker)
{
	struct submissions *t = tracker;

	for (struct submission *s = t->oldest, *newer; s; s = newer) {
		newer = s->newer;
		free(s);
	}
	for (size_t i = 0; i < t->waiting.count; i++)
		free(t->waiting.items[i].value);
	free(t->waiting.items);
	map_deinit(&t->by_id);
	sharing_deinit(&t->sharing);
	elapsed_deinit(&t->tally);
}

const struct tracker_type submissions_tracker = {
	.size = sizeof(struct submissions),
	.init = submissions_init,
	.record = submissions_record,
	.tick = submissions_tick,
	.finish = submissions_finish,
	.deinit = submissions_deinit,
};
