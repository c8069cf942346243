/* A temporary folder that holds all that the compiler reads from weir and all that it writes. */
#pragma once

#include "base/file.h"
#include "base/vector.h"

/* What the folder is called in messages and in objects. */
#define BUILD_DIR_ALIAS "<weir>"

struct build_dir {
	char *folder;
};

struct error *build_dir_init(struct build_dir *build_dir);
/* Removes the folder. */
void build_dir_deinit(struct build_dir *build_dir);

/* NAME is relative to the folder. Writing makes the folders on the way. */
struct error *build_dir_write(const struct build_dir *build_dir, const char *name,
			      const char *text);
struct error *build_dir_read(const struct build_dir *build_dir, const char *name,
			     struct buffer *contents);

/*
 * Runs a program to its end, with no shell. What it says goes to MESSAGES, which starts empty. That
 * it failed is no error, unless it was killed.
 */
struct error *run_tool(const string_vector *arguments, struct buffer *messages, bool *succeeded);
