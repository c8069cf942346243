#include "probe/user/machine_code.h"

#include "base/cursor.h"

#define FUNCTION_SIZE_MAX (16 * MIB)

#if defined(__x86_64__)

#include <capstone.h>

static bool leaves_frame(const cs_insn *decoded)
{
	const cs_x86_op *first = &decoded->detail->x86.operands[0];

	return decoded->id == X86_INS_POP || decoded->id == X86_INS_LEAVE ||
	       (decoded->id == X86_INS_ADD && first->type == X86_OP_REG &&
		first->reg == X86_REG_RSP);
}

static struct instruction classify(csh handle, const cs_insn *decoded, bool may_be_exit)
{
	const cs_x86_op *operands = decoded->detail->x86.operands;
	struct instruction instruction = {decoded->address};

	if (decoded->id == X86_INS_RET) {
		instruction.flow = FLOW_RETURN;
	} else if (decoded->id == X86_INS_CALL && operands[0].type == X86_OP_IMM) {
		instruction.flow = FLOW_CALL;
		instruction.target = operands[0].imm;
	} else if (decoded->id == X86_INS_LEA && operands[1].mem.base == X86_REG_RIP) {
		instruction.flow = FLOW_ADDRESS;
		instruction.target = decoded->address + decoded->size + operands[1].mem.disp;
	} else if (decoded->id == X86_INS_MOV && operands[1].type == X86_OP_IMM) {
		instruction.flow = FLOW_ADDRESS;
		instruction.target = operands[1].imm;
	} else if (cs_insn_group(handle, decoded, CS_GRP_JUMP) && operands[0].type == X86_OP_IMM) {
		instruction.flow = decoded->id == X86_INS_JMP ? FLOW_JUMP : FLOW_BRANCH;
		instruction.target = operands[0].imm;
	} else if (decoded->id == X86_INS_JMP &&
		   (may_be_exit || (operands[0].type == X86_OP_MEM && !operands[0].mem.index))) {
		instruction.flow = FLOW_COMPUTED_EXIT;
	}
	instruction.is_inert = decoded->id == X86_INS_ENDBR64 || decoded->id == X86_INS_ENDBR32 ||
			       decoded->id == X86_INS_TEST || decoded->id == X86_INS_CMP;
	instruction.is_emulated = instruction.flow == FLOW_JUMP ||
				  instruction.flow == FLOW_BRANCH ||
				  (decoded->id == X86_INS_PUSH && operands[0].type == X86_OP_REG);
	return instruction;
}

/*
 * The length of a VEX or EVEX instruction, else 0. Capstone 4 lacks much of AVX-512, and as these
 * never jump, their length is all that matters.
 */
static size_t vector_instruction_length(const u8 *code, size_t size)
{
	struct cursor cursor = cursor_over(code, size);
	u8 escape = cursor_read(&cursor, u8), first = cursor_read(&cursor, u8);

	if (escape != 0xc5 && escape != 0xc4 && escape != 0x62)
		return 0;

	u8 map = escape == 0xc5 ? 1 : first & 7;

	cursor_take(&cursor, escape == 0xc5 ? 0 : escape == 0xc4 ? 1 : 2);

	u8 opcode = cursor_read(&cursor, u8);
	bool is_bare = map == 1 && opcode == 0x77; /* vzeroupper */
	u8 operands = is_bare ? 0xc0 : cursor_read(&cursor, u8), mode = operands >> 6;
	u8 base = mode != 3 && (operands & 7) == 4 ? cursor_read(&cursor, u8) & 7 : operands & 7;

	cursor_take(&cursor, mode == 1 ? 1 : mode == 2 || (mode == 0 && base == 5) ? 4 : 0);
	if (map == 3 || (map == 1 && opcode && strchr("\x70\x71\x72\x73\xc2\xc4\xc5\xc6", opcode)))
		cursor_take(&cursor, 1);
	return cursor.overrun ? 0 : size - cursor.left;
}

