/* Percentiles, random choice and a test of significance. The same input gives the same answer. */
#pragma once

#include "base/vector.h"

/* A number below BOUND. STATE may start as anything. */
u64 random_below(u64 *state, u64 bound);

typedef VECTOR(double) number_vector;

void numbers_sort(number_vector *numbers);
/* The least of the SORTED numbers that PERCENT of all do not exceed; 0 if there are none. */
double numbers_percentile(const number_vector *sorted, double percent);

/* One row for each subject, and a column for each thing that was measured. */
struct measurements {
	float *values;
	size_t rows;
	size_t columns;
};

/*
 * Asks of each column whether it is higher in the first TREATED rows than in the others, and gives
 * in P_VALUES the chance that as many rows drawn at random would stand out as much in any column at
 * all. This is Westfall and Young's permutation test: it assumes no distribution, and allows for
 * the number of columns and for their being related. The values are overwritten.
 */
void test_by_permutation(struct measurements table, size_t treated, double *p_values);
