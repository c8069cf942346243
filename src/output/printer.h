/* Samples as lines of text or of JSON: what `weir script` prints, and the parts for other views. */
#pragma once

#include "output/json.h"
#include "symbols/symbolizer.h"
#include "syscalls/record.h"

/* The members time_ns, cpu, pid, tid and comm, for an object that the caller has begun. */
void event_add_origin_json(struct json *json, struct symbolizer *symbolizer,
			   const struct event *event);
/* The member stack. */
void stack_add_json(struct json *json, struct stack stack);
/* A whole sample as one line, with at most MAX_FRAMES of its stack. */
void sample_add_json(struct json *json, struct symbolizer *symbolizer, const struct event *event,
		     size_t max_frames);

/* "main+0x1c (/usr/bin/dd)" */
void frame_add_text(struct buffer *out, const struct frame *frame);
/* One indented line for each frame. */
void stack_add_text(struct buffer *out, struct stack stack);
/* A whole sample: its line, then at most MAX_FRAMES of its stack. Those of CALLS are decoded. */
void sample_add_text(struct buffer *out, struct symbolizer *symbolizer,
		     const struct syscall_streams *calls, const struct event *event,
		     size_t max_frames);