/* Returns the address at which it stopped. */
static u64 decode(u32 machine, const u8 *code, size_t size, u64 address,
		  instruction_vector *instructions)
{
	bool frame_left = false;
	csh handle;

	if (cs_open(CS_ARCH_X86, machine == EM_386 ? CS_MODE_32 : CS_MODE_64, &handle))
		return address;
	cs_option(handle, CS_OPT_DETAIL, CS_OPT_ON);

	cs_insn *decoded = cs_malloc(handle);
	uint64_t at = address;

	while (decoded && size) {
		size_t length = machine == EM_386 ? 0 : vector_instruction_length(code, size);

		if (length) {
			vector_push(instructions, {at});
			code += length;
			size -= length;
			at += length;
		} else if (cs_disasm_iter(handle, &code, &size, &at, decoded)) {
			vector_push(instructions, classify(handle, decoded, frame_left));
			frame_left = leaves_frame(decoded);
		} else {
			break;
		}
	}
	if (decoded)
		cs_free(decoded, 1);
	cs_close(&handle);
	return at;
}

#elif defined(__aarch64__)

static s64 signed_bits(u32 word, int lowest, int count)
{
	return (s64)((u64)word << (64 - lowest - count)) >> (64 - count);
}

/* PAGES holds what the latest adrp put in each register. */
static struct instruction classify(u32 word, u64 address, u64 *pages)
{
	u32 destination = word & 31, source = word >> 5 & 31;

	if ((word & 0xfffffc1f) == 0xd65f0000 || (word & 0xfffffbff) == 0xd65f0bff)
		return (struct instruction){address, FLOW_RETURN};
	if ((word & 0x7c000000) == 0x14000000)
		return (struct instruction){address, word >> 31 ? FLOW_CALL : FLOW_JUMP,
					    address + 4 * signed_bits(word, 0, 26)};
	if ((word & 0xff000010) == 0x54000000 || (word & 0x7e000000) == 0x34000000)
		return (struct instruction){address, FLOW_BRANCH,
					    address + 4 * signed_bits(word, 5, 19)};
	if ((word & 0x7e000000) == 0x36000000)
		return (struct instruction){address, FLOW_BRANCH,
					    address + 4 * signed_bits(word, 5, 14)};
	/* Compilers keep x16 and x17 for tail calls. */
	if ((word & 0xfffffc1f) == 0xd61f0000 && (source == 16 || source == 17))
		return (struct instruction){address, FLOW_COMPUTED_EXIT};
	if ((word & 0xffc00000) == 0x91000000 && pages[source])
		return (struct instruction){address, FLOW_ADDRESS,
					    pages[source] + (word >> 10 & 0xfff)};
	if ((word & 0x9f000000) == 0x90000000)
		pages[destination] = (address & ~0xfffULL) +
				     4096 * (4 * signed_bits(word, 5, 19) + (word >> 29 & 3));
	return (struct instruction){address};
}

static u64 decode(u32 machine, const u8 *code, size_t size, u64 address,
		  instruction_vector *instructions)
{
	u64 pages[32] = {};

	for (u32 word; size >= sizeof(word); code += sizeof(word), size -= sizeof(word)) {
		memcpy(&word, code, sizeof(word));
		vector_push(instructions, classify(word, address, pages));
		address += sizeof(word);
	}
	return address;
}

#endif

struct error *code_decode(const struct elf_file *file, const struct symbol *function,
			  instruction_vector *instructions)
{
	if (function->size_is_guessed || !function->size || function->size > FUNCTION_SIZE_MAX)
		return error_new("the file does not say where %s ends", function->name);

	AUTO_FREE u8 *code = xmalloc(function->size);

	if (!elf_file_read(file, function->address, code, function->size))
		return error_new("the file has no code for %s", function->name);

	u64 end = decode(file->header.e_machine, code, function->size, function->address,
			 instructions);

	if (end != function->address + function->size)
		return error_new("cannot decode the instruction at %s+0x%llx", function->name,
				 end - function->address);
	return NULL;
}

u32 code_entry_skip(const struct elf_file *file, const struct symbol *function)
{
	SCOPED(vector_deinit) instruction_vector code = {};
	AUTO(error_free) struct error *undecoded = code_decode(file, function, &code);
	size_t first = 0;

	while (first < code.count && code.items[first].is_inert)
		first++;
	if (undecoded || first == code.count || !code.items[first].is_emulated)
		return 0;

	u32 skip = code.items[first].address - function->address;

	/* A loop may start among them. */
	vector_each(instruction, &code)
		if (instruction->target - (function->address + 1) < skip)
			return 0;
	return skip;
}
