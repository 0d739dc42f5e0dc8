/* Event names against a made-up sysfs. Expected numbers are those of perf_event_open(2). */
#include <fcntl.h>
#include <ftw.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/stat.h>

#include <cmocka.h>

#include "format/base/file.h"
#include "record/event_names/resolve.h"
#include "record/event_names/resolver.h"

static const char *const files[][2] = {
	{ "cpu_core/type", "4\n" },
	{ "cpu_core/cpus", "0-3\n" },
	{ "cpu_core/format/event", "config:0-7,32-35\n" },
	{ "cpu_core/format/umask", "config:8-15\n" },
	{ "cpu_core/format/edge", "config:18\n" },
	{ "cpu_core/format/ldlat", "config1:0-15\n" },
	{ "cpu_core/events/mem-loads", "event=0xcd,umask=0x1,ldlat=3\n" },
	{ "cpu_core/events/open", "event=1,umask=?\n" },
	{ "cpu_atom/type", "10\n" },
	{ "cpu_atom/cpus", "4-5,7\n" },
	{ "power/type", "12\n" },
	{ "power/cpumask", "0,4\n" },
	{ "power/format/event", "config:0-7\n" },
	{ "power/events/energy-pkg", "event=0x02\n" },
	{ "power/events/energy-pkg.scale", "2.3283064365386962890625e-10\n" },
	{ "power/events/energy-pkg.unit", "Joules\n" },
	{ "uncore_imc_10/type", "30\n" },
	{ "uncore_imc_2/type", "22\n" },
	{ "uncore_imc_free_running_0/type", "40\n" },
};

static void write_file(const char *root, const char *name, const char *text)
{
	AUTO_BUFFER struct buffer path = { 0 };

	buffer_printf(&path, "%s/sys/bus/event_source/devices/%s", root, name);
	for (char *at = strchr(buffer_string(&path) + strlen(root) + 1, '/'); at;
	     at = strchr(at + 1, '/')) {
		*at = '\0';
		mkdir(path.data, 0700);
		*at = '/';
	}

	AUTO_CLOSE int fd = open(path.data, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);

	assert_int_equal(file_write_fully(fd, text, strlen(text)), 0);
}

struct machine {
	struct event_catalog catalog; /* first, so that tests can take the state for it */
	struct options options;
	event_specs specs;
	char root[32];
};

static int set_up(void **state)
{
	static struct machine machine = { .root = "/tmp/fenceline-test-XXXXXX" };
	struct error err;

	if (!mkdtemp(machine.root))
		return -1;
	for (size_t i = 0; i < ARRAY_SIZE(files); i++)
		write_file(machine.root, files[i][0], files[i][1]);
	*state = &machine;
	machine.options.sysroot = machine.root;
	return event_catalog_init(&machine.catalog, &machine.options, &err);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *where)
{
	return remove(path);
}

