/*
 * Lists the files, and leaves the joining of logs to pieces.c.
 *
 * A wrapped file is unpacked here, since only that shows what it holds. If it holds one recording
 * and there are other inputs, the copy is dropped and made again when its turn comes. A folder of
 * a thousand compressed logs therefore needs temporary space for only a few at a time.
 */
#include "analyze/runs/recordings.h"

#include "analyze/input/unpack.h"
#include "analyze/runs/pieces.h"
#include "format/base/text.h"

struct listing {
	struct input_files *files;
	piece_list pieces; /* one for each file */
	bool has_several_paths;
};

static void listing_deinit(struct listing *l)
{
	piece_list_deinit(&l->pieces);
}

/* Adds a piece for each new file. A lone file is not opened, since there is nothing to join. */
static int add_pieces(struct listing *l, struct error *err)
{
	bool identify = l->has_several_paths || l->files->list.count > 1;

	while (l->pieces.count < l->files->list.count)
		if (piece_list_add(&l->pieces,
				   identify ? &l->files->list.items[l->pieces.count] : NULL,
				   err) < 0)
			return -1;
	return 0;
}

static int add_file(struct listing *l, struct input_file file, struct error *err)
{
	struct input_file *added = input_files_push(l->files, path_for_messages(file.path), err);

	if (!added) {
		content_close(file.opened);
		return -1;
	}
	file.name = added->name;
	*added = file;
	return add_pieces(l, err);
}

static void print_notes(const char *name, struct bytes notes)
{
	while (notes.size) {
		struct bytes line = bytes_split(&notes, '\n');

		text_message("%s: %.*s", name, BYTES_ARGS(line));
	}
}

/* Of the unpacked files from index @first on, returns the one that came last in their archive. */
static struct input_file *last_unpacked(struct input_files *files, size_t first)
{
	struct input_file *last = &files->list.items[first];

	for (size_t i = first; i < files->list.count; i++)
		if (files->list.items[i].stored.start > last->stored.start)
			last = &files->list.items[i];
	return last;
}

/*
 * A cut can leave too little of an archive's last recording to open it, and that must not cost the
 * recordings before it. Returns whether it was left out; the one before then bears the damage.
 */
static bool leave_out_remnant(struct input_files *files, size_t first)
{
	struct input_file *last = last_unpacked(files, first), remnant = *last;
	struct input_file *end = &files->list.items[files->list.count - 1];
	struct error cause = { 0 };

	if (files->list.count - first < 2 || !last->damage.reason || last->damage.altered)
		return false;

	AUTO_INPUT struct input *input = input_open(&last, 1, &cause);

	if (input || cause.errnum)
		return false;
	text_message("%s was left out: too little of it came before the cut", remnant.name);
	memmove(last, last + 1, (size_t)(end - last) * sizeof(*last));
	*end = remnant;
	input_files_truncate(files, files->list.count - 1);
	last = last_unpacked(files, first);
	if (!last->damage.reason)
		last->damage = remnant.damage;
	return true;
}

static int add_wrapped(struct listing *l, struct input_file outer, struct content *c, bool optional,
		       struct error *err)
{
	const char *name = path_for_messages(outer.path);
	struct input_files *files = l->files;
	struct input_files_mark mark = input_files_mark(files);
	AUTO_BUFFER struct buffer notes = { 0 };
	int status = content_map(c, err) < 0
			     ? -1
			     : unpack(c->mapping, outer.type.wrapper, name, files, &notes, err);

	/* A full disk says nothing about the file, and must not drop a recording. */
	if (status < 0 && (!optional || err->errnum))
		return error_context(err, "%s", name);
	if (status < 0 || (optional && files->list.items[mark.count].type.kind != FILE_RECORDING)) {
		text_message("%s was left out: %s", name,
			     status < 0 ? err->text : "it is not a recording");
		input_files_rewind(files, mark);
		return 0;
	}
	print_notes(name, buffer_bytes(&notes));

