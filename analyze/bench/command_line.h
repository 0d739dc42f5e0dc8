/*
 * A command that was given as one string. A shell's start-up would be measured with it, and would
 * shrink every change, so a command that is only words and quotes is run directly.
 */
#pragma once

#include "format/base/string_list.h"

struct command_line {
	string_list words; /* they borrow from `storage` or from the text */
	char *storage;
	bool uses_shell;
};

int command_line_init(struct command_line *line, const char *text, struct error *err);
void command_line_deinit(struct command_line *line);
/* Makes @line run @text through sh, whether it needs that or not. */
int command_line_use_shell(struct command_line *line, const char *text, struct error *err);
