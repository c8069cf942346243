#include "kernel/kernel.h"

#include "base/intern.h"
#include "base/table.h"
#include "base/text.h"
#include "kernel/mount.h"
#include "kernel/privilege.h"
#include "kernel/release.h"
#include "kernel/uprobe_link.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <errno.h>
#include <linux/magic.h>

#define BTF_PATH "/sys/kernel/btf/vmlinux"

struct kernel {
	struct btf *btf;
	struct table structures; /* types by the hash of their name: libbpf's search is linear */
	int tracefs;
	bool probed[FEATURE_COUNT];
	struct error *refusals[FEATURE_COUNT];
};

struct kernel *kernel_new(void)
{
	return NEW(struct kernel, .tracefs = -1);
}

void kernel_free(struct kernel *kernel)
{
	if (!kernel)
		return;
	for (int feature = 0; feature < FEATURE_COUNT; feature++)
		error_free(kernel->refusals[feature]);
	cleanup_descriptor(&kernel->tracefs);
	table_deinit(&kernel->structures);
	btf__free(kernel->btf);
	free(kernel);
}

struct error *kernel_btf(struct kernel *kernel, struct btf **btf)
{
	if (!kernel->btf) {
		if (access(BTF_PATH, R_OK))
			return error_hint(
				error_errno(errno, "the kernel's BTF is missing: " BTF_PATH),
				"weir needs sysfs, and a kernel built with CONFIG_DEBUG_INFO_BTF=y");
		kernel->btf = btf__parse_raw(BTF_PATH);
		if (!kernel->btf)
			return error_hint(error_errno(errno, "cannot read the BTF in " BTF_PATH),
					  "this kernel may need weir built with a newer libbpf");
	}
	*btf = kernel->btf;
	return NULL;
}

static const struct btf_type *find_structure(struct kernel *kernel, const char *name)
{
	u64 key = hash_bytes(name, strlen(name));
	const struct btf_type *type = table_get(&kernel->structures, key);

	if (type)
		return type;

	s32 id = btf__find_by_name_kind(kernel->btf, name, BTF_KIND_STRUCT);

	if (id < 0)
		return NULL;
	type = btf__type_by_id(kernel->btf, id);
	table_put(&kernel->structures, key, (void *)type);
	return type;
}

/* The type of the member NAME, which may be in an anonymous member. Adds its offset to *OFFSET. */
static const struct btf_type *find_member(const struct btf *btf, const struct btf_type *type,
					  const char *name, u32 *offset)
{
	for (u32 i = 0; btf_is_composite(type) && i < btf_vlen(type); i++) {
		const struct btf_member *member = btf_members(type) + i;
		const struct btf_type *found =
			btf__type_by_id(btf, btf__resolve_type(btf, member->type));

		if (found && !member->name_off)
			found = find_member(btf, found, name, offset);
		else if (!text_is(btf__name_by_offset(btf, member->name_off), name))
			continue;
		if (found) {
			*offset += btf_member_bit_offset(type, i) / 8;
			return found;
		}
	}
	return NULL;
}

struct error *kernel_offset(struct kernel *kernel, const char *structure, const char *member,
			    u32 *offset)
{
	AUTO_FREE char *path = xstrdup(member);
	struct btf *btf = NULL;

	TRY(kernel_btf(kernel, &btf));

	const struct btf_type *type = find_structure(kernel, structure);

	*offset = 0;
	for (char *rest = path; type && rest;)
		type = find_member(btf, type, strsep(&rest, "."), offset);
	return type ? NULL : error_new("this kernel has no %s in struct %s", member, structure);
}

struct error *kernel_tracefs(struct kernel *kernel, int *root)
{
	if (kernel->tracefs < 0)
		TRY(mount_open("tracefs", TRACEFS_MAGIC, "/sys/kernel/tracing", &kernel->tracefs));
	*root = kernel->tracefs;
	return NULL;
}

static struct error *probe_kprobes(struct kernel *kernel)
{
	if (!access("/sys/bus/event_source/devices/kprobe/type", F_OK))
		return NULL;
	return error_hint(error_new("this kernel has no kprobes"),
			  "they need CONFIG_KPROBE_EVENTS=y; tracepoints, system calls and user "
			  "functions work without them");
}

static struct error *probe_uprobes(struct kernel *kernel)
{
	if (!access("/sys/bus/event_source/devices/uprobe/type", F_OK))
		return NULL;
	return error_hint(error_new("this kernel has no uprobes"),
			  "they need CONFIG_UPROBE_EVENTS=y; tracepoints and system calls work "
			  "without them");
}

static struct error *probe_uprobe_links(struct kernel *kernel)
{
	if (uprobe_links_work())
		return NULL;
	return error_hint(error_new("this kernel removes user probes one by one"),
			  "Linux 6.10 removes them all at once");
}

