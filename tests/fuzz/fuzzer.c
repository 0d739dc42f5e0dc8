/* libFuzzer's entry point. One program holds every target, and $FUZZ_TARGET names one. */
#include <stdio.h>

#include "tests/fuzz/targets.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const char *name = getenv("FUZZ_TARGET");

	for (const struct fuzz_target *target = fuzz_targets; name && target->name; target++) {
		if (strcmp(target->name, name) == 0) {
			target->run((struct bytes){ (const char *)data, size });
			return 0;
		}
	}
	(void)fputs("set FUZZ_TARGET to the name of a directory in " FUZZ_CASES "\n", stderr);
	abort();
}
