/* Prints a register as it was understood. */
#include "record/registers/dry_run.h"

#include <inttypes.h>

#include "format/base/text.h"
#include "record/registers/spec.h"

int registers_dry_run(const struct planned_event *event, FILE *out, struct error *err)
{
	AUTO_BUFFER struct buffer name = { 0 };
	struct register_spec spec;

	if (register_spec_of_event(event, &spec, err) < 0)
		return -1;
	text_append_printable(&name, bytes_of(spec.name));
	if (buffer_check(&name, err) < 0)
		return -1;

	(void)fprintf(out, "%s\t%s\t0x%" PRIx64 "\t0x%" PRIx64 "\t%s,width=%" PRIu32,
		      buffer_string(&name), register_kind_name(spec.kind), spec.config[0],
		      spec.config[1], spec.freerun ? "freerun" : "static", spec.width_bits);
	if (spec.address[0])
		(void)fprintf(out, ",address=%s", spec.address);
	else if (spec.vendor)
		(void)fprintf(out, ",vendor=0x%" PRIx32, spec.vendor);
	if (spec.bar >= 0)
		(void)fprintf(out, ",bar=%d", spec.bar);
	for (size_t i = 3; i < ARRAY_SIZE(spec.config); i++)
		if (spec.config[i])
			(void)fprintf(out, ",config%zu=0x%" PRIx64, i, spec.config[i]);
	(void)fputc('\n', out);
	return 0;
}
