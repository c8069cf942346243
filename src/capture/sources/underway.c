#include "capture/sources/underway.h"

#include "base/file.h"
#include "base/text.h"
#include "kernel/procfs.h"
#include "syscalls/record.h"

struct sleeper {
	u32 pid;
	u32 tid;
	u64 ip;
	char *activity; /* changes whenever the thread runs */
	struct {
		u8 prefix[FORMAT_PREFIX];
		struct syscall_record record;
	} raw;
};

struct underway {
	struct sink stage;
	const struct tracer *tracer;
	const struct stream *entries;
	VECTOR(struct sleeper) sleepers;
};

static char *read_activity(u32 tid)
{
	return file_read_text("/proc/%u/task/%u/schedstat", tid, tid);
}

static void add_if_blocked(struct underway *underway, u32 tid, const struct syscall_rule *rules)
{
	AUTO_FREE char *activity = read_activity(tid);
	AUTO_FREE char *text = file_read_text("/proc/%u/syscall", tid);
	struct sleeper sleeper = {.tid = tid, .raw.record.flags = SYSCALL_UNDERWAY};
	struct syscall_record *record = &sleeper.raw.record;
	u64 *values = record->arguments, stack_pointer;
	struct task_status status;

	if (!activity || !text || !procfs_status(tid, &status) ||
	    sscanf(text, "%d %llx %llx %llx %llx %llx %llx %llx %llx", &record->number, values,
		   values + 1, values + 2, values + 3, values + 4, values + 5, &stack_pointer,
		   &sleeper.ip) != 9)
		return;
	/*
	 * A worker of io_uring or vhost has its creator's registers, but never ran in user space.
	 */
	if (!sleeper.ip)
		return;

	bool is_compat = (stack_pointer | sleeper.ip) <= UINT32_MAX;
	const struct syscall_rule *rule =
		rules + is_compat * RULES_PER_ABI + MIN((u32)record->number, RULE_UNKNOWN);

	if ((rule->flags & (RULE_ADOPTABLE | RULE_DEFERRED)) != RULE_ADOPTABLE)
		return;
	record->abi = rule->abi;
	record->pieces = FORMAT_PREFIX + SYSCALL_ENTRY_SIZE;
	sleeper.pid = status.pid;
	sleeper.activity = TAKE(activity);
	vector_push(&underway->sleepers, sleeper);
}

static void forget_sleepers(struct underway *underway)
{
	vector_each(sleeper, &underway->sleepers)
		free(sleeper->activity);
	vector_deinit(&underway->sleepers);
}

/* The programs are on by now, so they will see the return of a thread that has still not run. */
static struct error *confirm(struct sink *stage, const struct recording *recording)
{
	vector_each(sleeper, &container_of(stage, struct underway, stage)->sleepers) {
		AUTO_FREE char *activity = read_activity(sleeper->tid);

		if (!activity || !text_is(activity, sleeper->activity))
			free(TAKE(sleeper->activity));
	}
	return sink_begin(stage->next, recording);
}

/* The entries bear the time of the start, and wait for the events to reach it. */
static struct error *release(struct sink *stage, u64 time)
{
	struct underway *underway = container_of(stage, struct underway, stage);
	u64 start = underway->tracer->outcome.started;

	if (!underway->sleepers.count || time < start)
		return NULL;
	vector_each(sleeper, &underway->sleepers) {
		struct event event = {EVENT_SAMPLE, 0,	   sleeper->pid,
				      sleeper->tid, start, underway->entries};

		event.sample = (struct sample){
			sleeper->ip, 1,
			.raw = {(const u8 *)&sleeper->raw, FORMAT_PREFIX + SYSCALL_ENTRY_SIZE}};
		if (sleeper->activity)
			TRY(sink_event(stage->next, &event));
	}
	forget_sleepers(underway);
	return NULL;
}

static struct error *pass_event(struct sink *stage, const struct event *event)
{
	TRY(release(stage, event->time));
	return sink_event(stage->next, event);
}

static struct error *pass_time(struct sink *stage, u64 time)
{
	TRY(release(stage, time));
	return sink_advance(stage->next, time);
}

static void underway_free(struct sink *stage)
{
	struct underway *underway = container_of(stage, struct underway, stage);

	forget_sleepers(underway);
	free(underway);
}

void underway_add_stage(struct tracer *tracer, const struct stream *entries,
			const struct syscall_rule *rules)
{
	static const struct sink_ops ops = {confirm, pass_event, pass_time, .free = underway_free};
	const struct scope *scope = &tracer->plan->scope;
	SCOPED(vector_deinit) id_vector threads = {};

	if (!scope->ids.count || scope->has_cpus || scope->has_uid || scope->cgroup ||
	    !tracer->runtime->state->gate)
		return;

	struct underway *underway = NEW(struct underway, {&ops}, tracer, entries);

	vector_each(id, &scope->ids) {
		if (scope->kind == SCOPE_THREADS)
			vector_push(&threads, *id);
		else
			procfs_threads(*id, &threads);
	}
	vector_each(tid, &threads)
		add_if_blocked(underway, *tid, rules);
	tracer_add_stage(tracer, &underway->stage);
}
