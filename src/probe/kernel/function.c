#include "probe/kernel/function.h"

#include "base/log.h"
#include "base/text.h"
#include "probe/ambiguity.h"
#include "probe/kernel/syscall.h"
#include "probe/kernel/tracepoint.h"
#include "symbols/kallsyms.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <ctype.h>
#include <errno.h>

#define TRAMPOLINE_WORDS_MAX 12

typedef VECTOR(const struct symbol *) symbol_vector;

size_t name_length_without_clone(const char *name)
{
	static const char *const suffixes[] = {".isra.", ".constprop.", ".llvm.", ".lto_priv.",
					       ".__uniq."};
	size_t length = strlen(name);

	if (!strchr(name, '.') || strstr(name, ".part.") || strstr(name, ".cold"))
		return length;
	for (size_t i = 0; i < ARRAY_SIZE(suffixes); i++) {
		const char *suffix = strstr(name, suffixes[i]);

		if (suffix)
			length = MIN(length, (size_t)(suffix - name));
	}
	return length;
}

static bool is_function_name(const char *name)
{
	static const char *const made_by_tools[] = {"__ftrace_invalid", "__pfx_", "__cfi_",
						    "__SCT__"};

	for (size_t i = 0; i < ARRAY_SIZE(made_by_tools); i++)
		if (text_after(name, made_by_tools[i]))
			return false;
	return !strchr(name, '.');
}

/* Leaves the names by which the source knows them, once each. */
static void tidy_traceable(string_vector *names)
{
	size_t kept = 0;

	vector_each(name, names)
		(*name)[name_length_without_clone(*name)] = '\0';
	vector_sort(names, compare_names);
	vector_each(name, names) {
		if (!is_function_name(*name) || (kept && text_is(*name, names->items[kept - 1])))
			free(*name);
		else
			names->items[kept++] = *name;
	}
	names->count = kept;
}

struct error *kernel_functions_read(struct resolver *resolver, bool traceable)
{
	if (!resolver->kernel_symbols.all.count)
		TRY(kallsyms_read("/proc/kallsyms", &resolver->kernel_symbols));
	if (!traceable || resolver->traceable.count)
		return NULL;

	/* A kernel without ftrace has no such list. */
	error_free(
		tracefs_read_names(resolver, "available_filter_functions", &resolver->traceable));
	if (!resolver->traceable.count)
		vector_each(symbol, &resolver->kernel_symbols.all)
			vector_push(&resolver->traceable, xstrdup(symbol->name));
	tidy_traceable(&resolver->traceable);
	return NULL;
}

/* Needs CAP_SYS_ADMIN; without it a module's functions get kprobes. */
static int open_module_btf(const char *module)
{
	for (u32 id = 0; !bpf_btf_get_next_id(id, &id);) {
		char name[64] = "";
		struct bpf_btf_info info = {.name = (uintptr_t)name, .name_len = sizeof(name)};
		AUTO_CLOSE int fd = bpf_btf_get_fd_by_id(id);

		if (!bpf_obj_get_info_by_fd(fd, &info, &(u32){sizeof(info)}) && info.kernel_btf &&
		    text_is(name, module))
			return TAKE_FD(fd);
	}
	return -1;
}

static const struct module_btf *find_module(struct resolver *resolver, const char *name)
{
	vector_each(module, &resolver->modules)
		if (text_is(module->name, name))
			return module;

	AUTO_FREE char *path = xasprintf("/sys/kernel/btf/%s", name);
	struct btf *base = (struct btf *)resolver_btf(resolver);
	struct btf *btf = base && !access(path, R_OK) ? btf__parse_raw_split(path, base) : NULL;

	return vector_push(&resolver->modules,
			   {xstrdup(name), btf, btf ? open_module_btf(name) : -1});
}

/* A module's types follow the kernel's, which may have a function of the same name. */
static u32 find_in_module(const struct btf *btf, const char *name)
{
	for (u32 id = btf__type_cnt(btf__base_btf(btf)); id < btf__type_cnt(btf); id++) {
		const struct btf_type *type = btf__type_by_id(btf, id);

		if (btf_is_func(type) && text_is(btf__name_by_offset(btf, type->name_off), name))
			return id;
	}
	return 0;
}

