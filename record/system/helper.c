/* Separates a helper process from the recorder. */
#include "record/system/helper.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "format/base/file.h"

/* A copy of the log's descriptor, or of standard output, would keep a pipe's reader waiting. */
static void close_all_but(const int *kept, size_t count, int limit)
{
	int highest = 0;

	for (size_t i = 0; i < count; i++)
		highest = MAX(highest, kept[i]);
	/* close_range() needs Linux 5.9. */
	if (syscall(SYS_close_range, highest + 1, ~0U, 0) == 0)
		limit = highest;
	for (int fd = 0; fd < limit; fd++) {
		bool keep = false;

		for (size_t i = 0; i < count; i++)
			keep |= fd == kept[i];
		if (!keep)
			close(fd);
	}
}

void helper_detach(const char *name, const int *kept, size_t count, int fd_limit)
{
	sigset_t all;

	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, NULL);
	setsid();
	prctl(PR_SET_NAME, name, 0L, 0L, 0L);
	close_all_but(kept, count, fd_limit);
}
