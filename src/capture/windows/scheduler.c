#include "capture/windows/scheduler.h"

#include "abi/scheduler.h"
#include "capture/windows/run.h"

#include <sys/syscall.h>

/* With no hook for a thread's return, only a departure can have a stack. */
#define EAGERNESS 25
#define EAGERNESS_WITHOUT_HOOK 200

/* A kernel that lacks one of these has no such events, or wakes nobody from them. */
static const struct {
	const char *tracepoint, *program;
} optional_hooks[] = {
	{"mm_filemap_add_to_page_cache", "weir_page_wanted"},
	{"mm_vmscan_memcg_reclaim_begin", "weir_reclaim"},
	{"hrtimer_expire_entry", "weir_timer_in"},
	{"hrtimer_expire_exit", "weir_timer_out"},
	{"irq_handler_entry", "weir_device_in"},
	{"irq_handler_exit", "weir_hard_out"},
	{"softirq_entry", "weir_soft_in"},
	{"softirq_exit", "weir_soft_out"},
	/* On aarch64 the interrupts between processors are devices' like any other. */
	{"call_function_entry", "weir_call_in"},
	{"call_function_exit", "weir_hard_out"},
	{"call_function_single_entry", "weir_call_in"},
	{"call_function_single_exit", "weir_hard_out"},
	{"irq_work_entry", "weir_work_in"},
	{"irq_work_exit", "weir_hard_out"},
};

static void list_file_calls(struct scheduler_config *config)
{
	static const u16 calls[] = {
		SYS_read,      SYS_write,     SYS_pread64, SYS_pwrite64,	SYS_readv,
		SYS_writev,    SYS_preadv,    SYS_pwritev, SYS_preadv2,		SYS_pwritev2,
		SYS_fsync,     SYS_fdatasync, SYS_syncfs,  SYS_sync_file_range, SYS_fallocate,
		SYS_ftruncate, SYS_flock,     SYS_fcntl,   SYS_getdents64,	SYS_copy_file_range,
		SYS_readahead, SYS_fadvise64,
	};

	for (size_t i = 0; i < ARRAY_SIZE(calls); i++)
		config->file_calls[calls[i] / 64] |= 1ULL << calls[i] % 64;
}

static struct error *load_return_program(struct tracer *tracer, const struct builtin *builtin,
					 const struct bindings *bindings)
{
	const struct probe *probe = tracer->plan->windows->resumption;

	if (!probe)
		return tracer_load_builtin(tracer, builtin, "weir_return", RETURN_TRACEPOINT,
					   bindings, TURN_USUAL);
	vector_each(site, &probe->sites) {
		struct attachment attachment = {.site = site};

		TRY(builtin_load(builtin, "weir_return", tracer->runtime, site, bindings,
				 &attachment.program));
		tracer_attach(tracer, &attachment);
	}
	return NULL;
}

static struct error *load_programs(struct tracer *tracer, const struct scheduler_config *config,
				   const struct bindings *bindings)
{
	const struct builtin *builtin;

	TRY(tracer_add_builtin(tracer, "scheduler", config, sizeof(*config), &builtin));
	TRY(tracer_load_builtin(tracer, builtin, "weir_switch", "sched_switch", bindings,
				TURN_USUAL));
	TRY(tracer_load_builtin(tracer, builtin, "weir_waking", "sched_waking", bindings,
				TURN_USUAL));
	if (config->has_return_hook)
		TRY(load_return_program(tracer, builtin, bindings));
	for (size_t i = 0; i < ARRAY_SIZE(optional_hooks); i++)
		if (tracer_has_tracepoint(tracer, optional_hooks[i].tracepoint))
			TRY(tracer_load_builtin(tracer, builtin, optional_hooks[i].program,
						optional_hooks[i].tracepoint, bindings,
						TURN_USUAL));
	return NULL;
}

struct error *scheduler_load(struct scheduler *scheduler, struct tracer *tracer,
			     const struct thread_marks *marks)
{
	const struct window_plan *plan = tracer->plan->windows;
	u32 followed = MIN(marks->count, FOLLOWED_MAX);
	struct scheduler_config config = {
		.mark_mask = marks->count - 1,
		.followed_mask = followed - 1,
		.watches_all = plan->off_cpu_of_all,
		.follows_all = plan->follows_all,
		.has_return_hook =
			plan->follows_all &&
			(plan->resumption || tracer_has_tracepoint(tracer, RETURN_TRACEPOINT)),
	};

	config.eagerness = config.has_return_hook ? EAGERNESS : EAGERNESS_WITHOUT_HOOK;
	list_file_calls(&config);
	TRY(add_internal_writer(tracer, scheduler->rings, "weir:scheduler",
				sizeof(struct scheduling), &plan->off_cpu_terms,
				&scheduler->moves));
	TRY(add_internal_writer(tracer, scheduler->rings, "weir:noted", sizeof(struct kernel_note),
				NULL, &scheduler->notes));
	TRY(area_init(&scheduler->cpus, "weir_cpus", sizeof(struct cpu_state),
		      tracer->runtime->cpu_count));
	TRY(area_init(&scheduler->followed, "weir_followed",
		      followed * sizeof(struct followed_thread), 1));

	struct stream_writer bare = {scheduler->moves->stream, scheduler->rings,
				     scheduler->notes->call_graph};
	struct bindings bindings = {
		.areas = {[AREA_MARKS] = &marks->area,
			  [AREA_CPUS] = &scheduler->cpus,
			  [AREA_FOLLOWED] = &scheduler->followed},
		.records = {[RECORD_WITH_STACK] = {scheduler->moves, sizeof(struct scheduling)},
			    [RECORD_BARE] = {&bare, sizeof(struct scheduling)},
			    [RECORD_NOTE] = {scheduler->notes, sizeof(struct kernel_note)}},
	};

	return load_programs(tracer, &config, &bindings);
}

void scheduler_deinit(struct scheduler *scheduler)
{
	area_deinit(&scheduler->cpus);
	area_deinit(&scheduler->followed);
}
