/* A list of borrowed strings, such as the values of an option. Zeroed, it is empty. */
#pragma once

#include "format/base/buffer.h"

typedef ARRAY(const char *) string_list;

static inline void string_list_deinit(string_list *list)
{
	free(list->items);
}

#define AUTO_LIST AUTO(string_list_deinit)

static inline int string_list_append(string_list *list, const char *text, struct error *err)
{
	const char **slot = ARRAY_PUSH(list, err);

	if (!slot)
		return -1;
	*slot = text;
	return 0;
}
