/* Lists the members of a zip archive in memory. unwrap.c unpacks them. */
#pragma once

#include "format/base/buffer.h"

#define ZIP_STORED 0
#define ZIP_DEFLATED 8

struct zip_member {
	struct bytes name;
	struct bytes data; /* as stored; it may be cut short */
	uint64_t method;
	int64_t crc; /* UNKNOWN if the archive is cut off before it */
	bool encrypted;
	bool cut_off;
};

/* Zeroed, it is empty. It borrows from the archive. */
struct zip {
	ARRAY(struct zip_member) members; /* without directories and macOS's side files */
	bool directory_lost;
};

bool zip_recognize(struct bytes head);
/* Call zip_deinit() after a failure too. */
int zip_init(struct zip *zip, struct bytes file, struct error *err);
void zip_deinit(struct zip *zip);
