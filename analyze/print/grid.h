/* A table of text for a terminal, with aligned columns. Zeroed, it is empty. */
#pragma once

#include <stdio.h>

#include "format/base/buffer.h"

struct grid_cell {
	size_t offset; /* in the grid's text */
	size_t size;
	size_t width;
	bool number;
};

struct grid {
	size_t columns; /* set before the first cell */
	ARRAY(struct grid_cell) cells;
	struct buffer text;
};

#define AUTO_GRID AUTO(grid_deinit)

void grid_deinit(struct grid *grid);
/* Cells come row by row, the headings first. A column with a number is aligned right. */
int grid_add(struct grid *grid, struct bytes text, bool number, struct error *err);
int grid_print(const struct grid *grid, const char *indent, FILE *out, struct error *err);
