/*
 * Each piece of evidence is a span of time in which a process was, or may have been, on a GPU:
 *
 *   a timed submission, or a kernel job    from its start to its end
 *   a DRM client whose engine time grew    between the two readings
 *   a present, or an untimed submission    NEAR_NS either side, since the work itself is not seen
 *   a process's first submission           NEAR_NS before, when its driver sets the GPU up
 *   a process that NVML lists              from the poll before to the poll after
 *
 * Say that pid 7 has spans 10-20 and 40-50. A submission of pid 8 from 18 to 30 was then shared,
 * and one from 22 to 38 was not. Once no submission can end before 60, the span 10-20 is dropped:
 * whatever reaches back to it also meets 40-50.
 */
#include "analyze/trackers/submissions/sharing.h"

#include <ctype.h>

#define NEAR_NS (50 * NS_PER_MS)
/* Past this, the user that has been idle for longest is forgotten. */
#define MAX_USERS 2048
/* Past this, the older half of a user's spans is forgotten. */
#define MAX_SPANS 524288
/* Spans come nearly in order. One that belongs further back than this is forgotten. */
#define MAX_DISORDER 4096
#define MAX_TOTALS 65536

/* Of several other processes, the one with the best evidence is named. */
enum evidence {
	EVIDENCE_STARTING, /* too weak to name it */
	EVIDENCE_COUNTED,  /* the GPU had more than one process, but their ids are unknown */
	EVIDENCE_LISTED,
	EVIDENCE_PRESENT,
	EVIDENCE_UNTIMED,
	EVIDENCE_ENGINE_TIME,
	EVIDENCE_JOB,
	EVIDENCE_TIMED,
};

struct user_key {
	int64_t pid;
	const char *device; /* NULL if unknown */
	enum evidence evidence;
};

struct gpu_user {
	struct user_key key;
	ARRAY(struct span) spans; /* in order, and apart */
};

struct engine_total {
	int64_t ts_ns;
	int64_t value;
};

/* The times of the last two polls of a device. */
struct listing {
	int64_t previous_ns;
	int64_t latest_ns;
	int64_t count; /* of processes, at the latest poll that gave one */
};

void sharing_deinit(struct sharing *s)
{
	for (size_t i = 0; i < s->users.count; i++)
		free(s->users.items[i]->spans.items);
	free((void *)s->users.items);
	map_deinit_free(&s->users_by_key);
	map_deinit_free(&s->totals);
	map_deinit_free(&s->listings);
	map_deinit(&s->submitters);
}

static uint64_t hash_user(struct user_key key)
{
	return hash_u64(hash_u64((uint64_t)key.pid) + (uintptr_t)key.device) + key.evidence;
}

static int64_t last_seen_ns(const struct gpu_user *user)
{
	return user->spans.count ? user->spans.items[user->spans.count - 1].to_ns : 0;
}

static void forget_idlest(struct sharing *s)
{
	struct gpu_user **idlest = s->users.items;

	for (size_t i = 1; i < s->users.count; i++)
		if (last_seen_ns(s->users.items[i]) < last_seen_ns(*idlest))
			idlest = &s->users.items[i];
	s->has_forgotten |= last_seen_ns(*idlest) > s->horizon_ns;
	free((*idlest)->spans.items);
	free(map_remove(&s->users_by_key, hash_user((*idlest)->key)));
	*idlest = s->users.items[--s->users.count];
}

static struct gpu_user *obtain_user(struct sharing *s, struct user_key key, struct error *err)
{
	struct gpu_user *user = map_get(&s->users_by_key, hash_user(key));

	if (user)
		return user;
	if (s->users.count == MAX_USERS)
		forget_idlest(s);
	user = map_obtain(&s->users_by_key, hash_user(key), sizeof(*user), err);

	struct gpu_user **slot = user ? ARRAY_PUSH(&s->users, err) : NULL;

	if (!slot)
		return NULL;
	user->key = key;
	return *slot = user;
}

