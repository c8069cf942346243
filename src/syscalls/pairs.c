#include "syscalls/pairs.h"

static void open_call_free(struct open_call *entry)
{
	if (!entry)
		return;
	buffer_deinit(&entry->pieces);
	buffer_deinit(&entry->stack);
	free(entry);
}

void call_pairs_deinit(struct call_pairs *pairs)
{
	table_each(slot, &pairs->by_thread)
		open_call_free(slot->value);
	table_deinit(&pairs->by_thread);
}

void call_pairs_forget(struct call_pairs *pairs, u32 tid)
{
	open_call_free(table_remove(&pairs->by_thread, tid));
}

struct open_call *call_pairs_find(const struct call_pairs *pairs, u32 tid)
{
	struct open_call *entry = table_get(&pairs->by_thread, tid);

	return entry && entry->is_open ? entry : NULL;
}

static bool is_chosen(const struct call_choice *choice, const struct call *call)
{
	return !choice ||
	       choice->set.has[call->record.abi][MIN((u32)call->record.number, RULE_UNKNOWN)];
}

static bool depends_on_exit(const struct call_choice *choice)
{
	return choice &&
	       (choice->least_duration || choice->only_successes || choice->only_failures);
}

struct open_call *call_pairs_enter(struct call_pairs *pairs, const struct event *event)
{
	struct open_call *entry = table_get(&pairs->by_thread, event->tid);

	if (!entry)
		table_put(&pairs->by_thread, event->tid, entry = xcalloc(1, sizeof(*entry)));

	struct call *call = &entry->call;

	call_read(call, event->sample.raw, false);
	entry->pieces.size = entry->stack.size = 0;
	buffer_add(&entry->pieces, call->entry_pieces.data, call->entry_pieces.size);
	call->entry_pieces.data = (const u8 *)entry->pieces.data;
	call->record.start = call->record.flags & SYSCALL_UNDERWAY ? 0 : event->time;
	entry->origin.cpu = event->cpu;
	entry->origin.pid = event->pid;
	entry->origin.tid = event->tid;
	entry->origin.time = event->time;
	entry->is_tentative =
		call->record.flags & SYSCALL_TENTATIVE || depends_on_exit(pairs->choice);
	entry->is_open = is_chosen(pairs->choice, call);
	return entry->is_open ? entry : NULL;
}

static bool is_entry_of(const struct open_call *entry, const struct call *call)
{
	return entry && entry->is_open && entry->call.record.start == call->record.start &&
	       entry->call.record.number == call->record.number;
}

static struct open_call *find_entry(const struct call_pairs *pairs, const struct event *event,
				    const struct call *call)
{
	struct open_call *entry = table_get(&pairs->by_thread, event->tid);

	if (is_entry_of(entry, call))
		return entry;
	if (!call->syscall || !(call->syscall->traits & SYSCALL_EXECS) || call->record.result)
		return NULL;

	/* A thread that calls exec returns with the id of its process. */
	table_each(slot, &pairs->by_thread) {
		entry = slot->value;
		if (entry->origin.pid == event->pid && is_entry_of(entry, call))
			return entry;
	}
	return NULL;
}

bool call_pairs_exit(struct call_pairs *pairs, const struct event *event, struct call *call,
		     struct open_call **entry)
{
	const struct call_choice *choice = pairs->choice;
	u64 duration;

	call_read(call, event->sample.raw, true);
	*entry = find_entry(pairs, event, call);
	if (*entry) {
		(*entry)->is_open = false;
		call->entry_pieces = (*entry)->call.entry_pieces;
	}
	if (!choice)
		return true;
	if (!call_duration(call, event, &duration))
		duration = 0;
	return is_chosen(choice, call) && duration >= choice->least_duration &&
	       !(call_errno(call) ? choice->only_successes : choice->only_failures);
}
