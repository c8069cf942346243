/*
 * The programs behind off-CPU time; abi/scheduler.h says what they report. Their hooks fire for
 * every task on the machine, so each leaves at once for a task with nothing at stake. Of a task out
 * of scope they report only what `ps` would.
 */
#include "bpf/following.h"
#include "bpf/wait_notes.h"

#define SHORTEST_TURN (MILLISECOND / 4) /* a shorter one is counted as the next holder's */
#define RECLAIM_NOTE_PERIOD (10 * MILLISECOND)

static __always_inline void start_scheduling(struct scheduling *scheduling, enum move move,
					     const struct task_struct *task)
{
	__builtin_memset(scheduling, 0, offsetof(struct scheduling, cgroup) + sizeof(u64));
	scheduling->move = move;
	scheduling->tid = task ? task_tid(task) : 0;
}

static __always_inline u64 size_of(const struct scheduling *scheduling)
{
	return scheduling->cgroup[0] ? sizeof(*scheduling) : offsetof(struct scheduling, cgroup);
}

static __always_inline void describe_outsider(struct scheduling *scheduling,
					      const struct task_struct *task)
{
	const struct cgroup *cgroup = task->cgroups->dfl_cgrp;

	scheduling->other = OTHER_OUTSIDE;
	scheduling->other_pid = task_pid(task);
	if (!scheduling->other_pid)
		return;
	bpf_probe_read_kernel_str(scheduling->name, sizeof(task->comm), task->group_leader->comm);
	if (cgroup->self.parent)
		bpf_probe_read_kernel_str(scheduling->cgroup, CGROUP_NAME_SIZE, cgroup->kn->name);
}

static __always_inline void describe_holder(struct scheduling *scheduling,
					    const struct task_struct *task)
{
	if (!task->pid) {
		scheduling->other = OTHER_IDLE;
	} else if (task_in_scope(task) && (scheduling->other_tid = task_tid(task))) {
		scheduling->other = OTHER_TASK;
		scheduling->other_pid = task_pid(task);
	} else {
		describe_outsider(scheduling, task);
	}
}

/* What the thread was reading, writing or faulting in, if it is known. */
static __always_inline const struct file *file_in_use(const struct task_struct *task,
						      const struct followed_thread *thread)
{
	const struct pt_regs *registers = user_registers(task);
	u64 call = call_number(registers);

	if (call < FILE_CALLS_MAX && config.file_calls[call / 64] >> call % 64 & 1)
		return file_of_descriptor(task, call_argument(registers));
	if (thread->mapping && thread->faulted_at == (u32)user_ip(registers))
		return file_of_mapping((const void *)thread->mapping);
	return NULL;
}

/* Follows the record of a thread's return to a CPU. */
static __always_inline void note_wait(void *context, const struct task_struct *task,
				      struct followed_thread *thread, u64 now)
{
	u64 ready = thread->ready ?: thread->left;

	if (thread->is_sampled && thread->skipped)
		note_figures(context, task, NOTED_SKIPPED, thread->skipped,
			     now - thread->skipping_since);
	if (ready - thread->left >= LONG_WAIT || (thread->is_sampled && ready > thread->left))
		note_file(context, task, file_in_use(task, thread));
	if (now - ready >= LONG_WAIT)
		note_quota(context, task, thread->throttled, now - ready);
	thread->skipped = 0;
}

static __always_inline void settle(struct followed_thread *thread, u64 now)
{
	thread->left = 0;
	thread->ready = now;
}

/* Returns whether it was recorded. */
static __always_inline bool resume_watched(void *context, const struct task_struct *previous,
					   const struct task_struct *next)
{
	__sync_fetch_and_and(mark_of(next), ~MARK_AWAY);
	if (!task_in_scope(next))
		return false;

	struct record *record = record_open_for(context, RECORD_BARE, NULL);

	if (!record)
		return false;

	struct scheduling *scheduling = (void *)record->payload;

	start_scheduling(scheduling, MOVE_RESUMED, next);
	describe_holder(scheduling, previous);
	record_close(context, RECORD_BARE, record, size_of(scheduling));
	return true;
}

