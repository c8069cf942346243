#include "analysis/blame.h"

#include "analysis/tally.h"
#include "base/clock.h"

/* Bounds on the work for one step. */
#define SPANS_FOLLOWED 256
#define SPANS_BEHIND 128 /* each of those */
#define CONVOY_MAX 64
#define CHARGES_MAX 16384

#define TELLING_SAMPLES 3

/* A callee's window ends about when its answer arrives. */
#define ANSWER_DELAY (2 * MILLISECOND)

struct charge {
	struct holder holder;
	u64 time;
};

/* What lies behind the spans of one step. */
struct inquiry {
	const struct analysis *analysis;
	enum mechanism mechanism;
	VECTOR(struct charge) charges;
	span_vector behind;
	u64 total;
};

static void inquiry_deinit(struct inquiry *inquiry)
{
	vector_deinit(&inquiry->charges);
	vector_deinit(&inquiry->behind);
}

static u64 part_of(u64 time, u64 part, u64 whole)
{
	return whole ? (u64)((double)time * (double)MIN(part, whole) / (double)whole) : 0;
}

static u64 time_of(const span_vector *spans)
{
	u64 time = 0;

	vector_each(span, spans)
		time += span->time;
	return time;
}

static const char *comm_of(const struct analysis *analysis, const struct track *track)
{
	return lexicon_thread(&analysis->lexicon, track->thread)->comm;
}

/* The spans of a leg, which are to weigh TIME for the leg's whole length. */
static void add_behind(span_vector *spans, const struct analysis *analysis, const struct leg *leg,
		       u64 time)
{
	size_t first = spans->count;

	spans_add(spans, analysis, leg, SPANS_BEHIND);
	for (struct span *span = spans->items + first; first++ < spans->count; span++)
		span->time =
			(u64)((double)span->time * (double)time / (double)range_length(leg->range));
}

/*
 * A waiter for the GIL asks for it when its timer runs out, and then gets it too soon for the
 * hand-over to be recorded. The holder is known all the same if only one thread was busy.
 */
static struct holder holder_of(const struct analysis *analysis, const struct span *span)
{
	const struct track *busy = NULL;

	if (span->mechanism != MECHANISM_GIL || holder_track(analysis, &span->wait->holder))
		return span->wait->holder;

	struct index_range range = span->wait->range;

	vector_each(other, &analysis->timeline.tracks) {
		if (!are_colleagues(analysis, *other, span->track) ||
		    ticks_time(analysis, *other, range) +
				    track_wait_time(*other, STATE_RUNNABLE, range) <
			    range_length(range) / 2)
			continue;
		if (busy)
			return span->wait->holder;
		busy = *other;
	}
	return busy ? (struct holder){true, CAUSE_TASK, busy->thread} : span->wait->holder;
}

/* Threads that queue for one lock each wake the next, so the blame passes through them. */
static void charge(struct inquiry *inquiry, struct holder holder, struct index_range range,
		   u64 time, int convoy)
{
	const struct track *track = holder_track(inquiry->analysis, &holder);
	SCOPED(vector_deinit) span_vector spans = {};
	bool can_pass = convoy < CONVOY_MAX && inquiry->charges.count < CHARGES_MAX &&
			inquiry->mechanism != MECHANISM_PEER &&
			inquiry->mechanism != MECHANISM_CHILD;
	size_t own = inquiry->charges.count;

	vector_push(&inquiry->charges, {holder, time});
	if (track && mechanisms[inquiry->mechanism].has_holder) {
		struct leg leg = {range, LEG_SERVED, track};

		leg.range.start = MAX(range.start, track->born < range.end ? track->born : 0);
		add_behind(&spans, inquiry->analysis, &leg,
			   part_of(time, range_length(leg.range), range_length(range)));
	}
	vector_each(span, &spans) {
		bool is_same_wait = can_pass && span->state == STATE_BLOCKED && span->wait &&
				    span->mechanism == inquiry->mechanism;
		struct holder next =
			is_same_wait ? holder_of(inquiry->analysis, span) : (struct holder){};

		if (holder_track(inquiry->analysis, &next)) {
			inquiry->charges.items[own].time -=
				MIN(span->time, inquiry->charges.items[own].time);
			charge(inquiry, next, span->range, span->time, convoy + 1);
		} else {
			vector_push(&inquiry->behind, *span);
		}
	}
}

