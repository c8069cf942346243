/*
 * How records leave the kernel: a ring for each CPU in a mapped array, written by BPF alone.
 *
 * A program claims space by moving `head`, stamps the time, fills the record and seals it. Only a
 * program that interrupts it on the same CPU can compete for the ring, and then it starts over, so
 * each ring is sorted by time. A record may be claimed at its largest size and trimmed afterwards.
 * One that starts near the end runs on into the slack behind the ring, so it is always contiguous.
 */
#pragma once

#include <linux/types.h>

#define RECORD_MAX (63 * 1024) /* leaves room for perf.data's own headers in its 64 KiB */

/*
 * The verifier cannot follow the last page of a copy, nor know how much room Python's frames get.
 */
#define RING_SLACK (RECORD_MAX + 16384)

struct ring {
	_Alignas(64) __u64 head;  /* bytes ever claimed */
	_Alignas(64) __u64 tail;  /* bytes ever consumed; written by user space */
	_Alignas(64) __u8 data[]; /* a power of two, and RING_SLACK */
};

/* The records of one stream and CPU that went in no ring. */
struct tally_entry {
	__u64 count;
	__u64 since; /* when the first that is not yet reported was lost; user space clears it */
};

#define STREAM_CANCELLED 0xffff

struct record {
	/*
	 * The record's position, and once it is complete its position XOR the run's secret. Stale
	 * bytes therefore never pass for a record, and the reader need not clear what it has read.
	 */
	__u64 seal;
	__u64 time;
	__u32 tid;
	__u32 pid;
	__u16 span; /* bytes to the next record */
	__u16 size; /* bytes in use: this header, the payload and the trailers */
	union {
		__u16 stream;
		__u16 bytes_to_copy; /* of the stack, while the record is open */
	};
	__u16 payload_size;
	__u64 ip; /* doubles as the format's prefix, so that field offsets count from here */
	__u8 payload[];
};

/* Optional parts follow the payload, each aligned to 8 bytes. */
enum trailer_kind {
	TRAILER_PERIOD,
	TRAILER_KERNEL_FRAMES,
	TRAILER_USER_FRAMES,
	TRAILER_CALLER,		/* the return address that a frameless function hides */
	TRAILER_USER_REGISTERS, /* in perf's order */
	TRAILER_USER_STACK,
	TRAILER_RETURNS, /* struct hijacked_returns */
	TRAILER_GO,	 /* struct go_trailer */
	TRAILER_PYTHON,	 /* struct python_stack, in whatever room the others have left */
};

struct trailer {
	__u32 kind;
	__u32 size;
	__u64 words[];
};

#define HIJACKED_RETURNS_MAX 64 /* the kernel nests no more uretprobes */

struct hijacked_return {
	__u64 stack_pointer; /* at the function's entry */
	__u64 address;
};

/* The return addresses that pending uretprobes have replaced, innermost first. */
struct hijacked_returns {
	__u64 trampoline;
	__u64 stack_pointer; /* now */
	struct hijacked_return returns[];
};
