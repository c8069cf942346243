/*
 * Slow windows as OpenTelemetry spans: one for each, in its client's trace if it has one, with a
 * child for each step of its chain. Ids come from the recording, so each export gives the same.
 */
#pragma once

#include "analysis/analysis.h"
#include "output/export/otlp_input.h"

/*
 * From OTEL_RESOURCE_ATTRIBUTES and OTEL_SERVICE_NAME. SERVICE, which may be NULL, is the default.
 */
struct error *otlp_resource_init(otlp_pairs *resource, const char *service);

struct span_output {
	/* REQUEST is an ExportTraceServiceRequest, as is a run of them. It may be emptied. */
	void (*take)(struct span_output *output, struct buffer *request, u64 spans);
};

void export_otlp(struct span_output *output, const struct analysis *analysis,
		 const otlp_pairs *resource);
