/* Parses and prints numbers, times and sizes. */
#include "format/base/units.h"

#include <inttypes.h>
#include <stdio.h>

struct unit {
	const char *suffix;
	uint64_t factor;
};

static unsigned digit_value(char c)
{
	if (c >= '0' && c <= '9')
		return (unsigned)(c - '0');
	if (c >= 'a' && c <= 'f')
		return (unsigned)(c - 'a') + 10;
	if (c >= 'A' && c <= 'F')
		return (unsigned)(c - 'A') + 10;
	return 16;
}

bool units_parse_u64(struct bytes text, uint64_t *ret)
{
	unsigned base = bytes_consume(&text, "0x") || bytes_consume(&text, "0X") ? 16 : 10;
	uint64_t value = 0;

	if (text.size == 0)
		return false;
	for (size_t i = 0; i < text.size; i++) {
		unsigned digit = digit_value(text.data[i]);

		if (digit >= base || __builtin_mul_overflow(value, base, &value) ||
		    __builtin_add_overflow(value, digit, &value))
			return false;
	}
	*ret = value;
	return true;
}

bool units_parse_range(struct bytes text, uint64_t max, uint64_t *first, uint64_t *last)
{
	size_t size = text.size;
	struct bytes head = bytes_split(&text, '-');

	return units_parse_u64(head, first) &&
	       units_parse_u64(head.size == size ? head : text, last) && *first <= *last &&
	       *last <= max;
}

/* Parses DIGITS[.DIGITS]SUFFIX exactly, rounding down. Too much gives UINT64_MAX. */
static bool parse_quantity(const char *text, const struct unit *units, uint64_t *ret)
{
	struct bytes whole = { text, strspn(text, "0123456789") };
	const char *fraction = text + whole.size + (text[whole.size] == '.');
	size_t places = strspn(fraction, "0123456789");

	while (units->suffix && strcmp(units->suffix, fraction + places) != 0)
		units++;
	if (!units->suffix || whole.size + places == 0)
		return false;

	uint64_t part = 0;
	while (places--)
		part = (part + digit_value(fraction[places]) * units->factor) / 10;

	*ret = 0;
	if ((whole.size && !units_parse_u64(whole, ret)) ||
	    __builtin_mul_overflow(*ret, units->factor, ret) ||
	    __builtin_add_overflow(*ret, part, ret))
		*ret = UINT64_MAX;
	return true;
}

int units_parse_offset(const char *text, int64_t *ret_ns, struct error *err)
{
	static const struct unit units[] = {
		{ "", NS_PER_S },	  { "ns", 1 },	     { "us", NS_PER_US },
		{ "ms", NS_PER_MS },	  { "s", NS_PER_S }, { "m", 60 * NS_PER_S },
		{ "h", 3600 * NS_PER_S }, { NULL, 0 },
	};
	uint64_t ns;

	if (!parse_quantity(text, units, &ns))
		return error_set(err, "'%s' is not a time; write it like 500ms, 10s, 2m or 1h",
				 text);
	/* Callers add times to clock readings. */
	if (ns > INT64_MAX / 4)
		return error_set(err, "the time '%s' is too long", text);
	*ret_ns = (int64_t)ns;
	return 0;
}

int units_parse_time(const char *text, int64_t *ret_ns, struct error *err)
{
	int64_t ns = 0;

	if (units_parse_offset(text, &ns, err) < 0)
		return -1;
	if (ns == 0)
		return error_set(err, "the time '%s' must be above zero", text);
	*ret_ns = ns;
	return 0;
}

int units_parse_size(const char *text, uint64_t *ret_bytes, struct error *err)
{
	static const struct unit units[] = {
		{ "", 1 },	   { "B", 1 },	      { "k", 1 << 10 },	  { "K", 1 << 10 },
		{ "kB", 1 << 10 }, { "KB", 1 << 10 }, { "KiB", 1 << 10 }, { "m", 1 << 20 },
		{ "M", 1 << 20 },  { "MB", 1 << 20 }, { "MiB", 1 << 20 }, { "g", 1 << 30 },
		{ "G", 1 << 30 },  { "GB", 1 << 30 }, { "GiB", 1 << 30 }, { NULL, 0 },
	};
	uint64_t bytes;

	if (!parse_quantity(text, units, &bytes))
		return error_set(err, "'%s' is not a size; write it like 4096, 64K, 8M or 1G",
				 text);
	if (bytes == 0)
		return error_set(err, "the size '%s' must be above zero", text);
	if (bytes > INT64_MAX)
		return error_set(err, "the size '%s' is too large", text);
	*ret_bytes = bytes;
	return 0;
}

/* Three significant digits in the first unit that keeps the number below @step. */
static struct units_text scaled(const char *sign, uint64_t amount, unsigned step,
				const char *const *names)
{
	struct units_text result;
	double value = (double)amount;
	size_t unit = 0;

	for (; names[unit + 1] && value >= step - 0.5; unit++)
		value /= step;

	if (unit == 0 || value >= 99.95) {
		snprintf(result.text, sizeof(result.text), "%s%.0f %s", sign, value, names[unit]);
		return result;
	}

	/* The point is written by hand, as "%f" would take it from the locale. */
	int places = value < 9.995 ? 2 : 1;
	unsigned scale = places == 2 ? 100 : 10;
	unsigned digits = (unsigned)(value * scale + 0.5);

	snprintf(result.text, sizeof(result.text), "%s%u.%0*u %s", sign, digits / scale, places,
		 digits % scale, names[unit]);
	return result;
}

struct units_text units_time(int64_t ns)
{
	static const char *const names[] = { "ns", "us", "ms", "s", NULL };

	return scaled(ns < 0 ? "-" : "", ns < 0 ? -(uint64_t)ns : (uint64_t)ns, 1000, names);
}

struct units_text units_size(uint64_t bytes)
{
	static const char *const names[] = { "B", "KiB", "MiB", "GiB", "TiB", NULL };

	return scaled("", bytes, 1024, names);
}

struct units_text units_count(uint64_t count)
{
	struct units_text result = { 0 };
	char digits[21];
	int size = snprintf(digits, sizeof(digits), "%" PRIu64, count);
	char *to = result.text;

	for (int i = 0; i < size; i++) {
		if (i && (size - i) % 3 == 0)
			*to++ = ',';
		*to++ = digits[i];
	}
	return result;
}
