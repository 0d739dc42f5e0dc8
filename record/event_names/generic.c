/* perf's names for the hardware, cache and software events that every architecture shares. */
#include <linux/perf_event.h>

#include "record/event_names/resolver.h"

/* Where a generic event names its PMU on a hybrid CPU. Older headers lack the constant. */
#define PMU_TYPE_SHIFT 32

struct generic_event {
	const char *names; /* separated by blanks */
	uint32_t type;
	uint32_t config;
	bool kernel_only;
	bool is_time;
};

#define HARDWARE(id) .type = PERF_TYPE_HARDWARE, .config = PERF_COUNT_HW_##id
#define SOFTWARE(id) .type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_##id

static const struct generic_event events[] = {
	{ "cycles cpu-cycles", HARDWARE(CPU_CYCLES) },
	{ "instructions", HARDWARE(INSTRUCTIONS) },
	{ "cache-references", HARDWARE(CACHE_REFERENCES) },
	{ "cache-misses", HARDWARE(CACHE_MISSES) },
	{ "branches branch-instructions", HARDWARE(BRANCH_INSTRUCTIONS) },
	{ "branch-misses", HARDWARE(BRANCH_MISSES) },
	{ "bus-cycles", HARDWARE(BUS_CYCLES) },
	{ "stalled-cycles-frontend idle-cycles-frontend", HARDWARE(STALLED_CYCLES_FRONTEND) },
	{ "stalled-cycles-backend idle-cycles-backend", HARDWARE(STALLED_CYCLES_BACKEND) },
	{ "ref-cycles", HARDWARE(REF_CPU_CYCLES) },
	{ "cpu-clock", SOFTWARE(CPU_CLOCK), .is_time = true },
	{ "task-clock", SOFTWARE(TASK_CLOCK), .is_time = true },
	{ "page-faults faults", SOFTWARE(PAGE_FAULTS) },
	{ "context-switches cs", SOFTWARE(CONTEXT_SWITCHES), .kernel_only = true },
	{ "cpu-migrations migrations", SOFTWARE(CPU_MIGRATIONS), .kernel_only = true },
	{ "minor-faults", SOFTWARE(PAGE_FAULTS_MIN) },
	{ "major-faults", SOFTWARE(PAGE_FAULTS_MAJ) },
	{ "alignment-faults", SOFTWARE(ALIGNMENT_FAULTS) },
	{ "emulation-faults", SOFTWARE(EMULATION_FAULTS) },
};

static const char *const caches[] = {
	[PERF_COUNT_HW_CACHE_L1D] = "L1-dcache-", [PERF_COUNT_HW_CACHE_L1I] = "L1-icache-",
	[PERF_COUNT_HW_CACHE_LL] = "LLC-",	  [PERF_COUNT_HW_CACHE_DTLB] = "dTLB-",
	[PERF_COUNT_HW_CACHE_ITLB] = "iTLB-",	  [PERF_COUNT_HW_CACHE_BPU] = "branch-",
	[PERF_COUNT_HW_CACHE_NODE] = "node-",
};

/* By operation, then by result: access or miss. */
static const char *const cache_operations[][2] = {
	[PERF_COUNT_HW_CACHE_OP_READ] = { "loads", "load-misses" },
	[PERF_COUNT_HW_CACHE_OP_WRITE] = { "stores", "store-misses" },
	[PERF_COUNT_HW_CACHE_OP_PREFETCH] = { "prefetches", "prefetch-misses" },
};

static bool find_named(struct bytes name, struct generic_event *ret)
{
	AUTO_BUFFER struct buffer storage = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(events); i++) {
		for (struct bytes names = bytes_of(events[i].names); names.size;) {
			if (bytes_equal(bytes_split(&names, ' '), word_lower(name, &storage))) {
				*ret = events[i];
				return true;
			}
		}
	}
	return false;
}

static bool find_cache(struct bytes name, struct generic_event *ret)
{
	uint32_t cache = 0;

	while (!word_consume(&name, caches[cache]))
		if (++cache == ARRAY_SIZE(caches))
			return false;
	for (uint32_t operation = 0; operation < ARRAY_SIZE(cache_operations); operation++) {
		for (uint32_t result = 0; result < 2; result++) {
			if (word_is(name, cache_operations[operation][result])) {
				*ret = (struct generic_event){ .type = PERF_TYPE_HW_CACHE };
				ret->config = cache | operation << 8 | result << 16;
				return true;
			}
		}
	}
	return false;
}

static int add_encoding(struct event_spec *spec, const struct generic_event *event,
			const struct pmu *pmu, uint64_t pmu_type, struct error *err)
{
	struct event_encoding *encoding = event_add_encoding(spec, pmu, err);

	if (!encoding)
		return -1;
	encoding->type = event->type;
	encoding->config[0] = event->config | pmu_type << PMU_TYPE_SHIFT;
	if (event->is_time)
		memcpy(encoding->unit, "ns", sizeof("ns"));
	return 0;
}

int event_resolve_generic(const struct event_request *request, struct error *err)
{
	const struct pmu_set *pmus = &request->catalog->pmus;
	struct bytes modifiers = request->text;
	struct bytes name = bytes_split(&modifiers, ':');
	struct generic_event event;

	if (!find_named(name, &event) && !find_cache(name, &event))
		return 0;

	bool software = event.type == PERF_TYPE_SOFTWARE;
	struct event_spec *spec = event_add_spec(request, request->text,
						 bytes_of(software ? "software" : "core"), err);

	if (!spec)
		return -1;
	spec->kernel_only = event.kernel_only;
	for (size_t i = 0; i < pmus->all.count && !software; i++) {
		const struct pmu *pmu = &pmus->all.items[i];
		uint64_t pmu_type = pmus->core_count > 1 ? pmu->type : 0;

		if (pmu->core && add_encoding(spec, &event, pmu, pmu_type, err) < 0)
			return -1;
	}
	if (!spec->encodings.count && add_encoding(spec, &event, NULL, 0, err) < 0)
		return -1;
	return event_apply_modifiers(request, spec, modifiers, err) < 0 ? -1 : 1;
}

void event_visit_generic(const struct event_visitor *visitor)
{
	char name[64];

	for (size_t i = 0; i < ARRAY_SIZE(events); i++) {
		bool software = events[i].type == PERF_TYPE_SOFTWARE;

		for (struct bytes names = bytes_of(events[i].names); names.size;) {
			struct bytes word = bytes_split(&names, ' ');

			(void)snprintf(name, sizeof(name), "%.*s", BYTES_ARGS(word));
			visitor->visit(visitor->context, name, software ? "software" : "cpu",
				       software ? "Counted by the kernel"
						: "Generic hardware event");
		}
	}
	for (size_t cache = 0; cache < ARRAY_SIZE(caches); cache++) {
		for (size_t i = 0; i < 2 * ARRAY_SIZE(cache_operations); i++) {
			(void)snprintf(name, sizeof(name), "%s%s", caches[cache],
				       cache_operations[i / 2][i % 2]);
			visitor->visit(visitor->context, name, "cpu", "Generic cache event");
		}
	}
}
