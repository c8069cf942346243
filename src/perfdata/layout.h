/*
 * What perf.data adds to the kernel's records. Private to perfdata/.
 *
 * The pipe form is a 16-byte header and then records, of which the first describe the events. The
 * file form has a 104-byte header that points to a table of attrs and to the records, and behind
 * those a table of features. weir's own files are both:
 *
 *	   0  the pipe header and 88 bytes of padding; after a clean end, the file header
 *	 104  the prologue: weir's version, attrs, features, names and formats, as records
 *	      the events, then histograms, totals and the end mark
 *	      after a clean end, the trailer: the table of features, the features, the attrs
 *
 * weir reads them from byte 104 on and never needs the trailer, so it reads any cut of one, and
 * from a pipe.
 */
#pragma once

#include "base/buffer.h"

#include <linux/perf_event.h>

#define PERF_MAGIC "PERFILE2"
#define MAX_RECORD_SIZE 0xfff8
#define MAX_STREAMS 16384
#define MAX_SECTION_SIZE (64 * MIB)

/* perf refuses an attr that is larger than its own, so this does not follow the system's header. */
#define ATTR_SIZE 128

union attr {
	struct perf_event_attr fields;
	u8 bytes[ATTR_SIZE];
};

enum record_type {
	RECORD_DEFERRED_CHAIN = 22, /* the kernel's, and newer than the headers */
	RECORD_ATTR = 64,
	RECORD_EVENT_TYPE = 65, /* obsolete and skipped by every perf, so weir's notes go in it */
	RECORD_TRACING_DATA = 66,
	RECORD_BUILD_ID = 67,
	RECORD_FINISHED_ROUND = 68,
	RECORD_AUXTRACE = 71,
	RECORD_STAT_CONFIG = 75,
	RECORD_EVENT_UPDATE = 78,
	RECORD_FEATURE = 80,
	RECORD_COMPRESSED = 81,
	RECORD_COMPRESSED_ALIGNED = 83,
};

enum header_feature {
	HEADER_TRACING_DATA = 1,
	HEADER_BUILD_ID = 2,
	HEADER_HOSTNAME = 3,
	HEADER_RELEASE = 4,
	HEADER_VERSION = 5,
	HEADER_ARCHITECTURE = 6,
	HEADER_CPU_COUNTS = 7,
	HEADER_CPU_MODEL = 8,
	HEADER_MEMORY = 10,
	HEADER_COMMAND_LINE = 11,
	HEADER_EVENT_NAMES = 12,
	HEADER_STAT = 19,
	HEADER_SAMPLE_TIMES = 21,
	HEADER_DIRECTORY = 24,
	HEADER_COMPRESSION = 27,
	HEADER_CLOCK = 29,
	HEADER_LAST_WRITTEN = HEADER_CLOCK,
	HEADER_FEATURE_BITS = 256,
};

#define EVENT_TYPE_SIZE 80 /* perf 7 warns of a smaller record */
#define EVENT_UPDATE_NAME 2
#define MISC_BUILD_ID_SIZE (1 << 15)
#define COMPRESSION_ZSTD 1

struct section {
	u64 offset;
	u64 size;
};

struct pipe_header {
	char magic[8];
	u64 size;
};

struct file_header {
	char magic[8];
	u64 size;
	u64 attr_size; /* of an attr and the section of its ids */
	struct section attrs;
	struct section data;
	struct section unused;
	u64 features[HEADER_FEATURE_BITS / 64];
};

/* The fixed start of a RECORD_BUILD_ID; the path follows. */
struct build_id_body {
	s32 machine;
	u8 bytes[20];
	u8 size;
	u8 reserved[3];
};

/* One moment on two clocks. */
struct clock_body {
	u32 version;
	u32 clock; /* of the events */
	u64 wall_time;
	u64 event_time;
};

/* A record is built in place: begin it, append its body, and end it with what this returned. */
static inline size_t record_begin(struct buffer *out, u32 type, u16 misc)
{
	struct perf_event_header header = {type, misc};

	buffer_add(out, &header, sizeof(header));
	return out->size - sizeof(header);
}

/* Pads what was appended since START to whole words. */
static inline void record_pad(struct buffer *out, size_t start)
{
	buffer_fill(out, 0, (start - out->size) % sizeof(u64));
}

static inline void record_set_size(struct buffer *out, size_t start)
{
	u16 size = out->size - start;

	memcpy(out->data + start + offsetof(struct perf_event_header, size), &size, sizeof(size));
}

static inline void record_end(struct buffer *out, size_t start)
{
	record_pad(out, start);
	record_set_size(out, start);
}

/* Appends a name and its NUL, cut so that its record cannot overflow. */
static inline void record_add_name(struct buffer *out, const char *name)
{
	buffer_add(out, name, MIN(strlen(name), 4095));
	buffer_add_char(out, '\0');
}
