/* JavaScript's frames in a copy of the stack. All have frame pointers. */
#pragma once

#include "languages/javascript/code.h"

#define V8_ISOLATES_MAX 64

struct v8_process {
	struct vm vm;
	struct v8_layout layout;
	struct table isolates; /* by the tid of the thread that runs each */
	struct table builtins; /* what has been found out about addresses in V8's own code */
};

void v8_process_deinit(struct v8_process *process);

/* As `step` of struct unwind_guide. WALK may be NULL. */
enum unwind_step v8_step(struct v8_process *process, const struct event *event,
			 struct unwind_state *state, struct stack_walk *walk);
/* Reads the code of the frames that frame pointers alone lead to. */
void v8_read_ahead(struct v8_process *process, const struct event *event);
