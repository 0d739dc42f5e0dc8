/*
 * The kernel's vbin_printf() packs each number at its own size, aligned to that or to 4 bytes if
 * that is less, and each string with its NUL. libtraceevent can print these too, but it trusts the
 * format and the payload.
 */
#include "analyze/input/tracedat/printk_format.h"

#include <inttypes.h>

#include "analyze/input/text/scan.h"

#define MAX_WIDTH 1024

struct printer {
	struct buffer *out;
	struct bytes format;
	struct cursor arguments;
	size_t arguments_size;
	const struct printk_kernel *kernel;
};

struct conversion {
	bool left, zero, plus, space, alternate;
	size_t width;
	int precision; /* -1 if there is none */
	size_t size;
};

void printk_append_symbol(struct buffer *out, const struct printk_kernel *kernel, uint64_t address,
			  bool with_offset)
{
	size_t after = 0;

	for (size_t end = kernel->symbols.count; after < end;) {
		size_t middle = after + (end - after) / 2;

		if (kernel->symbols.items[middle].address <= address)
			after = middle + 1;
		else
			end = middle;
	}

	const struct printk_symbol *symbol = after ? &kernel->symbols.items[after - 1] : NULL;

	/* Nothing says where the last symbol ends. */
	if (!symbol || (after == kernel->symbols.count && symbol->address != address)) {
		buffer_printf(out, "0x%" PRIx64, address);
		return;
	}
	buffer_append(out, symbol->name.data, MIN(symbol->name.size, MAX_WIDTH));
	if (with_offset)
		buffer_printf(out, "+0x%" PRIx64, address - symbol->address);
}

static bool take_number(struct printer *p, size_t size, uint64_t *ret)
{
	size_t alignment = MIN(size, 4);
	size_t excess = (p->arguments_size - cursor_left(&p->arguments)) % alignment;
	struct bytes padding;

	return cursor_bytes(&p->arguments, excess ? alignment - excess : 0, &padding) &&
	       cursor_uint(&p->arguments, size, ret);
}

/* A width or a precision, which is an argument if the format has `*`. */
static bool take_extent(struct printer *p, int *ret)
{
	uint64_t value;

	if (!bytes_consume(&p->format, "*")) {
		scan_decimal(&p->format, &value);
		*ret = (int)MIN(value, MAX_WIDTH);
		return true;
	}
	if (!take_number(p, 4, &value))
		return false;
	*ret = MAX(MIN((int32_t)value, MAX_WIDTH), -MAX_WIDTH);
	return true;
}

static bool is_flag(char c)
{
	return c && strchr("-0+ #", c);
}

static size_t take_size(struct printer *p)
{
	struct bytes *f = &p->format;

	if (bytes_consume(f, "hh"))
		return 1;
	if (bytes_consume(f, "h"))
		return 2;
	if (bytes_consume(f, "ll") || bytes_consume(f, "L"))
		return 8;
	if (bytes_consume(f, "l") || bytes_consume(f, "z") || bytes_consume(f, "Z") ||
	    bytes_consume(f, "t"))
		return p->kernel->layout.long_size;
	return 4;
}

static bool take_conversion(struct printer *p, struct conversion *c)
{
	struct bytes flags = scan_while(&p->format, is_flag);
	int width;

	*c = (struct conversion){ .precision = -1 };
	for (size_t i = 0; i < flags.size; i++) {
		c->left |= flags.data[i] == '-';
		c->zero |= flags.data[i] == '0';
		c->plus |= flags.data[i] == '+';
		c->space |= flags.data[i] == ' ';
		c->alternate |= flags.data[i] == '#';
	}
	if (!take_extent(p, &width) ||
	    (bytes_consume(&p->format, ".") && !take_extent(p, &c->precision)))
		return false;
	c->left |= width < 0;
	c->width = (size_t)abs(width);
	c->size = take_size(p);
	return p->format.size > 0;
}

