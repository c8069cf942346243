#include "runtime/runtime.h"

#include "abi/ring.h"
#include "kernel/privilege.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/random.h>
#include <sys/stat.h>

/* For all rings together. Clearing them is most of the start-up. */
#define RING_BUDGET (128 * MIB)
#define RING_SMALLEST (128 * KIB)

struct error *runtime_hold_cgroup(struct runtime *runtime)
{
	const char *path = runtime->scope->cgroup;
	AUTO_CLOSE int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	struct stat status;

	if (folder < 0 || fstat(folder, &status))
		return error_errno(errno, "cannot open the cgroup %s", path);
	if (runtime->cgroup_map < 0)
		runtime->cgroup_map = bpf_map_create(BPF_MAP_TYPE_CGROUP_ARRAY, "weir_cgroup",
						     sizeof(u32), sizeof(folder), 1, NULL);
	if (runtime->cgroup_map < 0 ||
	    bpf_map_update_elem(runtime->cgroup_map, &(u32){0}, &folder, BPF_ANY))
		return privilege_explain(error_errno(errno, "cannot watch the cgroup %s", path));
	runtime->state->cgroup_id = status.st_ino;
	return NULL;
}

static struct error *create_maps(struct runtime *runtime)
{
	const struct scope *scope = runtime->scope;

	TRY(area_init(&runtime->shared, "weir_state", sizeof(struct run_state), 1));
	runtime->state = area_copy(&runtime->shared, 0);
	runtime->state->command_tid = NO_TASK;
	TRY(area_init(&runtime->tallies, "weir_tallies", STREAMS_MAX * sizeof(struct tally_entry),
		      runtime->cpu_count));
	if (scope->has_cpus) {
		TRY(area_init(&runtime->cpus, "weir_cpus", sizeof(scope->cpus), 1));
		memcpy(runtime->cpus.memory, &scope->cpus, sizeof(scope->cpus));
	}
	if (scope->cgroup)
		TRY(runtime_hold_cgroup(runtime));
	runtime->doorbell =
		bpf_map_create(BPF_MAP_TYPE_RINGBUF, "weir_doorbell", 0, 0, getpagesize(), NULL);
	if (runtime->doorbell < 0)
		return privilege_explain(error_errno(errno, "cannot create a BPF ring buffer"));
	return NULL;
}

struct error *runtime_new(struct kernel *kernel, const struct scope *scope, struct runtime **result)
{
	struct runtime *runtime = *result =
		NEW(struct runtime, .kernel = kernel, .scope = scope, .doorbell = -1,
		    .cgroup_map = -1, .own_pid = getpid());

	if (getrandom(&runtime->secret, sizeof(runtime->secret), GRND_INSECURE) < 0)
		return error_errno(errno, "cannot get a random number");
	runtime->secret |= 1ULL << 63; /* which no position has, so a seal is never one */
	return cpus_possible(&runtime->cpu_count) ?: cpus_present(&runtime->ring_count) ?: create_maps(runtime);
}

void runtime_free(struct runtime *runtime)
{
	if (!runtime)
		return;
	vector_each(ring_set, &runtime->ring_sets) {
		area_deinit(&(*ring_set)->rings);
		free(*ring_set);
	}
	vector_deinit(&runtime->ring_sets);
	area_deinit(&runtime->shared);
	area_deinit(&runtime->tallies);
	area_deinit(&runtime->cpus);
	cleanup_descriptor(&runtime->doorbell);
	cleanup_descriptor(&runtime->cgroup_map);
	free(runtime);
}

const struct ring_set *runtime_add_ring_set(struct runtime *runtime, u32 enough)
{
	return *vector_push(&runtime->ring_sets, NEW(struct ring_set, .ring_size = enough));
}

static u32 fair_ring_size(const struct runtime *runtime, u32 enough)
{
	u64 share = RING_BUDGET / (runtime->ring_sets.count * runtime->ring_count);
	u64 size = RING_SMALLEST;

	while (2 * size <= MIN(share, enough))
		size *= 2;
	return size;
}

struct error *runtime_create_rings(struct runtime *runtime, u32 size)
{
	vector_each(each, &runtime->ring_sets) {
		struct ring_set *set = *each;

		set->ring_size = size ?: fair_ring_size(runtime, set->ring_size);
		TRY(area_init(&set->rings, "weir_rings",
			      sizeof(struct ring) + set->ring_size + RING_SLACK,
			      runtime->ring_count));
	}
	return NULL;
}

static struct tally_entry *tally_of(const struct runtime *runtime, const struct stream *stream,
				    u32 cpu)
{
	return (struct tally_entry *)area_copy(&runtime->tallies, cpu) + stream->index;
}

u64 runtime_cpu_tally(const struct runtime *runtime, const struct stream *stream, u32 cpu)
{
	return __atomic_load_n(&tally_of(runtime, stream, cpu)->count, __ATOMIC_RELAXED);
}

u64 runtime_take_loss_time(const struct runtime *runtime, const struct stream *stream, u32 cpu)
{
	return __atomic_exchange_n(&tally_of(runtime, stream, cpu)->since, 0, __ATOMIC_RELAXED);
}

u64 runtime_tally(const struct runtime *runtime, const struct stream *stream)
{
	u64 sum = 0;

	for (u32 cpu = 0; cpu < runtime->cpu_count; cpu++)
		sum += runtime_cpu_tally(runtime, stream, cpu);
	return sum;
}
