/* Each check tries the real thing: an empty program is loaded and attached for a moment. */
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/doctor_process.h"
#include "cli/live.h"
#include "codegen/emit.h"
#include "kernel/limits.h"
#include "kernel/mount.h"
#include "kernel/privilege.h"
#include "kernel/signals.h"
#include "probe/probe.h"
#include "scriptlet/clang.h"
#include "symbols/kallsyms.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/utsname.h>

struct patient {
	struct kernel *kernel;
	struct resolver *resolver;
};

static struct error *try_site(struct patient *patient, const struct site *site)
{
	struct runtime runtime = {patient->kernel};
	AUTO(program_free) struct program *program = program_new(&runtime, site);
	AUTO_CLOSE int fd = -1, link = -1;

	emit_entry(program);
	emit_return(program);
	TRY(program_load(program, "weir_doctor", NULL, &fd, NULL));
	return site_attach(site, fd, getpid(), &link);
}

static struct error *try_section(struct patient *patient, const char *section)
{
	SCOPED(probes_deinit) probe_vector probes = {};

	TRY(probe_resolve_section(patient->resolver, section, &probes));
	return try_site(patient, &probes.items[0]->sites.items[0]);
}

static struct error *check_privileges(struct patient *patient)
{
	return privilege_require() ?: privilege_require_unlocked();
}

static struct error *check_btf(struct patient *patient)
{
	return kernel_btf(patient->kernel, &(struct btf *){NULL});
}

static struct error *check_maps(struct patient *patient)
{
	SCOPED(area_deinit) struct area area = {};

	return area_init(&area, "weir_doctor", MIB, 1);
}

static struct error *check_perf_events(struct patient *patient)
{
	struct perf_event_attr attr = {PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY};
	AUTO_CLOSE int fd = -1;

	return perf_open(&attr, (struct perf_target){0, -1}, "a perf event", &fd);
}

static struct error *check_raw_tracepoints(struct patient *patient)
{
	return try_section(patient, "tp_btf/task_newtask");
}

static struct error *check_tracepoints(struct patient *patient)
{
	return try_section(patient, "tp/task/task_newtask");
}

/* The file is one that nobody runs. */
static struct error *check_user_functions(struct patient *patient)
{
	AUTO_CLOSE int file = memfd_create("weir-doctor", MFD_CLOEXEC);
	AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", file);

	TRY(kernel_require(patient->kernel, FEATURE_UPROBES));
	if (file < 0 || ftruncate(file, getpagesize()))
		return error_errno(errno, "cannot make a file to probe");
	return try_site(patient,
			&(struct site){HOOK_UPROBE, .target = path, .label = "a user function"});
}

static struct error *check_uretprobes(struct patient *patient)
{
	return kernel_require(patient->kernel, FEATURE_URETPROBES);
}

static struct error *check_stack_copies(struct patient *patient)
{
	return kernel_require(patient->kernel, FEATURE_USER_READS);
}

/* All that `weir record` does before it lets its command start, which this one never does. */
static struct error *check_recording(struct patient *patient)
{
	static char *command[] = {"/proc/self/exe", NULL};
	struct request request = {};
	SCOPED(live_deinit) struct live live = {};
	enum log_level level = log_level();

	log_set_level(LOG_QUIET);

	struct error *error = live_init(&live, &request, MODE_RECORD, command);

	log_set_level(level);
	signals_restore();
	return error;
}

static struct error *check_kprobes(struct patient *patient)
{
	return kernel_require(patient->kernel, FEATURE_KPROBES)
		       ?: try_section(patient, "kprobe/kernel_clone");
}

static struct error *check_fentry(struct patient *patient)
{
	return kernel_require(patient->kernel, FEATURE_FENTRY);
}

static struct error *check_requests(struct patient *patient)
{
	return kernel_has_tracepoint(patient->kernel, "sock_recv_length") ? NULL
									  : check_fentry(patient);
}

static struct error *check_counters(struct patient *patient)
{
	return sampler_require(sampler_find("cycles"));
}

static struct error *check_kernel_names(struct patient *patient)
{
	return kallsyms_kernel(&(struct kernel_image){});
}

