/* The programs behind --window, --start, --stop and --trigger: scope, filter, key, action. */
#include "base/text.h"
#include "capture/rows/rows.h"
#include "capture/windows/run.h"
#include "codegen/fetch.h"
#include "codegen/guard.h"
#include "codegen/predicate.h"
#include "codegen/window.h"

#include <sys/syscall.h>

#define KEY_STRING_SIZE 128
#define PID_SHIFT 42 /* moves a process id clear of the bits in which nearby addresses differ */

static const s32 loop_calls[] = {
	SYS_epoll_pwait, SYS_epoll_pwait2, SYS_ppoll,  SYS_pselect6,
#ifdef SYS_epoll_wait
	SYS_epoll_wait,	 SYS_poll,	   SYS_select,
#endif
};

/* What one program is generated from. */
struct job {
	struct program *p;
	const struct windows *windows;
	const struct watched_set *watched;
	const struct window_edge *edge;
	enum turn turn;
	label done;
	void (*emit_action)(const struct job *job);
	const struct row_recipe *recipe; /* or NULL */
	struct front front;
};

static void emit_loop_guard(struct program *p, label other)
{
	label waits = label_new(p);

	emit_call_number(p);
	for (size_t i = 0; i < ARRAY_SIZE(loop_calls); i++)
		emit_jump_if(p, R0, BPF_JEQ, loop_calls[i], waits);
	emit_jump(p, other);
	label_place(p, waits);
	emit_native_call_guard(p, other);
}

static void emit_admission(const struct job *job)
{
	emit_scope_guard(job->p, &job->edge->selector->terms, job->done);
	if (job->edge->filter)
		emit_condition(job->p, job->edge->filter, job->done);
}

/* The lowest of new slots that hold SIZE bytes: a number or a string, and then zeroes. */
static enum slot emit_into_slots(struct program *p, const struct expression *expression, u32 size)
{
	enum slot lowest = program_add_slots(p, size / sizeof(u64));

	if (expression_is_string(expression)) {
		emit_slot_address(p, R0, lowest);
		emit_save(p, SLOT_ARGUMENT, R0);
		emit_string(p, expression, SLOT_ARGUMENT, 0, size);
		return lowest;
	}
	emit_number(p, expression, NO_FAULT);
	for (u32 word = 0; word < size / sizeof(u64); word++) {
		emit_save(p, lowest - word, R0);
		emit_set(p, R0, 0);
	}
	return lowest;
}

/* A window that is summed by key carries its hit as its label. */
static enum slot emit_hit_into_slots(const struct job *job)
{
	u32 size = job->windows->table.label_size;
	enum slot lowest = program_add_slots(job->p, size / sizeof(u64));

	emit_slot_address(job->p, R0, lowest);
	emit_save(job->p, SLOT_ARGUMENT, R0);
	emit_row_hit(job->p, job->recipe, job->edge->probe, size);
	return lowest;
}

static void emit_string_hash(struct program *p, const struct expression *expression)
{
	enum slot lowest = emit_into_slots(p, expression, KEY_STRING_SIZE);

	emit_set(p, R0, 0);
	emit_set(p, R2, WINDOW_HASH);
	for (u32 word = 0; word < KEY_STRING_SIZE / sizeof(u64); word++) {
		emit_restore(p, R1, lowest - word);
		emit_alu_reg(p, R0, BPF_XOR, R1);
		emit_alu_reg(p, R0, BPF_MUL, R2);
		emit_move(p, R1, R0);
		emit_alu(p, R1, BPF_RSH, 32);
		emit_alu_reg(p, R0, BPF_XOR, R1);
	}
}

/* Every CPU's idle task has the id 0, so there the CPU makes the difference. */
static void emit_thread_key(struct program *p)
{
	label known = label_new(p);

	emit_current_tid(p);
	emit_extend(p, R0, sizeof(u32), false);
	emit_jump_if(p, R0, BPF_JNE, 0, known);
	emit_call(p, BPF_FUNC_get_smp_processor_id);
	emit_alu(p, R0, BPF_LSH, 32);
	label_place(p, known);
}

static void emit_stack_key(struct program *p, const struct probe *probe)
{
	emit_current_ids(p);
	emit_move(p, R6, R0);
	emit_alu(p, R6, BPF_RSH, 32);
	emit_alu(p, R6, BPF_LSH, PID_SHIFT);
	if (probe->stack == STACK_GOROUTINE)
		emit_goroutine(p, probe);
	else
		emit_frame(p, probe);
	emit_alu_reg(p, R0, BPF_XOR, R6);
}

