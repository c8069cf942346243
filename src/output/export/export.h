/* An analysis in the formats of other tools. The caller checks OUT for errors. */
#pragma once

#include "analysis/analysis.h"

#include <stdio.h>

typedef VECTOR(const struct kept_window *) slow_windows;

/* Of the windows called NAME, or of all if that is NULL. */
slow_windows slow_windows_of(const struct analysis *analysis, const char *name);

/* One line for each stack of STREAM under each thread name, as flamegraph.pl reads them. */
void export_folded(FILE *out, const struct analysis *analysis, const struct stream *stream);

/* A gzipped profile.proto of STREAM, which must be the one that the analysis took ticks from. */
void export_pprof(FILE *out, const struct analysis *analysis, const struct stream *stream);

/* The whole timeline in the Trace Event Format. */
void export_perfetto(FILE *out, const struct analysis *analysis);
