/* A program reports the ids and times of its own namespaces, and /proc says what they are to us. */
#include "record/presents/client.h"

#include <dirent.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>

#include "record/system/clock.h"
#include "record/system/machine.h"
#include "record/system/proc.h"

/* Past this many threads of one sandboxed process, all are forgotten and looked up again. */
#define MAX_THREADS 65536

bool client_init(struct client *client, const struct greeting *greeting, struct pid_space space)
{
	struct file_head head;
	char directory[32];

	*client = (struct client){ .local_pid = greeting->pid,
				   .pid = pid_space_to_proc(space, greeting->pid),
				   .inner_pid = greeting->message.pid,
				   .offset_ns = clock_offset_ns() };
	if (greeting->pid <= 0 || !ring_reader_init(&client->reader, greeting->ring_fd))
		return false;
	if (client->pid) {
		snprintf(directory, sizeof(directory), "/proc/%d", client->pid);
		proc_parse_time_offset(machine_read(directory, "timens_offsets", &head),
				       &client->offset_ns);

		struct bytes name = machine_read(directory, "comm", &head);

		snprintf(client->name, sizeof(client->name), "%.*s", BYTES_ARGS(name));
	} else {
		client->pid = greeting->pid;
	}
	client->reader.ring->wake_on_thread = client->pid != client->inner_pid;
	return true;
}

void client_deinit(struct client *client)
{
	ring_reader_deinit(&client->reader);
	map_deinit(&client->inner_tids);
}

bool client_is_gone(const struct client *client)
{
	return kill(client->local_pid, 0) < 0 && errno == ESRCH;
}

/* Ids are stored plus 2, since a map holds no NULL and UNKNOWN is remembered too. */
static void remember(struct client *client, int32_t inner_tid, int64_t tid)
{
	struct error ignored; /* without memory, the thread is only looked up again */

	map_put(&client->inner_tids, (uint32_t)inner_tid, (void *)(uintptr_t)(tid + 2), &ignored);
}

static void list_threads(struct client *client, struct pid_space space)
{
	char path[32];
	pid_t tid;

	snprintf(path, sizeof(path), "/proc/%d/task", client->pid);

	DIR *threads = opendir(path);

	if (!threads)
		return;
	for (const struct dirent *entry; (entry = readdir(threads));) {
		pid_t inner_tid =
			proc_parse_id(entry->d_name, &tid) ? pid_space_innermost(space, tid) : 0;

		if (inner_tid)
			remember(client, inner_tid, tid);
	}
	closedir(threads);
}

int64_t client_tid(struct client *client, struct pid_space space, int32_t inner_tid, bool is_new)
{
	if (inner_tid <= 0)
		return UNKNOWN;
	if (client->pid == client->inner_pid)
		return inner_tid;
	if (inner_tid == client->inner_pid)
		return client->pid;
	if (is_new) {
		if (client->inner_tids.count > MAX_THREADS)
			map_deinit(&client->inner_tids);
		remember(client, inner_tid, UNKNOWN);
		list_threads(client, space);
	}

	uintptr_t known = (uintptr_t)map_get(&client->inner_tids, (uint32_t)inner_tid);

	return known ? (int64_t)known - 2 : UNKNOWN;
}
