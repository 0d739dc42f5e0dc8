/*
 * How registers are reached. Each kind of access is one file and one line in the table in probe.c.
 *
 * A probe is one register on one device. find() runs on the loop's thread and reads only what the
 * kernel has cached. read() runs on a worker, opens what it needs on first use, and may block for
 * good. Every file is opened read-only.
 */
#pragma once

#include "record/registers/spec.h"

/* A CPU, PCI function or telemetry region. All its probes are read by one thread. */
struct register_device {
	char *directory;
	size_t index; /* in order of discovery */
	int fd;	      /* of the file that its probes share, or -1 */
};

struct register_probe {
	const struct register_spec *spec;
	const char *sysroot;
	struct register_device *device;
	char instance[32];
	int64_t cpu;
	int64_t socket;
	uint32_t group;
	void *page; /* for mmio: the mapping, or NULL, and the register's place in it */
	size_t page_offset;
};

/* Collects the probes of one register, in pcm-raw's order of units. */
struct register_search {
	struct probe_set *set;
	const struct register_spec *spec;
	const char *sysroot;
	uint32_t group;
};

enum read_status {
	READ_FAILED = -1,
	READ_DONE,
	READ_ASLEEP, /* the device is runtime-suspended, and was left so */
};

struct register_access {
	/* Fails if there is no such device. */
	int (*find)(const struct register_search *search, struct error *err);
	/* Gives at least the register's bits. Says why in @err unless the read is done. */
	enum read_status (*read)(struct register_probe *probe, uint64_t *ret, struct error *err);
};

extern const struct register_access msr_access;
extern const struct register_access pcicfg_access;
extern const struct register_access mmio_access;
extern const struct register_access pmt_access;

/* Adds a probe on the device in @directory. The result is valid until the next call. */
struct register_probe *register_search_add(const struct register_search *search,
					   const char *directory, const char *instance,
					   struct error *err);
/* Adds a probe for each entry of SYSROOT/@parent that @accept takes. Returns how many, or -1. */
int register_search_directory(const struct register_search *search, const char *parent,
			      bool (*accept)(const struct register_spec *spec,
					     const char *directory, const char *name),
			      struct error *err);

/* Whether DIRECTORY/NAME holds the number @expected. */
bool register_attribute_is(const char *directory, const char *name, uint64_t expected);
/* False, with @err set, if DIRECTORY/@status_file says that the device is runtime-suspended. */
bool register_device_is_awake(const struct register_device *device, const char *status_file,
			      struct error *err);
/* Reads a little-endian value from the device's @file. A short read leaves err->errnum 0. */
int register_device_read(struct register_device *device, const char *file, uint64_t offset,
			 size_t size, uint64_t *ret, struct error *err);
