/* Gathers each pass's samples, and hands them to print.c. */
#include "analyze/export/pcm/sink.h"

#include <errno.h>

#include "analyze/base/staged_file.h"
#include "analyze/export/pcm/print.h"
#include "format/base/text.h"

static int print_sample(struct pcm_sink *pcm, struct error *err)
{
	AUTO_BUFFER struct buffer text = { 0 };
	struct pcm_page page = { &pcm->table, pcm->layout, &pcm->poll, &text };
	bool round_ends = pcm->poll.event_group.integer == pcm->table.group_count;

	if (!pcm->gathering || pcm->stopped)
		return 0;
	pcm->gathering = false;
	page.layout.transposed |= pcm->table.group_count > 0;
	if (!pcm->has_header)
		pcm_print_header(&page);
	pcm->has_header = true;
	pcm->has_round |= round_ends;
	pcm_print_sample(&page, round_ends);
	if (buffer_check(&text, err) < 0)
		return -1;
	if (fputs(buffer_string(&text), pcm->out) == EOF || fflush(pcm->out) != 0)
		return output_cannot_write("the table", errno, err);
	pcm->stopped = round_ends && pcm->round_done && !pcm->round_done(pcm->context);
	return 0;
}

static int fill(struct pcm_sink *pcm, struct value name, struct value source, struct value instance,
		struct value value, struct error *err)
{
	if (!pcm->gathering || !pcm_table_fill(&pcm->table, pcm->poll.event_group.integer, name,
					       source, instance, value))
		return 0;
	return pcm->missing-- == 1 ? print_sample(pcm, err) : 0;
}

/* After a missed read, a change covers several intervals. A static register has no such trouble. */
static bool spans_one_poll(const struct pcm_sink *pcm, const union register_samples_row *reg)
{
	return reg->value.integer == reg->raw.integer ||
	       reg->ts_ns.integer - reg->interval_ns.integer >=
		       pcm->poll.ts_ns.integer - pcm->poll.interval_ns.integer;
}

static int pcm_put(struct row_sink *sink, enum table_id table, const struct value *cells,
		   struct error *err)
{
	struct pcm_sink *pcm = (struct pcm_sink *)sink;
	const union counter_samples_row *counter = (const void *)cells;
	const union register_samples_row *reg = (const void *)cells;

	switch (table) {
	case TABLE_SERIES:
		return pcm_table_define(&pcm->table, (const void *)cells, err);
	case TABLE_COUNTER_SAMPLES:
		return fill(pcm, counter->name, counter->pmu, counter->instance, counter->value,
			    err);
	case TABLE_REGISTER_SAMPLES:
		return fill(pcm, reg->name, reg->kind, reg->instance,
			    spans_one_poll(pcm, reg) ? reg->value : VALUE_NONE, err);
	case TABLE_POLLS:
		if (print_sample(pcm, err) < 0)
			return -1;
		memcpy(pcm->poll.cells, cells, sizeof(pcm->poll.cells));
		pcm->gathering = true;
		pcm->missing = pcm_table_expected(&pcm->table, pcm->poll.event_group.integer);
		pcm_table_clear(&pcm->table);
		return 0;
	default:
		if (print_sample(pcm, err) < 0)
			return -1;
		if (pcm->has_header && !pcm->has_round)
			text_message(
				"the run ended before every group had its turn; use a shorter interval");
		return pcm->has_header
			       ? 0
			       : error_set(
					 err,
					 "it has no samples of events that were asked for; record with -e or --event-list");
	}
}

void pcm_sink_init(struct pcm_sink *pcm, struct pcm_layout layout, FILE *out)
{
	table_set wanted = TABLE_BIT(TABLE_SERIES) | TABLE_BIT(TABLE_POLLS) |
			   TABLE_BIT(TABLE_COUNTER_SAMPLES) | TABLE_BIT(TABLE_REGISTER_SAMPLES) |
			   TABLE_BIT(TABLE_RUNS);

	layout.tabs &= !layout.json;
	*pcm = (struct pcm_sink){ .sink = { wanted, pcm_put }, .layout = layout, .out = out };
}

void pcm_sink_deinit(struct pcm_sink *pcm)
{
	pcm_table_deinit(&pcm->table);
}
