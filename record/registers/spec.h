/* From a register's text, in pcm-raw's spelling, to its description. Touches no file. */
#pragma once

#include "record/event_names/plan.h"

#define REGISTER_MAX_NAME 255
#define REGISTER_VENDOR_INTEL 0x8086

enum register_kind {
	REGISTER_THREAD_MSR,
	REGISTER_PACKAGE_MSR,
	REGISTER_PCICFG,
	REGISTER_MMIO,
	REGISTER_PMT,
};

/* Some bits of a 32-bit configuration register, and where they go in an MMIO base address. */
struct membar_piece {
	uint32_t offset;
	uint32_t from_bit;
	uint32_t bit_count; /* 0: there is no such piece */
	uint32_t to_bit;
};

struct register_spec {
	enum register_kind kind;
	char name[REGISTER_MAX_NAME + 1];
	uint64_t config[5]; /* pcm-raw's config to config4 */
	bool freerun;
	uint64_t offset;     /* an MSR's address; else bytes into the space, BAR or region */
	uint32_t low_bit;    /* of the value, in what is read */
	uint32_t width_bits; /* of the value */

	uint32_t id; /* a PCI device id, unless there is an address; or a PMT guid */
	uint32_t vendor;
	char address[20]; /* of one PCI function, as sysfs spells it; or empty */
	int bar;	  /* -1: the base comes from the membar pieces */
};

int register_spec_parse(struct bytes text, struct register_spec *ret, struct error *err);
/* The same, with errors that say which event is meant and where it was written. */
int register_spec_of_event(const struct planned_event *event, struct register_spec *ret,
			   struct error *err);
/* Whether both give the same value on a device that they have in common. */
bool register_spec_same_value(const struct register_spec *a, const struct register_spec *b);

const char *register_kind_name(enum register_kind kind);
/* Piece 0 or 1 of an mmio register. */
struct membar_piece register_membar_piece(const struct register_spec *spec, size_t index);
/* What @piece adds to the base, if its configuration register holds @word. */
uint64_t membar_piece_value(struct membar_piece piece, uint32_t word);
