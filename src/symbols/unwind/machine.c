#include "symbols/unwind/machine.h"

#include "base/text.h"

#if defined(__aarch64__)
#define THIS_ARCHITECTURE "aarch64"
#else
#define THIS_ARCHITECTURE "x86_64"
#endif

static const struct landmark x86_64_landmarks[] = {
	{"\x48\xc7\xc0\x0f\0\0\0\x0f\x05", 9, true}, /* mov $15, %rax; syscall */
	/* test %rax, %rax; jl error; jz child; ret. glibc ends the rules of clone before this. */
	{"\x48\x85\xc0\x7c\0\x74\x01\xc3", 8, .follows_clone = true, .ignored = 0xffULL << 32},
	{"\xf3\x0f\x1e\xfa", 4},	  /* endbr64 */
	{"\x55", 1},			  /* push %rbp */
	{"\x48\x89\xe5", 3, .pushed = 1}, /* mov %rsp, %rbp */
	{"\xc3", 1},			  /* ret */
	{},
};

static const struct machine x86_64 = {
	.word_size = 8,
	.register_count = 17,
	.sp = 7,
	.fp = 6,
	.pc = 16,
	.breakpoint_step = 1,
	.address_mask = UINT64_MAX,
	.perf_numbers = (const u8[]){0, 3, 2, 1, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23, 8},
	.signal_context = 40,
	.signal_slots = (const u8[]){13, 12, 14, 11, 9, 8, 10, 15, 0, 1, 2, 3, 4, 5, 6, 7, 16},
	.landmarks = x86_64_landmarks,
};

static const struct landmark x86_32_landmarks[] = {
	{"\x55", 1},		      /* push %ebp */
	{"\x89\xe5", 2, .pushed = 1}, /* mov %esp, %ebp */
	{"\xc3", 1},		      /* ret */
	{},
};

static const struct machine x86_32 = {
	.word_size = 4,
	.register_count = 9,
	.sp = 4,
	.fp = 5,
	.pc = 8,
	.breakpoint_step = 1,
	.address_mask = UINT32_MAX,
	.perf_numbers = (const u8[]){0, 2, 3, 1, 7, 6, 4, 5, 8},
	.landmarks = x86_32_landmarks,
};

static const struct landmark aarch64_landmarks[] = {
	{"\x68\x11\x80\xd2\x01\0\0\xd4", 8, true},    /* mov x8, 139; svc 0 */
	{"\xfd\x7b\x80\xa9", 4, .ignored = 0x3f8000}, /* stp x29, x30, [sp, -N]! */
	{"\xc0\x03\x5f\xd6", 4},		      /* ret */
	{},
};

static const u8 in_order[REGISTERS_MAX] = {0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10,
					   11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21,
					   22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32};

static const struct machine aarch64 = {
	.word_size = 8,
	.register_count = 33,
	.sp = 31,
	.fp = 29,
	.pc = 32,
	.link = 30,
	.address_mask = (1ULL << 48) - 1,
	.perf_numbers = in_order,
	.signal_context = 312,
	.signal_slots = in_order,
	.landmarks = aarch64_landmarks,
};

const struct machine *machine_named(const char *architecture, bool is_32_bit)
{
	architecture = architecture ?: THIS_ARCHITECTURE;
	if (text_is(architecture, "x86_64"))
		return is_32_bit ? &x86_32 : &x86_64;
	return text_is(architecture, "aarch64") && !is_32_bit ? &aarch64 : NULL;
}

const struct landmark *machine_landmark(const struct machine *machine, const u8 *code)
{
	for (const struct landmark *landmark = machine->landmarks; landmark->code; landmark++) {
		u8 masked[LANDMARK_SIZE];

		for (int i = 0; i < LANDMARK_SIZE; i++)
			masked[i] = i < 8 ? code[i] & ~(landmark->ignored >> 8 * i) : code[i];
		if (!memcmp(masked, landmark->code, landmark->size))
			return landmark;
	}
	return NULL;
}
