/* Protobuf's wire format: each field is a varint of its number and wire type, then its value. */
#include "analyze/export/perfetto/protobuf.h"

#include <endian.h>

enum wire_type {
	WIRE_VARINT = 0,
	WIRE_FIXED64 = 1,
	WIRE_SIZED = 2
};

#define MAX_VARINT_SIZE 10

static void put_tag(struct buffer *out, unsigned int field, enum wire_type type)
{
	buffer_append_varint(out, (uint64_t)field << 3 | type);
}

void protobuf_varint(struct buffer *out, unsigned int field, uint64_t value)
{
	put_tag(out, field, WIRE_VARINT);
	buffer_append_varint(out, value);
}

void protobuf_fixed64(struct buffer *out, unsigned int field, uint64_t value)
{
	uint64_t little = htole64(value);

	put_tag(out, field, WIRE_FIXED64);
	buffer_append(out, &little, sizeof(little));
}

void protobuf_double(struct buffer *out, unsigned int field, double value)
{
	uint64_t bits;

	memcpy(&bits, &value, sizeof(bits));
	protobuf_fixed64(out, field, bits);
}

void protobuf_string(struct buffer *out, unsigned int field, const char *text)
{
	if (!text)
		return;
	put_tag(out, field, WIRE_SIZED);
	buffer_append_varint(out, strlen(text));
	buffer_append(out, text, strlen(text));
}

size_t protobuf_begin(struct buffer *out, unsigned int field)
{
	put_tag(out, field, WIRE_SIZED);
	return out->size;
}

/* The size is known only now: it is appended, and then changes places with the content. */
void protobuf_end(struct buffer *out, size_t start)
{
	size_t size = out->size - start;
	char prefix[MAX_VARINT_SIZE];

	buffer_append_varint(out, size);
	if (out->failed)
		return;

	char *content = out->data + start;
	size_t prefix_size = out->size - start - size;

	memcpy(prefix, content + size, prefix_size);
	memmove(content + prefix_size, content, size);
	memcpy(content, prefix, prefix_size);
}
