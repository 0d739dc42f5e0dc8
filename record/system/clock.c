/* Takes a time namespace's offset out of the run's clock. */
#include "record/system/clock.h"

#include <pthread.h>
#include <sys/stat.h>

#include "record/system/machine.h"
#include "record/system/proc.h"

/* A process with threads cannot change its time namespace, so this is read only once. */
static pthread_once_t offset_once = PTHREAD_ONCE_INIT;
static int64_t offset_ns, children_offset_ns;

static void read_offset(void)
{
	struct stat own, children;
	struct file_head head;

	proc_parse_time_offset(machine_read("/proc/self", "timens_offsets", &head),
			       &children_offset_ns);
	/*
	 * The file describes the namespace of our children, which is nearly always ours too. Before
	 * Linux 6.2, `unshare --time` without --fork leaves us outside it.
	 */
	if (stat("/proc/self/ns/time", &own) < 0 ||
	    stat("/proc/self/ns/time_for_children", &children) < 0 || own.st_ino == children.st_ino)
		offset_ns = children_offset_ns;
}

int64_t clock_offset_ns(void)
{
	pthread_once(&offset_once, read_offset);
	return offset_ns;
}

int64_t clock_now_in_child_ns(void)
{
	return clock_read_ns(CLOCK_MONOTONIC) - children_offset_ns;
}

struct timespec clock_deadline(int64_t timeout_ns)
{
	int64_t end_ns = clock_read_ns(CLOCK_MONOTONIC) + timeout_ns;

	return (struct timespec){ (time_t)(end_ns / NS_PER_S), (long)(end_ns % NS_PER_S) };
}
