/*
 * pcm-raw's layouts, column for column, but for its faults: a value that is not known is an empty
 * cell (null in JSON) and not 0, and a name that would break its line is quoted.
 */
#include "analyze/export/pcm/print.h"

#include <inttypes.h>
#include <jansson.h>
#include <locale.h>
#include <time.h>

#include "analyze/print/csv.h"
#include "format/base/text.h"
#include "format/base/units.h"

/* How a family's units, and in the default layout its unnamed events, are called. */
struct style {
	const char *family;
	const char *unit;  /* NULL: the family's name in capitals */
	const char *event; /* likewise */
};

static const struct style styles[] = {
	{ "core", "CORE", "core" },
	{ "atom", "CORE", "atom" },
	{ "cha", "C", "CBO" },
	{ "cbo", "C", "CBO" },
	{ "imc", "CHAN", NULL },
	{ "m2m", "MC", NULL },
	{ "upi", "LINK", "XPI" },
	{ "qpi", "LINK", "XPI" },
	{ "xpi", "LINK", NULL },
	{ "m3upi", "LINK", NULL },
	{ "pcu", "P", NULL },
	{ "ubox", "U", NULL },
	{ "pciex8", "pciex8", "pciex8" },
	{ "pciex16", "pciex16", "pciex16" },
};

enum label_form {
	LABEL_PLAIN,	/* SKT0C1 */
	LABEL_EXTENDED, /* SKT_0C1 */
	LABEL_KEY,	/* cha_SKT0_C1 */
};

#define for_each_item(array, item)                                   \
	for (const __typeof__(*(array).items) *item = (array).items; \
	     item && item < (array).items + (array).count; item++)

static bool is(const struct pcm_family *family, const char *name)
{
	return strcmp(family->name, name) == 0;
}

static bool is_core(const struct pcm_family *family)
{
	return is(family, "core") || is(family, "atom");
}

static bool is_system(const struct pcm_family *family)
{
	return is(family, "pcicfg") || is(family, "mmio") || is(family, "pmt");
}

static bool is_due(const struct pcm_event *event, int64_t group)
{
	return !event->group || event->group == group;
}

static bool is_shown(const struct pcm_page *p, const struct pcm_family *family,
		     const struct pcm_unit *unit)
{
	if (!p->layout.cpus || !is_core(family) || unit->cpu == UNKNOWN)
		return true;
	for (struct bytes rest = bytes_of(p->layout.cpus); rest.size;) {
		uint64_t cpu;

		if (units_parse_u64(bytes_split(&rest, ','), &cpu) && cpu == (uint64_t)unit->cpu)
			return true;
	}
	return false;
}

static void append_styled(struct buffer *out, const struct pcm_family *family, bool for_event)
{
	for (size_t i = 0; i < ARRAY_SIZE(styles); i++) {
		const char *word = for_event ? styles[i].event : styles[i].unit;

		if (is(family, styles[i].family) && word) {
			buffer_printf(out, "%s", word);
			return;
		}
	}
	for (const char *c = family->name; *c; c++)
		buffer_printf(out, "%c", *c >= 'a' && *c <= 'z' ? *c - 'a' + 'A' : *c);
}

static void make_label(struct buffer *out, const struct pcm_family *family,
		       const struct pcm_unit *unit, enum label_form form)
{
	const char *joint = form == LABEL_KEY ? "_" : "";
	bool box = unit->cpu == UNKNOWN && !is(family, "package_msr");

	out->size = 0;
	if (form == LABEL_KEY)
		buffer_printf(out, "%s_", family->name);
	if (is_system(family)) {
		buffer_printf(out, "SYSTEM_%zu", (size_t)(unit - family->units.items));
		return;
	}
	if (strcmp(unit->instance, "command") == 0) {
		buffer_printf(out, "PROCESS");
		return;
	}
	buffer_printf(out, "SKT%s%" PRId64,
		      box && form == LABEL_EXTENDED && !family->events.items[0].fixed ? "_" : "",
		      MAX(unit->socket, 0));
	if (unit->cpu != UNKNOWN) {
		buffer_printf(out, "%sCORE%" PRId64, joint, unit->cpu);
	} else if (box) {
		buffer_printf(out, "%s", joint);
		append_styled(out, family, false);
		buffer_printf(out, "%zu", unit->number);
	}
}

static void put_separators(const struct pcm_page *p, size_t count)
{
	while (count--)
		buffer_append(p->out, p->layout.tabs ? "\t" : ",", 1);
}