/* The index of the first span that ends after @ts_ns. */
static size_t first_after(const struct gpu_user *user, int64_t ts_ns)
{
	size_t low = 0, high = user->spans.count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (user->spans.items[middle].to_ns <= ts_ns)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* Frees at least half of a full array, or else lets it grow. */
static void make_room(struct sharing *s, struct gpu_user *user)
{
	struct span *spans = user->spans.items;
	size_t half = user->spans.count / 2, past = first_after(user, s->horizon_ns);
	size_t first = past > half ? past - 1 : 0;

	if (!first && user->spans.count >= MAX_SPANS) {
		first = half;
		s->has_forgotten = true;
	}
	if (!first)
		return;
	user->spans.count -= first;
	memmove(spans, spans + first, user->spans.count * sizeof(*spans));
}

static int add_span(struct sharing *s, struct user_key key, struct span span, struct error *err)
{
	struct gpu_user *user = obtain_user(s, key, err);

	if (!user)
		return -1;
	if (user->spans.count == user->spans.capacity)
		make_room(s, user);

	size_t count = user->spans.count;
	size_t first =
		last_seen_ns(user) < span.from_ns ? count : first_after(user, span.from_ns - 1);
	size_t end = first;

	if (count - first > MAX_DISORDER &&
	    user->spans.items[count - MAX_DISORDER].from_ns > span.to_ns) {
		s->has_forgotten = true;
		return 0;
	}
	if (!ARRAY_PUSH(&user->spans, err))
		return -1;

	struct span *spans = user->spans.items;

	for (; end < count && spans[end].from_ns <= span.to_ns; end++)
		span = (struct span){ MIN(span.from_ns, spans[end].from_ns),
				      MAX(span.to_ns, spans[end].to_ns) };
	memmove(spans + first + 1, spans + end, (count - end) * sizeof(*spans));
	spans[first] = span;
	user->spans.count = first + 1 + (count - end);
	return 0;
}

static struct span near(int64_t ts_ns)
{
	return (struct span){ ts_ns - NEAR_NS, add_known(ts_ns, NEAR_NS) };
}

static bool is_pci_address(const char *device)
{
	size_t length = device ? strlen(device) : 0;

	return length >= strlen("0000:00:00.0") && strspn(device, "0123456789abcdef:.") == length &&
	       device[length - 2] == '.';
}

/* The job tracker calls a GPU gpuN where the trace does not name it. */
static bool is_placeholder(const char *device)
{
	return strncmp(device, "gpu", 3) == 0 && isdigit((unsigned char)device[3]);
}

static void see_gpu(struct sharing *s, const char *device)
{
	s->several_gpus |= s->gpu && s->gpu != device;
	s->gpu = device;
}

int sharing_see_job(struct sharing *s, const struct job_fact *job, struct error *err)
{
	struct span span = { job->start_ns == UNKNOWN || job->start_in_doubt ? job->run_ns
									     : job->start_ns,
			     job->done_ns };
	struct user_key key = { job->owner.pid, job->device, EVIDENCE_JOB };

	if (job->is_off_gpu || job->purpose || key.pid <= 0 ||
	    elapsed(span.from_ns, span.to_ns) == UNKNOWN)
		return 0;
	if (key.device && is_placeholder(key.device)) {
		s->several_gpus |= key.device[3] != '0';
		key.device = NULL;
	}
	if (key.device)
		see_gpu(s, key.device);
	return add_span(s, key, span, err);
}

int sharing_see_submitter(struct sharing *s, const struct submission_fact *submission,
			  struct error *err)
{
	if (map_get(&s->submitters, (uint64_t)submission->pid))
		return 0;
	if (map_put(&s->submitters, (uint64_t)submission->pid, s, err) < 0)
		return -1;
	return add_span(
		s, (struct user_key){ submission->pid, submission->device, EVIDENCE_STARTING },
		(struct span){ submission->submit_ns - NEAR_NS, submission->submit_ns }, err);
}

int sharing_see_present(struct sharing *s, const struct present_fact *present, struct error *err)
{
	if (present->pid <= 0 || (bytes_is(bytes_of(present->api), PRESENT_VULKAN) &&
				  map_get(&s->submitters, (uint64_t)present->pid)))
		return 0;
	return add_span(s, (struct user_key){ present->pid, NULL, EVIDENCE_PRESENT },
			near(present->ts_ns), err);
}

int sharing_see_submission(struct sharing *s, const struct submission_fact *submission,
			   struct error *err)
{
	bool is_timed = submission->stage == SUBMISSION_TIMED;
	struct user_key key = { submission->pid, submission->device,
				is_timed ? EVIDENCE_TIMED : EVIDENCE_UNTIMED };
	struct span span = { submission->start_ns, submission->done_ns };

	if (is_pci_address(key.device))
		see_gpu(s, key.device);
	if (!is_timed)
		span = (struct span){ submission->submit_ns, near(submission->submit_ns).to_ns };
	return key.pid > 0 ? add_span(s, key, span, err) : 0;
}

static int see_client(struct sharing *s, const char *device, const struct record *record,
		      struct error *err)
{
	const struct record_sensor *reading = &record->sensor;
	struct bytes name = reading->name;
	uint64_t key = hash_bytes(name, hash_u64((uint64_t)reading->client) + (uintptr_t)device);

	if (!bytes_consume(&name, "engine_") && !bytes_consume(&name, "cycles_"))
		return 0;

	struct engine_total *total = map_get(&s->totals, key);
	int64_t since_ns = total && reading->value > total->value ? total->ts_ns : UNKNOWN;

	if (!reading->valid || (!total && s->totals.count >= MAX_TOTALS)) {
		s->has_forgotten |= reading->valid;
		free(map_remove(&s->totals, key));
		return 0;
	}
	total = map_obtain(&s->totals, key, sizeof(*total), err);
	if (!total)
		return -1;
	*total = (struct engine_total){ record->ts_ns, reading->value };
	if (elapsed(since_ns, record->ts_ns) == UNKNOWN)
		return 0;
	return add_span(s, (struct user_key){ reading->pid, device, EVIDENCE_ENGINE_TIME },
			(struct span){ since_ns, record->ts_ns }, err);
}

/* NVML's list: the number of processes, and then a row for each if their ids are known. */
static int see_listing(struct sharing *s, const char *device, const struct record *record,
		       struct error *err)
{
	const struct record_sensor *reading = &record->sensor;
	struct listing *listing =
		map_obtain(&s->listings, (uintptr_t)device, sizeof(*listing), err);
	bool is_count = reading->pid == UNKNOWN;

	if (!listing)
		return -1;
	if (record->ts_ns > listing->latest_ns)
		*listing = (struct listing){ listing->latest_ns, record->ts_ns, listing->count };
	if (is_count && reading->valid)
		listing->count = reading->value;
	if (is_count && listing->count < 2)
		return 0;

	struct span span = near(listing->latest_ns);

	if (listing->previous_ns)
		span = (struct span){ listing->previous_ns,
				      add_known(listing->latest_ns,
						listing->latest_ns - listing->previous_ns) };
	return add_span(s,
			(struct user_key){ reading->pid, device,
					   is_count ? EVIDENCE_COUNTED : EVIDENCE_LISTED },
			span, err);
}

int sharing_see_sensor(struct sharing *s, const struct record *record, struct error *err)
{
	const struct record_sensor *reading = &record->sensor;
	struct bytes name = reading->name;
	const char *device;

	if (!reading->device.size || bytes_consume(&name, "cpu_"))
		return 0;
	if (run_intern_optional(s->run, reading->device, &device, err) < 0)
		return -1;
	see_gpu(s, device);
	if (reading->pid == UNKNOWN)
		return bytes_is(name, "processes") ? see_listing(s, device, record, err) : 0;
	if (run_observe_process(s->run, reading->pid, err) < 0)
		return -1;
	return reading->client == UNKNOWN ? see_listing(s, device, record, err)
					  : see_client(s, device, record, err);
}

enum match {
	MATCH_NO,
	MATCH_MAYBE,
	MATCH_YES
};

static bool is_software(const char *device)
{
	return device && (strstr(device, "llvmpipe") || strstr(device, "SwiftShader"));
}

/* The hook names a GPU as the kernel does only if it knows its PCI address. */
static enum match match_device(const struct sharing *s, const char *device, struct user_key other)
{
	bool is_from_hook = other.evidence == EVIDENCE_TIMED ||
			    other.evidence == EVIDENCE_UNTIMED ||
			    other.evidence == EVIDENCE_STARTING;

	if (device && device == other.device)
		return MATCH_YES;
	if (device && other.device && (is_from_hook || is_pci_address(device)))
		return MATCH_NO;
	if (is_software(device) && other.evidence != EVIDENCE_PRESENT)
		return MATCH_NO;
	return s->several_gpus ? MATCH_MAYBE : MATCH_YES;
}

static bool was_there(const struct gpu_user *user, const struct submission_fact *submission)
{
	if (last_seen_ns(user) <= submission->start_ns)
		return false;
	return user->spans.items[first_after(user, submission->start_ns)].from_ns <
	       submission->done_ns;
}

struct company sharing_find(const struct sharing *s, const struct submission_fact *submission)
{
	const struct user_key *best = NULL;
	struct company company = { 0 };

	for (size_t i = 0; i < s->users.count; i++) {
		const struct gpu_user *user = s->users.items[i];

		if (user->key.pid == submission->pid || !was_there(user, submission))
			continue;

		enum match match = match_device(s, submission->device, user->key);

		company.is_possible |= match != MATCH_NO;
		if (match == MATCH_YES && user->key.evidence != EVIDENCE_STARTING &&
		    (!best || user->key.evidence > best->evidence))
			best = &user->key;
	}
	if (best)
		company.name = run_identify(s->run, best->pid).process;
	if (best && !company.name)
		company.name = "(unknown)";
	return company;
}
