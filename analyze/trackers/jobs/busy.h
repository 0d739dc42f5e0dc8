/* The length of a union of spans that come in the order of their end. Zeroed, it is empty. */
#pragma once

#include "analyze/model/losses.h"

/* A stretch of time, of which `busy_ns` is covered: all of it, unless neighbours were joined. */
struct stretch {
	struct span span;
	int64_t busy_ns;
};

struct busy {
	ARRAY(struct stretch) stretches; /* in order, and apart */
	int64_t total_ns;
	int64_t error_ns; /* the most by which that can be off, either way */
};

void busy_deinit(struct busy *b);
int busy_add(struct busy *b, struct span span, struct error *err);