static struct error *check_cgroups(struct patient *patient)
{
	AUTO_FREE char *root = NULL;

	return mount_find_cgroups(&root);
}

static struct error *check_clang(struct patient *patient)
{
	AUTO_FREE char *path = NULL;

	return clang_find("a scriptlet", &path);
}

static const struct check {
	const char *name;
	const char *purpose;
	struct error *(*run)(struct patient *patient);
	bool is_essential;
	bool needs_privileges;
} checks[] = {
	{"privileges", "all recording", check_privileges, true},
	{"BTF", "the kernel's types, without its headers", check_btf, true},
	{"BPF maps", "rings and the gate", check_maps, true, true},
	{"perf events", "samplers, and the names of tasks and functions", check_perf_events, true,
	 true},
	{"raw tracepoints", "scopes, system calls, off-CPU time", check_raw_tracepoints, true,
	 true},
	{"recording", "all of these together, as in 'weir record'", check_recording, true, true},
	{"stack copies", "--call-graph dwarf", check_stack_copies},
	{"tracefs", "tracepoints by name, with their fields", check_tracepoints, false, true},
	{"uprobes", "user functions and USDT markers", check_user_functions, false, true},
	{"uretprobes", "returns of user functions, more cheaply", check_uretprobes},
	{"kprobes", "kernel functions", check_kprobes, false, true},
	{"fentry", "kernel functions, more cheaply", check_fentry, false, true},
	{"socket hooks", "weir why and %request; fentry before Linux 6.3", check_requests, false,
	 true},
	{"hardware counters", "sampling cycles, cache misses and the like", check_counters},
	{"kernel symbols", "names in kernel stacks", check_kernel_names},
	{"cgroup v2", "-G", check_cgroups},
	{"clang", "compiling scriptlets", check_clang},
};

static bool run_check(const struct check *check, struct patient *patient, bool is_privileged)
{
	if (check->needs_privileges && !is_privileged) {
		printf("?    %-19s%s: not tried without privileges\n", check->name, check->purpose);
		return false;
	}

	AUTO(error_free) struct error *error = check->run(patient);

	printf("%-5s%-19s%s\n", error ? "no" : "yes", check->name, check->purpose);
	if (error)
		printf("       %s\n", error->message);
	if (error && error->hint)
		printf("       hint: %s\n", error->hint);
	return !error;
}

static struct error *examine_machine(int *status)
{
	AUTO(kernel_free) struct kernel *kernel = kernel_new();
	struct probe_target nothing = {};
	struct patient patient = {kernel, resolver_new(kernel, &nothing)};
	AUTO(error_free) struct error *unprivileged = privilege_require();
	struct utsname names = {};

	limits_raise();
	uname(&names);
	printf("weir " WEIR_VERSION " on Linux %s, %s\n\n", names.release, names.machine);
	for (const struct check *check = checks; check < checks + ARRAY_SIZE(checks); check++)
		if (!run_check(check, &patient, !unprivileged) && check->is_essential)
			*status = EXIT_FAILURE;
	puts(*status ? "\nweir can read recordings here, but not make them."
		     : "\nweir can record here.");
	resolver_free(patient.resolver);
	return NULL;
}

struct settings {
	u64 pid;
};

static const struct option options[] = {
	{'p', "pid", "PID", "say which runtime a process has, and what weir can name in it",
	 set_positive, offsetof(struct settings, pid)},
	{},
};

static struct error *run(void *untyped, char **operands, int *status)
{
	const struct settings *settings = untyped;
	bool is_understood = false;

	if (!settings->pid)
		return examine_machine(status);
	TRY(doctor_examine_process(settings->pid, &is_understood));
	*status = is_understood ? EXIT_SUCCESS : EXIT_FAILURE;
	return NULL;
}

const struct command doctor_command = {
	.name = "doctor",
	.summary = "say what this machine supports, and how to get the rest",
	.examples = "# Exits with 1 if weir cannot record here\n"
		    "weir doctor\n"
		    "# Will a server's stacks have the functions of its language?\n"
		    "weir doctor -p 4242\n",
	.groups = (const struct option_group[]){{"Options", options}, {}},
	.settings_size = sizeof(struct settings),
	.run = run,
};
