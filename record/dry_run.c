/* Prints what each planned event would be opened as. */
#include "record/dry_run.h"

#include <inttypes.h>

#include "format/base/text.h"
#include "record/event_names/plan.h"
#include "record/event_names/resolve.h"
#include "record/registers/dry_run.h"

static int print_spec(const struct event_spec *spec, FILE *out, struct error *err)
{
	AUTO_BUFFER struct buffer lines = { 0 };
	const char *mode = spec->exclude_user ? "kernel" : spec->exclude_kernel ? "user" : "all";

	for (size_t i = 0; i < spec->encodings.count; i++) {
		const struct event_encoding *e = &spec->encodings.items[i];

		text_append_printable(&lines, bytes_of(spec->name));
		buffer_append(&lines, "\t", 1);
		text_append_printable(&lines, bytes_of(event_encoding_source(e)));
		buffer_printf(&lines,
			      "\t0x%" PRIx64 "\t0x%" PRIx64 "\t0x%" PRIx64 "\t%s\t%" PRIu32 "\t",
			      e->config[0], e->config[1], e->config[2], mode, MAX(spec->group, 1));
		text_append_printable(&lines, bytes_of(spec->family));
		buffer_printf(&lines, "%s\n", spec->fixed ? "/fixed" : "");
	}
	(void)fputs(buffer_string(&lines), out);
	return buffer_check(&lines, err);
}

static int print_event(struct event_catalog *catalog, const struct planned_event *event,
		       event_specs *specs, FILE *out, struct error *err)
{
	size_t next = specs->count;

	if (event->is_register)
		return registers_dry_run(event, out, err);
	if (event_resolve(catalog, bytes_of(event->text), event->group, specs, err) < 0)
		return -1;
	for (; next < specs->count; next++)
		if (print_spec(specs->items[next], out, err) < 0)
			return -1;
	return 0;
}

int dry_run_print(const struct options *options, FILE *out, struct error *err)
{
	AUTO(event_plan_deinit) struct event_plan plan = { 0 };
	AUTO(event_catalog_deinit) struct event_catalog catalog = { 0 };
	AUTO(event_specs_deinit) event_specs specs = { 0 };

	if (event_plan_init(&plan, options, err) < 0 ||
	    event_catalog_init(&catalog, options, err) < 0)
		return -1;
	if (!plan.events.count)
		return error_set(err, "--dry-run has no event to show; add -e or --event-list");
	for (size_t i = 0; i < plan.events.count; i++) {
		const struct planned_event *event = &plan.events.items[i];

		if (print_event(&catalog, event, &specs, out, err) < 0)
			return event->origin ? error_context(err, "%s", event->origin) : -1;
	}
	return 0;
}
