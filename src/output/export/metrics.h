/*
 * A run's counts so far, in the text format of Prometheus. No label takes its value from a request.
 */
#pragma once

#include "analysis/analysis.h"

struct metrics;

/* SERVICE, unless it is NULL, becomes a label of every series. */
struct metrics *metrics_new(const char *service);
void metrics_free(struct metrics *metrics);

/* Adds an epoch's counts, or those of several. */
void metrics_add_results(struct metrics *metrics, const struct recording *results);
/* Adds the slow requests of a part. Where it has a sample, each stands for its share of all. */
void metrics_add_causes(struct metrics *metrics, const struct analysis *analysis);
void metrics_set_dropped_spans(struct metrics *metrics, u64 count);

void metrics_write(struct buffer *out, const struct metrics *metrics);
