/*
 * Reading runs.csv.gz of every partition would make each export slower as the dataset grows. So the
 * answers are cached in the file .index, as lines of "RUN_ID UUID".
 *
 * The directory's listing stays the authority, and a run id always stands for the same recording.
 * The cache can therefore be incomplete but never wrong. It needs no lock, and it does not matter
 * if partitions are deleted, uploaded, or written by release 0.1.0, which keeps no cache.
 */
#include "analyze/export/dataset/index.h"

#include <dirent.h>
#include <fcntl.h>

#include "analyze/base/staged_file.h"
#include "analyze/export/dataset/table.h"
#include "format/base/units.h"

#define CACHE_NAME ".index"
#define MAX_CACHE_SIZE (1 << 30)
/* The cache is written again once it lacks this many partitions. */
#define MAX_UNCACHED 64
#define UUID_LENGTH (sizeof(((struct dataset_entry *)NULL)->uuid) - 1)

/* Maps each run id to its uuid, which points into @text. */
static int parse_cache(struct bytes text, struct map *ret, struct error *err)
{
	while (text.size) {
		struct bytes uuid = bytes_split(&text, '\n');
		uint64_t run_id;

		if (units_parse_u64(bytes_split(&uuid, ' '), &run_id) && uuid.size == UUID_LENGTH &&
		    map_put(ret, run_id, (char *)uuid.data, err) < 0)
			return -1;
	}
	return 0;
}

/* A failure only makes the next export slower. */
static void write_cache(const struct dataset_index *index, const char *path)
{
	AUTO_STAGED_FILE struct staged_file file = { 0 };
	struct error ignored;

	/* On a shared dataset, it may be another user's file. */
	if (access(path, W_OK) < 0 && errno == EACCES)
		unlink(path);
	if (staged_file_init(&file, path, &ignored) < 0)
		return;
	for (size_t i = 0; i < index->entries.count; i++)
		fprintf(file.stream, "%lld %s\n", (long long)index->entries.items[i].run_id,
			index->entries.items[i].uuid);
	staged_file_commit(&file, &ignored);
}

static int add_entry(struct dataset_index *index, int64_t run_id, const char *uuid,
		     struct error *err)
{
	struct dataset_entry *entry = ARRAY_PUSH(&index->entries, err);

	if (!entry)
		return -1;
	entry->run_id = run_id;
	memcpy(entry->uuid, uuid, UUID_LENGTH);
	return 0;
}

/* A partition that cannot be read is passed over, so that it does not stop every export. */
static int add_uncached(struct dataset_index *index, int64_t run_id, struct error *err)
{
	AUTO_DATASET_TABLE struct dataset_table runs = { 0 };
	struct error ignored;

	if (dataset_table_init(&runs, index->directory, run_id, TABLE_RUNS, &ignored) < 0 ||
	    dataset_table_next(&runs, &ignored) <= 0)
		return 0;

	struct bytes uuid = bytes_of(dataset_table_text(&runs, "uuid"));

	return uuid.size == UUID_LENGTH ? add_entry(index, run_id, uuid.data, err) : 0;
}

static void close_directory(DIR **directory)
{
	if (*directory)
		closedir(*directory);
}

int dataset_index_init(struct dataset_index *index, const char *directory, struct error *err)
{
	AUTO(close_directory) DIR *listing = opendir(directory);
	AUTO_BUFFER struct buffer path = { 0 };
	AUTO_BUFFER struct buffer text = { 0 };
	AUTO(map_deinit) struct map cached = { 0 };
	struct error ignored;
	size_t uncached = 0;

	*index = (struct dataset_index){ .directory = directory };
	if (!listing)
		return path_cannot_open(directory, errno, err);
	buffer_printf(&path, "%s/" CACHE_NAME, directory);
	if (buffer_check(&path, err) < 0 ||
	    (file_load(AT_FDCWD, path.data, MAX_CACHE_SIZE, &text, &ignored) == 0 &&
	     parse_cache(buffer_bytes(&text), &cached, err) < 0))
		return -1;
	for (const struct dirent *entry; (entry = readdir(listing));) {
		struct bytes name = bytes_of(entry->d_name);
		uint64_t run_id;

		if (!bytes_consume(&name, "run_id=") || !units_parse_u64(name, &run_id) ||
		    run_id > INT64_MAX)
			continue;

		const char *uuid = map_get(&cached, run_id);

		uncached += !uuid;
		if ((uuid ? add_entry(index, (int64_t)run_id, uuid, err)
			  : add_uncached(index, (int64_t)run_id, err)) < 0)
			return -1;
	}
	if (uncached >= MAX_UNCACHED)
		write_cache(index, path.data);
	return 0;
}

