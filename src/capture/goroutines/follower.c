#include "capture/goroutines/follower.h"

#include "base/clock.h"
#include "base/thread.h"
#include "probe/user/go_wakers.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/resource.h>

#define SCAN_INTERVAL (2 * MILLISECOND)
#define SCAN_SHARE 100 /* scanning takes one part in so many, of a CPU or of the process's time */
#define SEARCH_INTERVAL SECOND /* while the list of goroutines cannot be read */
#define COARSE_INTERVAL (25 * MILLISECOND)
#define BACKLOG_MAX (16 * MIB)
#define SCANNER_NICENESS (-10) /* it is when the CPUs are full that it has most to see */

#define PROBE_CHECK_INTERVAL (100 * MILLISECOND)
#define HIT_SPACING (200 * MICROSECOND) /* on average; a hit takes about a microsecond */
#define PROBE_REST (3 * SECOND)

struct waker_probe {
	int link;
	u64 offset; /* in the file; 0 if there is nothing to probe */
	u64 hits, rests_until;
	bool has_rested;
};

struct follower {
	const struct go_process *process;
	struct go_follower *shared;
	struct go_scanner *scanner;
	const struct site *site;
	int program;
	int stop; /* an eventfd */
	struct thread scanning, probing;

	pthread_mutex_t lock; /* of the next two */
	scan_vector scans;
	size_t backlog;

	/* These belong to the threads while they run. */
	u64 scan_count, scanning_time;
	bool was_partial;
	struct waker_probe probes[GO_PROBE_COUNT];
	struct error *refusal;
};

/* Returns false as soon as the follower is stopped. */
static bool rest(const struct follower *follower, u64 time)
{
	struct timespec timeout = {time / SECOND, time % SECOND};

	return ppoll(&(struct pollfd){follower->stop, POLLIN}, 1, &timeout, NULL) <= 0;
}

static u64 read_clock(clockid_t clock)
{
	struct timespec time = {};

	clock_gettime(clock, &time);
	return time.tv_sec * SECOND + time.tv_nsec;
}

/* What costs are measured against: the process's CPU time, but at least one CPU's. */
struct allowance {
	clockid_t clock;
	u64 time, cpu_time;
};

/* How much of it has come since the last call. */
static u64 allowance_take(struct allowance *allowance, u64 *elapsed)
{
	struct allowance before = *allowance;

	allowance->time = clock_now();
	allowance->cpu_time = MAX(read_clock(allowance->clock), before.cpu_time);
	*elapsed = allowance->time - before.time;
	return MAX(*elapsed, allowance->cpu_time - before.cpu_time);
}

static struct allowance allowance_of(const struct follower *follower)
{
	struct allowance allowance = {CLOCK_MONOTONIC};

	clock_getcpuclockid((pid_t)follower->process->vm.pid, &allowance.clock);
	allowance_take(&allowance, &(u64){0});
	return allowance;
}

static bool scan_once(struct follower *follower)
{
	SCOPED(goroutine_scan_deinit) struct goroutine_scan scan = {};
	bool is_whole = go_scan(follower->scanner, &scan);

	if (!scan.time)
		return false;
	follower->scan_count++;
	follower->was_partial |= scan.is_partial;
	pthread_mutex_lock(&follower->lock);
	follower->backlog += sizeof(scan) + scan.changes.count * sizeof(*scan.changes.items) +
			     scan.frames.count * sizeof(u64);
	vector_push(&follower->scans, scan);
	pthread_mutex_unlock(&follower->lock);
	scan = (struct goroutine_scan){};
	return is_whole;
}

static void keep_scanning(void *argument)
{
	struct follower *follower = argument;
	struct allowance allowance = allowance_of(follower);
	u64 began = allowance.time, interval, cost = 0, cpus = 1;

	setpriority(PRIO_PROCESS, gettid(), SCANNER_NICENESS);
	do {
		u64 before = read_clock(CLOCK_THREAD_CPUTIME_ID), elapsed;
		bool is_readable =
			__atomic_load_n(&follower->backlog, __ATOMIC_RELAXED) > BACKLOG_MAX ||
			scan_once(follower);

		/* Smoothed, since the first scan and the odd later one find much that is new. */
		cost = (15 * cost + read_clock(CLOCK_THREAD_CPUTIME_ID) - before) / 16;
		if (clock_now() > allowance.time + PROBE_CHECK_INTERVAL) {
			cpus = allowance_take(&allowance, &elapsed);
			cpus /= elapsed;
		}
		interval = is_readable ? MAX(SCAN_INTERVAL, cost * SCAN_SHARE / cpus)
				       : SEARCH_INTERVAL;
		if (is_readable)
			follower->scanning_time = clock_now() - began;
	} while (rest(follower, interval));
}

static void attach_probe(struct follower *follower, struct waker_probe *probe)
{
	AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", follower->process->program->file->fd);
	struct site site = *follower->site;

	site.target = path;
	site.offset = probe->offset;

	struct error *error =
		site_attach(&site, follower->program, (int)follower->process->vm.pid, &probe->link);

	if (!error)
		return;
	probe->link = -1;
	probe->offset = 0;
	if (error->number == ESRCH)
		error_free(error);
	else
		follower->refusal = error_first(follower->refusal, error);
}

