/* Private to probe/: what the resolvers of each kind of probe share. */
#pragma once

#include "base/intern.h"
#include "probe/probe.h"
#include "symbols/elf/symbol_table.h"

/* Each costs a program, and a tenth of a second when it is detached. */
#define GLOB_FUNCTIONS_MAX 1000

struct resolver {
	struct kernel *kernel;
	const struct probe_target *target;
	struct pool pool; /* types, expressions and the names of values */
	struct interner warnings;
	bool is_quiet;
	size_t ambiguities; /* how many of them say that a name is not one function */

	/* Each is read on first use. */
	string_vector tracepoints; /* "system:event", sorted */
	struct table btf_names;	   /* from the hash of a name to an id in the kernel's BTF */
	size_t btf_searches;
	struct symbol_table kernel_symbols;
	string_vector traceable; /* the kernel functions that take a probe, sorted */
	VECTOR(struct module_btf {
		char *name;
		struct btf *btf; /* or NULL */
		int fd;		 /* of the kernel's copy, or -1 */
	}) modules;
	VECTOR(struct binary *) binaries;
};

/* What is asked of a probe beside its name. */
struct wish {
	bool is_return;
	bool is_section; /* a scriptlet reads the context, so hook and registers must be the usual
			  */
	bool is_paired;	 /* entries and returns will be matched by their frames */
	const char *module; /* of a kernel function, or NULL for any */
	enum hook hook;	    /* of a kernel function or a raw tracepoint; 0 leaves the choice open */
};

/* Says each thing once, however many probes it concerns. */
void resolver_warn(struct resolver *resolver, const char *format, ...) PRINTF_LIKE(2);

/* The kernel's types, or NULL. */
const struct btf *resolver_btf(struct resolver *resolver);
/* The id of the kernel's "vfs_write", "umode_t", "struct file" and so on, or 0. */
u32 resolver_find_btf(struct resolver *resolver, const char *name);

/* The type of a declaration without a name, such as "const struct file *", or NULL. */
const struct type *probe_find_type(const struct probe *probe, const char *declaration);

/* Appends a probe with an empty format. It takes NAME and SPELLING. */
struct probe *probe_add(struct resolver *resolver, probe_vector *probes, char *name,
			char *spelling);
/* The same for a function's entry or return, with the fields that hold its addresses. */
struct probe *probe_add_function(struct resolver *resolver, probe_vector *probes,
				 const char *function, const char *spelling, bool is_return);
/* Copies SITE and its target. */
void probe_add_site(struct probe *probe, const struct site *site);
/* Says where a value lies at the latest site. The first site that has it decides its type. */
void probe_set_value(struct probe *probe, const char *name, const struct type *type,
		     struct value_location location);
/* Makes a value a field of the hits, if it is a number. */
void probe_record_value(struct probe *probe, const char *name);
/* Leaves a function's format with only the fields that hold its addresses. */
void probe_start_format(struct probe *probe);
/* Gives a function's or a marker's format the text that perf's own probes print. */
void probe_finish_format(struct probe *probe);

/* A copy of TEXT without its "%return", which goes into WISH. */
char *split_return(const char *text, struct wish *wish);
/* Splits "NAME+OFFSET". The caller owns *NAME. */
struct error *split_offset(const char *text, struct wish wish, char **name, u64 *offset);

/* "arg1" for 0. */
const char *argument_name(struct resolver *resolver, size_t index);

/* Each appends at least one probe, or fails with ENOENT as its number if the name is unknown. */
struct error *resolve_tracepoint(struct resolver *resolver, const char *name, struct wish wish,
				 probe_vector *probes);
struct error *resolve_raw_tracepoint(struct resolver *resolver, const char *name, struct wish wish,
				     probe_vector *probes);
struct error *resolve_kernel_function(struct resolver *resolver, const char *text, struct wish wish,
				      probe_vector *probes);
struct error *resolve_user_function(struct resolver *resolver, const char *name, struct wish wish,
				    probe_vector *probes);
struct error *resolve_syscall_function(struct resolver *resolver, const char *name,
				       struct wish wish, probe_vector *probes);

struct error *resolve_syscall(struct resolver *resolver, const char *name, struct wish wish,
			      probe_vector *probes);
struct error *resolve_marker(struct resolver *resolver, const char *name, struct wish wish,
			     probe_vector *probes);

/* A usage error with ENOENT as its number, and NEAREST, which may be NULL, as its hint. */
MUST_USE struct error *error_unknown(const char *nearest, const char *format, ...) PRINTF_LIKE(2);
