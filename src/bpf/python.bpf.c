/*
 * Walks the current thread's CPython frames, which lie on the heap where no copy of the stack has
 * them. Every program that takes stacks calls python_walk(); see codegen/callee.h.
 *
 * The thread's state is found among its pthread-specific data, or from 3.15 its thread-local
 * variables, by holding the thread's own id. That takes no address in the process, so a child has
 * frames from the moment of its fork or exec.
 *
 * All that changes during a walk is kept in the record and not on the stack. Older verifiers follow
 * a loop's callback only once, and would drop the code that its first round does not reach.
 */
#include "abi/python.h"
#include "bpf/stubs.h"

#include <linux/futex.h>

CONFIG(struct python_config);

/* x86-64 has these. */
#define FUTEX_CALL 202
#define GLIBC_SPECIFIC_DATA 0x310 /* pairs of a sequence number and a value */
#define MUSL_SPECIFIC_DATA 0x80	  /* a pointer to values */
#define SPECIFIC_KEYS 32

/* Every version has these. */
#define OBJECT_TYPE 8
#define OBJECT_SIZE 16
#define TYPE_BASIC_SIZE 32
#define BYTES_DATA 32
#define THREAD_INTERPRETER 16
#define GIL_SIZE 208
#define OWNER_C_STACK 3
#define REFERENCE_TAG 3

#define CODE_WORDS 18
#define TAIL_WORDS 8

enum {
	GO_ON,
	STOP
};

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 256);
	__type(key, struct python_executable);
	__type(value, struct python_layout);
} executables SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, PYTHON_PIECES_BUFFER);
} pieces SEC(".maps");

struct python_sent sent;

struct python_room {
	u8 bytes[PYTHON_ROOM];
};

/* Where the name, the file or the lines of a code object are. */
struct part {
	u64 address;
	u32 size;
	u32 character_size;
};

struct workspace {
	u64 thread_pointer, thread;
	u64 process; /* differs between address spaces that no fork has made of one another */
	u64 frame, outermost, cframe;
	u64 milestone; /* an earlier frame, which only a cycle leads back to */
	u64 capacity;
	u64 file, file_hash; /* of the previous frame */
	u64 word;
	u64 has_failed;
	struct part parts[PYTHON_PARTS];
	union {
		u64 specific[2 * SPECIFIC_KEYS];
		struct {
			u8 frame_bytes[128];
			u64 code_words[CODE_WORDS];
			union {
				u64 tail[TAIL_WORDS];
				struct python_piece piece;
			};
		};
	};
};

_Static_assert(sizeof(struct workspace) <= PYTHON_WORKSPACE, "");

struct walk {
	const struct python_layout *layout;
	struct python_stack *stack;
	struct workspace *work;
};

#define MEMBER(type, base, offset) (*(type *)((char *)(base) + (offset)))
#define FRAME(type, work, offset) MEMBER(type, (work)->frame_bytes, (offset) & (128 - sizeof(type)))
#define CODE(type, work, offset) MEMBER(type, (work)->code_words, (offset) & (256 - sizeof(type)))

static __always_inline bool copy(void *to, u32 size, u64 address)
{
	return !bpf_probe_read_user(to, size, (const void *)address);
}

/* 0 if it cannot be read. */
static __always_inline u64 word_at(struct workspace *work, u64 address)
{
	copy(&work->word, sizeof(work->word), address);
	return work->word;
}

/* The compiler may test a copy of a value, and then the verifier would not know its bound. */
static __always_inline u64 at_most(u64 value, u64 limit)
{
	asm volatile("if %0 <= %1 goto +1; %0 = %1" : "+r"(value) : "i"(limit));
	return value;
}

static __always_inline u64 mix(u64 hash, u64 word)
{
	hash = (hash ^ word) * 0x9e3779b97f4a7c15ULL;
	return hash ^ hash >> 29;
}

