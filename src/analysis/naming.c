#include "analysis/naming.h"

#include <strings.h>

#define LABEL_PICKS 4 /* of each span */

struct tallies labels_served(const span_vector *spans, bool only_queued, u64 *total)
{
	struct tallies labels = {};

	*total = 0;
	vector_each(span, spans) {
		if (only_queued && !span->is_queued)
			continue;
		*total += span->time;
		for (u64 pick = 0; pick < LABEL_PICKS; pick++) {
			const struct kept_window *request = track_request_at(
				span->track, span->range.start + range_length(span->range) /
									 (2 * LABEL_PICKS) *
									 (2 * pick + 1));

			if (request && *request->label)
				tallies_add(&labels, (uintptr_t)request->label, 1,
					    span->time / LABEL_PICKS);
		}
	}
	tallies_rank(&labels);
	return labels;
}

const char *label_mostly_served(const span_vector *spans)
{
	u64 total;
	SCOPED(tallies_deinit) struct tallies labels = labels_served(spans, false, &total);
	const struct tally *first = labels.all.items;

	return labels.count && first->weight > total / 2 ? (const char *)(uintptr_t)first->key
							 : NULL;
}

u32 function_to_name(const struct analysis *analysis, const span_vector *spans, u32 stack,
		     u32 function)
{
	const struct lexicon *lexicon = &analysis->lexicon;
	struct chain chain = lexicon_stack(lexicon, stack);
	const char *label = label_mostly_served(spans);
	/* What called a function without a name says less than what that calls. */
	u32 best = function != NO_FUNCTION && lexicon_is_blamable(lexicon, function) ? NO_FUNCTION
										     : function;

	for (size_t place = chain_find(chain, function); place < chain.count; place++) {
		const struct function *caller = lexicon_function(lexicon, chain.functions[place]);

		if (!lexicon_is_blamable(lexicon, chain.functions[place]))
			continue;
		if (label && strlen(label) > 2 && !strncasecmp(caller->name, label, strlen(label)))
			best = chain.functions[place];
		else if (best == NO_FUNCTION && (caller->is_typed || caller->name[0] != '_'))
			best = chain.functions[place];
	}
	return best == NO_FUNCTION ? function : best;
}

u32 function_behind_stacks(const struct lexicon *lexicon, const struct tallies *stacks, u32 stack)
{
	struct chain chain = lexicon_stack(lexicon, stack);
	u32 site = lexicon_site(lexicon, stack);

	for (size_t place = 0; place < chain.count; place++) {
		u64 weight = 0;

		if (!lexicon_can_replace(lexicon, chain.functions[place], site))
			continue;
		vector_each(tally, &stacks->all) {
			struct chain other = lexicon_stack(lexicon, tally->key);

			if (chain_find(other, chain.functions[place]) < other.count)
				weight += tally->weight;
		}
		if (weight >= stacks->weight / 4 * 3)
			return chain.functions[place];
	}
	return site;
}