/* 0, or why an empty program cannot be attached to a function that exists for such tests. */
static int try_fentry(const struct btf *btf)
{
	static const struct bpf_insn nothing[] = {{BPF_ALU64 | BPF_MOV}, {BPF_JMP | BPF_EXIT}};
	s32 target = btf__find_by_name_kind(btf, "bpf_fentry_test1", BTF_KIND_FUNC);
	LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = BPF_TRACE_FENTRY,
		    .attach_btf_id = target);

	if (target < 0)
		return target;

	AUTO_CLOSE int program = bpf_prog_load(BPF_PROG_TYPE_TRACING, "weir_feature", "GPL",
					       nothing, ARRAY_SIZE(nothing), &options);
	AUTO_CLOSE int link = program < 0 ? program : bpf_raw_tracepoint_open(NULL, program);

	return MIN(link, 0);
}

static struct error *probe_fentry(struct kernel *kernel)
{
	struct btf *btf = NULL;

	TRY(privilege_require());
	TRY(kernel_btf(kernel, &btf));

	int refusal = try_fentry(btf);

	if (!refusal)
		return NULL;
	return error_hint(error_errno(refusal, "this kernel refuses fentry and fexit programs"),
			  "they need CONFIG_DYNAMIC_FTRACE_WITH_DIRECT_CALLS=y and a policy that "
			  "allows them; %s work here",
			  kernel_has(kernel, FEATURE_KPROBES)
				  ? "kprobes"
				  : "tracepoints, system calls and user functions");
}

static bool has_function(struct kernel *kernel, const char *name)
{
	struct btf *btf = NULL;
	AUTO(error_free) struct error *error = kernel_btf(kernel, &btf);

	return !error && btf__find_by_name_kind(btf, name, BTF_KIND_FUNC) > 0;
}

static bool is_between(u32 release, u32 first_bad, u32 fixed)
{
	return release >= first_bad && release < fixed;
}

/* On x86-64, the way back from a uretprobe became a system call, at first one that filters saw. */
static struct error *probe_uretprobes(struct kernel *kernel)
{
	u32 release = release_running();

	if (!(is_between(release, RELEASE(6, 11, 0), RELEASE(6, 12, 14)) ||
	      is_between(release, RELEASE(6, 13, 0), RELEASE(6, 13, 3))) ||
	    !has_function(kernel, "__x64_sys_uretprobe"))
		return NULL;
	return error_hint(error_new("on this kernel a uretprobe kills any process with a seccomp "
				    "filter, as most in containers have"),
			  "by default weir probes the return instructions instead; Linux 6.12.14 "
			  "and 6.13.3 have the fix");
}

/* Hardened usercopy looked the destination up under a lock that the interrupted code may hold. */
static struct error *probe_user_reads(struct kernel *kernel)
{
	u32 release = release_running();

	if (!(is_between(release, RELEASE(5, 19, 0), RELEASE(6, 1, 36)) ||
	      is_between(release, RELEASE(6, 2, 0), RELEASE(6, 3, 10))) ||
	    !has_function(kernel, "__check_object_size"))
		return NULL;
	return error_hint(
		error_new("this kernel can freeze when a sampler or a kernel probe copies "
			  "user memory, such as a stack"),
		"'--call-graph fp' copies no stacks; Linux 6.1.36 and 6.3.10 have the fix");
}

bool kernel_has(struct kernel *kernel, enum feature feature)
{
	static struct error *(*const probes[FEATURE_COUNT])(struct kernel *) = {
		[FEATURE_KPROBES] = probe_kprobes,
		[FEATURE_FENTRY] = probe_fentry,
		[FEATURE_UPROBES] = probe_uprobes,
		[FEATURE_URETPROBES] = probe_uretprobes,
		[FEATURE_USER_READS] = probe_user_reads,
		[FEATURE_UPROBE_LINKS] = probe_uprobe_links,
	};

	if (!kernel->probed[feature])
		kernel->refusals[feature] = probes[feature](kernel);
	kernel->probed[feature] = true;
	return !kernel->refusals[feature];
}

struct error *kernel_require(struct kernel *kernel, enum feature feature)
{
	if (kernel_has(kernel, feature))
		return NULL;

	const struct error *refusal = kernel->refusals[feature];

	return NEW(struct error, .number = refusal->number, .message = xstrdup(refusal->message),
		   .hint = xstrdup(refusal->hint));
}

bool kernel_has_tracepoint(struct kernel *kernel, const char *name)
{
	AUTO_FREE char *type = xasprintf("btf_trace_%s", name);
	struct btf *btf = NULL;
	AUTO(error_free) struct error *error = kernel_btf(kernel, &btf);

	return !error && btf__find_by_name_kind(btf, type, BTF_KIND_TYPEDEF) > 0;
}