/* Finds the characters of a str, and hashes their number and the last of them. */
static __always_inline u64 locate_string(const struct walk *walk, u64 string, struct part *part)
{
	struct workspace *work = walk->work;
	const struct {
		u64 length, hash;
		u32 interned : 2, character_size : 3, is_compact : 1, is_ascii : 1;
	} *header = (const void *)work->tail;

	copy(work->tail, sizeof(*header), string + OBJECT_SIZE);

	u64 size = header->length * header->character_size * header->is_compact;
	u64 data = header->is_ascii ? walk->layout->ascii_data : walk->layout->compact_data;
	u64 tail_size = at_most(size, sizeof(work->tail)), hash = size;

	*part = (struct part){string + data, at_most(size, PYTHON_PIECE_SIZE),
			      header->character_size};
	__builtin_memset(work->tail, 0, sizeof(work->tail));
	copy(work->tail, tail_size, string + data + size - tail_size);
#pragma unroll
	for (int i = 0; i < TAIL_WORDS; i++)
		hash = mix(hash, work->tail[i]);
	return hash;
}

/* Addresses alone would not do: the allocator gives the next code those of the last. */
static __always_inline u64 code_key(const struct walk *walk, u64 code)
{
	const struct python_layout *layout = walk->layout;
	struct workspace *work = walk->work;
	u64 name = CODE(u64, work, layout->code_name), file = CODE(u64, work, layout->code_file);
	u64 key = mix(work->process, code);

	if (file != work->file)
		work->file_hash = locate_string(walk, file, &work->parts[PYTHON_FILE]);
	work->file = file;
	key = mix(key, work->file_hash);
	key = mix(key, locate_string(walk, name, &work->parts[PYTHON_NAME]));
	key = mix(key, CODE(u64, work, layout->code_lines));
	key = mix(key, CODE(u32, work, layout->code_first_line));
	key = mix(key, CODE(u64, work, OBJECT_TYPE));
	return mix(key, CODE(u64, work, OBJECT_SIZE)) | 1ULL << 63;
}

/* The pieces are numbered: the name, the file, then those of the lines. */
static long send_piece(u32 index, const struct walk *walk)
{
	struct workspace *work = walk->work;
	u64 number = at_most(index, PYTHON_LINES), offset = (index - number) * PYTHON_PIECE_SIZE;
	const struct part *part = &work->parts[number];
	u64 size = at_most(part->size - offset, PYTHON_PIECE_SIZE);

	work->piece.part = number;
	work->piece.offset = offset;
	work->piece.character_size = part->character_size;
	if (!copy(work->piece.bytes, size, part->address + offset)) {
		work->has_failed = number != PYTHON_LINES;
		return STOP;
	}
	work->has_failed =
		bpf_ringbuf_output(&pieces, &work->piece,
				   offsetof(struct python_piece, bytes) + size, BPF_RB_NO_WAKEUP);
	return work->has_failed ? STOP : GO_ON;
}

/*
 * Not by its type's name: that is in read-only data, which a child of fork() may not have touched.
 */
static __always_inline bool is_code(const struct walk *walk)
{
	u64 type = CODE(u64, walk->work, OBJECT_TYPE);

	return word_at(walk->work, type + TYPE_BASIC_SIZE) == walk->layout->code_size;
}

/* False if the object is not a code object. One that cannot be sent now is tried again later. */
static __always_inline bool send_once(struct walk *walk, u64 key)
{
	struct workspace *work = walk->work;
	u64 *bucket = sent.keys[key % PYTHON_SENT_BUCKETS];

	if (bucket[0] == key || bucket[1] == key)
		return true;
	if (!is_code(walk))
		return false;

	u64 lines = CODE(u64, work, walk->layout->code_lines);
	u64 size = at_most(word_at(work, lines + OBJECT_SIZE), PYTHON_LINES_MAX);

	work->parts[PYTHON_LINES] = (struct part){lines + BYTES_DATA, size, 1};
	work->piece.code = key;
	work->piece.first_line = CODE(u32, work, walk->layout->code_first_line);
	bpf_loop(PYTHON_LINES + (size + PYTHON_PIECE_SIZE - 1) / PYTHON_PIECE_SIZE, send_piece,
		 walk, 0);
	if (!work->has_failed) {
		bucket[1] = bucket[0];
		bucket[0] = key;
	}
	return true;
}

static __always_inline struct python_frame *frame_at(const struct walk *walk, u64 index)
{
	return &walk->stack->frames[at_most(index, PYTHON_FRAMES_MAX - 1)];
}

