/*
 * Finds DRM clients and reads their fdinfo.
 *
 * Nothing announces a new client, so finding them means reading the link of every descriptor of
 * every watched process. That is done seldom, and the more seldom the more it costs. The link also
 * says which GPU a descriptor belongs to, so that a sleeping one's fdinfo need not be read.
 */
#include "record/sensors/clients.h"

#include <fcntl.h>
#include <limits.h>

#include "record/sensors/fdinfo.h"
#include "record/system/processes.h"

/* A command opens its GPU early, so the first searches come sooner. */
#define FIRST_SEARCH_PERIOD_NS (100 * NS_PER_MS)
#define SEARCH_PERIOD_NS (2 * NS_PER_S)
/* Searches get one part in this many of a core. */
#define SEARCH_SHARE 2000

struct client {
	struct gpu *gpu;
	pid_t pid; /* of the processes that share it, the one it was found in */
	int fd;	   /* -1 once that descriptor is closed; a search may find another */
	struct fdinfo known;
};

struct clients {
	const struct source_host *host;
	gpu_list *gpus;
	struct process_set processes;
	ARRAY(struct client) list;
	size_t next;
	int64_t now_ns;
	int64_t search_due_ns;
	int64_t search_period_ns;
};

static bool read_fdinfo(int fd, struct fdinfo *ret)
{
	char text[FDINFO_TEXT_SIZE];
	ssize_t size = pread(fd, text, sizeof(text), 0);

	return size > 0 && fdinfo_parse((struct bytes){ text, (size_t)size }, ret);
}

static void put_values(const struct clients *c, const struct client *client,
		       const struct fdinfo *info, bool valid)
{
	for (size_t i = 0; i < info->count; i++) {
		struct record record = { .type = RECORD_SENSOR, .ts_ns = c->now_ns };

		record.sensor = (struct record_sensor){
			.device = bytes_of(client->gpu->name),
			.name = bytes_of(info->values[i].name),
			.unit = bytes_of(info->values[i].unit),
			.valid = valid,
			.value = valid ? info->values[i].value : 0,
			.pid = client->pid,
			.client = info->client,
		};
		source_put(c->host, &record);
	}
}

static struct gpu *gpu_of_descriptor(const struct clients *c, int directory, const char *number)
{
	char target[64];
	ssize_t size = readlinkat(directory, number, target, sizeof(target));
	struct bytes node = { target, (size_t)MAX(size, 0) };

	if (!bytes_consume(&node, "/dev/dri/"))
		return NULL;
	for (size_t i = 0; i < c->gpus->count; i++)
		if (gpu_has_node(&c->gpus->items[i], node))
			return &c->gpus->items[i];
	return NULL;
}

/* Duplicated and inherited descriptors lead to a client that is already known. */
static int adopt(struct clients *c, struct gpu *gpu, pid_t pid, const char *number,
		 struct error *err)
{
	char path[32 + NAME_MAX];
	struct fdinfo info;

	(void)snprintf(path, sizeof(path), "%d/fdinfo/%s", pid, number);

	AUTO_CLOSE int fd = openat(dirfd(c->processes.proc), path, O_RDONLY | O_CLOEXEC);
	struct client *client = NULL;

	/* A search may take long enough for a GPU to fall asleep. */
	if (fd < 0 || gpu_is_suspended(gpu) || !read_fdinfo(fd, &info))
		return 0;
	for (size_t i = 0; !client && i < c->list.count; i++)
		if (c->list.items[i].gpu == gpu && c->list.items[i].known.client == info.client)
			client = &c->list.items[i];
	if (!client) {
		client = ARRAY_PUSH(&c->list, err);
		if (!client)
			return -1;
		*client = (struct client){ .gpu = gpu, .pid = pid, .fd = -1, .known = info };
		put_values(c, client, &info, true);
	}
	if (client->fd < 0) {
		client->fd = take_fd(&fd);
		client->pid = pid;
	}
	return 0;
}

