/* Parses the keys of the kernel's Documentation/gpu/drm-usage-stats.rst. */
#include "record/sensors/fdinfo.h"

#include "format/base/units.h"

struct key_family {
	const char *prefix;
	const char *name; /* what our name has in place of the prefix */
	const char *unit;
	bool cumulative;
	bool shows_work;
};

/* The first prefix that fits counts. */
static const struct key_family families[] = {
	{ "drm-engine-capacity-", "capacity_", "engines", false, false },
	{ "drm-engine-", "engine_", "ns", true, true },
	{ "drm-cycles-", "cycles_", "cycles", true, true },
	{ "drm-total-cycles-", "total_cycles_", "cycles", true, false },
	{ "drm-memory-", "memory_", "bytes", false, false },
	{ "drm-resident-", "resident_", "bytes", false, false },
	{ "amd-evicted-", "evicted_", "bytes", false, false },
	{ "amd-requested-", "requested_", "bytes", false, false },
};

/* How a value may be written. */
static const struct {
	const char *unit;
	const char *suffix;
	int64_t factor;
} spellings[] = {
	{ "ns", "ns", 1 },	     { "cycles", "", 1 },	 { "bytes", "", 1 },
	{ "bytes", "KiB", 1 << 10 }, { "bytes", "kB", 1 << 10 }, { "bytes", "MiB", 1 << 20 },
	{ "engines", "", 1 },
};

static bool parse_amount(struct bytes text, const char *unit, int64_t *ret)
{
	uint64_t number;

	if (!units_parse_u64(bytes_split(&text, ' '), &number))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(spellings); i++)
		if (strcmp(spellings[i].unit, unit) == 0 &&
		    bytes_is(bytes_trim(text), spellings[i].suffix))
			return !__builtin_mul_overflow(number, spellings[i].factor, ret);
	return false;
}

struct fdinfo_value *fdinfo_find(struct fdinfo *info, const char *name)
{
	for (size_t i = 0; i < info->count; i++)
		if (strcmp(info->values[i].name, name) == 0)
			return &info->values[i];
	return NULL;
}

static void add_value(struct fdinfo *info, const struct key_family *family, struct bytes key,
		      struct bytes text)
{
	struct fdinfo_value value = { .unit = family->unit,
				      .cumulative = family->cumulative,
				      .shows_work = family->shows_work };

	size_t start = strlen(family->name);

	if (!parse_amount(text, family->unit, &value.value))
		return;
	if (start + key.size >= sizeof(value.name)) {
		info->incomplete = true;
		return;
	}
	memcpy(value.name, family->name, start);
	for (size_t i = 0; i < key.size; i++)
		value.name[start + i] = (char)(key.data[i] == '-' ? '_' : key.data[i]);

	/* amdgpu gives two kinds of engine one name. */
	struct fdinfo_value *twin = fdinfo_find(info, value.name);

	if (twin)
		twin->value += MIN(value.value, INT64_MAX - twin->value);
	else if (info->count < FDINFO_MAX_VALUES)
		info->values[info->count++] = value;
	else
		info->incomplete = true;
}

bool fdinfo_parse(struct bytes text, struct fdinfo *ret)
{
	ret->client = UNKNOWN;
	ret->count = 0;
	ret->incomplete = false;
	while (text.size && memchr(text.data, '\n', text.size)) {
		struct bytes line = bytes_split(&text, '\n');
		struct bytes key = bytes_trim(bytes_split(&line, ':'));
		uint64_t id;

		line = bytes_trim(line);
		if (bytes_is(key, "drm-client-id") && units_parse_u64(line, &id) && id <= INT64_MAX)
			ret->client = (int64_t)id;
		for (size_t i = 0; i < ARRAY_SIZE(families); i++) {
			if (bytes_consume(&key, families[i].prefix)) {
				add_value(ret, &families[i], key, line);
				break;
			}
		}
	}
	return ret->client != UNKNOWN;
}