u32 kernel_function_signature(struct resolver *resolver, const char *name, const char *module,
			      struct signature *signature)
{
	const struct btf *btf =
		module ? find_module(resolver, module)->btf : resolver_btf(resolver);

	if (!btf)
		return 0;

	u32 id = module ? find_in_module(btf, name) : resolver_find_btf(resolver, name);

	if (!btf_is_func(btf__type_by_id(btf, id)))
		return 0;
	signature_from_btf(&resolver->pool, btf, id, signature);
	return id;
}

/* Which prototypes a trampoline can carry depends on the kernel, so the kernel is asked. */
static bool trampoline_fits(const struct site *site)
{
	const struct bpf_insn nothing[] = {{BPF_ALU64 | BPF_MOV}, {BPF_JMP | BPF_EXIT}};
	LIBBPF_OPTS(bpf_prog_load_opts, options, .attach_btf_id = site->id,
		    .attach_btf_obj_fd = site->module_btf, .expected_attach_type = BPF_TRACE_FEXIT);
	AUTO_CLOSE int program = bpf_prog_load(BPF_PROG_TYPE_TRACING, "weir_trial", "GPL", nothing,
					       ARRAY_SIZE(nothing), &options);

	return program >= 0;
}

static struct error *choose_hook(struct resolver *resolver, const char *name, struct wish wish,
				 struct site *site)
{
	bool has_fentry = wish.hook != HOOK_KPROBE && kernel_has(resolver->kernel, FEATURE_FENTRY);

	if (has_fentry && site->id && !site->offset && trampoline_fits(site)) {
		site->hook = HOOK_FENTRY;
		return NULL;
	}
	if (wish.hook == HOOK_FENTRY)
		return error_hint(
			error_new(
				"%s takes no fentry or fexit program: its name must be unique, and BTF must give it plain arguments",
				name),
			"a kprobe or a kretprobe needs none of that");
	site->hook = HOOK_KPROBE;
	TRY(error_prefix(kernel_require(resolver->kernel, FEATURE_KPROBES),
			 "cannot probe the kernel function %s", name));
	if (wish.is_return && !wish.hook)
		resolver_warn(
			resolver,
			"%s takes no fexit program, and a kretprobe misses returns while more than about two tasks a CPU are inside the function",
			name);
	return NULL;
}

/* A system call's entry point takes the caller's registers, and the arguments are in those. */
static bool set_syscall_arguments(struct probe *probe, const char *function, s32 registers)
{
	const char *call = text_after(function, syscall_entry_prefix);

	if (call)
		syscall_set_arguments(probe, syscall_of_kernel_name(call),
				      (struct value_location){LOCATION_MEMORY, registers});
	return call;
}

static void set_trampoline_values(struct probe *probe, struct signature *signature)
{
	struct convention context = {.word_size = sizeof(u64),
				     .argument_count = TRAMPOLINE_WORDS_MAX};
	size_t words = 0;

	for (size_t i = 0; i < TRAMPOLINE_WORDS_MAX; i++)
		context.arguments[i] = i * sizeof(u64);
	vector_each(parameter, &signature->parameters) {
		parameter->location = in_register(words * sizeof(u64));
		words += ROUND_UP(parameter->type->size, sizeof(u64)) / sizeof(u64);
	}
	/* A call's fentry and fexit programs share one context, in the trampoline's frame. */
	probe_set_value(probe, VALUE_FRAME, &type_address,
			(struct value_location){LOCATION_IN_CONTEXT});
	if (probe->is_return || !set_syscall_arguments(probe, probe->sites.items->target, 0))
		probe_set_arguments(probe, signature, &context, words);
	if (!probe->is_return)
		return;
	probe_set_result(probe, signature, in_register(words * sizeof(u64)));
	probe_set_value(probe, VALUE_CALLER, &type_address,
			(struct value_location){c_convention.link == NO_REGISTER
							? LOCATION_FEXIT_CALLER
							: LOCATION_NOWHERE,
						(words + 1) * sizeof(u64)});
}

