/* Counts, sums and histograms by key. Wherever they were summed, they are shown from here. */
#pragma once

#include "abi/rows.h"
#include "base/intern.h"
#include "event/format.h"
#include "event/histogram.h"

/* The type of a key's field that is the number of one of its table's `stacks`. */
#define ROW_STACK_TYPE "stack"

struct row_bucket {
	u32 bucket;
	u64 count;
};

struct row {
	struct bytes key; /* empty in the rest */
	struct row_totals totals;
	VECTOR(struct row_bucket) buckets;
	u64 earlier_count; /* as of row_table_mark() */
};

struct row_table {
	/* Whose rows these are: an event's or a window's. */
	const struct stream *stream;
	const char *window;

	struct format *key;    /* each field is named by its expression */
	char *sum, *histogram; /* the expressions; each may be NULL */
	bool has_durations;    /* in place of a histogram of the user's */
	bool sum_is_signed;
	u64 top; /* how many rows to show; 0 for the default */

	struct interner keys;	/* numbered as the rows are */
	struct interner stacks; /* names, innermost first, each ended by a NUL */
	VECTOR(struct row) rows;
	struct row rest; /* the hits whose key is not known */
};

typedef VECTOR(struct row_table *) row_table_vector;
typedef VECTOR(const struct row *) row_vector;

void row_table_free(struct row_table *table);

/* Zeroes the sums, so that they can be read afresh. */
void row_table_clear(struct row_table *table);
/* Adds hits that lie in one bucket. KEY is laid out as the table says, or NULL for the rest. */
void row_table_add(struct row_table *table, const void *key, u32 bucket,
		   const struct row_totals *totals);
/* Adds to the rest whatever ALL has beyond the rows. */
void row_table_complete(struct row_table *table, const struct histogram_counts *all);
/* Begins a new interval for rates. */
void row_table_mark(struct row_table *table);

u64 row_table_count(const struct row_table *table);
/* Appends the rows that have a key, the largest sum or else count first. */
void row_table_sort(const struct row_table *table, row_vector *sorted);

/* Fills COUNTS, and returns how many values they leave out for being negative. */
u64 row_histogram(const struct row *row, struct histogram_counts *counts);