static bool print_integer(struct printer *p, const struct conversion *c, char letter)
{
	uint64_t value;
	const char *prefix = "";

	if (!take_number(p, p->kernel->widens_arguments ? MAX(c->size, 4) : c->size, &value))
		return false;
	value &= UINT64_MAX >> (64 - c->size * 8);
	if (letter == 'd' || letter == 'i') {
		uint64_t sign = UINT64_C(1) << (c->size * 8 - 1);

		prefix = value & sign ? "-" : c->plus ? "+" : c->space ? " " : "";
		if (value & sign)
			value = sign - (value - sign);
	} else if (c->alternate && value && letter != 'u') {
		prefix = letter == 'o' ? "0" : letter == 'x' ? "0x" : "0X";
	}

	int digits = c->precision;

	if (digits < 0 && c->zero && !c->left)
		digits = MAX((int)c->width - (int)strlen(prefix), 1);
	if (letter == 'x')
		buffer_printf(p->out, "%s%.*" PRIx64, prefix, digits, value);
	else if (letter == 'X')
		buffer_printf(p->out, "%s%.*" PRIX64, prefix, digits, value);
	else if (letter == 'o')
		buffer_printf(p->out, "%s%.*" PRIo64, prefix, digits, value);
	else
		buffer_printf(p->out, "%s%.*" PRIu64, prefix, digits, value);
	return true;
}

static bool print_string(struct printer *p, int precision)
{
	struct bytes string;

	if (!cursor_string(&p->arguments, &string))
		return false;
	buffer_append(p->out, string.data,
		      precision < 0 ? string.size : MIN(string.size, (size_t)precision));
	return true;
}

static bool is_alphanumeric(char c)
{
	return scan_is_word(c) && c != '_';
}

/* Old kernels packed the pointer itself for every extension, and nothing marks which was done. */
static bool text_comes_next(struct cursor arguments)
{
	struct bytes string;

	if (!cursor_string(&arguments, &string))
		return false;
	for (size_t i = 0; i < string.size; i++)
		if (string.data[i] < ' ' || string.data[i] > '~')
			return false;
	return true;
}

/* For an extension that reads memory, such as %pI4, the kernel packs the finished text. */
static bool print_pointer(struct printer *p)
{
	struct bytes extension = scan_while(&p->format, is_alphanumeric);
	char kind = extension.size ? extension.data[0] : 'x';
	bool is_symbol = strchr("SsFf", kind) && !bytes_consume(&extension, "fw");
	uint64_t address;

	if (!is_symbol && !strchr("xKe", kind) && text_comes_next(p->arguments))
		return print_string(p, -1);
	if (!take_number(p, p->kernel->layout.long_size, &address))
		return false;
	if (is_symbol)
		printk_append_symbol(p->out, p->kernel, address, kind == 'S' || kind == 'F');
	else if (address)
		buffer_printf(p->out, "0x%" PRIx64, address);
	else
		buffer_printf(p->out, "(nil)");
	return true;
}

static bool print_value(struct printer *p, const struct conversion *c, char letter)
{
	uint64_t character;

	if (letter == 's')
		return print_string(p, c->precision);
	if (letter == 'p')
		return print_pointer(p);
	if (letter != 'c')
		return letter && strchr("diuxXo", letter) && print_integer(p, c, letter);
	if (!take_number(p, 1, &character))
		return false;
	if (character)
		buffer_printf(p->out, "%c", (int)character);
	return true;
}

static bool print_conversion(struct printer *p)
{
	size_t start = p->out->size;
	struct conversion c;

	if (!take_conversion(p, &c) || !print_value(p, &c, scan_skip(&p->format, 1).data[0]))
		return false;

	size_t size = p->out->size - start;
	size_t padding = c.width - MIN(c.width, size);

	if (!padding || !buffer_reserve(p->out, padding))
		return true;

	char *value = p->out->data + start;

	if (!c.left)
		memmove(value + padding, value, size);
	memset(c.left ? value + size : value, ' ', padding);
	p->out->size += padding;
	return true;
}

static char take_character(struct bytes *format)
{
	if (bytes_consume(format, "\\n"))
		return '\n';
	if (bytes_consume(format, "\\t"))
		return '\t';
	if (bytes_consume(format, "\\\""))
		return '"';
	return scan_skip(format, 1).data[0];
}

void printk_append_message(struct buffer *out, struct bytes format, const struct bytes *arguments,
			   const struct printk_kernel *kernel)
{
	struct bytes packed = arguments ? *arguments : (struct bytes){ 0 };
	struct printer p = { out, format, cursor_of(packed, kernel->layout.big_endian), packed.size,
			     kernel };
	size_t limit = out->size + PRINTK_MAX_TEXT_SIZE;
	bool is_whole = true;

	scan_drop_suffix(&p.format, "\\n");
	while (is_whole && p.format.size && !out->failed) {
		char c = take_character(&p.format);

		if (c == '%' && arguments && !bytes_consume(&p.format, "%"))
			is_whole = print_conversion(&p);
		else
			buffer_append(out, &c, 1);
		is_whole &= out->size <= limit;
	}
	if (is_whole)
		return;
	out->size = MIN(out->size, limit);
	buffer_printf(out, "[TRUNCATED]");
}