static void set_kprobe_values(struct probe *probe, struct signature *signature)
{
	const struct site *site = vector_last(&probe->sites);

	probe_set_value(probe, VALUE_FRAME, &type_address,
			convention_frame(&c_convention, site->is_return));
	if (site->is_return) {
		probe_set_value(probe, VALUE_CALLER, &type_address, in_register(register_ip));
		probe_set_result(probe, signature, in_register(c_convention.result));
	} else if (!site->offset &&
		   !set_syscall_arguments(probe, site->target, c_convention.arguments[0])) {
		if (signature->result)
			signature_place(&probe->resolver->pool, signature, &c_convention);
		probe_set_arguments(probe, signature, &c_convention, c_convention.argument_count);
	}
}

static struct error *add_copy(struct probe *probe, const struct symbol *symbol, bool is_only_copy,
			      u64 offset, struct wish wish)
{
	SCOPED(signature_deinit) struct signature signature = {};
	struct site site = {
		.is_return = wish.is_return,
		.target = (char *)symbol->name,
		.offset = offset,
		.address = is_only_copy ? 0 : symbol->address,
	};

	/* BTF describes one function of a name, and not what the compiler made of it in a clone. */
	if (is_only_copy)
		site.id = kernel_function_signature(probe->resolver, symbol->name, symbol->version,
						    &signature);
	if (site.id && symbol->version)
		site.module_btf = find_module(probe->resolver, symbol->version)->fd;
	TRY(choose_hook(probe->resolver, symbol->name, wish, &site));
	probe_add_site(probe, &site);
	probe_set_value(probe, wish.is_return ? VALUE_FUNCTION : VALUE_ADDRESS, &type_address,
			symbol->address
				? (struct value_location){LOCATION_CONSTANT,
							  .addend = symbol->address + offset}
				: (struct value_location){LOCATION_KERNEL_FUNCTION});
	if (site.hook == HOOK_FENTRY)
		set_trampoline_values(probe, &signature);
	else
		set_kprobe_values(probe, &signature);
	return NULL;
}

static void find_copies(const struct resolver *resolver, const char *name, const char *module,
			symbol_vector *copies)
{
	size_t length = strlen(name);

	vector_each(symbol, &resolver->kernel_symbols.all)
		if (*symbol->name == *name && !strncmp(symbol->name, name, length) &&
		    (!symbol->name[length] || name_length_without_clone(symbol->name) == length) &&
		    (!module || text_is(module, symbol->version ?: "")))
			vector_push(copies, symbol);
}

/* Leaves those of several functions of one name that take a probe, or all if none does. */
static void drop_refused(struct resolver *resolver, const char *name, symbol_vector *copies)
{
	SCOPED(buffer_deinit) struct buffer refused = {};
	size_t all = copies->count, kept = 0;

	vector_each(copy, copies) {
		if ((*copy)->address && kprobe_is_refused_at((*copy)->address))
			buffer_printf(&refused, " %llx", (*copy)->address);
		else
			copies->items[kept++] = *copy;
	}
	copies->count = kept ?: all;
	if (copies->count == all)
		resolver_warn(resolver,
			      "the kernel has %zu functions called %s: all are probed, and "
			      "their arguments have no names",
			      all, name);
	else
		resolver_warn(resolver,
			      "the kernel has %zu functions called %s: %zu of them are probed, and "
			      "their arguments have no names; it refuses a probe at%s",
			      all, name, kept, buffer_text(&refused));
}

static struct error *add_function(struct resolver *resolver, const char *name, u64 offset,
				  struct wish wish, probe_vector *probes)
{
	SCOPED(vector_deinit) symbol_vector copies = {};

	find_copies(resolver, name, wish.module, &copies);
	if (!copies.count)
		return NULL;

	struct probe *probe = probe_add_function(resolver, probes, name, name, wish.is_return);
	bool is_only_copy = copies.count == 1;

	if (!is_only_copy)
		drop_refused(resolver, name, &copies);
	vector_each(copy, &copies) {
		TRY(add_copy(probe, *copy, is_only_copy, offset, wish));
		warn_of_ambiguous_code(resolver, name, &resolver->kernel_symbols, *copy);
	}
	probe_finish_format(probe);
	return NULL;
}

