/* What pcicfg and mmio share: finding PCI functions, and reading them without waking them. */
#pragma once

#include "record/registers/access.h"

int pci_find(const struct register_search *search, struct error *err);
/* @size is 2, 4 or 8 bytes. */
int pci_read_config(struct register_device *device, uint64_t offset, size_t size, uint64_t *ret,
		    struct error *err);
/* Calls @fetch if the function is awake, and checks that the value really came from it. */
enum read_status pci_read(struct register_probe *probe,
			  int (*fetch)(struct register_probe *probe, uint64_t *ret,
				       struct error *err),
			  uint64_t *ret, struct error *err);
