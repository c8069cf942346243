/* An area that holds a struct histogram_counts for each CPU. */
#pragma once

#include "runtime/runtime.h"

struct error *histogram_area_init(struct area *area, const struct runtime *runtime);
/* Adds a value as a program would. */
void histogram_area_add(const struct area *area, u64 value);
/* Replaces COUNTS with the sum over all CPUs. Programs may be adding to it meanwhile. */
void histogram_area_read(const struct area *area, struct histogram_counts *counts);
