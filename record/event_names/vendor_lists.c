/* Identifies the CPU, finds its event lists through mapfile.csv, and parses them. */
#include "record/event_names/vendor_lists.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <regex.h>

#include "format/base/file.h"
#include "format/base/units.h"
#include "record/event_names/spelling.h"
#include "record/system/machine.h"

#define MAX_LIST_BYTES (64 << 20)
#define MIDR_VARIANT_AND_REVISION UINT64_C(0xf0000f)

struct cpu_kind {
	char id[96];
	const char *pmu;
};

static void set_arm_id(struct cpu_kind *kind, uint64_t midr)
{
	(void)snprintf(kind->id, sizeof(kind->id), "0x%016" PRIx64,
		       midr & ~MIDR_VARIANT_AND_REVISION);
}

static bool identify_arm(const char *sysroot, const struct pmu *pmu, struct cpu_kind *ret)
{
	struct file_head head;
	char name[96];
	uint64_t midr;

	if (!pmu->core || !pmu->cpus.count)
		return false;
	(void)snprintf(name, sizeof(name),
		       "sys/devices/system/cpu/cpu%d/regs/identification/midr_el1",
		       pmu->cpus.items[0]);
	if (!units_parse_u64(machine_read(sysroot, name, &head), &midr))
		return false;
	set_arm_id(ret, midr);
	ret->pmu = pmu->name;
	return true;
}

static bool identify_x86(const char *sysroot, struct cpu_kind *ret)
{
	uint64_t family, model, stepping = 0;
	struct file_head head;
	struct bytes text = machine_read(sysroot, "proc/cpuinfo", &head);
	struct bytes vendor = machine_find_value(text, "vendor_id", ':');

	if (!units_parse_u64(machine_find_value(text, "cpu family", ':'), &family) ||
	    !units_parse_u64(machine_find_value(text, "model", ':'), &model))
		return false;
	(void)units_parse_u64(machine_find_value(text, "stepping", ':'), &stepping);
	(void)snprintf(ret->id, sizeof(ret->id), "%.*s-%" PRIu64 "-%" PRIX64 "-%" PRIX64,
		       BYTES_ARGS(vendor), family, model, stepping);
	ret->pmu = "cpu";
	return true;
}

/* @key is a regular expression for the whole of @id, or for @id without its stepping. */
static bool key_matches(struct bytes key, const char *id)
{
	AUTO_BUFFER struct buffer pattern = { 0 };
	regex_t compiled;

	/* Compiling a thousand keys would take longer than parsing the lists. */
	size_t plain = 0;
	while (plain < key.size && !strchr("([.*+?{|\\", key.data[plain]))
		plain++;
	if (!key.size || (plain > 1 && strncasecmp(key.data, id, plain - 1) != 0))
		return false;
	buffer_printf(&pattern, "^(%.*s)(-[[:xdigit:]]+)?$", BYTES_ARGS(key));
	if (pattern.failed ||
	    regcomp(&compiled, buffer_string(&pattern), REG_EXTENDED | REG_ICASE | REG_NOSUB) != 0)
		return false;

	bool matches = regexec(&compiled, id, 0, NULL, 0) == 0;

	regfree(&compiled);
	return matches;
}

static struct vendor_list *add_file(struct vendor_lists *lists, const struct cpu_kind *kind,
				    const char *path, struct error *err)
{
	struct vendor_list *file = ARRAY_PUSH(&lists->files, err);
	struct bytes id = bytes_of(kind->id);

	if (!file)
		return NULL;
	(void)snprintf(file->core_pmu, sizeof(file->core_pmu), "%s", kind->pmu);
	file->intel = word_consume(&id, "GenuineIntel-");
	file->skylake_server = file->intel && word_consume(&id, "6-55");
	file->path = strdup(path);
	if (file->path)
		return file;
	error_no_memory(err);
	return NULL;
}

static void note_missing(struct vendor_lists *lists, const char *path)
{
	(void)snprintf(lists->note, sizeof(lists->note), "cannot read %s", path);
}

/*
 * Takes the next cell off @row. A spreadsheet may have quoted it, and may have put semicolons or
 * tabs in place of the commas. No cell that we use contains a quotation mark.
 */
