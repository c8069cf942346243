/* Running tasks as /proc shows them. A task may end at any moment; then it is just not there. */
#pragma once

#include "base/error.h"
#include "base/vector.h"
#include "event/event.h"

typedef VECTOR(u32) id_vector;

bool ids_have(const id_vector *ids, u32 id);

/* NULL if /proc shows this process's own pid namespace. */
struct error *procfs_require(void);

/* Whether this process is in the first pid namespace, whose ids the kernel uses itself. */
bool procfs_has_root_ids(void);

/* Each of these appends to IDS. */
void procfs_processes(id_vector *ids);
void procfs_threads(u32 pid, id_vector *ids);
void procfs_children(u32 pid, id_vector *ids);
/* The processes in the cgroup at PATH and below it. */
void procfs_cgroup_processes(const char *path, id_vector *ids);

/*
 * PID, or another of its threads if the main one has exited. Only a living thread's folder in /proc
 * shows the files and the memory of its process.
 */
u32 procfs_living_thread(u32 pid);

struct task_status {
	char comm[COMM_SIZE];
	u32 pid;
	u32 parent;
	u32 thread_count;
	bool is_zombie;
};

bool procfs_status(u32 tid, struct task_status *status);

/*
 * Calls VISIT for each executable mapping of the thread, without a build id. False if it has none.
 */
bool procfs_mappings(u32 tid, void (*visit)(void *context, u32 tid, struct mapping *mapping),
		     void *context);
