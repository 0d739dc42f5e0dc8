/*
 * Decodes the structures gpu_metrics_v1_0 to v3_0 of the kernel's kgd_pp_interface.h.
 *
 * A table begins with its size in 16 bits and two bytes of version: 78 00 01 03 is version 1.3, in
 * 120 bytes. The version gives the offset of each field, and a field of all ones is not supplied.
 * Version 1.9 is a list of tagged fields instead. The input is untrusted, so every read is checked.
 */
#include "record/sensors/gpu_metrics.h"

#include "format/base/cursor.h"

#define HOST_IS_BIG_ENDIAN (__BYTE_ORDER == __BIG_ENDIAN)
#define MEGA 1000000
#define KILO 1000

/* The bits of indep_throttle_status, from amdgpu_smu.h. */
enum reason {
	PPT0 = 0,
	SPL = 4,
	FAST_PPT = 5,
	SLOW_PPT = 6,
	SLOW_PPT_APU = 7,
	TDC_SOC = 17,
	TDC_VDD = 19,
	EDC_CPU = 21,
	EDC_GFX = 22,
	HEAT_GPU = 32,
	HEAT_CORE = 33,
	HEAT_MEMORY = 34,
	HEAT_SOC = 37,
	HEAT_REGULATOR = 38,
	PROCHOT_CPU = 46,
	PROCHOT_GFX = 47,
};

#define POWER_REASONS UINT64_C(0xffff)
#define CURRENT_REASONS (UINT64_C(0xffff) << 16)
#define THERMAL_REASONS (UINT64_C(0xffff) << 32)
#define OTHER_REASONS (UINT64_C(0xffff) << 48)

const struct gpu_metric_name gpu_metric_names[METRIC_COUNT] = {
	[METRIC_BUSY] = { "gpu_busy", "%" },
	[METRIC_CLOCK] = { "gpu_clock", "Hz" },
	[METRIC_CLOCK_LIMIT] = { "gpu_clock_limit", "Hz" },
	[METRIC_MEMORY_CLOCK] = { "memory_clock", "Hz" },
	[METRIC_POWER] = { "power", "uW" },
	[METRIC_POWER_CPU] = { "power_cpu", "uW" },
	[METRIC_POWER_SOC] = { "power_soc", "uW" },
	[METRIC_POWER_GFX] = { "power_gfx", "uW" },
	[METRIC_EDGE] = { "temperature_edge", "mC" },
	[METRIC_JUNCTION] = { "temperature_junction", "mC" },
	[METRIC_THROTTLED] = { "throttled", "%" },
	[METRIC_THROTTLED_POWER] = { "throttled_power", "%" },
	[METRIC_THROTTLED_CURRENT] = { "throttled_current", "%" },
	[METRIC_THROTTLED_THERMAL] = { "throttled_thermal", "%" },
	[METRIC_THROTTLED_OTHER] = { "throttled_other", "%" },
	[METRIC_THROTTLE_REASONS] = { "throttle_reasons", "bits" },
};

struct field {
	uint16_t offset; /* 0 if the version lacks it */
	uint8_t size;
	int32_t factor; /* to our unit */
};

/* What the bits of a status, or a row of counters, stand for. */
struct reasons {
	size_t count;
	uint8_t bits[13];
};

/* All the chips that give version 2.1 agree on throttle_status, as their firmware headers show. */
static const struct reasons apu_status = { 13,
					   { SPL, FAST_PPT, SLOW_PPT, SLOW_PPT_APU, HEAT_CORE,
					     HEAT_GPU, HEAT_SOC, TDC_VDD, TDC_SOC, PROCHOT_CPU,
					     PROCHOT_GFX, EDC_CPU, EDC_GFX } };
static const struct reasons apu_counters = {
	7, { PROCHOT_GFX, SPL, FAST_PPT, SLOW_PPT, HEAT_CORE, HEAT_GPU, HEAT_SOC }
};
static const struct reasons instinct_counters = {
	5, { PROCHOT_GFX, PPT0, HEAT_GPU, HEAT_REGULATOR, HEAT_MEMORY }
};

struct layout {
	uint8_t format;
	uint8_t content;
	uint16_t size;
	struct field fields[METRIC_THROTTLED];
	/* The offsets of throttle_status, of indep_throttle_status, and of the first counter. */
	uint16_t status;
	uint16_t independent;
	uint16_t counters;
	const struct reasons *reasons; /* of the counters, or else of the status; NULL if unknown */
};

#define CARD(heat, busy)                                                                          \
	{                                                                                         \
		[METRIC_EDGE] = { (heat), 2, KILO }, [METRIC_JUNCTION] = { (heat) + 2, 2, KILO }, \
		[METRIC_BUSY] = { (busy), 2, 1 }, [METRIC_POWER] = { (busy) + 6, 2, MEGA },       \
		[METRIC_CLOCK] = { 40, 2, MEGA }, [METRIC_MEMORY_CLOCK] = {                       \
			58,                                                                       \
			2,                                                                        \
			MEGA                                                                      \
		}                                                                                 \
	}
