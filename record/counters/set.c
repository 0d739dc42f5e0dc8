/* Turns event encodings into descriptors, and reads them. */
#include "record/counters/set.h"

#include <errno.h>
#include <sys/ioctl.h>

#include "record/perf/perf.h"

/* The kernel refuses a group read with ECHILD while a child is part-way through fork or exit. */
#define READ_ATTEMPTS 50
#define READ_PAUSE_US 100
/* The event and umask of Intel's top-down slots. */
#define SLOTS_CONFIG 0x0400
#define SLOTS_MASK 0xffff

void counter_set_truncate(struct counter_set *set, size_t count)
{
	while (set->counters.count > count) {
		const struct counter *counter = &set->counters.items[--set->counters.count];

		close_fd(&counter->fd);
		if (--set->groups.items[counter->group].count == 0)
			set->groups.count--;
	}
}

void counter_set_deinit(struct counter_set *set)
{
	counter_set_truncate(set, 0);
	free(set->counters.items);
	free(set->groups.items);
}

static const struct counter *leader_of(const struct counter_set *set, size_t group)
{
	return counter_set_leader(set, &set->groups.items[group]);
}

static bool is_software(const struct counter *counter)
{
	return counter->encoding->type == PERF_TYPE_SOFTWARE && !counter_is_uncore(counter);
}

static bool can_lead(const struct counter *leader, const struct counter *counter)
{
	if (leader->place.tid != counter->place.tid || leader->place.cpu != counter->place.cpu ||
	    leader->spec->group != counter->spec->group)
		return false;
	if (!counter->spec->needs_leader)
		return is_software(leader);
	return leader->encoding->type == counter->encoding->type &&
	       (leader->encoding->config[0] & SLOTS_MASK) == SLOTS_CONFIG;
}

/* The group that @counter can join, or the index that a new one would have. */
static size_t choose_group(const struct counter_set *set, const struct counter *counter)
{
	if (!is_software(counter) && !counter->spec->needs_leader)
		return set->groups.count;
	for (size_t i = set->groups.count; i-- > 0;)
		if (can_lead(leader_of(set, i), counter) &&
		    set->groups.items[i].count < COUNTER_GROUP_SIZE)
			return i;
	return set->groups.count;
}

/* Returns 0 or an error number. */
static int open_counter(struct counter *counter, int group_fd)
{
	const struct event_spec *spec = counter->spec;
	const struct counter_place *place = &counter->place;
	struct perf_event_attr attr = {
		.type = counter->encoding->type,
		.config = counter->encoding->config[0],
		.config1 = counter->encoding->config[1],
		.config2 = counter->encoding->config[2],
		.read_format = PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED |
			       PERF_FORMAT_TOTAL_TIME_RUNNING,
		.disabled = group_fd < 0,
		.enable_on_exec = group_fd < 0 && counter_starts_at_exec(counter),
		.inherit = place->tid >= 0,
		.exclude_user = spec->exclude_user,
		.exclude_kernel = spec->exclude_kernel,
		.exclude_hv = spec->exclude_user || spec->exclude_kernel,
	};

	counter->fd = perf_open(&attr, place->tid, place->cpu, group_fd);
	if (counter->fd >= 0)
		return 0;

	int errnum = errno;

	if ((errnum != EACCES && errnum != EPERM) || attr.exclude_hv || spec->kernel_only)
		return errnum;
	attr.exclude_kernel = attr.exclude_hv = 1;
	counter->user_fallback = true;
	counter->fd = perf_open(&attr, place->tid, place->cpu, group_fd);
	if (counter->fd >= 0)
		return 0;
	/* A PMU that cannot tell the modes apart: the refusal is what the user can remedy. */
	return errno == EINVAL ? errnum : errno;
}

static int add_counter(struct counter_set *set, struct counter counter, struct error *err)
{
	counter.group = choose_group(set, &counter);

	bool leads = counter.group == set->groups.count;

	if (leads && counter.spec->needs_leader)
		return error_set(err,
				 "cannot count %s alone; name slots before it, in the same group",
				 counter.spec->name);

	int errnum = open_counter(&counter, leads ? -1 : leader_of(set, counter.group)->fd);

	/* A running thread that has started another may no longer hold the leader's context. */
	if (errnum == EINVAL && !leads && is_software(&counter)) {
		leads = true;
		counter.group = set->groups.count;
		errnum = open_counter(&counter, -1);
	}
	if (errnum == ESRCH) /* the thread ended after it was listed */
		return 0;
	if (errnum) {
		bool cpu_wide = counter.place.tid < 0;

		error_format(err, errnum == ENOENT ? 0 : errnum, "cannot count %s%s",
			     counter.spec->name, cpu_wide ? " for whole CPUs" : "");
		err->errnum = errnum;
		return error_remedy(err, "%s", perf_remedy(errnum, cpu_wide));
	}

	struct counter *item = ARRAY_PUSH(&set->counters, err);

	if (!item || (leads && !ARRAY_PUSH(&set->groups, err))) {
		set->counters.count -= item != NULL;
		close(counter.fd);
		return -1;
	}

	struct counter_group *group = &set->groups.items[counter.group];

	*item = counter;
	group->members[group->count++] = set->counters.count - 1;
	return 0;
}

