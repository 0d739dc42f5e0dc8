/* Resolves the names that libpfm4 knows. It is asked last, since loading it takes time. */
#include "record/event_names/family.h"
#include "record/event_names/libpfm_library.h"
#include "record/event_names/resolver.h"

#if HAVE_LIBPFM

/* A newer library than the headers knows more PMUs than their PFM_PMU_MAX. */
#define MAX_LIBRARY_PMUS 4096

/* Returns NULL if libpfm4 is unavailable, or if --cpu-id asks about another machine's CPU. */
static const struct libpfm *get_library(struct event_catalog *catalog)
{
	if (catalog->options->cpu_id && !getenv("LIBPFM_FORCE_PMU"))
		return NULL;
	if (!catalog->libpfm)
		catalog->libpfm = libpfm_create();
	return catalog->libpfm && catalog->libpfm->ready ? catalog->libpfm : NULL;
}

/* libpfm4 gives one box of an uncore unit. All boxes are meant, unless the text named that one. */
static int find_pmus(const struct event_request *request, uint32_t type, pmu_list *ret,
		     struct error *err)
{
	const struct pmu_set *pmus = &request->catalog->pmus;
	AUTO_BUFFER struct buffer directory = { 0 };

	for (size_t i = 0; i < pmus->all.count && !directory.size; i++) {
		const struct pmu *pmu = &pmus->all.items[i];
		struct bytes family = family_of_directory(pmu->name);

		if (pmu->type != type)
			continue;
		buffer_printf(&directory, "%s", pmu->name);
		if (pmu->uncore && !memmem(request->text.data, request->text.size, "::", 2))
			directory.size = (size_t)(family.data - pmu->name) + family.size;
	}
	if (!directory.size && type == PERF_TYPE_RAW)
		buffer_printf(&directory, "cpu");
	return family_find_pmus(request->catalog, buffer_string(&directory), ret, err);
}

static int add_event(const struct event_request *request, const struct perf_event_attr *attr,
		     struct bytes modifiers, struct error *err)
{
	AUTO(pmu_list_deinit) pmu_list pmus = { 0 };

	if (find_pmus(request, attr->type, &pmus, err) < 0)
		return -1;
	if (!pmus.count && attr->type != PERF_TYPE_RAW)
		return error_set(
			err,
			"libpfm4 knows it, but this machine lacks its PMU; /sys/bus/event_source/devices lists those it has");

	struct event_spec *spec =
		event_add_spec(request, request->text,
			       family_of_directory(pmus.count ? pmus.items[0]->name : "cpu"), err);

	if (!spec)
		return -1;
	for (size_t i = 0; i < MAX(pmus.count, 1); i++) {
		struct event_encoding *e =
			event_add_encoding(spec, pmus.count ? pmus.items[i] : NULL, err);

		if (!e)
			return -1;
		e->config[0] = attr->config;
		e->config[1] = attr->config1;
		e->config[2] = attr->config2;
	}
	if (event_apply_modifiers(request, spec, modifiers, err) < 0)
		return -1;
	if (attr->exclude_user != attr->exclude_kernel) {
		spec->exclude_user = attr->exclude_user;
		spec->exclude_kernel = attr->exclude_kernel;
	}
	return 1;
}

int event_resolve_libpfm(const struct event_request *request, struct error *err)
{
	const struct libpfm *library = get_library(request->catalog);
	AUTO_BUFFER struct buffer theirs = { 0 };
	AUTO_BUFFER struct buffer ours = { 0 };
	struct perf_event_attr attr = { .size = sizeof(attr) };
	pfm_perf_encode_arg_t arg = { .attr = &attr, .size = sizeof(arg) };

	if (!library || !request->text.size)
		return 0;
	for (struct bytes rest = request->text; rest.size;) {
		struct bytes part = bytes_split(&rest, ':');
		bool own = theirs.size && event_is_modifier(part);

		buffer_printf(own ? &ours : &theirs, "%s%.*s", theirs.size ? ":" : "",
			      BYTES_ARGS(part));
	}
	if (buffer_check(&theirs, err) < 0 || buffer_check(&ours, err) < 0)
		return -1;

	int status = library->pfm_get_os_event_encoding(buffer_string(&theirs), PFM_PLM0 | PFM_PLM3,
							PFM_OS_PERF_EVENT, &arg);

	if (status == PFM_ERR_NOTFOUND || status == PFM_ERR_ATTR)
		return 0;
	if (status != PFM_SUCCESS)
		return error_set(err, "libpfm4: %s; --list shows the full names",
				 library->pfm_strerror(status));
	return attr.type < PERF_TYPE_RAW ? 0 : add_event(request, &attr, buffer_bytes(&ours), err);
}

static void visit_event(const struct libpfm *library, int index, const char *source,
			const struct event_visitor *visitor)
{
	pfm_event_info_t event = { .size = sizeof(event) };
	bool has_masks = false;

	if (library->pfm_get_event_info(index, PFM_OS_NONE, &event) != PFM_SUCCESS)
		return;
	for (int i = 0; i < event.nattrs; i++) {
		pfm_event_attr_info_t mask = { .size = sizeof(mask) };
		char name[256];

		if (library->pfm_get_event_attr_info(index, i, PFM_OS_NONE, &mask) != PFM_SUCCESS ||
		    mask.type != PFM_ATTR_UMASK)
			continue;
		has_masks = true;
		(void)snprintf(name, sizeof(name), "%s.%s", event.name, mask.name);
		visitor->visit(visitor->context, name, source, mask.desc ? mask.desc : "");
	}
	if (!has_masks)
		visitor->visit(visitor->context, event.name, source, event.desc ? event.desc : "");
}

void event_visit_libpfm(struct event_catalog *catalog, const struct event_visitor *visitor)
{
	const struct libpfm *library = get_library(catalog);

	for (int id = 0; library && id < MAX_LIBRARY_PMUS; id++) {
		pfm_pmu_info_t pmu = { .size = sizeof(pmu) };

		if (library->pfm_get_pmu_info((pfm_pmu_t)id, &pmu) != PFM_SUCCESS ||
		    !pmu.is_present || pmu.type == PFM_PMU_TYPE_OS_GENERIC)
			continue;
		for (int i = pmu.first_event; i >= 0; i = library->pfm_get_event_next(i))
			visit_event(library, i, pmu.name, visitor);
	}
}

#else

int event_resolve_libpfm(const struct event_request *request, struct error *err)
{
	(void)request;
	(void)err;
	return 0;
}

void event_visit_libpfm(struct event_catalog *catalog, const struct event_visitor *visitor)
{
	(void)catalog;
	(void)visitor;
}

#endif
