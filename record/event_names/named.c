/* Encodes an event of a JSON list. */
#include <inttypes.h>

#include "format/base/units.h"
#include "record/event_names/family.h"
#include "record/event_names/resolver.h"
#include "record/event_names/vendor_lists.h"

enum field {
	CODE,
	UMASK,
	UMASK_EXT,
	UMASK2,
	EDGE,
	ANY_THREAD,
	INVERT,
	COUNTER_MASK,
	EQUAL,
	EXT_SEL,
	MSR_INDEX,
	MSR_VALUE,
	FILTER_VALUE,
	PORT_MASK,
	FC_MASK,
	ALL_CORES,
	ALL_SLICES,
	SLICE_ID,
	THREAD_MASK,
	RDWR_MASK,
	CONFIG_CODE,
	FIELDS
};

/* Each field's key, and the sysfs term that places it where its bits are not known in advance. */
static const struct {
	const char *key, *term;
} fields[FIELDS] = {
	[CODE] = { "EventCode", "event" },
	[UMASK] = { "UMask", "umask" },
	[UMASK_EXT] = { "UMaskExt", NULL },
	[UMASK2] = { "UMask2", NULL },
	[EDGE] = { "EdgeDetect", "edge" },
	[ANY_THREAD] = { "AnyThread", "any" },
	[INVERT] = { "Invert", "inv" },
	[COUNTER_MASK] = { "CounterMask", "cmask" },
	[EQUAL] = { "Equal", NULL },
	[EXT_SEL] = { "ExtSel", NULL },
	[MSR_INDEX] = { "MSRIndex", NULL },
	[MSR_VALUE] = { "MSRValue", NULL },
	[FILTER_VALUE] = { "FILTER_VALUE", NULL },
	[PORT_MASK] = { "PortMask", "ch_mask" },
	[FC_MASK] = { "FCMask", "fc_mask" },
	[ALL_CORES] = { "EnAllCores", "enallcores" },
	[ALL_SLICES] = { "EnAllSlices", "enallslices" },
	[SLICE_ID] = { "SliceId", "sliceid" },
	[THREAD_MASK] = { "ThreadMask", "threadmask" },
	[RDWR_MASK] = { "RdWrMask", "rdwrmask" },
	[CONFIG_CODE] = { "ConfigCode", "config" },
};

/* On Skylake-SP these CHA events count nothing unless a filter lets requests through. */
#define SKX_LLC_LOOKUP 0x34
#define SKX_TOR_INSERTS 0x35
#define SKX_TOR_OCCUPANCY 0x36
#define SKX_ANY_STATE UINT64_C(0xfe0000)
#define SKX_ANY_REQUEST (UINT64_C(0x3b) << 32)

struct entry {
	const struct vendor_list *file;
	const struct vendor_event *event;
	uint64_t value[FIELDS];
	struct pmu_family family;
	bool core;
	bool fixed;
	uint64_t free_running; /* the config, if it is such a counter */
};

static int read_fields(struct entry *entry, struct error *err)
{
	AUTO_BUFFER struct buffer storage = { 0 };

	for (size_t i = 0; i < FIELDS; i++) {
		const json_t *value = json_object_get(entry->event->fields, fields[i].key);
		struct bytes list = bytes_of(json_string_value(value));
		struct bytes first = word_lower(bytes_trim(bytes_split(&list, ',')), &storage);

		entry->value[i] = (uint64_t)json_integer_value(value);
		if (first.size && !bytes_is(first, "null") && !bytes_is(first, "na") &&
		    !units_parse_u64(first, &entry->value[i]))
			return error_set(err, "its %s in %s is not a number; fetch the file again",
					 fields[i].key, entry->file->path);
	}
	if (!json_object_get(entry->event->fields, "EventCode") && !entry->value[UMASK] &&
	    !json_object_get(entry->event->fields, "ConfigCode") && !entry->file->intel)
		return error_set(err, "%s gives it no EventCode; spell it as PMU/TERM=VALUE/",
				 entry->file->path);
	return 0;
}

/*
 * The lists give free-running counters no encoding. Linux has a separate PMU for them, whose umask
 * is made of the counter's kind and index.
 */
