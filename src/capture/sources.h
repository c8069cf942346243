/*
 * A source turns one part of a plan into streams, programs and stages. Each is a table of
 * operations, listed in sources.c. An operation is done for all sources before the next begins.
 */
#pragma once

#include "capture/tracer.h"

/* The first member of a source's own state. */
struct source {
	const struct source_ops *ops;
	struct tracer *tracer;
};

/* Those after `load` may be NULL. */
struct source_ops {
	/*
	 * Does nothing if the plan has no use for this source. Otherwise it calls
	 * tracer_add_source(), and then asks for all the ring sets that it will write to.
	 */
	struct error *(*plan)(struct tracer *tracer);
	/* Declares its streams and loads its programs. The rings exist now. */
	struct error *(*load)(struct source *source);
	/* Calls tracer_add_stage(). */
	void (*add_stages)(struct source *source);
	/* Brings the recording up to date with its maps, at least every 50 ms. */
	void (*poll)(struct source *source);
	/* An epoch ends at TIME, which is now. Its events are still coming. */
	void (*end_epoch)(struct source *source, u64 time);
	/* They have come. Adds to EPOCH what the difference of two readings does not say. */
	void (*describe_epoch)(struct source *source, struct epoch *epoch);
	/* As `poll`, once the programs have stopped, with any warnings and lines of the summary. */
	void (*finish)(struct source *source);
	/* Comes after its stages are freed, and also if an operation has failed. */
	void (*free)(struct source *source);

	bool stages_come_last; /* they choose what is kept, so they must see all that others make */
};

extern const struct source_ops lineage_source;
extern const struct source_ops rows_source;
extern const struct source_ops goroutines_source;
extern const struct source_ops probes_source;
extern const struct source_ops syscalls_source;
extern const struct source_ops windows_source;
extern const struct source_ops requests_source;
extern const struct source_ops scriptlets_source;

/* Plans and loads every source, and adds their stages. */
struct error *sources_load(struct tracer *tracer);
void sources_poll(struct tracer *tracer);
void sources_end_epoch(struct tracer *tracer, u64 time);
void sources_describe_epoch(struct tracer *tracer, struct epoch *epoch);
void sources_finish(struct tracer *tracer);
