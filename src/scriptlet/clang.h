/* Finding clang, what to tell it, and how to pass on what it says. */
#pragma once

#include "scriptlet/compile.h"

/* $WEIR_CLANG, or else one on PATH. SOURCE_PATH is for the message. */
struct error *clang_find(const char *source_path, char **path);

/*
 * The start of a command line: the program, and every option that does not name a temporary file.
 */
struct error *clang_command(const char *source_path, const struct compile_options *options,
			    string_vector *command);

/* Stops the optimizer from merging calls, after which a format on the stack could not be told. */
void clang_keep_calls_apart(string_vector *command);

/* Where a scriptlet's own headers are looked for: its folder, then each --include-dir. */
void clang_own_folders(const char *source_path, const struct compile_options *options,
		       string_vector *folders);

/* Appends SAID without the remarks that would only lead the reader into FOLDER, weir's own. */
void clang_abridge(struct buffer *out, const char *said, const char *folder);
/* What to do about the errors that are peculiar to BPF, or NULL. */
const char *clang_remedy(const char *messages);

#define STACK_REMEDY \
	"a scriptlet has 480 bytes of stack; keep larger things in a BPF_MAP_TYPE_PERCPU_ARRAY"