static void emit_key(const struct job *job)
{
	struct program *p = job->p;
	const struct expression *key = job->edge ? job->edge->key : NULL;

	if (job->watched->keying == KEYED_BY_THREAD)
		emit_thread_key(p);
	else if (job->watched->keying == KEYED_GLOBALLY)
		emit_set(p, R0, 0);
	else if (!key)
		emit_stack_key(p, job->edge->probe);
	else if (expression_is_string(key))
		emit_string_hash(p, key);
	else
		emit_number(p, key, NO_FAULT);
	emit_save(p, SLOT_ARGUMENT, R0);
}

/* A new slot with VALUE in it. */
static enum slot emit_keep(struct program *p, enum reg value)
{
	enum slot slot = program_add_slots(p, 1);

	emit_save(p, slot, value);
	return slot;
}

static bool has_return_address_on_stack(const struct probe *probe)
{
#if defined(__x86_64__)
	return probe->sites.items[0].hook == HOOK_UPROBE && probe->stack == STACK_FIXED;
#else
	return false;
#endif
}

static bool ends_by_trampoline(const struct planned_window *window)
{
	vector_each(end, &window->ends)
		vector_each(site, &end->probe->sites)
			if (!site->is_return)
				return false;
	return true;
}

/*
 * R0 = the return address at FRAME. One that a uretprobe is about to replace is not worth the read.
 */
static void emit_return_address(const struct job *job, enum slot frame)
{
	if (ends_by_trampoline(job->watched->planned)) {
		emit_set(job->p, R0, 0);
		return;
	}
	emit_restore(job->p, R3, frame);
	emit_read(job->p, MEMORY_USER, R3, sizeof(u64), NO_FAULT);
}

static void emit_begin(const struct job *job)
{
	struct program *p = job->p;
	const struct window_edge *edge = job->edge;
	enum window_source source = job->watched->planned->source;
	struct window_extras extras = {.completes_previous = source == SOURCE_FRAME};

	if (source == SOURCE_LOOP)
		emit_loop_guard(p, job->done);
	emit_admission(job);
	if (job->recipe)
		extras.label = emit_hit_into_slots(job);
	else if (edge->label)
		extras.label = emit_into_slots(p, edge->label, job->windows->table.label_size);
	if (source == SOURCE_CALL) {
		emit_frame(p, edge->probe);
		extras.frame = emit_keep(p, R0);
	}
	if (source == SOURCE_CALL && has_return_address_on_stack(edge->probe)) {
		emit_return_address(job, extras.frame);
		extras.return_address = emit_keep(p, R0);
	}
	emit_key(job);
	emit_window_begin_with(p, &job->watched->set, &extras);
}

static void emit_stop(const struct job *job)
{
	emit_admission(job);
	emit_key(job);
	emit_window_end(job->p, &job->watched->set);
}

/*
 * These three end only what a begin in scope has opened for this very thread. They do not ask for
 * the scope again, as the thread may have moved to a CPU outside it.
 */
static void emit_call_return(const struct job *job)
{
	emit_running_guard(job->p, job->done);
	emit_frame(job->p, job->edge->probe);

	enum slot frame = emit_keep(job->p, R0);

	emit_key(job);
	emit_window_return(job->p, &job->watched->set, frame);
}

static void emit_loop_wait(const struct job *job)
{
	emit_loop_guard(job->p, job->done);
	emit_running_guard(job->p, job->done);
	emit_key(job);
	emit_window_finish(job->p, &job->watched->set, ENDED_COMPLETE);
}

static void emit_thread_end(const struct job *job)
{
	emit_running_guard(job->p, job->done);
	emit_key(job);
	emit_window_finish(job->p, &job->watched->set, ENDED_WITH_THREAD);
}

/*
 * By now a thread that called exec has its process's id. Its old one is known in the root
 * namespace.
 */
static void emit_exec(const struct job *job)
{
	if (job->p->runtime->pid_level) {
		emit_thread_end(job);
		return;
	}
	emit_running_guard(job->p, job->done);
	emit_fetch(job->p,
		   (struct value_location){LOCATION_CONTEXT, sizeof(u64), .size = sizeof(u32)},
		   NO_FAULT);
	emit_save(job->p, SLOT_ARGUMENT, R0);
	emit_window_finish(job->p, &job->watched->set, ENDED_WITH_THREAD);
}

static void emit_pull(const struct job *job)
{
	emit_admission(job);
	emit_trigger(job->p, job->windows->triggers,
		     job->edge->selector->terms.name ?: job->edge->probe->spelling);
}

