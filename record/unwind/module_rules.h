/* What the unwinder asks of a module, beside what module.h offers to all. */
#pragma once

#include "record/unwind/rule.h"

struct module;

/* No two modules of one library have the same number, even after one was destroyed. */
uint64_t module_serial(const struct module *module);
const struct machine *module_machine(const struct module *module);
/* As cfi_rule(), from whichever section has one. */
void module_rule(const struct module *module, uint64_t address, struct rule *ret);
/* Whether @address is in the few instructions where a process begins. */
bool module_is_entry(const struct module *module, uint64_t address);
/* The symbol that covers @address, as it is in the file, or NULL. */
const char *module_symbol(const struct module *module, uint64_t address);
