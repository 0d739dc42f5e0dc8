/* Reads /sys/bus/event_source/devices, and places terms. */
#include "record/event_names/pmu.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>

#include "format/base/file.h"
#include "format/base/units.h"

#define MAX_FILE_SIZE 65536

static bool find_format(const char *formats, struct bytes name, struct bytes *ret)
{
	for (struct bytes rest = bytes_of(formats); rest.size;) {
		*ret = bytes_split(&rest, ' ');
		if (bytes_equal(bytes_split(ret, '='), name))
			return true;
	}
	return false;
}

bool pmu_read(const struct pmu *pmu, const char *directory, struct bytes name, const char *suffix,
	      struct buffer *storage, struct bytes *ret)
{
	AUTO_BUFFER struct buffer path = { 0 };
	struct error absent;

	if (name.size == 0 || memchr(name.data, '/', name.size))
		return false;
	if (!pmu->path)
		return strcmp(directory, "format") == 0 && find_format(pmu->formats, name, ret);
	buffer_printf(&path, "%s/%s/%.*s%s", pmu->path, directory, BYTES_ARGS(name), suffix);
	if (file_load(AT_FDCWD, buffer_string(&path), MAX_FILE_SIZE, storage, &absent) < 0)
		return false;
	*ret = bytes_trim(buffer_bytes(storage));
	return true;
}

static int add_pmu(struct pmu_set *set, const char *directory, const char *name, struct error *err)
{
	AUTO_BUFFER struct buffer storage = { 0 };
	struct pmu *pmu = ARRAY_PUSH(&set->all, err);
	struct bytes text;
	uint64_t type;

	if (!pmu)
		return -1;
	buffer_printf(&storage, "%s/%s", directory, name);
	pmu->path = strdup(buffer_string(&storage));
	pmu->name = strdup(name);
	if (!pmu->name || !pmu->path || storage.failed)
		return error_no_memory(err);
	if (!pmu_read(pmu, ".", bytes_of("type"), "", &storage, &text) ||
	    !units_parse_u64(text, &type) || type > UINT32_MAX) {
		free(pmu->name);
		free(pmu->path);
		set->all.count--;
		return 0;
	}
	pmu->type = (uint32_t)type;
	pmu->core = pmu_read(pmu, ".", bytes_of("cpus"), "", &storage, &text);
	pmu->uncore = !pmu->core && pmu_read(pmu, ".", bytes_of("cpumask"), "", &storage, &text);
	set->core_count += pmu->core;
	if ((pmu->core || pmu->uncore) && cpu_list_parse(text, &pmu->cpus, err) < 0)
		return error_context(err, "%s", pmu->path);
	return 0;
}

int pmu_set_init(struct pmu_set *set, const char *sysroot, struct error *err)
{
	AUTO_BUFFER struct buffer path = { 0 };
	struct dirent **entries = NULL;
	int result = 0;

	*set = (struct pmu_set){ 0 };
	buffer_printf(&path, "%s/sys/bus/event_source/devices", sysroot);

	int count = scandir(buffer_string(&path), &entries, NULL, versionsort);

	for (int i = 0; i < count; i++) {
		if (result == 0 && entries[i]->d_name[0] != '.')
			result = add_pmu(set, buffer_string(&path), entries[i]->d_name, err);
		free(entries[i]);
	}
	free((void *)entries);
	return result;
}

void pmu_set_deinit(struct pmu_set *set)
{
	for (size_t i = 0; i < set->all.count; i++) {
		free(set->all.items[i].name);
		free(set->all.items[i].path);
		free(set->all.items[i].cpus.items);
	}
	free(set->all.items);
	*set = (struct pmu_set){ 0 };
}

static bool is_box_of(const char *box, struct bytes family)
{
	if (family.size == 0 || strncmp(box, family.data, family.size) != 0)
		return false;

	const char *rest = box + family.size;

	return !rest[0] || (rest[0] == '_' && rest[1] && !rest[1 + strspn(rest + 1, "0123456789")]);
}

bool pmu_is_box_of(const struct pmu *pmu, struct bytes directory)
{
	return is_box_of(pmu->name, directory);
}

bool pmu_matches(const struct pmu *pmu, struct bytes name)
{
	struct bytes own = bytes_of(pmu->name);

	if (pmu->core && bytes_is(name, "cpu"))
		return true;
	return is_box_of(pmu->name, name) ||
	       (bytes_consume(&own, "uncore_") && is_box_of(own.data, name));
}

static int config_word(struct bytes name)
{
	static const char *const words[PMU_CONFIG_WORDS] = { "config", "config1", "config2" };

	for (int i = 0; i < PMU_CONFIG_WORDS; i++)
		if (bytes_is(name, words[i]))
			return i;
	return -1;
}

int pmu_place(struct bytes format, uint64_t value, uint64_t config[PMU_CONFIG_WORDS],
	      struct error *err)
{
	struct bytes ranges = format;
	int word = config_word(bytes_split(&ranges, ':'));
	uint64_t left = value;

	do {
		uint64_t first, last;

		if (word < 0 || !units_parse_range(bytes_split(&ranges, ','), 63, &first, &last))
			return error_set(err, "cannot use the format '%.*s'", BYTES_ARGS(format));
		for (uint64_t bit = first; bit <= last; bit++, left >>= 1)
			config[word] = (config[word] & ~(UINT64_C(1) << bit)) | (left & 1) << bit;
	} while (ranges.size);
	if (left)
		return error_set(err, "0x%" PRIx64 " does not fit in %.*s", value,
				 BYTES_ARGS(format));
	return 0;
}

int pmu_apply_term(const struct pmu *pmu, struct bytes term, uint64_t config[PMU_CONFIG_WORDS],
		   struct error *err)
{
	AUTO_BUFFER struct buffer storage = { 0 };
	struct bytes rest = term;
	struct bytes name = bytes_split(&rest, '=');
	struct bytes format;
	uint64_t value = 1;
	int word = config_word(name);

	if (name.size < term.size && !units_parse_u64(rest, &value))
		return error_set(err, "'%.*s' needs a decimal or 0x number", BYTES_ARGS(term));
	if (word >= 0) {
		config[word] = value;
		return 0;
	}
	if (!pmu_read(pmu, "format", name, "", &storage, &format))
		return error_set(
			err, "%s has no event or term '%.*s'; see events/ and format/ in %s",
			pmu->name, BYTES_ARGS(name), pmu->path ? pmu->path : "its directory");
	if (pmu_place(format, value, config, err) < 0)
		return error_context(err, "%.*s", BYTES_ARGS(name));
	return 0;
}
