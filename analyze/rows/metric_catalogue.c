/* The generated catalogue of metrics. */
#include "analyze/rows/metric_catalogue.h"

#include <fnmatch.h>

const struct metric_info metric_catalogue[] = {
#include "metrics.inc"
};

const size_t metric_catalogue_size = ARRAY_SIZE(metric_catalogue);

const struct metric_info *metric_catalogue_find(const char *name)
{
	static const struct metric_info unknown = { .name = "*" };

	for (size_t i = 0; i < metric_catalogue_size; i++)
		if (fnmatch(metric_catalogue[i].name, name, 0) == 0)
			return &metric_catalogue[i];
	return &unknown;
}
