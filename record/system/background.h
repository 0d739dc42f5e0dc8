/* Threads for reads that may never return, so that nobody can wait for them to end. */
#pragma once

#include <pthread.h>

/* Starts a detached thread that takes no signals. Returns 0, or an error number. */
int background_start(void *(*run)(void *argument), void *argument);
/* For a condition whose timeouts are on CLOCK_MONOTONIC. */
void background_init_condition(pthread_cond_t *condition);
