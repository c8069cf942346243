#include "cli/scriptlet_options.h"

#include "cli/live.h"
#include "plan/scriptlet_request.h"

#include <ctype.h>
#include <errno.h>
#include <fnmatch.h>
#include <sys/stat.h>

static struct scriptlet_request *request_at(void *target)
{
	struct scriptlet_request **request = target;

	if (!*request)
		*request = NEW(struct scriptlet_request);
	return *request;
}

struct error *add_define(void *target, const char *value)
{
	if (!isalpha((u8)*value) && *value != '_')
		return error_usage("'%s' does not start with a macro's name", value);
	return add_text(&request_at(target)->compile.defines, value);
}

struct error *add_include_folder(void *target, const char *value)
{
	struct stat status;

	if (stat(value, &status))
		return error_errno(errno, "cannot use %s", value);
	if (!S_ISDIR(status.st_mode))
		return error_usage("%s is not a folder", value);
	return add_text(&request_at(target)->compile.include_folders, value);
}

static struct error *add_pair(string_vector *pairs, const char *value, const char *form)
{
	const char *equals = strchr(value, '=');

	if (!equals || equals == value)
		return error_usage("'%s' is not of the form %s", value, form);
	return add_text(pairs, value);
}

static struct error *add_setting(void *target, const char *value)
{
	return add_pair(&request_at(target)->settings, value, "NAME=VALUE");
}

static struct error *add_type(void *target, const char *value)
{
	TRY(add_pair(&request_at(target)->types, value, "MAP=TYPE"));

	const char *type = strchr(value, '=') + 1;

	if (!fnmatch("@(struct|union) [A-Za-z_]*([A-Za-z0-9_])", type, FNM_EXTMATCH))
		vector_push(&request_at(target)->compile.structs, xstrdup(type));
	return NULL;
}

static struct error *add_programs(void *target, const char *value)
{
	AUTO_FREE char *list = xstrdup(value);

	for (char *rest = list, *name; (name = strsep(&rest, ","));)
		TRY(add_text(&request_at(target)->programs, name));
	return NULL;
}

static struct error *add_target(void *target, const char *value)
{
	return add_pair(&request_at(target)->targets, value, "NAME=PROBE");
}

#define SCRIPTLETS offsetof(struct request, scriptlets)

const struct option scriptlet_options[] = {
	COMPILER_OPTIONS(SCRIPTLETS),
	{0, "set", "NAME=VALUE", "set a scriptlet's global", add_setting, SCRIPTLETS},
	{0, "type", "MAP=TYPE", "decode what is written to MAP as TYPE, such as 'struct event'",
	 add_type, SCRIPTLETS},
	{0, "program", "NAME,...", "of a scriptlet's programs, attach only these; globs work",
	 add_programs, SCRIPTLETS},
	{0, "attach", "NAME=PROBE", "attach that program here, whatever its section names",
	 add_target, SCRIPTLETS},
	{},
};
