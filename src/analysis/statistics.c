#include "analysis/statistics.h"

#include <math.h>

#define PERMUTATIONS 1999
/* Sums of the same scores in another order must count as a tie. */
#define ROUNDING 1e-3F

u64 random_below(u64 *state, u64 bound)
{
	u64 mixed = *state += 0x9e3779b97f4a7c15ULL;

	mixed = (mixed ^ mixed >> 30) * 0xbf58476d1ce4e5b9ULL;
	mixed = (mixed ^ mixed >> 27) * 0x94d049bb133111ebULL;
	return (mixed ^ mixed >> 31) % bound;
}

static int by_value(const void *left, const void *right)
{
	return COMPARE(*(const double *)left, *(const double *)right);
}

void numbers_sort(number_vector *numbers)
{
	vector_sort(numbers, by_value);
}

double numbers_percentile(const number_vector *sorted, double percent)
{
	size_t rank = ceil((double)sorted->count * percent / 100);

	return sorted->count ? sorted->items[MAX(rank, 1) - 1] : 0;
}

/* Gives the column a mean of 0 and a deviation of 1, so that columns can be compared. */
static void standardize(struct measurements table, size_t column)
{
	float *first = table.values + column;
	double mean = 0, variance = 0;

	for (size_t row = 0; row < table.rows; row++)
		mean += first[row * table.columns];
	mean /= table.rows;
	for (size_t row = 0; row < table.rows; row++)
		variance += pow(first[row * table.columns] - mean, 2) / table.rows;
	for (size_t row = 0; row < table.rows; row++) {
		float *value = &first[row * table.columns];

		*value = variance > 0 ? (*value - mean) / sqrt(variance) : 0;
	}
}

static void sum_rows(struct measurements table, const size_t *rows, size_t count, float *sums)
{
	memset(sums, 0, table.columns * sizeof(*sums));
	for (size_t i = 0; i < count; i++) {
		const float *row = table.values + rows[i] * table.columns;

		for (size_t column = 0; column < table.columns; column++)
			sums[column] += row[column];
	}
}

static void shuffle_front(size_t *rows, size_t count, size_t front, u64 *state)
{
	for (size_t i = 0; i < front; i++) {
		size_t pick = i + random_below(state, count - i), row = rows[pick];

		rows[pick] = rows[i];
		rows[i] = row;
	}
}

void test_by_permutation(struct measurements table, size_t treated, double *p_values)
{
	AUTO_FREE size_t *rows = xcalloc(table.rows, sizeof(*rows));
	AUTO_FREE float *observed = xcalloc(table.columns, sizeof(*observed));
	AUTO_FREE float *drawn = xcalloc(table.columns, sizeof(*drawn));
	u64 state = 0;

	for (size_t row = 0; row < table.rows; row++)
		rows[row] = row;
	for (size_t column = 0; column < table.columns; column++) {
		standardize(table, column);
		p_values[column] = 1;
	}
	sum_rows(table, rows, treated, observed);

	for (int round = 0; round < PERMUTATIONS; round++) {
		float highest = -INFINITY;

		shuffle_front(rows, table.rows, treated, &state);
		sum_rows(table, rows, treated, drawn);
		for (size_t column = 0; column < table.columns; column++)
			highest = MAX(highest, drawn[column]);
		for (size_t column = 0; column < table.columns; column++)
			p_values[column] += highest >= observed[column] - ROUNDING;
	}
	for (size_t column = 0; column < table.columns; column++)
		p_values[column] /= PERMUTATIONS + 1;
}
