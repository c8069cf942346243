/*
 * One program of a scriptlet, linked and ready to be wrapped, and the parts of the run that its
 * calls lead to.
 */
#pragma once

#include "base/table.h"
#include "codegen/calls.h"
#include "runtime/windows.h"

struct routine {
	const char *name;
	VECTOR(struct bpf_insn) code; /* its own function, then those that it calls */
	call_vector calls;
	u64 operations; /* a mask of those calls' */

	int btf_fd; /* the object's; without it the next two are empty */
	VECTOR(struct bpf_func_info) functions;
	VECTOR(struct bpf_line_info) lines;
	int formats_map; /* holds the known formats of printk, each at its first argument */
	u32 flags;	 /* BPF_F_SLEEPABLE or 0 */
};

/*
 * How a channel's records lie in its format. What a program's own map carries comes after a header:
 * a locator of the bytes, and the map's index.
 */
struct layout {
	u32 offset;
	u32 size; /* of their type; 0 if they are just bytes, of any number */
	bool is_text;
};

#define HEADER_LOCATOR FORMAT_PREFIX
#define HEADER_MAP (FORMAT_PREFIX + 4)
#define HEADER_END (FORMAT_PREFIX + 8)

/* A channel as programs write to it. */
struct channel_sender {
	const struct stream_writer *writer;
	const struct terms *terms;
	struct layout layout;
};

struct wired_map {
	enum bpf_map_type type;
	int fd;
	const struct channel_sender *sender; /* if it is written to */
	u32 own_gate; /* if it switches a set of events: that gate's index plus 1 */
};

/* Each of these is there if the scriptlet has a call that needs it. */
struct wiring {
	const char *name;
	VECTOR(struct wired_map) maps;
	u32 largest_value;	 /* of any map, which bounds what one call can write */
	struct table channels;	 /* senders, by id */
	struct table histograms; /* areas, by id */
	VECTOR(const struct channel_sender *) indexed_senders; /* of bpf_output_trace_data() */
	const struct channel_sender *standard_output, *printk;
	const struct window_set *windows;
	const struct stream_writer *triggers;
	struct area sample_buffers; /* of bpf_output_sample() */
	struct area discard_buffer; /* what bpf_ringbuf_reserve() hands out when records are only
				       counted */
};

/*
 * Where the code names a perf event array or a ring buffer, it gets this number instead. Whatever
 * route it takes to a call, the verifier follows it and drops the cases for the other maps.
 */
#define MAP_TOKEN(index) (0x5700 + (s32)(index))
