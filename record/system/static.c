/*
 * What a static recorder calls in place of the C library's functions that load shared objects.
 * Those objects would be the target's, built for another glibc, and can crash the program. So
 * accounts come from /etc/passwd and /etc/group alone. Only `make static` links this file, through
 * the linker's --wrap.
 */
#include <grp.h>
#include <pwd.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

struct passwd *static_getpwuid(uid_t uid) __asm__("__wrap_getpwuid");
int static_getgrouplist(const char *name, gid_t primary, gid_t *groups,
			int *count) __asm__("__wrap_getgrouplist");
void *static_dlopen(const char *path, int flags) __asm__("__wrap_dlopen");

struct passwd *static_getpwuid(uid_t uid)
{
	FILE *file = fopen("/etc/passwd", "re");

	if (!file)
		return NULL;

	struct passwd *account = fgetpwent(file);

	while (account && account->pw_uid != uid)
		account = fgetpwent(file);
	fclose(file);
	return account;
}

static bool is_member(const struct group *group, const char *name)
{
	for (char **member = group->gr_mem; *member; member++) {
		if (strcmp(*member, name) == 0)
			return true;
	}
	return false;
}

int static_getgrouplist(const char *name, gid_t primary, gid_t *groups, int *count)
{
	FILE *file = fopen("/etc/group", "re");
	int room = *count;

	*count = 1;
	if (room > 0)
		groups[0] = primary;
	for (const struct group *group; file && (group = fgetgrent(file));) {
		if (group->gr_gid == primary || !is_member(group, name))
			continue;
		if (*count < room)
			groups[*count] = group->gr_gid;
		++*count;
	}
	if (file)
		fclose(file);
	return *count > room ? -1 : *count;
}

/* NVML is therefore unavailable. libtraceevent's plugins are never asked for. */
void *static_dlopen(const char *path, int flags)
{
	(void)path, (void)flags;
	return NULL;
}
