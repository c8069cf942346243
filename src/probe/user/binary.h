/* Private to probe/: the files of user programs, and which of them a name means. */
#pragma once

#include "probe/registers.h"
#include "probe/resolver.h"
#include "symbols/elf/file.h"

#include <errno.h>

/* The number of the error for a name that means no file. */
#define NO_SUCH_BINARY ENXIO

struct binary {
	struct elf_file *file;
	char *name; /* for messages */
	char *link; /* a path that leads to this very file for as long as it is open */
	const struct convention *convention;
	enum stack_kind stack;
	bool unwinds; /* exceptions may be thrown through its functions */

	struct debug_info *debug_info; /* use binary_debug_info() */
};

typedef VECTOR(struct binary *) binary_vector;

void binary_free(struct binary *binary);

/* Appends the files, one at least, that FILE means for the target. The resolver owns them. */
struct error *binaries_find(struct resolver *resolver, const char *file, binary_vector *found);
/* The same for the FILE of "FILE:REST". */
struct error *binaries_find_before_colon(struct resolver *resolver, const char *text,
					 binary_vector *found, const char **rest);

/* NULL without DWARF. */
struct debug_info *binary_debug_info(struct resolver *resolver, struct binary *binary);

/* Adds a uprobe at one of the file's addresses, with the value VALUE_FRAME. */
struct error *probe_add_user_site(struct probe *probe, const struct binary *binary, u64 address,
				  struct site site);
bool probe_has_user_site(const struct probe *probe, const struct binary *binary, u64 address);