/* The request whose reply ended a wait for a socket, if it was kept. */
static const struct kept_window *callee_request(const struct track *callee,
						const struct kept_socket_wait *socket)
{
	const struct kept_window *best = NULL;
	u64 since = socket->range.end - MIN(ANSWER_DELAY, socket->range.end),
	    nearest = ANSWER_DELAY;
	size_t tried = 0;

	track_each(end, &callee->ends, since,
		   end->time <= socket->range.end + ANSWER_DELAY && tried++ < SPANS_BEHIND) {
		u64 start = end->window->range.start;
		u64 distance = MAX(start, socket->range.start) - MIN(start, socket->range.start);

		if (distance < nearest && end->window->port == socket->port) {
			nearest = distance;
			best = end->window;
		}
	}
	return best;
}

/* And not by a thread of its own process that passed the reply on. */
static bool was_woken_by_peer(const struct analysis *analysis, const struct span *span)
{
	const struct track *waker = span->wait ? holder_track(analysis, &span->wait->holder) : NULL;

	return waker &&
	       lexicon_thread(&analysis->lexicon, waker->thread)->pid == span->socket->peer_pid;
}

static void charge_callee(struct inquiry *inquiry, const struct span *span, u64 time)
{
	const struct analysis *analysis = inquiry->analysis;
	u32 tid = span->socket->peer_tid;
	const struct track *callee = tid ? timeline_find(&analysis->timeline, tid) : NULL;
	const struct kept_window *request = callee ? callee_request(callee, span->socket) : NULL;
	struct holder holder = {callee, CAUSE_TASK, callee ? callee->thread : 0};

	if (!request) {
		charge(inquiry,
		       callee || !was_woken_by_peer(analysis, span) ? holder : span->wait->holder,
		       span->range, time, 0);
		return;
	}

	SCOPED(vector_deinit) leg_vector legs = path_of(analysis, request);

	vector_push(&inquiry->charges, {holder, time});
	vector_each(leg, &legs) {
		leg->range = range_overlap(leg->range, span->range);
		if (range_length(leg->range))
			add_behind(
				&inquiry->behind, analysis, leg,
				part_of(time, range_length(leg->range), range_length(span->range)));
	}
}

static void look_behind(struct inquiry *inquiry, const struct span *span, u64 time)
{
	if (span->mechanism == MECHANISM_QUEUE)
		add_behind(&inquiry->behind, inquiry->analysis,
			   &(struct leg){span->range, LEG_SERVED, span->track}, time);
	else if (span->socket && span->mechanism == MECHANISM_PEER)
		charge_callee(inquiry, span, time);
	else if (span->wait)
		charge(inquiry, holder_of(inquiry->analysis, span), span->range, time, 0);
}

span_vector spans_behind(const struct analysis *analysis, const struct span *span)
{
	struct inquiry inquiry = {analysis, span->mechanism};

	look_behind(&inquiry, span, span->time);
	vector_deinit(&inquiry.charges);

	u64 total = MAX(time_of(&inquiry.behind), span->time);

	vector_each(behind, &inquiry.behind)
		behind->time = part_of(span->time, behind->time, total);
	return inquiry.behind;
}

/* Each span is followed, or with too many those that are under way at even steps of their time. */
static void inquire(struct inquiry *inquiry, const span_vector *spans)
{
	u64 sum = 0, next = 0;

	vector_each(span, spans)
		inquiry->total += span->time;

	u64 step = spans->count > SPANS_FOLLOWED ? inquiry->total / SPANS_FOLLOWED : 0;

	vector_each(span, spans) {
		u64 picks = 0;

		sum += span->time;
		if (step && sum > next) {
			picks = (sum - next - 1) / step + 1;
			next += picks * step;
		}
		if (picks || !step)
			look_behind(inquiry, span, step ? picks * step : span->time);
	}
}

