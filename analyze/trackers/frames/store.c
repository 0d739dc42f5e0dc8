#include "analyze/trackers/frames/store.h"

#include <errno.h>
#include <unistd.h>

#include "analyze/base/temporary.h"
#include "format/base/file.h"

#define MAX_FRAMES_IN_MEMORY 4096
#define FRAMES_PER_READ 128

void frame_store_deinit(struct frame_store *store)
{
	free(store->frames.items);
	if (store->file)
		fclose(store->file);
}

static int spill(struct frame_store *store, struct error *err)
{
	AUTO_CLOSE int fd = store->file ? -1 : file_create_temporary(err);

	if (!store->file && fd < 0)
		return -1;
	if (!store->file && (store->file = fdopen(fd, "w+")))
		take_fd(&fd);
	if (!store->file ||
	    fwrite(store->frames.items, sizeof(struct frame), store->frames.count, store->file) <
		    store->frames.count ||
	    fflush(store->file) != 0)
		return temporary_cannot_write(errno, err);
	store->spilled += store->frames.count;
	store->frames.count = 0;
	return 0;
}

static int set_pace(void *frame_store, uint64_t index, struct pace pace, struct error *err)
{
	struct frame_store *store = frame_store;
	off_t offset = (off_t)(index * sizeof(struct frame) + offsetof(struct frame, pace));

	if (index >= store->spilled)
		store->frames.items[index - store->spilled].pace = pace;
	else if (pwrite(fileno(store->file), &pace, sizeof(pace), offset) != sizeof(pace))
		return temporary_cannot_write(errno, err);
	return 0;
}

int frame_store_add(void *frame_store, const struct frame *frame, struct error *err)
{
	struct frame_store *store = frame_store;
	struct pace_window *neighbours = &frame->owner->series[frame->series]->neighbours;
	uint64_t index = store->spilled + store->frames.count;
	struct frame *slot = ARRAY_PUSH(&store->frames, err);

	if (!slot)
		return -1;
	*slot = *frame;
	/* A suspect frame says nothing about the pace, and takes that of the frames before it. */
	if (frame->suspect)
		slot->pace = pace_of(neighbours);
	else if (pace_add(neighbours, index, frame->duration_ns, set_pace, store, err) < 0)
		return -1;
	return store->frames.count < MAX_FRAMES_IN_MEMORY ? 0 : spill(store, err);
}

int frame_store_finish(struct frame_store *store, const struct sweep *sweep, struct error *err)
{
	const struct frame_process *process;
	unsigned i;

	map_for_each(&sweep->processes, process)
		series_for_each(process->in_use, i)
			if (pace_finish(&process->series[i]->neighbours, set_pace, store, err) < 0)
				return -1;
	return 0;
}

int frame_store_visit(struct frame_store *store, stored_frame_handler *visit, void *context,
		      struct error *err)
{
	FILE *file = store->file;
	struct frame batch[FRAMES_PER_READ];

	if (file && fseek(file, 0, SEEK_SET) < 0)
		return error_errno(err, errno, "cannot read frames back");
	for (size_t count; file && (count = fread(batch, sizeof(*batch), FRAMES_PER_READ, file));)
		for (size_t i = 0; i < count; i++)
			if (visit(context, &batch[i], err) < 0)
				return -1;
	if (file && ferror(file))
		return error_errno(err, errno, "cannot read frames back");
	for (size_t i = 0; i < store->frames.count; i++)
		if (visit(context, &store->frames.items[i], err) < 0)
			return -1;
	return 0;
}
