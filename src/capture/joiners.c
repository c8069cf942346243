#include "capture/joiners.h"

#include "abi/state.h"
#include "capture/inventory.h"

struct joiners {
	struct sink sink;
	u32 gone;	       /* the latest process that had ended before it could be listed */
	struct task_set known; /* the processes of which all has been told */
};

static bool is_known(const struct joiners *joiners, u32 pid)
{
	return pid < TASK_IDS && joiners->known.bits[pid / 64] >> pid % 64 & 1;
}

static void set_known(struct joiners *joiners, u32 pid, bool known)
{
	if (pid < TASK_IDS && is_known(joiners, pid) != known)
		joiners->known.bits[pid / 64] ^= 1ULL << pid % 64;
}

static struct error *introduce(struct joiners *joiners, const struct event *sample)
{
	SCOPED(inventory_deinit) inventory events = {};
	u32 pid = sample->pid;
	bool is_alive = false;

	inventory_add_processes(&events, &(id_vector){&pid, 1});
	vector_each(each, &events) {
		is_alive |= (*each)->kind == EVENT_MMAP;
		(*each)->time = sample->time;
		(*each)->cpu = sample->cpu;
		TRY(sink_event(joiners->sink.next, *each));
	}
	set_known(joiners, pid, is_alive);
	if (!is_alive)
		joiners->gone = pid;
	return NULL;
}

/* A task outside the scope makes records too, as when it wakes one inside, but gives no stack. */
static bool is_in_scope(const struct event *event)
{
	return event->sample.user_frames.count || event->sample.user.mask ||
	       !event->stream->is_internal;
}

static struct error *joiners_event(struct sink *sink, const struct event *event)
{
	struct joiners *joiners = container_of(sink, struct joiners, sink);
	u32 pid = event->pid;

	if (event->kind == EVENT_SAMPLE) {
		if (unlikely(!is_known(joiners, pid)) && pid && pid != NO_TASK &&
		    pid != joiners->gone && is_in_scope(event))
			TRY(introduce(joiners, event));
	} else if (event->kind == EVENT_COMM && (event->comm.is_exec || !event->time)) {
		set_known(joiners, pid, true);
	} else if (event->kind == EVENT_FORK && pid != event->parent.pid) {
		set_known(joiners, pid, is_known(joiners, event->parent.pid));
	} else if (event->kind == EVENT_EXIT && pid == event->tid) {
		set_known(joiners, pid, false);
	}
	return sink_event(sink->next, event);
}

static void joiners_free(struct sink *sink)
{
	free(container_of(sink, struct joiners, sink));
}

struct sink *joiners_new(struct sink *next)
{
	static const struct sink_ops ops = {.event = joiners_event, .free = joiners_free};
	struct joiners *joiners = xcalloc(1, sizeof(*joiners));

	joiners->sink = (struct sink){&ops, next};
	return &joiners->sink;
}