#define INSTINCT(clock)                                                               \
	{                                                                             \
		[METRIC_JUNCTION] = { 4, 2, KILO }, [METRIC_POWER] = { 10, 2, MEGA }, \
		[METRIC_BUSY] = { 12, 2, 1 }, [METRIC_CLOCK] = { (clock), 2, MEGA },  \
		[METRIC_MEMORY_CLOCK] = {                                             \
			(clock) + 40,                                                 \
			2,                                                            \
			MEGA                                                          \
		}                                                                     \
	}
/* The load and the socket's power are left out, because their units depend on the firmware. */
#define APU(heat, power)                                                                      \
	{                                                                                     \
		[METRIC_EDGE] = { (heat), 2, 10 }, [METRIC_POWER_CPU] = { (power), 2, KILO }, \
		[METRIC_POWER_SOC] = { (power) + 2, 2, KILO },                                \
		[METRIC_POWER_GFX] = { (power) + 4, 2, KILO },                                \
		[METRIC_CLOCK] = { (power) + 22, 2, MEGA }, [METRIC_MEMORY_CLOCK] = {         \
			(power) + 38,                                                         \
			2,                                                                    \
			MEGA                                                                  \
		}                                                                             \
	}

static const struct layout layouts[] = {
	{ 1, 0, 80, CARD(16, 28), .status = 68 },
	{ 1, 1, 96, CARD(4, 16), .status = 68 },
	{ 1, 2, 104, CARD(4, 16), .status = 68 },
	{ 1, 3, 120, CARD(4, 16), .status = 68, .independent = 112 },
	{ 1, 4, 288, INSTINCT(240), .status = 40 },
	{ 1, 5, 360, INSTINCT(312), .status = 104 },
	{ 1, 6, 1664, INSTINCT(264), .counters = 36, .reasons = &instinct_counters },
	{ 1, 7, 2208, INSTINCT(296), .counters = 44, .reasons = &instinct_counters },
	{ 1, 8, 3872, INSTINCT(296), .counters = 44, .reasons = &instinct_counters },
	{ 2, 0, 120, APU(16, 46), .status = 112 },
	{ 2, 1, 120, APU(4, 42), .status = 108, .reasons = &apu_status },
	{ 2, 2, 128, APU(4, 42), .status = 108, .independent = 120 },
	{ 2, 3, 152, APU(4, 42), .status = 108, .independent = 120 },
	{ 2, 4, 168, APU(4, 42), .status = 108, .independent = 120 },
	{ 3,
	  0,
	  264,
	  { [METRIC_EDGE] = { 4, 2, 10 },
	    [METRIC_BUSY] = { 42, 2, 1 },
	    [METRIC_POWER] = { 112, 4, KILO },
	    [METRIC_POWER_GFX] = { 124, 4, KILO },
	    [METRIC_POWER_CPU] = { 132, 4, KILO },
	    [METRIC_CLOCK] = { 174, 2, MEGA },
	    [METRIC_MEMORY_CLOCK] = { 186, 2, MEGA },
	    [METRIC_CLOCK_LIMIT] = { 224, 2, MEGA } },
	  .counters = 228,
	  .reasons = &apu_counters },
};

/* The fields of version 1.9, by their numbers in enum amdgpu_metrics_attr_id. */
static const struct {
	uint16_t id;
	enum gpu_metric metric;
	int32_t factor;
} tagged_fields[] = {
	{ 0, METRIC_JUNCTION, KILO }, { 3, METRIC_POWER, MEGA },	 { 4, METRIC_BUSY, 1 },
	{ 33, METRIC_CLOCK, MEGA },   { 37, METRIC_MEMORY_CLOCK, MEGA },
};

#define FIRST_COUNTER_ID 10

/* Returns the field times @factor, or UNKNOWN. */
static int64_t read_field(struct bytes table, size_t offset, size_t size, int64_t factor)
{
	struct cursor c = cursor_of(table, HOST_IS_BIG_ENDIAN);
	struct bytes skipped;
	uint64_t raw;
	int64_t value;

	if (!size || !cursor_bytes(&c, offset, &skipped) || !cursor_uint(&c, size, &raw) ||
	    raw == UINT64_MAX >> (64 - 8 * size) || __builtin_mul_overflow(raw, factor, &value))
		return UNKNOWN;
	return value;
}

static void set_reasons(struct gpu_metrics *m, uint64_t bits)
{
	m->values[METRIC_THROTTLE_REASONS] = (int64_t)bits;
	m->values[METRIC_THROTTLED] = bits ? 100 : 0;
	m->values[METRIC_THROTTLED_POWER] = bits & POWER_REASONS ? 100 : 0;
	m->values[METRIC_THROTTLED_CURRENT] = bits & CURRENT_REASONS ? 100 : 0;
	m->values[METRIC_THROTTLED_THERMAL] = bits & THERMAL_REASONS ? 100 : 0;
	m->values[METRIC_THROTTLED_OTHER] = bits & OTHER_REASONS ? 100 : 0;
}

