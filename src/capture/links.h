/* The attachments of a run's programs, other than the samplers'. */
#pragma once

#include "capture/rig.h"

typedef VECTOR(int) link_vector;

/* COMMAND is the process id of the run's command, or 0. */
struct error *links_attach(link_vector *links, const struct rig *rig, int command);
void links_detach(link_vector *links);

/* Warns of the programs that the kernel did not run because they interrupted another. */
void links_report_skips(const struct rig *rig);
