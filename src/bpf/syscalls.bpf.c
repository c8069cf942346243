/*
 * Traces system calls. One pair of programs serves all calls: a call's number leads to its rule,
 * which says whether it is wanted and what to copy.
 *
 * The entry leaves the call in the task's state, and the exit reports from there. So an exit record
 * repeats the arguments and names its entry by time: it is never paired wrongly, and if the entry
 * was lost or could not read its inputs, the exit copies them and stands alone.
 */
#include "bpf/syscall_registers.h"
#include "bpf/syscalls/copies.h"
#include "bpf/syscalls/descriptors.h"

#include <asm-generic/errno-base.h>

#define SIGKILL 9

/* The kernel frees a task's state with the task. */
struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct syscall_state);
} weir_calls SEC(".maps");

/* What sys_enter and sys_exit pass. */
struct call_context {
	const struct pt_regs *registers;
	s64 number_or_result;
};

static struct syscall_state *task_state(u64 flags)
{
	return bpf_task_storage_get(&weir_calls, bpf_get_current_task_btf(), NULL, flags);
}

/* Without a branch, or the verifier would follow each side to the end of the program. */
static u32 rule_index(u64 number)
{
	u64 excess = RULE_UNKNOWN - number;

	barrier_var(excess);
	return ((number | (s64)excess >> 63) & RULE_UNKNOWN) + syscall_is_compat() * RULES_PER_ABI;
}

static struct syscall_rule *rule_at(u64 index)
{
	barrier_var(index);
	return (struct syscall_rule *)area(SYSCALL_AREA_RULES) + index % RULE_COUNT;
}

static bool is_gate_open(void)
{
	return !config.is_gated || run_state()->gate;
}

/* The command is in scope only once it has called exec, but that call is the first to show. */
static bool is_first_exec(const struct syscall_rule *rule)
{
	if (!config.shows_first_exec || !(rule->flags & RULE_EXECS) || !run_state()->running)
		return false;

	u32 tid = current_ids();

	return tid && tid == run_state()->command_tid;
}

static __always_inline bool passes_filter(void *context, const struct syscall_rule *rule)
{
	return !rule->filter || splice(context, SYSCALL_SPLICE_FILTER, rule->filter);
}

/* Puts the current call into the task's state. */
static __always_inline struct syscall_state *open_call(const struct call_context *context,
						       u32 number, u32 index)
{
	struct syscall_state *state = task_state(BPF_LOCAL_STORAGE_GET_F_CREATE);
	bool is_compat = index >= RULES_PER_ABI;

	if (!state) {
		record_lose(SYSCALL_STREAM_ENTRY);
		return NULL;
	}
	state->rule = index;
	state->is_open = true;
	state->status = 0;
	state->call.flags = 0;
	state->call.number = (s32)number;
	if (config.shard_count)
		return state;
	state->room = ~0ULL;
	state->word_mask = is_compat ? ~0U : ~0ULL;
	syscall_arguments(context->registers, is_compat, state->call.arguments);
	return state;
}

/* Starts on the pieces of RECORD, whose fixed part has SIZE bytes. */
static __always_inline void begin_pieces(struct call *call, struct record *record, u32 size,
					 u32 moment)
{
	call->pieces = record->payload + size;
	FRESH(call->state->moment) = moment;
	FRESH(call->state->used) = 0;
}

static bool touches_wanted_path(const struct call *call)
{
	return !config.has_paths || FRESH(call->state->status) & CALL_MATCHED;
}

/* Fills in the SIZE bytes of the fixed part, and returns the size of the whole payload. */
static __always_inline u64 end_pieces(const struct call *call, struct record *record, u32 size)
{
	struct syscall_state *state = call->state;
	u32 used = FRESH(state->used);

	state->call.pieces = used << 16 | (sizeof(record->ip) + size);
	state->call.abi = call->rule->abi;
	__builtin_memcpy(__builtin_assume_aligned(record->payload, 8), &state->call, size);
	return size + used;
}

/* Leaves it to the exit to copy the call's inputs. */
static void skip_entry(struct syscall_state *state, u32 flags)
{
	state->call.flags |= flags;
	state->status |= CALL_INCOMPLETE;
	state->call.start = bpf_ktime_get_ns();
}

static __always_inline void record_entry(void *context, struct call *call)
{
	struct record *record = record_open(context, SYSCALL_STREAM_ENTRY);
	struct syscall_state *state = call->state;

	if (!record) {
		skip_entry(state, 0);
		return;
	}
	state->call.start = record->time;
	begin_pieces(call, record, SYSCALL_ENTRY_SIZE, MOMENT_ENTRY);
	copy_descriptors(call, DESCRIPTORS_MAX - 1);
	copy_arguments(call);
	if (touches_wanted_path(call)) {
		record_close(context, SYSCALL_STREAM_ENTRY, record,
			     end_pieces(call, record, SYSCALL_ENTRY_SIZE));
		return;
	}
	record_cancel(SYSCALL_STREAM_ENTRY, record);

	/* The path may yet turn up in a page that was missing, or as that of the result. */
	state->is_open = state->status & CALL_INCOMPLETE ||
			 call->rule->descriptors[DESCRIPTORS_MAX - 1].moments;
	state->call.flags = 0;
	skip_entry(state, SYSCALL_WHOLE);
}

