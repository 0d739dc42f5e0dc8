/* A wrapper is what people put around a recording: compression, an archive, or UTF-16. */
#pragma once

#include "analyze/input/wrappers/decoder.h"
#include "format/base/buffer.h"

enum wrapper_kind {
	WRAPPER_COMPRESSION,
	WRAPPER_ARCHIVE, /* it holds any number of named files */
	WRAPPER_ENCODING,
};

struct wrapper {
	enum wrapper_kind kind;
	bool (*recognize)(struct bytes head);
	decoder_function *decode;
	const char *cut_reason;	    /* "the gzip data is cut off" */
	const char *altered_reason; /* "the gzip data is damaged" */
};

/* What a wrapper says about the bytes that came out of it. Zeroed, they are whole. */
struct wrapper_damage {
	const char *reason;
	bool altered; /* any byte may be wrong; otherwise only the end is missing */
};

/* The wrapper of a file that begins with @head, or NULL. */
const struct wrapper *wrapper_recognize(struct bytes head);
struct wrapper_damage wrapper_damage_of(const struct wrapper *wrapper, enum decoded how);

/*
 * Takes one layer off @file. Returns -1, or an enum decoded for the part of an archive that lies
 * outside its files.
 */
int wrapper_decode(const struct wrapper *wrapper, struct mapping file, struct decoder_sink *sink,
		   struct error *err);
/* The same into memory, for one file of at most @max_size bytes. Any damage is an error. */
int wrapper_load(const struct wrapper *wrapper, struct bytes file, size_t max_size,
		 struct buffer *ret, struct error *err);
