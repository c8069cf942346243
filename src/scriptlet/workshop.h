/* A temporary folder that holds all that the compiler reads from weir and all that it writes. */
#pragma once

#include "base/file.h"
#include "base/vector.h"

/* What the folder is called in messages and in objects. */
#define WORKSHOP_ALIAS "<weir>"

struct workshop {
	char *folder;
};

struct error *workshop_init(struct workshop *workshop);
/* Removes the folder. */
void workshop_deinit(struct workshop *workshop);

/* NAME is relative to the folder. Writing makes the folders on the way. */
struct error *workshop_write(const struct workshop *workshop, const char *name, const char *text);
struct error *workshop_read(const struct workshop *workshop, const char *name,
			    struct buffer *contents);

/*
 * Runs a program to its end, with no shell. What it says goes to MESSAGES, which starts empty. That
 * it failed is no error, unless it was killed.
 */
struct error *run_tool(const string_vector *arguments, struct buffer *messages, bool *succeeded);
