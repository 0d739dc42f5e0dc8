/* Splits words as sh would, and leaves to sh whatever has another meaning there. */
#include "analyze/bench/command_line.h"

#include <limits.h>
#include <stdio.h>

/* From "Quoting" in POSIX's Shell Command Language, with the reserved words ! { and }. */
#define SPECIAL "|&;<>()$`\\\n*?[#~!{}"
#define SPECIAL_IN_DOUBLE_QUOTES "$`\\"

/* Returns 1, 0 if @text needs a shell, or -1. */
static int split(struct command_line *line, const char *text, struct error *err)
{
	char *out = line->storage;

	while (*(text += strspn(text, " \t"))) {
		char quote = 0;

		if (string_list_append(&line->words, out, err) < 0)
			return -1;
		for (; *text && (quote || !strchr(" \t", *text)); text++) {
			if (quote ? *text == quote : *text == '\'' || *text == '"')
				quote = (char)(quote ? 0 : *text);
			else if (quote != '\'' &&
				 strchr(quote ? SPECIAL_IN_DOUBLE_QUOTES : SPECIAL, *text))
				return 0;
			else
				*out++ = *text;
		}
		if (quote)
			return 0;
		*out++ = '\0';
	}
	return 1;
}

/* Anything else may be an assignment or a built-in, such as cd. If not, the shell will say so. */
static bool names_program(const char *word)
{
	if (strchr(word, '='))
		return false;
	if (strchr(word, '/'))
		return true;
	for (struct bytes rest = bytes_of(getenv("PATH")); rest.size;) {
		struct bytes directory = bytes_split(&rest, ':');
		char path[PATH_MAX];

		snprintf(path, sizeof(path), "%.*s/%s", BYTES_ARGS(directory), word);
		if (word[strspn(word, ".")] && access(path, X_OK) == 0)
			return true;
	}
	return false;
}

int command_line_init(struct command_line *line, const char *text, struct error *err)
{
	*line = (struct command_line){ .storage = allocate(strlen(text) + 1, 1, err) };

	int plain = line->storage ? split(line, text, err) : -1;

	if (plain < 0)
		return -1;
	if (!line->words.count)
		return error_set(err, "the command is blank; give one, as in './game --benchmark'");
	if (plain && names_program(line->words.items[0]))
		return 0;
	return command_line_use_shell(line, text, err);
}

void command_line_deinit(struct command_line *line)
{
	string_list_deinit(&line->words);
	free(line->storage);
}

int command_line_use_shell(struct command_line *line, const char *text, struct error *err)
{
	line->uses_shell = true;
	line->words.count = 0;
	if (string_list_append(&line->words, "/bin/sh", err) < 0 ||
	    string_list_append(&line->words, "-c", err) < 0)
		return -1;
	return string_list_append(&line->words, text, err);
}