static __always_inline bool send_arrival(void *context, int index, struct cpu_state *cpu,
					 const struct task_struct *task)
{
	struct record *record = index == RECORD_BARE ? record_open_for(context, RECORD_BARE, task)
						     : record_open(context, RECORD_WITH_STACK);

	if (!record)
		return false;
	bpf_probe_read_kernel(record->payload, sizeof(cpu->arrival), &cpu->arrival);
	if (index == RECORD_BARE)
		record_close(context, RECORD_BARE, record, size_of(&cpu->arrival));
	else
		record_close(context, RECORD_WITH_STACK, record, size_of(&cpu->arrival));
	return true;
}

static __always_inline void arrive(void *context, struct cpu_state *cpu,
				   const struct task_struct *previous,
				   const struct task_struct *next)
{
	struct followed_thread *thread = find_waiting(next);
	bool is_recorded = false, is_watched = *mark_of(next) & MARK_AWAY;

	if (is_watched)
		is_recorded = resume_watched(context, previous, next);
	if (!thread)
		return;

	u64 now = bpf_ktime_get_ns(), ready = thread->ready ?: thread->left;
	bool has_reported_sleep = thread->is_reported;

	if (!is_watched && ready != BEFORE_THE_RUN)
		weigh_wait(cpu, thread, now - ready, now);
	if (!is_watched && thread->is_reported && task_in_scope(next)) {
		start_scheduling(&cpu->arrival, MOVE_RETURNED, next);
		describe_holder(&cpu->arrival, previous);
		cpu->arrival.cpu = ready == thread->left ? thread->cpu : bpf_get_smp_processor_id();
		cpu->arrival.left = has_reported_sleep ? thread->left : 0;
		cpu->arrival.ready = ready;
		if (config.has_return_hook) {
			cpu->returning = next->pid;
			return;
		}
		is_recorded = send_arrival(context, RECORD_BARE, cpu, next);
	}
	if (is_recorded)
		note_wait(context, next, thread, now);
	settle(thread, now);
}

/* On a quiet server all waits are reported as they begin, so one that never ends has its stack. */
static __always_inline bool is_eager(struct cpu_state *cpu, u64 now)
{
	rate_renew(&cpu->departures, 0, now);
	return cpu->departures.count++ < config.eagerness;
}

static __always_inline void follow_departure(struct followed_thread *thread,
					     const struct task_struct *task, bool is_preempted,
					     u64 now)
{
	/* Only short waits that follow each other closely can stand for one another. */
	if (!thread->skipped || now - thread->ready >= LONG_WAIT) {
		thread->skipped = 0;
		thread->skipping_since = now;
	}
	thread->left = now;
	thread->ready = is_preempted ? now : 0;
	thread->is_reported = thread->is_sampled = false;
	if (is_preempted) {
		thread->cpu = bpf_get_smp_processor_id();
		throttling_group(task, &thread->throttled);
	}
}

static __always_inline void depart(void *context, struct cpu_state *cpu,
				   const struct task_struct *task, bool is_preempted, u64 stolen,
				   u64 turn)
{
	u32 *mark = mark_of(task);
	bool is_watched = config.watches_all ? run_state()->gate : *mark & MARK_WINDOWS;

	if (config.follows_all && !(*mark & MARK_SEEN))
		__sync_fetch_and_or(mark, MARK_SEEN);
	if ((!is_watched && !config.follows_all) || task->__state & TASK_DEAD || !in_scope())
		return;

	struct followed_thread *thread = claim(task);
	u64 now = bpf_ktime_get_ns();

	if (stolen >= LONG_WAIT)
		note_figures(context, task, NOTED_STEAL, stolen, turn);
	if (thread)
		follow_departure(thread, task, is_preempted, now);
	if (thread && !is_watched && !is_eager(cpu, now))
		return;

	struct record *record = record_open(context, RECORD_WITH_STACK);

	if (!record)
		return;
	start_scheduling((void *)record->payload, is_preempted ? MOVE_PREEMPTED : MOVE_BLOCKED,
			 task);
	record_close(context, RECORD_WITH_STACK, record, offsetof(struct scheduling, cgroup));
	__sync_fetch_and_or(mark, MARK_AWAY);
}

static __always_inline void hand_over(void *context, const struct task_struct *previous)
{
	struct record *record = record_open_for(context, RECORD_BARE, NULL);

	if (!record)
		return;

	struct scheduling *scheduling = (void *)record->payload;

	start_scheduling(scheduling, MOVE_HANDOVER, NULL);
	describe_holder(scheduling, previous);
	record_close(context, RECORD_BARE, record, size_of(scheduling));
}

