#include "base/file.h"
#include "scriptlet/object.h"
#include "unit.h"

#define FIXTURE "tests/fixtures/every_helper.v1.o"

#define SET(reg, value)                                          \
	{                                                        \
		BPF_ALU64 | BPF_MOV | BPF_K, reg, .imm = (value) \
	}
#define MOVE(to, from)                                \
	{                                             \
		BPF_ALU64 | BPF_MOV | BPF_X, to, from \
	}
#define ADD(reg, value)                                          \
	{                                                        \
		BPF_ALU64 | BPF_ADD | BPF_K, reg, .imm = (value) \
	}
#define MAP(reg, index)                                                       \
	{BPF_LD | BPF_IMM | BPF_DW, reg, BPF_PSEUDO_MAP_IDX, .imm = (index)}, \
	{                                                                     \
	}
#define SPILL(offset, reg)                                  \
	{                                                   \
		BPF_STX | BPF_MEM | BPF_DW, 10, reg, offset \
	}
#define FILL(reg, offset)                                   \
	{                                                   \
		BPF_LDX | BPF_MEM | BPF_DW, reg, 10, offset \
	}
#define IF_ZERO(reg, distance)                                    \
	{                                                         \
		BPF_JMP | BPF_JEQ | BPF_K, reg, .off = (distance) \
	}
#define CALL(helper)                                         \
	{                                                    \
		BPF_JMP | BPF_CALL, .imm = BPF_FUNC_##helper \
	}
#define EXIT                       \
	{                          \
		BPF_JMP | BPF_EXIT \
	}

#define FIND_CALLS(calls, ...)                         \
	SCOPED(calls_deinit) call_vector calls = {};   \
	const struct bpf_insn code_[] = {__VA_ARGS__}; \
	calls_find(code_, ARRAY_SIZE(code_), &calls)

TEST(only_what_holds_on_every_path_is_known)
{
	FIND_CALLS(calls, MAP(1, 3), SET(2, 8), SET(3, 1), IF_ZERO(6, 3), SET(2, 8), SET(3, 2),
		   SET(4, 0), CALL(ringbuf_output), EXIT);
	const struct known *arguments = calls.items[0].arguments;

	assert_int_equal(calls.count, 1);
	assert_true(call_may_use(&calls.items[0], BPF_MAP_TYPE_RINGBUF, 3));
	assert_false(call_may_use(&calls.items[0], BPF_MAP_TYPE_RINGBUF, 2));
	assert_true(arguments[1].kind == KNOWN_NUMBER && arguments[1].value == 8);
	assert_int_equal(arguments[2].kind, KNOWN_NOTHING);
	assert_int_equal(arguments[3].kind, KNOWN_UNSET);
}

TEST(a_loop_changes_what_its_first_turn_knew)
{
	FIND_CALLS(calls, SET(6, 8), MOVE(2, 6), CALL(ringbuf_reserve), ADD(6, 8), IF_ZERO(0, -4),
		   EXIT);

	assert_int_equal(calls.count, 1);
	assert_int_equal(calls.items[0].arguments[1].kind, KNOWN_NOTHING);
}

TEST(a_spilled_map_is_known_but_a_number_that_a_helper_may_change_is_not)
{
	FIND_CALLS(calls, MAP(1, 5), SPILL(-8, 1), SET(1, 4), SPILL(-16, 1), CALL(probe_read),
		   FILL(1, -8), FILL(2, -16), CALL(ringbuf_reserve), EXIT);
	const struct known *arguments = calls.items[0].arguments;

	assert_true(arguments[0].kind == KNOWN_MAP && arguments[0].value == 5);
	assert_int_equal(arguments[1].kind, KNOWN_NOTHING);
}

TEST(a_format_is_read_from_the_stack_of_its_own_function)
{
	FIND_CALLS(calls, SET(1, '%' | 'd' << 8), SPILL(-8, 1), MOVE(1, 10), ADD(1, -8),
		   CALL(trace_printk), EXIT, MOVE(1, 10), ADD(1, -8), CALL(trace_printk), EXIT);

	assert_int_equal(calls.count, 2);
	assert_string_equal(calls.items[0].format, "%d");
	assert_null(calls.items[1].format);
}

#define RETURNS_ONLY_ZERO(...)                                   \
	code_returns_only_zero((struct bpf_insn[]){__VA_ARGS__}, \
			       ARRAY_SIZE(((struct bpf_insn[]){__VA_ARGS__})))

TEST(a_program_keeps_no_hits_only_if_every_path_returns_zero)
{
	assert_true(
		RETURNS_ONLY_ZERO(SET(6, 0), IF_ZERO(1, 1), CALL(ktime_get_ns), MOVE(0, 6), EXIT));
	assert_false(RETURNS_ONLY_ZERO(SET(0, 0), IF_ZERO(1, 1), SET(0, 1), EXIT));
	assert_false(RETURNS_ONLY_ZERO(SET(0, 0), CALL(ktime_get_ns), EXIT));
	assert_false(
		RETURNS_ONLY_ZERO(SET(0, 0), IF_ZERO(1, 1), EXIT, ADD(0, 1), IF_ZERO(2, -4), EXIT));
}

TEST(an_object_tells_its_programs_and_declarations)
{
	AUTO(scriptlet_object_free) struct scriptlet_object *object = NULL;
	struct buffer file = {};

	assert_ok(file_read(FIXTURE, MIB, &file));
	assert_ok(scriptlet_object_open(&file, &object));
	assert_int_equal(object->programs.count, 2);
	assert_string_equal(object->programs.items[0].section, "tp/syscalls/sys_enter_lseek");
	assert_int_equal(object->channels.count, 4);
	assert_string_equal(object->histograms.items[0].name, "values");
	assert_true(object->operations & OPERATION_BIT(WEIR_STUB_STOP));
	assert_false(object->operations & OPERATION_BIT(WEIR_STUB_SAMPLING));
}

TEST(an_object_that_is_cut_short_is_refused)
{
	SCOPED(buffer_deinit) struct buffer whole = {};

	assert_ok(file_read(FIXTURE, MIB, &whole));
	for (size_t size = 0; size < whole.size; size += 37) {
		struct scriptlet_object *object = NULL;
		struct buffer file = {};

		buffer_add(&file, whole.data, size);
		assert_fails(scriptlet_object_open(&file, &object), "it is ");
	}
}

RUN_TESTS(cmocka_unit_test(only_what_holds_on_every_path_is_known),
	  cmocka_unit_test(a_loop_changes_what_its_first_turn_knew),
	  cmocka_unit_test(a_spilled_map_is_known_but_a_number_that_a_helper_may_change_is_not),
	  cmocka_unit_test(a_format_is_read_from_the_stack_of_its_own_function),
	  cmocka_unit_test(a_program_keeps_no_hits_only_if_every_path_returns_zero),
	  cmocka_unit_test(an_object_tells_its_programs_and_declarations),
	  cmocka_unit_test(an_object_that_is_cut_short_is_refused))
