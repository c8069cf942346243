#include "capture/goroutines/waits.h"

#include "base/clock.h"

#define TURNS_KEPT (10 * SECOND)
#define PAUSE_SEARCH_MAX 64
#define RESTART_TIME (3 * MILLISECOND)
#define SHORTEST_QUEUE (MILLISECOND / 2) /* a scan says nothing of who was in the way for less */

struct goroutine {
	u32 id;
	u64 known_until; /* no wait that is still to be sent begins before this */
	u64 woken;	 /* the latest time that a probe saw */

	/* The wait that is under way, unless `since` is 0. */
	u64 since;
	u64 ready; /* when it was first seen runnable, or 0 */
	u8 turns;
	bool is_for_network;
	VECTOR(u64) frames; /* after a place for a marker */
};

void goroutine_waits_deinit(struct goroutine_waits *waits)
{
	table_each(entry, &waits->goroutines) {
		vector_deinit(&((struct goroutine *)entry->value)->frames);
		free(entry->value);
	}
	table_deinit(&waits->goroutines);
	vector_deinit(&waits->turns);
	buffer_deinit(&waits->raw);
}

/* Ids come from the process's memory, so their number needs a limit. Beyond it all share one. */
static struct goroutine *goroutine_of(struct goroutine_waits *waits, u32 id)
{
	struct goroutine *goroutine = table_get(&waits->goroutines, id);

	if (!goroutine && waits->goroutines.count >= 2 * GOROUTINES_MAX && id != GOROUTINE_BIT)
		return goroutine_of(waits, GOROUTINE_BIT);
	if (!goroutine)
		table_put(&waits->goroutines, id, goroutine = NEW(struct goroutine, id));
	return goroutine;
}

void goroutine_waits_set_runner(struct goroutine_waits *waits, const struct goroutine_scan *scan)
{
	if (waits->turns.count &&
	    !memcmp(&vector_last(&waits->turns)->runner, &scan->runner, sizeof(scan->runner)))
		return;
	vector_push(&waits->turns, {scan->time, scan->runner});
	while (waits->first_turn + 1 < waits->turns.count &&
	       waits->turns.items[waits->first_turn + 1].since + TURNS_KEPT < scan->time)
		waits->first_turn++;
	vector_drop_passed(&waits->turns, waits->first_turn);
}

static struct error *send_interval(struct goroutine_waits *waits, u32 id, enum window_stream which,
				   u64 since, u64 until, struct frames frames, struct bytes raw)
{
	if (until <= since)
		return NULL;

	struct event event = {EVENT_SAMPLE, 0,	   waits->pid,
			      id,	    until, waits->streams->of[which][GROUP_SLOW]};

	event.sample =
		(struct sample){frames.count ? frames.addresses[0] : 0, until - since, .raw = raw};
	if (event.stream->has_stacks)
		event.sample.user_frames = frames;
	return sink_event(waits->next, &event);
}

static struct frames frames_of(const struct goroutine *goroutine)
{
	return (struct frames){goroutine->frames.items + 1, goroutine->frames.count - 1};
}

/*
 * With a processor free it was the kernel that ran no thread for it. Of a goroutine that was not
 * even seen waiting, not that much is known: it may not have been started.
 */
static struct error *send_turn(struct goroutine_waits *waits, struct goroutine *goroutine,
			       bool was_seen, struct go_runner runner, u64 since, u64 until)
{
	struct frames frames = was_seen ? frames_of(goroutine) : (struct frames){};
	struct cause cause = {CAUSE_OUTSIDE};

	if (runner.stops_world) {
		frames = (struct frames){was_seen ? goroutine->frames.items : &waits->gc_marker,
					 frames.count + 1};
		return send_interval(waits, goroutine->id, STREAM_BLOCKED, since, until, frames,
				     (struct bytes){});
	}
	if (runner.id && runner.id != goroutine->id)
		cause = (struct cause){CAUSE_TASK, waits->pid, runner.id};
	else if (!was_seen)
		return NULL;
	return send_interval(waits, goroutine->id, STREAM_RUNNABLE, since, until, frames,
			     cause_encode(&cause, &waits->raw));
}

/* One interval for each turn that another goroutine had meanwhile. */
static struct error *send_runnable(struct goroutine_waits *waits, struct goroutine *goroutine,
				   bool was_seen, u64 since, u64 until)
{
	const struct runner_turn *turns = waits->turns.items;
	size_t next = waits->turns.count;

	if (until < since + SHORTEST_QUEUE)
		return NULL;
	while (next > waits->first_turn && turns[next - 1].since > since)
		next--;
	for (; since < until; next++) {
		u64 end = next < waits->turns.count ? MIN(turns[next].since, until) : until;

		TRY(send_turn(waits, goroutine, was_seen,
			      next > waits->first_turn ? turns[next - 1].runner
						       : (struct go_runner){},
			      since, end));
		since = end;
	}
	return NULL;
}

/* Sends the wait that is under way as far as TIME, and goes on from there. */
static struct error *send_wait(struct goroutine_waits *waits, struct goroutine *goroutine, u64 time)
{
	u64 since = goroutine->since;

	if (!since || time <= since)
		return NULL;

	u64 ready = MAX(since, MIN(goroutine->ready ?: time, time));

	goroutine->since = goroutine->known_until = time;
	TRY(send_interval(waits, goroutine->id, STREAM_BLOCKED, since, ready, frames_of(goroutine),
			  (struct bytes){}));
	return send_runnable(waits, goroutine, true, ready, time);
}

