/*
 * What the hook and the recorder agree on: the ring in shared memory, and how it is handed over.
 *
 * Each process that has something to report makes a ring of its own, a sealed memfd, and sends it
 * to the recorder in a datagram. Any of its threads may write; only the recorder reads. A writer
 * reserves room by moving `head`, fills the entry, and stores its size last. The reader zeroes what
 * it has taken and then moves `tail`, so a size of 0 means that an entry is not yet whole.
 *
 * A 32-bit program shares this layout with a 64-bit recorder, so nothing in it is padded silently.
 */
#pragma once

#include <stdatomic.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "format/base/util.h"

/* It holds "SOCKET:TOKEN:FD:INODE:FLAGS"; see struct hook_address. */
#define HOOK_VARIABLE "FENCELINE_HOOK"
/* The Vulkan loader loads the layer only while this is 1. */
#define HOOK_LAYER_VARIABLE "FENCELINE_LAYER"

#define HOOK_GPU_TIME 1U /* the flag for --gpu-time */

#define RING_VERSION 1
#define RING_BYTES (1U << 20)
#define RING_MAX_TEXT 1024

/* How a program reaches the recorder. A sandbox may cut either way, but seldom cuts both. */
struct hook_address {
	uint64_t socket; /* names the abstract sockets; see hook_socket_name() */
	uint64_t token;	 /* a secret, since any user can see those names */
	uint64_t fd;	 /* an inherited descriptor: one end of a pair of sockets */
	uint64_t inode;	 /* of that descriptor, whose number the program may have reused */
	uint64_t flags;
};

/*
 * By default a named socket queues only 11 datagrams, so there are several, which a hook tries in
 * order. A ring that arrives on the last tells the recorder that others may have found no room.
 */
#define HOOK_SOCKETS 16

/* Returns the name's size. This avoids snprintf(), which a signal handler may not call. */
static inline socklen_t hook_socket_name(const struct hook_address *address, unsigned index,
					 struct sockaddr_un *ret)
{
	static const char digits[] = "0123456789abcdef";
	size_t size = sizeof("fenceline-");

	*ret = (struct sockaddr_un){ AF_UNIX, "\0fenceline-" };
	for (int shift = 60; shift >= 0; shift -= 4)
		ret->sun_path[size++] = digits[address->socket >> shift & 15];
	ret->sun_path[size++] = '-';
	ret->sun_path[size++] = digits[index];
	return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + size);
}

enum hook_news {
	HOOK_NEW_RING, /* the datagram carries its descriptor */
	HOOK_NO_RING,  /* the process has something to report, and cannot make or send a ring */
	HOOK_WAKE,
};

/* It says what /proc would, since the process may be gone by the time that this is read. */
struct hook_message {
	uint64_t token;
	uint32_t version;
	uint32_t news;	       /* enum hook_news */
	int32_t pid;	       /* as the program knows it */
	uint32_t image;	       /* a number that an exec changes */
	char name[16];	       /* the start of /proc/self/comm, or zeros */
	char time_offsets[64]; /* the start of /proc/self/timens_offsets, or zeros */
};

enum ring_type {
	RING_THREAD = 1, /* a thread's first entry; the text is its name */
	RING_PRESENT,	 /* the text is the API */
	RING_SPAN,	 /* the text is its name, and `detail` an enum span_kind */
	RING_SUBMISSION, /* the text is "DEVICE\nQUEUE", and `detail` an enum submission_stage */
	RING_FRAME,
	RING_MARKER,
	RING_NOTE, /* the text tells the user what the hook could not do */
};

/* Ids and times are the program's own. The text follows, padded to a multiple of 8 bytes. */
struct ring_entry {
	uint32_t size; /* with the text and its padding */
	uint16_t type;
	uint16_t text_size;
	int32_t tid;
	uint32_t detail;
	int64_t ts_ns;
	int64_t start_ns; /* of what ends at ts_ns; UNKNOWN if it only begins */
	union {
		struct {
			int64_t swapchain;
		} present;
		struct {
			int64_t depth, cpu_ns, user_ns, system_ns;
		} span;
		struct {
			int64_t id, submit_ns;
		} submission;
	};
};

struct ring {
	_Atomic int64_t lost_from_ns; /* the time of the first of the lost entries, or 0 */
	_Atomic uint32_t lost;	      /* entries that found no room, since the reader last looked */
	_Atomic uint32_t head;	      /* bytes ever reserved, modulo 2^32 */
	char writers_line[48];
	_Atomic uint32_t tail;		 /* bytes ever taken, likewise */
	_Atomic uint32_t wake_when_full; /* the writer that finds it half full clears this */
	_Atomic uint32_t wake_on_thread; /* a new thread clears this, to be looked up in time */
	char readers_line[52];
	char data[RING_BYTES];
};

_Static_assert(sizeof(struct hook_message) == 104, "the layout must not depend on the word size");
_Static_assert(sizeof(struct ring_entry) == 64, "the layout must not depend on the word size");
_Static_assert(offsetof(struct ring, data) == 128, "the layout must not depend on the word size");

static inline uint32_t ring_entry_size(uint32_t text_size)
{
	return (uint32_t)sizeof(struct ring_entry) + (text_size + 7) / 8 * 8;
}

static inline _Atomic uint32_t *ring_size_word(struct ring *ring, uint32_t position)
{
	return (_Atomic uint32_t *)(void *)&ring->data[position % RING_BYTES & ~7U];
}

static inline void ring_copy_in(struct ring *ring, uint32_t position, const void *from, size_t size)
{
	size_t at = position % RING_BYTES, first = MIN(size, RING_BYTES - at);

	memcpy(ring->data + at, from, first);
	if (first < size)
		memcpy(ring->data, (const char *)from + first, size - first);
}

enum ring_outcome {
	RING_WRITTEN,
	RING_WRITTEN_WAKE, /* and the caller should wake the reader */
	RING_FULL,
};

/* Never waits, so a signal handler may call it while its own thread is in the middle of it. */
static inline enum ring_outcome ring_write(struct ring *ring, const struct ring_entry *entry,
					   const char *text)
{
	uint32_t size = ring_entry_size(entry->text_size), head, used;

	do {
		/* In this order, the tail cannot have passed the head. */
		uint32_t tail = atomic_load(&ring->tail);

		head = atomic_load(&ring->head);
		used = head - tail + size;
		if (used > RING_BYTES && tail == atomic_load(&ring->tail))
			return RING_FULL;
	} while (used > RING_BYTES ||
		 !atomic_compare_exchange_weak(&ring->head, &head, head + size));

	ring_copy_in(ring, head + sizeof(size), &entry->type, sizeof(*entry) - sizeof(size));
	if (entry->text_size)
		ring_copy_in(ring, head + sizeof(*entry), text, entry->text_size);
	atomic_store_explicit(ring_size_word(ring, head), size, memory_order_release);
	if (used > RING_BYTES / 2 && atomic_exchange(&ring->wake_when_full, 0))
		return RING_WRITTEN_WAKE;
	return RING_WRITTEN;
}

static inline void ring_count_loss(struct ring *ring, int64_t ts_ns)
{
	atomic_compare_exchange_strong(&ring->lost_from_ns, &(int64_t){ 0 }, ts_ns);
	atomic_fetch_add(&ring->lost, 1);
}
