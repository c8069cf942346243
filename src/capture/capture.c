#include "capture/capture.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/units.h"
#include "capture/dispatcher.h"
#include "capture/epochs.h"
#include "capture/inventory.h"
#include "capture/joiners.h"
#include "capture/links.h"
#include "capture/pipeline.h"
#include "capture/rows/rows.h"
#include "capture/sources.h"
#include "capture/watch.h"
#include "codegen/task.h"
#include "kernel/child.h"
#include "kernel/host.h"
#include "kernel/signals.h"
#include "plan/windows.h"
#include "transport/drain.h"

#include <errno.h>
#include <linux/membarrier.h>
#include <poll.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>

#define CHECK_INTERVAL (100 * MILLISECOND)
/* Beside an idle server, checks at that pace would be a quarter of all the work. */
#define DISCREET_CHECK_INTERVAL (400 * MILLISECOND)
#define COMMAND_PATIENCE (3 * SECOND)

struct capture {
	struct tracer tracer;
	struct child child;
	link_vector links;
	feed_vector feeds;
	struct watch watch;
	inventory inventory;
	struct drain *drain;
	struct pipeline pipeline;
	struct sink *epochs;  /* one of the tracer's stages, in a run that records */
	struct sink *joiners; /* NULL unless the scope is a cgroup */
	u64 next_check;
};

static struct error *load_programs(struct tracer *tracer)
{
	TRY(task_ids_init(tracer->runtime));
	TRY(sources_load(tracer));
	tracer_order(tracer);
	return dispatchers_install(tracer);
}

static void add_feeds(struct capture *capture)
{
	const struct runtime *runtime = capture->tracer.runtime;

	for (u32 cpu = 0; cpu < runtime->cpu_count && runtime->ring_sets.count; cpu++) {
		vector_each(ring_set, &runtime->ring_sets)
			if (cpu < runtime->ring_count)
				vector_push(&capture->feeds,
					    ring_feed_new(runtime, *ring_set, cpu));
		if (capture->pipeline.losses)
			vector_push(&capture->feeds,
				    loss_feed_new(runtime, capture->tracer.recording, cpu));
	}
}

/* The kernel rations what it says of requests, and they are held for seconds anyway. */
static enum drain_pace pace_of(const struct plan *plan)
{
	return plan->windows && plan->windows->has_requests ? PACE_DISCREET : PACE_URGENT;
}

struct error *capture_new(const struct plan *plan, struct capture **result)
{
	const struct request *request = plan->request;
	AUTO(capture_free)
	struct capture *capture =
		NEW(struct capture, .tracer = {plan, .recording = recording_new()});
	struct tracer *tracer = &capture->tracer;

	tracer->names_addresses = request->mode != MODE_STAT;
	TRY(signals_catch());
	if (plan->program)
		TRY(child_init(&capture->child, plan->program, request->command, plan->run_as));
	TRY(runtime_new(plan->kernel, &plan->scope, &tracer->runtime));
	tracer->runtime->state->command_tid = (u32)capture->child.pid ?: NO_TASK;
	tracer->runtime->state->sampling =
		request->sampling ? request->sampling == TRISTATE_ON : !plan->switches_gate;

	TRY(load_programs(tracer));
	if (request->mode == MODE_RECORD) {
		capture->epochs = epochs_new(tracer);
		tracer_add_stage(tracer, capture->epochs);
	}
	pipeline_init(&capture->pipeline, tracer);
	add_feeds(capture);
	TRY(links_attach(&capture->links, tracer, capture->child.pid));
	TRY(watch_init(&capture->watch, tracer, capture->child.pid, &capture->feeds));
	TRY(drain_new(&capture->feeds, tracer->runtime->doorbell, pace_of(plan), &capture->drain));

	host_describe(tracer->recording);
	if (tracer->names_addresses) {
		inventory_add_kernel(&capture->inventory, tracer->recording);
		inventory_add_processes(&capture->inventory, &capture->watch.processes);
	}
	*result = TAKE(capture);
	return NULL;
}