void dataset_index_deinit(struct dataset_index *index)
{
	free(index->entries.items);
}

static int read_gaps(const char *directory, int64_t run_id, struct run_identity *identity,
		     struct error *err)
{
	AUTO_DATASET_TABLE struct dataset_table gaps = { 0 };
	int status = dataset_table_init(&gaps, directory, run_id, TABLE_GAPS, err) < 0 ? -1 : 1;

	while (status > 0 && (status = dataset_table_next(&gaps, err)) > 0) {
		struct record_gap gap = { .source = bytes_of(dataset_table_text(&gaps, "source")),
					  .to_ns = dataset_table_integer(&gaps, "to_ns"),
					  .lost = dataset_table_integer(&gaps, "lost") };

		if (identity_add_gap(identity, dataset_table_integer(&gaps, "from_ns"), &gap, err) <
		    0)
			return -1;
	}
	return status;
}

struct found {
	int64_t run_id;
	struct run_identity identity;
};

typedef ARRAY(struct found) found_list;

static void found_list_deinit(found_list *list)
{
	for (size_t i = 0; i < list->count; i++)
		identity_deinit(&list->items[i].identity);
	free(list->items);
}

static int read_partition(const char *directory, int64_t run_id, found_list *list,
			  struct error *err)
{
	AUTO_DATASET_TABLE struct dataset_table runs = { 0 };

	/* Another export may have replaced the partition since the listing. */
	if (dataset_table_init(&runs, directory, run_id, TABLE_RUNS, err) < 0)
		return err->errnum == ENOENT ? 0 : -1;

	struct found *found = dataset_table_next(&runs, err) < 0 ? NULL : ARRAY_PUSH(list, err);

	if (!found)
		return -1;
	found->run_id = run_id;
	found->identity =
		(struct run_identity){ .first_ns = dataset_table_integer(&runs, "first_ns"),
				       .start_ns = dataset_table_integer(&runs, "window_from_ns"),
				       .last_ns = dataset_table_integer(&runs, "last_ns"),
				       .damaged = dataset_table_integer(&runs, "damaged") > 0 };
	if (found->identity.damaged && read_gaps(directory, run_id, &found->identity, err) < 0)
		return -1;
	identity_finish(&found->identity, NULL);
	return 0;
}

static int compare_starts(const void *left, const void *right)
{
	const struct found *a = left, *b = right;

	return (a->identity.start_ns > b->identity.start_ns) -
	       (a->identity.start_ns < b->identity.start_ns);
}

int dataset_index_find(const struct dataset_index *index, const char *uuid, struct ledger *ret,
		       struct error *err)
{
	AUTO(found_list_deinit) found_list list = { 0 };
	AUTO_BUFFER struct buffer path = { 0 };

	for (size_t i = 0; i < index->entries.count; i++) {
		const struct dataset_entry *entry = &index->entries.items[i];

		if (memcmp(entry->uuid, uuid, UUID_LENGTH) == 0 &&
		    read_partition(index->directory, entry->run_id, &list, err) < 0)
			return -1;
	}
	if (list.count)
		qsort(list.items, list.count, sizeof(*list.items), compare_starts);
	for (const struct found *f = list.items; f && f < list.items + list.count; f++) {
		path.size = 0;
		buffer_printf(&path, "%s/run_id=%lld", index->directory, (long long)f->run_id);
		if (buffer_check(&path, err) < 0 ||
		    ledger_add(ret, uuid, &f->identity, f->run_id, buffer_string(&path), err) < 0)
			return -1;
	}
	return 0;
}