PROGRAM int weir_sys_enter(struct call_context *context)
{
	u32 number = context->number_or_result, index = rule_index(number);
	struct syscall_rule *rule = rule_at(index);

	if (rule->use == RULE_IGNORED || !(in_scope() || is_first_exec(rule)))
		return 0;
	if (!FRESH(rule->has_occurred)) /* a store would take the line from the other CPUs */
		rule->has_occurred = true;
	if (rule->use != RULE_SELECTED || !is_gate_open() || !passes_filter(context, rule))
		return 0;

	struct call call = {.state = open_call(context, number, index), .rule = rule};

	if (!call.state)
		return 0;
	if (config.shard_count ||
	    (rule->flags & (RULE_DEFERRED | RULE_FLEETING)) == RULE_DEFERRED) {
		skip_entry(call.state, SYSCALL_WHOLE);
		return 0;
	}
	call.state->call.flags = rule->flags & RULE_DEFERRED ? SYSCALL_TENTATIVE : 0;
	record_entry(context, &call);
	return 0;
}

/* A task without a state has entered no selected call since the start, so this one was underway. */
static __always_inline struct syscall_state *adopt_call(const struct call_context *context)
{
	if (!config.adopts)
		return NULL;

	u32 number = syscall_number(context->registers), index = rule_index(number);
	struct syscall_rule *rule = rule_at(index);

	if (!(rule->flags & RULE_ADOPTABLE) || !in_scope() || !is_gate_open())
		return NULL;
	rule->has_occurred = true;

	struct syscall_state *state = open_call(context, number, index);

	if (state) {
		state->status = CALL_INCOMPLETE;
		state->call.flags = SYSCALL_UNDERWAY;
	}
	return state;
}

static bool has_failed(const struct syscall_state *state)
{
	return (u64)FRESH(state->call.result) >= (u64)-ERRNO_MAX;
}

static u64 duration_of(const struct syscall_state *state)
{
	return bpf_ktime_get_ns() - state->call.start;
}

static bool has_wanted_outcome(const struct syscall_state *state)
{
	if ((config.only_successes && has_failed(state)) ||
	    (config.only_failures && !has_failed(state)))
		return false;
	return !config.least_duration || duration_of(state) >= config.least_duration;
}

static void add_to_tally(const struct call *call)
{
	u32 shard = bpf_get_smp_processor_id() & (config.shard_count - 1);
	struct syscall_tally *tally =
		area_at(SYSCALL_AREA_TALLIES, call->rule->tally * config.shard_count + shard);

	if (!tally)
		return;
	if (has_failed(call->state))
		__sync_fetch_and_add(&tally->errors, 1);
	histogram_count(&tally->durations, duration_of(call->state));
}

static u32 exit_moment(const struct syscall_state *state)
{
	u32 retry = state->status & CALL_INCOMPLETE ? MOMENT_RETRY : 0;

	if (!has_failed(state))
		return retry | MOMENT_SUCCESS;
	if (state->call.result == -EINTR || state->call.result == -ERESTART_RESTARTBLOCK)
		return retry | MOMENT_INTERRUPTION;
	return retry;
}

static __always_inline void record_exit(void *context, struct call *call)
{
	struct record *record = record_open(context, SYSCALL_STREAM_EXIT);

	if (!record)
		return;
	begin_pieces(call, record, sizeof(struct syscall_record), exit_moment(call->state));
	if (config.copies_argv && call->rule->flags & RULE_EXECS &&
	    FRESH(call->state->moment) == (MOMENT_RETRY | MOMENT_SUCCESS)) {
		copy_new_program(call);
	} else {
		copy_descriptors(call, DESCRIPTORS_MAX);
		copy_arguments(call);
	}
	if (touches_wanted_path(call))
		record_close(context, SYSCALL_STREAM_EXIT, record,
			     end_pieces(call, record, sizeof(struct syscall_record)));
	else
		record_cancel(SYSCALL_STREAM_EXIT, record);
}

PROGRAM int weir_sys_exit(struct call_context *context)
{
	struct syscall_state *state = task_state(0) ?: adopt_call(context);

	if (!state || !FRESH(state->is_open))
		return 0;
	state->is_open = false;
	state->call.result = context->number_or_result;

	struct call call = {.state = state, .rule = rule_at(FRESH(state->rule))};

	if (!run_state()->running || !has_wanted_outcome(state) ||
	    !passes_filter(context, call.rule))
		return 0;
	if (config.shard_count)
		add_to_tally(&call);
	else
		record_exit(context, &call);
	return 0;
}

/* signal_deliver(signal, info, action) */
PROGRAM int weir_signal(u64 *arguments)
{
	/* Every thread of a dying process gets a SIGKILL that nobody sent. */
	if ((int)arguments[0] == SIGKILL || !in_scope() || !is_gate_open())
		return 0;

	struct record *record = record_open(arguments, SYSCALL_STREAM_SIGNAL);

	if (!record)
		return 0;
	bpf_probe_read_kernel(record->payload, SIGNAL_INFO_SIZE, (void *)arguments[1]);
	record_close(arguments, SYSCALL_STREAM_SIGNAL, record, SIGNAL_INFO_SIZE);
	return 0;
}

/* sched_process_exit(task) */
PROGRAM int weir_thread_end(u64 *arguments)
{
	if (!in_scope() || !is_gate_open())
		return 0;

	struct record *record = record_open(arguments, SYSCALL_STREAM_THREAD_END);

	if (!record)
		return 0;
	*(int *)record->payload = ((const struct task_struct *)arguments[0])->exit_code;
	record_close(arguments, SYSCALL_STREAM_THREAD_END, record, sizeof(int));
	return 0;
}
