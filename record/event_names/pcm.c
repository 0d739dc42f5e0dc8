/*
 * pcm-raw's raw events: PMU/config=REGISTER,... The values are those of the control registers,
 * whose enable and privilege bits perf takes in other ways, and config1 to config4 are not perf's.
 */
#include "format/base/units.h"
#include "record/event_names/family.h"
#include "record/event_names/resolver.h"

#define SELECT_USER (UINT64_C(1) << 16)
#define SELECT_KERNEL (UINT64_C(1) << 17)
#define SELECT_INTERRUPT (UINT64_C(1) << 20)
#define SELECT_ANY_THREAD (UINT64_C(1) << 21)
#define SELECT_ENABLE (UINT64_C(1) << 22)

/* Each fixed counter's four bits of the control register. */
#define FIXED_KERNEL 1U
#define FIXED_USER 2U
#define FIXED_ANY_THREAD 4U

/* Events that need one more register. The kernel wants the first of two offcore encodings. */
static const struct {
	uint16_t code, mask, perf_code;
	uint8_t word;
} extra_registers[] = {
	{ 0x01b7, 0xffff, 0, 1 },      { 0x012a, 0xffff, 0, 1 },      { 0x01bb, 0xffff, 0x01b7, 2 },
	{ 0x02b7, 0xffff, 0x01b7, 2 }, { 0x012b, 0xffff, 0x012a, 2 }, { 0x01cd, 0xffff, 0, 3 },
	{ 0x05d0, 0xffff, 0, 3 },      { 0x00c6, 0x00ff, 0, 4 },      { 0x40ad, 0xffff, 0, 4 },
	{ 0x04c2, 0xffff, 0, 4 },
};

struct raw_event {
	const struct event_request *request;
	struct bytes unit;
	struct bytes name;
	uint64_t config[PCM_CONFIG_WORDS];
	unsigned given; /* a bit for each config word */
	bool fixed;
	pmu_list pmus;
};

/* Returns 1, 0 if there is a term that only perf knows, or -1. */
static int parse_terms(struct raw_event *raw, struct bytes terms, struct error *err)
{
	static const char *const words[] = { "config",	"config1", "config2", "config3",
					     "config4", "config5", "width" };

	while (terms.size) {
		struct bytes term = event_next_term(&terms), value = term;
		struct bytes key = bytes_trim(bytes_split(&value, '='));
		size_t word = 0;
		uint64_t number;

		raw->fixed |= word_is(term, "fixed");
		if (word_is(term, "fixed") || event_name_term(term, &raw->name))
			continue;
		while (!word_is(key, words[word]))
			if (++word == ARRAY_SIZE(words))
				return 0;
		if (!units_parse_u64(bytes_trim(value), &number))
			return error_set(err, "'%.*s' needs a decimal or 0x number",
					 BYTES_ARGS(term));
		if (word < PCM_CONFIG_WORDS)
			raw->config[word] = number;
		raw->given |= 1U << word;
	}
	if (!(raw->given & 1) && !raw->fixed)
		return error_set(err, "nothing to count; add config=VALUE or fixed");
	return 1;
}

static struct event_spec *add_spec(const struct raw_event *raw, struct bytes name, uint64_t config,
				   uint64_t config1, struct error *err)
{
	struct event_spec *spec = event_add_spec(raw->request, name, raw->unit, err);

	if (!spec)
		return NULL;
	spec->fixed = raw->fixed;
	spec->numbered = !raw->fixed && !raw->name.size;
	memcpy(spec->pcm_config, raw->config, sizeof(raw->config));
	for (size_t i = 0; i < raw->pmus.count; i++) {
		struct event_encoding *encoding = event_add_encoding(spec, raw->pmus.items[i], err);

		if (!encoding)
			return NULL;
		encoding->config[0] = config;
		encoding->config[1] = config1;
	}
	return spec;
}

static int add_fixed_core(const struct raw_event *raw, struct error *err)
{
	uint64_t control = raw->config[0];
	const struct event_spec *slots = NULL;
	int count = 0;

	for (size_t i = 0; i < FIXED_COUNTERS; i++)
		count += (control >> 4 * i & (FIXED_KERNEL | FIXED_USER)) != 0;
	if (!count || control >> 4 * FIXED_COUNTERS)
		return error_set(err, "config must have a hex digit for each of up to 7 fixed "
				      "counters; 0x333 counts the first three in both modes");
	for (size_t i = 0; i < FIXED_COUNTERS; i++, control >>= 4) {
		AUTO_BUFFER struct buffer name = { 0 };
		uint64_t any = control & FIXED_ANY_THREAD ? SELECT_ANY_THREAD : 0;

		if (!(control & (FIXED_KERNEL | FIXED_USER)))
			continue;
		buffer_append(&name, raw->name.data, raw->name.size);
		if (!raw->name.size || count > 1)
			buffer_printf(&name, "%s%s", name.size ? "." : "",
				      event_fixed_counters[i].name);

		struct event_spec *spec = add_spec(raw, buffer_bytes(&name),
						   event_fixed_counters[i].config | any, 0, err);

		if (!spec || buffer_check(&name, err) < 0)
			return -1;
		spec->exclude_kernel = !(control & FIXED_KERNEL);
		spec->exclude_user = !(control & FIXED_USER);
		if (i != FIXED_SLOTS || !(raw->config[2] & 1))
			continue;
		slots = spec;
		if (event_add_topdown(raw->request, slots, err) < 0)
			return -1;
	}
	if (raw->config[2] & 1 && !slots)
		return error_set(err,
				 "top-down metrics need the slots counter; add 0x3000 to config");
	return 0;
}

