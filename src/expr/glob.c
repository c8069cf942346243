#include "expr/parser.h"

#include <fnmatch.h>

/* The length of the step that starts PATTERN: a class in brackets, an escape or one character. */
static size_t step_length(const char *pattern)
{
	const char *at = pattern + 1;

	if (*pattern != '[')
		return *pattern == '\\' && *at ? 2 : 1;
	at += *at == '!' || *at == '^';
	for (at += *at == ']'; *at && *at != ']'; at++) {
		const char *class_end = at[0] == '[' && at[1] == ':' ? strstr(at, ":]") : NULL;

		if (class_end)
			at = class_end + 1;
		else if (*at == '\\' && at[1])
			at++;
	}
	return *at ? at + 1 - pattern : 1;
}

const struct glob *glob_compile(struct pool *pool, const char *pattern)
{
	size_t length = strcspn(pattern, "*?[\\");
	struct glob *glob =
		pool_keep(pool, NEW(struct glob, pool_keep(pool, xstrndup(pattern, length))));

	for (pattern += length; *pattern; pattern += length) {
		length = step_length(pattern);
		if (*pattern == '*') {
			glob->stars |= 1ULL << glob->steps;
			continue;
		}
		if (glob->steps == GLOB_STEPS_MAX)
			return NULL;

		AUTO_FREE char *step = xstrndup(pattern, length);

		for (size_t byte = 1; byte < ARRAY_SIZE(glob->accepts); byte++)
			if (!fnmatch(step, (char[]){(char)byte, '\0'}, 0))
				glob->accepts[byte] |= 1ULL << glob->steps;
		glob->steps++;
	}
	return glob;
}
