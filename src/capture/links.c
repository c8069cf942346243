#include "capture/links.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/thread.h"

#include <bpf/bpf.h>

#define DETACHING_THREADS 128
#define SLOW_DETACH (60 * MILLISECOND) /* of a user probe that is a perf event */
#define SLOW_PROBES_TOLD 32

/*
 * A user probe on one process spares all others the trap. It cannot follow a fork, and with several
 * of them a return program would run once for each.
 */
static int probed_process(const struct tracer *tracer, const struct terms *terms, int command)
{
	const struct scope *scope = tracer->runtime->scope;
	bool follows_forks =
		scope->kind != SCOPE_THREADS && !scope->no_inherit && !(terms && terms->no_inherit);

	if (follows_forks || (terms && terms->unscoped))
		return -1;
	if (scope->kind == SCOPE_COMMAND)
		return command;
	return scope->ids.count == 1 ? (int)scope->ids.items[0] : -1;
}

static struct error *attach(link_vector *links, const struct tracer *tracer,
			    const struct attachment *attachment, int command)
{
	int link;
	struct error *error =
		site_attach(attachment->site, attachment->program,
			    probed_process(tracer, attachment->terms, command), &link);

	if (error && attachment->file)
		return error_prefix(error, "%s: %s()", attachment->file, attachment->function);
	if (!error)
		vector_push(links, {link, attachment});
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
