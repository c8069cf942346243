/*
 * Go's frames stay addresses, so that other tools read them. Their names go into the recording as
 * well, as typed frames that stand beside the chains, so that it needs no copy of the program.
 */
#pragma once

#include "symbols/elf/go_table.h"
#include "symbols/source.h"
#include "symbols/tasks.h"

/* What one address of Go code means: inlined functions, innermost first, and then the real one. */
struct go_names {
	struct go_place places[INLINE_DEPTH_MAX];
	size_t count;
	u32 offset; /* in the real function */
};

/* Each returns false if it does not know the place. That in the recording is by file offset. */
bool go_names_in_table(const struct go_table *table, u64 address, struct go_names *names);
bool go_names_in_recording(const struct recording *recording, const struct object *object,
			   u64 offset, struct go_names *names);

#define GO_SAVED_BITS 12

/* Zeroed, it is ready. */
struct go_name_saver {
	struct table files; /* by an object's identity; the saver itself for one that is not Go */
	u64 recent[1 << GO_SAVED_BITS];
};

/* Lets go of the files, after which it is as new. */
void go_name_saver_clear(struct go_name_saver *saver);
/* Adds the names of FRAMES, which are those of a live process, to the recording of OBJECTS. */
void go_names_save(struct go_name_saver *saver, const struct objects *objects,
		   const struct address_space *space, struct frames frames);
