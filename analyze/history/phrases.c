/* The words in which every form of a history says the same things. */
#include <math.h>

#include "analyze/compare/print.h"
#include "analyze/history/print.h"
#include "analyze/rows/function_name.h"

static const char *label_of(const struct history *h, size_t commit)
{
	return h->commits.items[commit].label;
}

static const char *plural(size_t count)
{
	return count == 1 ? "" : "s";
}

void history_phrase_subject(struct buffer *out, const struct history_series *series)
{
	buffer_printf(out, "%s%s%s", series->name, *series->scope ? "@" : "", series->scope);
}

void history_phrase_size(struct buffer *out, const struct movement *m, double size)
{
	size = movement_possible(m, size);

	double ratio = movement_ratio(m, size);

	if (isfinite(ratio)) {
		buffer_printf(out, "%+.1f%%", 100 * ratio);
		return;
	}
	buffer_printf(out, "%s", size > 0 ? "+" : "");
	phrase_amount(out, size, m->series->unit);
}

static void phrase_causes(struct buffer *out, const struct movement *m)
{
	const struct causes *causes = &m->causes;

	if (m->in_doubt) {
		buffer_printf(
			out,
			" It is in doubt: its bounds, which count what it leaves out, do not bear that out.");
		return;
	}
	if (causes->process)
		buffer_printf(out, " Process %s has %.0f%% of the change.", causes->process,
			      100 * causes->process_share);
	if (causes->stage)
		buffer_printf(out, " The stage %s has %.0f%% of it.", causes->stage,
			      100 * causes->stage_share);
	if (m->size.value > 0) {
		phrase_grown_functions(out, &causes->functions);
	} else if (causes->functions.count) {
		buffer_printf(out, " CPU time fell most in ");
		function_name_append(out, causes->functions.items[0].function,
				     causes->functions.items[0].module);
		buffer_printf(out, ".");
	}
}

void history_phrase_movement(struct buffer *out, const struct movement *m)
{
	history_phrase_subject(out, m->series);
	buffer_printf(out, " ");
	history_phrase_size(out, m, m->size.value);
	buffer_printf(out, " (");
	history_phrase_size(out, m, m->size.value - m->margin);
	buffer_printf(out, " to ");
	history_phrase_size(out, m, m->size.value + m->margin);
	buffer_printf(out, "), from ");
	phrase_amount(out, movement_value(m, 0), m->series->unit);
	buffer_printf(out, " to ");
	phrase_amount(out, movement_value(m, movement_possible(m, m->size.value)), m->series->unit);
}

void history_phrase_place(struct buffer *out, const struct history *h, const struct change *change)
{
	buffer_printf(out, "At %s %s, after %s", h->by, label_of(h, change->at),
		      label_of(h, change->previous));
}

void history_phrase_change(struct buffer *out, const struct history *h, const struct change *change)
{
	history_phrase_movement(out, &change->movement);
	buffer_printf(out, ": %s.", movement_is_worse(&change->movement) ? "worse" : "better");
	phrase_causes(out, &change->movement);
	if (change->earliest != change->latest)
		buffer_printf(out, " The cause may be any %s from %s to %s.", h->by,
			      label_of(h, change->earliest), label_of(h, change->latest));
	if (change->reverts != NO_INDEX)
		buffer_printf(out, " It undoes the step at %s.", label_of(h, change->reverts));
	if (change->reverted_at != NO_INDEX)
		buffer_printf(out, " The step at %s undoes it.", label_of(h, change->reverted_at));
	if (change->is_brief)
		buffer_printf(out,
			      " Only one %s shows it, so a disturbed machine would look the same.",
			      h->by);
}

void history_phrase_drift(struct buffer *out, const struct history *h, const struct movement *drift)
{
	history_phrase_movement(out, drift);
	buffer_printf(out, ", between %s and %s, apart from any steps: %s.",
		      label_of(h, series_commit(drift->series, drift->from)),
		      label_of(h, series_commit(drift->series, drift->to)),
		      movement_is_worse(drift) ? "worse" : "better");
	phrase_causes(out, drift);
}