/* Lets the program that sums go on only if the action has completed a window. */
static void emit_summed_action(struct program *p, const struct front *front, label rejected)
{
	struct job job = *container_of(front, struct job, front);
	s32 hit = -(s32)job.windows->table.label_size;

	job.p = p;
	job.done = rejected;
	emit_room_above_slots(p, -hit);
	emit_set(p, R0, 0);
	emit_store(p, FP, hit + (s32)offsetof(struct row_hit, table), sizeof(u64), R0);
	job.emit_action(&job);
	emit_load(p, R0, FP, hit + (s32)offsetof(struct row_hit, table), sizeof(u64));
	emit_jump_if(p, R0, BPF_JEQ, 0, rejected);
	p->slot_count = SLOT_FIRST_FREE;
	emit_address(p, R0, FP, hit);
	emit_save(p, SLOT_ARGUMENT, R0);
	emit_row_hit_end(p, job.recipe, job.edge->probe);
}

static bool completes_windows(const struct job *job)
{
	return job->edge &&
	       (job->emit_action != emit_begin || job->watched->planned->source == SOURCE_FRAME);
}

static struct error *load_at(struct job job, const struct site *site, const char *name,
			     void (*emit_action)(const struct job *job))
{
	struct tracer *tracer = job.windows->tracer;
	struct attachment attachment = {.site = site,
					.terms = job.edge ? &job.edge->selector->terms : NULL,
					.turn = job.turn};

	job.emit_action = emit_action;
	job.front.emit = emit_summed_action;
	if (job.recipe && completes_windows(&job))
		return rows_load(tracer, job.recipe, &job.front, attachment);

	AUTO(program_free) struct program *p = job.p = program_new(tracer->runtime, site);

	job.done = label_new(p);
	emit_entry(p);
	emit_action(&job);
	label_place(p, job.done);
	emit_return(p);
	return tracer_load(tracer, p, name, attachment);
}

static struct error *load_edges(struct job job, const edge_vector *edges, const char *name,
				void (*emit_action)(const struct job *job))
{
	vector_each(edge, edges) {
		job.edge = edge;
		vector_each(site, &edge->probe->sites)
			TRY(load_at(job, site, name, emit_action));
	}
	return NULL;
}

static struct error *load_thread_end(struct job job, const char *tracepoint,
				     void (*emit_action)(const struct job *job))
{
	const struct site *site = NULL;

	TRY(tracer_btf_site(job.windows->tracer, tracepoint, &site));
	return load_at(job, site, "weir_abandon", emit_action);
}

static bool share_a_probe(const struct planned_window *planned)
{
	vector_each(begin, &planned->begins)
		vector_each(end, &planned->ends)
			if (text_is(begin->probe->spelling, end->probe->spelling))
				return true;
	return false;
}

struct error *window_programs_load(struct windows *windows, const struct watched_set *watched)
{
	static void (*const ends[])(const struct job *) = {
		[SOURCE_CALL] = emit_call_return,
		[SOURCE_LOOP] = emit_loop_wait,
		[SOURCE_PAIR] = emit_stop,
		[SOURCE_FRAME] = NULL,
	};
	const struct planned_window *planned = watched->planned;
	struct job job = {.windows = windows,
			  .watched = watched,
			  .recipe = rows_recipe(windows->tracer, planned)};

	if (planned->source == SOURCE_REQUEST)
		return NULL;
	/* A probe that is both ends one window before it begins the next. */
	job.turn = planned->source == SOURCE_PAIR && share_a_probe(planned) ? TURN_WINDOW_BEGIN
									    : TURN_WINDOW_END;
	TRY(load_edges(job, &planned->ends, "weir_end", ends[planned->source]));
	job.turn = TURN_WINDOW_BEGIN;
	TRY(load_edges(job, &planned->begins, "weir_begin", emit_begin));
	job.turn = TURN_WINDOW_END;
	if (planned->keying != KEYED_BY_THREAD)
		return NULL;
	if (planned->source == SOURCE_CALL &&
	    planned->begins.items[0].probe->sites.items[0].hook == HOOK_UPROBE)
		TRY(load_thread_end(job, "sched_process_exec", emit_exec));
	return load_thread_end(job, "sched_process_exit", emit_thread_end);
}

struct error *trigger_programs_load(struct windows *windows)
{
	return load_edges((struct job){.windows = windows}, &windows->plan->triggers,
			  "weir_trigger", emit_pull);
}
