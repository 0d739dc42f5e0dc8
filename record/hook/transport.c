/*
 * A process makes its ring when it first has something to report, so the shells and helpers that a
 * launcher starts cost nothing. No descriptor stays open once the recorder has the ring, and each
 * datagram gets a new socket: the program may close or reuse any descriptor at any time.
 */
#include "record/hook/transport.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <time.h>

#define RETRY_NS (10 * NS_PER_MS)

static struct hook_address address;
static atomic_bool is_active;
static struct ring *_Atomic own_ring;

/* The ring's descriptor, until the recorder has it. Whoever takes it out of here is to send it. */
static atomic_int unsent_fd = -1;
static ino_t unsent_inode;
static _Atomic int64_t retry_ns;

static _Thread_local struct {
	int32_t tid;
	bool is_named;
} thread;

static bool has_inode(int fd, uint64_t inode)
{
	struct stat status;

	return fstat(fd, &status) == 0 && status.st_ino == inode;
}

/* Returns 0, or an errno. */
static int send_on(int socket_fd, struct sockaddr_un *to, socklen_t to_size, int ring_fd)
{
	struct hook_message message = { address.token, RING_VERSION, getpid() };
	struct iovec part = { &message, sizeof(message) };
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))] = { 0 };
	struct msghdr header = {
		.msg_name = to, .msg_namelen = to_size, .msg_iov = &part, .msg_iovlen = 1
	};

	if (ring_fd >= 0) {
		struct cmsghdr *rights = (struct cmsghdr *)(void *)control;

		*rights = (struct cmsghdr){ .cmsg_len = CMSG_LEN(sizeof(int)),
					    .cmsg_level = SOL_SOCKET,
					    .cmsg_type = SCM_RIGHTS };
		memcpy(CMSG_DATA(rights), &ring_fd, sizeof(int));
		header.msg_control = control;
		header.msg_controllen = sizeof(control);
	}
	return sendmsg(socket_fd, &header, MSG_DONTWAIT | MSG_NOSIGNAL) < 0 ? errno : 0;
}

/* Sends @ring_fd, or with -1 only wakes the recorder. Returns whether to try again later. */
static bool send_message(int ring_fd)
{
	struct sockaddr_un to = { .sun_family = AF_UNIX };
	int size = snprintf(to.sun_path + 1, sizeof(to.sun_path) - 1, HOOK_SOCKET_FORMAT,
			    (unsigned long long)address.socket);
	AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	int failure = fd < 0 ? errno
			     : send_on(fd, &to,
				       (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 +
						   (size_t)size),
				       ring_fd);

	if (failure && failure != EAGAIN && has_inode((int)address.fd, address.inode))
		failure = send_on((int)address.fd, NULL, 0, ring_fd);
	/* A process that has its ring may have lost only the way to wake the recorder. */
	if (ring_fd >= 0 && (failure == ECONNREFUSED || failure == ENOTCONN))
		is_active = false;
	return failure && is_active;
}

static void send_ring(void)
{
	int fd = atomic_exchange(&unsent_fd, -1);

	if (fd < 0 || !has_inode(fd, unsent_inode))
		return;
	if (send_message(fd)) {
		retry_ns = hook_now_ns() + RETRY_NS;
		unsent_fd = fd;
	} else {
		close(fd);
	}
}

/* Threads that race here each make a ring, and all but one throw theirs away. */
static struct ring *create_ring(void)
{
	AUTO_CLOSE int fd = memfd_create("fenceline-ring", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	struct ring *ring = MAP_FAILED, *other = NULL;
	struct stat status;

	if (fd >= 0 && ftruncate(fd, sizeof(*ring)) == 0 && fstat(fd, &status) == 0 &&
	    fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0)
		ring = mmap(NULL, sizeof(*ring), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE,
			    fd, 0);
	if (ring == MAP_FAILED) {
		is_active = false;
		return NULL;
	}
	ring->wake_when_full = 1;
	if (!atomic_compare_exchange_strong(&own_ring, &other, ring)) {
		munmap(ring, sizeof(*ring));
		return other;
	}
	unsent_inode = status.st_ino;
	unsent_fd = take_fd(&fd);
	send_ring();
	return ring;
}

static void write_entry(struct ring *ring, struct ring_entry *entry, const char *text)
{
	entry->text_size = text ? (uint16_t)strnlen(text, RING_MAX_TEXT) : 0;
	if (ring_write(ring, entry, text))
		send_message(-1);
}

static void name_thread(struct ring *ring, int64_t ts_ns)
{
	char name[17] = "";

	thread.is_named = true;
	prctl(PR_GET_NAME, name, 0L, 0L, 0L);
	write_entry(ring,
		    &(struct ring_entry){ .type = RING_THREAD, .tid = hook_tid(), .ts_ns = ts_ns },
		    name);
	if (ring->wake_on_thread)
		send_message(-1);
}

void hook_write(struct ring_entry *entry, const char *text)
{
	if (!is_active)
		return;

	int saved_errno = errno;
	struct ring *ring = own_ring ? own_ring : create_ring();

	if (ring) {
		if (!thread.is_named)
			name_thread(ring, entry->ts_ns);
		if (!entry->tid)
			entry->tid = hook_tid();
		write_entry(ring, entry, text);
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

	if (ring)
		munmap(ring, sizeof(*ring));
	if (fd >= 0 && has_inode(fd, unsent_inode))
		close(fd);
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