static int add_at_places(struct counter_set *set, struct counter counter,
			 const counter_places *places, struct error *err)
{
	const struct pmu *pmu = counter.encoding->pmu;

	for (size_t i = 0; i < places->count; i++) {
		int cpu = places->items[i].cpu;

		if (cpu >= 0 && pmu && pmu->core && !cpu_list_has(&pmu->cpus, cpu))
			continue;
		counter.place = places->items[i];
		counter.socket = cpu >= 0 ? cpu_socket(set->sysroot, cpu) : UNKNOWN;
		if (add_counter(set, counter, err) < 0)
			return -1;
	}
	return 0;
}

/* Any CPU outside the PMU's mask would count its die a second time. */
static int add_at_mask(struct counter_set *set, struct counter counter, struct error *err)
{
	const cpu_list *cpus = &counter.encoding->pmu->cpus;

	for (size_t i = 0; i < cpus->count; i++) {
		counter.place = (struct counter_place){ .tid = -1, .cpu = cpus->items[i] };
		counter.socket = cpu_socket(set->sysroot, cpus->items[i]);
		if (add_counter(set, counter, err) < 0)
			return -1;
	}
	return 0;
}

/* A spec's encodings are in order of box. */
static int compare_boxes(const void *left, const void *right)
{
	const struct counter *a = left, *b = right;

	if (a->socket != b->socket)
		return a->socket < b->socket ? -1 : 1;
	if (a->encoding != b->encoding)
		return a->encoding < b->encoding ? -1 : 1;
	return a->place.cpu - b->place.cpu;
}

/* Each uncore counter from @first on is alone in one of the last groups, and stays so. */
static void sort_boxes(struct counter_set *set, size_t first)
{
	struct counter *counters = &set->counters.items[first];
	size_t count = set->counters.count - first;

	for (size_t i = 0; i < count; i++)
		if (!counter_is_uncore(&counters[i]))
			return;
	qsort(counters, count, sizeof(*counters), compare_boxes);
	for (size_t i = 0; i < count; i++)
		counters[i].group = set->groups.count - count + i;
}

int counter_set_add(struct counter_set *set, const struct event_spec *spec,
		    const counter_places *places, struct error *err)
{
	size_t before = set->counters.count;

	for (size_t i = 0; i < spec->encodings.count; i++) {
		struct counter counter = { .spec = spec, .encoding = &spec->encodings.items[i] };
		int result = counter_is_uncore(&counter) ? add_at_mask(set, counter, err)
							 : add_at_places(set, counter, places, err);

		if (result < 0) {
			counter_set_truncate(set, before);
			return -1;
		}
	}
	if (set->counters.count == before)
		return error_set(
			err,
			"cannot count %s: its threads have ended or its CPUs are offline; name a running process, or see lscpu",
			spec->name);
	sort_boxes(set, before);
	return 0;
}

int counter_set_reopen(struct counter_set *set, const struct counter_group *group)
{
	int errnum = 0;

	for (size_t i = group->count; i-- > 0;) {
		struct counter *counter = &set->counters.items[group->members[i]];

		close_fd(&counter->fd);
		counter->fd = -1;
	}
	for (size_t i = 0; i < group->count && !errnum; i++)
		errnum = open_counter(&set->counters.items[group->members[i]],
				      i ? counter_set_leader(set, group)->fd : -1);
	return errnum;
}

/* A thread started while its parent's group was half open makes that group unreadable. */
static int mend_if_unreadable(struct counter_set *set, size_t index, struct error *err)
{
	struct counter_group group = set->groups.items[index];
	struct counter_reading reading;

	if (group.count == 1 || counter_set_read(set, &group, &reading))
		return 0;
	if (!is_software(leader_of(set, index))) {
		/* Top-down metrics cannot be split. If this fails too, the reads will say so. */
		counter_set_reopen(set, &group);
		return 0;
	}
	set->groups.items[index].count = 1;
	for (size_t i = 1; i < group.count; i++) {
		struct counter *counter = &set->counters.items[group.members[i]];
		struct counter_group *own = ARRAY_PUSH(&set->groups, err);

		if (!own)
			return -1;
		*own = (struct counter_group){ .members = { group.members[i] }, .count = 1 };
		counter->group = set->groups.count - 1;
		close(counter->fd);

		int errnum = open_counter(counter, -1);

		if (errnum && errnum != ESRCH)
			return error_errno(err, errnum, "cannot count %s", counter->spec->name);
	}
	return 0;
}

int counter_set_settle(struct counter_set *set, struct error *err)
{
	for (size_t i = 0; i < set->groups.count; i++)
		if (mend_if_unreadable(set, i, err) < 0)
			return -1;
	return 0;
}

int counter_set_switch(const struct counter_set *set, const struct counter_group *group, bool on)
{
	int fd = counter_set_leader(set, group)->fd;

	/* The members follow their leader, and so do the copies that children have inherited. */
	if (fd >= 0 && ioctl(fd, on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0) < 0)
		return errno;
	return 0;
}

bool counter_set_read(const struct counter_set *set, const struct counter_group *group,
		      struct counter_reading *ret)
{
	size_t expected =
		offsetof(struct counter_reading, values) + group->count * sizeof(uint64_t);

	for (int attempt = 0; attempt < READ_ATTEMPTS; attempt++) {
		ssize_t size = read(set->counters.items[group->members[0]].fd, ret, sizeof(*ret));

		if (size >= 0 || errno != ECHILD)
			return size == (ssize_t)expected;
		usleep(READ_PAUSE_US);
	}
	return false;
}
