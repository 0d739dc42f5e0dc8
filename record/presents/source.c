/* Accepts the rings of hooked processes, and drains them into the log. */
#include "record/presents/source.h"

#include <fcntl.h>

#include "record/presents/client.h"
#include "record/presents/launch.h"
#include "record/presents/translate.h"

#define DRAIN_PERIOD_NS (100 * NS_PER_MS)
/* An entry may reach its ring this long after its time, and still be in order in the log. */
#define SETTLE_NS (50 * NS_PER_MS)
/* A time that comes from a GPU's clock may be a little ahead of ours. */
#define MAX_AHEAD_NS (10 * NS_PER_MS)
#define MAX_CLIENTS 256
#define MAX_GREETINGS_PER_DRAIN 1024
#define MAX_NOTES 32

struct presents {
	const struct source_host *host;
	struct pid_space space;
	ARRAY(struct client) clients;
	int64_t started_ns;
	int64_t drained_ns;	   /* when the latest drain that emptied every ring began */
	uint64_t notes[MAX_NOTES]; /* hashes of those that were said */
	size_t note_count;
};

static void note_once(struct presents *s, const char *source, struct bytes text)
{
	uint64_t hash = hash_bytes(text, 0);

	for (size_t i = 0; i < s->note_count; i++)
		if (s->notes[i] == hash)
			return;
	if (s->note_count == MAX_NOTES)
		return;
	s->notes[s->note_count++] = hash;
	source_note(s->host, source, "%.*s", BYTES_ARGS(text));
}

static void put_gap(const struct presents *s, int64_t from_ns, int64_t to_ns, int64_t lost,
		    const char *reason)
{
	struct record_gap gap = { bytes_of(GAP_SOURCE_HOOK), UNKNOWN, to_ns, lost,
				  bytes_of(reason) };

	source_put(s->host, &(struct record){ RECORD_GAP, from_ns, .gap = gap });
}

static void put_name(const struct presents *s, const struct client *client, int64_t ts_ns)
{
	struct record_task task = { client->pid, client->pid, bytes_of(client->name) };

	source_put(s->host, &(struct record){ RECORD_TASK, ts_ns, .task = task });
}

static int accept_client(struct presents *s, const struct greeting *greeting, struct error *err)
{
	struct client client;

	if (s->clients.count == MAX_CLIENTS) {
		note_once(
			s, SOURCE_LIMIT,
			bytes_of(
				"over 256 processes used the hook at once, and the rest were left out"));
		return 0;
	}
	if (greeting->message.version != RING_VERSION ||
	    !client_init(&client, greeting, s->space)) {
		note_once(
			s, GAP_SOURCE_HOOK,
			bytes_of(
				"a process was left out, since its ring cannot be used; install the hook and the recorder from one release"));
		return 0;
	}

	struct client *item = ARRAY_PUSH(&s->clients, err);

	if (!item) {
		client_deinit(&client);
		return -1;
	}
	*item = client;
	item->drained_ns = s->drained_ns;
	return 0;
}

/* Returns 1 if more may wait. */
static int accept_clients(struct presents *s, struct error *err)
{
	for (int i = 0; i < MAX_GREETINGS_PER_DRAIN; i++) {
		struct greeting greeting;
		int status = listener_receive(s->host->listener, &greeting);
		AUTO_CLOSE int ring_fd = status > 0 ? greeting.ring_fd : -1;

		if (status < 0)
			return 0;
		if (ring_fd >= 0 && accept_client(s, &greeting, err) < 0)
			return -1;
	}
	return 1;
}

/* False if the entry makes no sense. */
static bool put_entry(struct presents *s, struct client *client, struct translation *t,
		      const struct ring_item *item)
{
	bool is_thread = item->entry.type == RING_THREAD;
	struct record record;

	t->tid = client_tid(client, s->space, item->entry.tid, is_thread);
	if (item->entry.ts_ns > t->latest_ns + t->offset_ns)
		t->latest_ns = clock_now_ns() + MAX_AHEAD_NS;
	if (!translate_entry(t, item, &record))
		return false;
	if (client->reader.tail == item->entry.size)
		put_name(s, client, record.ts_ns);
	if (record.type == RECORD_NOTE)
		note_once(s, GAP_SOURCE_HOOK, record.pair.value);
	else if (!is_thread || t->tid != UNKNOWN)
		source_put(s->host, &record);
	source_count_events(s->host, !is_thread, 0);
	return true;
}