/*
 * sched_switch(preempt, previous, next). The kernel already charges the time of this program to the
 * next task, so that one is resumed before the other's stack is copied.
 */
PROGRAM int weir_switch(u64 *arguments)
{
	const struct task_struct *previous = (void *)arguments[1], *next = (void *)arguments[2];
	struct cpu_state *cpu = cpu_area(AREA_CPUS);
	u64 turn = 0, stolen = 0;
	bool is_contended = false;

	if (!cpu || !run_state()->running)
		return 0;
	if (bpf_core_field_exists(previous->se.cfs_rq)) {
		const struct rq *queue = previous->se.cfs_rq->rq;
		bool is_first = !cpu->turn_began;

		turn = queue->clock - cpu->turn_began;
		cpu->turn_began += turn;
		if (bpf_core_field_exists(queue->prev_steal_time_rq)) {
			stolen = queue->prev_steal_time_rq - cpu->stolen;
			cpu->stolen += stolen;
		}
		if (is_first)
			stolen = 0;
		is_contended = queue->nr_running > 1;
	}
	if (next->pid)
		arrive(arguments, cpu, previous, next);
	if (is_contended && turn >= SHORTEST_TURN && previous->pid &&
	    (config.follows_all || run_state()->gate))
		hand_over(arguments, previous);
	/* A thread that is preempted on its way to sleep has its state set, but stays runnable. */
	if (previous->pid)
		depart(arguments, cpu, previous, (bool)arguments[0] || !previous->__state, stolen,
		       turn);
	return 0;
}

/* sched_exit_tp, or the entry of finish_task_switch(): the first that runs in the next task. */
PROGRAM int weir_return(void *context)
{
	struct cpu_state *cpu = cpu_area(AREA_CPUS);

	if (!cpu || !cpu->returning)
		return 0;

	const struct task_struct *task = (void *)bpf_get_current_task_btf();
	struct followed_thread *thread =
		cpu->returning == (u32)task->pid ? find_waiting(task) : NULL;

	cpu->returning = 0;
	if (!thread)
		return 0;

	u64 now = bpf_ktime_get_ns();

	if (send_arrival(context, RECORD_WITH_STACK, cpu, task))
		note_wait(context, task, thread, now);
	settle(thread, now);
	return 0;
}

/* A wake-up by an interrupt or by a task out of scope. */
static __always_inline void describe_waker(struct scheduling *scheduling, u64 interrupt)
{
	const struct task_struct *current = (void *)bpf_get_current_task_btf();

	/* The idle task wakes nobody, so there it is an interrupt that has no tracepoint. */
	if (!interrupt && current->pid) {
		describe_outsider(scheduling, current);
		return;
	}
	scheduling->other = OTHER_INTERRUPT;
	scheduling->interrupt = (s64)interrupt < 0 ? INTERRUPT_DEVICE : interrupt;
	if ((s64)interrupt < 0)
		bpf_probe_read_kernel_str(scheduling->name, sizeof(scheduling->name),
					  (const void *)interrupt);
}

static __always_inline bool report_waking(void *context, const struct cpu_state *cpu,
					  const struct task_struct *task, u64 ready)
{
	u64 interrupt = cpu->interrupts[LEVEL_TIMER] ?:
			cpu->interrupts[LEVEL_HARD] ?:
						      cpu->interrupts[LEVEL_SOFT];
	bool is_by_task = !interrupt && current_ids() && in_scope();
	struct record *record = is_by_task ? record_open(context, RECORD_WITH_STACK)
					   : record_open_for(context, RECORD_BARE, task);

	if (!record)
		return false;

	struct scheduling *scheduling = (void *)record->payload;

	start_scheduling(scheduling, MOVE_WOKEN, task);
	scheduling->ready = ready ? record->time : 0;
	if (ready)
		place_of(task)->ready = record->time;
	if (is_by_task) {
		record_close(context, RECORD_WITH_STACK, record,
			     offsetof(struct scheduling, cgroup));
	} else {
		describe_waker(scheduling, interrupt);
		record_close(context, RECORD_BARE, record, size_of(scheduling));
	}
	return true;
}

