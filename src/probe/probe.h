/* From a probe's spelling to the places where it attaches and the fields that it has there. */
#pragma once

#include "event/format.h"
#include "kernel/kernel.h"
#include "kernel/perf.h"
#include "probe/site.h"
#include "probe/value.h"

struct binary;
struct expression;
struct resolver;

/* How the stack behaves in the program that a function belongs to. */
enum stack_kind {
	STACK_FIXED,
	STACK_SWITCHED,	 /* a thread may run coroutines, each on its own stack */
	STACK_GOROUTINE, /* it moves in memory, and between threads */
};

typedef VECTOR(struct probe *) probe_vector;

/* What yields one stream: a glob makes many probes, an inlined function one with many sites. */
struct probe {
	char *name;	       /* of its stream: "sched:sched_switch", "perf_bpf_probe:malloc" */
	char *spelling;	       /* without globs */
	struct format *format; /* of a hit; NULL for a sampler */
	const struct sampler *sampler;
	VECTOR(struct site) sites;

	bool is_function; /* the entry or return of a function or a system call */
	char *function;	  /* its bare name, or NULL */
	bool is_return;
	bool is_user; /* its pointers point into user memory */
	enum stack_kind stack;

	VECTOR(struct value) values; /* what expressions can name */
	VECTOR(const struct expression *)
	fetched; /* a classic section's arguments, recorded last */

	u32 marker_arguments;

	/*
	 * Of a section on one system call's tracepoint: the same probe on the raw one. At most one.
	 */
	probe_vector shortcuts;
	u16 imitated_id; /* of a shortcut: the id of the tracepoint that it stands in for */

	/* Where the names of types are looked up. */
	struct resolver *resolver;
	struct binary *binary; /* or NULL */
};

void probes_deinit(probe_vector *probes);

const struct value *probe_value(const struct probe *probe, const char *name);

/* Warns if VALUE cannot be read at some of the probe's sites. */
void probe_warn_of_gaps(const struct probe *probe, const struct value *value);
/* Warns if the value or member is a task's id in other terms than those of weir's namespace. */
void probe_warn_of_foreign_id(const struct probe *probe, const char *name, const struct type *type);
/* Both, for every field of the probe's hits. */
void probe_warn_of_fields(const struct probe *probe);

/* How many arguments a classic section lists, or a USDT marker has. */
static inline u32 probe_argument_count(const struct probe *probe)
{
	return probe->fetched.count ?: probe->marker_arguments;
}

enum returns {
	RETURNS_AUTO,
	RETURNS_URETPROBE,
	RETURNS_INSTRUCTIONS,
};

/* Where `$exe` and bare library names are looked for. Borrowed by the resolver. */
struct probe_target {
	const char *program; /* the path of the command, or NULL */
	const u32 *pids;     /* running processes */
	size_t pid_count;
	enum returns returns;
};

/* A resolver caches the files that it opens, and outlives the probes that it made. */
struct resolver *resolver_new(struct kernel *kernel, const struct probe_target *target);
void resolver_free(struct resolver *resolver);
DEFINE_AUTO(struct resolver *, resolver_free)

/* Appends at least one probe for a spelling of the command line, without its terms. */
struct error *probe_resolve(struct resolver *resolver, const char *spelling, probe_vector *probes);

/* The same for a probe of weir's own, about which the user needs no warning. It may append none. */
void probe_resolve_quietly(struct resolver *resolver, const char *spelling, probe_vector *probes);
/* The same for a libbpf section name, on exactly the kind of hook that it names. */
struct error *probe_resolve_section(struct resolver *resolver, const char *section,
				    probe_vector *probes);

/*
 * The same for a classic section, on a kprobe or a uprobe. FILE is its exec= and MODULE its
 * module=, or NULL. FUNCTION and ARGUMENTS are as `perf probe` takes them.
 */
struct error *probe_resolve_classic(struct resolver *resolver, const char *file, const char *module,
				    const char *function, const string_vector *arguments,
				    probe_vector *probes);

/* Appends one probe for a system call of this machine's own ABI. */
struct error *probe_resolve_syscall(struct resolver *resolver, u64 number, bool is_return,
				    probe_vector *probes);

/*
 * Appends as many probes to ENTRIES as to RETURNS: the two ends of each function or system call
 * that SPELLING means. Returns may also be those of other calls, which lie in other frames.
 */
struct error *probe_resolve_pair(struct resolver *resolver, const char *spelling,
				 probe_vector *entries, probe_vector *returns);
