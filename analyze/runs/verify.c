/* The findings are the rows of the table `gaps`, from an ordinary analysis. */
#include "analyze/runs/verify.h"

#include <stdio.h>

#include "analyze/runs/batch.h"
#include "format/base/text.h"
#include "format/base/units.h"

#define MAX_LOSSES_SHOWN 20

struct findings {
	struct row_sink sink;
	struct buffer lines;
	uint64_t losses; /* gaps other than damage, which is always shown */
	uint64_t events;
};

static void findings_deinit(struct findings *f)
{
	buffer_deinit(&f->lines);
}

static void describe_time(struct buffer *out, const char *word, struct value time)
{
	if (time.kind != VALUE_NULL)
		buffer_printf(out, " %s %lld.%09lld", word, (long long)(time.integer / NS_PER_S),
			      (long long)(time.integer % NS_PER_S));
}

static void describe_gap(struct findings *f, const union gaps_row *gap)
{
	struct buffer *out = &f->lines;

	if (strcmp(gap->source.text, GAP_SOURCE_LOG) != 0 && ++f->losses > MAX_LOSSES_SHOWN)
		return;
	buffer_printf(out, "  ");
	text_append_printable(out, bytes_of(gap->source.text));
	if (gap->cpu.kind != VALUE_NULL)
		buffer_printf(out, " on CPU %lld", (long long)gap->cpu.integer);
	describe_time(out, "from", gap->from_ns);
	describe_time(out, "to", gap->to_ns);
	if (gap->lost.kind != VALUE_NULL)
		buffer_printf(out, ", %s lost", units_count((uint64_t)gap->lost.integer).text);
	buffer_printf(out, ": ");
	text_append_printable(out, bytes_of(gap->reason.text));
	buffer_printf(out, "\n");
}

static int take_row(struct row_sink *sink, enum table_id table, const struct value *cells,
		    struct error *err)
{
	struct findings *f = (struct findings *)sink;

	if (table == TABLE_GAPS)
		describe_gap(f, (const union gaps_row *)cells);
	else
		f->events = (uint64_t)((const union runs_row *)cells)->events.integer;
	return buffer_check(&f->lines, err);
}

int verify_recording(const struct recordings *recordings, bool *ret_damaged, struct error *err)
{
	const struct run_options options = { .quiet = true };
	AUTO(findings_deinit)
	struct findings f = { .sink = { TABLE_BIT(TABLE_GAPS) | TABLE_BIT(TABLE_RUNS), take_row } };
	AUTO_BUFFER struct buffer name = { 0 };
	struct run_outcome outcome;
	AUTO_PROGRESS struct progress progress;

	progress_init(&progress);

	AUTO_BATCH struct batch *batch =
		batch_create(recordings, f.sink.wanted, &options, &progress, err);
	if (!batch || batch_open(batch, 0, err) < 0 ||
	    batch_analyse(batch, &f.sink, &outcome, err) < 0)
		return -1;
	progress_erase(&progress);
	text_append_printable(&name, bytes_of(batch_name(batch)));
	printf("%s: %s, %s events%s\n%s", buffer_string(&name),
	       outcome.damaged ? "damaged" : "whole", units_count(f.events).text,
	       f.lines.size ? "; missing:" : ", nothing missing", buffer_string(&f.lines));
	if (f.losses > MAX_LOSSES_SHOWN)
		printf("  (%s more in the table 'gaps')\n",
		       units_count(f.losses - MAX_LOSSES_SHOWN).text);
	*ret_damaged = outcome.damaged;
	return 0;
}
