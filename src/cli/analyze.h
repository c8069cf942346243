/* What `report` and `export` share: from a recording to an analysis, and from there to a file. */
#pragma once

#include "analysis/analysis.h"
#include "perfdata/series.h"
#include "perfdata/stored.h"

#include <stdio.h>

/* Starts zeroed but for the output. */
struct job {
	const char *output; /* NULL or "-" is standard output */
	char *input;	    /* what to call the inputs */
	struct series inputs;
	struct analysis *analysis;
	struct destination *destination;
	FILE *out;
};

/* One of these two comes first. With neither PATHS nor OPERANDS, the input is the usual one. */
struct error *job_read_paths(struct job *job, const string_vector *paths, char **operands);
struct error *job_read_part(struct job *job, const struct stored_part *part);
/* Comes before the long work, so that a bad path is found at once. */
struct error *job_open_output(struct job *job);
struct error *job_analyze(struct job *job, const struct analysis_options *options);
/* Only now does the output take the place of a file of its name. */
struct error *job_finish(struct job *job);
void job_deinit(struct job *job);
