/*
 * The kernel prints a field's declaration as its author typed it: array bounds may be any
 * expression, and types may carry attributes. Offset and size say all that those would, so
 * whatever stands in brackets is checked for balance and dropped.
 */
#include "format/ftrace/field_line.h"

#include "format/base/units.h"

#define MAX_DECLARATION_SIZE 512
#define MAX_EXTENT (1 << 24)

static bool is_word_char(char c)
{
	return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') ||
	       c == '_';
}

/* The length of the bracketed group that starts @text, or 0 if it never closes. */
static size_t group_size(struct bytes text)
{
	size_t depth = 0;

	for (size_t i = 0; i < text.size; i++) {
		if (text.data[i] == '[' || text.data[i] == '(')
			depth++;
		else if ((text.data[i] == ']' || text.data[i] == ')') && --depth == 0)
			return i + 1;
	}
	return 0;
}

/* The length of the star or word that starts @text, or 0. Old kernels name fields like "a.b". */
static size_t token_size(struct bytes text)
{
	size_t size = 0;

	if (text.data[0] == '*')
		return 1;
	while (size < text.size &&
	       (is_word_char(text.data[size]) || (size && text.data[size] == '.')))
		size++;
	return size;
}

static bool split_declaration(struct bytes text, struct field_line *ret)
{
	size_t open_pointers = 0;

	while ((text = bytes_trim(text)).size) {
		char first = text.data[0];
		size_t size = 1;

		if (text.size > 1 && first == '(' && text.data[1] == '*') {
			/* As in "void (*name)(int)": these parentheses hold the name. */
			open_pointers++;
		} else if (first == ')' && open_pointers) {
			open_pointers--;
		} else if (first == '(' || first == '[') {
			size = group_size(text);
			ret->is_array |= first == '[';
		} else {
			struct bytes token = { text.data, size = token_size(text) };

			if (ret->type_count == FIELD_LINE_MAX_TOKENS)
				return false;
			if (!bytes_is(token, "__attribute__"))
				ret->type[ret->type_count++] = token;
		}
		if (size == 0)
			return false;
		text = (struct bytes){ text.data + size, text.size - size };
	}
	return open_pointers == 0;
}

static bool parse_declaration(struct bytes text, struct field_line *ret)
{
	if (text.size > MAX_DECLARATION_SIZE || !split_declaration(text, ret) ||
	    ret->type_count < 2)
		return false;
	ret->name = ret->type[--ret->type_count];
	for (size_t i = 0; i < ret->type_count; i++) {
		if (memchr(ret->type[i].data, '.', ret->type[i].size))
			return false;
	}
	return !bytes_is(ret->name, "*") && !bytes_is(ret->type[0], "*");
}

/* Removes "KEY NUMBER;" from @line. */
static bool parse_number(struct bytes *line, const char *key, uint32_t max, uint32_t *ret)
{
	uint64_t value;

	*line = bytes_trim(*line);
	if (!bytes_consume(line, key) || !memchr(line->data, ';', line->size) ||
	    !units_parse_u64(bytes_trim(bytes_split(line, ';')), &value) || value > max)
		return false;
	*ret = (uint32_t)value;
	return true;
}

bool field_line_parse(struct bytes line, struct field_line *ret)
{
	uint32_t is_signed = 0;

	*ret = (struct field_line){ 0 };
	line = bytes_trim(line);
	if (!(bytes_consume(&line, "field:") || bytes_consume(&line, "field special:")) ||
	    !parse_declaration(bytes_split(&line, ';'), ret) ||
	    !parse_number(&line, "offset:", MAX_EXTENT, &ret->offset) ||
	    !parse_number(&line, "size:", MAX_EXTENT, &ret->size))
		return false;
	/* Kernels before 2.6.33 do not say. */
	if (line.size && !parse_number(&line, "signed:", 1, &is_signed))
		return false;
	ret->is_signed = is_signed;
	return line.size == 0;
}

bool field_line_type_has(const struct field_line *field, const char *token)
{
	for (size_t i = 0; i < field->type_count; i++) {
		if (bytes_is(field->type[i], token))
			return true;
	}
	return false;
}
