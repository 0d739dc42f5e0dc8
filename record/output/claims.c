/* Locks bytes of a directory. The header describes the method. */
#include "record/output/claims.h"

#include <fcntl.h>
#include <sys/random.h>

#include "format/base/file.h"
#include "format/base/map.h"

#define ATTEMPTS 8
#define PAUSE_STEP_US 16

int claims_open(const char *path)
{
	AUTO_FREE char *parent = directory_of(path);

	return parent ? open(parent, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
}

/* Returns the type of lock that the kernel answers with, or F_UNLCK if it refuses. */
static int control(int claims, const char *path, int operation, short type)
{
	struct flock lock = { .l_type = type,
			      .l_whence = SEEK_SET,
			      .l_start = (off_t)(hash_bytes(bytes_of(basename(path)), 0) >> 2),
			      .l_len = 1 };

	return fcntl(claims, operation, &lock) < 0 ? F_UNLCK : lock.l_type;
}

void claims_share(int claims, const char *path)
{
	control(claims, path, F_OFD_SETLK, F_RDLCK);
}

void claims_release(int claims, const char *path)
{
	control(claims, path, F_OFD_SETLK, F_UNLCK);
}

bool claims_is_anothers(int claims, const char *path)
{
	return control(claims, path, F_OFD_GETLK, F_WRLCK) != F_UNLCK;
}

/*
 * A directory takes no write locks. So each recorder locks first and looks for rivals second, and
 * at most one finds none. Two that see each other both step back, for a random time.
 */
bool claims_take(int claims, const char *path)
{
	for (int i = 0; i < ATTEMPTS; i++) {
		uint8_t steps = 0;

		claims_share(claims, path);
		if (!claims_is_anothers(claims, path))
			return true;
		claims_release(claims, path);
		if (getrandom(&steps, sizeof(steps), 0) > 0)
			usleep(steps * PAUSE_STEP_US);
	}
	return false;
}
