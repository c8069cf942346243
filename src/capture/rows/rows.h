/*
 * The rows of `weir stat`. This source owns the kernel's table and reads it. The sources of probes
 * and of windows know where and when there is a hit, and load their programs through it.
 */
#pragma once

#include "capture/rows/recipe.h"
#include "capture/tracer.h"

/* For a probe or a planned window; NULL if it has no rows. */
const struct row_recipe *rows_recipe(const struct tracer *tracer, const void *subject);
/* The size of every hit of this run. */
u32 rows_hit_size(const struct tracer *tracer);

/* Loads and attaches a program that adds up the hit which FRONT leaves above the slots. */
struct error *rows_load(struct tracer *tracer, const struct row_recipe *recipe,
			const struct front *front, struct attachment attachment);

/* All tables, with what the kernel has summed until now. */
const row_table_vector *rows_read(struct tracer *tracer);
