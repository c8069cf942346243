#include "capture/links.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/thread.h"
#include "kernel/procfs.h"
#include "symbols/elf/file.h"

#include <bpf/bpf.h>

#define DETACHING_THREADS 512
#define SLOW_DETACH (60 * MILLISECOND) /* of a user probe that is a perf event */
#define SLOW_PROBES_TOLD 32

/* Whether its main thread has ended, or its program has the means to end that alone. */
static bool may_outlive_main_thread(const struct plan *plan, int pid)
{
	AUTO_FREE char *running = xasprintf("/proc/%d/exe", pid);
	AUTO(elf_file_free) struct elf_file *file = NULL;

	if (procfs_living_thread(pid) != (u32)pid)
		return true;
	error_free(
		elf_file_open(plan->scope.kind == SCOPE_COMMAND ? plan->program : running, &file));

	const Elf_Data *names =
		file ? elf_section_data(elf_file_section(file, ".dynstr", NULL)) : NULL;

	return names &&
	       (memmem(names->d_buf, names->d_size, "pthread_exit", sizeof("pthread_exit")) ||
		memmem(names->d_buf, names->d_size, "thrd_exit", sizeof("thrd_exit")));
}

/*
 * The process to which user probes can be confined, or -1. Such a probe dies with its main thread.
 */
static int only_process(const struct tracer *tracer, int command)
{
	const struct scope *scope = tracer->runtime->scope;
	int pid = scope->kind == SCOPE_COMMAND ? command
		  : scope->ids.count == 1      ? (int)scope->ids.items[0]
					       : -1;

	return pid < 0 || (scope->kind != SCOPE_THREADS &&
			   may_outlive_main_thread(tracer->plan, pid))
		       ? -1
		       : pid;
}

/*
 * A user probe on one process spares all others the trap. It cannot follow a fork, and with several
 * of them a return program would run once for each.
 */
static int probed_process(const struct tracer *tracer, const struct terms *terms, int command)
{
	const struct scope *scope = tracer->runtime->scope;
	bool follows_forks =
		scope->kind != SCOPE_THREADS && !scope->no_inherit && !(terms && terms->no_inherit);

	return follows_forks || (terms && terms->unscoped) ? -1 : only_process(tracer, command);
}

static struct error *attach(link_vector *links, const struct tracer *tracer,
			    const struct attachment *attachment, int command)
{
	int link, pid = attachment->site->hook == HOOK_UPROBE
				? probed_process(tracer, attachment->terms, command)
				: -1;
	struct error *error = site_attach(attachment->site, attachment->program, pid, &link);

	if (error && attachment->file)
		return error_prefix(error, "%s: %s()", attachment->file, attachment->function);
	if (!error)
		vector_push(links, {link, attachment, pid});
	return error;
}

static void warn_of_slow_end(const struct tracer *tracer)
{
	u64 count = 0;

	vector_each(attachment, &tracer->attachments)
		count += attachment->site->hook == HOOK_UPROBE && !attachment->site->is_link;
	if (count >= SLOW_PROBES_TOLD)
		log_warning(
			"this kernel removes user probes one by one, so with %llu of them weir will "
			"take about %llu s to end; Linux 6.10 removes them at once",
			count, ROUND_UP(count * SLOW_DETACH, SECOND) / SECOND);
}

struct error *links_attach(link_vector *links, const struct tracer *tracer, int command)
{
	const struct attachment *all = tracer->attachments.items;

	warn_of_slow_end(tracer);
	for (size_t i = 0; i < tracer->attachments.count; i++)
		if (!all[i].sampler && !site_runs_newest_first(all[i].site))
			TRY(attach(links, tracer, &all[i], command));
	for (size_t i = tracer->attachments.count; i--;)
		if (site_runs_newest_first(all[i].site))
			TRY(attach(links, tracer, &all[i], command));
	return NULL;
}

struct detacher {
	VECTOR(int) fds;
	size_t next;
	size_t closed;
};

static void detach_some(void *argument)
{
	struct detacher *detacher = argument;

	for (size_t i; (i = __atomic_fetch_add(&detacher->next, 1, __ATOMIC_RELAXED)) <
		       detacher->fds.count;) {
		close(detacher->fds.items[i]);

		size_t closed = __atomic_add_fetch(&detacher->closed, 1, __ATOMIC_RELAXED);

		if (detacher->fds.count >= SLOW_PROBES_TOLD)
			log_status("removing probes: %zu of %zu", closed, detacher->fds.count);
	}
}

/* Except on a raw tracepoint, a close waits for grace periods, some of which can be shared. */
void links_detach(link_vector *links)
{
	struct thread threads[DETACHING_THREADS] = {};
	struct detacher detacher = {};

	vector_each(link, links) {
		enum hook hook = link->attachment->site->hook;

		if (hook == HOOK_RAW_TRACEPOINT || hook == HOOK_TP_BTF)
			close(link->fd);
		else
			vector_push(&detacher.fds, link->fd);
	}
	for (size_t i = 1; i < MIN(detacher.fds.count, DETACHING_THREADS); i++)
		error_free(thread_start(&threads[i], "weir-detach", detach_some, &detacher));
	detach_some(&detacher);
	for (size_t i = 0; i < DETACHING_THREADS; i++)
		thread_join(&threads[i]);
	log_status_clear();
	vector_deinit(&detacher.fds);
	vector_deinit(links);
}

void links_check_process(link_vector *links)
{
	struct task_status status;

	vector_each(link, links) {
		if (link->pid < 0)
			continue;
		/* Any process looks so for a moment while it ends. */
		if (procfs_status(link->pid, &status) && status.is_zombie &&
		    status.thread_count > 1 && ++link->times_headless == 3)
			log_warning(
				"the main thread of %s has ended, and with it the user probes that "
				"--no-inherit confined to its process; without that option they go on",
				status.comm);
		return;
	}
}

static void report_misses(const struct attachment *attachment, u64 count, const char *reason)
{
	if (count)
		log_warning("the kernel missed %llu hits of %s, in or out of scope: %s", count,
			    attachment->writer ? attachment->writer->stream->name
					       : attachment->site->target,
			    reason);
}

void links_report_misses(const link_vector *links)
{
	vector_each(link, links) {
		const struct attachment *attachment = link->attachment;
		struct bpf_prog_info info = {};

		bpf_obj_get_info_by_fd(attachment->program, &info, &(u32){sizeof(info)});
		report_misses(attachment, info.recursion_misses,
			      "they interrupted another BPF program");
		report_misses(attachment, site_missed(attachment->site, link->fd),
			      "a kretprobe has room for only a few calls at once");
	}
}
