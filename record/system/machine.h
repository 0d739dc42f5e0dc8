/* Small text files in sysfs and /proc that describe the machine, and the list of its GPUs. */
#pragma once

#include <glob.h>

#include "format/base/bytes.h"

/* A connector such as card0-DP-1 matches too, but its device has no driver. */
#define MACHINE_GPUS "/sys/class/drm/card*/device"

/* Enough for the first CPU in /proc/cpuinfo. Reading on would make the kernel visit every CPU. */
struct file_head {
	char data[1024];
};

/* Borrowed, and empty where the device has none. */
struct machine_gpu {
	struct bytes driver;
	struct bytes pci_id;
	struct bytes pci_address;
};

/* The start of the file @directory/@name, trimmed, or nothing. It borrows from @head. */
struct bytes machine_read(const char *directory, const char *name, struct file_head *head);
/* The value in the first line of the form "KEY SEPARATOR VALUE", or nothing. */
struct bytes machine_find_value(struct bytes text, const char *key, char separator);
/* Whether @pattern matches anything below @root, which is taken literally. Needs globfree(). */
bool machine_glob(const char *root, const char *pattern, glob_t *ret);
/* Reads a match of MACHINE_GPUS without waking it. False if it is no GPU. */
bool machine_read_gpu(const char *directory, struct file_head *head, struct machine_gpu *ret);
