/*
 * What weir knows of one language's runtime, as a table of operations. `inherit`, `observe`,
 * `step`, `splice` and `name_thread` may be NULL. The process is only ever read, and nothing that
 * is read from it is trusted.
 */
#pragma once

#include "base/buffer.h"
#include "event/typed_frame.h"
#include "symbols/unwind/guide.h"

/* The executable or library that holds a runtime, as one process has mapped it. */
struct vm_image {
	u32 pid;
	struct elf_file *file; /* open, and borrowed for the call */
	u64 bias;	       /* added to an address in the file, gives that in the process */
};

/* One runtime in one process. Each language embeds this in a struct of its own. */
struct vm {
	const struct language *language;
	u32 pid;
	struct typed_frames *frames;	     /* for the names of its functions */
	struct python_walker *python_walker; /* NULL where the kernel walks no frames */
	struct go_registry *go_registry;     /* NULL outside a run */
	u64 loaded;			     /* when the runtime was; 0 if before the run */
};

struct language {
	const char *name;    /* as frames give it: "python" */
	bool attaches_early; /* as soon as the runtime is mapped; it must then read no memory */
	const char *note_without_copies; /* for a run that has only frame pointers; or NULL */

	/* Whether FILE holds the runtime. Every mapped file is asked about once, so be quick. */
	bool (*recognize)(const struct elf_file *file);
	/*
	 * Called at the first sample of a process, which may be before its runtime is set up. BASE
	 * is for the new struct to start with. An error, as for an unknown version, becomes one
	 * note.
	 */
	struct error *(*attach)(const struct vm *base, const struct vm_image *image,
				struct vm **vm);
	/* Takes the place of `attach` for a child of fork(). NULL leaves it native frames. */
	struct vm *(*inherit)(struct vm *parent, u32 pid);
	void (*free)(struct vm *vm);

	/*
	 * Sees each sample at once, to read what the next two may need when it has changed or gone.
	 */
	void (*observe)(struct vm *vm, const struct event *event);
	/* For frames on the native stack, as `step` of struct unwind_guide. */
	enum unwind_step (*step)(struct vm *vm, const struct event *event,
				 struct unwind_state *state, struct stack_walk *walk);
	/* Adds what the walk cannot find: frames that were collected in BPF, and markers. */
	void (*splice)(struct vm *vm, const struct event *event, struct stack_walk *walk);

	/*
	 * Appends the name of the sample's thread, if the runtime has a better one than the kernel.
	 * It is asked at a thread's first sample, and again at growing intervals. False means that
	 * this sample cannot tell, and the next should be tried.
	 */
	bool (*name_thread)(struct vm *vm, const struct event *event, struct buffer *name);

	/* For `weir doctor -p`: the runtime's name and version, and what weir can tell of it. */
	void (*describe)(struct vm *vm, struct buffer *version, struct buffer *abilities);
};

/* The word for a function of VM's language. */
u64 vm_frame(const struct vm *vm, struct typed_frame frame);
/* The word for a marker, such as "[gc]". */
u64 vm_marker(const struct vm *vm, const char *name);

/* SIZE bytes of the process's memory. If any cannot be read, all are zero and this is false. */
bool vm_read(const struct vm *vm, u64 address, void *to, size_t size);
/* A string of less than SIZE bytes, with its NUL. On failure TO is empty. */
bool vm_read_string(const struct vm *vm, u64 address, char *to, size_t size);

/* The TYPE at ADDRESS, or 0. */
#define vm_value(vm, address, type)                            \
	({                                                     \
		type value_;                                   \
		vm_read(vm, address, &value_, sizeof(value_)); \
		value_;                                        \
	})
