#include "analyze/export/anonymize/stand_ins.h"

#include <stdio.h>

#include "analyze/model/run.h"

#define MAX_STAND_INS (1 << 23)
#define ADDRESS_STEP 0x100

struct entry {
	uint32_t number;
	char text[20];
};

/* Cookies and build ids must look like numbers, and an event's name cannot hold a dash. */
static const char *const prefixes[NAME_KIND_COUNT] = {
	[NAME_RUN] = "run-",	       [NAME_HOST] = "host-",
	[NAME_COMMAND] = "command-",   [NAME_LABEL] = "label-",
	[NAME_VALUE] = "value-",       [NAME_NOTE] = "note-",
	[NAME_INSTANCE] = "instance-", [NAME_SYSTEM] = "system_",
	[NAME_EVENT] = "event_",       [NAME_TASK] = "task-",
	[NAME_TIMELINE] = "timeline-", [NAME_MARKER] = "marker-",
	[NAME_SPAN] = "span-",	       [NAME_COOKIE] = "",
	[NAME_FOLDER] = "folder-",     [NAME_FILE] = "file-",
	[NAME_BUILD_ID] = "",	       [NAME_FUNCTION] = "function-",
	[NAME_ADDRESS] = "",
};

int stand_ins_init(struct stand_ins *s, const string_list *kept, struct error *err)
{
	*s = (struct stand_ins){ kept, .was_kept = allocate(kept->count + 1, sizeof(bool), err) };
	return s->was_kept ? 0 : -1;
}

void stand_ins_deinit(struct stand_ins *s)
{
	free(s->was_kept);
	map_deinit_free(&s->entries);
}

int stand_ins_check(const struct stand_ins *s, struct error *err)
{
	if (s->failed)
		*err = s->failure;
	return s->failed ? -1 : 0;
}

/* The kernel cuts a thread's name short, and whoever keeps a program's name means that form too. */
static bool keeps(struct stand_ins *s, struct bytes name, bool may_be_cut)
{
	bool is_kept = false;

	may_be_cut &= name.size == KERNEL_NAME_SIZE - 1;
	for (size_t i = 0; i < s->kept->count; i++) {
		struct bytes kept = bytes_of(s->kept->items[i]);

		if (may_be_cut)
			kept.size = MIN(kept.size, name.size);
		if (bytes_equal(kept, name))
			is_kept = s->was_kept[i] = true;
	}
	return is_kept;
}

bool stand_ins_keep(struct stand_ins *s, struct bytes name)
{
	return keeps(s, name, false);
}

/* Only a hash of @original is held, so that long markers take no more memory than short ones. */
static const struct entry *obtain(struct stand_ins *s, enum name_kind kind, struct bytes original)
{
	static const struct entry none = { 0 };
	uint64_t key = hash_bytes(original, hash_u64(kind));
	struct entry *entry = map_get(&s->entries, key);

	if (entry)
		return entry;
	if (s->entries.count == MAX_STAND_INS)
		error_set(
			&s->failure,
			"the recording has more than the limit of %d different names, markers and addresses; anonymize a part of it, with --from and --to",
			MAX_STAND_INS);
	else
		entry = map_obtain(&s->entries, key, sizeof(*entry), &s->failure);
	if (!entry) {
		s->failed = true;
		return &none;
	}
	do {
		entry->number = ++s->counts[kind];
		snprintf(entry->text, sizeof(entry->text), "%s%u", prefixes[kind], entry->number);
	} while (stand_ins_keep(s, bytes_of(entry->text)));
	return entry;
}

struct bytes stand_in_name(struct stand_ins *s, enum name_kind kind, struct bytes name)
{
	if (!name.size || keeps(s, name, kind == NAME_TASK))
		return name;
	return bytes_of(obtain(s, kind, name)->text);
}

uint64_t stand_in_address(struct stand_ins *s, uint64_t address)
{
	struct bytes original = { (const char *)&address, sizeof(address) };

	return address ? (uint64_t)obtain(s, NAME_ADDRESS, original)->number * ADDRESS_STEP : 0;
}

/* Small negative numbers have a meaning, such as the client ids of amdgpu's own jobs. */
uint64_t stand_in_if_address(struct stand_ins *s, uint64_t number)
{
	bool is_address = number >> 56 == 0xff && ~number > UINT16_MAX;

	return is_address ? stand_in_address(s, number) : number;
}