static int add_core(const struct raw_event *raw, struct bytes name, struct error *err)
{
	uint64_t select = raw->config[0], extra = 0;
	uint64_t config =
		select & ~(SELECT_USER | SELECT_KERNEL | SELECT_INTERRUPT | SELECT_ENABLE);

	if (!(select & (SELECT_USER | SELECT_KERNEL)))
		return error_set(err,
				 "it would count in neither user nor kernel mode; add 0x30000 to "
				 "config for both");
	for (size_t i = 0; i < ARRAY_SIZE(extra_registers) && !extra; i++) {
		if ((config & extra_registers[i].mask) != extra_registers[i].code)
			continue;
		extra = raw->config[extra_registers[i].word];
		if (extra && extra_registers[i].perf_code)
			config = (config & ~UINT64_C(0xffff)) | extra_registers[i].perf_code;
	}

	struct event_spec *spec = add_spec(raw, name, config, extra, err);

	if (!spec)
		return -1;
	spec->exclude_user = !(select & SELECT_USER);
	spec->exclude_kernel = !(select & SELECT_KERNEL);
	return 0;
}

static int add_uncore(const struct raw_event *raw, struct bytes name, struct error *err)
{
	if (raw->config[1] >> 32 || raw->config[2] >> 32)
		return error_set(err, "config1 and config2 are filter registers of 32 bits each");

	uint64_t filters = raw->config[1] | raw->config[2] << 32;

	return add_spec(raw, name, raw->config[0] & ~SELECT_ENABLE, filters, err) ? 0 : -1;
}

/* Counts the unit's earlier programmable events in the group. The first lends its extras. */
static size_t join_group(struct raw_event *raw)
{
	const event_specs *specs = raw->request->specs;
	size_t count = 0;

	for (size_t i = 0; i < specs->count; i++) {
		const struct event_spec *spec = specs->items[i];

		if (spec->group != raw->request->group || spec->fixed ||
		    !bytes_is(raw->unit, spec->family) || count++)
			continue;
		for (size_t word = 1; word < PCM_CONFIG_WORDS; word++)
			if (!(raw->given >> word & 1))
				raw->config[word] = spec->pcm_config[word];
	}
	return count;
}

static int add_event(struct raw_event *raw, struct error *err)
{
	AUTO_BUFFER struct buffer name = { 0 };
	bool core = bytes_is(raw->unit, "core") || bytes_is(raw->unit, "atom");

	if (raw->fixed && core)
		return add_fixed_core(raw, err);
	if (raw->fixed) {
		buffer_printf(&name, "%s%.*s",
			      bytes_is(raw->unit, "imc") ? "DRAMClocks" : "UncoreClocks",
			      BYTES_ARGS(raw->name));
		if (!add_spec(raw, buffer_bytes(&name), UNCORE_FIXED_CONFIG, 0, err))
			return -1;
		return buffer_check(&name, err);
	}

	size_t index = join_group(raw);

	buffer_append(&name, raw->name.data, raw->name.size);
	if (!raw->name.size)
		buffer_printf(&name, "%.*sEvent%zu", BYTES_ARGS(raw->unit), index);
	if (buffer_check(&name, err) < 0)
		return -1;
	return (core ? add_core : add_uncore)(raw, buffer_bytes(&name), err);
}

static bool is_pcm_unit(const struct pmu_set *pmus, struct bytes unit, struct pmu_family *ret)
{
	if (family_lookup(unit, ret))
		return !bytes_consume(&unit, "cpu");

	struct bytes directory = { ret->directories, strcspn(ret->directories, " ") };

	for (size_t i = 0; i < pmus->all.count; i++)
		if (pmu_is_box_of(&pmus->all.items[i], directory))
			return true;
	return false;
}

int event_resolve_pcm(const struct event_request *request, struct error *err)
{
	AUTO_BUFFER struct buffer storage = { 0 };
	struct raw_event raw = { .request = request };
	struct pmu_family family;
	struct bytes terms, rest;

	if (!event_split_terms(request->text, &raw.unit, &terms, &rest))
		return 0;
	raw.unit = raw.unit.size ? word_lower(raw.unit, &storage) : bytes_of("core");
	if (!is_pcm_unit(&request->catalog->pmus, raw.unit, &family))
		return 0;

	int result = parse_terms(&raw, terms, err);

	if (result <= 0)
		return result;
	if (rest.size)
		return error_set(err,
				 "nothing may follow pcm-raw's terms; the bits of config choose "
				 "the mode");
	result = family_find_pmus(request->catalog, family.directories, &raw.pmus, err);
	if (result == 0)
		result = raw.pmus.count ? add_event(&raw, err)
					: family_fail_missing(family.directories, err);
	pmu_list_deinit(&raw.pmus);
	return result < 0 ? -1 : 1;
}
