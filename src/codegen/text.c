#include "codegen/text.h"

#include "event/event.h"

#define CUT_MARK "..."
#define UNREADABLE_MARK "<unreadable>"

/* SIZE bytes at OFFSET from the pointer in a slot. */
struct room {
	enum slot pointer;
	s32 offset;
	u32 size;
	bool marks_cut;
};

static struct room add_room(struct program *p, u32 size)
{
	struct room room = {program_add_slots(p, 1), .size = size};

	emit_slot_address(p, R1, program_add_slots(p, ROUND_UP(size, sizeof(u64)) / sizeof(u64)));
	emit_save(p, room.pointer, R1);
	return room;
}

/* The widest access at OFFSET that is aligned and takes at most LEFT bytes. */
static u32 chunk_size(s32 offset, size_t left)
{
	u32 size = sizeof(u64);

	while (size > left || offset & (s32)(size - 1))
		size /= 2;
	return size;
}

/* SIZE bytes of TEXT from FROM on, with NULs after its end. */
static u64 chunk_of(const char *text, size_t from, u32 size)
{
	size_t length = strlen(text);
	u64 chunk = 0;

	if (from < length)
		memcpy(&chunk, text + from, MIN(size, length - from));
	return chunk;
}

static void store_text(struct program *p, struct room room, u32 from, const char *text)
{
	emit_restore(p, R1, room.pointer);
	for (u32 at = from, size; at < room.size; at += size) {
		size = chunk_size(room.offset + (s32)at, room.size - at);
		emit_set(p, R2, chunk_of(text, at - from, size));
		emit_store(p, R1, room.offset + (s32)at, size, R2);
	}
}

static void mark_cut(struct program *p, struct room room)
{
	store_text(p, room, room.size - sizeof(CUT_MARK), CUT_MARK);
}

static void copy_from_memory(struct program *p, const struct expression *string, struct room room)
{
	const struct expression *source = string->operands[0], *limit = string->operands[1];
	enum slot address = program_add_slots(p, 1), length = program_add_slots(p, 1);
	label fits = label_new(p), was_read = label_new(p), whole = label_new(p);

	emit_number(p, source, NO_FAULT);
	emit_save(p, address, R0);
	if (limit)
		emit_number(p, limit, NO_FAULT);
	else
		emit_set(p, R0, room.size);
	emit_save(p, length, R0);
	emit_move(p, R2, R0);
	emit_jump_if(p, R2, BPF_JLT, (s32)room.size, fits);
	emit_set(p, R2, room.size - 1);
	label_place(p, fits);
	emit_alu(p, R2, BPF_ADD, 1);
	emit_restore(p, R1, room.pointer);
	emit_alu(p, R1, BPF_ADD, room.offset);
	emit_restore(p, R3, address);
	emit_read_string(p, memory_of(source), R1, R2, R3);
	emit_jump_if(p, R0, BPF_JSGE, 0, was_read);
	emit_failed_read(p);
	if (room.marks_cut && room.size >= sizeof(UNREADABLE_MARK))
		store_text(p, room, 0, UNREADABLE_MARK);
	emit_jump(p, whole);
	label_place(p, was_read);
	if (room.marks_cut) {
		/* A string that fills the room was cut, unless it ends just there. */
		emit_jump_if(p, R0, BPF_JNE, (s32)room.size, whole);
		emit_restore(p, R0, length);
		emit_jump_if(p, R0, BPF_JLT, (s32)room.size, whole);
		emit_restore(p, R3, address);
		emit_alu(p, R3, BPF_ADD, (s32)room.size - 1);
		emit_read(p, memory_of(source), R3, 1, NO_FAULT);
		emit_jump_if(p, R0, BPF_JEQ, 0, whole);
		mark_cut(p, room);
	}
	label_place(p, whole);
	p->slot_count -= 2;
}

/* The room must have been cleared. */
static void copy_string(struct program *p, const struct expression *string, struct room room)
{
	if (string->operation == OP_STRING) {
		copy_from_memory(p, string, room);
	} else if (string->operation == OP_COMM) {
		emit_restore(p, R1, room.pointer);
		emit_alu(p, R1, BPF_ADD, room.offset);
		emit_set(p, R2, MIN(room.size, COMM_SIZE));
		emit_call(p, BPF_FUNC_get_current_comm);
	} else if (string->operation == OP_TEXT) {
		AUTO_FREE char *start = xstrndup(string->text, room.size - 1);

		store_text(p, room, 0, start);
		if (room.marks_cut && strlen(string->text) >= room.size)
			mark_cut(p, room);
	} else {
		label otherwise = label_new(p), done = label_new(p);

		emit_condition(p, string->operands[0], otherwise);
		copy_string(p, string->operands[1], room);
		emit_jump(p, done);
		label_place(p, otherwise);
		copy_string(p, string->operands[2], room);
		label_place(p, done);
	}
}

static void fill_room(struct program *p, const struct expression *string, struct room room)
{
	store_text(p, room, 0, "");
	copy_string(p, string, room);
}

