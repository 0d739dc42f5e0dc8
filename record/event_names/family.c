/* Units' names and directories, and the formats assumed for the PMUs of another machine. */
#include "record/event_names/family.h"

#include <ctype.h>

#include "record/event_names/spelling.h"

static const struct {
	const char *unit;
	const char *name;	 /* NULL: the unit's */
	const char *directories; /* NULL: uncore_UNIT */
} units[] = {
	{ "core", NULL, "cpu cpu_core" },
	{ "cpu", "core", "cpu" },
	{ "cpu_core", "core", "cpu_core cpu" },
	{ "atom", NULL, "cpu_atom" },
	{ "cpu_atom", "atom", "cpu_atom" },
	{ "cpu_lowpower", "atom", "cpu_lowpower" },
	{ "cha", NULL, "uncore_cha uncore_cbox" },
	{ "cbo", "cha", "uncore_cbox uncore_cha" },
	{ "sbo", NULL, "uncore_sbox" },
	{ "m2m", NULL, "uncore_m2m uncore_b2cmi" },
	{ "b2cmi", "m2m", NULL },
	{ "m3upi", NULL, "uncore_m3upi uncore_b2upi" },
	{ "b2upi", "m3upi", NULL },
	{ "upi", "xpi", "uncore_upi uncore_qpi" },
	{ "upill", "xpi", "uncore_upi uncore_qpi" },
	{ "xpi", NULL, "uncore_upi uncore_qpi" },
	{ "qpi", "xpi", "uncore_qpi uncore_upi" },
	{ "qpill", "xpi", "uncore_qpi uncore_upi" },
	{ "mdf", NULL, "uncore_mdf uncore_mdf_sbo" },
	{ "ncu", NULL, "uncore_clock uncore_cncu" },
	{ "l3pmc", "amd_l3", "amd_l3" },
	{ "dfpmc", "amd_df", "amd_df" },
	{ "umcpmc", "amd_umc", "amd_umc" },
	{ .unit = "imc" },
	{ .unit = "pcu" },
	{ .unit = "iio" },
	{ .unit = "irp" },
	{ .unit = "ubox" },
	{ .unit = "ha" },
	{ .unit = "cxlcm" },
	{ .unit = "cxldp" },
	{ .unit = "pciex8" },
	{ .unit = "pciex16" },
};

#define X86 "umask=config:8-15 edge=config:18 inv=config:23 "
#define INTEL "event=config:0-7 " X86
#define UNCORE INTEL "thresh=config:24-31 "

/* The first row whose two prefixes match applies. */
static const struct {
	const char *cpu_id, *directory, *formats;
} usual_formats[] = {
	{ "0x", "", "event=config:0-15" },
	{ "GenuineIntel", "cpu",
	  INTEL "cmask=config:24-31 pc=config:19 any=config:21 in_tx=config:32 in_tx_cp=config:33 "
		"offcore_rsp=config1:0-63 ldlat=config1:0-15 frontend=config1:0-23" },
	{ "", "cpu", X86 "event=config:0-7,32-35 cmask=config:24-31" },
	{ "AuthenticAMD-23-", "amd_l3",
	  "event=config:0-7 umask=config:8-15 slicemask=config:48-51 threadmask=config:56-63" },
	{ "", "amd_l3",
	  "event=config:0-7 umask=config:8-15 coreid=config:42-44 enallslices=config:46 "
	  "enallcores=config:47 sliceid=config:48-50 threadmask=config:56-57" },
	{ "AuthenticAMD-23-", "amd_df", "event=config:0-7,32-35,59-60 umask=config:8-15" },
	{ "", "amd_df", "event=config:0-7,32-37 umask=config:8-15,24-27" },
	{ "", "amd_umc", "event=config:0-7 rdwrmask=config:8-9" },
	{ "GenuineIntel-6-55", "uncore_iio",
	  INTEL "thresh=config:24-35 ch_mask=config:36-43 fc_mask=config:44-46" },
	{ "", "uncore_iio", INTEL "thresh=config:24-35 ch_mask=config:36-47 fc_mask=config:48-50" },
	{ "GenuineIntel-6-55", "uncore_cha",
	  UNCORE "tid_en=config:19 filter_tid=config1:0-8 filter_state=config1:17-26" },
	{ "GenuineIntel-6-6", "uncore_cha", UNCORE "tid_en=config:19 filter_tid=config1:0-9" },
	{ "", "uncore_cha", UNCORE "tid_en=config:16 filter_tid=config1:0-9" },
	{ "", "uncore_", UNCORE },
};