static int tear_down(void **state)
{
	struct machine *machine = *state;

	event_specs_deinit(&machine->specs);
	event_catalog_deinit(&machine->catalog);
	return nftw(machine->root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static struct event_spec resolve(struct machine *machine, const char *text, size_t encodings)
{
	struct error err;

	if (event_resolve(&machine->catalog, bytes_of(text), 0, &machine->specs, &err) < 0)
		fail_msg("%s", err.text);

	struct event_spec spec = *machine->specs.items[machine->specs.count - 1];

	assert_int_equal(spec.encodings.count, encodings);
	return spec;
}

static void generic_names_need_no_sysfs(void **state)
{
	static const struct {
		const char *name;
		uint32_t type;
		uint64_t config;
	} cases[] = {
		{ "cycles", 0, 0 },	    { "instructions", 0, 1 },
		{ "branch-misses", 0, 5 },  { "ref-cycles", 0, 9 },
		{ "task-clock", 1, 1 },	    { "cs", 1, 3 },
		{ "major-faults", 1, 6 },   { "L1-dcache-load-misses", 3, 0x10000 },
		{ "LLC-stores", 3, 0x102 }, { "dTLB-prefetch-misses", 3, 0x10203 },
		{ "branch-loads", 3, 5 },
	};
	struct machine none = { .options.sysroot = "", .catalog.options = &none.options };

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct event_spec spec = resolve(&none, cases[i].name, 1);

		assert_int_equal(spec.encodings.items[0].type, cases[i].type);
		assert_int_equal(spec.encodings.items[0].config[0], cases[i].config);
	}
	event_specs_deinit(&none.specs);
}

static void modifiers_choose_the_mode(void **state)
{
	struct event_spec user = resolve(*state, "faults:u", 1);
	struct event_spec kernel = resolve(*state, "cpu_core/mem-loads/k", 1);
	struct event_spec both = resolve(*state, "mem-loads:uk", 1);

	assert_true(user.exclude_kernel && !user.exclude_user);
	assert_true(kernel.exclude_user && !kernel.exclude_kernel);
	assert_false(both.exclude_user || both.exclude_kernel);
}

static void hybrid_cpu_gets_one_encoding_for_each_kind_of_core(void **state)
{
	struct event_spec spec = resolve(*state, "instructions", 2);
	const struct event_encoding *atom = &spec.encodings.items[0];

	assert_string_equal(event_encoding_source(atom), "cpu_atom");
	assert_int_equal(atom->config[0], 0xa00000001);
	assert_true(cpu_list_has(&atom->pmu->cpus, 7) && !cpu_list_has(&atom->pmu->cpus, 6));
	assert_int_equal(spec.encodings.items[1].config[0], 0x400000001);
}

static void terms_are_placed_by_their_formats(void **state)
{
	struct event_spec raw = resolve(*state, "cpu_core/event=0x28f,edge,name=x/", 1);
	struct event_spec alias = resolve(*state, "cpu_core/ldlat=30,mem-loads/", 1);
	struct event_spec filled = resolve(*state, "cpu_core/open,umask=2/", 1);

	assert_string_equal(raw.name, "x");
	assert_int_equal(raw.encodings.items[0].config[0], 0x20004008f);
	assert_int_equal(alias.encodings.items[0].config[0], 0x1cd);
	assert_int_equal(alias.encodings.items[0].config[1], 30);
	assert_int_equal(filled.encodings.items[0].config[0], 0x201);
}

static void bare_alias_brings_scale_unit_and_cpumask(void **state)
{
	struct event_spec spec = resolve(*state, "energy-pkg", 1);
	const struct event_encoding *encoding = &spec.encodings.items[0];

	assert_int_equal(encoding->type, 12);
	assert_int_equal(encoding->config[0], 2);
	assert_string_equal(encoding->scale, "2.3283064365386962890625e-10");
	assert_string_equal(encoding->unit, "Joules");
	assert_true(encoding->pmu->uncore);
	assert_int_equal(encoding->pmu->cpus.count, 2);
}

static void family_name_matches_numbered_boxes_only(void **state)
{
	struct event_spec spec = resolve(*state, "imc/config=4/", 2);

	assert_int_equal(spec.encodings.items[0].type, 22);
	assert_int_equal(spec.encodings.items[1].type, 30);
}

static void quotes_hide_separators(void **state)
{
	struct bytes pmu, terms, rest, name;

	assert_true(event_split_terms(bytes_of("cpu/name=\"a,b/c\", edge/u"), &pmu, &terms, &rest));
	assert_true(bytes_is(pmu, "cpu") && bytes_is(rest, "u"));
	assert_true(event_name_term(event_next_term(&terms), &name));
	assert_true(bytes_is(name, "a,b/c"));
	assert_true(bytes_is(event_next_term(&terms), "edge"));
	assert_int_equal(terms.size, 0);
}

static void fixed_counters_expand_and_metrics_follow_their_leader(void **state)
{
	AUTO(event_specs_deinit) event_specs specs = { 0 };
	struct error err;

	assert_int_equal(event_resolve(*state, bytes_of("core/fixed,config=0x3003,config2=1"), 2,
				       &specs, &err),
			 0);
	assert_int_equal(specs.count, 6);
	assert_string_equal(specs.items[1]->name, "TopDownSlots");
	for (size_t i = 0; i < specs.count; i++) {
		assert_true(specs.items[i]->fixed);
		assert_int_equal(specs.items[i]->group, 2);
		assert_int_equal(specs.items[i]->needs_leader, i > 1);
	}
}

static void raw_and_generic_events_load_no_names(void **state)
{
	const struct event_catalog *catalog = *state;

	resolve(*state, "CYCLES", 2);
	resolve(*state, "r00c5", 2);
	resolve(*state, "core/config=0x4300c5", 1);
	assert_null(catalog->lists);
	assert_null(catalog->libpfm);
}

static void bad_events_say_what_is_wrong(void **state)
{
	static const char *const cases[][2] = {
		{ "", "unknown event" },
		{ "cylces", "unknown event 'cylces'" },
		{ "energy-pkg.unit", "unknown event" },
		{ "cycles:z", "unknown modifier" },
		{ "cs:u", "only in the kernel" },
		{ "gpu/busy/", "no PMU 'gpu'" },
		{ "power//", "nothing to count" },
		{ "power/umask=1/", "no event or term 'umask'" },
		{ "power/event=256/", "does not fit" },
		{ "cpu_core/open/", "'umask=?' needs" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		event_specs specs = { 0 };
		struct error err;

		assert_int_equal(event_resolve(*state, bytes_of(cases[i][0]), 0, &specs, &err), -1);
		if (!strstr(err.text, cases[i][1]))
			fail_msg("%s", err.text);
		assert_int_equal(specs.count, 0);
		event_specs_deinit(&specs);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(generic_names_need_no_sysfs),
		cmocka_unit_test(modifiers_choose_the_mode),
		cmocka_unit_test(hybrid_cpu_gets_one_encoding_for_each_kind_of_core),
		cmocka_unit_test(terms_are_placed_by_their_formats),
		cmocka_unit_test(bare_alias_brings_scale_unit_and_cpumask),
		cmocka_unit_test(family_name_matches_numbered_boxes_only),
		cmocka_unit_test(quotes_hide_separators),
		cmocka_unit_test(fixed_counters_expand_and_metrics_follow_their_leader),
		cmocka_unit_test(raw_and_generic_events_load_no_names),
		cmocka_unit_test(bad_events_say_what_is_wrong),
	};

	return cmocka_run_group_tests(tests, set_up, tear_down);
}