/* A thread that has not left a CPU during the run has slept since before it. */
static __always_inline struct followed_thread *find_sleeper(const struct task_struct *task)
{
	struct followed_thread *thread = find_waiting(task);

	if (thread)
		return thread->ready ? NULL : thread;
	if (!config.follows_all || *mark_of(task) & MARK_SEEN || !task_in_scope(task))
		return NULL;
	thread = claim(task);
	if (thread)
		thread->left = BEFORE_THE_RUN;
	return thread;
}

/* sched_waking(task) */
PROGRAM int weir_waking(u64 *arguments)
{
	const struct task_struct *task = (void *)arguments[0];
	struct followed_thread *thread = find_sleeper(task);
	bool is_watched = *mark_of(task) & MARK_AWAY;

	if (!thread && !is_watched)
		return 0;

	struct cpu_state *cpu = cpu_area(AREA_CPUS);

	if (!cpu)
		return 0;
	if (thread) {
		u64 now = bpf_ktime_get_ns();

		thread->ready = now;
		throttling_group(task, &thread->throttled);
		weigh_waker(cpu, thread, now);
		if (!is_watched)
			weigh_wait(cpu, thread, now - thread->left, now);
		if (!is_watched && !thread->is_reported)
			return 0;
	}
	/* Without its wake-up the wait could not be divided, so its end is not reported either. */
	if (task_in_scope(task) && !report_waking(arguments, cpu, task, !is_watched) &&
	    is_watched) {
		__sync_fetch_and_and(mark_of(task), ~MARK_AWAY);
		if (thread)
			thread->left = 0;
	}
	return 0;
}

/* The current task's place, if it is in scope and the place is its own. */
static __always_inline struct followed_thread *current_thread(const struct task_struct *task)
{
	return in_scope() ? claim(task) : NULL;
}

/* mm_filemap_add_to_page_cache(folio): a page is about to be read. */
PROGRAM int weir_page_wanted(u64 *arguments)
{
	const struct task_struct *task = (void *)bpf_get_current_task_btf();
	struct followed_thread *thread = current_thread(task);

	if (thread) {
		thread->mapping = (u64)BPF_CORE_READ((struct folio *)arguments[0], mapping);
		thread->faulted_at = user_ip(user_registers(task));
	}
	return 0;
}

/* mm_vmscan_memcg_reclaim_begin */
PROGRAM int weir_reclaim(void *context)
{
	const struct task_struct *task = (void *)bpf_get_current_task_btf();
	struct followed_thread *thread = current_thread(task);

	if (!thread)
		return 0;

	u64 now = bpf_ktime_get_ns();

	if (now - thread->reclaim_noted >= RECLAIM_NOTE_PERIOD) {
		thread->reclaim_noted = now;
		note_memory_limit(context, task);
	}
	return 0;
}

/* Until the run is on, an entry's exit may not be attached yet. */
static __always_inline int set_level(enum interrupt_level level, u64 interrupt)
{
	struct cpu_state *cpu = cpu_area(AREA_CPUS);

	if (cpu && (!interrupt || run_state()->running))
		cpu->interrupts[level] = interrupt;
	return 0;
}

PROGRAM int weir_timer_in(void *context)
{
	return set_level(LEVEL_TIMER, INTERRUPT_TIMER);
}

PROGRAM int weir_timer_out(void *context)
{
	return set_level(LEVEL_TIMER, 0);
}

/* irq_handler_entry(number, action) */
PROGRAM int weir_device_in(u64 *arguments)
{
	return set_level(LEVEL_HARD, (u64)BPF_CORE_READ((struct irqaction *)arguments[1], name));
}

PROGRAM int weir_call_in(void *context)
{
	return set_level(LEVEL_HARD, INTERRUPT_CALL);
}

PROGRAM int weir_work_in(void *context)
{
	return set_level(LEVEL_HARD, INTERRUPT_WORK);
}

PROGRAM int weir_hard_out(void *context)
{
	return set_level(LEVEL_HARD, 0);
}

/* softirq_entry(number) */
PROGRAM int weir_soft_in(u64 *arguments)
{
	return set_level(LEVEL_SOFT, INTERRUPT_SOFT + (u8)arguments[0]);
}

PROGRAM int weir_soft_out(void *context)
{
	return set_level(LEVEL_SOFT, 0);
}
