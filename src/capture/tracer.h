/*
 * A run while it is being set up: each source adds its streams, programs and stages. The tracer
 * owns all that is added. Nothing is attached until every program has loaded, and no program acts
 * until all are attached.
 */
#pragma once

#include "capture/outcome.h"
#include "codegen/builtin.h"
#include "event/sink.h"
#include "plan/plan.h"

/* The order of the programs on one site. What is recorded at a window's edge lies inside it. */
enum turn {
	TURN_SCOPE = -2,
	TURN_WINDOW_BEGIN,
	TURN_USUAL,
	TURN_WINDOW_END,
};

/* A loaded program and where it goes. */
struct attachment {
	int program;
	const struct site *site;
	const struct terms *terms; /* for scope and rate; NULL for none */
	const struct stream_writer
		*writer; /* charged with the runs that the kernel skips; may be NULL */
	const struct sampler *sampler; /* for a sampler's site */
	enum turn turn;
	const char *file, *function; /* of a scriptlet's program, for messages */
};

struct source;
struct source_ops;

struct tracer {
	const struct plan *plan;
	struct runtime *runtime;
	struct recording *recording;

	VECTOR(struct stream_writer *) writers;
	VECTOR(struct attachment) attachments;
	VECTOR(struct site *) own_sites;
	VECTOR(int) program_arrays; /* the kernel empties one when its last descriptor is closed */
	VECTOR(struct builtin *) builtins;
	VECTOR(struct sink *) stages;
	VECTOR(struct source *) sources;
	struct python_walker *python_walker; /* NULL in a run without stacks */

	bool names_addresses; /* and so follows mappings, which counting alone does not need */

	struct outcome outcome;
	string_vector summary; /* lines for the end of the run */
	char status[96];       /* for the updating line; a stage rewrites it in `advance` */
};

void tracer_deinit(struct tracer *tracer);

/* The zeroed state of a source: SIZE bytes that begin with a struct source. */
void *tracer_add_source(struct tracer *tracer, const struct source_ops *ops, size_t size);
/* That state, for a source that builds on another; NULL if the run lacks it. */
void *tracer_source(const struct tracer *tracer, const struct source_ops *ops);

/* What rings are enough for a stream that is neither unusually slow nor unusually fast. */
#define RING_USUAL (8 * MIB)

/* As runtime_add_ring_set(), while sources are planned. In `weir stat` it is NULL. */
const struct ring_set *tracer_add_ring_set(struct tracer *tracer, u32 enough);

/*
 * Declares a stream with a copy of FORMAT. TERMS, which may be NULL, can rename it and choose its
 * call graph. Streams of one name and layout are one stream in the recording.
 */
struct error *tracer_add_stream(struct tracer *tracer, const struct ring_set *ring_set,
				const char *name, const struct format *format,
				const struct terms *terms, const struct stream_writer **writer);

bool tracer_has_tracepoint(struct tracer *tracer, const char *tracepoint);
/* The site of a tracepoint such as "sched_switch", with its arguments typed by BTF. */
struct error *tracer_btf_site(struct tracer *tracer, const char *tracepoint,
			      const struct site **site);

/* A map for the targets of tail calls. NAME is for messages. */
struct error *tracer_add_program_array(struct tracer *tracer, const char *name, u32 size, int *fd);

/* Takes the program's descriptor. Those of one site and turn run in the order of these calls. */
void tracer_attach(struct tracer *tracer, const struct attachment *attachment);
/* Loads a generated program and attaches it. ATTACHMENT lacks only the program and the site. */
struct error *tracer_load(struct tracer *tracer, struct program *program, const char *name,
			  struct attachment attachment);

/* As builtin_new(). */
struct error *tracer_add_builtin(struct tracer *tracer, const char *name, const void *config,
				 size_t size, const struct builtin **builtin);
/* Loads one of its programs and attaches it to a tracepoint whose arguments BTF types. */
struct error *tracer_load_builtin(struct tracer *tracer, const struct builtin *builtin,
				  const char *function, const char *tracepoint,
				  const struct bindings *bindings, enum turn turn);

/* Follows the last of those: puts the attachments in the order in which they are to run. */
void tracer_order(struct tracer *tracer);

/* Events pass through the stages in the order of these calls, then through the unwinder. */
void tracer_add_stage(struct tracer *tracer, struct sink *stage);
