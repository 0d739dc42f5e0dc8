/*
 * A trace has no header: it repeats field 1, a packet. A compressed packet unpacks to more of the
 * same and stands alone, so damage inside it costs only its own packets.
 */
#include "analyze/input/perfetto/packets.h"

#include <zlib.h>

#define TRACE_PACKET 1
#define HEAD_SIZE 512
#define UNPACK_STEP (64 << 10)
/* Perfetto keeps a compressed packet under 512 KiB. */
#define MAX_UNPACKED_MIB 64
#define MAX_RATIO 1000
#define MIN_TOTAL_LIMIT_MIB 512

static bool is_packet(const struct wire_field *field)
{
	return field->id == TRACE_PACKET && field->is_bytes;
}

/* Text that begins with a line feed begins as a packet does, but has no small numbers in it. */
static bool has_control_byte(struct bytes b)
{
	for (size_t i = 0; i < b.size; i++)
		if ((uint8_t)b.data[i] < '\a' || (b.data[i] > '\r' && b.data[i] < '\x1a'))
			return true;
	return false;
}

bool pftrace_packets_recognize(struct bytes head)
{
	head.size = MIN(head.size, HEAD_SIZE);

	struct cursor c = cursor_of(head, false);
	struct wire_field packet;

	while (cursor_left(&c)) {
		enum wire_status status = wire_read(&c, &packet);

		if (status == WIRE_MALFORMED || !is_packet(&packet))
			return false;

		enum wire_status inside = wire_check(packet.bytes);

		if (inside != WIRE_WHOLE && inside != status)
			return false;
	}
	return has_control_byte(head);
}

bool pftrace_packets_are_recorded(struct bytes file)
{
	struct cursor c = cursor_of(file, false);
	struct wire_field packet, field;

	/* A packet that is cut off counts too, as does its last field. */
	while (cursor_left(&c) && wire_read(&c, &packet) != WIRE_MALFORMED && is_packet(&packet)) {
		struct cursor fields = cursor_of(packet.bytes, false);
		enum wire_status status;

		do {
			status = wire_read(&fields, &field);
			if (field.id == PACKET_BUNDLE || field.id == PACKET_TRUSTED_UID ||
			    field.id == PACKET_CLOCKS || field.id == PACKET_DEFLATE ||
			    field.id == PACKET_ZSTD)
				return true;
		} while (status == WIRE_WHOLE);
	}
	return false;
}

void pftrace_packets_init(struct pftrace_packets *p, struct mapping *mapping)
{
	*p = (struct pftrace_packets){ mapping, cursor_of(mapping->file, false),
				       .inner = cursor_of((struct bytes){ 0 }, false) };
}

void pftrace_packets_deinit(struct pftrace_packets *p)
{
	buffer_deinit(&p->unpacked);
	ZSTD_freeDCtx(p->zstd);
}

static char *room_to_unpack(struct buffer *out)
{
	return out->size > MAX_UNPACKED_MIB << 20 ? NULL : buffer_reserve(out, UNPACK_STEP);
}

static enum wire_status unpack_deflate(struct bytes in, struct buffer *out)
{
	z_stream z = { .next_in = (Bytef *)in.data, .avail_in = (uInt)MIN(in.size, UINT32_MAX) };
	int status = inflateInit(&z);

	out->failed |= status != Z_OK;
	while (status == Z_OK && (z.next_out = (Bytef *)room_to_unpack(out))) {
		z.avail_out = UNPACK_STEP;
		status = inflate(&z, Z_NO_FLUSH);
		out->size += UNPACK_STEP - z.avail_out;
	}
	inflateEnd(&z);
	if (status == Z_STREAM_END)
		return WIRE_WHOLE;
	return status == Z_BUF_ERROR ? WIRE_CUT : WIRE_MALFORMED;
}

static enum wire_status unpack_zstd(ZSTD_DCtx *zstd, struct bytes in, struct buffer *out)
{
	ZSTD_inBuffer from = { in.data, in.size, 0 };
	char *room;

