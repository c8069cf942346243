/*
 * The processes that carry this one's output on: the rest of its pipeline, and the program behind
 * its terminal. Tracing them would make each line cause more.
 */
#pragma once

#include "kernel/procfs.h"

/* Appends those for the output FD. They are sought among the ancestors and their children. */
void downstream_find(int fd, id_vector *processes);
