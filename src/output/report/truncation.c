#include "output/report/truncation.h"

#include "base/text.h"
#include "event/truncation.h"

#define SHARE_WORTH_SAYING 0.01

static enum truncation cause_of(const struct lexicon *lexicon, struct chain chain)
{
	if (!chain_is_truncated(lexicon, chain))
		return CUT_NOWHERE;

	const char *cause = lexicon_function(lexicon, chain.functions[chain.count - 1])->source;
	enum truncation cut = CUT_COUNT - 1;

	while (cut && !text_is(cause, truncations[cut].cause))
		cut--;
	return cut;
}

void caveats_add_truncation(string_vector *caveats, const struct analysis *analysis)
{
	u64 counts[CUT_COUNT] = {}, all = 0;
	enum truncation commonest = CUT_NOWHERE + 1;

	vector_each(profile, &analysis->profiles) {
		if (!profile->stream->has_stacks)
			continue;
		vector_each(tally, &profile->stacks.all) {
			struct chain chain = lexicon_stack(&analysis->lexicon, key_low(tally->key));

			counts[cause_of(&analysis->lexicon, chain)] += tally->count;
		}
		all += profile->stacks.count;
	}
	for (enum truncation cut = commonest; cut < CUT_COUNT; cut++)
		commonest = counts[cut] > counts[commonest] ? cut : commonest;

	u64 cut_count = all - counts[CUT_NOWHERE];
	double share = (double)cut_count / (double)MAX(all, 1);

	if (share >= SHARE_WORTH_SAYING)
		vector_push(caveats,
			    xasprintf("%.0f%% of the stacks are truncated, %s%s. %s", 100 * share,
				      counts[commonest] < cut_count ? "most often " : "",
				      truncations[commonest].cause, truncations[commonest].advice));
}
