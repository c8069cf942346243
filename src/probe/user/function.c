/* Probes on the functions of programs and libraries. */
#include "probe/kernel/function.h"
#include "base/log.h"
#include "base/text.h"
#include "probe/ambiguity.h"
#include "probe/user/debug_info.h"
#include "probe/user/machine_code.h"
#include "probe/user/names.h"
#include "probe/user/return.h"
#include "symbols/demangle.h"
#include "symbols/elf/frame_index.h"
#include "symbols/elf/go_table.h"

#define GO_STACK_CHECK_MAX 6 /* instructions */
#define OVERLOADS_SHOWN 12

/* One spelling on its way to probes. */
struct job {
	struct resolver *resolver;
	struct wish wish;
	binary_vector binaries;
	char *file; /* as it was typed */
	char *pattern;
	u64 offset;
	probe_vector *probes;
};

static void job_deinit(struct job *job)
{
	vector_deinit(&job->binaries);
	free(job->file);
	free(job->pattern);
}

/* Whether the code at ADDRESS runs straight into a jump to the start of the function. */
static bool starts_over(const instruction_vector *code, u64 address)
{
	vector_each(instruction, code)
		if (instruction->address >= address &&
		    (instruction->flow == FLOW_JUMP || instruction->flow == FLOW_RETURN))
			return instruction->target == code->items->address;
	return false;
}

/* A Go function that finds its stack too small grows it and starts over, which is no new call. */
static u64 after_stack_check(const struct binary *binary, const struct symbol *function)
{
	SCOPED(vector_deinit) instruction_vector code = {};
	u64 entry = function->address, growth = 0;

	error_free(code_decode(binary->file, function, &code));
	for (size_t i = 0; i + 1 < MIN(code.count, GO_STACK_CHECK_MAX); i++) {
		const struct instruction *branch = &code.items[i];

		if (branch->flow != FLOW_BRANCH)
			continue;
		if (growth ? branch->target != growth : !starts_over(&code, branch->target))
			break;
		growth = branch->target;
		entry = branch[1].address;
	}
	return entry;
}

static struct error *check_offset(const struct binary *binary, const struct symbol *function,
				  u64 offset)
{
	SCOPED(vector_deinit) instruction_vector code = {};
	AUTO(error_free) struct error *error = code_decode(binary->file, function, &code);

	vector_each(instruction, &code)
		if (instruction->address == function->address + offset)
			return NULL;
	return error ? TAKE(error)
		     : error_usage("no instruction starts at %s+0x%llx", function->name, offset);
}

/* SITE's `caller_on_stack` says that ADDRESS is where the function starts. */
static struct error *add_entry(struct probe *probe, const struct binary *binary, u64 address,
			       const struct signature *signature, struct site site)
{
	const struct convention *convention = binary->convention;
	struct value_location ip = {LOCATION_CONTEXT, register_ip, -(s64)site.skipped};

	TRY(probe_add_user_site(probe, binary, address, site));
	probe_set_value(probe, VALUE_ADDRESS, &type_address, ip);
	probe_set_arguments(probe, signature, convention,
			    site.caller_on_stack ? MAX(convention->argument_count, 6) : 0);
	return NULL;
}

static struct error *add_code(const struct job *job, struct probe *probe, struct binary *binary,
			      const struct symbol *symbol)
{
	SCOPED(signature_deinit) struct signature signature = {};
	struct debug_info *info = binary_debug_info(job->resolver, binary);

	probe->binary = probe->binary ?: binary;
	probe->stack = binary_stack_kind(job->resolver, binary);
	if (job->offset) {
		TRY(check_offset(binary, symbol, job->offset));
		return add_entry(probe, binary, symbol->address + job->offset, &signature,
				 (struct site){});
	}
	if (info)
		debug_info_signature(info, symbol->address,
				     symbol->name[name_length_without_clone(symbol->name)],
				     binary->convention, &signature);
	if (job->wish.is_return)
		return probe_add_returns(probe, binary, symbol, &signature, job->wish);

	u64 entry = binary->stack == STACK_GOROUTINE ? after_stack_check(binary, symbol)
						     : symbol->address;
	u32 skipped = entry == symbol->address ? code_entry_skip(binary->file, symbol) : 0;

	return add_entry(probe, binary, entry, &signature,
			 (struct site){.caller_on_stack = true, .skipped = skipped});
}

