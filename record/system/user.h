/* The user who ran sudo, who owns the log and as whom the command runs. */
#pragma once

#include <sys/types.h>

#include "format/base/error.h"

struct user {
	bool known; /* false: not under sudo, and nothing else is set */
	uid_t uid;
	gid_t gid;
	gid_t *groups;
	size_t group_count;
	char *name; /* NULL, like home, for a user with no account entry */
	char *home;
};

int user_init_from_sudo(struct user *user, struct error *err);
void user_deinit(struct user *user);
/* Whether the mode of @path gives @user every one of @access: R_OK, W_OK or X_OK. */
bool user_may(const struct user *user, const char *path, unsigned access);
/* Gives up root for good, and sets HOME, USER and LOGNAME. Returns 0, or -1 with errno set. */
int user_become(const struct user *user);
