/*
 * Writes protobuf's wire format into a buffer. A library would bring a code generator into the
 * build for the sake of four encodings.
 */
#pragma once

#include "format/base/buffer.h"

/* For every integer type but sint and fixed, and for enums. */
void protobuf_varint(struct buffer *out, unsigned int field, uint64_t value);
void protobuf_fixed64(struct buffer *out, unsigned int field, uint64_t value);
void protobuf_double(struct buffer *out, unsigned int field, double value);
/* Writes nothing for NULL. */
void protobuf_string(struct buffer *out, unsigned int field, const char *text);

/* Opens a nested message. Pass the result to protobuf_end(), innermost first. */
size_t protobuf_begin(struct buffer *out, unsigned int field);
void protobuf_end(struct buffer *out, size_t start);
