/* Sets of CPUs, written as the kernel writes them: "0-3,8". */
#pragma once

#include "base/error.h"

#define CPUS_MAX 8192

struct cpus {
	u64 bits[CPUS_MAX / 64];
};

struct error *cpus_parse(const char *text, struct cpus *cpus);
struct error *cpus_online(struct cpus *cpus);
/* One more than the highest number that a CPU can have here. */
struct error *cpus_possible(u32 *count);
/* The same without the empty sockets, of which a virtual machine may have hundreds. */
struct error *cpus_present(u32 *count);

static inline bool cpus_has(const struct cpus *cpus, u32 cpu)
{
	return cpus->bits[cpu / 64] >> cpu % 64 & 1;
}

static inline void cpus_add(struct cpus *cpus, u32 cpu)
{
	cpus->bits[cpu / 64] |= 1ULL << cpu % 64;
}

static inline void cpus_remove(struct cpus *cpus, u32 cpu)
{
	cpus->bits[cpu / 64] &= ~(1ULL << cpu % 64);
}
