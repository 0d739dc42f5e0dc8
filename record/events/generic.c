/* perf's names for the hardware, cache and software events that every architecture shares. */
#include <linux/perf_event.h>

#include "record/events/event.h"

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
	for (size_t i = 0; i < ARRAY_SIZE(events); i++) {
		for (struct bytes names = bytes_of(events[i].names); names.size;) {
			if (bytes_equal(bytes_split(&names, ' '), name)) {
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

	while (!bytes_consume(&name, caches[cache]))
		if (++cache == ARRAY_SIZE(caches))
			return false;
	for (uint32_t operation = 0; operation < ARRAY_SIZE(cache_operations); operation++) {
		for (uint32_t result = 0; result < 2; result++) {
			if (bytes_is(name, cache_operations[operation][result])) {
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
	struct event_encoding *encoding = ARRAY_PUSH(&spec->encodings, err);

	if (!encoding)
		return -1;
	encoding->pmu = pmu;
	encoding->type = event->type;
	encoding->config[0] = event->config | pmu_type << PMU_TYPE_SHIFT;
	if (event->is_time)
		memcpy(encoding->unit, "ns", sizeof("ns"));
	return 1;
}

int event_resolve_generic(const struct pmu_set *pmus, struct bytes text, struct event_spec *spec,
			  struct error *err)
{
	struct bytes name = bytes_split(&text, ':');
	struct generic_event event;

	if (!find_named(name, &event) && !find_cache(name, &event))
		return 0;
	spec->kernel_only = event.kernel_only;
	if (event_apply_modifiers(spec, text, err) < 0)
		return -1;
	if (event.type == PERF_TYPE_SOFTWARE || pmus->core_count == 0)
		return add_encoding(spec, &event, NULL, 0, err);
	for (size_t i = 0; i < pmus->all.count; i++) {
		const struct pmu *pmu = &pmus->all.items[i];
		uint64_t pmu_type = pmus->core_count > 1 ? pmu->type : 0;

		if (pmu->core && add_encoding(spec, &event, pmu, pmu_type, err) < 0)
			return -1;
	}
	return 1;
}
