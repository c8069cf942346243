/*
 * System calls between BPF and user space: the rules that say what to copy for each call, a task's
 * state during one, and the records that result.
 */
#pragma once

#include "abi/histogram.h"

/* The records. Their layout is part of the file format. */

#define SYSCALL_ENTRY_STREAM "weir:syscall_entry"

enum syscall_stream {
	SYSCALL_STREAM_ENTRY,
	SYSCALL_STREAM_EXIT,
	SYSCALL_STREAM_SIGNAL,	   /* the start of a siginfo_t */
	SYSCALL_STREAM_THREAD_END, /* a wait status */
	SYSCALL_STREAM_NONE,
};

#define ERRNO_MAX 4095

/* What an interrupted call returns inside the kernel. A program never sees these. */
enum {
	ERESTARTSYS = 512,
	ERESTARTNOINTR = 513,
	ERESTARTNOHAND = 514,
	ERESTART_RESTARTBLOCK = 516,
};

/* The most items of an array that are copied, and the most bytes of a path. */
#define ITEMS_MAX 32
#define PATH_SIZE_MAX 4096

enum syscall_record_flag {
	SYSCALL_TENTATIVE = 1 << 0, /* an entry that counts only if its exit is recorded too */
	SYSCALL_WHOLE = 1 << 1,	    /* an exit whose entry was not meant to be shown */
	SYSCALL_UNDERWAY = 1 << 2,  /* the call began before the run did */
};

/* An entry ends before `result`. Pieces follow, unaligned. */
struct syscall_record {
	__u32 pieces; /* their size << 16 | their offset in the raw data */
	__s32 number;
	__u32 abi;
	__u32 flags;
	__u64 arguments[6];
	__s64 result;
	__u64 start; /* the time of the entry, which identifies it; 0 if it was underway */
};

#define SYSCALL_ENTRY_SIZE __builtin_offsetof(struct syscall_record, result)

/* A piece is named by the index of its argument, plus the part of it that it is. */
#define PIECE_OF_RESULT 6

enum piece_part {
	PART_TARGET = 0 << 3,	/* what the argument points to */
	PART_INNER = 1 << 3,	/* what that points to: a message's address, a signal set */
	PART_VECTORS = 2 << 3,	/* a message's struct iovecs */
	PART_CONTROL = 3 << 3,	/* a message's control data */
	PART_ELEMENT = 4 << 3,	/* each string of argv, or the data of each struct iovec */
	PART_END = 5 << 3,	/* argv has no more; unreadable if argv itself is */
	PART_NEW_ARGV = 6 << 3, /* the strings that a new program got */
	PART_FILE = 7 << 3,	/* a struct descriptor_file */
};

enum piece_flag {
	PIECE_CUT = 1 << 0,
	PIECE_UNREADABLE = 1 << 1, /* a bad address, or a page that was not in memory */
};

/* Some memory of the caller. A string has no NUL. */
struct piece_header {
	__u16 size;
	__u8 name;
	__u8 flags;
};

/* What a descriptor refers to. The names on its path follow, the last first, each with a NUL. */
struct descriptor_file {
	__u64 inode;
	__u32 magic; /* of its file system */
	__u32 links;
};

#define SIGNAL_INFO_SIZE 32 /* the start of a siginfo_t */

/* The rest is private to a run. */

enum syscall_status {
	CALL_MATCHED = 1 << 0,	  /* it touches one of the wanted paths */
	CALL_INCOMPLETE = 1 << 1, /* the exit should copy the inputs, as the entry could not */
};

enum copy_moment {
	MOMENT_ENTRY = 1 << 0,
	MOMENT_RETRY = 1 << 1, /* the exit of an incomplete call */
	MOMENT_SUCCESS = 1 << 2,
	MOMENT_INTERRUPTION = 1 << 3,
};

/*
 * One for each task. What the programs' loops change is kept here and not in registers, so that the
 * verifier finds every turn the same.
 */
