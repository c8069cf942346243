#include "symbols/go_owner.h"

#include "base/text.h"

/* The first elements of the standard library's paths, and of names that the compiler makes up. */
static const char standard[] =
	" archive bufio bytes cmp compress container context crypto database debug embed encoding"
	" errors expvar flag fmt go hash html image index internal io iter log maps math mime net os"
	" path plugin reflect regexp runtime slices sort strconv strings structs sync syscall testing"
	" text time type unicode unique vendor weak ";

/* "net/http.Serve" is, and "go.uber.org/zap.New" is not. */
static bool is_standard(const char *function)
{
	size_t length = strcspn(function, "./:");
	bool has_domain = function[length] == '.' && function[strcspn(function, "/([")] == '/';
	AUTO_FREE char *word = xasprintf(" %.*s ", (int)MIN(length, sizeof(standard)), function);

	/* The runtime's assembly code has names without a package. */
	return !function[length] || (!has_domain && strstr(standard, word));
}

enum code_owner go_owner(const char *function, const char *file)
{
	if (is_standard(function))
		return OWNER_RUNTIME;
	return file && (strstr(file, "@v") || strstr(file, "/vendor/")) ? OWNER_PACKAGE
									: OWNER_PROGRAM;
}