void capture_free(struct capture *capture)
{
	if (!capture)
		return;
	child_deinit(&capture->child);
	drain_free(capture->drain);
	watch_deinit(&capture->watch);
	links_detach(&capture->links);
	vector_each(feed, &capture->feeds)
		free(*feed);
	vector_deinit(&capture->feeds);
	inventory_deinit(&capture->inventory);
	sink_free(capture->joiners);
	pipeline_deinit(&capture->pipeline);
	tracer_deinit(&capture->tracer);
	free(capture);
}

const struct recording *capture_recording(const struct capture *capture)
{
	return capture->tracer.recording;
}

const struct outcome *capture_outcome(const struct capture *capture)
{
	return &capture->tracer.outcome;
}

u64 capture_hits(const struct capture *capture, const struct stream *stream)
{
	return runtime_tally(capture->tracer.runtime, stream);
}

u64 capture_counter(const struct capture *capture, const struct sampler *counter)
{
	return counters_read(&capture->watch.counters, counter);
}

const row_table_vector *capture_rows(struct capture *capture)
{
	return rows_read(&capture->tracer);
}

const char *capture_status(const struct capture *capture)
{
	return capture->tracer.status;
}

const string_vector *capture_summary(const struct capture *capture)
{
	return &capture->tracer.summary;
}

static void set_running(struct capture *capture, bool is_running)
{
	__atomic_store_n(&capture->tracer.runtime->state->running, is_running, __ATOMIC_SEQ_CST);
}

/* Until a signal comes, FD is readable, or DEADLINE. */
static void await(int fd, u64 deadline)
{
	struct pollfd sources[] = {{signals_descriptor(), POLLIN}, {fd, POLLIN}};
	u64 left = deadline - MIN(deadline, clock_now());
	eventfd_t ignored;

	ppoll(sources, ARRAY_SIZE(sources), &(struct timespec){left / SECOND, left % SECOND}, NULL);
	if (sources[0].revents)
		eventfd_read(sources[0].fd, &ignored);
}

static bool is_over(struct capture *capture, u64 deadline)
{
	u64 now = clock_now();

	if (now >= deadline || signals_stop_request() || sink_is_full(capture->pipeline.first) ||
	    !__atomic_load_n(&capture->tracer.runtime->state->running, __ATOMIC_ACQUIRE))
		return true;
	if (capture->child.pid && child_poll(&capture->child))
		return true;
	if (now < capture->next_check)
		return false;

	bool is_discreet = pace_of(capture->tracer.plan) == PACE_DISCREET;

	capture->next_check = now + (is_discreet ? DISCREET_CHECK_INTERVAL : CHECK_INTERVAL);
	links_check_process(&capture->links);
	watch_check_cpus(&capture->watch);
	return !capture->child.pid && watch_is_deserted(&capture->watch);
}

static struct error *pass_triggers(struct capture *capture)
{
	for (u64 time; (time = signals_take_trigger());) {
		TRY(sink_trigger(capture->pipeline.first, time));
		if (capture->epochs)
			epochs_signal(capture->epochs, time);
	}
	return NULL;
}

static struct error *deliver_while_running(struct capture *capture)
{
	struct pipeline *pipeline = &capture->pipeline;
	u64 duration = capture->tracer.plan->request->duration, reached;
	u64 deadline = duration ? capture->tracer.outcome.started + duration : INT64_MAX;

	vector_each(event, &capture->inventory)
		TRY(sink_event(pipeline->first, *event));
	inventory_deinit(&capture->inventory);
	pipeline->gives_way = pace_of(capture->tracer.plan) == PACE_DISCREET;
	while (!is_over(capture, deadline)) {
		u64 next_epoch = capture->epochs ? epochs_poll(capture->epochs) : deadline;

		await(drain_descriptor(capture->drain), MIN(deadline, next_epoch));
		TRY(pass_triggers(capture));
		TRY(watch_follow_cgroup(&capture->watch));
		TRY(drain_step(capture->drain, &pipeline->receiver, &reached));
		sources_poll(&capture->tracer);
		TRY(pipeline_advance(pipeline, reached));
	}
	pipeline->gives_way = false;
	return pass_triggers(capture);
}

/*
 * A program that has passed its guard goes on to write its records, as one that stops the run may.
 */
