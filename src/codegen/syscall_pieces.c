#include "codegen/syscall_pieces.h"

#include "codegen/fetch.h"
#include "codegen/record.h"
#include "syscalls/copies.h"

#define TURN R8 /* of a loop */
#define STEP R0 /* the current one, until a helper is called */
#define IN_STEP(member) STEP, MEMBER(struct copy_step, member)
#define IN_LIST(member) IN_RULE(list.member)

#define HEADER_SIZE ((s32)sizeof(struct piece_header))
/* A string is read with room for its NUL and one more byte, which shows whether it was cut. */
#define STRING_MARGIN 2
#define STATE_OFFSET_MAX ((s32)offsetof(struct syscall_state, rule))

void emit_next_piece(const struct piece_writer *writer, u32 needed, label full)
{
	struct program *p = writer->p;

	emit_load(p, R0, IN_STATE(used));
	emit_jump_if(p, R0, BPF_JGT, (s32)(writer->setup->room - needed), full);
	emit_restore(p, PIECE, SLOT_RECORD);
	emit_alu(p, PIECE, BPF_ADD, (s32)(offsetof(struct record, payload) + writer->start));
	emit_alu_reg(p, PIECE, BPF_ADD, R0);
}

void emit_piece_match(struct program *p, u32 offset, struct bytes bytes)
{
	label differs = label_new(p);

	emit_load(p, R1, IN_PIECE(flags));
	emit_jump_if(p, R1, BPF_JNE, 0, differs);
	emit_load(p, R1, IN_PIECE(size));
	emit_jump_if(p, R1, BPF_JNE, (s32)(offset + bytes.size), differs);
	for (size_t at = 0, width; at < bytes.size; at += width) {
		u64 expected = 0;

		width = bytes.size - at >= sizeof(expected) ? sizeof(expected) : 1;
		memcpy(&expected, bytes.data + at, width);
		emit_load(p, R1, PIECE, HEADER_SIZE + (s32)(offset + at), width);
		emit_set(p, R2, expected);
		emit_jump_if_reg(p, R1, BPF_JNE, R2, differs);
	}
	emit_set_bits(p, IN_STATE(status), CALL_MATCHED);
	label_place(p, differs);
}

static void emit_minimum(struct program *p, enum reg reg, enum reg bound)
{
	label within = label_new(p);

	emit_jump_if_reg(p, reg, BPF_JLE, bound, within);
	emit_move(p, reg, bound);
	label_place(p, within);
}

/* Starts the piece named R1, and lowers the limit in R4 to the room that is left. */
static void emit_piece_begin(const struct piece_writer *writer, label full)
{
	struct program *p = writer->p;

	emit_next_piece(writer, HEADER_SIZE + STRING_MARGIN, full);
	emit_store(p, IN_PIECE(name), R1);
	emit_store_value(p, IN_PIECE(flags), 0);
	emit_set(p, R5, writer->setup->room - HEADER_SIZE - STRING_MARGIN);
	emit_alu_reg(p, R5, BPF_SUB, R0);
	emit_minimum(p, R4, R5);
}

/* Calls HELPER for R2 bytes at R3. The bound is for the verifier. */
static void emit_piece_read(const struct piece_writer *writer, enum bpf_func_id helper,
			    label failed)
{
	struct program *p = writer->p;

	emit_jump_if(p, R2, BPF_JGT, (s32)writer->setup->room, failed);
	emit_store(p, IN_PIECE(size), R2);
	emit_address(p, R1, PIECE, HEADER_SIZE);
	emit_call(p, helper);
	emit_jump_if(p, R0, BPF_JSLT, 0, failed);
}

static void emit_piece_end(struct program *p, label failed)
{
	label sized = label_new(p);

	emit_jump(p, sized);
	label_place(p, failed);
	emit_store_value(p, IN_PIECE(size), 0);
	emit_store_value(p, IN_PIECE(flags), PIECE_UNREADABLE);
	emit_set_bits(p, IN_STATE(status), CALL_INCOMPLETE);
	label_place(p, sized);
	emit_load(p, R1, IN_PIECE(size));
	emit_load(p, R0, IN_STATE(used));
	emit_alu(p, R0, BPF_ADD, HEADER_SIZE);
	emit_alu_reg(p, R0, BPF_ADD, R1);
	emit_store(p, IN_STATE(used), R0);
}

