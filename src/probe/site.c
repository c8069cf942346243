#include "probe/site.h"

#include "base/file.h"
#include "kernel/perf.h"
#include "kernel/privilege.h"
#include "kernel/procfs.h"
#include "kernel/uprobe_link.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <sched.h>
#include <sys/ioctl.h>

#define KERNEL_ENOTSUPP 524

/* Bits of a probe event's `config`, as the PMUs' format files have always given them. */
#define CONFIG_RETURN 1
#define CONFIG_SEMAPHORE_SHIFT 32

enum bpf_prog_type site_program_type(const struct site *site)
{
	static const enum bpf_prog_type types[] = {
		[HOOK_SAMPLER] = BPF_PROG_TYPE_PERF_EVENT,
		[HOOK_TRACEPOINT] = BPF_PROG_TYPE_TRACEPOINT,
		[HOOK_RAW_TRACEPOINT] = BPF_PROG_TYPE_RAW_TRACEPOINT,
		[HOOK_TP_BTF] = BPF_PROG_TYPE_TRACING,
		[HOOK_KPROBE] = BPF_PROG_TYPE_KPROBE,
		[HOOK_FENTRY] = BPF_PROG_TYPE_TRACING,
		[HOOK_UPROBE] = BPF_PROG_TYPE_KPROBE,
	};

	return types[site->hook];
}

enum bpf_attach_type site_attach_type(const struct site *site)
{
	if (site->hook == HOOK_FENTRY)
		return site->is_return ? BPF_TRACE_FEXIT : BPF_TRACE_FENTRY;
	if (site->is_link)
		return UPROBE_LINK_ATTACH_TYPE;
	return site->hook == HOOK_TP_BTF ? BPF_TRACE_RAW_TP : 0;
}

static const char *label_of(const struct site *site)
{
	return site->label ?: site->target;
}

/* A probe that is made through its PMU has no name, and ends with its descriptor. */
static struct error *describe_probe(const struct site *site, struct perf_event_attr *attr)
{
	const char *pmu = site->hook == HOOK_KPROBE ? "kprobe" : "uprobe";
	AUTO_FREE char *type = file_read_text("/sys/bus/event_source/devices/%s/type", pmu);

	if (!type)
		return error_errno(errno, "cannot probe %s: this kernel has no %s PMU",
				   label_of(site), pmu);
	attr->type = strtoul(type, NULL, 10);
	attr->config =
		site->semaphore << CONFIG_SEMAPHORE_SHIFT | (site->is_return ? CONFIG_RETURN : 0);
	attr->config1 = site->address ? 0 : (uintptr_t)site->target;
	attr->config2 = site->address + site->offset + site->skipped;
	return NULL;
}

static struct error *explain_refusal(const struct site *site, struct error *error)
{
	if (!error)
		return NULL;
	if (site->hook == HOOK_UPROBE &&
	    (error->number == KERNEL_ENOTSUPP || error->number == ENOEXEC)) {
		error_free(error);
		return error_hint(
			error_new("the kernel cannot probe the instruction at %s", label_of(site)),
			"probe one of its callers");
	}
	if (site->hook == HOOK_KPROBE && error->number == EILSEQ) {
		error_free(error);
		return error_new("no instruction starts at %s+%#llx", label_of(site), site->offset);
	}
	if (site->hook == HOOK_KPROBE && error->number == EINVAL)
		return error_hint(error,
				  "the kernel keeps probes out of some functions; 'weir list "
				  "kprobe:GLOB' shows those that take one");
	return error;
}

/*
 * The event stays disabled: its program runs all the same, on every CPU, and the kernel then has
 * no sample of its own to prepare.
 */
static struct error *attach_to_event(const struct site *site, int program, int pid, int *link)
{
	struct perf_event_attr attr = {
		.type = PERF_TYPE_TRACEPOINT, .config = site->id, .disabled = true};
	struct perf_target target = {.tid = site->hook == HOOK_UPROBE ? pid : -1};
	AUTO_CLOSE int event = -1;

	if (site->hook != HOOK_TRACEPOINT)
		TRY(describe_probe(site, &attr));
	/* An event needs a task or a CPU. Unlike a CPU, the recorder cannot go offline. */
	if (site->hook != HOOK_UPROBE)
		target.tid = 0;
	target.cpu = target.tid < 0 ? sched_getcpu() : -1;
	TRY(explain_refusal(site, perf_open(&attr, target, label_of(site), &event)));
	/* Only a link reports what a kprobe missed. */
	*link = site->hook == HOOK_KPROBE ? bpf_link_create(program, event, BPF_PERF_EVENT, NULL)
					  : -1;
	if (*link >= 0)
		return NULL;
	if (ioctl(event, PERF_EVENT_IOC_SET_BPF, program))
		return errno == EACCES && site->hook == HOOK_TRACEPOINT
			       ? error_hint(error_new("it reads beyond the fields of %s",
						      label_of(site)),
					    "'weir list %s' shows them", label_of(site))
			       : error_errno(errno, "cannot attach to %s", label_of(site));
	*link = TAKE_FD(event);
	return NULL;
}

static struct error *attach_as_link(const struct site *site, int program, int pid, int *link)
{
	struct uprobe_place place = {site->target, site->offset + site->skipped, site->semaphore,
				     site->is_return};
	struct task_status status;

	/* A link takes no thread's id for that of its process. */
	if (pid > 0)
		place.process = procfs_status(pid, &status) ? (int)status.pid : pid;
	*link = uprobe_link_create(program, &place);
	if (*link < 0)
		return explain_refusal(site,
				       privilege_explain(error_errno(errno, "cannot attach to %s",
								     label_of(site))));
	return NULL;
}

struct error *site_attach(const struct site *site, int program, int pid, int *link)
{
	if (site->is_link)
		return attach_as_link(site, program, pid, link);
	if (site->hook == HOOK_TRACEPOINT || site->hook == HOOK_KPROBE || site->hook == HOOK_UPROBE)
		return attach_to_event(site, program, pid, link);
	*link = bpf_raw_tracepoint_open(site->hook == HOOK_RAW_TRACEPOINT ? site->target : NULL,
					program);
	if (*link < 0)
		return privilege_explain(error_errno(errno, "cannot attach to %s", label_of(site)));
	return NULL;
}

bool kprobe_is_refused_at(u64 address)
{
	const struct site site = {HOOK_KPROBE, .target = "a kernel function", .address = address};
	struct perf_event_attr attr = {.disabled = true};
	AUTO_CLOSE int event = -1;
	AUTO(error_free) struct error *error = describe_probe(&site, &attr);

	if (!error)
		error = perf_open(&attr, (struct perf_target){0, -1}, site.target, &event);
	return error && error->number == EINVAL;
}

/* Kretprobes are stacked at the function's entry, which turns their order round once more. */
bool site_runs_newest_first(const struct site *site)
{
	if (site->hook == HOOK_KPROBE)
		return !site->is_return;
	return site->hook == HOOK_UPROBE || site->hook == HOOK_FENTRY;
}

u64 site_missed(const struct site *site, int link)
{
	/* The start of struct bpf_link_info as of Linux 6.7, which older headers lack. */
	struct {
		u32 type, id, program;
		_Alignas(u64) u32 event_type;
		u64 name;
		u32 name_size, offset;
		u64 address, missed;
	} info = {};

	if (site->hook != HOOK_KPROBE || bpf_obj_get_info_by_fd(link, &info, &(u32){sizeof(info)}))
		return 0;
	return info.missed;
}
