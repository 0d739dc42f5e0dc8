/* export --dataset: a partition for each run that the dataset lacks. */
#include "analyze/export/output.h"
#include "analyze/export/dataset/partition.h"
#include "format/base/text.h"

struct run_partition {
	struct partition partition;
	bool staged; /* it awaits publishing */
};

struct dataset_output {
	struct export_output base;
	struct run_partition *runs; /* one for each of the plan's */
};

static int prepare(struct export_output *out, struct error *err)
{
	return dataset_prepare(out->path, err);
}

static int stage(struct export_output *out, struct error *err)
{
	struct dataset_output *d = (struct dataset_output *)out;

	d->runs = allocate(out->plan->runs.count, sizeof(*d->runs), err);
	if (!d->runs)
		return -1;
	for (size_t i = 0; i < out->plan->runs.count; i++) {
		const struct export_run *run = &out->plan->runs.items[i];
		const struct run_outcome *o = &run->outcome;
		struct partition *partition = &d->runs[i].partition;
		int status = partition_init(partition, out->path,
					    dataset_run_id(o->uuid, o->first_ns, o->last_ns), err);

		d->runs[i].staged = status > 0;
		if (status < 0 ||
		    (status > 0 && export_replay(out->plan, run, &partition->sink, err) < 0))
			return -1;
	}
	return 0;
}

static int commit(struct export_output *out, struct error *err)
{
	struct dataset_output *d = (struct dataset_output *)out;

	for (size_t i = 0; i < out->plan->runs.count; i++) {
		struct partition *partition = &d->runs[i].partition;
		int status = d->runs[i].staged ? partition_publish(partition, err) : 0;

		if (status < 0)
			return -1;
		if (status == 0)
			text_message(
				"%s is already in the dataset, and was left as it is; to replace it, first remove %s",
				out->plan->runs.items[i].name, buffer_string(&partition->path));
	}
	return 0;
}

static void deinit(struct export_output *out)
{
	struct dataset_output *d = (struct dataset_output *)out;

	for (size_t i = 0; d->runs && i < out->plan->runs.count; i++)
		partition_deinit(&d->runs[i].partition);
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
