/*
 * The one in-memory event, whether it was just captured or read from a file.
 *
 * An event borrows all that it points to, and only for the call that delivers it; its stream lasts
 * as long as the recording. Ids are those of the recorder's pid namespace.
 */
#pragma once

#include "base/types.h"

#define COMM_SIZE 16
#define BUILD_ID_MAX 20
#define NO_TASK ((u32)-1) /* the pid of the kernel's own mappings; an unknown pid, tid or CPU */

enum event_kind {
	EVENT_SAMPLE, /* a sampler's tick, a probe's hit or a channel's record */
	EVENT_MMAP,
	EVENT_COMM,
	EVENT_FORK,
	EVENT_EXIT,
	EVENT_LOST,
};

struct build_id {
	u8 size; /* 0 if unknown */
	u8 bytes[BUILD_ID_MAX];
};

/* Return addresses, innermost first; the first is where the task was. */
struct frames {
	const u64 *addresses;
	size_t count;
};

/* What unwinding needs. The registers are those of PERF_SAMPLE_REGS_USER, one per bit of `mask`. */
struct user_state {
	u64 mask; /* 0 if there is no copy */
	const u64 *registers;
	bool is_32_bit;
	struct bytes stack;	  /* from the stack pointer up */
	struct bytes python;	  /* a struct python_stack, with or without a copy */
	u64 goroutine, go_caller; /* likewise, a struct go_trailer */
};

struct sample {
	u64 ip; /* 0 if unknown */
	u64 period;
	bool in_kernel;
	struct bytes raw; /* laid out as the stream's format says */
	struct frames kernel_frames;
	struct frames user_frames;
	struct user_state user;
};

struct mapping {
	u64 start;
	u64 size;
	u64 file_offset;
	const char *path;
	struct build_id build_id;
	u32 major, minor; /* device and inode; 0 where a build id stands in their place */
	u64 inode;
	u32 protection; /* PROT_* */
	u32 flags;	/* MAP_* */
};

struct event {
	enum event_kind kind;
	u32 cpu;
	u32 pid;
	u32 tid;
	u64 time; /* 0 for what was there before the recording */
	/* Of a sample; of a loss, unless mappings and names were lost or it is not known. */
	const struct stream *stream;
	union {
		struct sample sample;
		struct mapping mapping;
		struct {
			const char *name;
			bool is_exec;
		} comm;
		struct {
			u32 pid, tid;
		} parent; /* of a fork or an exit */
		u64 lost;
	};
};

/* For keeping an event: its size with all that it points to, and a copy into that much memory. */
size_t event_copy_size(const struct event *event);
struct event *event_copy(const struct event *event, void *memory);
