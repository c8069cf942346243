/* How the scope passes from a task to those that it starts. */
#pragma once

#include <linux/types.h>

enum heirs {
	HEIRS_NONE,
	HEIRS_THREADS,
	HEIRS_ALL,
};

struct lineage_config {
	__u32 heirs;
	__u32 command_joins; /* the command is the scope, and not only its clock */
};