	bool held_several =
		leave_out_remnant(files, mark.count) || files->list.count > mark.count + 1;

	if (add_pieces(l, err) < 0)
		return -1;
	if (!l->has_several_paths || held_several)
		return 0;
	/* Its piece stays, with the id that was read from the unpacked copy. */
	input_files_rewind(files, mark);
	return add_file(l, outer, err);
}

static int add_path(struct listing *l, const char *path, bool optional, struct error *err)
{
	struct input_file file = { .path = path, .size = path_regular_size(path) };

	/* A pipe among other inputs is opened in its turn, as its writer may keep us waiting. */
	if (file.size == UNKNOWN && l->has_several_paths) {
		if (strcmp(path, "-") != 0 && access(path, R_OK) < 0)
			return path_cannot_open(path, errno, err);
		return add_file(l, file, err);
	}

	AUTO_CONTENT struct content *c = input_file_open(&file, err);

	if (!c)
		return -1;
	if (recognize_content(c, &file.type, err) < 0)
		return error_context(err, "%s", path_for_messages(path));
	if (file.type.kind == FILE_WRAPPED)
		return add_wrapped(l, file, c, optional, err);
	if (file.size == UNKNOWN)
		file.opened = take_pointer(&c);
	return add_file(l, file, err);
}

static int add_recording(struct recordings *r, const struct piece *first, struct error *err)
{
	struct recording *recording = ARRAY_PUSH(&r->list, err);

	for (const struct piece *piece = first; recording && piece; piece = piece->next) {
		struct input_file **slot = ARRAY_PUSH(&recording->pieces, err);

		if (!slot)
			return -1;
		*slot = &r->files.list.items[piece->file_index];
	}
	return recording ? 0 : -1;
}

int recordings_init(struct recordings *r, const struct file_list *paths, struct error *err)
{
	AUTO(listing_deinit)
	struct listing l = { &r->files, .has_several_paths = paths->paths.count > 1 };

	*r = (struct recordings){ 0 };
	for (size_t i = 0; i < paths->paths.count; i++)
		if (add_path(&l, paths->paths.items[i], paths->optional.items[i], err) < 0)
			return -1;
	if (!l.pieces.count)
		return error_set(err, "none of the files is a recording; name one that is");

	AUTO_FREE const struct piece **firsts = pieces_join(&l.pieces, r->files.list.items, err);

	if (!firsts)
		return -1;
	for (size_t i = 0; i < l.pieces.count; i++)
		if (firsts[i] && add_recording(r, firsts[i], err) < 0)
			return -1;
	return 0;
}

void recordings_deinit(struct recordings *r)
{
	for (size_t i = 0; i < r->list.count; i++)
		free(r->list.items[i].pieces.items);
	free(r->list.items);
	input_files_deinit(&r->files);
}

const char *recording_database(const struct recording *recording)
{
	const struct input_file *file = recording->pieces.items[0];

	return file->type.kind == FILE_DATABASE && file->size != UNKNOWN ? file->path : NULL;
}

int64_t recording_size(const struct recording *recording)
{
	int64_t size = 0;

	/* A pipe is never one of several pieces. */
	for (size_t i = 0; i < recording->pieces.count; i++)
		size += recording->pieces.items[i]->size;
	return size;
}

void recordings_begin_progress(const struct recordings *r, struct progress *progress,
			       const char *activity)
{
	uint64_t total_size = 0;
	bool known = true;

	for (size_t i = 0; i < r->list.count; i++) {
		const char *path = r->list.items[i].pieces.items[0]->path;
		int64_t size = recording_size(&r->list.items[i]);

		known &= size != UNKNOWN;
		total_size += (uint64_t)size;
		/* A recorder at the other end, and its command, print to the same terminal. */
		if (path && strcmp(path, "-") == 0 && lseek(STDIN_FILENO, 0, SEEK_CUR) < 0)
			progress->enabled = false;
	}
	progress_begin(progress, activity, known ? total_size : 0);
}