/* Ends the stack, after its first KEPT frames, with one that has no name. */
static __always_inline long give_up(const struct walk *walk, u64 kept)
{
	*frame_at(walk, kept) = (struct python_frame){};
	walk->stack->count = kept + 1;
	return STOP;
}

/*
 * Passes from the C frame of one call of the interpreter to that of the call before. A call that
 * has only just begun may still point to some earlier frame, which does not lead to its caller's.
 */
static __always_inline bool leave_cframe(const struct walk *walk, struct python_frame *frame)
{
	const struct python_layout *layout = walk->layout;
	struct workspace *work = walk->work;
	bool is_innermost = !work->outermost;

	frame->anchor = work->cframe | 1;
	work->cframe = word_at(work, work->cframe + layout->cframe_previous);
	work->outermost = work->frame;
	return layout->thread_frame || !is_innermost ||
	       word_at(work, work->cframe + layout->cframe_frame) ==
		       FRAME(u64, work, layout->frame_previous);
}

static __always_inline long add_frame(struct walk *walk)
{
	const struct python_layout *layout = walk->layout;
	struct workspace *work = walk->work;
	u64 code = FRAME(u64, work, layout->frame_code) & ~REFERENCE_TAG;
	u64 count = walk->stack->count;

	if (!copy(work->code_words, sizeof(work->code_words), code))
		return give_up(walk, count);

	u64 key = code_key(walk, code);

	if (!send_once(walk, key))
		return give_up(walk, count);

	struct python_frame *frame = frame_at(walk, count);
	u32 position = FRAME(u32, work, layout->frame_position);

	position = layout->counts_instructions ? 2 * position : position - code - layout->code_size;
	*frame = (struct python_frame){.code = key, .position = (s32)position};
	walk->stack->count = count + 1;
	if (layout->grouping == PYTHON_ENTRY_FRAME)
		work->outermost = work->frame;
	else if (layout->grouping == PYTHON_FRAME_EACH || FRAME(u8, work, layout->frame_mark))
		return leave_cframe(walk, frame) ? GO_ON : give_up(walk, 0);
	return GO_ON;
}

static long visit_frame(u32 step, struct walk *walk)
{
	const struct python_layout *layout = walk->layout;
	struct workspace *work = walk->work;
	u64 count = walk->stack->count;

	if (!work->frame || count >= work->capacity)
		return STOP;
	if (work->frame == work->milestone)
		return give_up(walk, 0);
	if (!(step & (step - 1)))
		work->milestone = work->frame;
	if (!copy(work->frame_bytes, at_most(layout->frame_size, sizeof(work->frame_bytes)),
		  work->frame))
		return give_up(walk, count);

	if (layout->grouping != PYTHON_ENTRY_FRAME ||
	    FRAME(u8, work, layout->frame_mark) < OWNER_C_STACK) {
		if (add_frame(walk) == STOP)
			return STOP;
	} else if (count && !frame_at(walk, count - 1)->anchor) {
		frame_at(walk, count - 1)->anchor = work->frame | 1;
	}
	work->frame = FRAME(u64, work, layout->frame_previous);
	return GO_ON;
}

/* Unlike the interpreter's own variable, the specific data stays set while the GIL is released. */
static long try_key(u32 key, const struct walk *walk)
{
	struct workspace *work = walk->work;
	u64 index = walk->layout->is_thread_local ? 2 * SPECIFIC_KEYS - 1 - key
		    : walk->layout->has_musl	  ? key
						  : 2 * key + 1;
	u64 value = work->specific[at_most(index, 2 * SPECIFIC_KEYS - 1)];

	if (!value || word_at(work, value + walk->layout->thread_id) != work->thread_pointer)
		return GO_ON;
	work->thread = value;
	return STOP;
}

static __always_inline bool find_thread(struct walk *walk)
{
	struct workspace *work = walk->work;
	u64 data = work->thread_pointer + GLIBC_SPECIFIC_DATA, keys = SPECIFIC_KEYS;

	/* The variables of the program, then of its first libraries, end at the thread pointer. */
	if (walk->layout->is_thread_local) {
		data = work->thread_pointer - sizeof(work->specific);
		keys = 2 * SPECIFIC_KEYS;
	} else if (walk->layout->has_musl) {
		data = word_at(work, work->thread_pointer + MUSL_SPECIFIC_DATA);
	}
	work->thread = 0;
	if (copy(work->specific, sizeof(work->specific), data))
		bpf_loop(keys, try_key, walk, 0);
	return work->thread;
}

