/* From merged records to the sink: decoding, the tracer's stages, counting, tasks, unwinding. */
#pragma once

#include "capture/tracer.h"
#include "transport/decode.h"
#include "transport/merge.h"
#include "transport/sideband.h"

struct pipeline {
	struct receiver receiver; /* takes the records */
	struct sink *first;	  /* takes everything else */

	const struct tracer *tracer;
	const struct sideband *sideband;
	struct outcome *outcome;
	const struct stream *losses;
	struct sink counter;
	struct tasks *tasks;
	struct sink *languages, *unwinder; /* NULL in a run without stacks */
	struct frame_store frames;
	u64 time;	       /* that the sink has been brought to */
	struct table starting; /* by tid, the names of programs that have yet to be mapped */
	bool has_warned_of_detachment;
	bool gives_way; /* to whoever waits for this thread's CPU */
	u64 turn_end;
};

/* Declares the last stream, which reports losses. It must not move afterwards. */
void pipeline_init(struct pipeline *pipeline, struct tracer *tracer);
void pipeline_deinit(struct pipeline *pipeline);

void pipeline_connect(struct pipeline *pipeline, const struct sideband *sideband,
		      struct sink *sink);
/* For each event of the inventory, before the programs run. It is still to be delivered. */
void pipeline_foresee(struct pipeline *pipeline, const struct event *event);
struct error *pipeline_advance(struct pipeline *pipeline, u64 time);

/* Reports what is still unreported of the TOTAL records that the sideband has lost. */
struct error *pipeline_settle_sideband(struct pipeline *pipeline, u64 total);
