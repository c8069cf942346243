#include "scriptlet/classic.h"
#include "unit.h"

#define SECTION(name) SCOPED(classic_section_deinit) struct classic_section name = {}
#define TERM(name) SCOPED(map_term_deinit) struct map_term name = {}

TEST(the_dialects_are_told_apart)
{
	assert_true(classic_section_is("f=vfs_write"));
	assert_true(classic_section_is("exec=/bin/dd;f=main"));
	assert_true(classic_section_is("sched:sched_switch"));
	assert_true(classic_section_is("!anything"));
	assert_false(classic_section_is("uprobe/a=b:main"));
	assert_false(classic_section_is("tp/sched/sched_switch"));
	assert_false(classic_section_is("kprobe"));
}

TEST(a_function_with_settings_and_arguments)
{
	SECTION(section);

	assert_ok(classic_section_parse(
		" exec = /a b/c ;\ninlines=no;; group:name = f%return  a->b\tc=d:u8 ", &section));
	assert_string_equal(section.file, "/a b/c");
	assert_string_equal(section.name, "group:name");
	assert_string_equal(section.function, "f%return");
	assert_int_equal(section.arguments.count, 2);
	assert_string_equal(section.arguments.items[0], "a->b");
	assert_string_equal(section.arguments.items[1], "c=d:u8");
	assert_null(section.tracepoint);
	assert_false(section.is_load_only);
}

TEST(a_tracepoint_that_is_only_loaded)
{
	SECTION(section);

	assert_ok(classic_section_parse("!syscalls:sys_enter_*", &section));
	assert_true(section.is_load_only);
	assert_string_equal(section.tracepoint, "syscalls:sys_enter_*");
	assert_null(section.function);
}

TEST(faulty_sections)
{
	static const char *const cases[][2] = {
		{"f=", "no function follows"},
		{"=f", "cannot be the name"},
		{"a b=f", "cannot be the name"},
		{"a:=f", "cannot be the name"},
		{"f=g a b c d", "it lists 4 arguments"},
		{"exe=a;f=g", "'exe' is not a setting"},
		{"exec=;f=g", "needs a value"},
		{"exec=a;module=b;f=g", "both exec= and module="},
		{"exec=a;sched:sched_switch", "does not end in NAME=FUNCTION"},
		{"inlines=yes;", "does not end in NAME=FUNCTION"},
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		SECTION(section);

		assert_fails(classic_section_parse(cases[i][0], &section), cases[i][1]);
	}
}

TEST(map_terms)
{
	TERM(ranges);
	TERM(all);

	assert_ok(map_term_parse("m.value[0, 3...0x10]=-7", &ranges));
	assert_string_equal(ranges.map, "m");
	assert_string_equal(ranges.value, "-7");
	assert_false(ranges.is_event);
	assert_int_equal(ranges.keys.count, 2);
	assert_memory_equal(ranges.keys.items, ((u32[]){0, 0, 3, 16}), 4 * sizeof(u32));

	assert_ok(map_term_parse("m.event[all]=evt", &all));
	assert_true(all.is_event);
	assert_int_equal(all.keys.count, 0);
}

TEST(faulty_map_terms)
{
	static const char *const cases[][2] = {
		{"", "not of the form"},
		{"m.value", "not of the form"},
		{".value=1", "not of the form"},
		{"m.values=1", "not of the form"},
		{"m.value[1=1", "not of the form"},
		{"m.value[2...1]=1", "not a range"},
		{"m.value[4294967296]=1", "not a range"},
		{"m.value[x]=1", "'x'"},
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		TERM(term);

		assert_fails(map_term_parse(cases[i][0], &term), cases[i][1]);
	}
}

RUN_TESTS(cmocka_unit_test(the_dialects_are_told_apart),
	  cmocka_unit_test(a_function_with_settings_and_arguments),
	  cmocka_unit_test(a_tracepoint_that_is_only_loaded), cmocka_unit_test(faulty_sections),
	  cmocka_unit_test(map_terms), cmocka_unit_test(faulty_map_terms))
