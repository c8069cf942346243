#include "base/clock.h"
#include "output/trace/text.h"
#include "symbols/tasks.h"
#include "syscalls/copies.h"
#include "syscalls/decode.h"
#include "syscalls/type.h"
#include "unit.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/sysinfo.h>

static const struct syscall_member *member_of(const char *call, size_t argument, const char *name)
{
	const struct syscall_type *type =
		syscall_find(ABI_NATIVE, call)->arguments[argument].type->target;

	for (size_t i = 0; i < type->count; i++)
		if (!strcmp(type->members[i].name, name))
			return &type->members[i];
	fail_msg("%s has no member %s", call, name);
	return NULL;
}

#define assert_laid_out(call, argument, structure, member)                                     \
	do {                                                                                   \
		const struct syscall_member *found_ = member_of(call, argument, #member);      \
		assert_int_equal(found_->offset, offsetof(struct structure, member));          \
		assert_int_equal(found_->type->size, sizeof(((struct structure *)0)->member)); \
	} while (0)

TEST(structs_are_laid_out_as_the_compiler_does_it)
{
	assert_laid_out("fstat", 1, stat, st_mode);
	assert_laid_out("fstat", 1, stat, st_size);
	assert_int_equal(member_of("fstat", 1, "st_mtime")->offset, offsetof(struct stat, st_mtim));
	assert_laid_out("statx", 4, statx, stx_size);
	assert_int_equal(member_of("statx", 4, "stx_mtime")->offset,
			 offsetof(struct statx, stx_mtime));
	assert_laid_out("statfs", 1, statfs, f_namelen);
	assert_laid_out("getrusage", 1, rusage, ru_majflt);
	assert_laid_out("sysinfo", 0, sysinfo, procs);
	assert_laid_out("epoll_pwait", 1, epoll_event, data);
}

TEST(every_call_has_a_rule_that_stays_within_the_state)
{
	for (enum syscall_abi abi = 0; abi < ABI_COUNT; abi++) {
		syscall_each(call, abi) {
			struct syscall_rule rule = {};

			assert_in_range(call->number, 0, RULE_UNKNOWN - 1);
			copies_plan(call, syscall_tables[abi].word_size,
				    &(struct copy_options){32, true}, &rule);
			for (const struct copy_step *step = rule.steps;
			     step < rule.steps + COPY_STEPS_MAX; step++) {
				assert_true(step->count_at < offsetof(struct syscall_state, rule));
				assert_true(step->kind != COPY_HEAD ||
					    step->limit <=
						    sizeof(((struct syscall_state *)0)->head));
			}
		}
	}
}

struct raw_call {
	u8 prefix[FORMAT_PREFIX];
	struct syscall_record record;
	u8 pieces[512];
};

static void assert_call_reads(struct syscall_record record, const char *expected)
{
	SCOPED(buffer_deinit) struct buffer text = {};
	struct raw_call raw = {.record = record};
	struct call call;

	call_read(&call, (struct bytes){raw.prefix, sizeof(raw)}, true);
	call_add_text(&text, &call);
	buffer_add_text(&text, " = ");
	call_add_result_text(&text, &call);
	assert_string_equal(buffer_text(&text), expected);
}

TEST(a_record_is_read_by_its_own_architecture)
{
	assert_call_reads((struct syscall_record){0, 257, ABI_X86_64, 0, {-100, 0, 040000}, 3},
			  "openat(dfd: AT_FDCWD, filename: NULL, flags: O_RDONLY|O_DIRECT) = 3");
	assert_call_reads((struct syscall_record){0, 56, ABI_AARCH64, 0, {-100, 0, 040000}, 3},
			  "openat(dfd: AT_FDCWD, filename: NULL, flags: O_RDONLY|O_DIRECTORY) = 3");
	assert_call_reads((struct syscall_record){0, 19, ABI_I386, 0, {3, 0xffffffff, 2}, -ESPIPE},
			  "lseek(fd: 3, offset: -1, whence: SEEK_END) = -1 ESPIPE (Illegal seek)");
	assert_call_reads(
		(struct syscall_record){0, 20, ABI_ARM, .result = -4000},
		"syscall_20(arg1: 0, arg2: 0, arg3: 0, arg4: 0, arg5: 0, arg6: 0) = -1 ERRNO_4000");
}

/* Pieces that bear the names of real ones, with random sizes and contents. */
static size_t fill_pieces(u8 *pieces, size_t room, u64 *seed)
{
	for (size_t i = 0; i < room; i++)
		pieces[i] = next_random(seed) % 3 ? next_random(seed) % 20 : next_random(seed);

	size_t used = 0;

	while (used + sizeof(struct piece_header) + 64 <= room) {
		u8 part = next_random(seed) % 2 ? 0 : next_random(seed) % 8 << 3;
		struct piece_header header = {next_random(seed) % 65, part | next_random(seed) % 7,
					      next_random(seed) % 3};

		memcpy(pieces + used, &header, sizeof(header));
		used += sizeof(header) + header.size;
	}
	return used;
}

TEST(no_bytes_make_a_decoder_print_a_control_character)
{
	SCOPED(buffer_deinit) struct buffer text = {};
	u64 seed = 5;

	for (int round = 0; round < 40000; round++) {
		struct raw_call raw = {.record = {0, round % 480, next_random(&seed) % 3}};
		struct call call;

		for (size_t i = 0; i < SYSCALL_ARGUMENTS_MAX; i++)
			raw.record.arguments[i] = next_random(&seed) >> next_random(&seed) % 64;
		raw.record.pieces = fill_pieces(raw.pieces, sizeof(raw.pieces), &seed) << 16 |
				    offsetof(struct raw_call, pieces);
		call_read(&call, (struct bytes){raw.prefix, sizeof(raw)}, true);
		text.size = 0;
		call_add_text(&text, &call);
		call_add_result_text(&text, &call);
		for (size_t i = 0; i < text.size; i++)
			if ((u8)text.data[i] < ' ' || text.data[i] == 0x7f)
				fail_msg("round %d: %s", round, buffer_text(&text));
	}
}

static bool selects(const char *item, const char *name)
{
	struct syscall_pattern pattern = {};
	struct syscall_set set = {};

	assert_ok(syscall_pattern_parse(item, false, CALLS_OF_THIS_MACHINE, &pattern));
	syscall_set_apply(&set, &pattern, true);
	return set.has[ABI_NATIVE][syscall_find(ABI_NATIVE, name)->number];
}

TEST(patterns_select_calls_and_leave_probes_alone)
{
	struct syscall_pattern pattern = {};

	assert_true(selects("read", "read") && !selects("read", "readv"));
	assert_true(selects("read*", "readv") && selects("syscall:read", "read"));
	assert_true(selects("!read", "write") && !selects("trace=!read", "read"));
	assert_true(selects("trace=file", "openat") && !selects("%file", "read"));
	assert_true(selects("%%stat", "statx") && !selects("trace=none", "read"));
	for (const char *const *probe =
		     (const char *[]){"file", "read%return", "syscall:read%return", "sched:*",
				      "./app:f*", "vfs_read", "", NULL};
	     *probe; probe++) {
		assert_ok(syscall_pattern_parse(*probe, false, CALLS_OF_THIS_MACHINE, &pattern));
		assert_false(pattern.names_calls);
	}
	assert_fails(syscall_pattern_parse("!", false, CALLS_OF_THIS_MACHINE, &pattern),
		     "no system call");
	assert_fails(syscall_pattern_parse("syscall:511", false, CALLS_OF_THIS_MACHINE, &pattern),
		     "too high");
}

/* An exit has the time of its entry in `start`; an entry has 0 there. */
struct scene {
	u32 tid;
	u64 time;
	u64 start;
	u32 fd;
};

/* The view of calls to close(), with time advancing before each if it IS_LIVE. */
static char *view_of(const struct scene *scenes, bool is_live)
{
	AUTO(recording_free) struct recording *recording = recording_new();
	AUTO(tasks_free) struct tasks *tasks = tasks_new(recording);
	struct buffer out = {};

	for (enum syscall_stream kind = 0; kind < SYSCALL_STREAM_NONE; kind++)
		recording_add_stream(recording, syscall_stream_name(kind),
				     syscall_stream_format(kind));

	AUTO(symbolizer_free)
	struct symbolizer *symbolizer = symbolizer_new(recording, &(struct symbolizer_options){});
	struct trace_text *text =
		trace_text_new(recording, symbolizer, &(struct trace_text_options){}, &out);

	for (const struct scene *scene = scenes; scene->tid; scene++) {
		struct raw_call raw = {
			.record = {
				0, 3, ABI_X86_64, 0, {scene->fd}, 0, scene->start * MILLISECOND}};
		struct event event = {EVENT_SAMPLE,
				      0,
				      1,
				      scene->tid,
				      scene->time * MILLISECOND,
				      recording->streams.items[scene->start != 0],
				      .sample.raw = {raw.prefix, sizeof(raw)}};

		if (is_live)
			trace_text_advance(text, event.time);
		trace_text_event(text, &event);
	}
	trace_text_advance(text, ~0ULL);
	trace_text_free(text);
	return buffer_take(&out);
}

static void assert_view(const struct scene *scenes, const char *expected)
{
	AUTO_FREE char *live = view_of(scenes, true);
	AUTO_FREE char *replayed = view_of(scenes, false);

	assert_string_equal(live, expected);
	assert_string_equal(replayed, expected);
}

TEST(a_call_is_split_only_if_it_blocks_or_is_interrupted)
{
	assert_view((struct scene[]){{1, 1, 0, 5},
				     {1, 3, 1, 5},
				     {1, 4, 0, 6},
				     {2, 5, 0, 7},
				     {2, 6, 5, 7},
				     {1, 7, 4, 6},
				     {1, 8, 0, 8},
				     {1, 1008, 8, 8},
				     {}},
		    "     0.000 ( 2.000 ms): ?/1 close(fd: 5) = 0\n"
		    "     3.000 (         ): ?/1 close(fd: 6) ...\n"
		    "     4.000 ( 1.000 ms): ?/2 close(fd: 7) = 0\n"
		    "     6.000 ( 3.000 ms): ?/1 ... [continued]: close(fd: 6) = 0\n"
		    "     7.000 (         ): ?/1 close(fd: 8) ...\n"
		    "  1007.000 (1000.000 ms): ?/1 ... [continued]: close(fd: 8) = 0\n");
}

TEST(an_entry_never_takes_the_exit_of_a_later_call)
{
	assert_view((struct scene[]){{1, 1, 0, 5}, {1, 4, 3, 6}, {1, 5, 0, 7}, {1, 6, 0, 8}, {}},
		    "     0.000 (         ): ?/1 close(fd: 5) ...\n"
		    "     3.000 ( 1.000 ms): ?/1 ... [continued]: close(fd: 6) = 0\n"
		    "     4.000 (         ): ?/1 close(fd: 7) ...\n"
		    "     5.000 (         ): ?/1 close(fd: 8) ...\n");
}

RUN_TESTS(cmocka_unit_test(structs_are_laid_out_as_the_compiler_does_it),
	  cmocka_unit_test(every_call_has_a_rule_that_stays_within_the_state),
	  cmocka_unit_test(a_record_is_read_by_its_own_architecture),
	  cmocka_unit_test(no_bytes_make_a_decoder_print_a_control_character),
	  cmocka_unit_test(patterns_select_calls_and_leave_probes_alone),
	  cmocka_unit_test(a_call_is_split_only_if_it_blocks_or_is_interrupted),
	  cmocka_unit_test(an_entry_never_takes_the_exit_of_a_later_call))
