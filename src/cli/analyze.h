/* What `report` and `export` share: from a recording to an analysis, and from there to a file. */
#pragma once

#include "analysis/analysis.h"
#include "perfdata/destination.h"
#include "perfdata/reader.h"

#include <stdio.h>

/* Starts zeroed but for the paths, and for the reader if the recording is open already. */
struct job {
	const char *input;  /* NULL is the usual one */
	const char *output; /* NULL or "-" is standard output */
	struct reader *reader;
	struct analysis *analysis;
	struct destination *destination;
	FILE *out;
};

/* Opens both ends, so that a bad path is found before the long work. */
struct error *job_open(struct job *job);
struct error *job_analyze(struct job *job, const struct analysis_options *options);
/* Only now does the output take the place of a file of its name. */
struct error *job_finish(struct job *job);
void job_deinit(struct job *job);
