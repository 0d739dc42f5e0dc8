/*
 * Stand-ins for names and addresses. They are numbered in the order in which the originals first
 * appear, as in task-1 and task-2. So equal names stay equal, different ones stay different, and
 * nothing in a stand-in depends on the original's text: no dictionary can reverse it.
 *
 * A failure is kept, as in a buffer, so a series of calls needs one stand_ins_check().
 */
#pragma once

#include "format/base/map.h"
#include "format/base/string_list.h"

/* Each kind has its own numbers. */
enum name_kind {
	NAME_RUN,
	NAME_HOST,
	NAME_COMMAND,
	NAME_LABEL,
	NAME_VALUE,
	NAME_NOTE,
	NAME_INSTANCE,
	NAME_SYSTEM,
	NAME_EVENT,
	NAME_TASK,
	NAME_TIMELINE,
	NAME_MARKER,
	NAME_SPAN,
	NAME_COOKIE,
	NAME_FOLDER,
	NAME_FILE,
	NAME_BUILD_ID,
	NAME_FUNCTION,
	NAME_ADDRESS,
	NAME_KIND_COUNT,
};

struct stand_ins {
	const string_list *kept; /* names that stand for themselves */
	bool *was_kept;		 /* for each of them, whether it has been met */
	struct map entries;
	uint32_t counts[NAME_KIND_COUNT];
	bool failed;
	struct error failure;
};

/* Borrows @kept. */
int stand_ins_init(struct stand_ins *s, const string_list *kept, struct error *err);
void stand_ins_deinit(struct stand_ins *s);
int stand_ins_check(const struct stand_ins *s, struct error *err);

bool stand_ins_keep(struct stand_ins *s, struct bytes name);
/* @name itself if it is empty or kept. Any other result lasts as long as @s. */
struct bytes stand_in_name(struct stand_ins *s, enum name_kind kind, struct bytes name);
/* 0 stays 0. */
uint64_t stand_in_address(struct stand_ins *s, uint64_t address);
/* @number, unless it looks like an address in a 64-bit kernel. */
uint64_t stand_in_if_address(struct stand_ins *s, uint64_t number);
