#include "analysis/tally.h"

void tallies_deinit(struct tallies *tallies)
{
	vector_deinit(&tallies->all);
	table_deinit(&tallies->places);
	*tallies = (struct tallies){};
}

/* The table holds each place plus one, since it cannot hold a zero. */
static uintptr_t place_after(const struct tallies *tallies, u64 key)
{
	return (uintptr_t)table_get(&tallies->places, key);
}

size_t tallies_add(struct tallies *tallies, u64 key, u64 count, u64 weight)
{
	uintptr_t after = place_after(tallies, key);

	if (!after) {
		vector_push(&tallies->all, {key});
		after = tallies->all.count;
		table_put(&tallies->places, key, (void *)after);
	}
	tallies->all.items[after - 1].count += count;
	tallies->all.items[after - 1].weight += weight;
	tallies->count += count;
	tallies->weight += weight;
	return after - 1;
}

size_t tallies_place(const struct tallies *tallies, u64 key)
{
	return place_after(tallies, key) - 1;
}

struct tally tallies_get(const struct tallies *tallies, u64 key)
{
	size_t place = tallies_place(tallies, key);

	return place < tallies->all.count ? tallies->all.items[place] : (struct tally){key};
}

static int by_rank(const void *left, const void *right)
{
	const struct tally *a = left, *b = right;

	return COMPARE(b->weight, a->weight) ?: COMPARE(b->count, a->count) ?: COMPARE(a->key, b->key);
}

struct tally tallies_heaviest(const struct tallies *tallies)
{
	const struct tally *best = NULL;

	vector_each(tally, &tallies->all)
		if (!best || by_rank(tally, best) < 0)
			best = tally;
	return best ? *best : (struct tally){};
}

void tallies_rank(struct tallies *tallies)
{
	table_deinit(&tallies->places);
	vector_sort(&tallies->all, by_rank);
}