static void put_name(const struct pcm_page *p, const char *name)
{
	AUTO_BUFFER struct buffer printable = { 0 };

	if (p->layout.json) {
		json_auto_t *string = json_string(name);
		AUTO_FREE char *json = json_dumps(string, JSON_ENCODE_ANY | JSON_ENSURE_ASCII);

		buffer_printf(p->out, "%s", json ? json : "null");
		return;
	}
	text_append_printable(&printable, bytes_of(name));
	csv_append_cell(p->out, value_text(buffer_string(&printable)));
}

static void put_label(const struct pcm_page *p, const struct pcm_family *family,
		      const struct pcm_unit *unit, enum label_form form)
{
	AUTO_BUFFER struct buffer label = { 0 };

	make_label(&label, family, unit, form);
	put_name(p, buffer_string(&label));
}

static void put_count(const struct pcm_page *p, uint64_t count)
{
	locale_t user = p->layout.group_digits && !p->layout.json
				? newlocale(LC_NUMERIC_MASK, "", (locale_t)0)
				: (locale_t)0;
	locale_t own = uselocale(user);

	buffer_printf(p->out, "%'" PRIu64, count);
	uselocale(own);
	if (user)
		freelocale(user);
}

static void put_cell(const struct pcm_page *p, const struct pcm_cell *cell)
{
	if (!cell || !cell->filled || cell->unknown)
		buffer_printf(p->out, "%s", p->layout.json ? "null" : "");
	else if (cell->sum != 0)
		csv_append_real(p->out, cell->sum + (double)cell->count);
	else
		put_count(p, cell->count);
}

/* The date and time, with @between them. */
static void put_time(const struct pcm_page *p, const char *between)
{
	int64_t unix_ns = p->poll->unix_ns.integer;
	time_t seconds = (time_t)(unix_ns / NS_PER_S);
	struct tm local = { 0 };

	localtime_r(&seconds, &local);
	buffer_printf(p->out, "%04d-%02d-%02d%s%02d:%02d:%02d.%03d", local.tm_year + 1900,
		      local.tm_mon + 1, local.tm_mday, between, local.tm_hour, local.tm_min,
		      local.tm_sec, (int)(unix_ns % NS_PER_S / NS_PER_MS));
}

static uint64_t interval_ms(const struct pcm_page *p)
{
	return (uint64_t)((p->poll->interval_ns.integer + NS_PER_MS / 2) / NS_PER_MS);
}

static void put_words(const struct pcm_page *p, const char *words)
{
	for (; *words; words++)
		buffer_append(p->out, *words == ',' && p->layout.tabs ? "\t" : words, 1);
}

/* The default layout: one line a sample. */

enum wide_line {
	WIDE_UNITS,
	WIDE_EVENTS,
	WIDE_VALUES
};

static void put_wide_event(const struct pcm_page *p, const struct pcm_family *family,
			   const struct pcm_event *event)
{
	AUTO_BUFFER struct buffer name = { 0 };
	struct bytes rest = bytes_of(event->name);
	uint64_t number;

	if (bytes_consume(&rest, family->name) && bytes_consume(&rest, "Event") &&
	    units_parse_u64(rest, &number)) {
		append_styled(&name, family, true);
		buffer_printf(&name, "Event%" PRIu64, number);
	}
	put_name(p, name.size ? buffer_string(&name) : event->name);
}

static void put_wide_line(const struct pcm_page *p, enum wide_line line)
{
	for_each_item(p->table->families, family) {
		size_t units = family->units.count, events = family->events.count;

		for (size_t i = 0; i < units * events; i++) {
			const struct pcm_unit *unit =
				&family->units.items[is_system(family) ? i % units : i / events];
			const struct pcm_event *event =
				&family->events.items[is_system(family) ? i / units : i % events];
			const struct pcm_cell *cell = pcm_table_cell(p->table, family, event, unit);

			if (!cell || !is_shown(p, family, unit))
				continue;
			if (line == WIDE_UNITS)
				put_label(p, family, unit, LABEL_PLAIN);
			else if (line == WIDE_EVENTS)
				put_wide_event(p, family, event);
			else
				put_cell(p, cell);
			put_separators(p, 1);
		}
	}
	put_words(p, "\n");
}

/* The transposed layouts: one line an event. With -ext, each family has a block of columns. */

static int64_t first_group(const struct pcm_family *family)
{
	int64_t first = INT64_MAX;

	for_each_item(family->events, event)
		first = MIN(first, MAX(event->group, 1));
	return first;
}

