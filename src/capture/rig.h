/*
 * A run while it is being set up: each source adds its streams, programs and stages. The rig owns
 * all that is added. Nothing is attached until every program has loaded, and no program acts until
 * all are attached.
 */
#pragma once

#include "codegen/program.h"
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
	const struct terms *terms;   /* for scope and rate; NULL for none */
	const struct outlet *outlet; /* charged with the runs that the kernel skips; may be NULL */
	const struct sampler *sampler; /* for a sampler's site */
	enum turn turn;
	const char *file, *function; /* of a scriptlet's program, for messages */
};

struct stream_count {
	u64 delivered;
	u64 lost;
};

/* What the run has come to so far. */
struct outcome {
	u64 started, stopped;	      /* times, or 0 */
	struct stream_count *streams; /* by index */
	u64 lost;		      /* in all */
	u64 lost_sideband;	      /* of those, the mappings, names and forks */
	u64 late;
	int status; /* the command's, as a shell reports it */
};

struct rig {
	const struct plan *plan;
	struct runtime *runtime;
	struct recording *recording;

	VECTOR(struct outlet *) outlets;
	VECTOR(struct attachment) attachments;
	VECTOR(struct site *) own_sites;
	VECTOR(int) program_arrays; /* the kernel empties one when its last descriptor is closed */
	VECTOR(struct sink *) stages;
	struct windows *windows; /* what flags and scriptlets share, or NULL */

	struct outcome outcome;
	string_vector summary; /* lines for the end of the run; stages add them in `end` */
	char status[96];       /* for the updating line; a stage rewrites it in `advance` */
};

void rig_deinit(struct rig *rig);

/* A new set of rings, which the plan has counted in `lane_count`. In `weir stat` it is NULL. */
struct error *rig_add_lane(struct rig *rig, const struct lane **lane);
/* The same for an unusually slow or fast stream, for which rings of ENOUGH bytes will do. */
struct error *rig_add_bounded_lane(struct rig *rig, u32 enough, const struct lane **lane);

/*
 * Declares a stream with a copy of FORMAT. TERMS, which may be NULL, can rename it and choose its
 * call graph. Streams of one name and layout are one stream in the recording.
 */
struct error *rig_add_outlet(struct rig *rig, const struct lane *lane, const char *name,
			     const struct format *format, const struct terms *terms,
			     const struct outlet **outlet);

/* The site of a tracepoint such as "sched_switch", with its arguments typed by BTF. */
struct error *rig_btf_site(struct rig *rig, const char *tracepoint, const struct site **site);

/* A map for the targets of tail calls. NAME is for messages. */
struct error *rig_add_program_array(struct rig *rig, const char *name, u32 size, int *fd);

/* Takes the program's descriptor. Those of one site and turn run in the order of these calls. */
void rig_attach(struct rig *rig, const struct attachment *attachment);
/* Loads a generated program and attaches it, where TERMS and OUTLET are as above. */
struct error *rig_load(struct rig *rig, struct program *program, const char *name,
		       const struct terms *terms, const struct outlet *outlet);

/* Follows the last of those: puts the attachments in the order in which they are to run. */
void rig_order(struct rig *rig);

/*
 * Events pass through the stages in the order of these calls, then through the unwinder. A stage
 * is also how a source gets to poll its maps, to report at the end, and to be freed.
 */
void rig_add_stage(struct rig *rig, struct sink *stage);