struct syscall_state {
	struct syscall_record call;
	__u64 room; /* the length of a buffer as the caller gave it, before the call changed it */
	__u64 head[8]; /* memory that holds the addresses and lengths of later copies */
	__u32 rule;
	__u16 is_open; /* the task is in a selected call */
	__u16 status;
	__u32 moment;
	__u32 used;	  /* bytes of pieces in the open record */
	__u32 remaining;  /* of the data that a vector's buffers hold */
	__u32 file_at;	  /* where the piece of a descriptor starts */
	__u64 word;	  /* read from a list */
	__u64 word_mask;  /* of the call's ABI */
	__u8 padding[72]; /* so that the verifier can see that no step reads beyond the state */
};

_Static_assert(sizeof(struct syscall_state) >= 255 + sizeof(__u64), "an offset has 8 bits");

enum copy_kind {
	COPY_BYTES,
	COPY_STRING,
	COPY_PATH,
	COPY_HEAD, /* into the state, not the record */
	COPY_ROOM, /* likewise: the u32 that lies `limit` bytes behind the address */
	COPY_ARGV,
	COPY_VECTORS,
};

/* Members that end in _at are offsets in the state, with 0 for none. */
struct copy_step {
	__u8 moments; /* 0 ends the steps */
	__u8 kind;
	__u8 piece;
	__u8 address_at;
	__u8 count_at; /* of a u32; without one, the copy has `limit` bytes */
	__u8 total_at; /* of a u64 that bounds that count; in a list, of a u32 that bounds all data
			*/
	__u16 unit_bits;
	__u16 limit;

	/* Only if (command & mask) - base is in this set. */
	__u8 command_at;
	__u32 command_mask;
	__u32 command_base;
	__u64 commands;
};

enum rule_use {
	RULE_IGNORED,
	RULE_WATCHED, /* only to learn whether it occurs */
	RULE_SELECTED,
};

enum rule_flag {
	RULE_DEFERRED = 1 << 0, /* the exit decides whether the call is wanted */
	RULE_FLEETING = 1 << 1, /* the inputs are gone by then, so the entry is tentative */
	RULE_EXECS = 1 << 2,
	RULE_ADOPTABLE = 1 << 3, /* wanted even if it was underway at the start */
};

#define COPY_STEPS_MAX 8
#define DESCRIPTORS_MAX 3 /* two arguments, then the result */

struct syscall_rule {
	__u8 use;
	__u8 has_occurred;
	__u8 flags;
	__u8 abi;
	__u16 filter; /* counted from 1 */
	__u16 tally;
	struct {
		__u8 moments;
		__u8 argument;
	} descriptors[DESCRIPTORS_MAX];
	struct copy_step steps[COPY_STEPS_MAX];
	struct copy_step list; /* at most one argv or array of vectors, copied last */
};

/* There are this many rules for the native ABI, then as many for 32-bit tasks. */
#define RULES_PER_ABI 512
#define RULE_COUNT (2 * RULES_PER_ABI)
#define RULE_UNKNOWN (RULES_PER_ABI - 1) /* stands for all higher numbers too */

struct syscall_tally {
	struct histogram_counts durations;
	__u64 errors;
};

/* The verifier bounds a copy's offset and its size apart, so twice this must fit in a record. */
#define SYSCALL_ROOM_MAX (30 * 1024)

struct syscall_config {
	__u64 least_duration;
	__u32 room; /* for a record's pieces */
	__u32 argv_limit;
	__u32 shard_count; /* of each tally, a power of two; 0 if calls are recorded instead */
	__u8 only_successes;
	__u8 only_failures;
	__u8 has_paths;
	__u8 is_gated;
	__u8 shows_first_exec;
	__u8 adopts; /* some rule is adoptable */
	/* The verifier skips what no rule needs, which saves time at the start. */
	__u8 copies_argv;
	__u8 copies_vectors;
	__u8 copies_descriptors;
};

/* The programs' bindings. A record's index is its enum syscall_stream. */
enum {
	SYSCALL_AREA_RULES,
	SYSCALL_AREA_TALLIES,
};

enum {
	SYSCALL_SPLICE_FILTER,
	SYSCALL_SPLICE_PATH,
	SYSCALL_SPLICE_FILE,
};
