#include "analyze/input/framelog/sheet.h"

#include <math.h>
#include <strings.h>

#define MAX_NUMBER_SIZE 63
#define MAX_ROUNDED_DIGITS 7
/* About eleven days. */
#define MAX_DURATION_NS 1e15

void sheet_init(struct sheet *s, struct bytes file, char separator)
{
	bytes_consume(&file, "\xef\xbb\xbf");
	*s = (struct sheet){ .rest = file, .separator = separator };
}

static struct bytes take_line(struct sheet *s)
{
	struct bytes line = { s->rest.data, 0 };

	while (line.size < s->rest.size && line.data[line.size] != '\n' &&
	       line.data[line.size] != '\r')
		line.size++;
	s->rest = (struct bytes){ line.data + line.size, s->rest.size - line.size };
	s->is_unended = !bytes_consume(&s->rest, "\r\n") && !bytes_consume(&s->rest, "\n") &&
			!bytes_consume(&s->rest, "\r");
	s->line++;
	return line;
}

/* Takes the cell that begins at *@at, and leaves *@at at the separator after it, or the end. */
static struct bytes take_cell(struct bytes line, size_t *at, char separator)
{
	bool in_quotes = false;
	size_t start = *at;

	while (start < line.size && line.data[start] == ' ')
		start++;

	bool is_quoted = start < line.size && line.data[start] == '"';
	size_t end = start;

	for (; end < line.size && (in_quotes || line.data[end] != separator); end++)
		in_quotes ^= is_quoted && line.data[end] == '"';
	*at = end;

	struct bytes cell = bytes_trim((struct bytes){ line.data + start, end - start });

	if (is_quoted && cell.size > 1 && cell.data[cell.size - 1] == '"')
		return bytes_trim((struct bytes){ cell.data + 1, cell.size - 2 });
	return cell;
}

bool sheet_next(struct sheet *s)
{
	while (s->rest.size) {
		bool has_content = false;

		s->text = take_line(s);
		s->count = 0;
		for (size_t at = 0; at <= s->text.size && s->count <= SHEET_MAX_COLUMNS; at++) {
			struct bytes cell = take_cell(s->text, &at, s->separator);

			has_content |= cell.size > 0;
			if (s->count < SHEET_MAX_COLUMNS)
				s->cells[s->count] = cell;
			s->count++;
		}
		if (has_content)
			return true;
	}
	return false;
}

int sheet_find(const struct sheet *s, const char *names)
{
	for (struct bytes left = bytes_of(names); left.size;) {
		struct bytes name = bytes_split(&left, '|');

		for (int i = 0; i < MIN(s->count, SHEET_MAX_COLUMNS); i++)
			if (s->cells[i].size == name.size &&
			    strncasecmp(s->cells[i].data, name.data, name.size) == 0)
				return i;
	}
	return NO_COLUMN;
}

bool sheet_number(const struct sheet *s, int column, double *ret)
{
	struct bytes cell = sheet_cell(s, column);
	char text[MAX_NUMBER_SIZE + 1], *end;

	if (!cell.size || cell.size > MAX_NUMBER_SIZE)
		return false;
	for (size_t i = 0; i < cell.size; i++)
		text[i] = (char)(cell.data[i] == ',' ? '.' : cell.data[i]);
	text[cell.size] = '\0';
	*ret = strtod(text, &end);
	return end == text + cell.size && isfinite(*ret);
}

int64_t sheet_duration(const struct sheet *s, int column, double unit_ns)
{
	double value;

	if (!sheet_number(s, column, &value) || value < 0 || value * unit_ns > MAX_DURATION_NS)
		return UNKNOWN;
	return llround(value * unit_ns);
}

bool sheet_is_rounded(const struct sheet *s, int column)
{
	struct bytes cell = sheet_cell(s, column);
	int digits = 0;

	for (size_t i = 0; i + 1 < cell.size; i++) {
		if ((cell.data[i] == 'E' || cell.data[i] == 'e') && cell.data[i + 1] == '+')
			return digits && digits <= MAX_ROUNDED_DIGITS;
		digits += cell.data[i] >= '0' && cell.data[i] <= '9';
	}
	return false;
}
