/*
 * Posts spans to an OpenTelemetry collector, as OTLP over HTTP, from a thread of its own. No call
 * waits for the collector but the last, and a span that is not delivered is counted.
 */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#define COLLECTOR_QUEUE_MAX (16 * MIB)

struct collector;

/* Sends nothing yet. The headers come from OTEL_EXPORTER_OTLP_HEADERS. */
struct error *collector_new(const char *url, struct collector **collector);
/* Gives what is queued a few seconds, and warns if any span of the run was dropped. */
void collector_finish(struct collector *collector);
void collector_free(struct collector *collector);
DEFINE_AUTO(struct collector *, collector_free)

/* Takes the contents of REQUEST, an ExportTraceServiceRequest with that many SPANS. */
void collector_send(struct collector *collector, struct buffer *request, u64 spans);
u64 collector_dropped(struct collector *collector);