/* The family whose block follows that of @after, which is NULL for the first; NULL at the end. */
static const struct pcm_family *next_block(const struct pcm_table *table,
					   const struct pcm_family *after)
{
	const struct pcm_family *next = NULL;
	int64_t floor = after ? first_group(after) : 0;

	for_each_item(table->families, family) {
		int64_t group = first_group(family);

		if ((group > floor || (group == floor && after && family > after)) &&
		    (!next || group < first_group(next)))
			next = family;
	}
	return next;
}

static void put_block_header(const struct pcm_page *p, const char *start, bool units,
			     enum label_form form)
{
	put_words(p, start);
	for (const struct pcm_family *family = NULL; (family = next_block(p->table, family));) {
		for_each_item(family->units, unit) {
			if (!is_shown(p, family, unit))
				continue;
			put_separators(p, 1);
			if (units)
				put_label(p, family, unit, form);
			else
				put_name(p, family->name);
		}
	}
	put_words(p, "\n");
}

/*
 * On a hybrid CPU, the plain layout leaves a cell for each CPU of the other kind from @from up to
 * @to.
 */
static void put_other_cores(const struct pcm_page *p, const struct pcm_family *own, int64_t from,
			    int64_t to)
{
	if (!is_core(own) || p->layout.extended || p->layout.json)
		return;
	for_each_item(p->table->families, family)
		for_each_item(family->units, unit)
			put_separators(p, family != own && is_core(family) && unit->cpu > from &&
						  unit->cpu < to && is_shown(p, family, unit));
}

static void put_row_start(const struct pcm_page *p, const struct pcm_family *family,
			  const struct pcm_event *event)
{
	bool json = p->layout.json;

	buffer_printf(p->out, "%s", json ? "{\"Date\":\"" : "");
	put_time(p, json ? "\",\"Time\":\"" : p->layout.tabs ? "\t" : ",");
	put_words(p, json ? "\",\"Event\":" : ",");
	put_name(p, event->name);
	put_words(p, json ? ",\"ms\":" : ",");
	put_count(p, interval_ms(p));
	put_words(p, json ? ",\"InvariantTSC\":" : ",");
	put_count(p, (uint64_t)p->poll->tsc.integer);
	if (!p->layout.extended || json)
		return;
	for (const struct pcm_family *block = NULL;
	     (block = next_block(p->table, block)) && block != family;)
		for_each_item(block->units, unit)
			put_separators(p, is_shown(p, block, unit));
}

static void put_row(const struct pcm_page *p, const struct pcm_family *family,
		    const struct pcm_event *event)
{
	int64_t last_cpu = UNKNOWN;

	put_row_start(p, family, event);
	for_each_item(family->units, unit) {
		const struct pcm_cell *cell = pcm_table_cell(p->table, family, event, unit);

		if (!is_shown(p, family, unit) ||
		    (!cell && (p->layout.json || (is_system(family) && !p->layout.extended))))
			continue;
		put_other_cores(p, family, last_cpu, unit->cpu);
		last_cpu = unit->cpu;
		put_separators(p, 1);
		if (p->layout.json) {
			put_label(p, family, unit, LABEL_KEY);
			put_words(p, ":");
		}
		put_cell(p, cell);
	}
	put_other_cores(p, family, last_cpu, INT64_MAX);
	put_words(p, p->layout.json ? "}\n" : "\n");
}

void pcm_print_header(const struct pcm_page *p)
{
	if (p->layout.json)
		return;
	if (!p->layout.transposed) {
		put_words(p, ",,,");
		put_wide_line(p, WIDE_UNITS);
		put_words(p, "Date,Time,ms,");
		put_wide_line(p, WIDE_EVENTS);
	} else if (p->layout.extended) {
		if (!p->layout.single_header)
			put_block_header(p, ",,,,", true, LABEL_EXTENDED);
		put_block_header(p, "Date,Time,Event,ms,InvariantTSC", p->layout.single_header,
				 LABEL_KEY);
	}
}

void pcm_print_sample(const struct pcm_page *p, bool round_ends)
{
	if (!p->layout.transposed && !p->layout.json) {
		put_time(p, p->layout.tabs ? "\t" : ",");
		put_separators(p, 1);
		put_count(p, interval_ms(p));
		put_separators(p, 1);
		put_wide_line(p, WIDE_VALUES);
		return;
	}
	for_each_item(p->table->families, family)
		for_each_item(family->events, event)
			if (is_due(event, p->poll->event_group.integer))
				put_row(p, family, event);
	if (p->layout.separators)
		put_words(p, round_ends ? "==========\n" : "----------\n");
}