static bool is_code(const struct elf_file *file, u64 address)
{
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));)
		if (gelf_getshdr(section, &header) && header.sh_flags & SHF_EXECINSTR &&
		    address - header.sh_addr < header.sh_size)
			return true;
	return false;
}

/*
 * An IFUNC's symbol is a resolver that picks an implementation when the program starts. Running it
 * here would run a stranger's code as root, so everything that it might pick is probed.
 */
static struct error *add_implementations(const struct job *job, struct probe *probe,
					 struct binary *binary, const struct symbol *resolver)
{
	SCOPED(vector_deinit) instruction_vector code = {};
	SCOPED(table_deinit) struct table seen = {};

	if (text_is(resolver->name, "time") || text_ends_with(resolver->name, "gettimeofday"))
		return error_new("cannot probe %s: the C library hands it to the kernel's vDSO",
				 probe->spelling);
	TRY(code_decode(binary->file, resolver, &code));
	vector_each(instruction, &code) {
		u64 address = instruction->target;

		if (instruction->flow != FLOW_ADDRESS || !is_code(binary->file, address) ||
		    table_put(&seen, address, instruction) ||
		    probe_has_user_site(probe, binary, address))
			continue;

		const struct symbol *known =
			symbol_table_at(elf_file_functions(binary->file), address);
		struct code_extent extent = frame_index_from(binary->file, address);
		struct symbol nameless = {address, resolver->name,
					  .size = extent.start == address ? extent.end - address
									  : 0};

		TRY(add_code(job, probe, binary,
			     known && known->address == address ? known : &nameless));
	}
	if (!seen.count)
		return error_hint(error_new("cannot probe %s: its code is chosen when the program "
					    "starts, in a way that weir cannot follow",
					    probe->spelling),
				  "probe the implementation by its own name");
	resolver_warn(job->resolver,
		      "%s is chosen among %zu implementations when a program starts: all are "
		      "probed, and other functions may share them",
		      resolver->name, seen.count);
	return NULL;
}

/* Functions that are static in different source files have the very same name. */
static size_t count_namesakes(const struct user_function *function, const struct copy *of)
{
	size_t count = 0;

	vector_each(copy, &function->copies)
		count += copy->binary == of->binary && !copy->symbol->version &&
			 text_is(copy->symbol->name, of->symbol->name);
	return count;
}

static void warn_of_copies(struct resolver *resolver, const char *spelling,
			   const struct user_function *function)
{
	vector_each(copy, &function->copies) {
		size_t namesakes = count_namesakes(function, copy);

		if (namesakes > 1)
			warn_of_ambiguity(
				resolver,
				"%s means %zu functions of different source files: all are "
				"probed, and %s tells them apart",
				spelling, namesakes, VALUE_ADDRESS);
		if (!copy->symbol->is_ifunc)
			warn_of_ambiguous_code(resolver, spelling,
					       elf_file_functions(copy->binary->file),
					       copy->symbol);
	}
}

static struct error *add_function(const struct job *job, const struct user_function *function,
				  bool is_overloaded)
{
	AUTO_FREE char *spelling =
		xasprintf("%s:%s", job->file, is_overloaded ? function->full_name : function->name);
	struct probe *probe = probe_add_function(
		job->resolver, job->probes, is_overloaded ? function->full_name : function->name,
		spelling, job->wish.is_return);

	vector_each(copy, &function->copies) {
		if (copy->symbol->is_ifunc)
			TRY(add_implementations(job, probe, copy->binary, copy->symbol));
		else if (!probe_has_user_site(probe, copy->binary, copy->symbol->address))
			TRY(add_code(job, probe, copy->binary, copy->symbol));
	}
	warn_of_copies(job->resolver, spelling, function);
	probe_finish_format(probe);
	return NULL;
}

static bool inlined_matches(const struct inlined_function *inlined, const char *pattern)
{
	return *inlined->name && function_name_matches(inlined->name, pattern);
}

typedef VECTOR(u64) go_copy_vector;

struct go_search {
	const char *pattern;
	go_copy_vector *starts;
};

static void consider_go_copy(void *context, const char *name, u64 address)
{
	struct go_search *search = context;

	if (function_name_matches(name, search->pattern))
		vector_push(search->starts, address);
}

