#include "analysis/blame.h"

#include "analysis/tally.h"

static const char *comm_of(const struct analysis *analysis, const struct track *track)
{
	return lexicon_thread(&analysis->lexicon, track->thread)->comm;
}

bool queue_is_crowd(const struct track *track, struct index_range range)
{
	u64 quarter = range_length(range) / 4;
	int busy = 0;

	/* The request's own read ends the range. */
	for (u64 i = 0; i < 4 && quarter; i++) {
		struct index_range part = {.start = range.start + i * quarter,
					   .end = range.start + (i + 1) * quarter - 1};

		busy += track_count(&track->reads, part) > 0;
	}
	return busy >= 3;
}

/* NULL if the chain is full. */
static struct chain_step *add_step(struct step_chain *chain, const struct span *span, u32 function,
				   u64 time)
{
	if (chain->count == CHAIN_STEPS)
		return NULL;
	chain->steps[chain->count] = (struct chain_step){*span, time, function};
	return &chain->steps[chain->count++];
}

static void describe_queue(struct chain_step *step, const span_vector *spans)
{
	u64 total;
	SCOPED(tallies_deinit) struct tallies labels = labels_served(spans, true, &total);

	for (size_t i = 0; i < MIN(labels.all.count, STEP_SHARES); i++) {
		step->ahead[i].label = (const char *)(uintptr_t)labels.all.items[i].key;
		step->ahead[i].share = (double)labels.all.items[i].weight / (double)MAX(total, 1);
	}
}

static bool has_served_others(const span_vector *spans)
{
	vector_each(span, spans) {
		const struct track *track = span->track;
		/* The request's own turn ends its span. */
		struct index_range before = {.start = span->range.start,
					     .end = span->range.end - 1};

		if (track_count(&track->reads, before) || track_count(&track->ends, before))
			return true;
	}
	return false;
}

/* Adds the step for SPANS, after one for the queue that they mostly caused, if they did. */
static struct chain_step *add_steps(struct step_chain *chain, const span_vector *spans,
				    u32 function, u32 stack, u64 time)
{
	const struct span *longest = spans->items;
	u64 queued = 0, retried = 0, total = spans_time(spans);

	vector_each(span, spans) {
		queued += span->is_queued ? span->time : 0;
		retried += span->wait && span->wait->is_retried ? span->time : 0;
		if (COMPARE(span->stack == stack, longest->stack == stack) * 2 +
			    COMPARE(!!span->note, !!longest->note) * 4 +
			    COMPARE(span->time, longest->time) >
		    0)
			longest = span;
	}

	struct chain_step *step;

	if (queued > total / 2) {
		struct span queue =
			span_of_queue(&(struct leg){longest->range, .track = longest->track});

		if (!(step = add_step(chain, &queue, NO_FUNCTION, part_of(time, queued, total))))
			return NULL;
		describe_queue(step, spans);
		step->is_crowd = longest->mechanism == MECHANISM_QUEUE;
		step->is_alone = step->is_crowd && !has_served_others(spans);
		if (step->is_crowd)
			return step;
	}
	if ((step = add_step(chain, longest, function, time))) {
		step->span.stack = stack;
		step->is_retried = retried > total / 2;
		step->label = label_mostly_served(spans);
	}
	return step;
}

/*
 * Keeps the spans of the kind that has most of the time, among those of one state or of the others.
 */
static span_vector main_kind(const struct inquiry *inquiry, const char *comm, bool is_runnable)
{
	const struct analysis *analysis = inquiry->analysis;
	SCOPED(tallies_deinit) struct tallies kinds = {};
	span_vector chosen = {};

	for (int pass = 0; pass < 2; pass++) {
		u64 kind = tallies_heaviest(&kinds).key;

		vector_each(span, &inquiry->behind) {
			bool is_unseen = span->mechanism == MECHANISM_UNKNOWN && !span->wait;

			if ((span->state == STATE_RUNNABLE) != is_runnable || is_unseen ||
			    (comm && comm_of(analysis, span->track) != comm))
				continue;
			if (!pass)
				tallies_add(&kinds, span_kind(analysis, span), 1, span->time);
			else if (span_kind(analysis, span) == kind)
				vector_push(&chosen, *span);
		}
	}
	return chosen;
}

static void explain(struct step_chain *chain, const struct analysis *analysis,
		    const span_vector *spans, u64 time);

/* Whether the next step need not be on the thread that ended this one. */
static bool is_any_thread(const struct chain_step *step)
{
	return step->span.mechanism == MECHANISM_QUEUE || step->span.socket;
}

/*
 * Being kept from a CPU says nothing of what a holder was busy with, so that comes first, and the
 * want of a CPU after it if it is the greater part.
 */
