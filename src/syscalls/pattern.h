/* Items of -e that name system calls: names, numbers, globs, classes, and strace's forms. */
#pragma once

#include "base/error.h"
#include "syscalls/record.h"

/* By ABI and number. RULE_UNKNOWN stands for all higher numbers. */
struct syscall_set {
	bool has[ABI_COUNT][RULES_PER_ABI];
};

struct syscall_pattern {
	bool names_calls; /* else the item is something else, and the set is empty */
	bool is_negated;
	bool is_strace_list;
	const char *name; /* the call's, if it names exactly one */
	struct syscall_set set;
};

/* Where the calls that names are looked up among were made. */
enum call_origin {
	CALLS_OF_THIS_MACHINE,
	CALLS_OF_ANY_MACHINE,
};

/*
 * After a comma, PATTERN must hold the item before: `!` and `trace=` last to the end of their list.
 * Text that can only be meant for system calls and matches none is a usage error.
 */
struct error *syscall_pattern_parse(const char *text, bool follows_comma, enum call_origin origin,
				    struct syscall_pattern *pattern);

/* A usage error that suggests the nearest name. */
MUST_USE struct error *syscall_unknown(const char *name);

/* Adds the pattern's calls to SET or takes them out. A negation that IS_FIRST starts from all. */
void syscall_set_apply(struct syscall_set *set, const struct syscall_pattern *pattern,
		       bool is_first);
void syscall_set_fill(struct syscall_set *set);

/* Whether a program might well use the one call where its author would name the other. */
bool syscalls_are_similar(const char *name, const char *other);