static int search_process(struct clients *c, pid_t pid, struct error *err)
{
	char path[32];
	int result = 0;

	(void)snprintf(path, sizeof(path), "%d/fd", pid);

	AUTO_CLOSE int fd =
		openat(dirfd(c->processes.proc), path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	DIR *dir = fd < 0 ? NULL : fdopendir(fd);

	if (!dir)
		return 0;
	take_fd(&fd);
	for (const struct dirent *entry; result == 0 && (entry = readdir(dir));) {
		struct gpu *gpu = entry->d_name[0] == '.'
					  ? NULL
					  : gpu_of_descriptor(c, dirfd(dir), entry->d_name);

		if (gpu && gpu_allows_fdinfo(gpu))
			result = adopt(c, gpu, pid, entry->d_name, err);
	}
	closedir(dir);
	return result;
}

static void forget_closed(struct clients *c)
{
	size_t kept = 0;

	for (size_t i = 0; i < c->list.count; i++)
		if (c->list.items[i].fd >= 0)
			c->list.items[kept++] = c->list.items[i];
	c->list.count = kept;
}

static int search(struct clients *c, struct error *err)
{
	int64_t began_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
	const struct process *process;

	if (process_set_is_stale(&c->processes) && process_set_scan(&c->processes, err) < 0)
		return -1;
	map_for_each(&c->processes.processes, process) {
		if (process->followed && search_process(c, process->pid, err) < 0)
			return -1;
	}
	forget_closed(c);

	int64_t cost_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - began_ns;

	/* While the period grows, a search is allowed a larger share in proportion. */
	int64_t share = SEARCH_SHARE * c->search_period_ns / SEARCH_PERIOD_NS;

	c->search_due_ns = c->now_ns + MAX(c->search_period_ns, cost_ns * share);
	c->search_period_ns = MIN(2 * c->search_period_ns, SEARCH_PERIOD_NS);
	return 0;
}

/* A total may step back for a while; the kernel asks readers to keep the larger. */
static void remember(struct client *client, struct fdinfo_value *value, int64_t now_ns)
{
	struct fdinfo_value *known = fdinfo_find(&client->known, value->name);
	int64_t before = known ? known->value : 0;

	if (value->cumulative)
		value->value = MAX(value->value, before);
	if (value->shows_work && value->value > before)
		client->gpu->worked_ns = now_ns;
	if (known)
		*known = *value;
	else if (client->known.count < FDINFO_MAX_VALUES)
		client->known.values[client->known.count++] = *value;
}

static void sample(const struct clients *c, struct client *client)
{
	struct fdinfo info;

	if (client->fd < 0)
		return;
	if (!gpu_allows_fdinfo(client->gpu)) {
		put_values(c, client, &client->known, false);
		return;
	}
	/* The descriptor may have been closed, and its number may have gone to another file. */
	if (!read_fdinfo(client->fd, &info) || info.client != client->known.client) {
		put_values(c, client, &client->known, false);
		close(take_fd(&client->fd));
		return;
	}
	for (size_t i = 0; i < info.count; i++)
		remember(client, &info.values[i], c->now_ns);
	put_values(c, client, &info, true);
}

int clients_sample(struct clients *c, int64_t now_ns, bool all, struct error *err)
{
	size_t left = all ? c->list.count : sensor_quota(c->host->options, c->list.count);

	c->now_ns = now_ns;
	for (; left > 0; left--) {
		if (c->next >= c->list.count)
			c->next = 0;
		sample(c, &c->list.items[c->next++]);
	}
	/* After the reads, so that a client whose descriptor was just closed keeps its totals. */
	return now_ns < c->search_due_ns ? 0 : search(c, err);
}

void clients_destroy(struct clients *c)
{
	if (!c)
		return;
	for (size_t i = 0; i < c->list.count; i++)
		close_fd(&c->list.items[i].fd);
	free(c->list.items);
	process_set_deinit(&c->processes);
	free(c);
}

int clients_create(const struct source_host *host, gpu_list *gpus, struct clients **ret,
		   struct error *err)
{
	const struct options *options = host->options;
	struct error absent; /* the threads source reports a missing /proc or process */
	bool renders = false;

	for (size_t i = 0; i < gpus->count; i++)
		renders |= gpus->items[i].renders;
	if (!renders)
		return 0;

	struct clients *c = allocate(1, sizeof(*c), err);

	if (!c)
		return -1;
	c->host = host;
	c->gpus = gpus;
	c->search_period_ns = host->command_pid ? FIRST_SEARCH_PERIOD_NS : SEARCH_PERIOD_NS;
	if (process_set_init(&c->processes, options->sysroot, options->all, &absent) < 0) {
		clients_destroy(c);
		return 0;
	}
	for (size_t i = 0; i < options->pids.count; i++)
		process_set_follow(&c->processes, options->pids.items[i], &absent);
	if (host->command_pid && !options->pids.count &&
	    process_set_follow(&c->processes, host->command_pid, &absent) == 0)
		c->processes.reaper = getpid();
	*ret = c;
	return 1;
}
