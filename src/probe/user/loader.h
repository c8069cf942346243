/*
 * Private to probe/: which libraries the dynamic loader will give a program. The answer comes from
 * reading files, since asking the loader would run the program's own code as root.
 */
#pragma once

#include "base/vector.h"

/* Whether the file at PATH is called NAME, perhaps followed by ".so" and a version. */
bool file_goes_by(const char *path, const char *name);

/* Appends those of PROGRAM and its libraries, direct or not, that go by NAME. */
void loader_find_linked(const char *program, const char *name, string_vector *paths);

/* What dlopen() would find for NAME in PROGRAM, which may be NULL. NULL if there is nothing. */
char *loader_find_library(const char *program, const char *name);
