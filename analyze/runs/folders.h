/* Operands that are folders, replaced by the recordings and databases in them. */
#pragma once

#include "analyze/model/run.h"

struct file_list {
	string_list paths; /* owned */
	bool takes_databases;
};

/* Leaves out hidden files, subfolders, the recorder's FILE.old and, saying so, what is no input. */
int file_list_init(struct file_list *list, const string_list *operands, bool takes_databases,
		   struct error *err);
void file_list_deinit(struct file_list *list);