static void compare_counters(struct gpu_metrics *m, const struct gpu_metrics *previous,
			     const struct reasons *reasons)
{
	uint64_t bits = 0;
	bool known = false;

	for (size_t i = 0; previous && i < reasons->count; i++) {
		if (m->counters[i] == UNKNOWN || previous->counters[i] == UNKNOWN)
			continue;
		/* A reset of the GPU restarts the counters. */
		if (m->counters[i] < previous->counters[i])
			return;
		known = true;
		bits |= (uint64_t)(m->counters[i] > previous->counters[i]) << reasons->bits[i];
	}
	if (known)
		set_reasons(m, bits);
}

static void read_status(struct bytes table, const struct layout *layout, struct gpu_metrics *m)
{
	int64_t status = read_field(table, layout->status, 4, 1);
	int64_t independent =
		read_field(table, layout->independent, layout->independent ? 8 : 0, 1);

	if (independent != UNKNOWN) {
		set_reasons(m, (uint64_t)independent);
	} else if (status != UNKNOWN && layout->reasons) {
		uint64_t bits = 0;

		for (size_t i = 0; i < layout->reasons->count; i++)
			bits |= ((uint64_t)status >> i & 1) << layout->reasons->bits[i];
		set_reasons(m, bits);
	}
	/* The chip's own status may have a reason that the common bits lack. */
	if (status != UNKNOWN && m->values[METRIC_THROTTLED] != 100)
		m->values[METRIC_THROTTLED] = status ? 100 : 0;
}

static void read_fixed(struct bytes table, const struct layout *layout,
		       const struct gpu_metrics *previous, struct gpu_metrics *m)
{
	for (size_t i = 0; i < ARRAY_SIZE(layout->fields); i++) {
		const struct field *field = &layout->fields[i];

		m->values[i] = read_field(table, field->offset, field->size, field->factor);
	}
	if (!layout->counters) {
		read_status(table, layout, m);
		return;
	}
	for (size_t i = 0; i < layout->reasons->count; i++)
		m->counters[i] = read_field(table, layout->counters + 4 * i, 4, 1);
	compare_counters(m, previous, layout->reasons);
}

/* Each tag has the number of values in bits 0-9, the id in 10-19, and the type in 20-23. */
static bool read_tagged(struct cursor *c, struct gpu_metrics *m)
{
	uint64_t count;

	if (!cursor_uint(c, 4, &count))
		return false;
	for (; count > 0; count--) {
		struct bytes values;
		uint64_t tag;

		if (!cursor_uint(c, 8, &tag))
			return false;

		/* The types are u8, s8, u16 and so on, up to s64. */
		size_t id = tag >> 10 & 0x3ff, type = tag >> 20 & 0xf, size = (size_t)1 << type / 2;

		if (size > 8 || !cursor_bytes(c, (tag & 0x3ff) * size, &values))
			return false;
		for (size_t i = 0; i < ARRAY_SIZE(tagged_fields); i++)
			if (tagged_fields[i].id == id)
				m->values[tagged_fields[i].metric] =
					read_field(values, 0, size, tagged_fields[i].factor);
		if (id >= FIRST_COUNTER_ID && id < FIRST_COUNTER_ID + instinct_counters.count)
			m->counters[id - FIRST_COUNTER_ID] = read_field(values, 0, size, 1);
	}
	return true;
}

static void forget_values(struct gpu_metrics *m)
{
	for (size_t i = 0; i < METRIC_COUNT; i++)
		m->values[i] = UNKNOWN;
	for (size_t i = 0; i < GPU_METRICS_COUNTERS; i++)
		m->counters[i] = UNKNOWN;
}

enum gpu_metrics_status gpu_metrics_parse(struct bytes data, const struct gpu_metrics *previous,
					  struct gpu_metrics *ret)
{
	struct cursor c = cursor_of(data, HOST_IS_BIG_ENDIAN);
	uint64_t size, format, content;

	ret->format = ret->content = 0;
	forget_values(ret);
	if (!cursor_uint(&c, 2, &size) || !cursor_uint(&c, 1, &format) ||
	    !cursor_uint(&c, 1, &content) || size < 4 || size > data.size)
		return GPU_METRICS_DAMAGED;
	ret->format = (unsigned int)format;
	ret->content = (unsigned int)content;
	if (format == 1 && content == 9) {
		c = cursor_of((struct bytes){ data.data + 4, (size_t)size - 4 }, c.big_endian);
		if (!read_tagged(&c, ret)) {
			forget_values(ret);
			return GPU_METRICS_DAMAGED;
		}
		compare_counters(ret, previous, &instinct_counters);
		return GPU_METRICS_READ;
	}
	/* A table of another size has its fields elsewhere, as on a 32-bit kernel. */
	for (const struct layout *l = layouts; l < layouts + ARRAY_SIZE(layouts); l++) {
		if (l->format == format && l->content == content && l->size == size) {
			read_fixed(data, l, previous, ret);
			return GPU_METRICS_READ;
		}
	}
	return GPU_METRICS_UNKNOWN_LAYOUT;
}
