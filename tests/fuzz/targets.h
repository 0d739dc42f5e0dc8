/*
 * Fuzz targets: each gives arbitrary bytes to one of our parsers, and aborts if a promise of its
 * header is broken. A refusal is an ordinary result. They run from the top of the tree.
 */
#pragma once

#include <stdio.h>

#include "format/base/bytes.h"

#define FUZZ_CASES "tests/fuzz/cases"

struct fuzz_target {
	const char *name; /* also that of its directory of cases */
	void (*run)(struct bytes data);
};

/* Ends with a NULL name. */
extern const struct fuzz_target fuzz_targets[];

/* In recorder_targets.c, as the two programs' headers do not mix. */
void fuzz_events(struct bytes data);
void fuzz_proc(struct bytes data);
void fuzz_gpu_metrics(struct bytes data);
void fuzz_hook_ring(struct bytes data);
/* In unwind_targets.c. */
void fuzz_elf(struct bytes data);

#define REQUIRE(condition) ((condition) ? (void)0 : broken(#condition, __LINE__))

static inline _Noreturn void broken(const char *condition, int line)
{
	(void)fprintf(stderr, "%s:%d: not true: %s\n", __FILE__, line, condition);
	abort();
}

static inline void require_inside(struct bytes part, struct bytes whole)
{
	REQUIRE(part.size == 0 ||
		(part.data >= whole.data && part.data + part.size <= whole.data + whole.size));
}
