/* The attachments of a run's programs, other than the samplers'. */
#pragma once

#include "capture/tracer.h"

struct link {
	int fd;
	const struct attachment *attachment;
	int pid; /* to which a user probe is confined, or -1 */
	u32 times_headless;
};

typedef VECTOR(struct link) link_vector;

/* COMMAND is the process id of the run's command, or 0. */
struct error *links_attach(link_vector *links, const struct tracer *tracer, int command);
void links_detach(link_vector *links);

/* Warns of the hits for which the kernel did not run the program. */
void links_report_misses(const link_vector *links);
/* Warns if user probes have died with the main thread of a process that lives on. */
void links_check_process(link_vector *links);
