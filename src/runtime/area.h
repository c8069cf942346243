/*
 * Memory that BPF programs and user space share: a mapped array. User space never uses the bpf()
 * system call on it, during which the kernel would skip this CPU's tracing programs.
 */
#pragma once

#include "base/error.h"

struct area {
	int fd;
	u8 *memory;  /* NULL until created */
	size_t size; /* of one copy: whole cache lines */
	u32 copies;  /* 1, or one for each possible CPU */
};

/* Zero-filled. NAME shows in bpftool. */
struct error *area_init(struct area *area, const char *name, size_t size, u32 copies);
void area_deinit(struct area *area);

static inline void *area_copy(const struct area *area, u32 index)
{
	return area->memory + index * area->size;
}
