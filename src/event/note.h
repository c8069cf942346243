/*
 * weir:note: a fact about a thread's time that its stack does not tell, as a sample of that thread.
 * That of a task out of scope comes just before the interval that it belongs to. The others come
 * when the thread is on a CPU again, and are about the wait that it has just had, or its time
 * there.
 */
#pragma once

#include "base/buffer.h"
#include "event/recording.h"

enum note_kind {
	NOTE_OUTSIDE, /* the waker or the CPU's holder, out of scope: name, amount (pid), place
			 (cgroup) */
	NOTE_QUOTA,   /* the wait was for a cgroup's bandwidth: place, amount (quota), period */
	NOTE_FILE,   /* what the thread was reading, writing or faulting in: name, place (device) */
	NOTE_MEMORY, /* the thread reclaims for a cgroup that is at its limit: place, amount */
	NOTE_STEAL,  /* of the last `period` on a CPU, the hypervisor took `amount` */
	NOTE_SKIPPED, /* in the last `period`, short waits of `amount` in all were not recorded */
	NOTE_KIND_COUNT,
};

/* Its strings are borrowed, and need not end with a NUL. */
struct note {
	enum note_kind kind;
	struct bytes name;
	struct bytes place;
	u64 amount;
	u64 period;
};

struct format *note_format(void);
/* Replaces the contents of SCRATCH with a sample's raw data, and returns it. */
struct bytes note_encode(const struct note *note, struct buffer *scratch);
/* Takes any bytes. A kind that is not known comes out as NOTE_KIND_COUNT. */
struct note note_decode(const struct event *event);