static int find_free_running(struct entry *entry, struct error *err)
{
	struct bytes name = bytes_of(entry->event->name);
	bool per_controller = bytes_consume(&name, "UNC_MC") && name.size;
	uint64_t umask = 0, index;

	if (strcmp(entry->family.name, "iio") == 0 && !entry->file->skylake_server &&
	    units_parse_u64(bytes_of(vendor_event_field(entry->event->fields, "Counter")),
			    &index) &&
	    index <= 16)
		umask = index ? 0x20 + (index - 1) / 8 * 0x10 + (index - 1) % 8 : 0x10;
	else if (strstr(name.data, "CLOCKTICKS") || strstr(name.data, "TOTAL_REQCOUNT"))
		umask = 0x10;
	else if (per_controller && strstr(name.data, "RDCAS"))
		umask = 0x20;
	else if (per_controller && strstr(name.data, "WRCAS"))
		umask = 0x30;
	if (!umask)
		return error_set(err, "Linux's number for this free-running counter is not known; "
				      "--list free_running shows those it offers");
	entry->free_running = UNCORE_FIXED_CONFIG | umask << 8;
	(void)snprintf(entry->family.directories, sizeof(entry->family.directories),
		       "uncore_%s_free_running%s%.*s", entry->family.name,
		       per_controller ? "_" : "", per_controller, name.data);
	return 0;
}

static int read_entry(struct entry *entry, struct error *err)
{
	const char *unit = vendor_event_field(entry->event->fields, "Unit");
	struct bytes counter = bytes_of(vendor_event_field(entry->event->fields, "Counter"));

	if (read_fields(entry, err) < 0)
		return -1;
	if (!family_lookup(bytes_of(unit[0] ? unit : entry->file->core_pmu), &entry->family) &&
	    !unit[0]) {
		entry->family = (struct pmu_family){ .name = "core" };
		memcpy(entry->family.directories, entry->file->core_pmu,
		       sizeof(entry->file->core_pmu));
	}
	entry->core = !strcmp(entry->family.name, "core") || !strcmp(entry->family.name, "atom");
	entry->fixed = entry->file->intel &&
		       (word_consume(&counter, "fixed") || (entry->core && !entry->value[CODE]));
	if (!entry->file->shared &&
	    strcmp(vendor_event_field(entry->event->fields, "CounterType"), "FREERUN") == 0)
		return find_free_running(entry, err);
	return 0;
}

static int encode_intel_core(const struct entry *entry, uint64_t *config, struct error *err)
{
	const uint64_t *v = entry->value;

	config[0] = v[CODE] | (v[UMASK] & 0xff) << 8;
	if (entry->fixed && !v[CODE]) {
		if (v[UMASK] < 1 || v[UMASK] > FIXED_COUNTERS)
			return error_set(err,
					 "its fixed counter is not known; try cycles, instructions "
					 "or ref-cycles");
		if (!strstr(entry->event->name, "PREC_DIST"))
			config[0] = event_fixed_counters[v[UMASK] - 1].config;
	}
	config[0] |= v[EDGE] << 18 | v[ANY_THREAD] << 21 | v[INVERT] << 23 | v[COUNTER_MASK] << 24 |
		     v[EQUAL] << 36 | (v[UMASK_EXT] | v[UMASK2] | v[UMASK] >> 8) << 40;
	config[1] = v[MSR_INDEX] ? v[MSR_VALUE] : 0;
	return 0;
}

static int place(const struct entry *entry, size_t field, struct event_encoding *e,
		 struct error *err)
{
	char term[64];

	if (!entry->value[field] || !fields[field].term)
		return 0;
	(void)snprintf(term, sizeof(term), "%s=%" PRIu64, fields[field].term, entry->value[field]);
	return pmu_apply_term(e->pmu, bytes_of(term), e->config, err);
}

/* Only in the kernel's lists does the Filter field hold terms. In Intel's it is just a label. */
static int apply_filter(const struct entry *entry, struct event_encoding *e, struct error *err)
{
	struct bytes terms = bytes_of(vendor_event_field(entry->event->fields, "Filter"));

	while (entry->file->shared && terms.size)
		if (pmu_apply_term(e->pmu, event_next_term(&terms), e->config, err) < 0)
			return -1;
	return 0;
}

static int encode_intel_uncore(const struct entry *entry, struct event_encoding *e,
			       struct error *err)
{
	const uint64_t *v = entry->value;

	if (entry->fixed || entry->free_running) {
		e->config[0] = UNCORE_FIXED_CONFIG | entry->free_running;
		return 0;
	}
	if (place(entry, PORT_MASK, e, err) < 0 || place(entry, FC_MASK, e, err) < 0)
		return -1;
	e->config[0] |= (v[CODE] & 0xff) | (v[UMASK] & 0xff) << 8 | v[EDGE] << 18 |
			(v[EXT_SEL] | v[CODE] >> 8) << 21 | v[INVERT] << 23 |
			v[COUNTER_MASK] << 24 | (v[UMASK_EXT] | v[UMASK] >> 8) << 32;
	e->config[1] = v[FILTER_VALUE] << 32;
	if (apply_filter(entry, e, err) < 0)
		return -1;
	if (e->config[1] || !entry->file->skylake_server || strcmp(entry->family.name, "cha") != 0)
		return 0;
	if (v[CODE] == SKX_LLC_LOOKUP)
		e->config[1] = SKX_ANY_STATE;
	else if (v[CODE] == SKX_TOR_INSERTS || v[CODE] == SKX_TOR_OCCUPANCY)
		e->config[1] = SKX_ANY_REQUEST;
	return 0;
}

