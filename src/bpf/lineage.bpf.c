/* Keeps the scope's sets of tasks current. */
#include "abi/lineage.h"
#include "bpf/stubs.h"

#include <linux/sched.h>

CONFIG(struct lineage_config);

static u64 *word_of(struct task_set *set, u32 tid)
{
	return &set->bits[tid % TASK_IDS / 64];
}

static void set_membership(struct task_set *set, u32 tid, bool is_member)
{
	if (is_member)
		__sync_fetch_and_or(word_of(set, tid), 1ULL << tid % 64);
	else
		__sync_fetch_and_and(word_of(set, tid), ~(1ULL << tid % 64));
}

/* Any other new task loses the bit that an earlier owner of its id may have left. */
static void inherit(struct task_set *set, u32 parent, u32 child, bool is_heir)
{
	set_membership(set, child, is_heir && *word_of(set, parent) >> parent % 64 & 1);
}

/* task_newtask(task, clone_flags) */
PROGRAM int weir_birth(u64 *arguments)
{
	u32 child = task_tid((struct task_struct *)arguments[0]), parent = current_ids();
	bool is_kept_thread = config.heirs != HEIRS_NONE && arguments[1] & CLONE_THREAD;
	struct run_state *state = run_state();

	if (!child)
		return 0;
	inherit(&state->in_scope, parent, child, is_kept_thread || config.heirs == HEIRS_ALL);
	inherit(&state->not_descendants, parent, child, is_kept_thread);
	return 0;
}

/* sched_process_exec: until then the command's process is still weir. */
PROGRAM int weir_exec(void *context)
{
	struct run_state *state = run_state();
	u32 tid = current_ids();

	if (tid != state->command_tid)
		return 0;
	state->command_tid = ~0U;
	if (config.command_joins) {
		set_membership(&state->in_scope, tid, true);
		set_membership(&state->not_descendants, tid, true);
	}
	return 0;
}
