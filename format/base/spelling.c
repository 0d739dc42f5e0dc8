/* Measures how far apart two names are. */
#include "format/base/spelling.h"

#include <ctype.h>

size_t spelling_distance(struct bytes typed, struct bytes known)
{
	size_t row[SPELLING_MAX_NAME + 1] = { 0 };

	if (known.size > SPELLING_MAX_NAME)
		return SIZE_MAX;
	for (size_t j = 0; j <= known.size; j++)
		row[j] = j;
	for (size_t i = 0; i < typed.size; i++) {
		size_t diagonal = row[0]++;

		for (size_t j = 0; j < known.size; j++) {
			size_t replace = diagonal + (tolower((unsigned char)typed.data[i]) !=
						     tolower((unsigned char)known.data[j]));

			diagonal = row[j + 1];
			row[j + 1] = MIN(replace, MIN(row[j], diagonal) + 1);
		}
	}
	return row[known.size];
}

size_t spelling_limit(struct bytes typed)
{
	return MIN(typed.size, 2 + typed.size / 4);
}
