/*
 * Watches the goroutines of one process with two threads: one scans them, and one keeps probes on
 * the paths where they ready each other. Each holds its cost to a share of the process's CPU time.
 */
#pragma once

#include "languages/go/scanner.h"
#include "probe/site.h"

struct follower;

/*
 * PROGRAM, or -1 for none, was loaded for probes like SITE. SHARED is the process's part of TABLE.
 */
struct error *follower_start(const struct go_process *process, struct goroutine_table *table,
			     struct go_follower *shared, const struct site *site, int program,
			     struct follower **started);
void follower_free(struct follower *follower);

typedef VECTOR(struct goroutine_scan) scan_vector;

/* Moves the scans that are done to the end of SCANS. */
void follower_take_scans(struct follower *follower, scan_vector *scans);
/* Ends its threads, and appends a line for each thing that it could not see. */
void follower_stop(struct follower *follower, string_vector *caveats);
