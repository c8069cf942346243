/*
 * Reads perf.data, weir's or perf's, into a sink: in file or pipe form, from a file or a pipe,
 * compressed, gzipped or cut short. It needs no privileges and trusts nothing in the file.
 */
#pragma once

#include "event/sink.h"

struct reader;

/* PATH may be "-" for standard input. NULL is perf.data or, if there is none, a pipe there. */
struct error *reader_open(const char *path, struct reader **reader);
/* Reads from a duplicate of FD. NAME is for messages. */
struct error *reader_open_descriptor(int fd, const char *name, struct reader **reader);
void reader_free(struct reader *reader);
DEFINE_AUTO(struct reader *, reader_free)

/* Lasts as long as the reader. */
struct recording *reader_recording(const struct reader *reader);
const char *reader_name(const struct reader *reader);

/* Makes a long replay show how far it is, on a terminal. */
void reader_show_progress(struct reader *reader);

/*
 * Begins SINK, gives it every event in time order until it is full, and ends it. Warns if the file
 * was cut short. perf's copies of stacks come as they are: see symbols/unwind/unwinder.h.
 */
struct error *reader_replay(struct reader *reader, struct sink *sink);
/*
 * In place of that: gives SINK what the next record holds, if anything. Only for weir's own files.
 */
struct error *reader_step(struct reader *reader, struct sink *sink, bool *is_done);
