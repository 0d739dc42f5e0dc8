/* The numbers are those of protos/perfetto/trace/profiling/ and interned_data/ in Perfetto. */
#include "analyze/export/perfetto/samples.h"

#include "analyze/export/perfetto/protobuf.h"

enum {
	PACKET_INTERNED_DATA = 12,
	PACKET_PERF_SAMPLE = 66
};
enum {
	INTERNED_FUNCTION_NAMES = 5,
	INTERNED_FRAMES = 6,
	INTERNED_CALLSTACKS = 7,
	INTERNED_MAPPING_PATHS = 17,
	INTERNED_MAPPINGS = 19,
};
enum {
	INTERNED_ID = 1,
	STRING_TEXT = 2,
	MAPPING_PATH_IDS = 7,
	FRAME_NAME_ID = 2,
	FRAME_MAPPING_ID = 3,
	FRAME_ADDRESS = 4,
	CALLSTACK_FRAME_IDS = 2,
};
enum {
	SAMPLE_PID = 2,
	SAMPLE_TID = 3,
	SAMPLE_CALLSTACK_ID = 4
};

/* The outermost frame of a cut stack. */
static const struct call_site cut_site = { .id = 0, .name = (char *)"[cut]" };

void perfetto_samples_deinit(struct perfetto_samples *s)
{
	call_lists_deinit(&s->stacks);
	map_deinit_free(&s->mappings);
	map_deinit_free(&s->frames);
	map_deinit_free(&s->callstacks);
}

/* Gives @key an interning id in @ret, and returns whether it had none before. */
static bool intern(struct buffer *out, struct map *ids, uint64_t key, uint64_t *ret)
{
	struct error ignored;
	uint64_t *id = map_obtain(ids, key, sizeof(*id), &ignored);
	bool is_new = id && !*id;

	out->failed |= !id;
	if (is_new)
		*id = ids->count;
	*ret = id ? *id : 0;
	return is_new;
}

static size_t entry_begin(struct buffer *out, unsigned int field, uint64_t id)
{
	size_t start = protobuf_begin(out, field);

	protobuf_varint(out, INTERNED_ID, id);
	return start;
}

static void put_string(struct buffer *out, unsigned int field, uint64_t id, const char *text)
{
	size_t start = entry_begin(out, field, id);

	protobuf_string(out, STRING_TEXT, text);
	protobuf_end(out, start);
}

/* Perfetto puts a slash before each part of a path. */
static uint64_t put_mapping(struct buffer *out, struct perfetto_samples *s, const char *path)
{
	uint64_t id;

	if (!intern(out, &s->mappings, hash_bytes(bytes_of(path), 0), &id))
		return id;
	put_string(out, INTERNED_MAPPING_PATHS, id, path + (*path == '/'));

	size_t start = entry_begin(out, INTERNED_MAPPINGS, id);

	protobuf_varint(out, MAPPING_PATH_IDS, id);
	protobuf_end(out, start);
	return id;
}

/* Writes nothing for a frame that has been written before. */
static uint64_t put_frame(struct buffer *out, struct perfetto_samples *s,
			  const struct call_site *site)
{
	uint64_t id;

	if (!intern(out, &s->frames, site->id, &id))
		return id;

	uint64_t mapping = put_mapping(out, s, site->module ?: "[unknown]");

	put_string(out, INTERNED_FUNCTION_NAMES, id, site->name);

	size_t start = entry_begin(out, INTERNED_FRAMES, id);

	protobuf_varint(out, FRAME_NAME_ID, id);
	protobuf_varint(out, FRAME_MAPPING_ID, mapping);
	protobuf_varint(out, FRAME_ADDRESS, site->address);
	protobuf_end(out, start);
	return id;
}

static void put_callstack(struct buffer *out, struct perfetto_samples *s, uint64_t id,
			  const struct call_list *list, bool is_cut)
{
	struct perfetto_packet packet = perfetto_packet_begin(out, PACKET_INTERNED_DATA, UNKNOWN);
	size_t count = list ? list->calls.count : 0;

	if (is_cut)
		put_frame(out, s, &cut_site);
	for (size_t i = 0; i < count; i++)
		put_frame(out, s, list->calls.items[i]);

	size_t start = entry_begin(out, INTERNED_CALLSTACKS, id);

	if (is_cut)
		protobuf_varint(out, CALLSTACK_FRAME_IDS, put_frame(out, s, &cut_site));
	while (count--)
		protobuf_varint(out, CALLSTACK_FRAME_IDS,
				put_frame(out, s, list->calls.items[count]));
	protobuf_end(out, start);
	perfetto_packet_end(out, packet);
}

void perfetto_sample(struct perfetto_writer *w, struct perfetto_samples *s,
		     const union stack_samples_row *sample)
{
	const struct call_list *list = call_lists_find(&s->stacks, sample);
	bool is_cut = sample->cut.integer || !list;
	uint64_t id;

	if (intern(&w->out, &s->callstacks, 2 * (uint64_t)sample->stack_id.integer + is_cut, &id))
		put_callstack(&w->out, s, id, list, is_cut);

	struct perfetto_packet packet =
		perfetto_packet_begin(&w->out, PACKET_PERF_SAMPLE, sample->ts_ns.integer);

	protobuf_varint(&w->out, SAMPLE_PID, (uint64_t)sample->pid.integer);
	protobuf_varint(&w->out, SAMPLE_TID, (uint64_t)sample->tid.integer);
	protobuf_varint(&w->out, SAMPLE_CALLSTACK_ID, id);
	perfetto_packet_end(&w->out, packet);
}
