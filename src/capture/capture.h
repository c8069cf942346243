/* Carries out a plan: loads and attaches its programs, runs its command, and feeds a sink. */
#pragma once

#include "capture/outcome.h"
#include "event/rows.h"
#include "event/sink.h"
#include "plan/plan.h"

struct capture;

/* Does all that can fail before the run: afterwards everything is attached, but idle. */
struct error *capture_new(const struct plan *plan, struct capture **result);
/* Detaches everything. A command that has not been started never is. */
void capture_free(struct capture *capture);
DEFINE_AUTO(struct capture *, capture_free)

const struct recording *capture_recording(const struct capture *capture);
const struct outcome *capture_outcome(const struct capture *capture);
/* How often a stream has fired, in a run that only counts. */
u64 capture_hits(const struct capture *capture, const struct stream *stream);
/* The same of one of the plan's `counters`. */
u64 capture_counter(const struct capture *capture, const struct sampler *counter);
/* The tables of --by, --sum and --hist, read afresh. */
const row_table_vector *capture_rows(struct capture *capture);
/* What the sources have to say: on the updating line, and when the run is over. */
const char *capture_status(const struct capture *capture);
const string_vector *capture_summary(const struct capture *capture);

/*
 * Runs to the end. SINK begins only once the command has started, and then it always ends. A
 * command that outlasts the run is asked to end too.
 */
struct error *capture_run(struct capture *capture, struct sink *sink);