static void explain_holder(struct step_chain *chain, const struct inquiry *inquiry)
{
	const struct analysis *analysis = inquiry->analysis;
	const struct chain_step *step = &chain->steps[chain->count - 1];
	const struct track *holder = holder_track(analysis, &step->holder);
	const char *comm = is_any_thread(step) || !holder ? NULL : comm_of(analysis, holder);
	SCOPED(vector_deinit) span_vector busy = main_kind(inquiry, comm, false);
	SCOPED(vector_deinit) span_vector kept_off = main_kind(inquiry, comm, true);
	u64 time = step->time, charged = part_of(inquiry->total, step->holder_share * 1000, 1000);
	bool is_running = busy.count && busy.items->is_sample;
	u64 seen = spans_time(&busy) + (is_running ? spans_time(&kept_off) : 0);
	bool is_starved =
		step->span.state != STATE_RUNNABLE && spans_time(&kept_off) > 2 * spans_time(&busy);
	/* A server is always caught in some function or other, which no queue is the fault of. */
	bool is_chance = is_running && busy.count < TELLING_SAMPLES &&
			 step->span.mechanism == MECHANISM_QUEUE;
	bool is_seen = busy.count && !is_chance && seen > (holder ? charged : inquiry->total) / 4;

	if (is_seen)
		explain(chain, analysis, &busy, part_of(time, seen, inquiry->total));
	if (is_starved && (is_running || !is_seen) && spans_time(&kept_off) > inquiry->total / 4)
		explain(chain, analysis, &kept_off,
			part_of(time, spans_time(&kept_off), inquiry->total));
	else if (!is_seen && holder)
		add_step(chain,
			 &(struct span){step->span.range, .track = holder,
					.stack = step->holder.stack,
					.mechanism = MECHANISM_UNKNOWN},
			 lexicon_site(&analysis->lexicon, step->holder.stack),
			 part_of(time, charged, inquiry->total));
}

static void add_page_faults(struct step_chain *chain, const span_vector *spans)
{
	const struct chain_step *step = &chain->steps[chain->count - 1];
	struct span fault = {};
	u64 faulting = 0, total = spans_time(spans);

	vector_each(span, spans) {
		if (span->sign && span->sign->mechanism == MECHANISM_PAGE_FAULT) {
			faulting += span->time;
			fault = *span;
		}
	}
	fault.mechanism = MECHANISM_PAGE_FAULT;
	if (faulting && faulting >= total / 3)
		add_step(chain, &fault, step->function, part_of(step->time, faulting, total));
}

static void explain_from(struct step_chain *chain, const struct analysis *analysis,
			 const span_vector *spans, u32 function, u32 stack, u64 time)
{
	struct chain_step *step = add_steps(chain, spans, function, stack, time);

	if (!step || (step->span.sign && step->span.sign->traits & SIGN_SAYS_ALL))
		return;
	if (step->span.mechanism == MECHANISM_CODE) {
		add_page_faults(chain, spans);
		return;
	}

	SCOPED(inquiry_deinit) struct inquiry inquiry = {analysis, step->span.mechanism};

	inquire(&inquiry, spans);
	inquiry_rank_holders(&inquiry, step->holders, STEP_SHARES);
	step->holder = step->holders[0].holder;
	step->holder_share = step->holders[0].share;
	if (inquiry.mechanism == MECHANISM_QUEUE ||
	    (mechanisms[inquiry.mechanism].has_holder && holder_track(analysis, &step->holder)))
		explain_holder(chain, &inquiry);
}

static void explain(struct step_chain *chain, const struct analysis *analysis,
		    const span_vector *spans, u64 time)
{
	SCOPED(tallies_deinit) struct tallies stacks = {};
	struct span typical = *spans->items;

	vector_each(span, spans)
		tallies_add(&stacks, span->stack, 1, span->stack == EMPTY_STACK ? 0 : span->time);
	typical.stack = tallies_heaviest(&stacks).key;

	u32 function = span_function(analysis, &typical);

	if (typical.is_sample)
		function = function_to_name(
			analysis, spans, typical.stack,
			function_behind_stacks(&analysis->lexicon, &stacks, typical.stack));
	explain_from(chain, analysis, spans, function, typical.stack, time);
}

void chain_explain(struct step_chain *chain, const struct analysis *analysis,
		   const span_vector *spans, u32 function, u32 stack, u64 time)
{
	chain->count = 0;
	explain_from(chain, analysis, spans, function, stack, time);
}

const struct chain_step *chain_own_step(const struct step_chain *chain)
{
	const struct chain_step *first = chain->steps;

	return first +
	       (chain->count > 1 && first->span.mechanism == MECHANISM_QUEUE && !first->is_crowd);
}

const struct chain_step *chain_next(const struct step_chain *chain, const struct chain_step *step)
{
	return step + 1 < chain->steps + chain->count ? step + 1 : NULL;
}

const struct chain_step *chain_last_wait(const struct step_chain *chain)
{
	const struct chain_step *step = chain_own_step(chain);

	for (const struct chain_step *next; (next = chain_next(chain, step)); step = next)
		if (next->span.state != STATE_BLOCKED || !next->holder.is_known ||
		    next->holder.kind != CAUSE_TASK)
			break;
	return step;
}