/* Where a Go program that has no DWARF has inlined the function. */
static void find_go_copies(const struct job *job, struct binary *binary, go_copy_vector *starts)
{
	if (!binary_debug_info(job->resolver, binary) && elf_file_go_table(binary->file))
		go_each_inlined(elf_file_go_table(binary->file), consider_go_copy,
				&(struct go_search){job->pattern, starts});
}

static struct error *add_go_copies(const struct job *job, struct probe *probe,
				   struct binary *binary)
{
	SCOPED(vector_deinit) go_copy_vector starts = {};

	find_go_copies(job, binary, &starts);
	vector_each(start, &starts) {
		if (probe_has_user_site(probe, binary, *start))
			continue;
		probe->binary = binary;
		TRY(add_entry(probe, binary, *start, &(struct signature){}, (struct site){}));
	}
	return NULL;
}

static size_t count_inlined_copies(const struct job *job)
{
	size_t count = 0;

	vector_each(binary, &job->binaries) {
		SCOPED(vector_deinit) go_copy_vector starts = {};
		struct debug_info *info = binary_debug_info(job->resolver, *binary);

		find_go_copies(job, *binary, &starts);
		count += starts.count;
		if (info)
			vector_each(inlined, debug_info_inlined(info))
				count += inlined_matches(*inlined, job->pattern)
						 ? (*inlined)->copies.count
						 : 0;
	}
	return count;
}

static struct error *add_inlined_copies(struct probe *probe, struct binary *binary,
					const struct inlined_function *inlined)
{
	vector_each(copy, &inlined->copies) {
		SCOPED(signature_deinit) struct signature signature = {};
		u64 address = debug_info_inlined_signature(binary->debug_info, copy,
							   binary->convention, &signature);

		/* The linker leaves the DWARF of the code that it drops. */
		if (!is_code(binary->file, address) || probe_has_user_site(probe, binary, address))
			continue;
		probe->binary = binary;
		TRY(add_entry(probe, binary, address, &signature, (struct site){}));
	}
	return NULL;
}

/* For a function that has no code of its own. */
static struct error *add_inlined_function(const struct job *job, size_t count)
{
	AUTO_FREE char *spelling = xasprintf("%s:%s", job->file, job->pattern);

	if (job->wish.is_return || job->wish.is_paired || job->wish.is_section || job->offset ||
	    count > GLOB_FUNCTIONS_MAX)
		return error_hint(
			error_new(
				"%s exists only inlined, in %zu places, where it has no call and no return",
				spelling, count),
			"probe a function that calls it, or build it with __attribute__((noinline))");

	struct probe *probe =
		probe_add_function(job->resolver, job->probes, job->pattern, spelling, false);

	vector_each(binary, &job->binaries)
		if ((*binary)->debug_info)
			vector_each(inlined, debug_info_inlined((*binary)->debug_info))
				if (inlined_matches(*inlined, job->pattern))
					TRY(add_inlined_copies(probe, *binary, *inlined));
	vector_each(binary, &job->binaries)
		TRY(add_go_copies(job, probe, *binary));
	if (!probe->sites.count)
		return error_new("%s was inlined, and none of its code is left", spelling);
	probe_finish_format(probe);
	resolver_warn(job->resolver,
		      "%s exists only inlined: it is probed in %zu place%s, but the compiler "
		      "may have moved or merged them, so hits need not equal calls",
		      spelling, probe->sites.count, probe->sites.count == 1 ? "" : "s");
	return NULL;
}

static struct error *explain_absence(const struct job *job)
{
	SCOPED(user_functions_deinit) user_function_vector all = {};
	struct suggestion suggestion = {job->pattern};
	const struct binary *binary = job->binaries.items[0];
	AUTO_FREE char *qualified = xasprintf("::%s", job->pattern);
	bool has_locals = false;

	if (text_is_glob(job->pattern) && !strchr(job->pattern, '('))
		return error_unknown(NULL, "no function of %s matches '%s'", binary->name,
				     job->pattern);
	user_functions_find(&job->binaries, "*", &all);
	vector_each(function, &all) {
		const char *parameters = text_after(job->pattern, function->name);

		if (text_ends_with(function->name, qualified) || (parameters && *parameters == '('))
			return error_unknown(function->full_name, "%s has no function '%s'",
					     binary->name, job->pattern);
		suggestion_offer(&suggestion, function->name);
		has_locals |= function->copies.items->symbol->is_local;
	}

