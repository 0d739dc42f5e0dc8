/* Finds the hook, and works out the environment that loads it into the command. */
#pragma once

#include "format/base/buffer.h"
#include "record/hook/ring.h"
#include "record/system/user.h"

/* The Vulkan layer's manifest, within the hook's folder. */
#define HOOK_MANIFEST "vulkan/implicit_layer.d/fenceline.json"

/* Zeroed, it is empty. */
typedef struct {
	char **items; /* "NAME=VALUE" strings, which it owns */
	size_t count, capacity;
	char *copy; /* a temporary copy of the hook's folder, or NULL */
} launch_environment;

/* The folder that holds the hook, for the caller to free. */
char *launch_find_hook(struct error *err);
/* Why the hook in @folder does not cover 32-bit programs, and the remedy; NULL if it does. */
const char *launch_why_not_32_bit(const char *folder);

/* @user is the one that the command will run as, or NULL for the recorder's own. */
int launch_environment_init(launch_environment *environment, const struct hook_address *address,
			    char *const *command, const struct user *user, struct error *err);
/* @is_in_use says that some process with this environment still runs. */
void launch_environment_deinit(launch_environment *environment, bool is_in_use);
