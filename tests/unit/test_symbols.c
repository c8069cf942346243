/* Ranges, symbol tables, tasks, and names in the test's own executable. */
#include "base/text.h"
#include "self.h"
#include "symbols/demangle.h"
#include "symbols/elf/plt.h"
#include "symbols/symbolizer.h"
#include "symbols/tasks.h"

#include <termios.h>

static struct recording no_recording;

TEST(ranges_agree_with_an_array)
{
	SCOPED(ranges_deinit) struct ranges ranges = {};
	u64 model[200] = {}, seed = 7;

	for (u64 value = 1; value < 500; value++) {
		u64 start = next_random(&seed) % 170, end = start + next_random(&seed) % 30;

		ranges_put(&ranges, (struct range){start, end, value});
		while (start < end)
			model[start++] = value;

		SCOPED(ranges_deinit) struct ranges copy = ranges_copy(&ranges);

		for (size_t i = 0; i < ARRAY_SIZE(model); i++)
			assert_int_equal(ranges_at(&copy, i) ? ranges_at(&copy, i)->value : 0,
					 model[i]);
	}
	assert_null(ranges_at(&ranges, UINT64_MAX));
}

TEST(the_best_name_wins_and_gaps_have_none)
{
	SCOPED(symbol_table_deinit) struct symbol_table table = {};
	static const struct symbol symbols[] = {
		{100, "__GI___libc_write", .size = 50},
		{100, "write", .size = 50},
		{100, "wr", "V1", .size = 50, .is_old_version = true},
		{110, "retry", .size = 1000, .size_is_guessed = true},
		{200, "assembly", .size = 1000, .size_is_guessed = true},
		{300, "last", .size = 10},
		{100, "write", "V2", .size = 50},
	};

	for (size_t i = 0; i < ARRAY_SIZE(symbols); i++)
		vector_push(&table.all, symbols[i]);
	symbol_table_sort(&table);
	assert_int_equal(table.all.count, 6);
	assert_string_equal(symbol_table_at(&table, 100)->version, "V2");
	assert_string_equal(symbol_table_at(&table, 149)->name, "write");
	assert_string_equal(symbol_table_at(&table, 299)->name, "assembly");
	assert_null(symbol_table_at(&table, 99));
	assert_null(symbol_table_at(&table, 150));
	assert_null(symbol_table_at(&table, 310));
}

static void assert_demangles(const char *name, bool with_parameters, const char *expected)
{
	AUTO_FREE char *readable = demangle(name, with_parameters);

	assert_string_equal(readable ?: name, expected);
}

