/* A pair of idle perf events whose group lasts as long as their CPU stays online. */
#include "record/perf/cpu_watch.h"

#include <errno.h>

#include "format/base/buffer.h"
#include "record/perf/perf.h"

int cpu_watch_open(struct cpu_watch *watch, int cpu)
{
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.read_format = PERF_FORMAT_GROUP,
		.disabled = 1,
		.exclude_kernel = 1,
	};

	*watch = (struct cpu_watch){ perf_open(&attr, -1, cpu, -1), -1 };
	if (watch->leader_fd >= 0)
		watch->member_fd = perf_open(&attr, -1, cpu, watch->leader_fd);
	return watch->member_fd < 0 ? errno : 0;
}

void cpu_watch_close(struct cpu_watch *watch)
{
	close_fd(&watch->member_fd);
	close_fd(&watch->leader_fd);
	*watch = (struct cpu_watch){ -1, -1 };
}

bool cpu_watch_is_intact(const struct cpu_watch *watch)
{
	uint64_t count_and_values[3];

	return watch->member_fd >= 0 && read(watch->leader_fd, count_and_values,
					     sizeof(count_and_values)) == sizeof(count_and_values);
}