static void detach_probe(void *probe)
{
	cleanup_descriptor(&((struct waker_probe *)probe)->link);
	((struct waker_probe *)probe)->link = -1;
}

/* Each waits for grace periods, which they can share. */
static void detach_probes(struct follower *follower, u32 chosen)
{
	struct thread threads[GO_PROBE_COUNT] = {};

	for (size_t i = 0; i < GO_PROBE_COUNT; i++) {
		struct waker_probe *probe = &follower->probes[i];
		AUTO(error_free) struct error *error = NULL;

		if (chosen >> i & 1 && probe->link >= 0 &&
		    (error = thread_start(&threads[i], "weir-detach", detach_probe, probe)))
			detach_probe(probe);
	}
	for (size_t i = 0; i < GO_PROBE_COUNT; i++)
		thread_join(&threads[i]);
}

/* A probe that fires too often is taken off for a while. */
static void govern_probes(struct follower *follower, u64 allowed)
{
	u64 now = clock_now();
	u32 too_busy = 0;

	for (size_t i = 0; i < GO_PROBE_COUNT; i++) {
		struct waker_probe *probe = &follower->probes[i];
		u64 hits = __atomic_load_n(&follower->shared->hits[i], __ATOMIC_RELAXED);

		if (probe->link >= 0 && (hits - probe->hits) * HIT_SPACING > allowed) {
			too_busy |= 1 << i;
			probe->rests_until = now + PROBE_REST;
			probe->has_rested = true;
		} else if (probe->link < 0 && probe->offset && now >= probe->rests_until) {
			attach_probe(follower, probe);
		}
		probe->hits = hits;
	}
	detach_probes(follower, too_busy);
}

static void keep_probing(void *argument)
{
	struct follower *follower = argument;
	struct allowance allowance = allowance_of(follower);

	do
		govern_probes(follower, allowance_take(&allowance, &(u64){0}));
	while (rest(follower, PROBE_CHECK_INTERVAL));
	detach_probes(follower, ~0U);
}

static void find_probes(struct follower *follower)
{
	const struct go_program *program = follower->process->program;

	*follower->shared = (struct go_follower){.turns = program->layout.turns,
						 .receivers = program->layout.receivers};
	for (enum go_probe i = 0; i < GO_PROBE_COUNT; i++) {
		u64 address = go_waker_address(program->file, program->table, i);

		follower->probes[i].link = -1;
		if (address &&
		    elf_file_offset_of(program->file, address, &follower->probes[i].offset))
			follower->shared->addresses[i] = address + follower->process->bias;
	}
}

struct error *follower_start(const struct go_process *process, struct goroutine_table *table,
			     struct go_follower *shared, const struct site *site, int program,
			     struct follower **started)
{
	struct follower *follower = *started =
		NEW(struct follower, process, shared, go_scanner_new(process, table->slots), site,
		    program, eventfd(0, EFD_CLOEXEC), .lock = PTHREAD_MUTEX_INITIALIZER);

	if (follower->stop < 0)
		return error_errno(errno, "cannot make an eventfd");
	TRY(thread_start(&follower->scanning, "weir-go-scan", keep_scanning, follower));
	find_probes(follower);
	return program < 0
		       ? NULL
		       : thread_start(&follower->probing, "weir-go-probes", keep_probing, follower);
}

void follower_take_scans(struct follower *follower, scan_vector *scans)
{
	if (!__atomic_load_n(&follower->backlog, __ATOMIC_RELAXED))
		return;
	pthread_mutex_lock(&follower->lock);
	vector_each(scan, &follower->scans)
		vector_push(scans, *scan);
	follower->scans.count = follower->backlog = 0;
	pthread_mutex_unlock(&follower->lock);
}

void follower_stop(struct follower *follower, string_vector *caveats)
{
	u32 pid = follower->process->vm.pid;

	eventfd_write(follower->stop, 1);
	thread_join(&follower->scanning);
	thread_join(&follower->probing);
	if (!caveats)
		return;
	if (!follower->scan_count)
		vector_push(
			caveats,
			xasprintf(
				"the goroutines of process %u could not be read, so their waits are missing",
				pid));
	else if (follower->scanning_time / follower->scan_count > COARSE_INTERVAL)
		vector_push(
			caveats,
			xasprintf(
				"process %u has so many goroutines that they were looked at only every %llu ms",
				pid, follower->scanning_time / follower->scan_count / MILLISECOND));
	if (follower->was_partial)
		vector_push(caveats,
			    xasprintf("only the first %d goroutines of process %u were followed",
				      GOROUTINES_MAX, pid));
	if (follower->refusal)
		vector_push(caveats, xasprintf("goroutines of process %u may lack their wakers: %s",
					       pid, follower->refusal->message));
	for (enum go_probe i = 0; i < GO_PROBE_COUNT; i++)
		if (follower->probes[i].has_rested)
			vector_push(
				caveats,
				xasprintf(
					"process %u %s too often to be probed throughout, so some such waits have no waker",
					pid, go_waker_deed(i)));
}

void follower_free(struct follower *follower)
{
	if (!follower)
		return;
	follower_stop(follower, NULL);
	vector_each(scan, &follower->scans)
		goroutine_scan_deinit(scan);
	vector_deinit(&follower->scans);
	go_scanner_free(follower->scanner);
	cleanup_descriptor(&follower->stop);
	error_free(follower->refusal);
	free(follower);
}
