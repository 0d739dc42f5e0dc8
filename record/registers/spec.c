/* Splits a register's text into terms, then checks them against what its kind needs. */
#include "record/registers/spec.h"

#include <ctype.h>
#include <inttypes.h>

#include "format/base/units.h"
#include "record/event_names/spelling.h"

#define PCI_CONFIG_SIZE 4096
#define PCI_BAR_COUNT 6
/* Above any physical address, and low enough that sums of two stay within off_t. */
#define MAX_ADDRESS_BITS 60

enum term {
	TERM_CONFIG,
	TERM_CONFIG1,
	TERM_CONFIG2,
	TERM_CONFIG3,
	TERM_CONFIG4,
	TERM_WIDTH,
	TERM_VENDOR,
	TERM_BAR,
	TERM_ADDRESS,
	TERM_NAME,
	TERM_COUNT,
};

static const char *const term_names[TERM_COUNT] = {
	"config", "config1", "config2", "config3", "config4",
	"width",  "vendor",  "bar",	"address", "name",
};

#define BIT(term) (1U << TERM_##term)
#define COMMON_TERMS (BIT(CONFIG) | BIT(CONFIG1) | BIT(NAME))
#define PCI_TERMS (COMMON_TERMS | BIT(CONFIG2) | BIT(WIDTH) | BIT(VENDOR) | BIT(ADDRESS))

struct terms {
	unsigned given;
	uint64_t values[TERM_COUNT];
};

static int set_type(struct register_spec *spec, const struct terms *t, enum term term,
		    struct error *err)
{
	if (t->values[term] > 1)
		return error_set(err, "%s must be 0 (static) or 1 (freerun)", term_names[term]);
	spec->freerun = t->values[term];
	return 0;
}

static int finish_msr(struct register_spec *spec, const struct terms *t, struct buffer *name,
		      struct error *err)
{
	uint64_t width = t->given & BIT(WIDTH) ? t->values[TERM_WIDTH] : 64;

	if (!(t->given & BIT(CONFIG)) || spec->config[0] > UINT32_MAX)
		return error_set(err, "it needs the MSR's address, of at most 32 bits");
	if (width < 1 || width > 64)
		return error_set(err, "width must be from 1 to 64");
	spec->offset = spec->config[0];
	spec->width_bits = (uint32_t)width;
	buffer_printf(name, "/MSR 0x%" PRIx64, spec->offset);
	if (width != 64)
		buffer_printf(name, "/width 0x%" PRIx64, width);
	return set_type(spec, t, TERM_CONFIG1, err);
}

/* What pcicfg and mmio have in common. */
static int finish_pci(struct register_spec *spec, const struct terms *t, struct buffer *name,
		      struct error *err)
{
	uint64_t vendor = t->given & BIT(VENDOR) ? t->values[TERM_VENDOR] : REGISTER_VENDOR_INTEL;
	uint64_t width = t->values[TERM_WIDTH];

	if (t->given & BIT(ADDRESS) ? t->given & (BIT(CONFIG) | BIT(VENDOR))
				    : !(t->given & BIT(CONFIG)))
		return error_set(err, "name the device either by config=DEVICE_ID[,vendor=ID] or "
				      "by address=0000:03:00.0");
	if (spec->config[0] > UINT16_MAX || vendor > UINT16_MAX)
		return error_set(err, "PCI vendor and device ids have 16 bits");
	if (width != 16 && width != 32 && width != 64)
		return error_set(err, "it needs width=16, width=32 or width=64");
	spec->id = (uint32_t)spec->config[0];
	spec->vendor = (uint32_t)vendor;
	spec->offset = spec->config[1];
	spec->width_bits = (uint32_t)width;

	if (vendor != REGISTER_VENDOR_INTEL)
		buffer_printf(name, "/vendorID 0x%" PRIx64, vendor);
	if (spec->address[0])
		buffer_printf(name, "/address %s", spec->address);
	else
		buffer_printf(name, "/deviceID 0x%" PRIx32, spec->id);
	buffer_printf(name, "/offset 0x%" PRIx64, spec->offset);
	return set_type(spec, t, TERM_CONFIG2, err);
}

