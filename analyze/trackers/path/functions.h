/*
 * Which function a share of a path grew in. A sample counts for every function of its stack,
 * outside the kernel and the C library. Suppose that a share usually has 2 ms in draw < main, and
 * now also has 12 ms in parse < load < main and 10 ms in inflate < load < main. Of the 22 ms of
 * growth, main, load and parse each hold over half, and parse is the innermost of them. With 10 ms
 * in parse it would be load.
 */
#pragma once

#include "analyze/trackers/path/profile.h"

struct grown_function {
	const struct stack *call; /* with its commonest callers; NULL if the samples do not tell */
	bool in_page_faults;	  /* most of the growth is in the kernel's handler of them */
};

/* Adds the samples of a frame that usual_path_add() gets too. */
int functions_add_usual(struct archive *a, const struct path *path, struct usual_path *usual,
			struct error *err);
int functions_find(struct archive *a, const struct path *path, const struct share *share,
		   const struct usual_path *usual, struct grown_function *ret, struct error *err);
/* Appends "parse < load < main". */
void functions_describe(const struct stack *call, struct buffer *text);
