/* Draws with carriage returns and spaces alone, which every terminal understands. */
#include "analyze/base/progress.h"

#include <errno.h>
#include <stdio.h>
#include <time.h>

#define DELAY_NS (500 * NS_PER_MS)

static int64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
	return now.tv_sec * NS_PER_S + now.tv_nsec;
}

void progress_init(struct progress *p)
{
	*p = (struct progress){ .enabled = isatty(STDERR_FILENO), .due_ns = now_ns() + DELAY_NS };
}

void progress_begin(struct progress *p, const char *activity, uint64_t total_size)
{
	p->activity = activity;
	p->done_size = 0;
	p->total_size = total_size;
}

/* There, the line would overwrite what the user is typing. */
static bool is_in_background(void)
{
	pid_t foreground = tcgetpgrp(STDERR_FILENO);

	return foreground > 0 && foreground != getpgrp();
}

void progress_update(struct progress *p)
{
	if (!p->enabled || now_ns() < p->due_ns)
		return;
	p->due_ns = now_ns() + PROGRESS_PERIOD_NS;
	if (is_in_background())
		return;

	uint64_t done = p->done_size, total = p->total_size;
	char line[80];

	if (total)
		snprintf(line, sizeof(line), "%s: %s, %d%%", program_invocation_short_name,
			 p->activity, (int)(MIN(done, total) * 100 / total));
	else
		snprintf(line, sizeof(line), "%s: %s, %.1f MiB so far",
			 program_invocation_short_name, p->activity, (double)done / (1 << 20));
	p->width = MAX(fprintf(stderr, "\r%-*s", p->width, line) - 1, 0);
}

void progress_erase(struct progress *p)
{
	if (p->width)
		fprintf(stderr, "\r%*s\r", p->width, "");
	p->width = 0;
}
