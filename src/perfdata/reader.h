/* Reads perf.data, weir's or perf's, into a sink. */
#pragma once

#include "event/sink.h"

struct reader;

/* PATH may be "-" for standard input. */
struct error *reader_open(const char *path, struct reader **reader);
void reader_free(struct reader *reader);
DEFINE_AUTO(struct reader *, reader_free)

/* Lasts as long as the reader. */
const struct recording *reader_recording(const struct reader *reader);

/* Begins SINK, gives it every event in time order until it is full, and ends it. */
struct error *reader_replay(struct reader *reader, struct sink *sink);
