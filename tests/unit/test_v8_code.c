/* V8's objects, laid out by hand in this process, in ways that Node shows only by chance. */
#include "base/clock.h"
#include "languages/javascript/code.h"
#include "unit.h"

#include <sys/mman.h>
#include <unistd.h>

enum {
	MAP = 1,
	STRING,
	CODE,
	INSTRUCTIONS
};

#define TAGGED(object) ((u64)(object) + 1)
/* The second word of a map with this type, or of a string with this length. */
#define SECOND_WORD(number) ((u64)(number) << 32)

TEST(a_string_in_the_code_is_not_taken_for_its_start)
{
	u64 meta_map[] = {TAGGED(meta_map), SECOND_WORD(MAP)};
	u64 string_map[] = {TAGGED(meta_map), SECOND_WORD(STRING)};
	u64 code_map[] = {TAGGED(meta_map), SECOND_WORD(CODE)};
	u64 instructions_map[] = {TAGGED(meta_map), SECOND_WORD(INSTRUCTIONS)};
	u64 string[] = {TAGGED(string_map), SECOND_WORD(INSTRUCTIONS)};
	u64 code[] = {TAGGED(code_map), 0, 512};
	static _Alignas(4096) u64 page[512];
	u64 *holder = page + 2, *instructions = holder + 2, isolate_words[2] = {};

	holder[0] = TAGGED(instructions_map);
	holder[1] = TAGGED(code);
	instructions[8] = TAGGED(string);

	struct v8_layout layout = {
		.at = {.instructions = 16,
		       .instructions_code = 8,
		       .code_flags = 8,
		       .code_size = 16},
		.types = {.code = CODE, .instructions = INSTRUCTIONS, .baseline_kind = 1},
	};
	struct vm vm = {.pid = getpid()};
	struct v8_isolate *isolate = v8_isolate_new(&vm, &layout, (u64)isolate_words);
	const struct v8_code *found = v8_machine_code(isolate, (u64)&instructions[20], clock_now());

	assert_non_null(found);
	assert_int_equal(found->span.start, instructions);
	v8_isolate_free(isolate);
	holder[0] = 0; /* the next test's search may reach this page */
}

/* Whether weir would say what was at an address just before it first looks at an isolate. */
static bool speaks_for_the_past(u64 loaded, u64 time_in_collections)
{
	static _Alignas(4096) u64 page[512];
	u64 isolate_words[] = {0, 0, time_in_collections}, sampled = clock_now();
	struct v8_layout layout = {.collection_clock = 16, .types.instructions = INSTRUCTIONS};
	struct vm vm = {.pid = getpid(), .loaded = loaded};
	struct v8_isolate *isolate = v8_isolate_new(&vm, &layout, (u64)isolate_words);

	v8_isolate_prepare(isolate, sampled);

	bool is_known = v8_machine_code(isolate, (u64)page, sampled);

	v8_isolate_free(isolate);
	return is_known;
}

TEST(a_collection_before_the_first_look_is_not_overlooked)
{
	assert_true(speaks_for_the_past(1, 0));
	assert_false(speaks_for_the_past(1, 4000));
	assert_true(speaks_for_the_past(0, 4000));
}

TEST(code_from_before_a_collection_is_not_trusted_once_the_process_has_gone)
{
	u64 *memory = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct v8_layout layout = {.collection_clock = 16, .types.instructions = INSTRUCTIONS};
	struct vm vm = {.pid = getpid()};
	struct v8_isolate *isolate = v8_isolate_new(&vm, &layout, (u64)memory);

	assert_non_null(v8_machine_code(isolate, (u64)memory, clock_now()));
	memory[2] = 4000;
	v8_isolate_prepare(isolate, clock_now());

	u64 sampled = clock_now();

	v8_isolate_prepare(isolate, sampled);
	munmap(memory, 4096);
	/* Each sample is walked twice. */
	assert_null(v8_machine_code(isolate, (u64)memory, sampled));
	assert_null(v8_machine_code(isolate, (u64)memory, sampled));
	v8_isolate_free(isolate);
}

RUN_TESTS(cmocka_unit_test(a_string_in_the_code_is_not_taken_for_its_start),
	  cmocka_unit_test(a_collection_before_the_first_look_is_not_overlooked),
	  cmocka_unit_test(code_from_before_a_collection_is_not_trusted_once_the_process_has_gone))
