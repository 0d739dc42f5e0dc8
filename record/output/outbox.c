/* The thread that writes, and its queue. */
#include "record/output/outbox.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>

#define PATIENCE_MS 5000

struct entry {
	struct entry *next;
	enum outbox_task task;
	struct shared_block *block;
};

struct outbox {
	struct log_files *files;
	pthread_t thread;
	bool started;
	bool given_up;
	int progress; /* readable after each task, while `awaited` */

	pthread_mutex_t lock; /* over the rest */
	pthread_cond_t posted;
	struct entry *first; /* it stays in the queue while it is worked on */
	struct entry *last;
	int64_t backlog_bytes;
	bool awaited, ending, failed;
	struct error failure;
};

struct shared_block *shared_block_create(const struct block_header *header, struct bytes block,
					 struct error *err)
{
	struct shared_block *shared = malloc(sizeof(*shared) + block.size);

	if (!shared) {
		error_no_memory(err);
		return NULL;
	}
	atomic_init(&shared->holders, 1);
	shared->header = *header;
	shared->size = block.size;
	memcpy(shared->data, block.data, block.size);
	return shared;
}

void shared_block_release(struct shared_block *block)
{
	if (block && atomic_fetch_sub(&block->holders, 1) == 1)
		free(block);
}

static int perform(struct log_files *files, const struct entry *entry, struct error *err)
{
	switch (entry->task) {
	case OUTBOX_WRITE:
		return log_files_write(files, entry->block->header,
				       (struct bytes){ entry->block->data, entry->block->size },
				       err);
	case OUTBOX_COMMIT:
		return log_files_commit(files, err);
	case OUTBOX_SYNC:
		return log_files_sync(files, err);
	case OUTBOX_CLOSE:
		return log_files_close(files, err);
	}
	return 0;
}

static void *work(void *argument)
{
	struct outbox *o = argument;

	pthread_mutex_lock(&o->lock);
	while (o->first || !o->ending) {
		struct entry *entry = o->first;
		bool failed = o->failed;

		if (!entry) {
			pthread_cond_wait(&o->posted, &o->lock);
			continue;
		}
		pthread_mutex_unlock(&o->lock);
		/* Nobody reads the failure until `failed` is set. */
		failed = failed || perform(o->files, entry, &o->failure) < 0;
		pthread_mutex_lock(&o->lock);

		o->failed = failed;
		o->first = entry->next;
		o->backlog_bytes -= entry->block ? (int64_t)entry->block->size : 0;
		shared_block_release(entry->block);
		free(entry);
		if (o->awaited)
			eventfd_write(o->progress, 1);
	}
	pthread_mutex_unlock(&o->lock);
	return NULL;
}

struct outbox *outbox_create(struct log_files *files, struct error *err)
{
	struct outbox *o = allocate(1, sizeof(*o), err);

	if (!o) {
		log_files_destroy(files);
		return NULL;
	}
	*o = (struct outbox){ .files = files,
			      .progress = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
			      .lock = PTHREAD_MUTEX_INITIALIZER,
			      .posted = PTHREAD_COND_INITIALIZER };
	if (o->progress >= 0)
		return o;
	error_errno(err, errno, "cannot create an eventfd");
	outbox_destroy(o);
	return NULL;
}

void outbox_destroy(struct outbox *o)
{
	if (!o)
		return;
	pthread_mutex_lock(&o->lock);

	bool stuck = o->first;
	o->ending = !stuck;
	pthread_cond_signal(&o->posted);
	pthread_mutex_unlock(&o->lock);
	if (stuck)
		return;
	if (o->started)
		pthread_join(o->thread, NULL);
	log_files_destroy(o->files);
	close_fd(&o->progress);
	free(o);
}

int64_t outbox_backlog(struct outbox *o, struct error *err)
{
	pthread_mutex_lock(&o->lock);

	int64_t bytes = o->failed ? -1 : o->backlog_bytes;
	pthread_mutex_unlock(&o->lock);
	if (bytes < 0)
		*err = o->failure;
	return bytes;
}

int outbox_post(struct outbox *o, enum outbox_task task, struct shared_block *block,
		struct error *err)
{
	int errnum = o->started ? 0 : pthread_create(&o->thread, NULL, work, o);

	if (errnum)
		return error_errno(err, errnum, "cannot start the thread that writes the log");
	o->started = true;

	struct entry *entry = outbox_backlog(o, err) < 0 ? NULL : allocate(1, sizeof(*entry), err);
	if (!entry)
		return -1;
	*entry = (struct entry){ .task = task, .block = block };
	if (block)
		atomic_fetch_add(&block->holders, 1);

	pthread_mutex_lock(&o->lock);
	*(o->first ? &o->last->next : &o->first) = entry;
	o->last = entry;
	o->backlog_bytes += block ? (int64_t)block->size : 0;
	pthread_mutex_unlock(&o->lock);
	pthread_cond_signal(&o->posted);
	return 0;
}

/* Whether a task is left, and whether the first is one that a reader can hold up. */
static bool is_busy(struct outbox *o, bool *ret_writing)
{
	pthread_mutex_lock(&o->lock);

	bool busy = o->first;
	o->awaited = busy;
	*ret_writing = busy && o->first->task == OUTBOX_WRITE;
	pthread_mutex_unlock(&o->lock);
	return busy;
}

int outbox_wait(struct outbox *o, const struct signals *signals, bool stopping, struct error *err)
{
	struct pollfd waits[] = { { .fd = o->progress, .events = POLLIN },
				  { .fd = signals->fd, .events = POLLIN } };
	eventfd_t count;

	for (bool writing; is_busy(o, &writing);) {
		int ready = poll(waits, ARRAY_SIZE(waits),
				 o->given_up	       ? 0
				 : stopping && writing ? PATIENCE_MS
						       : -1);

		o->given_up = ready == 0;
		if (o->given_up)
			return error_set(
				err,
				"the log's reader or disk took nothing for %d s, so the log is cut off; 'fenceline convert' saves what arrived",
				PATIENCE_MS / 1000);
		if (ready < 0 && errno != EINTR)
			return error_errno(err, errno, "cannot wait for the log to be written");
		eventfd_read(o->progress, &count);
		stopping |= signals_take(signals).signal != 0;
	}
	return outbox_backlog(o, err) < 0 ? -1 : 0;
}
