/* Carries out a plan: loads and attaches its programs, runs its command, and feeds a sink. */
#pragma once

#include "capture/tracer.h"

struct capture;

/* Does all that can fail before the run: afterwards everything is attached, but idle. */
struct error *capture_new(const struct plan *plan, struct capture **result);
/* Detaches everything. A command that has not been started never is. */
void capture_free(struct capture *capture);
DEFINE_AUTO(struct capture *, capture_free)

const struct tracer *capture_tracer(const struct capture *capture);
const struct outcome *capture_outcome(const struct capture *capture);

/*
 * Runs to the end. SINK begins only once the command has started, and then it always ends. A
 * command that outlasts the run is asked to end too.
 */
struct error *capture_run(struct capture *capture, struct sink *sink);
