/* What was there before the run, as the events that would have announced it. */
#pragma once

#include "event/sink.h"
#include "kernel/procfs.h"

typedef VECTOR(struct event *) inventory;

/* The kernel and its modules, whose build ids go into RECORDING. */
void inventory_add_kernel(inventory *events, struct recording *recording);
/* The names, threads and mappings of running processes. PIDS may repeat itself. */
void inventory_add_processes(inventory *events, const id_vector *pids);

void inventory_deinit(inventory *events);
