/*
 * The kernel's options that keep markers from an instance. Programs write to the top level's
 * trace_marker, and its options/markers turns that off for everyone. From Linux 6.17 the kernel
 * copies each marker to the instances that ask for it, the latest to ask first, and gives up at
 * the first one that is stopped. So ours asks only while it is running.
 *
 * Each function takes the directory of our instance.
 */
#pragma once

#include "format/base/buffer.h"

#define MARKERS_COPY_OPTION "options/copy_trace_marker"

/* Why no program can write a marker, with the remedy; or NULL. */
const char *markers_refusal(int instance);
/* Why a program's write reports a failure although its marker is copied; or NULL. */
const char *markers_warning(int instance);

/* Replaces @ret with the instances that get copies. Those that do before ours cannot block it. */
void markers_list_copiers(int instance, struct buffer *ret);
/* Appends the name of an instance that gets copies, is stopped, and is not among @earlier. */
bool markers_find_blocker(int instance, const char *earlier, struct buffer *ret);
