/* Which CPUs are online, and in which socket. */
#pragma once

#include "format/base/buffer.h"

typedef ARRAY(int) cpu_list;

/* Appends the CPUs of a list such as "0-3,8". */
int cpu_list_parse(struct bytes text, cpu_list *ret, struct error *err);
int cpu_list_online(const char *sysroot, cpu_list *ret, struct error *err);
/*
 * For a caller that asks at every poll: the first opens the list of online CPUs and returns a
 * descriptor or -1, and the second reads that list again.
 */
int cpu_list_open_online(const char *sysroot, struct error *err);
bool cpu_list_reread(int fd, cpu_list *list);
bool cpu_list_has(const cpu_list *list, int cpu);
/* The CPU's socket, or UNKNOWN. */
int64_t cpu_socket(const char *sysroot, int cpu);
