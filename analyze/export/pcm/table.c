/* Sorts series into families, events and units. The threads of a watched process share one unit. */
#include "analyze/export/pcm/table.h"

#define MAX_ENTRIES 16384 /* of families, and of one family's events or units */

void pcm_table_deinit(struct pcm_table *t)
{
	for (struct pcm_family *f = t->families.items;
	     f && f < t->families.items + t->families.count; f++) {
		for (size_t i = 0; i < f->units.count; i++)
			free(f->units.items[i].instance);
		for (size_t i = 0; i < f->events.count; i++)
			free(f->events.items[i].name);
		free(f->units.items);
		free(f->events.items);
		free(f->name);
	}
	free(t->families.items);
	map_deinit_free(&t->cells);
	map_deinit(&t->cells_of_series);
	map_deinit_free(&t->series_counts);
}

static uint64_t key_of(int64_t group, const char *a, const char *b, const char *c)
{
	return hash_bytes(bytes_of(a),
			  hash_bytes(bytes_of(b), hash_bytes(bytes_of(c), (uint64_t)group)));
}

static uint64_t series_key(int64_t group, struct value name, struct value source,
			   struct value instance)
{
	return key_of(group, value_text_or(name, ""), value_text_or(source, ""),
		      value_text_or(instance, ""));
}

/* Makes room at @index of an array whose last item was just pushed, and gives the zeroed item. */
static void *open_slot(void *items, size_t count, size_t index, size_t size)
{
	char *slot = (char *)items + index * size;

	memmove(slot + size, slot, (count - 1 - index) * size);
	return memset(slot, 0, size);
}

static int check_room(size_t count, struct error *err)
{
	return count < MAX_ENTRIES
		       ? 0
		       : error_set(
				 err,
				 "a pcm-raw layout holds at most %d events or units; record fewer, or use export --csv",
				 MAX_ENTRIES);
}

static struct pcm_family *obtain_family(struct pcm_table *t, const char *name, struct error *err)
{
	size_t i = 0;

	while (i < t->families.count && strcmp(t->families.items[i].name, name) < 0)
		i++;
	if (i < t->families.count && strcmp(t->families.items[i].name, name) == 0)
		return &t->families.items[i];

	AUTO_FREE char *copy = strdup(name);
	if (!copy)
		error_no_memory(err);
	if (!copy || check_room(t->families.count, err) < 0 || !ARRAY_PUSH(&t->families, err))
		return NULL;

	struct pcm_family *family =
		open_slot(t->families.items, t->families.count, i, sizeof(*family));
	family->name = take_pointer(&copy);
	return family;
}

static int add_event(struct pcm_family *f, const union series_row *series, struct error *err)
{
	struct pcm_event event = { .group = series->event_group.integer,
				   .fixed = series->fixed.integer };
	size_t place = 0;

	for (size_t i = 0; i < f->events.count; i++) {
		if (f->events.items[i].group == event.group &&
		    strcmp(f->events.items[i].name, value_text_or(series->name, "")) == 0)
			return 0;
		place += f->events.items[i].fixed || !event.fixed;
	}
	if (check_room(f->events.count, err) < 0 || !ARRAY_PUSH(&f->events, err))
		return -1;
	event.name = strdup(value_text_or(series->name, ""));
	*(struct pcm_event *)open_slot(f->events.items, f->events.count, place, sizeof(event)) =
		event;
	return event.name ? 0 : error_no_memory(err);
}

static int add_unit(struct pcm_family *f, const char *instance, const union series_row *series,
		    struct error *err)
{
	bool is_cpu = strncmp(instance, "cpu", 3) == 0 && series->cpu.kind != VALUE_NULL;
	struct pcm_unit unit = { .cpu = is_cpu ? series->cpu.integer : UNKNOWN,
				 .socket = series->socket.kind == VALUE_NULL
						   ? UNKNOWN
						   : series->socket.integer };
	size_t in_socket = 0;

	for (size_t i = 0; i < f->units.count; i++) {
		if (strcmp(f->units.items[i].instance, instance) == 0)
			return 0;
		in_socket += f->units.items[i].socket == unit.socket;
	}

	struct pcm_unit *slot =
		check_room(f->units.count, err) < 0 ? NULL : ARRAY_PUSH(&f->units, err);
	if (!slot)
		return -1;
	*slot = unit;
	slot->number = in_socket;
	slot->instance = strdup(instance);
	return slot->instance ? 0 : error_no_memory(err);
}

int pcm_table_define(struct pcm_table *t, const union series_row *series, struct error *err)
{
	const char *name = value_text_or(series->name, ""),
		   *instance = value_text_or(series->instance, "");
	const char *unit = strncmp(instance, "tid ", 4) == 0 ? "command" : instance;
	int64_t group = series->event_group.integer;
	struct pcm_family *family = obtain_family(
		t, value_text_or(series->family.kind ? series->family : series->source, ""), err);

	if (!family || add_event(family, series, err) < 0 ||
	    add_unit(family, unit, series, err) < 0)
		return -1;

	size_t *count = map_obtain(&t->series_counts, (uint64_t)group, sizeof(*count), err);
	struct pcm_cell *cell =
		count ? map_obtain(&t->cells, key_of(group, name, family->name, unit),
				   sizeof(*cell), err)
		      : NULL;
	if (!cell)
		return -1;
	++*count;
	t->group_count = MAX(t->group_count, group);
	return map_put(&t->cells_of_series,
		       series_key(group, series->name, series->source, series->instance), cell,
		       err);
}

size_t pcm_table_expected(const struct pcm_table *t, int64_t group)
{
	const size_t *always = map_get(&t->series_counts, 0);
	const size_t *own = group ? map_get(&t->series_counts, (uint64_t)group) : NULL;

	return (always ? *always : 0) + (own ? *own : 0);
}

void pcm_table_clear(struct pcm_table *t)
{
	struct pcm_cell *cell;

	map_for_each(&t->cells, cell)
		*cell = (struct pcm_cell){ 0 };
}

bool pcm_table_fill(struct pcm_table *t, int64_t group, struct value name, struct value source,
		    struct value instance, struct value value)
{
	struct pcm_cell *cell =
		map_get(&t->cells_of_series, series_key(group, name, source, instance));

	if (!cell ||
	    (group && cell->filled && strncmp(value_text_or(instance, ""), "tid ", 4) != 0))
		cell = map_get(&t->cells_of_series, series_key(0, name, source, instance));
	if (!cell)
		return false;
	cell->filled++;
	cell->unknown |= value.kind == VALUE_NULL;
	if (value.kind == VALUE_REAL)
		cell->sum += value.real;
	else if (value.kind != VALUE_NULL)
		cell->count += (uint64_t)value.integer;
	return true;
}

const struct pcm_cell *pcm_table_cell(const struct pcm_table *t, const struct pcm_family *family,
				      const struct pcm_event *event, const struct pcm_unit *unit)
{
	return map_get(&t->cells, key_of(event->group, event->name, family->name, unit->instance));
}