static __always_inline void walk_frames(struct walk *walk)
{
	const struct python_layout *layout = walk->layout;
	struct workspace *work = walk->work;

	work->outermost = work->milestone = work->file = 0;
	work->cframe = word_at(work, work->thread + layout->thread_cframe);
	work->frame = word_at(work, layout->thread_frame ? work->thread + layout->thread_frame
							 : work->cframe + layout->cframe_frame);
	bpf_loop(2 * PYTHON_FRAMES_MAX, visit_frame, walk, 0);
	if (work->frame)
		walk->stack->flags |= PYTHON_IS_CUT;
	else
		walk->stack->first_argument =
			word_at(work, work->outermost + layout->frame_locals) & ~REFERENCE_TAG;
}

/* The GIL's struct holds the conditions and mutexes that a thread sleeps on to get it. */
static __always_inline bool waits_within(struct task_struct *task, u64 start, u64 size)
{
	const void *registers = (const void *)bpf_task_pt_regs(task);
	u64 command = MEMBER(u64, registers, config.registers_second) & FUTEX_CMD_MASK;

	return MEMBER(u64, registers, config.registers_call) == FUTEX_CALL &&
	       MEMBER(u64, registers, config.registers_first) - start < size &&
	       ((u32)command == FUTEX_WAIT || (u32)command == FUTEX_WAIT_BITSET);
}

static __always_inline u16 thread_flags(const struct walk *walk, struct task_struct *task)
{
	const struct python_layout *layout = walk->layout;
	struct workspace *work = walk->work;
	u64 interpreter = word_at(work, work->thread + THREAD_INTERPRETER);
	u64 gil = word_at(work, interpreter + layout->interpreter_gil) + layout->gil_offset;
	const struct {
		u64 interval, last_holder;
		u32 is_locked;
	} *lock = (const void *)work->tail;

	if (waits_within(task, gil, GIL_SIZE))
		return PYTHON_WAITS_FOR_GIL;
	if ((u32)word_at(work, interpreter + layout->interpreter_collecting) != 1)
		return 0;
	copy(work->tail, sizeof(*lock), gil);
	return lock->is_locked && lock->last_holder == work->thread ? PYTHON_COLLECTS : 0;
}

static __always_inline const struct python_layout *layout_of(const void *mm)
{
	const void *file = MEMBER(void *, mm, config.mm_executable);
	const void *inode = file ? MEMBER(void *, file, config.file_inode) : NULL;

	if (!inode)
		return NULL;

	struct python_executable executable = {MEMBER(u64, inode, config.inode_number),
					       MEMBER(u64, inode, config.inode_size)};

	return bpf_map_lookup_elem(&executables, &executable);
}

/* Writes a struct python_stack in the first SIZE bytes of ROOM, and returns its size or 0. */
__attribute__((noinline)) int python_walk(struct python_room *room, s64 size)
{
	struct task_struct *task = bpf_get_current_task_btf();
	const void *mm = MEMBER(void *, task, config.task_mm);
	const struct python_layout *layout = mm ? layout_of(mm) : NULL;

	if (!layout || !room || size < (s64)(PYTHON_WORKSPACE + sizeof(struct python_stack)))
		return 0;

	u64 usable = at_most(size - PYTHON_WORKSPACE, PYTHON_ROOM - PYTHON_WORKSPACE);
	struct python_stack *stack = (struct python_stack *)room;
	struct walk walk = {layout, stack, (struct workspace *)(room->bytes + usable)};

	walk.work->thread_pointer = MEMBER(u64, task, config.task_thread_pointer);
	walk.work->process = MEMBER(u64, mm, config.mm_start_stack);
	walk.work->capacity = (usable - sizeof(*stack)) / sizeof(struct python_frame);
	if (!find_thread(&walk))
		return 0;
	*stack = (struct python_stack){.minor = layout->minor, .flags = thread_flags(&walk, task)};
	walk_frames(&walk);
	return sizeof(*stack) + stack->count * sizeof(struct python_frame);
}

/* Never run. It has libbpf link the function, and lends its description to generated programs. */
PROGRAM int weir_program(void *context)
{
	return python_walk(context, 0);
}
