#include "languages/tracker.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "kernel/procfs.h"
#include "languages/catalog.h"
#include "languages/python/walker.h"

#include <errno.h>
#include <signal.h>

#define VERDICT_BITS 12
#define NOTES_MAX 8
#define NEVER (~0ULL)
#define SWEEP_INTERVAL SECOND
/*
 * Stages hold a sample back for as long as its window is open, but nothing says when they last did.
 */
#define ENDED_KEPT (120 * SECOND)
#define FIRST_NAMING_INTERVAL (10 * MILLISECOND)
#define LAST_NAMING_INTERVAL (5 * SECOND)

/* A process that has mapped a runtime, from then until it exits or calls exec. */
struct process {
	struct process *earlier; /* with the same pid */
	u64 since, until;
	const struct language *language;
	struct mapping mapping; /* it owns the path */
	struct vm *vm;
	bool was_tried;
};

struct thread {
	u64 next_naming, naming_interval;
	u64 name_hash;
	/* Has the kernel's name for it, once the runtime's replaces that. */
	struct task_status status;
};

/* The runtime that a mapping shows the place of, by a hash of all that it says of its file. */
struct verdict {
	u64 identity;
	const struct language *language;
};

struct tracker {
	struct sink sink;
	struct unwind_guide guide;
	struct typed_frames *frames;
	struct python_walker *python_walker;
	struct go_registry *go_registry;
	struct table processes; /* the latest, by pid */
	struct table threads;	/* by tid */
	struct interner notes;
	struct buffer name;
	u64 next_sweep;

	/* The sample that the unwinder is at. */
	const struct event *event;
	struct vm *vm;
	u64 unwound_until;

	struct verdict verdicts[1 << VERDICT_BITS];
};

static struct tracker *tracker_of(struct sink *sink)
{
	return container_of(sink, struct tracker, sink);
}

static void process_free(struct process *process)
{
	for (struct process *earlier; process; process = earlier) {
		earlier = process->earlier;
		if (process->vm)
			process->language->free(process->vm);
		free((char *)process->mapping.path);
		free(process);
	}
}

static struct process *process_at(const struct tracker *tracker, u32 pid, u64 time)
{
	struct process *process = table_get(&tracker->processes, pid);

	while (process && time < process->since)
		process = process->earlier;
	return process && time < process->until ? process : NULL;
}

static void end_process(struct tracker *tracker, u32 pid, u64 time)
{
	struct process *process = process_at(tracker, pid, time);

	if (process)
		process->until = time;
}

static struct process *add_process(struct tracker *tracker, const struct event *event,
				   const struct language *language, const struct mapping *mapping)
{
	struct process *process = NEW(struct process, .since = event->time, .until = NEVER,
				      .language = language, .mapping = *mapping);

	process->mapping.path = xstrdup(mapping->path);
	process->earlier = table_put(&tracker->processes, event->pid, process);
	return process;
}

static void note_once(struct tracker *tracker, const char *message, const char *hint)
{
	size_t count = tracker->notes.by_number.count;

	if (count < NOTES_MAX && intern(&tracker->notes, message, strlen(message)) == count)
		log_note("%s%s%s", message, hint ? "; " : "", hint ?: "");
}

/* A sample shows that the process is in scope, so nothing of it is read before its first. */
static struct vm *vm_of(struct tracker *tracker, const struct event *event)
{
	struct process *process = process_at(tracker, event->pid, event->time);

	if (!process || process->was_tried)
		return process ? process->vm : NULL;
	process->was_tried = true;

	AUTO(elf_file_free) struct elf_file *file = mapping_open(event->pid, &process->mapping);
	struct vm base = {process->language,	  event->pid,		tracker->frames,
			  tracker->python_walker, tracker->go_registry, process->since};
	struct vm_image image;

	if (!file || !vm_image_init(&image, event->pid, &process->mapping, file))
		return NULL;

	AUTO(error_free) struct error *error = base.language->attach(&base, &image, &process->vm);

	if (error)
		note_once(tracker, error->message, error->hint);
	return process->vm;
}

