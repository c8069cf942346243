#include "capture/watch.h"

#include "base/log.h"
#include "base/table.h"
#include "kernel/privilege.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

static bool is_unscoped(const struct attachment *attachment)
{
	return attachment->terms && attachment->terms->unscoped;
}

/* The event needs no ring: its program writes the sample, and tells the kernel not to. */
static struct error *open_sampler(struct watch *watch, const struct attachment *attachment,
				  struct perf_event_attr attr, struct perf_target target)
{
	const struct stream *stream = attachment->writer->stream;
	SCOPED(vector_deinit) config_vector configs = {};
	size_t refusals = 0;

	attr.type = attachment->sampler->type;
	attr.exclude_kernel = attachment->site->only_in == MODE_OF_USER;
	attr.exclude_user = attachment->site->only_in == MODE_OF_KERNEL;
	attr.freq = stream->frequency != 0;
	attr.sample_period = stream->frequency ?: stream->period;
	sampler_configs(attachment->sampler, &configs);
	vector_each(config, &configs) {
		int fd;

		attr.config = *config;

		AUTO(error_free) struct error *error = perf_open(&attr, target, stream->name, &fd);

		/*
		 * On a hybrid processor, a CPU has only one of the PMUs, and that may lack the
		 * event.
		 */
		if (error && (!perf_lacks_event(error) || ++refusals == configs.count))
			return TAKE(error);
		if (error)
			continue;
		vector_push(&watch->samplers, fd);
		if (ioctl(fd, PERF_EVENT_IOC_SET_BPF, attachment->program))
			return privilege_explain(
				error_errno(errno, "cannot attach to %s", stream->name));
	}
	return NULL;
}

static bool wants_sideband(const struct watch *watch)
{
	return watch->tracer->names_addresses;
}

static bool watches_whole_machine(const struct watch *watch)
{
	vector_each(attachment, &watch->tracer->attachments)
		if (is_unscoped(attachment))
			return true;
	return false;
}

static struct error *watch_thread(struct watch *watch, u32 tid, bool before_exec)
{
	const struct runtime *runtime = watch->tracer->runtime;
	bool inherit = runtime->scope->kind != SCOPE_THREADS;
	struct perf_event_attr attr = {
		.inherit = inherit,
		.inherit_thread = inherit && runtime->scope->no_inherit,
		.disabled = before_exec,
		.enable_on_exec = before_exec,
	};

	/* An event of a task may name a CPU that is offline, and works once that comes up. */
	for (u32 cpu = 0;
	     cpu < runtime->ring_count && wants_sideband(watch) && !watches_whole_machine(watch);
	     cpu++)
		TRY(sideband_watch(watch->sideband, attr, (struct perf_target){tid, cpu},
				   watch->feeds));
	vector_each(attachment, &watch->tracer->attachments)
		if (attachment->sampler && !is_unscoped(attachment))
			TRY(open_sampler(watch, attachment, attr, (struct perf_target){tid, -1}));
	return counters_open(&watch->counters, watch->tracer->plan, attr,
			     (struct perf_target){tid, -1});
}

static bool task_set_has(const struct task_set *set, u32 tid)
{
	return __atomic_load_n(&set->bits[tid / 64], __ATOMIC_RELAXED) >> tid % 64 & 1;
}

static void task_set_add(struct task_set *set, u32 tid)
{
	__atomic_fetch_or(&set->bits[tid / 64], 1ULL << tid % 64, __ATOMIC_SEQ_CST);
}

/* A thread whose bit is set already was born of one that had been enrolled, and has inherited. */
static struct error *enroll(struct watch *watch, u32 tid, bool is_descendant, bool *found_new)
{
	struct run_state *state = watch->tracer->runtime->state;

	if (task_set_has(&state->in_scope, tid))
		return NULL;

	AUTO(error_free) struct error *error = watch_thread(watch, tid, false);

	if (error && error->number != ESRCH)
		return error_prefix(TAKE(error), "thread %u", tid);
	task_set_add(&state->in_scope, tid);
	if (!is_descendant)
		task_set_add(&state->not_descendants, tid);
	*found_new = true;
	return NULL;
}