/* Appends the piece named R1: the R2 bytes at R3, but at most R4. */
static void emit_bytes(const struct piece_writer *writer, label full)
{
	struct program *p = writer->p;
	label whole = label_new(p), failed = label_new(p);

	emit_piece_begin(writer, full);
	emit_jump_if_reg(p, R2, BPF_JLE, R4, whole);
	emit_move(p, R2, R4);
	emit_store_value(p, IN_PIECE(flags), PIECE_CUT);
	label_place(p, whole);
	emit_piece_read(writer, BPF_FUNC_probe_read_user, failed);
	emit_piece_end(p, failed);
}

/* Appends the piece named R1: the string at R3, but at most R4 bytes. */
static void emit_string(const struct piece_writer *writer, label full)
{
	struct program *p = writer->p;
	label whole = label_new(p), measured = label_new(p), failed = label_new(p);

	emit_piece_begin(writer, full);
	emit_address(p, R2, R4, STRING_MARGIN);
	emit_piece_read(writer, BPF_FUNC_probe_read_user_str, failed);
	emit_load(p, R1, IN_PIECE(size));
	emit_jump_if_reg(p, R0, BPF_JLT, R1, whole);
	emit_alu(p, R0, BPF_SUB, 1);
	emit_store_value(p, IN_PIECE(flags), PIECE_CUT);
	label_place(p, whole);
	/* The helper counts the NUL, but older kernels give 0 for an empty string. */
	emit_jump_if(p, R0, BPF_JEQ, 0, measured);
	emit_alu(p, R0, BPF_SUB, 1);
	label_place(p, measured);
	emit_store(p, IN_PIECE(size), R0);
	emit_piece_end(p, failed);
}

static void emit_path_matches(const struct piece_writer *writer)
{
	vector_each(path, writer->setup->paths)
		emit_piece_match(writer->p, 0, (struct bytes){(const u8 *)*path, strlen(*path)});
}

/* REG = the SIZE bytes of the state at the offset in REG, unless that is 0. */
static void emit_from_state(struct program *p, enum reg reg, u32 size, label none)
{
	emit_jump_if(p, reg, BPF_JEQ, 0, none);
	emit_jump_if(p, reg, BPF_JGT, STATE_OFFSET_MAX, none);
	emit_alu_reg(p, reg, BPF_ADD, STATE);
	emit_load(p, reg, reg, 0, size);
}

/* Cuts REG down to a word of the call's ABI. Clobbers R5. */
static void emit_to_word(struct program *p, enum reg reg)
{
	label native = label_new(p);

	emit_load(p, R5, IN_RULE(abi));
	emit_jump_if(p, R5, BPF_JEQ, ABI_NATIVE, native);
	emit_extend(p, reg, sizeof(u32), false);
	label_place(p, native);
}

static void emit_command_test(struct program *p, label skipped)
{
	label passed = label_new(p);

	emit_load(p, R1, IN_STEP(command_at));
	emit_from_state(p, R1, sizeof(u32), passed);
	emit_load(p, R2, IN_STEP(command_mask));
	emit_alu_reg(p, R1, BPF_AND, R2);
	emit_load(p, R2, IN_STEP(command_base));
	emit_alu_reg(p, R1, BPF_SUB, R2);
	emit_jump_if(p, R1, BPF_JGT, 63, skipped);
	emit_load(p, R2, IN_STEP(commands));
	emit_alu_reg(p, R2, BPF_RSH, R1);
	emit_alu(p, R2, BPF_AND, 1);
	emit_jump_if(p, R2, BPF_JEQ, 0, skipped);
	label_place(p, passed);
}

/* Reads R4 bytes at R3 into the state's head, which is otherwise zeroed. */
static void emit_head(struct program *p, label done)
{
	const s32 head = offsetof(struct syscall_state, head), size = STATE_OFFSET_MAX - head;

	for (s32 at = 0; at < size; at += sizeof(u64))
		emit_store_value(p, STATE, head + at, sizeof(u64), 0);
	emit_jump_if(p, R3, BPF_JEQ, 0, done);
	emit_jump_if(p, R4, BPF_JGT, size, done);
	emit_address(p, R1, STATE, head);
	emit_move(p, R2, R4);
	emit_call(p, BPF_FUNC_probe_read_user);
	emit_jump_if(p, R0, BPF_JEQ, 0, done);
	emit_set_bits(p, IN_STATE(status), CALL_INCOMPLETE);
}

/* Reads the u32 at R3 + R4 into the state's room, which is otherwise boundless. */
static void emit_room(struct program *p, label done)
{
	emit_alu_reg(p, R3, BPF_ADD, R4);
	emit_read(p, MEMORY_USER, sizeof(u32), done);
	emit_store(p, IN_STATE(room), R0);
}

