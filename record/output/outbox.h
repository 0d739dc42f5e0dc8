/*
 * A queue in front of the files, worked off by a thread of its own, so that a slow disk or a reader
 * that has stopped never keeps the loop from its signals. After a failure it discards everything.
 */
#pragma once

#include <stdatomic.h>

#include "record/output/files.h"
#include "record/system/signals.h"

/* A flight recorder holds on to a block that is also being written. */
struct shared_block {
	atomic_uint holders;
	struct block_header header;
	size_t size;
	char data[];
};

struct shared_block *shared_block_create(const struct block_header *header, struct bytes block,
					 struct error *err);
void shared_block_release(struct shared_block *block);

enum outbox_task {
	OUTBOX_WRITE,
	OUTBOX_COMMIT,
	OUTBOX_SYNC,
	OUTBOX_CLOSE,
};

struct outbox;

/* Takes over @files, even on failure. The thread starts with the first task. */
struct outbox *outbox_create(struct log_files *files, struct error *err);
/* A thread that is stuck in a write is left to the process's exit. */
void outbox_destroy(struct outbox *outbox);

/* @block, for OUTBOX_WRITE, gains a holder. Fails if an earlier task did. */
int outbox_post(struct outbox *outbox, enum outbox_task task, struct shared_block *block,
		struct error *err);
/* The bytes that wait to be written, or -1 after a failure. */
int64_t outbox_backlog(struct outbox *outbox, struct error *err);
/*
 * Waits until every task is done; then the files may be looked at. Once a signal has asked us to
 * stop, here or before (@stopping), it gives up on an output that makes no progress.
 */
int outbox_wait(struct outbox *outbox, const struct signals *signals, bool stopping,
		struct error *err);