static void stop_programs(struct capture *capture)
{
	bool scope_is_gone =
		capture->tracer.plan->scope.kind == SCOPE_COMMAND && capture->child.has_ended;

	set_running(capture, false);
	capture->tracer.outcome.stopped = clock_now();
	if (!scope_is_gone && syscall(SYS_membarrier, MEMBARRIER_CMD_GLOBAL, 0, 0))
		usleep(20000);
}

static struct error *deliver_the_rest(struct capture *capture)
{
	struct pipeline *pipeline = &capture->pipeline;
	u64 lost_sideband = watch_stop(&capture->watch);

	watch_check_cpus(&capture->watch);
	if (capture->tracer.plan->scope.kind == SCOPE_COMMAND && capture->child.has_ended)
		watch_warn_of_survivors(&capture->watch);
	TRY(drain_finish(capture->drain, &pipeline->receiver));
	TRY(pipeline_settle_sideband(pipeline, lost_sideband));
	links_report_misses(&capture->links);
	return pipeline_advance(pipeline, capture->tracer.outcome.stopped);
}

/* A command that weir itself has ended did not fail. One that will not end is never forced to. */
static void end_command(struct capture *capture)
{
	struct child *child = &capture->child;
	int ending = signals_to_end_command();
	u64 deadline = clock_now() + COMMAND_PATIENCE;
	bool is_cut_off =
		!child_poll(child) && ending == SIGTERM && signals_stop_request() != SIGTERM;

	if (!child->has_ended && ending)
		kill(child->pid, ending);
	while (!child_poll(child) && clock_now() < deadline)
		await(-1, deadline);
	if (!child->has_ended)
		log_warning("%s (process %d) has not ended, and is left running", child->name,
			    child->pid);
	capture->tracer.outcome.status =
		is_cut_off && child->status == 128 + SIGTERM ? 0 : child->status;
}

/*
 * That a recording has failed is no reason to end the command. A closed pipe is, as in any shell.
 */
static void outlast_failure(struct capture *capture, const struct error *failure)
{
	u64 duration = capture->tracer.plan->request->duration;
	u64 deadline = duration ? capture->tracer.outcome.started + duration : INT64_MAX;
	struct child *child = &capture->child;

	if (failure->number == EPIPE || signals_stop_request() || child_poll(child))
		return;
	set_running(capture, false);
	watch_stop(&capture->watch);
	links_detach(&capture->links);
	log_warning("%s; recording has stopped, and %s runs on to its end", failure->message,
		    child->name);
	while (!child_poll(child) && !signals_stop_request() && clock_now() < deadline)
		await(-1, deadline);
}

static void warn_of_failed_reads(const struct capture *capture)
{
	u64 count = capture->tracer.runtime->state->failed_reads;

	if (count)
		log_warning(
			"%s read%s of memory failed in expressions, which went on with 0 or \"\"",
			show_count(count).text, count == 1 ? "" : "s");
}

static struct error *deliver(struct capture *capture)
{
	struct sink *sink = capture->pipeline.first;

	TRY(sink_begin(sink, capture->tracer.recording));

	struct error *error = deliver_while_running(capture);

	stop_programs(capture);
	error = error ?: deliver_the_rest(capture);
	sources_finish(&capture->tracer);
	warn_of_failed_reads(capture);
	return error_first(error, sink_end(sink));
}

struct error *capture_run(struct capture *capture, struct sink *sink)
{
	const struct scope *scope = &capture->tracer.plan->scope;

	if (signals_stop_request())
		return error_new("interrupted before the start");
	pipeline_connect(&capture->pipeline, capture->watch.sideband, sink);
	if (scope->kind == SCOPE_MACHINE && scope->cgroup &&
	    capture->tracer.plan->request->mode != MODE_STAT)
		capture->pipeline.first = capture->joiners = joiners_new(capture->pipeline.first);
	vector_each(event, &capture->inventory)
		pipeline_foresee(&capture->pipeline, *event);
	capture->tracer.outcome.started = clock_now();
	set_running(capture, true);
	if (!capture->child.pid)
		return deliver(capture);
	TRY(child_release(&capture->child));

	struct error *error = deliver(capture);

	if (error)
		outlast_failure(capture, error);
	end_command(capture);
	return error;
}