static int encode(const struct entry *entry, struct event_encoding *e, struct error *err)
{
	if (entry->file->intel)
		return entry->core ? encode_intel_core(entry, e->config, err)
				   : encode_intel_uncore(entry, e, err);
	for (size_t i = 0; i < FIELDS; i++)
		if (place(entry, i, e, err) < 0)
			return -1;
	return apply_filter(entry, e, err);
}

static bool has_pmu(const struct event_spec *spec, const struct pmu *pmu)
{
	for (size_t i = 0; i < spec->encodings.count; i++)
		if (strcmp(spec->encodings.items[i].pmu->name, pmu->name) == 0)
			return true;
	return false;
}

/* A name may be listed once for each kind of core. Where a PMU has two entries, the first holds. */
static int add_entry(struct event_catalog *catalog, struct entry *entry, struct event_spec *spec,
		     struct error *err)
{
	AUTO(pmu_list_deinit) pmu_list pmus = { 0 };

	if (read_entry(entry, err) < 0 ||
	    family_find_pmus(catalog, entry->family.directories, &pmus, err) < 0)
		return -1;
	if (pmus.count && strcmp(spec->family, "core") != 0) {
		memcpy(spec->family, entry->family.name, sizeof(spec->family));
		spec->fixed = entry->fixed;
	}
	for (size_t i = 0; i < pmus.count; i++) {
		if (has_pmu(spec, pmus.items[i]))
			continue;

		struct event_encoding *encoding = event_add_encoding(spec, pmus.items[i], err);

		if (!encoding || encode(entry, encoding, err) < 0)
			return -1;
	}
	return 0;
}

/* Leaves the last entry found in @entry. */
static int search_file(struct event_catalog *catalog, struct vendor_list *file, struct bytes name,
		       struct event_spec *spec, struct entry *entry, struct error *err)
{
	if (vendor_lists_parse(catalog->lists, file, err) < 0)
		return -1;
	for (size_t i = 0; i < file->events.count; i++) {
		const struct vendor_event *event = &file->events.items[i];

		if (event->name_size != name.size || !word_is(name, event->name))
			continue;
		*entry = (struct entry){ .file = file, .event = event };
		if (add_entry(catalog, entry, spec, err) < 0)
			return -1;
	}
	return 0;
}

int event_resolve_named(const struct event_request *request, struct error *err)
{
	struct vendor_lists *lists = event_catalog_lists(request->catalog, err);
	struct event_spec *spec =
		lists ? event_add_spec(request, request->text, bytes_of(""), err) : NULL;
	struct bytes modifiers = request->text;
	struct bytes name = bytes_trim(bytes_split(&modifiers, ':')), rest = name;
	bool uncore = word_consume(&rest, "UNC_");
	struct entry entry = { 0 };

	if (!spec)
		return -1;
	/*
	 * The kind of list that is likelier to have the name is searched first, so that the other
	 * kind is seldom parsed.
	 */
	for (int pass = 0; pass < 2 && !entry.event; pass++, uncore = !uncore) {
		for (size_t i = 0; i < lists->files.count && !(uncore && entry.event); i++) {
			struct vendor_list *file = &lists->files.items[i];

			if (file->uncore_only == uncore &&
			    search_file(request->catalog, file, name, spec, &entry, err) < 0)
				return -1;
		}
	}
	if (!entry.event)
		return 0;
	if (!spec->encodings.count)
		return family_fail_missing(entry.family.directories, err);
	return event_apply_modifiers(request, spec, modifiers, err) < 0 ? -1 : 1;
}

int event_visit_named(struct event_catalog *catalog, const struct event_visitor *visitor,
		      struct error *err)
{
	struct vendor_lists *lists = event_catalog_lists(catalog, err);

	if (!lists)
		return -1;
	for (size_t i = 0; i < lists->files.count; i++) {
		struct vendor_list *file = &lists->files.items[i];

		if (vendor_lists_parse(lists, file, err) < 0)
			return -1;
		for (size_t j = 0; j < file->events.count; j++) {
			const struct vendor_event *event = &file->events.items[j];
			const char *unit = vendor_event_field(event->fields, "Unit");
			const char *brief = vendor_event_field(event->fields, "BriefDescription");

			visitor->visit(
				visitor->context, event->name, unit[0] ? unit : file->core_pmu,
				brief[0] ? brief
					 : vendor_event_field(event->fields, "PublicDescription"));
		}
	}
	return 0;
}
