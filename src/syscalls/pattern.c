#include "syscalls/pattern.h"

#include "base/text.h"
#include "base/units.h"

#include <ctype.h>

static const struct {
	const char *name;
	u16 trait; /* 0 for all calls */
} classes[] = {
	{"syscalls"},
	{"all"},
	{"file", SYSCALL_FILE},
	{"desc", SYSCALL_DESC},
	{"network", SYSCALL_NETWORK},
	{"net", SYSCALL_NETWORK},
	{"process", SYSCALL_PROCESS},
	{"signal", SYSCALL_SIGNAL},
	{"memory", SYSCALL_MEMORY},
	{"ipc", SYSCALL_IPC},
	{"creds", SYSCALL_CREDS},
	{"clock", SYSCALL_CLOCK},
	{"stat", SYSCALL_STAT},
};

/* Calls that stand in for each other, where neither name contains the other. */
static const char *const families[] = {
	" fork vfork clone clone3 ",
	" stat lstat fstat newfstatat statx stat64 lstat64 fstat64 fstatat64 ",
	" creat open openat openat2 ",
	" poll ppoll select pselect6 epoll_wait epoll_pwait epoll_pwait2 ",
	" getrlimit setrlimit prlimit64 ",
	" wait4 waitid waitpid ",
	" rmdir unlinkat ",
	" alarm setitimer ",
	" sendto sendmsg sendmmsg ",
	" recvfrom recvmsg recvmmsg ",
};

void syscall_set_fill(struct syscall_set *set)
{
	memset(set, true, sizeof(*set));
}

static bool add_class(struct syscall_set *set, const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(classes); i++) {
		if (!text_is(classes[i].name, name))
			continue;
		if (!classes[i].trait)
			syscall_set_fill(set);
		for (enum syscall_abi abi = 0; abi < ABI_COUNT; abi++)
			syscall_each(call, abi)
				set->has[abi][call->number] |= call->traits & classes[i].trait;
		return true;
	}
	return false;
}

static bool add_matches(struct syscall_pattern *pattern, const char *glob, enum call_origin origin)
{
	bool has_matched = false;

	for (enum syscall_abi abi = 0; abi < ABI_COUNT; abi++) {
		if (origin == CALLS_OF_THIS_MACHINE && abi != ABI_NATIVE && abi != ABI_COMPAT)
			continue;
		syscall_each(call, abi) {
			if (!text_matches(call->name, glob))
				continue;
			pattern->set.has[abi][call->number] = has_matched = true;
			pattern->name = text_is_glob(glob) ? NULL : call->name;
		}
	}
	return has_matched;
}

static struct error *add_number(struct syscall_pattern *pattern, const char *text)
{
	u64 number;

	TRY(parse_number(text, &number));
	if (number >= RULE_UNKNOWN)
		return error_usage("%s is too high for the number of a system call", text);

	const struct syscall *call = syscall_by_number(ABI_NATIVE, number);

	pattern->name = call ? call->name : NULL;
	pattern->set.has[ABI_NATIVE][number] = true;
	return NULL;
}

struct error *syscall_unknown(const char *name)
{
	struct suggestion suggestion = {name};

	if (text_is_glob(name))
		return error_hint(error_usage("no system call matches '%s'", name),
				  "for kernel functions, write 'kprobe:%s'", name);
	syscall_each(call, ABI_NATIVE)
		suggestion_offer(&suggestion, call->name);

	struct error *error = error_usage("there is no system call '%s'", name);

	return suggestion.best ? error_hint(error, "did you mean '%s'?", suggestion.best) : error;
}

static struct error *unknown_class(const char *text)
{
	SCOPED(buffer_deinit) struct buffer names = {};

	for (size_t i = 0; i < ARRAY_SIZE(classes); i++)
		buffer_printf(&names, " %%%s", classes[i].name);
	return error_hint(error_usage("there is no class of system calls '%s'", text),
			  "the classes are%s", buffer_text(&names));
}

static bool skip_prefix(const char **text, const char *prefix)
{
	const char *rest = text_after(*text, prefix);

	*text = rest ?: *text;
	return rest;
}

static struct error *refuse_other_qualifiers(const char *text)
{
	static const char *const qualifiers[] = {
		"signal=", "status=",  "read=",	  "write=", "raw=",
		"abbrev=", "verbose=", "inject=", "fault=",
	};

	for (size_t i = 0; i < ARRAY_SIZE(qualifiers); i++)
		if (text_after(text, qualifiers[i]))
			return error_hint(
				error_usage("weir has no -e %s", qualifiers[i]),
				"of strace's qualifiers it takes only trace=; see --success, "
				"--failure and -s");
	return NULL;
}

struct error *syscall_pattern_parse(const char *text, bool follows_comma, enum call_origin origin,
				    struct syscall_pattern *pattern)
{
	TRY(refuse_other_qualifiers(text));

	const char *name = text;
	bool starts_list = skip_prefix(&name, "trace="), negates = skip_prefix(&name, "!");
	bool is_optional = skip_prefix(&name, "?"), is_spelled_out = skip_prefix(&name, "syscall:");

	*pattern = (struct syscall_pattern){
		.names_calls = true,
		.is_negated = negates || (follows_comma && pattern->is_negated),
		.is_strace_list = starts_list || (follows_comma && pattern->is_strace_list),
	};
	if (skip_prefix(&name, "%")) {
		skip_prefix(&name, "%"); /* strace's widest set of stat calls has two */
		return add_class(&pattern->set, name) ? NULL : unknown_class(text);
	}
	if (pattern->is_strace_list && !syscall_find(ABI_NATIVE, name) &&
	    (text_is(name, "none") || add_class(&pattern->set, name)))
		return NULL;

	bool is_probe = strpbrk(name, ":/%");

	if (!is_probe && name != text && isdigit((u8)*name))
		return add_number(pattern, name);
	if (!is_probe && (add_matches(pattern, name, origin) || is_optional))
		return NULL;
	if (starts_list || negates || (!is_probe && (is_spelled_out || text_is_glob(name))))
		return syscall_unknown(name);
	pattern->names_calls = false;
	return NULL;
}

void syscall_set_apply(struct syscall_set *set, const struct syscall_pattern *pattern,
		       bool is_first)
{
	if (is_first && pattern->is_negated)
		syscall_set_fill(set);
	for (enum syscall_abi abi = 0; abi < ABI_COUNT; abi++)
		for (size_t number = 0; number < RULES_PER_ABI; number++)
			if (pattern->set.has[abi][number])
				set->has[abi][number] = !pattern->is_negated;
}

static bool is_in_family(const char *family, const char *name)
{
	for (const char *at = family; (at = strstr(at + 1, name));)
		if (at[-1] == ' ' && at[strlen(name)] == ' ')
			return true;
	return false;
}

bool syscalls_are_similar(const char *name, const char *other)
{
	for (size_t i = 0; i < ARRAY_SIZE(families); i++)
		if (is_in_family(families[i], name) && is_in_family(families[i], other))
			return true;
	return strstr(name, other) || strstr(other, name);
}