bool family_lookup(struct bytes unit, struct pmu_family *ret)
{
	AUTO_BUFFER struct buffer storage = { 0 };
	struct bytes word = word_lower(bytes_split(&unit, ' '), &storage); /* of "UPI LL" */

	(void)snprintf(ret->name, sizeof(ret->name), "%.*s", BYTES_ARGS(word));
	(void)snprintf(ret->directories, sizeof(ret->directories), "uncore_%s %s", ret->name,
		       ret->name);
	for (size_t i = 0; i < ARRAY_SIZE(units); i++) {
		if (!bytes_is(word, units[i].unit))
			continue;
		if (units[i].name)
			(void)snprintf(ret->name, sizeof(ret->name), "%s", units[i].name);
		if (units[i].directories)
			(void)snprintf(ret->directories, sizeof(ret->directories), "%s",
				       units[i].directories);
		return true;
	}
	return false;
}

struct bytes family_of_directory(const char *directory)
{
	struct bytes name = bytes_of(directory);

	if (bytes_is(name, "cpu") || bytes_is(name, "cpu_core") || bytes_consume(&name, "armv"))
		return bytes_of("core");
	if (bytes_is(name, "cpu_atom") || bytes_is(name, "cpu_lowpower"))
		return bytes_of("atom");
	bytes_consume(&name, "uncore_");

	size_t size = name.size;

	while (size && isdigit((unsigned char)name.data[size - 1]))
		size--;
	if (size > 1 && size < name.size && name.data[size - 1] == '_')
		name.size = size - 1;
	return name;
}

static int append(pmu_list *list, const struct pmu *pmu, struct error *err)
{
	const struct pmu **slot = ARRAY_PUSH(list, err);

	if (!slot)
		return -1;
	*slot = pmu;
	return 0;
}

static int assume(struct event_catalog *catalog, struct bytes directory, pmu_list *ret,
		  struct error *err)
{
	for (size_t i = 0; i < ARRAY_SIZE(usual_formats); i++) {
		struct bytes id = bytes_of(catalog->options->cpu_id), name = directory;

		if (!word_consume(&id, usual_formats[i].cpu_id) ||
		    !bytes_consume(&name, usual_formats[i].directory))
			continue;

		struct pmu **slot = ARRAY_PUSH(&catalog->assumed, err);

		if (!slot)
			return -1;
		*slot = allocate(1, sizeof(**slot), err);
		if (!*slot)
			return -1;
		(*slot)->name = bytes_copy(directory);
		if (!(*slot)->name)
			return error_no_memory(err);
		(*slot)->formats = usual_formats[i].formats;
		(*slot)->uncore = !bytes_is(family_of_directory((*slot)->name), "core") &&
				  !bytes_is(family_of_directory((*slot)->name), "atom");
		return append(ret, *slot, err);
	}
	return 0;
}

int family_find_pmus(struct event_catalog *catalog, const char *directories, pmu_list *ret,
		     struct error *err)
{
	size_t before = ret->count;
	struct bytes rest = bytes_of(directories);

	while (rest.size && ret->count == before) {
		struct bytes name = bytes_split(&rest, ' ');

		for (size_t i = 0; i < catalog->pmus.all.count; i++)
			if (pmu_is_box_of(&catalog->pmus.all.items[i], name) &&
			    append(ret, &catalog->pmus.all.items[i], err) < 0)
				return -1;
	}
	if (ret->count > before || catalog->options->action != ACTION_DRY_RUN ||
	    !catalog->options->cpu_id)
		return 0;
	rest = bytes_of(directories);
	return assume(catalog, bytes_split(&rest, ' '), ret, err);
}

int family_fail_missing(const char *directories, struct error *err)
{
	return error_set(
		err,
		"this machine has no PMU '%.*s'; /sys/bus/event_source/devices lists those "
		"it has, and a virtual machine often has none",
		(int)strcspn(directories, " "), directories);
}