/* R2 = how many bytes the step is after, if its limit in R4 were no object. */
static void emit_wanted_size(struct program *p)
{
	label fixed = label_new(p), bounded = label_new(p), sized = label_new(p);

	emit_load(p, R2, IN_STEP(count_at));
	emit_from_state(p, R2, sizeof(u32), fixed);
	emit_load(p, R5, IN_STEP(total_at));
	emit_from_state(p, R5, sizeof(u64), bounded);
	emit_minimum(p, R2, R5);
	label_place(p, bounded);
	emit_load(p, R5, IN_STEP(unit_bits));
	emit_alu_reg(p, R2, BPF_MUL, R5);
	emit_alu(p, R2, BPF_ADD, 7);
	emit_alu(p, R2, BPF_RSH, 3);
	emit_jump(p, sized);
	label_place(p, fixed);
	emit_move(p, R2, R4);
	label_place(p, sized);
}

static void emit_current_step(struct program *p)
{
	emit_address(p, STEP, RULE, offsetof(struct syscall_rule, steps));
	emit_alu_reg(p, STEP, BPF_ADD, TURN);
}

static void emit_step(const struct piece_writer *writer, label next)
{
	struct program *p = writer->p;
	label head = label_new(p), room = label_new(p), string = label_new(p);

	emit_need_moment(p, STEP, offsetof(struct copy_step, moments), next);
	emit_command_test(p, next);
	emit_load(p, R3, IN_STEP(address_at));
	emit_from_state(p, R3, sizeof(u64), next);
	emit_to_word(p, R3);
	emit_load(p, R1, IN_STEP(piece));
	emit_load(p, R4, IN_STEP(limit));
	emit_load(p, R5, IN_STEP(kind));
	emit_jump_if(p, R5, BPF_JEQ, COPY_HEAD, head);
	emit_jump_if(p, R3, BPF_JEQ, 0, next);
	emit_jump_if(p, R5, BPF_JEQ, COPY_ROOM, room);
	emit_jump_if(p, R5, BPF_JNE, COPY_BYTES, string);
	emit_wanted_size(p);
	emit_bytes(writer, next);
	emit_jump(p, next);

	label_place(p, head);
	emit_head(p, next);
	emit_jump(p, next);

	label_place(p, room);
	emit_room(p, next);
	emit_jump(p, next);

	label_place(p, string);
	emit_string(writer, next);
	if (writer->setup->paths) {
		emit_current_step(p);
		emit_load(p, R5, IN_STEP(kind));
		emit_jump_if(p, R5, BPF_JNE, COPY_PATH, next);
		emit_path_matches(writer);
	}
}

static void emit_steps(const struct piece_writer *writer)
{
	struct program *p = writer->p;
	label again = label_new(p), next = label_new(p), done = label_new(p);

	emit_set(p, TURN, 0);
	label_place(p, again);
	emit_current_step(p);
	emit_load(p, R1, IN_STEP(moments));
	emit_jump_if(p, R1, BPF_JEQ, 0, done);
	emit_step(writer, next);
	label_place(p, next);
	emit_alu(p, TURN, BPF_ADD, sizeof(struct copy_step));
	emit_jump_if(p, TURN, BPF_JLT, COPY_STEPS_MAX * sizeof(struct copy_step), again);
	label_place(p, done);
}

/* R0 = word INDEX of the current item of the list, whose items have WORDS each. */
static void emit_list_word(struct program *p, s32 words, s32 index, label failed)
{
	emit_load(p, R3, IN_LIST(address_at));
	emit_from_state(p, R3, sizeof(u64), failed);
	emit_to_word(p, R3);
	emit_load(p, R2, IN_LIST(unit_bits));
	emit_alu(p, R2, BPF_RSH, 3);
	emit_jump_if(p, R2, BPF_JGT, sizeof(u64), failed);
	emit_move(p, R1, TURN);
	emit_alu(p, R1, BPF_MUL, words);
	emit_alu(p, R1, BPF_ADD, index);
	emit_alu_reg(p, R1, BPF_MUL, R2);
	emit_alu_reg(p, R3, BPF_ADD, R1);
	emit_store_value(p, IN_STATE(word), 0);
	emit_address(p, R1, STATE, offsetof(struct syscall_state, word));
	emit_call(p, BPF_FUNC_probe_read_user);
	emit_jump_if(p, R0, BPF_JNE, 0, failed);
	emit_load(p, R0, IN_STATE(word));
}

/* R1 = the name of PART of the list's argument. */
static void emit_list_part(struct program *p, enum piece_part part)
{
	emit_load(p, R1, IN_LIST(piece));
	emit_alu(p, R1, BPF_XOR, PART_ELEMENT ^ part);
}

