/*
 * The processes that carry this one's output on: the rest of its pipeline, and the program behind
 * its terminal. Tracing them would make each line cause more.
 */
#pragma once

#include "kernel/procfs.h"

struct downstream {
	id_vector processes;
	/* Those of them that are a pipeline's stages. What such a one starts carries it on too. */
	id_vector stages;
};

/* Appends those for the output FD. They are sought among the ancestors and their children. */
void downstream_find(int fd, struct downstream *found);
