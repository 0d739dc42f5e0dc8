/*
 * A process makes its ring when it first has something to report, so the shells and helpers that a
 * launcher starts cost nothing. No descriptor stays open once the recorder has the ring, and each
 * datagram gets a new socket: the program may close or reuse any descriptor at any time.
 *
 * The C library's open(), read(), sendmsg() and close() are cancellation points. The calls that the
 * hook wraps are not, so those four go through syscall().
 */
#include "record/hook/transport.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>

#define RETRY_NS (10 * NS_PER_MS)

static struct hook_address address;
static atomic_bool is_active;
static struct ring *_Atomic own_ring;

/* The ring's descriptor, until the recorder has it. Whoever takes it out of here is to send it. */
static atomic_int unsent_fd = -1;
static struct stat unsent_file;
static _Atomic int64_t retry_ns;

static _Thread_local struct {
	int32_t tid;
	bool is_named;
} thread;

static void close_own(const int *fd)
{
	if (*fd >= 0)
		syscall(SYS_close, *fd);
}

static void read_start(const char *path, char *ret, size_t size)
{
	AUTO(close_own)
	const int fd = (int)syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);

	if (fd >= 0)
		syscall(SYS_read, fd, ret, size);
}

static struct hook_message message_of(enum hook_news news)
{
	/* The kernel puts these bytes on the stack of each new image, at a random address. */
	struct hook_message message = { .token = address.token,
					.version = RING_VERSION,
					.news = news,
					.pid = getpid(),
					.image = (uint32_t)getauxval(AT_RANDOM) };

	if (news == HOOK_NEW_RING) {
		read_start("/proc/self/comm", message.name, sizeof(message.name));
		read_start("/proc/self/timens_offsets", message.time_offsets,
			   sizeof(message.time_offsets));
	}
	return message;
}

/* Each of these three returns 0, or an errno. */
static int send_on(int fd, const struct msghdr *header)
{
	return syscall(SYS_sendmsg, fd, header, MSG_DONTWAIT | MSG_NOSIGNAL) < 0 ? errno : 0;
}

static int send_inherited(const struct msghdr *header)
{
	struct stat status;

	if (fstat((int)address.fd, &status) < 0 || !S_ISSOCK(status.st_mode) ||
	    status.st_ino != address.inode)
		return EBADF;
	return send_on((int)address.fd, header);
}

static int send_by_name(struct msghdr header, unsigned socket_count)
{
	AUTO(close_own) const int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	int failure = fd < 0 ? errno : EAGAIN;
	struct sockaddr_un name;

	header.msg_name = &name;
	for (unsigned i = 0; i < socket_count && failure == EAGAIN; i++) {
		header.msg_namelen = hook_socket_name(&address, i, &name);
		failure = send_on(fd, &header);
	}
	return failure;
}

/* Returns 0; EAGAIN if the recorder's queues are full; or another errno. */
static int send_message(enum hook_news news, int ring_fd)
{
	struct hook_message message = message_of(news);
	struct iovec part = { &message, sizeof(message) };
	union {
		struct cmsghdr rights;
		char bytes[CMSG_SPACE(sizeof(int))];
	} control = { .bytes = { 0 } };
	struct msghdr header = { .msg_iov = &part, .msg_iovlen = 1 };

	if (news == HOOK_NEW_RING) {
		control.rights.cmsg_len = CMSG_LEN(sizeof(int));
		control.rights.cmsg_level = SOL_SOCKET;
		control.rights.cmsg_type = SCM_RIGHTS;
		memcpy(control.bytes + CMSG_LEN(0), &ring_fd, sizeof(int));
		header.msg_control = &control;
		header.msg_controllen = sizeof(control);
	}

	int first = send_inherited(&header);

	if (first == ECONNREFUSED || first == ENOTCONN)
		is_active = false; /* the recorder has closed the other end */
	if (!first || !is_active)
		return first;

	/* A recorder with one full queue has been woken already. */
	int second = send_by_name(header, news == HOOK_WAKE ? 1 : HOOK_SOCKETS);

	return second && first == EAGAIN ? EAGAIN : second;
}

static void give_up(void)
{
	send_message(HOOK_NO_RING, -1);
	is_active = false;
}

static bool is_unsent_file(int fd)
{
	struct stat status;

	return fstat(fd, &status) == 0 && status.st_dev == unsent_file.st_dev &&
	       status.st_ino == unsent_file.st_ino;
}

static void send_ring(void)
{
	int fd = atomic_exchange(&unsent_fd, -1);

	if (fd < 0)
		return;
	if (!is_unsent_file(fd)) {
		give_up();
		return;
	}

	int failure = send_message(HOOK_NEW_RING, fd);

	/* With no descriptor to spare for a socket, the program may yet close one. */
	if (failure == EAGAIN || failure == EMFILE) {
		retry_ns = hook_now_ns() + RETRY_NS;
		unsent_fd = fd;
		return;
	}
	close_own(&fd);
	if (failure)
		give_up();
}

