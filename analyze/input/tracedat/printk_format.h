/* Prints a trace_printk() message from its format and the arguments that the kernel packed. */
#pragma once

#include "format/base/buffer.h"
#include "format/base/cursor.h"
#include "format/ftrace/layout.h"

/* A longer message is cut. A payload's offsets have 16 bits. */
#define PRINTK_MAX_TEXT_SIZE (16 << 10)

struct printk_symbol {
	uint64_t address;
	struct bytes name;
};

/* The kernel that wrote the messages. */
struct printk_kernel {
	struct record_layout layout;
	bool widens_arguments;		     /* it packs those of %hd and %hhd as ints */
	ARRAY(struct printk_symbol) symbols; /* sorted by address */
};

/* Appends the function that holds @address, or else the address. */
void printk_append_symbol(struct buffer *out, const struct printk_kernel *kernel, uint64_t address,
			  bool with_offset);
/*
 * Appends @format, which has the escapes of tracefs's printk_formats. With @arguments NULL, it is
 * plain text. The message ends in "[TRUNCATED]" where the arguments run out or it gets too long.
 */
void printk_append_message(struct buffer *out, struct bytes format, const struct bytes *arguments,
			   const struct printk_kernel *kernel);
