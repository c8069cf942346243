#include "symbols/tasks.h"

#include <stdio.h>

/* Each exec pays for looking at so many threads and objects. */
#define LOOKS_PER_EXEC 1024

struct process {
	u32 pid, parent_pid;
	u32 threads;
	struct address_space *space; /* NULL while nothing is mapped */
};

struct thread {
	struct process *process;
	u64 exit_number; /* counted from 1; 0 while it lives */
	char comm[2 * COMM_SIZE];
};

static void drop_space(struct process *process)
{
	struct address_space *space = TAKE(process->space);

	if (space && !--space->users) {
		ranges_deinit(&space->ranges);
		free(space);
	}
}

static void free_thread(struct tasks *tasks, struct thread *thread)
{
	struct process *process = thread ? thread->process : NULL;

	free(thread);
	if (!process || --process->threads)
		return;
	if (table_get(&tasks->processes, process->pid) == process)
		table_remove(&tasks->processes, process->pid);
	drop_space(process);
	free(process);
}

void tasks_free(struct tasks *tasks)
{
	if (!tasks)
		return;
	table_each(entry, &tasks->threads)
		free_thread(tasks, entry->value);
	table_deinit(&tasks->threads);
	table_deinit(&tasks->processes);
	ranges_deinit(&tasks->kernel.ranges);
	objects_deinit(&tasks->objects);
	free(tasks);
}

static struct thread *add_thread(struct tasks *tasks, u32 pid, u32 tid)
{
	struct process *process = table_get(&tasks->processes, pid);

	if (!process) {
		process = NEW(struct process, .pid = pid, .parent_pid = NO_TASK);
		table_put(&tasks->processes, pid, process);
	}
	process->threads++;

	struct thread *thread = NEW(struct thread, .process = process);

	free_thread(tasks, table_put(&tasks->threads, tid, thread));
	return thread;
}

static struct thread *thread_of(struct tasks *tasks, const struct event *event)
{
	struct thread *thread = table_get(&tasks->threads, event->tid);

	if (thread && thread->process == table_get(&tasks->processes, event->pid))
		return thread;
	return add_thread(tasks, event->pid, event->tid);
}

static struct address_space *own_space(struct process *process)
{
	struct address_space *shared = process->space;

	if (shared && shared->users == 1)
		return shared;

	struct address_space *space =
		NEW(struct address_space, .users = 1, .first_pid = process->pid);

	if (shared) {
		space->ranges = ranges_copy(&shared->ranges);
		space->first_pid = shared->first_pid;
		space->program = shared->program;
	}
	drop_space(process);
	return process->space = space;
}

static bool is_program_at(const struct address_space *space, u64 address)
{
	const struct range *range = space_at(space, address);

	return range && range->object == space->program && range->object->kind == OBJECT_FILE;
}

static void observe_mapping(struct tasks *tasks, const struct event *event)
{
	const struct mapping *mapping = &event->mapping;
	struct process *process = event->pid == NO_TASK ? NULL : thread_of(tasks, event)->process;
	struct address_space *space = process ? own_space(process) : &tasks->kernel;
	struct object *object =
		objects_add(&tasks->objects, event, process ? process->parent_pid : NO_TASK);
	u64 end = mapping->start + MIN(mapping->size, UINT64_MAX - mapping->start);

	/* A program is never unloaded, so this is its own code, moved to huge pages. */
	if (object->kind == OBJECT_ANONYMOUS && is_program_at(space, mapping->start) &&
	    is_program_at(space, end - 1))
		return;
	space->program = space->program ?: object;
	ranges_put(&space->ranges,
		   (struct range){mapping->start, end, mapping->file_offset - mapping->start,
				  .object = object});
	space->version = ++tasks->versions;
}

static void mark_in_use(const struct range *range, void *unused)
{
	range->object->is_in_use = true;
}

static void unload_unused_objects(struct tasks *tasks)
{
	SCOPED(table_deinit) struct table marked = {};

	if (++tasks->execs * LOOKS_PER_EXEC <
	    tasks->threads.count + tasks->objects.by_identity.count)
		return;
	tasks->execs = 0;
	if (objects_memory(&tasks->objects) <= UNUSED_OBJECTS_MEMORY)
		return;
	table_each(entry, &tasks->threads) {
		const struct thread *thread = entry->value;
		struct address_space *space = thread->process->space;

		if (!thread->exit_number && space && !table_put(&marked, space->version, space))
			ranges_each(&space->ranges, mark_in_use, NULL);
	}
	objects_unload(&tasks->objects);
}

