/* The constants of a ring page, for those who take one apart or build one. */
#pragma once

#include <stdint.h>

#define COMMIT_AT 8
#define COMMIT_LOST (UINT32_C(1) << 31)
#define COMMIT_LOST_STORED (UINT32_C(1) << 30)

enum entry_type {
	ENTRY_LONG = 0,
	ENTRY_PADDING = 29,
	ENTRY_EXTEND = 30,
	ENTRY_STAMP = 31,
};
