/*
 * A job's owner is the thread that submitted it. If the recording began after that, the first of
 * these stands in:
 *
 *   the thread that the driver names in the job's later events
 *   the process that submitted the other jobs of its DRM client, unless several did
 *   the process in whose fdinfo that client was found
 *
 * The last two give a process, and leave the thread unknown.
 */
#include "analyze/trackers/jobs/owners.h"

#include "format/gpu/catalogue.h"

struct client {
	struct identity submitter; /* the latest */
	bool has_submitter;
	bool is_shared;	    /* several processes have submitted through it */
	int64_t holder_pid; /* 0 if unknown */
};

void owners_deinit(struct owners *o)
{
	map_deinit_free(&o->clients);
}

/* A name may be logged a little after the thread's first event. */
static struct identity complete(const struct owners *o, struct identity who)
{
	if (who.process && who.pid != UNKNOWN) {
		who.process = run_replace_stand_in(o->run, who.pid, who.process);
		return who;
	}

	struct identity now = run_identify(o->run, who.tid);
	return !who.process || now.pid != UNKNOWN ? now : who;
}

static bool may_be_one_process(struct identity a, struct identity b)
{
	if (a.pid != UNKNOWN && b.pid != UNKNOWN)
		return a.pid == b.pid;
	return !names_conflict(a.process, b.process);
}

int owners_see_submit(struct owners *o, const struct gpu_event *event, struct error *err)
{
	if (!event->client_id.known || event->tid == UNKNOWN)
		return 0;

	struct client *client =
		map_obtain(&o->clients, event->client_id.value, sizeof(*client), err);
	if (!client)
		return -1;
	if (client->has_submitter && client->submitter.tid == event->tid)
		return 0;

	struct identity who = run_identify(o->run, event->tid);
	client->is_shared |=
		client->has_submitter && !may_be_one_process(complete(o, client->submitter), who);
	client->submitter = who;
	client->has_submitter = true;
	return 0;
}

int owners_see_sensor(struct owners *o, const struct record_sensor *reading, struct error *err)
{
	if (reading->client == UNKNOWN || reading->pid == UNKNOWN)
		return 0;

	struct client *client =
		map_obtain(&o->clients, (uint64_t)reading->client, sizeof(*client), err);
	if (!client)
		return -1;
	client->holder_pid = reading->pid;
	return 0;
}

static void ask_client(const struct owners *o, struct job *job)
{
	const struct client *client = map_get(&o->clients, job->client_id.value);

	if (!client || client->is_shared)
		return;
	if (client->has_submitter) {
		struct identity who = complete(o, client->submitter);

		job->owner.pid = who.pid;
		job->owner.process = who.process;
	} else if (client->holder_pid) {
		job->owner.pid = client->holder_pid;
		job->owner.process = run_identify(o->run, client->holder_pid).process;
	}
}

static int ask_driver(struct owners *o, struct job *job, struct error *err)
{
	int64_t tid = (int64_t)job->owner_tid.value;

	job->owner = run_identify(o->run, tid);
	if (job->owner.pid != UNKNOWN || job->owner.process)
		return 0;
	/* The input has nothing else on this thread, so its id is all that tells owners apart. */
	o->took_tids_for_pids = true;
	if (run_observe_process(o->run, tid, err) < 0)
		return -1;
	job->owner = run_identify(o->run, tid);
	return 0;
}

int owners_close_job(struct owners *o, struct job *job, struct error *err)
{
	int status = 0;

	if (job->client_id.known)
		job->purpose = gpu_catalogue_purpose(job->client_id.value);
	if (job->owner.tid != UNKNOWN)
		job->owner = complete(o, job->owner);
	else if (job->owner_tid.value && job->owner_tid.value <= INT32_MAX)
		status = ask_driver(o, job, err);
	else if (job->client_id.known && !job->purpose)
		ask_client(o, job);
	o->lacks_pids |= job->owner.pid == UNKNOWN && job->owner.process;
	return status;
}

int owners_finish(struct owners *o, struct error *err)
{
	if (o->lacks_pids &&
	    run_note(o->run, err, "jobs",
		     "where a submitter's process is not recorded, its thread's name stands in") <
		    0)
		return -1;
	if (!o->took_tids_for_pids)
		return 0;
	return run_note(
		o->run, err, "jobs",
		"where only the id of a submitting thread is recorded, it stands in for its process's");
}
