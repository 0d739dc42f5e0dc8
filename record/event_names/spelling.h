/* The words and terms that counters and registers are spelled with, in any letter case. */
#pragma once

#include <strings.h>

#include "format/base/buffer.h"

/* Removes the first term of a comma list. Commas in quotes do not count. */
struct bytes event_next_term(struct bytes *terms);
/* Splits PMU/TERMS/REST, where the second slash is optional. False without a slash. */
bool event_split_terms(struct bytes text, struct bytes *pmu, struct bytes *terms,
		       struct bytes *rest);
/* Whether @term is name=NAME; gives the name without quotes. */
bool event_name_term(struct bytes term, struct bytes *ret);

static inline bool word_is(struct bytes word, const char *string)
{
	return word.size == strlen(string) &&
	       (word.size == 0 || strncasecmp(word.data, string, word.size) == 0);
}

/* As bytes_consume(), in any letter case. */
static inline bool word_consume(struct bytes *word, const char *prefix)
{
	size_t size = strlen(prefix);

	if (word->size < size || !word_is((struct bytes){ word->data, size }, prefix))
		return false;
	*word = (struct bytes){ word->data + size, word->size - size };
	return true;
}

/* A lower-case copy of @word, kept in @storage. */
struct bytes word_lower(struct bytes word, struct buffer *storage);
