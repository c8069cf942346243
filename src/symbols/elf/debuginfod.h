/* Files by build id from the servers in DEBUGINFOD_URLS. Without it, nothing is ever asked. */
#pragma once

#include "symbols/elf/build_id.h"

enum debuginfod_kind {
	DEBUGINFOD_DEBUG_FILE,
	DEBUGINFOD_EXECUTABLE,
};

/* The path of the file in the client library's cache, or NULL. */
char *debuginfod_fetch(enum debuginfod_kind kind, const struct build_id *id);
