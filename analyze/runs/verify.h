/* Reads a whole recording, and prints whether it is damaged and what it lacks. */
#pragma once

#include "analyze/runs/recordings.h"

/* Verifies the first of @recordings. */
int verify_recording(const struct recordings *recordings, bool *ret_damaged, struct error *err);