	struct error *error = error_unknown(suggestion.best, "%s has no function '%s'",
					    binary->name, job->pattern);

	if (suggestion.best)
		return error;
	return error_hint(error, "%s'weir list %s:' shows those that it has",
			  has_locals ? "" : "it is stripped, and no debug file was found for it; ",
			  job->file);
}

static bool is_overloaded(const user_function_vector *functions,
			  const struct user_function *function)
{
	return (function > functions->items && text_is(function[-1].name, function->name)) ||
	       (function < vector_last(functions) && text_is(function[1].name, function->name));
}

static void list_overloads(const struct job *job, const user_function_vector *functions)
{
	SCOPED(buffer_deinit) struct buffer list = {};

	for (size_t i = 0; i < MIN(functions->count, OVERLOADS_SHOWN); i++)
		buffer_printf(&list, "\n  %s", functions->items[i].full_name);
	resolver_warn(job->resolver,
		      "%s:%s means %zu functions. All are probed; a full name chooses one:%s%s",
		      job->file, job->pattern, functions->count, buffer_text(&list),
		      functions->count > OVERLOADS_SHOWN ? "\n  ..." : "");
}

/* A glob takes what can be probed, and each piece of code once, under its first name. */
static void add_globbed(const struct job *job, const user_function_vector *functions)
{
	SCOPED(table_deinit) struct table seen = {};

	vector_each(function, functions) {
		const struct copy *first = function->copies.items;
		size_t before = job->probes->count;

		if (table_put(&seen, first->symbol->address ^ (uintptr_t)first->binary << 24,
			      function))
			continue;

		AUTO(error_free)
		struct error *error =
			add_function(job, function, is_overloaded(functions, function));

		if (error) {
			SCOPED(probes_deinit) probe_vector dropped = {};

			vector_push(&dropped, job->probes->items[before]);
			job->probes->count = before;
			resolver_warn(job->resolver, "%s is left out: %s", function->full_name,
				      error->message);
		}
	}
}

static struct error *add_functions(const struct job *job, const user_function_vector *functions)
{
	size_t before = job->probes->count;

	if (functions->count > GLOB_FUNCTIONS_MAX)
		return error_usage("'%s' matches %zu functions of %s, and a glob may match %d",
				   job->pattern, functions->count, job->file, GLOB_FUNCTIONS_MAX);
	if (functions->count > 1 && text_is_glob(job->pattern)) {
		add_globbed(job, functions);
		return job->probes->count > before
			       ? NULL
			       : error_new("nothing that matches '%s' can be probed", job->pattern);
	}
	if (functions->count > 1)
		list_overloads(job, functions);
	vector_each(function, functions)
		TRY(add_function(job, function, is_overloaded(functions, function)));
	return NULL;
}

/*
 * Without DWARF, the rest of a function that was split is the only sign that its start is inlined.
 */
static void warn_of_split_function(const struct job *job)
{
	AUTO_FREE char *part = xasprintf("%s.part.0", job->pattern);

	vector_each(binary, &job->binaries)
		if (symbol_table_named(elf_file_functions((*binary)->file), part))
			warn_of_ambiguity(
				job->resolver,
				"the compiler split %s:%s, and callers that go straight to "
				"%s are not hit",
				job->file, job->pattern, part);
}

struct error *resolve_user_function(struct resolver *resolver, const char *name, struct wish wish,
				    probe_vector *probes)
{
	SCOPED(job_deinit) struct job job = {resolver, wish, .probes = probes};
	SCOPED(user_functions_deinit) user_function_vector functions = {};
	const char *rest;

	TRY(binaries_find_before_colon(resolver, name, &job.binaries, &rest));
	TRY(split_offset(rest, wish, &job.pattern, &job.offset));
	TRY(kernel_require(resolver->kernel, FEATURE_UPROBES));
	job.file = xstrndup(name, rest - 1 - name);
	user_functions_find(&job.binaries, job.pattern, &functions);

	size_t inlined = count_inlined_copies(&job);

	if (!functions.count)
		return inlined && !text_is_glob(job.pattern) ? add_inlined_function(&job, inlined)
							     : explain_absence(&job);
	if (inlined)
		resolver_warn(resolver,
			      "%s is also inlined in %zu place%s, and the calls there are not hit",
			      name, inlined, inlined == 1 ? "" : "s");
	else
		warn_of_split_function(&job);
	return add_functions(&job, &functions);
}
