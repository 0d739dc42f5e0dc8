/* perf reports no unmapping, so a mapping stays until another covers it, or until exec. */
#include "record/stacks/spaces.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>

#include "format/base/units.h"
#include "record/stacks/maps.h"
#include "record/system/clock.h"
#include "record/system/processes.h"

/* Twice the kernel's usual limit. A process with more has unmapped most, and /proc says which. */
#define MAX_MAPPINGS (1 << 17)
#define DELETED " (deleted)" /* the kernel appends it to the path of an unlinked file */
/* Fields of /proc/PID/stat, as proc(5) numbers them. */
#define STAT_NAME 2
#define STAT_STACK_BASE 28
#define SWEEP_PERIOD_NS (250 * NS_PER_MS)

static void release(struct mapped_file *file)
{
	if (--file->holders == 0)
		free(file);
}

static void clear_mappings(struct space *space)
{
	while (space->mappings.count)
		release(space->mappings.items[--space->mappings.count].file);
}

static void space_destroy(struct space *space)
{
	if (!space)
		return;
	clear_mappings(space);
	jit_symbols_deinit(&space->jit);
	close_fd(&space->jit_fd);
	free(space->mappings.items);
	free(space);
}

void spaces_deinit(struct spaces *spaces)
{
	struct space *space;

	map_for_each(&spaces->all, space)
		space_destroy(space);
	map_deinit(&spaces->all);
}

/* Gives @pid an empty space, in place of any that it had. */
static struct space *renew(struct spaces *spaces, pid_t pid, bool complete, struct error *err)
{
	space_destroy(map_remove(&spaces->all, (uint64_t)pid));

	struct space *space = map_obtain(&spaces->all, (uint64_t)pid, sizeof(*space), err);

	if (space)
		*space = (struct space){ .pid = pid, .complete = complete, .jit_fd = -1 };
	return space;
}

