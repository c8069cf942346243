/* For scheduler.bpf.c: each thread's state, and which waits of followed ones are reported. */
#pragma once

#include "abi/scheduler.h"
#include "abi/window.h"
#include "bpf/kernel.h"

CONFIG(struct scheduler_config);

#define MILLISECOND 1000000ULL

#define LONG_WAIT MILLISECOND
/* Short waits are sampled: one is reported each time they have added up to this. */
#define SHORT_WAITS_PERIOD (2 * MILLISECOND)

/* The budgets of one CPU. */
#define RATE_PERIOD (100 * MILLISECOND)
#define LONG_WAITS_BUDGET 100
#define SHORT_WAITS_BUDGET 30
#define ODD_WAKINGS_BUDGET 10
#define DOUBLINGS_MAX 10

#define ROUTINE 3

static __always_inline u32 *mark_of(const struct task_struct *task)
{
	return (u32 *)area(AREA_MARKS) + (task->pid & config.mark_mask);
}

static __always_inline struct followed_thread *place_of(const struct task_struct *task)
{
	return (struct followed_thread *)area(AREA_FOLLOWED) + (task->pid & config.followed_mask);
}

/* NULL unless the thread is known to be off the CPUs. */
static __always_inline struct followed_thread *find_waiting(const struct task_struct *task)
{
	struct followed_thread *thread = place_of(task);

	return thread->id == (u32)task->pid && thread->left ? thread : NULL;
}

/* NULL if a thread that is waiting has the place. */
static __always_inline struct followed_thread *claim(const struct task_struct *task)
{
	struct followed_thread *thread = place_of(task);

	if (thread->id == (u32)task->pid)
		return thread;
	if (thread->left)
		return NULL;
	*thread = (struct followed_thread){.id = task->pid};
	return thread;
}

static __always_inline void rate_renew(struct report_rate *rate, u32 budget, u64 now)
{
	if (now - rate->since < RATE_PERIOD)
		return;
	if (now - rate->since > 4 * RATE_PERIOD)
		rate->doublings = 0;
	else if (rate->doublings && rate->count < budget / 3)
		rate->doublings--;
	rate->since = now;
	rate->count = 0;
}

static __always_inline bool rate_admits(struct report_rate *rate, u32 budget, u64 least, u64 length,
					u64 now)
{
	if (length < least)
		return false;
	rate_renew(rate, budget, now);
	if (length < least << rate->doublings)
		return false;
	if (++rate->count > budget && rate->doublings < DOUBLINGS_MAX) {
		rate->doublings++;
		rate->count = budget / 2;
	}
	return true;
}

/* Decides whether a followed thread's wait is reported, given that a part of it had this LENGTH. */
static __always_inline void weigh_wait(struct cpu_state *cpu, struct followed_thread *thread,
				       u64 length, u64 now)
{
	if (thread->is_reported)
		return;
	if (rate_admits(&cpu->long_waits, LONG_WAITS_BUDGET, LONG_WAIT, length, now))
		thread->is_reported = true;
	else if (rate_admits(&cpu->short_waits, SHORT_WAITS_BUDGET, SHORT_WAITS_PERIOD,
			     thread->skipped + length, now))
		thread->is_reported = thread->is_sampled = true;
	else
		thread->skipped += length;
}

/*
 * An event loop is mostly woken by its clients. When a timer or a task in scope wakes it instead,
 * that may be what a slow request has been waiting for, however short the loop's own sleep was.
 */
static __always_inline void weigh_waker(struct cpu_state *cpu, struct followed_thread *thread,
					u64 now)
{
	bool is_routine = thread->calls == ROUTINE;

	if (!cpu->interrupts[LEVEL_TIMER] && (cpu->interrupts[LEVEL_SOFT] || !in_scope())) {
		thread->calls += !is_routine;
		return;
	}
	thread->calls = 0;
	if (!is_routine)
		return;
	rate_renew(&cpu->odd_wakings, 0, now);
	if (cpu->odd_wakings.count++ < ODD_WAKINGS_BUDGET)
		thread->is_reported = true;
}