/* What programs of 2015 probed is still there, under other names. */
static char *name_today(const char *name)
{
	const char *call = text_after(name, "sys_") ?: text_after(name, "SyS_") ?: text_after(name, "SYSC_");

	if (call)
		return xasprintf("%s%s", syscall_entry_prefix, call);
	return text_is(name, "do_fork") || text_is(name, "_do_fork") ? xstrdup("kernel_clone")
								     : NULL;
}

static struct error *add_matches(struct resolver *resolver, const char *name, u64 offset,
				 struct wish wish, probe_vector *probes)
{
	size_t count = 0;

	if (!text_is_glob(name))
		return add_function(resolver, name, offset, wish, probes);
	vector_each(known, &resolver->traceable)
		count += text_matches(*known, name);
	if (count > GLOB_FUNCTIONS_MAX && !wish.module)
		return error_usage("'%s' matches %zu kernel functions, and a glob may match %d",
				   name, count, GLOB_FUNCTIONS_MAX);
	vector_each(known, &resolver->traceable)
		if (text_matches(*known, name))
			TRY(add_function(resolver, *known, 0, wish, probes));
	return NULL;
}

static struct error *explain_absence(const struct resolver *resolver, const char *name,
				     const char *module)
{
	struct suggestion suggestion = {name};

	if (text_is_glob(name))
		return error_unknown(NULL, "no kernel function matches '%s'", name);
	if (module && isdigit((u8)*name))
		return error_hint(
			error_usage("%s:%s names a line, which BTF does not know", module, name),
			"probe the function, or FUNCTION+OFFSET");
	if (module)
		return error_unknown(NULL, "the module %s is not loaded, or has no function '%s'",
				     module, name);
	vector_each(symbol, &resolver->kernel_symbols.all)
		suggestion_offer(&suggestion, symbol->name);
	return error_unknown(suggestion.best,
			     "this kernel has no function '%s', or has inlined it everywhere",
			     name);
}

struct error *resolve_kernel_function(struct resolver *resolver, const char *text, struct wish wish,
				      probe_vector *probes)
{
	const char *colon = strchr(text, ':');
	AUTO_FREE char *module = colon ? xstrndup(text, colon - text) : xstrdup(wish.module);
	AUTO_FREE char *name = NULL;
	size_t before = probes->count;
	u64 offset;

	wish.module = module;
	TRY(split_offset(colon ? colon + 1 : text, wish, &name, &offset));
	if (wish.hook)
		TRY(error_prefix(kernel_require(resolver->kernel, wish.hook == HOOK_FENTRY
									  ? FEATURE_FENTRY
									  : FEATURE_KPROBES),
				 "cannot probe the kernel function %s", name));
	if (text_is(name, "do_sys_open"))
		resolver_warn(resolver,
			      "today's kernels open most files without a call of do_sys_open; "
			      "do_sys_openat2 has the same first two arguments");
	TRY(kernel_functions_read(resolver, text_is_glob(name)));
	TRY(add_matches(resolver, name, offset, wish, probes));
	if (probes->count > before)
		return NULL;

	AUTO_FREE char *today = name_today(name);

	if (today)
		TRY(add_matches(resolver, today, offset, wish, probes));
	if (probes->count == before)
		return explain_absence(resolver, name, module);
	for (size_t i = before; i < probes->count; i++)
		vector_each(site, &probes->items[i]->sites)
			site->is_old_call = wish.is_section && site->hook == HOOK_KPROBE &&
					    !site->is_return && !offset &&
					    text_after(today, syscall_entry_prefix);
	if (!wish.is_paired || !wish.is_return)
		log_note("%s is called %s in this kernel, and that is probed", name, today);
	return NULL;
}

struct error *resolve_syscall_function(struct resolver *resolver, const char *name,
				       struct wish wish, probe_vector *probes)
{
	AUTO_FREE char *function = xasprintf("%s%s", syscall_entry_prefix, name);

	return resolve_kernel_function(resolver, function, wish, probes);
}