static struct error *enroll_family(struct watch *watch, bool *found_new)
{
	const struct scope *scope = watch->tracer->runtime->scope;
	id_vector *family = &watch->processes;

	family->count = 0;
	vector_each(pid, &scope->ids)
		vector_push(family, *pid);
	for (size_t i = 0; i < family->count; i++) {
		SCOPED(vector_deinit) id_vector threads = {};
		u32 pid = family->items[i];

		if (pid == watch->tracer->runtime->own_pid ||
		    (i >= scope->ids.count && ids_have(&scope->spared->processes, pid)))
			continue;
		procfs_threads(pid, &threads);
		vector_each(tid, &threads)
			TRY(enroll(watch, *tid, i >= scope->ids.count, found_new));
		if (!scope->no_inherit)
			procfs_children(pid, family);
	}
	return NULL;
}

/* Tasks are born while the others are being enrolled, so this goes on until it finds none. */
static struct error *watch_processes(struct watch *watch)
{
	for (bool found_new = true; found_new;) {
		found_new = false;
		TRY(enroll_family(watch, &found_new));
	}
	return NULL;
}

static struct error *watch_threads(struct watch *watch)
{
	vector_each(tid, &watch->tracer->runtime->scope->ids) {
		struct task_status status;

		TRY(enroll(watch, *tid, false, &(bool){false}));
		if (procfs_status(*tid, &status))
			vector_push(&watch->processes, status.pid);
	}
	return NULL;
}

/* EVERYONE is the scope's cgroup where perf can follow it, else every task. */
static struct error *watch_cpu(struct watch *watch, struct perf_target everyone)
{
	const struct scope *scope = watch->tracer->runtime->scope;
	struct perf_target unscoped = {-1, everyone.cpu};
	bool is_in_scope = scope->kind == SCOPE_MACHINE &&
			   (!scope->has_cpus || cpus_has(&scope->cpus, everyone.cpu));

	if (wants_sideband(watch))
		TRY(sideband_watch(watch->sideband, (struct perf_event_attr){},
				   watches_whole_machine(watch) ? unscoped : everyone,
				   watch->feeds));
	vector_each(attachment, &watch->tracer->attachments)
		if (attachment->sampler && (is_in_scope || is_unscoped(attachment)))
			TRY(open_sampler(watch, attachment, (struct perf_event_attr){},
					 is_unscoped(attachment) ? unscoped : everyone));
	return is_in_scope ? counters_open(&watch->counters, watch->tracer->plan,
					   (struct perf_event_attr){}, everyone)
			   : NULL;
}

/* It cannot where the perf_event controller is bound to a version 1 hierarchy. */
static bool perf_follows(struct perf_target cgroup)
{
	struct perf_event_attr attr = {PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY,
				       .disabled = true};
	AUTO_CLOSE int fd = -1;
	AUTO(error_free) struct error *error = perf_open(&attr, cgroup, "a cgroup's event", &fd);

	return !error;
}

static struct error *open_cpu_events(struct watch *watch)
{
	const struct runtime *runtime = watch->tracer->runtime;
	const char *path = runtime->scope->cgroup;
	AUTO_CLOSE int cgroup = path ? open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;

	for (u32 cpu = 0; cpu < runtime->cpu_count; cpu++) {
		struct perf_target members = {cgroup, cpu, true}, all = {-1, cpu};

		if (cpus_has(&watch->cpus, cpu))
			TRY(watch_cpu(watch, cgroup >= 0 && perf_follows(members) ? members : all));
	}
	return NULL;
}

static struct error *watch_cpus(struct watch *watch)
{
	const char *path = watch->tracer->runtime->scope->cgroup;

	watch->has_cpu_events = true;
	TRY(cpus_online(&watch->cpus));
	TRY(open_cpu_events(watch));
	if (path && !watches_whole_machine(watch))
		procfs_cgroup_processes(path, &watch->processes);
	else
		procfs_processes(&watch->processes);
	return NULL;
}

