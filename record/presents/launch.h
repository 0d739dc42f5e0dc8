/* Finds the hook, and works out the environment that loads it into the command. */
#pragma once

#include "format/base/buffer.h"
#include "record/hook/ring.h"

/* "NAME=VALUE" strings, which it owns. Zeroed, it is empty. */
typedef ARRAY(char *) launch_environment;

/* The folder that holds the hook, for the caller to free. */
char *launch_find_hook(struct error *err);
int launch_environment_init(launch_environment *environment, const struct hook_address *address,
			    struct error *err);
void launch_environment_deinit(launch_environment *environment);
