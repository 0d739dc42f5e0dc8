/* Aligns cells into columns. Control characters in a cell are shown as escapes. */
#include "analyze/print/grid.h"

#include "format/base/text.h"

/* A longer cell pushes its row's later cells along, rather than widening every row. */
#define MAX_WIDTH 60

void grid_deinit(struct grid *grid)
{
	free(grid->cells.items);
	buffer_deinit(&grid->text);
}

int grid_add(struct grid *grid, struct bytes text, bool number, struct error *err)
{
	struct grid_cell *cell = ARRAY_PUSH(&grid->cells, err);

	if (!cell)
		return -1;
	*cell = (struct grid_cell){ .offset = grid->text.size, .number = number };
	text_append_printable(&grid->text, text);
	cell->size = grid->text.size - cell->offset;
	for (size_t i = cell->offset; i < grid->text.size; i++)
		cell->width += (grid->text.data[i] & 0xc0) != 0x80;
	return buffer_check(&grid->text, err);
}

int grid_print(const struct grid *grid, const char *indent, FILE *out, struct error *err)
{
	AUTO_FREE struct grid_cell *columns = allocate(grid->columns, sizeof(*columns), err);

	if (!columns)
		return -1;
	for (size_t i = 0; i < grid->cells.count; i++) {
		struct grid_cell *column = &columns[i % grid->columns];

		column->width = MAX(column->width, MIN(grid->cells.items[i].width, MAX_WIDTH));
		column->number |= grid->cells.items[i].number;
	}

	size_t blanks = 0; /* owed, and dropped at the end of a line */
	for (size_t i = 0; i < grid->cells.count; i++) {
		const struct grid_cell *cell = &grid->cells.items[i],
				       *column = &columns[i % grid->columns];
		size_t padding = column->width - MIN(cell->width, column->width);

		if (i % grid->columns == 0) {
			fputs(indent, out);
			blanks = 0;
		}
		blanks += column->number ? padding : 0;
		if (cell->size) {
			fprintf(out, "%*s%.*s", (int)blanks, "", (int)cell->size,
				grid->text.data + cell->offset);
			blanks = 0;
		}
		blanks += 2 + (column->number ? 0 : padding);
		if ((i + 1) % grid->columns == 0)
			fputc('\n', out);
	}
	return 0;
}
