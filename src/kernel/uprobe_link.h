/*
 * A user probe as a BPF link of its own (uprobe_multi), which libbpf 1.1 cannot make. Closing a
 * perf event's probe waits for grace periods under a global lock. Links wait side by side.
 */
#pragma once

#include "base/types.h"

/* What its program must be loaded for: BPF_TRACE_UPROBE_MULTI. */
#define UPROBE_LINK_ATTACH_TYPE 48

struct uprobe_place {
	const char *path;
	u64 offset;
	u64 semaphore; /* its offset in the file, or 0 */
	bool is_return;
	int process; /* 0 for all that run the file */
};

/* The link's descriptor, or -1 with errno set. */
int uprobe_link_create(int program, const struct uprobe_place *place);

/* Whether the kernel has such links, and fires them in all the threads of their process. */
bool uprobe_links_work(void);
