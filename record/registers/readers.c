/*
 * The reading threads are detached, because one may be stuck in a read for good. They and their
 * owner each count as a user of the shared state, and the last user to leave frees it.
 */
#include "record/registers/readers.h"

#include <errno.h>
#include <sys/eventfd.h>

#include "record/system/background.h"
#include "record/system/clock.h"

#define MAX_THREADS 64

/* One thread, and the probes that it reads. */
struct lane {
	struct readers *readers;
	ARRAY(size_t) probes;
	pthread_cond_t wake;
	bool busy;
	bool awaited; /* it is busy with the last request, not an older one */
};

/* The first read that ended in a certain way, which is reported once. */
struct trouble {
	bool happened;
	bool taken;
	size_t probe;
	struct error error;
};

struct readers {
	struct probe_set set;
	struct lane lanes[MAX_THREADS];

	pthread_mutex_t lock; /* for what follows, and the lanes' flags; never held during a read */
	pthread_cond_t done;
	int done_fd; /* an eventfd, or -1 */
	size_t users;
	size_t awaited_count;
	bool closing;
	struct reading *readings;
	struct trouble failure;
	struct trouble sleep;
};

static void unlock_and_leave(struct readers *r)
{
	bool last = --r->users == 0;

	pthread_mutex_unlock(&r->lock);
	if (!last)
		return;
	for (size_t i = 0; i < MAX_THREADS; i++) {
		pthread_cond_destroy(&r->lanes[i].wake);
		free(r->lanes[i].probes.items);
	}
	pthread_cond_destroy(&r->done);
	pthread_mutex_destroy(&r->lock);
	close_fd(&r->done_fd);
	probe_set_deinit(&r->set);
	free(r->readings);
	free(r);
}

static struct trouble *trouble_of(struct readers *r, enum read_status status)
{
	return status == READ_ASLEEP ? &r->sleep : &r->failure;
}

/* Called with the lock held. */
static void read_probe(struct readers *r, size_t index)
{
	struct error err;
	uint64_t raw = 0;

	pthread_mutex_unlock(&r->lock);
	enum read_status status = register_probe_read(&r->set.probes.items[index], &raw, &err);
	pthread_mutex_lock(&r->lock);

	struct trouble *trouble = trouble_of(r, status);
	bool valid = status == READ_DONE;

	r->readings[index] = (struct reading){ clock_now_ns(), valid, valid ? raw : 0 };
	if (!valid && !trouble->taken && (!trouble->happened || index < trouble->probe))
		*trouble = (struct trouble){ .happened = true, .probe = index, .error = err };
}

static void *run_lane(void *argument)
{
	struct lane *lane = argument;
	struct readers *r = lane->readers;

	pthread_mutex_lock(&r->lock);
	while (!r->closing) {
		if (!lane->busy) {
			pthread_cond_wait(&lane->wake, &r->lock);
			continue;
		}
		for (size_t i = 0; i < lane->probes.count && !r->closing; i++)
			read_probe(r, lane->probes.items[i]);
		if (lane->awaited && --r->awaited_count == 0)
			pthread_cond_signal(&r->done);
		if (!r->awaited_count && r->done_fd >= 0)
			eventfd_write(r->done_fd, 1);
		lane->busy = lane->awaited = false;
	}
	unlock_and_leave(r);
	return NULL;
}

static int assign_probes(struct readers *r, struct error *err)
{
	r->readings = allocate(r->set.probes.count, sizeof(*r->readings), err);
	if (!r->readings)
		return -1;
	for (size_t i = 0; i < r->set.probes.count; i++) {
		struct lane *lane = &r->lanes[r->set.probes.items[i].device->index % MAX_THREADS];
		size_t *index = ARRAY_PUSH(&lane->probes, err);

		if (!index)
			return -1;
		*index = i;
	}
	return 0;
}

static int start_threads(struct readers *r, struct error *err)
{
	int failure = 0;

	pthread_mutex_lock(&r->lock);
	for (size_t i = 0; i < MAX_THREADS && r->lanes[i].probes.count && !failure; i++) {
		failure = background_start(run_lane, &r->lanes[i]);
		r->users += !failure;
	}
	pthread_mutex_unlock(&r->lock);
	return failure ? error_errno(err, failure, "cannot start a thread to read registers") : 0;
}

struct readers *readers_create(const struct event_plan *plan, const char *sysroot,
			       struct error *err)
{
	struct readers *r = allocate(1, sizeof(*r), err);

	if (!r)
		return NULL;
	r->users = 1;
	r->done_fd = -1;
	pthread_mutex_init(&r->lock, NULL);
	background_init_condition(&r->done);
	for (size_t i = 0; i < MAX_THREADS; i++) {
		r->lanes[i].readers = r;
		pthread_cond_init(&r->lanes[i].wake, NULL);
	}
	if (probe_set_init(&r->set, plan, sysroot, err) < 0 || assign_probes(r, err) < 0 ||
	    start_threads(r, err) < 0) {
		readers_destroy(r);
		return NULL;
	}
	return r;
}

void readers_destroy(struct readers *r)
{
	if (!r)
		return;
	pthread_mutex_lock(&r->lock);
	r->closing = true;
	for (size_t i = 0; i < MAX_THREADS; i++)
		pthread_cond_signal(&r->lanes[i].wake);
	unlock_and_leave(r);
}

const struct probe_set *readers_probes(const struct readers *r)
{
	return &r->set;
}

int readers_open_done_fd(struct readers *r, struct error *err)
{
	r->done_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	return r->done_fd < 0 ? error_errno(err, errno, "cannot create an eventfd") : r->done_fd;
}

void readers_request(struct readers *r)
{
	pthread_mutex_lock(&r->lock);
	r->awaited_count = 0;
	for (size_t i = 0; i < MAX_THREADS && r->lanes[i].probes.count; i++) {
		struct lane *lane = &r->lanes[i];

		lane->awaited = !lane->busy;
		lane->busy = true;
		r->awaited_count += lane->awaited;
		pthread_cond_signal(&lane->wake);
	}
	pthread_mutex_unlock(&r->lock);
}

void readers_wait(struct readers *r, int64_t timeout_ns)
{
	struct timespec end = clock_deadline(timeout_ns);

	pthread_mutex_lock(&r->lock);
	while (r->awaited_count && pthread_cond_timedwait(&r->done, &r->lock, &end) == 0)
		continue;
	pthread_mutex_unlock(&r->lock);
}

bool readers_are_done(struct readers *r)
{
	pthread_mutex_lock(&r->lock);

	bool done = !r->awaited_count;

	pthread_mutex_unlock(&r->lock);
	return done;
}

int64_t readers_take(struct readers *r, struct reading *ret)
{
	size_t size = r->set.probes.count * sizeof(*ret);

	pthread_mutex_lock(&r->lock);
	memcpy(ret, r->readings, size);
	memset(r->readings, 0, size);
	if (r->done_fd >= 0)
		eventfd_read(r->done_fd, &(eventfd_t){ 0 });

	int64_t now_ns = clock_now_ns();

	pthread_mutex_unlock(&r->lock);
	return now_ns;
}

bool readers_take_trouble(struct readers *r, enum read_status status, struct error *ret)
{
	struct trouble *trouble = trouble_of(r, status);

	pthread_mutex_lock(&r->lock);

	bool is_new = trouble->happened && !trouble->taken;

	if (is_new) {
		*ret = trouble->error;
		trouble->taken = true;
	}
	pthread_mutex_unlock(&r->lock);
	return is_new;
}