struct error *watch_init(struct watch *watch, const struct tracer *tracer, int command,
			 feed_vector *feeds)
{
	enum scope_kind kind = tracer->runtime->scope->kind;

	*watch = (struct watch){
		tracer, feeds,
		sideband_new(tracer->runtime->cpu_count, tracer->plan->request->ring_size)};
	if (scope_leaves_out_families(tracer->runtime->scope))
		vector_each(pid, &tracer->runtime->scope->spared->stages)
			task_set_add(&tracer->runtime->state->left_out, *pid);
	if (kind == SCOPE_COMMAND)
		TRY(watch_thread(watch, command, true));
	if (kind == SCOPE_PROCESSES)
		TRY(watch_processes(watch));
	if (kind == SCOPE_THREADS)
		TRY(watch_threads(watch));
	return kind == SCOPE_MACHINE || watches_whole_machine(watch) ? watch_cpus(watch) : NULL;
}

static void close_samplers(struct watch *watch)
{
	vector_each(fd, &watch->samplers)
		close(*fd);
	vector_deinit(&watch->samplers);
}

void watch_deinit(struct watch *watch)
{
	close_samplers(watch);
	counters_deinit(&watch->counters);
	sideband_free(watch->sideband);
	vector_deinit(&watch->processes);
}

bool watch_is_deserted(const struct watch *watch)
{
	const struct scope *scope = watch->tracer->runtime->scope;
	struct task_status status;

	vector_each(id, &scope->ids)
		if (procfs_status(*id, &status) &&
		    (!status.is_zombie ||
		     (scope->kind == SCOPE_PROCESSES && status.thread_count > 1)))
			return false;
	return scope->ids.count;
}

struct error *watch_follow_cgroup(struct watch *watch)
{
	struct runtime *runtime = watch->tracer->runtime;
	const char *path = runtime->scope->cgroup;
	struct stat status;

	if (!path || stat(path, &status) || status.st_ino == runtime->state->cgroup_id)
		return NULL;
	if (runtime->scope->kind == SCOPE_MACHINE) {
		close_samplers(watch);
		sideband_shed(watch->sideband);
		TRY(open_cpu_events(watch));
	}

	AUTO(error_free) struct error *error = runtime_hold_cgroup(runtime);

	/* A unit that fails at once has lost its cgroup again by now. */
	if (error)
		return error->number == ENOENT ? NULL : TAKE(error);
	log_note("the cgroup %s was made anew, and is watched again", path);
	return NULL;
}

void watch_check_cpus(struct watch *watch)
{
	struct cpus online;
	AUTO(error_free)
	struct error *unknown = watch->has_cpu_events ? cpus_online(&online) : NULL;

	for (u32 cpu = 0;
	     watch->has_cpu_events && !unknown && cpu < watch->tracer->runtime->cpu_count; cpu++) {
		if (!cpus_has(&online, cpu)) {
			/* Going offline detaches a CPU's events for good. */
			cpus_remove(&watch->cpus, cpu);
		} else if (!cpus_has(&watch->cpus, cpu) && !cpus_has(&watch->missed_cpus, cpu)) {
			cpus_add(&watch->missed_cpus, cpu);
			log_warning(
				"CPU %u has come online: probes fire there, but it is not sampled, and "
				"programs that start on it go unnamed",
				cpu);
		}
	}
}

void watch_warn_of_survivors(const struct watch *watch)
{
	SCOPED(vector_deinit) id_vector processes = {};
	struct task_status status, first = {};
	size_t count = 0;

	procfs_processes(&processes);
	vector_each(pid, &processes)
		if (task_set_has(&watch->tracer->runtime->state->in_scope, *pid) &&
		    procfs_status(*pid, &status) &&
		    (!status.is_zombie || status.thread_count > 1) && !count++)
			first = status;
	if (count)
		log_warning(
			"recording ends with the command, but %zu of its descendants still run%s; "
			"-p %u would record %s",
			count, count == 1 ? "s" : "", first.pid, first.comm);
}

u64 watch_stop(struct watch *watch)
{
	close_samplers(watch);
	return sideband_stop(watch->sideband);
}
