/* The threads of a recording, their names and their address spaces, as of the latest event. */
#pragma once

#include "symbols/object.h"
#include "symbols/ranges.h"

/*
 * The owner of each range is a struct object, and its value is what turns an address into an offset
 * in the file when added. A child shares its parent's space until either changes it.
 */
struct space {
	struct ranges ranges;
	u64 version; /* never 0, and never that of a space with other contents */
	u32 users;
};

/* A thread goes on causing events after its exit is reported, so the last ones are remembered. */
#define EXITS_REMEMBERED 4096

/* Zeroed but for `objects.recording`, it is empty. */
struct tasks {
	struct objects objects;
	struct space kernel;

	/* Private. */
	struct table threads, processes;
	u64 versions;
	u64 exits;
	u32 exited[EXITS_REMEMBERED];
};

void tasks_deinit(struct tasks *tasks);

/* Must see every event, in order. */
void tasks_observe(struct tasks *tasks, const struct event *event);

/* NULL if unknown. Both are valid until the next event. */
const char *tasks_comm(const struct tasks *tasks, u32 tid);
const struct space *tasks_space(const struct tasks *tasks, u32 pid);

/* What is mapped at ADDRESS, or NULL. SPACE may be NULL. */
static inline const struct range *space_at(const struct space *space, u64 address)
{
	return space ? ranges_at(&space->ranges, address) : NULL;
}

/* For caches by address and by something made of a space's version. Its top bits are the best. */
static inline u64 address_hash(u64 address, u64 context)
{
	return (address + context * 0xd6e8feb86659fd93ULL) * 0x9e3779b97f4a7c15ULL;
}
