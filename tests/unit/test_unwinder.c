/* Unwinds the test's own stack, on whichever processor it runs, and compares with the real one. */
#include "self.h"
#include "symbols/unwind/unwinder.h"

#include <signal.h>
#include <sys/syscall.h>
#include <ucontext.h>

#define OPAQUE __attribute__((noinline, used))
#define SA_RESTORER 0x04000000

/* Calls its argument from a frame that has a frame pointer and no call frame information. */
void call_without_rules(void (*function)(void));
/* As C libraries other than glibc have it: without rules. */
void return_from_signal(void);

#if defined(__x86_64__)
__asm__(".text\n"
	"call_without_rules: push %rbp; mov %rsp, %rbp; sub $48, %rsp; call *%rdi; leave; ret\n"
	"return_from_signal: mov $15, %rax; syscall\n");
#define REGISTER_MASK 0xff01ffULL
#define SP 7
#define PC 8

static void copy_registers(const mcontext_t *context, u64 *registers)
{
	static const int order[] = {REG_RAX, REG_RBX, REG_RCX, REG_RDX, REG_RSI, REG_RDI,
				    REG_RBP, REG_RSP, REG_RIP, REG_R8,	REG_R9,	 REG_R10,
				    REG_R11, REG_R12, REG_R13, REG_R14, REG_R15};

	for (size_t i = 0; i < ARRAY_SIZE(order); i++)
		registers[i] = context->gregs[order[i]];
}
#else
__asm__(".text\n"
	"call_without_rules: stp x29, x30, [sp, -64]!; mov x29, sp; blr x0\n"
	"ldp x29, x30, [sp], 64; ret\n"
	"return_from_signal: mov x8, 139; svc 0\n");
#define REGISTER_MASK 0x1ffffffffULL
#define SP 31
#define PC 32

static void copy_registers(const mcontext_t *context, u64 *registers)
{
	memcpy(registers, context->regs, sizeof(context->regs));
	registers[SP] = context->sp;
	registers[PC] = context->pc;
}
#endif

extern void *__libc_stack_end;

static struct {
	u64 registers[33];
	u8 stack[64 * KIB];
	size_t stack_size;
	u64 passed[8]; /* addresses that the stack is known to hold, outermost first */
	size_t passed_count;
	u64 frames[1024];
	size_t frame_count;
	bool is_truncated;
} snapshot;

#define NOTE_RETURN_ADDRESS() \
	(snapshot.passed[snapshot.passed_count++] = (uintptr_t)__builtin_return_address(0))
#define NO_TAIL_CALL() __asm__ volatile("" ::: "memory")

OPAQUE __attribute__((no_sanitize_address)) static void take_snapshot(void)
{
	static ucontext_t context;

	NOTE_RETURN_ADDRESS();
	getcontext(&context);
	copy_registers(&context.uc_mcontext, snapshot.registers);

	const volatile u8 *bottom = (const u8 *)(uintptr_t)snapshot.registers[SP];

	snapshot.stack_size =
		MIN(sizeof(snapshot.stack), (size_t)((u8 *)__libc_stack_end - bottom));
	for (size_t i = 0; i < snapshot.stack_size; i++)
		snapshot.stack[i] = bottom[i];
}

static struct error *receive(struct sink *sink, const struct event *event)
{
	const struct frames *frames = &event->sample.user_frames;

	if (event->kind != EVENT_SAMPLE)
		return NULL;
	assert_int_equal(event->sample.user.mask, 0);
	assert_in_range(frames->count, 1, ARRAY_SIZE(snapshot.frames));
	snapshot.is_truncated = word_is_typed(frames->addresses[frames->count - 1]);
	snapshot.frame_count = frames->count - snapshot.is_truncated;
	memcpy(snapshot.frames, frames->addresses, snapshot.frame_count * sizeof(u64));
	return NULL;
}

static void unwind(struct sink *unwinder, size_t stack_size)
{
	AUTO_FREE u8 *stack = xmemdup(snapshot.stack, stack_size);
	struct event event = {
		EVENT_SAMPLE, .pid = SELF_PID,
		.sample.user = {REGISTER_MASK, snapshot.registers, .stack = {stack, stack_size}}};

	assert_ok(sink_event(unwinder, &event));
	assert_int_equal(snapshot.frames[0], snapshot.registers[PC]);
}