	ZSTD_DCtx_reset(zstd, ZSTD_reset_session_only);
	while ((room = room_to_unpack(out))) {
		ZSTD_outBuffer to = { room, UNPACK_STEP, 0 };
		size_t wanted = ZSTD_decompressStream(zstd, &to, &from);

		if (ZSTD_isError(wanted))
			break;
		out->size += to.pos;
		if (from.pos == from.size && (!wanted || to.pos < to.size))
			return wanted ? WIRE_CUT : WIRE_WHOLE;
	}
	return WIRE_MALFORMED;
}

/* Points `inner` at the packets in @packed, or at those that are left of them if it @is_cut. */
static int unpack(struct pftrace_packets *p, const struct wire_field *packed, bool is_cut,
		  struct error *err)
{
	if (packed->id == PACKET_ZSTD && !p->zstd && !(p->zstd = ZSTD_createDCtx()))
		return error_no_memory(err);
	p->unpacked.size = 0;

	enum wire_status status = packed->id == PACKET_ZSTD
					  ? unpack_zstd(p->zstd, packed->bytes, &p->unpacked)
					  : unpack_deflate(packed->bytes, &p->unpacked);

	if (buffer_check(&p->unpacked, err) < 0)
		return -1;
	p->unpacked_total += p->unpacked.size;
	if (p->unpacked.size > MAX_UNPACKED_MIB << 20)
		return error_set(err,
				 "a packet unpacks to more than the limit of %d MiB; "
				 "record without compression",
				 MAX_UNPACKED_MIB);
	if (p->unpacked_total > MIN_TOTAL_LIMIT_MIB << 20 &&
	    p->unpacked_total / MAX_RATIO > p->mapping->file.size)
		return error_set(err,
				 "it unpacks to more than the limit of %d times its size; "
				 "record without compression",
				 MAX_RATIO);
	if (status == WIRE_WHOLE || (status == WIRE_CUT && is_cut))
		p->inner = cursor_of(buffer_bytes(&p->unpacked), false);
	else
		p->damaged_count++;
	return 0;
}

/* The field of @packet that holds compressed packets, whole or not. Its id is 0 if none does. */
static struct wire_field find_packed(struct bytes packet)
{
	struct cursor c = cursor_of(packet, false);
	struct wire_field field;
	enum wire_status status;

	do {
		status = wire_read(&c, &field);
		if (field.is_bytes && (field.id == PACKET_DEFLATE || field.id == PACKET_ZSTD))
			return field;
	} while (status == WIRE_WHOLE);
	return (struct wire_field){ 0 };
}

/* These two return 1 if they have read a plain packet, and otherwise 0 or -1. */
static int read_outer(struct pftrace_packets *p, struct wire_field *ret, struct error *err)
{
	enum wire_status status = wire_read(&p->file, ret);

	mapping_touch(p->mapping, ret->bytes.size + 2);
	p->ends_early = status != WIRE_WHOLE || !is_packet(ret);
	if (!is_packet(ret))
		return 0;

	struct wire_field packed = find_packed(ret->bytes);

	return packed.id ? unpack(p, &packed, p->ends_early, err) : !p->ends_early;
}

static int read_inner(struct pftrace_packets *p, struct wire_field *ret)
{
	if (wire_read(&p->inner, ret) == WIRE_WHOLE && is_packet(ret))
		return 1;
	p->inner.at = p->inner.end;
	p->damaged_count += !p->ends_early;
	return 0;
}

int pftrace_packets_next(struct pftrace_packets *p, struct bytes *ret, struct error *err)
{
	while (cursor_left(&p->inner) || (cursor_left(&p->file) && !p->ends_early)) {
		struct wire_field packet;
		int status = cursor_left(&p->inner) ? read_inner(p, &packet)
						    : read_outer(p, &packet, err);

		if (status < 0)
			return -1;
		if (status == 0)
			continue;
		if (wire_check(packet.bytes) != WIRE_WHOLE) {
			p->damaged_count++;
		} else if (wire_find(packet.bytes, PACKET_MACHINE).number) {
			p->other_machine_count++;
		} else {
			*ret = packet.bytes;
			return 1;
		}
	}
	return 0;
}
