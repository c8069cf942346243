/* What a run has come to so far. */
#pragma once

#include "base/vector.h"

#define MAP_STREAM_PREFIX "map:"

struct stream_count {
	u64 delivered;
	u64 lost;
};

struct outcome {
	u64 started, stopped;	      /* times, or 0 */
	struct stream_count *streams; /* by index */
	u64 lost;		      /* in all */
	u64 lost_sideband;	      /* of those, the mappings, names and forks */
	u64 late;
	VECTOR(struct event *) map_entries; /* samples of what programs have left in their maps */
	int status;			    /* the command's, as a shell reports it */
};
