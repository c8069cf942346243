#include "analysis/blame.h"

#define LONGEST_CHAIN 64

struct charge {
	struct holder holder;
	struct index_range range;
};

typedef VECTOR(struct charge) charge_vector;

static const struct track *track_of(const struct analysis *analysis, const struct holder *holder)
{
	if (!holder->is_known || holder->kind != CAUSE_TASK)
		return NULL;
	return timeline_find(&analysis->timeline,
			     lexicon_thread(&analysis->lexicon, holder->thread)->tid);
}

static const struct wait *sleep_behind(const struct analysis *analysis, const struct charge *charge)
{
	const struct track *track = track_of(analysis, &charge->holder);

	if (!track)
		return NULL;
	waits_each(wait, track, charge->range) {
		u64 length = range_length(range_overlap(wait->range, charge->range));

		if (wait->state == STATE_BLOCKED && track_of(analysis, &wait->holder) &&
		    length > range_length(charge->range) / 2)
			return wait;
	}
	return NULL;
}

static struct charge follow_wakers(const struct analysis *analysis, const struct segment *segment)
{
	struct charge charge = {segment->wait->holder, segment->range};

	for (int link = 0; segment->state == STATE_BLOCKED && link < LONGEST_CHAIN; link++) {
		const struct wait *sleep = sleep_behind(analysis, &charge);

		if (!sleep)
			break;
		charge = (struct charge){sleep->holder, range_overlap(sleep->range, charge.range)};
	}
	return charge;
}

/* Equal names are equal pointers, and aligned enough to leave room for the kind. */
static u64 identity_of(const struct lexicon *lexicon, const struct holder *holder)
{
	if (!holder->is_known)
		return 0;
	return holder->kind + (uintptr_t)(holder->kind == CAUSE_TASK
						  ? lexicon_thread(lexicon, holder->thread)->comm
						  : holder->interrupt);
}

/* Of STACKS, the heaviest one's innermost function that three quarters of them pass through. */
static u32 main_function(const struct lexicon *lexicon, const struct tallies *stacks, u32 stack)
{
	struct chain chain = lexicon_stack(lexicon, stack);

	for (size_t place = 0; place < chain.count; place++) {
		u64 weight = 0;

		if (!lexicon_is_blamable(lexicon, chain.functions[place]))
			continue;
		vector_each(tally, &stacks->all) {
			struct chain other = lexicon_stack(lexicon, tally->key);

			if (chain_find(other, chain.functions[place]) < other.count)
				weight += tally->weight;
		}
		if (weight >= stacks->weight / 4 * 3)
			return chain.functions[place];
	}
	return lexicon_site(lexicon, stack);
}

static void find_activity(struct culprit *culprit, const struct analysis *analysis,
			  const charge_vector *charges)
{
	SCOPED(vector_deinit) segment_vector segments = {};
	SCOPED(tallies_deinit) struct tallies states = {}, stacks = {};
	u64 waited = 0;

	vector_each(charge, charges) {
		const struct track *track = track_of(analysis, &charge->holder);

		waited += range_length(charge->range);
		if (track)
			segments_add(&segments, analysis, track, charge->range, false);
	}
	/* Being kept from a CPU says nothing of its own about what the task was busy with. */
	vector_each(segment, &segments)
		tallies_add(&states, segment->state == STATE_BLOCKED ? STATE_BLOCKED : STATE_ON_CPU,
			    1, range_length(segment->range));
	culprit->state = tallies_heaviest(&states).key;
	vector_each(segment, &segments)
		if ((segment->state == STATE_BLOCKED) == (culprit->state == STATE_BLOCKED))
			tallies_add(&stacks, segment->stack, 1, range_length(segment->range));

	culprit->was_seen = states.weight > waited / 10;
	if (culprit->was_seen)
		culprit->holder.stack = tallies_heaviest(&stacks).key;
	else
		tallies_deinit(&stacks);
	culprit->function = main_function(&analysis->lexicon, &stacks, culprit->holder.stack);
}

struct culprit blame(const struct analysis *analysis, const struct segment *waits, size_t count)
{
	SCOPED(vector_deinit) charge_vector charges = {}, chosen = {};
	SCOPED(tallies_deinit) struct tallies identities = {}, threads = {};
	struct culprit culprit = {.function = NO_FUNCTION};
	u64 longest = 0;

	for (const struct segment *wait = waits; count--; wait++) {
		struct charge *charge = vector_push(&charges, follow_wakers(analysis, wait));

		tallies_add(&identities, identity_of(&analysis->lexicon, &charge->holder), 1,
			    range_length(wait->range));
	}

	struct tally most = tallies_heaviest(&identities);

	vector_each(charge, &charges) {
		if (identity_of(&analysis->lexicon, &charge->holder) != most.key)
			continue;
		vector_push(&chosen, *charge);
		tallies_add(&threads, charge->holder.thread, 1, range_length(charge->range));
	}

	u32 thread = tallies_heaviest(&threads).key;

	vector_each(charge, &chosen) {
		if (charge->holder.thread == thread && range_length(charge->range) >= longest) {
			longest = range_length(charge->range);
			culprit.holder = charge->holder;
		}
	}
	culprit.share = most.weight ? (double)most.weight / (double)identities.weight : 0;
	if (culprit.holder.is_known && culprit.holder.kind == CAUSE_TASK)
		find_activity(&culprit, analysis, &chosen);
	return culprit;
}
