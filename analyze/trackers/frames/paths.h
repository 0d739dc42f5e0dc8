/*
 * The critical paths of frames: which are walked, and the rows of frame_path and frame_bounds. The
 * usual path comes from an even sample of the frames, so a long run costs no more than its late
 * frames do.
 */
#pragma once

#include "analyze/trackers/frames/cause.h"
#include "analyze/trackers/frames/totals.h"
#include "analyze/trackers/path/functions.h"

/* Of the processes of one name. Zeroed, it has no frames. */
struct group_paths {
	struct usual_path usual[2];    /* by has_states, since only like paths compare */
	int64_t on_time, typical;      /* how many such frames were offered */
	struct norm cpu_ppm, wait_ppm; /* of the frame's thread, in polls without a late frame */
	int64_t polled;
	struct map bounds;
	int64_t bound_frames;
	double bound_ns;
};

struct paths {
	struct run *run;
	struct archive *archive;
	struct tape late; /* every late frame, if there are polls */
	struct path path; /* of the frame that was walked last */
	int64_t cut_frames;
	bool wants_steps; /* of every frame, late or not */
};

/* Which of its group's samples a frame is in: that for the usual path, and that for the bounds. */
struct path_uses {
	bool is_usual, is_typical;
};

void paths_init(struct paths *p, struct archive *archive);
void paths_deinit(struct paths *p);
void group_paths_deinit(struct group_paths *g);

/* In each pass, frames have been through cause_measure(). The first takes the late ones. */
int paths_add_late(struct paths *p, const struct frame *frame, struct error *err);
/* The second offers each sure frame, with its group's @totals, and adds those that have a use. */
struct path_uses group_paths_offer(struct group_paths *g, const struct totals *totals,
				   const struct frame *frame, bool is_late);
int paths_add_usual(struct paths *p, struct group_paths *g, const struct frame *frame,
		    struct path_uses uses, struct error *err);
void group_paths_summarize(struct group_paths *g);

/*
 * The third takes each late frame and gives a verdict. With wants_steps it also takes the others
 * that are not suspect, for which @late is NULL.
 */
int paths_explain(struct paths *p, const struct group_paths *g, const struct frame *frame,
		  int64_t frame_id, const struct late_frame *late, struct verdict *ret,
		  struct error *err);
int paths_put_bounds(const struct paths *p, const struct group_paths *g, const char *process,
		     struct error *err);
int paths_finish(const struct paths *p, struct error *err);