/* Equal names are equal pointers, and aligned enough to leave room for the kind. */
static u64 identity_of(const struct lexicon *lexicon, const struct holder *holder)
{
	if (!holder->is_known)
		return 0;
	if (holder->kind == CAUSE_TASK || holder->cgroup)
		return holder->kind + (uintptr_t)lexicon_thread(lexicon, holder->thread)->comm;
	return holder->kind + (uintptr_t)holder->interrupt;
}

/* Of the charges to one identity, the longest to the thread that has the most. */
static struct holder chief_holder(const struct inquiry *inquiry, u64 identity)
{
	SCOPED(tallies_deinit) struct tallies threads = {};
	const struct charge *chief = NULL;

	vector_each(each, &inquiry->charges)
		if (identity_of(&inquiry->analysis->lexicon, &each->holder) == identity)
			tallies_add(&threads, each->holder.thread, 1, each->time);

	u32 thread = tallies_heaviest(&threads).key;

	vector_each(each, &inquiry->charges)
		if (each->holder.thread == thread &&
		    identity_of(&inquiry->analysis->lexicon, &each->holder) == identity &&
		    (!chief || each->time > chief->time))
			chief = each;
	return chief ? chief->holder : (struct holder){};
}

static void find_holders(struct chain_step *step, const struct inquiry *inquiry)
{
	SCOPED(tallies_deinit) struct tallies identities = {};

	vector_each(each, &inquiry->charges)
		tallies_add(&identities, identity_of(&inquiry->analysis->lexicon, &each->holder), 1,
			    each->time);
	tallies_rank(&identities);
	for (size_t i = 0; i < MIN(identities.all.count, STEP_SHARES) && identities.weight; i++) {
		step->holders[i].holder = chief_holder(inquiry, identities.all.items[i].key);
		step->holders[i].share =
			(double)identities.all.items[i].weight / (double)identities.weight;
	}
	step->holder = step->holders[0].holder;
	step->holder_share = step->holders[0].share;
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

/* Adds the step for SPANS, after one for the queue that they mostly caused, if they did. */
static struct chain_step *add_steps(struct step_chain *chain, const span_vector *spans,
				    u32 function, u32 stack, u64 time)
{
	const struct span *longest = spans->items;
	u64 queued = 0, retried = 0, total = time_of(spans);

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

/* Keeps the spans of the kind that has most of the time, among those of one state or of the others.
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
	u64 seen = time_of(&busy) + (is_running ? time_of(&kept_off) : 0);
	bool is_starved =
		step->span.state != STATE_RUNNABLE && time_of(&kept_off) > 2 * time_of(&busy);
	/* A starved server is caught in some function or other, which no queue is the fault of. */
	bool is_chance = is_starved && is_running && busy.count < TELLING_SAMPLES &&
			 step->span.mechanism == MECHANISM_QUEUE;
	bool is_seen = busy.count && !is_chance && seen > (holder ? charged : inquiry->total) / 4;

	if (is_seen)
		explain(chain, analysis, &busy, part_of(time, seen, inquiry->total));
	if (is_starved && (is_running || !is_seen) && time_of(&kept_off) > inquiry->total / 4)
		explain(chain, analysis, &kept_off,
			part_of(time, time_of(&kept_off), inquiry->total));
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
	u64 faulting = 0, total = time_of(spans);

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

	if (!step)
		return;
	if (step->span.mechanism == MECHANISM_CODE) {
		add_page_faults(chain, spans);
		return;
	}

	SCOPED(inquiry_deinit) struct inquiry inquiry = {analysis, step->span.mechanism};

	inquire(&inquiry, spans);
	find_holders(step, &inquiry);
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