static const struct language *language_mapped(struct tracker *tracker, const struct event *event)
{
	const struct mapping *mapping = &event->mapping;
	u64 parts[] = {hash_bytes(mapping->path, strlen(mapping->path)),
		       hash_bytes(mapping->build_id.bytes, mapping->build_id.size), mapping->inode,
		       mapping->file_offset, mapping->size};
	u64 identity = hash_bytes(parts, sizeof(parts));
	struct verdict *verdict = &tracker->verdicts[identity >> (64 - VERDICT_BITS)];

	if (verdict->identity == identity)
		return verdict->language;

	AUTO(elf_file_free) struct elf_file *file = mapping_open(event->pid, mapping);

	if (!file)
		return NULL;

	bool is_placed = vm_image_init(&(struct vm_image){}, event->pid, mapping, file);

	*verdict = (struct verdict){identity, is_placed ? language_in_file(file) : NULL};
	return verdict->language;
}

/* A process that embeds a second runtime keeps the first. */
static void observe_mapping(struct tracker *tracker, const struct event *event)
{
	const struct mapping *mapping = &event->mapping;

	if (event->pid == NO_TASK || !(mapping->build_id.size || mapping->inode) ||
	    *mapping->path != '/' || process_at(tracker, event->pid, event->time))
		return;

	const struct language *language = language_mapped(tracker, event);

	if (!language)
		return;
	add_process(tracker, event, language, mapping);
	if (language->attaches_early)
		vm_of(tracker, event);
}

static void observe_fork(struct tracker *tracker, const struct event *event)
{
	const struct process *parent = process_at(tracker, event->parent.pid, event->time);

	if (!event->time || event->pid == event->parent.pid)
		return;
	end_process(tracker, event->pid, event->time);
	if (!parent)
		return;

	struct process *child = add_process(tracker, event, parent->language, &parent->mapping);

	if (parent->vm && parent->language->inherit) {
		child->vm = parent->language->inherit(parent->vm, event->pid);
		child->was_tried = true;
	}
}

static struct error *rename_thread(struct tracker *tracker, const struct event *event,
				   const char *name)
{
	return sink_event(tracker->sink.next,
			  &(struct event){EVENT_COMM, event->cpu, event->pid, event->tid,
					  event->time, .comm = {name}});
}

static struct error *name_thread(struct tracker *tracker, struct vm *vm, const struct event *event)
{
	struct thread *thread = table_get(&tracker->threads, event->tid);

	if (!thread) {
		thread = NEW(struct thread, .naming_interval = FIRST_NAMING_INTERVAL);
		table_put(&tracker->threads, event->tid, thread);
	}
	tracker->name.size = 0;
	if (event->time < thread->next_naming ||
	    !vm->language->name_thread(vm, event, &tracker->name))
		return NULL;
	thread->next_naming = event->time + thread->naming_interval;
	thread->naming_interval = MIN(2 * thread->naming_interval, LAST_NAMING_INTERVAL);

	const char *name = buffer_text(&tracker->name);
	u64 hash = hash_bytes(name, strlen(name));

	if (!*name || hash == thread->name_hash || !procfs_status(event->tid, &thread->status))
		return NULL;
	thread->name_hash = hash;
	return rename_thread(tracker, event, name);
}

/* Readers give a new task its creator's name, which is right only of the kernel's. */
static struct error *pass_on_fork(struct tracker *tracker, const struct event *event)
{
	const struct thread *creator = table_get(&tracker->threads, event->parent.tid);

	TRY(sink_event(tracker->sink.next, event));
	return creator && creator->name_hash ? rename_thread(tracker, event, creator->status.comm)
					     : NULL;
}

static struct error *tracker_event(struct sink *sink, const struct event *event)
{
	struct tracker *tracker = tracker_of(sink);

	if (likely(event->kind == EVENT_SAMPLE)) {
		struct vm *vm = tracker->processes.count ? vm_of(tracker, event) : NULL;

		if (vm && vm->language->observe)
			vm->language->observe(vm, event);
		if (vm && vm->language->name_thread)
			TRY(name_thread(tracker, vm, event));
	} else if (event->kind == EVENT_MMAP) {
		observe_mapping(tracker, event);
	} else if (event->kind != EVENT_LOST) {
		free(table_remove(&tracker->threads, event->tid));
		if (event->kind == EVENT_FORK)
			observe_fork(tracker, event);
		else if (event->kind == EVENT_COMM && event->comm.is_exec && event->time)
			end_process(tracker, event->pid, event->time);
	}
	return event->kind == EVENT_FORK ? pass_on_fork(tracker, event)
					 : sink_event(sink->next, event);
}

