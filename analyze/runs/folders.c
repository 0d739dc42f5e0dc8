/* Lists the inputs in a folder. */
#include "analyze/runs/folders.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>
#include <sys/stat.h>

#include "analyze/commands/command.h"
#include "analyze/db/database.h"
#include "analyze/input/input.h"
#include "format/base/text.h"

/* A file that is named as a recording stays, so that one which does not open is an error. */
static bool is_input(const char *path, const char *name, bool takes_databases)
{
	struct stat status;
	struct error ignored;

	if (fnmatch("@(.*|*.old)", name, FNM_EXTMATCH) == 0 ||
	    (stat(path, &status) == 0 && !S_ISREG(status.st_mode)))
		return false;
	if (fnmatch("*.@(fln|dat|txt|trace)?(.gz|.zst|.zip)", name, FNM_EXTMATCH) == 0)
		return true;
	if (database_recognize(path))
		return takes_databases;

	AUTO(input_close_guard) struct input *input = input_open(path, &ignored);
	struct record first;
	if (input && input_next(input, &first, &ignored) >= 0)
		return true;
	text_message("%s is not a recording, and was left out", path);
	return false;
}

/* Takes over @path, which is NULL without memory. */
static int add_path(struct file_list *list, char *path, struct error *err)
{
	if (path && string_list_append(&list->paths, path, err) == 0)
		return 0;
	free(path);
	return error_no_memory(err);
}

static int add_entry(struct file_list *list, const char *folder, const char *name,
		     struct error *err)
{
	AUTO_BUFFER struct buffer path = { 0 };

	buffer_printf(&path, "%s%s%s", folder, folder[strlen(folder) - 1] == '/' ? "" : "/", name);
	if (buffer_check(&path, err) < 0)
		return -1;
	return is_input(buffer_string(&path), name, list->takes_databases)
		       ? add_path(list, strdup(buffer_string(&path)), err)
		       : 0;
}

static int add_folder(struct file_list *list, const char *folder, struct error *err)
{
	AUTO_FREE struct dirent **entries = NULL;
	size_t before = list->paths.count;
	int count = scandir(folder, &entries, NULL, versionsort), status = 0;

	if (count < 0)
		return input_cannot_open(folder, errno, err);
	for (int i = 0; i < count; i++) {
		status = status < 0 ? -1 : add_entry(list, folder, entries[i]->d_name, err);
		free(entries[i]);
	}
	if (status == 0 && list->paths.count == before)
		return error_set(
			err,
			"%s holds no recording; subfolders are not searched, so name the one that does",
			folder);
	return status;
}

int file_list_init(struct file_list *list, const string_list *operands, bool takes_databases,
		   struct error *err)
{
	*list = (struct file_list){ .takes_databases = takes_databases };
	for (size_t i = 0; i < operands->count; i++) {
		const char *path = operands->items[i];
		struct stat status;

		if ((stat(path, &status) == 0 && S_ISDIR(status.st_mode)
			     ? add_folder(list, path, err)
			     : add_path(list, strdup(path), err)) < 0)
			return -1;
	}
	return 0;
}

void file_list_deinit(struct file_list *list)
{
	for (size_t i = 0; i < list->paths.count; i++)
		free((char *)list->paths.items[i]);
	string_list_deinit(&list->paths);
}
