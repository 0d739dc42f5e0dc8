/* Small numbers for windows and EGL surfaces, so that no address reaches the log. */
#pragma once

#include <stdint.h>

/* Surfaces are numbered from 1, in the order of their first swaps. */
int64_t surface_number(uintptr_t surface);
/* A later surface at the same address gets a new number. */
void surface_forget(uintptr_t surface);
