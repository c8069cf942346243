/*
 * The records of system calls as lines of JSON: one object for each call, when it ends. Signals
 * and the ends of threads get their fields by name.
 */
#pragma once

#include "output/printer.h"
#include "syscalls/pairs.h"

struct call_json;

/* All are borrowed. CHOICE may be NULL for every call. */
struct call_json *call_json_new(const struct recording *recording, struct symbolizer *symbolizer,
				size_t max_frames, const struct call_choice *choice);
void call_json_free(struct call_json *printer);

/* Must see every event, after the symbolizer. True if this one needs no other printing. */
bool call_json_take(struct call_json *printer, struct json *json, const struct event *event);
/* Prints the calls that have not returned. */
void call_json_end(struct call_json *printer, struct json *json);

/* A sample's frames in user space, which are all that matter to a system call; or none. */
struct stack call_stack(struct symbolizer *symbolizer, const struct event *event,
			size_t max_frames);
