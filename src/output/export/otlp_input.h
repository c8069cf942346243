/* What weir reads of OpenTelemetry's: its lists in the environment, and a collector's answer. */
#pragma once

#include "base/error.h"
#include "base/vector.h"

struct otlp_pair {
	char *key, *value;
};

typedef VECTOR(struct otlp_pair) otlp_pairs;

void otlp_pairs_deinit(otlp_pairs *pairs);
/* Parses "key=value,key=value" with percent escapes. An error repeats none of the text. */
struct error *otlp_pairs_parse(const char *text, otlp_pairs *pairs);
/* The same for an environment VARIABLE, which need not be set. */
struct error *otlp_pairs_from(const char *variable, otlp_pairs *pairs);

/* An ExportTraceServiceResponse. Its message is borrowed. */
struct otlp_reply {
	u64 rejected; /* spans */
	struct bytes message;
};

/* Takes any bytes, and returns whether they are one. */
bool otlp_parse_reply(struct bytes body, struct otlp_reply *reply);
