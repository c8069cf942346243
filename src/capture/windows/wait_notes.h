/* From what the scheduler's programs report to the facts that a recording holds. */
#pragma once

#include "abi/scheduler.h"
#include "event/note.h"
#include "event/window.h"

/* The record in EVENT, with zeroes for what was left off. */
struct scheduling scheduling_read(const struct event *event);

struct cause scheduling_cause(const struct scheduling *record);
struct wakeup scheduling_wakeup(const struct scheduling *record);
/* Whether the other task is out of scope and has a name. NOTE then borrows from RECORD. */
bool scheduling_outsider(const struct scheduling *record, struct note *note);

/* The note for a struct kernel_note in EVENT. It borrows from that and from PATH. */
struct note kernel_note_read(const struct event *event, struct buffer *path);
