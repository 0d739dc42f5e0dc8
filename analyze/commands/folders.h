/* Operands that are folders, replaced by the recordings and databases in them. */
#pragma once

#include "analyze/trackers/run.h"

struct file_list {
	string_list paths; /* owned */
};

/* Leaves out hidden files, subfolders, the recorder's FILE.old, and, saying so, what is no input.
 */
int file_list_init(struct file_list *list, const string_list *operands, struct error *err);
void file_list_deinit(struct file_list *list);