static bool is_done_with(const struct tracker *tracker, const struct process *process, u64 now)
{
	return process->until != NEVER &&
	       (process->until < tracker->unwound_until || process->until + ENDED_KEPT < now);
}

/* A main thread can exit before the others, so only the kernel knows when a process is gone. */
static void sweep(struct tracker *tracker, u64 time)
{
	SCOPED(vector_deinit) VECTOR(u32) gone = {};

	table_each(entry, &tracker->processes) {
		struct process *process = entry->value, **link = &process->earlier;

		if (process->until == NEVER && kill(entry->key, 0) && errno == ESRCH)
			process->until = clock_now();
		while (*link && !is_done_with(tracker, *link, time))
			link = &(*link)->earlier;
		process_free(TAKE(*link));
		if (is_done_with(tracker, process, time))
			vector_push(&gone, entry->key);
	}
	vector_each(pid, &gone)
		process_free(table_remove(&tracker->processes, *pid));
}

static struct error *tracker_advance(struct sink *sink, u64 time)
{
	struct tracker *tracker = tracker_of(sink);

	if (tracker->python_walker)
		python_walker_poll(tracker->python_walker);
	if (time >= tracker->next_sweep) {
		tracker->next_sweep = time + SWEEP_INTERVAL;
		sweep(tracker, time);
	}
	return sink_advance(sink->next, time);
}

static void tracker_free(struct sink *sink)
{
	struct tracker *tracker = tracker_of(sink);

	table_each(entry, &tracker->processes)
		process_free(entry->value);
	table_each(entry, &tracker->threads)
		free(entry->value);
	table_deinit(&tracker->processes);
	table_deinit(&tracker->threads);
	interner_deinit(&tracker->notes);
	buffer_deinit(&tracker->name);
	free(tracker);
}

static bool guide_begin(struct unwind_guide *guide, const struct event *event)
{
	struct tracker *tracker = container_of(guide, struct tracker, guide);

	tracker->event = event;
	tracker->unwound_until = event->time;
	tracker->vm = tracker->processes.count ? vm_of(tracker, event) : NULL;
	return tracker->vm;
}

static enum unwind_step guide_step(struct unwind_guide *guide, struct unwind_state *state,
				   struct stack_walk *walk)
{
	const struct tracker *tracker = container_of(guide, struct tracker, guide);
	const struct language *language = tracker->vm->language;

	return language->step ? language->step(tracker->vm, tracker->event, state, walk)
			      : STEP_NATIVE;
}

static void guide_finish(struct unwind_guide *guide, struct stack_walk *walk)
{
	struct tracker *tracker = container_of(guide, struct tracker, guide);
	const struct language *language = tracker->vm->language;

	if (language->note_without_copies && !tracker->event->sample.user.mask)
		note_once(tracker, language->note_without_copies, NULL);
	if (language->splice)
		language->splice(tracker->vm, tracker->event, walk);
}

struct sink *language_tracker_new(struct typed_frames *frames, struct python_walker *walker,
				  struct go_registry *go_registry)
{
	static const struct sink_ops ops = {
		.event = tracker_event,
		.advance = tracker_advance,
		.free = tracker_free,
	};
	struct tracker *tracker = xcalloc(1, sizeof(*tracker));

	tracker->sink.ops = &ops;
	tracker->frames = frames;
	tracker->python_walker = walker;
	tracker->go_registry = go_registry;
	tracker->guide = (struct unwind_guide){guide_begin, guide_step, guide_finish};
	return &tracker->sink;
}

void language_tracker_foresee(struct sink *tracker, const struct event *event)
{
	if (event->kind == EVENT_MMAP)
		observe_mapping(tracker_of(tracker), event);
}

struct unwind_guide *language_tracker_guide(struct sink *tracker)
{
	return &tracker_of(tracker)->guide;
}
