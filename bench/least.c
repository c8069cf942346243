/*
 * least OBJECT CGROUP_ID TID...: puts the programs of least.bpf.c on a server, and takes them off.
 * Each line of input says "nothing", "floor" or "timer", and is echoed once that is in force.
 */
#include "../tests/workloads/workload.h"
#include "kernel/perf.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>

#define FREQUENCY 499 /* as `weir why` */
#define HOOKS_MAX 16

static void follow(int tid, int program)
{
	struct perf_event_attr clock = {
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_CPU_CLOCK,
		.sample_freq = FREQUENCY,
		.freq = true,
		.inherit = true,
	};
	int event;
	AUTO(error_free)
	struct error *error = perf_open(&clock, (struct perf_target){tid, -1}, "cpu-clock", &event);

	CHECK(error ? error->number == ESRCH : !ioctl(event, PERF_EVENT_IOC_SET_BPF, program));
}

/* The samplers too, which prctl() switches for the process that opened them. */
static void set_hooks(const struct bpf_object *object, bool is_on)
{
	static int links[HOOKS_MAX], count;
	struct bpf_program *program;

	CHECK(!prctl(is_on ? PR_TASK_PERF_EVENTS_ENABLE : PR_TASK_PERF_EVENTS_DISABLE));
	while (count && !is_on)
		close(links[--count]);
	if (count || !is_on)
		return;
	bpf_object__for_each_program(program, object) {
		const char *hook = strchr(bpf_program__section_name(program), '/');
		bool is_typed = bpf_program__type(program) == BPF_PROG_TYPE_TRACING;

		if (!hook)
			continue;
		links[count] = bpf_raw_tracepoint_open(is_typed ? NULL : hook + 1,
						       bpf_program__fd(program));
		/* Older kernels lack sched_exit_tp. */
		CHECK(links[count] >= 0 || errno == ENOENT);
		count += links[count] >= 0;
	}
}

int main(int argc, char **argv)
{
	CHECK(argc > 3);
	libbpf_set_print(NULL);

	struct bpf_object *object = bpf_object__open(argv[1]);

	CHECK(object && !bpf_object__load(object));
	for (int i = 3; i < argc; i++)
		follow(atoi(argv[i]),
		       bpf_program__fd(bpf_object__find_program_by_name(object, "sample")));
	for (char line[16]; fgets(line, sizeof(line), stdin); fflush(stdout)) {
		__u64 timer[2] = {strcmp(line, "timer\n") ? 0 : strtoull(argv[2], NULL, 10)};

		CHECK(!bpf_map_update_elem(bpf_object__find_map_fd_by_name(object, ".bss"),
					   &(int){0}, timer, BPF_ANY));
		set_hooks(object, strcmp(line, "nothing\n") != 0);
		fputs(line, stdout);
	}
	return 0;
}
