/* Numbers, times and sizes as people type and read them. No function depends on the locale. */
#pragma once

#include "format/base/bytes.h"
#include "format/base/error.h"

/* All of @text as a decimal or 0x number that fits 64 bits. */
bool units_parse_u64(struct bytes text, uint64_t *ret);
/* "N" or "N-M", neither above @max. */
bool units_parse_range(struct bytes text, uint64_t max, uint64_t *first, uint64_t *last);
/* "250us", "500ms", "1.5s", "2m", "1h"; a bare number is seconds. Must be above zero. */
int units_parse_time(const char *text, int64_t *ret_ns, struct error *err);
/* The same, but it may be zero. */
int units_parse_offset(const char *text, int64_t *ret_ns, struct error *err);
/* "4096", "64K", "8M", "1GiB": powers of 1024. Must be above zero. */
int units_parse_size(const char *text, uint64_t *ret_bytes, struct error *err);

/* Returned by value, so that `units_time(ns).text` can be an argument of printf(). */
struct units_text {
	char text[32];
};

struct units_text units_time(int64_t ns);      /* "3.61 ms" */
struct units_text units_size(uint64_t bytes);  /* "1.20 MiB" */
struct units_text units_count(uint64_t count); /* "53,507" */
