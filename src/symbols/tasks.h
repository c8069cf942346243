/*
 * The threads of a recording, their names and their address spaces, as of the event in hand.
 *
 * A recording has one such model. Its source, a capture or a reader, owns it and passes all events
 * through its stage; every stage and sink after that finds it in `recording->tasks`.
 */
#pragma once

#include "event/sink.h"
#include "symbols/object.h"
#include "symbols/ranges.h"

/*
 * Each range has an object, and its value is what turns an address into an offset in the file when
 * added. A child shares its parent's space until either changes it.
 */
struct address_space {
	struct ranges ranges;
	u64 version; /* never 0, and never that of a space with other contents */
	u32 users;
	u32 first_pid;		      /* whose it was before any fork */
	const struct object *program; /* the first that was mapped */
};

/* A thread goes on causing events after its exit is reported, so the last ones are remembered. */
#define EXITS_REMEMBERED 4096

struct tasks {
	struct sink stage; /* updates the model with each event, then passes it on */
	struct objects objects;
	struct address_space kernel;

	/* Private. */
	struct table threads, processes;
	u64 versions;
	u64 execs; /* since unused objects were looked for */
	u64 exits;
	u32 exited[EXITS_REMEMBERED];
};

/* An empty model, which becomes that of RECORDING. */
struct tasks *tasks_new(struct recording *recording);
void tasks_free(struct tasks *tasks);
DEFINE_AUTO(struct tasks *, tasks_free)

/* NULL if unknown. Both are valid until the next event. */
const char *tasks_comm(const struct tasks *tasks, u32 tid);
const struct address_space *tasks_space(const struct tasks *tasks, u32 pid);

/* Sends SINK the names and mappings of all that is alive, as what was there before a recording. */
struct error *tasks_replay(const struct tasks *tasks, struct sink *sink);

/* What is mapped at ADDRESS, or NULL. SPACE may be NULL. */
static inline const struct range *space_at(const struct address_space *space, u64 address)
{
	return space ? ranges_at(&space->ranges, address) : NULL;
}

/* For caches by address and by something made of a space's version. Its top bits are the best. */
static inline u64 address_hash(u64 address, u64 context)
{
	return (address + context * 0xd6e8feb86659fd93ULL) * 0x9e3779b97f4a7c15ULL;
}
