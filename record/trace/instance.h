/* Our private tracing instance: a set of ring buffers and events that nobody else sees. */
#pragma once

#include <limits.h>

#include "format/log/record.h"
#include "record/trace/instance_claim.h"

#define TRACE_MOUNT_POINT "/sys/kernel/tracing"
#define TRACE_DEFAULT_BUFFER_BYTES (2 << 20)

struct trace_instance {
	int mount_fd; /* our own detached mount of tracefs, or -1 */
	char root[PATH_MAX];
	struct instance_claim claim;
	struct tracefs_instance *handle;
	int dir; /* the instance's directory, borrowed from the claim */
	struct record_layout layout;
	size_t page_size;
	uint64_t buffer_bytes; /* for each CPU */
	int uevents_fd;	       /* or -1 */
	uint64_t uevents;      /* the kernel's count of them, when we last looked */
	size_t enabled_size;   /* of set_event, then */
};

/* Creates the instance, with tracing off and no events. Call deinit after a failure too. */
int trace_instance_init(struct trace_instance *instance, const char *sysroot, struct error *err);
/* Removes it. Every file in it must have been closed. */
void trace_instance_deinit(struct trace_instance *instance);

int trace_instance_set_buffer(struct trace_instance *instance, uint64_t bytes, struct error *err);
/*
 * Unloading a module whose events are enabled empties the buffers, and no count shows it. Returns
 * 1 if that has happened since the last call, 0 if not, or -1.
 */
int trace_instance_was_emptied(struct trace_instance *instance, struct error *err);
bool trace_instance_has(const struct trace_instance *instance, const char *file);
int trace_instance_write(const struct trace_instance *instance, const char *file, const char *text,
			 struct error *err);
/* Replaces the contents of @ret. */
int trace_instance_read(const struct trace_instance *instance, const char *file, struct buffer *ret,
			struct error *err);
