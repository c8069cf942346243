/* What the running kernel offers. Each fact is probed when it is first asked for, then cached. */
#pragma once

#include "base/error.h"

struct btf;
struct kernel;

enum feature {
	FEATURE_KPROBES,
	FEATURE_FENTRY,
	FEATURE_UPROBES,
	FEATURE_UPROBE_LINKS,
	FEATURE_URETPROBES, /* that do not kill a process under seccomp */
	FEATURE_USER_READS, /* from an interrupt, that do not freeze the machine */
	FEATURE_COUNT,
};

struct kernel *kernel_new(void);
void kernel_free(struct kernel *kernel);
DEFINE_AUTO(struct kernel *, kernel_free)

/* The kernel's own types, which KERNEL owns. */
struct error *kernel_btf(struct kernel *kernel, struct btf **btf);
/* Whether BTF has a tracepoint such as "sched_switch". */
bool kernel_has_tracepoint(struct kernel *kernel, const char *name);
/* The byte offset of a member, such as ("task_struct", "thread.fsbase"). */
struct error *kernel_offset(struct kernel *kernel, const char *structure, const char *member,
			    u32 *offset);

/*
 * A descriptor of tracefs's root for openat(), which KERNEL owns. Where tracefs is not mounted it
 * is a mount that is attached nowhere and ends with the process.
 */
struct error *kernel_tracefs(struct kernel *kernel, int *root);

/* NULL if the feature works here; else why not, with a remedy. */
struct error *kernel_require(struct kernel *kernel, enum feature feature);
bool kernel_has(struct kernel *kernel, enum feature feature);
