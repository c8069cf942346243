/* A finished file of this run: it can be read again, and another can take its place. */
#pragma once

#include "perfdata/destination.h"
#include "perfdata/reader.h"

struct stored_part {
	struct destination place;
	int fd; /* which outlasts the file's name */
	u64 size;
	u32 compression_level;
};

/* The file that was last published at PLACE, and that FD leads to. Both are duplicated. */
struct error *stored_part_new(const struct destination *place, int fd, u32 compression_level,
			      struct stored_part **part);
void stored_part_free(struct stored_part *part);
DEFINE_AUTO(struct stored_part *, stored_part_free)

/* A part can have one reader at a time. */
struct error *stored_part_open(const struct stored_part *part, struct reader **reader);

/* A sink that writes a draft beside OLD, which ends with RESULTS. It borrows both. */
struct sink *rewriter_new(struct stored_part *old, const struct recording *results);
/*
 * Once it has ended, gives the draft the old file's name. The old part can still be read.
 * If that MAY_BE_REMOVED and has been, *FRESH has no name either.
 */
struct error *rewriter_commit(struct sink *sink, bool may_be_removed, struct stored_part **fresh);