static struct sink *start_unwinder(void)
{
	static const struct sink_ops ops = {.event = receive};
	static struct sink receiver = {&ops};
	struct sink *unwinder = unwinder_new(&receiver);

	assert_ok(sink_begin(unwinder, recording_of_self()));
	return unwinder;
}

static void assert_whole_stack(void (*scenario)(void))
{
	AUTO(sink_free) struct sink *unwinder = start_unwinder();

	snapshot.passed_count = 0;
	NOTE_RETURN_ADDRESS();
	scenario();
	unwind(unwinder, snapshot.stack_size);

	size_t missing = snapshot.passed_count;

	for (size_t i = 1; i < snapshot.frame_count && missing; i++)
		missing -= snapshot.frames[i] == snapshot.passed[missing - 1];
	assert_int_equal(missing, 0);
	assert_false(snapshot.is_truncated);
}

OPAQUE static int compare_and_look(const void *a, const void *b)
{
	snapshot.passed_count = 2; /* it may be called again */
	NOTE_RETURN_ADDRESS();
	take_snapshot();
	return 0;
}

OPAQUE static void sort_in_libc(void)
{
	static int numbers[2];

	NOTE_RETURN_ADDRESS();
	qsort(numbers, 2, sizeof(int), compare_and_look);
	NO_TAIL_CALL();
}

TEST(through_libc)
{
	assert_whole_stack(sort_in_libc);
}

OPAQUE static void look(void)
{
	NOTE_RETURN_ADDRESS();
	take_snapshot();
	NO_TAIL_CALL();
}

OPAQUE static void call_bare_code(void)
{
	NOTE_RETURN_ADDRESS();
	call_without_rules(look);
	NO_TAIL_CALL();
}

TEST(through_code_without_rules)
{
	assert_whole_stack(call_bare_code);
}

OPAQUE static void handle(int number, siginfo_t *information, void *context)
{
	u64 interrupted[33];

	copy_registers(&((ucontext_t *)context)->uc_mcontext, interrupted);
	snapshot.passed[snapshot.passed_count++] = interrupted[PC];
	look();
	NO_TAIL_CALL();
}

OPAQUE static void signal_self(void)
{
	NOTE_RETURN_ADDRESS();
	raise(SIGUSR1);
	NO_TAIL_CALL();
}

TEST(through_a_signal_frame_without_rules)
{
	const uintptr_t action[] = {(uintptr_t)handle, SA_SIGINFO | SA_RESTORER,
				    (uintptr_t)return_from_signal, 0};

	assert_int_equal(syscall(SYS_rt_sigaction, SIGUSR1, action, NULL, sizeof(u64)), 0);
	assert_whole_stack(signal_self);
}

TEST(a_shorter_copy_gives_a_prefix)
{
	AUTO(sink_free) struct sink *unwinder = start_unwinder();

	snapshot.passed_count = 0;
	call_bare_code();
	unwind(unwinder, snapshot.stack_size);

	size_t count = snapshot.frame_count;
	AUTO_FREE u64 *whole = xmemdup(snapshot.frames, count * sizeof(u64));

	for (size_t size = 0; size < snapshot.stack_size; size += 7) {
		unwind(unwinder, size);
		assert_in_range(snapshot.frame_count, 1, count);
		assert_int_equal(snapshot.is_truncated, snapshot.frame_count < count);
		assert_memory_equal(snapshot.frames, whole, snapshot.frame_count * sizeof(u64));
	}
}

TEST(a_scrambled_stack_ends)
{
	AUTO(sink_free) struct sink *unwinder = start_unwinder();
	u64 seed = 1;

	snapshot.passed_count = 0;
	call_bare_code();
	for (int i = 0; i < 2000; i++) {
		size_t words = MIN(snapshot.stack_size / sizeof(u64), 100);

		memmove(snapshot.stack + next_random(&seed) % words * sizeof(u64),
			snapshot.stack + next_random(&seed) % words * sizeof(u64), sizeof(u64));
		unwind(unwinder, snapshot.stack_size);
	}
}

RUN_TESTS(cmocka_unit_test(through_libc), cmocka_unit_test(through_code_without_rules),
	  cmocka_unit_test(through_a_signal_frame_without_rules),
	  cmocka_unit_test(a_shorter_copy_gives_a_prefix), cmocka_unit_test(a_scrambled_stack_ends))
