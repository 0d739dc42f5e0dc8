/*
 * When to test pairs of runs that arrive one by one, and how strictly.
 *
 * Testing after every pair would give chance many tries. So the looks are planned before the first
 * run, and they share alpha equally. With at most 40 pairs and an alpha of 0.05, they come after 6,
 * 10, 16, 26 and 40 pairs, each at 0.01. By Bonferroni's inequality, the chance that any look errs
 * is then at most 0.05, however the looks depend on each other. That holds for a false alarm and
 * for a false pass alike.
 */
#pragma once

#include "format/base/util.h"

/* After how many pairs the first look beyond @pairs comes. The last is at @max_pairs. */
size_t sequential_next_look(size_t pairs, size_t max_pairs);
/* Each look's share of @alpha. */
double sequential_look_alpha(double alpha, size_t max_pairs);
/* Whether the new side runs first in the pair with this index, from 0. */
bool sequential_new_is_first(size_t pair);
