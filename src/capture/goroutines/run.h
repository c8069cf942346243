/* Private to capture/goroutines/: what its source and its stage share. */
#pragma once

#include "capture/goroutines/follower.h"
#include "capture/goroutines/waits.h"
#include "capture/sources.h"

struct followed_process {
	struct go_process *process;
	struct follower *follower;
	struct goroutine_waits waits;
	scan_vector scans;
	size_t next_scan, next_change; /* where the stage has got to */
};

struct goroutines {
	struct source source;
	struct go_registry registry;
	const struct ring_set *rings; /* NULL if none are followed */
	struct area table;
	const struct stream_writer *woken;
	struct site site; /* what its probes have in common */
	int program;	  /* -1 if there is none */
	bool sought_program;

	VECTOR(struct go_process *) candidates;
	struct followed_process *followed[GO_FOLLOWED_MAX];
	u32 followed_end; /* those from here on are NULL */
};

/* Starts to follow the candidates that have used a socket. Their waits go to NEXT. */
void goroutines_admit(struct goroutines *goroutines, const struct window_streams *streams,
		      struct sink *next);
/* NULL unless process PID is followed. */
struct followed_process *goroutines_followed(const struct goroutines *goroutines, u32 pid);
/* Ends the following of a process, whose entry in `followed` becomes NULL. */
void goroutines_release(struct goroutines *goroutines, struct followed_process *followed);

struct sink *goroutine_stage_new(struct goroutines *goroutines);
