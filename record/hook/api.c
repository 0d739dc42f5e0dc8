/* The hook's side of fenceline.h: its entry point, and each thread's stack of open spans. */
#include <errno.h>
#include <pthread.h>
#include <sys/mman.h>

#include "record/hook/fenceline.h"
#include "record/hook/report.h"

#define MAX_DEPTH 128
#define MAX_SPAN_NAME 255

#define QUOTE(text) #text
#define QUOTED(macro) QUOTE(macro)

struct open_span {
	struct hook_span span;
	char name[MAX_SPAN_NAME + 1];
};

#define STACK_BYTES (MAX_DEPTH * sizeof(struct open_span))

/* The spans are mapped apart, because thread-local storage is taken from every thread's stack. */
static _Thread_local struct {
	struct open_span *spans;
	size_t depth;	  /* counts those beyond MAX_DEPTH too */
	size_t inherited; /* open spans of the parent process, which this one may still end */
} stack;

static pthread_key_t stack_key;
static atomic_flag noted_depth, noted_stray_end, noted_memory;

static void note_once(atomic_flag *noted, const char *text)
{
	if (!atomic_flag_test_and_set(noted))
		report_note(text);
}

static void map_stack(void)
{
	int saved_errno = errno;
	void *spans =
		mmap(NULL, STACK_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (spans != MAP_FAILED) {
		stack.spans = spans;
		pthread_setspecific(stack_key, spans);
	} else {
		note_once(&noted_memory, "some spans are missing, for lack of memory");
	}
	errno = saved_errno;
}

/* A later destructor of the program's may still end a span, so open ones are kept for a round. */
static void unmap_stack(void *spans)
{
	static _Thread_local bool has_waited;

	if (stack.depth && !has_waited) {
		has_waited = true;
		pthread_setspecific(stack_key, spans);
		return;
	}
	stack.spans = NULL;
	munmap(spans, STACK_BYTES);
}

/* A span's place is taken before it is filled, so a signal handler's spans nest inside it. */
static void begin_span(const char *name)
{
	if (!stack.spans && !stack.depth)
		map_stack();

	size_t depth = stack.depth++;

	atomic_signal_fence(memory_order_seq_cst);
	if (depth >= MAX_DEPTH) {
		note_once(
			&noted_depth,
			"spans nested more than " QUOTED(
				MAX_DEPTH) " deep are left out; check that each fenceline_span_begin() has its fenceline_span_end()");
	} else if (stack.spans) {
		struct open_span *open = &stack.spans[depth];

		report_copy_text(open->name, sizeof(open->name), name);
		open->span = report_span_begin(SPAN_USER, open->name, (int64_t)depth);
	}
}

static void end_span(void)
{
	if (stack.depth) {
		if (stack.spans && stack.depth <= MAX_DEPTH)
			report_span_end(&stack.spans[stack.depth - 1].span);
		atomic_signal_fence(memory_order_seq_cst);
		stack.depth--;
	} else if (stack.inherited) {
		stack.inherited--;
	} else {
		note_once(
			&noted_stray_end,
			"fenceline_span_end() was called on a thread with no open span; end each span on the thread that began it");
	}
}

static void take_request(int request, const char *text)
{
	if (!hook_is_active())
		return;
	if (request == FENCELINE_FRAME_)
		report_frame();
	else if (request == FENCELINE_MARK_)
		report_marker(text);
	else if (request == FENCELINE_SPAN_BEGIN_)
		begin_span(text);
	else if (request == FENCELINE_SPAN_END_)
		end_span();
}

/* The parent reports the spans that were open at a fork. */
static void leave_spans_to_parent(void)
{
	stack.inherited += stack.depth;
	stack.depth = 0;
}

/* fenceline.h finds this through the note below. */
__attribute__((used)) _Atomic fenceline_entry_ hook_api_entry;

/* clang-format off */
__asm__(".pushsection .note.fenceline, \"a\", %note\n"
	".balign 4\n"
	".long 2f - 1f, 4, " QUOTED(FENCELINE_NOTE_TYPE_) "\n"
	"1: .asciz \"" FENCELINE_NOTE_NAME_ "\"\n"
	"2: .balign 4\n"
	".long hook_api_entry - .\n"
	".popsection");
/* clang-format on */

static __attribute__((constructor)) void offer_entry(void)
{
	if (pthread_key_create(&stack_key, unmap_stack) == 0 &&
	    pthread_atfork(NULL, NULL, leave_spans_to_parent) == 0)
		hook_api_entry = take_request;
}