/*
 * Where a wait from SINCE to UNTIL may have ended but for pauses of the world. A pause counts if
 * the wait ended so soon after it that this is unlikely to be chance.
 */
static u64 before_pauses(const struct goroutine_waits *waits, u64 since, u64 until)
{
	const struct runner_turn *turns = waits->turns.items;
	size_t first =
		MAX(waits->first_turn + PAUSE_SEARCH_MAX, waits->turns.count) - PAUSE_SEARCH_MAX;
	u64 end = until;

	for (size_t i = waits->turns.count; i-- > first && end > since;) {
		u64 start = MIN(turns[i].since, end);

		if (turns[i].runner.stops_world && start < end &&
		    until - end < MAX(RESTART_TIME, (end - start) / 2))
			until = start;
		end = start;
	}
	return until;
}

/*
 * The runtime learns of bytes only when it has a processor to spare, but they made it runnable.
 * Likewise no timer fires while the world is stopped.
 */
static struct error *end_wait(struct goroutine_waits *waits, struct goroutine *goroutine, u64 time,
			      u64 arrived)
{
	if (time <= goroutine->since)
		return NULL;
	if (arrived)
		TRY(send_runnable(waits, goroutine, false, MAX(arrived, goroutine->known_until),
				  goroutine->since ?: time));
	if (arrived && goroutine->is_for_network)
		goroutine->ready = arrived;
	else if (goroutine->since && goroutine->woken != time)
		goroutine->ready = before_pauses(waits, goroutine->since, goroutine->ready ?: time);
	TRY(send_wait(waits, goroutine, time));
	goroutine->since = 0;
	goroutine->known_until = MAX(goroutine->known_until, time);
	return NULL;
}

static u64 start_of_wait(const struct goroutine *goroutine, const struct goroutine_scan *scan,
			 const struct goroutine_change *change)
{
	u64 last_sign =
		change->state == GOROUTINE_PARKED ? change->last_transfer : goroutine->woken;

	return MAX(last_sign > scan->previous_time ? last_sign : change->time,
		   goroutine->known_until);
}

struct error *goroutine_waits_change(struct goroutine_waits *waits,
				     const struct goroutine_scan *scan,
				     const struct goroutine_change *change)
{
	struct goroutine *goroutine = goroutine_of(waits, change->id);

	if (change->first_transfer)
		TRY(end_wait(waits, goroutine, change->first_transfer, change->arrived));
	if (goroutine->since && !change->has_run && change->state == GOROUTINE_RUNNABLE) {
		goroutine->ready = goroutine->ready ?: change->time;
		return NULL;
	}
	if (goroutine->since)
		TRY(end_wait(waits, goroutine, change->time, 0));
	if (change->state == GOROUTINE_ON_THREAD || goroutine->known_until > change->time)
		return NULL;
	goroutine->since = start_of_wait(goroutine, scan, change);
	goroutine->ready = change->state == GOROUTINE_RUNNABLE ? goroutine->since : 0;
	goroutine->turns = change->turns;
	goroutine->is_for_network = change->is_for_network;
	vector_reserve(&goroutine->frames, change->frame_count + 1);
	goroutine->frames.count = change->frame_count + 1;
	goroutine->frames.items[0] = waits->gc_marker;
	memcpy(goroutine->frames.items + 1, scan->frames.items + change->first_frame,
	       change->frame_count * sizeof(u64));
	return NULL;
}

struct error *goroutine_waits_ran(struct goroutine_waits *waits, u32 id, u64 time, u64 arrived)
{
	return end_wait(waits, goroutine_of(waits, id), time, arrived);
}

struct error *goroutine_waits_held_thread(struct goroutine_waits *waits, u32 id, u64 *since,
					  u64 until)
{
	struct goroutine *goroutine = goroutine_of(waits, id);

	TRY(end_wait(waits, goroutine, *since, 0));
	*since = MAX(*since, goroutine->known_until);
	return end_wait(waits, goroutine, until, 0);
}

struct error *goroutine_waits_wake(struct goroutine_waits *waits, u64 wait,
				   const struct event *waker)
{
	struct goroutine *goroutine = table_get(&waits->goroutines, wait >> 8);

	if (!goroutine || !goroutine->since || goroutine->ready || goroutine->turns != (u8)wait ||
	    waker->time <= goroutine->since)
		return NULL;

	struct wakeup wakeup = {CAUSE_TASK, goroutine->id};
	struct event event = *waker;

	/* The scheduler itself sends on a channel only for a timer. */
	if (!(waker->tid & GOROUTINE_BIT)) {
		wakeup = (struct wakeup){CAUSE_INTERRUPT, goroutine->id, TIMER_NAME};
		event = (struct event){EVENT_SAMPLE, waker->cpu, waker->pid, goroutine->id,
				       waker->time};
	}
	event.stream = waits->streams->of[STREAM_WAKEUP][GROUP_SLOW];
	event.sample.period = 1;
	event.sample.raw = wakeup_encode(&wakeup, &waits->raw);
	TRY(sink_event(waits->next, &event));
	goroutine->woken = waker->time;
	return end_wait(waits, goroutine, waker->time, 0);
}

struct error *goroutine_waits_cut(struct goroutine_waits *waits, u32 id, u64 time)
{
	struct goroutine *goroutine = table_get(&waits->goroutines, id);

	return goroutine ? send_wait(waits, goroutine, time) : NULL;
}

struct error *goroutine_waits_cut_all(struct goroutine_waits *waits, u64 time)
{
	table_each(entry, &waits->goroutines)
		TRY(send_wait(waits, entry->value, time));
	return NULL;
}