static int finish_pcicfg(struct register_spec *spec, const struct terms *t, struct buffer *name,
			 struct error *err)
{
	if (finish_pci(spec, t, name, err) < 0)
		return -1;
	if (spec->offset > PCI_CONFIG_SIZE - spec->width_bits / 8)
		return error_set(err, "config1 lies beyond the %d bytes of configuration space",
				 PCI_CONFIG_SIZE);
	buffer_printf(name, "/width 0x%" PRIx32, spec->width_bits);
	return 0;
}

static int check_piece(const struct register_spec *spec, size_t index, struct error *err)
{
	struct membar_piece piece = register_membar_piece(spec, index);
	uint64_t descriptor = spec->config[3 + index];

	if (descriptor && (descriptor >> 40 || piece.offset > PCI_CONFIG_SIZE - 4 ||
			   !piece.bit_count || piece.from_bit + piece.bit_count > 32 ||
			   piece.to_bit + piece.bit_count > MAX_ADDRESS_BITS))
		return error_set(err,
				 "config%zu does not describe bits of a 32-bit register; its bits "
				 "0-15 are the offset, 16-23 the source bit, 24-31 the count and "
				 "32-39 the destination bit",
				 3 + index);
	return 0;
}

static int finish_mmio(struct register_spec *spec, const struct terms *t, struct buffer *name,
		       struct error *err)
{
	bool by_bar = t->given & BIT(BAR);

	if (finish_pci(spec, t, name, err) < 0 || check_piece(spec, 0, err) < 0 ||
	    check_piece(spec, 1, err) < 0)
		return -1;
	if (by_bar == (spec->config[3] || spec->config[4]))
		return error_set(err, "give the base either as config3=MEMBAR_BITS[,config4=...] "
				      "or as bar=N");
	if (t->values[TERM_BAR] >= PCI_BAR_COUNT)
		return error_set(err, "bar must be from 0 to %d", PCI_BAR_COUNT - 1);
	if (spec->offset >> MAX_ADDRESS_BITS)
		return error_set(err, "config1 is too large for an offset");
	if (spec->offset % (spec->width_bits / 8))
		return error_set(err, "config1 must be a multiple of %" PRIu32 " at this width",
				 spec->width_bits / 8);
	if (by_bar) {
		spec->bar = (int)t->values[TERM_BAR];
		buffer_printf(name, "/bar %d", spec->bar);
	} else {
		buffer_printf(name, "/membar_bits1 0x%" PRIx64 "/membar_bits2 0x%" PRIx64,
			      spec->config[3], spec->config[4]);
	}
	buffer_printf(name, "/width 0x%" PRIx32, spec->width_bits);
	return 0;
}

static int finish_pmt(struct register_spec *spec, const struct terms *t, struct buffer *name,
		      struct error *err)
{
	uint64_t lsb = spec->config[3], msb = spec->config[4];

	if (!(t->given & BIT(CONFIG)) || spec->config[0] > UINT32_MAX)
		return error_set(err, "it needs config=GUID, of at most 32 bits");
	if (spec->config[1] > UINT32_MAX)
		return error_set(err, "config1 is too large for a sample id");
	if (!(t->given & BIT(CONFIG4)) || lsb > msb || msb > 63)
		return error_set(err,
				 "it needs config3=LSB and config4=MSB, with LSB <= MSB <= 63");
	spec->id = (uint32_t)spec->config[0];
	spec->offset = spec->config[1] * 8;
	spec->freerun = spec->config[2] != 0;
	spec->low_bit = (uint32_t)lsb;
	spec->width_bits = (uint32_t)(msb - lsb + 1);
	buffer_printf(name, "/UID 0x%" PRIx32 "/offset 0x%" PRIx64, spec->id, spec->config[1]);
	buffer_printf(name, "/lsb 0x%" PRIx64 "/msb 0x%" PRIx64, lsb, msb);
	return 0;
}

static const struct {
	const char *name;
	unsigned terms;
	/* Checks the terms, fills in the rest, and appends the middle of the default name. */
	int (*finish)(struct register_spec *spec, const struct terms *t, struct buffer *name,
		      struct error *err);
} kinds[] = {
	[REGISTER_THREAD_MSR] = { "thread_msr", COMMON_TERMS | BIT(WIDTH), finish_msr },
	[REGISTER_PACKAGE_MSR] = { "package_msr", COMMON_TERMS | BIT(WIDTH), finish_msr },
	[REGISTER_PCICFG] = { "pcicfg", PCI_TERMS, finish_pcicfg },
	[REGISTER_MMIO] = { "mmio", PCI_TERMS | BIT(CONFIG3) | BIT(CONFIG4) | BIT(BAR),
			    finish_mmio },
	[REGISTER_PMT] = { "pmt", COMMON_TERMS | BIT(CONFIG2) | BIT(CONFIG3) | BIT(CONFIG4),
			   finish_pmt },
};

