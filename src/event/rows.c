#include "event/rows.h"

void row_table_free(struct row_table *table)
{
	vector_each(row, &table->rows)
		vector_deinit(&row->buckets);
	vector_deinit(&table->rest.buckets);
	vector_deinit(&table->rows);
	interner_deinit(&table->keys);
	interner_deinit(&table->stacks);
	format_free(table->key);
	free(table->sum);
	free(table->histogram);
	free(table);
}

static void row_clear(struct row *row)
{
	row->totals = (struct row_totals){};
	row->buckets.count = 0;
}

void row_table_clear(struct row_table *table)
{
	vector_each(row, &table->rows)
		row_clear(row);
	row_clear(&table->rest);
}

static struct row *row_of(struct row_table *table, const void *key)
{
	u32 number = intern(&table->keys, key, table->key->size);

	if (number == table->rows.count)
		vector_push(&table->rows, {interned(&table->keys, number)});
	return &table->rows.items[number];
}

static struct row_bucket *bucket_of(struct row *row, u32 bucket)
{
	vector_each(each, &row->buckets)
		if (each->bucket == bucket)
			return each;
	return vector_push(&row->buckets, {bucket});
}

void row_table_add(struct row_table *table, const void *key, u32 bucket,
		   const struct row_totals *totals)
{
	struct row *row = key ? row_of(table, key) : &table->rest;

	row->totals.count += totals->count;
	row->totals.sum += totals->sum;
	row->totals.value_sum += totals->value_sum;
	row->totals.value_max = MAX(row->totals.value_max, totals->value_max);
	if (table->histogram || table->has_durations)
		bucket_of(row, bucket)->count += totals->count;
}

static void subtract(struct histogram_counts *counts, const struct row *row)
{
	counts->sum -= row->totals.value_sum;
	vector_each(each, &row->buckets)
		counts->buckets[each->bucket] -= MIN(each->count, counts->buckets[each->bucket]);
}

void row_table_complete(struct row_table *table, const struct histogram_counts *all)
{
	struct histogram_counts missing = *all;

	vector_each(row, &table->rows)
		subtract(&missing, row);
	subtract(&missing, &table->rest);
	for (u32 bucket = 0; bucket < HISTOGRAM_BUCKETS; bucket++) {
		if (!missing.buckets[bucket])
			continue;
		row_table_add(table, NULL, bucket,
			      &(struct row_totals){missing.buckets[bucket], 0, missing.sum,
						   MIN(all->max, histogram_bucket_high(bucket))});
		missing.sum = 0;
	}
}

void row_table_mark(struct row_table *table)
{
	vector_each(row, &table->rows)
		row->earlier_count = row->totals.count;
	table->rest.earlier_count = table->rest.totals.count;
}

u64 row_table_count(const struct row_table *table)
{
	u64 count = table->rest.totals.count;

	vector_each(row, &table->rows)
		count += row->totals.count;
	return count;
}

/* Equal rows go by their keys, so that a live table holds still. */
static int compare_rows(const void *one, const void *other, void *untyped)
{
	const struct row *a = *(const struct row *const *)one;
	const struct row *b = *(const struct row *const *)other;
	const struct row_table *table = untyped;
	int by_sum = table->sum_is_signed ? COMPARE((s64)b->totals.sum, (s64)a->totals.sum)
					  : COMPARE(b->totals.sum, a->totals.sum);

	return by_sum		 ?: COMPARE(b->totals.count, a->totals.count)
			 ?: memcmp(a->key.data, b->key.data, a->key.size);
}

void row_table_sort(const struct row_table *table, row_vector *sorted)
{
	vector_each(row, &table->rows)
		if (row->totals.count)
			vector_push(sorted, row);
	if (sorted->count)
		qsort_r(sorted->items, sorted->count, sizeof(const struct row *), compare_rows,
			(void *)table);
}

u64 row_histogram(const struct row *row, struct histogram_counts *counts)
{
	u64 negative = 0;

	*counts = (struct histogram_counts){row->totals.value_sum, row->totals.value_max};
	vector_each(each, &row->buckets) {
		if (each->bucket < HISTOGRAM_BUCKETS)
			counts->buckets[each->bucket] = each->count;
		else
			negative = each->count;
	}
	return negative;
}
