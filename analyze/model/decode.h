/* Turns tracepoints, and the records that inputs use in their place, into facts. */
#pragma once

#include "analyze/model/run.h"

/* What is done with every event of one format. */
struct decoder;

/* Takes over @format, even on failure. Call it only once every tracker has subscribed. */
struct decoder *decoder_create(struct run *run, struct event_format *format, struct error *err);
void decoder_destroy(struct decoder *d);

/* Counts the event, and publishes it and the fact in it. */
int decode_event(struct decoder *d, int64_t ts_ns, int64_t cpu, struct bytes payload,
		 struct error *err);
/* Publishes the fact in @record, if it is of a type that holds one. */
int decode_record(struct run *run, const struct record *record, struct error *err);
/* For both of the above: learns what it can from a marker, and publishes it. */
int decode_publish_marker(struct run *run, const struct marker_fact *marker, struct error *err);