static int set_name(struct register_spec *spec, struct bytes name, struct error *err)
{
	if (name.size >= 2 && name.data[0] == '"' && name.data[name.size - 1] == '"')
		name = (struct bytes){ name.data + 1, name.size - 2 };
	if (!name.size || name.size > REGISTER_MAX_NAME)
		return error_set(err, "a name has from 1 to %d characters", REGISTER_MAX_NAME);
	if (strchr("=+-@", name.data[0]))
		return error_set(err, "a name may not begin with = + - or @, as a formula does");
	for (size_t i = 0; i < name.size; i++)
		if (iscntrl((unsigned char)name.data[i]) || name.data[i] == '"')
			return error_set(err, "a name may not hold quotes or control characters");
	memcpy(spec->name, name.data, name.size);
	spec->name[name.size] = '\0';
	return 0;
}

static bool parse_hex(struct bytes digits, uint64_t max, uint64_t *ret)
{
	char text[16];

	if (!digits.size || digits.size > 8)
		return false;
	snprintf(text, sizeof(text), "0x%.*s", BYTES_ARGS(digits));
	return units_parse_u64((struct bytes){ text, digits.size + 2 }, ret) && *ret <= max;
}

/* [DOMAIN:]BUS:SLOT.FUNCTION, as lspci prints it. */
static int set_address(struct register_spec *spec, struct bytes text, struct error *err)
{
	struct bytes head = bytes_split(&text, '.');
	struct bytes first = bytes_split(&head, ':');
	bool has_domain = head.size && memchr(head.data, ':', head.size);
	struct bytes bus_text = has_domain ? bytes_split(&head, ':') : first;
	uint64_t domain = 0, bus, slot, function;

	if ((has_domain && !parse_hex(first, UINT32_MAX, &domain)) ||
	    !parse_hex(bus_text, 0xff, &bus) || !parse_hex(head, 0x1f, &slot) ||
	    !parse_hex(text, 7, &function))
		return error_set(err, "address must look like 0000:03:00.0; see lspci -D");
	snprintf(spec->address, sizeof(spec->address), "%04x:%02x:%02x.%x", (uint32_t)domain,
		 (uint8_t)bus, (uint8_t)slot, (uint8_t)function);
	return 0;
}

static int set_term(struct register_spec *spec, struct terms *t, enum term term, struct bytes value,
		    struct error *err)
{
	if (t->given & 1U << term)
		return error_set(err, "%s is given twice", term_names[term]);
	t->given |= 1U << term;
	if (term == TERM_NAME)
		return set_name(spec, value, err);
	if (term == TERM_ADDRESS)
		return set_address(spec, value, err);
	if (!units_parse_u64(value, &t->values[term]))
		return error_set(err, "'%.*s' is not a decimal or 0x number of 64 bits",
				 BYTES_ARGS(value));
	return 0;
}

static int parse_term(struct register_spec *spec, struct terms *t, struct bytes text,
		      struct error *err)
{
	struct bytes key = bytes_trim(bytes_split(&text, '='));
	AUTO_BUFFER struct buffer known = { 0 };

	if (word_is(key, "config5"))
		key = bytes_of("width");
	for (enum term term = 0; term < TERM_COUNT; term++) {
		if (!(kinds[spec->kind].terms & 1U << term))
			continue;
		if (word_is(key, term_names[term]))
			return set_term(spec, t, term, bytes_trim(text), err);
		buffer_printf(&known, " %s", term_names[term]);
	}
	if (spec->kind == REGISTER_PMT && memmem(key.data, key.size, "lookup", strlen("lookup")))
		return error_set(err, "looking samples up by name is not supported; take config="
				      "GUID, config1=SAMPLE_ID, config3=LSB and config4=MSB from "
				      "Intel's PMT XML");
	return error_set(err, "%s has no term '%.*s'; it has%s", kinds[spec->kind].name,
			 BYTES_ARGS(key), buffer_string(&known));
}

/* KIND/TERM=VALUE,...[/] */
static int parse_raw(struct register_spec *spec, struct terms *t, struct bytes text,
		     struct error *err)
{
	struct bytes kind = bytes_split(&text, '/');