void history_phrase_machine(struct buffer *out, const struct history *h, const struct movement *m)
{
	static const char *const names[MACHINE_PARTS] = { "GPU",	"kernel",
							  "CPU",	"CPU governor",
							  "frame rule", "time window" };
	const struct history_run *from = series_run(h, m->series, m->from);
	const struct history_run *to = series_run(h, m->series, m->to);
	const char *joint = "";

	buffer_printf(out, "At %s %s,", h->by, label_of(h, to->commit));
	for (size_t part = 0; part < MACHINE_PARTS; part++) {
		if (from->machine[part] == to->machine[part] || !series_minds(h, m->series, part))
			continue;
		buffer_printf(out, "%s the %s changed from %s to %s", joint, names[part],
			      from->machine[part], to->machine[part]);
		joint = ", and";
	}
}

void history_phrase_gate(struct buffer *out, const struct since_gate *gate)
{
	if (isnan(gate->movement.size.value))
		history_phrase_subject(out, gate->movement.series);
	else
		history_phrase_movement(out, &gate->movement);
	buffer_printf(out, ": %s.", outcome_name(gate->outcome));
	if (gate->obstacle)
		buffer_printf(out, " %s", gate->obstacle);
	else if (gate->outcome == OUTCOME_INCONCLUSIVE && !gate->movement.in_doubt)
		buffer_printf(out, " The interval is too wide; more commits will narrow it.");
	phrase_causes(out, &gate->movement);
}

static void phrase_verdict(struct buffer *out, const struct history *h)
{
	const struct movement *worst = h->gates.count ? &h->gates.items[0].movement : NULL;

	buffer_printf(out, "From %s %s to %s, ", h->by, label_of(h, h->since),
		      label_of(h, h->commits.count - 1));
	if (h->outcome == OUTCOME_REGRESSED && worst) {
		history_phrase_subject(out, worst->series);
		buffer_printf(out, " got worse (");
		history_phrase_size(out, worst, worst->size.value);
		buffer_printf(out, "). ");
	} else {
		buffer_printf(out, h->outcome == OUTCOME_PASS
					   ? "every gate stayed within the tolerance. "
					   : "a regression is neither shown nor ruled out. ");
	}
}

/* The largest step for the worse that was not reverted, after any pinned commit; or NULL. */
static const struct change *worst_change(const struct history *h)
{
	const struct change *worst = NULL;
	double largest = -1;

	for (size_t i = 0; i < h->changes.count; i++) {
		const struct change *change = &h->changes.items[i];
		const struct movement *m = &change->movement;
		double size = fmax(fabs(movement_ratio(m, m->size.value)), 0);

		if (h->since != NO_INDEX && change->at <= h->since)
			continue;
		if (!m->in_doubt && movement_is_worse(m) && change->reverted_at == NO_INDEX &&
		    change->reverts == NO_INDEX && size > largest) {
			worst = change;
			largest = size;
		}
	}
	return worst;
}

void history_phrase_summary(struct buffer *out, const struct history *h)
{
	const struct change *worst = worst_change(h);
	size_t places = 0, last = NO_INDEX, drifts = 0;
	bool searched = false;

	for (size_t i = 0; i < h->changes.count; i++) {
		if (h->changes.items[i].movement.in_doubt)
			continue;
		places += h->changes.items[i].at != last;
		last = h->changes.items[i].at;
	}
	for (size_t i = 0; i < h->drifts.count; i++)
		drifts += !h->drifts.items[i].in_doubt;
	for (size_t i = 0; i < h->series.count; i++)
		searched |= h->series.items[i]->fit.is_fitted;
	if (h->since != NO_INDEX)
		phrase_verdict(out, h);
	if (worst) {
		buffer_printf(out, "The worst lasting step is at %s %s: ", h->by,
			      label_of(h, worst->at));
		history_phrase_subject(out, worst->movement.series);
		buffer_printf(out, " ");
		history_phrase_size(out, &worst->movement, worst->movement.size.value);
		buffer_printf(out, ". ");
	}
	if (!searched)
		buffer_printf(out, "There is too little to search for steps in");
	else if (places)
		buffer_printf(out, "There %s at %zu place%s in",
			      places == 1 ? "is a step" : "are steps", places, plural(places));
	else
		buffer_printf(out, "No step was found in");
	buffer_printf(out, " %zu run%s with %zu value%s of %s", h->runs.count,
		      plural(h->runs.count), h->commits.count, plural(h->commits.count), h->by);
	if (drifts)
		buffer_printf(out, "%s there is slow creep", places ? ", and" : ", but");
	buffer_printf(out, ".");
}