static struct bytes next_cell(struct bytes *row)
{
	bool quoted = false;
	size_t size = 0;

	for (; size < row->size && (quoted || !strchr(",;\t", row->data[size])); size++)
		quoted ^= row->data[size] == '"';

	struct bytes cell = bytes_trim((struct bytes){ row->data, size });
	size_t used = MIN(size + 1, row->size);

	if (used)
		*row = (struct bytes){ row->data + used, row->size - used };
	return bytes_consume(&cell, "\"") ? bytes_trim(bytes_split(&cell, '"')) : cell;
}

/* @row holds what follows the file's name: type, core type, native model and role. */
static int add_intel_file(struct vendor_lists *lists, const struct cpu_kind *kind, const char *top,
			  struct bytes name, struct bytes row, struct error *err)
{
	AUTO_BUFFER struct buffer path = { 0 };
	struct bytes type = next_cell(&row);
	bool uncore = bytes_is(type, "uncore") || bytes_is(type, "uncore experimental");
	struct cpu_kind own = *kind;

	if (bytes_is(type, "hybridcore")) {
		next_cell(&row);
		next_cell(&row);

		struct bytes role = next_cell(&row);

		own.pmu = bytes_is(role, "Core")   ? "cpu_core"
			  : bytes_is(role, "Atom") ? "cpu_atom"
						   : "cpu_lowpower";
	} else if (!uncore && !bytes_is(type, "core")) {
		return 0;
	}
	bytes_consume(&name, "/");
	buffer_printf(&path, "%s/%.*s", top, BYTES_ARGS(name));
	if (access(buffer_string(&path), F_OK) != 0) {
		while (memchr(name.data, '/', name.size))
			bytes_split(&name, '/');
		path.size = 0;
		buffer_printf(&path, "%s/%.*s", top, BYTES_ARGS(name));
	}
	if (access(buffer_string(&path), F_OK) != 0) {
		note_missing(lists, buffer_string(&path));
		return 0;
	}

	struct vendor_list *file = add_file(lists, &own, buffer_string(&path), err);

	if (!file)
		return -1;
	file->uncore_only = uncore;
	return 0;
}

static bool is_json_name(struct bytes name)
{
	return name.size > 5 && memcmp(name.data + name.size - 5, ".json", 5) == 0;
}

static int is_json_entry(const struct dirent *entry)
{
	return is_json_name(bytes_of(entry->d_name));
}

/* Appends the paths of the JSON files in @directory, each followed by a NUL. */
static int list_json(const char *directory, struct buffer *ret, struct error *err)
{
	struct dirent **entries = NULL;
	int count = scandir(directory, &entries, is_json_entry, alphasort);

	for (int i = 0; i < count; i++) {
		buffer_printf(ret, "%s/%s", directory, entries[i]->d_name);
		buffer_append(ret, "", 1);
		free(entries[i]);
	}
	free((void *)entries);
	return buffer_check(ret, err);
}

static int add_kernel_files(struct vendor_lists *lists, const struct cpu_kind *kind,
			    const char *top, struct bytes name, struct error *err)
{
	AUTO_BUFFER struct buffer directory = { 0 };
	AUTO_BUFFER struct buffer paths = { 0 };

	buffer_printf(&directory, "%s/%.*s", top, BYTES_ARGS(name));
	if (list_json(buffer_string(&directory), &paths, err) < 0)
		return -1;
	if (!paths.size)
		note_missing(lists, buffer_string(&directory));
	for (struct bytes rest = buffer_bytes(&paths); rest.size;) {
		const char *path = bytes_split(&rest, '\0').data;

		if (strstr(strrchr(path, '/'), "metric"))
			continue;

		struct vendor_list *file = add_file(lists, kind, path, err);

		if (!file)
			return -1;
		file->uncore_only = strstr(strrchr(path, '/'), "/uncore");
		file->shared = strdup(top);
		if (!file->shared)
			return error_no_memory(err);
	}
	return 0;
}

