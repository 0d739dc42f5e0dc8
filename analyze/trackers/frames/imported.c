#include "analyze/trackers/frames/imported.h"

#include "format/base/units.h"

/* A program is seldom allowed to get further ahead of its GPU than this. */
#define QUEUED_FRAMES 3

/* The GPU time of a process's latest frames, and how much of it did not fit into them. */
struct gpu_queue {
	int64_t latest_ns[QUEUED_FRAMES];
	uint64_t frames;
	int64_t backlog_ns;
};

void imported_deinit(struct imported *im)
{
	map_deinit_free(&im->queues);
}

/*
 * A frame's GPU work goes on after its present. So 40 ms of it in a frame of 10 ms fill that frame,
 * and leave 30 ms for the next, which is the one that is held up.
 */
static int64_t take_gpu_time(struct gpu_queue *q, const struct record_imported_frame *frame)
{
	int64_t due_ns = add_known(q->backlog_ns, frame->gpu_ns), queued_ns = 0;
	int64_t spent_ns = MIN(due_ns, frame->duration_ns);

	q->latest_ns[q->frames++ % QUEUED_FRAMES] = frame->gpu_ns;
	for (size_t i = 0; i < QUEUED_FRAMES; i++)
		queued_ns = add_known(queued_ns, q->latest_ns[i]);
	q->backlog_ns = MIN(due_ns - spent_ns, queued_ns);
	return spent_ns;
}

static int take_frame(struct imported *im, struct sweep *s, int64_t end_ns,
		      const struct record_imported_frame *in, struct error *err)
{
	struct frame_process *process = sweep_obtain_caller(s, in->pid, UNKNOWN, err);
	struct gpu_queue *queue =
		process ? map_obtain(&im->queues, (uintptr_t)process, sizeof(*queue), err) : NULL;

	if (!queue)
		return -1;

	struct series **series = &process->series[SERIES_IMPORTED];
	if (!*series && !(*series = allocate(1, sizeof(**series), err)))
		return -1;
	process->in_use |= SERIES_BIT(SERIES_IMPORTED);
	(*series)->frames++;

	struct frame frame = {
		.owner = process,
		.pid = process->pid,
		.tid = UNKNOWN,
		.process = process->name,
		.series = SERIES_IMPORTED,
		.is_elapsed = true,
		.has_calls = in->cpu_ns != UNKNOWN,
		.vblanks = UNKNOWN,
		.start_ns = end_ns - in->duration_ns,
		.duration_ns = in->duration_ns,
		.gpu_clock_hz = im->clock_hz > 0 ? im->clock_hz : UNKNOWN,
	};

	frame.suspect = in->is_suspect || frame.start_ns < s->run->losses.window_from_ns ||
			losses_touch(&s->run->losses, frame.start_ns, end_ns);
	if (in->gpu_ns != UNKNOWN)
		frame.parts_ns[PART_GPU] = take_gpu_time(queue, in);
	if (frame.has_calls)
		frame.stalls_ns[STALL_PRESENT] = MAX(in->duration_ns - in->cpu_ns, 0);
	return s->put(s->context, &frame, err);
}

/*
 * Samples are even in time, so a slow scene has as many as a fast one, although it has fewer
 * frames. Their plain mean would be too long. So each second gets its own rate, and the rates are
 * averaged.
 */
static void end_second(struct imported *im)
{
	double samples = (double)im->second_samples;

	if (im->second_samples)
		im->rate_sum += samples * (samples * 1e9 / im->second_ns);
	im->second_samples = 0;
	im->second_ns = 0;
}

static void take_sample(struct imported *im, int64_t ts_ns, int64_t duration_ns)
{
	if (!im->samples++ || ts_ns - im->second_start_ns >= NS_PER_S) {
		end_second(im);
		im->second_start_ns = ts_ns;
	}
	im->second_samples++;
	im->second_ns += (double)duration_ns;
}

int imported_take(struct imported *im, struct sweep *sweep, const struct record *record,
		  struct error *err)
{
	const struct record_imported_frame *frame = &record->imported;

	if (record->type == RECORD_SENSOR && bytes_is(record->sensor.name, "gpu_clock"))
		im->clock_hz = record->sensor.valid ? record->sensor.value : 0;
	if (record->type != RECORD_IMPORTED_FRAME || frame->duration_ns <= 0 ||
	    frame_options_name_boundary(&sweep->run->options->frames))
		return 0;
	if (frame->is_sample && run_includes(sweep->run, record->ts_ns))
		take_sample(im, record->ts_ns, frame->duration_ns);
	if (frame->is_sample || frame->duration_ns > record->ts_ns)
		return 0;
	return take_frame(im, sweep, record->ts_ns, frame, err);
}

int imported_finish(struct imported *im, struct run *run, struct error *err)
{
	if (!im->samples)
		return 0;
	end_second(im);

	double fps = im->rate_sum / (double)im->samples;

	if (run_metric(run, "frame.time.mean", SCOPE_RUN, 1e9 / fps, "ns", err) < 0 ||
	    run_metric(run, "frame.fps", SCOPE_RUN, fps, "fps", err) < 0)
		return -1;
	return run_note(
		run, err, NOTE_FRAME_SAMPLES,
		"the log holds only %s samples of frames, which give an estimate of %s a frame (%.1f fps); "
		"percentiles, stutters and late frames need every frame, so set log_interval=0 in MangoHud",
		units_count((uint64_t)im->samples).text,
		units_time((int64_t)MIN(1e9 / fps, 1e18)).text, fps);
}
