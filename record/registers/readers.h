/*
 * Threads that read registers, so that a read that is slow or never ends holds up nothing else.
 *
 * Each device has a thread to itself, up to a limit beyond which they share. A thread reads all
 * its probes once for each request, and ignores requests that come while it is busy. Readings are
 * stamped and handed over under one lock, so a reading that a call to readers_take() does not get
 * is no earlier than the time which that call gives.
 */
#pragma once

#include "record/registers/probe.h"

struct reading {
	int64_t ts_ns; /* 0: there is none */
	bool valid;
	uint64_t raw;
};

struct readers;

struct readers *readers_create(const struct event_plan *plan, const char *sysroot,
			       struct error *err);
/* Never waits: what a stuck thread needs is freed when that thread ends. */
void readers_destroy(struct readers *r);

/* The threads are using these, so only a probe's description may be looked at, not its state. */
const struct probe_set *readers_probes(const struct readers *r);

/*
 * Returns a descriptor, or -1. It is readable from when the threads have finished a request until
 * the next readers_take(). It stays @r's. Call this at most once, before the first request.
 */
int readers_open_done_fd(struct readers *r, struct error *err);

/* Asks every thread that is not busy to read its probes once. */
void readers_request(struct readers *r);
/* Waits for the threads that took up the last request, for at most @timeout_ns. */
void readers_wait(struct readers *r, int64_t timeout_ns);
/* Whether those threads have all finished. */
bool readers_are_done(struct readers *r);
/* Moves each probe's new reading, if it has one, to @ret. Returns the time. */
int64_t readers_take(struct readers *r, struct reading *ret);
/*
 * Returns true the first time that it finds a read to have ended in @status, and never again. @ret
 * then has the error of the first such probe.
 */
bool readers_take_trouble(struct readers *r, enum read_status status, struct error *ret);
