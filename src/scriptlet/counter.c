#include "scriptlet/counter.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <fcntl.h>

/* Of a hybrid processor's PMUs, only one takes a given CPU. */
static struct error *open_on_cpu(const struct sampler *event, struct perf_target target, int *fd)
{
	SCOPED(vector_deinit) config_vector configs = {};
	struct error *error = NULL;

	sampler_configs(event, &configs);
	vector_each(config, &configs) {
		/* A pinned event either counts all the time or fails to be read. */
		struct perf_event_attr attr = {
			.type = event->type, .config = *config, .pinned = true};

		error_free(error);
		error = perf_open(&attr, target, event->name, fd);
		if (!error)
			break;
	}
	return error;
}

struct error *counter_init(struct counter *counter, const struct sampler *event, int map,
			   const struct scope *scope)
{
	AUTO_CLOSE int cgroup = scope->cgroup ? open(scope->cgroup, O_RDONLY | O_CLOEXEC) : -1;
	struct cpus online;

	counter->event = event;
	if (scope->cgroup && cgroup < 0)
		return error_errno(errno, "cannot open %s", scope->cgroup);
	TRY(cpus_online(&online));
	for (u32 cpu = 0; cpu < CPUS_MAX; cpu++) {
		int fd;

		if (!cpus_has(&online, cpu))
			continue;
		TRY(open_on_cpu(event, (struct perf_target){cgroup, (int)cpu, cgroup >= 0}, &fd));
		vector_push(&counter->descriptors, fd);
		if (bpf_map_update_elem(map, &cpu, &fd, BPF_ANY))
			return error_errno(errno, "cannot put %s in its map", event->name);
	}
	return NULL;
}

void counter_deinit(struct counter *counter)
{
	vector_each(fd, &counter->descriptors)
		close(*fd);
	vector_deinit(&counter->descriptors);
}

u32 counter_starved_cpus(const struct counter *counter)
{
	u32 starved = 0;
	u64 count;

	vector_each(fd, &counter->descriptors)
		starved += read(*fd, &count, sizeof(count)) != sizeof(count);
	return starved;
}
