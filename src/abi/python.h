/*
 * Between the walk of CPython's frames in the kernel and the code that names them.
 *
 * A stack names each function by a key, which is a hash of its code object's address and contents.
 * When the walk meets a key for the first time, it sends that code's names and table of lines
 * through a ring buffer. So a name does not depend on the process, or the code, living any longer.
 */
#pragma once

#include <linux/types.h>

/* Offsets in the running kernel's structs. */
struct python_config {
	__u32 task_mm, task_thread_pointer;
	__u32 mm_executable, mm_start_stack;
	__u32 file_inode;
	__u32 inode_number, inode_size;
	__u32 registers_call, registers_first, registers_second;
};

/* The key of the map `executables`: a program that holds CPython, or was seen to load it. */
struct python_executable {
	__u64 inode;
	__u64 size;
};

/* How the frames that one call of the interpreter's C function runs are told from the next. */
enum python_grouping {
	PYTHON_FRAME_EACH,  /* every frame has a call of its own */
	PYTHON_FLAGGED,	    /* the outermost of them has a flag */
	PYTHON_ENTRY_FRAME, /* beyond them lies a frame without code, on the C stack */
};

/* The value of that map: byte offsets in the structs of one minor version. */
struct python_layout {
	__u16 minor;
	__u16 grouping;		   /* enum python_grouping */
	__u16 counts_instructions; /* else a position points to those behind the code object */
	__u16 has_musl;	       /* whose threads keep their specific data elsewhere than glibc's */
	__u16 is_thread_local; /* the pointer to a thread's state, and not such data */

	__u16 thread_id;
	__u16 thread_frame;  /* 0 if it is in the C frame */
	__u16 thread_cframe; /* 0 if there is none */
	__u16 cframe_frame, cframe_previous;

	__u16 frame_size; /* as far as the members below but the last */
	__u16 frame_code, frame_previous, frame_position, frame_mark, frame_locals;

	__u16 code_name, code_file, code_first_line, code_lines;
	__u16 code_size;
	__u16 ascii_data, compact_data;
	__u16 type_keys; /* those that its instances share */

	__u16 interpreter_collecting;
	__u16 interpreter_gil; /* of a pointer, to which the next is added */
	__u16 gil_offset;
};

struct python_frame {
	__u64 code;	/* its key, or 0 if it could not be read */
	__s32 position; /* of the current instruction, in bytes */
	/*
	 * For the outermost frame of a call of the interpreter, the low bits of an address in that
	 * call's part of the C stack, made odd. Else 0.
	 */
	__u32 anchor;
};

#define PYTHON_FRAMES_MAX 768

#define PYTHON_WAITS_FOR_GIL 1
#define PYTHON_COLLECTS 2
#define PYTHON_IS_CUT 4

/* The words of a TRAILER_PYTHON. */
struct python_stack {
	__u16 minor; /* of the layout that it was read with */
	__u16 flags;
	__u32 count;
	__u64 first_argument;	      /* of the outermost frame */
	struct python_frame frames[]; /* innermost first */
};

/* What the walk asks of a record. It does its work in the last bytes of what it gets. */
#define PYTHON_WORKSPACE 1024
#define PYTHON_ROOM                                                                      \
	(sizeof(struct python_stack) + PYTHON_FRAMES_MAX * sizeof(struct python_frame) + \
	 PYTHON_WORKSPACE)

enum python_part {
	PYTHON_NAME,
	PYTHON_FILE,
	PYTHON_LINES,
	PYTHON_PARTS,
};

#define PYTHON_PIECE_SIZE 512 /* a name and a file have one piece each */
#define PYTHON_LINES_MAX (64 * PYTHON_PIECE_SIZE)
#define PYTHON_PIECES_BUFFER (1024 * 1024)

/* A record of the ring buffer `pieces`, which ends with the last byte in use. */
struct python_piece {
	__u64 code;
	__u32 first_line;
	__u16 offset; /* of these bytes in their part */
	__u8 part;
	__u8 character_size;
	__u8 bytes[PYTHON_PIECE_SIZE];
};

#define PYTHON_SENT_BUCKETS 8192

/* The keys whose pieces were sent lately. Who forgets a code clears its key here. */
struct python_sent {
	__u64 keys[PYTHON_SENT_BUCKETS][2];
};