/* Takes at most one ring's worth. Returns why it stopped; RING_TAKEN if there is more. */
static enum ring_status drain_client(struct presents *s, struct client *client)
{
	struct translation t = { .pid = client->pid,
				 .offset_ns = client->offset_ns,
				 .earliest_ns = s->started_ns,
				 .watermark_ns = s->host->common->watermark_ns };
	int64_t began_ns = clock_now_ns(), senseless = 0, lost_from_ns;
	uint32_t first = client->reader.tail;
	enum ring_status status = RING_TAKEN;
	struct ring_item item;

	t.latest_ns = began_ns + MAX_AHEAD_NS;
	while (client->reader.tail - first < RING_BYTES &&
	       (status = ring_reader_take(&client->reader, &item)) == RING_TAKEN)
		senseless += !put_entry(s, client, &t, &item);
	client->reader.ring->wake_when_full = 1;

	uint32_t lost = ring_reader_take_losses(&client->reader, &lost_from_ns);
	int64_t now_ns = t.latest_ns = clock_now_ns();

	lost_from_ns = translate_time(&t, lost_from_ns);
	if (lost)
		put_gap(s, lost_from_ns == UNKNOWN ? client->drained_ns : lost_from_ns, now_ns,
			lost, "the hook's ring was full");
	if (senseless)
		put_gap(s, client->drained_ns, now_ns, senseless,
			"the program wrote over the hook's ring");
	if (status == RING_EMPTY)
		client->drained_ns = began_ns;
	return status;
}

static int drain(struct presents *s, bool is_last, bool *ret_more, struct error *err)
{
	int64_t began_ns = clock_now_ns();
	int more = accept_clients(s, err);

	if (more < 0)
		return -1;
	for (size_t i = 0; i < s->clients.count;) {
		struct client *client = &s->clients.items[i];
		bool is_gone = client_is_gone(client);
		enum ring_status status = drain_client(s, client);

		if (status == RING_DAMAGED)
			put_gap(s, client->drained_ns, UNKNOWN, UNKNOWN,
				"the program wrote over the hook's ring");
		else if (status == RING_UNFINISHED && (is_gone || is_last))
			put_gap(s, client->drained_ns, clock_now_ns(), UNKNOWN,
				"a thread stopped while it wrote to the hook's ring");
		more |= status == RING_TAKEN;
		if (status == RING_DAMAGED || (is_gone && status != RING_TAKEN)) {
			client_deinit(client);
			*client = s->clients.items[--s->clients.count];
		} else {
			i++;
		}
	}
	s->drained_ns = began_ns;
	*ret_more = more;
	return 0;
}

static int presents_drain(void *source, struct drain_result *ret, struct error *err)
{
	return drain(source, false, &ret->more, err);
}

static int presents_stop(void *source, struct error *err)
{
	bool more;

	return drain(source, true, &more, err);
}

static int64_t presents_settled_ns(const void *source)
{
	const struct presents *s = source;

	return s->drained_ns - SETTLE_NS;
}

static void presents_refresh(void *source)
{
	const struct presents *s = source;

	for (size_t i = 0; i < s->clients.count; i++)
		put_name(s, &s->clients.items[i], clock_now_ns());
}

static void presents_destroy(void *source)
{
	struct presents *s = source;

	for (size_t i = 0; i < s->clients.count; i++)
		client_deinit(&s->clients.items[i]);
	free(s->clients.items);
	close_fd(&s->space.proc_fd);
	free(s);
}

static int presents_create(const struct source_host *host, void **ret, struct error *err)
{
	if (!host->listener)
		return 0;
	if (source_add_descriptor(host, host->listener->fd, NULL, err) < 0)
		return -1;

	struct presents *s = *ret = allocate(1, sizeof(*s), err);

	if (!s)
		return -1;
	s->host = host;
	s->space = pid_space_of(open("/proc", O_PATH | O_DIRECTORY | O_CLOEXEC));
	return 1;
}

static int presents_start(void *source, struct error *err)
{
	struct presents *s = source;

	(void)err;
	s->started_ns = s->drained_ns = clock_now_ns();
	return 0;
}

static void presents_check(const struct options *options, FILE *out)
{
	struct error err;
	AUTO_FREE char *folder = launch_find_hook(&err);

	(void)options;
	if (folder)
		(void)fprintf(out, "frames: available, with the hook in %s\n", folder);
	else
		(void)fprintf(out, "frames: unavailable: %s\n", err.text);
}

const struct source_type presents_source = {
	.create = presents_create,
	.start = presents_start,
	.drain = presents_drain,
	.drain_period_ns = DRAIN_PERIOD_NS,
	.settled_ns = presents_settled_ns,
	.stop = presents_stop,
	.refresh = presents_refresh,
	.destroy = presents_destroy,
	.check = presents_check,
};
