/* Takes every wrapper off a file, and lists the recordings that come out. */
#pragma once

#include "analyze/input/files.h"

/*
 * Unpacks @file, which is called @name and begins with @wrapper, and adds one file or more to
 * @files.
 *
 * A compressed file gives its content, whatever that is. An archive gives the recordings in all of
 * its folders, in the order of their names; if there is none, that is an error. A lone file keeps
 * @name, and each of several is called NAME/MEMBER.
 *
 * Nothing is printed. What a user should be told is appended to @ret_notes, a line each.
 */
int unpack(struct mapping file, const struct wrapper *wrapper, const char *name,
	   struct input_files *files, struct buffer *ret_notes, struct error *err);
