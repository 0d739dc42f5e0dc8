/* Reads the scheduler's totals for the calling thread. */
#include "record/system/nap.h"

#include <fcntl.h>
#include <sys/resource.h>

#include "format/base/file.h"
#include "record/system/proc.h"

/* How long this thread has waited for a CPU so far, or 0 if the kernel does not say. */
static int64_t waited_ns(void)
{
	AUTO_CLOSE int fd = open("/proc/thread-self/schedstat", O_RDONLY | O_CLOEXEC);
	char text[128];
	ssize_t size = fd < 0 ? -1 : read(fd, text, sizeof(text));
	struct proc_schedstat times;

	return size > 0 && proc_parse_schedstat((struct bytes){ text, (size_t)size }, &times)
		       ? times.wait_ns
		       : 0;
}

static long count_sleeps(void)
{
	struct rusage usage = { 0 };

	getrusage(RUSAGE_THREAD, &usage);
	return usage.ru_nvcsw;
}

struct nap nap_begin(void)
{
	int64_t before_ns = waited_ns();

	return (struct nap){ before_ns, count_sleeps() };
}

int64_t nap_lateness_ns(struct nap nap)
{
	if (count_sleeps() != nap.sleeps + 1)
		return UNKNOWN;

	int64_t late_ns = waited_ns() - nap.waited_ns;

	return MAX(late_ns, 0);
}
