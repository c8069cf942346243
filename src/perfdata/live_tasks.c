#include "perfdata/live_tasks.h"

#include "symbols/ranges.h"

#include <stdio.h>

#define PRUNED_FROM 64 /* mappings */

struct thread {
	char name[COMM_SIZE];
};

struct process {
	struct table threads;		 /* by tid */
	VECTOR(struct mapping) mappings; /* oldest first; each owns its path */
	size_t count_when_pruned;
};

static void drop_mappings(struct process *process)
{
	vector_each(mapping, &process->mappings)
		free((char *)mapping->path);
	vector_deinit(&process->mappings);
}

static void drop_threads(struct process *process)
{
	table_each(entry, &process->threads)
		free(entry->value);
	table_deinit(&process->threads);
	process->threads = (struct table){};
}

static void process_free(struct process *process)
{
	if (!process)
		return;
	drop_mappings(process);
	drop_threads(process);
	free(process);
}

void live_tasks_deinit(struct live_tasks *live_tasks)
{
	table_each(entry, &live_tasks->processes)
		process_free(entry->value);
	table_deinit(&live_tasks->processes);
}

static struct process *process_of(struct live_tasks *live_tasks, u32 pid)
{
	if (!table_get(&live_tasks->processes, pid))
		table_put(&live_tasks->processes, pid, NEW(struct process));
	return table_get(&live_tasks->processes, pid);
}

static void name_thread(struct process *process, u32 tid, const char *name)
{
	struct thread *thread = NEW(struct thread);

	snprintf(thread->name, sizeof(thread->name), "%s", name);
	free(table_put(&process->threads, tid, thread));
}

static void note_survivor(const struct range *range, void *survives)
{
	((bool *)survives)[range->value] = true;
}

/* No record tells of an unmapping, so a mapping goes only when others cover it. */
static void prune_mappings(struct process *process)
{
	SCOPED(ranges_deinit) struct ranges ranges = {};
	AUTO_FREE bool *survives = xcalloc(process->mappings.count, sizeof(bool));
	struct mapping *all = process->mappings.items;
	size_t kept = 0;

	for (size_t i = 0; i < process->mappings.count; i++)
		ranges_put(&ranges, (struct range){all[i].start, all[i].start + all[i].size, i});
	ranges_each(&ranges, note_survivor, survives);
	for (size_t i = 0; i < process->mappings.count; i++) {
		if (survives[i])
			all[kept++] = all[i];
		else
			free((char *)all[i].path);
	}
	process->mappings.count = process->count_when_pruned = kept;
}

static void add_mapping(struct process *process, struct mapping added)
{
	vector_push(&process->mappings, added)->path = xstrdup(added.path);
	if (process->mappings.count >= 2 * process->count_when_pruned + PRUNED_FROM)
		prune_mappings(process);
}

static void observe_fork(struct live_tasks *live_tasks, const struct event *event)
{
	const struct process *parent = table_get(&live_tasks->processes, event->parent.pid);
	const struct thread *forker =
		parent ? table_get(&parent->threads, event->parent.tid) : NULL;

	if (event->time && event->pid != event->parent.pid) {
		struct process *child = NEW(struct process);

		if (parent)
			vector_each(mapping, &parent->mappings)
				vector_push(&child->mappings, *mapping)->path =
					xstrdup(mapping->path);
		process_free(table_put(&live_tasks->processes, event->pid, child));
	}

	struct process *process = process_of(live_tasks, event->pid);

	if (event->time || !table_get(&process->threads, event->tid))
		name_thread(process, event->tid, forker ? forker->name : "");
}

static void observe_exit(struct live_tasks *live_tasks, const struct event *event)
{
	struct process *process = process_of(live_tasks, event->pid);

	free(table_remove(&process->threads, event->tid));
	if (!process->threads.count)
		process_free(table_remove(&live_tasks->processes, event->pid));
}

static void observe_comm(struct live_tasks *live_tasks, const struct event *event)
{
	struct process *process = process_of(live_tasks, event->pid);

	if (event->comm.is_exec) {
		drop_mappings(process);
		drop_threads(process);
	}
	name_thread(process, event->tid, event->comm.name);
}

void live_tasks_observe(struct live_tasks *live_tasks, const struct event *event)
{
	if (event->kind == EVENT_MMAP)
		add_mapping(process_of(live_tasks, event->pid), event->mapping);
	else if (event->kind == EVENT_COMM)
		observe_comm(live_tasks, event);
	else if (event->kind == EVENT_FORK)
		observe_fork(live_tasks, event);
	else if (event->kind == EVENT_EXIT)
		observe_exit(live_tasks, event);
}

static struct error *replay_process(const struct process *process, u32 pid, struct part *part)
{
	table_each(entry, &process->threads) {
		const struct thread *thread = entry->value;
		struct event event = {EVENT_COMM, 0, pid, entry->key, .comm = {thread->name}};

		if (*thread->name)
			TRY(part_add(part, &event));
	}
	vector_each(mapping, &process->mappings)
		TRY(part_add(part, &(struct event){EVENT_MMAP, 0, pid, pid, .mapping = *mapping}));
	return NULL;
}

struct error *live_tasks_replay(const struct live_tasks *live_tasks, struct part *part)
{
	table_each(entry, &live_tasks->processes)
		TRY(replay_process(entry->value, entry->key, part));
	return NULL;
}
