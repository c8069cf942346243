#include "analysis/inquiry.h"

#include "analysis/tally.h"
#include "base/clock.h"

/* Bounds on the work for one step. */
#define SPANS_FOLLOWED 256
#define SPANS_BEHIND 128 /* each of those */
#define CONVOY_MAX 64
#define CHARGES_MAX 16384

/* A callee's window ends about when its answer arrives. */
#define ANSWER_DELAY (2 * MILLISECOND)

void inquiry_deinit(struct inquiry *inquiry)
{
	vector_deinit(&inquiry->charges);
	vector_deinit(&inquiry->behind);
}

/* The spans of a leg, which are to weigh TIME for the leg's whole length. */
static void add_behind(span_vector *spans, const struct analysis *analysis, const struct leg *leg,
		       u64 time)
{
	size_t first = spans->count;

	spans_add(spans, analysis, leg, SPANS_BEHIND);
	for (size_t i = first; i < spans->count; i++)
		spans->items[i].time = (u64)((double)spans->items[i].time * (double)time /
					     (double)range_length(leg->range));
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

/* A kept request whose reply may have ended a wait for a socket. */
struct answer {
	const struct track *callee;
	const struct kept_window *request;
	u64 distance; /* between the starts of the two */
};

static void seek_answer(struct answer *best, const struct track *callee,
			const struct kept_socket_wait *socket)
{
	u64 since = socket->range.end - MIN(ANSWER_DELAY, socket->range.end);
	size_t tried = 0;

	track_each(end, &callee->ends, since,
		   end->time <= socket->range.end + ANSWER_DELAY && tried++ < SPANS_BEHIND) {
		u64 start = end->window->range.start;
		u64 distance = MAX(start, socket->range.start) - MIN(start, socket->range.start);

		if (distance < best->distance && end->window->port == socket->port)
			*best = (struct answer){callee, end->window, distance};
	}
}

/* TCP may deliver a reply when another task is running, and then only its process is known. */
static struct answer find_answer(const struct analysis *analysis,
				 const struct kept_socket_wait *socket)
{
	struct answer answer = {.distance = ANSWER_DELAY};

	if (socket->peer_tid) {
		answer.callee = timeline_find(&analysis->timeline, socket->peer_tid);
		if (answer.callee)
			seek_answer(&answer, answer.callee, socket);
	} else if (socket->peer_pid) {
		vector_each(track, &analysis->timeline.tracks)
			if (lexicon_thread(&analysis->lexicon, (*track)->thread)->pid ==
			    socket->peer_pid)
				seek_answer(&answer, *track, socket);
	}
	return answer;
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
	struct answer answer = find_answer(analysis, span->socket);
	const struct track *callee = answer.callee;
	struct holder holder = {callee, CAUSE_TASK, callee ? callee->thread : 0};

	if (!answer.request) {
		charge(inquiry,
		       callee || !was_woken_by_peer(analysis, span) ? holder : span->wait->holder,
		       span->range, time, 0);
		return;
	}

	SCOPED(vector_deinit) leg_vector legs = path_of(analysis, answer.request);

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

	u64 total = MAX(spans_time(&inquiry.behind), span->time);

	vector_each(behind, &inquiry.behind)
		behind->time = part_of(span->time, behind->time, total);
	return inquiry.behind;
}

void inquire(struct inquiry *inquiry, const span_vector *spans)
{
	u64 sum = 0, next = 0;

	inquiry->total = spans_time(spans);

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

void inquiry_rank_holders(const struct inquiry *inquiry, struct holder_share *ranks, size_t room)
{
	SCOPED(tallies_deinit) struct tallies identities = {};

	vector_each(each, &inquiry->charges)
		tallies_add(&identities, identity_of(&inquiry->analysis->lexicon, &each->holder), 1,
			    each->time);
	tallies_rank(&identities);
	for (size_t i = 0; i < MIN(identities.all.count, room) && identities.weight; i++) {
		ranks[i].holder = chief_holder(inquiry, identities.all.items[i].key);
		ranks[i].share = (double)identities.all.items[i].weight / (double)identities.weight;
	}
}
