/*
 * frames COUNT SCALE: one thread draws COUNT frames of 2 ms in every 10 ms, times SCALE, while a
 * thread on each other CPU spins. Prints each frame's times, then each thread's CPU and how long
 * it really ran inside frames.
 */
#include "workload.h"

#include <stdatomic.h>

static atomic_bool in_frame, is_done;

struct spinner {
	pthread_t thread;
	int cpu;
	unsigned long long ran;
};

PROBED void frame_begin(void)
{
}

PROBED void frame_end(void)
{
}

/* A step that takes long was interrupted: by another task, or by the hypervisor. */
static void step(struct spinner *spinner, unsigned long long *before, unsigned long long scale)
{
	unsigned long long after = now();

	if (in_frame && after - *before < 100000 * scale)
		spinner->ran += after - *before;
	*before = after;
}

static unsigned long long scale;

static void *spin_until_done(void *argument)
{
	struct spinner *spinner = argument;

	pin_to(spinner->cpu);
	for (unsigned long long time = now(); !is_done;)
		step(spinner, &time, scale);
	return NULL;
}

int main(int argc, char **argv)
{
	int count = atoi(argv[1]), cpus = (int)sysconf(_SC_NPROCESSORS_ONLN);
	struct spinner *spinners = calloc(cpus, sizeof(*spinners));

	scale = atoi(argv[2]);
	for (int cpu = 1; cpu < cpus; cpu++) {
		spinners[cpu].cpu = cpu;
		CHECK(!pthread_create(&spinners[cpu].thread, NULL, spin_until_done,
				      &spinners[cpu]));
	}
	pin_to(0);
	for (int frame = 0; frame < count; frame++) {
		spin(8000000 * scale);

		unsigned long long begin = now();

		frame_begin();
		in_frame = 1;
		for (unsigned long long time = now(), end = time + 2000000 * scale; time < end;)
			step(spinners, &time, scale);
		in_frame = 0;
		frame_end();
		printf("frame %llu %llu\n", begin, now());
	}
	is_done = 1;
	for (int cpu = 0; cpu < cpus; cpu++) {
		if (cpu)
			pthread_join(spinners[cpu].thread, NULL);
		printf("cpu %d %llu\n", cpu, spinners[cpu].ran);
	}
}
