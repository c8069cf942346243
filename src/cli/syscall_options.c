/* The options for system calls that record and trace share, and strace's letters for them. */
#include "cli/syscall_options.h"

#include "base/units.h"
#include "plan/syscalls.h"

static struct error *set_least_duration(void *request, const char *value)
{
	return parse_duration(value, &request_syscalls(request)->duration);
}

static struct error *set_only_successes(void *request, const char *value)
{
	return set_flag(&request_syscalls(request)->only_successes, value);
}

static struct error *set_only_failures(void *request, const char *value)
{
	return set_flag(&request_syscalls(request)->only_failures, value);
}

static struct error *add_path(void *request, const char *value)
{
	if (!*value)
		return error_usage("the path is empty");
	return add_text(&request_syscalls(request)->paths, value);
}

static struct error *set_string_limit(void *request, const char *value)
{
	return parse_number(value, &request_syscalls(request)->string_limit);
}

static struct error *set_descriptor_paths(void *request, const char *value)
{
	return set_flag(&request_syscalls(request)->descriptor_paths, value);
}

const struct option syscall_options[] = {
	{0, "duration", "TIME", "only system calls that take at least this long",
	 set_least_duration},
	{0, "success", NULL, "only system calls that succeed", set_only_successes},
	{0, "failure", NULL, "only system calls that fail", set_only_failures},
	{0, "path", "PATH", "only system calls on this path, by name or descriptor", add_path},
	{0, "string-limit", "N", "copy at most N bytes of each buffer (default 32)",
	 set_string_limit},
	{0, "decode-fds", NULL, "give each descriptor's path", set_descriptor_paths},
	{},
};

const struct option strace_options[] = {
	{0, "duration", "TIME", "only calls that take at least this long", set_least_duration},
	{'z', "success", NULL, "only calls that succeed", set_only_successes},
	{'Z', "failure", NULL, "only calls that fail", set_only_failures},
	{'P', "path", "PATH", "only calls on this path, by name or descriptor", add_path},
	{'s', "string-limit", "N", "show at most N bytes of each buffer (default 32)",
	 set_string_limit},
	{'y', "decode-fds", NULL, "show each descriptor's path", set_descriptor_paths},
	{0, "successful-only", NULL, NULL, set_only_successes},
	{0, "failed-only", NULL, NULL, set_only_failures},
	{0, "trace-path", "PATH", NULL, add_path},
	{},
};
