#include "symbols/ranges.h"

#include "base/log.h"
#include "base/memory.h"

#include <search.h>

/* The ranges in a tree are disjoint, so calling overlapping ones equal is a valid order. */
static int compare_ranges(const void *left, const void *right)
{
	const struct range *a = left, *b = right;

	return a->start >= b->end ? 1 : -(a->end <= b->start);
}

static struct range *overlapping(const struct ranges *ranges, const struct range *range)
{
	struct range **node = tfind(range, &ranges->tree, compare_ranges);

	return node ? *node : NULL;
}

static void insert(struct ranges *ranges, struct range range)
{
	if (range.start < range.end &&
	    !tsearch(xmemdup(&range, sizeof(range)), &ranges->tree, compare_ranges))
		log_fatal("out of memory");
}

void ranges_deinit(struct ranges *ranges)
{
	tdestroy(TAKE(ranges->tree), free);
}

struct visitor {
	void (*visit)(const struct range *range, void *argument);
	void *argument;
};

static void visit_node(const void *node, VISIT turn, void *untyped)
{
	const struct visitor *visitor = untyped;

	if (turn == postorder || turn == leaf)
		visitor->visit(*(struct range *const *)node, visitor->argument);
}

void ranges_each(const struct ranges *ranges,
		 void (*visit)(const struct range *range, void *argument), void *argument)
{
	twalk_r(ranges->tree, visit_node, &(struct visitor){visit, argument});
}

static void copy_range(const struct range *range, void *copy)
{
	insert(copy, *range);
}

struct ranges ranges_copy(const struct ranges *ranges)
{
	struct ranges copy = {};

	ranges_each(ranges, copy_range, &copy);
	return copy;
}

void ranges_put(struct ranges *ranges, struct range range)
{
	for (struct range *old; range.start < range.end && (old = overlapping(ranges, &range));) {
		struct range below = *old, above = *old;

		below.end = range.start;
		above.start = range.end;
		tdelete(old, &ranges->tree, compare_ranges);
		insert(ranges, below);
		insert(ranges, above);
		free(old);
	}
	insert(ranges, range);
}

const struct range *ranges_at(const struct ranges *ranges, u64 address)
{
	return overlapping(ranges, &(struct range){address, address + 1});
}
