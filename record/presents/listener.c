/* An abstract datagram socket, which needs no file and so reaches into most sandboxes. */
#include "record/presents/listener.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

/* Shells and programs take the low numbers for themselves. */
#define FIRST_INHERITED_FD 200

int listener_init(struct listener *listener, uint64_t flags, struct error *err)
{
	struct sockaddr_un name = { .sun_family = AF_UNIX };
	uint64_t random[2];
	struct stat status;

	*listener = LISTENER_NONE;
	if (getrandom(random, sizeof(random), 0) != sizeof(random))
		return error_errno(err, errno, "cannot choose a name for the hook's socket");

	int length = snprintf(name.sun_path + 1, sizeof(name.sun_path) - 1, HOOK_SOCKET_FORMAT,
			      (unsigned long long)random[0]);
	socklen_t size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length);
	AUTO_CLOSE int peer = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);

	listener->fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (peer < 0 || listener->fd < 0 ||
	    setsockopt(listener->fd, SOL_SOCKET, SO_PASSCRED, &(int){ 1 }, sizeof(int)) < 0 ||
	    bind(listener->fd, (struct sockaddr *)&name, size) < 0 ||
	    connect(peer, (struct sockaddr *)&name, size) < 0 || fstat(peer, &status) < 0)
		return error_errno(err, errno, "cannot open a socket for the hook");
	listener->inherited_fd = fcntl(peer, F_DUPFD_CLOEXEC, FIRST_INHERITED_FD);
	if (listener->inherited_fd < 0)
		listener->inherited_fd = take_fd(&peer);
	listener->address =
		(struct hook_address){ random[0], random[1], (uint64_t)listener->inherited_fd,
				       status.st_ino, flags };
	return 0;
}

void listener_deinit(struct listener *listener)
{
	close_fd(&listener->fd);
	close_fd(&listener->inherited_fd);
	*listener = LISTENER_NONE;
}

/* Keeps the first descriptor, and closes any others. */
static void take_rights(const struct cmsghdr *rights, struct greeting *greeting)
{
	for (size_t i = 0; CMSG_LEN((i + 1) * sizeof(int)) <= rights->cmsg_len; i++) {
		int fd;

		memcpy(&fd, CMSG_DATA(rights) + i * sizeof(int), sizeof(fd));
		if (greeting->ring_fd < 0)
			greeting->ring_fd = fd;
		else
			close(fd);
	}
}

int listener_receive(const struct listener *listener, struct greeting *ret)
{
	_Alignas(struct cmsghdr) char
		control[CMSG_SPACE(sizeof(struct ucred)) + CMSG_SPACE(sizeof(int))];
	struct iovec part = { &ret->message, sizeof(ret->message) };
	struct msghdr header = { .msg_iov = &part,
				 .msg_iovlen = 1,
				 .msg_control = control,
				 .msg_controllen = sizeof(control) };

	*ret = (struct greeting){ .ring_fd = -1 };

	ssize_t size = recvmsg(listener->fd, &header, MSG_CMSG_CLOEXEC);

	if (size < 0)
		return -1;
	for (struct cmsghdr *c = CMSG_FIRSTHDR(&header); c; c = CMSG_NXTHDR(&header, c)) {
		struct ucred sender;

		if (c->cmsg_type == SCM_RIGHTS)
			take_rights(c, ret);
		if (c->cmsg_type == SCM_CREDENTIALS) {
			memcpy(&sender, CMSG_DATA(c), sizeof(sender));
			ret->pid = sender.pid;
		}
	}
	if (size == sizeof(ret->message) && ret->message.token == listener->address.token)
		return 1;
	close_fd(&ret->ring_fd);
	return 0;
}
