#include "kernel/perf.h"

#include "base/file.h"
#include "base/text.h"
#include "kernel/privilege.h"

#include <errno.h>
#include <glob.h>
#include <linux/capability.h>
#include <sys/syscall.h>

#define HARDWARE(name) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##name
#define SOFTWARE(name) PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##name
#define READ_MISSES(cache)                                                                   \
	PERF_TYPE_HW_CACHE, PERF_COUNT_HW_CACHE_##cache | PERF_COUNT_HW_CACHE_OP_READ << 8 | \
				    PERF_COUNT_HW_CACHE_RESULT_MISS << 16

const struct sampler samplers[] = {
	{"cycles", "cpu-cycles", HARDWARE(CPU_CYCLES), "processor cycles"},
	{"instructions", NULL, HARDWARE(INSTRUCTIONS), "instructions retired"},
	{"cache-references", NULL, HARDWARE(CACHE_REFERENCES), "last-level cache accesses"},
	{"cache-misses", NULL, HARDWARE(CACHE_MISSES), "last-level cache misses"},
	{"branches", "branch-instructions", HARDWARE(BRANCH_INSTRUCTIONS), "branches retired"},
	{"branch-misses", NULL, HARDWARE(BRANCH_MISSES), "mispredicted branches"},
	{"bus-cycles", NULL, HARDWARE(BUS_CYCLES), "bus cycles"},
	{"ref-cycles", NULL, HARDWARE(REF_CPU_CYCLES), "cycles at the reference frequency"},
	{"stalled-cycles-frontend", NULL, HARDWARE(STALLED_CYCLES_FRONTEND),
	 "cycles without issue"},
	{"stalled-cycles-backend", NULL, HARDWARE(STALLED_CYCLES_BACKEND),
	 "cycles without retirement"},
	{"L1-dcache-load-misses", NULL, READ_MISSES(L1D), "level 1 data cache misses"},
	{"L1-icache-load-misses", NULL, READ_MISSES(L1I), "level 1 instruction cache misses"},
	{"LLC-load-misses", NULL, READ_MISSES(LL), "loads that miss the last-level cache"},
	{"dTLB-load-misses", NULL, READ_MISSES(DTLB), "data TLB misses"},
	{"iTLB-load-misses", NULL, READ_MISSES(ITLB), "instruction TLB misses"},
	{"cpu-clock", NULL, SOFTWARE(CPU_CLOCK), "a timer on each CPU"},
	{"task-clock", NULL, SOFTWARE(TASK_CLOCK), "a timer on each task's running time"},
	{"page-faults", "faults", SOFTWARE(PAGE_FAULTS), "page faults"},
	{"minor-faults", NULL, SOFTWARE(PAGE_FAULTS_MIN), "page faults without I/O"},
	{"major-faults", NULL, SOFTWARE(PAGE_FAULTS_MAJ), "page faults with I/O"},
	{"context-switches", "cs", SOFTWARE(CONTEXT_SWITCHES), "switches away from a task"},
	{"cpu-migrations", "migrations", SOFTWARE(CPU_MIGRATIONS), "moves to another CPU"},
	{"alignment-faults", NULL, SOFTWARE(ALIGNMENT_FAULTS), "unaligned accesses fixed up"},
	{"emulation-faults", NULL, SOFTWARE(EMULATION_FAULTS), "instructions emulated"},
	{},
};

const struct sampler *sampler_find(const char *name)
{
	for (const struct sampler *sampler = samplers; sampler->name; sampler++)
		if (text_is(sampler->name, name) ||
		    (sampler->alias && text_is(sampler->alias, name)))
			return sampler;
	return NULL;
}