void emit_string(struct program *p, const struct expression *string, enum slot to, s32 offset,
		 u32 size)
{
	fill_room(p, string, (struct room){to, offset, size, .marks_cut = true});
}

static void compare_start(struct program *p, struct room room, const char *text, u32 length,
			  label unlike)
{
	emit_restore(p, R1, room.pointer);
	for (u32 at = 0, size; at < length; at += size) {
		size = chunk_size((s32)at, length - at);
		emit_load(p, R0, R1, (s32)at, size);
		emit_set(p, R2, chunk_of(text, at, size));
		emit_jump_if_reg(p, R0, BPF_JNE, R2, unlike);
	}
}

static void compare_rooms(struct program *p, struct room left, struct room right, label unlike)
{
	emit_restore(p, R1, left.pointer);
	emit_restore(p, R2, right.pointer);
	for (s32 at = 0; at < (s32)left.size; at += sizeof(u64)) {
		emit_load(p, R3, R1, at, sizeof(u64));
		emit_load(p, R4, R2, at, sizeof(u64));
		emit_jump_if_reg(p, R3, BPF_JNE, R4, unlike);
	}
}

void emit_strings_equal(struct program *p, const struct expression *left,
			const struct expression *right, label unlike)
{
	u32 slot_count = p->slot_count;

	if (right->operation == OP_TEXT) {
		/* One byte more than the literal tells a longer string from it. */
		u32 length = strlen(right->text);
		struct room room = add_room(p, length + 2);

		fill_room(p, left, room);
		compare_start(p, room, right->text, length + 1, unlike);
	} else {
		struct room one = add_room(p, EXPRESSION_STRING_SIZE / 2),
			    other = add_room(p, one.size);

		fill_room(p, left, one);
		fill_room(p, right, other);
		compare_rooms(p, one, other, unlike);
	}
	p->slot_count = slot_count;
}

/*
 * TO = the steps that accept CHARACTER. Clobbers only R4 and R5. It has no branch, as the verifier
 * would follow each one in every turn of the loop; nor a mask of all ones or none, which it takes
 * for a branch.
 */
static void look_up_character(struct program *p, const struct glob *glob, enum reg to,
			      enum reg character)
{
	const u64 usual = glob->accepts[UINT8_MAX];

	emit_set(p, to, usual);
	for (s32 first = 1, end; first < UINT8_MAX; first = end) {
		for (end = first; end < UINT8_MAX && glob->accepts[end] == glob->accepts[first];)
			end++;
		if (glob->accepts[first] == usual)
			continue;
		/* R4 = 1 if first <= character < end, else 0. */
		emit_address(p, R4, character, -first);
		emit_alu(p, R4, BPF_AND, UINT8_MAX);
		emit_alu(p, R4, BPF_SUB, end - first);
		emit_alu(p, R4, BPF_RSH, 63);
		emit_set(p, R5, glob->accepts[first] ^ usual);
		emit_alu_reg(p, R4, BPF_MUL, R5);
		emit_alu_reg(p, to, BPF_XOR, R4);
	}
}

/* Within it, R0 is the automaton's state, and R2 the index of the character. */
static void run_automaton(struct program *p, const struct glob *glob, struct room room,
			  label unlike)
{
	label next = label_new(p), end = label_new(p);

	emit_set(p, R0, 1);
	emit_set(p, R2, strlen(glob->prefix));
	label_place(p, next);
	emit_jump_if(p, R2, BPF_JGE, (s32)room.size, end);
	emit_restore(p, R1, room.pointer);
	emit_alu_reg(p, R1, BPF_ADD, R2);
	emit_load(p, R1, R1, 0, 1);
	emit_jump_if(p, R1, BPF_JEQ, 0, end);
	look_up_character(p, glob, R3, R1);
	emit_alu_reg(p, R3, BPF_AND, R0);
	emit_alu(p, R3, BPF_LSH, 1);
	emit_set(p, R4, glob->stars);
	emit_alu_reg(p, R0, BPF_AND, R4);
	emit_alu_reg(p, R0, BPF_OR, R3);
	emit_alu(p, R2, BPF_ADD, 1);
	emit_jump(p, next);
	label_place(p, end);
	emit_alu(p, R0, BPF_RSH, (s32)glob->steps);
	emit_jump_if(p, R0, BPF_JEQ, 0, unlike);
}

void emit_string_matches(struct program *p, const struct expression *string,
			 const struct glob *glob, label unlike)
{
	u32 slot_count = p->slot_count, length = strlen(glob->prefix);
	bool is_prefix_only = !glob->steps && glob->stars;
	struct room room = add_room(
		p, is_prefix_only ? length + 1 : MAX(length + 1, expression_string_size(string)));

	fill_room(p, string, room);
	compare_start(p, room, glob->prefix, length, unlike);
	if (!is_prefix_only)
		run_automaton(p, glob, room, unlike);
	p->slot_count = slot_count;
}
