#include "analyze/trackers/frames/steps.h"

#include <jansson.h>
#include <math.h>

/* A share's samples are looked at if it grew by the frame's duration divided by this. */
#define SAMPLED_DIVISOR 20

/* What the steps of one share have in common. */
struct common {
	struct grown_function function;
	int64_t ns, growth_ns; /* of the steps that have been put */
};

struct writer {
	struct archive *archive;
	const struct frame_steps *steps;
	struct map commons;
	struct buffer calls;
	size_t waiter;
	char *waiters; /* as JSON, for `waiter` */
};

static void writer_deinit(struct writer *w)
{
	map_deinit_free(&w->commons);
	buffer_deinit(&w->calls);
	free(w->waiters);
}

static int describe_waiters(struct writer *w, size_t innermost, struct error *err)
{
	const struct waiter *waiters = w->steps->path->waiters.items;

	if (w->waiters && w->waiter == innermost)
		return 0;

	json_auto_t *list = json_array();
	for (size_t i = innermost; i; i = waiters[i - 1].outer) {
		struct identity who = run_identify(w->archive->run, waiters[i - 1].tid);

		if (json_array_insert_new(list, 0,
					  json_pack("{sIss?ss?}", "tid", (json_int_t)who.tid,
						    "thread", who.thread, "process", who.process)) <
		    0)
			return error_no_memory(err);
	}
	free(w->waiters);
	w->waiter = innermost;
	w->waiters = json_dumps(list, JSON_COMPACT);
	return w->waiters ? 0 : error_no_memory(err);
}

static struct common *obtain_common(struct writer *w, const struct share *share, struct error *err)
{
	const struct frame_steps *s = w->steps;
	struct common *common = map_obtain(&w->commons, share->key, sizeof(*common), err);

	if (common && !common->ns &&
	    (share == s->verdict->share ||
	     share->growth_ns > s->frame->duration_ns / SAMPLED_DIVISOR) &&
	    functions_find(w->archive, s->path, share, s->usual, &common->function, err) < 0)
		return NULL;
	return common;
}

/* The steps of a share divide its growth in proportion, and rounding loses none of it. */
static int64_t take_growth(struct common *common, const struct share *share,
			   const struct step *step)
{
	double rate = (double)(MAX(share->growth_ns, 0) - common->growth_ns) /
		      (double)(share->ns - common->ns);
	int64_t ns = MIN(llround(rate * (double)step->duration_ns), step->duration_ns);

	common->ns += step->duration_ns;
	common->growth_ns += ns;
	return ns;
}

static int put_step(struct writer *w, const struct step *step, struct error *err)
{
	const struct frame_steps *s = w->steps;
	const struct share *share =
		s->profile ? map_get(&s->profile->shares, step_key(step)) : NULL;
	struct common *common = share ? obtain_common(w, share, err) : NULL;

	if ((share && !common) || describe_waiters(w, step->waiter, err) < 0)
		return -1;

	const struct stack *call = common ? common->function.call : NULL;
	int64_t growth_ns = common ? take_growth(common, share, step) : UNKNOWN;
	const char *reason = share && share == s->verdict->share
				     ? s->verdict->reason
				     : cause_reason_of(step, common ? &common->function : NULL);
	/* The columns of the step's own thread say who worked or slept. */
	bool is_behind = step->blamed_tid != step->who.tid || step->job_id != UNKNOWN;

	w->calls.size = 0;
	functions_describe(call, &w->calls);
	if (buffer_check(&w->calls, err) < 0)
		return -1;
	return ROW_PUT(
		w->archive->run->sink, err, frame_path, .frame_id = value_integer(s->frame_id),
		.start_ns = value_integer(step->start_ns),
		.duration_ns = value_integer(step->duration_ns),
		.kind = value_text(hold_kind(step->hold)), .pid = value_known(step->who.pid),
		.tid = value_known(step->who.tid),
		.job_id = run_job_reference(w->archive->run, step->job_id),
		.process = value_text(step->who.process), .thread = value_text(step->who.thread),
		.waiters = value_text(w->waiters),
		.culprit = value_text(is_behind ? step->culprit : NULL),
		.culprit_thread =
			value_text(step->hold == HOLD_CPU_WAIT ? step->culprit_thread : NULL),
		.growth_ns = value_known(growth_ns), .reason = value_text(reason),
		.function = value_text(call ? call->function : NULL),
		.calls = value_text(call ? buffer_string(&w->calls) : NULL));
}

int steps_put(struct archive *archive, const struct frame_steps *steps, struct error *err)
{
	AUTO(writer_deinit) struct writer w = { .archive = archive, .steps = steps };

	for (size_t i = steps->path->steps.count; i-- > 0;)
		if (put_step(&w, &steps->path->steps.items[i], err) < 0)
			return -1;
	return 0;
}