TEST(demangling)
{
	assert_demangles("_ZNK4shop4Cart3addEi", false, "shop::Cart::add");
	assert_demangles("_ZNK4shop4Cart3addEi", true, "shop::Cart::add(int) const");
	assert_demangles("_ZN4shop4cart3add17h0123456789abcdefE", false, "shop::cart::add");
	assert_demangles("_RNvNtCs1234_4shop4cart3add", false, "shop::cart::add");
	assert_demangles("_Zebra", false, "_Zebra");
	assert_demangles("i", false, "i");

	/* Each argument is a pair of the one before. */
	SCOPED(buffer_deinit) struct buffer bomb = {};

	buffer_add_text(&bomb, "_Z1f1pIiiE");
	for (const char *digit = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"; *digit; digit++)
		buffer_printf(&bomb, "S_IS%c_S%c_E", *digit, *digit);
	assert_null(demangle(buffer_text(&bomb), true));
}

static void tell(struct tasks *tasks, u32 pid, u32 tid, struct event event)
{
	event.pid = pid;
	event.tid = tid;
	event.time = 1;
	assert_ok(sink_event(&tasks->stage, &event));
}

#define MAPS(start, size, path) ((struct event){EVENT_MMAP, .mapping = {start, size, 0, path}})
#define FORKS_FROM(pid) ((struct event){EVENT_FORK, .parent = {pid, pid}})
#define EXECS(name) ((struct event){EVENT_COMM, .comm = {name, true}})
#define EXITS ((struct event){EVENT_EXIT})

static const char *path_at(const struct tasks *tasks, u32 pid, u64 address)
{
	const struct range *range = space_at(tasks_space(tasks, pid), address);

	return range ? range->object->path : "nothing";
}

TEST(spaces_follow_fork_and_exec)
{
	AUTO(tasks_free) struct tasks *tasks = tasks_new(&no_recording);

	tell(tasks, 1, 1, EXECS("shell"));
	tell(tasks, 1, 1, MAPS(1000, 300, "/shell"));
	tell(tasks, 2, 2, FORKS_FROM(1));
	tell(tasks, 1, 1, MAPS(1100, 100, "/patch"));
	assert_string_equal(tasks_comm(tasks, 2), "shell");
	assert_string_equal(path_at(tasks, 1, 1150), "/patch");
	assert_string_equal(path_at(tasks, 2, 1150), "/shell");
	assert_int_equal(1250 + space_at(tasks_space(tasks, 1), 1250)->value, 250);

	tell(tasks, 2, 2, EXECS("cat"));
	assert_string_equal(path_at(tasks, 2, 1150), "nothing");
	assert_string_equal(path_at(tasks, 1, 1050), "/shell");

	tell(tasks, 2, 2, MAPS(5000, 100, "/cat"));
	tell(tasks, 2, 2, EXITS);
	assert_string_equal(path_at(tasks, 2, 5000), "/cat");
	tell(tasks, 2, 2, FORKS_FROM(1));
	assert_string_equal(path_at(tasks, 2, 5000), "nothing");
	assert_string_equal(tasks_comm(tasks, 2), "shell");
}

TEST(a_fork_storm_leaves_only_the_living_and_the_last)
{
	AUTO(tasks_free) struct tasks *tasks = tasks_new(&no_recording);

	tell(tasks, 1, 1, MAPS(1000, 300, "/server"));
	tell(tasks, 1, 2, FORKS_FROM(1));
	tell(tasks, 1, 1, EXITS);
	for (u32 i = 0; i < 10 * EXITS_REMEMBERED; i++) {
		u32 pid = 10 + i % (3 * EXITS_REMEMBERED);

		tell(tasks, pid, pid, FORKS_FROM(1));
		tell(tasks, pid, pid, MAPS(5000, 100, "/child"));
		tell(tasks, pid, pid, EXITS);
	}
	assert_int_equal(tasks->threads.count, EXITS_REMEMBERED + 1);
	assert_int_equal(tasks->processes.count, EXITS_REMEMBERED + 1);
	assert_int_equal(tasks->objects.by_identity.count, 2);
	assert_string_equal(path_at(tasks, 1, 1000), "/server");
}

static struct symbolizer *symbolizer_of_self(struct symbolizer_options options)
{
	return symbolizer_new(recording_of_self(), &options);
}

static struct stack stack_of(struct symbolizer *symbolizer, const u64 *addresses, size_t count)
{
	return symbolizer_stack(symbolizer,
				&(struct event){EVENT_SAMPLE, .pid = SELF_PID,
						.sample.user_frames = {addresses, count}});
}

TEST(names_in_this_process)
{
	AUTO(symbolizer_free)
	struct symbolizer *symbolizer = symbolizer_of_self((struct symbolizer_options){});
	u64 addresses[] = {(uintptr_t)stack_of, (uintptr_t)cfgetispeed + 4, 16};
	struct stack stack = stack_of(symbolizer, addresses, ARRAY_SIZE(addresses));

	assert_int_equal(stack.count, 3);
	assert_string_equal(stack.frames[0]->symbol, "stack_of");
	assert_true(text_ends_with(stack.frames[0]->object, "/test_symbols"));
	assert_string_equal(stack.frames[1]->symbol, "cfgetispeed");
	assert_int_equal(stack.frames[1]->offset, 4);
	assert_null(stack.frames[2]->symbol);
	assert_null(stack.frames[2]->object);
	assert_ptr_equal(symbolizer_address(symbolizer, SELF_PID, addresses[0] + 1)->symbol,
			 stack.frames[0]->symbol);
}

TEST(fleeting_frames_stay_right)
{
	AUTO(symbolizer_free)
	struct symbolizer *symbolizer =
		symbolizer_of_self((struct symbolizer_options){.fleeting_frames = true});

	for (u64 i = 1; i < 150000; i++) {
		struct stack stack = stack_of(symbolizer, (u64[]){(uintptr_t)stack_of, i}, 2);

		assert_string_equal(stack.frames[0]->symbol, "stack_of");
		assert_int_equal(stack.frames[1]->address, i);
	}
}

TEST(stubs_are_named_after_their_targets)
{
	AUTO(elf_file_free) struct elf_file *file = NULL;
	SCOPED(symbol_table_deinit) struct symbol_table stubs = {};

	assert_ok(elf_file_open("/proc/self/exe", &file));
	plt_read(file, &stubs);
	assert_non_null(symbol_table_named(&stubs, "plt_read"));
}

TEST(damaged_files_are_refused_or_read)
{
	SCOPED(buffer_deinit) struct buffer original = {};
	u64 seed = 3;
	size_t opened = 0;

	assert_ok(file_read("/proc/self/exe", GIB, &original));
	for (int round = 0; round < 300; round++) {
		AUTO(elf_file_free) struct elf_file *file = NULL;
		SCOPED(symbol_table_deinit) struct symbol_table stubs = {};
		u8 *image = xmemdup(original.data, original.size);

		/* The headers and tables are at the two ends. */
		for (int i = 0; i < 30; i++) {
			size_t at = next_random(&seed) % (4 * KIB);

			image[i % 2 ? at : original.size - 1 - at] = next_random(&seed);
		}
		error_free(elf_file_from_memory("damaged", image, original.size, &file));
		if (!file)
			continue;
		file->stays_offline = true;
		opened += symbol_table_named(elf_file_functions(file), "stack_of") != NULL;
		plt_read(file, &stubs);
		elf_file_dwarf(file);
	}
	assert_in_range(opened, 1, 299);
}

RUN_TESTS(cmocka_unit_test(ranges_agree_with_an_array),
	  cmocka_unit_test(the_best_name_wins_and_gaps_have_none), cmocka_unit_test(demangling),
	  cmocka_unit_test(spaces_follow_fork_and_exec),
	  cmocka_unit_test(a_fork_storm_leaves_only_the_living_and_the_last),
	  cmocka_unit_test(names_in_this_process), cmocka_unit_test(fleeting_frames_stay_right),
	  cmocka_unit_test(stubs_are_named_after_their_targets),
	  cmocka_unit_test(damaged_files_are_refused_or_read))
