/* export --pcm-raw: prints each sample as it is analysed, so that a live pipe can be watched. */
#include "analyze/export/output.h"
#include "analyze/base/staged_file.h"
#include "analyze/export/pcm/sink.h"

struct pcm_output {
	struct export_output base;
	struct pcm_layout layout;
	struct staged_file file;
	struct pcm_sink pcm;
};

static struct pcm_output *pcm_of(struct export_output *out)
{
	return (struct pcm_output *)out;
}

static int parse_layout(const char *flags, struct pcm_layout *ret, struct error *err)
{
	for (struct bytes rest = bytes_of(flags); rest.size;) {
		struct bytes flag = bytes_split(&rest, ',');

		bytes_consume(&flag, "-");
		if (!pcm_layout_set(ret, flag))
			return error_set(
				err,
				"--pcm-layout has no flag '%.*s'; choose from tr, ext, single-header, s, json, tab and l",
				BYTES_ARGS(flag));
	}
	return 0;
}

static int check(struct export_output *out, struct error *err)
{
	if (parse_layout(out->plan->pcm_flags, &pcm_of(out)->layout, err) < 0)
		return -1;
	/* Samples and their warnings may reach the terminal at any time. */
	out->plan->progress.enabled = false;
	return 0;
}

static int prepare(struct export_output *out, struct error *err)
{
	return staged_file_init(&pcm_of(out)->file, out->path, err);
}

static struct row_sink *follow(struct export_output *out)
{
	struct pcm_output *p = pcm_of(out);

	pcm_sink_deinit(&p->pcm);
	pcm_sink_init(&p->pcm, p->layout, p->file.stream);
	return &p->pcm.sink;
}

static int stage(struct export_output *out, struct error *err)
{
	return staged_file_flush(&pcm_of(out)->file, err);
}

static int commit(struct export_output *out, struct error *err)
{
	return staged_file_commit(&pcm_of(out)->file, err);
}

static void deinit(struct export_output *out)
{
	pcm_sink_deinit(&pcm_of(out)->pcm);
	staged_file_deinit(&pcm_of(out)->file);
}

const struct export_output_type export_to_pcm = {
	.option = "pcm-raw",
	.operand = "FILE",
	.help = "Write counters and registers as pcm-raw prints them",
	.size = sizeof(struct pcm_output),
	.is_stream = true,
	.check = check,
	.prepare = prepare,
	.follow = follow,
	.stage = stage,
	.commit = commit,
	.deinit = deinit,
};
