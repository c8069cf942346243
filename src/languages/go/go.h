/*
 * Go. Its functions are native code, which symbols/ names and unwinds from the file. What is left
 * is to mend the chains of frame pointers, and to tell the kernel's programs and whoever follows
 * goroutines which processes run Go.
 */
#pragma once

#include "abi/goroutine.h"
#include "languages/go/layout.h"
#include "languages/language.h"

/* A file, shared by the processes that run it. */
struct go_program {
	struct elf_file *file;
	const struct go_table *table;
	struct go_layout layout;
	struct go_function scheduler_entry; /* runtime.mcall */
	struct go_function network_wait;    /* runtime.netpollblock, if it is linked in */
	s32 g_in_tls;
	u64 identity;
	u32 users;
};

struct go_process {
	struct vm vm;
	struct go_program *program;
	u64 bias;
	struct go_process_slot *slot; /* NULL if the kernel's programs do not know of it */
};

static inline bool go_returns_to(const struct go_process *process,
				 const struct go_function *function, u64 address)
{
	return address - 1 - process->bias - function->entry < function->end - function->entry;
}

/* The Go processes of a run. Zeroed but for the first three, it is empty. */
struct go_registry {
	struct go_process_slot *slots;
	/* Both or neither may be NULL. They are called for the processes that have a slot. */
	void (*found)(struct go_registry *registry, struct go_process *process);
	void (*lost)(struct go_registry *registry, struct go_process *process);

	/* Private. */
	struct table programs; /* by identity */
	struct table holders;  /* by slot */
};

/* Comes after its processes are freed. */
void go_registry_deinit(struct go_registry *registry);

extern const struct language go_language;
