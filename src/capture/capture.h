/* Carries out a plan: loads and attaches its programs, runs its command, and feeds a sink. */
#pragma once

#include "capture/rig.h"

struct capture;

struct stream_count {
	u64 delivered;
	u64 lost;
};

/* What the run has come to so far. */
struct outcome {
	u64 started;		      /* the time; 0 if it never did */
	struct stream_count *streams; /* by index */
	u64 lost;		      /* in all */
	u64 late;
	int status; /* the command's, as a shell reports it */
};

/* Does all that can fail before the run: afterwards everything is attached, but idle. */
struct error *capture_new(const struct plan *plan, struct capture **capture);
/* Detaches everything. A command that has not been started never is. */
void capture_free(struct capture *capture);
DEFINE_AUTO(struct capture *, capture_free)

const struct rig *capture_rig(const struct capture *capture);
const struct outcome *capture_outcome(const struct capture *capture);

/* Runs to the end. SINK begins only once the command has started, and then it always ends. */
struct error *capture_run(struct capture *capture, struct sink *sink);
