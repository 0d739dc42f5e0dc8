/*
 * Suppose that 10 of 100 frames are late, and that 300 of a function's 400 samples fall in those.
 * Had it cost the same in every frame, about 40 would, and a likelihood-ratio test says whether 300
 * can be chance. A thread that is busy throughout passes that test too, only because late frames
 * last longer. So, except on the main thread, the samples must also be denser in time there.
 */
#include "analyze/trackers/stacks/late.h"

#include <errno.h>
#include <math.h>

#include "analyze/base/temporary.h"
#include "format/base/file.h"

#define MAX_SAMPLES_IN_MEMORY 65536
#define MAX_ROWS 100
#define MIN_LATE_SAMPLES 5
/* Chance exceeds this about once in 20,000 functions. */
#define MIN_G 15.1

enum {
	ON_TIME,
	LATE,
	VERDICT_COUNT
};

/* All processes of one name. */
struct process {
	const char *name;
	int64_t frames[VERDICT_COUNT], duration_ns[VERDICT_COUNT];
};

struct judged_frame {
	int64_t from_ns, to_ns;
	struct process *process;
	bool is_late;
};

struct frame_list {
	ARRAY(struct judged_frame) frames; /* in order, and apart */
	size_t next;			   /* the first that does not end before the last sample */
};

struct function {
	const struct process *process;
	const struct stack *call;
	int64_t samples[VERDICT_COUNT], weight_ns[VERDICT_COUNT];
	int64_t late_on_main_thread;
};

void late_functions_deinit(struct late_functions *l)
{
	struct frame_list *list;

	if (l->tee.count)
		l->run->sink = l->tee.outputs[0];
	map_for_each(&l->frames_by_pid, list)
		free(list->frames.items);
	map_deinit_free(&l->frames_by_pid);
	map_deinit_free(&l->processes);
	map_deinit_free(&l->functions);
	losses_deinit(&l->losses);
	free(l->samples.items);
	if (l->file)
		fclose(l->file);
}

static int take_frame(struct row_sink *listener, enum table_id table, const struct value *cells,
		      struct error *err)
{
	struct late_functions *l = (struct late_functions *)listener;
	const union frames_row *row = (const void *)cells;
	struct judged_frame frame = { .from_ns = row->start_ns.integer,
				      .to_ns = add_known(row->start_ns.integer,
							 row->duration_ns.integer),
				      .is_late = row->late.integer };

	(void)table;
	if (!row->late.kind || !row->pid.kind || !row->process.kind ||
	    !window_counts(&l->run->window, (struct span){ frame.from_ns, frame.to_ns }) ||
	    losses_touch(&l->losses, frame.from_ns, frame.to_ns))
		return 0;

	const char *name = run_intern(l->run, bytes_of(row->process.text), err);
	struct frame_list *list =
		name ? map_obtain(&l->frames_by_pid, (uint64_t)row->pid.integer, sizeof(*list), err)
		     : NULL;

	if (!list)
		return -1;
	if (list->frames.count && list->frames.items[list->frames.count - 1].to_ns > frame.from_ns)
		return 0;
	frame.process = map_obtain(&l->processes, (uintptr_t)name, sizeof(*frame.process), err);

	struct judged_frame *slot = frame.process ? ARRAY_PUSH(&list->frames, err) : NULL;

	if (!slot)
		return -1;
	*slot = frame;
	frame.process->name = name;
	frame.process->frames[frame.is_late]++;
	frame.process->duration_ns[frame.is_late] =
		add_known(frame.process->duration_ns[frame.is_late], frame.to_ns - frame.from_ns);
	return 0;
}

static int spill(struct late_functions *l, struct error *err)
{
	AUTO_CLOSE int fd = l->file ? -1 : file_create_temporary(err);

	if (!l->file && fd < 0)
		return -1;
	if (!l->file && (l->file = fdopen(fd, "w+")))
		take_fd(&fd);
	if (!l->file ||
	    fwrite(l->samples.items, sizeof(*l->samples.items), l->samples.count, l->file) <
		    l->samples.count ||
	    fflush(l->file) != 0)
		return temporary_cannot_write(errno, err);
	l->samples.count = 0;
	return 0;
}

int late_functions_take_sample(struct late_functions *l, const struct sample_fact *sample,
			       struct error *err)
{
	if (!sample->weighs_time || !sample->stack || !sample->stack->own_call)
		return 0;
	if (!l->event) {
		l->event = sample->event;
		l->listener = (struct row_sink){ TABLE_BIT(TABLE_FRAMES), take_frame };
		row_tee_add(&l->tee, l->run->sink);
		row_tee_add(&l->tee, &l->listener);
		l->run->sink = &l->tee.sink;
	}
	if (sample->event != l->event)
		return 0;

	struct held_sample *slot = ARRAY_PUSH(&l->samples, err);

	if (!slot)
		return -1;
	*slot = (struct held_sample){ sample->ts_ns, sample->pid, sample->weight,
				      sample->stack->own_call, sample->tid == sample->pid };
	return l->samples.count < MAX_SAMPLES_IN_MEMORY ? 0 : spill(l, err);
}

