#include "analysis/flame.h"

#define DEEPEST 512

struct merger {
	const struct lexicon *lexicon;
	flame_nodes nodes;
	size_t limit;
	double least[FLAME_VALUES]; /* a node needs one of these */
};

static u32 function_at(const struct lexicon *lexicon, const struct flame_stack *stack, u32 depth)
{
	struct chain chain = lexicon_stack(lexicon, stack->stack);

	return depth < chain.count ? chain.functions[chain.count - 1 - depth] : NO_FUNCTION;
}

static int from_the_root(const void *left, const void *right, void *lexicon)
{
	struct chain a = lexicon_stack(lexicon, ((const struct flame_stack *)left)->stack);
	struct chain b = lexicon_stack(lexicon, ((const struct flame_stack *)right)->stack);

	for (; a.count && b.count; a.count--, b.count--)
		if (a.functions[a.count - 1] != b.functions[b.count - 1])
			return COMPARE(a.functions[a.count - 1], b.functions[b.count - 1]);
	return COMPARE(a.count, b.count);
}

/* The stacks from FIRST to END agree above DEPTH. Returns false if there are too many nodes. */
static bool merge(struct merger *merger, struct flame_stack *first, const struct flame_stack *end,
		  u32 depth)
{
	for (struct flame_stack *next = first; first < end && depth < DEEPEST; first = next) {
		struct flame_node node = {depth, function_at(merger->lexicon, first, depth)};
		bool is_wide = false;

		for (; next < end && function_at(merger->lexicon, next, depth) == node.function;
		     next++)
			for (size_t i = 0; i < FLAME_VALUES; i++)
				node.values[i] += next->values[i];
		for (size_t i = 0; i < FLAME_VALUES; i++)
			is_wide |= node.values[i] > merger->least[i];
		if (!is_wide || node.function == NO_FUNCTION)
			continue;
		if (merger->nodes.count == merger->limit)
			return false;
		vector_push(&merger->nodes, node);
		for (struct flame_stack *stack = first; stack < next; stack++)
			stack->node = merger->nodes.count;
		if (!merge(merger, first, next, depth + 1))
			return false;
	}
	return true;
}

flame_nodes flame_merge(const struct lexicon *lexicon, flame_stacks *stacks, size_t limit)
{
	struct merger merger = {lexicon, .limit = limit};

	if (!stacks->count)
		return merger.nodes;
	qsort_r(stacks->items, stacks->count, sizeof(*stacks->items), from_the_root,
		(void *)lexicon);

	/* Begins with what would be far less than a pixel even when zoomed in. */
	vector_each(stack, stacks)
		for (size_t i = 0; i < FLAME_VALUES; i++)
			merger.least[i] += stack->values[i] / 1e6;
	while (!merge(&merger, stacks->items, stacks->items + stacks->count, 0)) {
		merger.nodes.count = 0;
		vector_each(stack, stacks)
			stack->node = 0;
		for (size_t i = 0; i < FLAME_VALUES; i++)
			merger.least[i] *= 2;
	}
	return merger.nodes;
}
