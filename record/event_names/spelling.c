/* Splits an event's text into terms. */
#include "record/event_names/spelling.h"

#include <ctype.h>

struct bytes word_lower(struct bytes word, struct buffer *storage)
{
	storage->size = 0;
	for (size_t i = 0; i < word.size; i++)
		buffer_append(storage, &(char){ (char)tolower((unsigned char)word.data[i]) }, 1);
	return bytes_of(buffer_string(storage));
}

static struct bytes split_unquoted(struct bytes *text, char separator)
{
	bool quoted = false;
	size_t size = 0;

	for (; size < text->size && (quoted || text->data[size] != separator); size++)
		quoted ^= text->data[size] == '"';

	struct bytes head = { text->data, size };

	size = MIN(size + 1, text->size);
	*text = (struct bytes){ size ? text->data + size : "", text->size - size };
	return bytes_trim(head);
}

struct bytes event_next_term(struct bytes *terms)
{
	return split_unquoted(terms, ',');
}

bool event_split_terms(struct bytes text, struct bytes *pmu, struct bytes *terms,
		       struct bytes *rest)
{
	if (!text.size || !memchr(text.data, '/', text.size))
		return false;
	*pmu = bytes_trim(bytes_split(&text, '/'));
	*terms = split_unquoted(&text, '/');
	*rest = bytes_trim(text);
	return true;
}

bool event_name_term(struct bytes term, struct bytes *ret)
{
	if (!word_consume(&term, "name=") || !term.size)
		return false;
	if (term.size > 2 && (term.data[0] == '"' || term.data[0] == '\'') &&
	    term.data[term.size - 1] == term.data[0])
		term = (struct bytes){ term.data + 1, term.size - 2 };
	*ret = term;
	return true;
}
