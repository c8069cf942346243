/* All that is known about a run beside its events: its streams, its machine and its totals. */
#pragma once

#include "event/event.h"
#include "event/format.h"
#include "event/histogram.h"
#include "event/typed_frame.h"

#define LOST_STREAM "weir:lost"

/* A named sequence of samples: what perf calls an event. */
struct stream {
	u32 index;	       /* in the recording */
	char *name;	       /* "cpu-clock", "sched:sched_switch", "bpf:big_writes" */
	struct format *format; /* NULL if samples have no raw data; else a tracepoint in the file */
	u32 type;	       /* without a format: as in perf_event_attr */
	u64 config;
	u64 frequency; /* samples a second, or 0 with a fixed period */
	u64 period;
	bool has_stacks;
	bool is_ungated;  /* exempt from the gate and from retention */
	bool is_internal; /* consumed inside capture/: no sink declares or sees it */
};

struct known_file {
	char *path;
	struct build_id build_id;
	bool in_kernel;
};

/* Strings are NULL and numbers 0 where unknown. */
struct host {
	char *name;
	char *release;
	char *architecture; /* as uname says it */
	char *cpu_model;
	u32 cpus_online;
	u32 cpus_possible;
	u64 memory_bytes;
};

/* A named number that is known at the end, such as "late". */
struct total {
	char *name;
	u64 value;
};

struct recording {
	u32 version;	  /* of weir's file format; 0 in perf's own files */
	char *written_by; /* the program's version */
	struct host host;
	u64 wall_clock_offset; /* from an event's time to the epoch's; 0 if unknown */
	string_vector command_line;
	VECTOR(struct stream *) streams; /* complete before the first event */
	VECTOR(struct known_file) files;
	struct typed_frames *typed_frames; /* each is there before the first sample that has it */
	struct tasks *tasks; /* as of the event in hand, see symbols/tasks.h; the source owns it */

	/* Complete only when the events have ended. */
	VECTOR(struct histogram *) histograms;
	VECTOR(struct total) totals;
	bool cut_short;
	VECTOR(struct recording *)
	parts; /* if it was read from several files, the results of each */
};

struct recording *recording_new(void);
void recording_free(struct recording *recording);
DEFINE_AUTO(struct recording *, recording_free)

/* The recording takes FORMAT, which may be NULL, and owns the stream. */
struct stream *recording_add_stream(struct recording *recording, const char *name,
				    struct format *format);
struct stream *recording_find_stream(const struct recording *recording, const char *name);

/* The histogram of that name, added empty if need be. */
struct histogram *recording_histogram(struct recording *recording, const char *name);

struct total *recording_find_total(const struct recording *recording, const char *name);
void recording_set_total(struct recording *recording, const char *name, u64 value);
u64 recording_total(const struct recording *recording, const char *name); /* 0 if unset */
