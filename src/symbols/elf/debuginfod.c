#include "symbols/elf/debuginfod.h"

#include "base/log.h"
#include "base/memory.h"

#include <dlfcn.h>
#include <string.h>
#include <sys/auxv.h>

/* It is loaded on demand: with curl and TLS behind it, it would slow every start of weir. */
#define LIBRARY "libdebuginfod.so.1"

typedef int finder(void *client, const u8 *id, int id_size, char **path);

char *debuginfod_fetch(enum debuginfod_kind kind, const struct build_id *id)
{
	const char *servers = getenv("DEBUGINFOD_URLS");

	if (!id->size || !servers || !*servers)
		return NULL;

	/* A static program has no loader, and could load only libraries of its own glibc. */
	void *library = getauxval(AT_BASE) ? dlopen(LIBRARY, RTLD_LAZY | RTLD_NODELETE) : NULL;

	if (!library) {
		log_detail("DEBUGINFOD_URLS is set, but " LIBRARY " cannot be loaded");
		return NULL;
	}

	void *(*begin)(void) = dlsym(library, "debuginfod_begin");
	void (*end)(void *) = dlsym(library, "debuginfod_end");
	finder *find = dlsym(library, kind == DEBUGINFOD_EXECUTABLE ? "debuginfod_find_executable"
								    : "debuginfod_find_debuginfo");
	void *client = begin && end && find ? begin() : NULL;
	char *path = NULL;

	if (client) {
		log_status("asking debuginfod for %s", build_id_show(id).text);

		AUTO_CLOSE int fd = find(client, id->bytes, id->size, &path);

		log_status_clear();
		if (fd < 0)
			log_detail("debuginfod: %s: %s", build_id_show(id).text, strerror(-fd));
		end(client);
	}
	dlclose(library);
	return path;
}