/* Only a core PMU that covers part of the machine has a file `cpus`, or an Arm one. */
void sampler_configs(const struct sampler *sampler, config_vector *configs)
{
	glob_t cores = {};

	if (sampler->type != PERF_TYPE_SOFTWARE)
		glob("/sys/bus/event_source/devices/*/cpus", 0, NULL, &cores);
	for (size_t i = 0; cores.gl_pathc > 1 && i < cores.gl_pathc; i++) {
		const char *path = cores.gl_pathv[i];
		AUTO_FREE char *type =
			file_read_text("%.*s/type", (int)(strrchr(path, '/') - path), path);

		if (type)
			vector_push(configs, sampler->config | strtoull(type, NULL, 10)
								       << PERF_PMU_TYPE_SHIFT);
	}
	globfree(&cores);
	if (!configs->count)
		vector_push(configs, sampler->config);
}

bool perf_lacks_event(const struct error *error)
{
	return error->number == ENOENT || error->number == EINVAL || error->number == EOPNOTSUPP ||
	       error->number == ENODEV;
}

/* Fails unless at least one kind of core has it. */
static struct error *try_on_cores(const struct sampler *sampler, bool *is_partial)
{
	SCOPED(vector_deinit) config_vector configs = {};
	size_t lacking = 0;

	*is_partial = false;
	if (sampler->type == PERF_TYPE_SOFTWARE)
		return NULL;
	sampler_configs(sampler, &configs);
	vector_each(config, &configs) {
		struct perf_event_attr attr = {
			.type = sampler->type,
			.config = *config,
			.sample_period = 1 << 30,
			.disabled = true,
			.exclude_kernel = true,
		};
		AUTO_CLOSE int fd = -1;
		AUTO(error_free)
		struct error *error =
			perf_open(&attr, (struct perf_target){0, -1}, sampler->name, &fd);

		if (error && !perf_lacks_event(error))
			return TAKE(error);
		lacking += !!error;
	}
	*is_partial = lacking;
	if (lacking < configs.count)
		return NULL;
	return error_hint(
		error_new("this machine has no hardware counter that can sample %s", sampler->name),
		"virtual machines often have none; the timer cpu-clock works everywhere");
}

struct error *sampler_require(const struct sampler *sampler)
{
	return try_on_cores(sampler, &(bool){false});
}

bool sampler_is_everywhere(const struct sampler *sampler)
{
	bool is_partial;
	AUTO(error_free) struct error *refusal = try_on_cores(sampler, &is_partial);

	return !refusal && !is_partial;
}

u64 perf_rate_limit(void)
{
	AUTO_FREE char *text = file_read_text(PERF_RATE_LIMIT_PATH);

	return text ? strtoull(text, NULL, 10) : UINT64_MAX;
}

/* Debian's and Android's kernels have a third level, which CAP_PERFMON does not pass. */
static struct error *explain_refusal(struct error *error)
{
	AUTO_FREE char *level = file_read_text("/proc/sys/kernel/perf_event_paranoid");

	if (error->number != EACCES || !level || atoi(level) <= 2 || privilege_has(CAP_SYS_ADMIN))
		return privilege_explain(error);
	return error_hint(error,
			  "kernel.perf_event_paranoid is %s, which admits only root; set it to 2",
			  level);
}

static int open_event(const struct perf_event_attr *attr, struct perf_target target)
{
	return (int)syscall(SYS_perf_event_open, attr, target.tid, target.cpu, -1,
			    PERF_FLAG_FD_CLOEXEC | (target.is_cgroup ? PERF_FLAG_PID_CGROUP : 0));
}

struct error *perf_open(struct perf_event_attr *attr, struct perf_target target, const char *what,
			int *fd)
{
	attr->size = sizeof(*attr);
	/*
	 * A guest's addresses are not this machine's. Some PMUs need the flag, and some refuse it.
	 */
	attr->exclude_guest = attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE;
	*fd = open_event(attr, target);
	if (*fd < 0 && attr->exclude_guest && (errno == EINVAL || errno == EOPNOTSUPP)) {
		attr->exclude_guest = false;
		*fd = open_event(attr, target);
	}
	return *fd < 0 ? explain_refusal(error_errno(errno, "cannot open %s", what)) : NULL;
}