static void emit_argv(const struct piece_writer *writer, label done)
{
	struct program *p = writer->p;
	label again = label_new(p), ended = label_new(p), failed = label_new(p),
	      mark = label_new(p);

	label_place(p, again);
	emit_list_word(p, 1, 0, failed);
	emit_jump_if(p, R0, BPF_JEQ, 0, ended);
	emit_jump_if(p, TURN, BPF_JGE, (s32)writer->setup->argv_limit, done);
	emit_move(p, R3, R0);
	emit_load(p, R1, IN_LIST(piece));
	emit_load(p, R4, IN_LIST(limit));
	emit_string(writer, done);
	emit_alu(p, TURN, BPF_ADD, 1);
	emit_jump(p, again);

	/* The end is marked with a copy of nothing, or of a byte that cannot be read. */
	label_place(p, ended);
	emit_set(p, R2, 0);
	emit_jump(p, mark);
	label_place(p, failed);
	emit_set(p, R2, 1);
	label_place(p, mark);
	emit_list_part(p, PART_END);
	emit_set(p, R3, 0);
	emit_move(p, R4, R2);
	emit_bytes(writer, done);
}

static void emit_vectors(const struct piece_writer *writer, label done)
{
	struct program *p = writer->p;
	label again = label_new(p);

	emit_store_value(p, IN_STATE(remaining), -1);
	emit_load(p, R1, IN_LIST(total_at));
	emit_from_state(p, R1, sizeof(u32), again);
	emit_store(p, IN_STATE(remaining), R1);

	label_place(p, again);
	emit_load(p, R1, IN_LIST(count_at));
	emit_from_state(p, R1, sizeof(u32), done);
	emit_jump_if_reg(p, R1, BPF_JLE, TURN, done);
	emit_list_word(p, 2, 0, done);
	emit_move(p, PIECE, R0);
	emit_list_word(p, 2, 1, done);
	emit_move(p, R2, R0);
	emit_move(p, R3, PIECE);
	emit_load(p, R4, IN_STATE(remaining));
	emit_minimum(p, R2, R4);
	emit_alu_reg(p, R4, BPF_SUB, R2);
	emit_store(p, IN_STATE(remaining), R4);
	emit_load(p, R1, IN_LIST(piece));
	emit_load(p, R4, IN_LIST(limit));
	emit_bytes(writer, done);
	emit_alu(p, TURN, BPF_ADD, 1);
	emit_jump_if(p, TURN, BPF_JLT, ITEMS_MAX, again);
}

static void emit_list(const struct piece_writer *writer, enum copy_kind kind,
		      void (*emit_items)(const struct piece_writer *, label))
{
	struct program *p = writer->p;
	label done = label_new(p);

	emit_load(p, R1, IN_LIST(kind));
	emit_jump_if(p, R1, BPF_JNE, kind, done);
	emit_need_moment(p, RULE, offsetof(struct syscall_rule, list.moments), done);
	emit_set(p, TURN, 0);
	emit_items(writer, done);
	label_place(p, done);
}

void emit_copies(const struct piece_writer *writer)
{
	emit_steps(writer);
	if (writer->setup->copies_argv)
		emit_list(writer, COPY_ARGV, emit_argv);
	if (writer->setup->copies_vectors)
		emit_list(writer, COPY_VECTORS, emit_vectors);
}

/* R3 = a member of the current task's mm_struct. */
static void emit_memory_member(struct program *p, const char *member)
{
	emit_call(p, BPF_FUNC_get_current_task_btf);
	emit_load(p, R3, R0, program_offset(p, "task_struct", "mm"), sizeof(u64));
	emit_load(p, R3, R3, program_offset(p, "mm_struct", member), sizeof(u64));
}

void emit_new_program(const struct piece_writer *writer)
{
	struct program *p = writer->p;
	label full = label_new(p);

	/* The kernel leaves the path behind the environment. */
	emit_memory_member(p, "env_end");
	emit_load(p, R1, IN_RULE(steps[0].piece));
	emit_set(p, R4, PATH_SIZE_MAX);
	emit_string(writer, full);
	if (writer->setup->paths)
		emit_path_matches(writer);

	emit_memory_member(p, "arg_end");
	emit_move(p, TURN, R3);
	emit_memory_member(p, "arg_start");
	emit_move(p, R2, TURN);
	emit_alu_reg(p, R2, BPF_SUB, R3);
	emit_list_part(p, PART_NEW_ARGV);
	emit_load(p, R4, IN_LIST(limit));
	emit_alu(p, R4, BPF_MUL, (s32)writer->setup->argv_limit);
	emit_bytes(writer, full);
	label_place(p, full);
}