/* Returns 1, 0 if @top has no map, or -1. */
static int read_map(struct vendor_lists *lists, const struct cpu_kind *kind, const char *top,
		    struct error *err)
{
	AUTO_BUFFER struct buffer path = { 0 };
	AUTO_BUFFER struct buffer text = { 0 };

	buffer_printf(&path, "%s/mapfile.csv", top);
	if (access(buffer_string(&path), F_OK) != 0)
		return 0;
	if (file_load(AT_FDCWD, buffer_string(&path), MAX_LIST_BYTES, &text, err) < 0)
		return -1;

	struct bytes rest = buffer_bytes(&text);

	if (!rest.size)
		return error_set(err, "%s is empty; copy it again from the vendor's lists",
				 buffer_string(&path));
	if (memchr(rest.data, '\0', rest.size))
		return error_set(err, "%s is in UTF-16, or is not text; save it as CSV in UTF-8",
				 buffer_string(&path));
	bytes_consume(&rest, "\xef\xbb\xbf");

	char line_end = memchr(rest.data, '\n', rest.size) ? '\n' : '\r';

	for (bool first = true; rest.size; first = false) {
		struct bytes row = bytes_trim(bytes_split(&rest, line_end));
		struct bytes key = next_cell(&row);

		if (first && memmem(row.data, row.size, "Family-model", strlen("Family-model")))
			return error_set(
				err,
				"%s has its columns in another order; put Family-model first, then Version, Filename and EventType",
				buffer_string(&path));
		if (!key_matches(key, kind->id))
			continue;
		next_cell(&row);

		struct bytes name = next_cell(&row);

		if (!is_json_name(name))
			return add_kernel_files(lists, kind, top, name, err) < 0 ? -1 : 1;
		if (add_intel_file(lists, kind, top, name, row, err) < 0)
			return -1;
	}
	return 1;
}

static int search_directory(struct vendor_lists *lists, const struct cpu_kind *kind,
			    const char *directory, struct error *err)
{
	static const char *const places[] = { "", "/x86", "/arm64", "/arch/x86", "/arch/arm64" };
	bool has_map = false;

	for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
		AUTO_BUFFER struct buffer top = { 0 };

		buffer_printf(&top, "%s%s", directory, places[i]);

		int found = read_map(lists, kind, buffer_string(&top), err);

		if (found < 0)
			return -1;
		has_map |= found > 0;
	}
	if (!has_map)
		(void)snprintf(lists->note, sizeof(lists->note), "%s has no mapfile.csv",
			       directory);
	return 0;
}

static int find_files(struct vendor_lists *lists, const struct cpu_kind *kind,
		      const string_list *directories, struct error *err)
{
	for (size_t i = 0; i < directories->count; i++)
		if (search_directory(lists, kind, directories->items[i], err) < 0)
			return -1;
	if (!lists->files.count && !lists->note[0])
		(void)snprintf(lists->note, sizeof(lists->note), "mapfile.csv has no row for %s",
			       kind->id);
	return 0;
}

static int find_all_files(struct vendor_lists *lists, const struct options *options,
			  const struct pmu_set *pmus, const string_list *directories,
			  struct error *err)
{
	struct cpu_kind kind = { .pmu = "cpu" };
	bool arm = false;
	uint64_t midr;

	if (options->cpu_id) {
		(void)snprintf(kind.id, sizeof(kind.id), "%s", options->cpu_id);
		if (units_parse_u64(bytes_of(options->cpu_id), &midr)) {
			set_arm_id(&kind, midr);
			kind.pmu = "armv8_pmuv3";
			for (size_t i = 0; i < pmus->all.count; i++)
				if (pmus->all.items[i].core && pmus->core_count == 1)
					kind.pmu = pmus->all.items[i].name;
		}
		return find_files(lists, &kind, directories, err);
	}
	for (size_t i = 0; i < pmus->all.count; i++) {
		if (!identify_arm(options->sysroot, &pmus->all.items[i], &kind))
			continue;
		arm = true;
		if (find_files(lists, &kind, directories, err) < 0)
			return -1;
	}
	if (arm)
		return 0;
	if (identify_x86(options->sysroot, &kind))
		return find_files(lists, &kind, directories, err);
	(void)snprintf(lists->note, sizeof(lists->note), "the CPU is unknown without --cpu-id");
	return 0;
}