static void observe_comm(struct tasks *tasks, const struct event *event)
{
	struct thread *thread = thread_of(tasks, event);

	snprintf(thread->comm, sizeof(thread->comm), "%s", event->comm.name);
	/* A thread that calls exec takes the id of the main thread, whose exit was reported. */
	thread->exit_number = 0;
	if (event->comm.is_exec && event->time) {
		drop_space(thread->process);
		unload_unused_objects(tasks);
	}
}

static void observe_fork(struct tasks *tasks, const struct event *event)
{
	/* A task that was there before the recording has its name and mappings listed. */
	bool is_real = event->time, is_process = event->pid != event->parent.pid;

	if (is_real && is_process)
		table_remove(&tasks->processes, event->pid);

	struct thread *thread =
		is_real ? add_thread(tasks, event->pid, event->tid) : thread_of(tasks, event);
	const struct thread *creator = table_get(&tasks->threads, event->parent.tid);
	const struct process *parent = table_get(&tasks->processes, event->parent.pid);

	if (creator && creator != thread && !*thread->comm)
		memcpy(thread->comm, creator->comm, sizeof(thread->comm));
	if (is_process)
		thread->process->parent_pid = event->parent.pid;
	if (is_real && is_process && parent && parent->space) {
		thread->process->space = parent->space;
		parent->space->users++;
	}
}

static void observe_exit(struct tasks *tasks, const struct event *event)
{
	struct thread *thread = table_get(&tasks->threads, event->tid);

	if (!thread || thread->exit_number)
		return;
	thread->exit_number = ++tasks->exits;

	u32 *slot = &tasks->exited[tasks->exits % EXITS_REMEMBERED];
	const struct thread *oldest = table_get(&tasks->threads, *slot);

	if (oldest && oldest->exit_number && oldest->exit_number + EXITS_REMEMBERED == tasks->exits)
		free_thread(tasks, table_remove(&tasks->threads, *slot));
	*slot = event->tid;
}

static struct error *observe(struct sink *stage, const struct event *event)
{
	struct tasks *tasks = container_of(stage, struct tasks, stage);

	tasks->objects.now = event->time;
	if (event->kind == EVENT_MMAP)
		observe_mapping(tasks, event);
	else if (event->kind == EVENT_COMM)
		observe_comm(tasks, event);
	else if (event->kind == EVENT_FORK)
		observe_fork(tasks, event);
	else if (event->kind == EVENT_EXIT)
		observe_exit(tasks, event);
	return sink_event(stage->next, event);
}

struct tasks *tasks_new(struct recording *recording)
{
	static const struct sink_ops ops = {.event = observe};

	return recording->tasks = NEW(struct tasks, {&ops}, {recording});
}

const char *tasks_comm(const struct tasks *tasks, u32 tid)
{
	const struct thread *thread = table_get(&tasks->threads, tid);

	return thread && *thread->comm ? thread->comm : NULL;
}

const struct address_space *tasks_space(const struct tasks *tasks, u32 pid)
{
	const struct process *process = table_get(&tasks->processes, pid);

	return process ? process->space : NULL;
}

struct replay {
	struct sink *sink;
	u32 pid;
	struct error *error;
};

static void replay_range(const struct range *range, void *argument)
{
	struct replay *replay = argument;
	const struct object *object = range->object;
	struct event event = {EVENT_MMAP, .pid = replay->pid, .tid = replay->pid,
			      .mapping = {range->start, range->end - range->start,
					  range->start + range->value, object->path,
					  object->build_id, object->major, object->minor,
					  object->inode, object->protection, object->flags}};

	replay->error = replay->error ?: sink_event(replay->sink, &event);
}

static struct error *replay_space(const struct address_space *space, u32 pid, struct sink *sink)
{
	struct replay replay = {sink, pid};

	if (space)
		ranges_each(&space->ranges, replay_range, &replay);
	return replay.error;
}

struct error *tasks_replay(const struct tasks *tasks, struct sink *sink)
{
	SCOPED(table_deinit) struct table replayed = {};

	TRY(replay_space(&tasks->kernel, NO_TASK, sink));
	table_each(entry, &tasks->threads) {
		const struct thread *thread = entry->value;
		struct process *process = thread->process;

		if (thread->exit_number || table_get(&tasks->processes, process->pid) != process)
			continue;
		if (*thread->comm)
			TRY(sink_event(sink, &(struct event){EVENT_COMM, 0, process->pid,
							     entry->key, .comm = {thread->comm}}));
		if (!table_put(&replayed, process->pid, process))
			TRY(replay_space(process->space, process->pid, sink));
	}
	return NULL;
}
