#include "probe/registers.h"

#include "base/text.h"

#define WORD(index) (8 * (index))

#if defined(__x86_64__)

enum {
	R15 = WORD(0),
	R14 = WORD(1),
	R13 = WORD(2),
	R12 = WORD(3),
	BP = WORD(4),
	BX = WORD(5),
	R11 = WORD(6),
	R10 = WORD(7),
	R9 = WORD(8),
	R8 = WORD(9),
	AX = WORD(10),
	CX = WORD(11),
	DX = WORD(12),
	SI = WORD(13),
	DI = WORD(14),
	ORIGINAL_AX = WORD(15),
	IP = WORD(16),
	SP = WORD(19),
};

const s32 register_sp = SP, register_ip = IP, register_syscall_number = ORIGINAL_AX;
const char syscall_entry_prefix[] = "__x64_sys_";

static const s32 dwarf_64[] = {AX, DX, CX,  BX,	 SI,  DI,  BP,	SP,
			       R8, R9, R10, R11, R12, R13, R14, R15};
static const s32 dwarf_32[] = {AX, CX, DX, BX, SP, BP, SI, DI};

const struct convention c_convention = {
	.word_size = 8,
	.argument_count = 6,
	.arguments = {DI, SI, DX, CX, R8, R9},
	.result = AX,
	.link = NO_REGISTER,
	.result_address_is_first = true,
	.large_records_on_stack = true,
	.dwarf_registers = dwarf_64,
	.dwarf_register_count = ARRAY_SIZE(dwarf_64),
};

const struct convention go_convention = {
	.word_size = 8,
	.argument_count = 9,
	.arguments = {AX, BX, CX, DI, SI, R8, R9, R10, R11},
	.result = AX,
	.link = NO_REGISTER,
	.goroutine = R14,
	.dwarf_registers = dwarf_64,
	.dwarf_register_count = ARRAY_SIZE(dwarf_64),
};

static const struct convention i386_convention = {
	.word_size = 4,
	.result = AX,
	.link = NO_REGISTER,
	.result_address_is_first = true,
	.large_records_on_stack = true,
	.dwarf_registers = dwarf_32,
	.dwarf_register_count = ARRAY_SIZE(dwarf_32),
};

const struct convention *convention_for(u32 machine)
{
	if (machine == EM_386)
		return &i386_convention;
	return machine == EM_X86_64 ? &c_convention : NULL;
}

s32 register_of_syscall_argument(size_t index, bool has_returned)
{
	return (const s32[]){DI, SI, DX, R10, R8, R9}[index];
}

s32 register_named(const char *name)
{
	static const struct {
		const char *names;
		s32 offset;
	} all[] = {
		{" rax eax ax al ", AX},
		{" rbx ebx bx bl ", BX},
		{" rcx ecx cx cl ", CX},
		{" rdx edx dx dl ", DX},
		{" rsi esi si sil ", SI},
		{" rdi edi di dil ", DI},
		{" rbp ebp bp bpl ", BP},
		{" rsp esp sp spl ", SP},
		{" rip eip ip ", IP},
		{" r8 r8d r8w r8b ", R8},
		{" r9 r9d r9w r9b ", R9},
		{" r10 r10d r10w r10b ", R10},
		{" r11 r11d r11w r11b ", R11},
		{" r12 r12d r12w r12b ", R12},
		{" r13 r13d r13w r13b ", R13},
		{" r14 r14d r14w r14b ", R14},
		{" r15 r15d r15w r15b ", R15},
		{" ah ", AX + 1},
		{" bh ", BX + 1},
		{" ch ", CX + 1},
		{" dh ", DX + 1},
	};
	AUTO_FREE char *word = xasprintf(" %s ", name);

	for (size_t i = 0; i < ARRAY_SIZE(all); i++)
		if (strstr(all[i].names, word))
			return all[i].offset;
	return NO_REGISTER;
}

#elif defined(__aarch64__)

#define EIGHT_FROM(n)                                                                       \
	WORD(n), WORD((n) + 1), WORD((n) + 2), WORD((n) + 3), WORD((n) + 4), WORD((n) + 5), \
		WORD((n) + 6), WORD((n) + 7)
#define ORIGINAL_X0 WORD(34)

const s32 register_sp = WORD(31), register_ip = WORD(32), register_syscall_number = WORD(35);
const char syscall_entry_prefix[] = "__arm64_sys_";

static const s32 dwarf[] = {EIGHT_FROM(0), EIGHT_FROM(8), EIGHT_FROM(16), EIGHT_FROM(24)};

const struct convention c_convention = {
	.word_size = 8,
	.argument_count = 8,
	.arguments = {EIGHT_FROM(0)},
	.result = WORD(0),
	.link = WORD(30),
	.dwarf_registers = dwarf,
	.dwarf_register_count = ARRAY_SIZE(dwarf),
};

const struct convention go_convention = {
	.word_size = 8,
	.argument_count = 16,
	.arguments = {EIGHT_FROM(0), EIGHT_FROM(8)},
	.result = WORD(0),
	.link = WORD(30),
	.goroutine = WORD(28),
	.dwarf_registers = dwarf,
	.dwarf_register_count = ARRAY_SIZE(dwarf),
};

const struct convention *convention_for(u32 machine)
{
	return machine == EM_AARCH64 ? &c_convention : NULL;
}

s32 register_of_syscall_argument(size_t index, bool has_returned)
{
	return has_returned && !index ? ORIGINAL_X0 : WORD(index);
}

s32 register_named(const char *name)
{
	char *end;

	if (text_is(name, "sp"))
		return register_sp;
	if ((*name != 'x' && *name != 'w') || !name[1])
		return NO_REGISTER;

	u64 number = strtoul(name + 1, &end, 10);

	return *end || number > 30 ? NO_REGISTER : (s32)WORD(number);
}

#endif

static u32 return_address_size(const struct convention *convention)
{
	return convention->link == NO_REGISTER ? convention->word_size : 0;
}

struct value_location convention_argument(const struct convention *convention, size_t index)
{
	if (index < convention->argument_count)
		return in_register(convention->arguments[index]);
	return (struct value_location){
		LOCATION_MEMORY,
		register_sp,
		.addend = return_address_size(convention) +
			  (index - convention->argument_count) * convention->word_size,
	};
}

struct value_location convention_caller(const struct convention *convention)
{
	if (convention->link != NO_REGISTER)
		return in_register(convention->link);
	return (struct value_location){LOCATION_MEMORY, register_sp, .size = convention->word_size};
}

struct value_location convention_frame(const struct convention *convention, bool has_returned)
{
	return (struct value_location){
		LOCATION_CONTEXT, register_sp,
		.addend = has_returned ? -(s64)return_address_size(convention) : 0};
}