struct vendor_lists *vendor_lists_create(const struct options *options, const struct pmu_set *pmus,
					 struct error *err)
{
	const char *fallback = getenv("FENCELINE_EVENT_DIR");
	string_list directories = options->event_dirs;
	struct vendor_lists *lists = allocate(1, sizeof(*lists), err);

	if (!directories.count && fallback && fallback[0])
		directories = (string_list){ &fallback, 1, 1 };
	if (lists && directories.count &&
	    find_all_files(lists, options, pmus, &directories, err) < 0) {
		vendor_lists_destroy(lists);
		return NULL;
	}
	return lists;
}

void vendor_lists_destroy(struct vendor_lists *lists)
{
	if (!lists)
		return;
	for (size_t i = 0; i < lists->files.count; i++) {
		free(lists->files.items[i].path);
		free(lists->files.items[i].shared);
		free(lists->files.items[i].events.items);
		json_decref(lists->files.items[i].root);
	}
	free(lists->files.items);
	json_decref(lists->standard);
	free(lists);
}

static json_t *load_json(const char *path, struct error *err)
{
	AUTO_BUFFER struct buffer storage = { 0 };
	json_error_t problem;

	if (file_load(AT_FDCWD, path, MAX_LIST_BYTES, &storage, err) < 0)
		return NULL;

	struct bytes text = bytes_of(buffer_string(&storage));

	bytes_consume(&text, "\xef\xbb\xbf");

	json_t *root = json_loadb(text.data, text.size, 0, &problem);

	if (!root)
		error_format(err, 0, "%s:%d: %s; fetch the file again", path, problem.line,
			     problem.text);
	return root;
}

static json_t *events_of(json_t *root)
{
	return json_is_array(root) ? root : json_object_get(root, "Events");
}

static int load_standard(struct vendor_lists *lists, const char *directory, struct error *err)
{
	AUTO_BUFFER struct buffer paths = { 0 };
	AUTO_BUFFER struct buffer storage = { 0 };

	lists->standard = json_object();
	if (list_json(directory, &paths, err) < 0)
		return -1;
	for (struct bytes rest = buffer_bytes(&paths); rest.size;) {
		json_auto_t *root = load_json(bytes_split(&rest, '\0').data, err);

		if (!root)
			return -1;
		for (size_t i = 0; i < json_array_size(root); i++) {
			json_t *fields = json_array_get(root, i);
			struct bytes key = word_lower(
				bytes_of(vendor_event_field(fields, "EventName")), &storage);

			if (json_object_set(lists->standard, key.data, fields) < 0)
				return error_no_memory(err);
		}
	}
	return 0;
}

/* Fills in the fields that an event inherits from the ArchStdEvent that it names. */
static int inherit(struct vendor_lists *lists, const struct vendor_list *file, json_t *fields,
		   struct error *err)
{
	AUTO_BUFFER struct buffer storage = { 0 };
	struct bytes name = bytes_of(vendor_event_field(fields, "ArchStdEvent"));

	if (!name.size || !file->shared)
		return 0;
	if (!lists->standard && load_standard(lists, file->shared, err) < 0)
		return -1;

	json_t *standard = json_object_get(lists->standard, word_lower(name, &storage).data);

	if (standard && json_object_update_missing(fields, standard) < 0)
		return error_no_memory(err);
	return 0;
}

int vendor_lists_parse(struct vendor_lists *lists, struct vendor_list *file, struct error *err)
{
	if (file->root)
		return 0;
	file->root = load_json(file->path, err);
	if (!file->root)
		return -1;
	for (size_t i = 0; i < json_array_size(events_of(file->root)); i++) {
		json_t *fields = json_array_get(events_of(file->root), i);

		if (inherit(lists, file, fields, err) < 0)
			return -1;

		const char *name = vendor_event_field(fields, "EventName");

		if (!name[0])
			continue;

		struct vendor_event *event = ARRAY_PUSH(&file->events, err);

		if (!event)
			return -1;
		*event = (struct vendor_event){ name, strlen(name), fields };
	}
	return 0;
}
