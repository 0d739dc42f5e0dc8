/* libdw and libelf, which are loaded only when stacks are asked for. */
#pragma once

#include "format/base/error.h"

struct unwind_library;

/* Fails, with the cause and the remedy, if this recorder cannot unwind: --check prints that. */
struct unwind_library *unwind_library_create(struct error *err);
/* Every module must have been destroyed before. */
void unwind_library_destroy(struct unwind_library *library);
