/* The PMUs that sysfs describes, and how a PMU's terms become register bits. */
#pragma once

#include "record/system/cpus.h"

#define PMU_CONFIG_WORDS 3

struct pmu {
	char *name;
	char *path;	     /* NULL if it is only assumed to exist */
	const char *formats; /* then, "TERM=FORMAT" separated by blanks */
	uint32_t type;
	cpu_list cpus; /* where it can be opened; empty for anywhere */
	bool uncore;   /* counts for a whole die, never for a task */
	bool core;     /* serves one kind of core */
};

struct pmu_set {
	ARRAY(struct pmu) all; /* in natural order: box 2 before box 10 */
	size_t core_count;     /* above 1 on a hybrid CPU */
};

/* A machine without the directory has no PMUs. Call pmu_set_deinit() after a failure too. */
int pmu_set_init(struct pmu_set *set, const char *sysroot, struct error *err);
void pmu_set_deinit(struct pmu_set *set);

/* Whether @directory is the PMU's, with or without a box number. */
bool pmu_is_box_of(const struct pmu *pmu, struct bytes directory);
/* Whether @name is the PMU's, with or without "uncore_" and a box number. */
bool pmu_matches(const struct pmu *pmu, struct bytes name);
/* The trimmed text of DIRECTORY/NAME+SUFFIX, kept in @storage. False if there is no such file. */
bool pmu_read(const struct pmu *pmu, const char *directory, struct bytes name, const char *suffix,
	      struct buffer *storage, struct bytes *ret);
/* Spreads @value over the bits that @format, such as "config:0-7,32-35", names. */
int pmu_place(struct bytes format, uint64_t value, uint64_t config[PMU_CONFIG_WORDS],
	      struct error *err);
/* Applies "NAME=VALUE", or "NAME" for 1. */
int pmu_apply_term(const struct pmu *pmu, struct bytes term, uint64_t config[PMU_CONFIG_WORDS],
		   struct error *err);