/* Past the limit on a file's size, ftruncate() would end the program with SIGXFSZ. */
static bool may_grow_to(size_t size)
{
	struct rlimit limit;

	return getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur >= size;
}

/* Threads that race here each make a ring, and all but one throw theirs away. */
static struct ring *create_ring(void)
{
	AUTO(close_own) int fd = memfd_create("fenceline-ring", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	struct ring *ring = MAP_FAILED, *other = NULL;
	struct stat status;

	if (fd >= 0 && may_grow_to(sizeof(*ring)) && ftruncate(fd, sizeof(*ring)) == 0 &&
	    fstat(fd, &status) == 0 &&
	    fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0)
		ring = mmap(NULL, sizeof(*ring), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE,
			    fd, 0);
	if (ring == MAP_FAILED) {
		other = own_ring;
		if (!other)
			give_up();
		return other;
	}
	ring->wake_when_full = 1;
	if (!atomic_compare_exchange_strong(&own_ring, &other, ring)) {
		munmap(ring, sizeof(*ring));
		return other;
	}
	unsent_file = status;
	unsent_fd = take_fd(&fd);
	send_ring();
	return ring;
}

/* False if there was no room. */
static bool write_entry(struct ring *ring, struct ring_entry *entry, const char *text)
{
	entry->text_size = text ? (uint16_t)strnlen(text, RING_MAX_TEXT) : 0;

	enum ring_outcome outcome = ring_write(ring, entry, text);

	if (outcome == RING_WRITTEN_WAKE)
		send_message(HOOK_WAKE, -1);
	return outcome != RING_FULL;
}

/* A name that finds no room is not lost, since the thread's next entry tries again. */
static void name_thread(struct ring *ring, int64_t ts_ns)
{
	struct ring_entry entry = {
		.type = RING_THREAD, .tid = hook_tid(), .ts_ns = ts_ns, .start_ns = UNKNOWN
	};
	char name[17] = "";

	prctl(PR_GET_NAME, name, 0L, 0L, 0L);
	thread.is_named = write_entry(ring, &entry, name);
	if (thread.is_named && atomic_exchange(&ring->wake_on_thread, 0))
		send_message(HOOK_WAKE, -1);
}

/* NULL if the process can have none. */
static struct ring *ring_for_thread(int64_t ts_ns)
{
	struct ring *ring = own_ring ? own_ring : create_ring();

	if (ring && !thread.is_named)
		name_thread(ring, ts_ns);
	return ring;
}

void hook_prepare_thread(void)
{
	if (!is_active || thread.is_named)
		return;

	int saved_errno = errno;

	ring_for_thread(hook_now_ns());
	errno = saved_errno;
}

void hook_write(struct ring_entry *entry, const char *text)
{
	if (!is_active)
		return;

	int saved_errno = errno;
	struct ring *ring = ring_for_thread(entry->ts_ns);

	if (ring) {
		if (!entry->tid)
			entry->tid = hook_tid();
		if (!write_entry(ring, entry, text))
			ring_count_loss(ring, entry->ts_ns);
		if (unsent_fd >= 0 && entry->ts_ns >= retry_ns)
			send_ring();
	}
	errno = saved_errno;
}

int32_t hook_tid(void)
{
	if (!thread.tid)
		thread.tid = (int32_t)syscall(SYS_gettid);
	return thread.tid;
}

bool hook_is_active(void)
{
	return is_active;
}

bool hook_wants_gpu_time(void)
{
	return is_active && address.flags & HOOK_GPU_TIME;
}

int64_t hook_now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * NS_PER_S + now.tv_nsec;
}

/* The child of a fork has only the forking thread, and starts again without a ring. */
static void forget_parent(void)
{
	struct ring *ring = atomic_exchange(&own_ring, NULL);
	int fd = atomic_exchange(&unsent_fd, -1);

	/* The address stays valid, in case a signal handler forked in the middle of a write. */
	if (ring)
		(void)mmap(ring, sizeof(*ring), PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_NORESERVE, -1, 0);
	if (fd >= 0 && is_unsent_file(fd))
		close_own(&fd);
	thread.tid = 0;
	thread.is_named = false;
}

static __attribute__((constructor)) void read_address(void)
{
	uint64_t *const fields[] = { &address.socket, &address.token, &address.fd, &address.inode,
				     &address.flags };
	int saved_errno = errno;
	char *text = secure_getenv(HOOK_VARIABLE);
	size_t count = 0;

	while (text && *text && count < ARRAY_SIZE(fields)) {
		*fields[count++] = strtoull(text, &text, 16);
		text = *text == ':' ? text + 1 : NULL;
	}
	is_active = count == ARRAY_SIZE(fields) && pthread_atfork(NULL, NULL, forget_parent) == 0;
	errno = saved_errno;
}

static __attribute__((destructor)) void send_at_exit(void)
{
	send_ring();
}