	if (word_is(kind, "tpmi"))
		return error_set(err, "tpmi is not supported; a TPMI register can be named by its "
				      "place in the device's BAR, with mmio/address=...,bar=...");
	while (!word_is(kind, kinds[spec->kind].name))
		if (++spec->kind == ARRAY_SIZE(kinds))
			return error_set(err, "'%.*s' is not a kind of register", BYTES_ARGS(kind));
	if (text.size && text.data[text.size - 1] == '/')
		text.size--;
	while (text.size) {
		struct bytes term = event_next_term(&text);

		if (term.size && parse_term(spec, t, term, err) < 0)
			return -1;
	}
	return 0;
}

/* What follows "MSR_EVENT:". */
static int parse_msr_event(struct register_spec *spec, struct terms *t, struct bytes text,
			   struct error *err)
{
	bool scoped = false;

	while (text.size) {
		struct bytes modifier = bytes_split(&text, ':'), value = modifier;
		struct bytes key = bytes_split(&value, '=');

		if (word_is(key, "msr") || word_is(key, "width")) {
			if (set_term(spec, t, word_is(key, "msr") ? TERM_CONFIG : TERM_WIDTH, value,
				     err) < 0)
				return -1;
		} else if (word_is(modifier, "type=static") || word_is(modifier, "type=freerun")) {
			t->values[TERM_CONFIG1] = word_is(value, "freerun");
		} else if (word_is(modifier, "scope=thread") ||
			   word_is(modifier, "scope=package")) {
			spec->kind = word_is(value, "thread") ? REGISTER_THREAD_MSR
							      : REGISTER_PACKAGE_MSR;
			scoped = true;
		} else {
			return error_set(err,
					 "'%.*s' is none of msr=N, type=static, type=freerun, "
					 "scope=thread, scope=package and width=N",
					 BYTES_ARGS(modifier));
		}
	}
	return scoped ? 0 : error_set(err, "it needs scope=thread or scope=package");
}

int register_spec_parse(struct bytes text, struct register_spec *ret, struct error *err)
{
	AUTO_BUFFER struct buffer name = { 0 };
	struct terms t = { 0 };
	struct bytes modifiers = bytes_trim(text);

	*ret = (struct register_spec){ .bar = -1 };
	text = modifiers;
	if (word_is(bytes_split(&modifiers, ':'), "MSR_EVENT")) {
		if (parse_msr_event(ret, &t, modifiers, err) < 0 || set_name(ret, text, err) < 0)
			return -1;
	} else if (parse_raw(ret, &t, text, err) < 0) {
		return -1;
	}
	memcpy(ret->config, t.values, sizeof(ret->config));

	buffer_printf(&name, "%s", kinds[ret->kind].name);
	if (kinds[ret->kind].finish(ret, &t, &name, err) < 0)
		return -1;
	buffer_printf(&name, "/%s", ret->freerun ? "freerun" : "static");
	if (buffer_check(&name, err) < 0)
		return -1;
	return ret->name[0] ? 0 : set_name(ret, buffer_bytes(&name), err);
}

int register_spec_of_event(const struct planned_event *event, struct register_spec *ret,
			   struct error *err)
{
	if (register_spec_parse(bytes_of(event->text), ret, err) == 0)
		return 0;
	error_add_context(err, "%.300s", event->text);
	return event->origin ? error_context(err, "%s", event->origin) : -1;
}

bool register_spec_same_value(const struct register_spec *a, const struct register_spec *b)
{
	return a->kind == b->kind && a->freerun == b->freerun && a->offset == b->offset &&
	       a->width_bits == b->width_bits && a->bar == b->bar && a->config[3] == b->config[3] &&
	       a->config[4] == b->config[4];
}

const char *register_kind_name(enum register_kind kind)
{
	return kinds[kind].name;
}

struct membar_piece register_membar_piece(const struct register_spec *spec, size_t index)
{
	uint64_t descriptor = spec->config[3 + index];

	return (struct membar_piece){ (uint16_t)descriptor, (uint8_t)(descriptor >> 16),
				      (uint8_t)(descriptor >> 24), (uint8_t)(descriptor >> 32) };
}

uint64_t membar_piece_value(struct membar_piece piece, uint32_t word)
{
	return (word >> piece.from_bit & ((UINT64_C(1) << piece.bit_count) - 1)) << piece.to_bit;
}
