/*
 * Frames, markers and spans for Fenceline. Copy this header into a C or C++ program; there is
 * nothing to link. The calls do nothing unless the program runs under `fenceline-record --frames`.
 *
 *	fenceline_frame();		one frame ends here, and the next begins
 *	fenceline_mark(text);		puts a line of text on the timeline
 *	fenceline_span_begin(name);	begins a span, inside any that this thread has open
 *	fenceline_span_end();		ends this thread's innermost span
 *
 * Any thread may call them. Text is copied, and may be NULL. They never change errno. They compile
 * to nothing if FENCELINE_DISABLE is defined, and on systems other than Linux.
 */
#ifndef FENCELINE_H
#define FENCELINE_H

#if defined(__linux__) && defined(__GNUC__) && !defined(FENCELINE_DISABLE)

/* One text serves C89 and C++, so it cannot follow the style warnings of both. */
#if __INCLUDE_LEVEL__ && !defined(FENCELINE_SHOW_WARNINGS)
#pragma GCC system_header
#endif

/*
 * The recorder's library has an ELF note whose descriptor is the 32-bit distance from itself to a
 * function pointer. The pointer is null until the library is ready, and the function ignores a
 * request that it does not know. All releases keep to this, and to the numbers of the requests.
 *
 * A weak symbol would be simpler, but linkers set it to zero in a program that is not
 * position-independent. dlsym() needs -ldl before glibc 2.34.
 */
#define FENCELINE_NOTE_NAME_ "Fenceline"
#define FENCELINE_NOTE_TYPE_ 1

enum {
	FENCELINE_FRAME_ = 1,
	FENCELINE_MARK_ = 2,
	FENCELINE_SPAN_BEGIN_ = 3,
	FENCELINE_SPAN_END_ = 4
};

typedef void (*fenceline_entry_)(int request, const char *text);

/* These mirror <link.h>, which needs _GNU_SOURCE and defines thousands of names. */
struct fenceline_segment_ {
	unsigned int type;
#if __SIZEOF_POINTER__ == 8
	unsigned int flags;
#endif
	unsigned long offset, address, physical_address, file_size, memory_size;
#if __SIZEOF_POINTER__ == 4
	unsigned int flags;
#endif
	unsigned long alignment;
};

struct fenceline_module_ {
	unsigned long base;
	const char *name;
	const struct fenceline_segment_ *segments;
	unsigned short segment_count;
};

#ifdef __cplusplus
extern "C" {
#endif
extern int fenceline_each_module_(int (*)(struct fenceline_module_ *, __SIZE_TYPE__, void *),
				  void *) __asm__("dl_iterate_phdr")
	__attribute__((__visibility__("default")));
#ifdef __cplusplus
}
#endif

/* The address of the function pointer, if the notes from @at to @end give it; otherwise 0. */
static __inline__ unsigned long fenceline_search_notes_(unsigned long at, unsigned long end)
{
	while (at + 12 <= end) {
		const unsigned int *note = (const unsigned int *)at;
		unsigned long descriptor = at + 12 + ((note[0] + 3UL) & ~3UL);

		if (note[0] > end - at || note[1] > end - at || descriptor + note[1] > end)
			break;
		if (note[0] == sizeof(FENCELINE_NOTE_NAME_) && note[1] == 4 &&
		    note[2] == FENCELINE_NOTE_TYPE_ &&
		    !__builtin_memcmp(note + 3, FENCELINE_NOTE_NAME_, sizeof(FENCELINE_NOTE_NAME_)))
			return descriptor + (unsigned long)(long)*(const int *)descriptor;
		at = descriptor + ((note[1] + 3UL) & ~3UL);
	}
	return 0;
}

static __inline__ int fenceline_search_module_(struct fenceline_module_ *module,
					       __SIZE_TYPE__ module_size, void *result)
{
	unsigned long *found = (unsigned long *)result;
	unsigned int i;

	(void)module_size;
	for (i = 0; i < module->segment_count && !*found; i++) {
		const struct fenceline_segment_ *segment = &module->segments[i];
		unsigned long at = module->base + segment->address;

		if (segment->type == 4 /* PT_NOTE */ && segment->alignment == 4)
			*found = fenceline_search_notes_(at, at + segment->memory_size);
	}
	return *found != 0;
}

static __inline__ __attribute__((__cold__)) unsigned long fenceline_search_(void)
{
	unsigned long found = 0;

	fenceline_each_module_(fenceline_search_module_, &found);
	return found ? found : 1;
}

static __inline__ void fenceline_request_(int request, const char *text)
{
	/* 0 before the search, and 1 if it found nothing. Threads that race store the same. */
	static unsigned long known;
	unsigned long address = __atomic_load_n(&known, __ATOMIC_RELAXED);
	fenceline_entry_ entry;

	if (__builtin_expect(address == 1, 1))
		return;
	if (!address) {
		address = fenceline_search_();
		__atomic_store_n(&known, address, __ATOMIC_RELAXED);
		if (address == 1)
			return;
	}
	entry = __atomic_load_n((fenceline_entry_ *)address, __ATOMIC_ACQUIRE);
	if (entry)
		entry(request, text);
}

#define FENCELINE_REQUEST_(request, text) fenceline_request_(request, text)
#else
#define FENCELINE_REQUEST_(request, text) (void)(text)
#endif

#ifdef __GNUC__
#define FENCELINE_FUNCTION_ static __inline__ void
#else
#define FENCELINE_FUNCTION_ static __inline void
#endif

FENCELINE_FUNCTION_ fenceline_frame(void)
{
	FENCELINE_REQUEST_(FENCELINE_FRAME_, "");
}

FENCELINE_FUNCTION_ fenceline_mark(const char *text)
{
	FENCELINE_REQUEST_(FENCELINE_MARK_, text);
}

FENCELINE_FUNCTION_ fenceline_span_begin(const char *name)
{
	FENCELINE_REQUEST_(FENCELINE_SPAN_BEGIN_, name);
}

FENCELINE_FUNCTION_ fenceline_span_end(void)
{
	FENCELINE_REQUEST_(FENCELINE_SPAN_END_, "");
}

#endif
