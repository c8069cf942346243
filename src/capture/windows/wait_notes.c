#include "capture/windows/wait_notes.h"

#include <stdio.h>
#include <unistd.h>

_Static_assert((int)OTHER_IDLE == CAUSE_IDLE && (int)NOTED_SKIPPED == NOTE_SKIPPED,
	       "the programs' numbers are those of the file");

struct scheduling scheduling_read(const struct event *event)
{
	struct scheduling record = {};

	memcpy(&record, event->sample.raw.data + FORMAT_PREFIX,
	       MIN(event->sample.raw.size - FORMAT_PREFIX, sizeof(record)));
	return record;
}

struct cause scheduling_cause(const struct scheduling *record)
{
	if (record->other != OTHER_TASK)
		return (struct cause){record->other};
	return (struct cause){CAUSE_TASK, record->other_pid, record->other_tid};
}

struct wakeup scheduling_wakeup(const struct scheduling *record)
{
	static const char *const names[] = {
		[0] = "interrupt",
		[INTERRUPT_TIMER] = TIMER_NAME,
		[INTERRUPT_CALL] = "function call interrupt",
		[INTERRUPT_WORK] = "irq_work",
		[INTERRUPT_DEVICE] = "irq ",
		[INTERRUPT_SOFT] = "softirq HI",
		"timer",
		"softirq NET_TX",
		NETWORK_NAME,
		"softirq BLOCK",
		"softirq IRQ_POLL",
		"softirq TASKLET",
		"softirq SCHED",
		"timer",
		"softirq RCU",
	};
	struct wakeup wakeup = {record->other, record->tid};

	if (wakeup.by == CAUSE_INTERRUPT)
		snprintf(wakeup.interrupt, sizeof(wakeup.interrupt), "%s%.*s",
			 record->interrupt < ARRAY_SIZE(names) ? names[record->interrupt]
							       : "softirq",
			 (int)sizeof(record->name), record->name);
	return wakeup;
}

static struct bytes text_within(const char *text, size_t size)
{
	return (struct bytes){(const u8 *)text, strnlen(text, size)};
}

bool scheduling_outsider(const struct scheduling *record, struct note *note)
{
	*note = (struct note){NOTE_OUTSIDE, text_within(record->name, sizeof(record->name)),
			      text_within(record->cgroup, sizeof(record->cgroup)),
			      record->other_pid};
	return record->other == OTHER_OUTSIDE && record->other_pid;
}

/* NAMES each end with a NUL, and the last one comes first. */
static struct bytes join_path(struct buffer *path, const char *names, size_t size, bool is_whole)
{
	path->size = 0;
	buffer_add_text(path, is_whole || !size ? "" : "...");
	for (size_t end = size, start; end; end = start) {
		for (start = end - 1; start && names[start - 1];)
			start--;
		buffer_add_char(path, '/');
		buffer_add(path, names + start, end - 1 - start);
	}
	return (struct bytes){(const u8 *)path->data, path->size};
}

struct note kernel_note_read(const struct event *event, struct buffer *path)
{
	const struct kernel_note *raw = (const void *)(event->sample.raw.data + FORMAT_PREFIX);
	size_t size = event->sample.raw.size - FORMAT_PREFIX - offsetof(struct kernel_note, path);
	struct note note = {raw->kind, .place = join_path(path, raw->path, size, raw->is_whole),
			    raw->amount, raw->period};

	if (note.kind == NOTE_MEMORY)
		note.amount *= getpagesize();
	if (note.kind == NOTE_FILE) {
		note.name = note.place;
		note.place = text_within(raw->device, sizeof(raw->device));
	}
	return note;
}
