/* One place in the kernel to which one BPF program is attached. */
#pragma once

#include "base/error.h"

#include <linux/bpf.h>

enum hook {
	HOOK_SAMPLER,
	HOOK_TRACEPOINT,
	HOOK_RAW_TRACEPOINT,
	HOOK_TP_BTF,
	HOOK_KPROBE,
	HOOK_FENTRY,
	HOOK_UPROBE,
};

enum processor_mode {
	MODE_OF_EITHER,
	MODE_OF_USER,
	MODE_OF_KERNEL,
};

struct site {
	enum hook hook;
	bool is_return;	      /* a kretprobe, fexit or uretprobe; not a probed return instruction */
	bool is_syscall;      /* a tracepoint at a system call's entry or exit */
	bool is_old_call;     /* a kprobe on a system call's entry point that its program knows as
				 sys_NAME */
	bool caller_on_stack; /* a function's first or return instruction: it has no frame here */
	char *target;	      /* the tracepoint or function; for a uprobe, a path to the file */
	u32 id;	       /* the tracepoint's id in tracefs, or the target's in the kernel's BTF */
	u64 offset;    /* in the function; for a uprobe, in the file */
	u32 skipped;   /* bytes behind `offset` at which a uprobe really sits: see code_entry_skip()
			*/
	bool is_link;  /* a uprobe that needs no perf event */
	u64 semaphore; /* the file offset of a USDT marker's semaphore, or 0 */
	u64 address;   /* of a kernel function whose name is not unique, or 0 */
	int module_btf;	   /* a descriptor of the BTF that `id` is in, or 0 for the kernel's own */
	const char *label; /* for messages, where `target` says too little; or NULL */
	u32 index;	   /* among its probe's sites */

	/* The hook fires for every system call, and emit_entry() turns away all but this one. */
	bool is_one_call;
	u32 call_number;

	enum processor_mode only_in; /* of a sampler */
};

enum bpf_prog_type site_program_type(const struct site *site);
enum bpf_attach_type site_attach_type(const struct site *site);

/*
 * Attaches a loaded program to any site but a sampler, until LINK is closed. A uprobe fires in the
 * process PID alone, or with -1 in all that run its file.
 */
struct error *site_attach(const struct site *site, int program, int pid, int *link);

/* Whether the kernel keeps kprobes out of the code at ADDRESS, as it does with the tracer's own. */
bool kprobe_is_refused_at(u64 address);

/* Whether the kernel runs the programs of such a site against the order of their attaching. */
bool site_runs_newest_first(const struct site *site);

/* The hits that a kprobe missed, mostly returns without room; 0 if the kernel does not say. */
u64 site_missed(const struct site *site, int link);
