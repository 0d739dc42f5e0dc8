/*
 * The program's end of the ring. Nothing here waits, allocates from the heap or changes errno, and
 * any thread may call it. Without a recorder it all does nothing.
 */
#pragma once

#include "record/hook/ring.h"

/* For the few symbols that the library offers. All others are hidden. */
#define HOOK_EXPORT __attribute__((visibility("default")))

/* Whether the program runs under --frames, and the recorder is not known to be gone. */
bool hook_is_active(void);
bool hook_wants_gpu_time(void);
/* CLOCK_MONOTONIC. */
int64_t hook_now_ns(void);
/* Does now what a first entry would, which can take a millisecond that no span should count. */
void hook_prepare_thread(void);
/* Fills in the text's size, and the calling thread's id unless there is one. Long text is cut. */
void hook_write(struct ring_entry *entry, const char *text);
/* The calling thread's id. */
int32_t hook_tid(void);
