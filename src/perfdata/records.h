/* Cuts an input into records, and unpacks those that perf's -z has packed into others. */
#pragma once

#include "perfdata/input.h"

#include <zstd.h>

struct records {
	struct input input;
	bool is_cut; /* the input ended within a record */

	ZSTD_DCtx *unpacker;
	struct buffer packed; /* the body of the last compressed record */
	size_t packed_start;
	bool unpacker_has_more;
	struct buffer unpacked;
	size_t unpacked_start;
	struct buffer aligned;
};

/* Zero it, and init its input. */
void records_deinit(struct records *records);

/* The next record, whole and 8-byte aligned, valid until the next call; size 0 at the end. */
struct error *records_next(struct records *records, struct bytes *record);
