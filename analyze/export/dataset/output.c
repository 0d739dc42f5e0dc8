/* export --dataset: a partition for each run, unless the dataset holds all of that run already. */
#include "analyze/export/output.h"
#include "analyze/export/dataset/index.h"
#include "analyze/export/dataset/partition.h"
#include "analyze/export/dataset/table.h"
#include "analyze/export/inheritance.h"
#include "format/base/text.h"

struct run_partition {
	struct ledger stored; /* the partitions of its recording */
	struct ledger_match match;
	struct partition partition;
};

struct dataset_output {
	struct export_output base;
	struct run_partition *runs; /* one for each of the plan's */
};

static int prepare(struct export_output *out, struct error *err)
{
	return dataset_prepare(out->path, err);
}

static bool is_held(struct ledger_match match)
{
	return match.relation == RUN_SAME || match.relation == RUN_PART;
}

static int inherit(const char *directory, int64_t run_id, struct inheritance *heir,
		   struct error *err)
{
	AUTO_DATASET_TABLE struct dataset_table runs = { 0 };
	AUTO_DATASET_TABLE struct dataset_table labels = { 0 };
	int status;

	if (dataset_table_init(&runs, directory, run_id, TABLE_RUNS, err) < 0 ||
	    dataset_table_next(&runs, err) < 0 ||
	    inheritance_add_name(heir, dataset_table_text(&runs, "name"), err) < 0 ||
	    dataset_table_init(&labels, directory, run_id, TABLE_RUN_LABELS, err) < 0)
		return -1;
	while ((status = dataset_table_next(&labels, err)) > 0)
		if (inheritance_add_label(heir, dataset_table_text(&labels, "key"),
					  dataset_table_text(&labels, "value"), err) < 0)
			return -1;
	return status;
}

static int stage_run(struct export_output *out, const struct dataset_index *index,
		     const struct export_run *run, struct run_partition *r, struct error *err)
{
	const struct run_outcome *o = &run->outcome;
	AUTO(inheritance_deinit) struct inheritance heir = { 0 };
	struct row_sink *sink = &r->partition.sink;

	if (dataset_index_find(index, o->uuid, &r->stored, err) < 0)
		return -1;
	r->match = ledger_match(&r->stored, o->uuid, &run->identity);
	if (r->match.relation == RUN_OVERLAPS) {
		ledger_refuse_overlap(run->name, r->match.entry, err);
		return error_remedy(err, "or first remove that directory");
	}
	if (is_held(r->match))
		return 0;
	if (partition_init(&r->partition, out->path,
			   dataset_run_id(o->uuid, o->first_ns, o->last_ns), err) < 0)
		return -1;
	for (const struct ledger_entry *old = r->match.entry; old; old = old->also_replaced)
		if (inherit(out->path, old->id, &heir, err) < 0 ||
		    partition_replace(&r->partition, old->name, err) < 0)
			return -1;
	if (r->match.entry)
		sink = inheritance_sink(&heir, out->plan->analysis, sink);
	return export_replay(out->plan, run, sink, err);
}

static int stage(struct export_output *out, struct error *err)
{
	struct dataset_output *d = (struct dataset_output *)out;
	AUTO(dataset_index_deinit) struct dataset_index index = { 0 };

	d->runs = allocate(out->plan->runs.count, sizeof(*d->runs), err);
	if (!d->runs || dataset_index_init(&index, out->path, err) < 0)
		return -1;
	for (size_t i = 0; i < out->plan->runs.count; i++)
		if (stage_run(out, &index, &out->plan->runs.items[i], &d->runs[i], err) < 0)
			return -1;
	return 0;
}

static int commit_run(const char *name, struct run_partition *r, struct error *err)
{
	const char *path = is_held(r->match) ? r->match.entry->name : r->partition.path.data;
	int published = is_held(r->match) ? 0 : partition_publish(&r->partition, err);

	if (published < 0)
		return -1;
	if (!published) {
		text_message(
			"%s is already in the dataset, which was left as it is; to replace it, first remove %s",
			name, path);
		return 0;
	}
	for (const struct ledger_entry *old = r->match.entry; old; old = old->also_replaced)
		text_message("%s holds all of %s, and replaces it as %s", name, old->name,
			     basename(path));
	return 0;
}

static int commit(struct export_output *out, struct error *err)
{
	struct dataset_output *d = (struct dataset_output *)out;

	for (size_t i = 0; i < out->plan->runs.count; i++)
		if (commit_run(out->plan->runs.items[i].name, &d->runs[i], err) < 0)
			return -1;
	return 0;
}

static void deinit(struct export_output *out)
{
	struct dataset_output *d = (struct dataset_output *)out;

	for (size_t i = 0; d->runs && i < out->plan->runs.count; i++) {
		partition_deinit(&d->runs[i].partition);
		ledger_deinit(&d->runs[i].stored);
	}
	free(d->runs);
}

const struct export_output_type export_to_dataset = {
	.option = "dataset",
	.operand = "DIR",
	.help = "Add the runs that it lacks to this dataset, for Spark and DuckDB",
	.size = sizeof(struct dataset_output),
	.tables = export_wanted_tables,
	.prepare = prepare,
	.stage = stage,
	.commit = commit,
	.deinit = deinit,
};
