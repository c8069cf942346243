/*
 * The waits of one process's goroutines, as the intervals and wake-ups that threads have.
 *
 * A wait begins and ends at the scans that saw it come and go, which over many short waits gives
 * the right total. Where something more exact is known, that takes its place: the probe that ended
 * it, a sample, a request's arrival, or its first read or last write. Intervals are sent when the
 * goroutine is known to have run again, and so come a little late.
 */
#pragma once

#include "event/sink.h"
#include "event/window.h"
#include "languages/go/scanner.h"

struct runner_turn {
	u64 since;
	struct go_runner runner;
};

/* Zeroed but for the first four, it is ready. */
struct goroutine_waits {
	u32 pid;
	const struct window_streams *streams;
	struct sink *next;
	u64 gc_marker; /* the word of that frame */

	/* Private. */
	struct table goroutines;
	VECTOR(struct runner_turn) turns;
	size_t first_turn;
	struct buffer raw;
};

void goroutine_waits_deinit(struct goroutine_waits *waits);

/* What a scan has seen: first its runner, and then each change in its time. */
void goroutine_waits_set_runner(struct goroutine_waits *waits, const struct goroutine_scan *scan);
struct error *goroutine_waits_change(struct goroutine_waits *waits,
				     const struct goroutine_scan *scan,
				     const struct goroutine_change *change);

/* Goroutine ID was running at TIME. ARRIVED is when the bytes came that it read then, or 0. */
struct error *goroutine_waits_ran(struct goroutine_waits *waits, u32 id, u64 time, u64 arrived);
/* It was on a thread from *SINCE to UNTIL. *SINCE is moved past what has been sent of it. */
struct error *goroutine_waits_held_thread(struct goroutine_waits *waits, u32 id, u64 *since,
					  u64 until);
/* The sample WAKER has ended WAIT, a GOROUTINE_PARKED(). */
struct error *goroutine_waits_wake(struct goroutine_waits *waits, u64 wait,
				   const struct event *waker);

/* Sends what lies before TIME of the wait that is under way: of one goroutine, or of all. */
struct error *goroutine_waits_cut(struct goroutine_waits *waits, u32 id, u64 time);
struct error *goroutine_waits_cut_all(struct goroutine_waits *waits, u64 time);
