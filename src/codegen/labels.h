/* What emit.c notes about labels for program.c to resolve. */
#pragma once

#include "base/types.h"

struct label_state {
	s32 position; /* -1 until placed */
	bool is_used;
};

struct label_use {
	u32 position;
	u32 target;
};
