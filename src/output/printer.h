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

/* Prints whole samples. It remembers the lines of recent frames, as most of them recur. */
struct sample_printer;

/* Borrows its arguments. It decodes system calls, and shows at most MAX_FRAMES of a stack. */
struct sample_printer *sample_printer_new(const struct recording *recording,
					  struct symbolizer *symbolizer, size_t max_frames);
void sample_printer_free(struct sample_printer *printer);
void sample_add_text(struct buffer *out, struct sample_printer *printer, const struct event *event);