/* The index of the first mapping that ends after @address. */
static size_t search(const struct space *space, uint64_t address)
{
	size_t low = 0, high = space->mappings.count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (space->mappings.items[middle].end <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

const struct mapping *space_mapping(const struct space *space, uint64_t address)
{
	size_t i = search(space, address);

	return i < space->mappings.count && space->mappings.items[i].start <= address
		       ? &space->mappings.items[i]
		       : NULL;
}

/* Puts @added in place of what it covers. What sticks out on either side stays. */
static int insert(struct space *space, struct mapping added, struct error *err)
{
	size_t count = space->mappings.count, first = search(space, added.start), last = first;
	struct mapping pieces[3];
	size_t piece_count = 0;

	while (space->mappings.count < count + 2) {
		if (!ARRAY_PUSH(&space->mappings, err)) {
			space->mappings.count = count;
			return -1;
		}
	}

	struct mapping *items = space->mappings.items;

	while (last < count && items[last].start < added.end)
		last++;
	if (first < last && items[first].start < added.start) {
		pieces[piece_count] = items[first];
		pieces[piece_count++].end = added.start;
	}
	pieces[piece_count++] = added;
	if (first < last && items[last - 1].end > added.end) {
		pieces[piece_count] = items[last - 1];
		pieces[piece_count].file_offset += added.end - items[last - 1].start;
		pieces[piece_count++].start = added.end;
	}
	for (size_t i = 0; i < piece_count; i++)
		pieces[i].file->holders++;
	for (size_t i = first; i < last; i++)
		release(items[i].file);
	memmove(items + first + piece_count, items + last, (count - last) * sizeof(*items));
	memcpy(items + first, pieces, piece_count * sizeof(*items));
	space->mappings.count = count - (last - first) + piece_count;
	return 0;
}

static int add_mapping(struct space *space, const struct stack_mapping *m, int64_t ts_ns,
		       struct error *err)
{
	size_t size = m->path.size, suffix = strlen(DELETED);

	if (size > suffix && memcmp(m->path.data + size - suffix, DELETED, suffix) == 0)
		size -= suffix;

	struct mapped_file *file = allocate(1, sizeof(*file) + size + 1, err);

	if (!file)
		return -1;
	*file = (struct mapped_file){ .holders = 1,
				      .major = m->major,
				      .minor = m->minor,
				      .inode = m->inode,
				      .mapped_ns = ts_ns };
	memcpy(file->path, m->path.data, size);

	int result = insert(space, (struct mapping){ m->start, m->end, m->file_offset, file }, err);

	release(file);
	return result;
}

/* If the process has ended, what was known of it is the best there is. */
static int read_proc(const struct spaces *spaces, struct space *space, struct error *err)
{
	AUTO_BUFFER struct buffer text = { 0 };
	struct stack_mapping mapping;
	char path[32];
	bool executable;

	snprintf(path, sizeof(path), "%d/maps", pid_space_to_proc(spaces->ids, space->pid));

	struct bytes lines = maps_read(spaces->ids.proc_fd, path, &text);
	int64_t now_ns = clock_now_ns();

	space->complete = true;
	if (lines.size)
		clear_mappings(space);
	while (maps_next(&lines, &mapping, &executable))
		if (executable && add_mapping(space, &mapping, now_ns, err) < 0)
			return -1;
	return 0;
}

struct space *spaces_find(struct spaces *spaces, pid_t pid, struct error *err)
{
	struct space *space = map_get(&spaces->all, (uint64_t)pid);

	space = space ? space : renew(spaces, pid, false, err);
	return !space || (!space->complete && read_proc(spaces, space, err) < 0) ? NULL : space;
}

static int follow_fork(struct spaces *spaces, const struct stack_event *event, struct error *err)
{
	const struct space *parent = spaces_find(spaces, event->parent, err);
	struct space *child =
		parent ? renew(spaces, event->pid, parent->mappings.count, err) : NULL;

	for (size_t i = 0; child && i < parent->mappings.count; i++)
		if (insert(child, parent->mappings.items[i], err) < 0)
			return -1;
	return child ? 0 : -1;
}

int spaces_apply(struct spaces *spaces, const struct stack_event *event, struct error *err)
{
	struct space *space;

	switch (event->type) {
	case STACK_FORK:
		return follow_fork(spaces, event, err);
	case STACK_EXEC:
		return renew(spaces, event->pid, true, err) ? 0 : -1;
	case STACK_MAPPING:
		space = map_get(&spaces->all, (uint64_t)event->pid);
		if (space && space->mappings.count >= MAX_MAPPINGS) {
			clear_mappings(space);
			space->complete = false;
		}
		space = spaces_find(spaces, event->pid, err);
		return space ? add_mapping(space, &event->mapping, event->ts_ns, err) : -1;
	case STACK_GAP:
		map_for_each(&spaces->all, space)
			space->complete &= !event->gap.mappings_lost;
		return 0;
	default:
		return 0;
	}
}

/* An exit record would not do: it is a thread's, and it may be lost. */
int spaces_sweep(struct spaces *spaces, int64_t settled_ns, struct error *err)
{
	tid_list gone = { 0 };
	struct space *space;
	int result = 0;

	if (settled_ns - spaces->swept_ns < SWEEP_PERIOD_NS)
		return 0;
	spaces->swept_ns = settled_ns;
	map_for_each(&spaces->all, space) {
		if (!space->gone_ns && kill(space->pid, 0) < 0 && errno == ESRCH)
			space->gone_ns = clock_now_ns();
		if (!space->gone_ns || space->gone_ns > settled_ns)
			continue;

		pid_t *pid = ARRAY_PUSH(&gone, err);

		if (pid)
			*pid = space->pid;
		else
			result = -1;
	}
	for (size_t i = 0; i < gone.count; i++)
		space_destroy(map_remove(&spaces->all, (uint64_t)gone.items[i]));
	free(gone.items);
	return result;
}

uint64_t space_stack_base(const struct spaces *spaces, const struct space *space)
{
	char path[32], text[PROC_TEXT_SIZE];
	uint64_t base;

	snprintf(path, sizeof(path), "%d/stat", pid_space_to_proc(spaces->ids, space->pid));

	AUTO_CLOSE int fd = openat(spaces->ids.proc_fd, path, O_RDONLY | O_CLOEXEC);
	ssize_t size = fd < 0 ? -1 : read(fd, text, sizeof(text));
	const char *name_end = size > 0 ? memrchr(text, ')', (size_t)size) : NULL;

	if (!name_end)
		return 0;

	struct bytes fields = { name_end, (size_t)(text + size - name_end) };

	for (int field = STAT_NAME; field < STAT_STACK_BASE; field++)
		bytes_split(&fields, ' ');
	return units_parse_u64(bytes_split(&fields, ' '), &base) ? base : 0;
}

static int open_jit_map(struct pid_space ids, pid_t pid)
{
	pid_t proc_pid = pid_space_to_proc(ids, pid);
	char path[32];
	struct stat process;

	snprintf(path, sizeof(path), "%d/root", proc_pid);

	AUTO_CLOSE int root = openat(ids.proc_fd, path, O_PATH | O_CLOEXEC);

	if (root >= 0 && fstatat(ids.proc_fd, path, &process, AT_SYMLINK_NOFOLLOW) == 0)
		return jit_symbols_open(root, pid_space_innermost(ids, proc_pid), process.st_uid);
	return -1;
}

const char *space_jit_name(const struct spaces *spaces, struct space *space, uint64_t address,
			   int64_t ts_ns)
{
	uint64_t start;

	if (ts_ns >= space->jit_read_ns) {
		space->jit_read_ns = clock_now_ns();
		if (space->jit_fd < 0)
			space->jit_fd = open_jit_map(spaces->ids, space->pid);
		if (space->jit_fd >= 0)
			jit_symbols_update(&space->jit, space->jit_fd);
	}
	return jit_symbols_find(&space->jit, address, &start);
}
