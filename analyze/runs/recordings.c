/*
 * Logs that share a run id are read through once, one at a time, to learn what each holds. Taken
 * from the earliest, each then continues a recording, repeats part of one, or begins another.
 * Sequence numbers tell the first. Times tell the second, since convert numbers blocks anew.
 */
#include "analyze/runs/recordings.h"

#include <errno.h>
#include <sys/stat.h>

#include "analyze/commands/command.h"
#include "format/base/text.h"

struct part {
	const char *path;
	size_t position; /* among the inputs; for a head, the lowest of its recording */
	bool is_log;
	struct log_extent extent;

	struct part *next; /* the following piece */
	struct part *tail; /* set only in the head of a recording */
};

#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

static int compare_ids(const struct part *a, const struct part *b)
{
	return ORDER(a->is_log, b->is_log)
		       ?: memcmp(&a->extent.run_id, &b->extent.run_id, sizeof(struct run_id));
}

/* Of logs that begin together, the one that holds most comes first. */
static int compare_parts(const void *left, const void *right)
{
	const struct part *a = left, *b = right;
	const struct log_extent *x = &a->extent, *y = &b->extent;

	return compare_ids(a, b)
		?: ORDER(x->from_ns, y->from_ns)
		?: ORDER(x->first_sequence, y->first_sequence)
		?: ORDER(y->to_ns, x->to_ns)
		?: ORDER(x->damage, y->damage)
		?: ORDER(a->position, b->position);
}

static bool continues(const struct log_extent *earlier, const struct log_extent *later)
{
	return !earlier->is_final && later->first_sequence > earlier->first_sequence &&
	       later->next_sequence > earlier->next_sequence;
}

/* A log with its own beginning and end is no cut copy, so only its equal makes it a repeat. */
static bool repeats(const struct part *head, const struct log_extent *later)
{
	if (later->is_final && !later->first_sequence)
		return later->from_ns == head->extent.from_ns &&
		       later->to_ns == head->tail->extent.to_ns;
	return later->to_ns <= head->tail->extent.to_ns;
}

/* @parts[index] comes after those of its run that begin earlier. */
static void place(struct part *parts, size_t index)
{
	struct part *part = &parts[index];

	for (struct part *head = parts; head < part; head++) {
		if (!head->tail)
			continue;
		if (continues(&head->tail->extent, &part->extent)) {
			head->tail = head->tail->next = part;
		} else if (repeats(head, &part->extent)) {
			text_message("%s is the same run as %s, or part of it, and is left out",
				     part->path, head->tail->path);
		} else {
			continue;
		}
		head->position = MIN(head->position, part->position);
		return;
	}
	part->tail = part;
}

static int join_run(struct part *parts, size_t count, struct error *err)
{
	for (size_t i = 0; count > 1 && i < count; i++)
		if (input_measure_log(parts[i].path, &parts[i].extent, err) < 0)
			return -1;
	qsort(parts, count, sizeof(*parts), compare_parts);
	for (size_t i = 0; i < count; i++)
		place(parts, i);
	return 0;
}

static int list_recordings(recording_list *list, const struct part *parts, size_t count,
			   struct error *err)
{
	AUTO_FREE const struct part **heads = allocate(count, sizeof(void *), err);

	if (!heads)
		return -1;
	for (size_t i = 0; i < count; i++)
		if (parts[i].tail)
			heads[parts[i].position] = &parts[i];
	for (size_t i = 0; i < count; i++) {
		if (!heads[i])
			continue;

		struct recording *recording = ARRAY_PUSH(list, err);
		if (!recording)
			return -1;
		for (const struct part *part = heads[i]; part; part = part->next)
			if (string_list_append(&recording->paths, part->path, err) < 0)
				return -1;
	}
	return 0;
}

int recordings_init(recording_list *list, const string_list *paths, struct error *err)
{
	size_t count = paths->count;
	AUTO_FREE struct part *parts = allocate(count, sizeof(*parts), err);

	*list = (recording_list){ 0 };
	if (!parts)
		return -1;
	for (size_t i = 0; i < count; i++) {
		const char *path = paths->items[i];

		/* A mistyped name should not wait for the inputs before it. */
		if (count > 1 && strcmp(path, "-") != 0 && access(path, R_OK) < 0)
			return input_cannot_open(path, errno, err);
		parts[i] = (struct part){ .path = path, .position = i };
		parts[i].is_log = count > 1 && input_identify_log(path, &parts[i].extent.run_id);
	}
	qsort(parts, count, sizeof(*parts), compare_parts);
	for (size_t from = 0, to; from < count; from = to) {
		to = from + 1;
		while (to < count && parts[to].is_log && compare_ids(&parts[from], &parts[to]) == 0)
			to++;
		if (join_run(parts + from, to - from, err) < 0)
			return -1;
	}
	return list_recordings(list, parts, count, err);
}

void recordings_deinit(recording_list *list)
{
	for (size_t i = 0; i < list->count; i++)
		string_list_deinit(&list->items[i].paths);
	free(list->items);
}

int64_t recording_size(const struct recording *recording)
{
	int64_t size = 0;

	for (size_t i = 0; i < recording->paths.count; i++) {
		const char *path = recording->paths.items[i];
		struct stat status;

		if (strcmp(path, "-") == 0 || stat(path, &status) < 0 || !S_ISREG(status.st_mode))
			return UNKNOWN;
		size += status.st_size;
	}
	return size;
}

void recordings_begin_progress(const recording_list *list, struct progress *progress,
			       const char *activity)
{
	uint64_t total_size = 0;
	bool known = true;

	for (size_t i = 0; i < list->count; i++) {
		int64_t size = recording_size(&list->items[i]);

		known &= size != UNKNOWN;
		total_size += (uint64_t)size;
		/* A recorder at the other end, and its command, print to the same terminal. */
		if (strcmp(list->items[i].paths.items[0], "-") == 0 &&
		    lseek(STDIN_FILENO, 0, SEEK_CUR) < 0)
			progress->enabled = false;
	}
	progress_begin(progress, activity, known ? total_size : 0);
}

int recordings_init_one(recording_list *list, const struct command *command,
			const string_list *paths, struct error *err)
{
	if (!paths->count)
		return command_misuse(command, err, "%s takes one input", command->name);
	if (recordings_init(list, paths, err) < 0)
		return -1;
	if (list->count == 1)
		return 0;
	return command_misuse(command, err,
			      "%s takes one input, or the pieces of one recording, "
			      "but %s does not continue %s",
			      command->name, list->items[1].paths.items[0],
			      list->items[0].paths.items[0]);
}