int late_functions_take_gap(struct late_functions *l, const struct record *gap, struct error *err)
{
	if (!gap->gap.lost || (!bytes_is(gap->gap.source, GAP_SOURCE_STACKS) &&
			       !bytes_is(gap->gap.source, GAP_SOURCE_LOG)))
		return 0;
	return losses_add(&l->losses, gap->ts_ns, gap->gap.to_ns, false, err);
}

static int count_sample(struct late_functions *l, const struct held_sample *s, struct error *err)
{
	struct frame_list *list = map_get(&l->frames_by_pid, (uint64_t)s->pid);

	while (list && list->next < list->frames.count &&
	       list->frames.items[list->next].to_ns <= s->ts_ns)
		list->next++;
	if (!list || list->next == list->frames.count ||
	    list->frames.items[list->next].from_ns > s->ts_ns)
		return 0;

	const struct judged_frame *frame = &list->frames.items[list->next];
	uint64_t key = hash_u64(hash_u64((uintptr_t)frame->process) + (uintptr_t)s->call->module);
	struct function *f = map_obtain(&l->functions, hash_u64(key + (uintptr_t)s->call->function),
					sizeof(*f), err);

	if (!f)
		return -1;
	f->process = frame->process;
	f->call = s->call;
	f->samples[frame->is_late]++;
	f->weight_ns[frame->is_late] = add_known(f->weight_ns[frame->is_late], s->weight_ns);
	f->late_on_main_thread += frame->is_late && s->on_main_thread;
	return 0;
}

static int count_samples(struct late_functions *l, struct error *err)
{
	struct held_sample sample;

	if (l->file && fseek(l->file, 0, SEEK_SET) < 0)
		return error_errno(err, errno, "cannot read samples back");
	while (l->file && fread(&sample, sizeof(sample), 1, l->file) == 1)
		if (count_sample(l, &sample, err) < 0)
			return -1;
	if (l->file && ferror(l->file))
		return error_errno(err, errno, "cannot read samples back");
	for (size_t i = 0; i < l->samples.count; i++)
		if (count_sample(l, &l->samples.items[i], err) < 0)
			return -1;
	return 0;
}

/* Whether more of @samples are late than chance allows, if they fell in proportion to @exposure. */
static bool leans_late(const int64_t samples[VERDICT_COUNT], const int64_t exposure[VERDICT_COUNT])
{
	double rate = (double)(samples[LATE] + samples[ON_TIME]) /
		      ((double)exposure[LATE] + (double)exposure[ON_TIME]);
	double g = 0;

	for (size_t i = 0; i < VERDICT_COUNT; i++)
		if (samples[i])
			g += 2 * (double)samples[i] *
			     log((double)samples[i] / (rate * (double)exposure[i]));
	return (double)samples[LATE] > rate * (double)exposure[LATE] && g >= MIN_G;
}

static bool grew(const struct function *f)
{
	return f->samples[LATE] >= MIN_LATE_SAMPLES && f->process->frames[ON_TIME] &&
	       leans_late(f->samples, f->process->frames) &&
	       (f->late_on_main_thread > f->samples[LATE] / 2 ||
		leans_late(f->samples, f->process->duration_ns));
}

static int64_t per_frame_ns(const struct function *f, size_t verdict)
{
	return f->weight_ns[verdict] / f->process->frames[verdict];
}

static int by_growth(const void *left, const void *right)
{
	const struct function *a = left, *b = right;
	int64_t a_ns = per_frame_ns(a, LATE) - per_frame_ns(a, ON_TIME);
	int64_t b_ns = per_frame_ns(b, LATE) - per_frame_ns(b, ON_TIME);

	if (a_ns != b_ns)
		return a_ns < b_ns ? 1 : -1;
	if (a->process != b->process)
		return strcmp(a->process->name, b->process->name);
	return (a->call->id > b->call->id) - (a->call->id < b->call->id);
}

int late_functions_put(struct late_functions *l, struct error *err)
{
	const struct function *f;
	size_t count = 0;

	if (!l->frames_by_pid.count)
		return 0;
	if (count_samples(l, err) < 0)
		return -1;

	AUTO_FREE struct function *grown = allocate(l->functions.count + 1, sizeof(*grown), err);

	if (!grown)
		return -1;
	map_for_each(&l->functions, f)
		if (grew(f))
			grown[count++] = *f;
	qsort(grown, count, sizeof(*grown), by_growth);
	for (f = grown; f < grown + MIN(count, MAX_ROWS); f++)
		if (ROW_PUT(l->run->sink, err, late_functions,
			    .process = value_text(f->process->name),
			    .function = value_text(f->call->function),
			    .module = value_text(f->call->module),
			    .late_ns = value_integer(per_frame_ns(f, LATE)),
			    .on_time_ns = value_integer(per_frame_ns(f, ON_TIME)),
			    .late_samples = value_integer(f->samples[LATE]),
			    .late_frames = value_integer(f->process->frames[LATE]),
			    .on_time_frames = value_integer(f->process->frames[ON_TIME])) < 0)
			return -1;
	return 0;
}
