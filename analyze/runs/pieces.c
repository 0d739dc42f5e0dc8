/*
 * Logs that share a run id are read through once, to learn what each holds, and are sorted by where
 * they begin. Each in turn then continues a recording, repeats a part of one, or begins another.
 * Block numbers show whether it continues one, and identity.h says whether it is a repeat.
 *
 * For example, piece 2, piece 1 and a cut-off copy of piece 1 are sorted as 1, the copy, 2. Piece 1
 * begins a recording, the copy is part of it and is left out, and piece 2 continues it.
 */
#include "analyze/runs/pieces.h"

#include "format/base/text.h"

#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

void piece_list_deinit(piece_list *pieces)
{
	for (size_t i = 0; i < pieces->count; i++)
		identity_deinit(&pieces->items[i].identity);
	free(pieces->items);
}

int piece_list_add(piece_list *pieces, struct input_file *file, struct error *err)
{
	struct piece *piece = ARRAY_PUSH(pieces, err);
	struct error ignored; /* it comes again when the file is opened to be analysed */

	if (!piece)
		return -1;
	piece->file_index = piece->lowest_index = pieces->count - 1;
	if (!file || !file->type.format || !file->type.format->piece)
		return 0;

	AUTO_INPUT struct input *input = input_open(&file, 1, &ignored);

	piece->can_join = input;
	if (input)
		piece->run_id = input_run_id(input);
	return 0;
}

static int measure(struct piece *piece, struct input_file *file, struct error *err)
{
	AUTO_INPUT struct input *input = input_open(&file, 1, err);

	if (!input || identity_measure(input, &piece->identity, err) < 0)
		return -1;
	piece->place = input_piece(input);
	return 0;
}

static int compare_ids(const struct piece *a, const struct piece *b)
{
	return ORDER(a->can_join, b->can_join) ?: memcmp(&a->run_id, &b->run_id, sizeof(a->run_id));
}

/* A piece that has lost its first blocks has the recording's start, but its own horizon. */
static int64_t begins_at(const struct piece *piece)
{
	return MAX(piece->identity.start_ns, piece->place.horizon_ns);
}

/* Of logs that begin together, the one that holds most comes first. */
static int compare_pieces(const void *left, const void *right)
{
	const struct piece *a = left, *b = right;
	const struct run_identity *x = &a->identity, *y = &b->identity;

	return compare_ids(a, b)
		?: ORDER(begins_at(a), begins_at(b))
		?: ORDER(a->place.first_sequence, b->place.first_sequence)
		?: ORDER(y->last_ns, x->last_ns)
		?: ORDER(x->holes.count, y->holes.count)
		?: ORDER(x->damaged, y->damaged)
		?: ORDER(a->file_index, b->file_index);
}

static bool continues(const struct log_piece *earlier, const struct log_piece *later)
{
	return !earlier->is_final && later->first_sequence > earlier->first_sequence &&
	       later->next_sequence > earlier->next_sequence;
}

/* A repeat begins no earlier than the recording's last piece so far, so it lies within that one. */
static bool repeats(const struct piece *earlier, const struct piece *later)
{
	struct run_identity identity = later->identity;

	identity.start_ns = MIN(begins_at(later), identity.last_ns);

	enum run_relation relation = identity_relate(&identity, &earlier->identity);

	return relation == RUN_SAME || relation == RUN_PART;
}

/* @pieces[index] comes after those of its run that begin earlier. */
static void place(struct piece *pieces, size_t index, const struct input_file *files)
{
	struct piece *piece = &pieces[index];

	for (struct piece *first = pieces; first < piece; first++) {
		if (!first->last)
			continue;
		if (continues(&first->last->place, &piece->place)) {
			first->last = first->last->next = piece;
		} else if (repeats(first->last, piece)) {
			text_message("%s is the same run as %s, or part of it, and is left out",
				     files[piece->file_index].name,
				     files[first->last->file_index].name);
		} else {
			continue;
		}
		first->lowest_index = MIN(first->lowest_index, piece->file_index);
		return;
	}
	piece->last = piece;
}

static int join_run(struct piece *pieces, size_t count, struct input_file *files, struct error *err)
{
	for (size_t i = 0; count > 1 && i < count; i++)
		if (measure(&pieces[i], &files[pieces[i].file_index], err) < 0)
			return -1;
	qsort(pieces, count, sizeof(*pieces), compare_pieces);
	for (size_t i = 0; i < count; i++)
		place(pieces, i, files);
	return 0;
}

const struct piece **pieces_join(piece_list *pieces, struct input_file *files, struct error *err)
{
	struct piece *items = pieces->items;
	size_t count = pieces->count;

	qsort(items, count, sizeof(*items), compare_pieces);
	for (size_t from = 0, to; from < count; from = to) {
		to = from + 1;
		while (to < count && items[to].can_join &&
		       compare_ids(&items[from], &items[to]) == 0)
			to++;
		if (join_run(items + from, to - from, files, err) < 0)
			return NULL;
	}

	const struct piece **firsts = allocate(count, sizeof(void *), err);

	for (size_t i = 0; firsts && i < count; i++)
		if (items[i].last)
			firsts[items[i].lowest_index] = &items[i];
	return firsts;
}
