/* What the test workloads share. Each prints the ground truth that its test compares with. */
#pragma once

#include <pthread.h>
#include <sched.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

/* A function that stays a real call under its own name, so that it can be probed. */
#ifdef __clang__
#define PROBED __attribute__((noinline, optnone, used))
#else
#define PROBED __attribute__((noipa, used))
#endif

#define CHECK(condition)                    \
	do {                                \
		if (!(condition)) {         \
			perror(#condition); \
			exit(1);            \
		}                           \
	} while (0)

/* Nanoseconds on the clock of the recording. */
static inline unsigned long long now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000000000ULL + time.tv_nsec;
}

/* Burns time in the calling function itself. */
static inline __attribute__((always_inline)) void spin(unsigned long long nanoseconds)
{
	for (unsigned long long end = now() + nanoseconds; now() < end;)
		for (volatile int i = 0; i < 500; i++)
			;
}

static inline void pin_to(int cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	CHECK(!sched_setaffinity(0, sizeof(set), &set));
}

/* Says "ready", then waits until the test writes a line or closes standard input. */
static inline void await_test(void)
{
	char byte;

	CHECK(write(STDOUT_FILENO, "ready\n", 6) == 6);
	while (read(STDIN_FILENO, &byte, 1) == 1 && byte != '\n')
		;
}
