#include "record/unwind/names.h"

#include <setjmp.h>

#ifdef HAVE_LIBIBERTY
#if __has_include(<libiberty/demangle.h>)
#include <libiberty/demangle.h>
#else
#include <demangle.h>
#endif
#endif

#define MAX_SYMBOL_BYTES 4096

static bool is_digit(char c)
{
	return c >= '0' && c <= '9';
}

/* The length without a last ".cold", ".isra.0" or the like. Go's names have dots of their own. */
static size_t without_suffix(struct bytes name)
{
	static const char *const suffixes[] = { ".cold",     ".isra",	    ".part", ".constprop",
						".lto_priv", ".localalias", ".llvm", ".__uniq" };
	size_t end = name.size;

	while (end && is_digit(name.data[end - 1]))
		end--;
	end = end && end < name.size && name.data[end - 1] == '.' ? end - 1 : name.size;
	for (size_t i = 0; i < ARRAY_SIZE(suffixes); i++) {
		size_t size = strlen(suffixes[i]);

		if (end > size && memcmp(name.data + end - size, suffixes[i], size) == 0)
			return end - size;
	}
	return name.size;
}

#ifdef HAVE_LIBIBERTY
struct demangling {
	struct buffer *out;
	jmp_buf full;
};

/* A short symbol can expand exponentially. The demangler holds only stack, so it can be left. */
static void append_piece(const char *piece, size_t size, void *context)
{
	struct demangling *demangling = context;

	buffer_append(demangling->out, piece, size);
	if (demangling->out->size > FUNCTION_NAME_MAX || demangling->out->failed)
		longjmp(demangling->full, 1);
}

/* Rust's older symbols are valid C++, with a last part such as "::h0123456789abcdef". */
static void remove_rust_hash(struct buffer *name)
{
	const char *text = buffer_string(name);

	if (name->failed || name->size <= 19)
		return;
	text += name->size - 19;
	if (memcmp(text, "::h", 3) == 0 && strspn(text + 3, "0123456789abcdef") == 16)
		name->size -= 19;
}

static bool demangle(struct bytes symbol, struct buffer *out)
{
	struct demangling demangling = { .out = out };
	char text[MAX_SYMBOL_BYTES + 1];

	if (symbol.size < 2 || memcmp(symbol.data, "_Z", 2) != 0)
		return false;
	memcpy(text, symbol.data, symbol.size);
	text[symbol.size] = '\0';
	if (setjmp(demangling.full))
		return true;
	if (!cplus_demangle_v3_callback(text, DMGL_NO_OPTS, append_piece, &demangling))
		return false;
	remove_rust_hash(out);
	return true;
}
#else
static bool demangle(struct bytes symbol, struct buffer *out)
{
	(void)symbol, (void)out;
	return false;
}
#endif

void function_name(struct bytes symbol, struct buffer *ret)
{
	const char *version = symbol.size ? memchr(symbol.data + 1, '@', symbol.size - 1) : NULL;

	if (version)
		symbol.size = (size_t)(version - symbol.data);
	symbol.size = MIN(symbol.size, MAX_SYMBOL_BYTES);
	for (size_t size; (size = without_suffix(symbol)) < symbol.size;)
		symbol.size = size;
	ret->size = 0;
	if (!demangle(symbol, ret)) {
		ret->size = 0;
		buffer_append(ret, symbol.data, symbol.size);
	}
	if (ret->size > FUNCTION_NAME_MAX) {
		ret->size = FUNCTION_NAME_MAX - 3;
		buffer_append(ret, "...", 3);
	}
}
